"""Checkpoints with random weights, small enough to build in a test."""

from pathlib import Path

import torch
import transformers
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

from council.models.local.checkpoint import find_checkpoint
from council.models.local.job import Job
from council.models.local.model import LocalModel

_SMALL = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 2, "initializer_range": 0.3}
_HEADS = {"num_attention_heads": 2, "num_key_value_heads": 2}
_MAMBA = {"mamba_n_heads": 4, "mamba_d_head": 16, "mamba_d_state": 8, "mamba_chunk_size": 16}
#: State-space and hybrid architectures.
RECURRENT = {
    "mamba": {"state_size": 4},
    "mamba2": {"state_size": 4, "num_heads": 4, "head_dim": 16, "n_groups": 1, "chunk_size": 16},
    "lfm2": _HEADS | {"layer_types": ["conv", "full_attention"]},
    "granitemoehybrid": _HEADS | _MAMBA | {"layer_types": ["mamba", "attention"], "num_local_experts": 2},
    "falcon_h1": _HEADS | _MAMBA | {"mamba_d_ssm": 64, "head_dim": 16},
    "qwen3_5_text": _HEADS | {"layer_types": ["linear_attention", "full_attention"], "head_dim": 16},
}
#: Those of attention alone. LongRoPE changes its scale, and the sliding window fills, within a short prompt.
ATTENTIVE = {
    "gemma2": _HEADS | {"head_dim": 16, "sliding_window": 12, "layer_types": ["sliding_attention", "full_attention"]},
    "gpt2": {"num_attention_heads": 2, "bos_token_id": 1},
    "bloom": {"num_attention_heads": 2},
    "phi3": _HEADS
    | {
        "original_max_position_embeddings": 64,
        "rope_parameters": {"rope_type": "longrope", "short_factor": [1.0] * 8, "long_factor": [4.0] * 8},
    },
    # It counts positions from the start of the padding.
    "trocr": {"decoder_attention_heads": 2, "decoder_ffn_dim": 32, "init_std": 0.3},
}


def _tokenizer(**tokens):
    pieces = ["<pad>", "<|end|>", *sorted(pre_tokenizers.ByteLevel.alphabet())]
    core = Tokenizer(models.BPE({piece: number for number, piece in enumerate(pieces)}, []))
    core.pre_tokenizer, core.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
    return transformers.PreTrainedTokenizerFast(tokenizer_object=core, pad_token="<pad>", eos_token="<|end|>", **tokens)


def load(name):
    return LocalModel(find_checkpoint(str(name), Path()))


def job(model, content, choices=None, temperature=0, max_tokens=8, seed=0, seconds=60):
    """A call of one message by the user, or of these messages."""
    messages = [{"role": "user", "content": content}] if isinstance(content, str) else content
    return Job(model, messages, choices, temperature, max_tokens, seed, seconds)


def save_vision_checkpoint(folder):
    tokenizer = _tokenizer(extra_special_tokens={"image_token": "<image>"})
    text = {"model_type": "llama", "vocab_size": len(tokenizer), "eos_token_id": 1, "max_position_embeddings": 4096}
    vision = {"model_type": "clip_vision_model", "image_size": 16, "patch_size": 8, "num_attention_heads": 2}
    config = transformers.LlavaConfig(
        text_config=_SMALL | _HEADS | text, vision_config=_SMALL | vision, image_token_index=tokenizer.image_token_id
    )
    torch.manual_seed(0)
    transformers.LlavaForConditionalGeneration(config).save_pretrained(folder)
    transformers.LlavaProcessor(
        transformers.CLIPImageProcessor(size={"shortest_edge": 16}, crop_size=16),
        tokenizer,
        patch_size=8,
        vision_feature_select_strategy="default",
        num_additional_image_tokens=1,
        chat_template="{% for m in messages %}{% for x in m.content %}{{x.text or '<image>'}}{% endfor %}{% endfor %}",
    ).save_pretrained(folder)


def save_checkpoint(folder, seq2seq=False, seed=0, window=2048, architecture=None):
    tokenizer = _tokenizer()
    shared = {"vocab_size": len(tokenizer), "pad_token_id": 0, "eos_token_id": 1}
    torch.manual_seed(seed)
    if seq2seq:
        config = transformers.T5Config(
            d_model=16, d_ff=32, d_kv=8, num_layers=1, num_heads=2, decoder_start_token_id=0, **shared
        )
        network = transformers.T5ForConditionalGeneration(config)
    elif architecture:
        settings = _SMALL | (RECURRENT | ATTENTIVE)[architecture] | shared
        config = transformers.AutoConfig.for_model(architecture, **settings)
        network = transformers.AutoModelForCausalLM.from_config(config)
    else:
        tokenizer.chat_template = "{% for m in messages %}{{ m.content }}<|end|>{% endfor %}"
        config = transformers.LlamaConfig(
            hidden_size=16,
            intermediate_size=32,
            num_hidden_layers=1,
            num_attention_heads=2,
            max_position_embeddings=window,
            initializer_range=0.5,
            **shared,
        )
        network = transformers.LlamaForCausalLM(config)
    network.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return network
