"""Stacked generalisation: a multinomial logistic regression on the seats' counts."""

from collections.abc import Iterator

import numpy as np
from pydantic import Field
from scipy.sparse import csr_array, vstack
from sklearn.linear_model import LogisticRegression

from council.aggregators._core.additive import AdditiveRule, Positive, mean_lead
from council.aggregators._core.labelled import Labelled
from council.aggregators._core.tally import Floats, Ints, Tally
from council.base.errors import InputError
from council.base.frozen import Frozen
from council.base.settings import checked

C_GRID = (1.0, 0.01, 0.1, 10.0)
# Each class gets this much of an example with no moves, so that one that calibration never saw stays possible.
_PHANTOM = 0.25


class Regression(Frozen):
    """The fitted regression.

    `classes` are labels, or "#0", "#1", … for positions where labels don't recur. `weights` is [gold, answer]. An
    answer that a seat never moved on has no weight. For such a seat, `answers` lists the classes that have a column.
    """

    c: float
    classes: list[str]
    intercepts: list[float]
    weights: dict[str, list[list[float]]]
    answers: dict[str, list[int]] = Field(default_factory=dict)

    def columns(self, seat: str) -> tuple[Ints, Floats]:
        """The classes of the answers on which a seat has weights, and those weights [gold, answer]."""
        weights = np.array(self.weights.get(seat, np.zeros((len(self.classes), 0))))
        return np.array(self.answers.get(seat, range(weights.shape[1])), dtype=np.intp), weights


class Stacking(AdditiveRule):
    """A multinomial logistic regression from the seats' moves to the right answer, with an L2 penalty.

    There is one feature for each seat and candidate: its endorsements less its challenges. It must be fitted before
    it can decide.

    Source: a baseline of Stan and Napoletano, "Counting Moves, Weighing Voices", arXiv 2610.02005. The features
    are ours.

    Args:
        c: The inverse of the penalty's strength. By default it is chosen from 0.01, 0.1, 1 and 10, by
            cross-validated Brier score.

    Example:
        Seat b was always wrong, so its vote counts for the other answer.

        >>> from council import Trace, make_aggregator
        >>> yes = Trace.from_votes(["yes", "no"], [{"a": "yes", "b": "no"}])
        >>> no = Trace.from_votes(["yes", "no"], [{"a": "no", "b": "yes"}])
        >>> rule = make_aggregator("stacking", c=1).fit([yes, no] * 10, ["yes", "no"] * 10)
        >>> rule.posteriors([Trace.from_votes(["yes", "no"], [{"b": "no"}])])[0]["yes"] > 0.5
        True
    """

    name = "stacking"
    needs_fit = True
    state_type = Regression
    learned_: Regression | None = None

    @checked
    def __init__(self, *, c: Positive | None = None) -> None:
        self._grid = C_GRID if c is None else (c,)

    def learn(self, data: Labelled) -> Regression:
        tally = data.tally
        classes = sorted({name for options in tally.options for name in options.classes})
        if len(classes) > tally.shape[2]:
            classes = [f"#{position}" for position in range(tally.shape[2])]
        slots = _slots(tally, classes)
        every_feature = _features(tally, slots, len(classes))
        used = np.asarray(every_feature.any(axis=0))
        if not used.any():  # scikit-learn needs one feature.
            used[:, 0] = True
        features = csr_array(every_feature[:, used])
        phantoms = csr_array((len(classes), features.shape[1]))

        def regress(truth: Floats, c: float) -> tuple[Floats, Floats]:
            pattern, gold = np.nonzero(truth)
            rows = vstack([features[pattern], phantoms], format="csr")
            targets = np.concatenate([slots[pattern, gold], np.arange(len(classes))])
            sample_weight = np.concatenate([truth[pattern, gold], np.full(len(classes), _PHANTOM)])
            model = LogisticRegression(C=c, max_iter=1000).fit(rows, targets, sample_weight)
            weights = model.coef_
            intercepts = model.intercept_
            if len(classes) == 2:
                # scikit-learn then gives one row, for the difference between the two classes.
                weights = np.vstack([-weights, weights]) / 2
                intercepts = np.hstack([-intercepts, intercepts]) / 2
            return weights, intercepts

        def predict(truth: Floats) -> Iterator[Floats]:
            for c in self._grid:
                weights, intercepts = regress(truth, c)
                scores = features @ weights.T + intercepts
                yield tally.softmax(np.take_along_axis(scores, slots, axis=1))

        c = self._grid[data.best(len(self._grid), predict)]
        weights, intercepts = regress(data.truth, c)
        by_seat = np.split(weights, np.cumsum(used.sum(axis=1))[:-1], axis=1)
        return Regression(
            c=c,
            classes=classes,
            intercepts=intercepts.tolist(),
            weights={seat: own.tolist() for seat, own in zip(tally.seats, by_seat, strict=True)},
            answers={
                seat: np.flatnonzero(own).tolist() for seat, own in zip(tally.seats, used, strict=True) if not own.all()
            },
        )

    def seat_scores(self, tally: Tally) -> Floats:
        learned = self._fitted()
        slots = _slots(tally, learned.classes)
        features = _features(tally, slots, len(learned.classes))
        scores = np.empty(features.shape)
        for row, seat in enumerate(tally.seats):
            answers, weights = learned.columns(seat)
            scores[:, row] = features[:, row, answers] @ weights.T
        known = slots >= 0
        return np.asarray(np.take_along_axis(scores, slots[:, None, :], axis=2) * known[:, None, :])

    def seat_weights(self, tally: Tally) -> Floats:
        learned = self._fitted()
        slots = _slots(tally, learned.classes)[0]
        offered = np.isin(np.arange(len(learned.classes)), slots)
        diagonal = np.zeros(len(tally.seats))
        total = np.zeros(len(tally.seats))
        for row, seat in enumerate(tally.seats):
            answers, weights = learned.columns(seat)
            columns = np.flatnonzero(offered[answers])
            diagonal[row] = weights[answers[columns], columns].sum()
            total[row] = weights[np.ix_(offered, columns)].sum()
        return mean_lead(diagonal, total, len(slots))

    def base_scores(self, tally: Tally) -> Floats:
        learned = self._fitted()
        # A candidate of no known class has slot -1, and so gets the lowest intercept.
        intercepts = np.array([*learned.intercepts, min(learned.intercepts)])
        return intercepts[_slots(tally, learned.classes)]

    def _fitted(self) -> Regression:
        if self.learned_ is None:
            raise InputError("stacking must be calibrated before it can decide")
        return self.learned_


def _slots(tally: Tally, classes: list[str]) -> Ints:
    """Each candidate's class, or -1, as [pattern, candidate]."""
    number = {name: slot for slot, name in enumerate(classes)}
    slots = np.full((len(tally.options), tally.shape[2]), -1)
    for row, options in zip(slots, tally.options, strict=True):
        for position, name in enumerate(options.classes):
            row[position] = number.get(f"#{position}", number.get(name, -1))
    return slots[tally.options_of]


def _features(tally: Tally, slots: Ints, size: int) -> Floats:
    """Each seat's endorsements less its challenges, as [pattern, seat, class]."""
    features = np.zeros((*tally.shape[:2], size + 1))
    np.put_along_axis(features, slots[:, None, :], tally.endorsed - tally.challenged, axis=2)
    return features[:, :, :size]
