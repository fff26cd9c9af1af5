"""The baseline that trusts only the seat that did best in calibration."""

import numpy as np
from pydantic import Field

from council.aggregators._core.additive import AdditiveRule, Share
from council.aggregators._core.labelled import Labelled
from council.aggregators._core.tally import Floats, Tally
from council.base.errors import InputError
from council.base.frozen import Frozen
from council.protocols.trace import Trace


class Ranking(Frozen):
    """The best seat, and each seat's accuracy in calibration."""

    best: str
    accuracy: dict[str, Share] = Field(default_factory=dict)


class BestSeat(AdditiveRule):
    """The opening answer of the seat that was right most often in calibration.

    The confidence is that seat's accuracy by Laplace's rule, kept above chance so that the answer stays the seat's own.
    It has no settings, and must be fitted before it can decide.

    Source: ours.

    Example:
        Seat a was right 18 times in 18, which Laplace's rule makes 19 in 20.

        >>> from council import Trace, make_aggregator
        >>> trace = Trace.from_votes(["yes", "no"], [{"a": "yes", "b": "no", "c": "no"}])
        >>> rule = make_aggregator("best-seat").fit([trace] * 18, ["yes"] * 18)
        >>> round(rule.posteriors([trace])[0]["yes"], 2)
        0.95
    """

    name = "best-seat"
    needs_fit = True
    state_type = Ranking
    learned_: Ranking | None = None

    def learn(self, data: Labelled) -> Ranking:
        hits, tries = data.opening_record()
        best = data.tally.seats[int(hits.argmax())]
        return Ranking(best=best, accuracy=data.by_name((hits + 1) / (tries + 2)))

    def seat_scores(self, tally: Tally) -> Floats:
        if self.learned_ is None:
            raise InputError("best-seat must be calibrated before it can know the best seat")
        accuracy = np.maximum(self.learned_.accuracy[self.learned_.best], 1 / tally.sizes + 1e-3)
        weight = np.log(accuracy / (1 - accuracy) * (tally.sizes - 1))
        is_best = tally.by_seat({self.learned_.best: 1}, default=0)
        return np.asarray(tally.opening * weight[:, None, None] * is_best[:, None])

    def reliability(self, seat: str, trace: Trace) -> float | None:
        return self.learned_.accuracy.get(seat) if self.learned_ else None
