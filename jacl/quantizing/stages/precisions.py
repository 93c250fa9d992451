"""Gives each node a precision: the one that was asked for, or else the fastest that keeps the quality.

Estimates propose each choice, and a run of the quantized network on the kept samples decides.
"""

import dataclasses
import math
from collections.abc import Iterable, Iterator

from jacl.core import dtypes
from jacl.core.errors import ValidationError
from jacl.quantizing.estimates import Estimates, estimate_errors
from jacl.quantizing.measuring import measure
from jacl.quantizing.mixing import Budget, mixed_choices, no_kernel, uniform_choices
from jacl.quantizing.quality import POOR
from jacl.quantizing.recipe import Recipe
from jacl.quantizing.rules import Precision
from jacl.quantizing.stages.biases import correct_biases
from jacl.quantizing.stages.ranges import choose_ranges
from jacl.quantizing.stages.scales import share_scales
from jacl.quantizing.stages.weights import round_weights

GOOD = 0.1  # The error that a mix of precisions aims at.
_MOST_FROM_ONE = 0.08  # int8 as a whole may be less than good only if no single rounding is to blame.
_MOST_UNEXPLAINED = 5  # Errors that add up coherently make the measured one two or three times the estimate.
_FIRST_STATIC_BUDGET, _TIGHTENING, _ROUNDS = GOOD / 5, 2.5, 3
_NEARLY = 1.1  # A slower network must lower the error by this factor.


def choose_precisions(recipe: Recipe) -> Recipe:
    """Fill `choices` and `interface`. If they were tried as they stand, fill `measurement` too."""
    request = recipe.request
    if request.activations is not None:
        return _uniform(recipe, request.activations, "it was asked for")
    usual = dataclasses.replace(request, weights=dtypes.INT8, percentile=100)
    if request == usual:
        return _fastest_good(recipe)
    # What 4-bit weights or a percentile cost was asked for, and no precision should make up for it.
    trial = dataclasses.replace(recipe, request=usual)
    chosen = _fastest_good(choose_ranges(trial) if request.percentile < 100 else trial)
    return dataclasses.replace(recipe, choices=chosen.choices, interface=chosen.interface)


def _uniform(recipe: Recipe, precision: Precision, reason: str) -> Recipe:
    names = [] if recipe.request.float_io else [recipe.form.names[value.id] for value in recipe.form.interface]
    choices = uniform_choices(recipe, precision, reason)
    return dataclasses.replace(recipe, choices=choices, interface=dict.fromkeys(names, precision.dtype))


def _fastest_good(recipe: Recipe) -> Recipe:
    estimates = estimate_errors(recipe)
    if whole := _wholly_int8(recipe, estimates):
        return whole
    trials = _Trials(recipe, estimates)
    found = trials.first_within(GOOD, _with_integer_weights(estimates)) or trials.nearly_best()
    if _error(found) > POOR:
        found = trials.first_within(POOR, _with_float_weights(estimates)) or trials.nearly_best()
    of_interface = max((estimates.rounding[Precision.INT16][name] for name in found.interface), default=0)
    if _error(found) > (GOOD if of_interface > _MOST_FROM_ONE else POOR):
        raise _refusal(found, estimates)
    return found


def _wholly_int8(recipe: Recipe, estimates: Estimates) -> Recipe | None:
    """Microcontrollers and NPUs need int8 throughout, which is worth a larger error than a mix may have."""
    whole = _uniform(recipe, Precision.INT8, "it keeps the quality")
    form, nodes = recipe.form, [node for node in recipe.form.graph.nodes if whole.precision(node).is_static]
    rounded = {form.operand_name(node, value) for node in nodes for value in form.rounded_values(node)}
    errors = [estimates.rounding[Precision.INT8][name] for name in rounded | whole.interface.keys()]
    errors += [estimates.weights.get(form.name(node), 0) for node in nodes]
    if max(errors, default=0) > _MOST_FROM_ONE or _total(errors) > 2 * POOR:
        return None
    has_floats = any(choice.reason == no_kernel(Precision.INT8) for choice in whole.choices.values())
    most = GOOD if has_floats else min(max(_MOST_UNEXPLAINED * _total(errors), GOOD), POOR)
    return whole if _error(whole := _measured(whole)) <= most else None


def _with_integer_weights(estimates: Estimates) -> Iterator[Budget]:
    """Yield ever tighter budgets. A layer is much slower in int16, so it stays dynamic unless that costs much."""
    yield Budget(_FIRST_STATIC_BUDGET, GOOD, POOR)
    dynamic = max(GOOD / 2, _total(estimates.weights.values()) / 3)
    for step in range(1, _ROUNDS):
        yield Budget(_FIRST_STATIC_BUDGET / _TIGHTENING**step, dynamic, POOR)
    yield Budget(0, dynamic, POOR)


def _with_float_weights(estimates: Estimates) -> Iterator[Budget]:
    """Yield budgets under which more and more layers stay in float. Under the last, all do."""
    for step in range(1, _ROUNDS + 1):
        budget = min(_total(estimates.weights.values()), POOR) / _TIGHTENING**step
        yield Budget(0, budget, budget)
    yield Budget(0, 0, 0)


class _Trials:
    """The mixes that have been measured, from the fastest."""

    def __init__(self, recipe: Recipe, estimates: Estimates) -> None:
        self._recipe, self._estimates, self._tried = recipe, estimates, dict[tuple, Recipe]()

    def first_within(self, most: float, budgets: Iterable[Budget]) -> Recipe | None:
        for budget in budgets:
            mixed = mixed_choices(self._recipe, self._estimates, budget)
            key = (*(choice.precision for choice in mixed.choices.values()), *mixed.interface.values())
            if key not in self._tried:
                self._tried[key] = _measured(mixed)
            if _error(self._tried[key]) <= most:
                return self._tried[key]
        return None

    def nearly_best(self) -> Recipe:
        least = min(map(_error, self._tried.values()))
        return next(recipe for recipe in self._tried.values() if _error(recipe) <= least * _NEARLY)


def _measured(recipe: Recipe) -> Recipe:
    return dataclasses.replace(recipe, measurement=measure(correct_biases(round_weights(share_scales(recipe)))))


def _error(recipe: Recipe) -> float:
    assert recipe.measurement is not None
    return recipe.measurement.error


def _total(errors: Iterable[float]) -> float:
    return math.hypot(*errors)


def _refusal(recipe: Recipe, estimates: Estimates) -> ValidationError:
    assert recipe.measurement is not None
    output, error = max(recipe.measurement.outputs.items(), key=lambda item: item[1])
    problem = f"the quality cannot be kept: at best, the error of {output!r} is {error:.0%} of its spread"
    accept = "or pass activations=np.int8 or np.int16 to accept the loss"
    if not recipe.interface:
        return ValidationError(f"{problem}, even in float32. Return a tensor that depends less on rounding, {accept}")
    culprit = max(recipe.interface, key=estimates.rounding[Precision.INT16].__getitem__)
    cause = f"Not even int16 can hold the values of tensor {culprit!r}, which is an input or an output"
    ways = "Pass float_io=True, or give its parts of different sizes a tensor each"
    return ValidationError(f"{problem}. {cause}. {ways}, {accept}")
