"""The stored form of a benchmark's results, and what follows from a row of them."""

import datetime
import json
from pathlib import Path
from typing import Any

from jacl.benchmarking import machine
from jacl.core.atomic_file import replacing
from jacl.core.display import counted
from jacl.core.errors import ValidationError

FORMAT_VERSION = 2
EMPTY_CALL = "empty jitted call"
_LEAST_OWN_SHARE = 0.1  # The noise in the two times hides a smaller difference between them.
_LEAST_TRAFFIC = 1024  # The time of a case that moves fewer bytes is that of its call.

Run = dict[str, Any]  # All that one machine measured.
Row = dict[str, Any]  # One of a run's cases.


def new_run(limits: dict[str, float] | None) -> Run:
    """Return a run on this machine that has no cases yet."""
    date = datetime.date.today().isoformat()
    return {"version": FORMAT_VERSION, "date": date, "machine": machine.describe(), "limits": limits, "cases": {}}


def save(run: Run, path: Path, indent: int | None = 1) -> None:
    """Write a run as JSON. The file appears whole or not at all."""
    with replacing(path) as file:
        file.write(json.dumps(run, indent=indent, allow_nan=False).encode() + b"\n")


def load(path: Path) -> Run:
    """Read a run of any version up to this one."""
    try:
        run = json.loads(path.read_bytes())
    except ValueError as error:
        raise ValidationError(f"{path}: it is not JSON: {error}") from None
    version = run.get("version") if isinstance(run, dict) else None
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise ValidationError(f"{path}: its format version is {version}, and this jacl reads up to {FORMAT_VERSION}")
    try:
        run = _UPGRADES[version](run)
        label(run)
        for row in timed_cases(run).values():
            speed(row)
            ratio_to_peer(row)
    except (AttributeError, KeyError, TypeError, ZeroDivisionError):
        raise ValidationError(f"{path}: it holds no results of a benchmark") from None
    return run


def _from_version_1(run: Run) -> Run:
    """Those rows tell their bytes only through their share of the bandwidth."""
    for row in timed_cases(run).values():
        is_known = row["limit"] == "bandwidth"
        row["traffic"] = round(row["share_of_limit"] * run["limits"]["bytes"] * row["seconds"]) if is_known else 0
    return run | {"version": 2}


_UPGRADES: dict[Any, Any] = {1: _from_version_1, 2: lambda run: run}


def timed_cases(run: Run) -> dict[str, Row]:
    return {name: row for name, row in run["cases"].items() if "seconds" in row}


def label(run: Run) -> str:
    """Name a run's machine."""
    own = run["machine"]
    threads = f", {counted(own['threads'], 'thread')}" * (own["platform"] == "cpu")
    return f"{own['device']}{threads}, jax {own['versions']['jax']}"


def speed(row: Row) -> tuple[float, str]:
    """Return a rate and its unit. Devices run different batches, so their rates compare where their times do not."""
    seconds = row.get("queued_seconds") or row["seconds"]
    if row["samples"]:
        return row["samples"] / seconds, "samples/s"
    if row["operations"]:
        return row["operations"] / seconds / 1e9, "GOP/s"
    return (row["traffic"] / seconds / 1e9, "GB/s") if row["traffic"] >= _LEAST_TRAFFIC else (1 / seconds, "calls/s")


def net_share(seconds_over_empty_call: float) -> float:
    """Return the share of a jitted call's time that is not JAX's dispatch."""
    return max(1 - 1 / seconds_over_empty_call, _LEAST_OWN_SHARE)


def ratio_to_peer(row: Row) -> tuple[str, float] | None:
    """Return the peer that a case is judged by, and jacl's time over that peer's.

    That is the fastest of XNNPACK and PyTorch if XNNPACK ran, and otherwise the fastest peer. Where the case has timed
    an empty jitted call, that is taken off jacl's time first.
    """
    ratios = {peer: own["jacl_over_peer"] for peer, own in row.get("peers", {}).items() if "seconds" in own}
    own_share = net_share(ratios[EMPTY_CALL]) if EMPTY_CALL in ratios else 1
    others = {peer: ratio for peer, ratio in ratios.items() if not peer.startswith("jacl") and peer != EMPTY_CALL}
    if any(peer.startswith("xnnpack") for peer in others):
        others = {peer: ratio for peer, ratio in others.items() if peer.startswith(("xnnpack", "torch"))}
    peer = max(others, key=others.__getitem__, default=None)
    return None if peer is None else (peer, others[peer] * own_share)
