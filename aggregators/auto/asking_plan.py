"""The order in which `auto` asks its seats, and the points at which it stops.

Both come from the labelled games in which every seat was asked. On each, stopping after some seats loses the distance
from their posterior to the whole council's, and going on costs calls. The stops are found from the last seat back.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence

import numpy as np

from council.aggregators._core.tally import Floats
from council.aggregators.auto.by_kind import ModelByKind
from council.aggregators.auto.priors import Constants
from council.aggregators.auto.stopping import FEWEST_GAMES, NEVER, lead, where_asked
from council.aggregators.base import Posterior
from council.aggregators.escalation import openings_of
from council.protocols.labels import label_key
from council.protocols.trace import Trace

# The Brier score that a call to the dearest seat is worth. In a larger council, more calls may follow from it.
_WORTH_OF_A_CALL = 0.043
# Beside the distance: what is lost by giving another answer than the whole council would.
_WEIGHT_OF_A_CHANGED_VERDICT = 0.5
# Even a free call takes time, and a cheap seat is often weaker than a few labels show.
_PRICE_OF_A_FREE_CALL = 0.5
# Each place to stop takes a fit, so a large council has fewer of them.
_STOPS = (1, 2, 3, 4, 5, 6, 7, 8, 10, 12, 16, 24, 36, 54)
_MOST_LABELS = 500
_MOST_MODELS_KEPT = 256


def cost_weighted(posterior: Posterior, costs: Mapping[str, float]) -> Posterior:
    """The posterior weighted by the cost of missing each answer, so that the least costly answer ranks first."""
    if not costs:
        return posterior
    weights = {label: chance * costs.get(label_key(label), 1) for label, chance in posterior.items()}
    total = sum(weights.values())
    return {label: weight / total for label, weight in weights.items()}


class SmallerCouncils:
    """Models for subsets of the seats, each fitted on first need, on the same labels without the other seats."""

    def __init__(self, examples: Sequence[tuple[Trace, str]], constants: Constants) -> None:
        self.traces = [trace for trace, _ in examples[-_MOST_LABELS:]]
        self.golds = [gold for _, gold in examples[-_MOST_LABELS:]]
        self._constants = constants
        self._models: dict[frozenset[str], ModelByKind] = {}

    def of(self, seats: Iterable[str]) -> ModelByKind:
        seats = frozenset(seats)
        model = self._models.get(seats)
        if model is None:
            traces, golds = where_asked(self.traces, self.golds, seats)
            model = ModelByKind(self._constants).fit([openings_of(trace, seats) for trace in traces], golds)
            # Replaced whole, since other threads may be reading it.
            self._models = {**(self._models if len(self._models) < _MOST_MODELS_KEPT else {}), seats: model}
        return model


class AskingPlan:
    """The order in which to ask the seats, and the thresholds at which to stop.

    `opening_model` reads the whole council's openings, and `whole` gives its final posterior. `costs` are by label key.
    """

    def __init__(
        self,
        smaller: SmallerCouncils,
        opening_model: ModelByKind,
        whole: Callable[[Sequence[Trace]], list[Posterior]],
        prices: Mapping[str, float],
        costs: Mapping[str, float],
    ) -> None:
        self.prices_and_costs = (dict(prices), dict(costs))
        self._smaller = smaller
        self._costs = costs
        self._thresholds: dict[tuple[str, ...], dict[int, float]] = {}
        self._games, golds = _whole_games(smaller)
        self.order: tuple[str, ...] = ()
        if len(self._games) < FEWEST_GAMES:
            return
        self._final = self._as_array(whole(self._games))
        model = opening_model.of(self._games[0].task)
        tally = model.tally_of([trace.up_to(1) for trace in self._games])
        self._prices = _relative(prices, tally.seats)
        truth = np.eye(self._final.shape[1])[tally.gold_positions(self._games, golds)]
        scores = model.seat_scores(tally)[tally.pattern_of]
        places = _forward_selection(scores, self._final + truth, np.array(list(self._prices.values())))
        self.order = tuple(tally.seats[place] for place in places)

    def is_enough(self, trace: Trace) -> bool:
        """Whether to stop asking. A seat that was asked and failed is skipped, and the stops are recomputed."""
        spoke = trace.seats_that_moved
        order = tuple(seat for seat in self.order if seat in spoke or seat in trace.not_asked)
        if set(order[: len(spoke)]) != spoke or len(spoke) not in _STOPS:
            return False
        if order not in self._thresholds:
            self._thresholds[order] = self._best_thresholds(order)
        [posterior] = self._smaller.of(spoke).posteriors([trace])
        return lead(cost_weighted(posterior, self._costs)) >= self._thresholds[order].get(len(spoke), NEVER)

    def _best_thresholds(self, order: Sequence[str]) -> dict[int, float]:
        """For each number of seats, the least lead at which to stop."""
        thresholds = {}
        call = _WORTH_OF_A_CALL / np.sqrt(len(self.order))
        rows = np.arange(len(self._games))
        still_to_lose = np.zeros(len(rows))
        for count in reversed(range(1, len(order))):
            still_to_lose = still_to_lose + call * self._prices[order[count]]
            if count not in _STOPS:
                continue
            seats = order[:count]
            so_far = self._as_array(self._smaller.of(seats).posteriors([openings_of(x, seats) for x in self._games]))
            regret = self._final.max(axis=1) - self._final[rows, so_far.argmax(axis=1)]
            lost = ((so_far - self._final) ** 2).sum(axis=1) + _WEIGHT_OF_A_CHANGED_VERDICT * regret
            ranked = np.sort(so_far, axis=1)
            leads = (ranked[:, -1] - ranked[:, -2]).round(9)
            choices = [0.0, *np.unique(leads)[1:], NEVER]
            best = min(choices, key=lambda least: np.where(leads >= least, lost, still_to_lose).sum())
            thresholds[count] = float(best) - 1e-8
            still_to_lose = np.where(leads >= best, lost, still_to_lose)
        return thresholds

    def _as_array(self, posteriors: Sequence[Posterior]) -> Floats:
        array = np.zeros((len(posteriors), max(map(len, posteriors))))
        for row, posterior in zip(array, posteriors, strict=True):
            row[: len(posterior)] = list(cost_weighted(posterior, self._costs).values())
        return array


def _whole_games(smaller: SmallerCouncils) -> tuple[list[Trace], list[str]]:
    """The games of the commonest kind, with their golds. One that went on for being hard is not representative."""

    def kind_of(trace: Trace) -> object:
        return trace.labels if trace.task.is_ordered else trace.kind

    rows = [row for row, x in enumerate(smaller.traces) if x.moves and not x.was_asked_in_turn and not x.bare]
    kinds = Counter(kind_of(smaller.traces[row]) for row in rows)
    rows = [row for row in rows if kinds[kind_of(smaller.traces[row])] > len(rows) / 2]
    return [smaller.traces[row] for row in rows], [smaller.golds[row] for row in rows]


def _relative(prices: Mapping[str, float], seats: Sequence[str]) -> dict[str, float]:
    """Each seat's price, scaled so that the dearest is 1. Unless all are known, they are taken to be equal."""
    known = [prices[seat] for seat in seats if seat in prices]
    if len(known) < len(seats) or not any(known):
        return dict.fromkeys(seats, 1.0)
    return {seat: _PRICE_OF_A_FREE_CALL + (1 - _PRICE_OF_A_FREE_CALL) * prices[seat] / max(known) for seat in seats}


def _forward_selection(scores: Floats, target: Floats, prices: Floats) -> list[int]:
    """Order the seats by forward selection.

    Next is the seat whose `scores` [game, seat, candidate] best explain the residual, for its price.
    """
    scores = scores - scores.mean(axis=2, keepdims=True)
    residual = (target - target.mean(axis=0)).ravel()
    columns = (scores - scores.mean(axis=0)).transpose(0, 2, 1).reshape(len(residual), -1)
    order: list[int] = []
    while len(order) < len(prices):
        gains = (residual @ columns) ** 2 / ((columns**2).sum(axis=0) + 1e-9) / prices
        gains[order] = -1
        order.append(int(gains.round(9).argmax()))
        direction = columns[:, order[-1]] / np.sqrt((columns[:, order[-1]] ** 2).sum() + 1e-9)
        residual = residual - direction * (direction @ residual)
        columns = columns - np.outer(direction, direction @ columns)
    return order
