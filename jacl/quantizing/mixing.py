"""Gives each node the fastest precision whose estimated error fits a budget."""

import collections
import dataclasses
import math
from collections.abc import Iterable, Mapping

import numpy as np

from jacl.graph.ir import Node, Value
from jacl.graph.rewrites.decompose import function_of
from jacl.quantizing.estimates import Estimates
from jacl.quantizing.groups import connected_groups
from jacl.quantizing.recipe import Choice, Recipe
from jacl.quantizing.rules import Precision, Rule, has_dynamic_range_layers, has_kernel, is_float, is_lookup

_SMALLEST_TABLE = 2**12  # Rounding a smaller one saves too little to be worth a dynamic-range lookup.


@dataclasses.dataclass(frozen=True)
class Budget:
    """What each kind of rounding may add to the error of the outputs, in all."""

    static: float
    dynamic: float
    weights: float


def uniform_choices(recipe: Recipe, precision: Precision, reason: str) -> dict[str, Choice]:
    """Return one precision for every node that has a kernel for it."""
    form, choices = recipe.form, dict[str, Choice]()
    for node in form.graph.nodes:
        if settled := _settled(recipe, node):
            choice = settled
        elif not has_kernel(node, form.graph.constants, recipe.request.profile, precision):
            is_expected = precision is Precision.DYNAMIC and not _has_weights(recipe, node)
            choice = Choice(Precision.FLOAT, "it has no weights" if is_expected else no_kernel(precision))
        elif _only_moves(recipe, node) and _sources(recipe, choices, node) == {Precision.FLOAT}:
            choice = Choice(Precision.FLOAT, "it moves floats")
        else:
            choice = Choice(precision, reason)
        choices[form.name(node)] = choice
    return choices


def _settled(recipe: Recipe, node: Node) -> Choice | None:
    """Return the choice for a node that stays as it is, whatever was asked for."""
    if recipe.form.name(node) in recipe.form.kept:
        return Choice(Precision.FLOAT, "keep_float names it")
    if node in recipe.form.from_sizes:
        return Choice(Precision.FLOAT, "its range depends on the length of a free axis")
    return None if any(map(is_float, node.operands)) else Choice(Precision.FLOAT, "it reads no floats")


def no_kernel(precision: Precision) -> str:
    return f"the runtime has no {precision} kernel"


def _has_weights(recipe: Recipe, node: Node) -> bool:
    constants = [value for value in node.operands if recipe.form.is_constant(value) and is_float(value)]
    is_elementwise = recipe.form.rule(node) is not Rule.FLOAT and function_of(node) != "matmul"
    return bool(node.regions) or (not is_elementwise and any(sum(n > 1 for n in x.spec.shape) > 1 for x in constants))


def _only_moves(recipe: Recipe, node: Node) -> bool:
    return recipe.form.rule(node) in (Rule.SHARES, Rule.READS) and bool(recipe.form.activations(node))


def _sources(recipe: Recipe, choices: Mapping[str, Choice], node: Node) -> set[Precision | None]:
    """Return the dtypes in which a node's activations are written. That of an input or a state is None."""
    writers = (recipe.form.producers.get(value.id) for value in recipe.form.activations(node))
    return {Precision(choices[recipe.form.name(each)].precision.dtype.name) if each else None for each in writers}


def mixed_choices(recipe: Recipe, estimates: Estimates, budget: Budget) -> Recipe:
    """Fill `choices` and `interface`."""
    mixer = _Mixer(recipe, estimates, budget)
    choices = mixer.run()
    return dataclasses.replace(recipe, choices=choices, interface=mixer.interface(choices))


def _threshold(errors: Iterable[float], budget: float) -> float:
    """Return the largest of the errors that fits the budget together with all smaller ones."""
    ascending = np.sort([0.0, *errors])
    return float(ascending[np.cumsum(ascending**2) <= budget**2][-1]) if budget else -math.inf


