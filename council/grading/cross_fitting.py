"""x"""

import random
import zlib
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache, partial
from itertools import islice
from typing import NamedTuple, TypeVar

from council.aggregators.base import Aggregator, Escalates, fitted
from council.aggregators.drift.history import MOST_EXAMPLES
from council.aggregators.escalation import Escalator
from council.base.errors import InputError
from council.base.notices import Notice
from council.calibration.coverage import FEWEST_LABELS, FitCoverage, why_not_calibrated
from council.calibration.decision import Decision, at_the_base_rate
from council.calibration.fitted_rule import FittedRule, Ruling
from council.calibration.missing_turns import MissingTurns, missing_turns_in, without_turns
from council.calibration.risk import RiskController
from council.calibration.store.fits import Fit
from council.calibration.trace_notices import trace_notices
from council.config.stakes import Stakes
from council.labels.checks import changed_seat, in_one_block, unlike_the_rest
from council.protocols.trace import Trace

_MOST_FOR_AN_UNSUPERVISED_RULE = 20_000
# Each set of silent seats that the labels haven't shown takes a fit of its own.
_MOST_REFITS = 500
_LABELS_IN_A_REFIT = 500
_ROWS_COMPARED = 500
_NO_LABELS = Notice(code="no_fit", message="no row has a gold; label about 30 at random, and run this again")
#: The fold of a row whose group has no label, so that every label may decide it.
UNLABELLED = -1
_FEW_GROUPS = 50

T = TypeVar("T")


class Earlier(NamedTuple):
    """A council's stored fit, and those of its labels that may be added to the table's own."""

    fit: Fit
    labels: Sequence[Trace]


class CrossFit:
    """`trace_at` gives a row's trace with its gold. `answered` are the rows on which any seat moved.

    `prices` is None unless the rule escalates.
    """

    def __init__(
        self,
        unfitted_rule: Aggregator,
        trace_at: Callable[[int], Trace],
        groups: Sequence[str],
        answered: Sequence[int],
        labelled: Sequence[int],
        stakes: Stakes,
        max_error: float | None = None,
        earlier: Earlier | None = None,
        prices: Mapping[str, float] | None = None,
    ) -> None:
        self._prices = prices
        self._unfitted_rule = unfitted_rule
        self._stakes = stakes
        self._max_error = max_error
        self._example = cache(lambda row: _without_calls(trace_at(row)))
        self._folds = Folds(groups, labelled)
        #: About the labels as a whole, and not any one verdict.
        self.table_notices = in_one_block(labelled, answered)
        self._earlier = earlier
        if earlier and (seat := changed_seat(list(map(self._example, labelled)), earlier.labels)):
            self._earlier = None
            message = f"the saved fit is not used: seat {seat} is right more or less often on this table's labels"
            self.table_notices.append(Notice(code="labels_unlike_rows", message=message))
        self._fitted_rule: dict[tuple[int, MissingTurns], FittedRule] = {}
        self._silences_seen: dict[int, _SilencesSeen] = {}
        self._unsupervised = None
        if not unfitted_rule.supervised:
            rows = _some(answered, _MOST_FOR_AN_UNSUPERVISED_RULE)
            self._unsupervised = fitted(unfitted_rule, [_without_calls(trace_at(row)) for row in rows])
        labels = self._labels_for(UNLABELLED)
        known = set(labelled)
        others = _some([row for row in answered if row not in known], _ROWS_COMPARED) if labels else []
        self._unlike = unlike_the_rest(at_the_base_rate(labels, stakes)[:_ROWS_COMPARED], map(trace_at, others))
        whole = self._fitted(UNLABELLED, frozenset())
        #: Reasons to doubt the fit on all the labels.
        self.notices = [Notice(code="weak_fit", message=text) for text in whole.rule.warnings_] if labels else []

    @property
    def fold_of_row(self) -> list[int]:
        return self._folds.of_row

    def escalator(self) -> Escalator:
        """For the rows that have no label."""
        fitted_rule = self._fitted(UNLABELLED, frozenset())
        if fitted_rule.coverage is None or fitted_rule.coverage.gaps:
            return Escalator(everyone="no_fit")
        return fitted_rule.escalator(self._prices or {})

    def rulings(self, traces: Sequence[Trace], fold: int) -> list[Ruling]:
        """For traces of rows in one fold."""
        whole = self._fitted(fold, frozenset())
        places_by_missing_turns: dict[MissingTurns, list[int]] = defaultdict(list)
        for place, trace in enumerate(traces):
            missing_turns = missing_turns_in(trace, whole.coverage.heard) if whole.coverage else frozenset()
            if trace.not_asked and not isinstance(self._unfitted_rule, Escalates):
                missing_turns |= {(voter, None) for voter in set(trace.seats) - set(trace.voters_asked)}
            places_by_missing_turns[missing_turns].append(place)
        rulings: dict[int, Ruling] = {}
        for missing_turns, places in places_by_missing_turns.items():
            is_familiar = not missing_turns or self._silences_seen[fold].include(missing_turns)
            may_refit = (fold, missing_turns) in self._fitted_rule or len(self._fitted_rule) < _MOST_REFITS
            fitted_rule = self._fitted(fold, missing_turns) if may_refit and not is_familiar else whole
            blind = [traces[place].blinded() for place in places]
            for place, trace, posterior in zip(places, blind, fitted_rule.rule.posteriors(blind), strict=True):
                gaps = why_not_calibrated(fitted_rule.rule, fitted_rule.coverage, trace)
                gaps = [_in_a_table(gap) for gap in gaps if gap.code != "seats_missing" or not is_familiar]
                if fold == UNLABELLED:
                    gaps += self._unlike
                notices = [*trace_notices(traces[place]), *self.notices]
                rulings[place] = fitted_rule.ruling(trace, gaps, notices, posterior)
        return [rulings[place] for place in range(len(traces))]

    def _labels_for(self, fold: int) -> list[Trace]:
        own = list(map(self._example, self._folds.labels_for(fold)))
        # Recorded votes don't say what was asked, so any of their golds may be that of a labelled row.
        if self._earlier is None or (self._earlier.fit.openings_only and fold != UNLABELLED):
            return own
        return [*own, *self._earlier.labels]

    def _fitted(self, fold: int, missing_turns: MissingTurns) -> FittedRule:
        if (fold, missing_turns) not in self._fitted_rule:
            labels = self._labels_for(fold)
            if missing_turns:
                labels = without_turns(labels[:_LABELS_IN_A_REFIT], missing_turns)
            rule = self._rule_for(labels) or (
                self._fitted(fold, frozenset()).rule if missing_turns else self._unfitted()
            )
            coverage = FitCoverage(rule, labels, missing_turns, self._earlier.fit if self._earlier else None)
            risk = (
                RiskController(
                    partial(fitted, self._unfitted_rule), labels, self._max_error, self._stakes, self._prices
                )
                if self._max_error
                else None
            )
            has_labels = bool(labels) or fold != UNLABELLED
            self._fitted_rule[fold, missing_turns] = FittedRule(
                Decision(self._stakes, rule, labels), coverage if has_labels else None, risk
            )
            if not missing_turns:
                self._silences_seen[fold] = _SilencesSeen(missing_turns_in(trace, coverage.heard) for trace in labels)
        return self._fitted_rule[fold, missing_turns]

    def _rule_for(self, labels: Sequence[Trace]) -> Aggregator | None:
        if self._unsupervised:
            return self._unsupervised
        return fitted(self._unfitted_rule, labels) if any(trace.moves for trace in labels) else None

    def _unfitted(self) -> Aggregator:
        require_usable_without_labels(self._unfitted_rule)
        return self._unfitted_rule


