"""Finds the masked values in a float model, whose errors say nothing about a quantized one."""

from collections.abc import Mapping, Sequence

import numpy as np

from jacl.analysis.runner import Sample
from jacl.core.errors import ValidationError
from jacl.models.model import Model, network_of
from jacl.quantizing.pipeline import first_recipe
from jacl.quantizing.probe import Range
from jacl.quantizing.request import Request
from jacl.quantizing.stages.masks import find_masks
from jacl.quantizing.stages.observe import observe

_LEAST_MASK = 4  # A mask that saturates moves by more than this.


class Masks:
    """Asks the quantizer for a float model's masks, the first time that a tensor may hold one."""

    def __init__(self, model: Model, samples: Sequence[Sample]) -> None:
        self._model, self._samples = model, samples
        self._limits: Mapping[str, Range] | None = None

    def where(self, name: str, values: np.ndarray, others: np.ndarray) -> np.ndarray:
        """Return which of the float model's values are masked, if the other model saturates any."""
        with np.errstate(invalid="ignore"):
            is_saturated = np.abs(values) > np.abs(others) + _LEAST_MASK
        if not is_saturated.any():
            return is_saturated
        if self._limits is None:
            self._limits = _limits(self._model, self._samples)
        floor, ceiling = self._limits.get(name, (-np.inf, np.inf))
        return (values < floor) | (values > ceiling)


def _limits(model: Model, samples: Sequence[Sample]) -> Mapping[str, Range]:
    request = Request.read(network_of(model), model.profile, "auto", np.int8, (), 100, float_io=True)
    try:
        return find_masks(observe(first_recipe(model, map(tuple, samples), request))).limits
    except ValidationError:  # It is no float model, or an input is NaN.
        return {}
