"""The order in which the rows of a network's stages are computed.

The stages are cut into phases. Inside a phase, the work goes depth first: a few rows of the last stage are computed as
soon as the rows that they need exist, so an array that only its own phase reads never exists whole. To share one sample
among threads, a phase is split into bands of rows. Each band computes the rows around its edges for itself, so the only
barriers are between phases.
"""

import dataclasses
from collections.abc import Collection, Mapping, Sequence

from jacl.kernels.cpu.program.network import Stage
from jacl.kernels.cpu.routines.routine import round_up

# An array of up to this size stays in the second-level cache as a whole.
_CACHED_BYTES = 2**16
_MOST_STAGES = 48
# Costs in instructions: the least that is worth a thread, a barrier, and a byte that changes cores.
_LEAST_BAND_COST, _BARRIER_COST, _BYTE_COST = 40_000, 4_000, 0.5

Band = list[tuple[Stage, range]]


@dataclasses.dataclass(frozen=True)
class Phase:
    """Bands that can run at the same time, each a list of steps. `whole` are the stages whose results outlive it."""

    whole: Sequence[Stage]
    bands: Sequence[Band]


def schedule(stages: Sequence[Stage], outputs: Collection[Stage], threads: int) -> list[Phase]:
    """Return the phases that compute `outputs`, with at most `threads` bands in each."""
    planner = _Planner(stages, outputs, threads)
    return [planner.phase(members) for members in planner.cut()]


class _Planner:
    def __init__(self, stages: Sequence[Stage], outputs: Collection[Stage], threads: int) -> None:
        self.stages, self.outputs, self.threads = stages, outputs, threads
        self.last_reader = {source: stage for stage in stages for source in stage.inputs}

    def cut(self) -> list[list[Stage]]:
        """Join stages into phases, greedily. A private result always stays with its reader."""
        units: list[list[Stage]] = [[]]
        for stage in self.stages:
            units[-1].append(stage)
            if not stage.private:
                units.append([])
        phases = units[:1]
        for unit in units[1:-1]:
            if self._joins(phases[-1], unit):
                phases[-1] += unit
            else:
                phases.append(unit)
        return phases

    def _joins(self, phase: list[Stage], unit: list[Stage]) -> bool:
        between = [source for stage in unit for source in stage.inputs if source in phase]
        size = sum(source.size for source in between if isinstance(source, Stage))
        is_scattered = any(isinstance(source, Stage) and source.routine.scattered_bytes for source in between)
        if not between or is_scattered or len(phase) + len(unit) > _MOST_STAGES:
            return False
        if self.threads == 1:
            return size > _CACHED_BYTES
        apart = self._time(phase) + self._time(unit) + _BARRIER_COST + _BYTE_COST * size / self.threads
        return self._time(phase + unit) <= apart

    def _time(self, members: Sequence[Stage]) -> float:
        """Estimate the cost of the slowest band, by one in the middle."""
        count = self._band_count(members)
        return sum(
            len(rows) * stage.routine.row_cost for stage, rows in self._limits(members, count // 2, count).items()
        )

    def _whole(self, members: Sequence[Stage]) -> list[Stage]:
        return [stage for stage in members if stage in self.outputs or self.last_reader.get(stage) not in members]

    def _band_count(self, members: Sequence[Stage]) -> int:
        cost = sum(stage.routine.rows * stage.routine.row_cost for stage in members)
        most_tiles = max(stage.routine.rows // stage.routine.tile_rows for stage in self._whole(members))
        return max(min(self.threads, int(cost // _LEAST_BAND_COST), most_tiles), 1)

    def _limits(self, members: Sequence[Stage], band: int, count: int) -> dict[Stage, range]:
        """Return the rows of each stage that a band computes: its share of those that outlive it, and all they need."""
        shares = {stage: _share(stage, band, count) for stage in self._whole(members)}
        limits = {stage: rows for stage, rows in shares.items() if rows}
        for stage in reversed(members):
            if stage not in limits:
                continue
            limits[stage] = _at_least_a_tile(stage, limits[stage])
            for source, span in stage.needs(limits[stage]):
                if source in members:
                    rows = source.rows_of(span)
                    known = limits.get(source, rows)
                    limits[source] = range(min(known.start, rows.start), max(known.stop, rows.stop))
        return limits

    def phase(self, members: Sequence[Stage]) -> Phase:
        count, whole = self._band_count(members), self._whole(members)
        return Phase(whole, [_depth_first(self._limits(members, band, count), whole) for band in range(count)])


def _share(stage: Stage, band: int, count: int) -> range:
    rows, tile = stage.routine.rows, stage.routine.tile_rows
    unit = tile if rows >= 8 * count * tile else 1  # Whole tiles waste less, unless they unbalance the bands.
    return range(*(min(round_up(rows * edge // count, unit), rows) for edge in (band, band + 1)))


def _at_least_a_tile(stage: Stage, rows: range) -> range:
    start = min(rows.start, stage.routine.rows - stage.routine.tile_rows)
    return range(start, max(rows.stop, start + stage.routine.tile_rows))


def _depth_first(limits: Mapping[Stage, range], whole: Sequence[Stage]) -> Band:
    """Return steps that compute the rows in `limits`, each row once and as late as possible."""
    steps: Band = []
    done = {stage: rows.start for stage, rows in limits.items()}

    def produce(stage: Stage, stop: int) -> None:
        while done[stage] < stop:
            rows = _next_rows(stage, done[stage], stop, limits[stage].stop)
            for source, span in stage.needs(rows):
                if source in limits:
                    produce(source, source.rows_of(span).stop)
            steps.append((stage, rows))
            done[stage] = rows.stop

    while unfinished := [stage for stage in reversed(whole) if stage in limits and done[stage] < limits[stage].stop]:
        stage = min(unfinished, key=lambda each: (done[each] - limits[each].start) / len(limits[each]))
        produce(stage, min(done[stage] + stage.step_rows, limits[stage].stop))
    return steps


def _next_rows(stage: Stage, start: int, wanted: int, limit: int) -> range:
    """Choose a step: whole tiles, neither tiny nor huge, which leaves no remainder too short for a tile."""
    tile, usual = stage.routine.tile_rows, stage.step_rows
    needed = wanted - start
    count = needed if stage.private else max(needed // max(round(needed / usual), 1), usual // 2)
    stop = start + round_up(count, tile)
    return range(start, limit if limit - stop < (tile if stage.private else max(tile, usual // 4)) else stop)