def require_usable_without_labels(rule: Aggregator) -> None:
    if rule.needs_fit and not rule.fitted_:
        raise InputError(f"{rule.name} can't decide without labels; give about 30 rows a gold, or use the rule `auto`")


class _SilencesSeen:
    """A fit whose own labels often lacked certain turns has learned what the rest are worth without them."""

    def __init__(self, silences: Iterable[MissingTurns]) -> None:
        self._times: Counter[tuple[str, int | None]] = Counter()
        sizes = []
        for missing_turns in silences:
            self._times.update(missing_turns)
            sizes.append(len(missing_turns))
        self._most_at_once = sorted(sizes)[-FEWEST_LABELS] if len(sizes) >= FEWEST_LABELS else 0

    def include(self, missing_turns: MissingTurns) -> bool:
        return len(missing_turns) <= self._most_at_once and all(
            self._times[turn] >= FEWEST_LABELS for turn in missing_turns
        )


def _without_calls(trace: Trace) -> Trace:
    """Thousands of labels are held at once, and their raw replies would only take up memory."""
    return trace.model_copy(update={"calls": ()}) if trace.calls else trace


def _in_a_table(gap: Notice) -> Notice:
    """A live council is advised to calibrate. Here the way out is more golds."""
    if gap.code in ("no_fit", "unknown_origin"):
        return _NO_LABELS
    if gap.code in ("too_few_labels", "seat_not_in_fit", "question_outside_fit"):
        return Notice(code=gap.code, message=f"{gap.message.rpartition('; ')[0]}; label more rows")
    return gap


def _some(rows: Sequence[int], most: int) -> Sequence[int]:
    return rows if len(rows) <= most else random.Random(0).sample(rows, most)


class Folds:
    """Rows that share one of the `groups` are in one fold. The split owes nothing to what the golds say."""

    def __init__(self, groups: Sequence[str], labelled: Sequence[int]) -> None:
        # In an order that is as good as random, and stays when rows are added or sorted.
        self._labelled = sorted(labelled, key=_scrambler(groups))
        in_order = dict.fromkeys(groups[row] for row in self._labelled)
        count = _fold_count(len(in_order))
        fold_of_group = {group: place % count for place, group in enumerate(in_order)}
        self.of_row = [fold_of_group.get(group, UNLABELLED) for group in groups]

    def labels_for(self, fold: int) -> list[int]:
        """The labelled rows that the fit for this fold may see."""
        return list(islice((row for row in self._labelled if self.of_row[row] != fold), MOST_EXAMPLES))


def batches_by_fold(cases: Iterable[tuple[int, T]], size: int) -> Iterator[tuple[int, list[T]]]:
    """Each case is a fold and an item. A batch is of one fold, so that one fit decides it."""
    items_in = defaultdict(list)
    for fold, item in cases:
        items_in[fold].append(item)
    for fold, items in items_in.items():
        for start in range(0, len(items), size):
            yield fold, items[start : start + size]


def _fold_count(groups: int) -> int:
    """Of few labels, a fit should miss few. Of very many, half are already as much as one fit uses."""
    if groups < _FEW_GROUPS:
        return 10
    return 5 if groups < 2 * MOST_EXAMPLES else 2


def _scrambler(groups: Sequence[str]) -> Callable[[int], int]:
    return lambda row: zlib.crc32(groups[row].encode())
