"""Confusion matrices for questions whose candidates differ."""

from typing import Annotated, NamedTuple

import numpy as np
from pydantic import Field
from scipy.sparse import coo_array, csr_array

from council.aggregators._core.additive import mean_lead
from council.aggregators._core.tally import Floats, Ints, Tally

DIAGONAL_PRIOR = 0.6
# A bare question's candidates recur nowhere, so its counts are pooled under a gold that no label can be.
_ANY = ""
_HIT = "hit"
_MISS = "miss"

#: seat -> gold -> answer -> count
NamedCounts = dict[str, dict[str, dict[str, Annotated[float, Field(ge=0)]]]]


class Counts(NamedTuple):
    """Sparse confusion counts, since a whole matrix for each seat grows with the square of the labels."""

    #: [seat and class said, gold class], shared by all the candidate sets.
    pairs: coo_array
    #: [seat], pooled over bare questions.
    hits: Floats
    misses: Floats
    # One entry for each pair in each set that offers both of its classes. A matrix is one seat's, for one set.
    matrix: Ints
    gold: Ints
    said: Ints
    times: Floats


class Cells:
    """The seats' confusion matrices for each candidate set. All the sets share a (gold, answer) pair's count."""

    def __init__(self, tally: Tally, observed: Floats) -> None:
        patterns, seats, width = tally.shape
        self._tally = tally
        self._observed = observed
        self._shape = (len(tally.options), seats, width)
        self._bare = np.array([options.kind.is_open for options in tally.options], dtype=bool)
        self._rivals = np.array([len(options.labels) - 1 for options in tally.options])
        self._numbers: dict[str, int] = {}
        # [candidate set, candidate]: its class, or -1 in the padding and in a bare question.
        self._class = np.full((len(tally.options), width), -1)
        for row, options in zip(self._class, tally.options, strict=True):
            if not options.kind.is_open:
                row[: len(options.labels)] = [self._numbers.setdefault(x, len(self._numbers)) for x in options.classes]
        self._classes = max(len(self._numbers), 1)
        offered_in, position = np.nonzero(self._class >= 0)
        # [class, candidate set]: its position there, counted from 1.
        self._places = csr_array(
            (position + 1, (self._class[offered_in, position], offered_in)), shape=(self._classes, len(tally.options))
        )

        pattern, seat, answer = np.nonzero(observed)
        times = observed[pattern, seat, answer]
        columns = (tally.options_of[pattern] * seats + seat) * width + answer
        shape = (patterns * seats, np.prod(self._shape))
        self._by_cell = csr_array((times, (pattern * seats + seat, columns)), shape=shape)
        said = self._class[tally.options_of[pattern], answer]
        named = said >= 0
        rows = (seat * self._classes + said)[named]
        self._by_class = csr_array((times[named], (rows, pattern[named])), shape=(seats * self._classes, patterns))

    def counts(self, truth: Floats) -> Counts:
        classes = self._class[self._tally.options_of]
        pattern, gold = np.nonzero(truth * (classes >= 0))
        golds = csr_array((truth[pattern, gold], (pattern, classes[pattern, gold])), shape=(len(truth), self._classes))
        bare = self._bare[self._tally.options_of]
        right = truth[bare]
        hits = np.einsum("psk,pk->s", self._observed[bare], right)
        misses = np.einsum("psk,pk->s", self._observed[bare], right.sum(axis=1, keepdims=True) - right)
        return self._laid_out((self._by_class @ golds).tocoo(), hits, misses)

    def to_names(self, counts: Counts) -> NamedCounts:
        named: NamedCounts = {}
        seats = self._tally.seats
        names = list(self._numbers)
        pairs = counts.pairs
        for row, gold, times in zip(pairs.row.tolist(), pairs.col.tolist(), pairs.data.tolist(), strict=True):
            seat, said = divmod(row, self._classes)
            named.setdefault(seats[seat], {}).setdefault(names[gold], {})[names[said]] = times
        for outcome, pooled in ((_HIT, counts.hits), (_MISS, counts.misses)):
            for seat in np.flatnonzero(pooled).tolist():
                named.setdefault(seats[seat], {}).setdefault(_ANY, {})[outcome] = float(pooled[seat])
        return named

    def from_names(self, named: NamedCounts) -> Counts:
        numbers = self._numbers
        matrices = [named.get(seat, {}) for seat in self._tally.seats]
        rows = []
        golds = []
        times = []
        for seat, matrix in enumerate(matrices):
            for gold in filter(matrix.__contains__, numbers):
                for said in filter(numbers.__contains__, matrix[gold]):
                    rows.append(seat * self._classes + numbers[said])
                    golds.append(numbers[gold])
                    times.append(matrix[gold][said])
        pairs = coo_array((times, (rows, golds)), shape=(len(matrices) * self._classes, self._classes), dtype=float)
        hits = np.array([matrix.get(_ANY, {}).get(_HIT, 0.0) for matrix in matrices])
        misses = np.array([matrix.get(_ANY, {}).get(_MISS, 0.0) for matrix in matrices])
        return self._laid_out(pairs, hits, misses)

    def log_likelihood(self, counts: Counts, lam: float) -> Floats:
        """The log-likelihood of each seat's answers under each gold, as [pattern, seat, gold]."""
        options_of = self._tally.options_of
        width = self._shape[2]
        right, wrong = self._floors(counts, lam)
        any_answer = np.log(wrong[:, :, None] / self._row_totals(counts, lam))
        scores = self._observed.sum(axis=2, keepdims=True) * any_answer[options_of]
        scores += self._observed * np.log(right / wrong)[options_of, :, None]
        cells = (counts.matrix * width + counts.said, counts.gold)
        lifts = csr_array((self._lifts(counts, lam), cells), shape=(self._by_cell.shape[1], width))
        return np.asarray(scores + (self._by_cell @ lifts).toarray().reshape(scores.shape))

    def seat_weights(self, counts: Counts, lam: float) -> Floats:
        """The mean lead in log-likelihood that one endorsement gives, as [seat], for a tally of one question."""
        right, wrong = self._floors(counts, lam)
        lifts = self._lifts(counts, lam)
        on_diagonal = counts.gold == counts.said
        diagonal = _sums(counts.matrix[on_diagonal], lifts[on_diagonal], self._shape[1])
        total = _sums(counts.matrix, lifts, self._shape[1])
        return np.asarray(np.log(right / wrong)[0] + mean_lead(diagonal, total, self._shape[2]))

    def diagonals(self, counts: Counts, lam: float) -> Floats:
        """P(the right answer | gold) as [candidate set, seat, gold]."""
        right, _ = self._floors(counts, lam)
        seen = self._by_row(counts, np.where(counts.gold == counts.said, counts.times, 0))
        return np.asarray((right[:, :, None] + seen) / self._row_totals(counts, lam))

    def _laid_out(self, pairs: coo_array, hits: Floats, misses: Floats) -> Counts:
        seat, said = np.divmod(pairs.row, self._classes)
        gold = pairs.col
        # A class such as "other" may be in every set, so a pair is looked for where its rarer class is.
        sets_with = np.diff(self._places.indptr)
        found = self._places[np.where(sets_with[said] < sets_with[gold], said, gold)].tocoo()
        said_at = self._positions(said[found.row], found.col)
        gold_at = self._positions(gold[found.row], found.col)
        both = (said_at >= 0) & (gold_at >= 0)
        pair = found.row[both]
        matrix = found.col[both].astype(np.intp) * self._shape[1] + seat[pair]
        return Counts(pairs, hits, misses, matrix, gold_at[both], said_at[both], pairs.data[pair])

    def _positions(self, classes: Ints, sets: Ints) -> Ints:
        """Where each class stands in its set, or -1."""
        if not len(classes):  # scipy would answer with a sparse array.
            return classes
        return np.asarray(self._places[classes, sets] - 1)

    def _floors(self, counts: Counts, lam: float) -> tuple[Floats, Floats]:
        """What a cell holds before its pair's count, on the diagonal and off it, as [candidate set, seat]."""
        bare = self._bare[:, None]
        right = lam * DIAGONAL_PRIOR + np.where(bare, counts.hits, 0)
        # A bare question's pooled misses are spread evenly over its wrong answers.
        wrong = (lam * (1 - DIAGONAL_PRIOR) + np.where(bare, counts.misses, 0)) / self._rivals[:, None]
        return right, wrong

    def _lifts(self, counts: Counts, lam: float) -> Floats:
        """What each count adds to the logarithm of its cell."""
        right, wrong = self._floors(counts, lam)
        floors = np.where(counts.gold == counts.said, right.take(counts.matrix), wrong.take(counts.matrix))
        return np.asarray(np.log1p(counts.times / floors))

    def _row_totals(self, counts: Counts, lam: float) -> Floats:
        pooled = np.where(self._bare[:, None], counts.hits + counts.misses, 0)
        return np.asarray(lam + pooled[:, :, None] + self._by_row(counts, counts.times))

    def _by_row(self, counts: Counts, values: Floats) -> Floats:
        """The sum of `values` over each row of each confusion matrix, as [candidate set, seat, gold]."""
        rows = counts.matrix * self._shape[2] + counts.gold
        return _sums(rows, values, int(np.prod(self._shape))).reshape(self._shape)


def _sums(groups: Ints, values: Floats, size: int) -> Floats:
    return np.bincount(groups, values, size).astype(np.float64)
