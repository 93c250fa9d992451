"""Divides a layer's input channels by factors, and multiplies its weights by them, so that both round well.

The candidates are those of SmoothQuant (Xiao et al., 2023): `reach**alpha / weight**(1 - alpha)`, for the largest value
and the largest weight of each channel. At `alpha = 1/2` that is cross-layer equalization (Nagel et al., 2019).
"""

import dataclasses
from collections.abc import Sequence
from typing import Self

import numpy as np

from jacl.core import dtypes
from jacl.graph.ir import Node
from jacl.quantizing.layer_weights import by_channel

_ALPHAS = (0.25, 0.5, 0.75)
_WIDEST_RATIO = 2**12  # Between the largest and the smallest reach or weight that a factor follows.


@dataclasses.dataclass(frozen=True, eq=False)
class NoiseModel:
    """Predicts the squared error that rounding causes in a layer, if each rounding error is uniform and independent.

    Attributes:
        peaks: The largest magnitude among the taps, as `[groups, outputs of a group, inputs of a group]`.
        gains: What a squared error in each output counts, as `[groups, outputs of a group]`.
        input_gains: What a squared error in each input channel counts.
        variances: Those of the input channels.
        weight_steps: The largest stored weight.
    """

    peaks: np.ndarray
    gains: np.ndarray
    input_gains: np.ndarray
    variances: np.ndarray
    taps: int
    weight_steps: int

    @classmethod
    def of(cls, layer: Node, weights: np.ndarray, variances: np.ndarray, gains: np.ndarray, dtype: np.dtype) -> Self:
        grouped = by_channel(layer, weights)
        squares = np.einsum("goti,goti->goi", grouped, grouped)
        gains = gains.astype(np.float32).reshape(grouped.shape[:2])
        input_gains = np.einsum("goi,go->gi", squares, gains).ravel().astype(np.float64)
        return cls(np.abs(grouped).max(2), gains, input_gains, variances, grouped.shape[2], dtypes.limits(dtype)[1])

    def of_inputs(self, factors: np.ndarray, squared_step: float) -> float:
        """Return the error from rounding the divided inputs."""
        return float(squared_step / 12 * (self.input_gains * factors**2).sum())

    def of_weights(self, factors: np.ndarray) -> float:
        """Return the error from rounding the multiplied weights."""
        groups = len(self.peaks)
        steps = (self.peaks * factors.reshape(groups, 1, -1)).max(2).astype(np.float64) / self.weight_steps
        energies = (self.variances / factors**2).reshape(groups, -1).sum(1, keepdims=True) * self.taps
        return float((self.gains * steps**2 / 12 * energies).sum())

    def column_peaks(self) -> np.ndarray:
        """Return the largest weight of each input channel, as a share of its output's largest."""
        largest = self.peaks.max(2, keepdims=True)
        return (self.peaks / np.where(largest > 0, largest, 1)).max(1).ravel()


def candidate_factors(reaches: np.ndarray, models: Sequence[NoiseModel]) -> list[np.ndarray]:
    """Return factors of at most 1. A quiet channel may be loud in other data, so none counts as below the median."""
    reaches = np.maximum(reaches, np.median(reaches))
    columns = np.max([model.column_peaks() for model in models], 0)
    if not (reaches.max() > 0 and columns.max() > 0):
        return []
    floored = [np.maximum(part / part.max(), 1 / _WIDEST_RATIO) for part in (reaches, columns)]
    candidates = [floored[0] ** alpha / floored[1] ** (1 - alpha) for alpha in _ALPHAS]
    return [np.where(reaches > 0, each / each[reaches > 0].max(), 1).astype(np.float32) for each in candidates]
