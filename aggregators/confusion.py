"""BDA with a confusion matrix for each seat (Stan and Napoletano, arXiv 2610.02005)."""

from collections.abc import Iterator
from itertools import product

from pydantic import Field

from council.aggregators._core.additive import AdditiveRule, Positive, Prior
from council.aggregators._core.cells import Cells, NamedCounts
from council.aggregators._core.labelled import Labelled
from council.aggregators._core.tally import CandidateSet, Floats, Tally
from council.base.frozen import Frozen
from council.base.settings import checked
from council.protocols.trace import Trace

# The first value of each grid is the one used without labels, and the one that wins a tie.
LAMBDA_GRID = (8.0, 64.0, 32.0, 16.0, 4.0, 2.0, 1.0)
TAU_GRID = (0.3, 0.1, 0.15, 0.2, 0.5, 0.7, 1.0)


class Confusions(Frozen):
    """The fitted confusion counts, with their hyperparameters."""

    lam: Positive
    tau: Positive
    counts: NamedCounts = Field(default_factory=dict)


class ConfusionBDA(AdditiveRule):
    """Bayesian Dialectical Argumentation with a confusion matrix for each seat, which learns what it mistakes for what.

    Each seat has rows P(answer | gold) = (lam * prior row + calibration counts) / (lam + row total), where a prior row
    has 0.6 on the right answer. An endorsement counts for its answer and a challenge for each rival. A seat's evidence
    for candidate g is the product of P(answer | g) over those counts, raised to `tau`. A question that offers only
    some of the classes uses only their cells. What is tuned is chosen by cross-validated Brier score.

    Source: Stan and Napoletano, "Counting Moves, Weighing Voices", arXiv 2610.02005. The grids are ours, and so is
    plugging in each row's posterior mean.

    Args:
        lam: How many moves a prior row is worth. By default tuned from 1 to 64, and 8 without labels.
        tau: The power on each seat's evidence. By default tuned from 0.1 to 1, and 0.3 without labels.
        prior: A positive weight for each class, before any seat has spoken. By default all are equal.

    Example:
        Seat a always names the colour after the right one.

        >>> from council import Trace, make_aggregator
        >>> colours = ["red", "green", "blue"]
        >>> traces = [Trace.from_votes(colours, [{"a": said}]) for said in ("green", "blue", "red")]
        >>> rule = make_aggregator("bda-confusion").fit(traces * 10, colours * 10)
        >>> [max(posterior, key=posterior.get) for posterior in rule.posteriors(traces)]
        ['red', 'green', 'blue']
    """

    name = "bda-confusion"
    state_type = Confusions
    learned_: Confusions

    @checked
    def __init__(self, *, lam: Positive | None = None, tau: Positive | None = None, prior: Prior | None = None) -> None:
        self.prior = prior
        self._lams = LAMBDA_GRID if lam is None else (lam,)
        self._taus = TAU_GRID if tau is None else (tau,)
        self.learned_ = self.unlearned()

    def unlearned(self) -> Confusions:
        return Confusions(lam=self._lams[0], tau=self._taus[0])

    def learn(self, data: Labelled) -> Confusions:
        cells = Cells(data.tally, data.tally.agreeing)
        base = self.base_scores(data.tally)

        def predict(truth: Floats) -> Iterator[Floats]:
            counts = cells.counts(truth)
            for lam in self._lams:
                scores = cells.log_likelihood(counts, lam).sum(axis=1)
                for tau in self._taus:
                    yield data.tally.softmax(tau * scores + base)

        settings = list(product(self._lams, self._taus))
        lam, tau = settings[data.best(len(settings), predict)]
        return Confusions(lam=lam, tau=tau, counts=cells.to_names(cells.counts(data.truth)))

    def seat_scores(self, tally: Tally) -> Floats:
        cells = Cells(tally, tally.agreeing)
        return self.learned_.tau * cells.log_likelihood(cells.from_names(self.learned_.counts), self.learned_.lam)

    def seat_weights(self, tally: Tally) -> Floats:
        cells = Cells(tally, tally.endorsed)
        return self.learned_.tau * cells.seat_weights(cells.from_names(self.learned_.counts), self.learned_.lam)

    def reliability(self, seat: str, trace: Trace) -> float:
        """The mean of the seat's diagonal."""
        alone = Tally.of([trace.model_copy(update={"seats": (seat,), "moves": ()})])
        cells = Cells(alone, alone.endorsed)
        return float(cells.diagonals(cells.from_names(self.learned_.counts), self.learned_.lam).mean())

    def cautions(self, trace: Trace) -> list[str]:
        seen = {gold for rows in self.learned_.counts.values() for gold in rows}
        if trace.bare or not seen or seen.intersection(CandidateSet.of(trace).classes):
            return []
        return ["bda-confusion learns class by class, and calibration saw none of this question's candidates"]
