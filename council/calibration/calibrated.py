"""A decision rule together with its fit: from a trace to a verdict."""

import threading
import time
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from council.aggregators.base import StopsEarly, columns_read, fitted
from council.aggregators.drift.alarm import Alarm
from council.aggregators.drift.history import MOST_EXAMPLES
from council.aggregators.drift.notices import past_alarm, picked_feedback, sorted_feedback
from council.aggregators.drift.records import Example
from council.aggregators.escalation import Escalator
from council.base.errors import InputError
from council.base.forking import renew_after_fork
from council.base.notices import Notice
from council.calibration.coverage import FitCoverage, lasting_notices, why_not_calibrated
from council.calibration.decision import Decision
from council.calibration.fitted_rule import DecisionPolicy, FittedRule
from council.calibration.fitting import RuleSettings, restored
from council.calibration.missing_turns import MissingTurns, all_were_asked, missing_turns_in, without_turns
from council.calibration.status import Raised, Status, alarm_statuses, moment, seat_statuses
from council.calibration.store.fits import Fit, beside_fit
from council.calibration.store.memory import UnknownVerdict
from council.calibration.trace_notices import trace_notices
from council.calibration.verdict import Verdict, new_verdict_id
from council.calibration.watch import SeatWatch
from council.protocols.openings import only_openings
from council.protocols.question import Question, with_only_fingerprints
from council.protocols.records import Setup
from council.protocols.tasks.pair import in_both_orders
from council.protocols.tasks.task import Task
from council.protocols.trace import Trace

_REFITS_KEPT = 256
_QUESTIONS_KEPT = 1000
_KEPT_WITH_PICTURES = 32


