import jax
import pytest


@pytest.fixture
def standard_promotion():
    """JAX's defaults, under which people write their functions."""
    with jax.numpy_dtype_promotion("standard"), jax.numpy_rank_promotion("allow"):
        yield
