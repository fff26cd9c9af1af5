"""One seat, one vote."""

import numpy as np

from council.aggregators.additive import AdditiveRule
from council.aggregators.tally import Floats, Tally


class Plurality(AdditiveRule):
    """Each seat votes for the answer it endorsed last. The confidence is the vote share, not a probability."""

    name = "plurality"
    calibrates = False

    def seat_scores(self, tally: Tally) -> Floats:
        return tally.final

    def probabilities(self, tally: Tally) -> Floats:
        votes = self.seat_scores(tally).sum(axis=1)
        votes = np.where(votes.any(axis=1, keepdims=True), votes, tally.valid)
        return np.asarray(votes / votes.sum(axis=1, keepdims=True))
