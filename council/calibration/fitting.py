"""Making a rule from labelled traces, or from a saved fit."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from pydantic import ValidationError

from council.aggregators.base import Aggregator
from council.base.errors import InputError, explain
from council.base.frozen import digest
from council.files.fits import Fit
from council.protocols.records import Setup
from council.protocols.trace import Trace


@dataclass(frozen=True)
class Recipe:
    """An unfitted rule, and the settings that it was made with. Those of a built-in passed as an object are unknown."""

    blank: Aggregator
    settings: dict[str, Any] | None = None

    def fitted(self, traces: Sequence[Trace]) -> Aggregator:
        rule = copy.deepcopy(self.blank)
        rule.fit([trace.blinded() for trace in traces], [trace.gold or "" for trace in traces])
        return rule

    def calibrate(self, traces: Sequence[Trace], setup: Setup | None, warnings: Sequence[str] = ()) -> Fit:
        rule = self.fitted(traces)
        state = rule.state()
        served = sorted({(call.seat, call.served_by) for trace in traces for call in trace.calls if call.served_by})
        return Fit(
            id=digest([trace.model_dump_json() for trace in traces]),
            aggregator=rule.name,
            settings=self.settings,
            setup=setup,
            served_by={seat: tuple(name for owner, name in served if owner == seat) for seat, _ in served},
            warnings=(*warnings, *rule.warnings_),
            state=state,
            # A rule with no state is refitted on loading, and may read more than the typed moves.
            examples=tuple(traces if state is None else map(Trace.skeleton, traces)),
        )

    def restored(self, fit: Fit, without: set[str]) -> Aggregator:
        """The rule as `fit` left it, having forgotten the seats in `without`."""
        if (
            without
            or fit.state is None
            or self.settings is None
            or (fit.aggregator, fit.settings) != (self.blank.name, self.settings)
        ):
            return self.fitted([_forgetting(trace, without) for trace in fit.examples])
        rule = copy.deepcopy(self.blank)
        try:
            rule.restore(fit.state)
        except ValidationError as error:
            raise InputError(f"the fit's state is damaged ({explain(error)}); calibrate again") from None
        return rule


def _forgetting(trace: Trace, seats: set[str]) -> Trace:
    """Under another name, the old seats' proposals are still there for the others' replies to target."""
    name = {seat: f"{seat} (replaced)" if seat in seats else seat for seat in trace.seats}
    moves = tuple(move.model_copy(update={"seat": name[move.seat]}) for move in trace.moves)
    return trace.model_copy(update={"seats": tuple(name.values()), "moves": moves})
