"""A cap on what a council's servers spend together, over all their runs."""

import asyncio
import logging
import threading
from pathlib import Path

from filelock import FileLock

from council.base.errors import CouncilError
from council.config.schema import SeatConfig
from council.files.text import replacing
from council.models.scheduler import BudgetReached, CallScheduler
from council.protocols.records import Call

logger = logging.getLogger(__name__)


class SpendingCap:
    """A scheduler whose budget is shared through the file at `path`. `scheduler` starts no call past `budget`.

    A call is entered in the file at its likely cost before it is sent, and corrected when it ends. So the other servers
    see it at once, and it still counts if this one is killed.
    """

    outlasts_callers = True

    def __init__(self, path: Path, scheduler: CallScheduler, budget: float) -> None:
        self.scheduler = scheduler
        self.budget = budget
        self._path = path
        self._likely_costs: dict[int, float] = {}
        #: What this process has spent or has in flight, and how much of that is in the file.
        self._own = self._saved = 0.0
        self._lock = threading.Lock()
        self._share()

    @property
    def is_reached(self) -> bool:
        return self.scheduler.total >= self.budget

    def refusal(self) -> BudgetReached:
        return BudgetReached(
            f"the spending cap of ${self.budget:g} is reached (${self.scheduler.total:.4f} spent, or set aside for "
            f"other servers' calls under way); start the server with a higher --budget, or delete "
            f"{self._path.name} to count from 0"
        )

    async def recall(self, key: str) -> Call | None:
        return await self.scheduler.recall(key)

    async def forget(self, key: str) -> None:
        await self.scheduler.forget(key)

    async def enter(self, seat: SeatConfig, tokens: int, likely_cost: float) -> int:
        while True:
            ticket = await self.scheduler.enter(seat, tokens, likely_cost)
            self._likely_costs[ticket] = likely_cost
            try:
                await self._settle()
            except asyncio.CancelledError:
                await self.leave(ticket, "", None, 0.0)
                raise
            if not self.is_reached:
                return ticket
            # The others have spent the rest, and the scheduler now knows it.
            await self.leave(ticket, "", None, 0.0)

    async def leave(self, ticket: int, key: str, call: Call | None, dollars: float | None) -> str | None:
        del self._likely_costs[ticket]
        note = await self.scheduler.leave(ticket, key, call, dollars)
        await self._settle()
        return note

    async def _settle(self) -> None:
        self._own = self.scheduler.spent + sum(self._likely_costs.values())
        await asyncio.shield(asyncio.to_thread(self.share))

    def share(self) -> None:
        """Sync the spending with other processes. On a disk that fails, this one goes on counting alone."""
        try:
            self._share()
        except CouncilError as error:
            logger.warning("%s", error)

    def _share(self) -> None:
        """Add what this process has spent since the last time, and learn what the others have."""
        try:
            with self._lock, FileLock(self._path.with_name(f".{self._path.name}.lock"), timeout=10):
                own = self._own
                total = float(self._path.read_text()) if self._path.exists() else 0.0
                if not total >= 0:
                    raise ValueError(f"{total} is no sum of dollars")
                if own != self._saved:
                    total = max(total + own - self._saved, 0.0)
                    with replacing(self._path) as file:
                        file.write(f"{total}\n")
                self._saved = own
                self.scheduler.spent_by_others = total - own
        except (OSError, ValueError) as error:
            raise CouncilError(f"can't keep count of the spending in {self._path}: {error}") from None
