"""BDA with a confusion matrix for each seat (Stan and Napoletano, arXiv 2610.02005)."""

from collections.abc import Iterator
from itertools import product
from typing import Annotated

import numpy as np
from pydantic import Field
from scipy.sparse import csr_array

from council.aggregators.additive import AdditiveRule, Positive, Prior
from council.aggregators.labelled import Labelled
from council.aggregators.tally import Floats, Options, Tally
from council.protocols.labels import label_key
from council.protocols.question import Frozen
from council.protocols.settings import checked
from council.protocols.trace import Trace

DIAGONAL_PRIOR = 0.6
# The first value of each grid is the one used without labels, and the one that wins a tie.
LAMBDA_GRID = (8.0, 64.0, 32.0, 16.0, 4.0, 2.0, 1.0)
TAU_GRID = (0.3, 0.1, 0.15, 0.2, 0.5, 0.7, 1.0)

# A bare question's candidates recur nowhere, so its counts are pooled under a gold that no label can be.
_ANY, _HIT, _MISS = "", "hit", "miss"


class Confusions(Frozen):
    lam: Positive
    tau: Positive
    #: seat -> gold -> endorsed answer -> count
    counts: dict[str, dict[str, dict[str, Annotated[float, Field(ge=0)]]]] = Field(default_factory=dict)


class _Cells:
    """Ties each cell of each candidate set's matrix to a (gold, answer) pair, whose count all the sets share."""

    def __init__(self, tally: Tally) -> None:
        patterns, seats, width = tally.shape
        self._shape = (len(tally.options), seats, width, width)
        pairs: dict[tuple[str, str], int] = {}
        self._pair = np.zeros((len(tally.options), width, width), dtype=np.intp)
        self._share = np.zeros(self._pair.shape)
        self._prior = np.ones(self._pair.shape)
        for number, options in enumerate(tally.options):
            size = len(options.labels)
            square, diagonal = np.s_[number, :size, :size], np.eye(size, dtype=bool)
            self._pair[square] = [[pairs.setdefault(pair, len(pairs)) for pair in row] for row in _pairs(options)]
            self._share[square] = np.where(diagonal | (options.kind != "bare"), 1, 1 / (size - 1))
            self._prior[square] = np.where(diagonal, DIAGONAL_PRIOR, (1 - DIAGONAL_PRIOR) / (size - 1))
        self.pairs = list(pairs)
        pattern, seat, answer = np.nonzero(tally.agreeing)
        columns = (tally.options_of[pattern] * seats + seat) * width + answer
        counts, size = tally.agreeing[pattern, seat, answer], len(tally.options) * seats * width
        self._by_pattern = csr_array((counts, (pattern, columns)), shape=(patterns, size))
        self._by_seat = csr_array((counts, (pattern * seats + seat, columns)), shape=(patterns * seats, size))

    def counts(self, truth: Floats) -> Floats:
        """[seat, pair]"""
        cells = (self._by_pattern.T @ truth).reshape(self._shape).transpose(1, 0, 3, 2)
        totals = [np.bincount(self._pair.ravel(), seat.ravel(), len(self.pairs)) for seat in cells]
        return np.array(totals, dtype=np.float64).reshape(-1, len(self.pairs))

    def rows(self, counts: Floats, lam: float) -> Floats:
        """P(answer | gold) as [seat, candidate set, gold, answer]."""
        seen = counts[:, self._pair] * self._share
        return np.asarray((lam * self._prior + seen) / (lam + seen.sum(axis=3, keepdims=True)))

    def log_likelihood(self, counts: Floats, lam: float, by_seat: bool = False) -> Floats:
        table = np.log(self.rows(counts, lam)).transpose(1, 0, 3, 2).reshape(-1, self._shape[3])
        return np.asarray((self._by_seat if by_seat else self._by_pattern) @ table)


def _pairs(options: Options) -> list[list[tuple[str, str]]]:
    if options.kind == "bare":
        return [[(_ANY, _HIT if gold == said else _MISS) for said in options.labels] for gold in options.labels]
    keys = [label_key(label) for label in options.labels]
    names = keys if len(set(keys)) == len(keys) else options.labels
    return [[(gold, said) for said in names] for gold in names]


class ConfusionBDA(AdditiveRule):
    """Each seat has rows P(answer | gold) = (lam * prior + calibration counts) / (lam + row total).

    An endorsement counts for its answer and a challenge for each rival; F(g) is the product of P(c | g) over those
    counts, raised to `tau`. A question that offers only some of the labels uses only their cells.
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
        cells, base = _Cells(data.tally), self.base_scores(data.tally)

        def predict(truth: Floats) -> Iterator[Floats]:
            counts = cells.counts(truth)
            for lam in self._lams:
                scores = cells.log_likelihood(counts, lam)
                yield from (data.tally.softmax(tau * scores + base) for tau in self._taus)

        settings = list(product(self._lams, self._taus))
        lam, tau = settings[data.best(len(settings), predict)]
        counts = cells.counts(data.truth)
        named: dict[str, dict[str, dict[str, float]]] = {}
        for seat, pair in zip(*np.nonzero(counts), strict=True):
            gold, said = cells.pairs[pair]
            named.setdefault(data.tally.seats[seat], {}).setdefault(gold, {})[said] = float(counts[seat, pair])
        return Confusions(lam=lam, tau=tau, counts=named)

    def seat_scores(self, tally: Tally) -> Floats:
        cells = _Cells(tally)
        scores = cells.log_likelihood(self._counts(tally, cells), self.learned_.lam, by_seat=True)
        return self.learned_.tau * scores.reshape(tally.shape)

    def reliability(self, seat: str, trace: Trace) -> float:
        """The mean of the seat's diagonal."""
        tally = Tally.of([trace])
        cells = _Cells(tally)
        rows = cells.rows(self._counts(tally, cells), self.learned_.lam)
        return float(rows[tally.seats.index(seat), 0].diagonal().mean())

    def cautions(self, trace: Trace) -> list[str]:
        seen = {gold for rows in self.learned_.counts.values() for gold in rows}
        if trace.bare or not seen or any(row[0][0] in seen for row in _pairs(Options(trace.labels, "nominal"))):
            return []
        return ["bda-confusion learns label by label, and calibration saw none of this question's candidates"]

    def _counts(self, tally: Tally, cells: _Cells) -> Floats:
        tables = [self.learned_.counts.get(seat, {}) for seat in tally.seats]
        counts = [[table.get(gold, {}).get(said, 0.0) for gold, said in cells.pairs] for table in tables]
        return np.array(counts).reshape(len(tables), len(cells.pairs))
