"""How each runtime treats a file's layers: which kernels run one, how they read it, and whether they fail on it.

A runtime's module has a generator of objections. An objection is the reason why the runtime has no bytes to match for a
layer: it refuses the layer, crashes or computes nonsense. The rounding rules are in `jacl.profiles`.
"""

from collections.abc import Mapping

from jacl.formats.tflite.runtimes import litert, tflite_micro, xnnpack
from jacl.formats.tflite.runtimes.runtime import Runtime
from jacl.profiles import ProfileName, read_profile

_RUNTIMES: Mapping[str, Runtime] = {
    runtime.profile: runtime for runtime in (litert.RUNTIME, tflite_micro.RUNTIME, xnnpack.ON_X86, xnnpack.ON_ARM)
}


def runs_tflite(profile: ProfileName) -> bool:
    """Return whether a profile is that of a runtime of `.tflite` files."""
    return profile in _RUNTIMES


def runtime_of(profile: str) -> Runtime:
    """Return a profile's runtime. One that reads no `.tflite` files has no oddities, and objects to nothing."""
    return _RUNTIMES.get(profile) or Runtime(read_profile("profile", profile))
