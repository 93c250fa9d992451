"""A language model of the Llama family in plain JAX, with a scan over stacked layers and a cache. It uses no jacl."""

import dataclasses
import json
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.typing import ArrayLike, DTypeLike
from safetensors.numpy import load_file

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
Params = dict[str, Any]
# Keys `[layers, batch, key heads, head size, length]`, and values with the last two axes swapped.
Cache = tuple[jax.Array, jax.Array]


class Places(NamedTuple):
    """What all layers need to know of the tokens' positions: the first, their rotations, and which keys they see."""

    first: ArrayLike
    cos: jax.Array
    sin: jax.Array
    mask: jax.Array


@dataclasses.dataclass(frozen=True)
class Llama:
    """The architecture, under the names of Hugging Face's config.json."""

    num_hidden_layers: int
    hidden_size: int
    intermediate_size: int
    num_attention_heads: int
    num_key_value_heads: int
    vocab_size: int
    rope_theta: float = 10000.0
    rms_norm_eps: float = 1e-5

    @property
    def head_size(self) -> int:
        return self.hidden_size // self.num_attention_heads

    def empty_cache(self, length: int, batch: int = 1, dtype: DTypeLike = np.float32) -> Cache:
        heads, size = (self.num_hidden_layers, batch, self.num_key_value_heads), self.head_size
        return jnp.zeros((*heads, size, length), dtype), jnp.zeros((*heads, length, size), dtype)

    def step(self, params: Params, cache: Cache, ids: ArrayLike, position: ArrayLike) -> tuple[jax.Array, Cache]:
        """Read the tokens `[batch, count]` that start at `position`, and return the logits of the next one."""
        x, cache = self._features(params, cache, ids, position)
        return self.logits(params, x[:, -1]), cache

    def all_logits(self, params: Params, ids: ArrayLike) -> jax.Array:
        """Return the logits that follow each token of whole texts `[batch, count]`."""
        batch, count = np.shape(ids)
        cache = self.empty_cache(count, batch, params["norm"].dtype)
        return self.logits(params, self._features(params, cache, ids, 0)[0])

    def _features(self, params: Params, cache: Cache, ids: ArrayLike, position: ArrayLike) -> tuple[jax.Array, Cache]:
        places = self.places(position, np.shape(ids)[1], cache[1].shape[-2])

        # The cache is carried, and not scanned, so that XLA updates it in place.
        def next_layer(carry: tuple[jax.Array, Cache], inputs: tuple[Params, jax.Array]) -> tuple[Any, None]:
            return self.layer(*carry, *inputs, places), None

        embedded = jnp.asarray(params["embedding"])[ids]
        return lax.scan(next_layer, (embedded, cache), (params["layers"], jnp.arange(self.num_hidden_layers)))[0]

    def places(self, position: ArrayLike, count: int, length: int) -> Places:
        positions = jnp.arange(count) + position
        frequencies = self.rope_theta ** -(np.arange(0, self.head_size, 2) / self.head_size)
        angles = jnp.outer(positions.astype(np.float32), jnp.asarray(frequencies, np.float32))[None, None]
        of_queries = jnp.tile(positions, self.num_attention_heads // self.num_key_value_heads)
        mask = jnp.where(jnp.arange(length)[None] <= of_queries[:, None], 0.0, -jnp.inf)
        return Places(position, jnp.cos(angles), jnp.sin(angles), mask[None, None])

    def layer(self, x: jax.Array, cache: Cache, weights: Params, index: ArrayLike, places: Places) -> Any:
        projected = self._normalized(x, weights["attention_norm"]) @ weights["qkv"].T
        attended, cache = self._attention(projected, cache, index, places)
        x += attended @ weights["out"].T
        gate, up = jnp.split(self._normalized(x, weights["mlp_norm"]) @ weights["gate_up"].T, 2, -1)
        return x + (jax.nn.silu(gate) * up) @ weights["down"].T, cache

    def _attention(self, projected: jax.Array, cache: Cache, index: ArrayLike, places: Places) -> Any:
        """The queries that share a key head are the rows of one matrix, so both products need no transpose."""
        (batch, count, _), heads, groups = projected.shape, self.num_attention_heads, self.num_key_value_heads
        by_head = projected.reshape(batch, count, -1, self.head_size).swapaxes(1, 2)
        rotated, values = _rotated(by_head[:, : heads + groups], places), by_head[:, heads + groups :]
        all_keys = lax.dynamic_update_slice(cache[0], rotated[None, :, heads:].mT, (index, 0, 0, 0, places.first))
        all_values = lax.dynamic_update_slice(cache[1], values[None], (index, 0, 0, places.first, 0))
        queries = rotated[:, :heads].reshape(batch, groups, -1, self.head_size) * self.head_size**-0.5
        scores = jnp.matmul(queries, all_keys[index], preferred_element_type=np.float32) + places.mask
        shares = jnp.exp(scores - scores.max(-1, keepdims=True))
        sums = jnp.matmul(shares.astype(values.dtype), all_values[index], preferred_element_type=np.float32)
        attended = (sums / shares.sum(-1, keepdims=True)).astype(values.dtype).reshape(batch, heads, count, -1)
        return attended.swapaxes(1, 2).reshape(batch, count, -1), (all_keys, all_values)

    def logits(self, params: Params, x: jax.Array) -> jax.Array:
        head = params["head" if "head" in params else "embedding"]
        return jnp.matmul(self._normalized(x, params["norm"]), head.T, preferred_element_type=np.float32)

    def _normalized(self, x: jax.Array, gain: jax.Array) -> jax.Array:
        wide = x.astype(np.float32)
        factor = lax.rsqrt(jnp.mean(wide * wide, -1, keepdims=True) + self.rms_norm_eps)
        return (wide * factor).astype(x.dtype) * jnp.broadcast_to(gain, x.shape)


def _rotated(x: jax.Array, places: Places) -> jax.Array:
    """Apply the rotary position embedding."""
    first, second = jnp.split(x.astype(np.float32), 2, -1)
    halves = first * places.cos - second * places.sin, second * places.cos + first * places.sin
    return jnp.concatenate(halves, -1).astype(x.dtype)


def file_of(source: str, name: str) -> Path:
    """Return a file from a folder, or from the model of that name on Hugging Face."""
    if Path(source).is_dir():
        return Path(source, name)
    from huggingface_hub import hf_hub_download

    return Path(hf_hub_download(source, name))


def load(source: str = MODEL, dtype: DTypeLike = np.float32) -> tuple[Llama, Params]:
    """Read a checkpoint. The layers are stacked, and matrices that share an input are joined."""
    config = json.loads(file_of(source, "config.json").read_text(encoding="utf-8"))
    if config["model_type"] != "llama" or config.get("rope_scaling") or config.get("attention_bias"):
        raise ValueError(f"{source} is no plain Llama model, without biases and scaled positions")
    model = Llama(**{field.name: config[field.name] for field in dataclasses.fields(Llama) if field.name in config})
    tensors = load_file(file_of(source, "model.safetensors"))

    def stacked(*names: str) -> np.ndarray:
        layers = range(model.num_hidden_layers)
        return np.stack([np.concatenate([tensors[f"model.layers.{at}.{n}.weight"] for n in names]) for at in layers])

    layers = {
        "attention_norm": stacked("input_layernorm"),
        "qkv": stacked("self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"),
        "out": stacked("self_attn.o_proj"),
        "mlp_norm": stacked("post_attention_layernorm"),
        "gate_up": stacked("mlp.gate_proj", "mlp.up_proj"),
        "down": stacked("mlp.down_proj"),
    }
    params = {"embedding": tensors["model.embed_tokens.weight"], "layers": layers, "norm": tensors["model.norm.weight"]}
    params |= {"head": tensors["lm_head.weight"]} if "lm_head.weight" in tensors else {}
    return model, jax.tree.map(lambda array: jnp.asarray(array.astype(dtype)), params)


def load_tokenizer(source: str = MODEL) -> Any:
    from tokenizers import Tokenizer

    return Tokenizer.from_file(str(file_of(source, "tokenizer.json"))).compile()
