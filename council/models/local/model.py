"""A loaded causal, seq2seq or vision model that can score texts and generate. Blocking; imports torch."""

import re
import warnings
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
import transformers
from jinja2 import TemplateError
from transformers.cache_utils import DynamicCache, DynamicLayer, DynamicSlidingWindowLayer
from transformers.modeling_outputs import BaseModelOutput

from council.base.forking import cached_property
from council.models.local.checkpoint import Checkpoint
from council.models.local.vision import inputs_with_images
from council.models.request import CallFailed

#: A message's content is its text, or a list of texts and images.
Messages = Sequence[dict[str, Any]]

_SAFE = {"trust_remote_code": False, "local_files_only": True}
_CHOICES_AT_ONCE = 16
_NO_LIMIT = 1_000_000
_MATCHES_NOTHING = "(?!)"


class Output(NamedTuple):
    """Generated text, with its token counts."""

    text: str
    prompt_tokens: int
    completion_tokens: int
    cut_off: bool = False


class Encoded(NamedTuple):
    """A prompt's `tokens`, the `network` that is to read them, and its other inputs if there are images."""

    network: Any
    tokens: Any
    images: dict[str, Any]

    def followed_by(self, more: Any) -> dict[str, Any]:
        """The network's inputs with more tokens of text. An input with a value for each token is 0 for text."""
        inputs = {"input_ids": torch.cat([self.tokens, more], 1)}
        for name, value in self.images.items():
            is_by_token = getattr(value, "shape", None) == self.tokens.shape
            inputs[name] = torch.cat([value, torch.zeros_like(more)], 1) if is_by_token else value
        return inputs


