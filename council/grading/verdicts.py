"""A verdict for every row of a table."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, overload

from council.base.cells import Cells, column_named
from council.calibration.verdict import Verdict
from council.files.tables.frames import make_frame
from council.files.tables.held import HeldTable
from council.files.tables.spool import Spool
from council.files.tables.writing import Joined, by_column, write_table
from council.files.text import AnyPath
from council.files.verdict_columns import AFTER_POSTERIOR, BEFORE_POSTERIOR, moved_aside
from council.grading.outcome import RowResult, TableSummary
from council.protocols.scales import MAX_LEVELS

# With more, as when each question has answers of its own, the posterior is one column of JSON.
MOST_POSTERIOR_COLUMNS = MAX_LEVELS


@dataclass(frozen=True)
class InputRows:
    """The user's table. `golds` are those that came from elsewhere, by row, and `frame` is the table if it was one."""

    columns: Sequence[str]
    cells: Iterable[Cells]
    gold_column: str | None = None
    golds: Mapping[int, str] = field(default_factory=dict)
    frame: Any = None

    @property
    def header(self) -> list[str]:
        return list(dict.fromkeys([*self.columns, self.gold_heading] if self.golds else self.columns))

    @property
    def gold_heading(self) -> str:
        named = column_named(self.gold_column or "gold", self.columns)
        return "gold" if named is None else named

    def __iter__(self) -> Iterator[Sequence[Any]]:
        header = self.header
        if isinstance(self.cells, HeldTable):
            rows: Iterator[Sequence[Any]] = self.cells.rows_of(self.columns)
        else:
            rows = (list(map(cells.get, self.columns)) for cells in self.cells)
        if not self.golds:
            return rows
        place = header.index(self.gold_heading)
        no_gold = [None] * (len(header) - len(self.columns))
        return (
            [*cells[:place], self.golds[row], *cells[place + 1 :]] if row in self.golds else [*cells, *no_gold]
            for row, cells in enumerate(rows)
        )


class Verdicts(Sequence[Verdict]):
    """A `Verdict` for every row of a table, in its order.

    A row that failed has an empty `answer`, no `confidence`, and a notice with the code `no_answer`.

    Attributes:
        summary: The counts of verdicts, labels and failures, the accuracy on the labels, the cost and the warnings.

    >>> from council import aggregate
    >>> verdicts = aggregate("votes.csv")
    >>> len(verdicts), verdicts[0].calibrated, verdicts.summary.labels
    (40, True, 40)
    >>> verdicts.save("graded.xlsx")
    """

    def __init__(
        self,
        rows: InputRows,
        outcomes: list[RowResult] | Spool[RowResult],
        outcome_of: Sequence[int],
        verdict_at: Callable[[int], Verdict],
        summary: TableSummary,
        may_abstain: bool = False,
    ) -> None:
        self._may_abstain = may_abstain
        self.summary = summary
        self._rows = rows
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

    def save(self, path: AnyPath) -> None:
        """Write the input's columns and the verdicts' as CSV, TSV, JSON, JSONL, xlsx or Parquet, by the file's name.

        The first four may end in `.gz`. No text in a CSV, TSV or xlsx file is a formula to a spreadsheet.
        """
        write_table(Path(path), *self._table())

    def to_frame(self) -> Any:
        """The table that `save` writes, as a data frame: of polars if the input was, and otherwise of pandas."""
        return make_frame(by_column(*self._table()), like=self._rows.frame)

    def _table(self) -> tuple[list[str], Joined]:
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

        def cells_of(outcome: RowResult) -> list[Any]:
            chances = list(map(outcome.posterior.get, labels)) if in_columns else [outcome.posterior or None]
            return [
                outcome.answer or None,
                outcome.posterior.get(outcome.answer),
                outcome.calibrated,
                *chances,
                *(getattr(outcome, name) for name in optional),
                outcome.reason,
                " | ".join(notice.message for notice in outcome.notices),
            ]

        rows = Joined(self._rows, self._outcome_of, lambda number: cells_of(self._outcomes[number]))
        return [*moved_aside(self._rows.header, added), *added], rows


def rows_of(verdicts: Verdicts) -> list[dict[str, Any]]:
    """The rows of the table that `save` writes."""
    columns = by_column(*verdicts._table())
    return [dict(zip(columns, cells, strict=True)) for cells in zip(*columns.values(), strict=True)]
