"""The one function from rows and their games to verdicts. No row is decided by a fit that saw its gold."""

import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import groupby, islice
from typing import NamedTuple

import numpy as np

from council.aggregators._core.tally import Ints, Mask, typed_part
from council.aggregators.base import Aggregator, columns_read, fitted
from council.aggregators.drift.history import MOST_EXAMPLES
from council.base.cells import cell_text, numbered
from council.base.forking import cached_property
from council.base.notices import Notice, notice_of, of_criteria
from council.base.progress import progress_bar
from council.calibration.coverage import FEWEST_LABELS
from council.calibration.decision import Explained, at_the_base_rate
from council.calibration.fitted_rule import DecisionPolicy, Ruling
from council.calibration.store.fits import Fit
from council.calibration.verdict import Verdict, new_verdict_id, no_verdict
from council.files.tables.spool import Spool
from council.grading.by_columns import confidence_off_by_group
from council.grading.detached import DetachedVerdict
from council.grading.table_fit import TableFit
from council.labels.checks import changed_seat, in_one_block, picked_by_answer, unlike_the_rest, unlike_the_votes
from council.labels.design import SampleDesign
from council.protocols.rows import Rows
from council.protocols.trace import Trace

#: The fold of a row whose cluster has no label, so that every label may decide it.
UNLABELLED = -1
_FEW_CLUSTERS = 50
_MOST_FOR_AN_UNSUPERVISED_RULE = 20_000
_ROWS_COMPARED = 500
# A rule's arrays have a cell for each seat and candidate of each trace in a batch.
_CELLS_AT_ONCE = 2_000_000
_TRACES_AT_ONCE = 500
_EXPLANATIONS_KEPT = 2000

#: A row's verdict, or a ruling that can be explained as one. A row that failed has an empty `answer`.
RowOutcome = Verdict | Ruling | DetachedVerdict


@dataclass(frozen=True)
class Graded:
    """Rows with their verdicts. Row `n` has `outcomes[outcome_of[n]]`, which other rows may share.

    `notices` are about the labels as a whole, and `unfair_labels` say why they may not stand for the other rows.
    """

    rows: Rows
    outcomes: list[RowOutcome] | Spool[RowOutcome]
    outcome_of: Sequence[int]
    notices: Sequence[Notice] = ()
    unfair_labels: Sequence[Notice] = ()
    used_saved_labels: bool = False
    run_id: str = field(default_factory=new_verdict_id)

    def outcome(self, row: int) -> RowOutcome:
        return self.outcomes[self.outcome_of[row]]

    def within(self, some: Sequence[int]) -> "Graded":
        """Some of the rows, with their verdicts."""
        return replace(self, rows=self.rows.within(some), outcome_of=list(map(self.outcome_of.__getitem__, some)))

    def verdict(self, row: int) -> Verdict:
        outcome = self.outcome(row)
        trace = self.rows.trace(row)
        if isinstance(outcome, Ruling):
            return outcome.verdict(f"{self.run_id}-{row}", trace)
        if isinstance(outcome, DetachedVerdict):
            return outcome.with_trace(trace)
        return outcome.model_copy(update={"trace": trace})


class SavedLabels(NamedTuple):
    """A council's stored fit, and those of its labels that may be added to a table's own."""

    fit: Fit
    labels: Sequence[Trace]


