"""What all calls share: limits, stored replies and the budget. On a cluster, one scheduler serves every worker."""

import asyncio
import itertools
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from contextvars import ContextVar
from typing import Protocol

from council.base.errors import CouncilError
from council.base.forking import renew_after_fork
from council.config.schema import AccountConfig, SeatConfig
from council.models.cache import ReplyStore
from council.models.limits import Limits, Reservation, admit
from council.models.optional_cache import OptionalCache
from council.protocols.records import Call


class BudgetReached(CouncilError):
    """The budget is spent, or can't be kept to, so no further call may start."""


class Scheduler(Protocol):
    """A scheduler as a client sees it."""

    #: Whether a call that was sent runs to its end when its caller is cancelled, so that its true cost is counted.
    outlasts_callers: bool

    async def recall(self, key: str) -> Call | None: ...

    async def forget(self, key: str) -> None: ...

    async def enter(self, seat: SeatConfig, tokens: int, likely_cost: float) -> int:
        """Wait until a call may start, and get a ticket. `likely_cost` is counted if the ticket's holder dies."""

    async def leave(self, ticket: int, key: str, call: Call | None, dollars: float | None) -> str | None:
        """Give the ticket back, and store the reply. `dollars` is None if its cost is unknown.

        Returns a note for the call if the cache did not keep it.
        """


class LimitBook:
    """The limits of each seat and account."""

    def __init__(self, accounts: Mapping[str, AccountConfig]) -> None:
        self._accounts = {name: Limits(x.concurrency, x.rpm, x.tpm) for name, x in accounts.items()}
        self._chains: dict[tuple[str, str], list[Limits]] = {}

    def chain(self, seat: SeatConfig) -> list[Limits]:
        if (seat.name, seat.model) not in self._chains:
            account = [self._accounts[seat.account]] if seat.account else []
            self._chains[seat.name, seat.model] = [Limits(seat.concurrency, seat.rpm, seat.tpm), *account]
        return self._chains[seat.name, seat.model]


class CallScheduler:
    """Admits calls under the limits and the budget, and stores their replies.

    `journal` holds what one run has paid for, so that resuming it costs nothing. `cache` outlives runs.
    """

    outlasts_callers = False

    def __init__(
        self,
        limits: LimitBook,
        cache: OptionalCache | None = None,
        journal: ReplyStore | None = None,
        budget: float | None = None,
        spent: float = 0.0,
    ) -> None:
        self.limits = limits
        self.cache = cache
        self.spent = max(spent, journal.spent) if journal else spent
        #: By other processes that share the budget.
        self.spent_by_others = 0.0
        #: By other runs of this process that share it.
        self.spent_alongside: Callable[[], float] = lambda: 0.0
        self._journal = journal
        self._budget = budget
        self._unpriced: str | None = None
        self._tickets = itertools.count()
        self._in_flight: dict[int, tuple[Reservation, ExitStack]] = {}
        renew_after_fork(self)

    def renew(self) -> None:
        self._in_flight = {}

    @property
    def total(self) -> float:
        return self.spent + self.spent_by_others + self.spent_alongside()

    async def recall(self, key: str) -> Call | None:
        if self._journal and (call := self._journal.get(key)):
            return call
        return self.cache.get(key) if self.cache else None

    async def forget(self, key: str) -> None:
        if self.cache:
            self.cache.forget(key)
        if self._journal:
            self._journal.forget(key)

    async def enter(self, seat: SeatConfig, tokens: int, likely_cost: float) -> int:
        await self._require_funds()
        reservation, slots = await admit(self.limits.chain(seat), tokens)
        with slots:
            await self._require_funds()
            ticket = next(self._tickets)
            self._in_flight[ticket] = (reservation, slots.pop_all())
            return ticket

    async def leave(self, ticket: int, key: str, call: Call | None, dollars: float | None) -> str | None:
        reservation, slots = self._in_flight.pop(ticket)
        with slots:
            self.spent += dollars or 0.0
            if call and dollars is None:
                self._unpriced = call.seat
            if call:
                reservation.tokens = call.prompt_tokens + call.completion_tokens or reservation.tokens
            # The cache comes first, so that it has the reply even if the journal fails.
            note = self.cache.put(key, call) if self.cache and call else None
            if self._journal and dollars:
                self._journal.spent = self.spent
            if self._journal and call:
                self._journal.put(key, call)
            return note

    async def _require_funds(self) -> None:
        if self._budget is None or (self.total < self._budget and self._unpriced is None):
            return
        # The error cancels other calls, so those already paid for must be safe first.
        while self._in_flight:
            await asyncio.sleep(0.05)
        if self._unpriced:
            raise BudgetReached(f"a budget needs costs, and seat {self._unpriced} reported none; give it a `price`")
        raise BudgetReached(f"the budget of ${self._budget:g} is spent (${self.total:.4f}); raise it to go on")


#: A cached reply from before this time is not used: it may be from before the seat changed its ways.
REPLIES_SINCE: ContextVar[float] = ContextVar("replies_since", default=0.0)

#: Set for the length of a run, in place of the council's own scheduler.
RUN_SCHEDULER: ContextVar[Scheduler | None] = ContextVar("run_scheduler", default=None)
