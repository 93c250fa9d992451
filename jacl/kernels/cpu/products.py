"""Chooses the routines, the multiply-add instruction and the layout of the weights for each product."""

import dataclasses
import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from jacl.arithmetic.parameters import varies_only_along
from jacl.arithmetic.rules.dynamic_range import ScaleSums
from jacl.core import dtypes
from jacl.core.window import Window
from jacl.kernels.call import AnyCall, Call
from jacl.kernels.conditions import whole_records
from jacl.kernels.cpu import block_products
from jacl.kernels.cpu.instruction_sets.base import FLOAT_PRODUCT, InstructionSet, Product
from jacl.kernels.cpu.instruction_sets.host import host_instruction_set
from jacl.kernels.cpu.panels import Panels
from jacl.kernels.cpu.program.network import Network, Source, Stage
from jacl.kernels.cpu.routines import amx, dynamic_range, fixed_point
from jacl.kernels.cpu.routines import winograd as winograd_routines
from jacl.kernels.cpu.routines.dense import Dense, Factors
from jacl.kernels.cpu.routines.depthwise import Depthwise
from jacl.kernels.cpu.routines.epilogues import Correction, Dequantization, Epilogue, OffsetContribution
from jacl.kernels.cpu.routines.few_rows import InnerProducts, UnpackedFloats
from jacl.kernels.cpu.routines.geometry import Geometry
from jacl.kernels.cpu.routines.lane_tables import InputRows
from jacl.kernels.cpu.routines.packing import Packer
from jacl.kernels.cpu.routines.padding import Pad
from jacl.kernels.cpu.routines.staging import Conversion, Convert, PadImage, padded_size
from jacl.kernels.cpu.routines.strided_depthwise import StridedDepthwise
from jacl.kernels.cpu.routines.tap_rows import TapRows
from jacl.kernels.cpu.routines.transposing import Transpose
from jacl.kernels.cpu.routines.window_sums import WindowSums
from jacl.kernels.epilogue import full_epilogue, with_wide_bias
from jacl.kernels.formats import DynamicRange, FixedPoint
from jacl.kernels.layouts import CentredTaps, Plain, Weights, is_known
from jacl.kernels.padding import PaddedRows, Padding
from jacl.kernels.parameters import Parameters
from jacl.kernels.problems import Arithmetic, Contraction, as_convolution

ProductCall = Call[Contraction, Parameters]
# Up to these numbers of rows, packing a caller's weights takes longer than it saves.
_FEW_ROWS, _FEW_ROWS_WITH_TILES, _FEW_FLOAT_PIXELS = 16, 8, 64
_TRANSFORM_COST = 8
_MOST_SHORT_TAPS = 256  # int32 holds so many products of an int16 and a byte less its zero point.
# Up to this number, a layer is bound by memory bandwidth, so its weights stay narrow and are widened as they are read.
_PIXELS_BOUND_BY_WEIGHTS = 32


@dataclasses.dataclass(frozen=True)
class _Images:
    """A product's NHWC input, its window, and the stored value of its padding. Rows are one image, one cell wide."""

    shape: tuple[int, ...]
    dtype: np.dtype
    window: Window
    fill: Any

    @classmethod
    def of(cls, call: ProductCall) -> "_Images":
        problem, shape = as_convolution(call.problem, call.x)
        fill = np.zeros((), np.int32) if call.packed.x_zero_point is None else call.packed.x_zero_point
        if not is_matrix_product(call):
            return cls(shape, call.x.dtype, problem.window, fill)
        return cls((1, math.prod(shape[:3]), 1, shape[3]), call.x.dtype, Window(output=(math.prod(shape[:3]), 1)), fill)

    @property
    def is_padded(self) -> bool:
        return self.window.is_padded or any(np.greater(padded_size(self.window), self.shape[1:3]))

    def geometry(self, problem: Contraction) -> Geometry:
        shape = (self.shape[0], *padded_size(self.window), self.shape[3]) if self.is_padded else self.shape
        return Geometry(self.window, shape, problem.outputs, getattr(problem, "groups", 1))


