"""The sum of each window's values, which weights with a zero point need."""

from collections.abc import Sequence

import numpy as np

from jacl.kernels.cpu.instruction_sets.base import InstructionSet
from jacl.kernels.cpu.lanes import fold_spans, sum_each
from jacl.kernels.cpu.routines.geometry import Geometry
from jacl.kernels.cpu.routines.routine import Routine, Step, scaled
from jacl.kernels.cpu.vectors import Index, Pointer, Vector


class WindowSums(Routine):
    """Gives an int32 for each pixel and group, from values of `dtype`. Its rows are those of the geometry."""

    def __init__(self, isa: InstructionSet, geometry: Geometry, dtype: np.dtype) -> None:
        self.isa, self.geometry, self.dtype = isa, geometry, dtype
        self.product = isa.byte_product if isa.byte_product and dtype.itemsize == 1 else isa.short_product
        self.pixels = min(geometry.line, isa.lanes) if geometry.groups == 1 else 1
        self.rows, self.row_bytes = geometry.rows, 4 * geometry.groups * geometry.row_pixels
        self.tile_rows = self.pixels if geometry.is_flat else 1
        self.row_cost = (
            geometry.row_pixels * geometry.groups * (5 + geometry.window.taps * geometry.runs.length / isa.lanes)
        )

    def reads(self, start: int, stop: int) -> Sequence[range]:
        return [scaled(self.geometry.values_of(start, stop), self.dtype.itemsize)]

    def emit(self, step: Step) -> None:
        function, geometry = step.function, self.geometry
        for row in function.tiles(step.start, step.stop, self.tile_rows):
            for column in [0] if geometry.is_flat else function.tiles(0, geometry.line, self.pixels):
                for group in function.range(0, geometry.groups):
                    start = geometry.row_start(row) + column * geometry.pixel_step + group * geometry.runs.length
                    sums = self._sums(step.inputs[0] + start * self.dtype.itemsize)
                    (step.output + (row * self.row_bytes + (column * geometry.groups + group) * 4)).store(sums)

    def _sums(self, window: Pointer) -> Vector:
        function, geometry, product, size = window.function, self.geometry, self.product, self.dtype.itemsize
        span, (rows, columns, length) = self.isa.lanes * product.group, geometry.runs
        ones, zero = function.constant(1, product.values, span), function.constant(0, np.int32, self.isa.lanes)

        def add_run(run: Index, sums: list[Vector]) -> list[Vector]:
            values = window + (run // columns * geometry.run_steps[0] + run % columns * geometry.run_steps[1]) * size

            def add(start: Index, count: int, sums: list[Vector]) -> list[Vector]:
                sources = (values + (start + at * geometry.pixel_step) * size for at in range(self.pixels))
                loaded = (source.load_first(self.dtype, count, span) for source in sources)
                # Signed bytes take the place of the weights, if the product's values are unsigned.
                pairs = ((own, ones) if self.dtype == product.values else (ones, own) for own in loaded)
                return [
                    self.isa.multiply_add(product, total, first, second.astype(product.weights))
                    for total, (first, second) in zip(sums, pairs, strict=True)
                ]

            return fold_spans(function, length, span, add, sums)

        sums = function.fold(0, rows * columns, add_run, [zero] * self.pixels)
        return sum_each(sums + [zero] * (self.isa.lanes - self.pixels)).part(0, self.pixels)
