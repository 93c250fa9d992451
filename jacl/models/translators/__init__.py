"""TFLite's operators in terms of jacl's. Importing a module registers its translators."""

from jacl.models.translation import TRANSLATORS
from jacl.models.translators import elementwise, images, layers, movement, reductions, stateful

__all__ = ["TRANSLATORS", "elementwise", "images", "layers", "movement", "reductions", "stateful"]
