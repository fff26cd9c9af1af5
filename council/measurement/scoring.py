"""Some labelled rows, and how well the answers of a council, a seat or a rater agree with them."""

import zlib
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import combinations, permutations

import numpy as np

from council.aggregators._core.tally import Floats
from council.base.cells import numbered
from council.labels.design import Partition, SampleDesign
from council.measurement.agreement_results import (
    MARGIN,
    AsARater,
    ClassFigures,
    Comparison,
    Estimate,
    Figures,
    Finding,
    Slice,
)
from council.measurement.rates import members_of
from council.measurement.resampling import Matches, Resampler, estimate
from council.protocols.labels import label_key
from council.protocols.openings import first_answers
from council.protocols.ratings import consensus
from council.protocols.rows import Rows
from council.protocols.tasks.task import Task

# The chance that any slice is flagged when none errs more: one tail of a 95% interval.
_FALSE_ALARMS = 0.025
_FEWEST_FOR_A_FINDING = 20
_BY_CHANCE = 0.001
#: For each labelled row, an answer; or an empty text if there is none.
Answers = Mapping[int, str]


class Scoring:
    """Scores any answers against the labels among `some` rows.

    The labels are weighted only if they lean to some strata more than chance explains.
    """

    def __init__(self, rows: Rows, some: Iterable[int], by: Sequence[Partition]) -> None:
        self._rows = rows
        self._by = by
        contents = rows.contents
        some = set(some)
        #: The labelled rows less their repeats, in an order that is as good as random.
        self.labels = sorted(
            rows.without_repeats(sorted(some)), key=lambda x: (zlib.crc32(contents[x].encode()), contents[x])
        )
        self._place_of = {row: place for place, row in enumerate(self.labels)}
        is_labelled = np.isin(np.arange(len(rows)), list(some))
        self.design = design = replace(SampleDesign.of(rows, by), is_labelled=is_labelled)
        weights = np.ones(len(rows))
        weights[is_labelled] = 1 if design.is_even else design.weights
        task = rows.task
        self._classes = () if task.is_open else task.labels
        self._numbers = {label: number for number, label in enumerate(self._classes)}
        self.levels = task.values()
        clusters = np.array(numbered(design.clusters[self.labels].tolist())[1], np.intp)
        self.clusters = len(set(clusters))
        values = list(self.levels.values()) if self.levels else None
        self._resampler = Resampler(clusters, weights[self.labels], values)
        shared = {row: golds for row in self.labels if len(golds := rows.ratings.get(row, {})) > 1}
        #: The raters who were asked only where the others were split. Their rows would count several times over.
        self.settlers = _settlers(list(shared.values()), task)
        self._ratings = {
            row: {rater: rows.label_of(row, golds[rater]) for rater in sorted(golds) if rater not in self.settlers}
            for row, golds in shared.items()
        }
        #: The other raters who share a row.
        self.raters = sorted({rater for golds in self._ratings.values() if len(golds) > 1 for rater in golds})

    def matches(self, answers: Answers) -> Matches:
        return self._with_golds({row: [answer] for row, answer in answers.items() if answer})

    def accuracy(self, matches: Matches) -> Estimate:
        return estimate(self._resampler.share(matches, matches.is_right))

    def figures(self, matches: Matches) -> Figures:
        share = self._resampler.share
        classes, confusion, shares = {}, {}, {}
        for number, label in enumerate(self._classes):
            golds = matches.where(matches.gold == number)
            precision = self.accuracy(matches.where(matches.answer == number))
            classes[label] = ClassFigures(precision=precision, recall=self.accuracy(golds), golds=golds.part.sum())
            counts = np.bincount(golds.answer, golds.part, len(self._classes)).tolist()
            confusion[label] = dict(zip(self._classes, counts, strict=False))
            shares[label] = {
                x: estimate(share(golds, golds.answer == self._numbers[x])) for x, n in confusion[label].items() if n
            }
        answered = len(set(matches.label))
        return Figures(
            labels=answered,
            unanswered=len(self.labels) - answered,
            accuracy=self.accuracy(matches),
            kappa=estimate(self._resampler.kappa(matches)),
            classes=classes,
            confusion=confusion,
            confusion_shares=shares,
        )

    def seats(self) -> dict[str, Figures]:
        votes: dict[str, dict[int, list[str]]] = defaultdict(dict)
        for row in self.labels if self._rows.games else ():
            game = self._rows.game(row)
            for voter, answer in first_answers(game).items() if game.moves else ():
                own = votes[game.task.seat_of(voter)]
                if answer:
                    own.setdefault(row, []).append(answer)
        return {seat: self.figures(self._with_golds(own)) for seat, own in votes.items()}

    def slices(self, matches: Matches) -> list[Slice]:
        """Each slice is tested against the other rows, with Bonferroni's correction for their number."""
        parts = [
            (partition.column, str(value), np.isin(self.labels, its_rows)[matches.label])
            for partition in self._by
            for value, its_rows in members_of([partition]).items()
        ]
        tested = sum(is_in.any() for *_, is_in in parts)
        slices = []
        for column, value, is_in in parts:
            own, rest = matches.where(is_in), matches.where(~is_in)
            gap = self._resampler.share(own, own.is_right) - self._resampler.share(rest, rest.is_right, opposed=True)
            errs_more = bool(gap[0] < 0 and (gap[1:] >= 0).mean() < _FALSE_ALARMS / tested)
            labels, accuracy = len(set(own.label)), self.accuracy(own)
            slices.append(Slice(column=column, value=value, labels=labels, accuracy=accuracy, errs_more=errs_more))
        return sorted(slices, key=lambda x: (x.column, not x.labels, x.accuracy.value, x.value))

    def compared(self, own: Answers, other: Answers, lists_rows: bool) -> Comparison:
        both = [row for row in self.labels if own[row] and other.get(row)]
        new, old = (self.matches({row: answers[row] for row in both}) for answers in (own, other))
        now, then = (np.bincount(x.label, x.part * x.is_right, len(self.labels)) for x in (new, old))
        fixed, broken = (
            [self._rows.ids[row] for row in self._rows.in_fixed_order(np.array(self.labels, np.intp)[kind].tolist())]
            for kind in (now > then, now < then)
        )
        share, kappa = self._resampler.share, self._resampler.kappa
        return Comparison(
            labels=len(both),
            accuracy=estimate(share(new, new.is_right) - share(old, old.is_right, opposed=True)),
            kappa=estimate(kappa(new) - kappa(old, opposed=True)),
            other_accuracy=self.accuracy(old),
            other_kappa=estimate(kappa(old)),
            fixed=len(fixed),
            broken=len(broken),
            fixed_ids=fixed if lists_rows else [],
            broken_ids=broken if lists_rows else [],
        )

    def between_raters(self) -> Estimate:
        """Cohen's kappa of two raters. Of more it is Fleiss's (1971), to which it is no matter who comes first."""
        pairs = self._pairs_of_raters(combinations if len(self.raters) == 2 else permutations)
        entries = ((place, self._number(one), self._number(other), 1.0) for _, place, _, one, other in pairs)
        return estimate(self._resampler.kappa(Matches.of(entries)))

    def as_a_rater(self, without: Mapping[str, Answers]) -> tuple[AsARater, dict[str, AsARater]]:
        """The council in each other rater's place: overall, and for each rater. It has its verdicts `without` each."""
        of_raters: dict[str, list[tuple[int, int, int, int]]] = {rater: [] for rater in without}
        for row, place, rater, gold, other in self._pairs_of_raters(permutations):
            if verdict := without[rater][row]:
                of_raters[rater].append((place, self._number(gold), self._number(verdict), self._number(other)))
        overall = self._as_a_rater([entry for entries in of_raters.values() for entry in entries])
        return overall, {rater: self._as_a_rater(entries) for rater, entries in of_raters.items()}

    def _as_a_rater(self, entries: Sequence[tuple[int, int, int, int]]) -> AsARater:
        council = Matches.of((place, gold, verdict, 1) for place, gold, verdict, _ in entries)
        raters = Matches.of((place, gold, other, 1) for place, gold, _, other in entries)
        ours, theirs = self._resampler.kappa(council), self._resampler.kappa(raters, opposed=True)
        rows = len(set(council.label))
        return AsARater(
            rows=rows,
            council=estimate(ours),
            other_raters=estimate(theirs),
            difference=estimate(ours - theirs),
            finding=_finding(ours - theirs) if rows >= _FEWEST_FOR_A_FINDING else "can't tell",
        )

    def _pairs_of_raters(
        self, pairs: Callable[[list[str], int], Iterable[tuple[str, ...]]]
    ) -> Iterator[tuple[int, int, str, str, str]]:
        """For two raters of one row: the row, its place among the labels, the first rater, and their two golds."""
        for row, golds in self._ratings.items():
            for one, other in pairs(list(golds), 2):
                yield row, self._place_of[row], one, golds[one], golds[other]

    def _with_golds(self, answers: Mapping[int, Sequence[str]]) -> Matches:
        return Matches.of(
            (self._place_of[row], self._number(gold), self._number(answer), part / len(given))
            for row, given in answers.items()
            for gold, part in self._rows.gold_shares(row).items()
            for answer in given
        )

    def _number(self, label: str) -> int:
        return self._numbers.setdefault(label if self._classes else label_key(label), len(self._numbers))


def _settlers(ratings: Sequence[Mapping[str, str]], task: Task) -> list[str]:
    """The raters on all of whose rows those who labelled more are split, too often for it to be chance."""
    counts = Counter(rater for golds in ratings for rater in golds)

    def is_split(golds: Mapping[str, str], rater: str) -> bool:
        others = [gold for other, gold in golds.items() if counts[other] > counts[rater]]
        return len(others) > 1 and len(consensus(others, task)) > 1

    unlike = {rater for golds in ratings for rater in golds if not is_split(golds, rater)}
    usual = {rater: np.mean([is_split(golds, rater) for golds in ratings]) for rater in counts.keys() - unlike}
    return sorted(rater for rater, share in usual.items() if share ** counts[rater] < _BY_CHANCE)


def _finding(difference: Floats) -> Finding:
    low, high = estimate(difference).interval or (-1, 1)
    return "better" if low > 0 else "worse" if high < 0 else "as well" if low > -MARGIN else "can't tell"
