"""Picks cases by name, measures them, and stores the results as they come."""

import dataclasses
import importlib.util
import re
import sys
import time
import traceback
from collections.abc import Callable, Iterator

from bench import attention, convolutions, language_models, models, small_operators, variants
from bench.networks import as_operators, quantized
from bench.sweep import cases as sweep
from bench.sweep.report import PREFIX
from bench.workers import Workers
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

    The sweep runs only if `only` names it. It draws its shapes from `seed`, and compiles in `jobs` processes.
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
    only, every = options.only, cases(options.seed)
    chosen = {name: build for name, build in every.items() if re.search(only, name)}
    swept = {name: build for name, build in chosen.items() if name.startswith(PREFIX) and "sweep" in only}
    names = [name for name in chosen if not name.startswith(PREFIX) and (not options.quick or re.search(_QUICK, name))]
    has_footprint = not options.quick and re.search(only, "footprint")
    figures = {name: how for name, how in language_models.figures().items() if re.search(only, name)}
    figures = {} if options.quick else figures
    if not (names or swept or has_footprint or figures):
        others = ", ".join(name for name in [*every, *language_models.figures()] if not name.startswith(PREFIX))
        raise ValueError(f"no case matches {only!r}; the cases are: {others}, footprint, sweep OPERATOR DTYPE SIZE")
    if swept and importlib.util.find_spec("torch") is None:
        raise ValueError("the sweep needs PyTorch, for its peers and its checks: pip install torch")
    quantized.make_files(names)
    jobs = min(options.jobs or min(max(usable_cores() - 2, 1), _MOST_JOBS), len(swept))
    with Workers(jobs, patience=30 if machine.on_gpu() else 300) as workers:
        limits = machine.limits()
        results: Run = new_run(limits) | {"seed": options.seed, "footprint": [], "figures": {}}
        start = time.monotonic()
        for rows in workers.measure(swept, limits, options.rounds or (1 if machine.on_gpu() else 7), options.peers):
            results["cases"] |= rows
            print(f"{len(results['cases'])} of {len(swept)} in {time.monotonic() - start:.0f} s", file=sys.stderr)
            yield results
    for name in names:
        print(name, file=sys.stderr)
        rounds = options.rounds or (7 if options.quick else 21)
        try:
            results["cases"][name] = measure(every[name], limits, rounds, options.peers)
        except Unavailable as reason:
            results["cases"][name] = {"unavailable": str(reason)}
        except Exception as error:
            traceback.print_exc()
            results["cases"][name] = measuring.failure(measuring.summary(error))
        yield results
    for batch in ([1, 256] if machine.on_gpu() else [1, 32, 320]) if has_footprint else ():
        try:
            results["footprint"].append(models.footprint(batch))
        except Unavailable as reason:
            results["cases"]["footprint"] = {"unavailable": str(reason)}
        yield results
    for name in figures:
        try:
            results["figures"][name] = figures[name]()
        except Unavailable as reason:
            results["cases"][name] = {"unavailable": str(reason)}
        yield results
