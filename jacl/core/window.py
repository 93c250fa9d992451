"""Geometry of a window that slides over an image, and the two image layouts."""

import dataclasses
from typing import Any, Self

from jacl.core.errors import require
from jacl.core.spec import Spec

IntPair = tuple[int, int]


@dataclasses.dataclass(frozen=True)
class Window:
    """A window's steps over an image of a known size. Every pair is (height, width).

    `padding` is what kernels must add for `output` positions to fit: it includes the cells by which
    a last window overhangs in ceil mode, and `overhang` counts those.
    """

    size: IntPair = (1, 1)
    stride: IntPair = (1, 1)
    dilation: IntPair = (1, 1)
    padding: tuple[IntPair, IntPair] = ((0, 0), (0, 0))
    overhang: IntPair = (0, 0)
    output: IntPair = (1, 1)

    @classmethod
    def over(
        cls, image: IntPair, size: Any, stride: Any, padding: Any, dilation: Any = (1, 1), ceil_mode: bool = False
    ) -> Self:
        """Lay out windows: `output = R((image + padding - span) / stride) + 1`, R being floor or ceil.

        >>> Window.over((6, 6), size=(3, 3), stride=(2, 2), padding="same").padding
        ((0, 1), (0, 1))
        """
        axes = []
        for axis, name in enumerate(("height", "width")):
            span = (size[axis] - 1) * dilation[axis] + 1
            widths = padding if isinstance(padding, str) else padding[axis]
            axes.append(_slide(name, image[axis], span, stride[axis], widths, ceil_mode))
        widths, overhang, output = zip(*axes, strict=True)
        return cls(size, stride, dilation, widths, overhang, output)

    @property
    def taps(self) -> int:
        """The number of cells that one window reads."""
        return self.size[0] * self.size[1]

    @property
    def is_padded(self) -> bool:
        return self.padding != ((0, 0), (0, 0))

    def visits_each_cell_of(self, image: tuple[int, ...]) -> bool:
        """Return whether this is a 1x1 window with stride 1, under which a convolution is a plain matrix product."""
        return self.taps == 1 and not self.is_padded and self.output == image


def _slide(name: str, length: int, span: int, stride: int, padding: Any, ceil: bool) -> tuple[IntPair, int, int]:
    require(length > 0, f"the {name} of x", length, "an image must not be empty")
    if padding == "same":
        total = max((-(-length // stride) - 1) * stride + span - length, 0)
        return (total // 2, total - total // 2), 0, -(-length // stride)
    before, after = (0, 0) if padding == "valid" else padding
    room = length + before + after - span
    require(room >= 0, f"the padded {name} of x", room + span, f"the window spans {span}: the output is empty")
    steps = -(-room // stride) if ceil else room // stride
    overhang = max(steps * stride - room, 0)
    return (before, after + overhang), overhang, steps + 1


@dataclasses.dataclass(frozen=True)
class ImageLayout:
    """The user's arrangement of an image. Kernels see batched NHWC only."""

    channels_first: bool
    batched: bool

    @classmethod
    def of(cls, x: Spec, layout: str) -> Self:
        require(x.ndim in (3, 4), "x", x, f"it must have rank 4 ({layout}) or rank 3 ({layout[1:]})")
        return cls(channels_first=layout == "NCHW", batched=x.ndim == 4)

    def kernel_shape(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        """Return the NHWC shape of a user's image."""
        batch, *rest = shape if self.batched else (1, *shape)
        return (batch, *rest[1:], rest[0]) if self.channels_first else (batch, *rest)

    def user_shape(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        """Return the user's shape of an NHWC image."""
        arranged = (shape[0], shape[3], *shape[1:3]) if self.channels_first else shape
        return arranged if self.batched else arranged[1:]

    def to_kernel(self, x: Any) -> Any:
        x = x if self.batched else x[None]
        return x.transpose(0, 2, 3, 1) if self.channels_first else x

    def to_user(self, y: Any) -> Any:
        y = y.transpose(0, 3, 1, 2) if self.channels_first else y
        return y if self.batched else y[0]
