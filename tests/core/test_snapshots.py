"""A NumPy array may be filled again as soon as an eager call returns."""

import numpy as np
import pytest

import jacl

CALLS = {
    "an array": lambda x: jacl.fft(x)[-1, :1].real,
    "a list": lambda x: jacl.concatenate([jacl.fft(x).real, x], config=jacl.ConcatenateConfig(axis=0))[-1].sum(),
}


@pytest.mark.parametrize("name", CALLS)
def test_a_later_write_does_not_reach_the_result(name):
    memory = np.zeros(2**22 + 64, np.uint8)
    x = memory[-memory.ctypes.data % 64 :][: 2**22].view(np.float32).reshape(-1, 1024)  # JAX reads this in place.
    for _ in range(5):
        x[:] = 1
        result = CALLS[name](x)
        x[:] = 0
        assert result.item() == 1024
