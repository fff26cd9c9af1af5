"""One criterion's part of a table that has several, as an ordinary table with one `gold` and one verdict a row.

A long table has a line for each id and criterion. A wide one has a line for each id, with golds in `NAME_gold`,
verdicts in `NAME_verdict` and the like, and whatever else differs between criteria, such as votes, in `COLUMN [NAME]`.
"""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any

from council.base.cells import Cells, cell_text, column_key, column_named, numbered, present
from council.base.errors import InputError
from council.base.notices import Notice, notice_of
from council.base.settings import nearest
from council.files.tables.formula_escaping import unescaped
from council.files.tables.rows import Table, TableRow
from council.files.verdict_columns import added_by_criterion, added_columns, moved_aside, moved_back
from council.protocols.criterion import MAX_CRITERIA

CRITERION = "criterion"
_GOLD_OF = re.compile(r"\s*(.+?)[_ ]gold\s*", re.IGNORECASE | re.DOTALL)


def gold_column_of(criterion: str) -> str:
    return f"{criterion}_gold"


def own_column_of(criterion: str, column: str) -> str:
    return f"{column} [{criterion}]"


def gold_columns_in(columns: Iterable[str]) -> dict[str, str]:
    """The columns that are named as a criterion's golds, by that criterion's name."""
    return {match[1]: match[0] for match in map(_GOLD_OF.fullmatch, columns) if match}


def criterion_key(name: object) -> str:
    """What the spellings of a criterion's name share, in a cell or in a header."""
    return column_key(unescaped(cell_text(name)).strip())


class CriterionView(Table):
    """The rows and columns of a table that are about one criterion.

    `column` names the criterion of each line, if the table is long. Columns that are named like golds are hidden,
    unless they are `wanted`.
    """

    def __init__(self, whole: Table, criterion: str, column: str | None, wanted: Collection[str] = ()) -> None:
        self._whole = whole
        self._key = criterion_key(criterion)
        self._column = column
        added = {} if column else added_by_criterion(list(whole.first.cells))
        # For each criterion that has verdicts, the column that every verdict fills in, even one that failed.
        self._decided = {
            criterion_key(name): next(x for x in own if column_key(own[x]) == "calibrated")
            for name, own in added.items()
        }
        if column:
            for name, golds in gold_columns_in(whole.columns).items():
                if criterion_key(name) == self._key and not column_named(golds, wanted):
                    problem = f"each line is about one {column!r}, so its gold belongs in `gold`, not in {golds!r:.80}"
                    raise InputError(f"{whole.name}: {problem}")
            self._names = {name: name for name in whole.columns if name != column}
        else:
            self._names = self._names_in_a_wide_table(added, wanted)
        header = list(self._names.values())
        # With a column for them, golds are not looked for under other names.
        self._no_gold = {} if column or column_named("gold", header) else {"gold": "" if whole.is_text else None}
        super().__init__(whole.name, self._rows, [*self._no_gold, *header], whole.is_text, self._columns)
        self.path, self.criterion = whole.path, criterion

    def has(self, cells: Cells) -> bool:
        """Whether a row of the whole table is about this criterion."""
        if self._column:
            return criterion_key(cells.get(self._column)) == self._key
        decided = {key for key, name in self._decided.items() if present(cells.get(name)) is not None}
        return self._key in decided or self._key not in self._decided or not decided

    def _rows(self) -> Iterator[TableRow]:
        for row in self._whole:
            if self.has(row.cells):
                cells = {self._names[name]: value for name, value in row.cells.items() if name in self._names}
                yield row._replace(cells=self._no_gold | cells)

    def _columns(self) -> dict[str, list[Any]] | None:
        whole = self._whole.read_columns() if self._whole.read_columns else None
        if not whole:
            return None
        # Few rows differ in the cells that say whose they are.
        telling = [self._column] if self._column else list(self._decided.values())
        size = len(next(iter(whole.values())))
        kinds, kind_of = numbered(list(zip(*map(whole.__getitem__, telling), strict=True)) or [()] * size)
        is_ours = [self.has(dict(zip(telling, kind, strict=True))) for kind in kinds]
        rows = [row for row, kind in enumerate(kind_of) if is_ours[kind]]
        columns = {new: list(map(whole[old].__getitem__, rows)) for old, new in self._names.items()}
        return {name: [empty] * len(rows) for name, empty in self._no_gold.items()} | columns if rows else None

    def _names_in_a_wide_table(self, added: Mapping[str, dict[str, str]], wanted: Collection[str]) -> dict[str, str]:
        """Each column that is shown, with its name in the view."""
        columns = self._whole.columns
        ours = added_columns(list(self._whole.first.cells)) if added else []
        verdict = next((own for name, own in added.items() if criterion_key(name) == self._key), {})
        golds = {column: criterion_key(name) for name, column in gold_columns_in(columns).items()}
        if list(golds.values()).count(self._key) > 1:
            twins = " and ".join(repr(column) for column, key in golds.items() if key == self._key)
            raise InputError(f"{self._whole.name}: {twins:.200} are the golds of one criterion; keep one of them")
        criteria = {self._key, *golds.values(), *self._decided}
        names = {}
        for column in columns:
            name, owner = _owned(column, criteria)
            is_wanted = column_named(column, wanted) is not None
            if golds.get(column) == self._key:
                names[column] = "gold"
            elif owner == self._key:
                names[column] = name
            elif column in ours or owner or (column in golds and not is_wanted):
                continue
            elif column_key(column) != "gold" or not golds:
                names[column] = moved_back(column, ours)
        return dict(zip(names, moved_aside(list(names.values()), verdict.values()), strict=True)) | verdict


def _owned(column: str, criteria: Collection[str]) -> tuple[str, str | None]:
    """A column's name less its `[NAME]`, and that criterion's key, if it has one. The name may have brackets too."""
    for start in re.finditer(r"(?<=.) \[", column) if column.endswith("]") else ():
        if (key := criterion_key(column[start.end() : -1])) in criteria:
            return column[: start.start()], key
    return column, None


def criteria_named_in(table: Table, column: str) -> list[str]:
    """The criteria that a column names, each as it is first spelled."""
    held = table.read_columns() if table.read_columns else None
    cells = held[column] if held else [row.cells.get(column) for row in table]
    names: dict[str, str] = {}
    for text in dict.fromkeys(map(cell_text, cells)):
        if not text.strip():
            place = next(row.place for row in table if present(row.cells.get(column)) is None)
            raise InputError(f"{place}: {column!r} is empty, so nothing says which criterion this is about")
        names.setdefault(criterion_key(text), unescaped(text).strip())
    if len(names) > MAX_CRITERIA:
        raise InputError(
            f"{table.name}: {column!r} names {len(names):,} criteria, and at most {MAX_CRITERIA} are taken"
        )
    return list(names.values())


def criterion_among(name: str, names: Collection[str]) -> str:
    """The one of these criteria that a user has named."""
    found = next((known for known in names if criterion_key(known) == criterion_key(name)), None)
    if found is None:
        raise InputError(f"there is no criterion {name!r:.80}; {nearest(name, names)}")
    return found


def about_other_golds(table: str, named: Iterable[str], criteria: Sequence[str]) -> list[Notice]:
    """A notice for each criterion that a table has `named` golds for, and that is none of the `criteria`."""
    known = set(map(criterion_key, criteria))
    problem = "is no criterion here, so its golds are not used"
    return [
        notice_of("golds_not_used", f"{table}: {name!r:.80} {problem}; {nearest(name, criteria)}", criterion=name)
        for name in named
        if criterion_key(name) not in known
    ]
