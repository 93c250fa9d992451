"""Names for the kinds of array that an operator takes: a dtype, with a `q` in front if it is quantized."""

from collections.abc import Sequence

from jacl.core import dtypes
from jacl.core.errors import require
from jacl.core.spec import Spec

FLOATS = ("float32", "float16", "bfloat16", "float64")
BYTES = ("qint8", "quint8")
QUANTIZED = (*BYTES, "qint16")
REAL = (*FLOATS, *QUANTIZED)
INTEGERS = ("int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64")
NUMBERS = (*REAL, *INTEGERS)
ANY = (*NUMBERS, "quint16", "qint32", "bool", "complex64", "complex128")


def type_of(spec: Spec) -> str:
    """Return the name of an array's kind."""
    return spec.dtype.name if spec.quantization is None else f"q{spec.dtype.name}"


def require_type(name: str, spec: Spec, allowed: Sequence[str]) -> None:
    """Require an array of one of the `allowed` kinds. `ANY` also admits dtypes that it does not name."""
    if allowed is not ANY and type_of(spec) not in allowed:
        require(False, name, spec, f"it must be {_described(allowed)}")


def _described(allowed: Sequence[str]) -> str:
    plain = [name for name in allowed if name[0] != "q"]
    for group, members in (("float", FLOATS), ("integer", INTEGERS)):
        if set(members) <= set(plain):
            plain = [name for name in plain if name not in members] + [group]
    quantized = [name[1:] for name in allowed if name[0] == "q"]
    kinds = [f"a plain {dtypes.either(plain)} array"] if plain else []
    return " or ".join(kinds + ([f"a QuantizedArray of {dtypes.either(quantized)}"] if quantized else []))
