"""Finds the best instruction set of this machine, by its feature flags: virtual machines misreport their model."""

import ctypes
import functools
import os
import platform
import sys

from jacl.core.config import choice
from jacl.kernels.cpu.instruction_sets.base import InstructionSet
from jacl.kernels.cpu.instruction_sets.neon import Neon, NeonDot, NeonI8mm
from jacl.kernels.cpu.instruction_sets.x86 import Amx, Avx2, Avx512, Avx512Bfloat16, Avx512Vnni, AvxVnni

# Within an architecture, each set is faster than those before it.
INSTRUCTION_SETS = (Avx2(), AvxVnni(), Avx512(), Avx512Vnni(), Avx512Bfloat16(), Amx(), Neon(), NeonDot(), NeonI8mm())

_ARCHITECTURES = {"x86_64": "x86_64", "aarch64": "aarch64", "arm64": "aarch64"}
_AT_HWCAP, _AT_HWCAP2, _HWCAP_ASIMDDP, _HWCAP2_I8MM = 16, 26, 1 << 20, 1 << 13
_SYS_ARCH_PRCTL, _ARCH_REQ_XCOMP_PERM, _XFEATURE_XTILEDATA = 158, 0x1023, 18


def host_instruction_set() -> InstructionSet | None:
    """Return the best set that this CPU has and `JACL_MAX_ISA` allows, or None. The variable is read once."""
    return _choose()[0]


def why_no_instruction_set() -> str | None:
    return _choose()[1]


@functools.cache
def _choose() -> tuple[InstructionSet | None, str | None]:
    names = [instructions.name for instructions in INSTRUCTION_SETS]
    limit = choice("none", *names)("JACL_MAX_ISA", os.environ["JACL_MAX_ISA"]) if os.getenv("JACL_MAX_ISA") else None
    available = available_instruction_sets()
    if not available:
        return None, "it needs x86-64 with AVX2 or aarch64, under Linux or macOS"
    if limit is None:
        return available[-1], None
    # Another architecture's name caps nothing that this CPU has, so it allows nothing.
    allowed = [] if limit == "none" else INSTRUCTION_SETS[: names.index(limit) + 1]
    usable = [each for each in available if each in allowed and each.triple == allowed[-1].triple]
    return (usable[-1], None) if usable else (None, f"JACL_MAX_ISA is {limit!r}")


@functools.cache
def available_instruction_sets() -> tuple[InstructionSet, ...]:
    """Return the sets that this process can run, from the oldest to the newest."""
    architecture = _ARCHITECTURES.get(platform.machine())
    if architecture is None or sys.platform not in ("linux", "darwin"):
        return ()
    features = _x86_features() if architecture == "x86_64" else _arm_features()
    present = (each for each in INSTRUCTION_SETS if each.triple == architecture and features >= set(each.features))
    return tuple(each for each in present if not each.has_tiles or _request_tiles())


def _x86_features() -> set[str]:
    from llvmlite import binding

    return {name for name, present in binding.get_host_cpu_features().items() if present}


def _arm_features() -> set[str]:
    if sys.platform == "darwin":  # Every Arm Mac has the dot product instructions.
        return {"neon", "dotprod"}
    getauxval = ctypes.CFUNCTYPE(ctypes.c_ulong, ctypes.c_ulong)(("getauxval", ctypes.CDLL(None)))
    flags = {"dotprod": getauxval(_AT_HWCAP) & _HWCAP_ASIMDDP, "i8mm": getauxval(_AT_HWCAP2) & _HWCAP2_I8MM}
    return {"neon", *(name for name, present in flags.items() if present)}


def _request_tiles() -> bool:
    """Linux lets a process use AMX's registers only once it has asked."""
    arguments = _SYS_ARCH_PRCTL, _ARCH_REQ_XCOMP_PERM, _XFEATURE_XTILEDATA
    return sys.platform == "linux" and ctypes.CDLL(None).syscall(*map(ctypes.c_long, arguments)) == 0


def usable_cores() -> int:
    """Return the number of cores that this process may use. XLA uses them all."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
