"""Random networks through the schedule, the sliding windows and the runtime, against the portable path."""

import ctypes
import mmap
import os
import re
import sys
from pathlib import Path

import jax
import numpy as np
import pytest

import jacl
from jacl.kernels.cpu import kernel
from jacl.kernels.cpu.instruction_sets.host import INSTRUCTION_SETS, host_instruction_set
from jacl.kernels.cpu.lowering import LOWERINGS
from jacl.kernels.cpu.program import compiler, launch, schedule
from jacl.kernels.cpu.program.network import Input
from jacl.kernels.cpu.routines import dense, routine
from tests.kernels.cpu.cases import Case, Maker
from tests.kernels.cpu.guarded import call_handler
from tests.support import arrays
from tests.support.tiers import tiered

SEEDS = 3 * int(os.environ.get("JACL_SEEDS", "2"))
pytestmark = pytest.mark.skipif(host_instruction_set() is None, reason="this CPU has no generated kernels")


def convolution(make, x, size, depthwise=False, outputs=None, **fields):
    shape = (x.shape[3], size, size, 1) if depthwise else (outputs or make.pick(5, 16, 24), size, size, x.shape[3])
    w = jacl.QuantizedArray(arrays.integers(make.random, shape, np.int8), jacl.Quantization(0.01))
    output = jacl.Quantization(x.quantization.scale * np.sqrt(np.prod(shape[1:])), x.quantization.zero_point)
    config = jacl.Conv2dConfig(padding="same", groups=x.shape[3] if depthwise else 1, output=output, **fields)
    return Case(jacl.conv2d, (x, w), config)


def next_case(make, earlier):
    """Return a layer that reads the latest array, and perhaps an earlier one of its shape."""
    x = earlier[-1]
    alike = [other for other in earlier[:-1] if other.shape == x.shape]
    if alike and make.pick(True, False):
        return Case(jacl.add, (x, make.pick(*alike)), jacl.ElementwiseConfig(profile="litert"))
    widths, size = [(0, 0), (1, 2), (2, 0), (0, 0)], (make.between(8, 40), make.between(4, 12))
    return make.pick(
        lambda: convolution(make, x, 1, outputs=make.pick(x.shape[3], None)),
        lambda: convolution(make, x, 3, outputs=x.shape[3], dilation=make.pick(1, 2)),
        lambda: convolution(make, x, make.pick(3, 5), depthwise=True),
        lambda: convolution(make, x, make.pick(1, 3), depthwise=make.pick(True, False), stride=(2, 1)),
        lambda: Case(jacl.activation, (x,), jacl.ActivationConfig(kind="hard_swish")),
        lambda: Case(jacl.pool2d, (x,), jacl.Pool2dConfig(window=3, stride=1, padding="same")),
        lambda: Case(jacl.pad, (x,), jacl.PadConfig(widths=widths, mode=make.pick("constant", "symmetric"))),
        lambda: Case(jacl.resize, (x,), jacl.ResizeConfig(size=size, profile="litert")),
    )()


def random_program(seed):
    """Return a program, its input, and the portable path's values of its outputs: the last array, and another."""
    make, network = Maker(seed), kernel.new_network()
    values = [make.values((1, make.between(30, 60), make.between(3, 12), make.pick(3, 8, 20)))]
    sources = {id(values[0]): Input(0)}
    for _ in range(7):
        case = next_case(make, values)
        inputs = [sources[id(x)] for x in case.arguments[: len(case.inputs)]]
        values.append(case.portable())
        sources[id(values[-1])] = LOWERINGS[type(case.call.problem)].add(network, case.call, inputs)
    outputs = [values[-1], make.pick(*values[1:-1])]
    results = [jax.ShapeDtypeStruct(y.shape, y.dtype) for y in outputs]
    program = launch.Program(network, 1, [sources[id(y)] for y in outputs], results)
    return program, values[0].values, [np.asarray(y.values) for y in outputs]


@pytest.fixture
def small_cache(monkeypatch):
    """Make small arrays slide through windows, and worth several threads."""
    monkeypatch.setattr(routine, "STEP_BYTES", 600)
    monkeypatch.setattr(dense, "PIXELS_THAT_HIDE_WEIGHTS", 1)
    monkeypatch.setattr(dense, "CACHED_BYTES", 2000)
    monkeypatch.setattr(schedule, "_CACHED_BYTES", 2000)
    monkeypatch.setattr(schedule, "_LEAST_BAND_COST", 1)
    monkeypatch.setattr(launch, "_LEAST_THREAD_COST", 1)


@pytest.mark.parametrize("seed", tiered(range(SEEDS), 0, lambda seed: seed < 2))
def test_a_network_equals_the_portable_path_on_any_number_of_threads(seed, small_cache, monkeypatch):
    program, x, expected = random_program(seed)
    for cores, samples in [(1, 1), (2, 1), (3, 1), (7, 2), (64, 1), (2, 4)]:
        monkeypatch.setattr(launch, "usable_cores", lambda cores=cores: cores)
        batch = np.stack([x] * samples)
        words, scratch = program.tape(samples, [x.nbytes, 0, *(y.nbytes for y in expected)])
        sizes = [*(samples * y.nbytes for y in expected), scratch]
        by_hand = [call_handler([words, batch, program.constants], sizes, at_start)[0] for at_start in (False, True)]
        by_xla = jax.jit(jax.vmap(lambda x: program(x)))(jax.device_put(batch, jax.devices("cpu")[0]))
        for results in (*by_hand, by_xla):
            for actual, wanted in zip(results, expected, strict=False):
                np.testing.assert_array_equal(np.ravel(actual).view(wanted.dtype), np.tile(wanted.ravel(), samples))


def test_a_tape_for_another_cpu_is_an_error():
    program, x, expected = random_program(0)
    words, scratch = program.tape(1, [0] * 4)
    words[launch.Header._fields.index("features")] = compiler.feature_bits(INSTRUCTION_SETS)
    _, errors = call_handler([words, x, program.constants], [*(y.nbytes for y in expected), scratch], False)
    assert len(errors) == 1
    assert "generated for another CPU" in errors[0]


@pytest.mark.skipif(sys.platform != "linux", reason="it reads Linux's list of mappings")
def test_only_the_latest_programs_stay_mapped():
    """Each call has a digest of its own, as if its code were new."""
    program, x, expected = random_program(0)
    words, scratch = program.tape(1, [0] * 4)
    code_bytes, before = words[launch.Header._fields.index("code_bytes")], executable_bytes()
    for number in range(3000):
        words[launch.Header._fields.index("digest")] = number
        results, _ = call_handler([words, x, program.constants], [*(y.nbytes for y in expected), scratch], False)
    assert results[0].tobytes() == expected[0].tobytes()
    assert executable_bytes() - before <= 1024 * (code_bytes + mmap.PAGESIZE)


def executable_bytes():
    spans = re.findall(r"^(\w+)-(\w+) r-x", Path("/proc/self/maps").read_text(), re.MULTILINE)
    return sum(int(end, 16) - int(start, 16) for start, end in spans)


def test_the_handler_reports_its_own_version_of_the_interface():
    metadata, extension, frame = ((ctypes.c_int64 * 32)() for _ in range(3))
    extension[3], frame[1] = ctypes.addressof(metadata), ctypes.addressof(extension)
    ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_void_p)(compiler.loader().handler)(frame)
    assert np.frombuffer(metadata, np.int32)[6:8].tolist() == [0, 3]
