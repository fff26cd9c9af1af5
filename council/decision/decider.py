"""A decision rule together with its fit, and the question of whether that fit still holds."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from pydantic import ValidationError

from council.aggregators.base import Aggregator, leaders
from council.decision.scope import Scope, weaknesses
from council.decision.verdict import Verdict, mishaps
from council.files.fits import Fit
from council.protocols.errors import InputError, explain
from council.protocols.records import Setup
from council.protocols.trace import Trace


@dataclass(frozen=True)
class Recipe:
    """An unfitted rule, and the settings that it was made with."""

    blank: Aggregator
    settings: dict[str, Any] = field(default_factory=dict)

    def fitted(self, traces: Sequence[Trace]) -> Aggregator:
        rule = copy.deepcopy(self.blank)
        rule.fit([trace.blinded() for trace in traces], [trace.gold or "" for trace in traces])
        return rule

    def calibrate(self, traces: Sequence[Trace], setup: Setup | None, warnings: Sequence[str] = ()) -> Fit:
        rule = self.fitted(traces)
        state = rule.state()
        served = sorted({(call.seat, call.served_by) for trace in traces for call in trace.calls if call.served_by})
        return Fit(
            aggregator=rule.name,
            settings=self.settings,
            setup=setup,
            served_by={seat: tuple(name for owner, name in served if owner == seat) for seat, _ in served},
            warnings=(*warnings, *rule.warnings_),
            state=state,
            # A rule with no state is refitted on loading, and may read more than the typed moves.
            examples=tuple(traces if state is None else map(skeleton, traces)),
        )

    def restored(self, fit: Fit, without: set[str]) -> Aggregator:
        """The rule as `fit` left it, having forgotten the seats in `without`."""
        if without or fit.state is None or (fit.aggregator, fit.settings) != (self.blank.name, self.settings):
            return self.fitted([_forgetting(trace, without) for trace in fit.examples])
        rule = copy.deepcopy(self.blank)
        try:
            rule.restore(fit.state)
        except ValidationError as error:
            raise InputError(f"the fit's state is damaged ({explain(error)}); calibrate again") from None
        return rule


def skeleton(trace: Trace) -> Trace:
    """The typed moves and the gold, without the prose."""
    moves = tuple(move.model_copy(update={"argument": ""}) for move in trace.moves)
    blank = {
        "question": "",
        "context": None,
        "calls": (),
        "rejected": (),
        "failures": (),
        "setup": None,
        "attack": None,
    }
    return trace.model_copy(update=blank | {"moves": moves})


def _forgetting(trace: Trace, seats: set[str]) -> Trace:
    """Under another name, the old seats' proposals are still there for the others' replies to target."""
    name = {seat: f"{seat} (replaced)" if seat in seats else seat for seat in trace.seats}
    moves = tuple(move.model_copy(update={"seat": name[move.seat]}) for move in trace.moves)
    return trace.model_copy(update={"seats": tuple(name.values()), "moves": moves})


class Decider:
    def __init__(self, recipe: Recipe, fit: Fit | None, setup: Setup) -> None:
        self.fit = fit
        self.doubts: list[str] = []
        if fit is None:
            self.rule = recipe.blank
            self.doubts.append("there is no fit; calibrate on about 25 labelled questions")
        else:
            self.rule = recipe.restored(fit, setup.swapped_since(fit.setup) if fit.setup else set())
            if changes := setup.changes_since(fit.setup) if fit.setup else []:
                self.doubts.append(f"since the fit was made, {'; '.join(changes)}; calibrate again")
        if not self.rule.calibrates:
            self.doubts = [f"the confidence of {self.rule.name} is not a probability"]
        elif fit is not None:
            self.doubts += weaknesses(fit, self.rule)
        self._scope = Scope(fit) if fit else None

    def verdict(self, trace: Trace) -> Verdict:
        blind = trace.blinded()
        posterior = self.rule.posteriors([blind])[0]
        answer, *tied = leaders(posterior)
        doubts = self.doubts + self.rule.cautions(blind) + (self._scope.doubts(trace) if self._scope else [])
        warnings = [f"not calibrated: {doubt}" for doubt in doubts] + mishaps(trace)
        if tied:
            warnings.append(f"a tie between {', '.join(map(repr, [answer, *tied]))}; the first listed is the answer")
        return Verdict(
            answer=answer,
            confidence=posterior[answer],
            posterior=posterior,
            calibrated=not doubts,
            warnings=warnings + (self._scope.warnings(trace) if self._scope else []),
            aggregator=self.rule.name,
            evidence=self.rule.evidence(blind),
            usage=trace.usage,
            trace=trace,
        )
