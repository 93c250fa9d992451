"""The benchmark's tables in Markdown, which is how the manual holds them."""

from collections.abc import Sequence

from jacl.benchmarking.results import Row, Run
from jacl.benchmarking.tables import Parts, duration
from jacl.core.display import Table


def markdown(parts: Sequence[str | Table]) -> str:
    """Join lines and tables."""
    return "\n\n".join(_table(part) if isinstance(part, Table) else part for part in parts)


def _table(table: Table) -> str:
    lines = [table.headings, ["---"] * len(table.headings), *table.rows]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)


def footprint(run: Run) -> Parts:
    """Return the table of MobileNetV2's start-up and memory, if the run has those."""
    rows = [_footprint_row(row) for row in run.get("footprint", ())]
    headings = ["MobileNetV2, new process", "Load and first call", "Per image", "Peak memory", "Input and output"]
    return [Table([*headings, "Per image, calls queued"][: len(rows[0])], rows)] if rows else []


def figures(run: Run) -> Parts:
    """Return a table for each of a run's figures that are no times."""
    return [Table([name, *row], [["", *row.values()]]) for name, row in run.get("figures", {}).items()]


def _footprint_row(row: Row) -> list[str]:
    sizes = [f"{row[key] / 1e6:.0f} MB" for key in ("peak_bytes", "input_and_output_bytes")]
    times = [duration(row[key] / row["batch"]) for key in ("seconds", "queued_seconds") if key in row]
    return [f"batch {row['batch']}", f"{row['load_and_first_call']:.1f} s", times[0], *sizes, *times[1:]]
