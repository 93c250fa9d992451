"""Interleaved timing, so that a noisy machine slows every contender alike."""

import statistics
import time
from collections.abc import Mapping

from jacl.benchmarking.case import Contender
from jacl.kernels.cpu.instruction_sets.host import usable_cores

SAMPLE_SECONDS = 0.01
# A slow peer leaves the rounds once it has used this much time, and has three samples.
_PEER_BUDGET_SECONDS = 3.0
# Idle workers of one runtime spin for a moment, and would take cores from the next.
_SETTLE_SECONDS = 0.003
_KERNEL_REPEATS = 5
_QUEUE_SECONDS, _MOST_QUEUED = 0.2, 100


def interleaved(
    contenders: Mapping[str, Contender], rounds: int, kernel_time: bool, sample_seconds: float = SAMPLE_SECONDS
) -> dict[str, list[float]]:
    """Return each contender's seconds per call, one sample for each round."""
    for contender in contenders.values():
        contender.wait(contender.run())
    warm = {name: wall_seconds(contender, 1) for name, contender in contenders.items()}
    samples: dict[str, list[float]] = {name: [] for name in contenders}
    for done in range(rounds):
        for name, contender in contenders.items():
            if kernel_time:
                samples[name].append(kernel_seconds(contender))
            elif done < 3 or name == "jacl" or warm[name] * done < _PEER_BUDGET_SECONDS:
                time.sleep(_SETTLE_SECONDS * (usable_cores() > 1))
                if warm[name] < 2 * SAMPLE_SECONDS:  # Refill the caches that the others emptied.
                    contender.wait(contender.run())
                repeats = max(round(sample_seconds / warm[name]), 1)
                samples[name].append(contender.run() if contender.times_itself else wall_seconds(contender, repeats))
    return samples


def wall_seconds(contender: Contender, repeats: int) -> float:
    """Return the mean time of a call, each one awaited."""
    start = time.perf_counter()
    for _ in range(repeats):
        contender.wait(contender.run())
    return (time.perf_counter() - start) / repeats


def queued_seconds(contender: Contender, latency: float) -> float:
    """Return the time of a call when the host queues the next ones while the device works. `latency` sets how many."""
    count, samples = min(max(round(_QUEUE_SECONDS / latency), 2), _MOST_QUEUED), []
    for _ in range(5):
        start = time.perf_counter()
        for _ in range(count):
            result = contender.run()
        contender.wait(result)
        samples.append((time.perf_counter() - start) / count)
    return statistics.median(samples)


def kernel_seconds(contender: Contender) -> float:
    """Return the time that a call's GPU kernels take. CUPTI sees those of every library in the process."""
    from jax.experimental.mosaic.gpu import profiler

    # The public `measure` would wrap the call in `jax.jit`.
    cupti = profiler.mosaic_gpu_lib._mosaic_gpu_ext  # type: ignore[union-attr]
    cupti._cupti_init()
    try:
        wall_seconds(contender, _KERNEL_REPEATS)
    finally:
        kernels = cupti._cupti_get_timings(False)
    return sum(milliseconds for _, milliseconds in kernels) / 1000 / _KERNEL_REPEATS
