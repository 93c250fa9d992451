"""Writes `docs/support.md` from the registries in the code: `python -m tools.support_tables`."""

import collections
from collections.abc import Iterable, Sequence
from pathlib import Path

from jacl.core import types
from jacl.core.operator import REGISTRY, Operator
from jacl.formats.tflite.left_out import LEFT_OUT
from jacl.formats.tflite.translators import TRANSLATORS
from jacl.profiles import PROFILES
from jacl.profiles.table import NamedRule
from tests.support.tflite.runtimes import compared_in

PAGE = Path(__file__).parents[1] / "docs" / "support.md"
_MODEL_KINDS = {"float32": "float32", "int8": "int8", "uint8": "uint8", "int16": "16x8", "dynamic": "Dynamic range"}
_MODEL_KINDS |= {"int32": "int32", "int64": "int64", "bool": "bool", "float16": "float16", "complex64": "complex64"}
_LETTERS = {"litert": "L", "tflite-micro": "M", "xnnpack": "X"}

_TEXT = """\
# What is supported

`python -m tools.support_tables` writes this page from the code, and a test keeps it current.

## Operators

The dtypes are those of the first array; an operator's docstring gives the others. "Floats" are float32, float16,
bfloat16 and float64. 64-bit dtypes need x64. An operator that names no [rule](#rules-by-profile) has one result for all
profiles.

{operators}

## Rules by profile

[Arithmetic](arithmetic.md#the-rules) explains each rule. A rule in brackets is LiteRT's, taken because that runtime has
no such kernel. "In int32" is a 16x8 layer with `accumulator=int32`. Subtraction follows "add" and tanh "logistic".
"Function" is every function of one value that has no row. Only tflite-micro has an int16 LSTM and squared difference,
so `litert` takes its rules for those.

{rules}

## TFLite operators

A filled cell loads under every profile. Its letters name the live runtimes that the tests compare it with: **L**iteRT's
reference kernels, tflite-**m**icro and **X**NNPACK, which is also recorded on Arm.
A letter is missing where that runtime has no working kernel, or
where no rounding could differ. float16 is a DEQUANTIZE of weights, which any float32 operator may then read. An
empty cell may load too, but no runtime checks it.

{translators}

### Weights

| Weights | Operators |
|---|---|
| int4 | CONV_2D, DEPTHWISE_CONV_2D, FULLY_CONNECTED, EMBEDDING_LOOKUP and DEQUANTIZE |
| int2 | FULLY_CONNECTED, EMBEDDING_LOOKUP and DEQUANTIZE |
| int4, blockwise | FULLY_CONNECTED with float32 values, and EMBEDDING_LOOKUP |
| Sparse | DENSIFY and FULLY_CONNECTED |

The loader widens narrow integers to a byte each and fills in a sparse tensor's zeros, so both run on the usual kernels,
and save no memory. Blockwise layers sum in float32. Only LiteRT's default kernels run those and MediaPipe's operators,
so every profile follows them there.

### Builtins that stay out

{left_out}

Also refused are custom and Flex operators beyond the table, string tensors, LSTM's BASIC kernel, weights for the
auxiliary input of a bidirectional layer, a time-major bidirectional RNN with quantized weights, a batch in a uint8
TRANSPOSE_CONV that XNNPACK declines (unless each image has a multiple of 16 values), a multiplier of 2**30
or more outside MUL, and any layer whose result's shape depends on the values of the model's inputs.
"""


def page() -> str:
    return _TEXT.format(operators=_operators(), rules=_rules(), translators=_translators(), left_out=_left_out())


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def _grouped(rows: Iterable[tuple[str, Sequence[str]]]) -> list[Sequence[str]]:
    """Merge rows that differ only in their names."""
    names = collections.defaultdict(list)
    for name, cells in rows:
        names[tuple(cells)].append(name)
    return [(", ".join(group), *cells) for cells, group in names.items()]


def _operators() -> str:
    rows = ((f"`jacl.{name}`", _operator_cells(REGISTRY[name])) for name in sorted(REGISTRY))
    return _table(("Operator", "Config", "Quantized", "Plain", "Rules"), _grouped(rows))


def _operator_cells(operator: Operator) -> Sequence[str]:
    quantized = [kind[1:] for kind in operator._types if kind[0] == "q"]
    plain = [kind for kind in operator._types if kind[0] != "q"]
    for group, members in (("integers", types.INTEGERS), ("floats", types.FLOATS)):
        if set(members) <= set(plain):
            plain = [group, *(kind for kind in plain if kind not in members)]
    if operator._types is types.ANY:
        quantized = plain = ["any"]
    return f"`{operator.config_type.__name__}`", *map(", ".join, (quantized, plain, operator._rounding))


def _rules() -> str:
    def cell(rule: NamedRule) -> str:
        return f"({rule.name})" if rule.is_borrowed else rule.name

    tables = [profile.rules for profile in PROFILES.values()]
    rows = ((name, str(bits), *(cell(table[name, bits]) for table in tables)) for name, bits in tables[0])
    return _table(("Operation", "Bits", *(f"`{profile}`" for profile in PROFILES)), rows)


def _translators() -> str:
    def cell(name: str, kind: str) -> str:
        profiles = compared_in(name, kind) if kind in TRANSLATORS[name].kinds else ()
        return "".join(letter for profile, letter in _LETTERS.items() if profile in profiles)

    rows = ((name, [cell(name, kind) for kind in _MODEL_KINDS]) for name in sorted(TRANSLATORS, key=str.upper))
    return _table(("Operator", *_MODEL_KINDS.values()), ((name, *cells) for name, cells in rows))


def _left_out() -> str:
    return _table(("Operator", "Why"), _grouped((name, [reason]) for name, reason in LEFT_OUT.items()))


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
