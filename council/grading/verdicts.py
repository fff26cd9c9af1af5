"""A verdict for every row of a table."""

import json
import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol, overload

from rich.console import RenderableType

from council.base.cells import column_named
from council.base.notices import Notice
from council.calibration.fitted_rule import DecisionPolicy
from council.calibration.verdict import Verdict
from council.display.result import Result
from council.files.keeping import mark_as_written
from council.files.layout import Layout
from council.files.provenance import Provenance, RubricProvenance, confidences_of, write_provenance
from council.files.tables.frames import make_frame
from council.files.tables.spool import Spool
from council.files.tables.writing import CellRows, Ending, Joined, by_column, write_table
from council.files.text import AnyPath
from council.files.verdict_columns import AFTER_POSTERIOR, BEFORE_POSTERIOR, BETWEEN_WARNINGS, moved_aside
from council.grading.cross_fitting import Graded, RowOutcome
from council.grading.output import keep_aside
from council.grading.summary import TableSummary
from council.labels.checks import OF_A_SHEET
from council.labels.raters import ratings_to_record
from council.protocols.rows import Rows
from council.protocols.tasks.scale import MAX_LEVELS
from council.protocols.tasks.task import StoredTask

logger = logging.getLogger(__name__)

# With more, as when each question has answers of its own, the posterior is one column of JSON.
MOST_POSTERIOR_COLUMNS = MAX_LEVELS


@dataclass(frozen=True)
class InputRows:
    """The user's table, as the verdict table begins with it: with a sheet's golds written in.

    `layout` is how it was read, and `frame` is the table itself if it was a data frame.
    """

    graded: Graded
    layout: Layout
    provenance: Provenance
    frame: Any = None

    @property
    def header(self) -> list[str]:
        rows = self.graded.rows
        return list(dict.fromkeys([*rows.table.columns, self.gold_heading] if rows.sheet_golds else rows.table.columns))

    @property
    def gold_heading(self) -> str:
        rows = self.graded.rows
        return column_named(rows.roles.gold or "gold", rows.table.columns) or "gold"

    def whole_provenance(self) -> Provenance:
        """The provenance, with how the table that is written is to be read."""
        layout = self.layout
        columns = layout.mapped | ({"gold": [self.gold_heading]} if self.graded.rows.sheet_golds else {})
        reading = {"columns": columns, "missing": sorted(layout.missing), "gold_as": layout.gold_as}
        doubts = [notice for notice in self.graded.unfair_labels if notice.code in OF_A_SHEET]
        confidences = confidences_of(outcome.posterior for outcome in self.graded.outcomes)
        ratings = ratings_to_record(self.graded.rows, self.header)
        return self.provenance.model_copy(
            update={**reading, **ratings, "header": self.header, "confidences": confidences, "doubts": doubts}
        )

    def keep_aside(self, output: Path) -> list[Notice]:
        return keep_aside(output, self.header, [self.gold_heading], self)

    def __iter__(self) -> Iterator[Sequence[Any]]:
        rows = self.graded.rows
        table = rows.table
        cells = table.rows_of(table.columns)
        golds: Mapping[int, Any] = rows.sheet_golds
        if not golds:
            return cells
        if rows.roles.gold and self.gold_heading not in table.columns:
            golds = {**dict(enumerate(table.column(rows.roles.gold))), **golds}  # They were a nested field.
        place = self.header.index(self.gold_heading)
        no_gold = [None] * (len(self.header) - len(table.columns))
        return (
            [*values[:place], golds[row], *values[place + 1 :]] if row in golds else [*values, *no_gold]
            for row, values in enumerate(cells)
        )


class Given(Protocol):
    """The user's table, as far as saving the verdicts on it goes."""

    @property
    def frame(self) -> Any: ...

    def keep_aside(self, output: Path) -> list[Notice]: ...


