"""The Arm Compute Library's operators as JAX kernels: a named runtime's exact bytes, on every device."""

from jacl.core.errors import ModelError, ValidationError
from jacl.core.quantization import FixedPoint, Quantization, QuantizedArray
from jacl.kernels.backend import use_backend
from jacl.models.loader import load_tflite
from jacl.models.model import Model
from jacl.ops.conversion import QuantizeConfig, dequantize, quantize, requantize
from jacl.ops.convolution import Conv2dConfig, conv2d, depthwise_conv2d
from jacl.ops.elementwise import ElementwiseConfig, add
from jacl.ops.matrix import FullyConnectedConfig, GemmlowpConfig, MatmulConfig, fully_connected, gemmlowp, matmul
from jacl.ops.offset_contribution import OffsetContributionConfig, offset_contribution
from jacl.ops.output_stage import OutputStageConfig, output_stage
from jacl.ops.pad import PadConfig, pad
from jacl.ops.pooling import Pool2dConfig, pool2d
from jacl.ops.reduction import ReduceConfig, mean
from jacl.ops.shape import ReshapeConfig, VectorToTensorConfig, reshape, vector_to_tensor
from jacl.ops.softmax import SoftmaxConfig, softmax
from jacl.ops.weighted import PreparedWeights

__version__ = "0.1.0"

__all__ = [
    "Conv2dConfig",
    "ElementwiseConfig",
    "FixedPoint",
    "FullyConnectedConfig",
    "GemmlowpConfig",
    "MatmulConfig",
    "Model",
    "ModelError",
    "OffsetContributionConfig",
    "OutputStageConfig",
    "PadConfig",
    "Pool2dConfig",
    "PreparedWeights",
    "Quantization",
    "QuantizeConfig",
    "QuantizedArray",
    "ReduceConfig",
    "ReshapeConfig",
    "SoftmaxConfig",
    "ValidationError",
    "VectorToTensorConfig",
    "add",
    "conv2d",
    "depthwise_conv2d",
    "dequantize",
    "fully_connected",
    "gemmlowp",
    "load_tflite",
    "matmul",
    "mean",
    "offset_contribution",
    "output_stage",
    "pad",
    "pool2d",
    "quantize",
    "requantize",
    "reshape",
    "softmax",
    "use_backend",
    "vector_to_tensor",
]
