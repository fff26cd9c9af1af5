"""One attempt at one call, through litellm."""

import asyncio
import os
import time
import warnings
from collections.abc import Collection
from functools import cache
from typing import Any

from council.config.schema import SeatConfig
from council.models.failures import translate
from council.models.loop import close_at_exit
from council.models.request import CallFailed, Request
from council.models.secrets import Redactor
from council.prompts.loader import Messages
from council.protocols.parsing.replies import MAX_REPLY
from council.protocols.records import Call

# Sent to a seat's own server in place of a key, so that litellm doesn't reach for the provider's key.
_NO_KEY = "no-key"
_MAX_MESSAGE = 400
SYSTEM_ROLE = "a system message"


@cache
def load_litellm() -> Any:
    """litellm takes seconds to import, and would fetch its price list from the network."""
    os.environ.setdefault("LITELLM_LOCAL_MODEL_COST_MAP", "True")
    import litellm

    litellm.suppress_debug_info = True
    # A call that is cancelled while litellm prepares it leaves one of litellm's coroutines behind.
    warnings.filterwarnings("ignore", "coroutine '.*acompletion.*' was never awaited", RuntimeWarning)
    close_at_exit()
    return litellm


def _without_system_role(messages: Messages) -> Messages:
    if messages[0]["role"] != "system":
        return messages
    system, first, *rest = messages
    return [first | {"content": f"{system['content']}\n\n{first['content']}"}, *rest]


def _flaw(response: Any) -> str | None:
    """Why a response with status 200 is no reply."""
    if not response.choices or getattr(response, "error", None):
        return "the response holds no completion"
    choice = response.choices[0]
    message = choice.message
    extras = _provider_fields(choice)
    if extras.get("error") or extras.get("native_finish_reason") == "error":
        return "the provider broke off its reply with an error"
    content = (message.content or "").strip()
    spoke = content or getattr(message, "reasoning_content", None) or _provider_fields(message).get("refusal")
    if spoke or choice.finish_reason in ("length", "content_filter"):
        return None
    return "the reply is empty"


def _provider_fields(part: Any) -> dict[str, Any]:
    return getattr(part, "provider_specific_fields", None) or {}


class Gateway:
    def __init__(self, seat: SeatConfig) -> None:
        self.seat = seat
        self._redact = Redactor(seat)
        self._checked = False

    async def prepare(self) -> None:
        """Slow set-up, done once, outside any deadline."""
        if not self._checked:
            await asyncio.to_thread(self._check_provider)
            self._redact = Redactor(self.seat)
            self._checked = True

    async def send(self, request: Request, without: Collection[str] = ()) -> Call:
        arguments = {key: value for key, value in self.arguments(request).items() if key not in without}
        if SYSTEM_ROLE in without:
            arguments["messages"] = _without_system_role(request.messages)
        started = time.perf_counter()
        try:
            async with asyncio.timeout(self.seat.timeout):
                response = await load_litellm().acompletion(**arguments, **self._endpoint(), max_retries=0)
        except TimeoutError:
            raise CallFailed("timeout", f"no complete reply within {self.seat.timeout:g} s (`timeout`)") from None
        except Exception as error:  # litellm's errors have no common base.
            failure = translate(error)
            raise CallFailed(failure.kind, self._redact(str(failure))[:_MAX_MESSAGE], failure.retry_after) from None
        usage = getattr(response, "usage", None)
        prompt_tokens = usage.prompt_tokens if usage else 0
        completion_tokens = usage.completion_tokens if usage else 0
        cost = self._cost(response, prompt_tokens, completion_tokens)
        if flaw := _flaw(response):
            failure = CallFailed("bad_response", flaw)
            failure.dollars = cost or 0.0
            raise failure
        choice = response.choices[0]
        reply = self._redact(choice.message.content or "")[:MAX_REPLY]
        served_by = None
        if response.model and not self.seat.is_local:
            served_by = self._redact(str(response.model))[:200]
        return Call(
            seat=self.seat.name,
            model=self.seat.model,
            round=request.round,
            purpose=request.purpose,
            reply=reply.encode(errors="replace").decode(),
            finish_reason=choice.finish_reason,
            served_by=served_by,
            prompt_tokens=prompt_tokens,
            completion_tokens=completion_tokens,
            cost=cost,
            time=time.time(),
            latency=round(time.perf_counter() - started, 4),
        )

    def arguments(self, request: Request) -> dict[str, Any]:
        """Everything that shapes the reply. No key and no address."""
        seat = self.seat
        arguments: dict[str, Any] = {
            "model": seat.model,
            "messages": request.messages,
            "temperature": request.temperature if seat.temperature is None else seat.temperature,
            "max_tokens": seat.max_tokens,
            "reasoning_effort": seat.reasoning_effort,
            "extra_body": dict(seat.extra_body) if seat.extra_body else None,
        }
        if request.schema and seat.structured:
            schema = {"name": "reply", "strict": True, "schema": request.schema}
            arguments["response_format"] = {"type": "json_schema", "json_schema": schema}
        return {key: value for key, value in arguments.items() if value is not None}

    def price(self, prompt_tokens: int, completion_tokens: int) -> float | None:
        """Dollars for so many tokens, or None if neither the seat nor litellm knows a price."""
        if price := self.seat.price:
            return (prompt_tokens * price.input + completion_tokens * price.output) / 1e6
        prices = load_litellm().model_cost
        _, _, without_provider = self.seat.model.partition("/")
        listed = prices.get(self.seat.model) or prices.get(without_provider) or {}
        if "input_cost_per_token" not in listed:
            return None
        return float(
            prompt_tokens * listed["input_cost_per_token"] + completion_tokens * listed.get("output_cost_per_token", 0)
        )

    def _cost(self, response: Any, prompt_tokens: int, completion_tokens: int) -> float | None:
        listed = self.price(prompt_tokens, completion_tokens)
        if prompt_tokens + completion_tokens == 0 and self.price(1, 1):
            return None  # The server reported no usage.
        if self.seat.price:
            return listed
        # litellm's own figure knows about cached tokens and tiers, but says 0 for some models it has no price for.
        reported: float | None = response._hidden_params.get("response_cost")
        return reported or listed

    def _endpoint(self) -> dict[str, Any]:
        seat = self.seat
        key = None
        if seat.api_key_env:
            key = os.environ.get(seat.api_key_env, "").strip()
        elif seat.api_base:
            key = _NO_KEY
        endpoint = {"api_base": seat.api_base, "api_key": key, "api_version": seat.api_version}
        # litellm's own timeout is for each read; it must only not fire before ours.
        return {name: value for name, value in endpoint.items() if value} | {"timeout": seat.timeout + 5}

    def _check_provider(self) -> None:
        litellm = load_litellm()
        seat = self.seat
        if seat.api_key_env and not os.environ.get(seat.api_key_env, "").strip():
            raise CallFailed("auth", f"the environment variable {seat.api_key_env} is not set")
        try:
            litellm.get_llm_provider(seat.model, api_base=seat.api_base)
        except litellm.BadRequestError:
            hint = "start it with a provider, as in openai/NAME, or with local/ for a checkpoint"
            raise CallFailed("not_found", f"litellm knows no provider for {seat.model!r}; {hint}") from None
        if not (seat.api_base or seat.api_key_env or litellm.api_key):
            missing = litellm.validate_environment(seat.model)["missing_keys"]
            if missing and all(name.endswith("_API_KEY") for name in missing):
                raise CallFailed("auth", f"the environment variable {' or '.join(missing)} is not set")
