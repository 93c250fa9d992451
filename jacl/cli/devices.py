"""Spreading a batch of samples over this machine's devices."""

import dataclasses
import math
from collections.abc import Sequence
from typing import Any, Self

import jax
import numpy as np


@dataclasses.dataclass(frozen=True)
class Batching:
    """The one batch size of every call, so that a model compiles once, and the devices that share it equally."""

    size: int
    devices: Sequence[jax.Device]

    @classmethod
    def of(cls, samples: int, most_per_device: int) -> Self:
        """Use every local device that a sample is left for, with the fewest calls and then the least padding."""
        devices = jax.local_devices()[:samples]
        calls = math.ceil(samples / (most_per_device * len(devices)))
        return cls(math.ceil(samples / (calls * len(devices))) * len(devices), devices)

    def place(self, batch: np.ndarray) -> Any:
        """Fill a batch up with copies of its last sample, and give each device its part."""
        filled = np.concatenate([batch, np.repeat(batch[-1:], self.size - len(batch), 0)])
        if filled.dtype != jax.dtypes.canonicalize_dtype(filled.dtype):
            return filled  # JAX would narrow it in silence, and the model explains why it cannot take it.
        if len(self.devices) == 1:
            return jax.device_put(filled)
        mesh = jax.sharding.Mesh(np.array(self.devices), ("batch",))
        return jax.device_put(filled, jax.NamedSharding(mesh, jax.P("batch")))

    def __str__(self) -> str:
        kind = self.devices[0].device_kind
        return kind if len(self.devices) == 1 else f"{len(self.devices)} x {kind}"
