"""Cross-fitted rulings on answers that were given earlier."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

from council.aggregators.base import Aggregator
from council.aggregators.drift.history import MOST_EXAMPLES
from council.base.notices import Notice
from council.calibration.fitted_rule import Ruling
from council.config.stakes import Stakes
from council.files.layout import GoldAs
from council.files.votes.candidates import require_no_placeholder
from council.files.votes.non_seat_columns import seats_that_know_the_gold
from council.files.votes.reading import gold_read_as
from council.files.votes.recorded import Recorded
from council.grading.cross_fitting import CrossFit, batches_by_fold
from council.labels.sheets import Given, Sheet, with_given_golds

# A rule's arrays have a cell for each seat and candidate of each trace in a batch.
_CELLS_AT_ONCE = 2_000_000


class RecordedRulings(NamedTuple):
    """Row `n` has `rulings[ruling_of[n]]`, which is None if it has no votes. `given` are the golds from a sheet."""

    recorded: Recorded
    given: dict[int, Given]
    rulings: list[Ruling | None]
    ruling_of: list[int]
    notices: list[Notice]


def rule_on(recorded: Recorded, sheet: Sheet | None, unfitted_rule: Aggregator, stakes: Stakes) -> RecordedRulings:
    table = recorded.table
    notices = list(recorded.notices)
    given: dict[int, Given] = {}
    if sheet:
        given, unused = sheet.golds_for(table, table.columns, recorded.gold_column)
        recorded, overruled = _with_golds(recorded, given, sheet.gold_as)
        notices += unused + overruled
    require_no_placeholder(recorded)
    stakes.require_among(recorded.labels())
    labelled = recorded.labelled_rows()
    notices += seats_that_know_the_gold([recorded.trace(row) for row in labelled[:MOST_EXAMPLES]])
    fit = CrossFit(unfitted_rule, recorded.trace, recorded.fold_keys(), recorded.answered_rows(), labelled, stakes)
    return RecordedRulings(recorded, given, *_rulings(fit, recorded), notices + fit.table_notices)


def _with_golds(
    recorded: Recorded, given: Mapping[int, Given], reading: GoldAs | None
) -> tuple[Recorded, list[Notice]]:
    def label_of(gold: str, row: int) -> str:
        trace = recorded.patterns[recorded.pattern_of[row]]
        return gold_read_as(gold, trace, reading) or trace.gold_label(gold)

    own = {row: gold for row, gold in enumerate(recorded.golds) if gold is not None}
    golds, overruled = with_given_golds(own, given, label_of)
    texts = {name: list(values) for name, values in recorded.texts.items()}
    if "gold_text" in texts:
        for row, (written, _) in given.items():
            texts["gold_text"][row] = written
    return replace(recorded, golds=list(map(golds.get, range(len(recorded.golds)))), texts=texts), overruled


def _rulings(fit: CrossFit, recorded: Recorded) -> tuple[list[Ruling | None], list[int]]:
    """A ruling for each pattern of votes in each fold, and each row's place among them. With no votes, it is None."""
    numbers: dict[tuple[int, int], int] = {}
    cases = zip(fit.fold_of_row, recorded.pattern_of, strict=True)
    ruling_of = [numbers.setdefault(case, len(numbers)) for case in cases]
    with_votes = ((fold, pattern) for fold, pattern in numbers if recorded.patterns[pattern].moves)
    seats = len({seat for roster in {trace.seats for trace in recorded.patterns} for seat in roster})
    size = max(1, _CELLS_AT_ONCE // (max(seats, 1) * max(len(trace.labels) for trace in recorded.patterns)))
    rulings: list[Ruling | None] = [None] * len(numbers)
    for fold, batch in batches_by_fold(with_votes, size):
        for pattern, ruling in zip(batch, fit.rulings([recorded.patterns[x] for x in batch], fold), strict=True):
            rulings[numbers[fold, pattern]] = ruling
    return rulings, ruling_of
