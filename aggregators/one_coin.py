"""BDA with one reliability for each seat (Stan and Napoletano, arXiv 2610.02005)."""

from collections.abc import Iterator
from itertools import product
from typing import Annotated, Literal

import numpy as np
from pydantic import Field
from scipy.sparse import csr_array
from scipy.special import betaln

from council.aggregators._core.additive import AdditiveRule, Positive, Prior, Share
from council.aggregators._core.labelled import Labelled
from council.aggregators._core.tally import Floats, Tally
from council.base.frozen import Frozen
from council.base.settings import checked
from council.protocols.trace import Trace

# The first value of each grid is the one used without labels, and the one that wins a tie.
B_GRID = (0.58, 0.52, 0.55, 0.60)
S_GRID = (16.0, 4.0, 8.0, 32.0)
KAPPA_GRID = (0.0, 1.0, 2.0, 3.0, 4.0)
TAU_GRID = (1.0, 0.7, 0.5, 0.3, 0.2, 0.15, 0.1)


class Coins(Frozen):
    """The fitted hyperparameters, and each seat's mean reliability `mu`."""

    b: Share
    kappa: float
    s: Positive
    tau: Positive
    mu: dict[str, Share] = Field(default_factory=dict)


class _Likelihood:
    """log F(g) for every pattern, seat and candidate, read from a table of the counts that occur."""

    def __init__(self, tally: Tally) -> None:
        made = np.broadcast_to(tally.moves_made[:, :, None], tally.shape)
        radix = int(made.max(initial=0)) + 1
        seat = np.arange(len(tally.seats))[None, :, None]
        codes = (seat * radix**2 + made * radix + tally.agreeing).astype(np.intp)
        occurring, cell = np.unique(codes, return_inverse=True)
        self._cell = cell.reshape(tally.shape)
        self._seat, counts = np.divmod(occurring, radix**2)
        self._made, self._agreeing = np.divmod(counts, radix)
        rows = np.arange(tally.valid.size).reshape(tally.valid.shape)[:, None, :].repeat(len(tally.seats), axis=1)
        shape = (tally.valid.size, len(occurring))
        self._sum_over_seats = csr_array((np.ones(rows.size), (rows.ravel(), self._cell.ravel())), shape=shape)
        self.spread = (tally.agreeing - made) * np.log(tally.sizes - 1)[:, None, None]

    def beta_part(self, mu: Floats, s: float) -> Floats:
        return np.asarray(self._table(mu, s).take(self._cell))

    def summed_beta_part(self, mu: Floats, s: float) -> Floats:
        return np.asarray(self._sum_over_seats @ self._table(mu, s)).reshape(-1, self._cell.shape[2])

    def _table(self, mu: Floats, s: float) -> Floats:
        alpha = (mu * s)[self._seat]
        beta = ((1 - mu) * s)[self._seat]
        disagreeing = self._made - self._agreeing
        return np.asarray(betaln(alpha + self._agreeing, beta + disagreeing) - betaln(alpha, beta))