class LocalModel:
    """A loaded checkpoint and its tokenizer, which can score choices and generate text."""

    def __init__(self, checkpoint: Checkpoint) -> None:
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        config = transformers.AutoConfig.from_pretrained(checkpoint.base, **_SAFE)
        self.seq2seq = bool(config.is_encoder_decoder)
        self.device = (
            torch.accelerator.current_accelerator() if torch.accelerator.is_available() else torch.device("cpu")
        )
        loader = transformers.AutoModelForSeq2SeqLM if self.seq2seq else transformers.AutoModelForCausalLM
        if checkpoint.sees and not self.seq2seq and type(config) not in transformers.MODEL_FOR_CAUSAL_LM_MAPPING:
            loader = transformers.AutoModelForImageTextToText
        self._checkpoint = checkpoint
        self.network = self._loaded_by(loader)
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(checkpoint.base, **_SAFE)
        self.parameters = int(self.network.num_parameters())
        self.window = int(getattr(config.get_text_config(), "max_position_embeddings", None) or _NO_LIMIT)
        if self.seq2seq and self.window == _NO_LIMIT:
            # Relative positions have no hard limit, but attention's memory grows with the square.
            self.window = 4096
        added = self.tokenizer.added_tokens_decoder.values()
        control = {*self.tokenizer.all_special_tokens, *(token.content for token in added if token.special)}
        # Matches any control token, such as "<|im_end|>".
        longest_first = sorted(control, key=len, reverse=True)
        self._control = re.compile("|".join(map(re.escape, longest_first)) or _MATCHES_NOTHING)

    def _loaded_by(self, loader: Any) -> Any:
        dtype = torch.float32 if self.device.type == "cpu" else "auto"
        network = loader.from_pretrained(self._checkpoint.base, use_safetensors=True, dtype=dtype, **_SAFE)
        if adapter := self._checkpoint.adapter:
            from peft import PeftModel

            # It concerns saving the merged model, which we never do.
            warnings.filterwarnings("ignore", "Input and output embeddings are no longer tied")
            network = PeftModel.from_pretrained(network, adapter, torch_device="cpu").merge_and_unload()
        return network.to(self.device).eval()

    @cached_property
    def _processor(self) -> Any:
        """Loaded with the first image, since it may need libraries that text does not."""
        return transformers.AutoProcessor.from_pretrained(self._checkpoint.base, **_SAFE)

    @cached_property
    def _seeing_network(self) -> Any:
        """Some vision checkpoints load as a causal model with only their text half."""
        is_whole = hasattr(self.network.config, "vision_config")
        return self.network if is_whole else self._loaded_by(transformers.AutoModelForImageTextToText)

    def score(self, messages: Messages, choices: Sequence[str]) -> tuple[list[float], int]:
        """Each choice's mean log-probability a token as the reply, and the prompt's length.

        Where the architecture allows, the prompt is run once, and the choices in batches on top of it.
        """
        endings = [self.ending(choice) for choice in choices]
        prompt = self.encoded(messages, room=max(map(len, endings)))
        scorer = self._score_seq2seq if self.seq2seq else self._score_causal
        scores = []
        with torch.inference_mode():
            for start in range(0, len(endings), _CHOICES_AT_ONCE):
                scores += scorer(prompt, endings[start : start + _CHOICES_AT_ONCE])
        return scores, prompt.tokens.shape[1]

    def generate(self, messages: Messages, temperature: float, max_tokens: int, seed: int, seconds: float) -> Output:
        network, prompt, images = self.encoded(messages, room=min(max_tokens, self.window // 4))
        limit = max_tokens if self.seq2seq else min(max_tokens, self.window - prompt.shape[1])
        sampling = {"do_sample": True, "temperature": temperature} if temperature else {"do_sample": False}
        with torch.inference_mode(), torch.random.fork_rng():
            torch.manual_seed(seed)
            tokens = network.generate(
                input_ids=prompt,
                attention_mask=torch.ones_like(prompt),
                max_new_tokens=limit,
                max_time=seconds,
                **sampling,
                **images,
            )[0]
        new = tokens[1:] if self.seq2seq else tokens[prompt.shape[1] :]
        text = self.tokenizer.decode(new, skip_special_tokens=True)
        return Output(text, prompt_tokens=prompt.shape[1], completion_tokens=len(new), cut_off=len(new) >= limit)

    def encoded(self, messages: Messages, room: int = 0) -> Encoded:
        """The prompt as tensors. A last message by the assistant is the start of the reply."""
        start = ""
        if messages[-1]["role"] == "assistant":
            start = self._defused(messages[-1]["content"])
            messages = messages[:-1]
        if all(isinstance(message["content"], str) for message in messages):
            prompt = Encoded(self.network, self.prompt(messages, start), {})
        else:
            prompt = self._with_images(messages, start)
        length = prompt.tokens.shape[1]
        if (length if self.seq2seq else length + room) > self.window:
            raise CallFailed("context_window", f"the prompt has {length} tokens; the model reads {self.window}")
        return prompt

    def _with_images(self, messages: Messages, start: str) -> Encoded:
        def parts(content: Any) -> list[dict[str, Any]]:
            listed = [{"type": "text", "text": content}] if isinstance(content, str) else content
            return [part | {"text": self._defused(part["text"])} if "text" in part else part for part in listed]

        chat = [message | {"content": parts(message["content"])} for message in messages]
        try:
            inputs = inputs_with_images(self._processor, chat, start)
        except TemplateError:  # Some templates refuse a system message.
            joined = [part for message in chat for part in message["content"]]
            inputs = inputs_with_images(self._processor, [{"role": "user", "content": joined}], start)
        network = self._seeing_network
        images = dict(inputs.to(self.device, dtype=network.dtype))
        images.pop("attention_mask", None)
        return Encoded(network, images.pop("input_ids"), images)

    def prompt(self, messages: Messages, start: str = "") -> Any:
        """Messages of text, and the `start` of the reply, as a tensor of tokens."""
        messages = [message | {"content": self._defused(message["content"])} for message in messages]
        joined = "\n\n".join(message["content"] for message in messages)
        if not self.tokenizer.chat_template:
            tokens = self.tokenizer(f"{joined}\n{start or 'Answer:'}")["input_ids"]
        else:
            try:
                tokens = self._chat(messages, start)
            except TemplateError:  # Some templates refuse a system message.
                tokens = self._chat([{"role": "user", "content": joined}], start)
        return torch.tensor([tokens], device=self.device)

    def ending(self, choice: str) -> list[int]:
        """A choice as the tokens that follow the prompt. A seq2seq model was trained on targets that end."""
        text = self._defused(choice) if self.seq2seq else f" {self._defused(choice)}"
        return list(self.tokenizer(text, add_special_tokens=self.seq2seq)["input_ids"])

    def _chat(self, messages: Messages, start: str) -> list[int]:
        text = self.tokenizer.apply_chat_template(messages, tokenize=False, add_generation_prompt=True)
        return list(self.tokenizer(text + start, add_special_tokens=False)["input_ids"])

    def _defused(self, text: str) -> str:
        """Break up control tokens, so that a question can't end its own turn and start another."""
        return self._control.sub(lambda token: f"{token[0][0]} {token[0][1:]}", text)

    def _padded(self, endings: list[list[int]]) -> tuple[Any, Any]:
        lengths = torch.tensor([len(ending) for ending in endings], device=self.device)
        tokens = torch.nn.utils.rnn.pad_sequence([torch.tensor(ending) for ending in endings], batch_first=True)
        real = torch.arange(tokens.shape[1], device=self.device) < lengths[:, None]
        return tokens.to(self.device), real

    def _score_causal(self, prompt: Encoded, endings: list[list[int]]) -> list[float]:
        tokens, real = self._padded(endings)
        prefix = prompt.network(input_ids=prompt.tokens, use_cache=True, logits_to_keep=1, **prompt.images)
        logits = prefix.logits[:, -1:].expand(len(endings), -1, -1)
        if tokens.shape[1] > 1:
            # Padding is on the right, where a causal model can't see it.
            logits = torch.cat([logits, self._logits_after(prompt, getattr(prefix, "cache", None), tokens[:, :-1])], 1)
        return _mean_log_probability(logits, tokens, real)

    def _logits_after(self, prompt: Encoded, cache: Any, tokens: Any) -> Any:
        if _holds_only_attention(cache):
            cache.batch_repeat_interleave(len(tokens))
            return prompt.network(input_ids=tokens, cache=cache).logits
        # A recurrent state can't be shared out, and some can go on by only one token at a time. So the prompt is run
        # again for each row, and one row at a time, since a scan's memory grows with the whole batch.
        length = tokens.shape[1]
        rows = (prompt.followed_by(row[None]) for row in tokens)
        outputs = (prompt.network(**row, use_cache=False, logits_to_keep=length) for row in rows)
        return torch.cat([output.logits[:, -length:] for output in outputs])

    def _score_seq2seq(self, prompt: Encoded, endings: list[list[int]]) -> list[float]:
        tokens, real = self._padded(endings)
        encoder = self.network.get_encoder()
        encoded = encoder(input_ids=prompt.tokens, **prompt.images).last_hidden_state.expand(len(endings), -1, -1)
        logits = self.network(encoder_outputs=BaseModelOutput(last_hidden_state=encoded), labels=tokens).logits
        return _mean_log_probability(logits, tokens, real)


def _holds_only_attention(cache: Any) -> bool:
    """Whether a cache is of attention alone. That of a state-space or hybrid model (Mamba, Qwen3.5) is not."""
    plain = (DynamicLayer, DynamicSlidingWindowLayer)
    return type(cache) is DynamicCache and all(type(layer) in plain for layer in cache.layers)


def _mean_log_probability(logits: Any, tokens: Any, real: Any) -> list[float]:
    each = logits.float().log_softmax(-1).gather(-1, tokens[..., None])[..., 0]
    return list(((each * real).sum(1) / real.sum(1)).tolist())
