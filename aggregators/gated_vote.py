"""A vote among the seats that beat chance."""

import numpy as np
from pydantic import Field

from council.aggregators._core.labelled import Labelled
from council.aggregators._core.tally import Floats, Tally
from council.aggregators.plurality import Plurality
from council.base.frozen import Frozen
from council.protocols.trace import Trace


class Gate(Frozen):
    """Each seat's accuracy in calibration, and the seats that are excluded from the vote."""

    accuracy: dict[str, float] = Field(default_factory=dict)
    excluded: list[str] = Field(default_factory=list)


class GatedVote(Plurality):
    """A plurality vote, without the seats whose last answers were no better than guessing in calibration.

    It has no settings. The confidence is the share of the remaining votes, not a probability.

    Source: ours.

    Example:
        Seats b and c were always wrong, so only a's vote counts.

        >>> from council import Trace, make_aggregator
        >>> trace = Trace.from_votes(["yes", "no"], [{"a": "yes", "b": "no", "c": "no"}])
        >>> rule = make_aggregator("gated-vote").fit([trace] * 20, ["yes"] * 20)
        >>> rule.posteriors([trace])
        [{'yes': 1.0, 'no': 0.0}]
    """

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
        lucky_hits = np.broadcast_to((voted / tally.sizes[:, None])[:, :, None], tally.shape)
        chance = data.hit_rates(lucky_hits, voted)
        excluded = [seat for seat, below in zip(tally.seats, accuracy <= chance + 1e-9, strict=True) if below]
        return Gate(accuracy=data.by_name(accuracy), excluded=excluded)

    def seat_scores(self, tally: Tally) -> Floats:
        admitted = tally.by_seat(dict.fromkeys(self.learned_.excluded, 0.0), default=1.0)
        return tally.final * admitted[:, None]

    def reliability(self, seat: str, trace: Trace) -> float | None:
        return self.learned_.accuracy.get(seat)
