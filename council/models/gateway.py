"""One attempt at one call, through litellm."""

import asyncio
import math
import os
import time
from collections.abc import Collection
from dataclasses import replace
from typing import Any

from council.base.errors import InputError
from council.config.schema import SeatConfig
from council.models.catalogue import NAMED_BY_USERS, as_uncached, listing, rates, wants_a_temperature, why_no_tier
from council.models.failures import translate
from council.models.isolation import isolated, load_litellm
from council.models.messages import with_parts, without_images, without_system_role
from council.models.prompt_cache import CacheRules
from council.models.refused_settings import CACHE_MARKS, JSON_MODE, OLD_TOKEN_LIMIT, SCHEMA, SYSTEM_ROLE
from council.models.request import CallFailed, Request
from council.models.responses import cached_tokens, flaw_in, text_of
from council.models.secrets import Redactor
from council.models.sight import drops_images, hands_on, is_listed_as_blind
from council.protocols.parsing.json_text import MAX_REPLY
from council.protocols.records import Call

# Sent to a seat's own server in place of a key, so that litellm doesn't reach for the provider's key.
_NO_KEY = "no-key"
_MAX_MESSAGE = 400


def _advice(failure: CallFailed) -> str:
    """A hint for when Claude's thinking doesn't fit the reply's limit, since its error names neither of our keys."""
    if failure.kind == "bad_request" and "budget_tokens" in str(failure):
        return " (raise this seat's `max_tokens`, or lower its `reasoning_effort`)"
    return ""


