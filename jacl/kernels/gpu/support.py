"""Where the Mosaic kernels may run, and their entry points, which import Pallas only when it is needed."""

import importlib.util
from collections.abc import Callable
from typing import Any

import jax

# Mosaic GPU's interface still changes, so by default it is used only in the series that ran on an H100.
TESTED_JAX_SERIES = (0, 11)
_HOPPER = ("H100", "H200", "GH200", "H800", "H20")


def untested_jax() -> str | None:
    """Return why this version of JAX does not get the kernels by default, or None."""
    if jax.__version_info__[:2] == TESTED_JAX_SERIES:
        return None
    series = ".".join(map(str, TESTED_JAX_SERIES))
    return f'it was run on jax {series}, not {jax.__version__}: install the cuda extra, or use_backend("mosaic")'


def unsuitable_machine() -> str | None:
    """Return why the kernels cannot be built for this process's GPU, or for that of an abstract mesh, or None."""
    device = jax.sharding.get_abstract_mesh().abstract_device or jax.devices()[0]
    if not any(model in _HOPPER for model in device.device_kind.replace("-", " ").split()):
        return f"it needs a Hopper GPU, and the device is {device.device_kind}"
    return None if importlib.util.find_spec("absl") else "Mosaic GPU needs absl-py: install the cuda extra"


def launch(body: Callable[..., None], count: int, result: jax.ShapeDtypeStruct, *inputs: jax.Array) -> jax.Array:
    from jacl.kernels.gpu import mosaic

    return mosaic.launch(body, count, result, *inputs)


def large_gemm(*arguments: Any) -> jax.Array:
    from jacl.kernels.gpu import large_gemm

    return large_gemm.large_gemm(*arguments)
