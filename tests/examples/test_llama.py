"""The language model example, on a small random checkpoint, against the architecture written out in NumPy."""

import json
import os

import jax
import numpy as np
import pytest
from safetensors.numpy import save_file

import jacl
from bench.language import large
from examples import chat, llama
from jacl.benchmarking import measuring
from tests.weights.support import assert_close, normal, readers

CONFIG = {"num_hidden_layers": 2, "hidden_size": 64, "intermediate_size": 96, "vocab_size": 80}
CONFIG |= {"num_attention_heads": 4, "num_key_value_heads": 2, "rope_theta": 500.0, "rms_norm_eps": 1e-5}
SHAPES = {"self_attn.q_proj": (64, 64), "self_attn.k_proj": (32, 64), "self_attn.v_proj": (32, 64)}
SHAPES |= {"self_attn.o_proj": (64, 64), "mlp.gate_proj": (96, 64), "mlp.up_proj": (96, 64), "mlp.down_proj": (64, 96)}
SHAPES |= {"input_layernorm": (64,), "post_attention_layernorm": (64,)}
NAMES = {f"layers.{at}.{name}": shape for at in range(2) for name, shape in SHAPES.items()}
NAMES |= {"embed_tokens": (80, 64), "norm": (64,)}
TENSORS = {name: normal(*shape, seed=at) / 8 ** (len(shape) - 1) for at, (name, shape) in enumerate(NAMES.items())}
IDS = [5, 79, 0, 33, 33, 8]


def reference(ids):
    def norm(x, name):
        return x / np.sqrt((x**2).mean(-1, keepdims=True) + 1e-5) * TENSORS[name]

    def rotated(x):
        turned = (x[:, :8] + 1j * x[:, 8:]) * np.exp(1j * np.outer(range(len(x)), 500.0 ** (-np.arange(8) / 8)))
        return np.hstack([turned.real, turned.imag])

    x = TENSORS["embed_tokens"][ids].astype(np.float64)
    for layer in ("layers.0.", "layers.1."):
        y, heads = norm(x, layer + "input_layernorm"), []
        q, k, v = (np.split(y @ TENSORS[f"{layer}self_attn.{n}_proj"].T, 4 if n == "q" else 2, 1) for n in "qkv")
        for head in range(4):
            shares = np.tril(np.exp(rotated(q[head]) @ rotated(k[head // 2]).T / 4))
            heads.append(shares / shares.sum(1, keepdims=True) @ v[head // 2])
        x = x + np.hstack(heads) @ TENSORS[layer + "self_attn.o_proj"].T
        gate, up = (
            norm(x, layer + "post_attention_layernorm") @ TENSORS[f"{layer}mlp.{n}_proj"].T for n in ("gate", "up")
        )
        x = x + gate / (1 + np.exp(-gate)) * up @ TENSORS[layer + "mlp.down_proj"].T
    return (norm(x, "norm") @ TENSORS["embed_tokens"].T).astype(np.float32)


@pytest.fixture(scope="module")
def loaded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("llama")
    (folder / "config.json").write_text(json.dumps(CONFIG | {"model_type": "llama"}))
    save_file({f"model.{name}.weight": array for name, array in TENSORS.items()}, folder / "model.safetensors")
    return llama.load(str(folder))


def test_generation_with_a_cache_follows_the_reference(loaded):
    model, params = loaded
    assert_close(jax.jit(model.all_logits)(params, np.array([IDS]))[0], reference(IDS), 1e-4)
    tokens = list(chat.generate(model, params, IDS, 5))
    assert tokens == reference(IDS + tokens)[len(IDS) - 1 : -1].argmax(1).tolist()


@pytest.mark.thorough
def test_a_quantized_step_reads_its_matrices_in_place(loaded):
    model, params = loaded
    example = model.empty_cache(8), np.array([IDS]), 0
    weights = jacl.quantize_weights(model.step, params, *example)
    assert readers(model.step, weights, *example) == {"kernel"}
    assert_close(jax.jit(jacl.with_quantized_weights(model.step))(weights, *example)[0], reference(IDS)[-1:], 0.06)


@pytest.mark.thorough
@pytest.mark.parametrize("build", [large.step_case, lambda model: large.matrices_case(20, model)])
def test_the_benchmarks_random_model_passes_its_checks(build):
    checked = measuring.check(lambda: build(llama.Llama(4, 128, 352, 2, 2, 500)))
    assert list(checked.contenders) == ["jacl", "jax bfloat16"]


@pytest.mark.thorough
@pytest.mark.skipif("JACL_TEST_DOWNLOADS" not in os.environ, reason="it downloads 270 MB: set JACL_TEST_DOWNLOADS")
def test_smollm2_answers(capsys):
    chat.main(["What is the capital of France?", "--tokens", "20"])
    answer, *_, speed = capsys.readouterr().out.splitlines()
    assert "Paris" in answer
    assert speed.endswith("tokens a second")
