"""A user's own rule, held to the interface that the rest of the package relies on."""

import math
from collections.abc import Sequence
from typing import Any, Self

from council.aggregators.base import Aggregator, SeatEvidence
from council.base.errors import CouncilError, InputError
from council.protocols.trace import Trace

# `isinstance` looks for an interface's methods on the object itself, and from Python 3.12 not through `__getattr__`.
_ABILITIES = ("learn_from_feedback", "learn_from_unlabelled", "has_heard_enough", "seats_in_order")


def adopt(rule: object, name: str | None = None) -> Aggregator:
    """Any object with a `posteriors` method as an `Aggregator` whose results are checked."""
    if isinstance(rule, type) or not callable(getattr(rule, "posteriors", None)):
        raise InputError(f"an aggregator is a name, or an instance with a `posteriors` method; not {rule!r:.80}")
    if isinstance(rule, Aggregator) and _extends_a_built_in(rule):
        return rule
    return _Plugin(rule, name)


def _extends_a_built_in(rule: Aggregator) -> bool:
    return any(kind is not Aggregator and kind.__module__.startswith("council.") for kind in type(rule).__mro__)


class _Plugin(Aggregator):
    """A user's rule as an `Aggregator`, with every ability that the rule has."""

    def __init__(self, rule: Any, name: str | None) -> None:
        self._rule = rule
        own_name = getattr(rule, "name", Aggregator.name)
        self.name = name or (type(rule).__name__ if own_name == Aggregator.name else own_name)
        learns = hasattr(rule, "fit") and getattr(type(rule), "fit", None) is not Aggregator.fit
        self.supervised = learns and getattr(rule, "supervised", True)
        self.needs_fit = self.supervised
        self.calibrates = self.supervised and getattr(rule, "calibrates", True)
        self.reads_votes_alone = getattr(rule, "reads_votes_alone", False)
        self.reads_columns = getattr(rule, "reads_columns", ())
        self.false_alarm = getattr(rule, "false_alarm", Aggregator.false_alarm)
        self.audit = getattr(rule, "audit", Aggregator.audit)
        self.state_version = getattr(rule, "state_version", Aggregator.state_version)
        for ability in _ABILITIES:
            if hasattr(rule, ability):
                setattr(self, ability, getattr(rule, ability))

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._rule, name)

    def fit(self, traces: Sequence[Trace], golds: Sequence[str]) -> Self:
        if hasattr(self._rule, "fit"):
            self._rule.fit(traces, golds)
        self.warnings_ = getattr(self._rule, "warnings_", ())
        return self

    def posteriors(self, traces: Sequence[Trace]) -> list[dict[str, float]]:
        given = list(self._rule.posteriors(traces))
        if len(given) != len(traces):
            raise CouncilError(f"{self.name} returned {len(given)} posteriors for {len(traces)} traces")
        complete = []
        for trace, posterior in zip(traces, given, strict=True):
            chances = {label: float(posterior.get(label, 0)) for label in trace.labels}
            if not (min(chances.values()) >= 0 and math.isclose(sum(chances.values()), 1, abs_tol=1e-6)):
                raise CouncilError(f"{self.name} gave {posterior!r:.200}, not probabilities of {trace.labels!r:.200}")
            complete.append(chances)
        return complete

    def evidence(self, trace: Trace) -> dict[str, SeatEvidence]:
        return dict(getattr(self._rule, "evidence", super().evidence)(trace))

    def cautions(self, trace: Trace) -> list[str]:
        return list(getattr(self._rule, "cautions", super().cautions)(trace))

    def state(self) -> dict[str, Any] | None:
        state: dict[str, Any] | None = getattr(self._rule, "state", super().state)()
        return state

    def restore(self, state: dict[str, Any]) -> None:
        self._rule.restore(state)

    def migrate_state(self, state: dict[str, Any], version: int) -> dict[str, Any] | None:
        migrated: dict[str, Any] | None = getattr(self._rule, "migrate_state", super().migrate_state)(state, version)
        return migrated
