"""Turns functions into machine code with llvmlite, and registers the runtime with XLA."""

import ctypes
import functools
import hashlib
import threading
from collections.abc import Sequence
from typing import Any

import jax

from jacl.kernels.cpu.function import Function
from jacl.kernels.cpu.instruction_sets.base import InstructionSet
from jacl.kernels.cpu.instruction_sets.host import INSTRUCTION_SETS, available_instruction_sets
from jacl.kernels.cpu.program.linker import link
from jacl.kernels.cpu.program.runtime import runtime_module

FFI_TARGET = "jacl_cpu_tape_3"  # The number is the version of the tape's format.
_BASELINES = {"x86_64": ("x86-64", ""), "aarch64": ("generic", ",+reserve-x18")}  # macOS keeps that register.
_REMEMBERED_KERNELS = 1024
_LOCK = threading.Lock()


def module_text(isa: InstructionSet, functions: Sequence[Function]) -> str:
    """Return a module of LLVM IR."""
    declarations = {line for function in functions for line in function.declarations.values()}
    width, features = 8 * isa.vector_bytes, ",".join(f"+{name}" for name in isa.features) + _BASELINES[isa.triple][1]
    attributes = (
        f'nounwind "target-features"="{features}" "tune-cpu"="{isa.tuning}" '
        f'"prefer-vector-width"="{width}" "min-legal-vector-width"="{width}"'
    )
    return "\n".join(
        [*sorted(declarations), *(each.text() for each in functions), f"attributes #0 = {{ {attributes} }}"]
    )


def assembly(isa: InstructionSet, function: Function) -> str:
    """Return a function's instructions as text. The instruction set need not be this machine's."""
    return _kernel_machine(isa.triple).emit_assembly(_llvm().parse_assembly(module_text(isa, [function])))


def compile_kernels(isa: InstructionSet, kernels: Sequence[Function]) -> tuple[bytes, list[int]]:
    """Return the machine code of some kernels, and the offset of each in it."""
    with _LOCK:
        loader()
        return link([_object_file(isa, module_text(isa, [kernel])) for kernel in kernels])


def digest(content: bytes) -> int:
    return int.from_bytes(hashlib.blake2b(content, digest_size=8).digest(), signed=True)


def feature_bits(sets: Sequence[InstructionSet]) -> int:
    """Return a word with a bit for each of the CPU's features that some instruction sets need."""
    known = sorted({name for isa in INSTRUCTION_SETS for name in isa.features})
    return sum(1 << known.index(name) for name in {name for isa in sets for name in isa.features})


def _object_file(isa: InstructionSet, text: str) -> bytes:
    remembered = _remembered(digest(text.encode()))
    if not remembered:
        remembered += _compile(_kernel_machine(isa.triple), text)
    return bytes(remembered)


@functools.lru_cache(maxsize=_REMEMBERED_KERNELS)
def _remembered(digest: int) -> bytearray:
    """The place of a kernel's object file. Its text, which is many times as long, is not kept."""
    return bytearray()


def _compile(machine: Any, text: str) -> bytes:
    llvm = _llvm()
    with llvm.create_context() as context, llvm.parse_assembly(text, context) as module:
        module.verify()
        return machine.emit_object(module)


@functools.cache
def _llvm() -> Any:
    from llvmlite import binding  # It takes a moment, which programs on a GPU need not spend.

    binding.initialize_all_targets()
    binding.initialize_all_asmprinters()
    binding.initialize_native_asmparser()
    return binding


@functools.cache
def _kernel_machine(architecture: str) -> Any:
    """Kernels are ELF objects on every system, as jacl links them itself."""
    target = _llvm().Target.from_triple(f"{architecture}-unknown-linux-gnu")
    return target.create_target_machine(cpu=_BASELINES[architecture][0], opt=2, reloc="pic", codemodel="small")


class Loader:
    """Owns the runtime's machine code. The large code model lets its sections lie any distance apart."""

    def __init__(self) -> None:
        llvm, sets = _llvm(), available_instruction_sets()
        target, cpu = llvm.Target.from_triple(llvm.get_process_triple()), _BASELINES[sets[0].triple][0]
        machine = target.create_target_machine(cpu=cpu, opt=1, reloc="static", codemodel="large")
        functions = runtime_module(sets[0], feature_bits(sets))
        self._engine = llvm.create_mcjit_compiler(llvm.parse_assembly(module_text(sets[0], functions)), machine)
        self._engine.finalize_object()
        self.handler = self._engine.get_function_address(functions[-1].name)
        self._engine.detach()  # XLA's threads may still run the code while Python shuts down.
        jax.ffi.register_ffi_target(FFI_TARGET, jax.ffi.pycapsule(ctypes.c_void_p(self.handler)), platform="cpu")


loader = functools.cache(Loader)
