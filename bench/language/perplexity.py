"""SmolLM2's perplexity on quantized weights, over that on floats.

The text is the file that `JACL_TEXT` names, or else the language reference that comes with Python for `help()`.
"""

import os
from pathlib import Path
from pydoc_data.topics import topics
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

import jacl
from bench.language import smollm2
from examples import llama

_LENGTH, _WINDOWS = 512, 16


def ratios() -> dict[str, str]:
    """Score windows from the first half of the text. Those for calibration come from the second."""
    text = Path(os.environ["JACL_TEXT"]).read_text("utf-8") if "JACL_TEXT" in os.environ else _reference()
    (model, params), ids = smollm2.floats(), smollm2.downloaded(llama.load_tokenizer).encode(text).ids
    if len(ids) < 2 * _LENGTH * _WINDOWS:
        raise ValueError(f"the text has {len(ids)} tokens, but perplexity needs {2 * _LENGTH * _WINDOWS}")
    scored, batches = map(_windows, np.array_split(np.array(ids, np.int32), 2))

    @jax.jit
    @jacl.with_quantized_weights
    def loss(weights: Any, ids: jax.Array) -> jax.Array:
        logarithms = jax.nn.log_softmax(model.all_logits(weights, ids)[0, :-1])
        return -jnp.take_along_axis(logarithms, ids[0, 1:, None], 1).mean()

    def perplexity(weights: Any) -> float:
        return float(np.exp(np.mean([loss(weights, window) for window in scored])))

    trees = {name: smollm2.quantized(name) for name in ("int8", "int4")}
    calibrated = jacl.quantize_weights(model.all_logits, params, batches[0], dtype=jnp.int4, batches=batches)
    trees["int4 with batches"] = calibrated
    base = perplexity(params)
    return {"float32": f"{base:.2f}"} | {name: f"{perplexity(tree) / base:.3f} times" for name, tree in trees.items()}


def _reference() -> str:
    return "\n".join(dict.fromkeys(topics.values()))


def _windows(ids: np.ndarray) -> list[np.ndarray]:
    return [part[None, :_LENGTH] for part in np.array_split(ids, _WINDOWS)]
