"""The Arm Compute Library's operators as JAX kernels: a named runtime's exact bytes, on every device."""

from jacl import pickles as _pickles
from jacl.analysis.compare.differences import Difference
from jacl.analysis.compare.report import Comparison, Fit
from jacl.analysis.compare.run import compare
from jacl.benchmarking.report import Benchmark, LayerTiming, benchmark
from jacl.core.config import Config, EmptyConfig
from jacl.core.errors import ModelError, ModelWarning, ValidationError
from jacl.core.explanation import Explanation
from jacl.core.operator import Operator
from jacl.core.quantization import FixedPoint, Quantization, QuantizedArray
from jacl.graph.source import Metadata
from jacl.kernels.backend import use_backend
from jacl.loading import load_tflite
from jacl.models.model import Model
from jacl.models.signature import TensorInfo
from jacl.ops.detection.prior_boxes import PriorBoxConfig, prior_box
from jacl.ops.detection.proposals import (
    BoxTransformConfig,
    Proposals,
    ProposalsConfig,
    bounding_box_transform,
    generate_proposals,
)
from jacl.ops.detection.ssd import DetectionConfig, Detections, detection_postprocess
from jacl.ops.detection.suppression import SuppressionConfig, non_max_suppression
from jacl.ops.elementwise.binary import (
    ElementwiseConfig,
    MultiplyConfig,
    add,
    divide,
    floor_divide,
    maximum,
    minimum,
    multiply,
    power,
    prelu,
    squared_difference,
    subtract,
)
from jacl.ops.elementwise.logic import (
    RelationConfig,
    bitwise_and,
    bitwise_not,
    bitwise_or,
    bitwise_xor,
    equal,
    greater,
    greater_equal,
    less,
    less_equal,
    logical_and,
    logical_not,
    logical_or,
    not_equal,
    select,
)
from jacl.ops.elementwise.plain import (
    atan2,
    complex_abs,
    floor_mod,
    imaginary_part,
    real_part,
    shift_left,
    shift_right,
    sign,
)
from jacl.ops.elementwise.unary import (
    ActivationConfig,
    UnaryConfig,
    abs,
    activation,
    ceil,
    cos,
    exp,
    floor,
    log,
    negative,
    round,
    rsqrt,
    sin,
    sqrt,
)
from jacl.ops.image.crop import CropConfig, CropResizeConfig, crop, crop_resize
from jacl.ops.image.pooling import Pool2dConfig, Pool3dConfig, UnpoolConfig, argmax_pool2d, max_unpool2d, pool2d, pool3d
from jacl.ops.image.regions import RoiAlignConfig, RoiPoolConfig, roi_align, roi_pool
from jacl.ops.image.resize import ResizeConfig, resize
from jacl.ops.linear.blockwise import BlockwiseConfig, blockwise_fully_connected
from jacl.ops.linear.conv3d import Conv3dConfig, conv3d
from jacl.ops.linear.conv_transpose import ConvTranspose2dConfig, conv_transpose2d
from jacl.ops.linear.convolution import Conv2dConfig, conv2d, depthwise_conv2d
from jacl.ops.linear.fourier import Fft2dConfig, FftConfig, fft, fft2d
from jacl.ops.linear.matrix import (
    FullyConnectedConfig,
    GemmConfig,
    GemmlowpConfig,
    MatmulConfig,
    fully_connected,
    gemm,
    gemmlowp,
    matmul,
)
from jacl.ops.linear.quantized_weight import QuantizedWeight
from jacl.ops.linear.weighted import PreparedWeights, WeightedOperator
from jacl.ops.movement.blocks import (
    BatchBlockConfig,
    BlockConfig,
    ChannelShuffleConfig,
    InsertZerosConfig,
    VectorToTensorConfig,
    batch_to_space,
    channel_shuffle,
    depth_to_space,
    insert_zeros,
    space_to_batch,
    space_to_depth,
    vector_to_tensor,
)
from jacl.ops.movement.creation import ArangeConfig, FillConfig, arange, fill
from jacl.ops.movement.dilate import DilateConfig, dilate
from jacl.ops.movement.indexing import GatherConfig, SliceConfig, gather, gather_nd, strided_slice
from jacl.ops.movement.joining import ConcatenateConfig, SplitConfig, UnstackConfig, concatenate, split, stack, unstack
from jacl.ops.movement.pad import PadConfig, pad
from jacl.ops.movement.shape import (
    ReshapeConfig,
    ReverseConfig,
    TileConfig,
    TransposeConfig,
    copy,
    reshape,
    reverse,
    tile,
    transpose,
)
from jacl.ops.movement.updating import (
    DynamicSliceConfig,
    ScatterConfig,
    dynamic_slice,
    dynamic_update_slice,
    scatter_nd,
)
from jacl.ops.movement.weight_layouts import (
    ConvertWeightsConfig,
    ReorderConfig,
    convert_fully_connected_weights,
    reorder_weights,
)
from jacl.ops.normalization.batch_norm import (
    AddMulAddConfig,
    BatchNormConfig,
    FuseBatchNormConfig,
    NormalizeChannelsConfig,
    add_mul_add,
    batch_norm,
    fuse_batch_norm,
    normalize_channels,
)
from jacl.ops.normalization.norms import (
    InstanceNormConfig,
    L2NormalizeConfig,
    LocalResponseNormConfig,
    MeanStddevNormConfig,
    instance_norm,
    l2_normalize,
    local_response_norm,
    mean_stddev_norm,
)
from jacl.ops.quantization.bitcast import BitcastConfig, bitcast
from jacl.ops.quantization.cast import CastConfig, cast
from jacl.ops.quantization.conversion import QuantizeConfig, dequantize, fake_quantize, quantize, requantize
from jacl.ops.quantization.offset_contribution import OffsetContributionConfig, offset_contribution
from jacl.ops.quantization.output_stage import OutputStageConfig, output_stage
from jacl.ops.recurrent.lstm import LstmConfig, lstm
from jacl.ops.recurrent.rnn import RnnConfig, rnn
from jacl.ops.recurrent.svdf import SvdfConfig, svdf
from jacl.ops.recurrent.weights import LstmGate, LstmState, LstmWeights
from jacl.ops.reduction.ordered import CumsumConfig, TopKConfig, cumsum, top_k
from jacl.ops.reduction.reduce import (
    ArgReduceConfig,
    ReduceConfig,
    argmax,
    argmin,
    mean,
    reduce_max,
    reduce_min,
    reduce_prod,
    reduce_sum,
    reduce_sum_of_squares,
)
from jacl.ops.reduction.softmax import SoftmaxConfig, log_softmax, softmax
from jacl.ops.reduction.wide_softmax import WideSoftmaxConfig, wide_softmax
from jacl.profiles import ProfileName
from jacl.quantizing.bias import quantize_bias
from jacl.quantizing.ranges import RangeObserver, choose_quantization
from jacl.quantizing.report import QuantizationReport, QuantizedLayer
from jacl.quantizing.training import Trainable, trainable
from jacl.quantizing.whole_model import quantization_report, quantize_model
from jacl.saving import save_tflite
from jacl.tracing import trace
from jacl.weights.files import load_weights, save_weights
from jacl.weights.quantize import quantize_weights
from jacl.weights.running import dequantize_weights, with_quantized_weights

__version__ = "0.3.0"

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

_pickles.install()
