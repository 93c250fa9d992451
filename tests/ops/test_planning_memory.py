"""Validation takes the same memory whatever the size of the result, so a tiny file cannot fill it while it loads."""

import contextlib
import tracemalloc

import jax
import numpy as np
import pytest

import jacl
from jacl.core.operator import REGISTRY
from jacl.profiles import PROFILES
from tests.support.examples import EXAMPLES, Key, build
from tests.support.tiers import tiered

LONG = 2**24 + 1  # It is odd, so that rules which treat a SIMD loop's tail apart come into play.
MOST_BYTES = LONG // 2  # Filling a 16-bit table takes less.


def stretched_arrays(arrays):
    """Yield specs of the arrays, in which one axis of the first, or every axis of one length, is long."""
    leaves, structure = jax.tree.flatten(arrays)
    shapes = [[leaf.shape for leaf in leaves]]
    for length in {length for leaf in leaves for length in leaf.shape}:
        shapes.append([tuple(LONG if own == length else own for own in shape) for shape in shapes[0]])
    for first in shapes[0][:1]:
        shapes += [[(*first[:at], LONG, *first[at + 1 :]), *shapes[0][1:]] for at in range(len(first))]
    for each in shapes[1:]:
        yield structure.unflatten(jax.ShapeDtypeStruct(shape, x.dtype) for shape, x in zip(each, leaves, strict=True))


def stretched_fields(operator, fields):
    """Yield the fields, in which the numbers of one are large."""
    for name, value in fields.items():
        if (operator, name) == ("conv_transpose2d", "stride"):  # It copies the weights, so the loader limits it.
            continue
        for large in (LONG, 2**20):
            yield fields | {name: jax.tree.map(lambda x, large=large: large if type(x) in (int, float) else x, value)}


def peak_of_validation(case, arrays, fields):
    tracemalloc.reset_peak()
    before = tracemalloc.get_traced_memory()[0]
    with contextlib.suppress(jacl.ValidationError):
        case.operator.validate(*arrays, **case.static, config=case.operator.config_type(**fields))
    return tracemalloc.get_traced_memory()[1] - before


@pytest.fixture
def _traced_memory():
    tracemalloc.start()
    yield
    tracemalloc.stop()


@pytest.mark.usefixtures("_traced_memory")
@pytest.mark.parametrize("name", tiered(sorted(set(REGISTRY) - {"unstack"}), one_in=4))
def test_no_planner_allocates_in_proportion_to_its_result(name):
    """`unstack` is left out, as it returns a Python object for each slice."""
    operator = REGISTRY[name]
    kinds = [kind for kind in ("float32", "qint8", "quint8", "qint16") if kind in operator._types]
    profiles = [{"profile": profile} for profile in PROFILES] if operator._rounding else [{}]
    for kind in kinds or operator._types[:1]:
        for variant in range(EXAMPLES[name].variants):
            case = build(Key(name, kind, variant))
            for fields in (case.fields | profile for profile in profiles):
                calls = [(arrays, fields) for arrays in stretched_arrays(case.arrays)]
                calls += [(case.arrays, larger) for larger in stretched_fields(name, fields)]
                for arrays, given in calls:
                    assert peak_of_validation(case, arrays, given) < MOST_BYTES, (jax.tree.map(np.shape, arrays), given)
