"""Scoring councils made of some of the seats, and searching for those that are worth their price."""

from collections.abc import Iterable, Mapping, Sequence
from statistics import fmean
from typing import NamedTuple

import numpy as np

from council.aggregators.escalation import openings_of
from council.aggregators.registry import DEFAULT, make_aggregator
from council.config.stakes import Stakes
from council.protocols.trace import RECORDS, Trace
from council.studies.arms import Arm, Predictor
from council.studies.metrics import Scores
from council.studies.splits import Split

# Of very many seats, only those that do best alone, or best for their price, are tried together.
_MOST_SEATS_TRIED = 8
_MOST_SEATS_GROWN = 8
# A smaller gain in Brier score is mostly chance, and would only crowd the frontier.
_LEAST_GAIN = 0.005


class Subset(NamedTuple):
    """A subset of the seats, and whether they are asked one at a time."""

    seats: tuple[str, ...]
    escalate: bool = False


class SubsetScore(NamedTuple):
    """A subset's scores on each split. `asked` is the share of questions on which each seat was asked."""

    scores: list[Scores]
    asked: dict[str, float]

    @classmethod
    def joined(cls, parts: Sequence["SubsetScore"]) -> "SubsetScore":
        """Several criteria's scores as one, a draw at a time."""
        sizes = np.array([len(part.scores[0].right) for part in parts])
        shares = sizes / sizes.sum()
        asked = {seat: float(shares @ [part.asked[seat] for part in parts]) for seat in parts[0].asked}
        return cls([Scores.joined(draw) for draw in zip(*(part.scores for part in parts), strict=True)], asked)

    @property
    def brier(self) -> float:
        return float(Scores.joined(self.scores).brier.mean())

    def cost(self, prices: Mapping[str, float]) -> float:
        return sum(prices[seat] * share for seat, share in self.asked.items())


class SubsetScorer:
    """Scores subsets' openings under the default rule, on the same splits. `prices` has every seat, in one unit."""

    def __init__(
        self, traces: Sequence[Trace], splits: Sequence[Split], prices: Mapping[str, float], stakes: Stakes
    ) -> None:
        rows = np.unique(np.concatenate([part for split in splits for part in (split.train, split.test)]))
        self._traces = [traces[row].model_copy(update={"calls": ()}) for row in rows]
        self._splits = [Split(np.searchsorted(rows, x.train), np.searchsorted(rows, x.test), x.draw) for x in splits]
        self._prices = prices
        self._stakes = stakes

    def score(self, subset: Subset) -> SubsetScore:
        arm = Arm(DEFAULT, make_aggregator(DEFAULT, escalate=subset.escalate))
        predictor = Predictor(arm, self._narrowed(subset.seats), prices=self._prices, stakes=self._stakes)
        scores = list(map(predictor.score, self._splits))
        games = predictor.games()
        asked = {seat: fmean(seat not in heard.not_asked for _, heard in games) for seat in subset.seats}
        return SubsetScore(scores, asked)

    def _narrowed(self, seats: Sequence[str]) -> list[Trace]:
        """These seats' openings. Rows with the same votes share their parts, which a rule then reads only once."""
        shared: dict[object, dict[str, object]] = {}
        narrowed = []
        for trace in self._traces:
            voters = trace.task.voters(seats)
            said = ((move.seat, move.answer) for move in trace.moves if move.round == 0 and move.seat in voters)
            failed = (failure for failure in trace.failures if failure.round == 0 and failure.seat in voters)
            key = (trace.labels, type(trace.candidates), trace.seats, *said, *failed)
            if key not in shared:
                own = openings_of(trace, seats)
                shared[key] = {name: getattr(own, name) for name in (*RECORDS, "seats", "rounds", "escalation")}
            narrowed.append(trace.model_copy(update=shared[key]))
        return narrowed


class PooledScorer:
    """Subsets' scores on all the `criteria` together. A table that has none is one `SubsetScorer`."""

    def __init__(self, criteria: Sequence[SubsetScorer], prices: Mapping[str, float]) -> None:
        self._criteria = criteria
        self.prices = prices
        self.done: dict[Subset, SubsetScore] = {}

    def __getitem__(self, subset: Subset) -> SubsetScore:
        if subset not in self.done:
            self.done[subset] = SubsetScore.joined([own.score(subset) for own in self._criteria])
        return self.done[subset]

    def cost(self, subset: Subset) -> float:
        return self[subset].cost(self.prices)

    def frontier(self, subsets: Iterable[Subset]) -> list[Subset]:
        """The subsets that are better than every cheaper one."""
        found: list[Subset] = []
        for subset in sorted(subsets, key=lambda x: (round(self.cost(x), 12), self[x].brier)):
            if not found or self[subset].brier < self[found[-1]].brier - _LEAST_GAIN:
                found.append(subset)
        return found


def search(scorer: PooledScorer) -> list[Subset]:
    """The frontiers without escalation and with it. Councils are grown by the best seat, and by the best buy."""
    prices = scorer.prices
    everyone = Subset(tuple(prices))
    alone = {seat: Subset((seat,)) for seat in prices}
    best_alone = sorted(prices, key=lambda seat: scorer[alone[seat]].brier)[:_MOST_SEATS_TRIED]
    best_buys = [subset.seats[0] for subset in scorer.frontier(alone.values())]
    pool = list(dict.fromkeys([*best_alone, *best_buys, *sorted(prices, key=prices.__getitem__)[:4]]))
    pool = list(prices) if len(prices) <= 2 * _MOST_SEATS_TRIED else pool
    _grow(scorer, alone[best_alone[0]], pool, by_price=False)
    _grow(scorer, alone[best_buys[len(best_buys) // 2]], pool, by_price=True)
    plain = scorer.frontier([*scorer.done, everyone])
    # Escalation makes a larger council cheap, so the whole one is tried though it may be no better.
    in_turn = {Subset(x.seats, escalate=True) for x in (*plain, everyone) if len(x.seats) > 1}
    saving = [subset for subset in sorted(in_turn) if min(scorer[subset].asked.values()) < 1]
    return [*plain, *scorer.frontier(saving)]


def _grow(scorer: PooledScorer, subset: Subset, pool: Sequence[str], by_price: bool) -> None:
    """Add one seat at a time, for as long as that lowers the Brier score."""
    least_price = 0.01 * fmean(scorer.prices.values()) or 1
    while len(subset.seats) < min(len(pool), _MOST_SEATS_GROWN):
        gains = {}
        for seat in pool:
            if seat not in subset.seats:
                larger = Subset(tuple(x for x in scorer.prices if x == seat or x in subset.seats))
                price = max(scorer.prices[seat], least_price) if by_price else 1
                gains[larger] = (scorer[subset].brier - scorer[larger].brier) / price
        subset = max(gains, key=gains.__getitem__)
        if gains[subset] <= 0 and len(subset.seats) > 2:
            return
