"""A loaded causal, seq2seq or vision model that can score texts and generate. Blocking; imports torch."""

import math
import re
import warnings
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import torch
import transformers
from jinja2 import TemplateError
from transformers.cache_utils import DynamicCache
from transformers.modeling_outputs import BaseModelOutput

from council.base.forking import cached_property
from council.models.local.checkpoint import Checkpoint
from council.models.local.decoding import ATTENTION, Batch, left_mask
from council.models.local.job import Job, Output
from council.models.local.vision import inputs_with_images
from council.models.request import CallFailed

#: A message's content is its text, or a list of texts and images.
Messages = Sequence[dict[str, Any]]

_SAFE = {"trust_remote_code": False, "local_files_only": True}
_CHOICES_AT_ONCE = 16
_NO_LIMIT = 1_000_000
_MATCHES_NOTHING = "(?!)"
# The most that a checkpoint's batches hold, until memory runs out. A GPU says when it does; a CPU's process is killed.
_CACHE_BYTES_ON_A_CPU = 2 * 2**30
_TOKENS_TO_WRITE = 2**17
_TOKENS_TO_SCORE_ON_A_CPU = 2**12
_TOKENS_TO_SCORE = 2**15
_TRIAL_PROMPTS = ("Count from one to ten, and then back again.", "Hello.")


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
        # LongRoPE rescales every row of a batch as soon as the longest passes this length.
        rope = getattr(config.get_text_config(), "rope_parameters", None) or {}
        self._longest_to_share = (
            rope.get("original_max_position_embeddings", 0) if "longrope" in str(rope) else math.inf
        )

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

    @cached_property
    def room_to_score(self) -> int:
        """How many tokens may be scored at once. It is 0 unless a short trial shows that padding changes nothing."""
        with suppress(Exception):  # Whatever an architecture raises that can't be batched.
            jobs = self._trial_jobs(("Yes, it is", "No"))
            if self._agree(torch.tensor(self.score(jobs)[1]), torch.tensor(self.score(jobs[1:])[0])):
                return _TOKENS_TO_SCORE_ON_A_CPU if self.device.type == "cpu" else _TOKENS_TO_SCORE
        return 0

    @cached_property
    def room_to_write(self) -> int:
        """How many tokens the replies under way may hold. It is 0 unless a like trial succeeds."""
        with suppress(Exception):
            long, short = self._trial_jobs(None)
            together, late, alone = batches = [self.begin(job) for job in (long, short, short)]
            for batch in batches:
                batch.rows[0].choose()
            together.step()
            together.rows[0].choose()
            together.join(late)
            together.step()
            alone.step()
            if self._agree(together.rows[1].logits.log_softmax(-1), alone.rows[0].logits.log_softmax(-1)):
                room = _CACHE_BYTES_ON_A_CPU // max(alone.bytes_a_token, 1) if self.device.type == "cpu" else math.inf
                return int(min(room, _TOKENS_TO_WRITE))
        return 0

    def _trial_jobs(self, choices: tuple[str, ...] | None) -> list[Job]:
        return [Job(self, [{"role": "user", "content": text}], choices, 0, 4, 0, 0) for text in _TRIAL_PROMPTS]

    def _agree(self, these: Any, those: Any) -> bool:
        """Whether two sets of log-probabilities differ only by rounding."""
        return bool((these - those).abs().mean() <= 2 * torch.finfo(self.network.dtype).eps ** 0.5)

    def can_share(self, job: Job) -> bool:
        """Whether a call may run in a batch with others."""
        if job.has_images or job.length + job.limit > self._longest_to_share or len(job.endings) > _CHOICES_AT_ONCE:
            return False
        return (self.room_to_score if job.choices else self.room_to_write) > 0

    def score(self, jobs: Sequence[Job]) -> list[list[float]]:
        """For each call, each choice's mean log-probability a token as the reply.

        Where the architecture allows, the prompts are run once, and the choices in batches on top of them.
        """
        scorer = self._score_seq2seq if self.seq2seq else self._score_causal
        scores: list[list[float]] = [[] for _ in jobs]
        with torch.inference_mode():
            for start in range(0, max(len(job.endings) for job in jobs), _CHOICES_AT_ONCE):
                endings = [job.endings[start : start + _CHOICES_AT_ONCE] for job in jobs]
                owners = [owner for owner, own in enumerate(endings) for _ in own]
                tokens, real = self._padded([torch.tensor(ending) for own in endings for ending in own])
                logits = scorer([job.prompt for job in jobs], torch.tensor(owners, device=self.device), tokens)
                for owner, score in zip(owners, _mean_log_probability(logits, tokens, real), strict=True):
                    scores[owner].append(score)
        return scores

    def generate(self, job: Job) -> Output:
        """Write one reply from start to end, as any checkpoint can."""

        def is_cancelled(tokens: Any, *_: Any, **__: Any) -> Any:
            return torch.full((len(tokens),), job.reply.done(), device=tokens.device)

        with torch.inference_mode(), torch.random.fork_rng():
            torch.manual_seed(job.seed)
            tokens = job.prompt.network.generate(**_arguments(job), stopping_criteria=[is_cancelled])
        return self.output(job, tokens[0])

    def begin(self, job: Job) -> Batch:
        return Batch.begun(self.network, _arguments(job), job.seed)

    def output(self, job: Job, tokens: Any) -> Output:
        """The reply among all the decoder's tokens."""
        new = tokens[1:] if self.seq2seq else tokens[job.length :]
        return Output(self.tokenizer.decode(new, skip_special_tokens=True), job.length, len(new), len(new) >= job.limit)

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

    def _padded(self, rows: list[Any]) -> tuple[Any, Any]:
        """Rows of tokens padded on the right, and their mask."""
        tokens = torch.nn.utils.rnn.pad_sequence(rows, batch_first=True)
        return tokens.to(self.device), left_mask(list(map(len, rows)), self.device).flip(1)

    def _score_causal(self, prompts: list[Encoded], owners: Any, tokens: Any) -> Any:
        """The logits for each row of `tokens`, which follows the prompt that `owners` names."""
        network, _, images = prompts[0]
        rows = [prompt.tokens[0] for prompt in prompts]
        padded = torch.nn.utils.rnn.pad_sequence(rows, batch_first=True, padding_side="left")
        mask = left_mask(list(map(len, rows)), self.device)
        prefix = network(input_ids=padded, use_cache=True, logits_to_keep=1, **images, **_placed(mask, padded))
        logits = prefix.logits[owners, -1:]
        if tokens.shape[1] == 1:
            return logits
        # The choices' padding is on the right, where a causal model can't see it.
        tokens = tokens[:, :-1]
        cache: Any = getattr(prefix, "cache", None)
        if _holds_only_attention(cache):
            cache.reorder_cache(owners)
            mask = torch.cat([mask[owners], torch.ones_like(tokens)], 1)
            return torch.cat([logits, network(input_ids=tokens, cache=cache, **_placed(mask, tokens)).logits], 1)
        if len(prompts) > 1:
            raise NotImplementedError("a recurrent model scores one call at a time")
        # A recurrent state can't be shared out, and some can go on by only one token at a time. So the prompt is run
        # again for each row, and one row at a time, since a scan's memory grows with the whole batch.
        length = tokens.shape[1]
        inputs = (prompts[0].followed_by(row[None]) for row in tokens)
        outputs = (network(**each, use_cache=False, logits_to_keep=length) for each in inputs)
        return torch.cat([logits, torch.cat([output.logits[:, -length:] for output in outputs])], 1)

    def _score_seq2seq(self, prompts: list[Encoded], owners: Any, tokens: Any) -> Any:
        padded, mask = self._padded([prompt.tokens[0] for prompt in prompts])
        read = self.network.get_encoder()(input_ids=padded, attention_mask=mask, **prompts[0].images).last_hidden_state
        encoded = BaseModelOutput(last_hidden_state=read[owners])
        return self.network(encoder_outputs=encoded, attention_mask=mask[owners], labels=tokens).logits


