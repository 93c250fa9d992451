import jax
import pytest


@pytest.fixture
def usual_promotion():
    """For functions that are written as users write them."""
    with jax.numpy_rank_promotion("allow"):
        yield
