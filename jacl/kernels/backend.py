"""The user's switch between the tuned and the portable kernels."""

from contextlib import AbstractContextManager
from typing import Literal, get_args

import jax

from jacl.core.config import choice
from jacl.core.errors import naming

BackendName = Literal["auto", "xla", "fused"]
# JAX keys its caches on this context. A compiled function would ignore a `ContextVar`.
_BACKEND = jax.make_user_context(default_value="auto")


def use_backend(name: BackendName) -> AbstractContextManager[None]:
    """Return a context in which operators use the named back end.

    "auto", the default, picks the fastest kernel for the platform. "xla" forces the portable one,
    which is the same program on every platform. "fused" forces the kernels that are generated for the
    device, and raises for a quantized layer that none of them takes. Integer results are the same in every case.

    >>> import jacl, jax.numpy as jnp
    >>> a = jnp.ones((2, 3), jnp.int8)
    >>> with jacl.use_backend("xla"):
    ...     jacl.gemmlowp.explain(a, a.T).kernel
    'dot'
    """
    with naming("use_backend"):
        return _BACKEND(choice(*get_args(BackendName))("name", name))


def current_backend() -> BackendName:
    """Return the name of the back end in force."""
    return _BACKEND.value
