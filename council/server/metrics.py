"""One process's counts, for Prometheus. Only the council file names a label's values, so they are few."""

from collections.abc import Iterable

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, generate_latest

from council.base.terminal import plain
from council.calibration.scorecard import Scorecard
from council.calibration.verdict import Verdict
from council.protocols.records import Call, Failure
from council.server.health import Health
from council.server.spending import SpendingCap

_SECONDS = (0.25, 0.5, 1, 2, 5, 10, 20, 40, 80, 160, 320)
_CONFIDENCES = (0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)


class Metrics:
    """The server's Prometheus counters, gauges and histograms. Names are made `plain`, as people read them raw."""

    def __init__(self, has_criteria: bool) -> None:
        self._registry = registry = CollectorRegistry()
        by_criterion = ["criterion"] if has_criteria else []

        def counter(name: str, meaning: str, *labels: str) -> Counter:
            return Counter(name, meaning, labels, namespace="council", registry=registry)

        def gauge(name: str, meaning: str, *labels: str) -> Gauge:
            return Gauge(name, meaning, labels, namespace="council", registry=registry)

        def histogram(name: str, meaning: str, buckets: tuple[float, ...], *labels: str) -> Histogram:
            return Histogram(name, meaning, labels, namespace="council", registry=registry, buckets=buckets)

        self.feedback = counter("feedback", "Labels received.")
        self.errors = counter("errors", "Deliberations that gave no verdict, by HTTP status.", "status")
        self._verdicts = counter("verdicts", "Verdicts given.", "calibrated", "abstained", *by_criterion)
        self._calls = counter("calls", "Replies from models, not counting the cache.", "seat")
        self._tokens = counter("tokens", "Their tokens.", "seat", "kind")
        self._dollars = counter("cost_dollars", "Their cost, where it is known.", "seat")
        self._failures = counter("seat_failures", "Turns that yielded no move.", "seat", "kind")
        self._seconds = histogram("deliberation_seconds", "The time to a verdict or a scorecard.", _SECONDS)
        self._confidence = histogram("confidence", "The verdicts' confidence.", _CONFIDENCES, *by_criterion)
        self._under_way = gauge("under_way", "Deliberations under way.")
        self._healthy = gauge("healthy", "1 unless /health is degraded.")
        self._calibrated = gauge("calibrated", "1 if the fit holds.")
        self._alarm = gauge("drift_alarm", "1 while a drift alarm stands.")
        self._each_calibrated = gauge("criterion_calibrated", "1 if the criterion's fit holds.", "criterion")
        self._each_alarm = gauge("criterion_drift_alarm", "1 while a drift alarm stands on it.", "criterion")
        self._seat_down = gauge("seat_down", "1 while the seat is down.", "seat")
        self._left = gauge("budget_left_dollars", "What is left under the spending cap.")

    def count(self, result: Verdict | Scorecard, seconds: float) -> None:
        self._seconds.observe(seconds)
        for verdict in [result] if isinstance(result, Verdict) else result.criteria.values():
            criterion = [plain(verdict.trace.criterion)] if verdict.trace.criterion else []
            if verdict.answer:
                self._verdicts.labels(str(verdict.calibrated).lower(), str(verdict.abstained).lower(), *criterion).inc()
            if verdict.confidence is not None:
                (self._confidence.labels(*criterion) if criterion else self._confidence).observe(verdict.confidence)
            self.count_turns(verdict.trace.calls, verdict.trace.failures)

    def count_turns(self, calls: Iterable[Call], failures: Iterable[Failure]) -> None:
        for call in calls:
            if not call.cached:
                seat = plain(call.seat)
                self._calls.labels(seat).inc()
                self._tokens.labels(seat, "prompt").inc(call.prompt_tokens)
                self._tokens.labels(seat, "completion").inc(call.completion_tokens)
                self._dollars.labels(seat).inc(call.cost or 0)
        for failure in failures:
            self._failures.labels(plain(failure.seat), failure.kind).inc()

    def text(self, health: Health, cap: SpendingCap | None) -> bytes:
        self._under_way.set(health.under_way)
        self._healthy.set(health.status == "ok")
        self._calibrated.set(health.calibrated)
        self._alarm.set(health.alarm is not None)
        self._left.set(max(cap.budget - cap.scheduler.total, 0) if cap else float("inf"))
        for name, criterion in health.criteria.items():
            self._each_calibrated.labels(plain(name)).set(criterion.calibrated)
            self._each_alarm.labels(plain(name)).set(criterion.alarm is not None)
        for seat, state in health.seats.items():
            self._seat_down.labels(plain(seat)).set(state == "down")
        return generate_latest(self._registry)
