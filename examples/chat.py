"""SmolLM2 with int4 or int8 weights answers a prompt, and its answer is printed as it is generated.

    pip install ".[language]" && python -m examples.chat "Why is the sky blue?"

It downloads 270 MB from Hugging Face: `HuggingFaceTB/SmolLM2-135M-Instruct`, under the Apache 2.0 licence.
The model, in examples/llama.py, is plain JAX. Two lines of this file quantize it.
"""

import argparse
import functools
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

import jacl
from examples import llama

_DTYPES = {"int4": jnp.int4, "int8": jnp.int8, "float32": None}
_TEMPLATE = "<|im_start|>user\n{}<|im_end|>\n<|im_start|>assistant\n"
_END = "<|im_end|>"


def greedy_step(model: llama.Llama) -> Callable[..., Any]:
    """Return the jitted function from the weights, a cache, tokens and their position to the next token and cache."""

    @functools.partial(jax.jit, donate_argnums=1)
    @jacl.with_quantized_weights
    def step(weights: Any, cache: llama.Cache, ids: jax.Array, position: jax.Array) -> Any:
        logits, cache = model.step(weights, cache, ids, position)
        return logits.argmax(-1, keepdims=True), cache

    return step


def generate(model: llama.Llama, weights: Any, prompt: Sequence[int], count: int) -> Iterator[int]:
    """Compile, and return an iterator over the `count` tokens that follow a prompt."""
    step, ids = greedy_step(model), np.array([prompt], np.int32)
    cache = model.empty_cache(len(prompt) + count)
    read, write = (step.lower(weights, cache, x, 0).compile() for x in (ids, ids[:, :1]))  # type: ignore[attr-defined]

    def tokens() -> Iterator[int]:
        token, state = read(weights, cache, ids, 0)
        for position in range(len(prompt), len(prompt) + count - 1):
            last, (token, state) = token, write(weights, state, token, position)  # It runs while `last` is printed.
            yield last.item()
        yield token.item()

    return tokens()


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("prompt", nargs="?", default="Why is the sky blue?")
    parser.add_argument("--dtype", choices=_DTYPES, default="int4", help="of the weights (default: int4)")
    parser.add_argument("--tokens", type=int, default=128, metavar="N", help="the longest answer (default: 128)")
    parser.add_argument("--model", default=llama.MODEL, help="a folder, or another size of SmolLM2 on Hugging Face")
    parser.add_argument("--verbose", action="store_true", help="show what becomes of each array")
    options = parser.parse_args(arguments)
    if options.tokens < 1:
        parser.error("--tokens must be at least 1")
    try:
        (model, weights), tokenizer = llama.load(options.model), llama.load_tokenizer(options.model)
    except (OSError, ValueError) as error:
        parser.exit(1, f"cannot load {options.model}: {error}\n")

    if dtype := _DTYPES[options.dtype]:
        example = model.empty_cache(1), np.zeros((1, 1), np.int32), 0
        weights = jacl.quantize_weights(model.step, weights, *example, dtype=dtype, verbose=options.verbose)

    prompt, (end,) = (tokenizer.encode(text).ids for text in (_TEMPLATE.format(options.prompt), _END))
    tokens, stream = generate(model, jax.block_until_ready(weights), prompt, options.tokens), tokenizer.decode_stream()
    times = [time.perf_counter()]
    for token in tokens:
        times.append(time.perf_counter())
        if token == end:
            break
        print(stream.step(token) or "", end="", flush=True)
    print(flush=True)
    speed = f", then {(len(times) - 2) / (times[-1] - times[1]):.1f} tokens a second" if len(times) > 2 else ""
    print(f"{options.dtype}: {times[1] - times[0]:.3f} s for {len(prompt)} tokens of prompt{speed}")


if __name__ == "__main__":
    main()
