"""Deciding a table by its own labels, so that no row is decided by a fit that saw its gold."""

import random
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache, partial
from typing import NamedTuple

from council.aggregators.base import Aggregator, Escalates, fitted
from council.aggregators.escalation import Escalator
from council.base.errors import InputError
from council.base.notices import Notice
from council.calibration.coverage import FEWEST_LABELS, FitCoverage
from council.calibration.decision import Decision, at_the_base_rate
from council.calibration.folds import UNLABELLED, Folds
from council.calibration.in_force import InForce, Ruling
from council.calibration.invariant import why_not_calibrated
from council.calibration.label_checks import changed_seat, in_one_block, unlike_the_rest
from council.calibration.risk import RiskController
from council.calibration.silence import Silence, silence_in, silenced
from council.calibration.trace_notices import trace_notices
from council.config.stakes import Stakes
from council.files.fits import Fit
from council.protocols.trace import Trace

_MOST_FOR_AN_UNSUPERVISED_RULE = 20_000
# Each set of silent seats that the labels haven't shown takes a fit of its own.
_MOST_REFITS = 500
_LABELS_IN_A_REFIT = 500
_ROWS_COMPARED = 500
_NO_LABELS = Notice(code="no_fit", message="no row has a gold; label about 30 at random, and run this again")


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
        blank: Aggregator,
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
        self._blank = blank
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
        self._in_force: dict[tuple[int, Silence], InForce] = {}
        self._silences_seen: dict[int, _SilencesSeen] = {}
        self._unsupervised = None
        if not blank.supervised:
            rows = _some(answered, _MOST_FOR_AN_UNSUPERVISED_RULE)
            self._unsupervised = fitted(blank, [_without_calls(trace_at(row)) for row in rows])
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
        in_force = self._fitted(UNLABELLED, frozenset())
        if in_force.coverage is None or in_force.coverage.gaps:
            return Escalator(everyone="no_fit")
        return in_force.escalator(self._prices or {})

    def rulings(self, traces: Sequence[Trace], fold: int) -> list[Ruling]:
        """For traces of rows in one fold."""
        whole = self._fitted(fold, frozenset())
        places_by_silence: dict[Silence, list[int]] = defaultdict(list)
        for place, trace in enumerate(traces):
            silence = silence_in(trace, whole.coverage.heard) if whole.coverage else frozenset()
            if trace.not_asked and not isinstance(self._blank, Escalates):
                silence |= {(voter, None) for voter in set(trace.seats) - set(trace.voters_asked)}
            places_by_silence[silence].append(place)
        rulings: dict[int, Ruling] = {}
        for silence, places in places_by_silence.items():
            is_familiar = not silence or self._silences_seen[fold].include(silence)
            may_refit = (fold, silence) in self._in_force or len(self._in_force) < _MOST_REFITS
            in_force = self._fitted(fold, silence) if may_refit and not is_familiar else whole
            blind = [traces[place].blinded() for place in places]
            for place, trace, posterior in zip(places, blind, in_force.rule.posteriors(blind), strict=True):
                gaps = why_not_calibrated(in_force.rule, in_force.coverage, trace)
                gaps = [_in_a_table(gap) for gap in gaps if gap.code != "seats_missing" or not is_familiar]
                if fold == UNLABELLED:
                    gaps += self._unlike
                notices = [*trace_notices(traces[place]), *self.notices]
                rulings[place] = in_force.ruling(trace, gaps, notices, posterior)
        return [rulings[place] for place in range(len(traces))]

    def _labels_for(self, fold: int) -> list[Trace]:
        own = list(map(self._example, self._folds.labels_for(fold)))
        # Recorded votes don't say what was asked, so any of their golds may be that of a labelled row.
        if self._earlier is None or (self._earlier.fit.openings_only and fold != UNLABELLED):
            return own
        return [*own, *self._earlier.labels]

    def _fitted(self, fold: int, silence: Silence) -> InForce:
        if (fold, silence) not in self._in_force:
            labels = self._labels_for(fold)
            if silence:
                labels = silenced(labels[:_LABELS_IN_A_REFIT], silence)
            rule = self._rule_for(labels) or (self._fitted(fold, frozenset()).rule if silence else self._unfitted())
            coverage = FitCoverage(rule, labels, silence, self._earlier.fit if self._earlier else None)
            risk = (
                RiskController(partial(fitted, self._blank), labels, self._max_error, self._stakes, self._prices)
                if self._max_error
                else None
            )
            has_labels = bool(labels) or fold != UNLABELLED
            self._in_force[fold, silence] = InForce(
                Decision(self._stakes, rule, labels), coverage if has_labels else None, risk
            )
            if not silence:
                self._silences_seen[fold] = _SilencesSeen(silence_in(trace, coverage.heard) for trace in labels)
        return self._in_force[fold, silence]

    def _rule_for(self, labels: Sequence[Trace]) -> Aggregator | None:
        if self._unsupervised:
            return self._unsupervised
        return fitted(self._blank, labels) if any(trace.moves for trace in labels) else None

    def _unfitted(self) -> Aggregator:
        require_usable_without_labels(self._blank)
        return self._blank


def require_usable_without_labels(rule: Aggregator) -> None:
    if rule.needs_fit and not rule.fitted_:
        raise InputError(f"{rule.name} can't decide without labels; give about 30 rows a gold, or use the rule `auto`")


class _SilencesSeen:
    """A fit whose own labels often lacked certain turns has learned what the rest are worth without them."""

    def __init__(self, silences: Iterable[Silence]) -> None:
        self._times: Counter[tuple[str, int | None]] = Counter()
        sizes = []
        for silence in silences:
            self._times.update(silence)
            sizes.append(len(silence))
        self._most_at_once = sorted(sizes)[-FEWEST_LABELS] if len(sizes) >= FEWEST_LABELS else 0

    def include(self, silence: Silence) -> bool:
        return len(silence) <= self._most_at_once and all(self._times[turn] >= FEWEST_LABELS for turn in silence)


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