def _arguments(job: Job) -> dict[str, Any]:
    """A call as the arguments of `generate`. The checkpoint's own settings supply the rest."""
    _, tokens, images = job.prompt
    sampling = {"do_sample": True, "temperature": job.temperature} if job.temperature else {"do_sample": False}
    limits = {"max_new_tokens": job.limit, "max_time": None}
    return {"input_ids": tokens, "attention_mask": torch.ones_like(tokens), **limits, **sampling, **images}


def _placed(mask: Any, tokens: Any) -> dict[str, Any]:
    """The inputs that hide padding from the last `tokens` under a mask. Without padding, a model needs none."""
    positions = (mask.cumsum(1) - 1).clamp(min=0)[:, -tokens.shape[1] :]
    return {} if mask.all() else {"attention_mask": mask, "position_ids": positions}


def _holds_only_attention(cache: Any) -> bool:
    """Whether a cache is of attention alone. That of a state-space or hybrid model (Mamba, Qwen3.5) is not."""
    return type(cache) is DynamicCache and all(type(layer) in ATTENTION for layer in cache.layers)


def _mean_log_probability(logits: Any, tokens: Any, real: Any) -> list[float]:
    each = logits.float().log_softmax(-1).gather(-1, tokens[..., None])[..., 0]
    return list(((each * real).sum(1) / real.sum(1)).tolist())
