"""Where a council keeps its fit, and the calibrated rule that is in force."""

import logging
import threading
from collections.abc import Callable
from pathlib import Path

from council.calibration.calibrated import CalibratedAggregator
from council.files.fits import Fit, read_fit, write_fit

logger = logging.getLogger(__name__)


class FitSlot:
    """With no `path`, the fit lasts as long as the process. Its methods block, and may be called from any thread."""

    def __init__(self, path: Path | None, calibrate_with: Callable[[Fit | None], CalibratedAggregator]) -> None:
        self._path = path
        self._calibrate_with = calibrate_with
        self._lock = threading.RLock()
        self._fit: Fit | None = None
        self._aggregator: CalibratedAggregator | None = None

    def fit(self) -> Fit | None:
        with self._lock:
            if self._fit is None and self._path and self._path.exists():
                self._fit = read_fit(self._path)
                logger.info("read a fit of %d labels from %s", len(self._fit.examples), self._path)
            return self._fit

    def aggregator(self) -> CalibratedAggregator:
        with self._lock:
            fit = self.fit()
            if self._aggregator is None or self._aggregator.fit is not fit:
                self._aggregator = self._calibrate_with(fit)
            return self._aggregator

    def save(self, fit: Fit) -> None:
        with self._lock:
            if self._path:
                write_fit(self._path, fit)
                logger.info("saved a fit of %d labels to %s", len(fit.examples), self._path)
            self._fit = fit
            self.aggregator()
