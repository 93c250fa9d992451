"""What jacl knows of a runtime of `.tflite` files, apart from its rounding."""

import dataclasses
from collections.abc import Callable, Iterable

from jacl.formats.tflite.runtimes.declared_layer import DeclaredLayer


@dataclasses.dataclass(frozen=True)
class Oddities:
    """Where a runtime's kernel computes something other than the operator's formula.

    Attributes:
        signed_relu6_keeps_quantization: RELU6 clamps stored int8 and int16 values, and ignores the output's scale
            and zero point.
        product_copies_single_factor: A REDUCE_PROD over axes of length 1 copies the stored values.
        local_response_omits_last_channel: LOCAL_RESPONSE_NORMALIZATION sums up to the channel before `c + radius`.
        unbiased_int16_sums_in_int32: A 16x8 FULLY_CONNECTED without a bias sums in int32, and not in int64, unless
            its options name a type for the bias.
        transposed_int16_sums_in_int64: A 16x8 TRANSPOSE_CONV without a bias does so whatever type its options name.
        uint8_transposed_rounds_by_batch: A uint8 TRANSPOSE_CONV rounds the last `n mod 16` values of a batch apart.
        logistic_ignores_output_scale: The dtypes for which LOGISTIC and TANH fill the dtype with their range.
        has_power_of_two_add: An int16 ADD or SUB has a kernel for scales that are powers of two, which its options may
            ask for.
        add_rounds_by_position: A quantized ADD rounds the values of its SIMD loop and those of its tail differently.
        int32_add_ignores_activation: An int32 ADD applies no fused activation.
        int16_concatenation_copies: CONCATENATION copies int16 values, whatever their scales.
        self_product_is_table: An 8-bit MUL of a tensor by itself is a look-up table of squares.
        nan_in_search: How ARG_MAX and ARG_MIN treat a NaN, as `ArgReduceConfig.nan` names it: along the last axis, and
            along any other.
    """

    signed_relu6_keeps_quantization: bool = False
    product_copies_single_factor: bool = False
    unbiased_int16_sums_in_int32: bool = False
    transposed_int16_sums_in_int64: bool = False
    uint8_transposed_rounds_by_batch: bool = False
    local_response_omits_last_channel: bool = False
    logistic_ignores_output_scale: tuple[str, ...] = ()
    has_power_of_two_add: bool = True
    add_rounds_by_position: bool = False
    int32_add_ignores_activation: bool = False
    int16_concatenation_copies: bool = False
    self_product_is_table: bool = False
    nan_in_search: tuple[str, str] = ("always", "always")


@dataclasses.dataclass(frozen=True)
class Runtime:
    """A set of kernels.

    Attributes:
        profile: The name of the profile that holds their rounding rules.
        objections: Yields the reasons why they refuse a layer, or compute nonsense for it.
        takes: For a delegate, whether it runs a layer.
        fallback: For a delegate, the kernels that run the layers that it declines.
        is_for_microcontrollers: Whether they have only the smaller set of operators, and cannot resize a tensor.
    """

    profile: str
    oddities: Oddities = dataclasses.field(default_factory=Oddities)
    objections: Callable[[DeclaredLayer], Iterable[str]] = lambda layer: ()
    takes: Callable[[DeclaredLayer], bool] = lambda layer: True
    fallback: "Runtime | None" = None
    is_for_microcontrollers: bool = False

    def for_layer(self, layer: DeclaredLayer) -> "Runtime":
        """Return the kernels that run a layer."""
        return self if self.fallback is None or self.takes(layer) else self.fallback
