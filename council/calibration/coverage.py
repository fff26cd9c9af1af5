"""Whether a verdict is calibrated: what a fit can vouch for, and what it can't.

A verdict is calibrated only if the fit covers these seats, prompts, protocol and task, and the seats that actually
spoke, and no standing alarm speaks against it. What can't be read or known counts against it.
"""

import re
from collections import Counter
from collections.abc import Sequence
from statistics import fmean

from council.aggregators.base import Aggregator
from council.aggregators.drift.history import History
from council.aggregators.drift.notices import standing_alarm
from council.aggregators.llm.base import LLMAggregator
from council.base.notices import Notice
from council.calibration.missing_turns import MissingTurns, missing_turns_in
from council.calibration.store.fits import Fit
from council.calibration.task import Task, unmatched_golds
from council.protocols.labels import label_key
from council.protocols.openings import first_answers
from council.protocols.records import Setup
from council.protocols.trace import Trace

FEWEST_LABELS = 5
#: With this share of golds that match no answer, it is the golds' form that was measured, and not the seats.
MOST_UNMATCHED = 0.8
_WORSE_THAN_GUESSING = 0.05
_EXAMPLES_CHECKED = 200
# "seat a failed on 3 of 25 calibration questions", with the two counts as its groups.
_FAILURES = re.compile(r"(\d+) of (?:(\d+)|the) calibration questions")
_FAILURES_THAT_MATTER = 0.2
_ONLY_OF_ITS_MAKING = ("feedback_dropped", "gold_guessed", "column_not_shown", "columns_dropped", "open_answers")
# While an alarm stands, these follow from it, and its own notice says what to do.
_FOR_WANT_OF_LABELS = ("too_few_labels", "worse_than_guessing", "seat_not_in_fit")


class FitCoverage:
    """What a rule that was fitted on `examples`, with the turns of `missing_turns` left out, can vouch for.

    A live council also gives its stored `fit` and its own `setup`, which are checked against each other.
    """

    def __init__(
        self,
        rule: Aggregator,
        examples: Sequence[Trace],
        missing_turns: MissingTurns = frozenset(),
        fit: Fit | None = None,
        setup: Setup | None = None,
    ) -> None:
        self._missing_turns = missing_turns
        self._setup = setup
        self._served_by = fit.served_by if fit else {}
        self._listed = {seat for trace in examples for seat in trace.seats}
        answered = Counter(seat for trace in examples for seat in {move.seat for move in trace.moves})
        enough = min(FEWEST_LABELS, len(examples) / 2)
        #: The seats that the labels say enough about.
        self.heard = {seat for seat, count in answered.items() if count >= enough} | {seat for seat, _ in missing_turns}
        # Which item of a pair is listed first teaches nothing, so it may always be the better one.
        golds = {label_key(trace.gold or "") for trace in examples if not trace.bare and trace.kind != "pair"}
        self._only_gold = golds.pop() if len(golds) == 1 else None
        of_the_task = fit.examples if fit else examples
        self.task = Task(of_the_task)
        self._sizes = {len(trace.labels) for trace in of_the_task if not trace.bare}
        #: Why no verdict of this fit can be called calibrated.
        self.gaps = origin_gaps(fit, setup) if fit and setup else []
        if rule.calibrates:
            self.gaps += _too_weak(rule, [trace for trace in examples if trace.moves])

    def gaps_for(self, trace: Trace) -> list[Notice]:
        """Why this verdict in particular can't be called calibrated."""
        gaps = [
            Notice(code="seat_not_in_fit", message=f"seat {seat} answered too few of the labels; calibrate again")
            for seat in self.unfitted_seats_in(trace)
        ]
        for seat, name in sorted({(call.seat, call.served_by) for call in trace.calls if call.served_by}):
            known = self._served_by.get(seat, (name,))
            if name not in known:
                message = f"seat {seat} is now served by {name}, and was by {known[0]}; calibrate with --fresh"
                gaps.append(Notice(code="served_model_changed", message=message))
        if self._listed and (other := self.other_task(trace)):
            gaps.append(other)
        if self._only_gold and not trace.bare and not _mostly_says(trace, self._only_gold):
            message = f"every label was {self._only_gold!r}, so the fit can't weigh other answers; label some of those"
            gaps.append(Notice(code="too_few_labels", message=message))
        if missing := missing_turns_in(trace, self.heard) - self._missing_turns:
            names = ", ".join(sorted({seat for seat, _ in missing}))
            gaps.append(Notice(code="seats_missing", message=f"the fit counts on {names}, which gave no answer here"))
        return gaps

    def other_task(self, trace: Trace) -> Notice | None:
        """How the question's task differs from the fit's, by its instructions or its candidates."""
        if self.has_other_instructions(trace):
            message = (
                "the seats were given other instructions than the fit saw; "
                "put the verdict's `details.instructions` under `task` in the council file, and calibrate"
            )
            return Notice(code="instructions_outside_fit", message=message)
        mismatch = self.task.mismatch(trace)
        return Notice(code="question_outside_fit", message=mismatch) if mismatch else None

    def has_other_instructions(self, trace: Trace) -> bool:
        return self._setup is not None and trace.setup is not None and trace.setup.task != self._setup.task

    def unfitted_seats_in(self, trace: Trace) -> list[str]:
        """The seats that move here, but hardly did among the labels."""
        return sorted({move.seat for move in trace.moves} & self._listed - self.heard)

    def odd_size(self, trace: Trace) -> list[Notice]:
        if trace.bare or not self._sizes or min(self._sizes) <= len(trace.labels) <= max(self._sizes):
            return []
        message = f"this question has {len(trace.labels)} candidates, and the fit saw only {sorted(self._sizes)}"
        return [Notice(code="candidate_count", message=message)]


