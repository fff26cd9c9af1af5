"""Whether a verdict is calibrated: what a fit can vouch for, and what it can't.

A verdict is calibrated only if the fit covers these seats, prompts, protocol and task, and the seats that actually
spoke, and no standing alarm speaks against it. What can't be read or known counts against it.
"""

from collections import Counter
from collections.abc import Sequence
from statistics import fmean
from typing import Any

from council.aggregators.base import Aggregator
from council.aggregators.drift.history import History
from council.aggregators.drift.notices import standing_alarm
from council.aggregators.llm.base import LLMAggregator
from council.base.forking import cached_property
from council.base.notices import Notice, NoticeCode, notice_of
from council.calibration.fit_tasks import task_mismatch, tasks_among
from council.calibration.missing_turns import MissingTurns, missing_turns_in
from council.calibration.store.fits import Fit
from council.protocols.labels import label_key
from council.protocols.openings import first_answers
from council.protocols.parsing.open_answers import NONE_OF_THESE
from council.protocols.records import Setup
from council.protocols.tasks.task import Task
from council.protocols.trace import Trace

FEWEST_LABELS = 5
#: With this share of golds that match no answer, it is the golds' form that was measured, and not the seats.
MOST_UNMATCHED = 0.8
_WORSE_THAN_GUESSING = 0.05
_EXAMPLES_CHECKED = 200
_FAILURES_THAT_MATTER = 0.2
_ONLY_OF_ITS_MAKING = ("feedback_dropped", "gold_guessed", "column_not_shown", "columns_dropped", "open_answers")
# While an alarm stands, these follow from it, and its own notice says what to do.
_FOR_WANT_OF_LABELS = ("too_few_labels", "worse_than_guessing", "seat_not_in_fit")