class CalibratedAggregator:
    """Turns traces into verdicts, using a saved fit and later feedback. Thread-safe; its methods block."""

    def __init__(
        self,
        policy: DecisionPolicy,
        settings: RuleSettings,
        fit: Fit | None,
        setup: Setup,
        fit_path: Path | None,
    ) -> None:
        unfitted_rule = policy.rule
        self._policy = policy
        self._prices = policy.prices
        self._planned: tuple[FittedRule, Escalator] | None = None
        self.fit = fit
        #: Set while the file holds another fit, which can't be read.
        self.unreadable_fit: list[Notice] = []
        self.watch: SeatWatch | None = None
        self._unfitted_rule = unfitted_rule
        self._setup = setup
        self._fit_path = fit_path
        self._by_missing_turns: dict[MissingTurns, FittedRule] = {}
        self._version: tuple[int, int] | None = None
        self._may_stop = False
        # By verdict id. They are not written down, since only a question that gets a label may be.
        self._asked: deque[tuple[str, Question]] = deque(maxlen=_QUESTIONS_KEPT)
        self._knows_late_openings = fit is None or any(move.unseen for x in fit.examples for move in x.moves)
        if fit:
            rule = restored(unfitted_rule, settings, fit, setup.swapped_since(fit.setup) if fit.setup else set())
            self.watch = SeatWatch(
                unfitted_rule, rule, fit, setup, beside_fit(fit_path, "memory.sqlite") if fit_path else None
            )
        self.renew()
        renew_after_fork(self)
        with self.current():
            self._whole = self._fitted_rule()

    def renew(self) -> None:
        self._lock = threading.RLock()

    @contextmanager
    def current(self) -> Iterator[None]:
        """Holds the lock, with the rule brought up to date with every other process."""
        with self._lock:
            if self.watch is None:
                yield
                return
            with self.watch.store.transaction():
                self.watch.catch_up()
                yield

    def replies_since(self) -> float:
        """The cache cutoff. An older reply may be from seats that behaved otherwise than the rule now expects."""
        if self.fit is None or self.watch is None:
            return 0.0
        with self.current():
            raised = self.watch.history.raised
            # An alarm of format 1 has no time, and nor have the replies from before it.
            return max(self.fit.replies_since, raised.at or 1.0) if raised else self.fit.replies_since

    def escalator(self, question: Question | None = None, is_its_own_task: bool = True) -> Escalator | None:
        """How to ask the seats now. None if the rule doesn't escalate."""
        if self._prices is None:
            return None
        with self.current():
            fitted_rule = self._fitted_rule()
            gaps = {gap.code for gap in self._gaps(fitted_rule)} - {"no_probability"}
            if (
                question
                and question.candidates
                and not self.covers(self._policy.task.for_question(question.candidates))
            ):
                gaps.add("question_outside_fit")
            if self.fit is None or self.watch is None or gaps or not is_its_own_task:
                return Escalator(everyone="alarm" if "drift_alarm" in gaps else "no_fit")
            if self.watch.history.is_suspicious():
                return Escalator(everyone="suspicion")
            if self._planned is None or self._planned[0] is not fitted_rule:
                self._planned = (fitted_rule, replace(fitted_rule.escalator(self._prices), salt=self.fit.id))
            return self._planned[1]

    def has_heard_enough(self, trace: Trace) -> bool:
        """Whether the game can stop here. It takes no lock, since it is called on the event loop."""
        if self.fit and self.fit.openings_only:
            return all_were_asked(trace)
        decision, coverage, risk, _ = self._whole
        if coverage and coverage.has_other_instructions(trace):
            return False
        rules = [decision.rule]
        if risk and risk.decision and risk.threshold is not None:
            rules.append(risk.decision.rule)
        blind = self.as_the_fit_reads(trace).blinded()
        return self._may_stop and all(isinstance(x, StopsEarly) and x.has_heard_enough(blind) for x in rules)

    def verdict(self, trace: Trace) -> Verdict:
        verdict_id = new_verdict_id()
        read = self.as_the_fit_reads(trace)
        with self._lock:
            with self.current():
                advice = self._record(verdict_id, read)
                fitted_rule = self._fitted_rule_for(read)
            # Only now is it known whether the record was saved.
            notices = trace_notices(trace)
            if self.watch:
                notices += self.watch.store.file.not_saved + self.watch.passing_notices(advice)
                notices += past_alarm(self.watch.history) + picked_feedback(self.watch.history)
                notices += self._fit_notices()
            blind = self._without_unfitted_seats(fitted_rule, read).blinded()
            verdict = fitted_rule.ruling(blind, self._gaps(fitted_rule, read), notices).verdict(verdict_id, trace)
            return verdict.model_copy(update={"fit": self.fit.id if self.fit else None})

    def labels_that_hold(self) -> list[Trace]:
        """The labels of the fit and its feedback; none if they are not of these seats as they are now."""
        with self.current():
            fitted_rule = self._fitted_rule()
            gaps = {gap.code for gap in self._gaps(fitted_rule)}
            if self.watch is None or fitted_rule.ignored or gaps - {"no_probability", "too_few_labels"}:
                return []
            return [example.trace for example in self.watch.history.examples[-MOST_EXAMPLES:]]

    def knows(self, verdict: str) -> bool:
        """Whether the verdict with this id is on record."""
        with self.current(), suppress(UnknownVerdict):
            return self.watch is not None and self.watch.store.verdict(verdict) is not None
        return False

    def feedback(self, verdict: str, gold: object, asked: Question | None = None) -> Raised:
        if self.watch is None:
            raise InputError("feedback adds to a fit, and there is none; calibrate first")
        with self.current():
            alarms = self.watch.feedback(verdict, gold, asked or dict(self._asked).get(verdict))
            self._may_stop = self._may_stop and not alarms
            history = self.watch.history
            return Raised(alarms, map(str, picked_feedback(history) + sorted_feedback(history)))

    def take_over(self, held: Sequence[Example]) -> None:
        """Give again the labels that were held back under the last fit."""
        with self.current():
            for label in held:
                if self.watch and label.verdict:
                    with suppress(InputError):  # Its verdict was lost with a disk that failed.
                        self.watch.feedback(label.verdict, label.trace.gold, again=True)

    def dismiss(self, reason: str) -> list[Alarm]:
        with self.current():
            return self.watch.dismiss(reason) if self.watch else []

    def status(self) -> Status:
        with self._lock:
            with self.current():
                fitted_rule = self._fitted_rule()
            gaps = self._gaps(fitted_rule)
            status = Status(calibrated=not gaps, aggregator=self._unfitted_rule.name, path=self._fit_path, notices=gaps)
            if self.fit is None or self.watch is None:
                return status
            history = self.watch.history
            advice = self.watch.advice()
            examples = [example.trace for example in self.watch.online.examples]
            notices = [*gaps, *self.watch.store.file.not_saved, *self.watch.passing_notices(advice)]
            if (escalator := self.escalator()) and escalator.everyone == "too_few_labels":
                message = "every seat is asked: escalation takes 10 labels that all answered, or more under `max_error`"
                notices.append(Notice(code="not_escalating", message=message))
            created = self.fit.created or (self._fit_path.stat().st_mtime if self._fit_path else 0)
            return Status(
                **status.model_dump(include={"calibrated", "aggregator", "path"}),
                fit=self.fit.id,
                origin=self.fit.origin,
                created=moment(created),
                age=time.time() - created if created else None,
                labels=len(self.fit.examples),
                feedback=len(history.feedback),
                labels_in_use=len(examples),
                seats=seat_statuses(
                    fitted_rule.rule, examples or self.fit.examples, list(self._setup.seats), fitted_rule.ignored
                ),
                alarms=alarm_statuses(history, [history.outage(), advice]),
                notices=notices + picked_feedback(history) + sorted_feedback(history) + self._fit_notices(),
            )

    def _record(self, verdict_id: str, trace: Trace) -> Alarm | None:
        """Store the verdict that the fit gives so far, and test the seats. Returns any advice."""
        if self.watch is None:
            return None
        fitted_rule = self._fitted_rule_for(trace)
        asked = trace.as_question()
        self._asked.append((verdict_id, asked))
        if len(self._asked) > _KEPT_WITH_PICTURES:
            name, older = self._asked[-_KEPT_WITH_PICTURES - 1]
            self._asked[-_KEPT_WITH_PICTURES - 1] = (name, with_only_fingerprints(older))
        question = asked.content()
        seen = None
        # Another task's questions would pass for drift, and their labels would spoil the fit.
        if fitted_rule.coverage and not fitted_rule.coverage.other_task(trace):
            posterior = fitted_rule.decision.posterior(self._without_unfitted_seats(fitted_rule, trace).blinded())
            seen = self.watch.history.observation_of(trace, question)
            seen = seen.decided(posterior, calibrated=not self._gaps(fitted_rule, trace))
        skeleton = trace.blinded().skeleton(columns_read(self._unfitted_rule, trace.row))
        self.watch.store.add_verdict(verdict_id, question, skeleton, seen)
        advice = self.watch.test_answers() if seen else None
        self.watch.online.catch_up()
        return advice

    def _gaps(self, fitted_rule: FittedRule, trace: Trace | None = None) -> list[Notice]:
        if self.watch is None:
            return why_not_calibrated(fitted_rule.rule, None, trace, unreadable=self.unreadable_fit)
        unreadable = self.unreadable_fit + self.watch.store.file.unreadable
        return why_not_calibrated(fitted_rule.rule, fitted_rule.coverage, trace, self.watch.history, unreadable)

    def _fit_notices(self) -> list[Notice]:
        if self.fit is None or self.watch is None or self.watch.history.recovering:
            return []
        if self.watch.history.raised or len(self.watch.online.examples) > len(self.fit.examples):
            return [Notice(code="weak_fit", message=text) for text in self.watch.online.rule.warnings_]
        return lasting_notices(self.fit)

    def _fitted_rule_for(self, trace: Trace) -> FittedRule:
        whole = self._fitted_rule()
        return self._fitted_rule(missing_turns_in(trace, whole.coverage.heard)) if whole.coverage else whole

    def _fitted_rule(self, missing_turns: MissingTurns = frozenset()) -> FittedRule:
        """The rule as it stands now. With turns missing, it is refitted on labels with the same turns left out."""
        version = (self.watch.online.version, len(self.watch.history.examples)) if self.watch else (0, 0)
        if version != self._version or len(self._by_missing_turns) > _REFITS_KEPT:
            self._version = version
            ignored = self.watch.online.seats_to_ignore() if self.watch else frozenset()
            self._whole = self._fitted_without(frozenset(), ignored)
            self._by_missing_turns = {frozenset(): self._whole}
        if missing_turns not in self._by_missing_turns:
            self._by_missing_turns[missing_turns] = self._fitted_without(missing_turns, self._whole.ignored)
        self._may_stop = not (self.watch and self.watch.history.recovering)
        return self._by_missing_turns[missing_turns]

    def _fitted_without(self, missing_turns: MissingTurns, ignored: frozenset[str]) -> FittedRule:
        rule = self._unfitted_rule
        coverage = None
        labels: list[Trace] = []
        examples: list[Trace] = []
        if self.watch:
            missing_turns |= {(voter, None) for voter in in_both_orders(ignored)}
            rule = self.watch.online.rule
            examples = [example.trace for example in self.watch.online.examples]
            labels = [example.trace for example in self.watch.history.examples[-MOST_EXAMPLES:]]
            if missing_turns:
                examples = without_turns(examples[-MOST_EXAMPLES:], missing_turns)
                labels = without_turns(labels, missing_turns)
                if rule.supervised and any(trace.moves for trace in examples):
                    rule = fitted(self._unfitted_rule, examples)
            coverage = FitCoverage(rule, examples, self._policy.task, missing_turns, self.fit, self._setup)
        return FittedRule(
            Decision(self._policy.stakes, rule, examples), coverage, self._policy.risk_on(labels), ignored
        )

    def covers(self, task: Task) -> bool:
        """Whether the fit is for this task."""
        return self._whole.coverage is None or self._whole.coverage.mismatch(task) is None

    def _without_unfitted_seats(self, fitted_rule: FittedRule, trace: Trace) -> Trace:
        """After an alarm, the trace without the seats that the new fit ignores or never saw.

        A liar that was down while the council recovered would otherwise be taken for honest.
        """
        if not (self.watch and fitted_rule.coverage and self.watch.history.raised) or self.watch.history.recovering:
            return trace
        unfitted = fitted_rule.ignored.union(fitted_rule.coverage.unfitted_seats_in(trace))
        return trace.keeping(move for move in trace.moves if move.seat not in unfitted)

    def as_the_fit_reads(self, trace: Trace) -> Trace:
        """The trace in the form that the fit was made on.

        A fit that saw no opening after round 0 learned its weights for such answers as later moves.
        """
        if self.fit and self.fit.openings_only:
            return only_openings(trace)
        if self._knows_late_openings or not any(move.unseen for move in trace.moves):
            return trace
        return trace.model_copy(update={"moves": tuple(x.model_copy(update={"unseen": None}) for x in trace.moves)})
