"""Draws results. Only this needs matplotlib."""

import collections
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from jacl.benchmarking.results import Row, Run, label, ratio_to_peer, speed, timed_cases
from jacl.core.atomic_file import replacing

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MARKERS = "osD^v<>"
_COLOURS = {"arithmetic": "#0072b2", "bandwidth": "#d55e00"}
_MOST_BARS = 25


def save_chart(runs: Sequence[Run], path: Path) -> None:
    """Draw a row for each case with a mark for each run: its speed, and beside that its time over its peer's."""
    from matplotlib.figure import Figure

    timed, by_unit = [timed_cases(run) for run in runs], collections.defaultdict[str, dict[str, None]](dict)
    for name, row in (item for cases in timed for item in cases.items()):
        by_unit[speed(row)[1]][name] = None
    heights = [len(names) + 3 for names in by_unit.values()] or [1]
    columns = 2 if any(ratio_to_peer(row) for cases in timed for row in cases.values()) else 1
    figure = Figure(figsize=(5 + 3 * columns, 1 + 0.2 * len(runs) + 0.18 * sum(heights)), layout="constrained")
    panels = figure.subplots(len(heights), columns, squeeze=False, sharey="row", height_ratios=heights)
    marks = {}
    for pair, (unit, names) in zip(panels, by_unit.items(), strict=False):
        for index, cases in enumerate(timed):
            own = {at: cases[name] for at, name in enumerate(names) if name in cases and speed(cases[name])[1] == unit}
            marks[index] = _mark(pair, own, f"{_MARKERS[index % len(_MARKERS)]}C{index % 10}")
        _decorate(pair, unit, list(names))
    figure.legend(marks.values(), [_legend(runs[index]) for index in marks], loc="outside upper center", fontsize=8)
    with replacing(path) as file:
        figure.savefig(file, format=path.suffix[1:].lower(), dpi=100)


def _mark(pair: Sequence["Axes"], rows: dict[int, Row], style: str) -> Any:
    ratios = {at: judged[1] for at, row in rows.items() if (judged := ratio_to_peer(row))}
    if ratios:
        pair[1].plot(list(ratios.values()), list(ratios), style, alpha=0.8)
    return pair[0].plot([speed(row)[0] for row in rows.values()], list(rows), style, alpha=0.8)[0]


def _legend(run: Run) -> str:
    peers = {judged[0].partition(",")[0] for row in run["cases"].values() if (judged := ratio_to_peer(row))}
    return label(run) + (f"; peers: {', '.join(sorted(peers))}" if peers else "")


def _decorate(pair: Sequence["Axes"], unit: str, names: Sequence[str]) -> None:
    from matplotlib.ticker import EngFormatter

    pair[0].set_yticks(range(len(names)), names, fontsize=8, parse_math=False)
    pair[0].set(xscale="log", xlabel=unit, ylim=(len(names), -1))
    _span_at_least(pair[0], pair[0].get_xlim()[0] / 3, pair[0].get_xlim()[1] * 3)
    pair[0].xaxis.set_major_formatter(EngFormatter(sep=""))
    pair[0].xaxis.set_minor_formatter("")
    pair[0].grid(alpha=0.3)
    for axes in pair[1:]:
        axes.axvline(1, color="black", linewidth=0.8)
        axes.set_xscale("log", base=2)
        _span_at_least(axes, 0.45, 2.2)
        axes.xaxis.set_major_formatter("{x:.3g}")
        axes.set_xlabel("jacl's time over the peer's (left of 1: jacl is faster)")
        axes.grid(alpha=0.3)


def _span_at_least(axes: "Axes", low: float, high: float) -> None:
    """Keep a few close marks from filling the axis, and give it some ticks."""
    axes.set_xlim(min(low, axes.get_xlim()[0]), max(high, axes.get_xlim()[1]))


def plot_case(name: str, row: Row, axes: "Axes | None") -> "Axes":
    """Draw a bar for each of a model's slowest layers, coloured by its limit. Without layers, draw the latency."""
    layers = sorted(row.get("layers", ()), key=lambda layer: -layer["seconds"])[:_MOST_BARS]
    if axes is None:
        from matplotlib import pyplot

        axes = pyplot.subplots(figsize=(8, 1.4 + 0.26 * len(layers)), layout="constrained")[1]
    if layers:
        _plot_layers(axes, layers)
    else:
        axes.barh(["call"], [1e6 * row["seconds"]], xerr=[1e6 * row["seconds"] * row["spread"] / 2])
    shown = f": the {_MOST_BARS} slowest layers" if len(row.get("layers", ())) > _MOST_BARS else ""
    axes.set_title(name + shown, fontsize="medium", loc="left", parse_math=False)
    axes.set_xlabel("Time (µs)")
    axes.spines[["top", "right"]].set_visible(False)
    return axes


def _plot_layers(axes: "Axes", layers: Sequence[Row]) -> None:
    times, colours = [1e6 * layer["seconds"] for layer in layers], [_COLOURS[layer["limit"]] for layer in layers]
    notes = [f"{layer['share_of_limit']:.0%} of {layer['limit']}" for layer in layers]
    axes.bar_label(axes.barh(range(len(layers)), times, color=colours), notes, padding=3, fontsize="small")
    axes.set_yticks(range(len(layers)), [f"{own['operator']}  {own['layer']}" for own in layers], fontsize="small")
    axes.set(xlim=(0, 1.3 * max(times) or 1), ylim=(len(layers) - 0.4, -0.6))
