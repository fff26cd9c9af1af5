"""`local/` as a litellm provider, so that these seats share every other seat's retries, limits and records."""

import asyncio
import time
from collections.abc import Collection
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any
from weakref import WeakValueDictionary

from council.config.schema import LOCAL, SeatConfig
from council.models.gateway import Gateway
from council.models.isolation import load_litellm
from council.models.local.checkpoint import Checkpoint, find_checkpoint
from council.models.local.job import Job
from council.models.local.worker import Worker
from council.models.request import CallFailed, Request
from council.protocols.records import Call

if TYPE_CHECKING:
    from council.models.local.model import LocalModel

SMALLEST_WRITER = 3_000_000_000
DEFAULT_MAX_TOKENS = 512

_worker = Worker()
# By fingerprint: seats share one copy of a checkpoint, and it is freed with the last of them.
_loaded: "WeakValueDictionary[str, LocalModel]" = WeakValueDictionary()


class LocalGateway(Gateway):
    """The gateway of a seat whose checkpoint runs in this process."""

    def __init__(self, seat: SeatConfig, folder: Path) -> None:
        super().__init__(seat)
        self._folder = folder
        self._checkpoint: Checkpoint | None = None
        self._model: LocalModel | None = None

    def checkpoint(self) -> Checkpoint:
        if self._checkpoint is None:
            if not all(map(find_spec, ("torch", "transformers", "peft"))):
                raise CallFailed("checkpoint", "local seats need the `local` extra: pip install 'bda-council[local]'")
            self._checkpoint = find_checkpoint(self.seat.model.removeprefix(LOCAL), self._folder)
        return self._checkpoint

    async def prepare(self) -> None:
        if self._model is None:
            self._model = await asyncio.get_running_loop().run_in_executor(_worker.thread, self._load)

    @property
    def scores(self) -> bool:
        """Whether the seat moves by scoring answers. Known once it is prepared."""
        too_small = self._model is not None and (self._model.seq2seq or self._model.parameters < SMALLEST_WRITER)
        return self.seat.mode == "score" or (self.seat.mode == "auto" and too_small)

    def why_not_shown(self, links: Collection[str]) -> str | None:
        if not self.checkpoint().sees:
            return "its checkpoint is not a vision model's; choose another"
        return "an image is only an address, and none is fetched; give it as a file or a data URL" if links else None

    def arguments(self, request: Request) -> dict[str, Any]:
        job = {
            "weights": self.checkpoint().weights,
            "choices": request.choices,
            "temperature": self._temperature(request) or 0,
            "max_tokens": self.seat.max_tokens or request.max_tokens or DEFAULT_MAX_TOKENS,
            "seed": request.seed,
            "seconds": self.seat.timeout,
        }
        # Not the seat's own model string: litellm would route a name that it recognises to that model's host.
        return {"model": f"{LOCAL}checkpoint", "messages": request.messages, "job": job}

    def price(self, prompt_tokens: float, completion_tokens: int) -> float | None:
        return super().price(prompt_tokens, completion_tokens) if self.seat.price else 0.0

    def _recorded(self, response: Any, request: Request, seconds: float) -> Call:
        """The call, whose latency leaves out the time that it queued."""
        return super()._recorded(response, request, response.seconds)

    def _load(self) -> "LocalModel":
        checkpoint = self.checkpoint()
        _register_provider()
        from council.models.local.model import LocalModel

        model = _loaded.get(checkpoint.weights)
        if model is None:
            try:
                model = LocalModel(checkpoint)
            except Exception as error:  # Whatever a broken checkpoint makes transformers raise.
                reason = " ".join(str(error).split())
                raise CallFailed("checkpoint", f"can't load it: {reason:.300}") from None
            _loaded[checkpoint.weights] = model
        return model


async def _run(messages: list[dict[str, Any]], weights: str, **settings: Any) -> Any:
    job = Job(_loaded[weights], messages, **settings)
    _worker.submit(job)
    text, prompt_tokens, completion_tokens, cut_off = await job.output()
    return load_litellm().ModelResponse(
        choices=[{"message": {"role": "assistant", "content": text}, "finish_reason": "length" if cut_off else "stop"}],
        usage={"prompt_tokens": prompt_tokens, "completion_tokens": completion_tokens},
        seconds=time.perf_counter() - job.started,
    )


@cache
def _register_provider() -> None:
    litellm = load_litellm()

    class Provider(litellm.CustomLLM):  # type: ignore[misc,name-defined]
        """The litellm provider that runs a local model on the worker thread."""

        async def acompletion(
            self, *, messages: list[dict[str, Any]], optional_params: dict[str, Any], **_: Any
        ) -> Any:
            return await _run(messages, **optional_params["job"])

    litellm.custom_provider_map.append({"provider": LOCAL.rstrip("/"), "custom_handler": Provider()})
    litellm.utils.custom_llm_setup()
