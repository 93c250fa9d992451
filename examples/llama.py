"""A language model of the Llama family in plain JAX, with a scan over stacked layers and a cache. It uses no jacl."""

import dataclasses
import json
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.typing import ArrayLike, DTypeLike

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
Params = dict[str, Any]
Cache = tuple[jax.Array, jax.Array]  # Keys and values, each `[layers, batch, key heads, length, head size]`.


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
        shape = self.num_hidden_layers, batch, self.num_key_value_heads, length, self.head_size
        return jnp.zeros(shape, dtype), jnp.zeros(shape, dtype)

    def step(self, params: Params, cache: Cache, ids: ArrayLike, position: ArrayLike) -> tuple[jax.Array, Cache]:
        """Read the tokens `[batch, count]` that start at `position`, and return the logits of the next one."""
        x, cache = self._features(params, cache, ids, position)
        return self._logits(params, x[:, -1]), cache

    def all_logits(self, params: Params, ids: ArrayLike) -> jax.Array:
        """Return the logits that follow each token of whole texts `[batch, count]`."""
        batch, count = np.shape(ids)
        cache = self.empty_cache(count, batch, params["norm"].dtype)
        return self._logits(params, self._features(params, cache, ids, 0)[0])

    def _features(self, params: Params, cache: Cache, ids: ArrayLike, position: ArrayLike) -> tuple[jax.Array, Cache]:
        positions = jnp.arange(np.shape(ids)[1]) + position
        angles = jnp.outer(positions.astype(np.float32), self._frequencies())[None, None]
        rotation = jnp.cos(angles), jnp.sin(angles)

        # The cache is carried, and not scanned, so that XLA updates it in place.
        def layer(carry: tuple[jax.Array, Cache], inputs: tuple[Params, jax.Array]) -> tuple[Any, None]:
            (x, cache), (weights, index) = carry, inputs
            projected = self._normalized(x, weights["attention_norm"]) @ weights["qkv"].T
            attended, cache = self._attention(projected, cache, index, positions, rotation)
            x += attended @ weights["out"].T
            gate, up = jnp.split(self._normalized(x, weights["mlp_norm"]) @ weights["gate_up"].T, 2, -1)
            return (x + (jax.nn.silu(gate) * up) @ weights["down"].T, cache), None

        embedded = jnp.asarray(params["embedding"])[ids]
        return lax.scan(layer, (embedded, cache), (params["layers"], jnp.arange(self.num_hidden_layers)))[0]

    def _attention(
        self, projected: jax.Array, cache: Cache, layer: jax.Array, positions: jax.Array, rotation: Any
    ) -> tuple[jax.Array, Cache]:
        (batch, count, _), heads, groups = projected.shape, self.num_attention_heads, self.num_key_value_heads
        by_head = projected.reshape(batch, count, -1, self.head_size).swapaxes(1, 2)
        queries, keys, values = jnp.split(by_head, [heads, heads + groups], 1)
        corner = layer, 0, 0, positions[0], 0
        all_keys = lax.dynamic_update_slice(cache[0], _rotated(keys, *rotation)[None], corner)
        all_values = lax.dynamic_update_slice(cache[1], values[None], corner)
        queries = _rotated(queries, *rotation).reshape(batch, groups, -1, count, self.head_size)
        scores = jnp.einsum("bghqd,bgkd->bghqk", queries, all_keys[layer], preferred_element_type=np.float32)
        is_visible = jnp.arange(scores.shape[-1])[None] <= positions[:, None]
        shares = jax.nn.softmax(jnp.where(is_visible[None, None, None], scores * self.head_size**-0.5, -jnp.inf))
        attended = jnp.einsum("bghqk,bgkd->bqghd", shares.astype(values.dtype), all_values[layer])
        return attended.reshape(batch, count, -1), (all_keys, all_values)

    def _logits(self, params: Params, x: jax.Array) -> jax.Array:
        head = params["head" if "head" in params else "embedding"]
        return jnp.matmul(self._normalized(x, params["norm"]), head.T, preferred_element_type=np.float32)

    def _normalized(self, x: jax.Array, gain: jax.Array) -> jax.Array:
        wide = x.astype(np.float32)
        factor = lax.rsqrt(jnp.mean(wide * wide, -1, keepdims=True) + self.rms_norm_eps)
        return (wide * factor).astype(x.dtype) * jnp.broadcast_to(gain, x.shape)

    def _frequencies(self) -> jax.Array:
        return jnp.asarray(self.rope_theta ** -(np.arange(0, self.head_size, 2) / self.head_size), np.float32)


def _rotated(x: jax.Array, cos: jax.Array, sin: jax.Array) -> jax.Array:
    """Apply the rotary position embedding."""
    first, second = jnp.split(x.astype(np.float32), 2, -1)
    return jnp.concatenate([first * cos - second * sin, second * cos + first * sin], -1).astype(x.dtype)


def file_of(source: str, name: str) -> Path:
    """Return a file from a folder, or from the model of that name on Hugging Face."""
    from huggingface_hub import hf_hub_download

    return Path(source, name) if Path(source).is_dir() else Path(hf_hub_download(source, name))


def load(source: str = MODEL, dtype: DTypeLike = np.float32) -> tuple[Llama, Params]:
    """Read a checkpoint. The layers are stacked, and matrices that share an input are joined."""
    from safetensors.numpy import load_file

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
