"""Results as lines and tables."""

import collections
from collections.abc import Sequence

from jacl.benchmarking.results import Row, Run, label, ratio_to_peer, speed
from jacl.core.display import Table, counted

Parts = list[str | Table]

_MEMORIES = {"bytes": "memory", "near_cache_bytes": "the near cache", "far_cache_bytes": "the far cache"}


def duration(seconds: float) -> str:
    """Format a time.

    >>> duration(2.5), duration(0.0125), duration(3e-6)
    ('2.50 s', '12.50 ms', '3.0 µs')
    """
    if seconds >= 1:
        return f"{seconds:.2f} s"
    return f"{seconds * 1e3:.2f} ms" if seconds >= 1e-3 else f"{seconds * 1e6:.1f} µs"


def of_run(run: Run) -> Parts:
    """Return a run in full: each case above its peers, and then the layers of its models."""
    rows = [cells for name, row in run["cases"].items() for cells in _case_rows(name, row)]
    headings = ["Case", "Runtime", "Latency", "Spread", "Throughput", "First call", "Share of limit", "jacl / peer"]
    headings.append("Note")
    used = [at for at in range(len(headings)) if any(row[at] for row in rows)]
    table = Table([headings[at] for at in used], [[row[at] for at in used] for row in rows], set(headings[2:-1]))
    layers = [part for name, row in run["cases"].items() if row.get("layers") for part in _layers(name, row)]
    return [f"{label(run)}.", *_limits(run), *[table] * bool(rows), *layers]


def of_runs(runs: Sequence[Run]) -> Table:
    """Return a row for each case and a column for each run: jacl's time, its speed, and its ratio to the peer."""

    def cell(row: Row) -> str:
        if "seconds" not in row:
            return row.get("unavailable", "")
        peer = ratio_to_peer(row)
        return f"{duration(row['seconds'])}, {_speed(row)}" + (f" ({peer[1]:.2f} of {peer[0]})" if peer else "")

    names = dict.fromkeys(name for run in runs for name in run["cases"])
    rows = [[name, *(cell(run["cases"].get(name, {})) for run in runs)] for name in names]
    return Table(["Case", *map(label, runs)], rows)


def _limits(run: Run) -> Parts:
    rates = {name: f"{rate / 1e9:,.0f} in {_MEMORIES.get(name, name)}" for name, rate in (run["limits"] or {}).items()}
    copies, products = ([text for name, text in rates.items() if (name in _MEMORIES) is own] for own in (True, False))
    return [f"Measured GB/s: {', '.join(copies)}.", f"Measured GOP/s: {', '.join(products)}."] if rates else []


def _speed(row: Row) -> str:
    rate, unit = speed(row)
    return f"{rate:,.0f} {unit}" if rate >= 100 else f"{rate:.3g} {unit}"


def _share(row: Row) -> str:
    return f"{row['share_of_limit']:.0%} of {row['limit']}" if row["limit"] else ""


def _timing(row: Row) -> list[str]:
    return [duration(row["seconds"]), f"{row['spread']:.0%}"]


def _case_rows(name: str, row: Row) -> list[list[str]]:
    if "seconds" not in row:
        return [[name, "jacl", *[""] * 6, row["unavailable"]]]
    runtime = f"jacl ({row['kernel']})" if row["kernel"] else "jacl"
    first_call = duration(row["compile_seconds"] + row["seconds"])
    rows = [[name, runtime, *_timing(row), _speed(row), first_call, _share(row), "", ""]]
    for peer, own in row["peers"].items():
        if "seconds" in own:
            rows.append(["", peer, *_timing(own), "", "", "", f"{own['jacl_over_peer']:.2f}", own["output"]])
        else:
            rows.append(["", peer, *[""] * 6, own["unavailable"]])
    return rows


def _layers(name: str, row: Row) -> Parts:
    layers, by_operator = row["layers"], collections.defaultdict(list)
    total = sum(layer["seconds"] for layer in layers)

    def timing(seconds: float) -> list[str]:
        return [duration(seconds), f"{seconds / (total or 1):.1%}"]

    for layer in layers:
        by_operator[layer["operator"]].append(layer["seconds"])
    ranked = sorted(by_operator.items(), key=lambda item: -sum(item[1]))
    numeric = {"Layer", "Layers", "Time", "Of all", "Share of limit"}
    each = [
        [own["layer"], own["operator"], str(own["shape"]), own["kernel"], *timing(own["seconds"]), _share(own)]
        for own in layers
    ]
    slowest = max(range(len(layers)), key=lambda at: layers[at]["seconds"])
    return [
        f"The layers of {name}, each alone:",
        Table(["Layer", "Operator", "Result", "Kernel", "Time", "Of all", "Share of limit"], each, numeric, {slowest}),
        Table(
            ["Operator", "Layers", "Time", "Of all"],
            [[operator, len(times), *timing(sum(times))] for operator, times in ranked],
            numeric,
        ),
        f"{counted(len(layers), 'layer')} alone: {duration(total)}. The model, which fuses them: "
        f"{duration(row['seconds'])}.",
    ]
