"""Picks cases by name, measures them, and stores the results as they come."""

import contextlib
import dataclasses
import importlib.util
import re
import sys
import time
import traceback
from collections.abc import Callable, Iterator, Mapping

from bench import attention, convolutions, language_models, models, small_operators, variants
from bench.networks import as_operators, quantized
from bench.sweep import cases as sweep
from bench.sweep.report import PREFIX
from bench.workers import Build, Workers
from jacl.benchmarking import machine, measuring
from jacl.benchmarking.case import Case, Unavailable
from jacl.benchmarking.founding import selection
from jacl.benchmarking.measuring import measure
from jacl.benchmarking.results import Run, new_run
from jacl.kernels.cpu.instruction_sets.host import usable_cores

_MOST_JOBS = 14  # Each holds up to 5 GB of a GPU's memory.
_QUICK = r"(pointwise|conv 3x3 56|stem|depthwise 14|pad constant|output_stage).*int8|pointwise|eager|v2.* batch 1$"


@dataclasses.dataclass(frozen=True)
class Options:
    """What to measure: the cases whose names match `only`, beside the peers whose names match `peers`.

    The sweep runs only if `only` names it. It draws its shapes from `seed`. It compiles in `jobs` processes, and so
    do single layers on a GPU.
    """

    only: str = ""
    peers: str = ""
    quick: bool = False
    seed: int = 0
    rounds: int | None = None
    jobs: int | None = None


def cases(seed: int = 0) -> dict[str, Callable[[], Case]]:
    """Return what builds each case, by name."""
    modules = convolutions, attention, small_operators, models, variants, quantized, as_operators, language_models
    own = {name: build for module in modules for name, build in module.cases().items()}
    return own | selection.matching("") | sweep.cases(seed)


def run(options: Options) -> Iterator[Run]:
    """Yield the run each time that it has grown."""
    chosen = {name: build for name, build in cases(options.seed).items() if _is_wanted(name, options)}
    figures = {} if options.quick else language_models.figures()
    figures = {name: how for name, how in figures.items() if re.search(options.only, name)}
    has_footprint = not options.quick and re.search(options.only, "footprint")
    if not (chosen or has_footprint or figures):
        names = ", ".join(name for name in [*cases(), *language_models.figures()] if not name.startswith(PREFIX))
        raise ValueError(f"no case matches {options.only!r}; the cases are: {names}, footprint, sweep OPERATOR ...")
    if any(name.startswith(PREFIX) for name in chosen) and importlib.util.find_spec("torch") is None:
        raise ValueError("the sweep needs PyTorch, for its peers and its checks: pip install torch")
    quantized.make_files(chosen)
    layers = convolutions.cases() | attention.cases() | selection.matching("") if machine.on_gpu() else {}
    short = {name: build for name, build in chosen.items() if name.startswith(PREFIX) or name in layers}
    jobs = min(options.jobs or min(max(usable_cores() - 2, 1), _MOST_JOBS), len(short))
    with Workers(jobs, patience=60 if machine.on_gpu() else 300) as workers:
        results: Run = new_run(machine.limits()) | {"seed": options.seed, "footprint": [], "figures": {}}
        yield from _in_workers(results, workers, short, options)
    yield from _in_turn(results, {name: build for name, build in chosen.items() if name not in short}, options)
    for batch in ([1, 256] if machine.on_gpu() else [1, 32, 320]) if has_footprint else ():
        with _noting_absence(results, "footprint"):
            results["footprint"].append(models.footprint(batch))
        yield results
    for name, how in figures.items():
        with _noting_absence(results, name):
            results["figures"][name] = how()
        yield results


def _is_wanted(name: str, options: Options) -> bool:
    is_offered = "sweep" in options.only if name.startswith(PREFIX) else not options.quick or re.search(_QUICK, name)
    return bool(is_offered and re.search(options.only, name))


def _in_workers(results: Run, workers: Workers, chosen: Mapping[str, Build], options: Options) -> Iterator[Run]:
    start, rounds = time.monotonic(), options.rounds or (3 if machine.on_gpu() else 7)
    for rows in workers.measure(chosen, machine.limits(), rounds, options.peers):
        results["cases"] |= rows
        print(f"{len(results['cases'])} of {len(chosen)} in {time.monotonic() - start:.0f} s", file=sys.stderr)
        yield results


def _in_turn(results: Run, chosen: Mapping[str, Build], options: Options) -> Iterator[Run]:
    rounds = options.rounds or (7 if options.quick else 21)
    for name, build in chosen.items():
        print(name, file=sys.stderr)
        try:
            with _noting_absence(results, name):
                results["cases"][name] = measure(build, machine.limits(), rounds, options.peers)
        except Exception as error:
            traceback.print_exc()
            results["cases"][name] = measuring.failure(measuring.summary(error))
        yield results


@contextlib.contextmanager
def _noting_absence(results: Run, name: str) -> Iterator[None]:
    """Record why a case cannot run here, and go on."""
    try:
        yield
    except Unavailable as reason:
        results["cases"][name] = {"unavailable": str(reason)}
