"""A decision rule together with its fit, and the question of whether that fit still holds."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from council.aggregators.auto.drift import Alarm
from council.aggregators.auto.history import MOST_EXAMPLES, History
from council.aggregators.base import Aggregator, StopsEarly, fitted, leaders
from council.aggregators.llm.base import LLMAggregator
from council.base.errors import InputError
from council.base.frozen import digest
from council.base.notices import Notice
from council.calibration.coverage import FitCoverage
from council.calibration.fitting import RuleSettings, forgetting, restored
from council.calibration.online import OnlineRule
from council.calibration.risk import RiskController
from council.calibration.status import Status, seat_statuses
from council.calibration.store import FEEDBACK, OnlineStore, as_example
from council.calibration.trace_notices import trace_notices
from council.calibration.verdict import Verdict, new_verdict_id, not_calibrated
from council.files.fits import Fit, beside_fit
from council.protocols.records import Setup
from council.protocols.trace import Trace

logger = logging.getLogger(__name__)

_NO_FIT = Notice(code="no_fit", message="there is no fit; calibrate on about 25 labelled questions")


class CalibratedAggregator:
    """Its methods block, and may be called from several threads."""

    def __init__(
        self,
        blank: Aggregator,
        settings: RuleSettings,
        fit: Fit | None,
        setup: Setup,
        max_error: float | None = None,
        fit_path: Path | None = None,
    ) -> None:
        self.fit = fit
        self._blank = blank
        self._max_error = max_error
        self._fit_path = fit_path
        self._lock = threading.RLock()
        self._coverage: FitCoverage | None = None
        self._store: OnlineStore | None = None
        self._history = History()
        rule = blank
        if fit:
            swapped = setup.swapped_since(fit.setup) if fit.setup else set()
            rule = restored(blank, settings, fit, swapped)
            self._coverage = FitCoverage(fit, setup, rule)
            self._history = History.of_calibration([forgetting(trace, swapped) for trace in fit.examples])
            path = beside_fit(fit_path, "memory.sqlite") if fit_path else None
            self._store = OnlineStore(path, digest([fit.id, setup.model_dump()]), self._history)
        self._online = OnlineRule(blank, rule, len(self._history.labels))
        self._risk: RiskController | None = None
        self._risk_basis: tuple[int, int] | None = None
        with self._current():
            self._control_risk()

    def status(self) -> Status:
        with self._current():
            gaps = self._gaps()
            return Status(
                calibrated=not gaps,
                aggregator=self._blank.name,
                path=self._fit_path,
                labels=len(self.fit.examples) if self.fit else 0,
                seats=seat_statuses(self._online.rule, self.fit.examples if self.fit else ()),
                notices=gaps,
            )

    def has_heard_enough(self, trace: Trace) -> bool:
        rules = [self._online.rule]
        if self._risk and self._risk.rule and self._risk.threshold is not None:
            rules.append(self._risk.rule)
        can_stop = all(isinstance(rule, StopsEarly) and rule.has_heard_enough(trace.blinded()) for rule in rules)
        return can_stop and not self._history.recovering

    def verdict(self, trace: Trace) -> Verdict:
        verdict_id = new_verdict_id()
        with self._current():
            if self._store:
                question = trace.as_question().content()
                time = self._history.drift.time
                # A question asked before is no new evidence of drift.
                if not self._store.was_asked(question):
                    _log(self._history.see(trace.blinded(), self._blank.false_alarm))
                self._online.catch_up(self._history)
                self._store.add_verdict(verdict_id, question, time, trace.blinded())
                self._control_risk()
            return self._verdict(verdict_id, trace)

    def feedback(self, verdict: str, gold: object) -> list[Alarm]:
        if self._store is None:
            raise InputError("feedback adds to a fit, and there is none; calibrate first")
        with self._current():
            stored = self._store.verdict(verdict)
            label = stored.trace.gold_label(gold)
            if stored.gold not in (None, label):
                raise InputError(f"verdict {verdict} already has the gold {stored.gold!r}")
            # One question is one label, however often it was asked.
            if self._store.was_labelled(stored.question):
                return []
            self._store.add_label(verdict, label)
            example = as_example(stored.question, stored.time, stored.trace, label)
            alarms = self._history.label(example, self._online.rule)
            # Now, so that a label that the rule can't learn is refused, and not stored.
            self._online.catch_up(self._history)
            return _log(alarms)

    def carry_over(self, setup: Setup) -> tuple[bool, list[Trace]]:
        """For the next calibration: whether the seats have drifted, and the feedback that still holds."""
        if self.fit is None or self.fit.setup != setup:
            return False, []
        with self._current():
            traces = (example.trace for example in self._history.examples)
            feedback = {trace.id: trace for trace in traces if trace.id.startswith(FEEDBACK)}
            return self._history.drift.alarm is not None, list(feedback.values())

    @contextmanager
    def _current(self) -> Iterator[None]:
        """Holds the lock, with the rule brought up to date with every other process."""
        with self._lock:
            if self._store is None:
                yield
                return
            with self._store.transaction():
                unlabelled = self._store.new_questions() if self._online.wants_unlabelled else []
                self._online.catch_up(self._history, unlabelled)
                yield

    def _gaps(self) -> list[Notice]:
        """Why no verdict would be calibrated now."""
        gaps = list(self._coverage.gaps) if self._coverage else []
        if self.fit is None and not isinstance(self._blank, LLMAggregator):
            gaps.append(_NO_FIT)
        if not self._blank.calibrates:
            message = f"the confidence of {self._blank.name} is not a probability"
            gaps.append(Notice(code="no_probability", message=message))
        return gaps + self._history.standing_alarm()

    def _control_risk(self) -> None:
        if self._max_error is None:
            return
        examples = self._history.examples
        basis = (len(self._history.labels), len(examples))
        if basis != self._risk_basis:
            traces = [example.trace for example in examples[-MOST_EXAMPLES:]]
            self._risk = RiskController(partial(fitted, self._blank), traces, self._max_error)
            self._risk_basis = basis

    def _verdict(self, verdict_id: str, trace: Trace) -> Verdict:
        blind = trace.blinded()
        rule = self._online.rule
        gaps = self._gaps() + [Notice(code="rule_caution", message=text) for text in rule.cautions(blind)]
        if self._coverage:
            gaps += self._coverage.gaps_for(trace)
        notices = list(map(not_calibrated, gaps))
        abstained = False
        answer_set = None
        if risk := self._risk:
            # A rule need not be calibrated to be certified, but its fit must still describe the council.
            stale = any(gap.code != "no_probability" for gap in gaps)
            stale = stale or (self._coverage is not None and not self._coverage.saw_size(trace))
            answer_set = list(trace.labels) if stale else risk.answer_set(blind)
            if risk.rule and not stale and risk.certifies(blind):
                rule = risk.rule
            else:
                abstained = True
                reason = "the fit can't vouch for it" if stale and risk.threshold else risk.shortfall()
                notices.insert(0, Notice(code="abstained", message=f"for a human to decide: {reason}"))
        posterior = rule.posteriors([blind])[0]
        answer, *tied = leaders(posterior)
        notices += trace_notices(trace)
        if tied:
            message = f"a tie between {', '.join(map(repr, [answer, *tied]))}; the first listed is the answer"
            notices.append(Notice(code="tie", message=message))
        if self._store and self._coverage:
            notices += self._store.notices + self._history.past_alarm() + self._coverage.notices_for(trace)
        return Verdict(
            id=verdict_id,
            answer=answer,
            confidence=posterior[answer],
            posterior=posterior,
            calibrated=not gaps,
            abstained=abstained,
            answer_set=answer_set,
            notices=notices,
            aggregator=rule.name,
            evidence=rule.evidence(blind),
            usage=trace.usage,
            trace=trace,
        )


def _log(alarms: list[Alarm]) -> list[Alarm]:
    for alarm in alarms:
        logger.warning("drift alarm: %s", alarm)
    return alarms