def is_matrix_product(call: ProductCall) -> bool:
    """Tell whether the routines take all the batch's pixels as the rows of one matrix."""
    problem, shape = as_convolution(call.problem, call.x)
    if isinstance(problem.x, DynamicRange) and not problem.x.quantizer.by_cell:
        return False
    return (
        problem.window.visits_each_cell_of(shape[1:3]) and problem.window.stride == (1, 1) and not _is_depthwise(call)
    )


def takes_one_image(call: AnyCall) -> bool:
    """Tell whether the routines compute a single image, so that a batch needs a copy of them for each."""
    if not isinstance(call.problem, Contraction):
        return False
    return _is_depthwise(call) or (isinstance(call.problem.x, DynamicRange) and not is_matrix_product(call))


def _is_depthwise(call: ProductCall) -> bool:
    """With a depth multiplier, each channel's outputs fill a register better as a group of a dense layer."""
    problem, shape = as_convolution(call.problem, call.x)
    is_alone = problem.outputs == shape[3] == 1 and problem.window.taps > 1
    return (problem.depthwise or is_alone) and problem.outputs == shape[3] and not isinstance(problem.x, FixedPoint)


def depthwise(call: AnyCall) -> str | None:
    return None if _is_depthwise(call) else "it takes one output for each input channel"


def winograd(call: AnyCall) -> str | None:
    isa = host_instruction_set()
    return None if isa and _suits_winograd(isa, call) else "it needs windows that overlap, and many channels and pixels"


def _suits_winograd(isa: InstructionSet, call: ProductCall) -> bool:
    problem, shape = as_convolution(call.problem, call.x)
    window, has_faster = problem.window, call.x.dtype == dtypes.BFLOAT16 and isa.bfloat16_product is not None
    if problem.arithmetic is not Arithmetic.FLOAT or problem.method != "auto" or has_faster or 0 in shape:
        return False
    if window.dilation != (1, 1) or problem.groups > 1 or max(window.size) > 7 or min(window.output) < 4:
        return False
    # Transforming a value or a weight costs about as much as some multiply-adds with it.
    tiles = shape[0] * math.prod(window.output) / 4
    overhead = 1 + sum(_TRANSFORM_COST / uses for uses in (max(problem.outputs, 1), tiles, shape[3]))
    return winograd_routines.share_of_products(window) * overhead < 0.95


def refusal(call: ProductCall) -> str | None:
    if call.problem.arithmetic is Arithmetic.BLOCKS:
        return whole_records(call)
    problem = as_convolution(call.problem, call.x)[0]
    if problem.arithmetic is Arithmetic.FLOAT and problem.method not in ("auto", "direct"):
        return f"the method is {problem.method!r}"
    if problem.x.dtype == dtypes.FLOAT64:
        return "it takes floats of up to 32 bits"
    if problem.arithmetic is Arithmetic.WIDE and not _has_narrow_sums(call):
        return f"of 16-bit layers it takes depthwise ones with 8-bit weights and up to {_MOST_SHORT_TAPS} taps"
    if isinstance(problem.x, DynamicRange) and problem.x.quantizer.by_cell and not is_matrix_product(call):
        return "it quantizes single cells only in matrix products"
    return None if varies_only_along(call.packed.epilogue, problem.outputs) else "its rounding depends on the position"


def _has_narrow_sums(call: ProductCall) -> bool:
    has_few_taps = _is_depthwise(call) and call.packed.layout.depth <= _MOST_SHORT_TAPS
    return has_few_taps and call.problem.w.dtype in dtypes.BYTES and call.result.dtype.itemsize < 8


class _Choice(NamedTuple):
    """The dense routine of a product, its instruction, and the forms of its operands."""

    routine: Callable[..., Dense]
    product: Product
    conversion: Conversion
    panels: Panels


