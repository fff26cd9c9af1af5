"""Confusion matrices for questions whose candidates differ."""

from typing import Annotated

import numpy as np
from pydantic import Field
from scipy.sparse import csr_array

from council.aggregators._core.tally import Floats, Options, Tally

DIAGONAL_PRIOR = 0.6
# A bare question's candidates recur nowhere, so its counts are pooled under a gold that no label can be.
_ANY = ""
_HIT = "hit"
_MISS = "miss"

#: seat -> gold -> answer -> count
NamedCounts = dict[str, dict[str, dict[str, Annotated[float, Field(ge=0)]]]]


class Cells:
    """Ties each cell of each candidate set's matrix to a (gold, answer) pair, whose count all the sets share."""

    def __init__(self, tally: Tally, observed: Floats) -> None:
        patterns, seats, width = tally.shape
        self._seats = tally.seats
        self._shape = (len(tally.options), seats, width, width)
        pairs: dict[tuple[str, str], int] = {}
        self._pair = np.zeros((len(tally.options), width, width), dtype=np.intp)
        self._share = np.zeros(self._pair.shape)
        self._prior = np.ones(self._pair.shape)
        for number, options in enumerate(tally.options):
            size = len(options.labels)
            square = np.s_[number, :size, :size]
            diagonal = np.eye(size, dtype=bool)
            self._pair[square] = [[pairs.setdefault(pair, len(pairs)) for pair in row] for row in pairs_of(options)]
            # A bare question's pooled misses are spread evenly over its wrong answers.
            self._share[square] = np.where(diagonal, 1, 1 / (size - 1)) if options.kind == "bare" else 1
            self._prior[square] = np.where(diagonal, DIAGONAL_PRIOR, (1 - DIAGONAL_PRIOR) / (size - 1))
        self.pairs = list(pairs)
        pattern, seat, answer = np.nonzero(observed)
        columns = (tally.options_of[pattern] * seats + seat) * width + answer
        counts = observed[pattern, seat, answer]
        size = len(tally.options) * seats * width
        self._by_pattern = csr_array((counts, (pattern, columns)), shape=(patterns, size))
        self._by_seat = csr_array((counts, (pattern * seats + seat, columns)), shape=(patterns * seats, size))

    def counts(self, truth: Floats) -> Floats:
        """[seat, pair]"""
        cells = (self._by_pattern.T @ truth).reshape(self._shape).transpose(1, 0, 3, 2)
        totals = [np.bincount(self._pair.ravel(), seat.ravel(), len(self.pairs)) for seat in cells]
        return np.array(totals, dtype=np.float64).reshape(-1, len(self.pairs))

    def to_names(self, counts: Floats) -> NamedCounts:
        named: NamedCounts = {}
        for seat, pair in zip(*np.nonzero(counts), strict=True):
            gold, said = self.pairs[pair]
            named.setdefault(self._seats[seat], {}).setdefault(gold, {})[said] = float(counts[seat, pair])
        return named

    def from_names(self, named: NamedCounts) -> Floats:
        counts = [
            [named.get(seat, {}).get(gold, {}).get(said, 0.0) for gold, said in self.pairs] for seat in self._seats
        ]
        return np.array(counts).reshape(len(self._seats), len(self.pairs))

    def rows(self, counts: Floats, lam: float) -> Floats:
        """P(answer | gold) as [seat, candidate set, gold, answer]."""
        seen = counts[:, self._pair] * self._share
        return np.asarray((lam * self._prior + seen) / (lam + seen.sum(axis=3, keepdims=True)))

    def log_likelihood(self, counts: Floats, lam: float, by_seat: bool = False) -> Floats:
        table = np.log(self.rows(counts, lam)).transpose(1, 0, 3, 2).reshape(-1, self._shape[3])
        observed = self._by_seat if by_seat else self._by_pattern
        return np.asarray(observed @ table)


def pairs_of(options: Options) -> list[list[tuple[str, str]]]:
    if options.kind == "bare":
        return [[(_ANY, _HIT if gold == said else _MISS) for said in options.labels] for gold in options.labels]
    return [[(gold, said) for said in options.classes] for gold in options.classes]
