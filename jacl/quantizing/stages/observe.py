"""Runs the float network over all the data, once. It keeps statistics, and a bounded number of samples."""

import collections
import dataclasses
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from jacl.quantizing.calibration import MOST_SIZES, Calibration, Samples, Sized
from jacl.quantizing.float_form import FloatForm
from jacl.quantizing.probe import Sample, Tensors
from jacl.quantizing.recipe import Recipe
from jacl.quantizing.rules import is_float
from jacl.quantizing.statistics import Statistics, statistics_for

# Later stages run the kept samples several times. Their cost is counted in values, and this many products are as one.
_KEPT_VALUES, _PRODUCTS_PER_VALUE = 2**31, 64
_FEWEST_KEPT, _MOST_KEPT = 4, 256
_EXTREME_RATIO = 2  # A sample is extreme if some value in it is this much larger than in all the random ones.


def observe(recipe: Recipe) -> Recipe:
    """Fill `statistics` and `samples`."""
    calibration = recipe.calibration
    if calibration is None or not calibration.has_data:
        return recipe
    statistics = statistics_for(recipe.form, keeps_histograms=recipe.request.percentile < 100)
    names = [recipe.form.names[value.id] for value in recipe.form.computed if is_float(value)]
    reservoir, form = _Reservoir(_capacity(recipe.form), len(names)), None
    for sized, samples, tensors in _runs(calibration):
        if sized.form is not form:
            form = sized.form
            _add_constants(form, statistics)
        for name in filter(tensors.__contains__, names):
            statistics[name].add(tensors[name])
        peaks = [_peaks(tensors[name]) if name in tensors else np.zeros(len(samples)) for name in names]
        for sample, row in zip(samples, np.transpose(peaks), strict=True):
            reservoir.add(sample, row)
    return dataclasses.replace(recipe, statistics=statistics, samples=_by_size(calibration, reservoir.samples()))


def _runs(calibration: Calibration) -> Iterator[tuple[Sized, Sequence[Sample], Tensors]]:
    """Run each sample from the initial state, and also as a step of one stream, if the network has state."""
    form = calibration.form
    initial = carried = [form.values(state.initial) for state in form.graph.states]
    for sized, chunk in calibration.chunks():
        samples = [[*sample, *initial] for sample in chunk]
        yield sized, samples, sized.probe(samples)
        for sample in chunk if initial else ():
            step = [*sample, *carried]
            tensors, carried = sized.probe.step(step)
            yield sized, [step], tensors


def _add_constants(form: FloatForm, statistics: dict[str, Statistics]) -> None:
    for node in form.graph.nodes:
        for value in filter(form.is_constant, form.scaled_operands(node)):
            if (name := form.operand_name(node, value)) in statistics:
                statistics[name].add(form.values(value))


def _peaks(array: np.ndarray) -> np.ndarray:
    rows = array.reshape(len(array), array[0].size)
    return np.maximum(np.fmax.reduce(rows, 1, initial=0), -np.fmin.reduce(rows, 1, initial=0))


def _capacity(form: FloatForm) -> int:
    values = sum(math.prod(value.spec.shape) for value in form.computed)
    rows = {node: math.prod(node.outputs[0].spec.shape[:-1]) for node in form.layers}
    products = sum(count * math.prod(node.operands[1].spec.shape) for node, count in rows.items())
    return min(max(_KEPT_VALUES // (values + products // _PRODUCTS_PER_VALUE + 1), _FEWEST_KEPT), _MOST_KEPT)


class _Entry(NamedTuple):
    sample: Sample
    peaks: np.ndarray


class _Reservoir:
    """Keeps a uniform random choice of the samples, and for each value the sample in which it is largest."""

    def __init__(self, capacity: int, values: int) -> None:
        self._capacity, self._seen, self._random = capacity, 0, np.random.default_rng(0)
        self._chosen: list[_Entry] = []
        self._peaks, self._holders = np.zeros(values), dict[int, _Entry]()

    def add(self, sample: Sample, peaks: np.ndarray) -> None:
        entry, self._seen = _Entry(sample, peaks.copy()), self._seen + 1
        if len(self._chosen) < self._capacity:
            self._chosen.append(entry)
        elif (place := self._random.integers(self._seen)) < self._capacity:
            self._chosen[place] = entry
        self._holders |= dict.fromkeys(np.flatnonzero(peaks > self._peaks).tolist(), entry)
        self._peaks = np.maximum(self._peaks, peaks)

    def samples(self) -> list[Sample]:
        """Return the random ones, and a few extreme ones, on which a narrowed range must be tried too."""
        entries = list(self._chosen)
        for _ in range(self._capacity // 4):
            covered = np.max([entry.peaks for entry in entries], 0)
            missed = np.flatnonzero(self._peaks / _EXTREME_RATIO > covered)
            if not missed.size:
                break
            entries.append(self._holders[missed[0]])
        return [entry.sample for entry in entries]


def _by_size(calibration: Calibration, samples: Sequence[Sample]) -> list[Samples]:
    """Keep the most common sizes. Among those that are equally common, the larger are kept."""
    groups = collections.defaultdict(list)
    for sample in samples:
        groups[calibration.shapes_of(sample)].append(sample)
    ranked = sorted(groups.values(), key=lambda group: (len(group), sum(array.size for array in group[0])))
    return [Samples(calibration.sized(group[0]), group) for group in ranked[-MOST_SIZES:]]
