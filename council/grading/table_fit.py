"""A rule fitted on some of a table's labels, as it decides the other rows. Grading and every study use it."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

from council.aggregators.base import Aggregator, Escalates, StopsEarly, fitted
from council.aggregators.escalation import Escalator, escalates
from council.base.errors import InputError
from council.base.forking import cached_property
from council.base.notices import Notice
from council.calibration.coverage import FEWEST_LABELS, FitCoverage, why_not_calibrated
from council.calibration.decision import Decision
from council.calibration.fitted_rule import DecisionPolicy, FittedRule, Ruling
from council.calibration.missing_turns import MissingTurns, missing_turns_in, without_turns
from council.calibration.store.fits import Fit
from council.calibration.trace_notices import trace_notices
from council.protocols.trace import Trace

# Each set of silent seats that the labels haven't shown takes a fit of its own.
_MOST_REFITS = 200
_LABELS_IN_A_REFIT = 500
_NO_LABELS = Notice(code="no_fit", message="no row has a gold; label about 30 at random, and run this again")


class Prediction(NamedTuple):
    """What a study scores: a trace's answer and posterior, the part of it that was `heard`, and the fitted `rule`."""

    answer: str | None
    posterior: dict[str, float]
    heard: Trace
    rule: Aggregator


class TableFit:
    """The policy's rule, fitted on `labels`, and again without the seats that are silent on a row.

    An `unsupervised` rule comes fitted on the rows. `saved` is the stored fit that some of the labels are from.
    `table_has_labels` is false only if no row at all has a gold.
    """

    def __init__(
        self,
        policy: DecisionPolicy,
        labels: Sequence[Trace],
        unsupervised: Aggregator | None = None,
        saved: Fit | None = None,
        table_has_labels: bool = True,
    ) -> None:
        self._policy = policy
        self._labels = labels
        self._unsupervised = unsupervised
        self._saved = saved
        self._table_has_labels = table_has_labels
        self._refits: dict[MissingTurns, FittedRule] = {}
        #: The fit on every seat.
        self.whole = self._fitted_without(frozenset())

    def escalator(self) -> Escalator:
        """The plan for asking the seats one at a time on the rows that this fit is to decide."""
        if self.whole.coverage is None or self.whole.coverage.gaps:
            return Escalator(everyone="no_fit")
        return self.whole.escalator(self._policy.prices or {})

    def rulings(self, traces: Sequence[Trace], more_gaps: Sequence[Notice], others: Sequence[Notice]) -> list[Ruling]:
        """The ruling on each trace. `more_gaps` are further reasons why none is calibrated, and `others` notices."""
        blinded = [trace.blinded() for trace in traces]
        rulings = []
        for trace, blind, (fitted_rule, posterior) in zip(traces, blinded, self._posteriors(blinded), strict=True):
            gaps = []
            for gap in why_not_calibrated(fitted_rule.rule, fitted_rule.coverage, blind):
                if gap.code in ("no_fit", "unknown_origin"):
                    gaps.append(_NO_LABELS)
                elif gap.code != "seats_missing" or not self._is_familiar(self._missing_turns_in(blind)):
                    gaps.append(gap)
            rulings.append(fitted_rule.ruling(blind, [*gaps, *more_gaps], [*trace_notices(trace), *others], posterior))
        return rulings

    def predictions(self, blinded: Sequence[Trace]) -> list[Prediction]:
        """The substance of the rulings on whole games, had each been stopped where this fit would stop it."""
        heard = self._as_stopped(blinded)
        predictions = []
        for trace, (fitted_rule, posterior) in zip(heard, self._posteriors(heard), strict=True):
            posterior = fitted_rule.decision.corrected(posterior)
            answer = fitted_rule.decision.answer(posterior) if trace.moves else None
            predictions.append(Prediction(answer, posterior, trace, fitted_rule.rule))
        return predictions

    def _posteriors(self, traces: Sequence[Trace]) -> list[tuple[FittedRule, dict[str, float]]]:
        """For each trace, the fit that decides it and the rule's own posterior. The traces must be blinded."""
        places_with: dict[MissingTurns, list[int]] = defaultdict(list)
        for place, trace in enumerate(traces):
            places_with[self._missing_turns_in(trace)].append(place)
        found = {}
        for missing_turns, places in places_with.items():
            fitted_rule = self._fit_for(missing_turns)
            posteriors = fitted_rule.rule.posteriors([traces[place] for place in places])
            found.update({place: (fitted_rule, x) for place, x in zip(places, posteriors, strict=True)})
        return [found[place] for place in range(len(traces))]

    def _as_stopped(self, traces: Sequence[Trace]) -> Sequence[Trace]:
        rule = self.whole.rule
        if escalates(rule):
            traces = self.whole.escalator(self._policy.prices or {}).replayed(traces)
        return [_first_stop(rule, trace) for trace in traces] if isinstance(rule, StopsEarly) else traces

    def _missing_turns_in(self, trace: Trace) -> MissingTurns:
        coverage = self.whole.coverage
        missing_turns = missing_turns_in(trace, coverage.heard) if coverage else frozenset()
        if trace.not_asked and not isinstance(self._policy.rule, Escalates):
            missing_turns |= {(voter, None) for voter in set(trace.seats) - set(trace.voters_asked)}
        return missing_turns

    def _fit_for(self, missing_turns: MissingTurns) -> FittedRule:
        if not missing_turns or self._is_familiar(missing_turns):
            return self.whole
        if missing_turns not in self._refits and len(self._refits) < _MOST_REFITS:
            self._refits[missing_turns] = self._fitted_without(missing_turns)
        return self._refits.get(missing_turns, self.whole)

    def _is_familiar(self, missing_turns: MissingTurns) -> bool:
        """Whether the labels often lacked such turns too, so that the fit has learned what the rest are worth."""
        times, most_at_once = self._missing_among_the_labels
        return len(missing_turns) <= most_at_once and all(times[turn] >= FEWEST_LABELS for turn in missing_turns)

    @cached_property
    def _missing_among_the_labels(self) -> tuple[Counter[tuple[str, int | None]], int]:
        """How often each turn is missing, and the most that are often missing at once."""
        heard = self.whole.coverage.heard if self.whole.coverage else set()
        missing = [missing_turns_in(trace, heard) for trace in self._labels]
        sizes = sorted(map(len, missing))
        return Counter(chain.from_iterable(missing)), sizes[-FEWEST_LABELS] if len(sizes) >= FEWEST_LABELS else 0

    def _fitted_without(self, missing_turns: MissingTurns) -> FittedRule:
        policy = self._policy
        labels = without_turns(self._labels[:_LABELS_IN_A_REFIT], missing_turns) if missing_turns else self._labels
        if self._unsupervised:
            rule = self._unsupervised
        elif any(trace.moves for trace in labels):
            rule = fitted(policy.rule, labels)
        elif missing_turns:
            rule = self.whole.rule
        else:
            require_usable_without_labels(policy.rule)
            rule = policy.rule
        coverage = FitCoverage(rule, labels, policy.task, missing_turns, self._saved, remedy="label more rows")
        decision = Decision(policy.stakes, rule, labels)
        return FittedRule(decision, coverage if self._table_has_labels else None, policy.risk_on(labels))


def require_usable_without_labels(rule: Aggregator) -> None:
    if rule.needs_fit and not rule.fitted_:
        raise InputError(f"{rule.name} can't decide without labels; give about 30 rows a gold, or use the rule `auto`")


def _first_stop(rule: StopsEarly, trace: Trace) -> Trace:
    for rounds in range(1, trace.rounds):
        so_far = trace.up_to(rounds)
        if rule.has_heard_enough(so_far):
            return so_far
    return trace
