"""Whole tables against the live runtimes, at scales where the last bit of the C library's function decides an entry."""

import numpy as np
import pytest

import jacl
from tests.support.tflite.runtimes import assert_matches, run_in
from tools.tflite_writer import ModelWriter

_TANH = (2**-7, 0)
CASES = [
    ("TANH", {}, np.int8, (0.006374, 0), _TANH, ["litert", "xnnpack"]),
    ("TANH", {}, np.int8, (0.012444807, 12), _TANH, ["litert", "xnnpack"]),
    ("ELU", {}, np.int8, (2.039043e-05, 52), (1.8155724e-05, 22), ["litert", "xnnpack", "tflite-micro"]),
    ("GELU", {"approximate": False}, np.int8, (0.011388196, 46), (0.0050709825, -38), ["litert", "xnnpack"]),
    ("GELU", {"approximate": False}, np.int16, (5e-5, 0), (5e-5, 0), ["litert", "xnnpack"]),
    ("GELU", {"approximate": True}, np.int16, (6.501676e-05, 0), (0.00022921497, 0), ["litert", "xnnpack"]),
]


@pytest.mark.parametrize(("name", "options", "dtype", "source", "target", "profiles"), CASES)
def test_every_entry_is_the_runtimes(name, options, dtype, source, target, profiles):
    values, writer = np.arange(np.iinfo(dtype).min, np.iinfo(dtype).max + 1).astype(dtype)[None], ModelWriter()
    x, y = (writer.tensor(values.shape, dtype, *quantization) for quantization in (source, target))
    content = writer.finish([x], [writer.operator(name, [x], y, **options)])
    for profile in profiles:
        model = jacl.load_tflite(content, profile=profile)
        assert_matches([model(values)], run_in(profile, content, [[values]], model)[0])
