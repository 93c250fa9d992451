"""Settings and options for the tests, and for the examples in docstrings."""

import os

import hypothesis
import jax
import pytest

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # The workers share one GPU.

# Implicit promotion hides mistakes in integer code, and users may forbid it too.
jax.config.update("jax_numpy_dtype_promotion", "strict")
jax.config.update("jax_numpy_rank_promotion", "raise")
jax.config.update("jax_num_cpu_devices", 2)


def pytest_configure(config):
    """Every example compiles, so the default is a small, repeatable sample. JACL_EXAMPLES=500 searches further."""
    hypothesis.settings.register_profile(
        "jacl",
        max_examples=int(os.environ.get("JACL_EXAMPLES", 25 if config.getoption("--thorough") else 10)),
        derandomize="JACL_EXAMPLES" not in os.environ,
        deadline=None,
        suppress_health_check=[hypothesis.HealthCheck.too_slow],
    )
    hypothesis.settings.load_profile("jacl")


def pytest_addoption(parser):
    parser.addoption("--thorough", action="store_true", help="also run the tests marked thorough")


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--thorough"):
        config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker("thorough")])
        items[:] = [item for item in items if not item.get_closest_marker("thorough")]


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and jax.default_backend() != "gpu":
        pytest.skip("needs a CUDA device")


@pytest.fixture(autouse=True, scope="module")
def release_compiled_code():
    """Thousands of live executables exhaust a process's memory maps."""
    yield
    jax.clear_caches()
