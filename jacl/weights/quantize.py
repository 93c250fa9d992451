"""`quantize_weights`: decides what becomes of each leaf, and has it rounded."""

import dataclasses
import functools
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import DTypeLike

from jacl.core import dtypes
from jacl.core.errors import ValidationError, invalid, naming, require
from jacl.core.primitives import is_eager
from jacl.kernels.blocks import DEPTH_STEP, PANEL
from jacl.ops.linear.quantized_weight import is_quantized
from jacl.weights import report
from jacl.weights.calibration import Moments
from jacl.weights.calls import Call, is_array
from jacl.weights.leaves import Recipe, quantize_leaf
from jacl.weights.trees import named_leaves
from jacl.weights.uses import Uses

_BITS = {dtypes.INT8: 8, dtypes.INT4: 4}
_FLOATS = dtypes.FLOAT32, dtypes.BFLOAT16, dtypes.FLOAT16


def quantize_weights(
    function: Callable[..., Any],
    params: Any,
    *example: Any,
    dtype: DTypeLike = np.int8,
    batches: Iterable[Any] | None = None,
    block: int | None = None,
    skip: str | Sequence[str] | Callable[[str, Any], bool] = (),
    overrides: Mapping[str, DTypeLike] | None = None,
    min_size: int = 4096,
    verbose: bool = False,
) -> Any:
    """Return `params` with a `QuantizedWeight` in the place of each large matrix, for `with_quantized_weights`.

    It traces `function(params, *example)`, and quantizes a leaf along the axes that its dots or convolutions sum over.
    A table whose rows are looked up, such as an embedding, gets int8. Sharded leaves stay sharded.

    Args:
        function: Any function that JAX can trace.
        params: A pytree. A leaf's name is its keys joined by slashes, such as "layers/mlp/kernel".
        example: The other arguments. Only their shapes and dtypes matter, so they may be `jax.ShapeDtypeStruct`s.
        dtype: `np.int8` or `jnp.int4`.
        batches: Real data, with which the rounding keeps each product's error low, as GPTQ does. A batch is a tuple of
            arguments like `example`, or that argument itself if there is only one.
        block: How many terms share a scale: a multiple of 32. By default it is 32 for int4, and all of them for int8.
        skip: The leaves to leave alone: regular expressions that are searched for in their names, or a function of a
            leaf's name and its value.
        overrides: A dtype for the leaves whose names match a regular expression. The first match counts.
        min_size: A matrix of fewer values is left alone, as is one with a side under 16.
        verbose: Whether to print what became of each leaf, and why.

    >>> import jacl, jax.numpy as jnp
    >>> params = {"w": jnp.ones((64, 128)), "b": jnp.ones(64)}
    >>> layer = lambda params, x: x @ params["w"].T + params["b"]
    >>> jacl.quantize_weights(layer, params, jnp.ones(128), dtype=jnp.int4)["w"]
    QuantizedWeight(float32[64, 128], int4, block=32, contracted_axes=(1,))
    """
    names, leaves, structure = named_leaves(params)
    with naming("quantize_weights"):
        require(callable(function), "function", f"a {type(function).__name__}", "it must be callable")
        policy = _Policy.checked(names, dtype, block, skip, overrides or {}, min_size)
        calls = None if batches is None else _calls(function, params, example, batches)
    uses = _find_uses(Call.of(function, (params, *example), {}), len(leaves))
    tables = {id(leaves[at]) for at, found in uses.items() if found.lookups}
    choices = [policy.choose(names[at], leaf, uses.get(at), id(leaf) in tables) for at, leaf in enumerate(leaves)]
    recipes = {at: recipe for at, (recipe, _) in enumerate(choices) if recipe}
    with naming("quantize_weights"):
        for at in recipes:
            _check_finite(names[at], leaves[at])
        observed = {at: names[at] for at in recipes if uses[at].products and id(leaves[at]) not in tables}
        results = _quantized(leaves, recipes, calls, observed if calls else {})
    if verbose:
        print(report.table(names, leaves, results, [reason for _, reason in choices]))
    return jax.tree.unflatten(structure, results)


@dataclasses.dataclass(frozen=True)
class _Policy:
    bits: int
    block: int | None
    skips: Callable[[str, Any], bool]
    overrides: list[tuple[re.Pattern[str], int]]
    min_size: int

    @classmethod
    def checked(cls, names: list[str], dtype: Any, block: Any, skip: Any, overrides: Any, min_size: Any) -> "_Policy":
        is_block = block is None or (isinstance(block, int | np.integer) and block > 0 and block % DEPTH_STEP == 0)
        require(is_block, "block", block, f"it must be a positive multiple of {DEPTH_STEP}")
        require(isinstance(min_size, int | np.integer), "min_size", min_size, "it must be an integer")
        require(isinstance(overrides, Mapping), "overrides", overrides, "it must map patterns to dtypes")
        listed = () if callable(skip) or skip is None else skip if isinstance(skip, list | tuple | set) else [skip]
        patterns = [_pattern("skip", pattern, names) for pattern in listed]
        skips = skip if callable(skip) else lambda name, leaf: any(pattern.search(name) for pattern in patterns)
        chosen = [(_pattern("overrides", key, names), _bits("an override", kind)) for key, kind in overrides.items()]
        return cls(_bits("dtype", dtype), block and int(block), skips, chosen, min_size)

    def choose(self, name: str, leaf: Any, uses: Uses | None, is_table: bool) -> tuple[Recipe | None, str]:
        """Return how to quantize a leaf, if at all, and any reason for that."""
        if uses is None:
            return None, "it is quantized already" if is_quantized(leaf) else "it is no float matrix"
        if self.skips(name, leaf):
            return None, "skip names it"
        if (arrangement := uses.arrangement()) is None:
            return None, "no product and no look-up reads it as it is"
        outputs, depth = arrangement.stacked_shape[-2:]
        if outputs * depth < self.min_size or min(outputs, depth) < PANEL:
            return None, f"a matrix of {outputs} by {depth} is small"
        bits = next((bits for pattern, bits in self.overrides if pattern.search(name)), 8 if is_table else self.bits)
        block = self.block or (DEPTH_STEP if bits == 4 else depth)
        # An output head often has columns that barely vary, and meet huge inputs. A tall matrix hides the extra work.
        is_centred = bool(uses.products) and (is_table or outputs >= 8 * depth)
        return Recipe(arrangement, bits, block, is_centred), "its rows are looked up" * is_table


