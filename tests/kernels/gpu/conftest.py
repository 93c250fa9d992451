"""The same tests run in the emulator anywhere, and on the card where there is one."""

import dataclasses
import functools
import os
import subprocess

import jax
import pytest

from jacl.core import primitives
from jacl.kernels.gpu import custom_call, depthwise, expanded_depthwise, sizes, support
from tests.support import ptx_emulator

ARCHITECTURES = ("sm_80", "sm_86", "sm_89", "sm_90", "sm_120")


@dataclasses.dataclass
class Gpu:
    """`programs` lists what has been lowered."""

    is_real: bool
    programs: list

    @property
    def kernels(self):
        return [program.name.split("_")[1] for program in self.programs]


def _recording(monkeypatch, call, is_real):
    gpu = Gpu(is_real, [])

    def record(program, results, *operands):
        gpu.programs.append(program)
        return call(program, results, *operands)

    monkeypatch.setattr(custom_call, "call", record)
    jax.clear_caches()
    return gpu


def _emulate(program, results, *operands):
    return jax.pure_callback(functools.partial(ptx_emulator.run, program, results), results, *operands)


def _assemble(programs, folder):
    for program in set(programs):
        (folder / "kernel.ptx").write_text(program.source)
        for architecture in ["sm_90a"] if ".target sm_90a" in program.source else ARCHITECTURES:
            command = [os.environ["JACL_PTXAS"], f"-arch={architecture}", "--warning-as-error", "kernel.ptx"]
            subprocess.run(command, cwd=folder, check=True)


@pytest.fixture
def emulator(monkeypatch, tmp_path):
    """Makes programs for the CPU choose their kernels as for an A100, and run the PTX in NumPy.

    If JACL_PTXAS names NVIDIA's assembler, it also assembles each kernel for each architecture.
    """
    target_of = primitives._target
    monkeypatch.setattr(primitives, "_target", lambda context, platform: target_of(context, "cuda"))
    monkeypatch.setattr(support, "capabilities", lambda: ((8, 0),))
    monkeypatch.setattr(support, "failed_check", lambda: None)
    with jax.default_device(jax.devices("cpu")[0]):
        gpu = _recording(monkeypatch, _emulate, is_real=False)
        yield gpu
    jax.clear_caches()
    if "JACL_PTXAS" in os.environ:
        _assemble(gpu.programs, tmp_path)


@pytest.fixture(params=["emulator", pytest.param("card", marks=pytest.mark.gpu)])
def hopper(request, monkeypatch):
    """A GPU with `wgmma`, on which even small layers use it."""
    gpu = request.getfixturevalue(request.param)
    monkeypatch.setattr(sizes, "_SMALL_PRODUCT", 0)
    if not gpu.is_real:
        monkeypatch.setattr(support, "capabilities", lambda: ((9, 0),))
    elif not support.has_warpgroups():
        pytest.skip("needs a Hopper GPU")
    return gpu


@pytest.fixture
def card(monkeypatch):
    assert support.refusal() is None
    return _recording(monkeypatch, custom_call.call, is_real=True)


@pytest.fixture
def large_tiles(monkeypatch):
    """Gives layers that are small enough to emulate the tiles of large ones."""
    monkeypatch.setattr(sizes, "_SMALL_PRODUCT", 0)
    monkeypatch.setattr(depthwise, "_ENOUGH_THREADS", 1)
    monkeypatch.setattr(expanded_depthwise, "_ENOUGH_WARPS", 1)


@pytest.fixture(params=["emulator", pytest.param("card", marks=pytest.mark.gpu)])
def gpu(request):
    return request.getfixturevalue(request.param)