def grade(
    rows: Rows, policy: DecisionPolicy, saved: SavedLabels | None = None, on_disk: bool = False, progress: bool = False
) -> Graded:
    """A verdict for every row. With `on_disk`, each is explained at once and kept in a temporary file."""
    if rows.criteria:
        return _a_criterion_at_a_time(rows, policy, saved)
    cross_fit = CrossFit(rows, policy, saved)
    first_rows, outcome_of = shared_verdicts(rows, policy.rule, cross_fit.standing_of_row)
    outcomes: list[RowOutcome] | Spool[RowOutcome] = Spool() if on_disk else []
    # A row's own trace takes longer to make than its game, which is all that most rules read.
    needs_the_row = on_disk or policy.rule.reads_columns or not policy.rule.reads_votes_alone
    trace_at = rows.trace if needs_the_row else rows.game
    with progress_bar("deciding", len(first_rows), progress) as advance:
        for _, its_rows in groupby(first_rows, key=cross_fit.standing_of_row.__getitem__):
            explanations: dict[object, Explained] = {}
            for batch in _batches((row, trace_at(row)) for row in its_rows):
                rulings = iter(
                    cross_fit.rulings([trace for row, trace in batch if row not in rows.failed], batch[0][0])
                )
                for row, trace in batch:
                    outcome: Verdict | Ruling
                    if row in rows.failed:
                        outcome = no_verdict(trace, policy.rule.name, rows.failed[row])
                    else:
                        outcome = next(rulings)
                    outcomes.append(_detached(outcome, trace, explanations) if on_disk else outcome)
                    if progress:
                        advance("")
    off = confidence_off_by_group(rows, cross_fit.labelled, lambda row: outcomes[outcome_of[row]], policy)
    notices = [*cross_fit.notices, *off]
    return Graded(rows, outcomes, outcome_of, notices, cross_fit.unfair_labels, cross_fit.uses_saved_labels)


def _a_criterion_at_a_time(rows: Rows, policy: DecisionPolicy, saved: SavedLabels | None) -> Graded:
    """The verdicts on rows of several criteria. One fit for all would be calibrated overall, and wrong within each."""
    parts = {name: grade(rows.within(some), policy, saved) for name, some in rows.criteria.items()}
    outcomes: list[RowOutcome] = []
    outcome_of = np.zeros(len(rows), np.intp)
    for name, part in parts.items():
        outcome_of[rows.criteria[name]] = np.array(part.outcome_of) + len(outcomes)
        outcomes += part.outcomes
    notices = of_criteria({name: part.notices for name, part in parts.items()})
    few = [name for name, part in parts.items() if len(part.rows.labelled) < FEWEST_LABELS]
    if few and len(rows.labelled) >= FEWEST_LABELS:
        column = rows.roles.criterion
        message = (
            f"each {column!r} has a fit of its own, and {', '.join(map(repr, few)):.200} have too few labels for one; "
            f"label more of them or, if they are all one question, say --column ignore={column}"
        )
        notices.append(notice_of("too_few_labels", message, criteria=few))
    unfair_labels = of_criteria({name: part.unfair_labels for name, part in parts.items()})
    used_saved_labels = any(part.used_saved_labels for part in parts.values())
    return Graded(rows, outcomes, outcome_of.tolist(), notices, unfair_labels, used_saved_labels)


def shared_verdicts(rows: Rows, rule: Aggregator, rank_of_row: Sequence[int]) -> tuple[list[int], list[int]]:
    """The first row that has each distinct verdict, in the order of their ranks, and each row's place among those.

    Rows of one rank and one game share a verdict only if the rule says that it reads votes alone, and they agree in
    any columns that it names.
    """
    games = np.array(rows.game_of) if rule.reads_votes_alone else np.arange(len(rows))
    for column in columns_read(rule, rows.roles.others):
        _, values = numbered(list(map(cell_text, rows.table.column(column))))
        games = np.unique(games * len(rows) + values, return_inverse=True)[1]
    cases = np.array(rank_of_row) * len(rows) + games
    _, first_rows, place_of_row = np.unique(cases, return_index=True, return_inverse=True)
    return first_rows.tolist(), place_of_row.tolist()


def _detached(outcome: Verdict | Ruling, trace: Trace, explanations: dict[object, Explained]) -> DetachedVerdict:
    """The whole verdict, to wait on disk. Games that one fit reads alike share one of the `explanations`."""
    if isinstance(outcome, Verdict):
        return DetachedVerdict.of(outcome)
    rule, blind = outcome.decision.rule, outcome.blind
    explained = None
    if rule.reads_votes_alone:
        columns = map(blind.row.get, columns_read(rule, blind.row))
        key = (outcome.decision, typed_part(blind), blind.rounds, blind.not_asked, *columns)
        if key not in explanations and len(explanations) < _EXPLANATIONS_KEPT:
            explanations[key] = outcome.decision.explained(blind, outcome.posterior)
        explained = explanations.get(key)
    return DetachedVerdict.of(outcome.verdict(new_verdict_id(), trace, explained))


