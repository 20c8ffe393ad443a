"""Writes SmolLM2's folder as a GGUF file with the same bf16 weights, and no tokenizer.

usage: to_gguf.py FOLDER FILE
"""

import json
import sys
from pathlib import Path

import gguf
import numpy as np

folder = Path(sys.argv[1])
config = json.loads((folder / "config.json").read_text())
width = config["hidden_size"] // config["num_attention_heads"]

writer = gguf.GGUFWriter(sys.argv[2], "llama")
writer.add_block_count(config["num_hidden_layers"])
writer.add_context_length(config["max_position_embeddings"])
writer.add_embedding_length(config["hidden_size"])
writer.add_feed_forward_length(config["intermediate_size"])
writer.add_head_count(config["num_attention_heads"])
writer.add_head_count_kv(config["num_key_value_heads"])
writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
writer.add_rope_freq_base(config["rope_theta"])
writer.add_vocab_size(config["vocab_size"])
writer.add_tokenizer_model("none")

content = (folder / "model.safetensors").read_bytes()
start = 8 + int.from_bytes(content[:8], "little")
header = json.loads(content[8:start])
header.pop("__metadata__", None)
names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
for name, tensor in header.items():
    shape, offset = tensor["shape"], start + tensor["data_offsets"][0]
    halves = np.frombuffer(content, "<u2", np.prod(shape), offset).reshape(shape)
    if "q_proj" in name or "k_proj" in name:
        # llama.cpp rotates neighbours, where transformers rotates the two halves of a head.
        halves = halves.reshape(-1, 2, width // 2, shape[1]).swapaxes(1, 2).reshape(shape)
    theirs = names.get_name(name, try_suffixes=[".weight"])
    if len(shape) == 1:
        writer.add_tensor(theirs, (halves.astype(np.uint32) << 16).view(np.float32))
    else:
        writer.add_tensor(theirs, halves, raw_dtype=gguf.GGMLQuantizationType.BF16)

writer.write_header_to_file()
writer.write_kv_data_to_file()
writer.write_tensors_to_file()
writer.close()
