"""A plurality vote on the seats' last answers."""

from council.aggregators._core.additive import AdditiveRule
from council.aggregators._core.tally import Floats, Tally


class Plurality(AdditiveRule):
    """Each seat votes for the answer that it endorsed last, and the most votes win.

    It learns nothing, and has no settings. The confidence is the vote share, not a probability.

    Source: the majority baseline of Stan and Napoletano, "Counting Moves, Weighing Voices", arXiv 2610.02005.

    Example:
        Seat c changes its mind in the second round.

        >>> from council import Trace, make_aggregator
        >>> trace = Trace.from_votes(["yes", "no"], [{"a": "yes", "b": "yes", "c": "no", "d": "no"}, {"c": "yes"}])
        >>> make_aggregator("plurality").posteriors([trace])
        [{'yes': 0.75, 'no': 0.25}]
    """

    name = "plurality"
    calibrates = False
    supervised = False
    unit = "votes"

    def seat_scores(self, tally: Tally) -> Floats:
        return tally.final

    def probabilities(self, tally: Tally) -> Floats:
        return tally.shares(self.seat_scores(tally).sum(axis=1))
