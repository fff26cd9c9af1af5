"""Stops waiting for a seat that is down."""

import time

from council.models.request import CallFailed

FAILURES_TO_OPEN = 3
REST = 15.0


class Breaker:
    """A circuit breaker. After a few calls in a row fail every attempt, only one is let through now and then."""

    def __init__(self) -> None:
        self._failures = 0
        self._cause = ""
        self._next_probe = 0.0

    def check(self, probing: bool = True) -> bool:
        """Raises if the call is to be skipped. Returns whether it is the one that may try."""
        if self._failures < FAILURES_TO_OPEN:
            return False
        if not probing or time.monotonic() < self._next_probe:
            raise CallFailed("skipped", f"it seems to be down, and was not asked ({self._cause})")
        self._next_probe = time.monotonic() + REST
        return True

    def succeeded(self) -> None:
        self._failures = 0

    def failed(self, failure: CallFailed) -> None:
        if failure.policy.is_a_response:
            self.succeeded()
        elif failure.policy.counts_against_seat:
            self._failures += 1
            self._cause = f"{failure.kind}: {failure}"
            self._next_probe = time.monotonic() + REST
