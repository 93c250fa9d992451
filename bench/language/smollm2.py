"""SmolLM2-135M from Hugging Face, and the files that are made of it, which stay in `~/.cache/jacl/bench`."""

import functools
import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax.numpy as jnp
import numpy as np

import jacl
from examples import llama
from jacl.benchmarking.case import Unavailable

_PACKAGE = Path(jacl.__file__).parent


def downloaded(load: Callable[[], Any]) -> Any:
    try:
        return load()
    except ImportError as error:
        raise Unavailable(f"missing: {error.name} is not installed") from None
    except OSError as error:
        raise Unavailable(f"missing: {llama.MODEL} cannot be downloaded ({type(error).__name__})") from None


@functools.cache
def floats() -> tuple[llama.Llama, llama.Params]:
    return downloaded(llama.load)


@functools.cache
def quantized(dtype: str) -> Any:
    model, params = floats()
    return jacl.quantize_weights(model.all_logits, params, np.zeros((1, 1), np.int32), dtype=jnp.dtype(dtype))


def cached_file(name: str, write: Callable[[Path], object], *packages: str) -> Path:
    """Return a file, which is written anew when the model's code or one of jacl's `packages` has changed."""
    sources = [Path(llama.__file__), *Path(__file__).parent.glob("*.py")]
    sources += [path for package in packages for path in (_PACKAGE / package).rglob("*.py")]
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in sorted(sources))).hexdigest()[:12]
    path = Path.home() / ".cache/jacl/bench" / f"smollm2-{digest}-{name}"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        for outdated in path.parent.glob(f"smollm2-*-{name}"):
            outdated.unlink()
        write(partial := path.with_suffix(".partial"))
        partial.replace(path)
    return path
