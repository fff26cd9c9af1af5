"""A scorecard for every row of a table with criteria."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from council.base.cells import numbered
from council.base.notices import Notice, of_criteria
from council.calibration.scorecard import Rubric, Scorecard
from council.files.provenance import RubricProvenance
from council.files.tables.writing import CellRows, Ending, Joined
from council.files.verdict_columns import SCORE, moved_aside
from council.grading.summary import TableSummary
from council.grading.verdicts import Verdicts, input_of, write_verdicts
from council.grading.wide_rows import WideRows
from council.protocols.records import Usage
from council.runs.savings import Savings

_NO_VERDICT = -1


class Scorecards(Verdicts):
    """The `Verdicts` of a table with criteria. Each row's item is a `Scorecard`."""

    _given: WideRows

    def __init__(self, criteria: Mapping[str, Verdicts], given: WideRows, notices: Sequence[Notice]) -> None:
        self.criteria = dict(criteria)
        self._given = given
        inputs = {name: input_of(verdicts) for name, verdicts in criteria.items()}
        self._rubric = Rubric(
            {name: replace(rows.graded.rows.task, criterion=rows.provenance.criterion) for name, rows in inputs.items()}
        )
        self._scores, self.summary = self._summed_up(notices)

    def __len__(self) -> int:
        return len(self._given)

    def __getitem__(self, row: int | slice) -> Any:
        rows = range(len(self))
        return list(map(self._card, rows[row])) if isinstance(row, slice) else self._card(rows[row])

    def _record(self) -> RubricProvenance:
        records = {name: input_of(verdicts).whole_provenance() for name, verdicts in self.criteria.items()}
        return RubricProvenance(criteria=records)

    def _places(self, row: int) -> dict[str, int]:
        return {name: place for name, places in self._given.places.items() if (place := places[row]) is not None}

    def _card(self, row: int) -> Scorecard:
        return self._rubric.card({name: self.criteria[name][place] for name, place in self._places(row).items()})

    def _table(self) -> tuple[list[str], CellRows]:
        added = []
        endings = []
        for name, verdicts in self.criteria.items():
            columns, ending = verdicts._added()
            added += [f"{name}_{column}" for column in columns]
            endings.append(_spread(ending, self._given.places[name], len(columns)))
        scores, score_of = numbered(self._scores)
        endings.append(Ending(score_of, lambda number: [scores[number]]))
        return [*moved_aside(self._given.header, [*added, SCORE]), *added, SCORE], Joined(self._given, endings)

    def _summed_up(self, notices: Sequence[Notice]) -> tuple[list[float | None], TableSummary]:
        """Each row's score, and the table's summary."""
        gists = {
            name: [(outcome.answer, outcome.calibrated, outcome.abstained) for outcome in verdicts._outcomes]
            for name, verdicts in self.criteria.items()
        }
        scores = []
        calibrated = abstained = failed = 0
        for row in range(len(self)):
            own = {name: gists[name][self.criteria[name]._outcome_of[x]] for name, x in self._places(row).items()}
            answers, are_calibrated, have_abstained = zip(*own.values(), strict=True) if own else ((), (), ())
            scores.append(self._rubric.score(dict(zip(own, answers, strict=True))))
            calibrated += bool(own) and all(are_calibrated)
            abstained += any(have_abstained)
            failed += not (own and all(answers))
        summaries = {name: verdicts.summary for name, verdicts in self.criteria.items()}
        each = summaries.values()
        summary = TableSummary(
            rows=len(self),
            calibrated=calibrated,
            abstained=abstained,
            failed=failed,
            labels=sum(summary.labels for summary in each),
            played=sum(summary.played for summary in each),
            usage=sum((summary.usage for summary in each), Usage()),
            saved=sum((summary.saved for summary in each), Savings()),
            stopped=next(filter(None, (summary.stopped for summary in each)), None),
            criteria=summaries,
            notices=[*notices, *of_criteria({x: own.notices for x, own in summaries.items()}), *self._rubric.notices],
        )
        return scores, summary


def _spread(ending: Ending, places: Sequence[int | None], width: int) -> Ending:
    """A criterion's cells on the rows of the whole table. They are empty on a row that it has no place for."""
    of_row = [_NO_VERDICT if place is None else ending.of_row[place] for place in places]
    return Ending(of_row, lambda number: [None] * width if number == _NO_VERDICT else ending.cells(number))


def scorecards_of(
    criteria: Mapping[str, Verdicts], given: WideRows, notices: Sequence[Notice], output: Path | None
) -> Scorecards:
    """The criteria's verdicts as one table, which is written to any `output`."""
    cards = Scorecards(criteria, given, [*notices, *(given.keep_aside(output) if output else ())])
    if output:
        write_verdicts(cards, output)
    return cards
