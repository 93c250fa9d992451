"""Checks each case, then times it beside its peers."""

import dataclasses
import datetime
import functools
import re
import sys
import time
from collections.abc import Callable, Mapping
from typing import Any

import jax
import numpy as np

from bench import (
    attention,
    convolutions,
    founding_copies,
    founding_layers,
    machine,
    models,
    small_operators,
    timing,
    variants,
)
from bench.case import Case, Contender, Unavailable
from bench.peers import jitted
from bench.report import FORMAT_VERSION, Run
from jacl.core.spec import values_of

_QUICK = r"(pointwise|conv 3x3 56|stem|depthwise 14|pad constant|output_stage).*int8|pointwise|eager|v2.* batch 1$"


def run(only: str, quick: bool, peers: str = "") -> Run:
    """Measure the cases whose names match `only`, beside the peers whose names match `peers`."""
    cases = convolutions.cases() | attention.cases() | small_operators.cases() | models.cases() | variants.cases()
    cases |= founding_layers.cases() | founding_copies.cases()
    names = [name for name in cases if re.search(only, name) and (not quick or re.search(_QUICK, name))]
    batches = [] if quick or not re.search(only, "footprint") else [1, 256] if machine.on_gpu() else [1, 32, 320]
    if not names and not batches:
        raise ValueError(f"no case matches {only!r}; the cases are: {', '.join(cases)}, footprint")
    limits = machine.limits()
    results: Run = {"version": FORMAT_VERSION, "date": datetime.date.today().isoformat(), "machine": machine.describe()}
    results |= {"limits": limits, "cases": {}, "footprint": []}
    for name in names:
        print(name, file=sys.stderr, flush=True)
        try:
            results["cases"][name] = measure(cases[name], limits, 7 if quick else 21, peers)
        except Unavailable as reason:
            results["cases"][name] = {"unavailable": str(reason)}
    for batch in batches:
        try:
            results["footprint"].append(models.footprint(batch))
        except Unavailable as reason:
            results["cases"]["footprint"] = {"unavailable": str(reason)}
    return results


def measure(
    build: Callable[[], Case], limits: Mapping[str, float], rounds: int, only_peers: str = ""
) -> dict[str, Any]:
    """Return one case's row. A wrong result stops the run: it is never timed."""
    jax.clear_caches()
    case = build()
    case = dataclasses.replace(
        case, peers={name: peer for name, peer in case.peers.items() if re.search(only_peers, name)}
    )
    ours = _contender(case)
    start = time.perf_counter()
    output = np.asarray(jax.tree.leaves(ours.run())[0])
    first_call = time.perf_counter() - start
    if not case.check(output):
        raise AssertionError("jacl's result differs from the reference")
    contenders, peers = _start_peers(case, output)
    samples = timing.interleaved({"jacl": ours, **contenders}, rounds, machine.on_gpu() and not case.eager)
    for name in contenders:
        ratio = np.median(np.divide(samples["jacl"][: len(samples[name])], samples[name]))
        peers[name] |= _statistics(samples[name]) | {"jacl_over_peer": float(ratio)}
    row = _statistics(samples["jacl"])
    floors = {"bandwidth": case.traffic / limits["bytes"], "arithmetic": case.operations / limits[case.arithmetic]}
    limit = max(floors, key=floors.__getitem__)
    return row | {
        "kernel": case.kernel,
        "samples": case.samples,
        "operations": case.operations,
        "compile_seconds": max(first_call - row["seconds"], 0),
        "peak_bytes": _peak_bytes(case),
        "limit": limit,
        "share_of_limit": floors[limit] / row["seconds"],
        "peers": peers,
    }


def _contender(case: Case) -> Contender:
    if case.eager:
        return Contender(functools.partial(case.function, *case.arguments), _wait)
    leaves, structure = jax.tree.flatten(case.arguments)
    return jitted(lambda *leaves: values_of(case.function(*jax.tree.unflatten(structure, leaves))), *leaves)


def _wait(result: Any) -> None:
    """A call's results all come from one program, so waiting for one waits for all."""
    (result[0] if isinstance(result, tuple) else values_of(result)).block_until_ready()


def _start_peers(case: Case, output: np.ndarray) -> tuple[dict[str, Contender], dict[str, dict[str, Any]]]:
    """Return the peers that run, and for every peer how its output compares or why it does not run."""
    contenders, rows = {}, {}
    for name, start in case.peers.items():
        try:
            contender = start()
            contender.wait(contender.run())
            rows[name] = {"output": _compare(contender, output)}
            contenders[name] = contender
        except Unavailable as reason:
            rows[name] = {"unavailable": str(reason)}
        except (RuntimeError, ValueError) as error:  # XLA, for one, has no int8 convolution on a GPU.
            print(f"  {name}: {str(error)[:500]}", file=sys.stderr)
            rows[name] = {"unavailable": f"fails with {type(error).__name__}"}
    return contenders, rows


def _compare(peer: Contender, output: np.ndarray) -> str:
    if peer.result is None:
        return "other arithmetic"
    theirs = np.asarray(peer.result())
    if np.array_equal(theirs, output):
        return "equal"
    if theirs.shape != output.shape:
        return "another shape"
    close = output.dtype.kind == "f" and np.allclose(theirs, output, atol=1e-4)
    return "within 1e-4" if close else f"{np.count_nonzero(theirs != output)} of {output.size} differ"


def _statistics(samples: list[float]) -> dict[str, Any]:
    """Return the median, and the interquartile range as a share of it."""
    low, median, high = map(float, np.percentile(samples, [25, 50, 75]))
    return {"seconds": median, "spread": (high - low) / median}


def _peak_bytes(case: Case) -> int:
    """Return the arguments, temporaries and result of the compiled program, as XLA counts them."""
    memory: Any = jax.jit(case.function).lower(*case.arguments).compile().memory_analysis()
    return memory.argument_size_in_bytes + memory.temp_size_in_bytes + memory.output_size_in_bytes