def _vector_product(isa: InstructionSet, geometry: Geometry, dtype: np.dtype) -> Product:
    if dtype in dtypes.BYTES:
        return isa.byte_product or isa.short_product
    # A word must not reach past its run: what lies there might be a NaN.
    has_words = dtype == dtypes.BFLOAT16 and geometry.runs.length % 2 == 0
    return (isa.bfloat16_product if has_words else None) or FLOAT_PRODUCT


def _choose(isa: InstructionSet, call: ProductCall, images: _Images, in_place: bool) -> _Choice:
    """`in_place` allows the routines that read a caller's own weights without packing them."""
    problem, layout, geometry = call.problem, call.packed.layout, images.geometry(call.problem)
    if isinstance(problem.x, FixedPoint):
        routine = functools.partial(fixed_point.FixedPointDense, format=problem.x)
        return _Choice(routine, *fixed_point.operands(isa, problem.x, geometry, layout.shape))
    product = _vector_product(isa, geometry, images.dtype)
    kind, product = _in_place(isa, geometry, layout, product) if in_place else (None, product)
    if kind is None:
        kind, product = _packed(isa, call, geometry, product, images.dtype)
    source = dtypes.INT8 if images.dtype in dtypes.BYTES else images.dtype
    dtype = source if geometry.pixels <= _PIXELS_BOUND_BY_WEIGHTS else product.weights
    has_sums = source == dtypes.INT8
    panels = Panels(layout.shape, geometry.groups, geometry.runs, isa.lanes, product.group, dtype, source, has_sums)
    if (
        isinstance(layout, Panels)
        and layout.dtype in (source, product.weights)
        and layout == dataclasses.replace(panels, dtype=layout.dtype)
    ):
        panels = layout
    return _Choice(kind, product, Conversion(images.dtype, product.values), panels)


def _in_place(
    isa: InstructionSet, geometry: Geometry, layout: Any, product: Product
) -> tuple[type[Dense] | None, Product]:
    few = _FEW_ROWS_WITH_TILES if isa.has_tiles and product != FLOAT_PRODUCT else _FEW_ROWS
    is_matrix = geometry.window.taps == geometry.groups == 1 and geometry.is_flat
    if (
        layout.order[0] == "O"
        and is_matrix
        and geometry.pixels <= few
        and layout.depth >= 4 * isa.lanes * geometry.pixels // 4
    ):
        return InnerProducts, product
    if (
        layout.order[-1] == "O"
        and product.sums.kind == "f"
        and geometry.pixels <= (_FEW_FLOAT_PIXELS if product == FLOAT_PRODUCT else 2)
    ):
        return UnpackedFloats, FLOAT_PRODUCT
    return None, product