class FitCoverage:
    """What a rule that was fitted on `examples`, with the `missing_turns` left out, can vouch for.

    `declared` is the council's task. A live council also gives its stored `fit` and its own `setup`, which are
    checked against each other. A table gives its own `remedy` for a want of labels, since it is not calibrated apart.
    """

    def __init__(
        self,
        rule: Aggregator,
        examples: Sequence[Trace],
        declared: Task,
        missing_turns: MissingTurns = frozenset(),
        fit: Fit | None = None,
        setup: Setup | None = None,
        remedy: str | None = None,
    ) -> None:
        self._rule = rule
        self._examples = examples
        self._declared = declared
        self._missing_turns = missing_turns
        self._fit = fit
        self._setup = setup
        self._remedy = remedy
        self._listed = {seat for trace in examples for seat in trace.seats}
        answered = Counter(seat for trace in examples for seat in {move.seat for move in trace.moves})
        enough = min(FEWEST_LABELS, len(examples) / 2)
        #: The seats that the labels say enough about.
        self.heard = {seat for seat, count in answered.items() if count >= enough}
        self.heard |= {seat for seat, _ in missing_turns}

    @cached_property
    def gaps(self) -> list[Notice]:
        """Why no verdict of this fit can be called calibrated."""
        gaps = origin_gaps(self._fit, self._setup) if self._fit and self._setup else []
        return gaps + self._too_weak() if self._rule.calibrates else gaps

    def gaps_for(self, trace: Trace) -> list[Notice]:
        """Why this verdict in particular can't be called calibrated."""
        gaps = [
            self._gap("seat_not_in_fit", f"seat {seat} answered too few of the labels", "calibrate again", seat=seat)
            for seat in self.unfitted_seats_in(trace)
        ]
        for seat, name in sorted({(call.seat, call.served_by) for call in trace.calls if call.served_by}):
            known = self._fit.served_by.get(seat, (name,)) if self._fit else (name,)
            if name not in known:
                message = f"seat {seat} is now served by {name}, and was by {known[0]}; calibrate with --fresh"
                gaps.append(notice_of("served_model_changed", message, seat=seat, now=name, before=known[0]))
        # A log may hold the games of another council than the one whose fit is now beside it.
        if self._fit and self._setup is None and trace.setup:
            gaps += origin_gaps(self._fit, trace.setup)
        if self._listed and (other := self.other_task(trace)):
            gaps.append(other)
        if self._only_gold and not trace.bare and not _mostly_says(trace, self._only_gold):
            problem = f"every label was {self._only_gold!r}, so the fit can't weigh other answers"
            gaps.append(self._gap("too_few_labels", problem, "label some of those", gold=self._only_gold))
        if missing := missing_turns_in(trace, self.heard) - self._missing_turns:
            seats = sorted({seat for seat, _ in missing})
            message = f"the fit counts on {', '.join(seats)}, which gave no answer here"
            gaps.append(notice_of("seats_missing", message, seats=seats))
        return gaps

    def other_task(self, trace: Trace) -> Notice | None:
        """How the question's task differs from the fit's, by its instructions or its candidates."""
        if self.has_other_instructions(trace):
            message = (
                "the seats were given other instructions than the fit saw; "
                "put the verdict's `details.instructions` under `task` in the council file, and calibrate"
            )
            return Notice(code="instructions_outside_fit", message=message)
        mismatch = self.mismatch(trace.task)
        return self._gap("question_outside_fit", mismatch, "calibrate on such questions") if mismatch else None

    def mismatch(self, task: Task) -> str | None:
        """How a task differs from those of the labels, in words; None if the fit covers it."""
        return task_mismatch(self._tasks, task, self._declared)

    def has_other_instructions(self, trace: Trace) -> bool:
        return self._setup is not None and trace.setup is not None and trace.setup.task != self._setup.task

    def unfitted_seats_in(self, trace: Trace) -> list[str]:
        """The seats that move here, but hardly did among the labels."""
        return sorted({move.seat for move in trace.moves} & self._listed - self.heard)

    def odd_size(self, trace: Trace) -> list[Notice]:
        size = len(trace.labels)
        if trace.bare or not self._sizes or self._sizes[0] <= size <= self._sizes[-1]:
            return []
        message = f"this question has {size} candidates, and the fit saw only {self._sizes}"
        return [notice_of("candidate_count", message, candidates=size, seen=self._sizes)]

    @cached_property
    def _tasks(self) -> list[Task]:
        if self._fit and self._fit.tasks:
            return [task.restored() for task in self._fit.tasks]
        return tasks_among(self._fit.examples if self._fit else self._examples, self._declared)

    @cached_property
    def _sizes(self) -> list[int]:
        examples = self._fit.examples if self._fit else self._examples
        return sorted({len(trace.labels) for trace in examples if not trace.bare})

    @cached_property
    def _only_gold(self) -> str | None:
        golds = {label_key(trace.gold or "") for trace in self._examples if trace.task.has_classes}
        return golds.pop() if len(golds) == 1 else None

    def _gap(self, code: NoticeCode, problem: str, remedy: str, **data: Any) -> Notice:
        return notice_of(code, f"{problem}; {self._remedy or remedy}", **data)

    def _too_weak(self) -> list[Notice]:
        examples = [trace for trace in self._examples if trace.moves]
        if len(examples) < FEWEST_LABELS:
            problem = f"a fit needs at least {FEWEST_LABELS} labels for the seats that spoke"
            figures = {"labels": len(examples), "needed": FEWEST_LABELS}
            return [self._gap("too_few_labels", problem, "calibrate on about 25", **figures)]
        share, notice = unmatched_golds(examples)
        if notice and share >= MOST_UNMATCHED:
            return [notice]
        examples = examples[-_EXAMPLES_CHECKED:]
        posteriors = self._rule.posteriors([trace.blinded() for trace in examples])
        if fmean(map(_brier_over_guessing, examples, posteriors)) <= _WORSE_THAN_GUESSING:
            return []
        message = f"{self._rule.name} does worse than guessing on its own calibration questions; try another rule"
        return [Notice(code="worse_than_guessing", message=message)]


