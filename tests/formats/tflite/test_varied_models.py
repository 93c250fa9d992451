"""A seeded sample of `tools/sweep.py`: on an odd file jacl gives the runtime's bytes, warns or refuses."""

import itertools

import pytest

from tests.support.tflite import sweep
from tests.support.tiers import tiered

pytestmark = pytest.mark.filterwarnings("ignore::jacl.ModelWarning")

QUANTIZED = ("int8", "uint8", "int16")
OPERATORS = [(name, kind) for name, kind in sweep.operator_cases() if kind in QUANTIZED]
# Seeds on which a sweep found a fault.
FOUND = [
    *((2, "MUL", "uint8"), (2, "QUANTIZE", "uint8"), (2, "SUM", "int16"), (2, "LSTM", "int8"), (2, "PACK", "int32")),
    *((3, "BATCH_MATMUL", "dynamic"), (3, "LOGISTIC", "int16"), (3, "DEQUANTIZE", "int16"), (3, "SUB", "int32")),
    *((3, "TFLite_Detection_PostProcess", "float32"), (4, "STRIDED_SLICE", "float32"), (4, "SVDF", "int8")),
    *((4, "REDUCE_WINDOW", "uint8"), (5, "GREATER", "int16"), (5, "HARD_SWISH", "int8"), (6, "LSTM", "float32")),
    *((6, "DEPTHWISE_CONV_2D", "int8"), (6, "DEPTHWISE_CONV_2D", "int16"), (7, "RNN", "dynamic")),
    *((8, "ONE_HOT", "int8"), (9, "LEAKY_RELU", "uint8"), (9, "PAD", "int16"), (10, "EXP", "int16")),
    *((10, "FULLY_CONNECTED", "dynamic"), (12, "EMBEDDING_LOOKUP", "dynamic"), (13, "ADD", "int8")),
    *((13, "NOT_EQUAL", "int16"), (13, "SQUARED_DIFFERENCE", "int8"), (13, "DEPTHWISE_CONV_2D", "int8")),
    *((15, "DEPTHWISE_CONV_2D", "uint8"), (16, "UNIDIRECTIONAL_SEQUENCE_LSTM", "float32"), (32, "SQRT", "int16")),
    *((32, "LOG_SOFTMAX", "uint8"), (33, "FULLY_CONNECTED", "int16"), (33, "UNIDIRECTIONAL_SEQUENCE_LSTM", "int16")),
    *((102, "DIV", "int16"), (200, "GATHER", "float32"), (201, "FULLY_CONNECTED", "float32")),
]


def check(case, runtimes, **options):
    for profile, runtime in runtimes.items():
        verdict, details = sweep.verdict(case, profile, runtime(case.content, case.inputs), **options)
        assert verdict not in sweep.FAULTS, f"{case.label}: {profile} {verdict}: {details}"


@pytest.mark.parametrize("case", tiered(OPERATORS, one_in=10))
def test_an_operator_with_a_changed_field(case, runtimes):
    check(sweep.varied_operator(1, *case), runtimes)


@pytest.mark.parametrize("case", tiered(FOUND, one_in=3))
def test_a_file_on_which_jacl_once_differed(case, runtimes):
    check(sweep.varied_operator(*case), runtimes)


@pytest.mark.parametrize("case", tiered(list(itertools.product(range(4), QUANTIZED)), one_in=6))
def test_a_graph_of_several_operators(case, runtimes):
    check(sweep.varied_graph(*case), runtimes, whole_model=True)
