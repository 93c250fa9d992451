"""Finds the recorded outputs and the real models, which live outside the repository."""

import pytest

from bench.models import DATA

HAVE_DATA = (DATA / "models").is_dir()

needs_data = pytest.mark.skipif(not HAVE_DATA, reason=f"no test data at {DATA}: set JACL_TEST_DATA")
