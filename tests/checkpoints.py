"""Checkpoints with random weights, small enough to build in a test."""

import torch
import transformers
from tokenizers import Tokenizer, decoders, models, pre_tokenizers


def save_checkpoint(folder, seq2seq=False, seed=0, window=2048):
    pieces = ["<pad>", "<|end|>", *sorted(pre_tokenizers.ByteLevel.alphabet())]
    core = Tokenizer(models.BPE({piece: number for number, piece in enumerate(pieces)}, []))
    core.pre_tokenizer, core.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=core, pad_token="<pad>", eos_token="<|end|>")
    shared = {"vocab_size": len(pieces), "pad_token_id": 0, "eos_token_id": 1}
    torch.manual_seed(seed)
    if seq2seq:
        config = transformers.T5Config(
            d_model=16, d_ff=32, d_kv=8, num_layers=1, num_heads=2, decoder_start_token_id=0, **shared
        )
        network = transformers.T5ForConditionalGeneration(config)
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