def _bits(argument: str, dtype: Any) -> int:
    try:
        return _BITS[np.dtype(dtype)]
    except (KeyError, TypeError):
        raise invalid(argument, getattr(dtype, "__name__", dtype), "it must be np.int8 or jnp.int4") from None


def _pattern(argument: str, pattern: Any, names: Sequence[str]) -> re.Pattern[str]:
    try:
        compiled = re.compile(pattern)
    except (re.error, TypeError) as error:
        raise invalid(f"a pattern in {argument}", pattern, f"it must be a regular expression: {error}") from None
    rule = f"it matches no leaf. Their names are like {', '.join(map(repr, names[:3]))}"
    require(any(map(compiled.search, names)), f"a pattern in {argument}", pattern, rule)
    return compiled


def _calls(function: Callable[..., Any], params: Any, example: tuple[Any, ...], batches: Any) -> list[Call]:
    is_list = isinstance(batches, Iterable) and not (is_array(batches) or isinstance(batches, Mapping | str))
    require(is_list, "batches", f"a {type(batches).__name__}", "it must be a list of batches, or an iterator")
    calls, function = [], functools.partial(function)  # jit compares this by identity, and a module by its arrays.
    for at, batch in enumerate(batches):
        is_bare = len(example) == 1 and (not isinstance(batch, tuple | list) or _are_alike(batch, example[0]))
        arguments = (batch,) if is_bare else batch
        rule = f"it must be a tuple of the {len(example)} arguments that follow the parameters"
        is_tuple = isinstance(arguments, tuple | list)
        shown = f"a {type(batch).__name__}" + (f" of {len(arguments)}" if is_tuple else "")
        require(is_tuple and len(arguments) == len(example), f"batches[{at}]", shown, rule)
        calls.append(Call.of(function, (params, *arguments), {}))
        is_abstract = any(isinstance(leaf, jax.ShapeDtypeStruct) for leaf in calls[-1].leaves) or not is_eager()
        require(not is_abstract, "batches", "given", "calibration needs values, and cannot run under jit")
    require(calls, "batches", "empty", "it must hold at least one batch")
    return calls


def _are_alike(first: Any, second: Any) -> bool:
    return named_leaves(first)[0] == named_leaves(second)[0]


def _find_uses(call: Call, count: int) -> dict[int, Uses]:
    """Return the uses of each float matrix among the call's first leaves."""
    uses = {at: Uses(leaf.shape) for at, leaf in enumerate(call.leaves[:count]) if _is_candidate(leaf)}

    def trace(call: Call) -> None:
        call.run({at: found.view(jax.typeof(call.leaves[at])) for at, found in uses.items()})

    jax.make_jaxpr(trace)(call)
    return uses


def _is_candidate(leaf: Any) -> bool:
    is_matrix = is_array(leaf) and not is_quantized(leaf) and leaf.ndim >= 2 and 0 not in leaf.shape
    return is_matrix and jax.dtypes.canonicalize_dtype(leaf.dtype, allow_extended_dtype=True) in _FLOATS


def _check_finite(name: str, leaf: Any) -> None:
    if not isinstance(leaf, jax.core.Tracer | jax.ShapeDtypeStruct):
        with jax.ensure_compile_time_eval():
            count = int(_count_not_finite(leaf))
        if count:
            raise ValidationError(f"the leaf {name!r} is NaN or infinite in {count} of its values")


@jax.jit
def _count_not_finite(leaf: jax.Array) -> jax.Array:
    return jnp.count_nonzero(~jnp.isfinite(leaf))


def _quantized(
    leaves: Sequence[Any], recipes: Mapping[int, Recipe], calls: list[Call] | None, observed: Mapping[int, str]
) -> list[Any]:
    if calls and observed:  # The function runs on int8 weights, whose products it is easy to observe.
        close = {at: quantize_leaf(leaves[at], recipes[at].in_int8()) for at in observed}
        moments = Moments(calls, close, observed)

    def result(at: int) -> Any:
        moments_of = (lambda layer: moments.take((at, layer))) if at in observed else None
        return quantize_leaf(leaves[at], recipes[at], moments_of) if at in recipes else leaves[at]

    return list(map(result, range(len(leaves))))
