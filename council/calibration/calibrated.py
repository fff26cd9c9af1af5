"""A decision rule together with its fit, and the question of whether that fit still holds."""

from contextlib import nullcontext
from pathlib import Path

from council.aggregators.auto.drift import Alarm
from council.aggregators.auto.rule import Auto
from council.aggregators.base import leaders
from council.base.errors import InputError
from council.base.frozen import digest
from council.calibration.coverage import FitCoverage, weaknesses
from council.calibration.fitting import Recipe
from council.calibration.risk import RiskController
from council.calibration.store import FEEDBACK, Memory
from council.calibration.verdict import Verdict, mishaps, new_verdict_id
from council.files.fits import Fit
from council.protocols.records import Setup
from council.protocols.trace import Trace


class Decider:
    """Its methods block, and may be called from several threads."""

    def __init__(
        self, recipe: Recipe, fit: Fit | None, setup: Setup, max_error: float | None = None, memory: Path | None = None
    ) -> None:
        self.fit = fit
        self._recipe = recipe
        self._max_error = max_error
        self._doubts: list[str] = []
        if fit is None:
            self.rule = recipe.blank
            self._doubts.append("there is no fit; calibrate on about 25 labelled questions")
        else:
            self.rule = recipe.restored(fit, setup.swapped_since(fit.setup) if fit.setup else set())
            if changes := setup.changes_since(fit.setup) if fit.setup else []:
                self._doubts.append(f"since the fit was made, {'; '.join(changes)}; calibrate again")
            self._doubts += weaknesses(fit, self.rule) if self.rule.calibrates else []
        if not self.rule.calibrates:
            self._doubts.append(f"the confidence of {self.rule.name} is not a probability")
        self._scope = FitCoverage(fit) if fit else None
        self._memory = None
        if fit and isinstance(self.rule, Auto):
            self._memory = Memory(memory, self.rule, digest([fit.id, setup.model_dump()]), digest(recipe.settings))
        self._certificate: RiskController | None = None
        self._certified_version: int | None = None
        with self._memory.current() if self._memory else nullcontext():
            self._certify()

    def doubts(self) -> list[str]:
        """Why no verdict would be calibrated now."""
        with self._memory.current() if self._memory else nullcontext():
            return self._doubts + (self.rule.unrecovered() if isinstance(self.rule, Auto) else [])

    def has_heard_enough(self, trace: Trace) -> bool:
        rules = [self.rule]
        if self._certificate and self._certificate.rule and self._certificate.threshold is not None:
            rules.append(self._certificate.rule)
        return all(isinstance(rule, Auto) and rule.has_heard_enough(trace.blinded()) for rule in rules)

    def verdict(self, trace: Trace) -> Verdict:
        if self._memory is None:
            return self._verdict(trace)
        with self._memory.current():
            name = new_verdict_id()
            self._memory.record(name, trace.blinded())
            self._certify()
            return self._verdict(trace).model_copy(update={"id": name})

    def feedback(self, verdict: str, gold: object) -> list[Alarm]:
        if not isinstance(self.rule, Auto):
            raise InputError(f"only `auto` learns from feedback, and this council's rule is {self.rule.name}")
        if self._memory is None:
            raise InputError("feedback adds to a fit, and there is none; calibrate first")
        return self._memory.label(verdict, gold)

    def legacy(self, setup: Setup) -> tuple[bool, list[Trace]]:
        """For the next calibration: whether the seats have drifted, and the feedback that still holds."""
        if not (self._memory and self.fit and isinstance(self.rule, Auto)) or self.fit.setup != setup:
            return False, []
        with self._memory.current():
            alarm = self.rule.watch.alarm
            older = [] if alarm else [trace for trace in self.fit.examples if trace.id.startswith(FEEDBACK)]
            feedback = {trace.id: trace for trace in (*older, *self._memory.labelled(alarm.since if alarm else 0))}
            return alarm is not None, list(feedback.values())

    def _certify(self) -> None:
        version = self._memory.version if self._memory else 0
        if self._max_error is not None and version != self._certified_version:
            examples = self.rule.examples if isinstance(self.rule, Auto) else self.fit.examples if self.fit else ()
            self._certificate = RiskController(self._recipe.fitted, examples, self._max_error)
            self._certified_version = version

    def _verdict(self, trace: Trace) -> Verdict:
        blind, rule, certificate = trace.blinded(), self.rule, self._certificate
        doubts = self._doubts + rule.cautions(blind) + (self._scope.doubts(trace) if self._scope else [])
        warnings = [f"not calibrated: {doubt}" for doubt in doubts]
        # A rule need not be calibrated to be certified, but its fit must still describe the council.
        stale = len(doubts) > (not rule.calibrates) or bool(self._scope and not self._scope.saw_size(trace))
        abstained, answer_set = False, None
        if certificate:
            answer_set = list(trace.labels) if stale else certificate.answer_set(blind)
            if certificate.rule and not stale and certificate.certifies(blind):
                rule = certificate.rule
            else:
                abstained = True
                reason = "the fit can't vouch for it" if stale and certificate.threshold else certificate.shortfall()
                warnings.insert(0, f"for a human to decide: {reason}")
        posterior = rule.posteriors([blind])[0]
        answer, *tied = leaders(posterior)
        warnings += mishaps(trace)
        if tied:
            warnings.append(f"a tie between {', '.join(map(repr, [answer, *tied]))}; the first listed is the answer")
        if isinstance(self.rule, Auto) and self._memory:
            warnings += self._memory.warnings + self.rule.recovered()
        return Verdict(
            answer=answer,
            confidence=posterior[answer],
            posterior=posterior,
            calibrated=not doubts,
            abstained=abstained,
            answer_set=answer_set,
            warnings=warnings + (self._scope.warnings(trace) if self._scope else []),
            aggregator=rule.name,
            evidence=rule.evidence(blind),
            usage=trace.usage,
            trace=trace,
        )