def _packed(
    isa: InstructionSet, call: ProductCall, geometry: Geometry, product: Product, dtype: np.dtype
) -> tuple[Any, Product]:
    if _suits_winograd(isa, call):
        return functools.partial(winograd_routines.WinogradDense, output=call.problem.window.output), FLOAT_PRODUCT  # type: ignore[attr-defined]
    if isa.has_tiles and product != FLOAT_PRODUCT and (on_tiles := amx.tile_product(geometry, dtype)):
        return amx.TileDense, on_tiles
    layout, length = call.packed.layout, geometry.runs.length
    fills_words = -(-length // 8) < -(-length // 4) and geometry.line > 1
    if isa.matrix_product and dtype in dtypes.BYTES and fills_words:
        is_packed_for_it = (
            layout.word == isa.matrix_product.group if isinstance(layout, Panels) else is_known(call.packed.weights)
        )
        return Dense, isa.matrix_product if is_packed_for_it else product
    return Dense, product


def _staged_images(isa: InstructionSet, call: ProductCall) -> _Images:
    """Return the images that the dense routine's staging reads. A dynamic-range layer has padded and quantized them."""
    images = _Images.of(call)
    if _suits_winograd(isa, call):
        return dataclasses.replace(images, window=winograd_routines.whole_tiles(images.window))
    if not isinstance(call.problem.x, DynamicRange):
        return images
    image = (length + sum(sides) for length, sides in zip(images.shape[1:3], images.window.padding, strict=True))
    return _Images((1, *image, images.shape[3]), dtypes.INT8, images.window.unpadded, images.fill)


def pack(isa: InstructionSet, call: ProductCall) -> Parameters:
    """Return a product's parameters with the weights in the layout that its routine reads."""
    if _is_depthwise(call):
        return _depthwise_parameters(call)
    panels = _choose(isa, call, _staged_images(isa, call), in_place=False).panels
    return call.packed if call.packed.layout == panels else call.packed.with_weights(panels.pack(call.packed.ohwi))


def _depthwise_parameters(call: ProductCall) -> Parameters:
    return call.packed.portable(dataclasses.replace(call.problem, depthwise=True))  # type: ignore[call-arg]


def add(network: Network, call: ProductCall, sources: Sequence[Source]) -> Stage:
    """Append the routines of a product. Images whose channels come first are transposed on both sides."""
    if call.problem.arithmetic is Arithmetic.BLOCKS:
        return block_products.add(network, call, sources)  # type: ignore[arg-type]
    call = with_wide_bias(call) if call.problem.arithmetic is Arithmetic.WIDE else call
    problem, shape = as_convolution(call.problem, call.x)
    values, pixels = sources[0], math.prod(problem.window.output)
    if problem.channels_first and shape[3] > 1 and shape[1] * shape[2] > 1:
        values = network.add(
            Transpose(network.isa, (shape[0], shape[3], shape[1] * shape[2]), call.x.dtype.itemsize), [values]
        )
    inputs, correction = [values], None
    if isinstance(problem.x, DynamicRange):
        inputs, correction = _quantize(network, call, values)
    add_sums = _add_depthwise if _is_depthwise(call) else _add_dense
    result = add_sums(network, call, [*inputs, *sources[1:]], correction)
    if not problem.channels_first or 1 in (problem.outputs, pixels):
        return result
    size = call.result.dtype.itemsize
    return network.add(Transpose(network.isa, (shape[0], pixels, problem.outputs), size, by_source=True), [result])


def _quantize(network: Network, call: ProductCall, floats: Source) -> tuple[list[Source], Dequantization]:
    """Padding comes first, as zero quantizes to each sample's own zero point."""
    assert isinstance(call.problem.x, DynamicRange)
    isa = network.isa
    images = _Images.of(call)
    quantizer = call.problem.x.quantizer
    shape = _staged_images(network.isa, call).shape
    if images.window.is_padded:
        rows = PaddedRows.of(Padding((*images.window.padding, (0, 0)), "constant"), images.shape[1:], dtypes.FLOAT32)
        floats = network.add(Pad(isa, rows, images.fill), [floats])
    samples = (shape[1], shape[3]) if quantizer.by_cell else (1, math.prod(shape))
    ranges = network.add(dynamic_range.RangeOfSamples(isa, samples, quantizer.method), [floats])
    values = network.add(dynamic_range.QuantizeSamples(isa, samples, quantizer.method), [floats, ranges])
    return [values, ranges], Dequantization(ScaleSums(call.packed.scales), None, is_shared=samples[0] == 1)


def _sums_start_from_bias(call: ProductCall, routine: Any = None) -> bool:
    if call.problem.arithmetic is Arithmetic.FLOAT:
        return call.problem.bias_first and getattr(routine, "func", None) is not winograd_routines.WinogradDense
    return call.problem.arithmetic is not Arithmetic.DYNAMIC_RANGE


def _weights_for(call: ProductCall, choice: _Choice) -> Weights:
    """Return weights that the routine can read: its own panels, or a caller's that are not known yet."""
    weights, panels = call.packed.weights, choice.panels
    if weights.layout == panels or choice.routine in (InnerProducts, UnpackedFloats):
        return weights
    if not is_known(weights):
        is_readable = isinstance(weights.layout, Plain) and Packer.reads(weights.layout, panels)
        plain = weights if is_readable else Weights.in_order(call.packed.ohwi)
        if Packer.reads(plain.layout, panels):  # type: ignore[arg-type]
            return plain
    return panels.pack(call.packed.ohwi)


def _add_dense(network: Network, call: ProductCall, inputs: Sequence[Source], correction: Correction | None) -> Stage:
    isa, packed, images = network.isa, call.packed, _staged_images(network.isa, call)
    choice = _choose(isa, call, images, in_place=isinstance(packed.layout, Plain) and not is_known(packed.weights))
    geometry, from_bias = images.geometry(call.problem), _sums_start_from_bias(call, choice.routine)
    if packed.offset is not None:
        correction = OffsetContribution(packed.offset, 4 * geometry.groups)
    epilogue = Epilogue(isa, full_epilogue(call.problem, packed, adds_bias=not from_bias), correction)
    start = packed.bias if from_bias else None, packed.x_zero_point, choice.conversion.shift, packed.offset
    routine = choice.routine(
        isa, choice.product, geometry, Factors(_weights_for(call, choice), choice.panels, *start), epilogue
    )
    last = [network.add(routine.packer, [])] if routine.packer else []
    values, *others = inputs
    if images.is_padded:
        values = network.add(
            PadImage(isa, images.shape, images.window, choice.conversion, images.fill), [values], private=True
        )
    elif choice.conversion.source != choice.conversion.target or routine.overread:
        values = network.add(Convert(isa, math.prod(images.shape), choice.conversion), [values], private=True)
    if packed.offset is not None:
        others.insert(0, network.add(WindowSums(isa, geometry, choice.product.values), [values], private=True))
    if isinstance(routine, winograd_routines.WinogradDense):
        last = [network.add(winograd_routines.TransformImage(isa, geometry), [values], private=True)]
    return network.add(routine, [values, *others, *last])


def _add_depthwise(
    network: Network, call: ProductCall, inputs: Sequence[Source], correction: Dequantization | None
) -> Stage:
    isa, images, from_bias = network.isa, _staged_images(network.isa, call), _sums_start_from_bias(call)
    packed, window = call.packed if _has_raw_taps(call) else _depthwise_parameters(call), images.window
    correction = correction and dataclasses.replace(correction, weight_sums=packed.sums)
    epilogue = Epilogue(isa, full_epilogue(call.problem, packed, adds_bias=not from_bias), correction)
    product = _depthwise_product(isa, images.dtype, packed)
    bias = packed.folded_bias if product != FLOAT_PRODUCT else packed.bias if from_bias else None
    if StridedDepthwise.suits(isa, images.shape, images.dtype, window):
        strided = StridedDepthwise(isa, images.shape, images.dtype, window, packed.weights.buffer, bias, epilogue)
        return network.add(strided, inputs)
    conversion, phases = Conversion(images.dtype, product.values), window.stride[1] if window.output[1] > 1 else 1
    arrays, rows = (packed.weights.buffer, bias, packed.sums if conversion.shift else None), []
    if _has_raw_taps(call):
        arrays = InputRows(0, window.taps), InputRows(window.taps, 1), None
        rows = [network.add(TapRows(isa, packed, conversion.shift), [])]
    staging = PadImage(isa, images.shape, window, conversion, images.fill, phases)
    routine = Depthwise(isa, product, window, staging, arrays, epilogue)
    tables = [network.add(routine.packer, rows)] if routine.packer else []
    return network.add(routine, [network.add(staging, inputs[:1], private=True), *inputs[1:], *tables])


def _has_raw_taps(call: ProductCall) -> bool:
    is_integer = call.problem.arithmetic in (Arithmetic.BYTES, Arithmetic.WIDE)
    return is_integer and not is_known(call.packed.weights) and TapRows.takes(call.packed)


def _depthwise_product(isa: InstructionSet, dtype: np.dtype, packed: Parameters) -> Product:
    if dtypes.is_float(dtype):
        return FLOAT_PRODUCT
    fit_int8 = packed.layout.fit_int8 if isinstance(packed.layout, CentredTaps) else packed.offset is None
    return isa.byte_product if isa.byte_product and fit_int8 and dtype in dtypes.BYTES else isa.short_product
