"""The user's table as a verdict table with criteria begins with it: a row for each id, with every criterion's golds."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from council.base.cells import column_named
from council.base.notices import Notice
from council.files.criterion_views import CriterionView, criterion_key, gold_column_of, gold_columns_in, own_column_of
from council.files.tables.rows import Table
from council.files.tables.spool import Spool
from council.files.verdict_columns import as_it_was_given
from council.grading.output import keep_aside
from council.grading.verdicts import InputRows
from council.protocols.rows import joined

#: For each criterion, the place among its own rows of each row of the whole table; None where it has none.
Places = dict[str, list[int | None]]


@dataclass(frozen=True)
class WideRows:
    """The `cells` of each row under the `header`, and its `places` in each criterion's view.

    `frame` is the user's table, if it was a data frame.
    """

    header: list[str]
    cells: Spool[list[Any]] | list[list[Any]]
    places: Places
    frame: Any

    @classmethod
    def of_a_wide_table(cls, written: Table, parts: Mapping[str, InputRows], frame: Any) -> Self:
        """The table as it is, with the golds of any sheets written in."""
        given = as_it_was_given(written)
        headings = {criterion_key(name): column for name, column in gold_columns_in(given.columns).items()}
        only_gold = column_named("gold", given.columns) if not headings else None
        heading_of = {name: headings.get(criterion_key(name), only_gold or gold_column_of(name)) for name in parts}
        from_sheets = {name: part.graded.rows.sheet_golds for name, part in parts.items()}
        header = list(dict.fromkeys([*given.columns, *(heading_of[name] for name in parts if from_sheets[name])]))
        views = {name: CriterionView(written, name, None) for name in parts}
        places: Places = {name: [] for name in parts}
        seen: Counter[str] = Counter()
        cells: Spool[list[Any]] = Spool()
        for as_written, row in zip(written, given, strict=True):
            own = dict(row.cells)
            for name, view in views.items():
                place = seen[name] if view.has(as_written.cells) else None
                places[name].append(place)
                seen[name] += place is not None
                if place is not None and place in from_sheets[name]:
                    own[heading_of[name]] = from_sheets[name][place]
            cells.append(list(map(own.get, header)))
        return cls(header, cells, places, frame)

    @classmethod
    def of_a_long_table(cls, parts: Mapping[str, InputRows], frame: Any) -> Self:
        """The lines of each id as one row. A column that differs between them becomes one for each criterion."""
        places = joined({name: part.graded.rows.keys for name, part in parts.items()})
        values = {name: dict(zip(part.header, zip(*part, strict=True), strict=True)) for name, part in parts.items()}
        golds = {name: values[name].pop(part.gold_heading, None) for name, part in parts.items()}

        def spread(name: str, own: Sequence[Any]) -> list[Any]:
            return [None if place is None else own[place] for place in places[name]]

        columns: dict[str, list[Any]] = {}
        differing = []
        for column in dict.fromkeys(column for own in values.values() for column in own):
            if shared := _shared({name: own.get(column) for name, own in values.items()}, places):
                columns[column] = shared
            else:
                differing.append(column)
        for name, own in values.items():
            if its_golds := golds[name]:
                columns[gold_column_of(name)] = spread(name, its_golds)
            columns |= {own_column_of(name, column): spread(name, own[column]) for column in differing if column in own}
        return cls(list(columns), list(map(list, zip(*columns.values(), strict=True))), places, frame)

    def __len__(self) -> int:
        return len(self.cells)

    def __iter__(self) -> Iterator[list[Any]]:
        return iter(self.cells)

    def keep_aside(self, output: Path) -> list[Notice]:
        return keep_aside(output, self.header, gold_columns_in(self.header).values(), self)


def _shared(values: Mapping[str, Sequence[Any] | None], places: Places) -> list[Any] | None:
    """A column's value for each row, if all the criteria that have the row agree on it."""
    found: dict[int, Any] = {}
    for name, own in values.items():
        if own is None:
            return None
        for row, place in enumerate(places[name]):
            if place is not None and found.setdefault(row, own[place]) != own[place]:
                return None
    return [found[row] for row in range(len(found))]
