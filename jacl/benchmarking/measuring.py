"""Checks a case, and then times it beside its peers."""

import contextlib
import dataclasses
import functools
import re
import time
from collections.abc import Callable, Mapping
from typing import Any

import jax
import numpy as np

from jacl.benchmarking import machine, timing
from jacl.benchmarking.case import Case, Contender, Unavailable
from jacl.benchmarking.peers import jitted
from jacl.benchmarking.results import EMPTY_CALL, Row
from jacl.core.spec import values_of

_NO_KERNEL = "it runs no kernel: CUPTI does not time the driver's copies"


@dataclasses.dataclass(frozen=True)
class Checked:
    """A case that has compiled and given the right result, with jacl's contender and those of the peers that run.

    `peers` tells for each peer how its output compares, or why it does not run.
    """

    case: Case
    contenders: Mapping[str, Contender]
    peers: Mapping[str, Row]
    first_call: float
    peak_bytes: int | None

    def time(
        self, limits: Mapping[str, float] | None, rounds: int, sample_seconds: float = timing.SAMPLE_SECONDS
    ) -> Row:
        """Return the case's row."""
        case, peers = self.case, dict(self.peers)
        with _precision(case):
            samples = timing.interleaved(
                self.contenders, rounds, not case.eager and machine.times_kernels(), sample_seconds
            )
        ours = samples.pop("jacl")
        if not min(ours):
            raise Unavailable(_NO_KERNEL)
        for name, theirs in samples.items():
            peers[name] = _peer_row(ours, theirs) | peers[name] if min(theirs) else {"unavailable": _NO_KERNEL}
        row = _statistics(ours)
        share = machine.share_of_limit(limits, row["seconds"], case.traffic, case.operations, case.arithmetic)
        return row | {
            "kernel": case.kernel,
            "shapes": case.shapes,
            "samples": case.samples,
            "operations": case.operations,
            "traffic": case.traffic,
            "compile_seconds": max(self.first_call - row["seconds"], 0),
            "peak_bytes": self.peak_bytes,
            **share,
            "peers": peers,
        }


def check(build: Callable[[], Case], only_peers: str = "") -> Checked:
    """Build and compile a case, and start the peers whose names match. A wrong result raises: it is never timed."""
    case = build()
    with _precision(case):
        ours = _contender(case)
        start = time.perf_counter()
        results = jax.block_until_ready(jax.tree.leaves(ours.run()))
        first_call = time.perf_counter() - start
        if case.check and not case.check([*map(np.asarray, results)] if case.checks_every_result else _first(results)):
            raise AssertionError("jacl's result differs from the reference")
        contenders, peers = _start_peers(case, results, only_peers)
        return Checked(case, {"jacl": ours, **contenders}, peers, first_call, None if case.eager else _peak_bytes(ours))


def measure(build: Callable[[], Case], limits: Mapping[str, float], rounds: int, only_peers: str = "") -> Row:
    """Return one case's row. What earlier cases compiled is dropped, so that this one's first call counts in full."""
    jax.clear_caches()
    return check(build, only_peers).time(limits, rounds)


def _precision(case: Case) -> contextlib.AbstractContextManager[object]:
    return jax.enable_x64(True) if case.x64 else contextlib.nullcontext()


def _first(results: list[Any]) -> np.ndarray:
    return np.asarray(results[0])


def failure(reason: str) -> Row:
    """Return the row of a case that went wrong."""
    return {"unavailable": f"FAILED: {reason}", "failed": True}


def summary(error: Exception) -> str:
    """Return an error's type and the start of its message."""
    first_line = str(error).strip().partition("\n")[0]
    return f"{type(error).__name__}: {first_line[:200]}"


def _contender(case: Case) -> Contender:
    if case.eager:
        return Contender(functools.partial(case.function, *case.arguments), _wait)
    leaves, structure = jax.tree.flatten(case.arguments)
    return jitted(lambda *leaves: values_of(case.function(*jax.tree.unflatten(structure, leaves))), *leaves)


def _wait(result: Any) -> None:
    """`jax.block_until_ready` costs microseconds more than an array's own method."""
    if isinstance(result, jax.Array):
        result.block_until_ready()
    else:
        jax.block_until_ready(result)


def _start_peers(case: Case, results: list[Any], only: str) -> tuple[dict[str, Contender], dict[str, Row]]:
    contenders: dict[str, Contender] = {}
    rows = {}
    for name, start in {**case.peers, **case.stand_ins}.items():
        is_wanted = name == EMPTY_CALL or re.search(only, name)
        if not is_wanted or (name in case.stand_ins and contenders.keys() - {EMPTY_CALL}):
            continue
        try:
            contender = start()
            contender.wait(contender.run())
            rows[name] = {"output": _compare(contender, results)}
            contenders[name] = contender
        except Unavailable as reason:
            rows[name] = {"unavailable": str(reason)}
        except Exception as error:  # XLA has no int8 convolution on a GPU, and PyTorch lacks many dtypes.
            rows[name] = {"unavailable": f"fails with {summary(error)}"}
    return contenders, rows


def _compare(peer: Contender, results: list[Any]) -> str:
    if peer.result is None:
        return ""
    theirs, output = np.asarray(peer.result()), _first(results)
    if np.array_equal(theirs, output):
        return "equal"
    if theirs.shape != output.shape:
        return "another shape"
    close = output.dtype.kind == "f" and np.allclose(theirs, output, atol=1e-4)
    return "within 1e-4" if close else f"{np.count_nonzero(theirs != output)} of {output.size} differ"


def _peer_row(ours: list[float], theirs: list[float]) -> Row:
    return _statistics(theirs) | {"jacl_over_peer": float(np.median(np.divide(ours[: len(theirs)], theirs)))}


def _statistics(samples: list[float]) -> Row:
    """Return the median, and the interquartile range as a share of it."""
    low, median, high = map(float, np.percentile(samples, [25, 50, 75]))
    return {"seconds": median, "spread": (high - low) / median}


def _peak_bytes(contender: Any) -> int:
    """Return a jitted call's arguments, temporaries and result, as XLA counts them. It has compiled already."""
    memory = contender.run.func.lower(*contender.run.args).compile().memory_analysis()
    return memory.argument_size_in_bytes + memory.temp_size_in_bytes + memory.output_size_in_bytes
