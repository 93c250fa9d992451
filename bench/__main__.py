"""`python -m bench` measures this machine, and `python -m bench --merge FILE...` compares stored results."""

import argparse
import dataclasses
import json
import os
from pathlib import Path

from bench import chart, report, suite
from bench.sweep import report as sweep_report
from jacl.core.atomic_file import check_writable, replacing


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    add = parser.add_argument
    add("--quick", action="store_true", help="fewer cases and rounds: under two minutes")
    add("--only", default="", metavar="REGEX", help='run the cases whose names match; "^sweep" times every operator')
    add("--peers", default="", metavar="REGEX", help="time only the peers whose names match")
    add("--threads", type=int, metavar="N", help="confine every runtime to N cores (default: all)")
    add("--rounds", type=int, metavar="N", help="how often the contenders take turns")
    add("--seed", type=int, default=0, help="the seed of the sweep's shapes (default: 0)")
    add("--jobs", type=int, metavar="N", help="the processes that compile the sweep (default: all cores but two)")
    add("--output", type=Path, metavar="FILE", help="write the results as JSON, as they come")
    add("--merge", type=Path, nargs="+", metavar="FILE", help="measure nothing: tabulate these results")
    add("--chart", type=Path, metavar="FILE", help="also draw the results, as .png or .svg")
    options = parser.parse_args()
    try:
        runs = [report.load(path) for path in options.merge] if options.merge else [_measure(options)]
    except (OSError, ValueError) as error:
        parser.exit(2, f"bench: {error}\n")
    others = [{**run, "cases": sweep_report.other_cases(run)} for run in runs]
    if any(run["cases"] or run["footprint"] for run in others):
        print(report.merged_table(others) if options.merge else report.table(others[0]))
    for run in runs:
        if run["cases"] != sweep_report.other_cases(run):
            print(sweep_report.table(run))
    if options.chart:
        chart.chart(others, options.chart)
    if not options.merge and any(case.get("failed") for case in runs[0]["cases"].values()):
        parser.exit(1, "bench: some cases FAILED\n")


def _measure(options: argparse.Namespace) -> report.Run:
    for path in filter(None, (options.output, options.chart)):
        check_writable(path)
    if options.threads is not None:
        _confine(options.threads)  # XLA sizes its thread pool at the first use of a device.
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # PyTorch shares the GPU.
    fields = {field.name: getattr(options, field.name) for field in dataclasses.fields(suite.Options)}
    for run in suite.run(suite.Options(**fields)):
        _store(run, options.output, indent=None)  # Indenting thousands of rows each time would take seconds.
    _store(run, options.output, indent=1)
    return run


def _store(run: report.Run, path: Path | None, indent: int | None) -> None:
    if path:
        with replacing(path) as file:
            file.write(json.dumps(run, indent=indent).encode() + b"\n")


def _confine(threads: int) -> None:
    if not hasattr(os, "sched_setaffinity"):
        raise ValueError("--threads needs Linux: elsewhere XLA cannot be confined to some cores")
    cores = sorted(os.sched_getaffinity(0))
    if not 1 <= threads <= len(cores):
        raise ValueError(f"--threads is {threads}, but this process has {len(cores)} cores")
    os.sched_setaffinity(0, cores[-threads:])


if __name__ == "__main__":
    main()
