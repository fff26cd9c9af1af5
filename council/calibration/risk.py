"""When a verdict may be acted on: a finite-sample bound on the error rate, and a conformal set of answers."""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import chain

import numpy as np
from scipy.special import betaincinv

from council.aggregators.base import Aggregator
from council.aggregators.escalation import Escalator
from council.base.forking import cached_property
from council.base.frozen import digest
from council.base.notices import Notice, notice_of
from council.calibration.decision import Decision, at_the_base_rate
from council.config.stakes import Stakes
from council.protocols.trace import Trace

#: The chance, over the draw of the labels, that the bound is wrong.
RISK = 0.1
_QUANTILES = (0, 0.25, 0.5, 0.75)
_FEWEST_TO_FIT = 25
_MOST_LABELS_FORESEEN = 100_000


def _to_fit(labels: int) -> int:
    return min(labels // 2, max(_FEWEST_TO_FIT, labels // 4))


def _error_bound(errors: float, answered: float) -> float:
    """Clopper and Pearson's upper bound, with the risk split between the thresholds."""
    return float(betaincinv(errors + 1, answered - errors, 1 - RISK / len(_QUANTILES))) if answered > errors else 1.0


def _as_independent(answered: Sequence[tuple[Trace, bool]], weights: Mapping[str, float]) -> tuple[float, float]:
    """The errors and the trials, with each group as one trial. Unequal groups count for fewer (Kish 1965)."""
    sizes: dict[object, float] = defaultdict(float)
    errors = 0.0
    for row, (trace, is_wrong) in enumerate(answered):
        weight = weights.get(trace.id, 1.0)
        sizes[trace.group or row] += weight
        errors += weight * is_wrong
    total = sum(sizes.values())
    scale = total / sum(size**2 for size in sizes.values()) if sizes else 0.0
    return errors * scale, total * scale


def _until_sure(escalator: Escalator, decision: Decision, threshold: float) -> Escalator:
    """The escalator, changed so that it never stops at a verdict that would have to abstain."""

    def is_enough(trace: Trace) -> bool:
        posterior = decision.posterior(trace)
        return posterior[decision.answer(posterior)] >= threshold and escalator.is_enough(trace)

    return replace(escalator, is_enough=is_enough)


class RiskController:
    """Fits a rule on part of the labels, and tests a few confidence thresholds on the rest.

    The bound holds for that rule only, since one fitted on every label would have nothing left to be tested on.
    """

    def __init__(
        self,
        fitted: Callable[[Sequence[Trace]], Aggregator],
        examples: Sequence[Trace],
        max_error: float,
        stakes: Stakes,
        prices: Mapping[str, float] | None = None,
        weights: Mapping[str, float] | None = None,
    ) -> None:
        """Fit and test. `prices` is None unless the seats are asked one at a time; thresholds are then tested so.

        `weights` are what the labels count for, by id.
        """
        if prices is not None:
            examples = [trace for trace in examples if not trace.was_asked_in_turn]
        self.max_error = max_error
        # Whole groups are fitted on or tested on, in an order that owes nothing to the gold or to the labels' own.
        # So a table's folds fit on nearly the same ones, and their verdicts can stand for the other rows' in a rate.
        groups = defaultdict(list)
        for trace in examples:
            groups[trace.group or trace.id].append(trace)
        ordered = [sorted(groups[key], key=lambda trace: digest(trace.id)) for key in sorted(groups, key=digest)]
        fit = list(chain.from_iterable(ordered[: _to_fit(len(ordered))]))
        rest = list(chain.from_iterable(ordered[_to_fit(len(ordered)) :]))
        held = at_the_base_rate(rest, stakes)
        self.decision = decision = Decision(stakes, fitted(fit), fit) if fit else None
        self.threshold: float | None = None
        #: How to ask one at a time, if there is a `threshold`.
        self.escalator: Escalator | None = None
        self._set_floor = 0.0
        self._labels = len(ordered)
        #: Under a base rate, only some of the labels that are held out can be tested on.
        self._share_tested = max(len(held), 1) / max(len(rest), 1)
        #: The errors made, and the questions answered, at each threshold, counted as independent ones.
        self._trials: list[tuple[float, float]] = []
        if decision is None:
            return
        usual = None if prices is None else decision.escalator(prices)

        def posteriors(traces: Sequence[Trace], escalator: Escalator | None) -> list[dict[str, float]]:
            blind = [trace.blinded() for trace in traces]
            heard = escalator.replayed(blind) if escalator else blind
            return list(map(decision.corrected, decision.rule.posteriors(heard)))

        own = [p[decision.answer(p)] for p in posteriors(fit, None)]
        in_force = tested = posteriors(held, None)
        for threshold in np.quantile(own, _QUANTILES, method="lower")[::-1] - 1e-9:
            escalator = usual and _until_sure(usual, decision, float(threshold))
            tested = posteriors(held, escalator) if escalator else tested
            answers = [(decision.answer(p), p, trace) for p, trace in zip(tested, held, strict=True)]
            answered = [(trace, answer != trace.gold) for answer, p, trace in answers if p[answer] >= threshold]
            self._trials.append(_as_independent(answered, weights or {}))
            if _error_bound(*self._trials[-1]) <= max_error:
                self.threshold = float(threshold)
                self.escalator = escalator
                in_force = tested
        # One row of each group, picked by the fingerprint of its id.
        of_the_gold = {x.group or row: p[x.gold or ""] for row, (p, x) in enumerate(zip(in_force, held, strict=True))}
        chances = sorted(of_the_gold.values())
        if misses := math.floor(max_error * (len(chances) + 1)):
            self._set_floor = chances[misses - 1]

    def certifies(self, trace: Trace) -> bool:
        if self.decision is None or self.threshold is None:
            return False
        posterior = self.decision.posterior(trace)
        return posterior[self.decision.answer(posterior)] >= self.threshold

    def answer_set(self, trace: Trace) -> list[str]:
        """A conformal set, right on at least 1 - `max_error` of all questions. Likeliest first; never empty."""
        if self.decision is None:
            return list(trace.labels)
        posterior = self.decision.posterior(trace)
        best, *rest = sorted(posterior, key=posterior.__getitem__, reverse=True)
        return [best, *(label for label in rest if posterior[label] >= self._set_floor - 1e-9)]

    @cached_property
    def _labels_needed(self) -> int | None:
        """How many more labels would certify some threshold if its error rate held; None if no number would.

        Until there are enough even for a flawless record, it is the number that a flawless record would take.
        """
        held = (self._labels - _to_fit(self._labels)) * self._share_tested
        flawless = _error_bound(0, held) > self.max_error
        rates = [(self._hopeful(errors, answered) / held, answered / held) for errors, answered in self._trials]
        trials = [(0.0, 1.0)] if flawless else rates
        labels = self._labels
        while labels < _MOST_LABELS_FORESEEN:
            labels += 1 + labels // 200
            rest = (labels - _to_fit(labels)) * self._share_tested
            if any(_error_bound(errors * rest, answered * rest) <= self.max_error for errors, answered in trials):
                return labels - self._labels
        return None

    def _hopeful(self, errors: float, answered: float) -> float:
        """The errors to plan by. A record over the limit may be bad luck, so it counts as the fewest plausible."""
        if errors < self.max_error * answered:
            return errors
        return answered * (1 - _error_bound(answered - errors, answered))

    def abstention(self, is_stale: bool) -> Notice:
        """Why a verdict is left to a human. It `is_stale` if the fit doesn't hold for its question."""
        needed = self._labels_needed if self.threshold is None else None
        if self.threshold is not None:
            reason = f"an error rate of {self.max_error:g} is supported only for surer verdicts than this"
            reason = "the fit can't vouch for it" if is_stale else reason
        elif needed is None:
            reason = f"even the surest verdicts err more than {self.max_error:g} of the time, so more labels won't help"
        else:
            reason = f"an error rate of {self.max_error:g} can't be shown yet; it needs at least {needed} more labels"
        figures = {"max_error": self.max_error, "threshold": self.threshold, "more_labels": needed}
        return notice_of("abstained", f"for a human to decide: {reason}", **figures)