class CrossFit:
    """A table's labels, split into folds, with a fit for each fold on the labels of the others.

    The rows of one cluster are in one fold. The split owes nothing to the rows' order.
    """

    def __init__(self, rows: Rows, policy: DecisionPolicy, saved: SavedLabels | None) -> None:
        self._rows = rows
        self._policy = policy
        self._label = cache(lambda row: _without_calls(self._as_read(rows.trace(row))))
        #: The labelled rows, in an order that is as good as random.
        self.labelled = _scrambled(rows.labelled, rows)
        clusters = dict.fromkeys(map(rows.clusters.__getitem__, self.labelled))
        count = _fold_count(len(clusters))
        fold_of_cluster = {cluster: place % count for place, cluster in enumerate(clusters)}
        self.fold_of_row = [fold_of_cluster.get(cluster, UNLABELLED) for cluster in rows.clusters]
        #: About the labels as a whole, and not any one verdict.
        self.notices = in_one_block(rows.labelled, rows.answered)
        self._saved = saved
        if saved and (seat := changed_seat(list(map(self._label, self.labelled)), saved.labels)):
            self._saved = None
            message = f"the saved fit is not used: seat {seat} is right more or less often on this table's labels"
            self.notices.append(notice_of("labels_unlike_rows", message, seat=seat))
        self._of_the_sheets = [*rows.doubts, *unlike_the_votes(rows)]
        self._design = design = SampleDesign.of(rows)
        # A saved fit's labels may speak for any row.
        self._unrepresented = np.zeros(len(rows), bool) if self._saved else design.unrepresented
        if policy.max_error is not None and self._saved is None:
            ids = (rows.ids[row] for row in np.flatnonzero(design.is_labelled).tolist())
            self._policy = replace(policy, label_weights=dict(zip(ids, design.weights.tolist(), strict=True)))
        #: A number that rows share if one fit decides them and the labels speak for them alike.
        self.standing_of_row = (2 * np.array(self.fold_of_row) + self._unrepresented).tolist()
        self._unsupervised = None
        if not policy.rule.supervised:
            some = _scrambled(rows.without_repeats(rows.answered), rows)[:_MOST_FOR_AN_UNSUPERVISED_RULE]
            self._unsupervised = fitted(policy.rule, [self._label(row).blinded() for row in some])
        labels = self._labels_for(UNLABELLED)
        #: The fit on all the labels, which decides the rows that have none.
        self.on_all = self._fit_on(labels, table_has_labels=bool(labels))
        self._fits = {UNLABELLED: self.on_all}
        warnings = self.on_all.whole.rule.warnings_ if labels else ()
        self._doubts = [Notice(code="weak_fit", message=text) for text in warnings]

    @property
    def uses_saved_labels(self) -> bool:
        return self._saved is not None

    def rulings(self, traces: Sequence[Trace], row: int) -> list[Ruling]:
        """The rulings on traces of rows that have the same standing as this one."""
        fold = self.fold_of_row[row]
        if fold not in self._fits:
            self._fits[fold] = self._fit_on(self._labels_for(fold), table_has_labels=True)
        gaps = self.unfair_labels if fold == UNLABELLED else self._of_the_sheets
        if self._unrepresented[row]:
            gaps = [*self._design.about_the_unrepresented(), *gaps]
        return self._fits[fold].rulings(list(map(self._as_read, traces)), gaps, self._doubts)

    @cached_property
    def unfair_labels(self) -> list[Notice]:
        """Any sign that the labels don't stand for the rows that have none."""
        own = map(self._label, _one_of_each_cluster(self.labelled, self._design))
        labels = at_the_base_rate([*own, *(self._saved.labels if self._saved else ())], self._policy.stakes)
        if not labels:
            return self._of_the_sheets
        others = _unlabelled_games(self._rows, self._design, self._unrepresented)
        return [*self._of_the_sheets, *unlike_the_rest(labels[:_ROWS_COMPARED], others)]

    def _labels_for(self, fold: int) -> list[Trace]:
        usable = (row for row in self.labelled if self.fold_of_row[row] != fold)
        own = list(map(self._label, islice(usable, MOST_EXAMPLES)))
        # Recorded votes don't say what was asked, so any of their golds may be that of a labelled row.
        if self._saved is None or (self._saved.fit.openings_only and fold != UNLABELLED):
            return own
        return [*own, *self._saved.labels]

    def _fit_on(self, labels: Sequence[Trace], table_has_labels: bool) -> TableFit:
        saved = self._saved.fit if self._saved else None
        return TableFit(self._policy, labels, self._unsupervised, saved, table_has_labels)

    def _as_read(self, trace: Trace) -> Trace:
        return self._policy.view(trace) if self._policy.view else trace


