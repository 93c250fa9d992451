"""Tables from stored results. Nothing here needs JAX."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

FORMAT_VERSION = 1
EMPTY_CALL = "empty jitted call"
_LEAST_OWN_SHARE = 0.1  # The noise in the two times hides a smaller difference between them.
Run = dict[str, Any]


def load(path: Path) -> Run:
    """Read a file that `python -m bench --output` wrote."""
    try:
        run = json.loads(path.read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise ValueError(f"{path}: it is not JSON: {error}") from None
    version = run.get("version") if isinstance(run, dict) else None
    if version != FORMAT_VERSION:
        raise ValueError(f"{path}: its format version is {version}, and this benchmark reads {FORMAT_VERSION}")
    return run


def label(run: Run) -> str:
    machine = run["machine"]
    threads = f", {machine['threads']} thread{'s' * (machine['threads'] > 1)}" * (machine["platform"] == "cpu")
    return f"{machine['device']}{threads}, jax {machine['versions']['jax']}"


def table(run: Run) -> str:
    """Return one run in full, as Markdown."""
    header = ["Case", "Runtime", "Median", "Spread", "jacl / peer", "Output", "Compile", "Memory", "Share of limit"]
    rows = []
    for name, case in run["cases"].items():
        if "unavailable" in case:
            rows.append([name, "jacl", case["unavailable"]])
            continue
        runtime = f"jacl ({case['kernel']})" if case["kernel"] else "jacl"
        cost = [f"{case['compile_seconds']:.1f} s", f"{case['peak_bytes'] / 1e6:.1f} MB" if case["peak_bytes"] else ""]
        rows.append(
            [name, runtime, *_timing(case), "", "checked", *cost, f"{case['share_of_limit']:.0%} of {case['limit']}"]
        )
        for peer, row in case["peers"].items():
            cells = (
                [row["unavailable"]]
                if "unavailable" in row
                else [*_timing(row), f"{row['jacl_over_peer']:.3g}", row["output"]]
            )
            rows.append(["", peer, *cells])
    limits = run["limits"]
    lines = [
        f"{label(run)}. Measured limits: {limits['bytes'] / 1e9:.0f} GB/s, {limits['int8'] / 1e9:.0f} GOP/s in int8, "
        f"{limits['float32'] / 1e9:.0f} GFLOP/s in float32.",
        markdown(header, rows),
    ]
    if run["footprint"]:
        header = ["MobileNetV2, new process", "Load and first call", "Per image", "Peak memory", "Input and output"]
        header += ["Per image, calls queued"] * any("queued_seconds" in row for row in run["footprint"])
        lines.append(markdown(header, map(_footprint, run["footprint"])))
    return "\n\n".join(lines)


def merged_table(runs: Sequence[Run]) -> str:
    """Return a row for each case and a column for each run: jacl's time, and its `ratio_to_peer`."""

    def cell(case: dict[str, Any]) -> str:
        if "seconds" not in case:
            return case.get("unavailable", "")
        peer = ratio_to_peer(case)
        return duration(case["seconds"]) + (f" ({peer[1]:.2f} of {peer[0]})" if peer else "")

    rows = [[name, *(cell(run["cases"].get(name, {})) for run in runs)] for name in _case_names(runs)]
    return markdown(["Case", *map(label, runs)], rows)


def _case_names(runs: Sequence[Run]) -> list[str]:
    return list(dict.fromkeys(name for run in runs for name in run["cases"]))


def ratio_to_peer(case: dict[str, Any]) -> tuple[str, float] | None:
    """Return the peer that a case is judged by, and jacl's time over that peer's.

    That is the fastest of XNNPACK and PyTorch if XNNPACK ran, and otherwise the fastest peer. Where the case has timed
    an empty jitted call, that is taken off jacl's time first.
    """
    ratios = {peer: row["jacl_over_peer"] for peer, row in case.get("peers", {}).items() if "seconds" in row}
    own_share = max(1 - 1 / ratios[EMPTY_CALL], _LEAST_OWN_SHARE) if EMPTY_CALL in ratios else 1
    others = {peer: ratio for peer, ratio in ratios.items() if not peer.startswith("jacl") and peer != EMPTY_CALL}
    if any(peer.startswith("xnnpack") for peer in others):
        others = {peer: ratio for peer, ratio in others.items() if peer.startswith(("xnnpack", "torch"))}
    peer = max(others, key=others.__getitem__, default=None)
    return None if peer is None else (peer, others[peer] * own_share)


def _timing(row: dict[str, Any]) -> list[str]:
    rate = f", {row['samples'] / row['seconds']:,.0f} images/s" if row.get("samples") else ""
    return [duration(row["seconds"]) + rate, f"{row['spread']:.0%}"]


def _footprint(row: dict[str, Any]) -> list[str]:
    sizes = [f"{row[key] / 1e6:.0f} MB" for key in ("peak_bytes", "input_and_output_bytes")]
    return [
        f"batch {row['batch']}",
        f"{row['load_and_first_call']:.1f} s",
        duration(row["seconds"] / row["batch"]),
        *sizes,
        *([duration(row["queued_seconds"] / row["batch"])] if "queued_seconds" in row else []),
    ]


def duration(seconds: float) -> str:
    return f"{seconds * 1e3:.2f} ms" if seconds >= 1e-3 else f"{seconds * 1e6:.1f} µs"


def markdown(header: list[str], rows: Iterable[list[str]]) -> str:
    lines = [header, ["---"] * len(header), *(row + [""] * (len(header) - len(row)) for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)
