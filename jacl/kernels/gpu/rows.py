"""What the GPU's rows of the selection table share."""

from collections.abc import Callable, Sequence

import jax

from jacl.core.sharding import batch_split
from jacl.kernels import conditions as common
from jacl.kernels.bundle import whole
from jacl.kernels.call import AnyCall, Condition
from jacl.kernels.gpu import conditions
from jacl.kernels.kernel import Kernel

Run = Callable[[AnyCall], jax.Array]


def on_each_device(run: Run) -> Run:
    """Run a kernel on each device's part of a sharded batch."""

    def split_and_run(call: AnyCall) -> jax.Array:
        def compute(inputs: Sequence[jax.Array], packed: object) -> jax.Array:
            return run(call.replace(inputs=inputs, packed=packed))

        split = batch_split(call.x, call.target.devices)
        return run(call) if split is None else split.map(compute, (True, False))(call.inputs, whole(call.packed))

    return split_and_run


def row(name: str, description: str, run: Run, *own: Condition) -> Kernel:
    """Return the row of a generated kernel that has these conditions of its `own`."""
    return Kernel(
        name, description, on_each_device(run), (common.on("cuda"), conditions.usable, *own), generated_for="cuda"
    )
