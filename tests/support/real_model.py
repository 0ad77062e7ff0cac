"""A small real model, for transformers and as a GGUF file."""

import functools
import json
import tempfile
from pathlib import Path

import gguf
import numpy as np

from tests.support import ROOT, outside

NAME = "HuggingFaceTB/SmolLM2-135M-Instruct"
_GGUF = ROOT / ".cache" / "smollm2-135m-instruct-q8_0.gguf"


@functools.cache
def folder():
    hub = outside.module("huggingface_hub")
    try:
        return Path(hub.snapshot_download(NAME, allow_patterns=["*.json", "model.safetensors"]))
    except OSError as error:
        return outside.unavailable(f"{NAME} cannot be downloaded: {error}")


def gguf_file():
    if not _GGUF.exists():
        _GGUF.parent.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=_GGUF.parent) as scratch:
            _convert(Path(scratch, _GGUF.name)).replace(_GGUF)
    return _GGUF


def read_json(name):
    return json.loads((folder() / name).read_bytes())


def _convert(path):
    config, writer = read_json("config.json"), gguf.GGUFWriter(path, "llama")
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_rope_dimension_count(config["hidden_size"] // config["num_attention_heads"])
    _add_tokenizer(writer, config)
    _add_weights(writer, config)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


def _add_tokenizer(writer, config):
    tokenizer = read_json("tokenizer.json")
    ids = tokenizer["model"]["vocab"]
    special = {token["id"] for token in tokenizer["added_tokens"] if token["special"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(sorted(ids, key=ids.get))
    writer.add_token_types([3 if token in special else 1 for token in range(len(ids))])
    writer.add_token_merges(tokenizer["model"]["merges"])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    writer.add_chat_template(read_json("tokenizer_config.json")["chat_template"])


def _add_weights(writer, config):
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    half_head = config["hidden_size"] // config["num_attention_heads"] // 2
    q8 = gguf.GGMLQuantizationType.Q8_0
    for name, weights in _tensors(folder() / "model.safetensors"):
        if "q_proj" in name or "k_proj" in name:  # llama.cpp interleaves the two halves of each head.
            weights = (
                weights.reshape(-1, 2, half_head, weights.shape[1]).swapaxes(1, 2).reshape(weights.shape)
            )
        name = names.get_name(name, try_suffixes=[".weight"])
        if weights.ndim == 1:
            writer.add_tensor(name, weights)
        else:
            writer.add_tensor(name, gguf.quantize(weights, q8), raw_dtype=q8)


def _tensors(path):
    """As float32, from bfloat16, which is the upper half of one."""
    with path.open("rb") as file:
        header = json.loads(file.read(int.from_bytes(file.read(8), "little")))
        data = file.read()
    header.pop("__metadata__", None)
    for name, tensor in header.items():
        halves = np.frombuffer(data[slice(*tensor["data_offsets"])], np.uint16)
        yield name, (halves.astype(np.uint32) << 16).view(np.float32).reshape(tensor["shape"])
