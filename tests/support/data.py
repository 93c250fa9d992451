"""Finds the recorded outputs and the real models, which live outside the repository."""

import os
from pathlib import Path

import pytest

DATA = Path(os.environ.get("JACL_TEST_DATA", Path(__file__).parents[3] / "shared"))
HAVE_DATA = (DATA / "models").is_dir()

needs_data = pytest.mark.skipif(not HAVE_DATA, reason=f"no test data at {DATA}: set JACL_TEST_DATA")
