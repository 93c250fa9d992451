"""A pretrained sentence encoder in plain JAX: traced, quantized with the default options, saved, and run in LiteRT.

    pip install ".[notebooks]" && python -m examples.minilm

It downloads 91 MB from Hugging Face: `sentence-transformers/all-MiniLM-L6-v2`, under the Apache 2.0 licence. The
sentences come from the language reference that Python installs. Those that judge the result do not calibrate it.
"""

import argparse
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from pydoc_data.topics import topics

import jax
import jax.numpy as jnp
import numpy as np

import jacl

Weights = Mapping[str, np.ndarray]  # PyTorch's tensors, under its names.
MODEL = "sentence-transformers/all-MiniLM-L6-v2"
HEADS, LENGTH = 12, 64


def load_weights(model: str = MODEL) -> Weights:
    """Read a model's tensors from Hugging Face."""
    from huggingface_hub import hf_hub_download
    from safetensors.numpy import load_file

    return load_file(hf_hub_download(model, "model.safetensors"))


def tokenize(texts: Sequence[str], model: str = MODEL) -> tuple[np.ndarray, np.ndarray]:
    """Return the tokens of each text, padded to `LENGTH`, and a mask that is 0 on the padding."""
    from huggingface_hub import hf_hub_download
    from tokenizers import Tokenizer, Truncation

    tokenizer = Tokenizer.from_file(hf_hub_download(model, "tokenizer.json"))
    tokenizer.truncation, tokenizer.padding = Truncation(max_length=LENGTH), None
    encode, tokens = tokenizer.compile().encode, np.zeros((len(texts), LENGTH), np.int32)  # Token 0 pads.
    for row, text in zip(tokens, texts, strict=True):
        found = encode(text).ids
        row[: len(found)] = found
    return tokens, (tokens != 0).astype(np.int32)


def sentences(count: int) -> tuple[list[str], list[str]]:
    """Return `count` sentences for calibration, and as many others for evaluation."""
    text = " ".join(" ".join(topics.values()).split())
    found = sorted(set(re.findall(r"(?<=\. )[A-Z][a-z ,]{30,250}\.", text)))
    chosen = np.random.default_rng(0).permutation(found)[: 2 * count].tolist()
    return chosen[:count], chosen[count:]


def embed(weights: Weights, tokens: jax.Array, mask: jax.Array) -> jax.Array:
    """Return a unit vector for each sentence: the mean of what a BERT encoder makes of its tokens."""
    is_token = mask.astype(np.float32)
    x = jnp.take(weights["embeddings.word_embeddings.weight"], tokens, axis=0)
    x = x + weights["embeddings.position_embeddings.weight"][None, : tokens.shape[1]]
    x = _layer_norm(weights, "embeddings.LayerNorm", x + weights["embeddings.token_type_embeddings.weight"][None, :1])
    for number in range(sum(name.endswith("query.weight") for name in weights)):
        x = _block(weights, f"encoder.layer.{number}", x, (1 - is_token[:, None, None]) * -1e9)
    mean = (x * is_token[..., None]).sum(1) / is_token.sum(1, keepdims=True)
    return mean / jnp.linalg.norm(mean, axis=-1, keepdims=True)


def _block(weights: Weights, name: str, x: jax.Array, bias: jax.Array) -> jax.Array:
    q, k, v = (
        _linear(weights, f"{name}.attention.self.{part}", x).reshape(*x.shape[:2], HEADS, -1)
        for part in ("query", "key", "value")
    )
    attention = jax.nn.softmax(jnp.einsum("bqhd,bkhd->bhqk", q * q.shape[-1] ** -0.5, k) + bias)
    y = jnp.einsum("bhqk,bkhd->bqhd", attention, v).reshape(x.shape)
    y = _linear(weights, f"{name}.attention.output.dense", y)
    x = _layer_norm(weights, f"{name}.attention.output.LayerNorm", x + y)
    y = jax.nn.gelu(_linear(weights, f"{name}.intermediate.dense", x), approximate=False)
    return _layer_norm(weights, f"{name}.output.LayerNorm", x + _linear(weights, f"{name}.output.dense", y))


def _linear(weights: Weights, name: str, x: jax.Array) -> jax.Array:
    return x @ weights[f"{name}.weight"].T + weights[f"{name}.bias"][None, None]


def _layer_norm(weights: Weights, name: str, x: jax.Array) -> jax.Array:
    y = (x - x.mean(-1, keepdims=True)) * jax.lax.rsqrt(x.var(-1, keepdims=True) + 1e-12)
    return y * weights[f"{name}.weight"][None, None] + weights[f"{name}.bias"][None, None]


def run_in_litert(path: str | Path, tokens: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Run a saved file in LiteRT's default kernels, through its signature."""
    from ai_edge_litert.interpreter import Interpreter

    runner = Interpreter(str(path)).get_signature_runner()
    rows = zip(tokens[:, None], mask[:, None], strict=True)
    return np.concatenate([runner(tokens=tokens, mask=mask)["output"] for tokens, mask in rows])


def cosines(actual: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """Return the cosine of the angle between each pair of rows."""
    return (actual * expected).sum(1) / np.linalg.norm(actual, axis=1) / np.linalg.norm(expected, axis=1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--output", type=Path, default="minilm.tflite", metavar="FILE", help="the file to write")
    output = parser.parse_args().output
    weights, (calibration, evaluation) = load_weights(), map(tokenize, sentences(64))

    floats = jacl.trace(lambda tokens, mask: embed(weights, tokens, mask), *(part[:1] for part in calibration))
    model = jacl.quantize_model(floats, [calibration], profile="xnnpack", float_io=True)
    print(jacl.quantization_report(model))
    jacl.save_tflite(model, output)

    expected = floats.predict(*evaluation)
    for name, actual in (("jacl", model.predict(*evaluation)), ("LiteRT", run_in_litert(output, *evaluation))):
        found = cosines(actual, expected)
        print(f"{name}: the cosine with the float embedding is {found.mean():.4f}, and {found.min():.4f} at worst.")
    print(f"{output} has {output.stat().st_size:,} bytes.")


if __name__ == "__main__":
    main()
