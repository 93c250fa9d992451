"""Reads the calibration data, and runs the float network on them at whatever size they have."""

import dataclasses
import functools
import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

from jacl.core.annotations import AnyArray
from jacl.core.errors import naming, require
from jacl.models.model import Model, network_of, sized_for, split_samples
from jacl.quantizing.float_form import FloatForm
from jacl.quantizing.probe import Probe, Sample
from jacl.quantizing.request import Request

Batch = AnyArray | Sequence[AnyArray]
Shapes = tuple[tuple[int, ...], ...]

MOST_SIZES = 4  # Each size of a model with free axes holds compiled programs, and a copy of the weights.


@dataclasses.dataclass(frozen=True, eq=False)
class Sized:
    """The float network at one size of its inputs, with the probe that runs it."""

    form: FloatForm

    @functools.cached_property
    def probe(self) -> Probe:
        return Probe(self.form.graph, {self.form.names[value.id]: value for value in self.form.computed})


class Samples(NamedTuple):
    """Samples of one size, kept for the stages that run the network again."""

    sized: Sized
    samples: Sequence[Sample]


class Calibration:
    """A float model and its data.

    Attributes:
        form: The float form. Its free axes have the lengths of the first batch.
        has_data: Whether there are batches.
    """

    def __init__(self, model: Model, batches: Iterable[Batch] | None, request: Request) -> None:
        self._model, self._request, self.has_data = model, request, batches is not None
        self._batches = self._read(batches) if batches is not None else iter(())
        first = list(itertools.islice(self._batches, 1))
        require(first or not self.has_data, "the number of samples in batches", 0, "calibration needs at least one")
        self._batches = itertools.chain(first, self._batches)
        self.form = FloatForm.of(network_of(sized_for(model, first[0][0]) if first else model), request)
        self._sizes = {tuple(value.spec.shape for value in self.form.graph.inputs): Sized(self.form)}

    def chunks(self) -> Iterator[Samples]:
        """Yield all samples, in chunks of one size. That is possible once."""
        for _, group in itertools.groupby(itertools.chain.from_iterable(self._batches), self.shapes_of):
            samples = (list(map(np.array, sample)) for sample in group)  # The caller may reuse its arrays.
            for first in samples:
                sized = self.sized(first)
                yield Samples(sized, [first, *itertools.islice(samples, sized.probe.chunk_size - 1)])

    def shapes_of(self, sample: Sample) -> Shapes:
        return tuple(array.shape for array in sample[: len(self._model.inputs)])

    def sized(self, sample: Sample) -> Sized:
        """Return the network at the size of a sample."""
        shapes = self.shapes_of(sample)
        if shapes not in self._sizes:
            network = network_of(sized_for(self._model, sample[: len(shapes)]))
            self._sizes[shapes] = Sized(FloatForm.of(network, self._request).named_like(self.form))
        self._sizes[shapes] = self._sizes.pop(shapes)
        self._sizes = dict(list(self._sizes.items())[-MOST_SIZES:])
        return self._sizes[shapes]

    def _read(self, batches: Iterable[Batch]) -> Iterator[Sequence[Sample]]:
        """Check each batch and split it. A progress bar appears on a terminal, if the data take a while."""
        is_batches = isinstance(batches, Iterable) and not isinstance(batches, str | Mapping)
        rule = "it must be an iterable of arrays, or of tuples of them"
        require(is_batches, "batches", f"a {type(batches).__name__}", rule)
        if getattr(batches, "ndim", None) == len(self._model.inputs[0].shape):  # One array of samples is one batch.
            batches = [batches]  # type: ignore[list-item]
        for number, batch in enumerate(tqdm(batches, "Calibrating", unit="batch", disable=None, delay=1, leave=False)):
            with naming(f"batch {number}"):
                samples = split_samples(self._model, _arrays_of(batch))
                for info, *column in zip(self._model.inputs, *samples, strict=True):
                    has_nan = info.dtype.kind == "f" and any(np.isnan(array).any() for array in column)
                    require(not has_nan, f"the range of tensor {info.name!r}", "NaN", "only numbers can be quantized")
            yield samples


def _arrays_of(batch: Batch) -> list[AnyArray]:
    """Return a batch's array for each input. NumPy's float64 is narrowed."""
    arrays: list = list(batch) if isinstance(batch, tuple | list) else [batch]
    is_wide = [isinstance(array, np.ndarray) and array.dtype == np.float64 for array in arrays]
    return [np.asarray(array, np.float32) if wide else array for array, wide in zip(arrays, is_wide, strict=True)]
