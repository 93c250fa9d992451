"""The geometry that convolutions, fully connected layers and matrix products share.

It connects the user's arrays to a kernel's problem.
"""

import dataclasses
import math
from typing import Any, Protocol

import jax

from jacl.core.config import Activation
from jacl.core.explanation import Target
from jacl.core.plan import KernelTask
from jacl.core.quantization import Quantization
from jacl.core.spec import Spec
from jacl.core.window import ImageLayout, Window
from jacl.kernels import selection
from jacl.kernels.backend import current_backend
from jacl.kernels.bundle import Bundle
from jacl.kernels.call import Call
from jacl.kernels.dead_taps import has_costly_dead_taps, run_live_taps
from jacl.kernels.dispatch import dispatch
from jacl.kernels.formats import Format
from jacl.kernels.layouts import Plain
from jacl.kernels.parameters import Parameters, Unprepared
from jacl.kernels.problems import Contraction, Convolution, Matmul
from jacl.profiles.facts import Transposition


class LayerConfig(Protocol):
    """The fields that the configs of all layers with weights share."""

    @property
    def activation(self) -> Activation: ...
    @property
    def output(self) -> Quantization | None: ...
    @property
    def profile(self) -> str: ...
    @property
    def precision(self) -> str: ...


@dataclasses.dataclass(frozen=True)
class RowLayout:
    """Presents `[..., depth]` to kernels as `[batch, rows, depth]`. The first axis stays the batch."""

    leading: tuple[int, ...]

    @property
    def window(self) -> Window:
        return Window(output=(math.prod(self.leading[1:]), 1))

    def kernel_shape(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        return (*(self.leading[:1] or (1,)), self.window.output[0], shape[-1])

    def to_kernel(self, x: jax.Array) -> jax.Array:
        return x.reshape(self.kernel_shape(x.shape))

    def to_user(self, y: jax.Array) -> jax.Array:
        return y.reshape(*self.leading, y.shape[-1])


@dataclasses.dataclass(frozen=True)
class LayerShape:
    """A contraction's geometry. `weight_layout` names the axes of `w` with letters from OHWI.

    `kind` is "convolution", "fully_connected" or "matmul", and `names` are the operands' names in error messages.
    """

    kind: str
    layout: ImageLayout | RowLayout
    weight_layout: str
    output_shape: tuple[int, ...]
    window: Window
    groups: int = 1
    method: str = "auto"
    names: tuple[str, str] = ("x", "w")
    is_depthwise_operator: bool = False
    transposition: Transposition | None = None

    def weights(self, shape: tuple[int, ...]) -> Plain:
        """Return the layout of the user's weights."""
        return Plain.of(shape, self.weight_layout)

    def problem(self, x_format: Format, w_format: Format, w: Spec, **fields: Any) -> Contraction:
        outputs, *_, channels = self.weights(w.shape).shape
        fields |= {"x": x_format, "w": w_format, "outputs": outputs}
        if isinstance(self.layout, RowLayout):
            return Matmul(**fields)
        fields |= {"window": self.window, "groups": self.groups, "depthwise": channels == 1 and self.groups > 1}
        return Convolution(**fields, method=self.method, channels_first=self.layout.channels_first)

    def _input_shape(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        if isinstance(self.layout, RowLayout):
            return self.layout.kernel_shape(shape)
        return shape if self.layout.batched else (1, *shape)

    def _drops_taps(self, shape: tuple[int, ...]) -> bool:
        return has_costly_dead_taps(self.window, self.layout.kernel_shape(shape))

    def task(self, problem: Contraction, x: Spec) -> KernelTask | None:
        """Describe the kernel's work on `x`, or return None if the weights must be cut for it."""
        return None if self._drops_taps(x.shape) else KernelTask(problem, (self._input_shape(x.shape),))

    def prepare(self, problem: Contraction, x: Spec, parameters: Parameters) -> Bundle:
        """Pack parameters for the default device. The shape of `x` is only a hint."""
        like_x = jax.ShapeDtypeStruct(self._input_shape(x.shape), x.dtype)
        return selection.prepare(Call(problem, (like_x,), parameters, Target.of(None), current_backend())).bundled()

    def run(self, problem: Contraction, x: jax.Array, packed: Unprepared | Bundle) -> jax.Array:
        layout = self.layout
        if isinstance(problem, Convolution) and self._drops_taps(x.shape):
            channels_last = dataclasses.replace(problem, channels_first=False)
            return layout.to_user(run_live_taps(_dispatch, channels_last, layout.to_kernel(x), packed))
        if isinstance(layout, RowLayout):
            return layout.to_user(_dispatch(problem, layout.to_kernel(x), packed))
        return _dispatch(problem, x, packed) if layout.batched else _dispatch(problem, x[None], packed)[0]


def _dispatch(problem: Contraction, x: jax.Array, packed: object) -> jax.Array:
    return dispatch(problem, [x], packed)
