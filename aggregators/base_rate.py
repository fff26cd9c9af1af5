"""The baseline that ignores the seats, and predicts each class's share of the labels."""

from collections import defaultdict

import numpy as np
from pydantic import Field

from council.aggregators._core.additive import AdditiveRule
from council.aggregators._core.labelled import Labelled
from council.aggregators._core.tally import Floats, Tally
from council.base.frozen import Frozen
from council.protocols.labels import label_key


class ClassCounts(Frozen):
    golds: dict[str, float] = Field(default_factory=dict)


class BaseRate(AdditiveRule):
    """Ignores the seats, and gives each candidate its share of the labels. A rule that can't beat it is of no use.

    One more label is spread evenly over the candidates, so that none is ruled out. The two items of a pair share
    their labels, since which is listed first says nothing. It has no settings.

    Source: the climatological forecast of Brier, "Verification of forecasts expressed in terms of probability", 1950.

    Example:
        >>> from council import Trace, make_aggregator
        >>> trace = Trace.from_votes(["pass", "fail"], [{"a": "fail"}])
        >>> rule = make_aggregator("base-rate").fit([trace] * 9, ["pass"] * 7 + ["fail"] * 2)
        >>> round(rule.posteriors([trace])[0]["pass"], 2)
        0.75
    """

    name = "base-rate"
    state_type = ClassCounts
    learned_: ClassCounts | None = None

    def learn(self, data: Labelled) -> ClassCounts:
        golds: dict[str, float] = defaultdict(float)
        for trace, gold in zip(data.traces, data.golds.tolist(), strict=True):
            for name, share in trace.task.class_shares(trace.labels[gold]).items():
                golds[name] += share
        return ClassCounts(golds=golds)

    def seat_scores(self, tally: Tally) -> Floats:
        return np.zeros(tally.shape)

    def base_scores(self, tally: Tally) -> Floats:
        golds = self.learned_.golds if self.learned_ else {}
        scores = np.zeros((len(tally.options), tally.shape[2]))
        for row, options in zip(scores, tally.options, strict=True):
            counts = np.array([golds.get(label_key(label), 0) for label in options.labels])
            row[: len(counts)] = np.log(counts + 1 / len(counts))
        return scores[tally.options_of]