def labels_unlike_rows(graded: Graded, design: SampleDesign) -> list[Notice]:
    """Any sign that the seats behave otherwise on the labels as they stand. Without games, the verdicts say."""
    rows = graded.rows
    if not rows.games:
        return [notice for notice in graded.unfair_labels if notice.code == "labels_unlike_rows"]
    labels = list(map(rows.game, _one_of_each_cluster(_scrambled(rows.labelled, rows), design)))
    others = list(_unlabelled_games(rows, design, design.unrepresented)) if labels else []
    return unlike_the_rest(labels, others) or picked_by_answer(labels, others)


def _unlabelled_games(rows: Rows, design: SampleDesign, left_out: Mask) -> Iterator[Trace]:
    """Rows that the labels don't speak for are `left_out`, since they would make the others' labels look picked."""
    golds = rows.golds
    others = [row for row in rows.answered if golds[row] is None and not left_out[row]]
    some = np.argsort(_dice(map(rows.contents.__getitem__, others)))
    return map(rows.game, _one_of_each_cluster((others[place] for place in some), design))


def _one_of_each_cluster(rows: Iterable[int], design: SampleDesign) -> list[int]:
    """Enough of these rows to compare, as independent ones."""
    chosen: dict[int, int] = {}
    for row in rows:
        chosen.setdefault(design.clusters[row], row)
        if len(chosen) == _ROWS_COMPARED:
            break
    return list(chosen.values())


def _scrambled(some: Sequence[int], rows: Rows) -> list[int]:
    """These rows in an order that is as good as random, and stays when the table is sorted or added to."""
    in_order = sorted(some, key=rows.contents.__getitem__)
    keys = [rows.contents] if rows.clusters is rows.contents else [rows.contents, rows.clusters]
    places = np.lexsort([_dice(map(key.__getitem__, in_order)) for key in keys])
    return list(map(in_order.__getitem__, places.tolist()))


def _dice(names: Iterable[str]) -> Ints:
    return np.fromiter(map(zlib.crc32, map(str.encode, names)), np.intp)


def _batches(cases: Iterable[tuple[int, Trace]]) -> Iterator[list[tuple[int, Trace]]]:
    batch = []
    seats: set[str] = set()
    width = 0
    for row, trace in cases:
        batch.append((row, trace))
        seats.update(trace.seats)
        width = max(width, len(trace.candidates or ()))
        if len(batch) >= _TRACES_AT_ONCE or len(batch) * len(seats) * width >= _CELLS_AT_ONCE:
            yield batch
            batch = []
    if batch:
        yield batch


def _fold_count(clusters: int) -> int:
    """How many folds to make. Of few labels, a fit should miss few. Of very many, half are as much as it uses."""
    if clusters < _FEW_CLUSTERS:
        return 10
    return 5 if clusters < 2 * MOST_EXAMPLES else 2


def _without_calls(trace: Trace) -> Trace:
    """The trace without its raw replies, which would only take up memory among thousands of labels."""
    return trace.model_copy(update={"calls": ()}) if trace.calls else trace