class _Mixer:
    def __init__(self, recipe: Recipe, estimates: Estimates, budget: Budget) -> None:
        self._recipe, self._form, self._estimates = recipe, recipe.form, estimates
        self._has_dynamic = has_dynamic_range_layers(recipe.request.profile)
        # These are rounded to int16 at best, whatever the nodes beside them do.
        self._integer_ends = {self._form.names[x.id] for x in self._form.interface if not recipe.request.float_io}
        moved = {self._form.name(node) for node in self._form.graph.nodes if self._form.passes_scale_on(node)}
        self._most = {
            precision: _threshold((error for name, error in errors.items() if name not in moved), budget.static)
            for precision, errors in estimates.rounding.items()
        }
        self._most[Precision.DYNAMIC] = _threshold(estimates.dynamic.values(), budget.dynamic)
        self._most_for_integer_weights = budget.weights / 4
        self._most_from_weights = _threshold(estimates.weights.values(), budget.weights)

    def run(self) -> dict[str, Choice]:
        floors = dict.fromkeys(self._form.graph.nodes, None)
        while True:  # Each round only raises precisions.
            choices = self._in_order(floors)
            raised = self._split_functions(choices) | self._needless_int8(choices)
            if all(floors[node] == choice for node, choice in raised.items()):
                return choices
            floors |= raised

    def interface(self, choices: Mapping[str, Choice]) -> dict[str, np.dtype]:
        """An input or an output is int8 if it can be, and otherwise int16."""
        found = {}
        for value in () if self._recipe.request.float_io else self._form.interface:
            name, writer = self._form.names[value.id], self._form.producers.get(value.id)
            written = choices[self._form.name(writer)].precision if writer else Precision.FLOAT
            fitting = Precision.INT16 if self._objection([name], Precision.INT8) else Precision.INT8
            found[name] = (written if written.is_static else fitting).dtype
        return found

    def _in_order(self, floors: Mapping[Node, Choice | None]) -> dict[str, Choice]:
        choices: dict[str, Choice] = {}
        for node in self._form.graph.nodes:
            choices[self._form.name(node)] = self._choice(node, floors[node], choices)
        return choices

    def _choice(self, node: Node, floor: Choice | None, choices: Mapping[str, Choice]) -> Choice:
        """Return the first precision that nothing speaks against, with what spoke against the one before."""
        if settled := _settled(self._recipe, node):
            return settled
        sources = _sources(self._recipe, choices, node)
        if _only_moves(self._recipe, node) and sources == {Precision.FLOAT}:
            return Choice(Precision.FLOAT, "it moves floats")
        reason, order = "it keeps the quality", list(Precision)
        for precision in self._ladder(node):
            if floor is not None and order.index(precision) < order.index(floor.precision):
                reason = floor.reason
            elif objection := self._against(node, precision):
                reason = objection
            elif precision is Precision.INT8 and self._form.passes_scale_on(node) and sources == {Precision.INT16}:
                reason = "it moves int16 values"
            else:
                return Choice(precision, reason)
        return self._with_integer_weights(node) or Choice(Precision.FLOAT, reason)

    def _with_integer_weights(self, node: Node) -> Choice | None:
        """Float weights take four times the bytes, so a layer rather exceeds its share of the budget."""
        form, name = self._form, self._form.name(node)
        if self._estimates.weights.get(name, math.inf) > self._most_from_weights:
            return None
        rounding = self._estimates.rounding[Precision.INT16]
        errors = {
            Precision.DYNAMIC: self._estimates.dynamic[name],
            Precision.INT16: max(rounding[form.operand_name(node, value)] for value in form.rounded_values(node)),
        }
        best = min(filter(errors.__contains__, self._ladder(node)), key=errors.__getitem__, default=None)
        if best is None or errors[best] > self._most_for_integer_weights:
            return None
        return Choice(best, f"it adds {errors[best]:.1%}, but keeps its weights small")

    def _ladder(self, node: Node) -> list[Precision]:
        """Return precisions from the fastest. LiteRT computes int16 more slowly than floats, but it saves weights."""
        if is_lookup(node, self._form.graph.constants):
            is_large = math.prod(node.operands[0].spec.shape) >= _SMALLEST_TABLE
            return [Precision.INT8] * (len(self._form.ties[node]) == 1) + [Precision.DYNAMIC] * is_large
        if not self._has_dynamic:
            return [Precision.INT8, Precision.INT16]
        if self._form.rule(node) is Rule.LAYER and function_of(node) != "depthwise_conv2d":
            return [Precision.INT8, Precision.DYNAMIC, Precision.INT16]
        return [Precision.INT8]

    def _against(self, node: Node, precision: Precision) -> str | None:
        form, name = self._form, self._form.name(node)
        if not has_kernel(node, form.graph.constants, self._recipe.request.profile, precision):
            return no_kernel(precision)
        if self._estimates.weights.get(name, -math.inf) > self._most_from_weights:
            return f"rounding its weights would add {self._estimates.weights[name]:.1%}"
        if precision.is_static:
            return self._objection([form.operand_name(node, value) for value in form.rounded_values(node)], precision)
        error = self._estimates.dynamic.get(name, 0)
        most = self._most[precision] if name in self._estimates.dynamic else self._most_from_weights
        return f"dynamic range would add {error:.1%}" if error > most else None

    def _objection(self, names: list[str], precision: Precision) -> str | None:
        errors, exempt = self._estimates.rounding[precision], self._integer_ends if precision is Precision.INT16 else ()
        worst = max(
            (name for name in names if name not in exempt or math.isinf(errors[name])),
            key=errors.__getitem__,
            default=None,
        )
        if worst is None or errors[worst] <= self._most[precision]:
            return None
        return (
            f"{precision} cannot hold all of {worst}"
            if math.isinf(errors[worst])
            else f"{worst} in {precision} would add {errors[worst]:.1%}"
        )

    def _split_functions(self, choices: Mapping[str, Choice]) -> dict[Node, Choice]:
        """The parts of a norm or an activation that was spelled out leave int8 together, to spare conversions."""
        parts, raised = collections.defaultdict(list), dict[Node, Choice]()
        for node in self._form.graph.nodes:
            if node.origin and self._form.rule(node) not in (Rule.LAYER, Rule.FLOAT):
                parts[node.origin].append(node)
        for nodes in parts.values():
            kinds = {choices[self._form.name(node)].precision for node in nodes}
            if Precision.INT8 in kinds and len(kinds) > 1:
                raised |= dict.fromkeys(
                    self._in_int8(choices, nodes), Choice(Precision.INT16, "another part of its layer needs it")
                )
        return raised

    def _needless_int8(self, choices: Mapping[str, Choice]) -> dict[Node, Choice]:
        """int8 pays for its conversions in products, and on the way from one product to another."""
        form, nodes = self._form, self._in_int8(choices, self._form.graph.nodes)
        ends = (
            []
            if self._recipe.request.float_io
            else [x.id for x in form.interface if not self._objection([form.names[x.id]], Precision.INT8)]
        )
        after, before = set(ends), set(ends)
        for node in nodes:
            if (
                self._is_product(node)
                or is_lookup(node, form.graph.constants)
                or any(x.id in after for x in node.operands)
            ):
                after.update(value.id for value in node.outputs)
        for node in reversed(nodes):
            if self._is_product(node) or any(value.id in before for value in node.outputs):
                before.update(value.id for value in node.operands)
        needed = [node for node in nodes if self._is_product(node) or self._lies_between(node, after, before)]
        for group in (
            connected_groups([node, *node.operands, *node.outputs] for node in needed) if self._has_dynamic else ()
        ):
            products = [item for item in group if isinstance(item, Node) and self._is_product(item)]
            is_alone = len(products) == 1 and function_of(products[0]) == "fully_connected"
            if is_alone and not any(isinstance(item, Value) and item.id in ends for item in group):
                needed = [node for node in needed if node not in group]  # A dynamic-range layer is as fast.
        return {node: Choice(Precision.INT16, "its neighbours are not int8") for node in nodes if node not in needed}

    def _lies_between(self, node: Node, after: set[int], before: set[int]) -> bool:
        return any(value.id in after and (value.id in before or not is_float(value)) for value in node.outputs)

    def _is_product(self, node: Node) -> bool:
        return self._form.rule(node) is Rule.LAYER or function_of(node) == "matmul"

    def _in_int8(self, choices: Mapping[str, Choice], nodes: Iterable[Node]) -> list[Node]:
        return [node for node in nodes if choices[self._form.name(node)].precision is Precision.INT8]
