"""A table of questions for a council that has criteria."""

from collections.abc import Callable, Sequence

from council.base.cells import column_named, pick
from council.base.errors import InputError, blamed
from council.base.notices import Notice, notice_of
from council.files.criterion_views import (
    CRITERION,
    about_other_golds,
    criteria_named_in,
    criterion_among,
    gold_column_of,
    gold_columns_in,
)
from council.files.layout import Fields, Layout, holds_traces
from council.files.tables.reading import TableSource
from council.files.tables.rows import Table, TableRow
from council.files.tables.spool import Spool
from council.prompts.row_template import RowTemplate
from council.protocols.tasks.task import Task


class CriteriaTable:
    """A table as it was `written`, and those of a council's `criteria` that it has rows for.

    Making it checks that every gold in it is some criterion's. `in_template` are the columns that the seats are shown.
    """

    def __init__(
        self, source: TableSource, layout: Layout, criteria: Sequence[str], in_template: Sequence[str]
    ) -> None:
        self.layout = layout
        table = layout.open_as_written(source, [*in_template, *map(gold_column_of, criteria)])
        self.written = _as_it_stands(table)
        self.criteria = list(criteria)
        self.notices: list[Notice] = []
        column = None if holds_traces(table) else layout.criterion_column(table)
        self.is_long = column is not None
        if column:
            with blamed(f"{table.name}, column {column!r} (--column ignore={column} leaves it out)"):
                named = {criterion_among(name, criteria) for name in criteria_named_in(self.written, column)}
            self.criteria = [name for name in criteria if name in named]
        elif not holds_traces(table):
            self._check_the_golds(in_template)

    def _check_the_golds(self, in_template: Sequence[str]) -> None:
        table = self.written
        golds = {
            x: column for x, column in gold_columns_in(table.columns).items() if not column_named(column, in_template)
        }
        self.notices += about_other_golds(table.name, golds, self.criteria)
        for name in self.criteria:
            if column := column_named(gold_column_of(name), in_template):
                raise InputError(f"{table.name}: the task's template shows {column!r}, which is a gold")
        plain = next(iter(self.layout.mapped.get("gold", ())), None) or column_named("gold", table.columns)
        if plain is None:
            return
        where = f"each criterion's golds are in a column of its own, such as {gold_column_of(self.criteria[0])}"
        if golds and "gold" not in self.layout.mapped:
            self.notices.append(notice_of("golds_not_used", f"{plain!r} is not used: {where}", column=plain))
        elif len(self.criteria) > 1 and not column_named(plain, self.layout.mapped.get("ignore", ())):
            raise InputError(f"{table.name}: nothing says which criterion {plain!r} is for; {where}")


def _as_it_stands(table: Table) -> Table:
    """A copy of the table on disk. Each criterion reads it, and a run may outlast a change to its file."""
    rows: Spool[TableRow] = Spool()
    for row in table:
        rows.append(row)
    return table.derived(lambda: rows, table.columns)


def has_golds(table: Table, layout: Layout) -> bool:
    """Whether any row has a gold for the layout's criterion."""
    view = layout.open(table)
    return any(map(_is_labelled(view, layout), view))


def labelled_rows(source: TableSource, layout: Layout, task: Task) -> Table:
    """The rows that have a gold for the layout's criterion. A row may be labelled on only some."""
    table = layout.open(source, RowTemplate(task.template).variables if task.template else ())
    is_labelled = _is_labelled(table, layout)
    return table.derived(lambda: filter(is_labelled, table), table.columns)


def _is_labelled(table: Table, layout: Layout) -> Callable[[TableRow], bool]:
    fields = Fields(table, layout)
    fields.take_a_sure_gold()
    path = fields.one("gold") or "gold"

    def is_labelled(row: TableRow) -> bool:
        with blamed(row.place):
            is_its_own = row.cells.get(CRITERION) in (None, layout.criterion)
            return is_its_own and layout.gold_in(pick(row.cells, path), path) is not None

    return is_labelled
