"""Eager calls keep a bounded number of compiled programs."""

import gc

import jax
import numpy as np

import jacl
from jacl.core import eager


def live_programs():
    gc.collect()
    return len(jax.extend.backend.get_backend().live_executables())


def test_old_programs_are_freed_and_compile_again(monkeypatch):
    monkeypatch.setattr(eager, "_MOST_PROGRAMS", 5)
    before = live_programs()
    for length in [*range(101, 121)] * 2:
        x = np.ones((1, length), np.float32)
        assert jacl.fully_connected(x, x).item() == length
    assert live_programs() <= before + 6
