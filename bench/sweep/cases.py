"""Lists the sweep's rows, and turns each into a benchmark case."""

import functools
from collections.abc import Callable, Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

import jacl
from bench.sweep import checks, operators, tensors
from bench.sweep.call import COMMON, FORMS, Call
from bench.sweep.draw import SIZES, Draw, Key
from jacl.benchmarking import litert, machine, peers
from jacl.benchmarking.case import Case, Contender, Unavailable
from jacl.core import types
from jacl.core.operator import REGISTRY
from jacl.core.spec import values_of

__all__ = ["call_of", "cases", "operators", "rows"]

_NEED_X64 = ("float64", "int64", "uint64", "complex128")
_IN_FILES = ("float32", "qint8", "quint8", "qint16", "int32")
# An operator of any dtype moves a quantized array as it moves a plain one, so each dtype is taken once.
_EACH_DTYPE = [kind for kind in types.ANY if kind not in ("int8", "uint8", "int16", "quint16", "qint32")]

Peers = dict[str, Callable[[], Contender]]


def rows() -> list[Key]:
    """Return every row. The common dtypes come first, in case a run is cut short, and those of 64 bits last."""
    return sorted(_rows(), key=lambda key: (key.kind not in COMMON) + (key.kind in _NEED_X64))


def _rows() -> Iterator[Key]:
    for name, forms in FORMS.items():
        taken = _EACH_DTYPE if REGISTRY[name]._types is types.ANY else REGISTRY[name]._types
        for form, (_, kinds) in forms.items():
            own = [kind for kind in taken if kinds is None or kind in kinds]
            yield from (Key(name, form, kind, size) for kind in own for size in SIZES)


def cases(seed: int = 0) -> dict[str, Callable[[], Case]]:
    return {str(key): functools.partial(_case, key, seed) for key in rows()}


def call_of(key: Key, seed: int, on_gpu: bool) -> Call:
    return FORMS[key.operator][key.form].build(Draw(key, seed, on_gpu))


def _case(key: Key, seed: int) -> Case:
    operator, call, x64 = REGISTRY[key.operator], call_of(key, seed, machine.on_gpu()), key.kind in _NEED_X64
    keywords = {**call.static, "config": operator.config_type(**call.fields)}
    with jax.enable_x64(x64):
        arguments = jax.device_put(call.arrays)
        results = operator.validate(*arguments, **keywords)
        kernel = operator.explain(*arguments, **keywords).kernel
    function = functools.partial(operator, **keywords)
    traffic = sum(leaf.size * leaf.dtype.itemsize for leaf in jax.tree.leaves((call.arrays, results)))

    def check(outputs: list[np.ndarray]) -> bool:
        is_close = checks.matches_reference(call, key.kind, results, outputs)
        return is_close and (kernel == "xla" or checks.matches_portable(function, arguments, outputs))

    others, stand_ins = _peers(key, call, traffic)
    return Case(
        function,
        arguments,
        check,
        others | peers.dispatch_cost(),
        traffic,
        call.operations,
        machine.arithmetic_of(jnp.dtype(key.kind.removeprefix("q"))),
        kernel,
        stand_ins=stand_ins,
        checks_every_result=True,
        x64=x64,
        shapes=", ".join("x".join(map(str, leaf.shape)) for leaf in jax.tree.leaves(call.arrays or results)[:2]),
    )


def _peers(key: Key, call: Call, traffic: int) -> tuple[Peers, Peers]:
    """Return the peers in the row's own dtype, and those that stand in if none of them runs."""
    own: Peers = {}
    stand_ins: Peers = {}
    if call.torch:
        start = functools.partial(tensors.contender, call, tunes=key.size == "large")
        if key.kind[0] != "q" or call.selects:
            own["torch"] = start
        floats = ["float16"] * machine.on_gpu() + ["float32"]
        stand_ins = {f"torch {name}": functools.partial(start, name) for name in floats}
    if key.kind in _IN_FILES and not machine.on_gpu():
        own["xnnpack"] = functools.partial(_xnnpack, REGISTRY[key.operator], call)
    return own, stand_ins | {"two copies": functools.partial(tensors.two_copies, traffic // 2)}


def _xnnpack(operator: jacl.Operator, call: Call) -> Contender:
    """Save the call as a file, whose weights XNNPACK packs ahead of the timing."""
    inputs, weights = call.arrays[: call.inputs], call.arrays[len(call.arrays[: call.inputs]) :]
    config = operator.config_type(**call.fields)

    def layer(*inputs: Any) -> Any:
        return operator(*inputs, *weights, **call.static, config=config)

    try:
        content = jacl.saving.tflite_bytes(jacl.trace(layer, *inputs, profile="xnnpack"))
    except (jacl.ModelError, jacl.ValidationError):
        raise Unavailable("it cannot be saved as a file") from None
    return litert.layer_contender(content, *jax.tree.leaves(values_of(inputs)))
