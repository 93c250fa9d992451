"""`python -m bench` measures this machine, and `python -m bench --merge FILE...` compares stored results."""

import argparse
import dataclasses
import os
import re
from pathlib import Path

from bench import report, suite
from bench.sweep import report as sweep_report
from jacl.benchmarking import chart, machine, results, tables
from jacl.core.atomic_file import check_writable


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    add = parser.add_argument
    add("--quick", action="store_true", help="fewer cases and rounds: under two minutes")
    add("--only", default="", metavar="REGEX", help='take the cases whose names match; "^sweep" times every operator')
    add("--peers", default="", metavar="REGEX", help="time only the peers whose names match")
    add("--threads", type=int, metavar="N", help="confine every runtime to N cores (default: all)")
    add("--rounds", type=int, metavar="N", help="how often the contenders take turns")
    add("--seed", type=int, default=0, help="the seed of the sweep's shapes (default: 0)")
    add("--jobs", type=int, metavar="N", help="the processes that compile short cases (default: all cores but two)")
    add("--output", type=Path, metavar="FILE", help="write the results as JSON, as they come")
    add("--merge", type=Path, nargs="+", metavar="FILE", help="measure nothing: tabulate these results")
    add("--chart", type=Path, metavar="FILE", help="also draw the results, as .png or .svg")
    options = parser.parse_args()
    try:
        runs = [_stored(path, options.only) for path in options.merge] if options.merge else [_measure(options)]
    except (OSError, ValueError, re.error) as error:
        parser.exit(2, f"bench: {error}\n")
    others = [{**run, "cases": sweep_report.other_cases(run)} for run in runs]
    parts = [tables.of_runs(others)] if options.merge else [*tables.of_run(others[0]), *report.footprint(others[0])]
    parts += [] if options.merge else report.figures(runs[0])
    print(report.markdown([*parts, *(part for run in runs for part in sweep_report.parts(run))]))
    if options.chart:
        chart.save_chart(others, options.chart)
    if not options.merge and any(case.get("failed") for case in runs[0]["cases"].values()):
        parser.exit(1, "bench: some cases FAILED\n")


def _stored(path: Path, only: str) -> results.Run:
    run = results.load(path)
    return run | {"cases": {name: case for name, case in run["cases"].items() if re.search(only, name)}}


def _measure(options: argparse.Namespace) -> results.Run:
    for path in filter(None, (options.output, options.chart)):
        check_writable(path)
    if options.threads is not None:
        machine.confine(options.threads)
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # PyTorch shares the GPU.
    fields = {field.name: getattr(options, field.name) for field in dataclasses.fields(suite.Options)}
    for run in suite.run(suite.Options(**fields)):
        if options.output:
            results.save(run, options.output, indent=None)  # Indenting thousands of rows each time would take seconds.
    if options.output:
        results.save(run, options.output)
    return run


if __name__ == "__main__":
    main()
