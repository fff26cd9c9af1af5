"""Replies written side by side, a token at a time, in a batch that each may join or leave at any step. Imports torch.

Each prompt is read alone, and only then is its cache padded and stacked on the others'. So no time is spent on reading
padding, and a recurrent state never sees any.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self, TypeVar

import torch
from transformers import cache_utils as caches
from transformers.modeling_outputs import BaseModelOutput

#: The layers of a cache that hold only keys and values, token by token.
ATTENTION = (caches.DynamicLayer, caches.DynamicSlidingWindowLayer)
_STACKABLE = (*ATTENTION, caches.LinearAttentionLayer, caches.LinearAttentionAndFullAttentionLayer, caches.DummyLayer)

F = TypeVar("F")
_inferring: Callable[[F], F] = torch.inference_mode()


@dataclass(eq=False)
class Row:
    """One reply under way, with the rules for choosing and stopping that transformers would give it alone."""

    #: All that the decoder has read, and then the latest token chosen.
    tokens: Any
    prompt_tokens: int
    position: Any
    processors: Any
    criteria: Any
    #: None to take the likeliest token.
    generator: Any
    logits: Any

    @_inferring
    def choose(self) -> bool:
        """Add the next token. Returns whether it is the last."""
        scores = self.processors(self.tokens, self.logits.to(torch.float32, copy=True))
        if not scores.max().isfinite():
            raise ValueError("its scores are not finite")
        if self.generator:
            token = torch.multinomial(scores.softmax(-1), 1, generator=self.generator)
        else:
            token = scores.argmax(-1, keepdim=True)
        self.tokens = torch.cat([self.tokens, token], 1)
        if self.position is not None:
            self.position = self.position + 1
        return bool(self.criteria(self.tokens, None))


@dataclass(eq=False)
class Batch:
    """Rows and their cache, padded on the left. `read` is the encoder's output, if there is an encoder."""

    network: Any
    rows: list[Row]
    cache: Any
    read: Any

    @classmethod
    @_inferring
    def begun(cls, network: Any, arguments: dict[str, Any], seed: int) -> Self:
        """A batch of one row whose prompt has been read. `arguments` are those of `generate`."""
        prompt = arguments["input_ids"]

        def begin(
            _: Any, tokens: Any, logits_processor: Any, stopping_criteria: Any, generation_config: Any, **inputs: Any
        ) -> Any:
            if len(tokens) > 1 or generation_config.get_generation_mode() not in ("greedy_search", "sample"):
                raise NotImplementedError("a search can't share a batch")
            output = network(**network.prepare_inputs_for_generation(tokens, is_first_iteration=True, **inputs))
            generator = torch.Generator(tokens.device).manual_seed(seed) if generation_config.do_sample else None
            position = inputs["position_ids"][..., -1:] if "position_ids" in inputs else None
            logits = output.logits[:, -1]
            row = Row(tokens, prompt.shape[1], position, logits_processor, stopping_criteria, generator, logits)
            read = inputs["encoder_outputs"].last_hidden_state if network.config.is_encoder_decoder else None
            return cls(network, [row], output.cache, read)

        batch: Self = network.generate(**arguments, custom_generate=begin)
        return batch

    @_inferring
    def join(self, other: Self) -> None:
        self.rows = self.rows + other.rows
        self._stack([self, other])

    @_inferring
    def keep(self, rows: list[Row]) -> None:
        """Drop the other rows, and the padding that only they needed."""
        places = torch.tensor([self.rows.index(row) for row in rows], device=rows[0].tokens.device)
        self.rows = rows
        self.cache.reorder_cache(places)
        self.read = None if self.read is None else self.read[places]
        self._stack([self])

    @_inferring
    def step(self) -> None:
        """Read each row's latest token, and give the row its next logits."""
        tokens = torch.cat([row.tokens[:, -1:] for row in self.rows])
        mask = left_mask([row.tokens.shape[1] for row in self.rows], tokens.device)
        inputs = {"attention_mask": mask, "cache": self.cache, "use_cache": True}
        if self.read is not None:
            inputs["decoder_attention_mask"] = mask
            inputs["attention_mask"] = left_mask([row.prompt_tokens for row in self.rows], tokens.device)
            inputs["encoder_outputs"] = BaseModelOutput(last_hidden_state=self.read)
        if self.rows[0].position is not None:
            inputs["position_ids"] = torch.cat([row.position for row in self.rows], -2)
        output = self.network(**self.network.prepare_inputs_for_generation(tokens, next_sequence_length=1, **inputs))
        for row, logits in zip(self.rows, output.logits[:, -1].split(1), strict=True):
            row.logits = logits

    @property
    def bytes_a_token(self) -> int:
        """The size of one token's keys and values."""
        layers = [layer for part in self._parts for layer in part.layers if getattr(layer, "keys", None) is not None]
        return sum(layer.keys[0, :, 0].nbytes + layer.values[0, :, 0].nbytes for layer in layers)

    @property
    def _parts(self) -> list[Any]:
        return (
            [self.cache] if self.read is None else [self.cache.self_attention_cache, self.cache.cross_attention_cache]
        )

    def _stack(self, batches: list[Self]) -> None:
        written = max(row.tokens.shape[1] for row in self.rows) - 1
        read = max(row.prompt_tokens for row in self.rows)
        for part, width in enumerate((written, read)[: len(self._parts)]):
            for layers in zip(*(batch._parts[part].layers for batch in batches), strict=True):
                _stack_on_the_first(layers, width)
        if self.read is not None:
            self.read = _stacked([batch.read for batch in batches], read)


def left_mask(lengths: list[int], device: Any) -> Any:
    """The attention mask of rows that are padded on the left."""
    return (torch.arange(max(lengths), 0, -1) <= torch.tensor(lengths)[:, None]).long().to(device)


def _stack_on_the_first(layers: tuple[Any, ...], width: int) -> None:
    first = layers[0]
    if type(first) not in _STACKABLE:
        raise NotImplementedError(f"a {type(first).__name__} can't share a batch")
    if getattr(first, "keys", None) is not None:
        if first.is_sliding:
            first.cumulative_length = width
            width = min(width, first.sliding_window - 1)
        first.keys = _stacked([layer.keys for layer in layers], width)
        first.values = _stacked([layer.values for layer in layers], width)
    for name in ("conv_states", "recurrent_states"):
        for key, state in getattr(first, name, {}).items():
            if state is not None:
                getattr(first, name)[key] = torch.cat([getattr(layer, name)[key] for layer in layers])


def _stacked(tensors: list[Any], width: int) -> Any:
    """One tensor of them all, each padded or cut on the left to so many tokens."""
    return torch.cat([torch.nn.functional.pad(tensor, (0, 0, width - tensor.shape[-2], 0)) for tensor in tensors])
