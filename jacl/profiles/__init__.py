"""Profiles: one module for each runtime, which says by which rule it rounds each operation.

An operator asks for a rule with `profile_named(config.profile).rule(operation, facts)`. No code outside this package
compares a profile's name.
"""

from collections.abc import Mapping
from typing import Annotated, cast

from jacl.core.config import choice
from jacl.profiles import acl, litert, litert_optimized, tflite_micro, xnnpack, xnnpack_arm
from jacl.profiles.table import ProfileName, RuntimeProfile

__all__ = ["PROFILES", "Profile", "ProfileName", "profile_named", "read_profile"]

PROFILES: Mapping[ProfileName, RuntimeProfile] = {
    cast(ProfileName, module.PROFILE.name): module.PROFILE
    for module in (litert, tflite_micro, xnnpack, xnnpack_arm, acl)
}
# The kernels behind XNNPACK. Only a loader puts these in a config, for a layer that the delegate declines.
_FALLBACKS = {each.name: each for each in (litert_optimized.PROFILE, xnnpack_arm.DECLINED)}

read_profile = choice(*PROFILES)


def _read_field(name: str, value: object) -> ProfileName:
    return cast(ProfileName, value) if isinstance(value, str) and value in _FALLBACKS else read_profile(name, value)


Profile = Annotated[str, _read_field]
"""The type of a config's `profile` field."""


def profile_named(name: str) -> RuntimeProfile:
    """Return a runtime's profile. Raises `ValidationError` for an unknown name."""
    return _FALLBACKS[name] if name in _FALLBACKS else PROFILES[read_profile("profile", name)]
