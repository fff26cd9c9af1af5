"""What a council returns."""

import uuid
from collections import defaultdict
from typing import Any

from jinja2 import Environment, PackageLoader
from pydantic import Field

from council.aggregators.base import SeatEvidence
from council.base.frozen import Frozen
from council.protocols.records import Usage
from council.protocols.trace import Trace


def new_verdict_id() -> str:
    return uuid.uuid4().hex[:16]


class Verdict(Frozen):
    """`confidence` is the posterior of `answer`. It is a probability only if `calibrated`; `warnings` says why not.

    A rule that gives no probability leaves `confidence` None and `posterior` empty. `details` holds what only some
    rules have, such as an argument tree. Under `max_error`, an `abstained` verdict is for a human to decide, and
    `answer_set` holds the answers that can't be ruled out.
    """

    id: str = Field(default_factory=new_verdict_id)
    answer: str
    confidence: float | None
    posterior: dict[str, float]
    calibrated: bool
    abstained: bool = False
    answer_set: list[str] | None = None
    warnings: list[str]
    aggregator: str
    evidence: dict[str, SeatEvidence]
    details: dict[str, Any] = Field(default_factory=dict, repr=False)
    usage: Usage
    trace: Trace = Field(repr=False)

    def _repr_html_(self) -> str:
        environment = Environment(loader=PackageLoader(__package__, ""), autoescape=True)
        return environment.get_template("verdict.html.jinja").render(verdict=self, percent=percent)


def percent(chance: float | None) -> str:
    """Never rounded up to certainty."""
    if chance is None:
        return "n/a"
    return ">99.9%" if 0.9995 <= chance < 1 else f"{chance:.1%}"


def mishaps(trace: Trace) -> list[str]:
    """Everything that went less than well in a deliberation."""
    found = [str(failure) for failure in trace.failures]
    heard = {move.seat for move in trace.moves} | {failure.seat for failure in trace.failures}
    found += [f"seat {seat} was silent" for seat in trace.seats if seat not in heard]
    if trace.attack and trace.attack.corrupt:
        found.append(f"this council has an `adversary` block, which corrupted {', '.join(trace.attack.corrupt)}")
    illegal: dict[str, list[str]] = defaultdict(list)
    for rejection in trace.rejected:
        illegal[rejection.seat].append(rejection.reason)
    found += [
        f"seat {seat} made {len(reasons)} illegal move(s), not counted: {'; '.join(dict.fromkeys(reasons))}"
        for seat, reasons in illegal.items()
    ]
    return found + list(dict.fromkeys(f"seat {call.seat}: {note}" for call in trace.calls for note in call.notes))
