"""Labelled traces, ready for fitting, and the inner cross-validation that tunes a rule on them."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from council.aggregators._core.tally import Floats, Ints, Tally
from council.base.forking import cached_property
from council.protocols.trace import Trace

FOLDS = 5
FEW_LABELS = 15


def group_numbers(traces: Sequence[Trace]) -> Ints:
    """One number for each trace, shared by the traces of one `group`."""
    numbers: dict[object, int] = {}
    if all(trace.group is None for trace in traces):
        return np.arange(len(traces))
    keys = (row if trace.group is None else trace.group for row, trace in enumerate(traces))
    return np.array([numbers.setdefault(key, len(numbers)) for key in keys], dtype=np.intp)


def stratified_folds(strata: Ints, groups: Ints, folds: int, seed: int = 0) -> Ints:
    """Deal whole groups to the folds, one stratum after another. Unlike scikit-learn's, a class may be tiny."""
    _, first_row = np.unique(groups, return_index=True)
    order = np.lexsort((np.random.default_rng(seed).random(len(first_row)), strata[first_row]))
    fold_of_group = np.empty(len(order), dtype=np.intp)
    fold_of_group[order] = np.arange(len(order)) % folds
    return fold_of_group[groups]


class Labelled:
    """Traces with their golds and their tally, ready for fitting."""

    def __init__(self, traces: Sequence[Trace], golds: Sequence[object], tally: Tally | None = None) -> None:
        self.traces = traces
        self.tally = tally or Tally.of(traces)
        self.golds = self.tally.gold_positions(traces, golds)
        self.truth = self.tally.truth(self.golds)

    @cached_property
    def held_out(self) -> list[Floats]:
        """The `truth` of each fold; none if there are too few groups to split."""
        fold = stratified_folds(self.golds, group_numbers(self.traces), FOLDS)
        parts = [self.tally.truth(self.golds, fold == number) for number in np.unique(fold)]
        return parts if len(parts) > 1 else []

    def best(self, settings: int, predict: Callable[[Floats], Iterable[Floats]]) -> int:
        """The setting with the least cross-validated multiclass Brier score; the first, if none can be told apart.

        `predict` learns from a `truth`, and yields probabilities [pattern, candidate] for each setting in turn.
        """
        if settings == 1:
            return 0
        loss = np.zeros(settings)
        for test in self.held_out:
            asked = test.sum(axis=1, keepdims=True)
            loss += [np.vdot(chances, asked * chances - 2 * test) for chances in predict(self.truth - test)]
        return int(np.argmin(loss.round(9)))

    def opening_record(self) -> tuple[Floats, Floats]:
        """Each seat's hits and tries at the opening: how often its answer was right, and how often it gave one."""
        hits = np.einsum("psk,pk->s", self.tally.opening, self.truth)
        tries = self.truth.sum(axis=1) @ self.tally.opening.sum(axis=2)
        return hits, tries

    def opening_accuracy(self) -> dict[str, float]:
        """The accuracy of each seat that gave an opening, by Laplace's rule."""
        hits, tries = self.opening_record()
        return self.by_name(np.where(tries > 0, (hits + 1) / (tries + 2), np.nan))

    def hit_rates(self, hits: Floats, tries: Floats, truth: Floats | None = None) -> Floats:
        """Each seat's share of `tries` [pattern, seat] that were `hits` on the right answer; NaN if it never tried."""
        truth = self.truth if truth is None else truth
        total = truth.sum(axis=1) @ tries
        right = np.einsum("psk,pk->s", hits, truth)
        return np.asarray(np.divide(right, total, out=np.full(len(total), np.nan), where=total > 0))

    def by_name(self, values: Floats) -> dict[str, float]:
        """Values by seat name, leaving out the NaN of seats that were never seen to move."""
        return {seat: float(value) for seat, value in zip(self.tally.seats, values, strict=True) if not np.isnan(value)}

    def warnings(self) -> list[str]:
        """Reasons to doubt anything fitted on these labels."""
        tally = self.tally
        count = len(self.golds)
        found = []
        if count < FEW_LABELS:
            found.append(f"the fit rests on only {count} labels; about 25 are advised")
        for seat, moves in zip(tally.seats, tally.moves_made.sum(axis=0), strict=True):
            if not moves:
                found.append(f"seat {seat} made no move in calibration, so its reliability is a guess")
        # The ends of a scale are often rare, and the better item of a pair is often always listed first.
        return found if count and not self.traces[0].task.is_implicit else found + self._missing_classes()

    def _missing_classes(self) -> list[str]:
        tally = self.tally
        count = len(self.golds)
        offered: Counter[str] = Counter()
        right: Counter[str] = Counter()
        for options, row in zip(tally.options, tally.by_options(self.truth), strict=True):
            if not options.kind.is_open:
                offered.update(dict.fromkeys(options.labels, int(row.sum())))
                right.update({label: int(times) for label, times in zip(options.labels, row, strict=False) if times})
        expected = {label for options in tally.options if options.kind.expects_every_class for label in options.labels}
        never = [
            label for label, times in offered.items() if 2 * times > count and label in expected and not right[label]
        ]
        if count > 1 and list(right.values()) == [count]:
            return [f"every calibration label is {next(iter(right))!r}"]
        if never and count > 1:
            return [f"no calibration question has the answer {' or '.join(map(repr, never[:10]))}"]
        return []
