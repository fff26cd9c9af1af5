"""The columns that we add to a user's table, and how to get the table back from one that has them."""

import re
from collections.abc import Collection, Iterator, Sequence
from itertools import chain
from typing import Any

from council.base.cells import column_key
from council.files.tables.formula_escaping import unescaped
from council.files.tables.rows import Table, TableRow

BEFORE_POSTERIOR = ("verdict", "confidence", "calibrated")
AFTER_POSTERIOR = ("reason", "warnings")
BETWEEN_WARNINGS = " | "
SCORE = "score"
_OPTIONAL = ("posterior", SCORE, "abstained")
_CALIBRATED = re.compile(r"(.+)_calibrated", re.IGNORECASE | re.DOTALL)
#: Names a row of a sheet for labelling.
ROW_KEY = "row_key"
#: In a sheet, what the row's image files held when it was drawn.
PICTURES_KEY = "pictures_key"
#: In a sheet: who labelled a line, what they remarked, and whether its label is set aside for a last comparison.
RATER = "rater"
RATER_NOTE = "rater_note"
HOLDOUT = "holdout"
#: What a rater gives in the place of a gold that they can't decide on.
CANT_TELL = "can't tell"
_MOVED_ASIDE = "input_"


def added_columns(columns: Sequence[str]) -> list[str]:
    """The columns of a verdict table that we added. Any other table has none."""
    if of_criteria := added_by_criterion(columns):
        return [*chain.from_iterable(of_criteria.values()), *(name for name in columns if column_key(name) == SCORE)]
    return _of_one_verdict(columns)


def added_by_criterion(columns: Sequence[str]) -> dict[str, dict[str, str]]:
    """For each criterion of a verdict table, the columns that we added, each with its name less the criterion's."""
    if _of_one_verdict(columns):
        return {}
    found = {}
    for name in (match[1] for match in map(_CALIBRATED.fullmatch, columns) if match):
        start = f"{name}_".casefold()
        own = {column[len(name) + 1 :]: column for column in columns if column.casefold().startswith(start)}
        added = _of_one_verdict(list(own))
        # Three such columns alone may be another tool's.
        if len(added) > len(BEFORE_POSTERIOR):
            found[name] = {own[column]: column for column in added}
    return found


def _of_one_verdict(columns: Sequence[str]) -> list[str]:
    keys = [column_key(column) for column in columns]
    ours = (*BEFORE_POSTERIOR, *AFTER_POSTERIOR)
    if not set(BEFORE_POSTERIOR) <= set(keys):
        return []
    # A user may have deleted the last two.
    between = columns[keys.index(BEFORE_POSTERIOR[-1]) : [*keys, AFTER_POSTERIOR[0]].index(AFTER_POSTERIOR[0])]
    optional = [name for name in between if name.casefold().startswith("p_") or name in _OPTIONAL]
    return [column for column, key in zip(columns, keys, strict=True) if key in ours or column in optional]


def moved_aside(columns: Sequence[str], added: Collection[str]) -> list[str]:
    """The input's columns under their names in the verdict table: its own `verdict` becomes `input_verdict`."""
    names = []
    for column in columns:
        times, stem = _unprefixed(column)
        for taken in _times_taken(stem, added):
            times += taken <= times
        names.append(_MOVED_ASIDE * times + stem)
    return names


def moved_back(column: str, added: Collection[str]) -> str:
    times, stem = _unprefixed(column)
    return _MOVED_ASIDE * (times - sum(taken < times for taken in _times_taken(stem, added))) + stem


def as_it_was_given(table: Table) -> Table:
    """A table that we wrote, without our columns and our guards against formulas. Any other is left as it is."""
    first = list(table.first.cells)
    added = added_columns(first)
    if not added and ROW_KEY not in first:
        return table
    names = {}
    for column in table.columns:
        if column not in added:
            name = moved_back(column, added)
            names[column] = unescaped(name) if table.is_text else name

    def rows() -> Iterator[TableRow]:
        for row in table:
            cells = {names[column]: value for column, value in row.cells.items() if column in names}
            if table.is_text:
                cells = {name: unescaped(text) for name, text in cells.items()}
            yield row._replace(cells=cells)

    def columns() -> dict[str, list[Any]] | None:
        written = table.read_columns() if table.read_columns else None
        return written and {name: list(map(unescaped, written[column])) for column, name in names.items()}

    return table.derived(rows, list(names.values()), columns)


def _unprefixed(column: str) -> tuple[int, str]:
    """How many times a name begins with our prefix, and the rest of it."""
    times = 0
    while column.startswith(_MOVED_ASIDE, times * len(_MOVED_ASIDE)):
        times += 1
    return times, column[times * len(_MOVED_ASIDE) :]


def _times_taken(stem: str, added: Collection[str]) -> list[int]:
    """The numbers of prefixes with which a stem is one of our columns. A criterion's name may begin with one."""
    # Our own names are their own keys. `p_A` and `p_a` may be two candidates.
    spellings = (stem, column_key(stem))
    return sorted({_unprefixed(x)[0] for x in added if x.endswith(spellings) and _unprefixed(x)[1] in spellings})
