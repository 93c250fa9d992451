"""Measures many short cases in several processes, and outlives a case that fails, crashes or hangs.

The work alternates between two phases. All workers build, compile and check a few cases at the same time. Then each
times its own, while the others rest.
"""

import collections
import contextlib
import multiprocessing
import os
import time
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from multiprocessing.connection import Connection, wait

import jax

from jacl.benchmarking import measuring
from jacl.benchmarking.case import Case, Unavailable
from jacl.benchmarking.peers import module
from jacl.benchmarking.results import Row

Build = Callable[[], Case]

# For each worker. A case's arrays stay on the device until it is timed.
_CASES_PER_PHASE, _MOST_HELD_BYTES = 16, 3 * 2**28
_START_SECONDS = 120  # A worker's first case also loads the libraries.
_SAMPLE_SECONDS = 0.002
_JAX_SHARE_OF_GPU_MEMORY = 0.6


class Workers(contextlib.AbstractContextManager["Workers"]):
    """Processes that start importing at once. One that takes more than `patience` seconds for a step is replaced."""

    def __init__(self, count: int, patience: float) -> None:
        self._patience = patience
        self._workers = [_Worker(count) for _ in range(count)]

    def __exit__(self, *_: object) -> None:
        for worker in self._workers:
            worker.stop()

    def measure(
        self, cases: Mapping[str, Build], limits: Mapping[str, float], rounds: int, peers: str
    ) -> Iterator[dict[str, Row]]:
        """Yield the rows of each phase. The cases' builders must pickle."""
        pending = collections.deque(cases)
        while pending:
            rows = dict(self._prepare(pending, cases, peers))
            yield rows | dict(self._time(pending, limits, rounds))

    def _prepare(
        self, pending: collections.deque[str], cases: Mapping[str, Build], peers: str
    ) -> Iterator[tuple[str, Row]]:
        """Hand cases to whichever worker is idle, and yield those that fail."""
        quota = _CASES_PER_PHASE * len(self._workers)
        busy: dict[_Worker, tuple[str, float]] = {}
        while True:
            for worker in self._workers:
                if worker not in busy and pending and quota and sum(worker.ready.values()) < _MOST_HELD_BYTES:
                    name, quota = pending.popleft(), quota - 1
                    worker.send("prepare", name, cases[name], peers)
                    busy[worker] = name, time.monotonic() + self._patience + _START_SECONDS * worker.is_new
            if not busy:
                return
            wait([worker.connection for worker in busy], timeout=1)
            for worker, (name, deadline) in list(busy.items()):
                if worker.connection.poll() or time.monotonic() > deadline:
                    del busy[worker]
                    if "unavailable" in (row := self._answer(worker, pending, 0)):
                        yield name, row
                    else:
                        worker.ready[name] = row["traffic"]

    def _time(
        self, pending: collections.deque[str], limits: Mapping[str, float], rounds: int
    ) -> Iterator[tuple[str, Row]]:
        for worker in self._workers:
            while worker.ready:
                name, _ = worker.ready.popitem()
                worker.send("time", name, limits, rounds)
                yield name, self._answer(worker, pending, self._patience)

    def _answer(self, worker: "_Worker", pending: collections.deque[str], seconds: float) -> Row:
        """Return a worker's row. If it gives none, replace it, and queue the cases that it held again."""
        try:
            if worker.connection.poll(seconds):
                row, is_sound = worker.connection.recv()
            else:
                row, is_sound = measuring.failure(f"it took more than {self._patience:g} s"), False
        except (EOFError, OSError):
            row, is_sound = measuring.failure("its process crashed"), False
        worker.is_new = False
        if not is_sound:
            pending.extendleft(worker.restart())
        return row


class _Worker:
    """A process, and the bytes of each case that is `ready` in it."""

    def __init__(self, count: int) -> None:
        self._count = count
        self.ready: dict[str, int] = {}
        self._start()

    def _start(self) -> None:
        context = multiprocessing.get_context("spawn")  # JAX cannot be forked.
        self.connection, theirs = context.Pipe()
        self._process = context.Process(target=_serve, args=(theirs, self._count), daemon=True)
        self._process.start()
        theirs.close()
        self.is_new = True

    def send(self, *message: object) -> None:
        with contextlib.suppress(BrokenPipeError):  # Reading the answer tells of it.
            self.connection.send(message)

    def stop(self) -> None:
        self._process.kill()
        self._process.join()

    def restart(self) -> Iterable[str]:
        """Start another process, and return the cases that were ready in this one."""
        self.stop()
        self._start()
        lost, self.ready = self.ready, {}
        return lost


def _serve(connection: Connection, count: int) -> None:
    """Answer each message with a row, and with whether the process is sound."""
    os.environ["XLA_PYTHON_CLIENT_MEM_FRACTION"] = f"{_JAX_SHARE_OF_GPU_MEMORY / count:.3f}"
    warnings.simplefilter("ignore")
    jax.devices()
    with contextlib.suppress(Unavailable):  # Loading it takes seconds, which pass while the limits are measured.
        module("torch")
    ready: dict[str, measuring.Checked] = {}

    def prepare(name: str, build: Build, peers: str) -> Row:
        if not ready:
            jax.clear_caches()
        ready[name] = measuring.check(build, peers)
        return {"traffic": ready[name].case.traffic}

    def measure(name: str, limits: Mapping[str, float], rounds: int) -> Row:
        return ready.pop(name).time(limits, rounds, _SAMPLE_SECONDS)

    steps: dict[str, Callable[..., Row]] = {"prepare": prepare, "time": measure}
    with contextlib.suppress(EOFError, KeyboardInterrupt):
        while True:
            step, *arguments = connection.recv()
            try:
                connection.send((steps[step](*arguments), True))
            except Unavailable as reason:
                connection.send(({"unavailable": str(reason)}, True))
            except Exception as error:
                # After a fault in a kernel, CUDA refuses all later work of the process.
                connection.send((measuring.failure(measuring.summary(error)), "CUDA" not in str(error)))
