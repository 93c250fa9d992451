"""What the fusion pass asks of a target: which calls it takes, and which of them it runs together."""

import abc
import dataclasses
from collections.abc import Callable, Iterator, Sequence

import jax

from jacl.arithmetic.rules.output_stage import Stored
from jacl.kernels.call import AnyCall


@dataclasses.dataclass(frozen=True, eq=False)
class Task:
    """A call for one sample, whose inputs are specs. `inputs` and `output` are the ids of its arrays.

    `has_one_reader` tells that only one other task reads its result.
    """

    call: AnyCall
    inputs: tuple[int, ...]
    output: int
    has_one_reader: bool


class Fuser(abc.ABC):
    """A target's answers, for a graph that runs on `samples` samples at once."""

    def __init__(self, samples: int) -> None:
        self.samples = samples

    @abc.abstractmethod
    def takes(self, call: AnyCall) -> bool:
        """Tell whether a generated kernel runs a call."""

    @abc.abstractmethod
    def extends_epilogue(self, call: AnyCall, rule: Stored) -> bool:
        """Tell whether the kernel of a call that it takes should apply one more rule to its results."""

    @abc.abstractmethod
    def groups(self, tasks: Sequence[Task]) -> Iterator[Sequence[Task]]:
        """Cut consecutive tasks into those that run together."""

    @abc.abstractmethod
    def compile(
        self, tasks: Sequence[Task], inputs: Sequence[int], constants: Sequence[int], outputs: Sequence[int]
    ) -> Callable[..., Sequence[jax.Array]]:
        """Return the function from a group's inputs and constants to its outputs, each in any shape of its size."""
