"""Keeps any fitted rule in step with the labels and the questions that have come since its fit."""

from collections.abc import Sequence

from council.aggregators.auto.history import LABELS_TO_RECOVER, MOST_EXAMPLES, Example, History
from council.aggregators.base import Aggregator, LearnsFromFeedback, LearnsFromUnlabelled, fitted
from council.protocols.trace import Trace


class OnlineRule:
    """`rule` depends only on the fit and the history, so every process that shares them has the same one.

    After an alarm the rule is fitted anew on the labels from after the change. One that can't learn from feedback
    waits until there are enough of them, and is fitted again each time that they double.
    """

    def __init__(self, blank: Aggregator, as_fitted: Aggregator, calibration: int) -> None:
        """`calibration` is the number of labels that `as_fitted` has seen, with which the history begins."""
        self.rule = as_fitted
        self._blank = blank
        #: The time of the change that the rule was last fitted anew for, and on how many labels.
        self._refitted_for: tuple[int, int] | None = None
        self._learned = calibration
        self._unlabelled: list[tuple[int, Trace]] = []

    @property
    def wants_unlabelled(self) -> bool:
        return isinstance(self.rule, LearnsFromUnlabelled)

    def catch_up(self, history: History, unlabelled: Sequence[tuple[int, Trace]] = ()) -> None:
        """`unlabelled` are the new questions since the last call, each with its time."""
        examples = history.examples
        if history.drift.alarm:
            self._refit(history.drift.alarm.since, history.drift.labels_at_alarm, examples)
        if isinstance(self.rule, LearnsFromFeedback) and (new := examples[self._learned :]):
            self.rule.learn_from_feedback([x.trace.blinded() for x in new], [x.trace.gold or "" for x in new])
            self._learned = len(examples)
        self._unlabelled += unlabelled
        self._show(unlabelled)

    def _refit(self, since: int, labels_at_alarm: int, examples: Sequence[Example]) -> None:
        count = min(len(examples), max(labels_at_alarm, LABELS_TO_RECOVER))
        if isinstance(self.rule, LearnsFromFeedback):
            if count < LABELS_TO_RECOVER and self._blank.needs_fit:
                self._learned = len(examples)
                return
        elif count < LABELS_TO_RECOVER:
            return
        else:
            while 2 * count <= min(len(examples), MOST_EXAMPLES):
                count *= 2
        if self._refitted_for != (since, count):
            self.rule = fitted(self._blank, [example.trace for example in examples[:count]])
            self._refitted_for = (since, count)
            self._learned = count
            self._unlabelled = [(time, trace) for time, trace in self._unlabelled if time >= since]
            self._show(self._unlabelled)

    def _show(self, unlabelled: Sequence[tuple[int, Trace]]) -> None:
        since = self._refitted_for[0] if self._refitted_for else 0
        traces = [trace for time, trace in unlabelled if time >= since]
        if traces and isinstance(self.rule, LearnsFromUnlabelled):
            self.rule.learn_from_unlabelled(traces)
