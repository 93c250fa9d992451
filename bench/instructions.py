"""`python -m bench.instructions` counts the instructions of each back end's inner loops. It runs none of them."""

import re
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

import jacl
from jacl.core.explanation import Target
from jacl.kernels.bundle import opened
from jacl.kernels.call import Call
from jacl.kernels.cpu import products
from jacl.kernels.cpu.instruction_sets.base import InstructionSet
from jacl.kernels.cpu.instruction_sets.host import INSTRUCTION_SETS
from jacl.kernels.cpu.program import compiler, launch
from jacl.kernels.cpu.program.network import Input, Network, Stage
from jacl.kernels.cpu.routines.dense import Dense
from jacl.kernels.cpu.routines.depthwise import Depthwise

# The multiply-adds of one lane in each instruction, and the lanes that its operands' spelling implies.
_PRODUCTS = {"vpmaddwd": 2, "vpdpbusd": 4, "vpdpwssd": 2, "smlal": 1, "smlal2": 1, "sdot": 4, "smmla": 8}
_LAYERS = {"Dense, 384 to 96": ((96, 1, 1, 384), 1), "Depthwise 3x3, with its epilogue": ((384, 3, 3, 1), 384)}


def per_multiply_add(isa: InstructionSet, weights: tuple[int, ...], groups: int) -> float:
    """Return the instructions for each useful multiply-add in the innermost loop of an int8 layer on 24x24 pixels."""
    stage = _stage(isa, weights, groups)
    loop, layer = max(_innermost_loops(compiler.assembly(isa, launch.generate(stage))), key=_products), stage.routine
    if isinstance(layer, Depthwise):
        return len(loop) / (layer.tile_rows * layer.block * layer.window.taps)
    assert isinstance(layer, Dense)
    return len(loop) / (_products(loop) * isa.lanes)


def _products(instructions: Sequence[str]) -> int:
    return sum(_PRODUCTS.get(name, 0) for name in instructions)


def _innermost_loops(assembly: str) -> list[list[str]]:
    """Return the mnemonics of each block that ends in a jump to its own start."""
    blocks = re.findall(r"^(\.LBB\w+):[^\n]*\n((?:(?!\.LBB)[^\n]*\n)*?[^\n]*\1)$", assembly, re.MULTILINE)
    return [re.findall(r"^\s+(?:{vex}\s+)?([a-z][\w.]*)", body, re.MULTILINE) for _, body in blocks]


def _stage(isa: InstructionSet, weights: tuple[int, ...], groups: int) -> Stage:
    scale = jacl.Quantization(0.02)
    x = jacl.QuantizedArray(np.zeros((1, 24, 24, 384), np.int8), scale)
    w = jacl.QuantizedArray(np.ones(weights, np.int8), jacl.Quantization(np.linspace(1, 2, weights[0]) / 100, axis=0))
    config = jacl.Conv2dConfig(padding="same", groups=groups, activation="relu", output=scale, profile="litert")
    task: Any = jacl.conv2d._plan(jacl.conv2d._bind((x, w), {"config": config})).kernel  # type: ignore[attr-defined]
    with jacl.use_backend("xla"):  # Plain weights, which each instruction set then packs for itself.
        prepared: Any = jacl.conv2d.prepare(x, w, config=config)
    packed = jax.tree.map(np.asarray, prepared._packed)
    call = Call(task.problem, (x.values,), opened(packed), Target("cpu"), "auto")
    return products.add(Network(isa), call, [Input(0)])


if __name__ == "__main__":
    sets = [isa for isa in INSTRUCTION_SETS if not isa.has_tiles]
    print(f"| Instructions per multiply-add | {' | '.join(f'`{isa.name}`' for isa in sets)} |")
    print("|---" * (len(sets) + 1) + "|")
    for name, layer in _LAYERS.items():
        print(f"| {name} | {' | '.join(f'{per_multiply_add(isa, *layer):.3f}' for isa in sets)} |")
