"""A call of every operator, by family. Importing a module registers its calls."""

from bench.sweep.operators import detection, elementwise, images, layers, movement, quantization, recurrent, reductions

__all__ = ["detection", "elementwise", "images", "layers", "movement", "quantization", "recurrent", "reductions"]
