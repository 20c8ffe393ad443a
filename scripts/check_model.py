"""Checks `kmr generate` on a real model against a forward pass in numpy, in f32.

usage: check_model.py KMR FOLDER

FOLDER holds SmolLM2-135M-Instruct: a tied Llama in one bf16 file, with no biases or rope scaling.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer

Array: TypeAlias = NDArray[np.float32]

LEAST_TOKENS = 100
TOLERANCE = 0.05
QUESTION = (
    "Madrid is the capital of Spain, and Lisbon is the capital of Portugal. Paris is the capital "
    "of France, and Rome has been the capital of Italy since 1871. Berlin is the capital of "
    "Germany. Each of these cities is also the largest in its country, and each has a busy "
    "railway station.\n\nQuestion: What is the capital of France?"
)
ANSWER = "France is Paris"
# What SmolLM2's chat template makes of the question. So one run checks the tokens too.
PROMPT = (
    "<|im_start|>system\nYou are a helpful AI assistant named SmolLM, trained by Hugging Face"
    f"<|im_end|>\n<|im_start|>user\n{QUESTION}<|im_end|>\n<|im_start|>assistant\n"
)


def read_weights(file: Path) -> dict[str, Array]:
    """A bf16 is the upper half of an f32."""
    content = file.read_bytes()
    start = 8 + int.from_bytes(content[:8], "little")
    header = json.loads(content[8:start])
    header.pop("__metadata__", None)
    weights = {}
    for name, tensor in header.items():
        first, end = tensor["data_offsets"]
        halves = np.frombuffer(content, "<u2", (end - first) // 2, start + first)
        weights[name] = (halves.astype(np.uint32) << 16).view(np.float32).reshape(tensor["shape"])
    return weights


def reference_logits(folder: Path, ids: list[int]) -> Array:
    config = json.loads((folder / "config.json").read_text())
    weights = read_weights(folder / "model.safetensors")
    width = config["hidden_size"] // config["num_attention_heads"]
    group = config["num_attention_heads"] // config["num_key_value_heads"]
    angles = np.outer(range(len(ids)), config["rope_theta"] ** -(np.arange(0, width, 2) / width))
    cos, sin = np.cos(angles).astype(np.float32), np.sin(angles).astype(np.float32)
    future = np.triu(np.full((len(ids), len(ids)), -np.inf, np.float32), 1)

    def norm(x: Array, name: str) -> Array:
        root = np.sqrt(np.mean(x * x, axis=-1, keepdims=True) + config["rms_norm_eps"])
        normed: Array = x / root * weights[f"{name}.weight"]
        return normed

    def project(x: Array, name: str) -> Array:
        return x @ weights[f"{name}.weight"].T

    def heads(x: Array, name: str) -> Array:
        return project(x, name).reshape(len(ids), -1, width).swapaxes(0, 1)

    def rotate(x: Array) -> Array:
        low, high = np.split(x, 2, axis=-1)
        return np.concatenate([low * cos - high * sin, high * cos + low * sin], axis=-1)

    x = weights["model.embed_tokens.weight"][ids]
    for index in range(config["num_hidden_layers"]):
        layer = f"model.layers.{index}"
        normed = norm(x, f"{layer}.input_layernorm")
        q, k, v = (heads(normed, f"{layer}.self_attn.{kind}_proj") for kind in "qkv")
        scores = rotate(q) @ rotate(k).repeat(group, 0).swapaxes(1, 2) / width**0.5 + future
        odds = np.exp(scores - scores.max(axis=-1, keepdims=True))
        mixed = odds / odds.sum(axis=-1, keepdims=True) @ v.repeat(group, 0)
        x = x + project(mixed.swapaxes(0, 1).reshape(len(ids), -1), f"{layer}.self_attn.o_proj")

        normed = norm(x, f"{layer}.post_attention_layernorm")
        gate, up = (project(normed, f"{layer}.mlp.{kind}_proj") for kind in ("gate", "up"))
        x = x + project(gate * (1 + np.tanh(gate / 2)) / 2 * up, f"{layer}.mlp.down_proj")
    return project(norm(x, "model.norm"), "model.embed_tokens")


def main(kmr: str, folder: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        file = f"{scratch}/logits.npy"
        flags = ["--chat", "--prompt", QUESTION, "--max-tokens", "16", "--logits", file, "--json"]
        answer = json.loads(subprocess.check_output([kmr, "generate", folder, *flags]))["text"]
        found = np.load(file)
    ids = Tokenizer.from_file(str(folder / "tokenizer.json")).compile().encode(PROMPT).ids
    expected = reference_logits(folder, ids)
    if found.shape != expected.shape or len(ids) < LEAST_TOKENS:
        sys.exit(f"error: the logits have the shape {found.shape}, for {len(ids)} tokens")
    errors = np.linalg.norm(found - expected, axis=1) / np.linalg.norm(expected, axis=1)
    print(
        f"relative RMS error of {len(ids)} rows of logits: median {np.median(errors):.2%}, "
        f"and at most {errors.max():.2%}, at position {errors.argmax()}"
    )
    if not errors.max() < TOLERANCE:
        sys.exit(f"error: that is not within {TOLERANCE:.0%}")

    print(f"the answer: {answer}")
    if ANSWER not in answer:
        sys.exit(f"error: the answer lacks `{ANSWER}`")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(sys.argv[1], Path(sys.argv[2]))
