"""Splitting a long list of cases between plain `pytest` and `pytest --thorough`."""

import zlib

import pytest


def tiered(cases, one_in=1, always=lambda case: False):
    """Mark cases as thorough, but for those that `always` holds for and a fixed, scattered share. 0 is no share."""

    def marks(case):
        is_sampled = one_in and zlib.crc32(str(case).encode()) % one_in == 0
        return () if is_sampled or always(case) else pytest.mark.thorough

    return [pytest.param(case, marks=marks(case), id=_name(case)) for case in cases]


def _name(case):
    return "-".join(map(str, case)) if isinstance(case, tuple) else str(case)
