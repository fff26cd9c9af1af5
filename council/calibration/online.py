"""Keeps any fitted rule in step with the labels and the questions that have come since its fit."""

import copy
import operator
from collections.abc import Callable, Sequence

from council.aggregators.base import Aggregator, LearnsFromFeedback, LearnsFromUnlabelled, fitted
from council.aggregators.drift.history import LABELS_TO_RECOVER, MOST_EXAMPLES, History
from council.aggregators.drift.liars import liars_trusted_by, trusts_a_known_liar
from council.aggregators.drift.records import Example
from council.protocols.trace import Trace

#: The questions first asked at this time or later, or only those of them that were not returned before.
NewQuestions = Callable[[int, bool], list[Trace]]


class OnlineRule:
    """A fitted rule that follows the history. Every process that shares the fit and history has the same `rule`.

    After an alarm, the rule is fitted anew on the labels from after the change. One that can't learn from feedback
    waits until there are enough of them, and is fitted again each time that they double.
    """

    def __init__(self, unfitted_rule: Aggregator, as_fitted: Aggregator, history: History) -> None:
        self.rule = as_fitted
        #: The labels that `rule` has learned.
        self.examples: list[Example] = list(history.calibration)
        #: Rises whenever `rule` has changed.
        self.version = 0
        self._unfitted_rule = unfitted_rule
        self._as_fitted = copy.deepcopy(as_fitted) if self._learns else as_fitted
        self._history = history
        self._followed: list[Example] | None = None
        self._fitted_on = len(history.calibration)
        self._before_the_alarm: tuple[int, Aggregator, list[Example]] | None = None
        self._unlabelled_from: int | None = None

    def catch_up(self, new_questions: NewQuestions | None = None) -> None:
        examples = self._history.examples
        if examples is not self._followed:
            self._follow(examples)
            self._followed = examples
        if new_questions and isinstance(self.rule, LearnsFromUnlabelled):
            alarm = self._history.alarm
            since = alarm.since if alarm and not self._history.recovering else 0
            if traces := new_questions(since, since == self._unlabelled_from):
                self.rule.learn_from_unlabelled(traces)
            self._unlabelled_from = since

    def forget(self) -> None:
        """Mark the rule for refitting, since it failed while it was learning and may be half changed."""
        self._followed = None
        self._fitted_on = -1

    def seats_to_ignore(self) -> frozenset[str]:
        """Known liars that `rule` has come to trust since it recovered from an alarm."""
        if not self._history.raised or self._history.recovering:
            return frozenset()
        return liars_trusted_by(self.rule, self._history.examples_before_the_alarm(), self.examples)

    @property
    def _learns(self) -> bool:
        return isinstance(self._unfitted_rule, LearnsFromFeedback | LearnsFromUnlabelled)

    def _follow(self, examples: list[Example]) -> None:
        history = self._history
        if history.recovering:
            self._take(*self._while_recovering(examples))
            self._fitted_on = -1
            return
        count = self._to_fit_on(examples)
        still_there = len(examples) >= len(self.examples) and all(map(operator.is_, examples, self.examples))
        if count != self._fitted_on or not still_there:
            rule = (
                fitted(self._unfitted_rule, _traces(examples[:count]))
                if history.raised
                else copy.deepcopy(self._as_fitted)
            )
            self._take(rule, examples[:count])
            self._fitted_on = count
        if isinstance(self.rule, LearnsFromFeedback) and (new := _traces(examples[len(self.examples) :])):
            self.rule.learn_from_feedback([trace.blinded() for trace in new], [trace.gold or "" for trace in new])
            self.examples = examples
            self.version += 1

    def _to_fit_on(self, examples: Sequence[Example]) -> int:
        raised = self._history.raised
        if raised is None:
            return len(self._history.calibration)
        count = min(len(examples), max(raised.labels, LABELS_TO_RECOVER))
        while not isinstance(self._unfitted_rule, LearnsFromFeedback) and 2 * count <= min(
            len(examples), MOST_EXAMPLES
        ):
            count *= 2
        return count

    def _while_recovering(self, examples: list[Example]) -> tuple[Aggregator, list[Example]]:
        """The rule and labels to use after an alarm: the few since the change, unless they trust a known liar."""
        events = len(self._history.events)
        if self._before_the_alarm is None or self._before_the_alarm[0] != events:
            earlier = self._history.examples_before_the_alarm()[-MOST_EXAMPLES:]
            self._before_the_alarm = (events, fitted(self._unfitted_rule, _traces(earlier)), earlier)
        _, old, earlier = self._before_the_alarm
        if earlier and (self._unfitted_rule.needs_fit or not isinstance(self._unfitted_rule, LearnsFromFeedback)):
            return copy.deepcopy(old), earlier
        new = fitted(self._unfitted_rule, _traces(examples))
        return (copy.deepcopy(old), earlier) if trusts_a_known_liar(new, old, earlier) else (new, examples)

    def _take(self, rule: Aggregator, examples: list[Example]) -> None:
        self.rule = rule
        self.examples = examples
        self.version += 1
        self._unlabelled_from = None


def _traces(examples: Sequence[Example]) -> list[Trace]:
    return [example.trace for example in examples]