def origin_gaps(fit: Fit, setup: Setup) -> list[Notice]:
    if fit.setup is None:
        message = "the fit doesn't say which council it was made for; calibrate again"
        return [Notice(code="unknown_origin", message=message)]
    if changes := setup.changes_since(fit.setup):
        message = f"since the fit was made, {'; '.join(changes)}; calibrate again"
        return [notice_of("council_changed", message, changes=changes)]
    return []


def lasting_notices(fit: Fit) -> list[Notice]:
    """The fit's notices that bear on its verdicts. A few failures in calibration don't."""
    notices = [notice for notice in fit.notices if notice.code not in _ONLY_OF_ITS_MAKING]
    return [x for x in notices if x.code != "calibration_failures" or _share_failed(x, fit) > _FAILURES_THAT_MATTER]


def _share_failed(notice: Notice, fit: Fit) -> float:
    failed = notice.data.get("failed")
    questions = notice.data.get("questions")
    if isinstance(failed, int) and isinstance(questions, int):
        return failed / questions
    # An older fit kept no figures, but its examples show where a seat was missing.
    return fmean(len({move.seat for move in trace.moves}) < len(trace.seats) for trace in fit.examples)


def unmatched_golds(examples: Sequence[Trace]) -> tuple[float, Notice | None]:
    """The share of bare questions whose gold matched no seat's answer, and a notice if there are any."""
    # Feedback doesn't keep its gold as written. It is the alarms that watch it.
    bare = [trace for trace in examples if trace.bare and trace.gold_text is not None]
    unmatched = [trace for trace in bare if trace.gold == NONE_OF_THESE]
    if not unmatched:
        return 0.0, None
    first = unmatched[0]
    sentence = (
        f"{len(unmatched)} of {len(bare)} gold answers matched no seat's, such as {first.gold_text!r:.120} against "
        f"{list(first.labels[:-1])!r:.120}; give each gold as the short answer alone, "
        "or set a helper model (`judge`) for paraphrases"
    )
    notice = notice_of("unmatched_golds", sentence, unmatched=len(unmatched), golds=len(bare))
    return len(unmatched) / len(bare), notice


def _mostly_says(trace: Trace, answer: str) -> bool:
    said = [label_key(given) for given in first_answers(trace).values() if given]
    return 2 * said.count(answer) > len(said)


def _brier_over_guessing(trace: Trace, posterior: dict[str, float]) -> float:
    brier = sum((1 - chance if label == trace.gold else chance) ** 2 for label, chance in posterior.items())
    return brier - (1 - 1 / len(posterior))


def why_not_calibrated(
    rule: Aggregator,
    coverage: FitCoverage | None,
    trace: Trace | None = None,
    history: History | None = None,
    unreadable: Sequence[Notice] = (),
) -> list[Notice]:
    """Every reason why a verdict is not calibrated. With no `trace`, those that hold for any question.

    `coverage` is None if there is no fit. `unreadable` tells of stored state that could not be read.
    """
    gaps = list(unreadable)
    if coverage:
        gaps += coverage.gaps
    elif not isinstance(rule, LLMAggregator):
        gaps.append(_no_fit(rule))
    if not rule.calibrates:
        gaps.append(Notice(code="no_probability", message=f"the confidence of {rule.name} is not a probability"))
    if history:
        gaps += standing_alarm(history)
    if trace:
        gaps += [Notice(code="rule_caution", message=text) for text in rule.cautions(trace.blinded())]
    if trace and coverage:
        gaps += coverage.gaps_for(trace)
    if history and history.recovering:
        return [gap for gap in gaps if gap.code not in _FOR_WANT_OF_LABELS]
    return gaps


def _no_fit(rule: Aggregator) -> Notice:
    if rule.fitted_:
        message = (
            f"{rule.name} decides as it was fitted before it was passed in, and nothing records on which seats; "
            "calibrate this council"
        )
        return Notice(code="unknown_origin", message=message)
    return Notice(code="no_fit", message="there is no fit; calibrate on about 25 labelled questions")
