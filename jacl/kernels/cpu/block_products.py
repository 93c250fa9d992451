"""Chooses the routines of a product by blockwise weights."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from jacl.core import dtypes
from jacl.kernels.blocks import BlockPanels
from jacl.kernels.call import Call
from jacl.kernels.cpu.program.network import Network, Source, Stage
from jacl.kernels.cpu.routines.block_product import (
    BlockProduct,
    BlockWeights,
    PlainBlockProduct,
    RowScaling,
    records_for,
)
from jacl.kernels.cpu.routines.block_records import QuantizeBlocks
from jacl.kernels.cpu.routines.block_row import BlockRow
from jacl.kernels.cpu.routines.dynamic_range import RangeOfSamples
from jacl.kernels.cpu.routines.epilogues import Epilogue
from jacl.kernels.epilogue import full_epilogue
from jacl.kernels.formats import DynamicRange
from jacl.kernels.layouts import is_known
from jacl.kernels.parameters import Parameters
from jacl.kernels.problems import Matmul, rows_of


def add(network: Network, call: Call[Matmul, Parameters], sources: Sequence[Source]) -> Stage:
    """Append the routines that quantize the rows, and the one that multiplies them."""
    isa, problem, packed = network.isa, call.problem, call.packed
    is_plain, layout = not isinstance(packed.layout, BlockPanels), BlockPanels.for_weights(problem.w, packed.layout)
    records = records_for(isa, layout, rows_of(problem, call.x), is_plain)
    method = problem.x.quantizer.method if isinstance(problem.x, DynamicRange) else None
    ranges = [network.add(RangeOfSamples(isa, (records.rows, layout.depth), method), sources[:1])] if method else []
    values = network.add(QuantizeBlocks(isa, records, call.x.dtype, method), [sources[0], *ranges], private=True)
    weights = BlockWeights(_as_bytes(packed.weights.buffer), packed.scales, packed.layer, packed.sums)
    epilogue = Epilogue(isa, full_epilogue(problem, packed), RowScaling() if method else None)
    routine: type[BlockProduct] = BlockProduct
    if is_plain:
        routine = BlockRow if method and BlockRow.suits(isa, layout, records.rows) else PlainBlockProduct
    return network.add(routine(isa, layout, records, weights, epilogue), [values, *ranges, *sources[1:]])


def _as_bytes(values: Any) -> Any:
    """Return int4 values two to a byte, the first in its lower half. XLA's own buffers already hold them so."""
    if values.dtype != dtypes.INT4 or not is_known(values):
        return values
    pairs = values.view(np.uint8).reshape(len(values), -1, 2)
    return pairs[..., 0] & 15 | pairs[..., 1] << 4