def origin_gaps(fit: Fit, setup: Setup) -> list[Notice]:
    if fit.setup is None:
        message = "the fit doesn't say which council it was made for; calibrate again"
        return [Notice(code="unknown_origin", message=message)]
    if changes := setup.changes_since(fit.setup):
        return [
            Notice(code="council_changed", message=f"since the fit was made, {'; '.join(changes)}; calibrate again")
        ]
    return []


def lasting_notices(fit: Fit) -> list[Notice]:
    """Those of the fit's notices that bear on its verdicts. A few failures in calibration don't."""
    lasting = []
    for notice in fit.notices:
        if notice.code in _ONLY_OF_ITS_MAKING:
            continue
        counts = _FAILURES.search(notice.message)
        if counts is None or int(counts[1]) > _FAILURES_THAT_MATTER * int(counts[2] or len(fit.examples)):
            lasting.append(notice)
    return lasting


def _mostly_says(trace: Trace, answer: str) -> bool:
    said = [label_key(given) for given in first_answers(trace).values() if given]
    return 2 * said.count(answer) > len(said)


def _too_weak(rule: Aggregator, examples: Sequence[Trace]) -> list[Notice]:
    if len(examples) < FEWEST_LABELS:
        message = f"a fit needs at least {FEWEST_LABELS} labels for the seats that spoke; calibrate on about 25"
        return [Notice(code="too_few_labels", message=message)]
    share, sentence = unmatched_golds(examples)
    if share >= MOST_UNMATCHED:
        return [Notice(code="unmatched_golds", message=sentence)]
    examples = examples[-_EXAMPLES_CHECKED:]
    posteriors = rule.posteriors([trace.blinded() for trace in examples])
    if fmean(map(_brier_over_guessing, examples, posteriors)) <= _WORSE_THAN_GUESSING:
        return []
    message = f"{rule.name} does worse than guessing on its own calibration questions; try another rule"
    return [Notice(code="worse_than_guessing", message=message)]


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
    """Every reason. With no `trace`, those that hold for any question.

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
