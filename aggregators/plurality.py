"""One seat, one vote."""

from council.aggregators._core.additive import AdditiveRule
from council.aggregators._core.tally import Floats, Tally


class Plurality(AdditiveRule):
    """Each seat votes for the answer it endorsed last. The confidence is the vote share, not a probability."""

    name = "plurality"
    calibrates = False
    supervised = False

    def seat_scores(self, tally: Tally) -> Floats:
        return tally.final

    def probabilities(self, tally: Tally) -> Floats:
        return tally.shares(self.seat_scores(tally).sum(axis=1))
