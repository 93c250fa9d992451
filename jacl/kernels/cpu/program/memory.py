"""Where in the scratch memory the results of a network's stages lie."""

import dataclasses
from collections.abc import Collection, Mapping, Sequence

from jacl.kernels.cpu.program.network import Stage
from jacl.kernels.cpu.program.schedule import Band, Phase
from jacl.kernels.cpu.routines.routine import round_up, scaled

ALIGNMENT = 64


def place_whole(phases: Sequence[Phase], outputs: Collection[Stage]) -> tuple[dict[Stage, int], int]:
    """Return an offset for each array that outlives its phase, and their total size. Dead arrays give up their room."""
    last_use = {
        source: position
        for position, phase in enumerate(phases)
        for band in phase.bands
        for stage, _ in band
        for source in stage.inputs
    }
    offsets: dict[Stage, int] = {}
    live: list[Stage] = []
    for position, phase in enumerate(phases):
        live = [stage for stage in live if last_use.get(stage, 0) >= position]
        for stage in phase.whole:
            if stage not in outputs:
                offsets[stage] = _first_gap([(offsets[other], other.size) for other in live], stage.size)
                live.append(stage)
    return offsets, round_up(max((offset + stage.size for stage, offset in offsets.items()), default=0), ALIGNMENT)


def _first_gap(taken: list[tuple[int, int]], size: int) -> int:
    offset = 0
    for start, length in sorted(taken):
        if offset + size <= start:
            break
        offset = round_up(start + length, ALIGNMENT)
    return offset


@dataclasses.dataclass
class SlidingWindow:
    """Room for the part of an array that is still needed. `first` is the array's byte that lies at `offset`."""

    offset: int
    capacity: int
    first: int | None = None

    def make_room(self, oldest: int, written: range) -> tuple[int, int] | None:
        """Slide so that the bytes from `oldest` to the end of `written` fit.

        Return the source and the size of what must move to the window's start for that, if anything.
        """
        if self.first is not None and written.stop - self.first <= self.capacity:
            return None
        before, self.first = self.first, oldest
        if before is None or oldest >= written.start:
            return None
        return self.offset + oldest - before, written.start - oldest

    @property
    def origin(self) -> int:
        """The offset that the array's first byte would have."""
        return self.offset - (self.first or 0)


def place_windows(band: Band, whole: Collection[Stage]) -> tuple[Mapping[Stage, SlidingWindow], list[int], int]:
    """Return a window for each array that lives only in a band, and their total size.

    The list in between has an entry for each step: the oldest byte of that step's own array which must be kept.
    """
    next_read: dict[Stage, int] = {}
    capacities: dict[Stage, int] = {}
    slack: dict[object, int] = {}
    oldest = []
    for stage, rows in reversed(band):
        written = scaled(rows, stage.routine.row_bytes)
        oldest.append(min(next_read.get(stage, written.start), written.start) // ALIGNMENT * ALIGNMENT)
        capacities[stage] = max(capacities.get(stage, 0), written.stop - oldest[-1])
        slack.update(dict.fromkeys(stage.inputs[:1], stage.routine.overread))
        for source, span in stage.needs(rows):
            next_read[source] = min(next_read.get(source, span.start), span.start)
    windows, size = {}, 0
    for stage, capacity in capacities.items():
        if stage not in whole:
            windows[stage] = SlidingWindow(size, capacity)
            size += round_up(capacity + slack.get(stage, 0), ALIGNMENT)
    return windows, oldest[::-1], size
