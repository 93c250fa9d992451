"""Whether this process can run the fused kernels."""

import functools
import warnings

import jax
import numpy as np

from jacl.arithmetic.rules.output_stage import OutputStage
from jacl.arithmetic.rules.rescale import DoubleRounding
from jacl.core import dtypes
from jacl.core.explanation import Target
from jacl.core.window import Window
from jacl.kernels.call import Call
from jacl.kernels.epilogue import apply_to_arrays
from jacl.kernels.formats import Integers
from jacl.kernels.gpu.depthwise import depthwise
from jacl.kernels.layouts import Weights
from jacl.kernels.parameters import Parameters
from jacl.kernels.problems import Convolution
from jacl.kernels.xla import integer

_AMPERE, _HOPPER = (8, 0), (9, 0)


@functools.cache
def capabilities() -> tuple[tuple[int, ...], ...]:
    """Return the compute capability of each NVIDIA GPU of this process."""
    try:
        devices = jax.local_devices(backend="cuda")
    except RuntimeError:
        return ()
    return tuple(tuple(map(int, device.compute_capability.split("."))) for device in devices)


def refusal() -> str | None:
    """Return why the fused kernels cannot run, or None if they can."""
    if not capabilities():
        return "this process has no NVIDIA GPU"
    if (oldest := min(capabilities())) < _AMPERE:
        return f"it needs compute capability 8.0 or later, and the GPU has {oldest[0]}.{oldest[1]}"
    return failed_check()


def has_warpgroups() -> bool:
    """Tell whether every GPU has `wgmma`, which only Hopper does."""
    return set(capabilities()) == {_HOPPER}


def shared_bytes() -> int:
    """Return how much shared memory a block may have. Every supported card gives 96 KiB."""
    return 1024 * (227 if has_warpgroups() else 96)


@functools.cache
def failed_check() -> str | None:
    """Run a tiny kernel beside the portable path, once. If they differ, warn and return the reason."""
    try:
        # This runs while some other program is lowered, maybe for a mesh.
        with jax.core.eval_context(), jax.sharding.use_abstract_mesh(jax.sharding.AbstractMesh((), ())):
            failure = None if np.array_equal(*_run_both()) else "its result differs from the portable path's"
    except Exception as error:  # The custom call is internal to XLA, and may fail in any way.
        failure = f"{type(error).__name__}: {error}"
    if failure is None:
        return None
    reason = f"a test kernel failed under jax {jax.__version__}: {failure}"
    warnings.warn(f"jacl uses its slower portable kernels on this GPU, because {reason}", RuntimeWarning, stacklevel=1)
    return reason


def check_device() -> jax.Device:
    """Return the device on which the check runs."""
    return jax.local_devices(backend="cuda")[0]


def _run_both() -> tuple[jax.Array, jax.Array]:
    """Compute a depthwise layer that takes several blocks, with both kinds of operand: arguments and a constant."""
    random, window = np.random.default_rng(0), Window.over((1, 96), (1, 2), (1, 1), "same")
    x, weights = random.integers(-128, 128, (2, 1, 96, 8), np.int8), random.integers(-9, 9, (8, 1, 2, 1), np.int8)
    zero_point, low, high = (np.array(value, np.int32) for value in (3, -128, 127))
    stage = OutputStage(DoubleRounding.of(2**30 + 1, 2), zero_point, low, high, dtypes.INT8)
    bytes_ = Integers(dtypes.INT8)
    problem = Convolution(x=bytes_, w=bytes_, outputs=8, window=window, groups=8, depthwise=True)
    packed = Parameters(Weights.in_order(weights), None, (stage,), np.array(5, np.int32)).portable(problem)

    @jax.jit
    def both(x: jax.Array) -> tuple[jax.Array, jax.Array]:
        portable = apply_to_arrays(packed.epilogue, integer.depthwise(problem, x, packed))
        return depthwise(Call(problem, (x,), packed, Target("cuda"), "auto")), portable

    return both(jax.device_put(x, check_device()))
