"""A vote among the seats that beat chance."""

import numpy as np
from pydantic import Field

from council.aggregators._core.labelled import Labelled
from council.aggregators._core.tally import Floats, Tally
from council.aggregators.plurality import Plurality
from council.base.frozen import Frozen
from council.protocols.trace import Trace


class Gate(Frozen):
    accuracy: dict[str, float] = Field(default_factory=dict)
    excluded: list[str] = Field(default_factory=list)


class GatedVote(Plurality):
    """Plurality, without the seats whose last answers were no better than guessing in calibration."""

    name = "gated-vote"
    supervised = True
    state_type = Gate
    learned_: Gate = Gate()

    def unlearned(self) -> Gate:
        return Gate()

    def learn(self, data: Labelled) -> Gate:
        tally = data.tally
        voted = tally.final.sum(axis=2)
        accuracy = data.hit_rates(tally.final, voted)
        chance = data.hit_rates(np.broadcast_to((voted / tally.sizes[:, None])[:, :, None], tally.shape), voted)
        excluded = [seat for seat, below in zip(tally.seats, accuracy <= chance + 1e-9, strict=True) if below]
        return Gate(accuracy=data.by_name(accuracy), excluded=excluded)

    def seat_scores(self, tally: Tally) -> Floats:
        return tally.final * tally.by_seat(dict.fromkeys(self.learned_.excluded, 0.0), 1.0)[:, None]

    def reliability(self, seat: str, trace: Trace) -> float | None:
        return self.learned_.accuracy.get(seat)
