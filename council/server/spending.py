"""A cap on what a council's servers spend together, over all their runs."""

import logging
import threading
from pathlib import Path

from filelock import FileLock

from council.base.errors import CouncilError
from council.files.text import replacing
from council.models.scheduler import BudgetReached, CallScheduler

logger = logging.getLogger(__name__)


class SpendingCap:
    """A budget shared through the file at `path`. `scheduler` counts each call, and starts none past `budget`."""

    def __init__(self, path: Path, scheduler: CallScheduler, budget: float) -> None:
        self.scheduler = scheduler
        self.budget = budget
        self._path = path
        self._saved = 0.0
        self._lock = threading.Lock()
        self._share()

    @property
    def is_reached(self) -> bool:
        return self.scheduler.total >= self.budget

    def refusal(self) -> BudgetReached:
        return BudgetReached(
            f"the spending cap of ${self.budget:g} is reached (${self.scheduler.total:.4f} spent); "
            f"start the server with a higher --budget, or delete {self._path.name} to count from 0"
        )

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
                own = self.scheduler.spent
                total = float(self._path.read_text()) if self._path.exists() else 0.0
                if not total >= 0:
                    raise ValueError(f"{total} is no sum of dollars")
                if own > self._saved:
                    total += own - self._saved
                    with replacing(self._path) as file:
                        file.write(f"{total}\n")
                self._saved = own
                self.scheduler.spent_by_others = total - own
        except (OSError, ValueError) as error:
            raise CouncilError(f"can't keep count of the spending in {self._path}: {error}") from None
