"""Imports between the packages run one way, as docs/architecture.md lists them."""

import re
from pathlib import Path

import pytest

import jacl

# What each package must not import. Formats and models meet only in `jacl.loading`.
ABOVE_MODELS = {"analysis", "benchmarking", "cli", "loading", "quantizing", "weights"}
FORBIDDEN = {
    "benchmarking": {"cli"},
    "analysis": {"benchmarking", "cli", "formats", "loading"},
    "models": {"formats", *ABOVE_MODELS},
    "formats": {"models", *ABOVE_MODELS},
    "graph": {"formats", "models", *ABOVE_MODELS},
    **{package: {"graph", "formats", "models", *ABOVE_MODELS} for package in ("ops", "kernels", "arithmetic", "core")},
}


@pytest.mark.parametrize("package", FORBIDDEN)
def test_a_package_imports_nothing_from_above(package):
    paths = list((Path(jacl.__file__).parent / package).rglob("*.py"))
    imported = {name for path in paths for name in re.findall(r"^ *from jacl\.(\w+)", path.read_text(), re.MULTILINE)}
    assert imported
    assert not imported & FORBIDDEN[package]
