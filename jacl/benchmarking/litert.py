"""LiteRT as a peer, if it is installed."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from jacl.benchmarking.case import Contender, Unavailable
from jacl.benchmarking.peers import module
from jacl.kernels.cpu.instruction_sets.host import usable_cores


class Session:
    """A file in LiteRT's reference kernels or, with `xnnpack`, in its default ones. `shapes` resize its inputs."""

    def __init__(
        self,
        content: bytes,
        *,
        xnnpack: bool = False,
        threads: int = 1,
        keep_all: bool = False,
        shapes: Sequence[tuple[int, ...]] = (),
    ) -> None:
        runtime = module("ai_edge_litert.interpreter")
        self.interpreter = runtime.Interpreter(
            model_content=content,
            num_threads=threads,
            experimental_op_resolver_type=getattr(runtime.OpResolverType, "AUTO" if xnnpack else "BUILTIN_REF"),
            experimental_preserve_all_tensors=keep_all,
        )
        self.inputs = self.interpreter.get_input_details()
        for detail, shape in zip(self.inputs, shapes, strict=False):
            if tuple(detail["shape"]) != shape:
                self.interpreter.resize_tensor_input(detail["index"], shape)
        self.interpreter.allocate_tensors()
        self._outputs = [detail["index"] for detail in self.interpreter.get_output_details()]

    def __call__(self, *inputs: Any) -> list[np.ndarray]:
        for detail, values in zip(self.inputs, inputs, strict=True):
            self.interpreter.set_tensor(detail["index"], values)
        self.interpreter.invoke()
        return [self.interpreter.get_tensor(index) for index in self._outputs]

    def delegated_tensors(self) -> set[int]:
        """Return the tensors that XNNPACK computes."""
        operators, found = self.interpreter._get_ops_details(), set()
        writers = {int(at): each for each in operators if each["op_name"] != "DELEGATE" for at in each["outputs"]}
        for delegate in (each for each in operators if each["op_name"] == "DELEGATE"):
            pending = list(map(int, delegate["outputs"]))
            while pending:
                index = pending.pop()
                if index in writers and index not in found and index not in delegate["inputs"]:
                    found.add(index)
                    pending += map(int, writers[index]["inputs"])
        return found


def contender(content: bytes, *inputs: np.ndarray, xnnpack: bool = True, copies: bool = False) -> Contender:
    """Run a `.tflite` file. Only with `copies` does moving the inputs and the outputs count."""
    session, run = _started(content, inputs, xnnpack)
    return Contender(run if copies else session.interpreter.invoke, result=lambda: run()[0])


def layer_contender(content: bytes, *inputs: np.ndarray) -> Contender:
    """Run a file that XNNPACK must take whole, without moving its inputs and outputs."""
    session, _ = _started(content, inputs, xnnpack=True)
    written = {int(index) for layer in session.interpreter._get_ops_details() for index in layer["outputs"]}
    if not written <= session.delegated_tensors():
        raise Unavailable("XNNPACK does not take it")
    return Contender(session.interpreter.invoke)


def loop_contender(content: bytes, *batches: np.ndarray) -> Contender:
    """Run a batch through XNNPACK sample by sample, which keeps more in the cache, and needs no other shapes."""
    samples = [[batch[at : at + 1] for batch in batches] for at in range(len(batches[0]))]
    session, _ = _started(content, samples[0], xnnpack=True)

    def run() -> np.ndarray:
        return np.concatenate([np.atleast_1d(session(*sample)[0]) for sample in samples])

    return Contender(run, result=run)


def _started(content: bytes, inputs: Sequence[np.ndarray], xnnpack: bool) -> tuple[Session, Callable[[], Any]]:
    """Return a session that has run once, and its call. jacl holds in int32 what a file may declare as int64."""
    session = Session(content, xnnpack=xnnpack, threads=usable_cores(), shapes=[x.shape for x in inputs])
    declared = (x.astype(detail["dtype"], copy=False) for x, detail in zip(inputs, session.inputs, strict=True))
    run = functools.partial(session, *declared)
    run()
    return session, run
