"""llama.cpp as a peer: its own `llama-bench`, on a file from its own `llama-quantize`. Both must be on the path."""

import functools
import json
import shutil
import statistics
import subprocess
import tempfile
from pathlib import Path

import numpy as np

from bench.language import smollm2
from jacl.benchmarking import peers
from jacl.benchmarking.case import Contender, Unavailable
from jacl.kernels.cpu.instruction_sets.host import usable_cores

_GENERATED = 32


def contender(kind: str, count: int) -> Contender:
    """Time one generated token, or a prompt of more, with and without flash attention. The faster counts."""
    command = ["llama-bench", "-m", _file(kind), "-t", usable_cores(), "-fa", "0,1", "-r", 3, "-o", "json"]
    command += ["-p", 0, "-n", _GENERATED] if count == 1 else ["-p", count, "-n", 0]

    def run() -> float:
        nanoseconds = min(statistics.median(test["samples_ns"]) for test in json.loads(_output(*command)))
        return nanoseconds / 1e9 / (_GENERATED if count == 1 else 1)

    return Contender(run, times_itself=True)


def _output(*command: object) -> str:
    return subprocess.run(list(map(str, command)), capture_output=True, text=True, check=True).stdout


def _file(kind: str) -> Path:
    if not (shutil.which("llama-bench") and shutil.which("llama-quantize")):
        raise Unavailable("missing: llama.cpp is not on the path")
    return smollm2.cached_file(f"{kind}.gguf", functools.partial(_quantize, kind))


def _quantize(kind: str, path: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        _write_floats(Path(folder, "floats.gguf"))
        _output("llama-quantize", Path(folder, "floats.gguf"), path, kind)


def _write_floats(path: Path) -> None:
    """Write the model without a vocabulary, which `llama-bench` does not need."""
    writer, (model, params) = peers.module("gguf").GGUFWriter(path, "llama"), smollm2.floats()
    writer.add_tokenizer_model("no_vocab")
    writer.add_vocab_size(model.vocab_size)
    writer.add_context_length(8192)
    writer.add_block_count(model.num_hidden_layers)
    writer.add_embedding_length(model.hidden_size)
    writer.add_feed_forward_length(model.intermediate_size)
    writer.add_head_count(model.num_attention_heads)
    writer.add_head_count_kv(model.num_key_value_heads)
    writer.add_rope_freq_base(model.rope_theta)
    writer.add_layer_norm_rms_eps(model.rms_norm_eps)
    tensors = {"token_embd": params["embedding"], "output_norm": params["norm"]}
    for at in range(model.num_hidden_layers):
        layer = {name: np.asarray(stack)[at] for name, stack in params["layers"].items()}
        tensors |= {f"blk.{at}.{name}": array for name, array in _layer_tensors(layer, model.head_size).items()}
    for name, array in tensors.items():
        writer.add_tensor(f"{name}.weight", np.asarray(array))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _layer_tensors(layer: dict[str, np.ndarray], head_size: int) -> dict[str, np.ndarray]:
    def paired(matrix: np.ndarray) -> np.ndarray:
        """llama.cpp rotates neighbouring outputs, and not the halves of a head."""
        return matrix.reshape(-1, 2, head_size // 2, matrix.shape[1]).swapaxes(1, 2).reshape(matrix.shape)

    width, (gate, up) = len(layer["out"]), np.split(layer["gate_up"], 2)
    keys, values = np.split(layer["qkv"][width:], 2)
    attention = {"attn_q": paired(layer["qkv"][:width]), "attn_k": paired(keys), "attn_v": values}
    attention |= {"attn_norm": layer["attention_norm"], "attn_output": layer["out"]}
    return attention | {"ffn_norm": layer["mlp_norm"], "ffn_gate": gate, "ffn_up": up, "ffn_down": layer["down"]}
