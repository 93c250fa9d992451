"""The operations that runtimes round differently. Each is typed by its facts and its rule."""

from typing import TypeAlias

from jacl.arithmetic.parameters import Rule
from jacl.arithmetic.rules import binary
from jacl.arithmetic.rules.affine import Quantizer
from jacl.arithmetic.rules.dynamic_range import SampleQuantizer
from jacl.arithmetic.rules.hard_swish import HardSwish
from jacl.arithmetic.rules.interpolation import Interpolation, Resizing
from jacl.arithmetic.rules.lstm import Cell, CellFormat
from jacl.arithmetic.rules.output_stage import OutputStage
from jacl.arithmetic.rules.reduction import Reduction, Terms
from jacl.arithmetic.rules.requantize import Conversion, Requantization
from jacl.arithmetic.rules.softmax import Logits, Softmax
from jacl.arithmetic.rules.tables import Formula, Tabulation
from jacl.core.spec import Spec
from jacl.profiles.facts import DynamicRangeContraction, QuantizedContraction
from jacl.profiles.table import Operation

ContractionOperation: TypeAlias = Operation[QuantizedContraction, OutputStage]
BinaryOperation: TypeAlias = Operation[binary.Operands, Rule]
ComparisonOperation: TypeAlias = Operation[Spec, binary.Comparable]
TableOperation: TypeAlias = Operation[Tabulation, Formula]

# "In int32" is a 16x8 layer whose sums wrap in 32 bits.
CONVOLUTION = ContractionOperation("convolution")
CONVOLUTION_IN_INT32 = ContractionOperation("convolution in int32", bits=(16,))
FULLY_CONNECTED = ContractionOperation("fully_connected")
FULLY_CONNECTED_IN_INT32 = ContractionOperation("fully_connected in int32", bits=(16,))
MATMUL = ContractionOperation("matmul")
DYNAMIC_RANGE = Operation[DynamicRangeContraction, SampleQuantizer]("dynamic range", bits=(32,))

QUANTIZE = Operation[Spec, Quantizer]("quantize")  # The spec is that of the result.
REQUANTIZE = Operation[Conversion, Requantization]("requantize")
CONCATENATE = Operation[Conversion, Requantization]("concatenate")

ADD = BinaryOperation("add")  # Subtraction too.
MULTIPLY = BinaryOperation("multiply")
DIVIDE = BinaryOperation("divide")
SQUARED_DIFFERENCE = BinaryOperation("squared_difference")
PRELU = BinaryOperation("prelu")
COMPARISON = ComparisonOperation("comparison")  # The spec is that of one operand.
EQUALITY = ComparisonOperation("equality")

CLAMP = TableOperation("clamp")
LEAKY_RELU = TableOperation("leaky_relu")
HARD_SWISH = TableOperation("hard_swish")
FLOAT_HARD_SWISH = Operation[Spec, HardSwish]("hard_swish of floats", bits=(32,))
LOGISTIC = TableOperation("logistic")  # tanh too.
ABS = TableOperation("abs")
RSQRT = TableOperation("rsqrt")
SQRT = TableOperation("sqrt")
FUNCTION = TableOperation("function")  # The other functions of one value.

SOFTMAX = Operation[Logits, Softmax]("softmax")
LOG_SOFTMAX = Operation[Logits, Softmax]("log_softmax", bits=(8,))
MEAN = Operation[Terms, Reduction]("mean")
SUM = Operation[Terms, Reduction]("sum")
PRODUCT = Operation[Terms, Reduction]("product")
RESIZE = Operation[Resizing, Interpolation]("resize")
LSTM = Operation[CellFormat, Cell]("lstm")