class Gateway:
    """Sends one seat's requests through litellm, one attempt at a time."""

    def __init__(self, seat: SeatConfig, protocols_temperature: float | None = None) -> None:
        """Set up for a seat. `protocols_temperature` is given only if the user chose it."""
        self.seat = seat
        self._protocols_temperature = protocols_temperature
        self._redact = Redactor(seat)
        self._checked = False
        self._provider = ""
        self._wants_a_temperature = True
        #: Known once it is prepared.
        self.cache_rules = CacheRules()

    @property
    def reports_cost(self) -> bool:
        """Whether each reply says what it cost, so that no price is needed."""
        return self.seat.model.startswith("openrouter/")

    async def prepare(self) -> None:
        """Slow set-up, done once, outside any deadline."""
        if not self._checked:
            await asyncio.to_thread(self._check_provider)
            self._redact = Redactor(self.seat)
            self._checked = True

    async def send(self, request: Request, without: Collection[str] = ()) -> Call:
        arguments = self._as_sent(request, without)
        started = time.perf_counter()
        try:  # A local call keeps its own clock, which stands still while it queues.
            async with asyncio.timeout(None if self.seat.is_local else self.seat.timeout):
                with isolated(own_server=bool(self.seat.api_base)):
                    response = await load_litellm().acompletion(**arguments, **self._endpoint(), max_retries=0)
        except TimeoutError:
            raise CallFailed("timeout", f"no complete reply within {self.seat.timeout:g} s (`timeout`)") from None
        except Exception as error:  # litellm's errors have no common base.
            failure = translate(error)
            message = self._recordable(without_images(str(failure), request))[:_MAX_MESSAGE] + _advice(failure)
            # Where OpenAI says 429 for a lack of spare capacity, Google says 503. The provider is up all the same.
            is_busy = self.seat.service_tier == "flex" and getattr(error, "status_code", None) == 503
            kind = "rate_limit" if is_busy else failure.kind
            raise CallFailed(kind, message, failure.retry_after, code=failure.code, status=failure.status) from None
        call = self._recorded(response, request, time.perf_counter() - started)
        if flaw := flaw_in(response, self.seat.model):
            kind, message = flaw
            failure = CallFailed(kind, self._recordable(message)[:_MAX_MESSAGE])
            failure.call = call
            raise failure
        return call

    def settings(self, request: Request) -> frozenset[str]:
        """The names of the settings that would be sent."""
        sent = self._as_sent(request, ())
        marks = [CACHE_MARKS] if self.cache_rules.marks(request) else []
        formats = [SCHEMA, JSON_MODE] if "response_format" in sent else []
        return frozenset({*sent, SYSTEM_ROLE, *marks, *formats})

    def require_its_tier(self) -> None:
        """Raise `InputError` if the seat's provider or model has no such tier. It needs no key, and makes no call."""
        try:
            with isolated(own_server=True):
                why = self.seat.service_tier and why_no_tier(self.seat, *self._route())
        except CallFailed as failure:
            why = str(failure)
        if why:
            raise InputError(f"seat {self.seat.name}: {why}")

    def why_not_shown(self, links: Collection[str]) -> str | None:
        """Why the model can't be shown images, of which some are only `links`, or None if it can. May block.

        Raises:
            CallFailed: If no call could be made at all.
        """
        if self.seat.vision is None and is_listed_as_blind(self.seat):
            return "litellm doesn't list it as seeing them; choose another model, or if it does see, say `vision: true`"
        model, provider = self._route()
        if drops_images(model, provider):
            return f"litellm leaves them out for {provider}; try the model as openai/{model}, with an `api_base`"
        if not all(hands_on(provider, link) for link in links):
            return "an image is only an address, which litellm may fetch from here; give it as a file or a data URL"
        return None

    def would_be_missed(self, setting: str, request: Request) -> bool:
        """Whether the user should be told that a call was made without this setting."""
        if setting == "temperature":
            return self._temperature_was_chosen(request)
        return setting not in (OLD_TOKEN_LIMIT, JSON_MODE)

    def arguments(self, request: Request) -> dict[str, Any]:
        """The arguments that define a call, and so its stored reply. They hold no key, address or tier."""
        seat = self.seat
        arguments: dict[str, Any] = {
            "model": seat.model,
            "messages": request.messages,
            "temperature": self._temperature(request),
            "max_tokens": seat.max_tokens,
            "reasoning_effort": seat.reasoning_effort,
            "extra_body": dict(seat.extra_body) if seat.extra_body else None,
        }
        if request.schema and seat.structured:
            schema = {"name": "reply", "strict": True, "schema": request.schema}
            arguments["response_format"] = {"type": "json_schema", "json_schema": schema}
        return {key: value for key, value in arguments.items() if value is not None}

    def price(self, prompt_tokens: float, completion_tokens: int) -> float | None:
        """Dollars for so many tokens at the seat's tier, or None if neither the seat nor litellm knows a price."""
        rate = rates(self.seat, self.seat.service_tier)
        return None if rate is None else prompt_tokens * rate[0] + completion_tokens * rate[1]

    def _as_sent(self, request: Request, without: Collection[str]) -> dict[str, Any]:
        """The arguments in the form that this provider needs."""
        seat = self.seat
        arguments = {key: value for key, value in self.arguments(request).items() if key not in without}
        if not (self._wants_a_temperature or request.insists_on_temperature or self._temperature_was_chosen(request)):
            arguments.pop("temperature", None)
        if SCHEMA in without and arguments.pop("response_format", None) and JSON_MODE not in without:
            arguments["response_format"] = {"type": "json_object"}
        if SYSTEM_ROLE in without:
            request = without_system_role(request)
        cache = self.cache_rules
        is_marked = cache.marks(request) and CACHE_MARKS not in without
        if not cache.serves(request):
            request = replace(request, shared=0)
        arguments["messages"] = with_parts(request, cache.mark if is_marked else {})
        if is_marked and (body := cache.body(request)):
            arguments["extra_body"] = body | arguments.get("extra_body", {})
        if OLD_TOKEN_LIMIT in without:
            arguments["max_completion_tokens"] = seat.max_tokens
        if seat.service_tier:
            arguments["service_tier"] = seat.service_tier
        chosen = [name for name in ("reasoning_effort", "service_tier") if name in arguments]
        if chosen and self._provider in NAMED_BY_USERS:
            arguments["allowed_openai_params"] = chosen
        if seat.context_window and self._provider in ("ollama", "ollama_chat"):
            # Ollama otherwise cuts a prompt to its own default window, and doesn't say so.
            arguments["num_ctx"] = seat.context_window
        return arguments

    def _temperature(self, request: Request) -> float | None:
        if self.seat.declines_temperature and not request.insists_on_temperature:
            return None
        return request.temperature if self.seat.temperature is None else self.seat.temperature

    def _temperature_was_chosen(self, request: Request) -> bool:
        by_protocol = self._protocols_temperature is not None and request.temperature == self._protocols_temperature
        return by_protocol or self.seat.temperature is not None

    def _recordable(self, text: str) -> str:
        return self._redact(text).encode(errors="replace").decode()

    def _recorded(self, response: Any, request: Request, seconds: float) -> Call:
        usage = getattr(response, "usage", None)
        prompt_tokens = usage.prompt_tokens if usage else 0
        completion_tokens = usage.completion_tokens if usage else 0
        finish_reason = response.choices[0].finish_reason if response.choices else None
        # litellm says "stop" for every reply on this route.
        if self._provider == "ollama" and completion_tokens >= (self.seat.max_tokens or math.inf):
            finish_reason = "length"
        served_by = None
        if response.model and not self.seat.is_local:
            served_by = self._recordable(str(response.model))[:200]
        tier = getattr(response, "service_tier", None) or self.seat.service_tier
        billed_tokens = as_uncached(self.seat, prompt_tokens, *cached_tokens(response))
        rate = rates(self.seat, tier) if billed_tokens != prompt_tokens else None
        return Call(
            seat=self.seat.name,
            model=self.seat.model,
            round=request.round,
            purpose=request.purpose,
            reply=self._recordable(text_of(response))[:MAX_REPLY],
            finish_reason=finish_reason,
            served_by=served_by,
            prompt_tokens=prompt_tokens,
            completion_tokens=completion_tokens,
            cost=self._cost(response, tier, billed_tokens, completion_tokens),
            saved_by_prompt_cache=(prompt_tokens - billed_tokens) * rate[0] if rate else 0.0,
            time=time.time(),
            latency=round(seconds, 4),
        )

    def _cost(self, response: Any, tier: str | None, prompt_tokens: float, completion_tokens: int) -> float | None:
        seat = self.seat
        # OpenRouter says what it billed, which for a free model is really nothing.
        billed = getattr(getattr(response, "usage", None), "cost", None)
        if self.reports_cost and not seat.price and isinstance(billed, int | float) and 0 <= billed < math.inf:
            return float(billed)
        if prompt_tokens + completion_tokens == 0 and self.price(1, 1):
            return None  # The server reported no usage.
        if seat.is_local:
            return self.price(prompt_tokens, completion_tokens)
        rate = rates(seat, tier)
        listed = None if rate is None else prompt_tokens * rate[0] + completion_tokens * rate[1]
        # litellm would price a model on the user's own server as its maker does.
        if seat.price or not (rate or listing(seat, str(response.model)) or self._provider == "litellm_proxy"):
            return listed
        # Its own figure knows about long prompts and regions, but says 0 for some models it has no price for.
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

    def _route(self) -> tuple[str, str]:
        """The model's name at its provider, and the provider's in litellm."""
        litellm = load_litellm()
        try:
            model, provider, *_ = litellm.get_llm_provider(self.seat.model, api_base=self.seat.api_base)
        except litellm.BadRequestError:
            hint = "start it with a provider, as in openai/NAME, or with local/ for a checkpoint"
            raise CallFailed("not_found", f"litellm knows no provider for {self.seat.model!r}; {hint}") from None
        return model, provider

    def _check_provider(self) -> None:
        litellm = load_litellm()
        seat = self.seat
        if seat.api_key_env and not os.environ.get(seat.api_key_env, "").strip():
            raise CallFailed("auth", f"the environment variable {seat.api_key_env} is not set")
        model, self._provider = self._route()
        self.cache_rules = CacheRules.of(seat, self._provider)
        with isolated(own_server=True):
            self._wants_a_temperature = wants_a_temperature(seat, model, self._provider)
        if not (seat.api_base or seat.api_key_env or litellm.api_key):
            missing = litellm.validate_environment(seat.model)["missing_keys"]
            if missing and all(name.endswith("_API_KEY") for name in missing):
                raise CallFailed("auth", f"the environment variable {' or '.join(missing)} is not set")
