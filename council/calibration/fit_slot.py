"""Where a council keeps its fit, and the calibrated rule that is in force."""

import logging
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from council.base.errors import InputError
from council.base.forking import renew_after_fork
from council.base.notices import Notice
from council.calibration.calibrated import CalibratedAggregator
from council.calibration.store.fits import Fit, read_fit, write_fit
from council.files.keeping import kept_copy

logger = logging.getLogger(__name__)


class FitSlot:
    """Holds the current fit, and follows its file: one that another process saves is used from the next question.

    With no `path`, the fit lasts as long as the process. Its methods block, and may be called from any thread.
    """

    def __init__(self, path: Path | None, calibrate_with: Callable[[Fit | None], CalibratedAggregator]) -> None:
        self._path = path
        self._calibrate_with = calibrate_with
        self._fit: Fit | None = None
        self._read_at: tuple[int, ...] | None = None
        self._aggregator: CalibratedAggregator | None = None
        self.renew()
        renew_after_fork(self)

    def renew(self) -> None:
        self._lock = threading.RLock()

    def fit(self) -> Fit | None:
        with self._lock:
            if self._path and (signature := _signature(self._path)) != self._read_at:
                self._fit = read_fit(self._path) if signature else None
                self._read_at = signature
                logger.info("read the fit %s from %s", self._fit.id if self._fit else "that is gone", self._path)
            return self._fit

    def aggregator(self) -> CalibratedAggregator:
        """The aggregator for the current fit. If a new fit can't be used, the old one goes on, uncalibrated."""
        with self._lock:
            try:
                fit = self.fit()
                if self._aggregator is None or self._aggregator.fit is not fit:
                    self._aggregator = self._calibrate_with(fit)
                self._aggregator.unreadable_fit = []
            except InputError as error:
                if self._aggregator is None:
                    raise
                message = f"the new fit can't be used, so the one before it decides: {error}"
                self._aggregator.unreadable_fit = [Notice(code="fit_unreadable", message=message)]
            return self._aggregator

    def last_aggregator(self) -> CalibratedAggregator | None:
        """The aggregator, or None if the fit is broken. It is for work that needs no fit, and shouldn't stop."""
        with suppress(InputError):
            return self.aggregator()
        return None

    def save(self, fit: Fit) -> None:
        with self._lock:
            if self._path:
                if self._path.is_file():
                    logger.info("kept the fit that is replaced as %s", kept_copy(self._path))
                write_fit(self._path, fit)
                self._read_at = _signature(self._path)
                logger.info("saved the fit %s to %s", fit.id, self._path)
            self._fit = fit
            self.aggregator()


def _signature(path: Path) -> tuple[int, ...] | None:
    try:
        stat = path.stat()
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        raise InputError(f"can't read {path}: {error.strerror}") from None
    return (stat.st_ino, stat.st_mtime_ns, stat.st_size)
