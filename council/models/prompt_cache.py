"""Providers' prompt caches: how a shared prefix is marked, and the order of calls that lets it be read."""

import asyncio
import math
import sys
import time
from collections import OrderedDict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, replace
from typing import Any, Self

from council.base.forking import renew_after_fork
from council.config.schema import SeatConfig
from council.models.catalogue import listed_fact, listing
from council.models.request import CallFailed, Request

_ANTHROPICS_MARK = {"cache_control": {"type": "ephemeral"}}
_OPENAIS_MARK = {"prompt_cache_breakpoint": {"mode": "explicit"}}
_USUAL_MINIMUM = 1024
#: Seconds for which an unused prefix is taken to be cached: the shortest time that a provider documents.
LIFETIME = 300.0
PREFIXES_KEPT = 4096
# One failure may be that call's own. After two, the rest would only wait to fail in turn.
_TRIES_ALONE = 2


@dataclass(frozen=True)
class CacheRules:
    """What one model's prompt cache needs to be sent.

    Attributes:
        minimum: The tokens of the shortest prefix that is cached.
        mark: What is added to the part that ends a prefix. Without one, the provider finds prefixes by itself.
        takes_a_key: Whether `prompt_cache_key` routes the calls that share a prefix to one machine.
        only_marked: Whether to turn off the breakpoint at the prompt's end, which is paid for and never read.
    """

    minimum: float = math.inf
    mark: dict[str, Any] = field(default_factory=dict)
    takes_a_key: bool = False
    only_marked: bool = False

    @classmethod
    def of(cls, seat: SeatConfig, provider: str) -> Self:
        # Gemini is left unmarked: litellm would store the prefix as a resource that is billed by the hour.
        mark: dict[str, Any] = {}
        is_claude = provider == "anthropic" or "claude" in seat.model.lower()
        if listed_fact(seat, "supports_prompt_cache_breakpoint"):
            mark = _OPENAIS_MARK
        elif is_claude and (not listing(seat) or listed_fact(seat, "supports_prompt_caching")):
            mark = _ANTHROPICS_MARK
        is_openais = provider == "openai" and (not seat.api_base or listing(seat).get("litellm_provider") == "openai")
        return cls(
            minimum=listed_fact(seat, "prompt_cache_min_tokens") or _USUAL_MINIMUM,
            mark=mark,
            takes_a_key=is_openais or provider == "azure",
            only_marked=is_openais and mark is _OPENAIS_MARK,
        )

    def serves(self, request: Request) -> bool:
        """Whether the request has a shared prefix that is long enough to be cached."""
        return request.shared_tokens >= self.minimum

    def marks(self, request: Request) -> bool:
        """Whether anything is added to the request. If it has no row to share, the system message still is shared."""
        if self.mark is _OPENAIS_MARK:  # Left alone, it would write each long prompt to the cache, and read none.
            return replace(request, shared=sys.maxsize).shared_tokens >= self.minimum
        return self.serves(request) or bool(self.mark and request.question_at)

    def body(self, request: Request) -> dict[str, Any]:
        """What is added to the body of a request that it marks."""
        key = {"prompt_cache_key": request.cut_to_its_prefix().prefix} if self.takes_a_key else {}
        return key | ({"prompt_cache_options": {"mode": "explicit"}} if self.only_marked else {})


@dataclass
class _Prefix:
    """What is known of one prefix. The call that is writing it to the cache holds the `lock`."""

    lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    cached_until: float = -math.inf
    failures: int = 0


class PrefixGate:
    """Lets the first call with a prefix go alone, since a provider caches it only once a response has begun."""

    def __init__(self) -> None:
        self.renew()
        renew_after_fork(self)

    def renew(self) -> None:
        self._prefixes: OrderedDict[str, _Prefix] = OrderedDict()

    @asynccontextmanager
    async def turn(self, key: str) -> AsyncIterator[None]:
        """Wait until a call with this prefix may be made. If the first fails or is cancelled, the next goes alone."""
        prefix = self._prefixes.setdefault(key, _Prefix())
        self._prefixes.move_to_end(key)
        if len(self._prefixes) > PREFIXES_KEPT:
            self._prefixes.popitem(last=False)
        await prefix.lock.acquire()
        is_alone = time.monotonic() >= prefix.cached_until and prefix.failures < _TRIES_ALONE
        if not is_alone:
            prefix.lock.release()
        try:
            yield
        except CallFailed:
            prefix.failures += 1
            raise
        else:
            prefix.cached_until = time.monotonic() + LIFETIME
            prefix.failures = 0
        finally:
            if is_alone:
                prefix.lock.release()