class Verdicts(Result, Sequence[Verdict]):
    """A `Verdict` for every row of a table, in its order.

    A row that failed has an empty `answer`, no `confidence`, and a notice with the code `no_answer`.

    Attributes:
        summary: The counts of verdicts, labels and failures, the accuracy on the labels, the cost and the warnings.
        criteria: Each criterion's own `Verdicts`, if the table has criteria. A row's item is then its `Scorecard`.

    >>> from council import aggregate
    >>> verdicts = aggregate("votes.csv")
    >>> len(verdicts), verdicts[0].calibrated, verdicts.summary.labels
    (40, True, 40)
    >>> verdicts.save("graded.xlsx")
    """

    def __init__(
        self,
        rows: InputRows,
        outcomes: list[RowOutcome] | Spool[RowOutcome],
        outcome_of: Sequence[int],
        verdict_at: Callable[[int], Verdict],
        summary: TableSummary,
        may_abstain: bool = False,
    ) -> None:
        self._may_abstain = may_abstain
        self.summary = summary
        self.criteria: dict[str, Verdicts] = {}
        self._rows = rows
        self._given: Given = rows
        self._outcomes = outcomes
        self._outcome_of = outcome_of
        self._verdict_at = verdict_at

    def __len__(self) -> int:
        return len(self._outcome_of)

    @overload
    def __getitem__(self, row: int) -> Verdict: ...

    @overload
    def __getitem__(self, row: slice) -> list[Verdict]: ...

    def __getitem__(self, row: int | slice) -> Verdict | list[Verdict]:
        rows = range(len(self))
        return list(map(self._verdict_at, rows[row])) if isinstance(row, slice) else self._verdict_at(rows[row])

    def __repr__(self) -> str:
        return f"<Verdicts: {len(self):,} rows, {self.summary.calibrated:,} calibrated, {self.summary.failed:,} failed>"

    def __rich__(self) -> RenderableType:
        return self.summary.__rich__()

    def _warnings(self) -> list[str]:
        return self.summary.warnings

    def _failure(self) -> str | None:
        return self.summary._failure()

    def save(self, path: AnyPath) -> None:
        """Write the input's columns and the verdicts' as CSV, TSV, JSON, JSONL, xlsx or Parquet, by the file's name.

        The first four may end in `.gz`. No text in a CSV, TSV or xlsx file is a formula to a spreadsheet. How the
        table was made is kept beside it, in NAME.meta.json. A file there that may hold a person's work is first copied.
        """
        for notice in self._given.keep_aside(Path(path)):
            logger.warning("%s", notice)
        write_verdicts(self, Path(path))

    def to_frame(self) -> Any:
        """The table that `save` writes, as a data frame: of polars if the input was, and otherwise of pandas.

        An input frame's index and its columns' types come back as they went in.
        """
        return make_frame(by_column(*self._table()), like=self._given.frame)

    def _record(self) -> Provenance | RubricProvenance:
        return self._rows.whole_provenance()

    def _table(self) -> tuple[list[str], CellRows]:
        added, ending = self._added()
        rows = Joined(self._rows, [ending])
        return [*moved_aside(self._rows.header, added), *added], rows

    def _added(self) -> tuple[list[str], Ending]:
        """The columns that the verdicts add to the input's, and each row's cells in them."""
        labels: dict[str, float] = {}
        has_scores = False
        for outcome in self._outcomes:
            has_scores = has_scores or outcome.score is not None
            if len(labels) <= MOST_POSTERIOR_COLUMNS:
                labels |= outcome.posterior
        in_columns = len(labels) <= MOST_POSTERIOR_COLUMNS
        posterior = [f"p_{label}" for label in labels] if in_columns else ["posterior"]
        optional = [name for name, applies in (("score", has_scores), ("abstained", self._may_abstain)) if applies]
        added = [*BEFORE_POSTERIOR, *posterior, *optional, *AFTER_POSTERIOR]

        def cells_of(outcome: RowOutcome) -> list[Any]:
            chances = list(map(outcome.posterior.get, labels)) if in_columns else [outcome.posterior or None]
            return [
                outcome.answer or None,
                outcome.posterior.get(outcome.answer),
                outcome.calibrated,
                *chances,
                *(getattr(outcome, name) for name in optional),
                outcome.reason,
                BETWEEN_WARNINGS.join(notice.message for notice in outcome.notices),
            ]

        return added, Ending(self._outcome_of, lambda number: cells_of(self._outcomes[number]))


def verdicts_of(rows: InputRows, summary: TableSummary, may_abstain: bool = False) -> Verdicts:
    graded = rows.graded
    return Verdicts(rows, graded.outcomes, graded.outcome_of, graded.verdict, summary, may_abstain)


def write_verdicts(verdicts: Verdicts, path: Path) -> None:
    """Write the table and its record, in the place of whatever is there."""
    write_table(path, *verdicts._table())
    write_provenance(path, verdicts._record())
    mark_as_written(path)
    verdicts.summary._shown_with(output=path)


def input_of(verdicts: Verdicts) -> InputRows:
    return verdicts._rows


def provenance_under(policy: DecisionPolicy, rule: Mapping[str, Any] | None, rows: Rows, **more: Any) -> Provenance:
    """The provenance of verdicts on these rows. `rule` is its name and settings, if they are known."""
    stakes = policy.stakes
    settings = None if rule is None else json.loads(json.dumps(dict(rule), default=str))
    task = StoredTask.of(rows.task)
    more["pictures"] = rows.pictures
    more.setdefault("criterion", policy.task.criterion)
    return Provenance(task=task, rule=settings, costs=stakes.costs or None, base_rate=stakes.base_rate or None, **more)
