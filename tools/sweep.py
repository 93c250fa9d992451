"""Compares varied random models with the live runtimes: `python -m tools.sweep FIRST_SEED COUNT [PATTERN]`.

Each seed gives a model for each operator and kind whose label matches the pattern, and a graph for each quantized kind,
labelled "graph". It prints each fault and each needless warning or error. Arm is included if `JACL_ARM_PYTHON` is set.
"""

import collections
import re
import sys
import warnings
from collections.abc import Iterator

import jacl
from tests.support.tflite import sweep
from tools.runtime_process import ARM_PYTHON, RuntimeProcess


def cases(seed: int, pattern: str) -> Iterator[sweep.Case]:
    for name, kind in sweep.operator_cases():
        if re.search(pattern, f"{name} {kind}"):
            yield sweep.varied_operator(seed, name, kind)
    for kind in ("int8", "uint8", "int16"):
        if re.search(pattern, f"graph {kind}"):
            yield sweep.varied_graph(seed, kind)


def main(first_seed: int, count: int, pattern: str) -> int:
    warnings.simplefilter("ignore", jacl.ModelWarning)
    profiles = ["litert", "tflite-micro", "xnnpack", *["xnnpack-arm"] * bool(ARM_PYTHON)]
    runtimes = {profile: RuntimeProcess(profile) for profile in profiles}
    totals: collections.Counter[str] = collections.Counter()
    for seed in range(first_seed, first_seed + count):
        for case in cases(seed, pattern):
            for profile, runtime in runtimes.items():
                try:
                    verdict, details = sweep.verdict(case, profile, runtime(case.content, case.inputs))
                except Exception as error:  # One fault must not hide the others.
                    verdict, details = "crashes", repr(error)
                totals[verdict] += 1
                if verdict in (*sweep.FAULTS, *sweep.NEEDLESS):
                    print(f"seed {seed}: {case.label}: {profile} {verdict}: {' '.join(details.split())[:200]}")
    for runtime in runtimes.values():
        runtime.close()
    print(dict(totals))
    return int(any(totals[fault] for fault in sweep.FAULTS))


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]), int(sys.argv[2]), " ".join(sys.argv[3:])))