class PerAgentBDA(AdditiveRule):
    """Bayesian Dialectical Argumentation with one reliability for each seat. A seat below chance is inverted.

    A move points to the truth with probability θ ~ Beta(μs, (1-μ)s), and otherwise to any wrong answer alike. With θ
    integrated out, a seat whose moves agree `a` times with candidate g of K, and disagree `d` times, contributes
    F(g) = B(μs + a, (1-μ)s + d) / B(μs, (1-μ)s) / (K-1)^d, raised to `tau`. Its μ is clip(b + kappa (r - mean r),
    0.05, 0.95), where r is the share of its calibration moves that agreed with the gold. What is tuned is chosen by
    cross-validated Brier score.

    Source: Stan and Napoletano, "Counting Moves, Weighing Voices", arXiv 2610.02005.

    Args:
        b: The reliability μ of an average seat. By default tuned from 0.52 to 0.6, and 0.58 without labels.
        kappa: How far a seat's record moves its μ. By default tuned from 0 to 4, and 0 without labels.
        s: How many moves the prior on θ is worth. By default tuned from 4 to 32, and 16 without labels.
        tau: The power on each seat's evidence, or "tune". Below 1, it tempers the confidence. Default 1.
        prior: A positive weight for each class, before any seat has spoken. By default all are equal.

    Example:
        Seats b and c were always wrong, so their "no" is evidence for "yes".

        >>> from council import Trace, make_aggregator
        >>> trace = Trace.from_votes(["yes", "no"], [{"a": "yes", "b": "no", "c": "no"}])
        >>> rule = make_aggregator("bda-per-agent").fit([trace] * 20, ["yes"] * 20)
        >>> rule.posteriors([trace])[0]["yes"] > 0.99
        True
        >>> {seat: evidence.stance for seat, evidence in rule.evidence(trace).items()}
        {'a': 'trusted', 'b': 'inverted', 'c': 'inverted'}
    """

    name = "bda-per-agent"
    state_type = Coins
    learned_: Coins

    @checked
    def __init__(
        self,
        *,
        b: Share | None = None,
        kappa: Annotated[float, Field(ge=0)] | None = None,
        s: Positive | None = None,
        tau: Positive | Literal["tune"] = 1.0,
        prior: Prior | None = None,
    ) -> None:
        self.prior = prior
        self._taus = TAU_GRID if tau == "tune" else (tau,)
        b_values = B_GRID if b is None else (b,)
        kappa_values = KAPPA_GRID if kappa is None else (kappa,)
        s_values = S_GRID if s is None else (s,)
        self._grid = list(product(b_values, kappa_values, s_values))
        self.learned_ = self.unlearned()

    def unlearned(self) -> Coins:
        b, kappa, s = self._grid[0]
        return Coins(b=b, kappa=kappa, s=s, tau=self._taus[0])

    def learn(self, data: Labelled) -> Coins:
        tally = data.tally
        likelihood = _Likelihood(tally)
        spread = likelihood.spread.sum(axis=1)
        base = self.base_scores(tally)

        def excess(truth: Floats) -> Floats:
            rates = data.hit_rates(tally.agreeing, tally.moves_made, truth)
            return rates if np.isnan(rates).all() else rates - np.nanmean(rates)

        def predict(truth: Floats) -> Iterator[Floats]:
            above = np.nan_to_num(excess(truth))
            for b, kappa, s in self._grid:
                scores = likelihood.summed_beta_part(_mu(b, kappa, above), s) + spread
                for tau in self._taus:
                    yield tally.softmax(tau * scores + base)

        settings = list(product(self._grid, self._taus))
        (b, kappa, s), tau = settings[data.best(len(settings), predict)]
        mu = _mu(b, kappa, excess(data.truth))
        return Coins(b=b, kappa=kappa, s=s, tau=tau, mu=data.by_name(mu))

    def seat_scores(self, tally: Tally) -> Floats:
        coins = self.learned_
        likelihood = _Likelihood(tally)
        mu = tally.by_seat(coins.mu, default=coins.b)
        return coins.tau * (likelihood.beta_part(mu, coins.s) + likelihood.spread)

    def reliability(self, seat: str, trace: Trace) -> float:
        return self.learned_.mu.get(seat, self.learned_.b)


class SharedBDA(PerAgentBDA):
    """Bayesian Dialectical Argumentation with the same prior on every seat's reliability.

    A seat's move points to the truth with probability θ ~ Beta(bs, (1-b)s), and otherwise to any wrong answer alike.
    θ is integrated out, so each repeat of an answer by one seat adds less. This is `bda-per-agent` with kappa 0: it
    can't tell a good seat from a bad one. What is tuned is chosen by cross-validated Brier score.

    Source: Stan and Napoletano, "Counting Moves, Weighing Voices", arXiv 2610.02005.

    Args:
        b: The mean reliability of a seat. By default tuned from 0.52 to 0.6, and 0.58 without labels.
        s: How many moves the prior on θ is worth. By default tuned from 4 to 32, and 16 without labels.
        tau: The power on each seat's evidence, or "tune". Below 1, it tempers the confidence. Default 1.
        prior: A positive weight for each class, before any seat has spoken. By default all are equal.

    Example:
        Two opposite votes cancel, and the third is right 60% of the time.

        >>> from council import Trace, make_aggregator
        >>> trace = Trace.from_votes(["yes", "no"], [{"a": "yes", "b": "yes", "c": "no"}])
        >>> round(make_aggregator("bda-shared", b=0.6).posteriors([trace])[0]["yes"], 2)
        0.6
    """

    name = "bda-shared"

    @checked
    def __init__(
        self,
        *,
        b: Share | None = None,
        s: Positive | None = None,
        tau: Positive | Literal["tune"] = 1.0,
        prior: Prior | None = None,
    ) -> None:
        super().__init__(b=b, kappa=0.0, s=s, tau=tau, prior=prior)


def _mu(b: float, kappa: float, excess: Floats) -> Floats:
    return np.clip(b + kappa * excess, 0.05, 0.95)
