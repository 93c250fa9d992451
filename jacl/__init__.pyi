# `python -m tools.stubs` writes this file from the source. Run it again in place of editing or merging the file.
# mypy: disable-error-code="misc, override"
# pyright: reportIncompatibleMethodOverride=false, reportIncompatibleVariableOverride=false

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Generic, Literal, TypeAlias, TypeVar, overload, type_check_only

import jax
import numpy as np
from jax.typing import DTypeLike

from jacl.core.annotations import PlainArray
from jacl.core.operator import Platform
from jacl.analysis.compare.differences import Difference as Difference
from jacl.analysis.compare.report import Comparison as Comparison
from jacl.analysis.compare.report import Fit as Fit
from jacl.analysis.compare.run import compare as compare
from jacl.benchmarking.report import Benchmark as Benchmark
from jacl.benchmarking.report import LayerTiming as LayerTiming
from jacl.benchmarking.report import benchmark as benchmark
from jacl.core.config import Config as Config
from jacl.core.errors import ModelError as ModelError
from jacl.core.errors import ModelWarning as ModelWarning
from jacl.core.errors import ValidationError as ValidationError
from jacl.core.explanation import Explanation as Explanation
from jacl.core.operator import Operator as Operator
from jacl.core.quantization import FixedPoint as FixedPoint
from jacl.core.quantization import Quantization as Quantization
from jacl.core.quantization import QuantizedArray as QuantizedArray
from jacl.graph.source import Metadata as Metadata
from jacl.kernels.backend import use_backend as use_backend
from jacl.loading import load_tflite as load_tflite
from jacl.models.model import Model as Model
from jacl.models.signature import TensorInfo as TensorInfo
from jacl.ops.detection.proposals import Proposals as Proposals
from jacl.ops.detection.ssd import Detections as Detections
from jacl.ops.linear.quantized_weight import QuantizedWeight as QuantizedWeight
from jacl.ops.linear.weighted import PreparedWeights as PreparedWeights
from jacl.ops.linear.weighted import WeightedOperator as WeightedOperator
from jacl.ops.recurrent.weights import LstmGate as LstmGate
from jacl.ops.recurrent.weights import LstmState as LstmState
from jacl.ops.recurrent.weights import LstmWeights as LstmWeights
from jacl.profiles import ProfileName as ProfileName
from jacl.quantizing.bias import quantize_bias as quantize_bias
from jacl.quantizing.ranges import RangeObserver as RangeObserver
from jacl.quantizing.ranges import choose_quantization as choose_quantization
from jacl.quantizing.report import QuantizationReport as QuantizationReport
from jacl.quantizing.report import QuantizedLayer as QuantizedLayer
from jacl.quantizing.training import Trainable as Trainable
from jacl.quantizing.training import trainable as trainable
from jacl.quantizing.whole_model import quantization_report as quantization_report
from jacl.quantizing.whole_model import quantize_model as quantize_model
from jacl.saving import save_tflite as save_tflite
from jacl.tracing import trace as trace
from jacl.weights.files import load_weights as load_weights
from jacl.weights.files import save_weights as save_weights
from jacl.weights.quantize import quantize_weights as quantize_weights
from jacl.weights.running import dequantize_weights as dequantize_weights
from jacl.weights.running import with_quantized_weights as with_quantized_weights

__version__: str

__all__ = [
    "ActivationConfig",
    "AddMulAddConfig",
    "ArangeConfig",
    "ArgReduceConfig",
    "BatchBlockConfig",
    "BatchNormConfig",
    "Benchmark",
    "BitcastConfig",
    "BlockConfig",
    "BlockwiseConfig",
    "BoxTransformConfig",
    "CastConfig",
    "ChannelShuffleConfig",
    "Comparison",
    "ConcatenateConfig",
    "Config",
    "Conv2dConfig",
    "Conv3dConfig",
    "ConvTranspose2dConfig",
    "ConvertWeightsConfig",
    "CropConfig",
    "CropResizeConfig",
    "CumsumConfig",
    "DetectionConfig",
    "Detections",
    "Difference",
    "DilateConfig",
    "DynamicSliceConfig",
    "ElementwiseConfig",
    "EmptyConfig",
    "Explanation",
    "Fft2dConfig",
    "FftConfig",
    "FillConfig",
    "Fit",
    "FixedPoint",
    "FullyConnectedConfig",
    "FuseBatchNormConfig",
    "GatherConfig",
    "GemmConfig",
    "GemmlowpConfig",
    "InsertZerosConfig",
    "InstanceNormConfig",
    "L2NormalizeConfig",
    "LayerTiming",
    "LocalResponseNormConfig",
    "LstmConfig",
    "LstmGate",
    "LstmState",
    "LstmWeights",
    "MatmulConfig",
    "MeanStddevNormConfig",
    "Metadata",
    "Model",
    "ModelError",
    "ModelWarning",
    "MultiplyConfig",
    "NormalizeChannelsConfig",
    "OffsetContributionConfig",
    "Operator",
    "OutputStageConfig",
    "PadConfig",
    "Pool2dConfig",
    "Pool3dConfig",
    "PreparedWeights",
    "PriorBoxConfig",
    "ProfileName",
    "Proposals",
    "ProposalsConfig",
    "Quantization",
    "QuantizationReport",
    "QuantizeConfig",
    "QuantizedArray",
    "QuantizedLayer",
    "QuantizedWeight",
    "RangeObserver",
    "ReduceConfig",
    "RelationConfig",
    "ReorderConfig",
    "ReshapeConfig",
    "ResizeConfig",
    "ReverseConfig",
    "RnnConfig",
    "RoiAlignConfig",
    "RoiPoolConfig",
    "ScatterConfig",
    "SliceConfig",
    "SoftmaxConfig",
    "SplitConfig",
    "SuppressionConfig",
    "SvdfConfig",
    "TensorInfo",
    "TileConfig",
    "TopKConfig",
    "Trainable",
    "TransposeConfig",
    "UnaryConfig",
    "UnpoolConfig",
    "UnstackConfig",
    "ValidationError",
    "VectorToTensorConfig",
    "WeightedOperator",
    "WideSoftmaxConfig",
    "abs",
    "activation",
    "add",
    "add_mul_add",
    "arange",
    "argmax",
    "argmax_pool2d",
    "argmin",
    "atan2",
    "batch_norm",
    "batch_to_space",
    "benchmark",
    "bitcast",
    "bitwise_and",
    "bitwise_not",
    "bitwise_or",
    "bitwise_xor",
    "blockwise_fully_connected",
    "bounding_box_transform",
    "cast",
    "ceil",
    "channel_shuffle",
    "choose_quantization",
    "compare",
    "complex_abs",
    "concatenate",
    "conv2d",
    "conv3d",
    "conv_transpose2d",
    "convert_fully_connected_weights",
    "copy",
    "cos",
    "crop",
    "crop_resize",
    "cumsum",
    "depth_to_space",
    "depthwise_conv2d",
    "dequantize",
    "dequantize_weights",
    "detection_postprocess",
    "dilate",
    "divide",
    "dynamic_slice",
    "dynamic_update_slice",
    "equal",
    "exp",
    "fake_quantize",
    "fft",
    "fft2d",
    "fill",
    "floor",
    "floor_divide",
    "floor_mod",
    "fully_connected",
    "fuse_batch_norm",
    "gather",
    "gather_nd",
    "gemm",
    "gemmlowp",
    "generate_proposals",
    "greater",
    "greater_equal",
    "imaginary_part",
    "insert_zeros",
    "instance_norm",
    "l2_normalize",
    "less",
    "less_equal",
    "load_tflite",
    "load_weights",
    "local_response_norm",
    "log",
    "log_softmax",
    "logical_and",
    "logical_not",
    "logical_or",
    "lstm",
    "matmul",
    "max_unpool2d",
    "maximum",
    "mean",
    "mean_stddev_norm",
    "minimum",
    "multiply",
    "negative",
    "non_max_suppression",
    "normalize_channels",
    "not_equal",
    "offset_contribution",
    "output_stage",
    "pad",
    "pool2d",
    "pool3d",
    "power",
    "prelu",
    "prior_box",
    "quantization_report",
    "quantize",
    "quantize_bias",
    "quantize_model",
    "quantize_weights",
    "real_part",
    "reduce_max",
    "reduce_min",
    "reduce_prod",
    "reduce_sum",
    "reduce_sum_of_squares",
    "reorder_weights",
    "requantize",
    "reshape",
    "resize",
    "reverse",
    "rnn",
    "roi_align",
    "roi_pool",
    "round",
    "rsqrt",
    "save_tflite",
    "save_weights",
    "scatter_nd",
    "select",
    "shift_left",
    "shift_right",
    "sign",
    "sin",
    "softmax",
    "space_to_batch",
    "space_to_depth",
    "split",
    "sqrt",
    "squared_difference",
    "stack",
    "strided_slice",
    "subtract",
    "svdf",
    "tile",
    "top_k",
    "trace",
    "trainable",
    "transpose",
    "unstack",
    "use_backend",
    "vector_to_tensor",
    "wide_softmax",
    "with_quantized_weights",
]

_Int: TypeAlias = int | np.integer
_Float: TypeAlias = float | np.floating | np.integer
_Bool: TypeAlias = bool | np.bool_
_Item = TypeVar("_Item")
_Sequence: TypeAlias = Sequence[_Item] | np.ndarray
_Quantized = TypeVar("_Quantized", bound=QuantizedArray)
_Accepted = TypeVar("_Accepted")
_Stored = TypeVar("_Stored")

@type_check_only
class _QuantizedOrPlain(QuantizedArray, jax.Array):
    """A `QuantizedArray` if the config has an `output`, and otherwise a plain array. It passes for either."""

@type_check_only
class _Field(Generic[_Accepted, _Stored]):
    """A config's field. Its `__set__` gives the type that `dataclasses.replace` accepts."""
    def __get__(self, instance: object, owner: type | None = None) -> _Stored: ...
    def __set__(self, instance: object, value: _Accepted) -> None: ...

@dataclass(frozen=True, kw_only=True, eq=False, init=False)
class ActivationConfig(Config):
    """Options of `activation`.

    Attributes:
        kind: The function. See `activation`.
        alpha: ACL's `a`. By default it is 1, or 0.01 for "leaky_relu".
        beta: ACL's `b`. By default it is 1 for "tanh", and 0 for "linear".
        bounds: The real `(low, high)` of "clamp".
        output: The quantization of the result. If None, the logistic function and tanh fill the dtype with their
            range, and other functions keep the input's.
        profile: The runtime whose rounding to follow.
    """
    kind: _Field[Literal["relu", "relu6", "relu_n1_to_1", "clamp", "identity", "logistic", "softplus", "hard_swish", "gelu", "gelu_tanh", "abs", "square", "sqrt", "leaky_relu", "elu", "swish", "tanh", "linear", "RELU", "RELU6", "RELU_N1_TO_1", "CLAMP", "IDENTITY", "LOGISTIC", "SOFTPLUS", "HARD_SWISH", "GELU", "GELU_TANH", "ABS", "SQUARE", "SQRT", "LEAKY_RELU", "ELU", "SWISH", "TANH", "LINEAR"], Literal["relu", "relu6", "relu_n1_to_1", "clamp", "identity", "logistic", "softplus", "hard_swish", "gelu", "gelu_tanh", "abs", "square", "sqrt", "leaky_relu", "elu", "swish", "tanh", "linear"]] = ...
    """The function. See `activation`."""
    alpha: _Field[_Float | None, float | None] = ...
    """ACL's `a`. By default it is 1, or 0.01 for "leaky_relu"."""
    beta: _Field[_Float | None, float | None] = ...
    """ACL's `b`. By default it is 1 for "tanh", and 0 for "linear"."""
    bounds: _Field[_Sequence[_Float] | None, tuple[float, float] | None] = ...
    """The real `(low, high)` of "clamp"."""
    output: _Field[Quantization | None, Quantization | None] = ...
    """The quantization of the result. If None, the logistic function and tanh fill the dtype with their range, and other functions keep the input's."""
    profile: _Field[Literal["litert", "tflite-micro", "xnnpack", "xnnpack-arm", "acl", "LITERT", "TFLITE-MICRO", "XNNPACK", "XNNPACK-ARM", "ACL"], Literal["litert", "tflite-micro", "xnnpack", "xnnpack-arm", "acl"]] = ...
    """The runtime whose rounding to follow."""
    def __init__(self, *, kind: Literal["relu", "relu6", "relu_n1_to_1", "clamp", "identity", "logistic", "softplus", "hard_swish", "gelu", "gelu_tanh", "abs", "square", "sqrt", "leaky_relu", "elu", "swish", "tanh", "linear", "RELU", "RELU6", "RELU_N1_TO_1", "CLAMP", "IDENTITY", "LOGISTIC", "SOFTPLUS", "HARD_SWISH", "GELU", "GELU_TANH", "ABS", "SQUARE", "SQRT", "LEAKY_RELU", "ELU", "SWISH", "TANH", "LINEAR"] = "relu", alpha: _Float | None = None, beta: _Float | None = None, bounds: _Sequence[_Float] | None = None, output: Quantization | None = None, profile: Literal["litert", "tflite-micro", "xnnpack", "xnnpack-arm", "acl", "LITERT", "TFLITE-MICRO", "XNNPACK", "XNNPACK-ARM", "ACL"] = "acl") -> None: ...

@dataclass(frozen=True, kw_only=True, eq=False, init=False)
class AddMulAddConfig(Config):
    """Options of `add_mul_add`.

    Attributes:
        activation: A fused clamp of the final result.
        sum_output: The quantization of the sum. If None, it is that of `a`.
        output: The quantization of the final result. If None, it is that of `a`.
    """
    activation: _Field[Literal["relu", "relu6", "relu_n1_to_1", "RELU", "RELU6", "RELU_N1_TO_1"] | _Sequence[_Float] | None, Literal["relu", "relu6", "relu_n1_to_1"] | tuple[float, float] | None] = ...
    """A fused clamp of the final result."""
    sum_output: _Field[Quantization | None, Quantization | None] = ...
    """The quantization of the sum. If None, it is that of `a`."""
    output: _Field[Quantization | None, Quantization | None] = ...
    """The quantization of the final result. If None, it is that of `a`."""
    def __init__(self, *, activation: Literal["relu", "relu6", "relu_n1_to_1", "RELU", "RELU6", "RELU_N1_TO_1"] | _Sequence[_Float] | None = None, sum_output: Quantization | None = None, output: Quantization | None = None) -> None: ...

@dataclass(frozen=True, kw_only=True, eq=False, init=False)
class ArangeConfig(Config):
    """Options of `arange`.

    Attributes:
        start: The first real value.
        stop: The real value at which to stop. It is not included.
        step: The difference between neighbouring values. It may be negative.
        dtype: The dtype of the result.
        output: The quantization of the result, or None for a plain array.
    """
    start: _Field[_Float, float] = ...
    """The first real value."""
    stop: _Field[_Float, float] = ...
    """The real value at which to stop. It is not included."""
    step: _Field[_Float, float] = ...
    """The difference between neighbouring values. It may be negative."""
    dtype: _Field[DTypeLike, np.dtype] = ...
    """The dtype of the result."""
    output: _Field[Quantization | None, Quantization | None] = ...
    """The quantization of the result, or None for a plain array."""
    def __init__(self, *, start: _Float = 0.0, stop: _Float, step: _Float = 1.0, dtype: DTypeLike = np.float32, output: Quantization | None = None) -> None: ...

@dataclass(frozen=True, kw_only=True, eq=False, init=False)
class ArgReduceConfig(Config):
    """Options of `argmax` and `argmin`.

    Attributes:
        axis: The axis to search.
        keepdims: Whether the reduced axis stays, with length 1.
        dtype: The dtype of the indices: int32, uint32 or, while x64 is on, int64.
        nan: When a NaN wins: "always", "never", or "leading" (in the first place only, as in tflite-micro). "sse" and
            "neon" are "never" with the defect of LiteRT's vector loop on x86-64 and on Arm. If all are NaN, it is 0.
    """
    axis: _Field[_Int, int] = ...
    """The axis to search."""
    keepdims: _Field[_Bool, bool] = ...
    """Whether the reduced axis stays, with length 1."""
    dtype: _Field[DTypeLike, np.dtype] = ...
    """The dtype of the indices: int32, uint32 or, while x64 is on, int64."""
    nan: _Field[Literal["always", "never", "leading", "sse", "neon", "ALWAYS", "NEVER", "LEADING", "SSE", "NEON"], Literal["always", "never", "leading", "sse", "neon"]] = ...
    """When a NaN wins: "always", "never", or "leading" (in the first place only, as in tflite-micro). "sse" and "neon" are "never" with the defect of LiteRT's vector loop on x86-64 and on Arm. If all are NaN, it is 0."""
    def __init__(self, *, axis: _Int = -1, keepdims: _Bool = False, dtype: DTypeLike = np.int32, nan: Literal["always", "never", "leading", "sse", "neon", "ALWAYS", "NEVER", "LEADING", "SSE", "NEON"] = "always") -> None: ...

@dataclass(frozen=True, kw_only=True, eq=False, init=False)
class BatchBlockConfig(Config):
    """Options of `space_to_batch` and `batch_to_space`.

    Attributes:
        block: A block's (height, width).
        padding: `((top, bottom), (left, right))`, which `space_to_batch` adds first and `batch_to_space` crops last.
        layout: "NHWC" or "NCHW".
    """
    block: _Field[_Int | _Sequence[_Int], tuple[int, int]] = ...
    """A block's (height, width)."""
    padding: _Field[_Int | _Sequence[_Int | _Sequence[_Int]], tuple[tuple[int, int], tuple[int, int]]] = ...
    """`((top, bottom), (left, right))`, which `space_to_batch` adds first and `batch_to_space` crops last."""
    layout: _Field[Literal["NHWC", "NCHW", "nhwc", "nchw"], Literal["NHWC", "NCHW"]] = ...
    """"NHWC" or "NCHW"."""
    def __init__(self, *, block: _Int | _Sequence[_Int], padding: _Int | _Sequence[_Int | _Sequence[_Int]] = 0, layout: Literal["NHWC", "NCHW", "nhwc", "nchw"] = "NHWC") -> None: ...

@dataclass(frozen=True, kw_only=True, eq=False, init=False)
class BatchNormConfig(Config):
    """Options of `batch_norm`.

    Attributes:
        epsilon: The term that is added to the variance.
        layout: "NHWC" (channels last) or "NCHW" (channels first).
        activation: A fused clamp: "relu", "relu6", "relu_n1_to_1", real bounds `(low, high)`, or None.
    """
    epsilon: _Field[_Float, float] = ...
    """The term that is added to the variance."""
    layout: _Field[Literal["NHWC", "NCHW", "nhwc", "nchw"], Literal["NHWC", "NCHW"]] = ...
    """"NHWC" (channels last) or "NCHW" (channels first)."""
    activation: _Field[Literal["relu", "relu6", "relu_n1_to_1", "RELU", "RELU6", "RELU_N1_TO_1"] | _Sequence[_Float] | None, Literal["relu", "relu6", "relu_n1_to_1"] | tuple[float, float] | None] = ...
    """A fused clamp: "relu", "relu6", "relu_n1_to_1", real bounds `(low, high)`, or None."""
    def __init__(self, *, epsilon: _Float = 0.001, layout: Literal["NHWC", "NCHW", "nhwc", "nchw"] = "NHWC", activation: Literal["relu", "relu6", "relu_n1_to_1", "RELU", "RELU6", "RELU_N1_TO_1"] | _Sequence[_Float] | None = None) -> None: ...

@dataclass(frozen=True, kw_only=True, eq=False, init=False)
class BitcastConfig(Config):
    """Options of `bitcast`.

    Attributes:
        dtype: The dtype of the result.
    """
    dtype: _Field[DTypeLike, np.dtype] = ...
    """The dtype of the result."""
    def __init__(self, *, dtype: DTypeLike) -> None: ...

@dataclass(frozen=True, kw_only=True, eq=False, init=False)
class BlockConfig(Config):
    """Options of `space_to_depth` and `depth_to_space`.

    Attributes:
        block: A block's (height, width).
        layout: "NHWC" (channels last) or "NCHW" (channels first).
    """
    block: _Field[_Int | _Sequence[_Int], tuple[int, int]] = ...
    """A block's (height, width)."""
    layout: _Field[Literal["NHWC", "NCHW", "nhwc", "nchw"], Literal["NHWC", "NCHW"]] = ...
    """"NHWC" (channels last) or "NCHW" (channels first)."""
    def __init__(self, *, block: _Int | _Sequence[_Int], layout: Literal["NHWC", "NCHW", "nhwc", "nchw"] = "NHWC") -> None: ...

@dataclass(frozen=True, kw_only=True, eq=False, init=False)
class BlockwiseConfig(Config):
    """Options of `blockwise_fully_connected`.

    Attributes:
        activation: A fused clamp: "relu", "relu6", "relu_n1_to_1", real bounds `(low, high)`, or None.
        profile: The runtime whose quantization of the rows to follow.
    """
    activation: _Field[Literal["relu", "relu6", "relu_n1_to_1", "RELU", "RELU6", "RELU_N1_TO_1"] | _Sequence[_Float] | None, Literal["relu", "relu6", "relu_n1_to_1"] | tuple[float, float] | None] = ...
    """A fused clamp: "relu", "relu6", "relu_n1_to_1", real bounds `(low, high)`, or None."""
    profile: _Field[Literal["litert", "tflite-micro", "xnnpack", "xnnpack-arm", "acl", "LITERT", "TFLITE-MICRO", "XNNPACK", "XNNPACK-ARM", "ACL"], Literal["litert", "tflite-micro", "xnnpack", "xnnpack-arm", "acl"]] = ...
    """The runtime whose quantization of the rows to follow."""
    def __init__(self, *, activation: Literal["relu", "relu6", "relu_n1_to_1", "RELU", "RELU6", "RELU_N1_TO_1"] | _Sequence[_Float] | None = None, profile: Literal["litert", "tflite-micro", "xnnpack", "xnnpack-arm", "acl", "LITERT", "TFLITE-MICRO", "XNNPACK", "XNNPACK-ARM", "ACL"] = "acl") -> None: ...

@dataclass(frozen=True, kw_only=True, eq=False, init=False)
class BoxTransformConfig(Config):
    """Options of `bounding_box_transform`.

    Attributes:
        image: The (height, width) of the scaled image.
        scale: The factor by which the image and the boxes were scaled. The result is unscaled.
        apply_scale: Whether to scale the result again.
        weights: What the deltas of (x, y, width, height) are divided by.
        correct_coordinates: Whether 1 is taken from the right and the bottom, so that no delta is no change.
        largest_growth: The limit on the deltas of width and height.
    """
    image: _Field[_Int | _Sequence[_Int], tuple[int, int]] = ...
    """The (height, width) of the scaled image."""
    scale: _Field[_Float, float] = ...
    """The factor by which the image and the boxes were scaled. The result is unscaled."""
    apply_scale: _Field[_Bool, bool] = ...
    """Whether to scale the result again."""
    weights: _Field[_Float | _Sequence[_Float], tuple[float, float, float, float]] = ...
    """What the deltas of (x, y, width, height) are divided by."""
    correct_coordinates: _Field[_Bool, bool] = ...
    """Whether 1 is taken from the right and the bottom, so that no delta is no change."""
    largest_growth: _Field[_Float, float] = ...
    """The limit on the deltas of width and height."""
    def __init__(self, *, image: _Int | _Sequence[_Int], scale: _Float = 1.0, apply_scale: _Bool = False, weights: _Float | _Sequence[_Float] = 1.0, correct_coordinates: _Bool = False, largest_growth: _Float = 4.135166556742356) -> None: ...

@dataclass(frozen=True, kw_only=True, eq=False, init=False)
class CastConfig(Config):
    """Options of `cast`.

    Attributes:
        dtype: The dtype of the result.
        overflow: "saturate" or "wrap", from one integer dtype to another. Floats always saturate.
        shift: Bits by which integers move: left if `dtype` is wider, and right if it is narrower.
    """
    dtype: _Field[DTypeLike, np.dtype] = ...
    """The dtype of the result."""
    overflow: _Field[Literal["saturate", "wrap", "SATURATE", "WRAP"], Literal["saturate", "wrap"]] = ...
    """"saturate" or "wrap", from one integer dtype to another. Floats always saturate."""
    shift: _Field[_Int, int] = ...
    """Bits by which integers move: left if `dtype` is wider, and right if it is narrower."""
    def __init__(self, *, dtype: DTypeLike, overflow: Literal["saturate", "wrap", "SATURATE", "WRAP"] = "saturate", shift: _Int = 0) -> None: ...

@dataclass(frozen=True, kw_only=True, eq=False, init=False)
class ChannelShuffleConfig(Config):
    """Options of `channel_shuffle`.

    Attributes:
        groups: How many equal groups the channels form.
        layout: "NHWC" (channels last) or "NCHW" (channels first).
    """
    groups: _Field[_Int, int] = ...
    """How many equal groups the channels form."""
    layout: _Field[Literal["NHWC", "NCHW", "nhwc", "nchw"], Literal["NHWC", "NCHW"]] = ...
    """"NHWC" (channels last) or "NCHW" (channels first)."""
    def __init__(self, *, groups: _Int, layout: Literal["NHWC", "NCHW", "nhwc", "nchw"] = "NHWC") -> None: ...

@dataclass(frozen=True, kw_only=True, eq=False, init=False)
class ConcatenateConfig(Config):
    """Options of `concatenate` and `stack`.

    Attributes:
        axis: The axis to join along, which `stack` adds.
        output: The quantization of the result. If None, it is that of the first array.
        profile: The runtime whose rounding to follow, for arrays with another quantization.
    """
    axis: _Field[_Int, int] = ...
    """The axis to join along, which `stack` adds."""
    output: _Field[Quantization | None, Quantization | None] = ...
    """The quantization of the result. If None, it is that of the first array."""
    profile: _Field[Literal["litert", "tflite-micro", "xnnpack", "xnnpack-arm", "acl", "LITERT", "TFLITE-MICRO", "XNNPACK", "XNNPACK-ARM", "ACL"], Literal["litert", "tflite-micro", "xnnpack", "xnnpack-arm", "acl"]] = ...
    """The runtime whose rounding to follow, for arrays with another quantization."""
    def __init__(self, *, axis: _Int = 0, output: Quantization | None = None, profile: Literal["litert", "tflite-micro", "xnnpack", "xnnpack-arm", "acl", "LITERT", "TFLITE-MICRO", "XNNPACK", "XNNPACK-ARM", "ACL"] = "acl") -> None: ...

@dataclass(frozen=True, kw_only=True, eq=False, init=False)
class Conv2dConfig(Config):
    """Options of `conv2d` and `depthwise_conv2d`. Pairs are (height, width); an int stands for both.

    Attributes:
        stride: The step between windows.
        padding: "valid", "same" (an odd cell goes last), an int, a pair, or
            `((top, bottom), (left, right))`. Padded cells hold real zero.
        dilation: The step between a window's taps.
        groups: How many equal groups the input and output channels form.
        ceil_mode: Whether to keep a last window that overhangs the padding.
        layout: "NHWC" or "NCHW", for the input and the result.
        weight_layout: "OHWI", "OIHW" or Flax's "HWIO". By default it follows `layout`.
        activation: "relu", "relu6", "relu_n1_to_1", or the real bounds `(low, high)` of a clamp.
        output: The quantization of the result. If None, quantized inputs give their accumulators.
        profile: The runtime whose rounding to follow.
        method: "auto", "direct" or "gemm" (im2col), which never change an integer result; or for floats "fft",
            or "winograd", which takes kernels of up to 7x7 without stride, dilation or groups.
        precision: "highest", "high" or "default", as in `jax.lax`. It affects floats only.
        accumulator: int32 makes a 16x8 layer wrap and round its sums as runtimes do when its bias is int32.
    """
    stride: _Field[_Int | _Sequence[_Int], tuple[int, int]] = ...
    """The step between windows."""
    padding: _Field[_Int | Literal["valid", "same", "VALID", "SAME"] | _Sequence[_Int | _Sequence[_Int]], Literal["valid", "same"] | tuple[tuple[int, int], tuple[int, int]]] = ...
    """"valid", "same" (an odd cell goes last), an int, a pair, or `((top, bottom), (left, right))`. Padded cells hold real zero."""
    dilation: _Field[_Int | _Sequence[_Int], tuple[int, int]] = ...
    """The step between a window's taps."""
    groups: _Field[_Int, int] = ...
    """How many equal groups the input and output channels form."""
    ceil_mode: _Field[_Bool, bool] = ...
    """Whether to keep a last window that overhangs the padding."""
    layout: _Field[Literal["NHWC", "NCHW", "nhwc", "nchw"], Literal["NHWC", "NCHW"]] = ...
    """"NHWC" or "NCHW", for the input and the result."""
    weight_layout: _Field[Literal["OHWI", "OIHW", "HWIO", "ohwi", "oihw", "hwio"] | None, Literal["OHWI", "OIHW", "HWIO"] | None] = ...
    """"OHWI", "OIHW" or Flax's "HWIO". By default it follows `layout`."""
    activation: _Field[Literal["relu", "relu6", "relu_n1_to_1", "RELU", "RELU6", "RELU_N1_TO_1"] | _Sequence[_Float] | None, Literal["relu", "relu6", "relu_n1_to_1"] | tuple[float, float] | None] = ...
    """"relu", "relu6", "relu_n1_to_1", or the real bounds `(low, high)` of a clamp."""
    output: _Field[Quantization | None, Quantization | None] = ...
    """The quantization of the result. If None, quantized inputs give their accumulators."""
    profile: _Field[Literal["litert", "tflite-micro", "xnnpack", "xnnpack-arm", "acl", "LITERT", "TFLITE-MICRO", "XNNPACK", "XNNPACK-ARM", "ACL"], Literal["litert", "tflite-micro", "xnnpack", "xnnpack-arm", "acl"]] = ...
    """The runtime whose rounding to follow."""
    method: _Field[Literal["auto", "direct", "gemm", "winograd", "fft", "AUTO", "DIRECT", "GEMM", "WINOGRAD", "FFT"], Literal["auto", "direct", "gemm", "winograd", "fft"]] = ...
    """"auto", "direct" or "gemm" (im2col), which never change an integer result; or for floats "fft", or "winograd", which takes kernels of up to 7x7 without stride, dilation or groups."""
    precision: _Field[Literal["highest", "high", "default", "HIGHEST", "HIGH", "DEFAULT"], Literal["highest", "high", "default"]] = ...
    """"highest", "high" or "default", as in `jax.lax`. It affects floats only."""
    accumulator: _Field[DTypeLike | None, np.dtype | None] = ...
    """int32 makes a 16x8 layer wrap and round its sums as runtimes do when its bias is int32."""
    def __init__(self, *, stride: _Int | _Sequence[_Int] = 1, padding: _Int | Literal["valid", "same", "VALID", "SAME"] | _Sequence[_Int | _Sequence[_Int]] = "valid", dilation: _Int | _Sequence[_Int] = 1, groups: _Int = 1, ceil_mode: _Bool = False, layout: Literal["NHWC", "NCHW", "nhwc", "nchw"] = "NHWC", weight_layout: Literal["OHWI", "OIHW", "HWIO", "ohwi", "oihw", "hwio"] | None = None, activation: Literal["relu", "relu6", "relu_n1_to_1", "RELU", "RELU6", "RELU_N1_TO_1"] | _Sequence[_Float] | None = None, output: Quantization | None = None, profile: Literal["litert", "tflite-micro", "xnnpack", "xnnpack-arm", "acl", "LITERT", "TFLITE-MICRO", "XNNPACK", "XNNPACK-ARM", "ACL"] = "acl", method: Literal["auto", "direct", "gemm", "winograd", "fft", "AUTO", "DIRECT", "GEMM", "WINOGRAD", "FFT"] = "auto", precision: Literal["highest", "high", "default", "HIGHEST", "HIGH", "DEFAULT"] = "highest", accumulator: DTypeLike | None = None) -> None: ...

@dataclass(frozen=True, kw_only=True, eq=False, init=False)
class Conv3dConfig(Config):
    """Options of `conv3d`. Triples are (depth, height, width); an int stands for all three.

    Attributes:
        stride: The step between windows.
        padding: "valid", "same" (an odd cell goes last), an int, or a width or `(before, after)` for each axis.
        dilation: The step between a window's taps.
        ceil_mode: Whether to keep a last window that overhangs the padding.
        layout: "NDHWC" (channels last) or "NCDHW" (channels first).
        weight_layout: "ODHWI", "OIDHW", or "DHWIO" as in ACL and Flax. By default it follows `layout`.
        activation: A fused clamp: "relu", "relu6", "relu_n1_to_1", real bounds `(low, high)`, or None.
        output: The quantization of the result. If None, quantized inputs give their accumulators.
        profile: The runtime whose rounding to follow.
        precision: "highest", "high" or "default", as in `jax.lax`. It affects floats only.
    """
    stride: _Field[_Int | _Sequence[_Int], tuple[int, int, int]] = ...
    """The step between windows."""
    padding: _Field[_Int | Literal["valid", "same", "VALID", "SAME"] | _Sequence[_Int | _Sequence[_Int]], Literal["valid", "same"] | tuple[tuple[int, int], tuple[int, int], tuple[int, int]]] = ...
    """"valid", "same" (an odd cell goes last), an int, or a width or `(before, after)` for each axis."""
    dilation: _Field[_Int | _Sequence[_Int], tuple[int, int, int]] = ...
    """The step between a window's taps."""
    ceil_mode: _Field[_Bool, bool] = ...
    """Whether to keep a last window that overhangs the padding."""
    layout: _Field[Literal["NDHWC", "NCDHW", "ndhwc", "ncdhw"], Literal["NDHWC", "NCDHW"]] = ...
    """"NDHWC" (channels last) or "NCDHW" (channels first)."""
    weight_layout: _Field[Literal["ODHWI", "OIDHW", "DHWIO", "odhwi", "oidhw", "dhwio"] | None, Literal["ODHWI", "OIDHW", "DHWIO"] | None] = ...
    """"ODHWI", "OIDHW", or "DHWIO" as in ACL and Flax. By default it follows `layout`."""
    activation: _Field[Literal["relu", "relu6", "relu_n1_to_1", "RELU", "RELU6", "RELU_N1_TO_1"] | _Sequence[_Float] | None, Literal["relu", "relu6", "relu_n1_to_1"] | tuple[float, float] | None] = ...
    """A fused clamp: "relu", "relu6", "relu_n1_to_1", real bounds `(low, high)`, or None."""
    output: _Field[Quantization | None, Quantization | None] = ...
    """The quantization of the result. If None, quantized inputs give their accumulators."""
    profile: _Field[Literal["litert", "tflite-micro", "xnnpack", "xnnpack-arm", "acl", "LITERT", "TFLITE-MICRO", "XNNPACK", "XNNPACK-ARM", "ACL"], Literal["litert", "tflite-micro", "xnnpack", "xnnpack-arm", "acl"]] = ...
    """The runtime whose rounding to follow."""
    precision: _Field[Literal["highest", "high", "default", "HIGHEST", "HIGH", "DEFAULT"], Literal["highest", "high", "default"]] = ...
    """"highest", "high" or "default", as in `jax.lax`. It affects floats only."""
    def __init__(self, *, stride: _Int | _Sequence[_Int] = 1, padding: _Int | Literal["valid", "same", "VALID", "SAME"] | _Sequence[_Int | _Sequence[_Int]] = "valid", dilation: _Int | _Sequence[_Int] = 1, ceil_mode: _Bool = False, layout: Literal["NDHWC", "NCDHW", "ndhwc", "ncdhw"] = "NDHWC", weight_layout: Literal["ODHWI", "OIDHW", "DHWIO", "odhwi", "oidhw", "dhwio"] | None = None, activation: Literal["relu", "relu6", "relu_n1_to_1", "RELU", "RELU6", "RELU_N1_TO_1"] | _Sequence[_Float] | None = None, output: Quantization | None = None, profile: Literal["litert", "tflite-micro", "xnnpack", "xnnpack-arm", "acl", "LITERT", "TFLITE-MICRO", "XNNPACK", "XNNPACK-ARM", "ACL"] = "acl", precision: Literal["highest", "high", "default", "HIGHEST", "HIGH", "DEFAULT"] = "highest") -> None: ...

@dataclass(frozen=True, kw_only=True, eq=False, init=False)
class ConvTranspose2dConfig(Config):
    """Options of `conv_transpose2d`. Pairs are (height, width); an int stands for both.

    Attributes:
        stride: The step between the places where neighbouring cells of the input land.
        padding: Cells to crop from the full result of `(n - 1) * stride + kernel`: the padding of the convolution that
            this one transposes. "same" leaves `n * stride`.
        size: The result's (height, width), if it is not what the padding leaves. It moves the far edge.
        layout: "NHWC" (channels last) or "NCHW" (channels first).
        weight_layout: "OHWI", "OIHW" or "HWIO". By default it follows `layout`.
        activation: A fused clamp: "relu", "relu6", "relu_n1_to_1", real bounds `(low, high)`, or None.
        output: The quantization of the result. If None, quantized inputs give their accumulators.
        profile: The runtime whose rounding to follow.
        precision: "highest", "high" or "default", as in `jax.lax`. It affects floats only.
        accumulator: int32 makes a 16x8 layer wrap and round its sums as runtimes do when its bias is int32.
    """
    stride: _Field[_Int | _Sequence[_Int], tuple[int, int]] = ...
    """The step between the places where neighbouring cells of the input land."""
    padding: _Field[_Int | Literal["valid", "same", "VALID", "SAME"] | _Sequence[_Int | _Sequence[_Int]], Literal["valid", "same"] | tuple[tuple[int, int], tuple[int, int]]] = ...
    """Cells to crop from the full result of `(n - 1) * stride + kernel`: the padding of the convolution that this one transposes. "same" leaves `n * stride`."""
    size: _Field[_Int | _Sequence[_Int] | None, tuple[int, int] | None] = ...
    """The result's (height, width), if it is not what the padding leaves. It moves the far edge."""
    layout: _Field[Literal["NHWC", "NCHW", "nhwc", "nchw"], Literal["NHWC", "NCHW"]] = ...
    """"NHWC" (channels last) or "NCHW" (channels first)."""
    weight_layout: _Field[Literal["OHWI", "OIHW", "HWIO", "ohwi", "oihw", "hwio"] | None, Literal["OHWI", "OIHW", "HWIO"] | None] = ...
    """"OHWI", "OIHW" or "HWIO". By default it follows `layout`."""
    activation: _Field[Literal["relu", "relu6", "relu_n1_to_1", "RELU", "RELU6", "RELU_N1_TO_1"] | _Sequence[_Float] | None, Literal["relu", "relu6", "relu_n1_to_1"] | tuple[float, float] | None] = ...
    """A fused clamp: "relu", "relu6", "relu_n1_to_1", real bounds `(low, high)`, or None."""
    output: _Field[Quantization | None, Quantization | None] = ...
    """The quantization of the result. If None, quantized inputs give their accumulators."""
    profile: _Field[Literal["litert", "tflite-micro", "xnnpack", "xnnpack-arm", "acl", "LITERT", "TFLITE-MICRO", "XNNPACK", "XNNPACK-ARM", "ACL"], Literal["litert", "tflite-micro", "xnnpack", "xnnpack-arm", "acl"]] = ...
    """The runtime whose rounding to follow."""
    precision: _Field[Literal["highest", "high", "default", "HIGHEST", "HIGH", "DEFAULT"], Literal["highest", "high", "default"]] = ...
    """"highest", "high" or "default", as in `jax.lax`. It affects floats only."""
    accumulator: _Field[DTypeLike | None, np.dtype | None] = ...
    """int32 makes a 16x8 layer wrap and round its sums as runtimes do when its bias is int32."""
    def __init__(self, *, stride: _Int | _Sequence[_Int] = 1, padding: _Int | Literal["valid", "same", "VALID", "SAME"] | _Sequence[_Int | _Sequence[_Int]] = "valid", size: _Int | _Sequence[_Int] | None = None, layout: Literal["NHWC", "NCHW", "nhwc", "nchw"] = "NHWC", weight_layout: Literal["OHWI", "OIHW", "HWIO", "ohwi", "oihw", "hwio"] | None = None, activation: Literal["relu", "relu6", "relu_n1_to_1", "RELU", "RELU6", "RELU_N1_TO_1"] | _Sequence[_Float] | None = None, output: Quantization | None = None, profile: Literal["litert", "tflite-micro", "xnnpack", "xnnpack-arm", "acl", "LITERT", "TFLITE-MICRO", "XNNPACK", "XNNPACK-ARM", "ACL"] = "acl", precision: Literal["highest", "high", "default", "HIGHEST", "HIGH", "DEFAULT"] = "highest", accumulator: DTypeLike | None = None) -> None: ...

@dataclass(frozen=True, kw_only=True, eq=False, init=False)
class ConvertWeightsConfig(Config):
    """Options of `convert_fully_connected_weights`.

    Attributes:
        image: The (height, width, channels) of the image that is flattened in front of the layer.
        layout: The layout of that image in training. The result suits the other one.
    """
    image: _Field[_Int | _Sequence[_Int], tuple[int, int, int]] = ...
    """The (height, width, channels) of the image that is flattened in front of the layer."""
    layout: _Field[Literal["NHWC", "NCHW", "nhwc", "nchw"], Literal["NHWC", "NCHW"]] = ...
    """The layout of that image in training. The result suits the other one."""
    def __init__(self, *, image: _Int | _Sequence[_Int], layout: Literal["NHWC", "NCHW", "nhwc", "nchw"] = "NCHW") -> None: ...

@dataclass(frozen=True, kw_only=True, eq=False, init=False)
class CropConfig(Config):
    """Options of `crop`.

    Attributes:
        first: The (row, column) of the first cell.
        last: The (row, column) of the last cell, which is included.
        extrapolation: The value of cells beyond the image.
        layout: "NHWC" (channels last) or "NCHW" (channels first).
    """
    first: _Field[_Sequence[_Int], tuple[int, int]] = ...
    """The (row, column) of the first cell."""
    last: _Field[_Sequence[_Int], tuple[int, int]] = ...
    """The (row, column) of the last cell, which is included."""
    extrapolation: _Field[_Float, float] = ...
    """The value of cells beyond the image."""
    layout: _Field[Literal["NHWC", "NCHW", "nhwc", "nchw"], Literal["NHWC", "NCHW"]] = ...
    """"NHWC" (channels last) or "NCHW" (channels first)."""
    def __init__(self, *, first: _Sequence[_Int], last: _Sequence[_Int], extrapolation: _Float = 0.0, layout: Literal["NHWC", "NCHW", "nhwc", "nchw"] = "NHWC") -> None: ...

@dataclass(frozen=True, kw_only=True, eq=False, init=False)
class CropResizeConfig(Config):
    """Options of `crop_resize`.

    Attributes:
        size: The (height, width) of each result.
        kind: "bilinear" or "nearest".
        extrapolation: The value of cells beyond the image.
        layout: "NHWC" (channels last) or "NCHW" (channels first).
    """
    size: _Field[_Int | _Sequence[_Int], tuple[int, int]] = ...
    """The (height, width) of each result."""
    kind: _Field[Literal["bilinear", "nearest", "BILINEAR", "NEAREST"], Literal["bilinear", "nearest"]] = ...
    """"bilinear" or "nearest"."""
    extrapolation: _Field[_Float, float] = ...
    """The value of cells beyond the image."""
    layout: _Field[Literal["NHWC", "NCHW", "nhwc", "nchw"], Literal["NHWC", "NCHW"]] = ...
    """"NHWC" (channels last) or "NCHW" (channels first)."""
    def __init__(self, *, size: _Int | _Sequence[_Int], kind: Literal["bilinear", "nearest", "BILINEAR", "NEAREST"] = "bilinear", extrapolation: _Float = 0.0, layout: Literal["NHWC", "NCHW", "nhwc", "nchw"] = "NHWC") -> None: ...

@dataclass(frozen=True, kw_only=True, eq=False, init=False)
class CumsumConfig(Config):
    """Options of `cumsum`.

    Attributes:
        axis: The axis to sum along.
        exclusive: Whether each sum leaves out the value at its own position.
        reverse: Whether the sums start at the far end.
    """
    axis: _Field[_Int, int] = ...
    """The axis to sum along."""
    exclusive: _Field[_Bool, bool] = ...
    """Whether each sum leaves out the value at its own position."""
    reverse: _Field[_Bool, bool] = ...
    """Whether the sums start at the far end."""
    def __init__(self, *, axis: _Int = -1, exclusive: _Bool = False, reverse: _Bool = False) -> None: ...

@dataclass(frozen=True, kw_only=True, eq=False, init=False)
class DetectionConfig(Config):
    """Options of `detection_postprocess`.

    Attributes:
        classes: The number of classes. If the scores have one more column, the first is the background.
        max_detections: How many boxes to keep.
        score_threshold: The lowest score to keep.
        iou_threshold: The overlap above which the worse box is dropped.
        scales: What the encodings of (y, x, height, width) are divided by.
        per_class: Whether each class is suppressed on its own. If not, a box competes with its best score.
        detections_per_class: How many boxes each class keeps, with `per_class`.
        classes_per_detection: How many rows each box gives, one for each of its best classes, without `per_class`.
    """
    classes: _Field[_Int, int] = ...
    """The number of classes. If the scores have one more column, the first is the background."""
    max_detections: _Field[_Int, int] = ...
    """How many boxes to keep."""
    score_threshold: _Field[_Float, float] = ...
    """The lowest score to keep."""
    iou_threshold: _Field[_Float, float] = ...
    """The overlap above which the worse box is dropped."""
    scales: _Field[_Float | _Sequence[_Float], tuple[float, float, float, float]] = ...
    """What the encodings of (y, x, height, width) are divided by."""
    per_class: _Field[_Bool, bool] = ...
    """Whether each class is suppressed on its own. If not, a box competes with its best score."""
    detections_per_class: _Field[_Int, int] = ...
    """How many boxes each class keeps, with `per_class`."""
    classes_per_detection: _Field[_Int, int] = ...
    """How many rows each box gives, one for each of its best classes, without `per_class`."""
    def __init__(self, *, classes: _Int, max_detections: _Int = 10, score_threshold: _Float = 0.0, iou_threshold: _Float = 0.6, scales: _Float | _Sequence[_Float] = (10.0, 10.0, 5.0, 5.0), per_class: _Bool = False, detections_per_class: _Int = 100, classes_per_detection: _Int = 1) -> None: ...

@dataclass(frozen=True, kw_only=True, eq=False, init=False)
class DilateConfig(Config):
    """Options of `dilate`.

    Attributes:
        strides: For each axis, the step between the places where neighbouring values land.
        widths: One `(before, after)` for each axis, or none. A negative width crops.
    """
    strides: _Field[_Int | _Sequence[_Int], tuple[int, ...]] = ...
    """For each axis, the step between the places where neighbouring values land."""
    widths: _Field[_Sequence[_Sequence[_Int]], tuple[tuple[int, int], ...]] = ...
    """One `(before, after)` for each axis, or none. A negative width crops."""
    def __init__(self, *, strides: _Int | _Sequence[_Int], widths: _Sequence[_Sequence[_Int]] = ()) -> None: ...

@dataclass(frozen=True, kw_only=True, eq=False, init=False)
class DynamicSliceConfig(Config):
    """Options of `dynamic_slice`.

    Attributes:
        sizes: The shape of the result.
    """
    sizes: _Field[_Int | _Sequence[_Int], tuple[int, ...]] = ...
    """The shape of the result."""
    def __init__(self, *, sizes: _Int | _Sequence[_Int]) -> None: ...

@dataclass(frozen=True, kw_only=True, eq=False, init=False)
class ElementwiseConfig(Config):
    """Options of `add`, `subtract`, `divide` and the other arithmetic on two arrays.

    Attributes:
        activation: A fused clamp: "relu", "relu6", "relu_n1_to_1", real bounds `(low, high)`, or None.
        output: The quantization of the result. If None, it is that of the first operand.
        profile: The runtime whose rounding to follow.
        overflow: "saturate" or "wrap", for plain integers. 64-bit ones and powers can only wrap.
        dtype: A wider dtype for the result of plain integers. By default it is the one that holds both operands.
    """
    activation: _Field[Literal["relu", "relu6", "relu_n1_to_1", "RELU", "RELU6", "RELU_N1_TO_1"] | _Sequence[_Float] | None, Literal["relu", "relu6", "relu_n1_to_1"] | tuple[float, float] | None] = ...
    """A fused clamp: "relu", "relu6", "relu_n1_to_1", real bounds `(low, high)`, or None."""
    output: _Field[Quantization | None, Quantization | None] = ...
    """The quantization of the result. If None, it is that of the first operand."""
    profile: _Field[Literal["litert", "tflite-micro", "xnnpack", "xnnpack-arm", "acl", "LITERT", "TFLITE-MICRO", "XNNPACK", "XNNPACK-ARM", "ACL"], Literal["litert", "tflite-micro", "xnnpack", "xnnpack-arm", "acl"]] = ...
    """The runtime whose rounding to follow."""
    overflow: _Field[Literal["saturate", "wrap", "SATURATE", "WRAP"], Literal["saturate", "wrap"]] = ...
    """"saturate" or "wrap", for plain integers. 64-bit ones and powers can only wrap."""
    dtype: _Field[DTypeLike | None, np.dtype | None] = ...
    """A wider dtype for the result of plain integers. By default it is the one that holds both operands."""
    def __init__(self, *, activation: Literal["relu", "relu6", "relu_n1_to_1", "RELU", "RELU6", "RELU_N1_TO_1"] | _Sequence[_Float] | None = None, output: Quantization | None = None, profile: Literal["litert", "tflite-micro", "xnnpack", "xnnpack-arm", "acl", "LITERT", "TFLITE-MICRO", "XNNPACK", "XNNPACK-ARM", "ACL"] = "acl", overflow: Literal["saturate", "wrap", "SATURATE", "WRAP"] = "saturate", dtype: DTypeLike | None = None) -> None: ...

@dataclass(frozen=True, kw_only=True, eq=False, init=False)
class EmptyConfig(Config):
    """The config of operators that have no options."""
    def __init__(self) -> None: ...

@dataclass(frozen=True, kw_only=True, eq=False, init=False)
class Fft2dConfig(Config):
    """Options of `fft2d`.

    Attributes:
        axes: The two axes to transform.
        inverse: Whether to compute the inverse transform.
    """
    axes: _Field[_Sequence[_Int], tuple[int, int]] = ...
    """The two axes to transform."""
    inverse: _Field[_Bool, bool] = ...
    """Whether to compute the inverse transform."""
    def __init__(self, *, axes: _Sequence[_Int] = (-2, -1), inverse: _Bool = False) -> None: ...

@dataclass(frozen=True, kw_only=True, eq=False, init=False)
class FftConfig(Config):
    """Options of `fft`.

    Attributes:
        axis: The axis to transform.
        inverse: Whether to compute the inverse transform.
    """
    axis: _Field[_Int, int] = ...
    """The axis to transform."""
    inverse: _Field[_Bool, bool] = ...
    """Whether to compute the inverse transform."""
    def __init__(self, *, axis: _Int = -1, inverse: _Bool = False) -> None: ...

@dataclass(frozen=True, kw_only=True, eq=False, init=False)
class FillConfig(Config):
    """Options of `fill`.

    Attributes:
        value: The stored value. None is real zero, which is the zero point.
    """
    value: _Field[_Float | None, float | None] = ...
    """The stored value. None is real zero, which is the zero point."""
    def __init__(self, *, value: _Float | None = None) -> None: ...

@dataclass(frozen=True, kw_only=True, eq=False, init=False)
class FullyConnectedConfig(Config):
    """Options of `fully_connected`.

    Attributes:
        activation: A fused clamp: "relu", "relu6", "relu_n1_to_1", real bounds `(low, high)`, or None.
        output: The quantization of the result. If None, quantized inputs give their accumulators.
        profile: The runtime whose rounding to follow.
        precision: "highest", "high" or "default", as in `jax.lax`. It affects floats only.
        accumulator: int32 makes a 16x8 layer wrap and round its sums as runtimes do when its bias is int32.
        asymmetric_inputs: Whether LiteRT's dynamic-range arithmetic gives each row of float values a zero point.
    """
    activation: _Field[Literal["relu", "relu6", "relu_n1_to_1", "RELU", "RELU6", "RELU_N1_TO_1"] | _Sequence[_Float] | None, Literal["relu", "relu6", "relu_n1_to_1"] | tuple[float, float] | None] = ...
    """A fused clamp: "relu", "relu6", "relu_n1_to_1", real bounds `(low, high)`, or None."""
    output: _Field[Quantization | None, Quantization | None] = ...
    """The quantization of the result. If None, quantized inputs give their accumulators."""
    profile: _Field[Literal["litert", "tflite-micro", "xnnpack", "xnnpack-arm", "acl", "LITERT", "TFLITE-MICRO", "XNNPACK", "XNNPACK-ARM", "ACL"], Literal["litert", "tflite-micro", "xnnpack", "xnnpack-arm", "acl"]] = ...
    """The runtime whose rounding to follow."""
    precision: _Field[Literal["highest", "high", "default", "HIGHEST", "HIGH", "DEFAULT"], Literal["highest", "high", "default"]] = ...
    """"highest", "high" or "default", as in `jax.lax`. It affects floats only."""
    accumulator: _Field[DTypeLike | None, np.dtype | None] = ...
    """int32 makes a 16x8 layer wrap and round its sums as runtimes do when its bias is int32."""
    asymmetric_inputs: _Field[_Bool, bool] = ...
    """Whether LiteRT's dynamic-range arithmetic gives each row of float values a zero point."""
    def __init__(self, *, activation: Literal["relu", "relu6", "relu_n1_to_1", "RELU", "RELU6", "RELU_N1_TO_1"] | _Sequence[_Float] | None = None, output: Quantization | None = None, profile: Literal["litert", "tflite-micro", "xnnpack", "xnnpack-arm", "acl", "LITERT", "TFLITE-MICRO", "XNNPACK", "XNNPACK-ARM", "ACL"] = "acl", precision: Literal["highest", "high", "default", "HIGHEST", "HIGH", "DEFAULT"] = "highest", accumulator: DTypeLike | None = None, asymmetric_inputs: _Bool = False) -> None: ...

@dataclass(frozen=True, kw_only=True, eq=False, init=False)
class FuseBatchNormConfig(Config):
    """Options of `fuse_batch_norm`.

    Attributes:
        epsilon: The term that is added to the variance.
        axis: The weights' axis of output channels.
    """
    epsilon: _Field[_Float, float] = ...
    """The term that is added to the variance."""
    axis: _Field[_Int, int] = ...
    """The weights' axis of output channels."""
    def __init__(self, *, epsilon: _Float = 0.001, axis: _Int = 0) -> None: ...

@dataclass(frozen=True, kw_only=True, eq=False, init=False)
class GatherConfig(Config):
    """Options of `gather`.

    Attributes:
        axis: The axis to index.
        batch_dims: How many leading axes `x` and `indices` share.
    """
    axis: _Field[_Int, int] = ...
    """The axis to index."""
    batch_dims: _Field[_Int, int] = ...
    """How many leading axes `x` and `indices` share."""
    def __init__(self, *, axis: _Int = 0, batch_dims: _Int = 0) -> None: ...

@dataclass(frozen=True, kw_only=True, eq=False, init=False)
class GemmConfig(Config):
    """Options of `gemm`.

    Attributes:
        alpha: The factor on the product.
        beta: The factor on `c`.
        transpose_a: Whether to swap the last two axes of `a` first.
        transpose_b: Whether to swap the last two axes of `b` first.
        activation: A fused clamp: "relu", "relu6", "relu_n1_to_1", real bounds `(low, high)`, or None.
        precision: "highest", "high" or "default", as in `jax.lax`. It affects floats only.
    """
    alpha: _Field[_Float, float] = ...
    """The factor on the product."""
    beta: _Field[_Float, float] = ...
    """The factor on `c`."""
    transpose_a: _Field[_Bool, bool] = ...
    """Whether to swap the last two axes of `a` first."""
    transpose_b: _Field[_Bool, bool] = ...
    """Whether to swap the last two axes of `b` first."""
    activation: _Field[Literal["relu", "relu6", "relu_n1_to_1", "RELU", "RELU6", "RELU_N1_TO_1"] | _Sequence[_Float] | None, Literal["relu", "relu6", "relu_n1_to_1"] | tuple[float, float] | None] = ...
    """A fused clamp: "relu", "relu6", "relu_n1_to_1", real bounds `(low, high)`, or None."""
    precision: _Field[Literal["highest", "high", "default", "HIGHEST", "HIGH", "DEFAULT"], Literal["highest", "high", "default"]] = ...
    """"highest", "high" or "default", as in `jax.lax`. It affects floats only."""
    def __init__(self, *, alpha: _Float = 1.0, beta: _Float = 1.0, transpose_a: _Bool = False, transpose_b: _Bool = False, activation: Literal["relu", "relu6", "relu_n1_to_1", "RELU", "RELU6", "RELU_N1_TO_1"] | _Sequence[_Float] | None = None, precision: Literal["highest", "high", "default", "HIGHEST", "HIGH", "DEFAULT"] = "highest") -> None: ...

@dataclass(frozen=True, kw_only=True, eq=False, init=False)
class GemmlowpConfig(Config):
    """Options of `gemmlowp`.

    Attributes:
        a_offset: What is added to each value of `a`, as in ACL: minus its zero point.
        b_offset: What is added to each value of `b`.
    """
    a_offset: _Field[_Int, int] = ...
    """What is added to each value of `a`, as in ACL: minus its zero point."""
    b_offset: _Field[_Int, int] = ...
    """What is added to each value of `b`."""
    def __init__(self, *, a_offset: _Int = 0, b_offset: _Int = 0) -> None: ...

@dataclass(frozen=True, kw_only=True, eq=False, init=False)
class InsertZerosConfig(Config):
    """Options of `insert_zeros`.

    Attributes:
        stride: The (height, width) steps between the cells of the input.
        padding: A border of real zeros: an int, a pair, or `((top, bottom), (left, right))`.
        layout: "NHWC" (channels last) or "NCHW" (channels first).
    """
    stride: _Field[_Int | _Sequence[_Int], tuple[int, int]] = ...
    """The (height, width) steps between the cells of the input."""
    padding: _Field[_Int | _Sequence[_Int | _Sequence[_Int]], tuple[tuple[int, int], tuple[int, int]]] = ...
    """A border of real zeros: an int, a pair, or `((top, bottom), (left, right))`."""
    layout: _Field[Literal["NHWC", "NCHW", "nhwc", "nchw"], Literal["NHWC", "NCHW"]] = ...
    """"NHWC" (channels last) or "NCHW" (channels first)."""
    def __init__(self, *, stride: _Int | _Sequence[_Int], padding: _Int | _Sequence[_Int | _Sequence[_Int]] = 0, layout: Literal["NHWC", "NCHW", "nhwc", "nchw"] = "NHWC") -> None: ...

@dataclass(frozen=True, kw_only=True, eq=False, init=False)
class InstanceNormConfig(Config):
    """Options of `instance_norm`.

    Attributes:
        gamma: The factor on the normalized values.
        beta: The term that is added to them.
        epsilon: The term that is added to the variance.
        layout: "NHWC" (channels last) or "NCHW" (channels first).
    """
    gamma: _Field[_Float, float] = ...
    """The factor on the normalized values."""
    beta: _Field[_Float, float] = ...
    """The term that is added to them."""
    epsilon: _Field[_Float, float] = ...
    """The term that is added to the variance."""
    layout: _Field[Literal["NHWC", "NCHW", "nhwc", "nchw"], Literal["NHWC", "NCHW"]] = ...
    """"NHWC" (channels last) or "NCHW" (channels first)."""
    def __init__(self, *, gamma: _Float = 1.0, beta: _Float = 0.0, epsilon: _Float = 1e-12, layout: Literal["NHWC", "NCHW", "nhwc", "nchw"] = "NHWC") -> None: ...

@dataclass(frozen=True, kw_only=True, eq=False, init=False)
class L2NormalizeConfig(Config):
    """Options of `l2_normalize`.

    Attributes:
        axis: The axis to normalize.
        epsilon: The smallest sum of squares to divide by. It affects floats only.
    """
    axis: _Field[_Int, int] = ...
    """The axis to normalize."""
    epsilon: _Field[_Float, float] = ...
    """The smallest sum of squares to divide by. It affects floats only."""
    def __init__(self, *, axis: _Int = -1, epsilon: _Float = 1e-12) -> None: ...

@dataclass(frozen=True, kw_only=True, eq=False, init=False)
class LocalResponseNormConfig(Config):
    """Options of `local_response_norm`.

    Attributes:
        kind: The neighbours: "cross_map" (channels), "in_map_1d" (a row) or "in_map_2d" (a square).
        size: The odd length of the neighbourhood.
        alpha: The factor on the sum of squares.
        beta: The exponent.
        kappa: The term added to the scaled sum.
        scaled: Whether `alpha` is divided by the number of neighbours.
        layout: "NHWC" or "NCHW".
    """
    kind: _Field[Literal["cross_map", "in_map_1d", "in_map_2d", "CROSS_MAP", "IN_MAP_1D", "IN_MAP_2D"], Literal["cross_map", "in_map_1d", "in_map_2d"]] = ...
    """The neighbours: "cross_map" (channels), "in_map_1d" (a row) or "in_map_2d" (a square)."""
    size: _Field[_Int, int] = ...
    """The odd length of the neighbourhood."""
    alpha: _Field[_Float, float] = ...
    """The factor on the sum of squares."""
    beta: _Field[_Float, float] = ...
    """The exponent."""
    kappa: _Field[_Float, float] = ...
    """The term added to the scaled sum."""
    scaled: _Field[_Bool, bool] = ...
    """Whether `alpha` is divided by the number of neighbours."""
    layout: _Field[Literal["NHWC", "NCHW", "nhwc", "nchw"], Literal["NHWC", "NCHW"]] = ...
    """"NHWC" or "NCHW"."""
    def __init__(self, *, kind: Literal["cross_map", "in_map_1d", "in_map_2d", "CROSS_MAP", "IN_MAP_1D", "IN_MAP_2D"] = "cross_map", size: _Int = 5, alpha: _Float = 0.0001, beta: _Float = 0.5, kappa: _Float = 1.0, scaled: _Bool = True, layout: Literal["NHWC", "NCHW", "nhwc", "nchw"] = "NHWC") -> None: ...

@dataclass(frozen=True, kw_only=True, eq=False, init=False)
class LstmConfig(Config):
    """Options of `lstm`.

    Attributes:
        activation: The function of the candidate and of the cell: a kind of `activation`, or its config. Quantized
            values take only "tanh".
        cell_clip: A limit on the magnitude of the cell state, or None.
        projection_clip: A limit on the magnitude of the projection, or None.
        time_major: Whether time is the first axis, and the batch the second.
        gate_scales: The scales of the input, forget, cell and output gates in front of their layer norms.
        hidden: The quantization of the result in front of its projection. If None, it is that of the state.
        asymmetric_inputs: Whether LiteRT's dynamic-range arithmetic gives each row of float values a zero point.
        profile: The runtime whose rounding to follow.
    """
    activation: _Field[ActivationConfig | Literal["relu", "relu6", "relu_n1_to_1", "clamp", "identity", "logistic", "softplus", "hard_swish", "gelu", "gelu_tanh", "abs", "square", "sqrt", "leaky_relu", "elu", "swish", "tanh", "linear", "RELU", "RELU6", "RELU_N1_TO_1", "CLAMP", "IDENTITY", "LOGISTIC", "SOFTPLUS", "HARD_SWISH", "GELU", "GELU_TANH", "ABS", "SQUARE", "SQRT", "LEAKY_RELU", "ELU", "SWISH", "TANH", "LINEAR"], ActivationConfig] = ...
    """The function of the candidate and of the cell: a kind of `activation`, or its config. Quantized values take only "tanh"."""
    cell_clip: _Field[_Float | None, float | None] = ...
    """A limit on the magnitude of the cell state, or None."""
    projection_clip: _Field[_Float | None, float | None] = ...
    """A limit on the magnitude of the projection, or None."""
    time_major: _Field[_Bool, bool] = ...
    """Whether time is the first axis, and the batch the second."""
    gate_scales: _Field[_Float | _Sequence[_Float], tuple[float, float, float, float]] = ...
    """The scales of the input, forget, cell and output gates in front of their layer norms."""
    hidden: _Field[Quantization | None, Quantization | None] = ...
    """The quantization of the result in front of its projection. If None, it is that of the state."""
    asymmetric_inputs: _Field[_Bool, bool] = ...
    """Whether LiteRT's dynamic-range arithmetic gives each row of float values a zero point."""
    profile: _Field[Literal["litert", "tflite-micro", "xnnpack", "xnnpack-arm", "acl", "LITERT", "TFLITE-MICRO", "XNNPACK", "XNNPACK-ARM", "ACL"], Literal["litert", "tflite-micro", "xnnpack", "xnnpack-arm", "acl"]] = ...
    """The runtime whose rounding to follow."""
    def __init__(self, *, activation: ActivationConfig | Literal["relu", "relu6", "relu_n1_to_1", "clamp", "identity", "logistic", "softplus", "hard_swish", "gelu", "gelu_tanh", "abs", "square", "sqrt", "leaky_relu", "elu", "swish", "tanh", "linear", "RELU", "RELU6", "RELU_N1_TO_1", "CLAMP", "IDENTITY", "LOGISTIC", "SOFTPLUS", "HARD_SWISH", "GELU", "GELU_TANH", "ABS", "SQUARE", "SQRT", "LEAKY_RELU", "ELU", "SWISH", "TANH", "LINEAR"] = "tanh", cell_clip: _Float | None = None, projection_clip: _Float | None = None, time_major: _Bool = False, gate_scales: _Float | _Sequence[_Float] = 0.000244140625, hidden: Quantization | None = None, asymmetric_inputs: _Bool = False, profile: Literal["litert", "tflite-micro", "xnnpack", "xnnpack-arm", "acl", "LITERT", "TFLITE-MICRO", "XNNPACK", "XNNPACK-ARM", "ACL"] = "acl") -> None: ...

@dataclass(frozen=True, kw_only=True, eq=False, init=False)
class MatmulConfig(Config):
    """Options of `matmul`.

    Attributes:
        transpose_a: Whether to swap the last two axes of `a` first.
        transpose_b: Whether to swap the last two axes of `b` first.
        activation: A fused clamp: "relu", "relu6", "relu_n1_to_1", real bounds `(low, high)`, or None.
        output: The quantization of the result. If None, quantized inputs give their accumulators.
        profile: The runtime whose rounding to follow.
        precision: "highest", "high" or "default", as in `jax.lax`. It affects floats only.
        asymmetric_inputs: Whether LiteRT's dynamic-range arithmetic gives each row of float values a zero point.
    """
    transpose_a: _Field[_Bool, bool] = ...
    """Whether to swap the last two axes of `a` first."""
    transpose_b: _Field[_Bool, bool] = ...
    """Whether to swap the last two axes of `b` first."""
    activation: _Field[Literal["relu", "relu6", "relu_n1_to_1", "RELU", "RELU6", "RELU_N1_TO_1"] | _Sequence[_Float] | None, Literal["relu", "relu6", "relu_n1_to_1"] | tuple[float, float] | None] = ...
    """A fused clamp: "relu", "relu6", "relu_n1_to_1", real bounds `(low, high)`, or None."""
    output: _Field[Quantization | None, Quantization | None] = ...
    """The quantization of the result. If None, quantized inputs give their accumulators."""
    profile: _Field[Literal["litert", "tflite-micro", "xnnpack", "xnnpack-arm", "acl", "LITERT", "TFLITE-MICRO", "XNNPACK", "XNNPACK-ARM", "ACL"], Literal["litert", "tflite-micro", "xnnpack", "xnnpack-arm", "acl"]] = ...
    """The runtime whose rounding to follow."""
    precision: _Field[Literal["highest", "high", "default", "HIGHEST", "HIGH", "DEFAULT"], Literal["highest", "high", "default"]] = ...
    """"highest", "high" or "default", as in `jax.lax`. It affects floats only."""
    asymmetric_inputs: _Field[_Bool, bool] = ...
    """Whether LiteRT's dynamic-range arithmetic gives each row of float values a zero point."""
    def __init__(self, *, transpose_a: _Bool = False, transpose_b: _Bool = False, activation: Literal["relu", "relu6", "relu_n1_to_1", "RELU", "RELU6", "RELU_N1_TO_1"] | _Sequence[_Float] | None = None, output: Quantization | None = None, profile: Literal["litert", "tflite-micro", "xnnpack", "xnnpack-arm", "acl", "LITERT", "TFLITE-MICRO", "XNNPACK", "XNNPACK-ARM", "ACL"] = "acl", precision: Literal["highest", "high", "default", "HIGHEST", "HIGH", "DEFAULT"] = "highest", asymmetric_inputs: _Bool = False) -> None: ...

@dataclass(frozen=True, kw_only=True, eq=False, init=False)
class MeanStddevNormConfig(Config):
    """Options of `mean_stddev_norm`.

    Attributes:
        axis: The axis to normalize.
        epsilon: The term that is added to the variance.
    """
    axis: _Field[_Int, int] = ...
    """The axis to normalize."""
    epsilon: _Field[_Float, float] = ...
    """The term that is added to the variance."""
    def __init__(self, *, axis: _Int = -1, epsilon: _Float = 1e-08) -> None: ...

@dataclass(frozen=True, kw_only=True, eq=False, init=False)
class MultiplyConfig(ElementwiseConfig):
    """Options of `multiply`.

    Attributes:
        activation: A fused clamp, as in `Conv2dConfig`.
        output: The quantization of the result. If None, it is that of the first operand.
        profile: The runtime whose rounding to follow.
        overflow: "saturate" or "wrap", for plain integers. 64-bit ones and powers can only wrap.
        dtype: A wider dtype for the result of plain integers. By default it is the one that holds both operands.
        scale: A factor on the product. Plain integers take 1/255, or `2**-n` for `n` up to 15.
    """
    activation: _Field[Literal["relu", "relu6", "relu_n1_to_1", "RELU", "RELU6", "RELU_N1_TO_1"] | _Sequence[_Float] | None, Literal["relu", "relu6", "relu_n1_to_1"] | tuple[float, float] | None] = ...
    """A fused clamp, as in `Conv2dConfig`."""
    output: _Field[Quantization | None, Quantization | None] = ...
    """The quantization of the result. If None, it is that of the first operand."""
    profile: _Field[Literal["litert", "tflite-micro", "xnnpack", "xnnpack-arm", "acl", "LITERT", "TFLITE-MICRO", "XNNPACK", "XNNPACK-ARM", "ACL"], Literal["litert", "tflite-micro", "xnnpack", "xnnpack-arm", "acl"]] = ...
    """The runtime whose rounding to follow."""
    overflow: _Field[Literal["saturate", "wrap", "SATURATE", "WRAP"], Literal["saturate", "wrap"]] = ...
    """"saturate" or "wrap", for plain integers. 64-bit ones and powers can only wrap."""
    dtype: _Field[DTypeLike | None, np.dtype | None] = ...
    """A wider dtype for the result of plain integers. By default it is the one that holds both operands."""
    scale: _Field[_Float, float] = ...
    """A factor on the product. Plain integers take 1/255, or `2**-n` for `n` up to 15."""
    def __init__(self, *, activation: Literal["relu", "relu6", "relu_n1_to_1", "RELU", "RELU6", "RELU_N1_TO_1"] | _Sequence[_Float] | None = None, output: Quantization | None = None, profile: Literal["litert", "tflite-micro", "xnnpack", "xnnpack-arm", "acl", "LITERT", "TFLITE-MICRO", "XNNPACK", "XNNPACK-ARM", "ACL"] = "acl", overflow: Literal["saturate", "wrap", "SATURATE", "WRAP"] = "saturate", dtype: DTypeLike | None = None, scale: _Float = 1.0) -> None: ...

@dataclass(frozen=True, kw_only=True, eq=False, init=False)
class NormalizeChannelsConfig(Config):
    """Options of `normalize_channels`.

    Attributes:
        layout: "NHWC" (channels last) or "NCHW" (channels first).
        output: The quantization of the result. If None, it is that of the input.
    """
    layout: _Field[Literal["NHWC", "NCHW", "nhwc", "nchw"], Literal["NHWC", "NCHW"]] = ...
    """"NHWC" (channels last) or "NCHW" (channels first)."""
    output: _Field[Quantization | None, Quantization | None] = ...
    """The quantization of the result. If None, it is that of the input."""
    def __init__(self, *, layout: Literal["NHWC", "NCHW", "nhwc", "nchw"] = "NHWC", output: Quantization | None = None) -> None: ...

@dataclass(frozen=True, kw_only=True, eq=False, init=False)
class OffsetContributionConfig(Config):
    """Options of `offset_contribution`.

    Attributes:
        depth: The length `K` of the contracted axis.
        a_offset: What is added to each value of `a`: minus its zero point.
        b_offset: What is added to each value of `b`.
        scale: The factor that a float32 accumulator holds already, and that the contribution gets too.
    """
    depth: _Field[_Int, int] = ...
    """The length `K` of the contracted axis."""
    a_offset: _Field[_Int, int] = ...
    """What is added to each value of `a`: minus its zero point."""
    b_offset: _Field[_Int, int] = ...
    """What is added to each value of `b`."""
    scale: _Field[_Float, float] = ...
    """The factor that a float32 accumulator holds already, and that the contribution gets too."""
    def __init__(self, *, depth: _Int, a_offset: _Int = 0, b_offset: _Int = 0, scale: _Float = 1.0) -> None: ...

@dataclass(frozen=True, kw_only=True, eq=False, init=False)
class OutputStageConfig(Config):
    """Options of `output_stage`. For floats only `axis` applies.

    Attributes:
        multiplier: An int32, or one for each channel. The fixed-point kind reads it as Q0.31.
        shift: From -31 to 31, or one for each channel. Positive is to the right.
        offset: The output's zero point. The integer kind adds it before it multiplies.
        dtype: uint8, int8 or int16.
        bounds: Stored values `(low, high)` to clamp to, besides the limits of `dtype`.
        axis: The channel axis, along which the bias and per-channel values run.
        kind: "fixed_point" (ACL's QUANTIZE_DOWN_FIXEDPOINT), "integer" (QUANTIZE_DOWN) or "float"
            (QUANTIZE_DOWN_FLOAT).
        scale: The real multiplier of the float kind, or one for each channel. That kind may also give float32.
    """
    multiplier: _Field[_Int | _Sequence[_Int] | None, int | tuple[int, ...] | None] = ...
    """An int32, or one for each channel. The fixed-point kind reads it as Q0.31."""
    shift: _Field[_Int | _Sequence[_Int], int | tuple[int, ...]] = ...
    """From -31 to 31, or one for each channel. Positive is to the right."""
    offset: _Field[_Int, int] = ...
    """The output's zero point. The integer kind adds it before it multiplies."""
    dtype: _Field[DTypeLike | None, np.dtype | None] = ...
    """uint8, int8 or int16."""
    bounds: _Field[_Sequence[_Int] | None, tuple[int, int] | None] = ...
    """Stored values `(low, high)` to clamp to, besides the limits of `dtype`."""
    axis: _Field[_Int, int] = ...
    """The channel axis, along which the bias and per-channel values run."""
    kind: _Field[Literal["fixed_point", "integer", "float", "FIXED_POINT", "INTEGER", "FLOAT"], Literal["fixed_point", "integer", "float"]] = ...
    """"fixed_point" (ACL's QUANTIZE_DOWN_FIXEDPOINT), "integer" (QUANTIZE_DOWN) or "float" (QUANTIZE_DOWN_FLOAT)."""
    scale: _Field[_Float | _Sequence[_Float] | None, float | tuple[float, ...] | None] = ...
    """The real multiplier of the float kind, or one for each channel. That kind may also give float32."""
    def __init__(self, *, multiplier: _Int | _Sequence[_Int] | None = None, shift: _Int | _Sequence[_Int] = 0, offset: _Int = 0, dtype: DTypeLike | None = None, bounds: _Sequence[_Int] | None = None, axis: _Int = -1, kind: Literal["fixed_point", "integer", "float", "FIXED_POINT", "INTEGER", "FLOAT"] = "fixed_point", scale: _Float | _Sequence[_Float] | None = None) -> None: ...

@dataclass(frozen=True, kw_only=True, eq=False, init=False)
class PadConfig(Config):
    """Options of `pad`.

    Attributes:
        widths: One `(before, after)` for each axis. More pairs than axes add leading axes.
        mode: "constant", "reflect" (the edge is not repeated), "symmetric" (it is) or "edge" (only the edge is).
        value: The stored value of constant padding. None is real zero, which is the zero point.
    """
    widths: _Field[_Sequence[_Sequence[_Int]], tuple[tuple[int, int], ...]] = ...
    """One `(before, after)` for each axis. More pairs than axes add leading axes."""
    mode: _Field[Literal["constant", "reflect", "symmetric", "edge", "CONSTANT", "REFLECT", "SYMMETRIC", "EDGE"], Literal["constant", "reflect", "symmetric", "edge"]] = ...
    """"constant", "reflect" (the edge is not repeated), "symmetric" (it is) or "edge" (only the edge is)."""
    value: _Field[_Float | None, float | None] = ...
    """The stored value of constant padding. None is real zero, which is the zero point."""
    def __init__(self, *, widths: _Sequence[_Sequence[_Int]], mode: Literal["constant", "reflect", "symmetric", "edge", "CONSTANT", "REFLECT", "SYMMETRIC", "EDGE"] = "constant", value: _Float | None = None) -> None: ...

@dataclass(frozen=True, kw_only=True, eq=False, init=False)
class Pool2dConfig(Config):
    """Options of `pool2d` and `argmax_pool2d`. Pairs are (height, width); an int stands for both.

    Attributes:
        kind: "max", "average" or, for floats, "l2": the root of the average square.
        window: The window's size. None is the whole image.
        stride: The step between windows. None is the window's size.
        padding: "valid", "same" (an odd cell goes last), an int, a pair, or `((top, bottom), (left, right))`.
        ceil_mode: Whether to keep a last window that overhangs the padding.
        count_padding: Whether an average counts padded cells, which then hold a stored 0, as in ACL.
        layout: "NHWC" (channels last) or "NCHW" (channels first).
        activation: A fused clamp: "relu", "relu6", "relu_n1_to_1", real bounds `(low, high)`, or None.
        output: The quantization of the result. If None, it is that of the input.
        profile: The runtime to follow. All profiles pool alike.
    """
    kind: _Field[Literal["max", "average", "l2", "MAX", "AVERAGE", "L2"], Literal["max", "average", "l2"]] = ...
    """"max", "average" or, for floats, "l2": the root of the average square."""
    window: _Field[_Int | _Sequence[_Int] | None, tuple[int, int] | None] = ...
    """The window's size. None is the whole image."""
    stride: _Field[_Int | _Sequence[_Int] | None, tuple[int, int] | None] = ...
    """The step between windows. None is the window's size."""
    padding: _Field[_Int | Literal["valid", "same", "VALID", "SAME"] | _Sequence[_Int | _Sequence[_Int]], Literal["valid", "same"] | tuple[tuple[int, int], tuple[int, int]]] = ...
    """"valid", "same" (an odd cell goes last), an int, a pair, or `((top, bottom), (left, right))`."""
    ceil_mode: _Field[_Bool, bool] = ...
    """Whether to keep a last window that overhangs the padding."""
    count_padding: _Field[_Bool, bool] = ...
    """Whether an average counts padded cells, which then hold a stored 0, as in ACL."""
    layout: _Field[Literal["NHWC", "NCHW", "nhwc", "nchw"], Literal["NHWC", "NCHW"]] = ...
    """"NHWC" (channels last) or "NCHW" (channels first)."""
    activation: _Field[Literal["relu", "relu6", "relu_n1_to_1", "RELU", "RELU6", "RELU_N1_TO_1"] | _Sequence[_Float] | None, Literal["relu", "relu6", "relu_n1_to_1"] | tuple[float, float] | None] = ...
    """A fused clamp: "relu", "relu6", "relu_n1_to_1", real bounds `(low, high)`, or None."""
    output: _Field[Quantization | None, Quantization | None] = ...
    """The quantization of the result. If None, it is that of the input."""
    profile: _Field[Literal["litert", "tflite-micro", "xnnpack", "xnnpack-arm", "acl", "LITERT", "TFLITE-MICRO", "XNNPACK", "XNNPACK-ARM", "ACL"], Literal["litert", "tflite-micro", "xnnpack", "xnnpack-arm", "acl"]] = ...
    """The runtime to follow. All profiles pool alike."""
    def __init__(self, *, kind: Literal["max", "average", "l2", "MAX", "AVERAGE", "L2"] = "max", window: _Int | _Sequence[_Int] | None = None, stride: _Int | _Sequence[_Int] | None = None, padding: _Int | Literal["valid", "same", "VALID", "SAME"] | _Sequence[_Int | _Sequence[_Int]] = "valid", ceil_mode: _Bool = False, count_padding: _Bool = False, layout: Literal["NHWC", "NCHW", "nhwc", "nchw"] = "NHWC", activation: Literal["relu", "relu6", "relu_n1_to_1", "RELU", "RELU6", "RELU_N1_TO_1"] | _Sequence[_Float] | None = None, output: Quantization | None = None, profile: Literal["litert", "tflite-micro", "xnnpack", "xnnpack-arm", "acl", "LITERT", "TFLITE-MICRO", "XNNPACK", "XNNPACK-ARM", "ACL"] = "acl") -> None: ...

@dataclass(frozen=True, kw_only=True, eq=False, init=False)
class Pool3dConfig(Config):
    """Options of `pool3d`. Triples are (depth, height, width); an int stands for all three.

    Attributes:
        kind: "max", "average" or, for floats, "l2": the root of the average square.
        window: The window's size. None is the whole volume.
        stride: The step between windows. None is the window's size.
        padding: "valid", "same" (an odd cell goes last), an int, or a width or `(before, after)` for each axis.
        ceil_mode: Whether to keep a last window that overhangs the padding.
        count_padding: Whether an average counts padded cells, which then hold a stored 0, as in ACL.
        layout: "NDHWC" (channels last) or "NCDHW" (channels first).
        activation: A fused clamp: "relu", "relu6", "relu_n1_to_1", real bounds `(low, high)`, or None.
        output: The quantization of the result. If None, it is that of the input.
        profile: The runtime to follow. All profiles pool alike.
    """
    kind: _Field[Literal["max", "average", "l2", "MAX", "AVERAGE", "L2"], Literal["max", "average", "l2"]] = ...
    """"max", "average" or, for floats, "l2": the root of the average square."""
    window: _Field[_Int | _Sequence[_Int] | None, tuple[int, int, int] | None] = ...
    """The window's size. None is the whole volume."""
    stride: _Field[_Int | _Sequence[_Int] | None, tuple[int, int, int] | None] = ...
    """The step between windows. None is the window's size."""
    padding: _Field[_Int | Literal["valid", "same", "VALID", "SAME"] | _Sequence[_Int | _Sequence[_Int]], Literal["valid", "same"] | tuple[tuple[int, int], tuple[int, int], tuple[int, int]]] = ...
    """"valid", "same" (an odd cell goes last), an int, or a width or `(before, after)` for each axis."""
    ceil_mode: _Field[_Bool, bool] = ...
    """Whether to keep a last window that overhangs the padding."""
    count_padding: _Field[_Bool, bool] = ...
    """Whether an average counts padded cells, which then hold a stored 0, as in ACL."""
    layout: _Field[Literal["NDHWC", "NCDHW", "ndhwc", "ncdhw"], Literal["NDHWC", "NCDHW"]] = ...
    """"NDHWC" (channels last) or "NCDHW" (channels first)."""
    activation: _Field[Literal["relu", "relu6", "relu_n1_to_1", "RELU", "RELU6", "RELU_N1_TO_1"] | _Sequence[_Float] | None, Literal["relu", "relu6", "relu_n1_to_1"] | tuple[float, float] | None] = ...
    """A fused clamp: "relu", "relu6", "relu_n1_to_1", real bounds `(low, high)`, or None."""
    output: _Field[Quantization | None, Quantization | None] = ...
    """The quantization of the result. If None, it is that of the input."""
    profile: _Field[Literal["litert", "tflite-micro", "xnnpack", "xnnpack-arm", "acl", "LITERT", "TFLITE-MICRO", "XNNPACK", "XNNPACK-ARM", "ACL"], Literal["litert", "tflite-micro", "xnnpack", "xnnpack-arm", "acl"]] = ...
    """The runtime to follow. All profiles pool alike."""
    def __init__(self, *, kind: Literal["max", "average", "l2", "MAX", "AVERAGE", "L2"] = "max", window: _Int | _Sequence[_Int] | None = None, stride: _Int | _Sequence[_Int] | None = None, padding: _Int | Literal["valid", "same", "VALID", "SAME"] | _Sequence[_Int | _Sequence[_Int]] = "valid", ceil_mode: _Bool = False, count_padding: _Bool = False, layout: Literal["NDHWC", "NCDHW", "ndhwc", "ncdhw"] = "NDHWC", activation: Literal["relu", "relu6", "relu_n1_to_1", "RELU", "RELU6", "RELU_N1_TO_1"] | _Sequence[_Float] | None = None, output: Quantization | None = None, profile: Literal["litert", "tflite-micro", "xnnpack", "xnnpack-arm", "acl", "LITERT", "TFLITE-MICRO", "XNNPACK", "XNNPACK-ARM", "ACL"] = "acl") -> None: ...

@dataclass(frozen=True, kw_only=True, eq=False, init=False)
class PriorBoxConfig(Config):
    """Options of `prior_box`.

    Attributes:
        image: The (height, width) of the network's input.
        min_sizes: The sides of the square boxes.
        max_sizes: None, or one for each of `min_sizes`. It adds a square with the geometric mean as its side.
        aspect_ratios: Widths over heights, besides 1.
        flip: Whether the reciprocal of each ratio is added.
        clip: Whether corners are limited to the image.
        variances: One value, or one for each coordinate.
        steps: The (height, width) between centres. None spreads the cells over the image.
        offset: Where in its cell a centre lies.
        layout: "NHWC" or "NCHW".
    """
    image: _Field[_Int | _Sequence[_Int], tuple[int, int]] = ...
    """The (height, width) of the network's input."""
    min_sizes: _Field[_Float | _Sequence[_Float], tuple[float, ...]] = ...
    """The sides of the square boxes."""
    max_sizes: _Field[_Float | _Sequence[_Float] | None, tuple[float, ...] | None] = ...
    """None, or one for each of `min_sizes`. It adds a square with the geometric mean as its side."""
    aspect_ratios: _Field[_Float | _Sequence[_Float], tuple[float, ...]] = ...
    """Widths over heights, besides 1."""
    flip: _Field[_Bool, bool] = ...
    """Whether the reciprocal of each ratio is added."""
    clip: _Field[_Bool, bool] = ...
    """Whether corners are limited to the image."""
    variances: _Field[_Float | _Sequence[_Float], tuple[float, float, float, float]] = ...
    """One value, or one for each coordinate."""
    steps: _Field[_Float | _Sequence[_Float] | None, tuple[float, float] | None] = ...
    """The (height, width) between centres. None spreads the cells over the image."""
    offset: _Field[_Float, float] = ...
    """Where in its cell a centre lies."""
    layout: _Field[Literal["NHWC", "NCHW", "nhwc", "nchw"], Literal["NHWC", "NCHW"]] = ...
    """"NHWC" or "NCHW"."""
    def __init__(self, *, image: _Int | _Sequence[_Int], min_sizes: _Float | _Sequence[_Float], max_sizes: _Float | _Sequence[_Float] | None = None, aspect_ratios: _Float | _Sequence[_Float] = (), flip: _Bool = True, clip: _Bool = False, variances: _Float | _Sequence[_Float] = 0.1, steps: _Float | _Sequence[_Float] | None = None, offset: _Float = 0.5, layout: Literal["NHWC", "NCHW", "nhwc", "nchw"] = "NHWC") -> None: ...

@dataclass(frozen=True, kw_only=True, eq=False, init=False)
class ProposalsConfig(Config):
    """Options of `generate_proposals`.

    Attributes:
        image: The (height, width) of the scaled image.
        image_scale: The factor by which the image was scaled.
        spatial_scale: The feature map's size over the image's.
        pre_nms_count: How many of the best boxes take part.
        post_nms_count: How many boxes to keep.
        iou_threshold: The overlap above which the worse box is dropped.
        min_size: The smallest side of a box, before the image was scaled.
        layout: "NHWC" or "NCHW".
    """
    image: _Field[_Int | _Sequence[_Int], tuple[int, int]] = ...
    """The (height, width) of the scaled image."""
    image_scale: _Field[_Float, float] = ...
    """The factor by which the image was scaled."""
    spatial_scale: _Field[_Float, float] = ...
    """The feature map's size over the image's."""
    pre_nms_count: _Field[_Int, int] = ...
    """How many of the best boxes take part."""
    post_nms_count: _Field[_Int, int] = ...
    """How many boxes to keep."""
    iou_threshold: _Field[_Float, float] = ...
    """The overlap above which the worse box is dropped."""
    min_size: _Field[_Float, float] = ...
    """The smallest side of a box, before the image was scaled."""
    layout: _Field[Literal["NHWC", "NCHW", "nhwc", "nchw"], Literal["NHWC", "NCHW"]] = ...
    """"NHWC" or "NCHW"."""
    def __init__(self, *, image: _Int | _Sequence[_Int], image_scale: _Float = 1.0, spatial_scale: _Float = 1.0, pre_nms_count: _Int = 6000, post_nms_count: _Int = 300, iou_threshold: _Float = 0.7, min_size: _Float = 16.0, layout: Literal["NHWC", "NCHW", "nhwc", "nchw"] = "NHWC") -> None: ...

@dataclass(frozen=True, kw_only=True, eq=False, init=False)
class QuantizeConfig(Config):
    """Options of `quantize`, `requantize`, `dequantize` and `fake_quantize`.

    Attributes:
        profile: The runtime whose rounding to follow.
    """
    profile: _Field[Literal["litert", "tflite-micro", "xnnpack", "xnnpack-arm", "acl", "LITERT", "TFLITE-MICRO", "XNNPACK", "XNNPACK-ARM", "ACL"], Literal["litert", "tflite-micro", "xnnpack", "xnnpack-arm", "acl"]] = ...
    """The runtime whose rounding to follow."""
    def __init__(self, *, profile: Literal["litert", "tflite-micro", "xnnpack", "xnnpack-arm", "acl", "LITERT", "TFLITE-MICRO", "XNNPACK", "XNNPACK-ARM", "ACL"] = "acl") -> None: ...

@dataclass(frozen=True, kw_only=True, eq=False, init=False)
class ReduceConfig(Config):
    """Options of `mean`, `reduce_sum` and the other reductions.

    Attributes:
        axis: The axis or axes to reduce. None is all of them. ACL's quantized mean takes them in this order.
        keepdims: Whether reduced axes stay, with length 1.
        output: The quantization of the result. If None, it is that of the input.
        profile: The runtime whose rounding to follow.
    """
    axis: _Field[_Int | _Sequence[_Int] | None, tuple[int, ...] | None] = ...
    """The axis or axes to reduce. None is all of them. ACL's quantized mean takes them in this order."""
    keepdims: _Field[_Bool, bool] = ...
    """Whether reduced axes stay, with length 1."""
    output: _Field[Quantization | None, Quantization | None] = ...
    """The quantization of the result. If None, it is that of the input."""
    profile: _Field[Literal["litert", "tflite-micro", "xnnpack", "xnnpack-arm", "acl", "LITERT", "TFLITE-MICRO", "XNNPACK", "XNNPACK-ARM", "ACL"], Literal["litert", "tflite-micro", "xnnpack", "xnnpack-arm", "acl"]] = ...
    """The runtime whose rounding to follow."""
    def __init__(self, *, axis: _Int | _Sequence[_Int] | None = None, keepdims: _Bool = False, output: Quantization | None = None, profile: Literal["litert", "tflite-micro", "xnnpack", "xnnpack-arm", "acl", "LITERT", "TFLITE-MICRO", "XNNPACK", "XNNPACK-ARM", "ACL"] = "acl") -> None: ...

@dataclass(frozen=True, kw_only=True, eq=False, init=False)
class RelationConfig(Config):
    """Options of `equal`, `not_equal`, `greater`, `greater_equal`, `less` and `less_equal`.

    Attributes:
        profile: The runtime whose comparison of quantized arrays to follow.
    """
    profile: _Field[Literal["litert", "tflite-micro", "xnnpack", "xnnpack-arm", "acl", "LITERT", "TFLITE-MICRO", "XNNPACK", "XNNPACK-ARM", "ACL"], Literal["litert", "tflite-micro", "xnnpack", "xnnpack-arm", "acl"]] = ...
    """The runtime whose comparison of quantized arrays to follow."""
    def __init__(self, *, profile: Literal["litert", "tflite-micro", "xnnpack", "xnnpack-arm", "acl", "LITERT", "TFLITE-MICRO", "XNNPACK", "XNNPACK-ARM", "ACL"] = "acl") -> None: ...

@dataclass(frozen=True, kw_only=True, eq=False, init=False)
class ReorderConfig(Config):
    """Options of `reorder_weights`.

    Attributes:
        interleave: How many outputs a block interleaves. ACL's formats use 4 or 8.
    """
    interleave: _Field[_Int, int] = ...
    """How many outputs a block interleaves. ACL's formats use 4 or 8."""
    def __init__(self, *, interleave: _Int = 4) -> None: ...

@dataclass(frozen=True, kw_only=True, eq=False, init=False)
class ReshapeConfig(Config):
    """Options of `reshape`.

    Attributes:
        shape: The new shape. One length may be -1, which stands for whatever is left.
    """
    shape: _Field[_Int | _Sequence[_Int], tuple[int, ...]] = ...
    """The new shape. One length may be -1, which stands for whatever is left."""
    def __init__(self, *, shape: _Int | _Sequence[_Int]) -> None: ...

@dataclass(frozen=True, kw_only=True, eq=False, init=False)
class ResizeConfig(Config):
    """Options of `resize`.

    Attributes:
        size: The result's (height, width).
        kind: "bilinear", "nearest", or ACL's "area".
        align_corners: Whether the corner cells of both images coincide.
        half_pixel_centers: Whether a cell lies half a step from its corner: ACL's sampling policy CENTER.
        border: What lies beyond the edge: "replicate" or "constant".
        value: The stored value of a constant border. None is real zero.
        layout: "NHWC" or "NCHW".
        output: The quantization of a bilinear result. If None, it is that of the input.
        profile: The runtime whose rounding to follow.
    """
    size: _Field[_Int | _Sequence[_Int], tuple[int, int]] = ...
    """The result's (height, width)."""
    kind: _Field[Literal["bilinear", "nearest", "area", "BILINEAR", "NEAREST", "AREA"], Literal["bilinear", "nearest", "area"]] = ...
    """"bilinear", "nearest", or ACL's "area"."""
    align_corners: _Field[_Bool, bool] = ...
    """Whether the corner cells of both images coincide."""
    half_pixel_centers: _Field[_Bool, bool] = ...
    """Whether a cell lies half a step from its corner: ACL's sampling policy CENTER."""
    border: _Field[Literal["replicate", "constant", "REPLICATE", "CONSTANT"], Literal["replicate", "constant"]] = ...
    """What lies beyond the edge: "replicate" or "constant"."""
    value: _Field[_Float | None, float | None] = ...
    """The stored value of a constant border. None is real zero."""
    layout: _Field[Literal["NHWC", "NCHW", "nhwc", "nchw"], Literal["NHWC", "NCHW"]] = ...
    """"NHWC" or "NCHW"."""
    output: _Field[Quantization | None, Quantization | None] = ...
    """The quantization of a bilinear result. If None, it is that of the input."""
    profile: _Field[Literal["litert", "tflite-micro", "xnnpack", "xnnpack-arm", "acl", "LITERT", "TFLITE-MICRO", "XNNPACK", "XNNPACK-ARM", "ACL"], Literal["litert", "tflite-micro", "xnnpack", "xnnpack-arm", "acl"]] = ...
    """The runtime whose rounding to follow."""
    def __init__(self, *, size: _Int | _Sequence[_Int], kind: Literal["bilinear", "nearest", "area", "BILINEAR", "NEAREST", "AREA"] = "bilinear", align_corners: _Bool = False, half_pixel_centers: _Bool = False, border: Literal["replicate", "constant", "REPLICATE", "CONSTANT"] = "replicate", value: _Float | None = None, layout: Literal["NHWC", "NCHW", "nhwc", "nchw"] = "NHWC", output: Quantization | None = None, profile: Literal["litert", "tflite-micro", "xnnpack", "xnnpack-arm", "acl", "LITERT", "TFLITE-MICRO", "XNNPACK", "XNNPACK-ARM", "ACL"] = "acl") -> None: ...

@dataclass(frozen=True, kw_only=True, eq=False, init=False)
class ReverseConfig(Config):
    """Options of `reverse`.

    Attributes:
        axis: The axis or axes to reverse. None is all of them.
    """
    axis: _Field[_Int | _Sequence[_Int] | None, tuple[int, ...] | None] = ...
    """The axis or axes to reverse. None is all of them."""
    def __init__(self, *, axis: _Int | _Sequence[_Int] | None = None) -> None: ...

@dataclass(frozen=True, kw_only=True, eq=False, init=False)
class RnnConfig(Config):
    """Options of `rnn`.

    Attributes:
        activation: The function of the state: a kind of `activation`, or an `ActivationConfig`.
        time_major: Whether time is the first axis, and the batch the second.
        asymmetric_inputs: Whether LiteRT's dynamic-range arithmetic gives each row of float values a zero point.
    """
    activation: _Field[ActivationConfig | Literal["relu", "relu6", "relu_n1_to_1", "clamp", "identity", "logistic", "softplus", "hard_swish", "gelu", "gelu_tanh", "abs", "square", "sqrt", "leaky_relu", "elu", "swish", "tanh", "linear", "RELU", "RELU6", "RELU_N1_TO_1", "CLAMP", "IDENTITY", "LOGISTIC", "SOFTPLUS", "HARD_SWISH", "GELU", "GELU_TANH", "ABS", "SQUARE", "SQRT", "LEAKY_RELU", "ELU", "SWISH", "TANH", "LINEAR"], ActivationConfig] = ...
    """The function of the state: a kind of `activation`, or an `ActivationConfig`."""
    time_major: _Field[_Bool, bool] = ...
    """Whether time is the first axis, and the batch the second."""
    asymmetric_inputs: _Field[_Bool, bool] = ...
    """Whether LiteRT's dynamic-range arithmetic gives each row of float values a zero point."""
    def __init__(self, *, activation: ActivationConfig | Literal["relu", "relu6", "relu_n1_to_1", "clamp", "identity", "logistic", "softplus", "hard_swish", "gelu", "gelu_tanh", "abs", "square", "sqrt", "leaky_relu", "elu", "swish", "tanh", "linear", "RELU", "RELU6", "RELU_N1_TO_1", "CLAMP", "IDENTITY", "LOGISTIC", "SOFTPLUS", "HARD_SWISH", "GELU", "GELU_TANH", "ABS", "SQUARE", "SQRT", "LEAKY_RELU", "ELU", "SWISH", "TANH", "LINEAR"] = "tanh", time_major: _Bool = False, asymmetric_inputs: _Bool = False) -> None: ...

@dataclass(frozen=True, kw_only=True, eq=False, init=False)
class RoiAlignConfig(RoiPoolConfig):
    """Options of `roi_align`.

    Attributes:
        size: The (height, width) of each result.
        spatial_scale: The factor from the regions' coordinates to cells of `x`.
        layout: "NHWC" or "NCHW".
        output: The quantization of the result. If None, it is that of the input.
        sampling_ratio: The number of samples along each side of a bin. 0 takes one for each cell.
    """
    size: _Field[_Int | _Sequence[_Int], tuple[int, int]] = ...
    """The (height, width) of each result."""
    spatial_scale: _Field[_Float, float] = ...
    """The factor from the regions' coordinates to cells of `x`."""
    layout: _Field[Literal["NHWC", "NCHW", "nhwc", "nchw"], Literal["NHWC", "NCHW"]] = ...
    """"NHWC" or "NCHW"."""
    output: _Field[Quantization | None, Quantization | None] = ...
    """The quantization of the result. If None, it is that of the input."""
    sampling_ratio: _Field[_Int, int] = ...
    """The number of samples along each side of a bin. 0 takes one for each cell."""
    def __init__(self, *, size: _Int | _Sequence[_Int], spatial_scale: _Float = 1.0, layout: Literal["NHWC", "NCHW", "nhwc", "nchw"] = "NHWC", output: Quantization | None = None, sampling_ratio: _Int = 0) -> None: ...

@dataclass(frozen=True, kw_only=True, eq=False, init=False)
class RoiPoolConfig(Config):
    """Options of `roi_pool`.

    Attributes:
        size: The (height, width) of each result.
        spatial_scale: The factor from the regions' coordinates to cells of `x`.
        layout: "NHWC" or "NCHW".
        output: The quantization of the result. If None, it is that of the input.
    """
    size: _Field[_Int | _Sequence[_Int], tuple[int, int]] = ...
    """The (height, width) of each result."""
    spatial_scale: _Field[_Float, float] = ...
    """The factor from the regions' coordinates to cells of `x`."""
    layout: _Field[Literal["NHWC", "NCHW", "nhwc", "nchw"], Literal["NHWC", "NCHW"]] = ...
    """"NHWC" or "NCHW"."""
    output: _Field[Quantization | None, Quantization | None] = ...
    """The quantization of the result. If None, it is that of the input."""
    def __init__(self, *, size: _Int | _Sequence[_Int], spatial_scale: _Float = 1.0, layout: Literal["NHWC", "NCHW", "nhwc", "nchw"] = "NHWC", output: Quantization | None = None) -> None: ...

@dataclass(frozen=True, kw_only=True, eq=False, init=False)
class ScatterConfig(Config):
    """Options of `scatter_nd`.

    Attributes:
        kind: How an update meets the value in its place: "replace", "sum", "prod", "min" or "max".
    """
    kind: _Field[Literal["replace", "sum", "prod", "min", "max", "REPLACE", "SUM", "PROD", "MIN", "MAX"], Literal["replace", "sum", "prod", "min", "max"]] = ...
    """How an update meets the value in its place: "replace", "sum", "prod", "min" or "max"."""
    def __init__(self, *, kind: Literal["replace", "sum", "prod", "min", "max", "REPLACE", "SUM", "PROD", "MIN", "MAX"] = "replace") -> None: ...

@dataclass(frozen=True, kw_only=True, eq=False, init=False)
class SliceConfig(Config):
    """Options of `strided_slice`. Each sequence starts at the first axis, and may stop early.

    Attributes:
        starts: The first index, counted from the end if it is negative. None starts at the end that the stride leaves.
        stops: The index at which to stop, which is not included. None runs to the end.
        strides: The step, which may be negative. None is 1.
        squeeze: Axes of which only the index in `starts` is taken, and which the result lacks.
    """
    starts: _Field[_Int | _Sequence[_Int | None], tuple[int | None, ...]] = ...
    """The first index, counted from the end if it is negative. None starts at the end that the stride leaves."""
    stops: _Field[_Int | _Sequence[_Int | None], tuple[int | None, ...]] = ...
    """The index at which to stop, which is not included. None runs to the end."""
    strides: _Field[_Int | _Sequence[_Int | None], tuple[int | None, ...]] = ...
    """The step, which may be negative. None is 1."""
    squeeze: _Field[_Int | _Sequence[_Int], tuple[int, ...]] = ...
    """Axes of which only the index in `starts` is taken, and which the result lacks."""
    def __init__(self, *, starts: _Int | _Sequence[_Int | None] = (), stops: _Int | _Sequence[_Int | None] = (), strides: _Int | _Sequence[_Int | None] = (), squeeze: _Int | _Sequence[_Int] = ()) -> None: ...

@dataclass(frozen=True, kw_only=True, eq=False, init=False)
class SoftmaxConfig(Config):
    """Options of `softmax` and `log_softmax`.

    Attributes:
        beta: The factor on the logits: the inverse of a temperature.
        axis: The axis to normalize.
        profile: The runtime whose rounding to follow.
        output: The quantization of an 8-bit softmax's result, if not the usual one. Only XNNPACK's profiles have that.
    """
    beta: _Field[_Float, float] = ...
    """The factor on the logits: the inverse of a temperature."""
    axis: _Field[_Int, int] = ...
    """The axis to normalize."""
    profile: _Field[Literal["litert", "tflite-micro", "xnnpack", "xnnpack-arm", "acl", "LITERT", "TFLITE-MICRO", "XNNPACK", "XNNPACK-ARM", "ACL"], Literal["litert", "tflite-micro", "xnnpack", "xnnpack-arm", "acl"]] = ...
    """The runtime whose rounding to follow."""
    output: _Field[Quantization | None, Quantization | None] = ...
    """The quantization of an 8-bit softmax's result, if not the usual one. Only XNNPACK's profiles have that."""
    def __init__(self, *, beta: _Float = 1.0, axis: _Int = -1, profile: Literal["litert", "tflite-micro", "xnnpack", "xnnpack-arm", "acl", "LITERT", "TFLITE-MICRO", "XNNPACK", "XNNPACK-ARM", "ACL"] = "acl", output: Quantization | None = None) -> None: ...

@dataclass(frozen=True, kw_only=True, eq=False, init=False)
class SplitConfig(Config):
    """Options of `split`.

    Attributes:
        sections: A number of equal parts, or each part's length. One length may be -1, for the rest.
        axis: The axis to cut.
    """
    sections: _Field[_Int | _Sequence[_Int], int | tuple[int, ...]] = ...
    """A number of equal parts, or each part's length. One length may be -1, for the rest."""
    axis: _Field[_Int, int] = ...
    """The axis to cut."""
    def __init__(self, *, sections: _Int | _Sequence[_Int], axis: _Int = 0) -> None: ...

@dataclass(frozen=True, kw_only=True, eq=False, init=False)
class SuppressionConfig(Config):
    """Options of `non_max_suppression`.

    Attributes:
        max_boxes: The number of results.
        iou_threshold: The intersection over union with a selected box, from which a box is dropped.
        score_threshold: The score that a box must exceed, or None.
        sigma: The width of soft suppression, or 0 for none.
    """
    max_boxes: _Field[_Int, int] = ...
    """The number of results."""
    iou_threshold: _Field[_Float, float] = ...
    """The intersection over union with a selected box, from which a box is dropped."""
    score_threshold: _Field[_Float | None, float | None] = ...
    """The score that a box must exceed, or None."""
    sigma: _Field[_Float, float] = ...
    """The width of soft suppression, or 0 for none."""
    def __init__(self, *, max_boxes: _Int, iou_threshold: _Float = 0.5, score_threshold: _Float | None = None, sigma: _Float = 0.0) -> None: ...

@dataclass(frozen=True, kw_only=True, eq=False, init=False)
class SvdfConfig(Config):
    """Options of `svdf`.

    Attributes:
        rank: How many neighbouring filters add up to each output.
        activation: A fused clamp: "relu", "relu6", "relu_n1_to_1", real bounds `(low, high)`, or None.
        output: The quantization of the result. If None, it is that of the input.
        asymmetric_inputs: Whether LiteRT's dynamic-range arithmetic gives each row of float values a zero point.
    """
    rank: _Field[_Int, int] = ...
    """How many neighbouring filters add up to each output."""
    activation: _Field[Literal["relu", "relu6", "relu_n1_to_1", "RELU", "RELU6", "RELU_N1_TO_1"] | _Sequence[_Float] | None, Literal["relu", "relu6", "relu_n1_to_1"] | tuple[float, float] | None] = ...
    """A fused clamp: "relu", "relu6", "relu_n1_to_1", real bounds `(low, high)`, or None."""
    output: _Field[Quantization | None, Quantization | None] = ...
    """The quantization of the result. If None, it is that of the input."""
    asymmetric_inputs: _Field[_Bool, bool] = ...
    """Whether LiteRT's dynamic-range arithmetic gives each row of float values a zero point."""
    def __init__(self, *, rank: _Int = 1, activation: Literal["relu", "relu6", "relu_n1_to_1", "RELU", "RELU6", "RELU_N1_TO_1"] | _Sequence[_Float] | None = None, output: Quantization | None = None, asymmetric_inputs: _Bool = False) -> None: ...

@dataclass(frozen=True, kw_only=True, eq=False, init=False)
class TileConfig(Config):
    """Options of `tile`.

    Attributes:
        repeats: How many copies to lay along each axis. More counts than axes add leading axes.
    """
    repeats: _Field[_Int | _Sequence[_Int], tuple[int, ...]] = ...
    """How many copies to lay along each axis. More counts than axes add leading axes."""
    def __init__(self, *, repeats: _Int | _Sequence[_Int]) -> None: ...

@dataclass(frozen=True, kw_only=True, eq=False, init=False)
class TopKConfig(Config):
    """Options of `top_k`.

    Attributes:
        k: How many values to keep.
    """
    k: _Field[_Int, int] = ...
    """How many values to keep."""
    def __init__(self, *, k: _Int = 1) -> None: ...

@dataclass(frozen=True, kw_only=True, eq=False, init=False)
class TransposeConfig(Config):
    """Options of `transpose`.

    Attributes:
        axes: For each axis of the result, the axis that it comes from. None swaps the last two.
    """
    axes: _Field[_Int | _Sequence[_Int] | None, tuple[int, ...] | None] = ...
    """For each axis of the result, the axis that it comes from. None swaps the last two."""
    def __init__(self, *, axes: _Int | _Sequence[_Int] | None = None) -> None: ...

@dataclass(frozen=True, kw_only=True, eq=False, init=False)
class UnaryConfig(Config):
    """Options of the elementwise functions, such as `exp`, `log`, `sqrt` and `abs`.

    Attributes:
        output: The quantization of the result. If None, it is that of the input.
        profile: The runtime whose rounding to follow.
    """
    output: _Field[Quantization | None, Quantization | None] = ...
    """The quantization of the result. If None, it is that of the input."""
    profile: _Field[Literal["litert", "tflite-micro", "xnnpack", "xnnpack-arm", "acl", "LITERT", "TFLITE-MICRO", "XNNPACK", "XNNPACK-ARM", "ACL"], Literal["litert", "tflite-micro", "xnnpack", "xnnpack-arm", "acl"]] = ...
    """The runtime whose rounding to follow."""
    def __init__(self, *, output: Quantization | None = None, profile: Literal["litert", "tflite-micro", "xnnpack", "xnnpack-arm", "acl", "LITERT", "TFLITE-MICRO", "XNNPACK", "XNNPACK-ARM", "ACL"] = "acl") -> None: ...

@dataclass(frozen=True, kw_only=True, eq=False, init=False)
class UnpoolConfig(Config):
    """Options of `max_unpool2d`.

    Attributes:
        size: The (height, width) of the image before it was pooled.
        layout: "NHWC" (channels last) or "NCHW" (channels first).
    """
    size: _Field[_Int | _Sequence[_Int], tuple[int, int]] = ...
    """The (height, width) of the image before it was pooled."""
    layout: _Field[Literal["NHWC", "NCHW", "nhwc", "nchw"], Literal["NHWC", "NCHW"]] = ...
    """"NHWC" (channels last) or "NCHW" (channels first)."""
    def __init__(self, *, size: _Int | _Sequence[_Int], layout: Literal["NHWC", "NCHW", "nhwc", "nchw"] = "NHWC") -> None: ...

@dataclass(frozen=True, kw_only=True, eq=False, init=False)
class UnstackConfig(Config):
    """Options of `unstack`.

    Attributes:
        axis: The axis to take apart.
    """
    axis: _Field[_Int, int] = ...
    """The axis to take apart."""
    def __init__(self, *, axis: _Int = 0) -> None: ...

@dataclass(frozen=True, kw_only=True, eq=False, init=False)
class VectorToTensorConfig(Config):
    """Options of `vector_to_tensor`.

    Attributes:
        height: The height of the image.
        width: The width of the image.
        layout: "NHWC" (channels last) or "NCHW" (channels first).
    """
    height: _Field[_Int, int] = ...
    """The height of the image."""
    width: _Field[_Int, int] = ...
    """The width of the image."""
    layout: _Field[Literal["NHWC", "NCHW", "nhwc", "nchw"], Literal["NHWC", "NCHW"]] = ...
    """"NHWC" (channels last) or "NCHW" (channels first)."""
    def __init__(self, *, height: _Int, width: _Int, layout: Literal["NHWC", "NCHW", "nhwc", "nchw"] = "NHWC") -> None: ...

@dataclass(frozen=True, kw_only=True, eq=False, init=False)
class WideSoftmaxConfig(Config):
    """Options of `wide_softmax`.

    Attributes:
        beta: The factor on the logits: the inverse of a temperature.
        output: The quantization of the result. If None, it is scale 1/65536 and zero point -32768, by which "litert"
            and "tflite-micro" compute in any case.
        profile: The runtime whose rounding to follow.
    """
    beta: _Field[_Float, float] = ...
    """The factor on the logits: the inverse of a temperature."""
    output: _Field[Quantization | None, Quantization | None] = ...
    """The quantization of the result. If None, it is scale 1/65536 and zero point -32768, by which "litert" and "tflite-micro" compute in any case."""
    profile: _Field[Literal["litert", "tflite-micro", "xnnpack", "xnnpack-arm", "acl", "LITERT", "TFLITE-MICRO", "XNNPACK", "XNNPACK-ARM", "ACL"], Literal["litert", "tflite-micro", "xnnpack", "xnnpack-arm", "acl"]] = ...
    """The runtime whose rounding to follow."""
    def __init__(self, *, beta: _Float = 1.0, output: Quantization | None = None, profile: Literal["litert", "tflite-micro", "xnnpack", "xnnpack-arm", "acl", "LITERT", "TFLITE-MICRO", "XNNPACK", "XNNPACK-ARM", "ACL"] = "acl") -> None: ...

@type_check_only
class _AbsOperator(Operator):
    config_type: type[UnaryConfig]
    @overload
    def __call__(self, x: _Quantized, *, config: UnaryConfig = UnaryConfig()) -> _Quantized:
        """Return `|x|`, value by value.

        Quantized values go through a table, in which an undefined result is the zero point. Signed integers wrap.

        >>> import jacl, jax.numpy as jnp
        >>> jacl.abs(jnp.array([-2, 3])).tolist()
        [2, 3]
        """
    @overload
    def __call__(self, x: PlainArray, *, config: UnaryConfig = UnaryConfig()) -> jax.Array: ...
    @overload
    def validate(self, x: QuantizedArray, *, config: UnaryConfig = UnaryConfig(), out: object = None) -> QuantizedArray: ...
    @overload
    def validate(self, x: PlainArray | jax.ShapeDtypeStruct, *, config: UnaryConfig = UnaryConfig(), out: object = None) -> jax.ShapeDtypeStruct: ...
    def explain(self, x: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, *, config: UnaryConfig = UnaryConfig(), platform: Platform | None = None) -> Explanation: ...

abs: _AbsOperator
"""Return `|x|`, value by value.

Quantized values go through a table, in which an undefined result is the zero point. Signed integers wrap.

>>> import jacl, jax.numpy as jnp
>>> jacl.abs(jnp.array([-2, 3])).tolist()
[2, 3]
"""

@type_check_only
class _ActivationOperator(Operator):
    config_type: type[ActivationConfig]
    @overload
    def __call__(self, x: _Quantized, *, config: ActivationConfig = ActivationConfig()) -> _Quantized:
        """Apply an activation function to each value. Quantized values go through a table.

        The kinds, with `a` for alpha and `b` for beta:

        - "relu", "relu6", "relu_n1_to_1", "identity" and "clamp" limit `x` to an interval.
        - "leaky_relu" is `a * x` below zero, and "elu" `a * (exp(x) - 1)`.
        - "logistic" is `1 / (1 + exp(-x))`, "tanh" `a * tanh(b * x)`, and "softplus" `log(1 + exp(x))`.
        - "swish" is `x * logistic(a * x)`, and "hard_swish" `x * relu6(x + 3) / 6`.
        - "gelu" is `x * (1 + erf(x / sqrt(2))) / 2`, and "gelu_tanh" its usual approximation.
        - "linear" is `a * x + b`. The others are "abs", "square" and "sqrt".

        >>> import jacl, jax.numpy as jnp
        >>> x = jacl.QuantizedArray(jnp.array([-100, 0, 20], jnp.int8), jacl.Quantization(0.1))
        >>> y = jacl.activation(x, config=jacl.ActivationConfig(kind="logistic"))
        >>> y.values.tolist(), y.quantization
        ([-128, 0, 97], Quantization(scale=0.00390625, zero_point=-128))
        """
    @overload
    def __call__(self, x: PlainArray, *, config: ActivationConfig = ActivationConfig()) -> jax.Array: ...
    @overload
    def validate(self, x: QuantizedArray, *, config: ActivationConfig = ActivationConfig(), out: object = None) -> QuantizedArray: ...
    @overload
    def validate(self, x: PlainArray | jax.ShapeDtypeStruct, *, config: ActivationConfig = ActivationConfig(), out: object = None) -> jax.ShapeDtypeStruct: ...
    def explain(self, x: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, *, config: ActivationConfig = ActivationConfig(), platform: Platform | None = None) -> Explanation: ...

activation: _ActivationOperator
"""Apply an activation function to each value. Quantized values go through a table.

The kinds, with `a` for alpha and `b` for beta:

- "relu", "relu6", "relu_n1_to_1", "identity" and "clamp" limit `x` to an interval.
- "leaky_relu" is `a * x` below zero, and "elu" `a * (exp(x) - 1)`.
- "logistic" is `1 / (1 + exp(-x))`, "tanh" `a * tanh(b * x)`, and "softplus" `log(1 + exp(x))`.
- "swish" is `x * logistic(a * x)`, and "hard_swish" `x * relu6(x + 3) / 6`.
- "gelu" is `x * (1 + erf(x / sqrt(2))) / 2`, and "gelu_tanh" its usual approximation.
- "linear" is `a * x + b`. The others are "abs", "square" and "sqrt".

>>> import jacl, jax.numpy as jnp
>>> x = jacl.QuantizedArray(jnp.array([-100, 0, 20], jnp.int8), jacl.Quantization(0.1))
>>> y = jacl.activation(x, config=jacl.ActivationConfig(kind="logistic"))
>>> y.values.tolist(), y.quantization
([-128, 0, 97], Quantization(scale=0.00390625, zero_point=-128))
"""

@type_check_only
class _AddOperator(Operator):
    config_type: type[ElementwiseConfig]
    @overload
    def __call__(self, a: _Quantized, b: PlainArray | QuantizedArray, *, config: ElementwiseConfig = ElementwiseConfig()) -> _Quantized:
        """Return `a + b`.

        Shapes broadcast as in NumPy. A quantized result takes `config.output`, or else the quantization of `a`.

        >>> import jacl, jax.numpy as jnp
        >>> jacl.add(jnp.array([-7.0, 6.0]), jnp.array(2.0)).tolist()
        [-5.0, 8.0]
        """
    @overload
    def __call__(self, a: PlainArray, b: PlainArray | QuantizedArray, *, config: ElementwiseConfig = ElementwiseConfig()) -> jax.Array: ...
    @overload
    def validate(self, a: QuantizedArray, b: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, *, config: ElementwiseConfig = ElementwiseConfig(), out: object = None) -> QuantizedArray: ...
    @overload
    def validate(self, a: PlainArray | jax.ShapeDtypeStruct, b: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, *, config: ElementwiseConfig = ElementwiseConfig(), out: object = None) -> jax.ShapeDtypeStruct: ...
    def explain(self, a: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, b: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, *, config: ElementwiseConfig = ElementwiseConfig(), platform: Platform | None = None) -> Explanation: ...

add: _AddOperator
"""Return `a + b`.

Shapes broadcast as in NumPy. A quantized result takes `config.output`, or else the quantization of `a`.

>>> import jacl, jax.numpy as jnp
>>> jacl.add(jnp.array([-7.0, 6.0]), jnp.array(2.0)).tolist()
[-5.0, 8.0]
"""

@type_check_only
class _AddMulAddOperator(Operator):
    config_type: type[AddMulAddConfig]
    @overload
    def __call__(self, a: _Quantized, b: PlainArray | QuantizedArray, scale: PlainArray | QuantizedArray, offset: PlainArray | QuantizedArray, *, config: AddMulAddConfig = AddMulAddConfig()) -> tuple[_Quantized, _Quantized]:
        """Return `(a + b, (a + b) * scale + offset)`: a residual sum, and a batch norm of it along the last axis.

        Quantized values follow ACL: float32 throughout, and ties away from zero.

        >>> import jacl, jax.numpy as jnp
        >>> [y.tolist() for y in jacl.add_mul_add(*jnp.array([[1.0], [2.0], [10.0], [5.0]]))]
        [[3.0], [35.0]]
        """
    @overload
    def __call__(self, a: PlainArray, b: PlainArray | QuantizedArray, scale: PlainArray | QuantizedArray, offset: PlainArray | QuantizedArray, *, config: AddMulAddConfig = AddMulAddConfig()) -> tuple[jax.Array, jax.Array]: ...
    @overload
    def validate(self, a: QuantizedArray, b: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, scale: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, offset: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, *, config: AddMulAddConfig = AddMulAddConfig(), out: object = None) -> tuple[QuantizedArray, QuantizedArray]: ...
    @overload
    def validate(self, a: PlainArray | jax.ShapeDtypeStruct, b: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, scale: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, offset: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, *, config: AddMulAddConfig = AddMulAddConfig(), out: object = None) -> tuple[jax.ShapeDtypeStruct, jax.ShapeDtypeStruct]: ...
    def explain(self, a: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, b: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, scale: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, offset: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, *, config: AddMulAddConfig = AddMulAddConfig(), platform: Platform | None = None) -> Explanation: ...

add_mul_add: _AddMulAddOperator
"""Return `(a + b, (a + b) * scale + offset)`: a residual sum, and a batch norm of it along the last axis.

Quantized values follow ACL: float32 throughout, and ties away from zero.

>>> import jacl, jax.numpy as jnp
>>> [y.tolist() for y in jacl.add_mul_add(*jnp.array([[1.0], [2.0], [10.0], [5.0]]))]
[[3.0], [35.0]]
"""

@type_check_only
class _ArangeOperator(Operator):
    config_type: type[ArangeConfig]
    def __call__(self, *, config: ArangeConfig) -> _QuantizedOrPlain:
        """Return `start + i * step`, for each `i` that stays short of `stop`. Quantized ties go away from zero.

        >>> import jacl, jax.numpy as jnp
        >>> jacl.arange(config=jacl.ArangeConfig(start=5, stop=0, step=-2, dtype=jnp.uint8)).tolist()
        [5, 3, 1]
        """
    def validate(self, *, config: ArangeConfig, out: object = None) -> QuantizedArray | jax.ShapeDtypeStruct: ...
    def explain(self, *, config: ArangeConfig, platform: Platform | None = None) -> Explanation: ...

arange: _ArangeOperator
"""Return `start + i * step`, for each `i` that stays short of `stop`. Quantized ties go away from zero.

>>> import jacl, jax.numpy as jnp
>>> jacl.arange(config=jacl.ArangeConfig(start=5, stop=0, step=-2, dtype=jnp.uint8)).tolist()
[5, 3, 1]
"""

@type_check_only
class _ArgmaxOperator(Operator):
    config_type: type[ArgReduceConfig]
    def __call__(self, x: PlainArray | QuantizedArray, *, config: ArgReduceConfig = ArgReduceConfig()) -> jax.Array:
        """Return the index of the largest value along `config.axis`.

        Of equal values, the first wins. By default the first NaN wins over any number.

        >>> import jacl, jax.numpy as jnp
        >>> jacl.argmax(jnp.array([2, 5, 5, -1])).tolist()
        1
        """
    def validate(self, x: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, *, config: ArgReduceConfig = ArgReduceConfig(), out: object = None) -> jax.ShapeDtypeStruct: ...
    def explain(self, x: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, *, config: ArgReduceConfig = ArgReduceConfig(), platform: Platform | None = None) -> Explanation: ...

argmax: _ArgmaxOperator
"""Return the index of the largest value along `config.axis`.

Of equal values, the first wins. By default the first NaN wins over any number.

>>> import jacl, jax.numpy as jnp
>>> jacl.argmax(jnp.array([2, 5, 5, -1])).tolist()
1
"""

@type_check_only
class _ArgmaxPool2DOperator(Operator):
    config_type: type[Pool2dConfig]
    def __call__(self, x: PlainArray | QuantizedArray, *, config: Pool2dConfig = Pool2dConfig()) -> jax.Array:
        """Return where each window's first maximum is, as an int32 index into the flattened image, channels included.

        >>> import jacl, jax.numpy as jnp
        >>> x = jnp.array([[[1.0], [5.0], [7.0], [2.0]]])
        >>> jacl.argmax_pool2d(x, config=jacl.Pool2dConfig(window=(1, 2))).ravel().tolist()
        [1, 2]
        """
    def validate(self, x: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, *, config: Pool2dConfig = Pool2dConfig(), out: object = None) -> jax.ShapeDtypeStruct: ...
    def explain(self, x: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, *, config: Pool2dConfig = Pool2dConfig(), platform: Platform | None = None) -> Explanation: ...

argmax_pool2d: _ArgmaxPool2DOperator
"""Return where each window's first maximum is, as an int32 index into the flattened image, channels included.

>>> import jacl, jax.numpy as jnp
>>> x = jnp.array([[[1.0], [5.0], [7.0], [2.0]]])
>>> jacl.argmax_pool2d(x, config=jacl.Pool2dConfig(window=(1, 2))).ravel().tolist()
[1, 2]
"""

@type_check_only
class _ArgminOperator(Operator):
    config_type: type[ArgReduceConfig]
    def __call__(self, x: PlainArray | QuantizedArray, *, config: ArgReduceConfig = ArgReduceConfig()) -> jax.Array:
        """Return the index of the smallest value along `config.axis`.

        Of equal values, the first wins. By default the first NaN wins over any number.

        >>> import jacl, jax.numpy as jnp
        >>> jacl.argmin(jnp.array([2, 5, 5, -1])).tolist()
        3
        """
    def validate(self, x: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, *, config: ArgReduceConfig = ArgReduceConfig(), out: object = None) -> jax.ShapeDtypeStruct: ...
    def explain(self, x: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, *, config: ArgReduceConfig = ArgReduceConfig(), platform: Platform | None = None) -> Explanation: ...

argmin: _ArgminOperator
"""Return the index of the smallest value along `config.axis`.

Of equal values, the first wins. By default the first NaN wins over any number.

>>> import jacl, jax.numpy as jnp
>>> jacl.argmin(jnp.array([2, 5, 5, -1])).tolist()
3
"""

@type_check_only
class _Atan2Operator(Operator):
    config_type: type[EmptyConfig]
    def __call__(self, a: PlainArray, b: PlainArray | QuantizedArray, *, config: EmptyConfig = EmptyConfig()) -> jax.Array:
        """Return the angle of the point `(x, y) = (b, a)`, from `-pi` to `pi`. Shapes broadcast as in NumPy.

        >>> import jacl, jax.numpy as jnp
        >>> round(float(jacl.atan2(jnp.array(0.0), jnp.array(-1.0))), 4)
        3.1416
        """
    def validate(self, a: PlainArray | jax.ShapeDtypeStruct, b: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, *, config: EmptyConfig = EmptyConfig(), out: object = None) -> jax.ShapeDtypeStruct: ...
    def explain(self, a: PlainArray | jax.ShapeDtypeStruct, b: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, *, config: EmptyConfig = EmptyConfig(), platform: Platform | None = None) -> Explanation: ...

atan2: _Atan2Operator
"""Return the angle of the point `(x, y) = (b, a)`, from `-pi` to `pi`. Shapes broadcast as in NumPy.

>>> import jacl, jax.numpy as jnp
>>> round(float(jacl.atan2(jnp.array(0.0), jnp.array(-1.0))), 4)
3.1416
"""

@type_check_only
class _BatchNormOperator(Operator):
    config_type: type[BatchNormConfig]
    def __call__(self, x: PlainArray, mean: PlainArray | QuantizedArray, variance: PlainArray | QuantizedArray, gamma: PlainArray | QuantizedArray | None = None, beta: PlainArray | QuantizedArray | None = None, *, config: BatchNormConfig = BatchNormConfig()) -> jax.Array:
        """Return `gamma * (x - mean) / sqrt(variance + epsilon) + beta`, with a value of each vector for each channel.

        >>> import jacl, jax.numpy as jnp
        >>> config = jacl.BatchNormConfig(epsilon=0)
        >>> jacl.batch_norm(jnp.array([[7.0]]), jnp.array([1.0]), jnp.array([4.0]), config=config).round(4).tolist()
        [[3.0]]
        """
    def validate(self, x: PlainArray | jax.ShapeDtypeStruct, mean: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, variance: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, gamma: PlainArray | jax.ShapeDtypeStruct | QuantizedArray | None = None, beta: PlainArray | jax.ShapeDtypeStruct | QuantizedArray | None = None, *, config: BatchNormConfig = BatchNormConfig(), out: object = None) -> jax.ShapeDtypeStruct: ...
    def explain(self, x: PlainArray | jax.ShapeDtypeStruct, mean: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, variance: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, gamma: PlainArray | jax.ShapeDtypeStruct | QuantizedArray | None = None, beta: PlainArray | jax.ShapeDtypeStruct | QuantizedArray | None = None, *, config: BatchNormConfig = BatchNormConfig(), platform: Platform | None = None) -> Explanation: ...

batch_norm: _BatchNormOperator
"""Return `gamma * (x - mean) / sqrt(variance + epsilon) + beta`, with a value of each vector for each channel.

>>> import jacl, jax.numpy as jnp
>>> config = jacl.BatchNormConfig(epsilon=0)
>>> jacl.batch_norm(jnp.array([[7.0]]), jnp.array([1.0]), jnp.array([4.0]), config=config).round(4).tolist()
[[3.0]]
"""

@type_check_only
class _BatchToSpaceOperator(Operator):
    config_type: type[BatchBlockConfig]
    @overload
    def __call__(self, x: _Quantized, *, config: BatchBlockConfig) -> _Quantized:
        """Interleave images into blocks, and crop the padding. This undoes `space_to_batch`.

        >>> import jacl, jax.numpy as jnp
        >>> y = jacl.batch_to_space(jnp.arange(4).reshape(2, 1, 2, 1), config=jacl.BatchBlockConfig(block=(1, 2)))
        >>> y.ravel().tolist()
        [0, 2, 1, 3]
        """
    @overload
    def __call__(self, x: PlainArray, *, config: BatchBlockConfig) -> jax.Array: ...
    @overload
    def validate(self, x: QuantizedArray, *, config: BatchBlockConfig, out: object = None) -> QuantizedArray: ...
    @overload
    def validate(self, x: PlainArray | jax.ShapeDtypeStruct, *, config: BatchBlockConfig, out: object = None) -> jax.ShapeDtypeStruct: ...
    def explain(self, x: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, *, config: BatchBlockConfig, platform: Platform | None = None) -> Explanation: ...

batch_to_space: _BatchToSpaceOperator
"""Interleave images into blocks, and crop the padding. This undoes `space_to_batch`.

>>> import jacl, jax.numpy as jnp
>>> y = jacl.batch_to_space(jnp.arange(4).reshape(2, 1, 2, 1), config=jacl.BatchBlockConfig(block=(1, 2)))
>>> y.ravel().tolist()
[0, 2, 1, 3]
"""

@type_check_only
class _BitcastOperator(Operator):
    config_type: type[BitcastConfig]
    def __call__(self, x: PlainArray, *, config: BitcastConfig) -> jax.Array:
        """Read the bytes of `x` as another dtype, in little-endian order.

        A narrower dtype adds a last axis for the parts of each value, and a wider one takes that axis away.

        >>> import jacl, jax.numpy as jnp
        >>> jacl.bitcast(jnp.int16([258]), config=jacl.BitcastConfig(dtype=jnp.uint8)).tolist()
        [[2, 1]]
        """
    def validate(self, x: PlainArray | jax.ShapeDtypeStruct, *, config: BitcastConfig, out: object = None) -> jax.ShapeDtypeStruct: ...
    def explain(self, x: PlainArray | jax.ShapeDtypeStruct, *, config: BitcastConfig, platform: Platform | None = None) -> Explanation: ...

bitcast: _BitcastOperator
"""Read the bytes of `x` as another dtype, in little-endian order.

A narrower dtype adds a last axis for the parts of each value, and a wider one takes that axis away.

>>> import jacl, jax.numpy as jnp
>>> jacl.bitcast(jnp.int16([258]), config=jacl.BitcastConfig(dtype=jnp.uint8)).tolist()
[[2, 1]]
"""

@type_check_only
class _BitwiseAndOperator(Operator):
    config_type: type[EmptyConfig]
    def __call__(self, a: PlainArray, b: PlainArray | QuantizedArray, *, config: EmptyConfig = EmptyConfig()) -> jax.Array:
        """Return `a & b`, in their dtype.

        Shapes broadcast as in NumPy.

        >>> import jacl, jax.numpy as jnp
        >>> a, b = jnp.uint8([0, 2, 3]), jnp.uint8(2)
        >>> jacl.bitwise_and(a, b).astype(jnp.uint8).tolist()
        [0, 2, 2]
        """
    def validate(self, a: PlainArray | jax.ShapeDtypeStruct, b: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, *, config: EmptyConfig = EmptyConfig(), out: object = None) -> jax.ShapeDtypeStruct: ...
    def explain(self, a: PlainArray | jax.ShapeDtypeStruct, b: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, *, config: EmptyConfig = EmptyConfig(), platform: Platform | None = None) -> Explanation: ...

bitwise_and: _BitwiseAndOperator
"""Return `a & b`, in their dtype.

Shapes broadcast as in NumPy.

>>> import jacl, jax.numpy as jnp
>>> a, b = jnp.uint8([0, 2, 3]), jnp.uint8(2)
>>> jacl.bitwise_and(a, b).astype(jnp.uint8).tolist()
[0, 2, 2]
"""

@type_check_only
class _BitwiseNotOperator(Operator):
    config_type: type[EmptyConfig]
    def __call__(self, x: PlainArray, *, config: EmptyConfig = EmptyConfig()) -> jax.Array:
        """Return `~x`, in its dtype.

        >>> import jacl, jax.numpy as jnp
        >>> a, b = jnp.uint8([0, 2, 3]), jnp.uint8(2)
        >>> jacl.bitwise_not(a).astype(jnp.uint8).tolist()
        [255, 253, 252]
        """
    def validate(self, x: PlainArray | jax.ShapeDtypeStruct, *, config: EmptyConfig = EmptyConfig(), out: object = None) -> jax.ShapeDtypeStruct: ...
    def explain(self, x: PlainArray | jax.ShapeDtypeStruct, *, config: EmptyConfig = EmptyConfig(), platform: Platform | None = None) -> Explanation: ...

bitwise_not: _BitwiseNotOperator
"""Return `~x`, in its dtype.

>>> import jacl, jax.numpy as jnp
>>> a, b = jnp.uint8([0, 2, 3]), jnp.uint8(2)
>>> jacl.bitwise_not(a).astype(jnp.uint8).tolist()
[255, 253, 252]
"""

@type_check_only
class _BitwiseOrOperator(Operator):
    config_type: type[EmptyConfig]
    def __call__(self, a: PlainArray, b: PlainArray | QuantizedArray, *, config: EmptyConfig = EmptyConfig()) -> jax.Array:
        """Return `a | b`, in their dtype.

        Shapes broadcast as in NumPy.

        >>> import jacl, jax.numpy as jnp
        >>> a, b = jnp.uint8([0, 2, 3]), jnp.uint8(2)
        >>> jacl.bitwise_or(a, b).astype(jnp.uint8).tolist()
        [2, 2, 3]
        """
    def validate(self, a: PlainArray | jax.ShapeDtypeStruct, b: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, *, config: EmptyConfig = EmptyConfig(), out: object = None) -> jax.ShapeDtypeStruct: ...
    def explain(self, a: PlainArray | jax.ShapeDtypeStruct, b: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, *, config: EmptyConfig = EmptyConfig(), platform: Platform | None = None) -> Explanation: ...

bitwise_or: _BitwiseOrOperator
"""Return `a | b`, in their dtype.

Shapes broadcast as in NumPy.

>>> import jacl, jax.numpy as jnp
>>> a, b = jnp.uint8([0, 2, 3]), jnp.uint8(2)
>>> jacl.bitwise_or(a, b).astype(jnp.uint8).tolist()
[2, 2, 3]
"""

@type_check_only
class _BitwiseXorOperator(Operator):
    config_type: type[EmptyConfig]
    def __call__(self, a: PlainArray, b: PlainArray | QuantizedArray, *, config: EmptyConfig = EmptyConfig()) -> jax.Array:
        """Return `a ^ b`, in their dtype.

        Shapes broadcast as in NumPy.

        >>> import jacl, jax.numpy as jnp
        >>> a, b = jnp.uint8([0, 2, 3]), jnp.uint8(2)
        >>> jacl.bitwise_xor(a, b).astype(jnp.uint8).tolist()
        [2, 0, 1]
        """
    def validate(self, a: PlainArray | jax.ShapeDtypeStruct, b: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, *, config: EmptyConfig = EmptyConfig(), out: object = None) -> jax.ShapeDtypeStruct: ...
    def explain(self, a: PlainArray | jax.ShapeDtypeStruct, b: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, *, config: EmptyConfig = EmptyConfig(), platform: Platform | None = None) -> Explanation: ...

bitwise_xor: _BitwiseXorOperator
"""Return `a ^ b`, in their dtype.

Shapes broadcast as in NumPy.

>>> import jacl, jax.numpy as jnp
>>> a, b = jnp.uint8([0, 2, 3]), jnp.uint8(2)
>>> jacl.bitwise_xor(a, b).astype(jnp.uint8).tolist()
[2, 0, 1]
"""

@type_check_only
class _BlockwiseFullyConnectedOperator(WeightedOperator):
    config_type: type[BlockwiseConfig]
    def __call__(self, x: PlainArray, w: PlainArray | PreparedWeights | QuantizedArray, scales: PlainArray | QuantizedArray | None = None, bias: PlainArray | QuantizedArray | None = None, *, config: BlockwiseConfig = BlockwiseConfig()) -> jax.Array:
        """Return `x @ (w * scales).T + bias`, where each block of a row of `w` has its own scale.

        `x` is `[..., K]`, `w` is plain int4 or int8 `[N, K]`, and `scales` are floats `[N, blocks]`. Each row of `x` is
        first quantized to int8 with a zero point, as in other dynamic-range layers. The sums are float32.
        `prepare(x, w, scales, bias)` packs the weights once, which saves most of the time for a few rows.

        >>> import jacl, jax.numpy as jnp
        >>> x, w, scales = jnp.float32([255, 0, 1, 2]), jnp.int8([[1, 1, 7, -8]]), jnp.float32([[1, 0.5]])
        >>> jacl.blockwise_fully_connected(x, w, scales).tolist()
        [250.5]
        """
    def validate(self, x: PlainArray | jax.ShapeDtypeStruct, w: PlainArray | jax.ShapeDtypeStruct | PreparedWeights | QuantizedArray, scales: PlainArray | jax.ShapeDtypeStruct | QuantizedArray | None = None, bias: PlainArray | jax.ShapeDtypeStruct | QuantizedArray | None = None, *, config: BlockwiseConfig = BlockwiseConfig(), out: object = None) -> jax.ShapeDtypeStruct: ...
    def explain(self, x: PlainArray | jax.ShapeDtypeStruct, w: PlainArray | jax.ShapeDtypeStruct | PreparedWeights | QuantizedArray, scales: PlainArray | jax.ShapeDtypeStruct | QuantizedArray | None = None, bias: PlainArray | jax.ShapeDtypeStruct | QuantizedArray | None = None, *, config: BlockwiseConfig = BlockwiseConfig(), platform: Platform | None = None) -> Explanation: ...
    def prepare(self, x: PlainArray | jax.ShapeDtypeStruct, w: PlainArray | QuantizedArray, scales: PlainArray | QuantizedArray | None = None, bias: PlainArray | QuantizedArray | None = None, *, config: BlockwiseConfig = BlockwiseConfig()) -> PreparedWeights: ...

blockwise_fully_connected: _BlockwiseFullyConnectedOperator
"""Return `x @ (w * scales).T + bias`, where each block of a row of `w` has its own scale.

`x` is `[..., K]`, `w` is plain int4 or int8 `[N, K]`, and `scales` are floats `[N, blocks]`. Each row of `x` is
first quantized to int8 with a zero point, as in other dynamic-range layers. The sums are float32.
`prepare(x, w, scales, bias)` packs the weights once, which saves most of the time for a few rows.

>>> import jacl, jax.numpy as jnp
>>> x, w, scales = jnp.float32([255, 0, 1, 2]), jnp.int8([[1, 1, 7, -8]]), jnp.float32([[1, 0.5]])
>>> jacl.blockwise_fully_connected(x, w, scales).tolist()
[250.5]
"""

@type_check_only
class _BoundingBoxTransformOperator(Operator):
    config_type: type[BoxTransformConfig]
    @overload
    def __call__(self, boxes: _Quantized, deltas: PlainArray | QuantizedArray, *, config: BoxTransformConfig) -> _Quantized:
        """Move `[N, 4]` boxes by `[N, 4 * classes]` deltas, and clip them to the image.

        A centre moves by `delta * size`, and a size grows by `exp(delta)`. Quantized boxes are uint16, take 8-bit
        deltas, and keep their quantization.

        >>> import jacl, jax.numpy as jnp
        >>> config = jacl.BoxTransformConfig(image=100, correct_coordinates=True)
        >>> jacl.bounding_box_transform(jnp.array([[0.0, 0, 9, 9]]), jnp.array([[0.5, 0, 0, 0]]), config=config).tolist()
        [[5.0, 0.0, 14.0, 9.0]]
        """
    @overload
    def __call__(self, boxes: PlainArray, deltas: PlainArray | QuantizedArray, *, config: BoxTransformConfig) -> jax.Array: ...
    @overload
    def validate(self, boxes: QuantizedArray, deltas: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, *, config: BoxTransformConfig, out: object = None) -> QuantizedArray: ...
    @overload
    def validate(self, boxes: PlainArray | jax.ShapeDtypeStruct, deltas: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, *, config: BoxTransformConfig, out: object = None) -> jax.ShapeDtypeStruct: ...
    def explain(self, boxes: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, deltas: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, *, config: BoxTransformConfig, platform: Platform | None = None) -> Explanation: ...

bounding_box_transform: _BoundingBoxTransformOperator
"""Move `[N, 4]` boxes by `[N, 4 * classes]` deltas, and clip them to the image.

A centre moves by `delta * size`, and a size grows by `exp(delta)`. Quantized boxes are uint16, take 8-bit
deltas, and keep their quantization.

>>> import jacl, jax.numpy as jnp
>>> config = jacl.BoxTransformConfig(image=100, correct_coordinates=True)
>>> jacl.bounding_box_transform(jnp.array([[0.0, 0, 9, 9]]), jnp.array([[0.5, 0, 0, 0]]), config=config).tolist()
[[5.0, 0.0, 14.0, 9.0]]
"""

@type_check_only
class _CastOperator(Operator):
    config_type: type[CastConfig]
    def __call__(self, x: PlainArray | QuantizedArray, *, config: CastConfig) -> jax.Array:
        """Convert values to another dtype. Of a `QuantizedArray` it converts the stored values, and gives a plain array.

        Floats truncate towards zero and saturate, and NaN gives 0. Whatever is not zero gives True.

        >>> import jacl, jax.numpy as jnp
        >>> jacl.cast(jnp.array([-5, 300], jnp.int16), config=jacl.CastConfig(dtype=jnp.uint8)).tolist()
        [0, 255]
        """
    def validate(self, x: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, *, config: CastConfig, out: object = None) -> jax.ShapeDtypeStruct: ...
    def explain(self, x: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, *, config: CastConfig, platform: Platform | None = None) -> Explanation: ...

cast: _CastOperator
"""Convert values to another dtype. Of a `QuantizedArray` it converts the stored values, and gives a plain array.

Floats truncate towards zero and saturate, and NaN gives 0. Whatever is not zero gives True.

>>> import jacl, jax.numpy as jnp
>>> jacl.cast(jnp.array([-5, 300], jnp.int16), config=jacl.CastConfig(dtype=jnp.uint8)).tolist()
[0, 255]
"""

@type_check_only
class _CeilOperator(Operator):
    config_type: type[UnaryConfig]
    @overload
    def __call__(self, x: _Quantized, *, config: UnaryConfig = UnaryConfig()) -> _Quantized:
        """Return the smallest whole number that is at least `x`, value by value.

        Quantized values go through a table, in which an undefined result is the zero point.

        >>> import jacl, jax.numpy as jnp
        >>> jacl.ceil(jnp.array([-1.5, 0.5])).tolist()
        [-1.0, 1.0]
        """
    @overload
    def __call__(self, x: PlainArray, *, config: UnaryConfig = UnaryConfig()) -> jax.Array: ...
    @overload
    def validate(self, x: QuantizedArray, *, config: UnaryConfig = UnaryConfig(), out: object = None) -> QuantizedArray: ...
    @overload
    def validate(self, x: PlainArray | jax.ShapeDtypeStruct, *, config: UnaryConfig = UnaryConfig(), out: object = None) -> jax.ShapeDtypeStruct: ...
    def explain(self, x: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, *, config: UnaryConfig = UnaryConfig(), platform: Platform | None = None) -> Explanation: ...

ceil: _CeilOperator
"""Return the smallest whole number that is at least `x`, value by value.

Quantized values go through a table, in which an undefined result is the zero point.

>>> import jacl, jax.numpy as jnp
>>> jacl.ceil(jnp.array([-1.5, 0.5])).tolist()
[-1.0, 1.0]
"""

@type_check_only
class _ChannelShuffleOperator(Operator):
    config_type: type[ChannelShuffleConfig]
    @overload
    def __call__(self, x: _Quantized, *, config: ChannelShuffleConfig) -> _Quantized:
        """Interleave groups of channels: channel `k` of group `g` becomes channel `k * groups + g`.

        >>> import jacl, jax.numpy as jnp
        >>> jacl.channel_shuffle(jnp.arange(6).reshape(1, 1, 6), config=jacl.ChannelShuffleConfig(groups=2)).tolist()
        [[[0, 3, 1, 4, 2, 5]]]
        """
    @overload
    def __call__(self, x: PlainArray, *, config: ChannelShuffleConfig) -> jax.Array: ...
    @overload
    def validate(self, x: QuantizedArray, *, config: ChannelShuffleConfig, out: object = None) -> QuantizedArray: ...
    @overload
    def validate(self, x: PlainArray | jax.ShapeDtypeStruct, *, config: ChannelShuffleConfig, out: object = None) -> jax.ShapeDtypeStruct: ...
    def explain(self, x: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, *, config: ChannelShuffleConfig, platform: Platform | None = None) -> Explanation: ...

channel_shuffle: _ChannelShuffleOperator
"""Interleave groups of channels: channel `k` of group `g` becomes channel `k * groups + g`.

>>> import jacl, jax.numpy as jnp
>>> jacl.channel_shuffle(jnp.arange(6).reshape(1, 1, 6), config=jacl.ChannelShuffleConfig(groups=2)).tolist()
[[[0, 3, 1, 4, 2, 5]]]
"""

@type_check_only
class _ComplexAbsOperator(Operator):
    config_type: type[EmptyConfig]
    def __call__(self, x: PlainArray, *, config: EmptyConfig = EmptyConfig()) -> jax.Array:
        """Return the magnitude `sqrt(real**2 + imaginary**2)` of each complex value.

        >>> import jacl, jax.numpy as jnp
        >>> jacl.complex_abs(jnp.array([3 + 4j])).tolist()
        [5.0]
        """
    def validate(self, x: PlainArray | jax.ShapeDtypeStruct, *, config: EmptyConfig = EmptyConfig(), out: object = None) -> jax.ShapeDtypeStruct: ...
    def explain(self, x: PlainArray | jax.ShapeDtypeStruct, *, config: EmptyConfig = EmptyConfig(), platform: Platform | None = None) -> Explanation: ...

complex_abs: _ComplexAbsOperator
"""Return the magnitude `sqrt(real**2 + imaginary**2)` of each complex value.

>>> import jacl, jax.numpy as jnp
>>> jacl.complex_abs(jnp.array([3 + 4j])).tolist()
[5.0]
"""

@type_check_only
class _ConcatenateOperator(Operator):
    config_type: type[ConcatenateConfig]
    @overload
    def __call__(self, arrays: Sequence[_Quantized], *, config: ConcatenateConfig = ConcatenateConfig()) -> _Quantized:
        """Join a list of arrays of one dtype along an axis.

        An array whose quantization differs from that of the result is requantized.

        >>> import jacl, jax.numpy as jnp
        >>> a, b = (jacl.QuantizedArray(jnp.array([10], jnp.int8), jacl.Quantization(scale)) for scale in (1.0, 2.0))
        >>> jacl.concatenate([a, b]).values.tolist()
        [10, 20]
        """
    @overload
    def __call__(self, arrays: Sequence[PlainArray], *, config: ConcatenateConfig = ConcatenateConfig()) -> jax.Array: ...
    @overload
    def __call__(self, arrays: Sequence[PlainArray | QuantizedArray], *, config: ConcatenateConfig = ConcatenateConfig()) -> QuantizedArray | jax.Array: ...
    @overload
    def validate(self, arrays: Sequence[QuantizedArray], *, config: ConcatenateConfig = ConcatenateConfig(), out: object = None) -> QuantizedArray: ...
    @overload
    def validate(self, arrays: Sequence[PlainArray | jax.ShapeDtypeStruct], *, config: ConcatenateConfig = ConcatenateConfig(), out: object = None) -> jax.ShapeDtypeStruct: ...
    @overload
    def validate(self, arrays: Sequence[PlainArray | jax.ShapeDtypeStruct | QuantizedArray], *, config: ConcatenateConfig = ConcatenateConfig(), out: object = None) -> QuantizedArray | jax.ShapeDtypeStruct: ...
    def explain(self, arrays: Sequence[PlainArray | jax.ShapeDtypeStruct | QuantizedArray], *, config: ConcatenateConfig = ConcatenateConfig(), platform: Platform | None = None) -> Explanation: ...

concatenate: _ConcatenateOperator
"""Join a list of arrays of one dtype along an axis.

An array whose quantization differs from that of the result is requantized.

>>> import jacl, jax.numpy as jnp
>>> a, b = (jacl.QuantizedArray(jnp.array([10], jnp.int8), jacl.Quantization(scale)) for scale in (1.0, 2.0))
>>> jacl.concatenate([a, b]).values.tolist()
[10, 20]
"""

@type_check_only
class _Conv2DOperator(WeightedOperator):
    config_type: type[Conv2dConfig]
    @overload
    def __call__(self, x: QuantizedArray, w: PlainArray | PreparedWeights | QuantizedArray, bias: PlainArray | QuantizedArray | None = None, *, config: Conv2dConfig = Conv2dConfig()) -> _QuantizedOrPlain:
        """Convolve an image: `y[n, i, j, o] = bias[o] + sum(x[n, i * stride + r, j * stride + c, k] * w[o, r, c, k])`.

        `x` has rank 4, or rank 3 without a batch. Floats give floats. `QuantizedArray`s take an int32 bias
        in units of `x_scale * w_scale`, and give `x`'s dtype; the weights may have a scale for each output
        channel. int16 `x` also takes a NumPy int64 bias. `FixedPoint` arrays take a `FixedPoint` bias, and
        round each product. float32 `x` with int8 weights is quantized image by image, and gives floats.

        >>> import jacl, jax.numpy as jnp
        >>> x = jacl.QuantizedArray(jnp.array([[[-9], [-8], [-7]]], jnp.int8), jacl.Quantization(1.0, -10))
        >>> w = jacl.QuantizedArray(jnp.array([[[[1], [2], [3]]]], jnp.int8), jacl.Quantization(1.0))
        >>> config = jacl.Conv2dConfig(padding="same", output=jacl.Quantization(2.0))
        >>> jacl.conv2d(x, w, config=config).values.ravel().tolist()
        [4, 7, 4]
        """
    @overload
    def __call__(self, x: PlainArray, w: PlainArray | PreparedWeights | QuantizedArray, bias: PlainArray | QuantizedArray | None = None, *, config: Conv2dConfig = Conv2dConfig()) -> jax.Array: ...
    @overload
    def validate(self, x: QuantizedArray, w: PlainArray | jax.ShapeDtypeStruct | PreparedWeights | QuantizedArray, bias: PlainArray | jax.ShapeDtypeStruct | QuantizedArray | None = None, *, config: Conv2dConfig = Conv2dConfig(), out: object = None) -> QuantizedArray | jax.ShapeDtypeStruct: ...
    @overload
    def validate(self, x: PlainArray | jax.ShapeDtypeStruct, w: PlainArray | jax.ShapeDtypeStruct | PreparedWeights | QuantizedArray, bias: PlainArray | jax.ShapeDtypeStruct | QuantizedArray | None = None, *, config: Conv2dConfig = Conv2dConfig(), out: object = None) -> jax.ShapeDtypeStruct: ...
    def explain(self, x: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, w: PlainArray | jax.ShapeDtypeStruct | PreparedWeights | QuantizedArray, bias: PlainArray | jax.ShapeDtypeStruct | QuantizedArray | None = None, *, config: Conv2dConfig = Conv2dConfig(), platform: Platform | None = None) -> Explanation: ...
    def prepare(self, x: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, w: PlainArray | QuantizedArray, bias: PlainArray | QuantizedArray | None = None, *, config: Conv2dConfig = Conv2dConfig()) -> PreparedWeights: ...

conv2d: _Conv2DOperator
"""Convolve an image: `y[n, i, j, o] = bias[o] + sum(x[n, i * stride + r, j * stride + c, k] * w[o, r, c, k])`.

`x` has rank 4, or rank 3 without a batch. Floats give floats. `QuantizedArray`s take an int32 bias
in units of `x_scale * w_scale`, and give `x`'s dtype; the weights may have a scale for each output
channel. int16 `x` also takes a NumPy int64 bias. `FixedPoint` arrays take a `FixedPoint` bias, and
round each product. float32 `x` with int8 weights is quantized image by image, and gives floats.

>>> import jacl, jax.numpy as jnp
>>> x = jacl.QuantizedArray(jnp.array([[[-9], [-8], [-7]]], jnp.int8), jacl.Quantization(1.0, -10))
>>> w = jacl.QuantizedArray(jnp.array([[[[1], [2], [3]]]], jnp.int8), jacl.Quantization(1.0))
>>> config = jacl.Conv2dConfig(padding="same", output=jacl.Quantization(2.0))
>>> jacl.conv2d(x, w, config=config).values.ravel().tolist()
[4, 7, 4]
"""

@type_check_only
class _Conv3DOperator(WeightedOperator):
    config_type: type[Conv3dConfig]
    @overload
    def __call__(self, x: QuantizedArray, w: PlainArray | PreparedWeights | QuantizedArray, bias: PlainArray | QuantizedArray | None = None, *, config: Conv3dConfig = Conv3dConfig()) -> _QuantizedOrPlain:
        """Convolve a volume: `y[n, i, o] = bias[o] + sum(x[n, i * stride + r, k] * w[o, r, k])`, for triples `i` and `r`.

        `x` has rank 5, or rank 4 without a batch. Dtypes and quantization are those of `conv2d`, but float values
        need float weights.

        >>> import jacl, jax.numpy as jnp
        >>> jacl.conv3d(jnp.ones((3, 2, 2, 1)), jnp.ones((1, 2, 2, 2, 1))).ravel().tolist()
        [8.0, 8.0]
        """
    @overload
    def __call__(self, x: PlainArray, w: PlainArray | PreparedWeights | QuantizedArray, bias: PlainArray | QuantizedArray | None = None, *, config: Conv3dConfig = Conv3dConfig()) -> jax.Array: ...
    @overload
    def validate(self, x: QuantizedArray, w: PlainArray | jax.ShapeDtypeStruct | PreparedWeights | QuantizedArray, bias: PlainArray | jax.ShapeDtypeStruct | QuantizedArray | None = None, *, config: Conv3dConfig = Conv3dConfig(), out: object = None) -> QuantizedArray | jax.ShapeDtypeStruct: ...
    @overload
    def validate(self, x: PlainArray | jax.ShapeDtypeStruct, w: PlainArray | jax.ShapeDtypeStruct | PreparedWeights | QuantizedArray, bias: PlainArray | jax.ShapeDtypeStruct | QuantizedArray | None = None, *, config: Conv3dConfig = Conv3dConfig(), out: object = None) -> jax.ShapeDtypeStruct: ...
    def explain(self, x: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, w: PlainArray | jax.ShapeDtypeStruct | PreparedWeights | QuantizedArray, bias: PlainArray | jax.ShapeDtypeStruct | QuantizedArray | None = None, *, config: Conv3dConfig = Conv3dConfig(), platform: Platform | None = None) -> Explanation: ...
    def prepare(self, x: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, w: PlainArray | QuantizedArray, bias: PlainArray | QuantizedArray | None = None, *, config: Conv3dConfig = Conv3dConfig()) -> PreparedWeights: ...

conv3d: _Conv3DOperator
"""Convolve a volume: `y[n, i, o] = bias[o] + sum(x[n, i * stride + r, k] * w[o, r, k])`, for triples `i` and `r`.

`x` has rank 5, or rank 4 without a batch. Dtypes and quantization are those of `conv2d`, but float values
need float weights.

>>> import jacl, jax.numpy as jnp
>>> jacl.conv3d(jnp.ones((3, 2, 2, 1)), jnp.ones((1, 2, 2, 2, 1))).ravel().tolist()
[8.0, 8.0]
"""

@type_check_only
class _ConvTranspose2DOperator(WeightedOperator):
    config_type: type[ConvTranspose2dConfig]
    @overload
    def __call__(self, x: QuantizedArray, w: PlainArray | PreparedWeights | QuantizedArray, bias: PlainArray | QuantizedArray | None = None, *, config: ConvTranspose2dConfig = ConvTranspose2dConfig()) -> _QuantizedOrPlain:
        """Scatter each cell through the kernel: `y[n, i * stride + r, j * stride + c, o] += x[n, i, j, k] * w[o, r, c, k]`.

        Dtypes and quantization are those of `conv2d`. It multiplies no inserted zeros: each position within a stride
        is a convolution with the taps that reach it.

        >>> import jacl, jax.numpy as jnp
        >>> x, w = jnp.array([[[1.0], [10.0]]]), jnp.array([[[[1.0], [2.0], [3.0]]]])
        >>> jacl.conv_transpose2d(x, w, config=jacl.ConvTranspose2dConfig(stride=(1, 2))).ravel().tolist()
        [1.0, 2.0, 13.0, 20.0, 30.0]
        """
    @overload
    def __call__(self, x: PlainArray, w: PlainArray | PreparedWeights | QuantizedArray, bias: PlainArray | QuantizedArray | None = None, *, config: ConvTranspose2dConfig = ConvTranspose2dConfig()) -> jax.Array: ...
    @overload
    def validate(self, x: QuantizedArray, w: PlainArray | jax.ShapeDtypeStruct | PreparedWeights | QuantizedArray, bias: PlainArray | jax.ShapeDtypeStruct | QuantizedArray | None = None, *, config: ConvTranspose2dConfig = ConvTranspose2dConfig(), out: object = None) -> QuantizedArray | jax.ShapeDtypeStruct: ...
    @overload
    def validate(self, x: PlainArray | jax.ShapeDtypeStruct, w: PlainArray | jax.ShapeDtypeStruct | PreparedWeights | QuantizedArray, bias: PlainArray | jax.ShapeDtypeStruct | QuantizedArray | None = None, *, config: ConvTranspose2dConfig = ConvTranspose2dConfig(), out: object = None) -> jax.ShapeDtypeStruct: ...
    def explain(self, x: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, w: PlainArray | jax.ShapeDtypeStruct | PreparedWeights | QuantizedArray, bias: PlainArray | jax.ShapeDtypeStruct | QuantizedArray | None = None, *, config: ConvTranspose2dConfig = ConvTranspose2dConfig(), platform: Platform | None = None) -> Explanation: ...
    def prepare(self, x: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, w: PlainArray | QuantizedArray, bias: PlainArray | QuantizedArray | None = None, *, config: ConvTranspose2dConfig = ConvTranspose2dConfig()) -> PreparedWeights: ...

conv_transpose2d: _ConvTranspose2DOperator
"""Scatter each cell through the kernel: `y[n, i * stride + r, j * stride + c, o] += x[n, i, j, k] * w[o, r, c, k]`.

Dtypes and quantization are those of `conv2d`. It multiplies no inserted zeros: each position within a stride
is a convolution with the taps that reach it.

>>> import jacl, jax.numpy as jnp
>>> x, w = jnp.array([[[1.0], [10.0]]]), jnp.array([[[[1.0], [2.0], [3.0]]]])
>>> jacl.conv_transpose2d(x, w, config=jacl.ConvTranspose2dConfig(stride=(1, 2))).ravel().tolist()
[1.0, 2.0, 13.0, 20.0, 30.0]
"""

@type_check_only
class _ConvertFullyConnectedWeightsOperator(Operator):
    config_type: type[ConvertWeightsConfig]
    @overload
    def __call__(self, w: _Quantized, *, config: ConvertWeightsConfig) -> _Quantized:
        """Reorder the inputs of `[outputs, inputs]` weights, for an image that is flattened in the other layout.

        >>> import jacl, jax.numpy as jnp
        >>> config = jacl.ConvertWeightsConfig(image=(1, 3, 2), layout="NCHW")
        >>> jacl.convert_fully_connected_weights(jnp.arange(6)[None], config=config).tolist()
        [[0, 3, 1, 4, 2, 5]]
        """
    @overload
    def __call__(self, w: PlainArray, *, config: ConvertWeightsConfig) -> jax.Array: ...
    @overload
    def validate(self, w: QuantizedArray, *, config: ConvertWeightsConfig, out: object = None) -> QuantizedArray: ...
    @overload
    def validate(self, w: PlainArray | jax.ShapeDtypeStruct, *, config: ConvertWeightsConfig, out: object = None) -> jax.ShapeDtypeStruct: ...
    def explain(self, w: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, *, config: ConvertWeightsConfig, platform: Platform | None = None) -> Explanation: ...

convert_fully_connected_weights: _ConvertFullyConnectedWeightsOperator
"""Reorder the inputs of `[outputs, inputs]` weights, for an image that is flattened in the other layout.

>>> import jacl, jax.numpy as jnp
>>> config = jacl.ConvertWeightsConfig(image=(1, 3, 2), layout="NCHW")
>>> jacl.convert_fully_connected_weights(jnp.arange(6)[None], config=config).tolist()
[[0, 3, 1, 4, 2, 5]]
"""

@type_check_only
class _CopyOperator(Operator):
    config_type: type[EmptyConfig]
    @overload
    def __call__(self, x: _Quantized, *, config: EmptyConfig = EmptyConfig()) -> _Quantized:
        """Return the same values in a buffer of their own, which outlives a donation of `x`.

        >>> import jacl, jax.numpy as jnp
        >>> jacl.copy(jnp.array([1, 2])).tolist()
        [1, 2]
        """
    @overload
    def __call__(self, x: PlainArray, *, config: EmptyConfig = EmptyConfig()) -> jax.Array: ...
    @overload
    def validate(self, x: QuantizedArray, *, config: EmptyConfig = EmptyConfig(), out: object = None) -> QuantizedArray: ...
    @overload
    def validate(self, x: PlainArray | jax.ShapeDtypeStruct, *, config: EmptyConfig = EmptyConfig(), out: object = None) -> jax.ShapeDtypeStruct: ...
    def explain(self, x: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, *, config: EmptyConfig = EmptyConfig(), platform: Platform | None = None) -> Explanation: ...

copy: _CopyOperator
"""Return the same values in a buffer of their own, which outlives a donation of `x`.

>>> import jacl, jax.numpy as jnp
>>> jacl.copy(jnp.array([1, 2])).tolist()
[1, 2]
"""

@type_check_only
class _CosOperator(Operator):
    config_type: type[UnaryConfig]
    @overload
    def __call__(self, x: _Quantized, *, config: UnaryConfig = UnaryConfig()) -> _Quantized:
        """Return the cosine of `x` in radians, value by value.

        Quantized values go through a table, in which an undefined result is the zero point.

        >>> import jacl, jax.numpy as jnp
        >>> jacl.cos(jnp.array([0.0])).tolist()
        [1.0]
        """
    @overload
    def __call__(self, x: PlainArray, *, config: UnaryConfig = UnaryConfig()) -> jax.Array: ...
    @overload
    def validate(self, x: QuantizedArray, *, config: UnaryConfig = UnaryConfig(), out: object = None) -> QuantizedArray: ...
    @overload
    def validate(self, x: PlainArray | jax.ShapeDtypeStruct, *, config: UnaryConfig = UnaryConfig(), out: object = None) -> jax.ShapeDtypeStruct: ...
    def explain(self, x: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, *, config: UnaryConfig = UnaryConfig(), platform: Platform | None = None) -> Explanation: ...

cos: _CosOperator
"""Return the cosine of `x` in radians, value by value.

Quantized values go through a table, in which an undefined result is the zero point.

>>> import jacl, jax.numpy as jnp
>>> jacl.cos(jnp.array([0.0])).tolist()
[1.0]
"""

@type_check_only
class _CropOperator(Operator):
    config_type: type[CropConfig]
    def __call__(self, x: PlainArray | QuantizedArray, *, config: CropConfig) -> jax.Array:
        """Return the cells from `first` to `last`, both included, as float32. If `last` comes first, they are mirrored.

        Of a `QuantizedArray` it takes the stored values, as `cast` does.

        >>> import jacl, jax.numpy as jnp
        >>> jacl.crop(jnp.array([[[1], [2]]]), config=jacl.CropConfig(first=(0, 2), last=(0, 0))).ravel().tolist()
        [0.0, 2.0, 1.0]
        """
    def validate(self, x: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, *, config: CropConfig, out: object = None) -> jax.ShapeDtypeStruct: ...
    def explain(self, x: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, *, config: CropConfig, platform: Platform | None = None) -> Explanation: ...

crop: _CropOperator
"""Return the cells from `first` to `last`, both included, as float32. If `last` comes first, they are mirrored.

Of a `QuantizedArray` it takes the stored values, as `cast` does.

>>> import jacl, jax.numpy as jnp
>>> jacl.crop(jnp.array([[[1], [2]]]), config=jacl.CropConfig(first=(0, 2), last=(0, 0))).ravel().tolist()
[0.0, 2.0, 1.0]
"""

@type_check_only
class _CropResizeOperator(Operator):
    config_type: type[CropResizeConfig]
    def __call__(self, x: PlainArray | QuantizedArray, boxes: PlainArray | QuantizedArray, indices: PlainArray | QuantizedArray, *, config: CropResizeConfig) -> jax.Array:
        """For each box, `crop` the image `indices[i]` and resize the crop, with a constant border. The result is float32.

        A box is float32 (top, left, bottom, right), in which 0 is an image's first cell and 1 its last. As in ACL, it is
        rounded to whole cells first. An index beyond the batch means the nearest image.

        >>> import jacl, jax.numpy as jnp
        >>> x, boxes = jnp.arange(9.0).reshape(1, 3, 3, 1), jnp.array([[0.5, 0.5, 1.0, 1.0]])
        >>> jacl.crop_resize(x, boxes, jnp.array([0]), config=jacl.CropResizeConfig(size=2)).ravel().tolist()
        [4.0, 5.0, 7.0, 8.0]
        """
    def validate(self, x: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, boxes: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, indices: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, *, config: CropResizeConfig, out: object = None) -> jax.ShapeDtypeStruct: ...
    def explain(self, x: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, boxes: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, indices: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, *, config: CropResizeConfig, platform: Platform | None = None) -> Explanation: ...

crop_resize: _CropResizeOperator
"""For each box, `crop` the image `indices[i]` and resize the crop, with a constant border. The result is float32.

A box is float32 (top, left, bottom, right), in which 0 is an image's first cell and 1 its last. As in ACL, it is
rounded to whole cells first. An index beyond the batch means the nearest image.

>>> import jacl, jax.numpy as jnp
>>> x, boxes = jnp.arange(9.0).reshape(1, 3, 3, 1), jnp.array([[0.5, 0.5, 1.0, 1.0]])
>>> jacl.crop_resize(x, boxes, jnp.array([0]), config=jacl.CropResizeConfig(size=2)).ravel().tolist()
[4.0, 5.0, 7.0, 8.0]
"""

@type_check_only
class _CumsumOperator(Operator):
    config_type: type[CumsumConfig]
    def __call__(self, x: PlainArray, *, config: CumsumConfig = CumsumConfig()) -> jax.Array:
        """Return the running sums `y[i] = x[0] + ... + x[i]` along an axis. Integers wrap.

        >>> import jacl, jax.numpy as jnp
        >>> jacl.cumsum(jnp.array([1, 2, 3]), config=jacl.CumsumConfig(exclusive=True)).tolist()
        [0, 1, 3]
        """
    def validate(self, x: PlainArray | jax.ShapeDtypeStruct, *, config: CumsumConfig = CumsumConfig(), out: object = None) -> jax.ShapeDtypeStruct: ...
    def explain(self, x: PlainArray | jax.ShapeDtypeStruct, *, config: CumsumConfig = CumsumConfig(), platform: Platform | None = None) -> Explanation: ...

cumsum: _CumsumOperator
"""Return the running sums `y[i] = x[0] + ... + x[i]` along an axis. Integers wrap.

>>> import jacl, jax.numpy as jnp
>>> jacl.cumsum(jnp.array([1, 2, 3]), config=jacl.CumsumConfig(exclusive=True)).tolist()
[0, 1, 3]
"""

@type_check_only
class _DepthToSpaceOperator(Operator):
    config_type: type[BlockConfig]
    @overload
    def __call__(self, x: _Quantized, *, config: BlockConfig) -> _Quantized:
        """Spread each cell's channels over a block. This undoes `space_to_depth`.

        >>> import jacl, jax.numpy as jnp
        >>> jacl.depth_to_space(jnp.arange(4).reshape(1, 1, 4), config=jacl.BlockConfig(block=2)).tolist()
        [[[0], [1]], [[2], [3]]]
        """
    @overload
    def __call__(self, x: PlainArray, *, config: BlockConfig) -> jax.Array: ...
    @overload
    def validate(self, x: QuantizedArray, *, config: BlockConfig, out: object = None) -> QuantizedArray: ...
    @overload
    def validate(self, x: PlainArray | jax.ShapeDtypeStruct, *, config: BlockConfig, out: object = None) -> jax.ShapeDtypeStruct: ...
    def explain(self, x: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, *, config: BlockConfig, platform: Platform | None = None) -> Explanation: ...

depth_to_space: _DepthToSpaceOperator
"""Spread each cell's channels over a block. This undoes `space_to_depth`.

>>> import jacl, jax.numpy as jnp
>>> jacl.depth_to_space(jnp.arange(4).reshape(1, 1, 4), config=jacl.BlockConfig(block=2)).tolist()
[[[0], [1]], [[2], [3]]]
"""

@type_check_only
class _DepthwiseConv2DOperator(WeightedOperator):
    config_type: type[Conv2dConfig]
    @overload
    def __call__(self, x: QuantizedArray, w: PlainArray | PreparedWeights | QuantizedArray, bias: PlainArray | QuantizedArray | None = None, *, config: Conv2dConfig = Conv2dConfig()) -> _QuantizedOrPlain:
        """Convolve each channel with its own kernels: output channel `c * M + m` reads input channel `c`.

        Weights are `[KH, KW, C * M]` for NHWC and `[C * M, KH, KW]` for NCHW; the depth multiplier `M` follows
        from their shape. With a `weight_layout` they have rank 4 and an `I` axis of length 1, as in Flax.
        Dtypes and quantization are those of `conv2d`.

        >>> import jacl, jax.numpy as jnp
        >>> jacl.depthwise_conv2d(jnp.ones((2, 2, 1)), jnp.arange(8.0).reshape(2, 2, 2)).tolist()
        [[[12.0, 16.0]]]
        """
    @overload
    def __call__(self, x: PlainArray, w: PlainArray | PreparedWeights | QuantizedArray, bias: PlainArray | QuantizedArray | None = None, *, config: Conv2dConfig = Conv2dConfig()) -> jax.Array: ...
    @overload
    def validate(self, x: QuantizedArray, w: PlainArray | jax.ShapeDtypeStruct | PreparedWeights | QuantizedArray, bias: PlainArray | jax.ShapeDtypeStruct | QuantizedArray | None = None, *, config: Conv2dConfig = Conv2dConfig(), out: object = None) -> QuantizedArray | jax.ShapeDtypeStruct: ...
    @overload
    def validate(self, x: PlainArray | jax.ShapeDtypeStruct, w: PlainArray | jax.ShapeDtypeStruct | PreparedWeights | QuantizedArray, bias: PlainArray | jax.ShapeDtypeStruct | QuantizedArray | None = None, *, config: Conv2dConfig = Conv2dConfig(), out: object = None) -> jax.ShapeDtypeStruct: ...
    def explain(self, x: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, w: PlainArray | jax.ShapeDtypeStruct | PreparedWeights | QuantizedArray, bias: PlainArray | jax.ShapeDtypeStruct | QuantizedArray | None = None, *, config: Conv2dConfig = Conv2dConfig(), platform: Platform | None = None) -> Explanation: ...
    def prepare(self, x: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, w: PlainArray | QuantizedArray, bias: PlainArray | QuantizedArray | None = None, *, config: Conv2dConfig = Conv2dConfig()) -> PreparedWeights: ...

depthwise_conv2d: _DepthwiseConv2DOperator
"""Convolve each channel with its own kernels: output channel `c * M + m` reads input channel `c`.

Weights are `[KH, KW, C * M]` for NHWC and `[C * M, KH, KW]` for NCHW; the depth multiplier `M` follows
from their shape. With a `weight_layout` they have rank 4 and an `I` axis of length 1, as in Flax.
Dtypes and quantization are those of `conv2d`.

>>> import jacl, jax.numpy as jnp
>>> jacl.depthwise_conv2d(jnp.ones((2, 2, 1)), jnp.arange(8.0).reshape(2, 2, 2)).tolist()
[[[12.0, 16.0]]]
"""

@type_check_only
class _DequantizeOperator(Operator):
    config_type: type[QuantizeConfig]
    def __call__(self, x: PlainArray | QuantizedArray, *, config: QuantizeConfig = QuantizeConfig()) -> jax.Array:
        """Return `scale * (x - zero_point)` in float32. Half floats are widened, as a model's weights are.

        >>> import jacl, jax.numpy as jnp
        >>> jacl.dequantize(jacl.QuantizedArray(jnp.array([2, -2], jnp.int8), jacl.Quantization(0.5, 1))).tolist()
        [0.5, -1.5]
        """
    def validate(self, x: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, *, config: QuantizeConfig = QuantizeConfig(), out: object = None) -> jax.ShapeDtypeStruct: ...
    def explain(self, x: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, *, config: QuantizeConfig = QuantizeConfig(), platform: Platform | None = None) -> Explanation: ...

dequantize: _DequantizeOperator
"""Return `scale * (x - zero_point)` in float32. Half floats are widened, as a model's weights are.

>>> import jacl, jax.numpy as jnp
>>> jacl.dequantize(jacl.QuantizedArray(jnp.array([2, -2], jnp.int8), jacl.Quantization(0.5, 1))).tolist()
[0.5, -1.5]
"""

@type_check_only
class _DetectionPostprocessOperator(Operator):
    config_type: type[DetectionConfig]
    def __call__(self, encodings: PlainArray | QuantizedArray, scores: PlainArray | QuantizedArray, anchors: PlainArray | QuantizedArray, *, config: DetectionConfig) -> Detections[jax.Array]:
        """Decode boxes against their anchors, suppress overlapping ones, and return `Detections`.

        `encodings` is `[batch, boxes, 4 or more]`, `scores` is `[batch, boxes, classes]`, and `anchors` is
        `[boxes, 4]`: the centre's y and x, the height and the width. A centre is `encoding * size + centre`, and a
        size is `exp(encoding) * size`.

        >>> import jacl, jax.numpy as jnp
        >>> anchors, scores = jnp.array([[1.0, 1.0, 2.0, 2.0]] * 2), jnp.array([[[0.25], [0.75]]])
        >>> config = jacl.DetectionConfig(classes=1, max_detections=2)
        >>> found = jacl.detection_postprocess(jnp.zeros((1, 2, 4)), scores, anchors, config=config)
        >>> found.count.tolist(), found.scores.tolist(), found.boxes[0, 0].tolist()
        ([1.0], [[0.75, 0.0]], [0.0, 0.0, 2.0, 2.0])
        """
    def validate(self, encodings: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, scores: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, anchors: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, *, config: DetectionConfig, out: object = None) -> Detections[jax.ShapeDtypeStruct]: ...
    def explain(self, encodings: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, scores: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, anchors: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, *, config: DetectionConfig, platform: Platform | None = None) -> Explanation: ...

detection_postprocess: _DetectionPostprocessOperator
"""Decode boxes against their anchors, suppress overlapping ones, and return `Detections`.

`encodings` is `[batch, boxes, 4 or more]`, `scores` is `[batch, boxes, classes]`, and `anchors` is
`[boxes, 4]`: the centre's y and x, the height and the width. A centre is `encoding * size + centre`, and a
size is `exp(encoding) * size`.

>>> import jacl, jax.numpy as jnp
>>> anchors, scores = jnp.array([[1.0, 1.0, 2.0, 2.0]] * 2), jnp.array([[[0.25], [0.75]]])
>>> config = jacl.DetectionConfig(classes=1, max_detections=2)
>>> found = jacl.detection_postprocess(jnp.zeros((1, 2, 4)), scores, anchors, config=config)
>>> found.count.tolist(), found.scores.tolist(), found.boxes[0, 0].tolist()
([1.0], [[0.75, 0.0]], [0.0, 0.0, 2.0, 2.0])
"""

@type_check_only
class _DilateOperator(Operator):
    config_type: type[DilateConfig]
    @overload
    def __call__(self, x: _Quantized, value: PlainArray | QuantizedArray | None = None, *, config: DilateConfig) -> _Quantized:
        """Return `y[before + i * stride] = x[i]` along each axis, with the scalar `value`, or real zero, everywhere else.

        >>> import jacl, jax.numpy as jnp
        >>> jacl.dilate(jnp.array([1, 2, 3]), config=jacl.DilateConfig(strides=2, widths=[(1, -1)])).tolist()
        [0, 1, 0, 2, 0]
        """
    @overload
    def __call__(self, x: PlainArray, value: PlainArray | QuantizedArray | None = None, *, config: DilateConfig) -> jax.Array: ...
    @overload
    def validate(self, x: QuantizedArray, value: PlainArray | jax.ShapeDtypeStruct | QuantizedArray | None = None, *, config: DilateConfig, out: object = None) -> QuantizedArray: ...
    @overload
    def validate(self, x: PlainArray | jax.ShapeDtypeStruct, value: PlainArray | jax.ShapeDtypeStruct | QuantizedArray | None = None, *, config: DilateConfig, out: object = None) -> jax.ShapeDtypeStruct: ...
    def explain(self, x: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, value: PlainArray | jax.ShapeDtypeStruct | QuantizedArray | None = None, *, config: DilateConfig, platform: Platform | None = None) -> Explanation: ...

dilate: _DilateOperator
"""Return `y[before + i * stride] = x[i]` along each axis, with the scalar `value`, or real zero, everywhere else.

>>> import jacl, jax.numpy as jnp
>>> jacl.dilate(jnp.array([1, 2, 3]), config=jacl.DilateConfig(strides=2, widths=[(1, -1)])).tolist()
[0, 1, 0, 2, 0]
"""

@type_check_only
class _DivideOperator(Operator):
    config_type: type[ElementwiseConfig]
    @overload
    def __call__(self, a: _Quantized, b: PlainArray | QuantizedArray, *, config: ElementwiseConfig = ElementwiseConfig()) -> _Quantized:
        """Return `a / b`, which plain integers truncate.

        An integer divided by zero gives zero, and a quantized value saturates. Shapes broadcast as in NumPy. A
        quantized result takes `config.output`, or else the quantization of `a`.

        >>> import jacl, jax.numpy as jnp
        >>> jacl.divide(jnp.array([-7.0, 6.0]), jnp.array(2.0)).tolist()
        [-3.5, 3.0]
        """
    @overload
    def __call__(self, a: PlainArray, b: PlainArray | QuantizedArray, *, config: ElementwiseConfig = ElementwiseConfig()) -> jax.Array: ...
    @overload
    def validate(self, a: QuantizedArray, b: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, *, config: ElementwiseConfig = ElementwiseConfig(), out: object = None) -> QuantizedArray: ...
    @overload
    def validate(self, a: PlainArray | jax.ShapeDtypeStruct, b: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, *, config: ElementwiseConfig = ElementwiseConfig(), out: object = None) -> jax.ShapeDtypeStruct: ...
    def explain(self, a: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, b: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, *, config: ElementwiseConfig = ElementwiseConfig(), platform: Platform | None = None) -> Explanation: ...

divide: _DivideOperator
"""Return `a / b`, which plain integers truncate.

An integer divided by zero gives zero, and a quantized value saturates. Shapes broadcast as in NumPy. A
quantized result takes `config.output`, or else the quantization of `a`.

>>> import jacl, jax.numpy as jnp
>>> jacl.divide(jnp.array([-7.0, 6.0]), jnp.array(2.0)).tolist()
[-3.5, 3.0]
"""

@type_check_only
class _DynamicSliceOperator(Operator):
    config_type: type[DynamicSliceConfig]
    @overload
    def __call__(self, x: _Quantized, starts: PlainArray | QuantizedArray, *, config: DynamicSliceConfig) -> _Quantized:
        """Return `x[starts[0] : starts[0] + sizes[0], ...]`. Each start is clamped, so that the slice lies inside `x`.

        >>> import jacl, jax.numpy as jnp
        >>> jacl.dynamic_slice(jnp.arange(5), jnp.array([2]), config=jacl.DynamicSliceConfig(sizes=2)).tolist()
        [2, 3]
        """
    @overload
    def __call__(self, x: PlainArray, starts: PlainArray | QuantizedArray, *, config: DynamicSliceConfig) -> jax.Array: ...
    @overload
    def validate(self, x: QuantizedArray, starts: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, *, config: DynamicSliceConfig, out: object = None) -> QuantizedArray: ...
    @overload
    def validate(self, x: PlainArray | jax.ShapeDtypeStruct, starts: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, *, config: DynamicSliceConfig, out: object = None) -> jax.ShapeDtypeStruct: ...
    def explain(self, x: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, starts: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, *, config: DynamicSliceConfig, platform: Platform | None = None) -> Explanation: ...

dynamic_slice: _DynamicSliceOperator
"""Return `x[starts[0] : starts[0] + sizes[0], ...]`. Each start is clamped, so that the slice lies inside `x`.

>>> import jacl, jax.numpy as jnp
>>> jacl.dynamic_slice(jnp.arange(5), jnp.array([2]), config=jacl.DynamicSliceConfig(sizes=2)).tolist()
[2, 3]
"""

@type_check_only
class _DynamicUpdateSliceOperator(Operator):
    config_type: type[EmptyConfig]
    @overload
    def __call__(self, x: _Quantized, update: PlainArray | QuantizedArray, starts: PlainArray | QuantizedArray, *, config: EmptyConfig = EmptyConfig()) -> _Quantized:
        """Return `x` with `update` written from `starts` on. Each start is clamped, so that the update lies inside `x`.

        >>> import jacl, jax.numpy as jnp
        >>> jacl.dynamic_update_slice(jnp.arange(5), jnp.array([8, 9]), jnp.array([1])).tolist()
        [0, 8, 9, 3, 4]
        """
    @overload
    def __call__(self, x: PlainArray, update: PlainArray | QuantizedArray, starts: PlainArray | QuantizedArray, *, config: EmptyConfig = EmptyConfig()) -> jax.Array: ...
    @overload
    def validate(self, x: QuantizedArray, update: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, starts: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, *, config: EmptyConfig = EmptyConfig(), out: object = None) -> QuantizedArray: ...
    @overload
    def validate(self, x: PlainArray | jax.ShapeDtypeStruct, update: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, starts: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, *, config: EmptyConfig = EmptyConfig(), out: object = None) -> jax.ShapeDtypeStruct: ...
    def explain(self, x: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, update: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, starts: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, *, config: EmptyConfig = EmptyConfig(), platform: Platform | None = None) -> Explanation: ...

dynamic_update_slice: _DynamicUpdateSliceOperator
"""Return `x` with `update` written from `starts` on. Each start is clamped, so that the update lies inside `x`.

>>> import jacl, jax.numpy as jnp
>>> jacl.dynamic_update_slice(jnp.arange(5), jnp.array([8, 9]), jnp.array([1])).tolist()
[0, 8, 9, 3, 4]
"""

@type_check_only
class _EqualOperator(Operator):
    config_type: type[RelationConfig]
    def __call__(self, a: PlainArray | QuantizedArray, b: PlainArray | QuantizedArray, *, config: RelationConfig = RelationConfig()) -> jax.Array:
        """Return `a == b` as bools, for two arrays of one dtype.

        Shapes broadcast as in NumPy. Quantized arrays may have different scales, and are compared by the rule of
        `config.profile`.

        >>> import jacl, jax.numpy as jnp
        >>> a, b = jnp.uint8([0, 2, 3]), jnp.uint8(2)
        >>> jacl.equal(a, b).astype(jnp.uint8).tolist()
        [0, 1, 0]
        """
    def validate(self, a: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, b: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, *, config: RelationConfig = RelationConfig(), out: object = None) -> jax.ShapeDtypeStruct: ...
    def explain(self, a: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, b: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, *, config: RelationConfig = RelationConfig(), platform: Platform | None = None) -> Explanation: ...

equal: _EqualOperator
"""Return `a == b` as bools, for two arrays of one dtype.

Shapes broadcast as in NumPy. Quantized arrays may have different scales, and are compared by the rule of
`config.profile`.

>>> import jacl, jax.numpy as jnp
>>> a, b = jnp.uint8([0, 2, 3]), jnp.uint8(2)
>>> jacl.equal(a, b).astype(jnp.uint8).tolist()
[0, 1, 0]
"""

@type_check_only
class _ExpOperator(Operator):
    config_type: type[UnaryConfig]
    @overload
    def __call__(self, x: _Quantized, *, config: UnaryConfig = UnaryConfig()) -> _Quantized:
        """Return `e ** x`, value by value.

        Quantized values go through a table, in which an undefined result is the zero point.

        >>> import jacl, jax.numpy as jnp
        >>> jacl.exp(jnp.array([0.0])).tolist()
        [1.0]
        """
    @overload
    def __call__(self, x: PlainArray, *, config: UnaryConfig = UnaryConfig()) -> jax.Array: ...
    @overload
    def validate(self, x: QuantizedArray, *, config: UnaryConfig = UnaryConfig(), out: object = None) -> QuantizedArray: ...
    @overload
    def validate(self, x: PlainArray | jax.ShapeDtypeStruct, *, config: UnaryConfig = UnaryConfig(), out: object = None) -> jax.ShapeDtypeStruct: ...
    def explain(self, x: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, *, config: UnaryConfig = UnaryConfig(), platform: Platform | None = None) -> Explanation: ...

exp: _ExpOperator
"""Return `e ** x`, value by value.

Quantized values go through a table, in which an undefined result is the zero point.

>>> import jacl, jax.numpy as jnp
>>> jacl.exp(jnp.array([0.0])).tolist()
[1.0]
"""

@type_check_only
class _FakeQuantizeOperator(Operator):
    config_type: type[QuantizeConfig]
    def __call__(self, x: PlainArray, quantization: Quantization, dtype: DTypeLike, *, config: QuantizeConfig = QuantizeConfig()) -> jax.Array:
        """Return `dequantize(quantize(x))` in `x`'s dtype, to train a network that will be quantized.

        The gradient passes straight through: it is 1 between the smallest and the largest real value of `dtype`,
        both included, and 0 outside.

        >>> import jacl, jax, jax.numpy as jnp
        >>> snap = lambda x: jacl.fake_quantize(x, jacl.Quantization(0.5), jnp.int8)
        >>> x = jnp.array([0.3, 99.0])
        >>> snap(x).tolist(), jax.grad(lambda x: snap(x).sum())(x).tolist()
        ([0.5, 63.5], [1.0, 0.0])
        """
    def validate(self, x: PlainArray | jax.ShapeDtypeStruct, quantization: Quantization, dtype: DTypeLike, *, config: QuantizeConfig = QuantizeConfig(), out: object = None) -> jax.ShapeDtypeStruct: ...
    def explain(self, x: PlainArray | jax.ShapeDtypeStruct, quantization: Quantization, dtype: DTypeLike, *, config: QuantizeConfig = QuantizeConfig(), platform: Platform | None = None) -> Explanation: ...

fake_quantize: _FakeQuantizeOperator
"""Return `dequantize(quantize(x))` in `x`'s dtype, to train a network that will be quantized.

The gradient passes straight through: it is 1 between the smallest and the largest real value of `dtype`,
both included, and 0 outside.

>>> import jacl, jax, jax.numpy as jnp
>>> snap = lambda x: jacl.fake_quantize(x, jacl.Quantization(0.5), jnp.int8)
>>> x = jnp.array([0.3, 99.0])
>>> snap(x).tolist(), jax.grad(lambda x: snap(x).sum())(x).tolist()
([0.5, 63.5], [1.0, 0.0])
"""

@type_check_only
class _FftOperator(Operator):
    config_type: type[FftConfig]
    def __call__(self, x: PlainArray, *, config: FftConfig = FftConfig()) -> jax.Array:
        """Return `y[k] = sum(x[n] * exp(-2j * pi * k * n / N))` along an axis of any length.

        The inverse flips the exponent's sign, and divides by `N`. The result is complex64, or complex128 for doubles.

        >>> import jacl, jax.numpy as jnp
        >>> jacl.fft(jnp.array([3.0, 1.0])).real.tolist()
        [4.0, 2.0]
        """
    def validate(self, x: PlainArray | jax.ShapeDtypeStruct, *, config: FftConfig = FftConfig(), out: object = None) -> jax.ShapeDtypeStruct: ...
    def explain(self, x: PlainArray | jax.ShapeDtypeStruct, *, config: FftConfig = FftConfig(), platform: Platform | None = None) -> Explanation: ...

fft: _FftOperator
"""Return `y[k] = sum(x[n] * exp(-2j * pi * k * n / N))` along an axis of any length.

The inverse flips the exponent's sign, and divides by `N`. The result is complex64, or complex128 for doubles.

>>> import jacl, jax.numpy as jnp
>>> jacl.fft(jnp.array([3.0, 1.0])).real.tolist()
[4.0, 2.0]
"""

@type_check_only
class _Fft2DOperator(Operator):
    config_type: type[Fft2dConfig]
    def __call__(self, x: PlainArray, *, config: Fft2dConfig = Fft2dConfig()) -> jax.Array:
        """Return the discrete Fourier transform along two axes of any length, as complex64 or complex128.

        >>> import jacl, jax.numpy as jnp
        >>> jacl.fft2d(jnp.ones((2, 2))).real.tolist()
        [[4.0, 0.0], [0.0, 0.0]]
        """
    def validate(self, x: PlainArray | jax.ShapeDtypeStruct, *, config: Fft2dConfig = Fft2dConfig(), out: object = None) -> jax.ShapeDtypeStruct: ...
    def explain(self, x: PlainArray | jax.ShapeDtypeStruct, *, config: Fft2dConfig = Fft2dConfig(), platform: Platform | None = None) -> Explanation: ...

fft2d: _Fft2DOperator
"""Return the discrete Fourier transform along two axes of any length, as complex64 or complex128.

>>> import jacl, jax.numpy as jnp
>>> jacl.fft2d(jnp.ones((2, 2))).real.tolist()
[[4.0, 0.0], [0.0, 0.0]]
"""

@type_check_only
class _FillOperator(Operator):
    config_type: type[FillConfig]
    @overload
    def __call__(self, x: _Quantized, *, config: FillConfig = FillConfig()) -> _Quantized:
        """Return an array like `x` that holds one value.

        >>> import jacl, jax.numpy as jnp
        >>> jacl.fill(jacl.QuantizedArray(jnp.zeros(2, jnp.int8), jacl.Quantization(0.5, -3))).values.tolist()
        [-3, -3]
        """
    @overload
    def __call__(self, x: PlainArray, *, config: FillConfig = FillConfig()) -> jax.Array: ...
    @overload
    def validate(self, x: QuantizedArray, *, config: FillConfig = FillConfig(), out: object = None) -> QuantizedArray: ...
    @overload
    def validate(self, x: PlainArray | jax.ShapeDtypeStruct, *, config: FillConfig = FillConfig(), out: object = None) -> jax.ShapeDtypeStruct: ...
    def explain(self, x: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, *, config: FillConfig = FillConfig(), platform: Platform | None = None) -> Explanation: ...

fill: _FillOperator
"""Return an array like `x` that holds one value.

>>> import jacl, jax.numpy as jnp
>>> jacl.fill(jacl.QuantizedArray(jnp.zeros(2, jnp.int8), jacl.Quantization(0.5, -3))).values.tolist()
[-3, -3]
"""

@type_check_only
class _FloorOperator(Operator):
    config_type: type[UnaryConfig]
    @overload
    def __call__(self, x: _Quantized, *, config: UnaryConfig = UnaryConfig()) -> _Quantized:
        """Return the largest whole number that is at most `x`, value by value.

        Quantized values go through a table, in which an undefined result is the zero point.

        >>> import jacl, jax.numpy as jnp
        >>> jacl.floor(jnp.array([-0.5, 1.5])).tolist()
        [-1.0, 1.0]
        """
    @overload
    def __call__(self, x: PlainArray, *, config: UnaryConfig = UnaryConfig()) -> jax.Array: ...
    @overload
    def validate(self, x: QuantizedArray, *, config: UnaryConfig = UnaryConfig(), out: object = None) -> QuantizedArray: ...
    @overload
    def validate(self, x: PlainArray | jax.ShapeDtypeStruct, *, config: UnaryConfig = UnaryConfig(), out: object = None) -> jax.ShapeDtypeStruct: ...
    def explain(self, x: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, *, config: UnaryConfig = UnaryConfig(), platform: Platform | None = None) -> Explanation: ...

floor: _FloorOperator
"""Return the largest whole number that is at most `x`, value by value.

Quantized values go through a table, in which an undefined result is the zero point.

>>> import jacl, jax.numpy as jnp
>>> jacl.floor(jnp.array([-0.5, 1.5])).tolist()
[-1.0, 1.0]
"""

@type_check_only
class _FloorDivideOperator(Operator):
    config_type: type[ElementwiseConfig]
    def __call__(self, a: PlainArray, b: PlainArray | QuantizedArray, *, config: ElementwiseConfig = ElementwiseConfig()) -> jax.Array:
        """Return `floor(a / b)`.

        An integer divided by zero gives zero. Shapes broadcast as in NumPy.

        >>> import jacl, jax.numpy as jnp
        >>> jacl.floor_divide(jnp.array([-7.0, 6.0]), jnp.array(2.0)).tolist()
        [-4.0, 3.0]
        """
    def validate(self, a: PlainArray | jax.ShapeDtypeStruct, b: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, *, config: ElementwiseConfig = ElementwiseConfig(), out: object = None) -> jax.ShapeDtypeStruct: ...
    def explain(self, a: PlainArray | jax.ShapeDtypeStruct, b: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, *, config: ElementwiseConfig = ElementwiseConfig(), platform: Platform | None = None) -> Explanation: ...

floor_divide: _FloorDivideOperator
"""Return `floor(a / b)`.

An integer divided by zero gives zero. Shapes broadcast as in NumPy.

>>> import jacl, jax.numpy as jnp
>>> jacl.floor_divide(jnp.array([-7.0, 6.0]), jnp.array(2.0)).tolist()
[-4.0, 3.0]
"""

@type_check_only
class _FloorModOperator(Operator):
    config_type: type[EmptyConfig]
    def __call__(self, a: PlainArray, b: PlainArray | QuantizedArray, *, config: EmptyConfig = EmptyConfig()) -> jax.Array:
        """Return `a - floor(a / b) * b`, which has the sign of `b`.

        An integer modulo zero gives zero. Shapes broadcast as in NumPy.

        >>> import jacl, jax.numpy as jnp
        >>> jacl.floor_mod(jnp.array([-7, 7]), jnp.array(3)).tolist()
        [2, 1]
        """
    def validate(self, a: PlainArray | jax.ShapeDtypeStruct, b: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, *, config: EmptyConfig = EmptyConfig(), out: object = None) -> jax.ShapeDtypeStruct: ...
    def explain(self, a: PlainArray | jax.ShapeDtypeStruct, b: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, *, config: EmptyConfig = EmptyConfig(), platform: Platform | None = None) -> Explanation: ...

floor_mod: _FloorModOperator
"""Return `a - floor(a / b) * b`, which has the sign of `b`.

An integer modulo zero gives zero. Shapes broadcast as in NumPy.

>>> import jacl, jax.numpy as jnp
>>> jacl.floor_mod(jnp.array([-7, 7]), jnp.array(3)).tolist()
[2, 1]
"""

@type_check_only
class _FullyConnectedOperator(WeightedOperator):
    config_type: type[FullyConnectedConfig]
    @overload
    def __call__(self, x: QuantizedArray, w: PlainArray | PreparedWeights | QuantizedArray | QuantizedWeight, bias: PlainArray | QuantizedArray | None = None, *, config: FullyConnectedConfig = FullyConnectedConfig()) -> _QuantizedOrPlain:
        """Return `x @ w.T + bias`, for `x` of shape `[..., K]` and `w` of shape `[N, K]`.

        Floats give floats. `QuantizedArray`s take an int32 bias in units of `x_scale * w_scale`, and the weights may have a
        scale for each output. float32 `x` with int8 weights is quantized row by row. Both may be int16.
        `conv2d` lists the other dtypes. With float `x`, `w` may be a `QuantizedWeight` from `quantize_weights`.

        >>> import jacl, jax.numpy as jnp
        >>> x = jacl.QuantizedArray(jnp.array([130, 125], jnp.uint8), jacl.Quantization(1.0, 128))
        >>> w = jacl.QuantizedArray(jnp.array([[7, 1]], jnp.uint8), jacl.Quantization(1.0, 3))
        >>> jacl.fully_connected(x, w).tolist()
        [14]
        """
    @overload
    def __call__(self, x: PlainArray, w: PlainArray | PreparedWeights | QuantizedArray | QuantizedWeight, bias: PlainArray | QuantizedArray | None = None, *, config: FullyConnectedConfig = FullyConnectedConfig()) -> jax.Array: ...
    @overload
    def validate(self, x: QuantizedArray, w: PlainArray | jax.ShapeDtypeStruct | PreparedWeights | QuantizedArray | QuantizedWeight, bias: PlainArray | jax.ShapeDtypeStruct | QuantizedArray | None = None, *, config: FullyConnectedConfig = FullyConnectedConfig(), out: object = None) -> QuantizedArray | jax.ShapeDtypeStruct: ...
    @overload
    def validate(self, x: PlainArray | jax.ShapeDtypeStruct, w: PlainArray | jax.ShapeDtypeStruct | PreparedWeights | QuantizedArray | QuantizedWeight, bias: PlainArray | jax.ShapeDtypeStruct | QuantizedArray | None = None, *, config: FullyConnectedConfig = FullyConnectedConfig(), out: object = None) -> jax.ShapeDtypeStruct: ...
    def explain(self, x: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, w: PlainArray | jax.ShapeDtypeStruct | PreparedWeights | QuantizedArray | QuantizedWeight, bias: PlainArray | jax.ShapeDtypeStruct | QuantizedArray | None = None, *, config: FullyConnectedConfig = FullyConnectedConfig(), platform: Platform | None = None) -> Explanation: ...
    def prepare(self, x: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, w: PlainArray | QuantizedArray, bias: PlainArray | QuantizedArray | None = None, *, config: FullyConnectedConfig = FullyConnectedConfig()) -> PreparedWeights: ...

fully_connected: _FullyConnectedOperator
"""Return `x @ w.T + bias`, for `x` of shape `[..., K]` and `w` of shape `[N, K]`.

Floats give floats. `QuantizedArray`s take an int32 bias in units of `x_scale * w_scale`, and the weights may have a
scale for each output. float32 `x` with int8 weights is quantized row by row. Both may be int16.
`conv2d` lists the other dtypes. With float `x`, `w` may be a `QuantizedWeight` from `quantize_weights`.

>>> import jacl, jax.numpy as jnp
>>> x = jacl.QuantizedArray(jnp.array([130, 125], jnp.uint8), jacl.Quantization(1.0, 128))
>>> w = jacl.QuantizedArray(jnp.array([[7, 1]], jnp.uint8), jacl.Quantization(1.0, 3))
>>> jacl.fully_connected(x, w).tolist()
[14]
"""

@type_check_only
class _FuseBatchNormOperator(Operator):
    config_type: type[FuseBatchNormConfig]
    def __call__(self, w: PlainArray, mean: PlainArray | QuantizedArray, variance: PlainArray | QuantizedArray, gamma: PlainArray | QuantizedArray | None = None, beta: PlainArray | QuantizedArray | None = None, bias: PlainArray | QuantizedArray | None = None, *, config: FuseBatchNormConfig = FuseBatchNormConfig()) -> tuple[jax.Array, jax.Array]:
        """Fold a batch norm into the layer before it, and return that layer's new `(weights, bias)`.

        With `f = gamma / sqrt(variance + epsilon)`, they are `w * f` and `(bias - mean) * f + beta`.

        >>> import jacl, jax.numpy as jnp
        >>> config = jacl.FuseBatchNormConfig(epsilon=0)
        >>> w, bias = jacl.fuse_batch_norm(jnp.array([[2.0, 6.0]]), jnp.array([1.0]), jnp.array([4.0]), config=config)
        >>> w.round(4).tolist(), bias.round(4).tolist()
        ([[1.0, 3.0]], [-0.5])
        """
    def validate(self, w: PlainArray | jax.ShapeDtypeStruct, mean: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, variance: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, gamma: PlainArray | jax.ShapeDtypeStruct | QuantizedArray | None = None, beta: PlainArray | jax.ShapeDtypeStruct | QuantizedArray | None = None, bias: PlainArray | jax.ShapeDtypeStruct | QuantizedArray | None = None, *, config: FuseBatchNormConfig = FuseBatchNormConfig(), out: object = None) -> tuple[jax.ShapeDtypeStruct, jax.ShapeDtypeStruct]: ...
    def explain(self, w: PlainArray | jax.ShapeDtypeStruct, mean: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, variance: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, gamma: PlainArray | jax.ShapeDtypeStruct | QuantizedArray | None = None, beta: PlainArray | jax.ShapeDtypeStruct | QuantizedArray | None = None, bias: PlainArray | jax.ShapeDtypeStruct | QuantizedArray | None = None, *, config: FuseBatchNormConfig = FuseBatchNormConfig(), platform: Platform | None = None) -> Explanation: ...

fuse_batch_norm: _FuseBatchNormOperator
"""Fold a batch norm into the layer before it, and return that layer's new `(weights, bias)`.

With `f = gamma / sqrt(variance + epsilon)`, they are `w * f` and `(bias - mean) * f + beta`.

>>> import jacl, jax.numpy as jnp
>>> config = jacl.FuseBatchNormConfig(epsilon=0)
>>> w, bias = jacl.fuse_batch_norm(jnp.array([[2.0, 6.0]]), jnp.array([1.0]), jnp.array([4.0]), config=config)
>>> w.round(4).tolist(), bias.round(4).tolist()
([[1.0, 3.0]], [-0.5])
"""

@type_check_only
class _GatherOperator(Operator):
    config_type: type[GatherConfig]
    @overload
    def __call__(self, x: _Quantized, indices: PlainArray | QuantizedArray, *, config: GatherConfig = GatherConfig()) -> _Quantized:
        """Take slices along an axis: `y[a..., i..., b...] = x[a..., indices[i...], b...]`.

        An index outside the axis, a negative one too, gives real zero.

        >>> import jacl, jax.numpy as jnp
        >>> jacl.gather(jnp.array([10, 20, 30]), jnp.array([[2, 0], [1, 7]])).tolist()
        [[30, 10], [20, 0]]
        """
    @overload
    def __call__(self, x: PlainArray, indices: PlainArray | QuantizedArray, *, config: GatherConfig = GatherConfig()) -> jax.Array: ...
    @overload
    def validate(self, x: QuantizedArray, indices: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, *, config: GatherConfig = GatherConfig(), out: object = None) -> QuantizedArray: ...
    @overload
    def validate(self, x: PlainArray | jax.ShapeDtypeStruct, indices: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, *, config: GatherConfig = GatherConfig(), out: object = None) -> jax.ShapeDtypeStruct: ...
    def explain(self, x: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, indices: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, *, config: GatherConfig = GatherConfig(), platform: Platform | None = None) -> Explanation: ...

gather: _GatherOperator
"""Take slices along an axis: `y[a..., i..., b...] = x[a..., indices[i...], b...]`.

An index outside the axis, a negative one too, gives real zero.

>>> import jacl, jax.numpy as jnp
>>> jacl.gather(jnp.array([10, 20, 30]), jnp.array([[2, 0], [1, 7]])).tolist()
[[30, 10], [20, 0]]
"""

@type_check_only
class _GatherNdOperator(Operator):
    config_type: type[EmptyConfig]
    @overload
    def __call__(self, x: _Quantized, indices: PlainArray | QuantizedArray, *, config: EmptyConfig = EmptyConfig()) -> _Quantized:
        """Take the slices whose leading coordinates the last axis of `indices` holds: `y[i...] = x[*indices[i...]]`.

        A coordinate outside its axis, a negative one too, gives real zero.

        >>> import jacl, jax.numpy as jnp
        >>> jacl.gather_nd(jnp.array([[1, 2], [3, 4]]), jnp.array([[1, 0], [0, 1]])).tolist()
        [3, 2]
        """
    @overload
    def __call__(self, x: PlainArray, indices: PlainArray | QuantizedArray, *, config: EmptyConfig = EmptyConfig()) -> jax.Array: ...
    @overload
    def validate(self, x: QuantizedArray, indices: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, *, config: EmptyConfig = EmptyConfig(), out: object = None) -> QuantizedArray: ...
    @overload
    def validate(self, x: PlainArray | jax.ShapeDtypeStruct, indices: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, *, config: EmptyConfig = EmptyConfig(), out: object = None) -> jax.ShapeDtypeStruct: ...
    def explain(self, x: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, indices: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, *, config: EmptyConfig = EmptyConfig(), platform: Platform | None = None) -> Explanation: ...

gather_nd: _GatherNdOperator
"""Take the slices whose leading coordinates the last axis of `indices` holds: `y[i...] = x[*indices[i...]]`.

A coordinate outside its axis, a negative one too, gives real zero.

>>> import jacl, jax.numpy as jnp
>>> jacl.gather_nd(jnp.array([[1, 2], [3, 4]]), jnp.array([[1, 0], [0, 1]])).tolist()
[3, 2]
"""

@type_check_only
class _GemmOperator(Operator):
    config_type: type[GemmConfig]
    def __call__(self, a: PlainArray, b: PlainArray | QuantizedArray, c: PlainArray | QuantizedArray | None = None, *, config: GemmConfig = GemmConfig()) -> jax.Array:
        """Return `alpha * (a @ b) + beta * c`. Leading axes broadcast, and `c` broadcasts to the product.

        >>> import jacl, jax.numpy as jnp
        >>> jacl.gemm(jnp.ones((1, 3)), jnp.ones((3, 2)), jnp.array([0.0, 1.0]), config=jacl.GemmConfig(alpha=2)).tolist()
        [[6.0, 7.0]]
        """
    def validate(self, a: PlainArray | jax.ShapeDtypeStruct, b: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, c: PlainArray | jax.ShapeDtypeStruct | QuantizedArray | None = None, *, config: GemmConfig = GemmConfig(), out: object = None) -> jax.ShapeDtypeStruct: ...
    def explain(self, a: PlainArray | jax.ShapeDtypeStruct, b: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, c: PlainArray | jax.ShapeDtypeStruct | QuantizedArray | None = None, *, config: GemmConfig = GemmConfig(), platform: Platform | None = None) -> Explanation: ...

gemm: _GemmOperator
"""Return `alpha * (a @ b) + beta * c`. Leading axes broadcast, and `c` broadcasts to the product.

>>> import jacl, jax.numpy as jnp
>>> jacl.gemm(jnp.ones((1, 3)), jnp.ones((3, 2)), jnp.array([0.0, 1.0]), config=jacl.GemmConfig(alpha=2)).tolist()
[[6.0, 7.0]]
"""

@type_check_only
class _GemmlowpOperator(Operator):
    config_type: type[GemmlowpConfig]
    def __call__(self, a: PlainArray, b: PlainArray | QuantizedArray, *, config: GemmlowpConfig = GemmlowpConfig()) -> jax.Array:
        """Return `(a + a_offset) @ (b + b_offset)` in int32, wrapping, for plain 8-bit arrays.

        Each operand is uint8 or int8. Leading axes broadcast as in NumPy. It runs as one signed dot, and an
        offset contribution from the row sums of `a` and the column sums of `b`.

        >>> import jacl, jax.numpy as jnp
        >>> a, b = jnp.array([[250, 240]], jnp.uint8), jnp.array([[120], [110]], jnp.int8)
        >>> jacl.gemmlowp(a, b, config=jacl.GemmlowpConfig(a_offset=-200)).tolist()
        [[10400]]
        """
    def validate(self, a: PlainArray | jax.ShapeDtypeStruct, b: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, *, config: GemmlowpConfig = GemmlowpConfig(), out: object = None) -> jax.ShapeDtypeStruct: ...
    def explain(self, a: PlainArray | jax.ShapeDtypeStruct, b: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, *, config: GemmlowpConfig = GemmlowpConfig(), platform: Platform | None = None) -> Explanation: ...

gemmlowp: _GemmlowpOperator
"""Return `(a + a_offset) @ (b + b_offset)` in int32, wrapping, for plain 8-bit arrays.

Each operand is uint8 or int8. Leading axes broadcast as in NumPy. It runs as one signed dot, and an
offset contribution from the row sums of `a` and the column sums of `b`.

>>> import jacl, jax.numpy as jnp
>>> a, b = jnp.array([[250, 240]], jnp.uint8), jnp.array([[120], [110]], jnp.int8)
>>> jacl.gemmlowp(a, b, config=jacl.GemmlowpConfig(a_offset=-200)).tolist()
[[10400]]
"""

@type_check_only
class _GenerateProposalsOperator(Operator):
    config_type: type[ProposalsConfig]
    @overload
    def __call__(self, scores: _Quantized, deltas: PlainArray | QuantizedArray, anchors: PlainArray | QuantizedArray, *, config: ProposalsConfig) -> Proposals[_Quantized, jax.Array]:
        """Lay anchors over one image's feature map, move them by their deltas, and keep the best that overlap little.

        `scores` has a channel for each of the `[A, 4]` anchors, and `deltas` four. Boxes that are too small, or whose
        score is not positive, are dropped. Beside 8-bit scores and deltas the anchors are int16, and the boxes
        come as uint16 in steps of 1/8. Returns `Proposals`.

        >>> import jacl, jax.numpy as jnp
        >>> config = jacl.ProposalsConfig(image=64, spatial_scale=1 / 32, min_size=1, post_nms_count=1)
        >>> scores, anchors = jnp.array([[[0.25], [0.75]]]), jnp.array([[0.0, 0, 15, 15]])
        >>> jacl.generate_proposals(scores, jnp.zeros((1, 2, 4)), anchors, config=config).boxes.tolist()
        [[0.0, 32.0, 0.0, 48.0, 16.0]]
        """
    @overload
    def __call__(self, scores: PlainArray, deltas: PlainArray | QuantizedArray, anchors: PlainArray | QuantizedArray, *, config: ProposalsConfig) -> Proposals[jax.Array, jax.Array]: ...
    @overload
    def validate(self, scores: QuantizedArray, deltas: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, anchors: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, *, config: ProposalsConfig, out: object = None) -> Proposals[QuantizedArray, jax.ShapeDtypeStruct]: ...
    @overload
    def validate(self, scores: PlainArray | jax.ShapeDtypeStruct, deltas: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, anchors: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, *, config: ProposalsConfig, out: object = None) -> Proposals[jax.ShapeDtypeStruct, jax.ShapeDtypeStruct]: ...
    def explain(self, scores: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, deltas: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, anchors: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, *, config: ProposalsConfig, platform: Platform | None = None) -> Explanation: ...

generate_proposals: _GenerateProposalsOperator
"""Lay anchors over one image's feature map, move them by their deltas, and keep the best that overlap little.

`scores` has a channel for each of the `[A, 4]` anchors, and `deltas` four. Boxes that are too small, or whose
score is not positive, are dropped. Beside 8-bit scores and deltas the anchors are int16, and the boxes
come as uint16 in steps of 1/8. Returns `Proposals`.

>>> import jacl, jax.numpy as jnp
>>> config = jacl.ProposalsConfig(image=64, spatial_scale=1 / 32, min_size=1, post_nms_count=1)
>>> scores, anchors = jnp.array([[[0.25], [0.75]]]), jnp.array([[0.0, 0, 15, 15]])
>>> jacl.generate_proposals(scores, jnp.zeros((1, 2, 4)), anchors, config=config).boxes.tolist()
[[0.0, 32.0, 0.0, 48.0, 16.0]]
"""

@type_check_only
class _GreaterOperator(Operator):
    config_type: type[RelationConfig]
    def __call__(self, a: PlainArray | QuantizedArray, b: PlainArray | QuantizedArray, *, config: RelationConfig = RelationConfig()) -> jax.Array:
        """Return `a > b` as bools, for two arrays of one dtype.

        Shapes broadcast as in NumPy. Quantized arrays may have different scales, and are compared by the rule of
        `config.profile`.

        >>> import jacl, jax.numpy as jnp
        >>> a, b = jnp.uint8([0, 2, 3]), jnp.uint8(2)
        >>> jacl.greater(a, b).astype(jnp.uint8).tolist()
        [0, 0, 1]
        """
    def validate(self, a: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, b: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, *, config: RelationConfig = RelationConfig(), out: object = None) -> jax.ShapeDtypeStruct: ...
    def explain(self, a: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, b: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, *, config: RelationConfig = RelationConfig(), platform: Platform | None = None) -> Explanation: ...

greater: _GreaterOperator
"""Return `a > b` as bools, for two arrays of one dtype.

Shapes broadcast as in NumPy. Quantized arrays may have different scales, and are compared by the rule of
`config.profile`.

>>> import jacl, jax.numpy as jnp
>>> a, b = jnp.uint8([0, 2, 3]), jnp.uint8(2)
>>> jacl.greater(a, b).astype(jnp.uint8).tolist()
[0, 0, 1]
"""

@type_check_only
class _GreaterEqualOperator(Operator):
    config_type: type[RelationConfig]
    def __call__(self, a: PlainArray | QuantizedArray, b: PlainArray | QuantizedArray, *, config: RelationConfig = RelationConfig()) -> jax.Array:
        """Return `a >= b` as bools, for two arrays of one dtype.

        Shapes broadcast as in NumPy. Quantized arrays may have different scales, and are compared by the rule of
        `config.profile`.

        >>> import jacl, jax.numpy as jnp
        >>> a, b = jnp.uint8([0, 2, 3]), jnp.uint8(2)
        >>> jacl.greater_equal(a, b).astype(jnp.uint8).tolist()
        [0, 1, 1]
        """
    def validate(self, a: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, b: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, *, config: RelationConfig = RelationConfig(), out: object = None) -> jax.ShapeDtypeStruct: ...
    def explain(self, a: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, b: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, *, config: RelationConfig = RelationConfig(), platform: Platform | None = None) -> Explanation: ...

greater_equal: _GreaterEqualOperator
"""Return `a >= b` as bools, for two arrays of one dtype.

Shapes broadcast as in NumPy. Quantized arrays may have different scales, and are compared by the rule of
`config.profile`.

>>> import jacl, jax.numpy as jnp
>>> a, b = jnp.uint8([0, 2, 3]), jnp.uint8(2)
>>> jacl.greater_equal(a, b).astype(jnp.uint8).tolist()
[0, 1, 1]
"""

@type_check_only
class _ImaginaryPartOperator(Operator):
    config_type: type[EmptyConfig]
    def __call__(self, x: PlainArray, *, config: EmptyConfig = EmptyConfig()) -> jax.Array:
        """Return the imaginary part of each complex value.

        >>> import jacl, jax.numpy as jnp
        >>> jacl.imaginary_part(jnp.array([3 + 4j])).tolist()
        [4.0]
        """
    def validate(self, x: PlainArray | jax.ShapeDtypeStruct, *, config: EmptyConfig = EmptyConfig(), out: object = None) -> jax.ShapeDtypeStruct: ...
    def explain(self, x: PlainArray | jax.ShapeDtypeStruct, *, config: EmptyConfig = EmptyConfig(), platform: Platform | None = None) -> Explanation: ...

imaginary_part: _ImaginaryPartOperator
"""Return the imaginary part of each complex value.

>>> import jacl, jax.numpy as jnp
>>> jacl.imaginary_part(jnp.array([3 + 4j])).tolist()
[4.0]
"""

@type_check_only
class _InsertZerosOperator(Operator):
    config_type: type[InsertZerosConfig]
    @overload
    def __call__(self, x: _Quantized, *, config: InsertZerosConfig) -> _Quantized:
        """Spread an image's cells `stride` apart, with real zero between and around them.

        >>> import jacl, jax.numpy as jnp
        >>> jacl.insert_zeros(jnp.array([[[1], [2]]]), config=jacl.InsertZerosConfig(stride=3)).ravel().tolist()
        [1, 0, 0, 2]
        """
    @overload
    def __call__(self, x: PlainArray, *, config: InsertZerosConfig) -> jax.Array: ...
    @overload
    def validate(self, x: QuantizedArray, *, config: InsertZerosConfig, out: object = None) -> QuantizedArray: ...
    @overload
    def validate(self, x: PlainArray | jax.ShapeDtypeStruct, *, config: InsertZerosConfig, out: object = None) -> jax.ShapeDtypeStruct: ...
    def explain(self, x: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, *, config: InsertZerosConfig, platform: Platform | None = None) -> Explanation: ...

insert_zeros: _InsertZerosOperator
"""Spread an image's cells `stride` apart, with real zero between and around them.

>>> import jacl, jax.numpy as jnp
>>> jacl.insert_zeros(jnp.array([[[1], [2]]]), config=jacl.InsertZerosConfig(stride=3)).ravel().tolist()
[1, 0, 0, 2]
"""

@type_check_only
class _InstanceNormOperator(Operator):
    config_type: type[InstanceNormConfig]
    def __call__(self, x: PlainArray, *, config: InstanceNormConfig = InstanceNormConfig()) -> jax.Array:
        """Return `gamma * (x - mean) / sqrt(variance + epsilon) + beta`, over each channel of each image.

        >>> import jacl, jax.numpy as jnp
        >>> jacl.instance_norm(jnp.array([[[1.0], [5.0]]])).ravel().round(4).tolist()
        [-1.0, 1.0]
        """
    def validate(self, x: PlainArray | jax.ShapeDtypeStruct, *, config: InstanceNormConfig = InstanceNormConfig(), out: object = None) -> jax.ShapeDtypeStruct: ...
    def explain(self, x: PlainArray | jax.ShapeDtypeStruct, *, config: InstanceNormConfig = InstanceNormConfig(), platform: Platform | None = None) -> Explanation: ...

instance_norm: _InstanceNormOperator
"""Return `gamma * (x - mean) / sqrt(variance + epsilon) + beta`, over each channel of each image.

>>> import jacl, jax.numpy as jnp
>>> jacl.instance_norm(jnp.array([[[1.0], [5.0]]])).ravel().round(4).tolist()
[-1.0, 1.0]
"""

@type_check_only
class _L2NormalizeOperator(Operator):
    config_type: type[L2NormalizeConfig]
    @overload
    def __call__(self, x: _Quantized, *, config: L2NormalizeConfig = L2NormalizeConfig()) -> _Quantized:
        """Return `x / sqrt(max(sum(x * x), epsilon))` along an axis.

        Quantized values go through LiteRT's fixed-point inverse square root. The result then has scale 1/128, and its
        zero point in the middle of the dtype.

        >>> import jacl, jax.numpy as jnp
        >>> jacl.l2_normalize(jacl.QuantizedArray(jnp.array([3, -4], jnp.int8), jacl.Quantization(0.1))).values.tolist()
        [77, -102]
        """
    @overload
    def __call__(self, x: PlainArray, *, config: L2NormalizeConfig = L2NormalizeConfig()) -> jax.Array: ...
    @overload
    def validate(self, x: QuantizedArray, *, config: L2NormalizeConfig = L2NormalizeConfig(), out: object = None) -> QuantizedArray: ...
    @overload
    def validate(self, x: PlainArray | jax.ShapeDtypeStruct, *, config: L2NormalizeConfig = L2NormalizeConfig(), out: object = None) -> jax.ShapeDtypeStruct: ...
    def explain(self, x: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, *, config: L2NormalizeConfig = L2NormalizeConfig(), platform: Platform | None = None) -> Explanation: ...

l2_normalize: _L2NormalizeOperator
"""Return `x / sqrt(max(sum(x * x), epsilon))` along an axis.

Quantized values go through LiteRT's fixed-point inverse square root. The result then has scale 1/128, and its
zero point in the middle of the dtype.

>>> import jacl, jax.numpy as jnp
>>> jacl.l2_normalize(jacl.QuantizedArray(jnp.array([3, -4], jnp.int8), jacl.Quantization(0.1))).values.tolist()
[77, -102]
"""

@type_check_only
class _LessOperator(Operator):
    config_type: type[RelationConfig]
    def __call__(self, a: PlainArray | QuantizedArray, b: PlainArray | QuantizedArray, *, config: RelationConfig = RelationConfig()) -> jax.Array:
        """Return `a < b` as bools, for two arrays of one dtype.

        Shapes broadcast as in NumPy. Quantized arrays may have different scales, and are compared by the rule of
        `config.profile`.

        >>> import jacl, jax.numpy as jnp
        >>> a, b = jnp.uint8([0, 2, 3]), jnp.uint8(2)
        >>> jacl.less(a, b).astype(jnp.uint8).tolist()
        [1, 0, 0]
        """
    def validate(self, a: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, b: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, *, config: RelationConfig = RelationConfig(), out: object = None) -> jax.ShapeDtypeStruct: ...
    def explain(self, a: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, b: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, *, config: RelationConfig = RelationConfig(), platform: Platform | None = None) -> Explanation: ...

less: _LessOperator
"""Return `a < b` as bools, for two arrays of one dtype.

Shapes broadcast as in NumPy. Quantized arrays may have different scales, and are compared by the rule of
`config.profile`.

>>> import jacl, jax.numpy as jnp
>>> a, b = jnp.uint8([0, 2, 3]), jnp.uint8(2)
>>> jacl.less(a, b).astype(jnp.uint8).tolist()
[1, 0, 0]
"""

@type_check_only
class _LessEqualOperator(Operator):
    config_type: type[RelationConfig]
    def __call__(self, a: PlainArray | QuantizedArray, b: PlainArray | QuantizedArray, *, config: RelationConfig = RelationConfig()) -> jax.Array:
        """Return `a <= b` as bools, for two arrays of one dtype.

        Shapes broadcast as in NumPy. Quantized arrays may have different scales, and are compared by the rule of
        `config.profile`.

        >>> import jacl, jax.numpy as jnp
        >>> a, b = jnp.uint8([0, 2, 3]), jnp.uint8(2)
        >>> jacl.less_equal(a, b).astype(jnp.uint8).tolist()
        [1, 1, 0]
        """
    def validate(self, a: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, b: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, *, config: RelationConfig = RelationConfig(), out: object = None) -> jax.ShapeDtypeStruct: ...
    def explain(self, a: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, b: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, *, config: RelationConfig = RelationConfig(), platform: Platform | None = None) -> Explanation: ...

less_equal: _LessEqualOperator
"""Return `a <= b` as bools, for two arrays of one dtype.

Shapes broadcast as in NumPy. Quantized arrays may have different scales, and are compared by the rule of
`config.profile`.

>>> import jacl, jax.numpy as jnp
>>> a, b = jnp.uint8([0, 2, 3]), jnp.uint8(2)
>>> jacl.less_equal(a, b).astype(jnp.uint8).tolist()
[1, 1, 0]
"""

@type_check_only
class _LocalResponseNormOperator(Operator):
    config_type: type[LocalResponseNormConfig]
    def __call__(self, x: PlainArray, *, config: LocalResponseNormConfig = LocalResponseNormConfig()) -> jax.Array:
        """Return `x / (kappa + alpha * sum(neighbours ** 2)) ** beta`. Neighbours beyond the edge are zero.

        >>> import jacl, jax.numpy as jnp
        >>> config = jacl.LocalResponseNormConfig(size=3, alpha=1, beta=1, kappa=0, scaled=False)
        >>> jacl.local_response_norm(jnp.array([[[2.0, 2.0]]]), config=config).tolist()
        [[[0.25, 0.25]]]
        """
    def validate(self, x: PlainArray | jax.ShapeDtypeStruct, *, config: LocalResponseNormConfig = LocalResponseNormConfig(), out: object = None) -> jax.ShapeDtypeStruct: ...
    def explain(self, x: PlainArray | jax.ShapeDtypeStruct, *, config: LocalResponseNormConfig = LocalResponseNormConfig(), platform: Platform | None = None) -> Explanation: ...

local_response_norm: _LocalResponseNormOperator
"""Return `x / (kappa + alpha * sum(neighbours ** 2)) ** beta`. Neighbours beyond the edge are zero.

>>> import jacl, jax.numpy as jnp
>>> config = jacl.LocalResponseNormConfig(size=3, alpha=1, beta=1, kappa=0, scaled=False)
>>> jacl.local_response_norm(jnp.array([[[2.0, 2.0]]]), config=config).tolist()
[[[0.25, 0.25]]]
"""

@type_check_only
class _LogOperator(Operator):
    config_type: type[UnaryConfig]
    @overload
    def __call__(self, x: _Quantized, *, config: UnaryConfig = UnaryConfig()) -> _Quantized:
        """Return the natural logarithm of `x`, value by value.

        Quantized values go through a table. A negative one gives the lowest value, or in ACL's 8-bit table the zero point.

        >>> import jacl, jax.numpy as jnp
        >>> jacl.log(jnp.array([1.0])).tolist()
        [0.0]
        """
    @overload
    def __call__(self, x: PlainArray, *, config: UnaryConfig = UnaryConfig()) -> jax.Array: ...
    @overload
    def validate(self, x: QuantizedArray, *, config: UnaryConfig = UnaryConfig(), out: object = None) -> QuantizedArray: ...
    @overload
    def validate(self, x: PlainArray | jax.ShapeDtypeStruct, *, config: UnaryConfig = UnaryConfig(), out: object = None) -> jax.ShapeDtypeStruct: ...
    def explain(self, x: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, *, config: UnaryConfig = UnaryConfig(), platform: Platform | None = None) -> Explanation: ...

log: _LogOperator
"""Return the natural logarithm of `x`, value by value.

Quantized values go through a table. A negative one gives the lowest value, or in ACL's 8-bit table the zero point.

>>> import jacl, jax.numpy as jnp
>>> jacl.log(jnp.array([1.0])).tolist()
[0.0]
"""

@type_check_only
class _LogSoftmaxOperator(Operator):
    config_type: type[SoftmaxConfig]
    @overload
    def __call__(self, x: _Quantized, *, config: SoftmaxConfig = SoftmaxConfig()) -> _Quantized:
        """Return `beta * x - log(sum(exp(beta * x)))` along an axis.

        A quantized result has scale 1/16, and the dtype's largest value as its zero point.

        >>> import jacl, jax.numpy as jnp
        >>> x = jacl.QuantizedArray(jnp.array([0, 0], jnp.int8), jacl.Quantization(0.1))
        >>> jacl.dequantize(jacl.log_softmax(x)).tolist()
        [-0.6875, -0.6875]
        """
    @overload
    def __call__(self, x: PlainArray, *, config: SoftmaxConfig = SoftmaxConfig()) -> jax.Array: ...
    @overload
    def validate(self, x: QuantizedArray, *, config: SoftmaxConfig = SoftmaxConfig(), out: object = None) -> QuantizedArray: ...
    @overload
    def validate(self, x: PlainArray | jax.ShapeDtypeStruct, *, config: SoftmaxConfig = SoftmaxConfig(), out: object = None) -> jax.ShapeDtypeStruct: ...
    def explain(self, x: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, *, config: SoftmaxConfig = SoftmaxConfig(), platform: Platform | None = None) -> Explanation: ...

log_softmax: _LogSoftmaxOperator
"""Return `beta * x - log(sum(exp(beta * x)))` along an axis.

A quantized result has scale 1/16, and the dtype's largest value as its zero point.

>>> import jacl, jax.numpy as jnp
>>> x = jacl.QuantizedArray(jnp.array([0, 0], jnp.int8), jacl.Quantization(0.1))
>>> jacl.dequantize(jacl.log_softmax(x)).tolist()
[-0.6875, -0.6875]
"""

@type_check_only
class _LogicalAndOperator(Operator):
    config_type: type[EmptyConfig]
    def __call__(self, a: PlainArray, b: PlainArray | QuantizedArray, *, config: EmptyConfig = EmptyConfig()) -> jax.Array:
        """Return whether both `a` and `b` are not zero, in their dtype.

        Shapes broadcast as in NumPy.

        >>> import jacl, jax.numpy as jnp
        >>> a, b = jnp.uint8([0, 2, 3]), jnp.uint8(2)
        >>> jacl.logical_and(a, b).astype(jnp.uint8).tolist()
        [0, 1, 1]
        """
    def validate(self, a: PlainArray | jax.ShapeDtypeStruct, b: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, *, config: EmptyConfig = EmptyConfig(), out: object = None) -> jax.ShapeDtypeStruct: ...
    def explain(self, a: PlainArray | jax.ShapeDtypeStruct, b: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, *, config: EmptyConfig = EmptyConfig(), platform: Platform | None = None) -> Explanation: ...

logical_and: _LogicalAndOperator
"""Return whether both `a` and `b` are not zero, in their dtype.

Shapes broadcast as in NumPy.

>>> import jacl, jax.numpy as jnp
>>> a, b = jnp.uint8([0, 2, 3]), jnp.uint8(2)
>>> jacl.logical_and(a, b).astype(jnp.uint8).tolist()
[0, 1, 1]
"""

@type_check_only
class _LogicalNotOperator(Operator):
    config_type: type[EmptyConfig]
    def __call__(self, x: PlainArray, *, config: EmptyConfig = EmptyConfig()) -> jax.Array:
        """Return whether `x` is zero, in its dtype.

        >>> import jacl, jax.numpy as jnp
        >>> a, b = jnp.uint8([0, 2, 3]), jnp.uint8(2)
        >>> jacl.logical_not(a).astype(jnp.uint8).tolist()
        [1, 0, 0]
        """
    def validate(self, x: PlainArray | jax.ShapeDtypeStruct, *, config: EmptyConfig = EmptyConfig(), out: object = None) -> jax.ShapeDtypeStruct: ...
    def explain(self, x: PlainArray | jax.ShapeDtypeStruct, *, config: EmptyConfig = EmptyConfig(), platform: Platform | None = None) -> Explanation: ...

logical_not: _LogicalNotOperator
"""Return whether `x` is zero, in its dtype.

>>> import jacl, jax.numpy as jnp
>>> a, b = jnp.uint8([0, 2, 3]), jnp.uint8(2)
>>> jacl.logical_not(a).astype(jnp.uint8).tolist()
[1, 0, 0]
"""

@type_check_only
class _LogicalOrOperator(Operator):
    config_type: type[EmptyConfig]
    def __call__(self, a: PlainArray, b: PlainArray | QuantizedArray, *, config: EmptyConfig = EmptyConfig()) -> jax.Array:
        """Return whether `a` or `b` is not zero, in their dtype.

        Shapes broadcast as in NumPy.

        >>> import jacl, jax.numpy as jnp
        >>> a, b = jnp.uint8([0, 2, 3]), jnp.uint8(2)
        >>> jacl.logical_or(a, b).astype(jnp.uint8).tolist()
        [1, 1, 1]
        """
    def validate(self, a: PlainArray | jax.ShapeDtypeStruct, b: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, *, config: EmptyConfig = EmptyConfig(), out: object = None) -> jax.ShapeDtypeStruct: ...
    def explain(self, a: PlainArray | jax.ShapeDtypeStruct, b: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, *, config: EmptyConfig = EmptyConfig(), platform: Platform | None = None) -> Explanation: ...

logical_or: _LogicalOrOperator
"""Return whether `a` or `b` is not zero, in their dtype.

Shapes broadcast as in NumPy.

>>> import jacl, jax.numpy as jnp
>>> a, b = jnp.uint8([0, 2, 3]), jnp.uint8(2)
>>> jacl.logical_or(a, b).astype(jnp.uint8).tolist()
[1, 1, 1]
"""

@type_check_only
class _LstmOperator(Operator):
    config_type: type[LstmConfig]
    @overload
    def __call__(self, x: _Quantized, weights: LstmWeights, state: LstmState, *, config: LstmConfig = LstmConfig()) -> tuple[_Quantized, LstmState]:
        """Run an LSTM over `[batch, time, inputs]`, or one step on `[batch, inputs]`. Return `(results, LstmState)`.

        Each gate is `f(norm(x @ input.T + hidden @ recurrent.T + peephole * cell) + bias)`. Then
        `cell = forget * cell + input * candidate`, and `hidden = projection(output * tanh(cell))`.

        float32 values may have int8 weights, which is dynamic-range arithmetic. Quantized values take 8-bit weights,
        int32 biases, int16 peepholes and norms, and an int16 cell state whose scale is a power of two.

        >>> import jacl, jax.numpy as jnp
        >>> gate = jacl.LstmGate(input=jnp.ones((1, 2)), recurrent=jnp.ones((1, 1)))
        >>> state = jacl.LstmState(hidden=jnp.zeros((1, 1)), cell=jnp.full((1, 1), 4.0))
        >>> y, state = jacl.lstm(jnp.zeros((1, 2)), jacl.LstmWeights(gate, gate, gate, gate), state)
        >>> state.cell.tolist()
        [[2.0]]
        """
    @overload
    def __call__(self, x: PlainArray, weights: LstmWeights, state: LstmState, *, config: LstmConfig = LstmConfig()) -> tuple[jax.Array, LstmState]: ...
    @overload
    def validate(self, x: QuantizedArray, weights: LstmWeights, state: LstmState, *, config: LstmConfig = LstmConfig(), out: object = None) -> tuple[QuantizedArray, LstmState]: ...
    @overload
    def validate(self, x: PlainArray | jax.ShapeDtypeStruct, weights: LstmWeights, state: LstmState, *, config: LstmConfig = LstmConfig(), out: object = None) -> tuple[jax.ShapeDtypeStruct, LstmState]: ...
    def explain(self, x: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, weights: LstmWeights, state: LstmState, *, config: LstmConfig = LstmConfig(), platform: Platform | None = None) -> Explanation: ...

lstm: _LstmOperator
"""Run an LSTM over `[batch, time, inputs]`, or one step on `[batch, inputs]`. Return `(results, LstmState)`.

Each gate is `f(norm(x @ input.T + hidden @ recurrent.T + peephole * cell) + bias)`. Then
`cell = forget * cell + input * candidate`, and `hidden = projection(output * tanh(cell))`.

float32 values may have int8 weights, which is dynamic-range arithmetic. Quantized values take 8-bit weights,
int32 biases, int16 peepholes and norms, and an int16 cell state whose scale is a power of two.

>>> import jacl, jax.numpy as jnp
>>> gate = jacl.LstmGate(input=jnp.ones((1, 2)), recurrent=jnp.ones((1, 1)))
>>> state = jacl.LstmState(hidden=jnp.zeros((1, 1)), cell=jnp.full((1, 1), 4.0))
>>> y, state = jacl.lstm(jnp.zeros((1, 2)), jacl.LstmWeights(gate, gate, gate, gate), state)
>>> state.cell.tolist()
[[2.0]]
"""

@type_check_only
class _MatmulOperator(Operator):
    config_type: type[MatmulConfig]
    @overload
    def __call__(self, a: QuantizedArray, b: PlainArray | QuantizedArray | QuantizedWeight, *, config: MatmulConfig = MatmulConfig()) -> _QuantizedOrPlain:
        """Return `a @ b`, for `[..., M, K]` and `[..., K, N]`. Leading axes broadcast as in NumPy.

        Dtypes and quantization are those of `conv2d`, with `b` as the weights: it may have a scale for each
        of its `N` columns. Both may be int16. With float `a`, `b` may be a `QuantizedWeight` from `quantize_weights`.

        >>> import jacl, jax.numpy as jnp
        >>> a = jacl.QuantizedArray(jnp.array([[100, 50]], jnp.int8), jacl.Quantization(0.5))
        >>> b = jacl.QuantizedArray(jnp.array([[2], [3]], jnp.int8), jacl.Quantization(1.0))
        >>> jacl.matmul(a, b, config=jacl.MatmulConfig(output=jacl.Quantization(5.0))).values.tolist()
        [[35]]
        """
    @overload
    def __call__(self, a: PlainArray, b: PlainArray | QuantizedArray | QuantizedWeight, *, config: MatmulConfig = MatmulConfig()) -> jax.Array: ...
    @overload
    def validate(self, a: QuantizedArray, b: PlainArray | jax.ShapeDtypeStruct | QuantizedArray | QuantizedWeight, *, config: MatmulConfig = MatmulConfig(), out: object = None) -> QuantizedArray | jax.ShapeDtypeStruct: ...
    @overload
    def validate(self, a: PlainArray | jax.ShapeDtypeStruct, b: PlainArray | jax.ShapeDtypeStruct | QuantizedArray | QuantizedWeight, *, config: MatmulConfig = MatmulConfig(), out: object = None) -> jax.ShapeDtypeStruct: ...
    def explain(self, a: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, b: PlainArray | jax.ShapeDtypeStruct | QuantizedArray | QuantizedWeight, *, config: MatmulConfig = MatmulConfig(), platform: Platform | None = None) -> Explanation: ...

matmul: _MatmulOperator
"""Return `a @ b`, for `[..., M, K]` and `[..., K, N]`. Leading axes broadcast as in NumPy.

Dtypes and quantization are those of `conv2d`, with `b` as the weights: it may have a scale for each
of its `N` columns. Both may be int16. With float `a`, `b` may be a `QuantizedWeight` from `quantize_weights`.

>>> import jacl, jax.numpy as jnp
>>> a = jacl.QuantizedArray(jnp.array([[100, 50]], jnp.int8), jacl.Quantization(0.5))
>>> b = jacl.QuantizedArray(jnp.array([[2], [3]], jnp.int8), jacl.Quantization(1.0))
>>> jacl.matmul(a, b, config=jacl.MatmulConfig(output=jacl.Quantization(5.0))).values.tolist()
[[35]]
"""

@type_check_only
class _MaxUnpool2DOperator(Operator):
    config_type: type[UnpoolConfig]
    @overload
    def __call__(self, x: _Quantized, indices: PlainArray | QuantizedArray, *, config: UnpoolConfig) -> _Quantized:
        """Put pooled values back where `argmax_pool2d` found them, in an image of real zeros.

        An index outside the image is dropped. Of values with the same index, the largest stays.

        >>> import jacl, jax.numpy as jnp
        >>> x, indices = jnp.array([[[5.0], [7.0]]]), jnp.array([[[1], [2]]])
        >>> jacl.max_unpool2d(x, indices, config=jacl.UnpoolConfig(size=(1, 4))).ravel().tolist()
        [0.0, 5.0, 7.0, 0.0]
        """
    @overload
    def __call__(self, x: PlainArray, indices: PlainArray | QuantizedArray, *, config: UnpoolConfig) -> jax.Array: ...
    @overload
    def validate(self, x: QuantizedArray, indices: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, *, config: UnpoolConfig, out: object = None) -> QuantizedArray: ...
    @overload
    def validate(self, x: PlainArray | jax.ShapeDtypeStruct, indices: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, *, config: UnpoolConfig, out: object = None) -> jax.ShapeDtypeStruct: ...
    def explain(self, x: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, indices: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, *, config: UnpoolConfig, platform: Platform | None = None) -> Explanation: ...

max_unpool2d: _MaxUnpool2DOperator
"""Put pooled values back where `argmax_pool2d` found them, in an image of real zeros.

An index outside the image is dropped. Of values with the same index, the largest stays.

>>> import jacl, jax.numpy as jnp
>>> x, indices = jnp.array([[[5.0], [7.0]]]), jnp.array([[[1], [2]]])
>>> jacl.max_unpool2d(x, indices, config=jacl.UnpoolConfig(size=(1, 4))).ravel().tolist()
[0.0, 5.0, 7.0, 0.0]
"""

@type_check_only
class _MaximumOperator(Operator):
    config_type: type[ElementwiseConfig]
    @overload
    def __call__(self, a: _Quantized, b: PlainArray | QuantizedArray, *, config: ElementwiseConfig = ElementwiseConfig()) -> _Quantized:
        """Return the larger of `a` and `b`.

        Quantized arrays that share the result's quantization are compared as stored, and others in float32. Shapes
        broadcast as in NumPy. A quantized result takes `config.output`, or else the quantization of `a`.

        >>> import jacl, jax.numpy as jnp
        >>> jacl.maximum(jnp.array([-7.0, 6.0]), jnp.array(2.0)).tolist()
        [2.0, 6.0]
        """
    @overload
    def __call__(self, a: PlainArray, b: PlainArray | QuantizedArray, *, config: ElementwiseConfig = ElementwiseConfig()) -> jax.Array: ...
    @overload
    def validate(self, a: QuantizedArray, b: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, *, config: ElementwiseConfig = ElementwiseConfig(), out: object = None) -> QuantizedArray: ...
    @overload
    def validate(self, a: PlainArray | jax.ShapeDtypeStruct, b: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, *, config: ElementwiseConfig = ElementwiseConfig(), out: object = None) -> jax.ShapeDtypeStruct: ...
    def explain(self, a: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, b: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, *, config: ElementwiseConfig = ElementwiseConfig(), platform: Platform | None = None) -> Explanation: ...

maximum: _MaximumOperator
"""Return the larger of `a` and `b`.

Quantized arrays that share the result's quantization are compared as stored, and others in float32. Shapes
broadcast as in NumPy. A quantized result takes `config.output`, or else the quantization of `a`.

>>> import jacl, jax.numpy as jnp
>>> jacl.maximum(jnp.array([-7.0, 6.0]), jnp.array(2.0)).tolist()
[2.0, 6.0]
"""

@type_check_only
class _MeanOperator(Operator):
    config_type: type[ReduceConfig]
    @overload
    def __call__(self, x: _Quantized, *, config: ReduceConfig = ReduceConfig()) -> _Quantized:
        """Return the mean along some axes. That of plain integers is truncated towards zero.

        >>> import jacl, jax.numpy as jnp
        >>> x = jacl.QuantizedArray(jnp.array([[1, 2, 6], [10, 20, 30]], jnp.int8), jacl.Quantization(0.5))
        >>> jacl.mean(x, config=jacl.ReduceConfig(axis=1)).values.tolist()
        [3, 20]
        """
    @overload
    def __call__(self, x: PlainArray, *, config: ReduceConfig = ReduceConfig()) -> jax.Array: ...
    @overload
    def validate(self, x: QuantizedArray, *, config: ReduceConfig = ReduceConfig(), out: object = None) -> QuantizedArray: ...
    @overload
    def validate(self, x: PlainArray | jax.ShapeDtypeStruct, *, config: ReduceConfig = ReduceConfig(), out: object = None) -> jax.ShapeDtypeStruct: ...
    def explain(self, x: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, *, config: ReduceConfig = ReduceConfig(), platform: Platform | None = None) -> Explanation: ...

mean: _MeanOperator
"""Return the mean along some axes. That of plain integers is truncated towards zero.

>>> import jacl, jax.numpy as jnp
>>> x = jacl.QuantizedArray(jnp.array([[1, 2, 6], [10, 20, 30]], jnp.int8), jacl.Quantization(0.5))
>>> jacl.mean(x, config=jacl.ReduceConfig(axis=1)).values.tolist()
[3, 20]
"""

@type_check_only
class _MeanStddevNormOperator(Operator):
    config_type: type[MeanStddevNormConfig]
    def __call__(self, x: PlainArray, *, config: MeanStddevNormConfig = MeanStddevNormConfig()) -> jax.Array:
        """Return `(x - mean) / sqrt(variance + epsilon)` along an axis: a layer norm without weights.

        >>> import jacl, jax.numpy as jnp
        >>> jacl.mean_stddev_norm(jnp.array([1.0, 5.0])).round(4).tolist()
        [-1.0, 1.0]
        """
    def validate(self, x: PlainArray | jax.ShapeDtypeStruct, *, config: MeanStddevNormConfig = MeanStddevNormConfig(), out: object = None) -> jax.ShapeDtypeStruct: ...
    def explain(self, x: PlainArray | jax.ShapeDtypeStruct, *, config: MeanStddevNormConfig = MeanStddevNormConfig(), platform: Platform | None = None) -> Explanation: ...

mean_stddev_norm: _MeanStddevNormOperator
"""Return `(x - mean) / sqrt(variance + epsilon)` along an axis: a layer norm without weights.

>>> import jacl, jax.numpy as jnp
>>> jacl.mean_stddev_norm(jnp.array([1.0, 5.0])).round(4).tolist()
[-1.0, 1.0]
"""

@type_check_only
class _MinimumOperator(Operator):
    config_type: type[ElementwiseConfig]
    @overload
    def __call__(self, a: _Quantized, b: PlainArray | QuantizedArray, *, config: ElementwiseConfig = ElementwiseConfig()) -> _Quantized:
        """Return the smaller of `a` and `b`.

        Quantized arrays that share the result's quantization are compared as stored, and others in float32. Shapes
        broadcast as in NumPy. A quantized result takes `config.output`, or else the quantization of `a`.

        >>> import jacl, jax.numpy as jnp
        >>> jacl.minimum(jnp.array([-7.0, 6.0]), jnp.array(2.0)).tolist()
        [-7.0, 2.0]
        """
    @overload
    def __call__(self, a: PlainArray, b: PlainArray | QuantizedArray, *, config: ElementwiseConfig = ElementwiseConfig()) -> jax.Array: ...
    @overload
    def validate(self, a: QuantizedArray, b: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, *, config: ElementwiseConfig = ElementwiseConfig(), out: object = None) -> QuantizedArray: ...
    @overload
    def validate(self, a: PlainArray | jax.ShapeDtypeStruct, b: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, *, config: ElementwiseConfig = ElementwiseConfig(), out: object = None) -> jax.ShapeDtypeStruct: ...
    def explain(self, a: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, b: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, *, config: ElementwiseConfig = ElementwiseConfig(), platform: Platform | None = None) -> Explanation: ...

minimum: _MinimumOperator
"""Return the smaller of `a` and `b`.

Quantized arrays that share the result's quantization are compared as stored, and others in float32. Shapes
broadcast as in NumPy. A quantized result takes `config.output`, or else the quantization of `a`.

>>> import jacl, jax.numpy as jnp
>>> jacl.minimum(jnp.array([-7.0, 6.0]), jnp.array(2.0)).tolist()
[-7.0, 2.0]
"""

@type_check_only
class _MultiplyOperator(Operator):
    config_type: type[MultiplyConfig]
    @overload
    def __call__(self, a: _Quantized, b: PlainArray | QuantizedArray, *, config: MultiplyConfig = MultiplyConfig()) -> _Quantized:
        """Return `a * b * scale`. Shapes broadcast.

        For plain integers `scale` is `2**-n`, which truncates towards zero, or 1/255, which rounds as for pixels.

        >>> import jacl, jax.numpy as jnp
        >>> pixels = jnp.array([255, 100], jnp.uint8)
        >>> jacl.multiply(pixels, pixels, config=jacl.MultiplyConfig(scale=1 / 255)).tolist()
        [255, 39]
        """
    @overload
    def __call__(self, a: PlainArray, b: PlainArray | QuantizedArray, *, config: MultiplyConfig = MultiplyConfig()) -> jax.Array: ...
    @overload
    def validate(self, a: QuantizedArray, b: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, *, config: MultiplyConfig = MultiplyConfig(), out: object = None) -> QuantizedArray: ...
    @overload
    def validate(self, a: PlainArray | jax.ShapeDtypeStruct, b: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, *, config: MultiplyConfig = MultiplyConfig(), out: object = None) -> jax.ShapeDtypeStruct: ...
    def explain(self, a: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, b: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, *, config: MultiplyConfig = MultiplyConfig(), platform: Platform | None = None) -> Explanation: ...

multiply: _MultiplyOperator
"""Return `a * b * scale`. Shapes broadcast.

For plain integers `scale` is `2**-n`, which truncates towards zero, or 1/255, which rounds as for pixels.

>>> import jacl, jax.numpy as jnp
>>> pixels = jnp.array([255, 100], jnp.uint8)
>>> jacl.multiply(pixels, pixels, config=jacl.MultiplyConfig(scale=1 / 255)).tolist()
[255, 39]
"""

@type_check_only
class _NegativeOperator(Operator):
    config_type: type[UnaryConfig]
    @overload
    def __call__(self, x: _Quantized, *, config: UnaryConfig = UnaryConfig()) -> _Quantized:
        """Return `-x`, value by value.

        Quantized values go through a table, in which an undefined result is the zero point. Signed integers wrap.

        >>> import jacl, jax.numpy as jnp
        >>> jacl.negative(jnp.array([-2, 3])).tolist()
        [2, -3]
        """
    @overload
    def __call__(self, x: PlainArray, *, config: UnaryConfig = UnaryConfig()) -> jax.Array: ...
    @overload
    def validate(self, x: QuantizedArray, *, config: UnaryConfig = UnaryConfig(), out: object = None) -> QuantizedArray: ...
    @overload
    def validate(self, x: PlainArray | jax.ShapeDtypeStruct, *, config: UnaryConfig = UnaryConfig(), out: object = None) -> jax.ShapeDtypeStruct: ...
    def explain(self, x: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, *, config: UnaryConfig = UnaryConfig(), platform: Platform | None = None) -> Explanation: ...

negative: _NegativeOperator
"""Return `-x`, value by value.

Quantized values go through a table, in which an undefined result is the zero point. Signed integers wrap.

>>> import jacl, jax.numpy as jnp
>>> jacl.negative(jnp.array([-2, 3])).tolist()
[2, -3]
"""

@type_check_only
class _NonMaxSuppressionOperator(Operator):
    config_type: type[SuppressionConfig]
    def __call__(self, boxes: PlainArray, scores: PlainArray | QuantizedArray, *, config: SuppressionConfig) -> tuple[jax.Array, jax.Array, jax.Array]:
        """Select the best box, drop those that overlap it too much, and repeat. Return `(indices, scores, count)`.

        `boxes` are `[..., N, 4]`, two opposite corners each, and `scores` are `[..., N]`. Soft suppression also multiplies
        the other scores by `exp(-iou**2 / (2 * sigma))`. The first of equal scores wins. Results beyond `count` are zero.

        >>> import jacl, jax.numpy as jnp
        >>> boxes, scores = jnp.float32([[0, 0, 4, 4], [0, 0, 4, 5], [6, 6, 9, 9]]), jnp.float32([0.5, 0.75, 0.25])
        >>> [y.tolist() for y in jacl.non_max_suppression(boxes, scores, config=jacl.SuppressionConfig(max_boxes=3))]
        [[1, 2, 0], [0.75, 0.25, 0.0], 2]
        """
    def validate(self, boxes: PlainArray | jax.ShapeDtypeStruct, scores: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, *, config: SuppressionConfig, out: object = None) -> tuple[jax.ShapeDtypeStruct, jax.ShapeDtypeStruct, jax.ShapeDtypeStruct]: ...
    def explain(self, boxes: PlainArray | jax.ShapeDtypeStruct, scores: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, *, config: SuppressionConfig, platform: Platform | None = None) -> Explanation: ...

non_max_suppression: _NonMaxSuppressionOperator
"""Select the best box, drop those that overlap it too much, and repeat. Return `(indices, scores, count)`.

`boxes` are `[..., N, 4]`, two opposite corners each, and `scores` are `[..., N]`. Soft suppression also multiplies
the other scores by `exp(-iou**2 / (2 * sigma))`. The first of equal scores wins. Results beyond `count` are zero.

>>> import jacl, jax.numpy as jnp
>>> boxes, scores = jnp.float32([[0, 0, 4, 4], [0, 0, 4, 5], [6, 6, 9, 9]]), jnp.float32([0.5, 0.75, 0.25])
>>> [y.tolist() for y in jacl.non_max_suppression(boxes, scores, config=jacl.SuppressionConfig(max_boxes=3))]
[[1, 2, 0], [0.75, 0.25, 0.0], 2]
"""

@type_check_only
class _NormalizeChannelsOperator(Operator):
    config_type: type[NormalizeChannelsConfig]
    @overload
    def __call__(self, x: _Quantized, mean: PlainArray | QuantizedArray, stddev: PlainArray | QuantizedArray, *, config: NormalizeChannelsConfig = NormalizeChannelsConfig()) -> _Quantized:
        """Return `(x - mean) / stddev`, with a value of each vector for each channel.

        Quantized values are computed in float32, and rounded with ties away from zero.

        >>> import jacl, jax.numpy as jnp
        >>> jacl.normalize_channels(jnp.array([[7.0, 8.0]]), jnp.array([1.0, 0.0]), jnp.array([2.0, 4.0])).tolist()
        [[3.0, 2.0]]
        """
    @overload
    def __call__(self, x: PlainArray, mean: PlainArray | QuantizedArray, stddev: PlainArray | QuantizedArray, *, config: NormalizeChannelsConfig = NormalizeChannelsConfig()) -> jax.Array: ...
    @overload
    def validate(self, x: QuantizedArray, mean: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, stddev: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, *, config: NormalizeChannelsConfig = NormalizeChannelsConfig(), out: object = None) -> QuantizedArray: ...
    @overload
    def validate(self, x: PlainArray | jax.ShapeDtypeStruct, mean: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, stddev: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, *, config: NormalizeChannelsConfig = NormalizeChannelsConfig(), out: object = None) -> jax.ShapeDtypeStruct: ...
    def explain(self, x: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, mean: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, stddev: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, *, config: NormalizeChannelsConfig = NormalizeChannelsConfig(), platform: Platform | None = None) -> Explanation: ...

normalize_channels: _NormalizeChannelsOperator
"""Return `(x - mean) / stddev`, with a value of each vector for each channel.

Quantized values are computed in float32, and rounded with ties away from zero.

>>> import jacl, jax.numpy as jnp
>>> jacl.normalize_channels(jnp.array([[7.0, 8.0]]), jnp.array([1.0, 0.0]), jnp.array([2.0, 4.0])).tolist()
[[3.0, 2.0]]
"""

@type_check_only
class _NotEqualOperator(Operator):
    config_type: type[RelationConfig]
    def __call__(self, a: PlainArray | QuantizedArray, b: PlainArray | QuantizedArray, *, config: RelationConfig = RelationConfig()) -> jax.Array:
        """Return `a != b` as bools, for two arrays of one dtype.

        Shapes broadcast as in NumPy. Quantized arrays may have different scales, and are compared by the rule of
        `config.profile`.

        >>> import jacl, jax.numpy as jnp
        >>> a, b = jnp.uint8([0, 2, 3]), jnp.uint8(2)
        >>> jacl.not_equal(a, b).astype(jnp.uint8).tolist()
        [1, 0, 1]
        """
    def validate(self, a: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, b: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, *, config: RelationConfig = RelationConfig(), out: object = None) -> jax.ShapeDtypeStruct: ...
    def explain(self, a: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, b: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, *, config: RelationConfig = RelationConfig(), platform: Platform | None = None) -> Explanation: ...

not_equal: _NotEqualOperator
"""Return `a != b` as bools, for two arrays of one dtype.

Shapes broadcast as in NumPy. Quantized arrays may have different scales, and are compared by the rule of
`config.profile`.

>>> import jacl, jax.numpy as jnp
>>> a, b = jnp.uint8([0, 2, 3]), jnp.uint8(2)
>>> jacl.not_equal(a, b).astype(jnp.uint8).tolist()
[1, 0, 1]
"""

@type_check_only
class _OffsetContributionOperator(Operator):
    config_type: type[OffsetContributionConfig]
    def __call__(self, acc: PlainArray, col_sums: PlainArray | QuantizedArray | None = None, row_sums: PlainArray | QuantizedArray | None = None, *, config: OffsetContributionConfig) -> jax.Array:
        """Turn `acc = a @ b` into `(a + a_offset) @ (b + b_offset)`, wrapping in int32.

        `y[i, j] = acc[i, j] + a_offset * col_sums[j] + b_offset * row_sums[i] + a_offset * b_offset * depth`

        A float32 `acc` holds `scale * (a @ b)`. The three terms are summed in int32, and then multiplied by `scale`.

        `col_sums` are the column sums of `b`: `[N]`, or `[batches..., N]`. `row_sums` are the row sums of `a`:
        `[batches..., M]` for `acc` of shape `[batches..., M, N]`, or `[batches..., D * H]` for
        `[batches..., D, H, N]`. A vector may be None if its offset is 0. To work in place, call this under
        `jax.jit` and donate `acc`.

        >>> import jacl, jax.numpy as jnp
        >>> config = jacl.OffsetContributionConfig(depth=2, a_offset=-128, b_offset=-3)
        >>> acc, col_sums, row_sums = (jnp.array(v, jnp.int32) for v in ([[1035]], [8], [255]))
        >>> jacl.offset_contribution(acc, col_sums, row_sums, config=config).tolist()
        [[14]]
        """
    def validate(self, acc: PlainArray | jax.ShapeDtypeStruct, col_sums: PlainArray | jax.ShapeDtypeStruct | QuantizedArray | None = None, row_sums: PlainArray | jax.ShapeDtypeStruct | QuantizedArray | None = None, *, config: OffsetContributionConfig, out: object = None) -> jax.ShapeDtypeStruct: ...
    def explain(self, acc: PlainArray | jax.ShapeDtypeStruct, col_sums: PlainArray | jax.ShapeDtypeStruct | QuantizedArray | None = None, row_sums: PlainArray | jax.ShapeDtypeStruct | QuantizedArray | None = None, *, config: OffsetContributionConfig, platform: Platform | None = None) -> Explanation: ...

offset_contribution: _OffsetContributionOperator
"""Turn `acc = a @ b` into `(a + a_offset) @ (b + b_offset)`, wrapping in int32.

`y[i, j] = acc[i, j] + a_offset * col_sums[j] + b_offset * row_sums[i] + a_offset * b_offset * depth`

A float32 `acc` holds `scale * (a @ b)`. The three terms are summed in int32, and then multiplied by `scale`.

`col_sums` are the column sums of `b`: `[N]`, or `[batches..., N]`. `row_sums` are the row sums of `a`:
`[batches..., M]` for `acc` of shape `[batches..., M, N]`, or `[batches..., D * H]` for
`[batches..., D, H, N]`. A vector may be None if its offset is 0. To work in place, call this under
`jax.jit` and donate `acc`.

>>> import jacl, jax.numpy as jnp
>>> config = jacl.OffsetContributionConfig(depth=2, a_offset=-128, b_offset=-3)
>>> acc, col_sums, row_sums = (jnp.array(v, jnp.int32) for v in ([[1035]], [8], [255]))
>>> jacl.offset_contribution(acc, col_sums, row_sums, config=config).tolist()
[[14]]
"""

@type_check_only
class _OutputStageOperator(Operator):
    config_type: type[OutputStageConfig]
    def __call__(self, acc: PlainArray, bias: PlainArray | QuantizedArray | None = None, *, config: OutputStageConfig = OutputStageConfig()) -> jax.Array:
        """Add a bias along the channel axis and, for int32 accumulators, rescale them to 8 or 16 bits.

        With `v = acc + bias`, the fixed-point kind shifts `v` left if `shift < 0`, takes
        `(v * multiplier + 2**30) >> 31`, shifts that right with ties away from zero, adds `offset` and clamps.
        The integer kind clamps `((v + offset) * multiplier) >> shift`. The float kind clamps
        `v * scale + offset`, in float32 with ties away from zero. Sums and left shifts wrap in int32.
        To add a float bias in place, call this under `jax.jit` and donate `acc`.

        >>> import jacl, jax.numpy as jnp
        >>> config = jacl.OutputStageConfig(multiplier=2**30, shift=1, dtype=jnp.int8)
        >>> jacl.output_stage(jnp.array([1, 5, -6, 1000], jnp.int32), config=config).tolist()
        [1, 2, -2, 127]
        """
    def validate(self, acc: PlainArray | jax.ShapeDtypeStruct, bias: PlainArray | jax.ShapeDtypeStruct | QuantizedArray | None = None, *, config: OutputStageConfig = OutputStageConfig(), out: object = None) -> jax.ShapeDtypeStruct: ...
    def explain(self, acc: PlainArray | jax.ShapeDtypeStruct, bias: PlainArray | jax.ShapeDtypeStruct | QuantizedArray | None = None, *, config: OutputStageConfig = OutputStageConfig(), platform: Platform | None = None) -> Explanation: ...

output_stage: _OutputStageOperator
"""Add a bias along the channel axis and, for int32 accumulators, rescale them to 8 or 16 bits.

With `v = acc + bias`, the fixed-point kind shifts `v` left if `shift < 0`, takes
`(v * multiplier + 2**30) >> 31`, shifts that right with ties away from zero, adds `offset` and clamps.
The integer kind clamps `((v + offset) * multiplier) >> shift`. The float kind clamps
`v * scale + offset`, in float32 with ties away from zero. Sums and left shifts wrap in int32.
To add a float bias in place, call this under `jax.jit` and donate `acc`.

>>> import jacl, jax.numpy as jnp
>>> config = jacl.OutputStageConfig(multiplier=2**30, shift=1, dtype=jnp.int8)
>>> jacl.output_stage(jnp.array([1, 5, -6, 1000], jnp.int32), config=config).tolist()
[1, 2, -2, 127]
"""

@type_check_only
class _PadOperator(Operator):
    config_type: type[PadConfig]
    @overload
    def __call__(self, x: _Quantized, *, config: PadConfig) -> _Quantized:
        """Pad an array of any dtype and rank, as `numpy.pad` does. A `QuantizedArray` keeps its quantization.

        A mirror reaches once across an axis of length `n`: `n - 1` cells to reflect, `n` for symmetric.

        >>> import jacl, jax.numpy as jnp
        >>> jacl.pad(jnp.array([1, 2, 3]), config=jacl.PadConfig(widths=[(2, 1)], mode="reflect")).tolist()
        [3, 2, 1, 2, 3, 2]
        """
    @overload
    def __call__(self, x: PlainArray, *, config: PadConfig) -> jax.Array: ...
    @overload
    def validate(self, x: QuantizedArray, *, config: PadConfig, out: object = None) -> QuantizedArray: ...
    @overload
    def validate(self, x: PlainArray | jax.ShapeDtypeStruct, *, config: PadConfig, out: object = None) -> jax.ShapeDtypeStruct: ...
    def explain(self, x: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, *, config: PadConfig, platform: Platform | None = None) -> Explanation: ...

pad: _PadOperator
"""Pad an array of any dtype and rank, as `numpy.pad` does. A `QuantizedArray` keeps its quantization.

A mirror reaches once across an axis of length `n`: `n - 1` cells to reflect, `n` for symmetric.

>>> import jacl, jax.numpy as jnp
>>> jacl.pad(jnp.array([1, 2, 3]), config=jacl.PadConfig(widths=[(2, 1)], mode="reflect")).tolist()
[3, 2, 1, 2, 3, 2]
"""

@type_check_only
class _Pool2DOperator(Operator):
    config_type: type[Pool2dConfig]
    @overload
    def __call__(self, x: _Quantized, *, config: Pool2dConfig = Pool2dConfig()) -> _Quantized:
        """Return the maximum, the average or the L2 mean of each window.

        A quantized average is `sum(stored values) / count`, with ties away from zero. With another `output`, the
        result is rescaled in float32 instead, with ties to even. Every window must cover a cell of the image.

        >>> import jacl, jax.numpy as jnp
        >>> config = jacl.Pool2dConfig(window=(1, 3), stride=2, ceil_mode=True)
        >>> jacl.pool2d(jnp.arange(1.0, 7.0).reshape(1, 6, 1), config=config).ravel().tolist()
        [3.0, 5.0, 6.0]
        """
    @overload
    def __call__(self, x: PlainArray, *, config: Pool2dConfig = Pool2dConfig()) -> jax.Array: ...
    @overload
    def validate(self, x: QuantizedArray, *, config: Pool2dConfig = Pool2dConfig(), out: object = None) -> QuantizedArray: ...
    @overload
    def validate(self, x: PlainArray | jax.ShapeDtypeStruct, *, config: Pool2dConfig = Pool2dConfig(), out: object = None) -> jax.ShapeDtypeStruct: ...
    def explain(self, x: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, *, config: Pool2dConfig = Pool2dConfig(), platform: Platform | None = None) -> Explanation: ...

pool2d: _Pool2DOperator
"""Return the maximum, the average or the L2 mean of each window.

A quantized average is `sum(stored values) / count`, with ties away from zero. With another `output`, the
result is rescaled in float32 instead, with ties to even. Every window must cover a cell of the image.

>>> import jacl, jax.numpy as jnp
>>> config = jacl.Pool2dConfig(window=(1, 3), stride=2, ceil_mode=True)
>>> jacl.pool2d(jnp.arange(1.0, 7.0).reshape(1, 6, 1), config=config).ravel().tolist()
[3.0, 5.0, 6.0]
"""

@type_check_only
class _Pool3DOperator(Operator):
    config_type: type[Pool3dConfig]
    @overload
    def __call__(self, x: _Quantized, *, config: Pool3dConfig = Pool3dConfig()) -> _Quantized:
        """Pool a volume as `pool2d` pools an image. `x` has rank 5, or rank 4 without a batch.

        >>> import jacl, jax.numpy as jnp
        >>> jacl.pool3d(jnp.arange(8.0).reshape(2, 2, 2, 1), config=jacl.Pool3dConfig(kind="average")).item()
        3.5
        """
    @overload
    def __call__(self, x: PlainArray, *, config: Pool3dConfig = Pool3dConfig()) -> jax.Array: ...
    @overload
    def validate(self, x: QuantizedArray, *, config: Pool3dConfig = Pool3dConfig(), out: object = None) -> QuantizedArray: ...
    @overload
    def validate(self, x: PlainArray | jax.ShapeDtypeStruct, *, config: Pool3dConfig = Pool3dConfig(), out: object = None) -> jax.ShapeDtypeStruct: ...
    def explain(self, x: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, *, config: Pool3dConfig = Pool3dConfig(), platform: Platform | None = None) -> Explanation: ...

pool3d: _Pool3DOperator
"""Pool a volume as `pool2d` pools an image. `x` has rank 5, or rank 4 without a batch.

>>> import jacl, jax.numpy as jnp
>>> jacl.pool3d(jnp.arange(8.0).reshape(2, 2, 2, 1), config=jacl.Pool3dConfig(kind="average")).item()
3.5
"""

@type_check_only
class _PowerOperator(Operator):
    config_type: type[ElementwiseConfig]
    def __call__(self, a: PlainArray, b: PlainArray | QuantizedArray, *, config: ElementwiseConfig = ElementwiseConfig()) -> jax.Array:
        """Return `a ** b`.

        A negative power of an integer is zero. Shapes broadcast as in NumPy.

        >>> import jacl, jax.numpy as jnp
        >>> jacl.power(jnp.array([-7.0, 6.0]), jnp.array(2.0)).tolist()
        [49.0, 36.0]
        """
    def validate(self, a: PlainArray | jax.ShapeDtypeStruct, b: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, *, config: ElementwiseConfig = ElementwiseConfig(), out: object = None) -> jax.ShapeDtypeStruct: ...
    def explain(self, a: PlainArray | jax.ShapeDtypeStruct, b: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, *, config: ElementwiseConfig = ElementwiseConfig(), platform: Platform | None = None) -> Explanation: ...

power: _PowerOperator
"""Return `a ** b`.

A negative power of an integer is zero. Shapes broadcast as in NumPy.

>>> import jacl, jax.numpy as jnp
>>> jacl.power(jnp.array([-7.0, 6.0]), jnp.array(2.0)).tolist()
[49.0, 36.0]
"""

@type_check_only
class _PreluOperator(Operator):
    config_type: type[ElementwiseConfig]
    @overload
    def __call__(self, a: _Quantized, b: PlainArray | QuantizedArray, *, config: ElementwiseConfig = ElementwiseConfig()) -> _Quantized:
        """Return `a`, or `a * b` where `a` is negative.

        int16 values also take int8 slopes. Shapes broadcast as in NumPy. A quantized result takes `config.output`, or
        else the quantization of `a`.

        >>> import jacl, jax.numpy as jnp
        >>> jacl.prelu(jnp.array([-7.0, 6.0]), jnp.array(2.0)).tolist()
        [-14.0, 6.0]
        """
    @overload
    def __call__(self, a: PlainArray, b: PlainArray | QuantizedArray, *, config: ElementwiseConfig = ElementwiseConfig()) -> jax.Array: ...
    @overload
    def validate(self, a: QuantizedArray, b: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, *, config: ElementwiseConfig = ElementwiseConfig(), out: object = None) -> QuantizedArray: ...
    @overload
    def validate(self, a: PlainArray | jax.ShapeDtypeStruct, b: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, *, config: ElementwiseConfig = ElementwiseConfig(), out: object = None) -> jax.ShapeDtypeStruct: ...
    def explain(self, a: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, b: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, *, config: ElementwiseConfig = ElementwiseConfig(), platform: Platform | None = None) -> Explanation: ...

prelu: _PreluOperator
"""Return `a`, or `a * b` where `a` is negative.

int16 values also take int8 slopes. Shapes broadcast as in NumPy. A quantized result takes `config.output`, or
else the quantization of `a`.

>>> import jacl, jax.numpy as jnp
>>> jacl.prelu(jnp.array([-7.0, 6.0]), jnp.array(2.0)).tolist()
[-14.0, 6.0]
"""

@type_check_only
class _PriorBoxOperator(Operator):
    config_type: type[PriorBoxConfig]
    def __call__(self, x: PlainArray | QuantizedArray, *, config: PriorBoxConfig) -> jax.Array:
        """Return SSD's boxes for each cell of the feature map `x`, whose values do not matter.

        The result is float32 `[2, cells * boxes * 4]`. Its first row holds each box's (left, top, right, bottom) as
        shares of the image, and its second the variances.

        >>> import jacl, jax.numpy as jnp
        >>> jacl.prior_box(jnp.zeros((1, 1, 3)), config=jacl.PriorBoxConfig(image=8, min_sizes=4))[0].tolist()
        [0.25, 0.25, 0.75, 0.75]
        """
    def validate(self, x: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, *, config: PriorBoxConfig, out: object = None) -> jax.ShapeDtypeStruct: ...
    def explain(self, x: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, *, config: PriorBoxConfig, platform: Platform | None = None) -> Explanation: ...

prior_box: _PriorBoxOperator
"""Return SSD's boxes for each cell of the feature map `x`, whose values do not matter.

The result is float32 `[2, cells * boxes * 4]`. Its first row holds each box's (left, top, right, bottom) as
shares of the image, and its second the variances.

>>> import jacl, jax.numpy as jnp
>>> jacl.prior_box(jnp.zeros((1, 1, 3)), config=jacl.PriorBoxConfig(image=8, min_sizes=4))[0].tolist()
[0.25, 0.25, 0.75, 0.75]
"""

@type_check_only
class _QuantizeOperator(Operator):
    config_type: type[QuantizeConfig]
    def __call__(self, x: PlainArray, quantization: Quantization, dtype: DTypeLike, *, config: QuantizeConfig = QuantizeConfig()) -> QuantizedArray:
        """Return `round(x / scale) + zero_point`, saturated to `dtype`, as a `QuantizedArray`.

        LiteRT divides in float32, with ties away from zero. ACL and XNNPACK multiply by the reciprocal, with ties
        to even. `FixedPoint` ties go away from zero. Infinities saturate; NaN gives the zero point. `dtype` is int8,
        uint8, int16, uint16 or int4. Layers take int4 weights, and run them on their int8 kernels.

        >>> import jacl, jax.numpy as jnp
        >>> jacl.quantize(jnp.array([0.3, -1.25, 99.0]), jacl.Quantization(0.5, 1), jnp.int8).values.tolist()
        [2, -1, 127]
        """
    def validate(self, x: PlainArray | jax.ShapeDtypeStruct, quantization: Quantization, dtype: DTypeLike, *, config: QuantizeConfig = QuantizeConfig(), out: object = None) -> QuantizedArray: ...
    def explain(self, x: PlainArray | jax.ShapeDtypeStruct, quantization: Quantization, dtype: DTypeLike, *, config: QuantizeConfig = QuantizeConfig(), platform: Platform | None = None) -> Explanation: ...

quantize: _QuantizeOperator
"""Return `round(x / scale) + zero_point`, saturated to `dtype`, as a `QuantizedArray`.

LiteRT divides in float32, with ties away from zero. ACL and XNNPACK multiply by the reciprocal, with ties
to even. `FixedPoint` ties go away from zero. Infinities saturate; NaN gives the zero point. `dtype` is int8,
uint8, int16, uint16 or int4. Layers take int4 weights, and run them on their int8 kernels.

>>> import jacl, jax.numpy as jnp
>>> jacl.quantize(jnp.array([0.3, -1.25, 99.0]), jacl.Quantization(0.5, 1), jnp.int8).values.tolist()
[2, -1, 127]
"""

@type_check_only
class _RealPartOperator(Operator):
    config_type: type[EmptyConfig]
    def __call__(self, x: PlainArray, *, config: EmptyConfig = EmptyConfig()) -> jax.Array:
        """Return the real part of each complex value.

        >>> import jacl, jax.numpy as jnp
        >>> jacl.real_part(jnp.array([3 + 4j])).tolist()
        [3.0]
        """
    def validate(self, x: PlainArray | jax.ShapeDtypeStruct, *, config: EmptyConfig = EmptyConfig(), out: object = None) -> jax.ShapeDtypeStruct: ...
    def explain(self, x: PlainArray | jax.ShapeDtypeStruct, *, config: EmptyConfig = EmptyConfig(), platform: Platform | None = None) -> Explanation: ...

real_part: _RealPartOperator
"""Return the real part of each complex value.

>>> import jacl, jax.numpy as jnp
>>> jacl.real_part(jnp.array([3 + 4j])).tolist()
[3.0]
"""

@type_check_only
class _ReduceMaxOperator(Operator):
    config_type: type[ReduceConfig]
    @overload
    def __call__(self, x: _Quantized, *, config: ReduceConfig = ReduceConfig()) -> _Quantized:
        """Return the largest value along `config.axis`, or along all axes.

        >>> import jacl, jax.numpy as jnp
        >>> jacl.reduce_max(jnp.array([2, 5, 5, -1])).tolist()
        5
        """
    @overload
    def __call__(self, x: PlainArray, *, config: ReduceConfig = ReduceConfig()) -> jax.Array: ...
    @overload
    def validate(self, x: QuantizedArray, *, config: ReduceConfig = ReduceConfig(), out: object = None) -> QuantizedArray: ...
    @overload
    def validate(self, x: PlainArray | jax.ShapeDtypeStruct, *, config: ReduceConfig = ReduceConfig(), out: object = None) -> jax.ShapeDtypeStruct: ...
    def explain(self, x: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, *, config: ReduceConfig = ReduceConfig(), platform: Platform | None = None) -> Explanation: ...

reduce_max: _ReduceMaxOperator
"""Return the largest value along `config.axis`, or along all axes.

>>> import jacl, jax.numpy as jnp
>>> jacl.reduce_max(jnp.array([2, 5, 5, -1])).tolist()
5
"""

@type_check_only
class _ReduceMinOperator(Operator):
    config_type: type[ReduceConfig]
    @overload
    def __call__(self, x: _Quantized, *, config: ReduceConfig = ReduceConfig()) -> _Quantized:
        """Return the smallest value along `config.axis`, or along all axes.

        >>> import jacl, jax.numpy as jnp
        >>> jacl.reduce_min(jnp.array([2, 5, 5, -1])).tolist()
        -1
        """
    @overload
    def __call__(self, x: PlainArray, *, config: ReduceConfig = ReduceConfig()) -> jax.Array: ...
    @overload
    def validate(self, x: QuantizedArray, *, config: ReduceConfig = ReduceConfig(), out: object = None) -> QuantizedArray: ...
    @overload
    def validate(self, x: PlainArray | jax.ShapeDtypeStruct, *, config: ReduceConfig = ReduceConfig(), out: object = None) -> jax.ShapeDtypeStruct: ...
    def explain(self, x: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, *, config: ReduceConfig = ReduceConfig(), platform: Platform | None = None) -> Explanation: ...

reduce_min: _ReduceMinOperator
"""Return the smallest value along `config.axis`, or along all axes.

>>> import jacl, jax.numpy as jnp
>>> jacl.reduce_min(jnp.array([2, 5, 5, -1])).tolist()
-1
"""

@type_check_only
class _ReduceProdOperator(Operator):
    config_type: type[ReduceConfig]
    @overload
    def __call__(self, x: _Quantized, *, config: ReduceConfig = ReduceConfig()) -> _Quantized:
        """Return the product along `config.axis`, or along all axes.

        Plain integers wrap.

        >>> import jacl, jax.numpy as jnp
        >>> jacl.reduce_prod(jnp.array([2, 5, 5, -1])).tolist()
        -50
        """
    @overload
    def __call__(self, x: PlainArray, *, config: ReduceConfig = ReduceConfig()) -> jax.Array: ...
    @overload
    def validate(self, x: QuantizedArray, *, config: ReduceConfig = ReduceConfig(), out: object = None) -> QuantizedArray: ...
    @overload
    def validate(self, x: PlainArray | jax.ShapeDtypeStruct, *, config: ReduceConfig = ReduceConfig(), out: object = None) -> jax.ShapeDtypeStruct: ...
    def explain(self, x: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, *, config: ReduceConfig = ReduceConfig(), platform: Platform | None = None) -> Explanation: ...

reduce_prod: _ReduceProdOperator
"""Return the product along `config.axis`, or along all axes.

Plain integers wrap.

>>> import jacl, jax.numpy as jnp
>>> jacl.reduce_prod(jnp.array([2, 5, 5, -1])).tolist()
-50
"""

@type_check_only
class _ReduceSumOperator(Operator):
    config_type: type[ReduceConfig]
    @overload
    def __call__(self, x: _Quantized, *, config: ReduceConfig = ReduceConfig()) -> _Quantized:
        """Return the sum along `config.axis`, or along all axes.

        Plain integers wrap.

        >>> import jacl, jax.numpy as jnp
        >>> jacl.reduce_sum(jnp.array([2, 5, 5, -1])).tolist()
        11
        """
    @overload
    def __call__(self, x: PlainArray, *, config: ReduceConfig = ReduceConfig()) -> jax.Array: ...
    @overload
    def validate(self, x: QuantizedArray, *, config: ReduceConfig = ReduceConfig(), out: object = None) -> QuantizedArray: ...
    @overload
    def validate(self, x: PlainArray | jax.ShapeDtypeStruct, *, config: ReduceConfig = ReduceConfig(), out: object = None) -> jax.ShapeDtypeStruct: ...
    def explain(self, x: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, *, config: ReduceConfig = ReduceConfig(), platform: Platform | None = None) -> Explanation: ...

reduce_sum: _ReduceSumOperator
"""Return the sum along `config.axis`, or along all axes.

Plain integers wrap.

>>> import jacl, jax.numpy as jnp
>>> jacl.reduce_sum(jnp.array([2, 5, 5, -1])).tolist()
11
"""

@type_check_only
class _ReduceSumOfSquaresOperator(Operator):
    config_type: type[ReduceConfig]
    def __call__(self, x: PlainArray, *, config: ReduceConfig = ReduceConfig()) -> jax.Array:
        """Return `sum(x * x)` along `config.axis`, or along all axes.

        Plain integers wrap.

        >>> import jacl, jax.numpy as jnp
        >>> jacl.reduce_sum_of_squares(jnp.array([2, 5, 5, -1])).tolist()
        55
        """
    def validate(self, x: PlainArray | jax.ShapeDtypeStruct, *, config: ReduceConfig = ReduceConfig(), out: object = None) -> jax.ShapeDtypeStruct: ...
    def explain(self, x: PlainArray | jax.ShapeDtypeStruct, *, config: ReduceConfig = ReduceConfig(), platform: Platform | None = None) -> Explanation: ...

reduce_sum_of_squares: _ReduceSumOfSquaresOperator
"""Return `sum(x * x)` along `config.axis`, or along all axes.

Plain integers wrap.

>>> import jacl, jax.numpy as jnp
>>> jacl.reduce_sum_of_squares(jnp.array([2, 5, 5, -1])).tolist()
55
"""

@type_check_only
class _ReorderWeightsOperator(Operator):
    config_type: type[ReorderConfig]
    @overload
    def __call__(self, w: _Quantized, *, config: ReorderConfig = ReorderConfig()) -> _Quantized:
        """Put `[outputs, ...]` weights in ACL's blocked format: `y[b, ..., o] = w[b * interleave + o, ...]`.

        Real zero fills the last block. jacl's own kernels do not need this: see `prepare`.

        >>> import jacl, jax.numpy as jnp
        >>> jacl.reorder_weights(jnp.array([[1, 2], [3, 4], [5, 6]])).tolist()
        [[[1, 3, 5, 0], [2, 4, 6, 0]]]
        """
    @overload
    def __call__(self, w: PlainArray, *, config: ReorderConfig = ReorderConfig()) -> jax.Array: ...
    @overload
    def validate(self, w: QuantizedArray, *, config: ReorderConfig = ReorderConfig(), out: object = None) -> QuantizedArray: ...
    @overload
    def validate(self, w: PlainArray | jax.ShapeDtypeStruct, *, config: ReorderConfig = ReorderConfig(), out: object = None) -> jax.ShapeDtypeStruct: ...
    def explain(self, w: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, *, config: ReorderConfig = ReorderConfig(), platform: Platform | None = None) -> Explanation: ...

reorder_weights: _ReorderWeightsOperator
"""Put `[outputs, ...]` weights in ACL's blocked format: `y[b, ..., o] = w[b * interleave + o, ...]`.

Real zero fills the last block. jacl's own kernels do not need this: see `prepare`.

>>> import jacl, jax.numpy as jnp
>>> jacl.reorder_weights(jnp.array([[1, 2], [3, 4], [5, 6]])).tolist()
[[[1, 3, 5, 0], [2, 4, 6, 0]]]
"""

@type_check_only
class _RequantizeOperator(Operator):
    config_type: type[QuantizeConfig]
    def __call__(self, x: PlainArray | QuantizedArray, quantization: Quantization, dtype: DTypeLike, *, config: QuantizeConfig = QuantizeConfig()) -> QuantizedArray:
        """Move a `QuantizedArray` to another quantization and dtype: `(x - x_zero_point) * x_scale / scale + zero_point`.

        `dtype` may also be int32, except for a float array, which is quantized: `round(x / scale) + zero_point`.

        >>> import jacl, jax.numpy as jnp
        >>> x = jacl.QuantizedArray(jnp.array([0, 200], jnp.uint8), jacl.Quantization(0.5, 128))
        >>> jacl.requantize(x, jacl.Quantization(1.0), jnp.int8).values.tolist()
        [-64, 36]
        """
    def validate(self, x: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, quantization: Quantization, dtype: DTypeLike, *, config: QuantizeConfig = QuantizeConfig(), out: object = None) -> QuantizedArray: ...
    def explain(self, x: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, quantization: Quantization, dtype: DTypeLike, *, config: QuantizeConfig = QuantizeConfig(), platform: Platform | None = None) -> Explanation: ...

requantize: _RequantizeOperator
"""Move a `QuantizedArray` to another quantization and dtype: `(x - x_zero_point) * x_scale / scale + zero_point`.

`dtype` may also be int32, except for a float array, which is quantized: `round(x / scale) + zero_point`.

>>> import jacl, jax.numpy as jnp
>>> x = jacl.QuantizedArray(jnp.array([0, 200], jnp.uint8), jacl.Quantization(0.5, 128))
>>> jacl.requantize(x, jacl.Quantization(1.0), jnp.int8).values.tolist()
[-64, 36]
"""

@type_check_only
class _ReshapeOperator(Operator):
    config_type: type[ReshapeConfig]
    @overload
    def __call__(self, x: _Quantized, *, config: ReshapeConfig) -> _Quantized:
        """Give the same values, in row-major order, another shape.

        A per-channel quantization follows its axis, which must come through whole.

        >>> import jacl, jax.numpy as jnp
        >>> jacl.reshape(jnp.arange(6), config=jacl.ReshapeConfig(shape=(-1, 3))).tolist()
        [[0, 1, 2], [3, 4, 5]]
        """
    @overload
    def __call__(self, x: PlainArray, *, config: ReshapeConfig) -> jax.Array: ...
    @overload
    def validate(self, x: QuantizedArray, *, config: ReshapeConfig, out: object = None) -> QuantizedArray: ...
    @overload
    def validate(self, x: PlainArray | jax.ShapeDtypeStruct, *, config: ReshapeConfig, out: object = None) -> jax.ShapeDtypeStruct: ...
    def explain(self, x: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, *, config: ReshapeConfig, platform: Platform | None = None) -> Explanation: ...

reshape: _ReshapeOperator
"""Give the same values, in row-major order, another shape.

A per-channel quantization follows its axis, which must come through whole.

>>> import jacl, jax.numpy as jnp
>>> jacl.reshape(jnp.arange(6), config=jacl.ReshapeConfig(shape=(-1, 3))).tolist()
[[0, 1, 2], [3, 4, 5]]
"""

@type_check_only
class _ResizeOperator(Operator):
    config_type: type[ResizeConfig]
    @overload
    def __call__(self, x: _Quantized, *, config: ResizeConfig) -> _Quantized:
        """Resample an image. Cell `i` lies at `i * ratio`, or at `(i + 0.5) * ratio - 0.5` with half-pixel centres.

        "area" averages the cells up to `ceil(ratio / 2)` from `floor((i + 0.5) * ratio - 0.5)`, truncating integers;
        where no axis shrinks it is "nearest". int32 images take "nearest" only.

        >>> import jacl, jax.numpy as jnp
        >>> jacl.resize(jnp.array([[[0.0], [8.0]]]), config=jacl.ResizeConfig(size=(1, 4))).ravel().tolist()
        [0.0, 4.0, 8.0, 8.0]
        """
    @overload
    def __call__(self, x: PlainArray, *, config: ResizeConfig) -> jax.Array: ...
    @overload
    def validate(self, x: QuantizedArray, *, config: ResizeConfig, out: object = None) -> QuantizedArray: ...
    @overload
    def validate(self, x: PlainArray | jax.ShapeDtypeStruct, *, config: ResizeConfig, out: object = None) -> jax.ShapeDtypeStruct: ...
    def explain(self, x: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, *, config: ResizeConfig, platform: Platform | None = None) -> Explanation: ...

resize: _ResizeOperator
"""Resample an image. Cell `i` lies at `i * ratio`, or at `(i + 0.5) * ratio - 0.5` with half-pixel centres.

"area" averages the cells up to `ceil(ratio / 2)` from `floor((i + 0.5) * ratio - 0.5)`, truncating integers;
where no axis shrinks it is "nearest". int32 images take "nearest" only.

>>> import jacl, jax.numpy as jnp
>>> jacl.resize(jnp.array([[[0.0], [8.0]]]), config=jacl.ResizeConfig(size=(1, 4))).ravel().tolist()
[0.0, 4.0, 8.0, 8.0]
"""

@type_check_only
class _ReverseOperator(Operator):
    config_type: type[ReverseConfig]
    @overload
    def __call__(self, x: _Quantized, *, config: ReverseConfig = ReverseConfig()) -> _Quantized:
        """Reverse the order of the values along some axes.

        >>> import jacl, jax.numpy as jnp
        >>> jacl.reverse(jnp.array([[1, 2], [3, 4]]), config=jacl.ReverseConfig(axis=1)).tolist()
        [[2, 1], [4, 3]]
        """
    @overload
    def __call__(self, x: PlainArray, *, config: ReverseConfig = ReverseConfig()) -> jax.Array: ...
    @overload
    def validate(self, x: QuantizedArray, *, config: ReverseConfig = ReverseConfig(), out: object = None) -> QuantizedArray: ...
    @overload
    def validate(self, x: PlainArray | jax.ShapeDtypeStruct, *, config: ReverseConfig = ReverseConfig(), out: object = None) -> jax.ShapeDtypeStruct: ...
    def explain(self, x: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, *, config: ReverseConfig = ReverseConfig(), platform: Platform | None = None) -> Explanation: ...

reverse: _ReverseOperator
"""Reverse the order of the values along some axes.

>>> import jacl, jax.numpy as jnp
>>> jacl.reverse(jnp.array([[1, 2], [3, 4]]), config=jacl.ReverseConfig(axis=1)).tolist()
[[2, 1], [4, 3]]
"""

@type_check_only
class _RnnOperator(Operator):
    config_type: type[RnnConfig]
    def __call__(self, x: PlainArray, w: PlainArray | QuantizedArray, recurrent: PlainArray | QuantizedArray, state: PlainArray | QuantizedArray, bias: PlainArray | QuantizedArray | None = None, *, config: RnnConfig = RnnConfig()) -> tuple[jax.Array, jax.Array]:
        """Run `state = f(x @ w.T + state @ recurrent.T + bias)` over `[batch, time, inputs]`, or once on `[batch, inputs]`.

        Returns the state after each step, and the last one. float32 values may have int8 weights, which is dynamic-range
        arithmetic, as in LiteRT.

        >>> import jacl, jax.numpy as jnp
        >>> one, config = jnp.ones((1, 1)), jacl.RnnConfig(activation="relu")
        >>> jacl.rnn(jnp.ones((1, 3, 1)), one, 2 * one, 0 * one, config=config)[0].ravel().tolist()
        [1.0, 3.0, 7.0]
        """
    def validate(self, x: PlainArray | jax.ShapeDtypeStruct, w: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, recurrent: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, state: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, bias: PlainArray | jax.ShapeDtypeStruct | QuantizedArray | None = None, *, config: RnnConfig = RnnConfig(), out: object = None) -> tuple[jax.ShapeDtypeStruct, jax.ShapeDtypeStruct]: ...
    def explain(self, x: PlainArray | jax.ShapeDtypeStruct, w: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, recurrent: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, state: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, bias: PlainArray | jax.ShapeDtypeStruct | QuantizedArray | None = None, *, config: RnnConfig = RnnConfig(), platform: Platform | None = None) -> Explanation: ...

rnn: _RnnOperator
"""Run `state = f(x @ w.T + state @ recurrent.T + bias)` over `[batch, time, inputs]`, or once on `[batch, inputs]`.

Returns the state after each step, and the last one. float32 values may have int8 weights, which is dynamic-range
arithmetic, as in LiteRT.

>>> import jacl, jax.numpy as jnp
>>> one, config = jnp.ones((1, 1)), jacl.RnnConfig(activation="relu")
>>> jacl.rnn(jnp.ones((1, 3, 1)), one, 2 * one, 0 * one, config=config)[0].ravel().tolist()
[1.0, 3.0, 7.0]
"""

@type_check_only
class _RoiAlignOperator(Operator):
    config_type: type[RoiAlignConfig]
    @overload
    def __call__(self, x: _Quantized, rois: PlainArray | QuantizedArray, *, config: RoiAlignConfig) -> _Quantized:
        """Cut each region into bins, and average bilinear samples in each. Samples beyond the last cell read that cell.

        A row of `rois` is (image, left, top, right, bottom), as floats or uint16. Quantized ones keep the image's index
        as its stored value. An index beyond the batch means the nearest image.

        >>> import jacl, jax.numpy as jnp
        >>> x, rois = jnp.arange(9.0).reshape(1, 3, 3, 1), jnp.array([[0.0, 0, 0, 2, 2]])
        >>> jacl.roi_align(x, rois, config=jacl.RoiAlignConfig(size=1)).item()
        4.0
        """
    @overload
    def __call__(self, x: PlainArray, rois: PlainArray | QuantizedArray, *, config: RoiAlignConfig) -> jax.Array: ...
    @overload
    def validate(self, x: QuantizedArray, rois: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, *, config: RoiAlignConfig, out: object = None) -> QuantizedArray: ...
    @overload
    def validate(self, x: PlainArray | jax.ShapeDtypeStruct, rois: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, *, config: RoiAlignConfig, out: object = None) -> jax.ShapeDtypeStruct: ...
    def explain(self, x: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, rois: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, *, config: RoiAlignConfig, platform: Platform | None = None) -> Explanation: ...

roi_align: _RoiAlignOperator
"""Cut each region into bins, and average bilinear samples in each. Samples beyond the last cell read that cell.

A row of `rois` is (image, left, top, right, bottom), as floats or uint16. Quantized ones keep the image's index
as its stored value. An index beyond the batch means the nearest image.

>>> import jacl, jax.numpy as jnp
>>> x, rois = jnp.arange(9.0).reshape(1, 3, 3, 1), jnp.array([[0.0, 0, 0, 2, 2]])
>>> jacl.roi_align(x, rois, config=jacl.RoiAlignConfig(size=1)).item()
4.0
"""

@type_check_only
class _RoiPoolOperator(Operator):
    config_type: type[RoiPoolConfig]
    @overload
    def __call__(self, x: _Quantized, rois: PlainArray | QuantizedArray, *, config: RoiPoolConfig) -> _Quantized:
        """Round each region to whole cells, cut it into bins, and take the maximum of each. An empty bin gives real zero.

        A row of `rois` is (image, left, top, right, bottom), as floats or uint16.

        >>> import jacl, jax.numpy as jnp
        >>> x, rois = jnp.arange(9.0).reshape(1, 3, 3, 1), jnp.array([[0, 0, 0, 2, 2]], jnp.uint16)
        >>> jacl.roi_pool(x, rois, config=jacl.RoiPoolConfig(size=1)).item()
        4.0
        """
    @overload
    def __call__(self, x: PlainArray, rois: PlainArray | QuantizedArray, *, config: RoiPoolConfig) -> jax.Array: ...
    @overload
    def validate(self, x: QuantizedArray, rois: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, *, config: RoiPoolConfig, out: object = None) -> QuantizedArray: ...
    @overload
    def validate(self, x: PlainArray | jax.ShapeDtypeStruct, rois: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, *, config: RoiPoolConfig, out: object = None) -> jax.ShapeDtypeStruct: ...
    def explain(self, x: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, rois: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, *, config: RoiPoolConfig, platform: Platform | None = None) -> Explanation: ...

roi_pool: _RoiPoolOperator
"""Round each region to whole cells, cut it into bins, and take the maximum of each. An empty bin gives real zero.

A row of `rois` is (image, left, top, right, bottom), as floats or uint16.

>>> import jacl, jax.numpy as jnp
>>> x, rois = jnp.arange(9.0).reshape(1, 3, 3, 1), jnp.array([[0, 0, 0, 2, 2]], jnp.uint16)
>>> jacl.roi_pool(x, rois, config=jacl.RoiPoolConfig(size=1)).item()
4.0
"""

@type_check_only
class _RoundOperator(Operator):
    config_type: type[UnaryConfig]
    @overload
    def __call__(self, x: _Quantized, *, config: UnaryConfig = UnaryConfig()) -> _Quantized:
        """Return the nearest whole number, with ties to even, value by value.

        Quantized values go through a table, in which an undefined result is the zero point.

        >>> import jacl, jax.numpy as jnp
        >>> jacl.round(jnp.array([0.5, 1.5])).tolist()
        [0.0, 2.0]
        """
    @overload
    def __call__(self, x: PlainArray, *, config: UnaryConfig = UnaryConfig()) -> jax.Array: ...
    @overload
    def validate(self, x: QuantizedArray, *, config: UnaryConfig = UnaryConfig(), out: object = None) -> QuantizedArray: ...
    @overload
    def validate(self, x: PlainArray | jax.ShapeDtypeStruct, *, config: UnaryConfig = UnaryConfig(), out: object = None) -> jax.ShapeDtypeStruct: ...
    def explain(self, x: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, *, config: UnaryConfig = UnaryConfig(), platform: Platform | None = None) -> Explanation: ...

round: _RoundOperator
"""Return the nearest whole number, with ties to even, value by value.

Quantized values go through a table, in which an undefined result is the zero point.

>>> import jacl, jax.numpy as jnp
>>> jacl.round(jnp.array([0.5, 1.5])).tolist()
[0.0, 2.0]
"""

@type_check_only
class _RsqrtOperator(Operator):
    config_type: type[UnaryConfig]
    @overload
    def __call__(self, x: _Quantized, *, config: UnaryConfig = UnaryConfig()) -> _Quantized:
        """Return `x ** -0.5`, value by value.

        Quantized values go through a table, in which an undefined result is the zero point.

        >>> import jacl, jax.numpy as jnp
        >>> jacl.rsqrt(jnp.array([float('inf')])).tolist()
        [0.0]
        """
    @overload
    def __call__(self, x: PlainArray, *, config: UnaryConfig = UnaryConfig()) -> jax.Array: ...
    @overload
    def validate(self, x: QuantizedArray, *, config: UnaryConfig = UnaryConfig(), out: object = None) -> QuantizedArray: ...
    @overload
    def validate(self, x: PlainArray | jax.ShapeDtypeStruct, *, config: UnaryConfig = UnaryConfig(), out: object = None) -> jax.ShapeDtypeStruct: ...
    def explain(self, x: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, *, config: UnaryConfig = UnaryConfig(), platform: Platform | None = None) -> Explanation: ...

rsqrt: _RsqrtOperator
"""Return `x ** -0.5`, value by value.

Quantized values go through a table, in which an undefined result is the zero point.

>>> import jacl, jax.numpy as jnp
>>> jacl.rsqrt(jnp.array([float('inf')])).tolist()
[0.0]
"""

@type_check_only
class _ScatterNdOperator(Operator):
    config_type: type[ScatterConfig]
    @overload
    def __call__(self, x: _Quantized, indices: PlainArray | QuantizedArray, updates: PlainArray | QuantizedArray, *, config: ScatterConfig = ScatterConfig()) -> _Quantized:
        """Write slices at the coordinates that the last axis of `indices` holds: `y[*indices[i...]] = updates[i...]`.

        The rest of `y` is `x`. A coordinate outside its axis, a negative one too, drops its update. Of updates that replace
        the same slice, the last stays. The other kinds reduce `x` and all the updates of a place, as a segment sum does.

        >>> import jacl, jax.numpy as jnp
        >>> x, segments, values = jnp.zeros(3), jnp.array([[0], [2], [0]]), jnp.array([1.0, 2.0, 4.0])
        >>> jacl.scatter_nd(x, segments, values, config=jacl.ScatterConfig(kind="sum")).tolist()
        [5.0, 0.0, 2.0]
        """
    @overload
    def __call__(self, x: PlainArray, indices: PlainArray | QuantizedArray, updates: PlainArray | QuantizedArray, *, config: ScatterConfig = ScatterConfig()) -> jax.Array: ...
    @overload
    def validate(self, x: QuantizedArray, indices: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, updates: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, *, config: ScatterConfig = ScatterConfig(), out: object = None) -> QuantizedArray: ...
    @overload
    def validate(self, x: PlainArray | jax.ShapeDtypeStruct, indices: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, updates: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, *, config: ScatterConfig = ScatterConfig(), out: object = None) -> jax.ShapeDtypeStruct: ...
    def explain(self, x: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, indices: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, updates: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, *, config: ScatterConfig = ScatterConfig(), platform: Platform | None = None) -> Explanation: ...

scatter_nd: _ScatterNdOperator
"""Write slices at the coordinates that the last axis of `indices` holds: `y[*indices[i...]] = updates[i...]`.

The rest of `y` is `x`. A coordinate outside its axis, a negative one too, drops its update. Of updates that replace
the same slice, the last stays. The other kinds reduce `x` and all the updates of a place, as a segment sum does.

>>> import jacl, jax.numpy as jnp
>>> x, segments, values = jnp.zeros(3), jnp.array([[0], [2], [0]]), jnp.array([1.0, 2.0, 4.0])
>>> jacl.scatter_nd(x, segments, values, config=jacl.ScatterConfig(kind="sum")).tolist()
[5.0, 0.0, 2.0]
"""

@type_check_only
class _SelectOperator(Operator):
    config_type: type[EmptyConfig]
    @overload
    def __call__(self, condition: PlainArray | QuantizedArray, a: _Quantized, b: PlainArray | QuantizedArray, *, config: EmptyConfig = EmptyConfig()) -> _Quantized:
        """Return `a` where the bool or uint8 `condition` is not zero, and `b` elsewhere. Shapes broadcast as in NumPy.

        `a` and `b` share their dtype and their quantization.

        >>> import jacl, jax.numpy as jnp
        >>> jacl.select(jnp.array([True, False]), jnp.array([1, 2]), jnp.array(9)).tolist()
        [1, 9]
        """
    @overload
    def __call__(self, condition: PlainArray | QuantizedArray, a: PlainArray, b: PlainArray | QuantizedArray, *, config: EmptyConfig = EmptyConfig()) -> jax.Array: ...
    @overload
    def validate(self, condition: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, a: QuantizedArray, b: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, *, config: EmptyConfig = EmptyConfig(), out: object = None) -> QuantizedArray: ...
    @overload
    def validate(self, condition: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, a: PlainArray | jax.ShapeDtypeStruct, b: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, *, config: EmptyConfig = EmptyConfig(), out: object = None) -> jax.ShapeDtypeStruct: ...
    def explain(self, condition: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, a: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, b: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, *, config: EmptyConfig = EmptyConfig(), platform: Platform | None = None) -> Explanation: ...

select: _SelectOperator
"""Return `a` where the bool or uint8 `condition` is not zero, and `b` elsewhere. Shapes broadcast as in NumPy.

`a` and `b` share their dtype and their quantization.

>>> import jacl, jax.numpy as jnp
>>> jacl.select(jnp.array([True, False]), jnp.array([1, 2]), jnp.array(9)).tolist()
[1, 9]
"""

@type_check_only
class _ShiftLeftOperator(Operator):
    config_type: type[EmptyConfig]
    def __call__(self, a: PlainArray, b: PlainArray | QuantizedArray, *, config: EmptyConfig = EmptyConfig()) -> jax.Array:
        """Return `a << b`, wrapping. `b` is clamped to the dtype's bits, less one. Shapes broadcast as in NumPy.

        >>> import jacl, jax.numpy as jnp
        >>> jacl.shift_left(jnp.uint8([3, 129]), jnp.uint8(1)).tolist()
        [6, 2]
        """
    def validate(self, a: PlainArray | jax.ShapeDtypeStruct, b: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, *, config: EmptyConfig = EmptyConfig(), out: object = None) -> jax.ShapeDtypeStruct: ...
    def explain(self, a: PlainArray | jax.ShapeDtypeStruct, b: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, *, config: EmptyConfig = EmptyConfig(), platform: Platform | None = None) -> Explanation: ...

shift_left: _ShiftLeftOperator
"""Return `a << b`, wrapping. `b` is clamped to the dtype's bits, less one. Shapes broadcast as in NumPy.

>>> import jacl, jax.numpy as jnp
>>> jacl.shift_left(jnp.uint8([3, 129]), jnp.uint8(1)).tolist()
[6, 2]
"""

@type_check_only
class _ShiftRightOperator(Operator):
    config_type: type[EmptyConfig]
    def __call__(self, a: PlainArray, b: PlainArray | QuantizedArray, *, config: EmptyConfig = EmptyConfig()) -> jax.Array:
        """Return `a >> b`, which keeps the sign. `b` is clamped to the dtype's bits, less one. Shapes broadcast.

        >>> import jacl, jax.numpy as jnp
        >>> jacl.shift_right(jnp.array([-7, 7]), jnp.array([1, 99])).tolist()
        [-4, 0]
        """
    def validate(self, a: PlainArray | jax.ShapeDtypeStruct, b: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, *, config: EmptyConfig = EmptyConfig(), out: object = None) -> jax.ShapeDtypeStruct: ...
    def explain(self, a: PlainArray | jax.ShapeDtypeStruct, b: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, *, config: EmptyConfig = EmptyConfig(), platform: Platform | None = None) -> Explanation: ...

shift_right: _ShiftRightOperator
"""Return `a >> b`, which keeps the sign. `b` is clamped to the dtype's bits, less one. Shapes broadcast.

>>> import jacl, jax.numpy as jnp
>>> jacl.shift_right(jnp.array([-7, 7]), jnp.array([1, 99])).tolist()
[-4, 0]
"""

@type_check_only
class _SignOperator(Operator):
    config_type: type[EmptyConfig]
    def __call__(self, x: PlainArray, *, config: EmptyConfig = EmptyConfig()) -> jax.Array:
        """Return 1 where `x > 0`, -1 where `x < 0`, and 0 elsewhere, which includes NaN.

        >>> import jacl, jax.numpy as jnp
        >>> jacl.sign(jnp.array([-2.5, 0.0, 7.0])).tolist()
        [-1.0, 0.0, 1.0]
        """
    def validate(self, x: PlainArray | jax.ShapeDtypeStruct, *, config: EmptyConfig = EmptyConfig(), out: object = None) -> jax.ShapeDtypeStruct: ...
    def explain(self, x: PlainArray | jax.ShapeDtypeStruct, *, config: EmptyConfig = EmptyConfig(), platform: Platform | None = None) -> Explanation: ...

sign: _SignOperator
"""Return 1 where `x > 0`, -1 where `x < 0`, and 0 elsewhere, which includes NaN.

>>> import jacl, jax.numpy as jnp
>>> jacl.sign(jnp.array([-2.5, 0.0, 7.0])).tolist()
[-1.0, 0.0, 1.0]
"""

@type_check_only
class _SinOperator(Operator):
    config_type: type[UnaryConfig]
    @overload
    def __call__(self, x: _Quantized, *, config: UnaryConfig = UnaryConfig()) -> _Quantized:
        """Return the sine of `x` in radians, value by value.

        Quantized values go through a table, in which an undefined result is the zero point.

        >>> import jacl, jax.numpy as jnp
        >>> jacl.sin(jnp.array([0.0])).tolist()
        [0.0]
        """
    @overload
    def __call__(self, x: PlainArray, *, config: UnaryConfig = UnaryConfig()) -> jax.Array: ...
    @overload
    def validate(self, x: QuantizedArray, *, config: UnaryConfig = UnaryConfig(), out: object = None) -> QuantizedArray: ...
    @overload
    def validate(self, x: PlainArray | jax.ShapeDtypeStruct, *, config: UnaryConfig = UnaryConfig(), out: object = None) -> jax.ShapeDtypeStruct: ...
    def explain(self, x: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, *, config: UnaryConfig = UnaryConfig(), platform: Platform | None = None) -> Explanation: ...

sin: _SinOperator
"""Return the sine of `x` in radians, value by value.

Quantized values go through a table, in which an undefined result is the zero point.

>>> import jacl, jax.numpy as jnp
>>> jacl.sin(jnp.array([0.0])).tolist()
[0.0]
"""

@type_check_only
class _SoftmaxOperator(Operator):
    config_type: type[SoftmaxConfig]
    @overload
    def __call__(self, x: _Quantized, *, config: SoftmaxConfig = SoftmaxConfig()) -> _Quantized:
        """Return `exp(beta * x) / sum(exp(beta * x))` along an axis.

        An 8-bit result has scale 1/256, and the dtype's smallest value as its zero point. An int16 result has
        scale 1/32768 and zero point 0.

        >>> import jacl, jax.numpy as jnp
        >>> x = jacl.QuantizedArray(jnp.array([0, 0, 11], jnp.uint8), jacl.Quantization(0.063))
        >>> jacl.softmax(x).values.tolist()
        [64, 64, 128]
        """
    @overload
    def __call__(self, x: PlainArray, *, config: SoftmaxConfig = SoftmaxConfig()) -> jax.Array: ...
    @overload
    def validate(self, x: QuantizedArray, *, config: SoftmaxConfig = SoftmaxConfig(), out: object = None) -> QuantizedArray: ...
    @overload
    def validate(self, x: PlainArray | jax.ShapeDtypeStruct, *, config: SoftmaxConfig = SoftmaxConfig(), out: object = None) -> jax.ShapeDtypeStruct: ...
    def explain(self, x: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, *, config: SoftmaxConfig = SoftmaxConfig(), platform: Platform | None = None) -> Explanation: ...

softmax: _SoftmaxOperator
"""Return `exp(beta * x) / sum(exp(beta * x))` along an axis.

An 8-bit result has scale 1/256, and the dtype's smallest value as its zero point. An int16 result has
scale 1/32768 and zero point 0.

>>> import jacl, jax.numpy as jnp
>>> x = jacl.QuantizedArray(jnp.array([0, 0, 11], jnp.uint8), jacl.Quantization(0.063))
>>> jacl.softmax(x).values.tolist()
[64, 64, 128]
"""

@type_check_only
class _SpaceToBatchOperator(Operator):
    config_type: type[BatchBlockConfig]
    @overload
    def __call__(self, x: _Quantized, *, config: BatchBlockConfig) -> _Quantized:
        """Pad a batch with real zero, and make an image of each position in a block.

        `y[(r * columns + c) * N + n, i, j] = padded[n, i * rows + r, j * columns + c]`

        >>> import jacl, jax.numpy as jnp
        >>> y = jacl.space_to_batch(jnp.arange(4).reshape(1, 1, 4, 1), config=jacl.BatchBlockConfig(block=(1, 2)))
        >>> y[:, 0, :, 0].tolist()
        [[0, 2], [1, 3]]
        """
    @overload
    def __call__(self, x: PlainArray, *, config: BatchBlockConfig) -> jax.Array: ...
    @overload
    def validate(self, x: QuantizedArray, *, config: BatchBlockConfig, out: object = None) -> QuantizedArray: ...
    @overload
    def validate(self, x: PlainArray | jax.ShapeDtypeStruct, *, config: BatchBlockConfig, out: object = None) -> jax.ShapeDtypeStruct: ...
    def explain(self, x: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, *, config: BatchBlockConfig, platform: Platform | None = None) -> Explanation: ...

space_to_batch: _SpaceToBatchOperator
"""Pad a batch with real zero, and make an image of each position in a block.

`y[(r * columns + c) * N + n, i, j] = padded[n, i * rows + r, j * columns + c]`

>>> import jacl, jax.numpy as jnp
>>> y = jacl.space_to_batch(jnp.arange(4).reshape(1, 1, 4, 1), config=jacl.BatchBlockConfig(block=(1, 2)))
>>> y[:, 0, :, 0].tolist()
[[0, 2], [1, 3]]
"""

@type_check_only
class _SpaceToDepthOperator(Operator):
    config_type: type[BlockConfig]
    @overload
    def __call__(self, x: _Quantized, *, config: BlockConfig) -> _Quantized:
        """Move each block into the channels: `y[i, j, (r * columns + c) * C + k] = x[i * rows + r, j * columns + c, k]`.

        >>> import jacl, jax.numpy as jnp
        >>> jacl.space_to_depth(jnp.arange(4).reshape(2, 2, 1), config=jacl.BlockConfig(block=2)).tolist()
        [[[0, 1, 2, 3]]]
        """
    @overload
    def __call__(self, x: PlainArray, *, config: BlockConfig) -> jax.Array: ...
    @overload
    def validate(self, x: QuantizedArray, *, config: BlockConfig, out: object = None) -> QuantizedArray: ...
    @overload
    def validate(self, x: PlainArray | jax.ShapeDtypeStruct, *, config: BlockConfig, out: object = None) -> jax.ShapeDtypeStruct: ...
    def explain(self, x: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, *, config: BlockConfig, platform: Platform | None = None) -> Explanation: ...

space_to_depth: _SpaceToDepthOperator
"""Move each block into the channels: `y[i, j, (r * columns + c) * C + k] = x[i * rows + r, j * columns + c, k]`.

>>> import jacl, jax.numpy as jnp
>>> jacl.space_to_depth(jnp.arange(4).reshape(2, 2, 1), config=jacl.BlockConfig(block=2)).tolist()
[[[0, 1, 2, 3]]]
"""

@type_check_only
class _SplitOperator(Operator):
    config_type: type[SplitConfig]
    @overload
    def __call__(self, x: _Quantized, *, config: SplitConfig) -> tuple[_Quantized, ...]:
        """Cut an array along an axis, and return a tuple of the parts.

        >>> import jacl, jax.numpy as jnp
        >>> [part.tolist() for part in jacl.split(jnp.arange(3), config=jacl.SplitConfig(sections=(1, -1)))]
        [[0], [1, 2]]
        """
    @overload
    def __call__(self, x: PlainArray, *, config: SplitConfig) -> tuple[jax.Array, ...]: ...
    @overload
    def validate(self, x: QuantizedArray, *, config: SplitConfig, out: object = None) -> tuple[QuantizedArray, ...]: ...
    @overload
    def validate(self, x: PlainArray | jax.ShapeDtypeStruct, *, config: SplitConfig, out: object = None) -> tuple[jax.ShapeDtypeStruct, ...]: ...
    def explain(self, x: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, *, config: SplitConfig, platform: Platform | None = None) -> Explanation: ...

split: _SplitOperator
"""Cut an array along an axis, and return a tuple of the parts.

>>> import jacl, jax.numpy as jnp
>>> [part.tolist() for part in jacl.split(jnp.arange(3), config=jacl.SplitConfig(sections=(1, -1)))]
[[0], [1, 2]]
"""

@type_check_only
class _SqrtOperator(Operator):
    config_type: type[UnaryConfig]
    @overload
    def __call__(self, x: _Quantized, *, config: UnaryConfig = UnaryConfig()) -> _Quantized:
        """Return `x ** 0.5`, value by value.

        Quantized values go through a table, in which an undefined result is the zero point.

        >>> import jacl, jax.numpy as jnp
        >>> jacl.sqrt(jnp.array([4.0])).tolist()
        [2.0]
        """
    @overload
    def __call__(self, x: PlainArray, *, config: UnaryConfig = UnaryConfig()) -> jax.Array: ...
    @overload
    def validate(self, x: QuantizedArray, *, config: UnaryConfig = UnaryConfig(), out: object = None) -> QuantizedArray: ...
    @overload
    def validate(self, x: PlainArray | jax.ShapeDtypeStruct, *, config: UnaryConfig = UnaryConfig(), out: object = None) -> jax.ShapeDtypeStruct: ...
    def explain(self, x: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, *, config: UnaryConfig = UnaryConfig(), platform: Platform | None = None) -> Explanation: ...

sqrt: _SqrtOperator
"""Return `x ** 0.5`, value by value.

Quantized values go through a table, in which an undefined result is the zero point.

>>> import jacl, jax.numpy as jnp
>>> jacl.sqrt(jnp.array([4.0])).tolist()
[2.0]
"""

@type_check_only
class _SquaredDifferenceOperator(Operator):
    config_type: type[ElementwiseConfig]
    @overload
    def __call__(self, a: _Quantized, b: PlainArray | QuantizedArray, *, config: ElementwiseConfig = ElementwiseConfig()) -> _Quantized:
        """Return `(a - b) ** 2`.

        Shapes broadcast as in NumPy. A quantized result takes `config.output`, or else the quantization of `a`.

        >>> import jacl, jax.numpy as jnp
        >>> jacl.squared_difference(jnp.array([-7.0, 6.0]), jnp.array(2.0)).tolist()
        [81.0, 16.0]
        """
    @overload
    def __call__(self, a: PlainArray, b: PlainArray | QuantizedArray, *, config: ElementwiseConfig = ElementwiseConfig()) -> jax.Array: ...
    @overload
    def validate(self, a: QuantizedArray, b: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, *, config: ElementwiseConfig = ElementwiseConfig(), out: object = None) -> QuantizedArray: ...
    @overload
    def validate(self, a: PlainArray | jax.ShapeDtypeStruct, b: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, *, config: ElementwiseConfig = ElementwiseConfig(), out: object = None) -> jax.ShapeDtypeStruct: ...
    def explain(self, a: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, b: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, *, config: ElementwiseConfig = ElementwiseConfig(), platform: Platform | None = None) -> Explanation: ...

squared_difference: _SquaredDifferenceOperator
"""Return `(a - b) ** 2`.

Shapes broadcast as in NumPy. A quantized result takes `config.output`, or else the quantization of `a`.

>>> import jacl, jax.numpy as jnp
>>> jacl.squared_difference(jnp.array([-7.0, 6.0]), jnp.array(2.0)).tolist()
[81.0, 16.0]
"""

@type_check_only
class _StackOperator(Operator):
    config_type: type[ConcatenateConfig]
    @overload
    def __call__(self, arrays: Sequence[_Quantized], *, config: ConcatenateConfig = ConcatenateConfig()) -> _Quantized:
        """Join a list of arrays of one shape and dtype along a new axis.

        An array whose quantization differs from that of the result is requantized.

        >>> import jacl, jax.numpy as jnp
        >>> jacl.stack([jnp.array([1, 2]), jnp.array([3, 4])], config=jacl.ConcatenateConfig(axis=1)).tolist()
        [[1, 3], [2, 4]]
        """
    @overload
    def __call__(self, arrays: Sequence[PlainArray], *, config: ConcatenateConfig = ConcatenateConfig()) -> jax.Array: ...
    @overload
    def __call__(self, arrays: Sequence[PlainArray | QuantizedArray], *, config: ConcatenateConfig = ConcatenateConfig()) -> QuantizedArray | jax.Array: ...
    @overload
    def validate(self, arrays: Sequence[QuantizedArray], *, config: ConcatenateConfig = ConcatenateConfig(), out: object = None) -> QuantizedArray: ...
    @overload
    def validate(self, arrays: Sequence[PlainArray | jax.ShapeDtypeStruct], *, config: ConcatenateConfig = ConcatenateConfig(), out: object = None) -> jax.ShapeDtypeStruct: ...
    @overload
    def validate(self, arrays: Sequence[PlainArray | jax.ShapeDtypeStruct | QuantizedArray], *, config: ConcatenateConfig = ConcatenateConfig(), out: object = None) -> QuantizedArray | jax.ShapeDtypeStruct: ...
    def explain(self, arrays: Sequence[PlainArray | jax.ShapeDtypeStruct | QuantizedArray], *, config: ConcatenateConfig = ConcatenateConfig(), platform: Platform | None = None) -> Explanation: ...

stack: _StackOperator
"""Join a list of arrays of one shape and dtype along a new axis.

An array whose quantization differs from that of the result is requantized.

>>> import jacl, jax.numpy as jnp
>>> jacl.stack([jnp.array([1, 2]), jnp.array([3, 4])], config=jacl.ConcatenateConfig(axis=1)).tolist()
[[1, 3], [2, 4]]
"""

@type_check_only
class _StridedSliceOperator(Operator):
    config_type: type[SliceConfig]
    @overload
    def __call__(self, x: _Quantized, *, config: SliceConfig = SliceConfig()) -> _Quantized:
        """Return `x[start:stop:stride, ...]`, as Python slices. Ends beyond an axis are clipped.

        >>> import jacl, jax.numpy as jnp
        >>> config = jacl.SliceConfig(starts=(1, None), strides=(1, -2), squeeze=0)
        >>> jacl.strided_slice(jnp.arange(8).reshape(2, 4), config=config).tolist()
        [7, 5]
        """
    @overload
    def __call__(self, x: PlainArray, *, config: SliceConfig = SliceConfig()) -> jax.Array: ...
    @overload
    def validate(self, x: QuantizedArray, *, config: SliceConfig = SliceConfig(), out: object = None) -> QuantizedArray: ...
    @overload
    def validate(self, x: PlainArray | jax.ShapeDtypeStruct, *, config: SliceConfig = SliceConfig(), out: object = None) -> jax.ShapeDtypeStruct: ...
    def explain(self, x: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, *, config: SliceConfig = SliceConfig(), platform: Platform | None = None) -> Explanation: ...

strided_slice: _StridedSliceOperator
"""Return `x[start:stop:stride, ...]`, as Python slices. Ends beyond an axis are clipped.

>>> import jacl, jax.numpy as jnp
>>> config = jacl.SliceConfig(starts=(1, None), strides=(1, -2), squeeze=0)
>>> jacl.strided_slice(jnp.arange(8).reshape(2, 4), config=config).tolist()
[7, 5]
"""

@type_check_only
class _SubtractOperator(Operator):
    config_type: type[ElementwiseConfig]
    @overload
    def __call__(self, a: _Quantized, b: PlainArray | QuantizedArray, *, config: ElementwiseConfig = ElementwiseConfig()) -> _Quantized:
        """Return `a - b`.

        Shapes broadcast as in NumPy. A quantized result takes `config.output`, or else the quantization of `a`.

        >>> import jacl, jax.numpy as jnp
        >>> jacl.subtract(jnp.array([-7.0, 6.0]), jnp.array(2.0)).tolist()
        [-9.0, 4.0]
        """
    @overload
    def __call__(self, a: PlainArray, b: PlainArray | QuantizedArray, *, config: ElementwiseConfig = ElementwiseConfig()) -> jax.Array: ...
    @overload
    def validate(self, a: QuantizedArray, b: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, *, config: ElementwiseConfig = ElementwiseConfig(), out: object = None) -> QuantizedArray: ...
    @overload
    def validate(self, a: PlainArray | jax.ShapeDtypeStruct, b: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, *, config: ElementwiseConfig = ElementwiseConfig(), out: object = None) -> jax.ShapeDtypeStruct: ...
    def explain(self, a: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, b: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, *, config: ElementwiseConfig = ElementwiseConfig(), platform: Platform | None = None) -> Explanation: ...

subtract: _SubtractOperator
"""Return `a - b`.

Shapes broadcast as in NumPy. A quantized result takes `config.output`, or else the quantization of `a`.

>>> import jacl, jax.numpy as jnp
>>> jacl.subtract(jnp.array([-7.0, 6.0]), jnp.array(2.0)).tolist()
[-9.0, 4.0]
"""

@type_check_only
class _SvdfOperator(Operator):
    config_type: type[SvdfConfig]
    @overload
    def __call__(self, x: _Quantized, feature: PlainArray | QuantizedArray, time: PlainArray | QuantizedArray, state: PlainArray | QuantizedArray, bias: PlainArray | QuantizedArray | None = None, *, config: SvdfConfig = SvdfConfig()) -> tuple[_Quantized, _Quantized]:
        """Take one step of a low-rank convolution over time, and return `(result, state)`.

        `x @ feature.T` joins the end of each filter's memory in `state`, which is `[batch, filters * memory]`. The
        `[filters, memory]` weights `time` sum each memory, and `rank` neighbouring filters add up to an output.

        float32 values may have int8 weights. int8 values take int16 or int8 for both `time` and `state`, and an int32 bias.

        >>> import jacl, jax.numpy as jnp
        >>> x, feature, time = jnp.array([[3.0]]), jnp.ones((1, 1)), jnp.array([[10.0, 1.0]])
        >>> [array.tolist() for array in jacl.svdf(x, feature, time, jnp.array([[1.0, 2.0]]))]
        [[[23.0]], [[2.0, 3.0]]]
        """
    @overload
    def __call__(self, x: PlainArray, feature: PlainArray | QuantizedArray, time: PlainArray | QuantizedArray, state: PlainArray | QuantizedArray, bias: PlainArray | QuantizedArray | None = None, *, config: SvdfConfig = SvdfConfig()) -> tuple[jax.Array, jax.Array]: ...
    @overload
    def validate(self, x: QuantizedArray, feature: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, time: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, state: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, bias: PlainArray | jax.ShapeDtypeStruct | QuantizedArray | None = None, *, config: SvdfConfig = SvdfConfig(), out: object = None) -> tuple[QuantizedArray, QuantizedArray]: ...
    @overload
    def validate(self, x: PlainArray | jax.ShapeDtypeStruct, feature: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, time: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, state: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, bias: PlainArray | jax.ShapeDtypeStruct | QuantizedArray | None = None, *, config: SvdfConfig = SvdfConfig(), out: object = None) -> tuple[jax.ShapeDtypeStruct, jax.ShapeDtypeStruct]: ...
    def explain(self, x: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, feature: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, time: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, state: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, bias: PlainArray | jax.ShapeDtypeStruct | QuantizedArray | None = None, *, config: SvdfConfig = SvdfConfig(), platform: Platform | None = None) -> Explanation: ...

svdf: _SvdfOperator
"""Take one step of a low-rank convolution over time, and return `(result, state)`.

`x @ feature.T` joins the end of each filter's memory in `state`, which is `[batch, filters * memory]`. The
`[filters, memory]` weights `time` sum each memory, and `rank` neighbouring filters add up to an output.

float32 values may have int8 weights. int8 values take int16 or int8 for both `time` and `state`, and an int32 bias.

>>> import jacl, jax.numpy as jnp
>>> x, feature, time = jnp.array([[3.0]]), jnp.ones((1, 1)), jnp.array([[10.0, 1.0]])
>>> [array.tolist() for array in jacl.svdf(x, feature, time, jnp.array([[1.0, 2.0]]))]
[[[23.0]], [[2.0, 3.0]]]
"""

@type_check_only
class _TileOperator(Operator):
    config_type: type[TileConfig]
    @overload
    def __call__(self, x: _Quantized, *, config: TileConfig) -> _Quantized:
        """Repeat an array along each axis.

        >>> import jacl, jax.numpy as jnp
        >>> jacl.tile(jnp.array([1, 2]), config=jacl.TileConfig(repeats=(2, 2))).tolist()
        [[1, 2, 1, 2], [1, 2, 1, 2]]
        """
    @overload
    def __call__(self, x: PlainArray, *, config: TileConfig) -> jax.Array: ...
    @overload
    def validate(self, x: QuantizedArray, *, config: TileConfig, out: object = None) -> QuantizedArray: ...
    @overload
    def validate(self, x: PlainArray | jax.ShapeDtypeStruct, *, config: TileConfig, out: object = None) -> jax.ShapeDtypeStruct: ...
    def explain(self, x: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, *, config: TileConfig, platform: Platform | None = None) -> Explanation: ...

tile: _TileOperator
"""Repeat an array along each axis.

>>> import jacl, jax.numpy as jnp
>>> jacl.tile(jnp.array([1, 2]), config=jacl.TileConfig(repeats=(2, 2))).tolist()
[[1, 2, 1, 2], [1, 2, 1, 2]]
"""

@type_check_only
class _TopKOperator(Operator):
    config_type: type[TopKConfig]
    @overload
    def __call__(self, x: _Quantized, *, config: TopKConfig = TopKConfig()) -> tuple[_Quantized, jax.Array]:
        """Return the `k` largest values along the last axis, the largest first, and their int32 indices.

        Of equal values, the one with the lower index comes first. NaN comes last.

        >>> import jacl, jax.numpy as jnp
        >>> values, indices = jacl.top_k(jnp.array([3, 9, 3, 1]), config=jacl.TopKConfig(k=2))
        >>> values.tolist(), indices.tolist()
        ([9, 3], [1, 0])
        """
    @overload
    def __call__(self, x: PlainArray, *, config: TopKConfig = TopKConfig()) -> tuple[jax.Array, jax.Array]: ...
    @overload
    def validate(self, x: QuantizedArray, *, config: TopKConfig = TopKConfig(), out: object = None) -> tuple[QuantizedArray, jax.ShapeDtypeStruct]: ...
    @overload
    def validate(self, x: PlainArray | jax.ShapeDtypeStruct, *, config: TopKConfig = TopKConfig(), out: object = None) -> tuple[jax.ShapeDtypeStruct, jax.ShapeDtypeStruct]: ...
    def explain(self, x: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, *, config: TopKConfig = TopKConfig(), platform: Platform | None = None) -> Explanation: ...

top_k: _TopKOperator
"""Return the `k` largest values along the last axis, the largest first, and their int32 indices.

Of equal values, the one with the lower index comes first. NaN comes last.

>>> import jacl, jax.numpy as jnp
>>> values, indices = jacl.top_k(jnp.array([3, 9, 3, 1]), config=jacl.TopKConfig(k=2))
>>> values.tolist(), indices.tolist()
([9, 3], [1, 0])
"""

@type_check_only
class _TransposeOperator(Operator):
    config_type: type[TransposeConfig]
    @overload
    def __call__(self, x: _Quantized, *, config: TransposeConfig = TransposeConfig()) -> _Quantized:
        """Permute the axes: axis `i` of the result is axis `axes[i]` of `x`.

        >>> import jacl, jax.numpy as jnp
        >>> jacl.transpose(jnp.zeros((1, 2, 3)), config=jacl.TransposeConfig(axes=(2, 0, 1))).shape
        (3, 1, 2)
        """
    @overload
    def __call__(self, x: PlainArray, *, config: TransposeConfig = TransposeConfig()) -> jax.Array: ...
    @overload
    def validate(self, x: QuantizedArray, *, config: TransposeConfig = TransposeConfig(), out: object = None) -> QuantizedArray: ...
    @overload
    def validate(self, x: PlainArray | jax.ShapeDtypeStruct, *, config: TransposeConfig = TransposeConfig(), out: object = None) -> jax.ShapeDtypeStruct: ...
    def explain(self, x: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, *, config: TransposeConfig = TransposeConfig(), platform: Platform | None = None) -> Explanation: ...

transpose: _TransposeOperator
"""Permute the axes: axis `i` of the result is axis `axes[i]` of `x`.

>>> import jacl, jax.numpy as jnp
>>> jacl.transpose(jnp.zeros((1, 2, 3)), config=jacl.TransposeConfig(axes=(2, 0, 1))).shape
(3, 1, 2)
"""

@type_check_only
class _UnstackOperator(Operator):
    config_type: type[UnstackConfig]
    @overload
    def __call__(self, x: _Quantized, *, config: UnstackConfig = UnstackConfig()) -> tuple[_Quantized, ...]:
        """Return a tuple with the slice at each index of an axis.

        >>> import jacl, jax.numpy as jnp
        >>> [row.tolist() for row in jacl.unstack(jnp.array([[1, 2], [3, 4]]))]
        [[1, 2], [3, 4]]
        """
    @overload
    def __call__(self, x: PlainArray, *, config: UnstackConfig = UnstackConfig()) -> tuple[jax.Array, ...]: ...
    @overload
    def validate(self, x: QuantizedArray, *, config: UnstackConfig = UnstackConfig(), out: object = None) -> tuple[QuantizedArray, ...]: ...
    @overload
    def validate(self, x: PlainArray | jax.ShapeDtypeStruct, *, config: UnstackConfig = UnstackConfig(), out: object = None) -> tuple[jax.ShapeDtypeStruct, ...]: ...
    def explain(self, x: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, *, config: UnstackConfig = UnstackConfig(), platform: Platform | None = None) -> Explanation: ...

unstack: _UnstackOperator
"""Return a tuple with the slice at each index of an axis.

>>> import jacl, jax.numpy as jnp
>>> [row.tolist() for row in jacl.unstack(jnp.array([[1, 2], [3, 4]]))]
[[1, 2], [3, 4]]
"""

@type_check_only
class _VectorToTensorOperator(Operator):
    config_type: type[VectorToTensorConfig]
    @overload
    def __call__(self, x: _Quantized, *, config: VectorToTensorConfig) -> _Quantized:
        """Turn a channel-major vector into an image: `y[..., i, j, c] = x[..., (c * height + i) * width + j]`.

        The vector is the last axis, and leading axes are kept. For NCHW this is a plain reshape.

        >>> import jacl, jax.numpy as jnp
        >>> jacl.vector_to_tensor(jnp.arange(4), config=jacl.VectorToTensorConfig(height=1, width=2)).tolist()
        [[[0, 2], [1, 3]]]
        """
    @overload
    def __call__(self, x: PlainArray, *, config: VectorToTensorConfig) -> jax.Array: ...
    @overload
    def validate(self, x: QuantizedArray, *, config: VectorToTensorConfig, out: object = None) -> QuantizedArray: ...
    @overload
    def validate(self, x: PlainArray | jax.ShapeDtypeStruct, *, config: VectorToTensorConfig, out: object = None) -> jax.ShapeDtypeStruct: ...
    def explain(self, x: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, *, config: VectorToTensorConfig, platform: Platform | None = None) -> Explanation: ...

vector_to_tensor: _VectorToTensorOperator
"""Turn a channel-major vector into an image: `y[..., i, j, c] = x[..., (c * height + i) * width + j]`.

The vector is the last axis, and leading axes are kept. For NCHW this is a plain reshape.

>>> import jacl, jax.numpy as jnp
>>> jacl.vector_to_tensor(jnp.arange(4), config=jacl.VectorToTensorConfig(height=1, width=2)).tolist()
[[[0, 2], [1, 3]]]
"""

@type_check_only
class _WideSoftmaxOperator(Operator):
    config_type: type[WideSoftmaxConfig]
    @overload
    def __call__(self, x: _Quantized, *, config: WideSoftmaxConfig = WideSoftmaxConfig()) -> _Quantized:
        """Return `exp(beta * x) / sum(exp(beta * x))` along the last axis of 8-bit values, as int16.

        >>> import jacl, jax.numpy as jnp
        >>> x = jacl.QuantizedArray(jnp.zeros(4, jnp.int8), jacl.Quantization(0.1))
        >>> jacl.wide_softmax(x).values.tolist()
        [-16384, -16384, -16384, -16384]
        """
    @overload
    def __call__(self, x: PlainArray, *, config: WideSoftmaxConfig = WideSoftmaxConfig()) -> jax.Array: ...
    @overload
    def validate(self, x: QuantizedArray, *, config: WideSoftmaxConfig = WideSoftmaxConfig(), out: object = None) -> QuantizedArray: ...
    @overload
    def validate(self, x: PlainArray | jax.ShapeDtypeStruct, *, config: WideSoftmaxConfig = WideSoftmaxConfig(), out: object = None) -> jax.ShapeDtypeStruct: ...
    def explain(self, x: PlainArray | jax.ShapeDtypeStruct | QuantizedArray, *, config: WideSoftmaxConfig = WideSoftmaxConfig(), platform: Platform | None = None) -> Explanation: ...

wide_softmax: _WideSoftmaxOperator
"""Return `exp(beta * x) / sum(exp(beta * x))` along the last axis of 8-bit values, as int16.

>>> import jacl, jax.numpy as jnp
>>> x = jacl.QuantizedArray(jnp.zeros(4, jnp.int8), jacl.Quantization(0.1))
>>> jacl.wide_softmax(x).values.tolist()
[-16384, -16384, -16384, -16384]
"""
