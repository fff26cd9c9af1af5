"""No council: trust the one seat that did best alone."""

import numpy as np
from pydantic import Field

from council.aggregators._core.additive import AdditiveRule, Share
from council.aggregators._core.labelled import Labelled
from council.aggregators._core.tally import Floats, Tally
from council.base.errors import InputError
from council.base.frozen import Frozen
from council.protocols.trace import Trace


class Ranking(Frozen):
    best: str
    accuracy: dict[str, Share] = Field(default_factory=dict)


class BestSeat(AdditiveRule):
    """The round-0 answer of the seat that was right most often in calibration.

    The confidence is that seat's accuracy by Laplace's rule, kept above chance so that the answer stays the seat's own.
    """

    name = "best-seat"
    needs_fit = True
    state_type = Ranking
    learned_: Ranking | None = None

    def learn(self, data: Labelled) -> Ranking:
        right = np.einsum("psk,pk->s", data.tally.opening, data.truth)
        answered = data.truth.sum(axis=1) @ data.tally.opening.sum(axis=2)
        return Ranking(best=data.tally.seats[int(right.argmax())], accuracy=data.by_name((right + 1) / (answered + 2)))

    def seat_scores(self, tally: Tally) -> Floats:
        if self.learned_ is None:
            raise InputError("best-seat must be calibrated before it can know the best seat")
        accuracy = np.maximum(self.learned_.accuracy[self.learned_.best], 1 / tally.sizes + 1e-3)
        weight = np.log(accuracy / (1 - accuracy) * (tally.sizes - 1))
        return np.asarray(tally.opening * weight[:, None, None] * tally.by_seat({self.learned_.best: 1}, 0)[:, None])

    def reliability(self, seat: str, trace: Trace) -> float | None:
        return self.learned_.accuracy.get(seat) if self.learned_ else None
