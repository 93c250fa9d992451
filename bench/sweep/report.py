"""The sweep's table: its rows from the worst to the best, and their geometric means."""

import statistics
from collections.abc import Sequence
from typing import Any, NamedTuple

from jacl.benchmarking.results import EMPTY_CALL, Run, label, ratio_to_peer
from jacl.benchmarking.tables import Parts, duration
from jacl.core.display import Table

PREFIX = "sweep "
_TARGET = 1.5
_GROUPS: dict[str, str | tuple[str, ...]] = {
    "All": "",
    "Small": " small",
    "Large": " large",
    **{kind: tuple(f" {kind} {size}" for size in ("small", "large")) for kind in ("qint8", "float32", "bfloat16")},
}


class _Row(NamedTuple):
    net: float
    plain: float
    name: str
    peer: str
    case: dict[str, Any]


def parts(run: Run) -> Parts:
    """Return the tables of the sweep's part of a run, if it has one."""
    cases = {name.removeprefix(PREFIX): case for name, case in run["cases"].items() if name.startswith(PREFIX)}
    if not cases:
        return []
    rows = sorted(filter(None, (_row(*item) for item in cases.items())), key=lambda row: -row.net)
    header = ["Row", "Shapes", "Kernel", "jacl", "Fastest peer", "Its time", "jacl / peer", "Net of an empty call"]
    tables: Parts = [Table(header, [_cells(row) for row in rows])]
    if others := [[name, _why(case)] for name, case in cases.items() if not ratio_to_peer(case)]:
        tables.append(Table(["Row without a ratio", "Why"], others))
    groups = {title: [row for row in rows if row.name.endswith(ending)] for title, ending in _GROUPS.items()}
    header = ["Rows", "Count", "Geometric mean", "Net of an empty call", f"Net above {_TARGET}"]
    tables.append(Table(header, [_summary(title, own) for title, own in groups.items() if own]))
    empty = [row.case["peers"][EMPTY_CALL]["seconds"] for row in rows if EMPTY_CALL in row.case["peers"]]
    method = f"An empty jitted call takes {duration(statistics.median(empty))}." if empty else "Times are the kernels'."
    return [*tables, f"{label(run)}, seed {run['seed']}. {method}"]


def other_cases(run: Run) -> dict[str, Any]:
    return {name: case for name, case in run["cases"].items() if not name.startswith(PREFIX)}


def _row(name: str, case: dict[str, Any]) -> _Row | None:
    judged = ratio_to_peer(case)
    return judged and _Row(judged[1], case["peers"][judged[0]]["jacl_over_peer"], name, judged[0], case)


def _why(case: dict[str, Any]) -> str:
    return case.get("unavailable") or "no peer was timed"


def _cells(row: _Row) -> list[str]:
    case = row.case
    times = duration(case["seconds"]), row.peer, duration(case["peers"][row.peer]["seconds"])
    return [row.name, case["shapes"], case["kernel"], *times, f"{row.plain:.2f}", f"{row.net:.2f}"]


def _summary(title: str, rows: Sequence[_Row]) -> list[str]:
    means = (statistics.geometric_mean(ratios) for ratios in zip(*(row[:2] for row in rows), strict=True))
    net, plain = (f"{mean:.2f}" for mean in means)
    return [title, str(len(rows)), plain, net, str(sum(row.net > _TARGET for row in rows))]
