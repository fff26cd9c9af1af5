"""Dawid and Skene (1979): confusion matrices and class frequencies by EM, with no labels."""

from collections import defaultdict

import numpy as np
from pydantic import PositiveInt

from council.aggregators._core.additive import AdditiveRule
from council.aggregators._core.cells import DIAGONAL_PRIOR, Cells, NamedCounts
from council.aggregators._core.tally import Floats, Tally
from council.base.frozen import Frozen
from council.base.settings import checked

# Only keeps logarithms finite: this is maximum likelihood, with its overconfidence.
_TINY = 1e-9
_CONVERGED = 1e-6


class Estimates(Frozen):
    """The confusion counts and class frequencies that EM found."""

    counts: NamedCounts
    frequencies: dict[str, float]


class DawidSkene(AdditiveRule):
    """Learns each seat's confusion matrix, and how common each answer is, without any labels.

    Each endorsement is one observation. Expectation-maximisation (EM) goes back and forth between the likely answers
    and the matrices. It starts from the vote shares, so it believes the majority, and it tends to be overconfident.
    `fit` ignores the golds. Unfitted, it runs EM on the traces that it is asked about.

    Source: Dawid and Skene (1979).

    Args:
        iterations: The most steps of EM, which stops sooner if it converges. Default 100.

    Example:
        Seat c says yes to everything, so its vote tells nothing.

        >>> from council import Trace, make_aggregator
        >>> traces = [Trace.from_votes(["yes", "no"], [{"a": vote, "b": vote, "c": "yes"}]) for vote in ("yes", "no")]
        >>> [round(posterior["yes"], 2) for posterior in make_aggregator("ds-em").posteriors(traces)]
        [1.0, 0.0]
    """

    name = "ds-em"
    calibrates = False
    supervised = False
    state_type = Estimates
    learned_: Estimates | None = None

    @checked
    def __init__(self, *, iterations: PositiveInt = 100) -> None:
        self._iterations = iterations

    def learn_unlabelled(self, tally: Tally) -> Estimates:
        cells = Cells(tally, tally.endorsed)
        times = np.bincount(tally.pattern_of, minlength=tally.shape[0])[:, None]
        belief = tally.shares(tally.endorsed.sum(axis=1))
        for _ in range(self._iterations):
            counts = cells.counts(times * belief)
            frequencies = _frequencies(tally, times * belief)
            before = belief
            belief = tally.softmax(cells.log_likelihood(counts, _TINY).sum(axis=1) + _log_prior(tally, frequencies))
            if np.abs(belief - before).max(initial=0) < _CONVERGED:
                break
        return Estimates(counts=cells.to_names(counts), frequencies=frequencies)

    def seat_scores(self, tally: Tally) -> Floats:
        cells = Cells(tally, tally.endorsed)
        learned = self.learned_ or self.learn_unlabelled(tally)
        return cells.log_likelihood(cells.from_names(learned.counts), _TINY)

    def seat_weights(self, tally: Tally) -> Floats:
        if self.learned_:
            cells = Cells(tally, tally.endorsed)
            return cells.seat_weights(cells.from_names(self.learned_.counts), _TINY)
        # EM on a lone seat finds it always right: once for each gold, which a bare question pools.
        size = int(tally.sizes[0])
        hits = size if tally.options[0].kind.is_open else 1
        odds = (hits + _TINY * DIAGONAL_PRIOR) / (_TINY * (1 - DIAGONAL_PRIOR) / (size - 1))
        return np.full(len(tally.seats), np.log(odds))

    def base_scores(self, tally: Tally) -> Floats:
        learned = self.learned_ or self.learn_unlabelled(tally)
        return _log_prior(tally, learned.frequencies)


def _frequencies(tally: Tally, truth: Floats) -> dict[str, float]:
    found: dict[str, float] = defaultdict(float)
    for options, row in zip(tally.options, tally.by_options(truth).tolist(), strict=True):
        if options.kind.is_open:
            continue
        for name, times in zip(options.classes, row, strict=False):
            found[name] += times
    return dict(found)


def _log_prior(tally: Tally, frequencies: dict[str, float]) -> Floats:
    scores = np.zeros((len(tally.options), tally.shape[2]))
    for row, options in zip(scores, tally.options, strict=True):
        if not options.kind.is_open:
            row[: len(options.labels)] = np.log([frequencies.get(name, 0) + _TINY for name in options.classes])
    return scores[tally.options_of]
