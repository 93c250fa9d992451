"""What the sweep times: an operator's call, and the same work in PyTorch."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from bench.sweep.draw import Draw
from jacl.benchmarking.peers import module


@dataclasses.dataclass(frozen=True)
class Call:
    """The call `operator(*arrays, **static, config=config_type(**fields))`.

    Attributes:
        arrays: NumPy arrays or `QuantizedArray`s of them, alone or in the operator's groups.
        fields: The config's fields. None names a profile.
        torch: PyTorch's counterpart, if it has one. It takes a tensor for each array.
        reference: A function of the same tensors, with real values, that gives the right result. By default it is
            `torch`. It may leave out the last results, and the end of each.
        static: The operator's arguments that are no arrays.
        inputs: How many arrays are inputs of a one-layer file, if not all. The others are its weights.
        torch_arrays: What PyTorch gets in place of `arrays`.
        indices: More arguments for PyTorch, which gets them as int64.
        prepare: What turns the tensors into the arguments of `torch`, ahead of the timing.
        channels_first: Whether PyTorch sees arrays of rank 4 or more with their last axis second.
        selects: Whether it only moves or compares values. PyTorch can then work on a quantized array's integers.
        operations: Its multiply-adds, times two.
        steps: By how many steps a stored integer may miss the reference, if not by the usual.
        slack: A factor on the tolerance of floats.
        misses: The share of the results that may miss the reference, where the function jumps.
    """

    arrays: tuple[Any, ...]
    fields: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    torch: Callable[..., Any] | None = None
    reference: Callable[..., Any] | None = None
    static: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    inputs: int | None = None
    torch_arrays: tuple[Any, ...] | None = None
    indices: tuple[np.ndarray, ...] = ()
    prepare: Callable[..., tuple[Any, ...]] | None = None
    channels_first: bool = False
    selects: bool = False
    operations: int = 0
    steps: float | None = None
    slack: float = 1
    misses: float = 0


Builder = Callable[[Draw], Call]


class Form(NamedTuple):
    """One way to call an operator, such as average pooling. `kinds` are the dtypes that it takes, or None for all."""

    build: Builder
    kinds: Sequence[str] | None


FORMS: dict[str, dict[str, Form]] = {}
# The dtypes that most networks use. An operator's further forms run in these.
COMMON = ("float32", "float16", "bfloat16", "qint8")


def sweeps(
    *operators: str, forms: Sequence[str] = ("",), kinds: Sequence[str] | None = None
) -> Callable[[Builder], Builder]:
    """Register a builder. An operator's first form runs in every dtype, and the others in `kinds` or the common."""

    def register(build: Builder) -> Builder:
        for operator in operators:
            own = FORMS.setdefault(operator, {})
            for form in forms:
                own[form] = Form(build, (kinds or COMMON) if own else None)
        return build

    return register


class _LazyModule:
    """A module that is imported at its first use, so that the cases can be listed without it."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __getattr__(self, attribute: str) -> Any:
        setattr(self, attribute, value := getattr(module(self._name), attribute))
        return value


torch: Any = _LazyModule("torch")
functional: Any = _LazyModule("torch.nn.functional")
vision: Any = _LazyModule("torchvision.ops")
