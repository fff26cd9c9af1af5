"""Convert SmolLM2-135M-Instruct to the 8-bit GGUF file that llama.cpp reads. Usage: make_gguf.py OUTPUT

conda-forge's llama.cpp comes without its converter.
"""

import json
import sys
from pathlib import Path

import gguf
import ml_dtypes
import numpy as np
import safetensors
from huggingface_hub import hf_hub_download

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
FILES = ["config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors"]
Q8 = gguf.GGMLQuantizationType.Q8_0


def describe_network(out, config):
    out.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
    out.add_quantization_version(gguf.GGML_QUANT_VERSION)
    for add, key in [
        (out.add_context_length, "max_position_embeddings"),
        (out.add_block_count, "num_hidden_layers"),
        (out.add_embedding_length, "hidden_size"),
        (out.add_feed_forward_length, "intermediate_size"),
        (out.add_head_count, "num_attention_heads"),
        (out.add_head_count_kv, "num_key_value_heads"),
        (out.add_layer_norm_rms_eps, "rms_norm_eps"),
        (out.add_rope_freq_base, "rope_theta"),
    ]:
        add(config[key])


def describe_tokenizer(out, folder):
    tokenizer = json.loads((folder / "tokenizer.json").read_bytes())
    entries = {number: (text, gguf.TokenType.NORMAL) for text, number in tokenizer["model"]["vocab"].items()}
    entries |= {token["id"]: (token["content"], gguf.TokenType.CONTROL) for token in tokenizer["added_tokens"]}
    texts, types = zip(*(entries[number] for number in range(len(entries))), strict=True)
    out.add_tokenizer_model("gpt2")
    out.add_tokenizer_pre("smollm")
    out.add_token_list(texts)
    out.add_token_types(types)
    out.add_add_bos_token(False)  # The chat template begins with it.
    gguf.SpecialVocab(folder, load_merges=True).add_to_gguf(out)


def interleave_halves(weights, head_size):
    """Rotary embeddings turn a head's rows i and i + head_size / 2 in transformers, but neighbours in llama.cpp."""
    order = np.arange(head_size).reshape(2, -1).T.ravel()
    return np.concatenate([weights[start + order] for start in range(0, len(weights), head_size)])


def add_weights(out, folder, config):
    names = gguf.TensorNameMap(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, stored in sorted(safetensors.deserialize((folder / "model.safetensors").read_bytes())):
        assert stored["dtype"] == "BF16", name
        weights = np.frombuffer(stored["data"], ml_dtypes.bfloat16).reshape(stored["shape"]).astype(np.float32)
        layer = name.removesuffix(".weight")
        if layer.endswith(("q_proj", "k_proj")):
            weights = interleave_halves(weights, config["hidden_size"] // config["num_attention_heads"])
        if weights.ndim == 1:
            out.add_tensor(f"{names[layer]}.weight", weights)
        else:
            out.add_tensor(f"{names[layer]}.weight", gguf.quantize(weights, Q8), raw_dtype=Q8)


def main(output):
    [folder] = {Path(hf_hub_download(MODEL, name)).parent for name in FILES}
    config = json.loads((folder / "config.json").read_bytes())
    out = gguf.GGUFWriter(output, "llama")
    describe_network(out, config)
    describe_tokenizer(out, folder)
    add_weights(out, folder, config)
    out.write_header_to_file()
    out.write_kv_data_to_file()
    out.write_tensors_to_file()
    out.close()


if __name__ == "__main__":
    main(sys.argv[1])
