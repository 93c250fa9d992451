"""The back ends that tests run: those of this CPU, and every other one with plain IR in place of its instructions."""

import jax.numpy as jnp
import numpy as np

from jacl.kernels.cpu.function import Function
from jacl.kernels.cpu.instruction_sets.base import InstructionSet
from jacl.kernels.cpu.instruction_sets.host import INSTRUCTION_SETS, available_instruction_sets
from jacl.kernels.cpu.routines import amx

NATIVE = available_instruction_sets()
_TRAITS = ("lanes", "registers", "loaded_words", "short_product", "byte_product", "matrix_product", "has_tiles")
_TRAITS += ("bfloat16_product", "has_saturating_words", "prefetches_stores")


class Emulated(InstructionSet):
    """Another CPU's registers, tiles and layouts, compiled for this one."""

    def __init__(self, original):
        self.name = f"emulated_{original.name}"
        vars(self).update({trait: getattr(original, trait) for trait in _TRAITS})
        vars(self).update({trait: getattr(NATIVE[0], trait) for trait in ("triple", "features", "tuning")})

    def multiply_matrices(self, sums, values, weights):
        for k in range(8):
            rows, columns = values.shuffle([k, k, k + 8, k + 8]), weights.shuffle([k, k + 8, k, k + 8])
            sums += rows.astype(np.int32) * columns.astype(np.int32)
        return sums


EMULATED = [Emulated(isa) for isa in INSTRUCTION_SETS if NATIVE and isa not in NATIVE]
BACK_ENDS = {isa.name: isa for isa in (*NATIVE, *EMULATED)}


def emulate_tiles(monkeypatch, isa):
    """Keep AMX's tile registers on the stack, as Intel's manual defines the instructions that kernels use."""
    run, configure, shapes = Function.run, amx.configure_tiles, {}
    values_of = {"llvm.x86.tdpbusd": np.uint8, "llvm.x86.tdpbssd": np.int8, "llvm.x86.tdpbf16ps": jnp.bfloat16}

    def configured(function, pixels, words):
        shapes[function] = [(pixels, 64)] * 4 + [(pixels, 4 * words)] * 2 + [(words, 64)] * 2
        function.tile_memory = function.stack(8 * 1024)
        configure(function, pixels, words)

    def multiply(function, name, tiles):
        product = isa.bfloat16_product if "bf16" in name else isa.byte_product
        sums, values, weights = (function.tile_memory + 1024 * tile for tile in tiles)
        for row in function.range(0, shapes[function][tiles[0]][0]):
            for word in function.range(0, shapes[function][tiles[2]][0]):
                pixel = (values + 64 * row + 4 * word).load(np.int32).broadcast(16).view(values_of[name])
                operands = pixel, (weights + 64 * word).load(product.weights, 16 * product.group)
                (sums + 64 * row).store(isa.multiply_add(product, (sums + 64 * row).load(product.sums, 16), *operands))

    def emulated(function, name, *arguments):
        if name in values_of:
            multiply(function, name, [int(tile.name) for tile in arguments])
        elif name in ("llvm.x86.tileloadd64", "llvm.x86.tileloaddt164", "llvm.x86.tilestored64"):
            tile, memory, pitch = arguments
            rows, width = shapes[function][int(tile.name)]
            for row in function.range(0, rows):
                ends = [memory + pitch * row, function.tile_memory + 1024 * int(tile.name) + 64 * row]
                source, target = ends if "load" in name else ends[::-1]
                target.store(source.load(np.uint8, width))
        elif name not in ("llvm.x86.tilerelease", "llvm.x86.ldtilecfg"):
            run(function, name, *arguments)

    if isinstance(isa, Emulated):
        monkeypatch.setattr(Function, "run", emulated)
        monkeypatch.setattr(amx, "configure_tiles", configured)
