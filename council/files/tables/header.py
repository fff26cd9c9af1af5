"""From a grid of cells to rows: finding the header, which may stand below a title."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from string import ascii_uppercase
from typing import Any, NamedTuple

from council.base.cells import column_key
from council.base.errors import InputError
from council.files.tables.rows import MAX_COLUMNS, TableRow

HEADER_WITHIN = 30

Grid = Sequence[Sequence[Any]]


class Header(NamedTuple):
    """A table's header. `names` has an entry for each cell, None for a margin. The data begin at row `start`."""

    names: list[str | None]
    start: int

    @property
    def columns(self) -> list[str]:
        return [name for name in self.names if name is not None]

    def rows(self, unit: str, numbered: Iterable[tuple[int, Sequence[Any]]]) -> Iterator[TableRow]:
        """The data rows with their cells named, skipping empty rows and the repeated header of joined files."""
        names: list[Any] = self.names
        width = len(names)
        margins = [place for place, name in enumerate(names) if name is None]
        again = [name or "" for name in names]
        for number, cells in numbered:
            # Most rows show by their last cell that they are ordinary, which saves a look at the rest.
            if len(cells) != width or _text(cells[-1]) in ("", again[-1]):
                texts = [_text(cell) for cell in cells]
                if not any(texts) or texts[:width] == again:
                    continue
                if len(cells) < width or any(texts[width:]):
                    raise InputError(f"{unit} {number}: the header has {width} columns, and this row {len(cells)}")
            named = dict(zip(names, cells, strict=False))
            if margins:
                if any(_text(cells[place]) for place in margins):
                    raise InputError(f"{unit} {number}: a value stands in a column that has no name")
                del named[None]
            yield TableRow(unit, number, named)

    def ordinary_columns(self, columns: Sequence[list[str]]) -> dict[str, list[str]] | None:
        """The columns by name, if `rows` would pass over none of their rows, and find fault with none."""
        if None in self.names:
            return None
        unusual: Iterable[int] = range(len(columns[0]))
        for name, values in zip(self.names, columns, strict=True):
            unusual = [row for row in unusual if values[row].strip() in ("", name)]
        return None if unusual else dict(zip(self.columns, columns, strict=True))


def names_known(cells: Sequence[Any], known: Collection[str]) -> int:
    """How many of the `known` column keys are among these cells."""
    return len({key for cell in cells if len(text := _text(cell)) < 200 and (key := column_key(text)) in known})


def usual_width(top: Grid) -> int:
    widths = Counter(len(cells) for cells in top if _filled(cells))
    return max(widths, key=lambda width: (widths[width], width), default=0)


def find_header(top: Grid, known: Collection[str], given: Sequence[str] | None, name: str) -> Header:
    """The header among a table's `top` rows: the one with the most `known` names, or else the first full one."""
    if given is not None:
        return _checked([str(column).strip() for column in given], top, 0, name)
    first_full = _first_full(top)
    place = max(range(len(top)), key=lambda row: names_known(top[row], known))
    count = names_known(top[place], known)
    # Familiar words may well be values, such as the language "id", if a whole row of names stands above them.
    is_outranked = _filled(top[first_full]) >= 3 and (count == 1 or names_known(top[first_full], known))
    is_a_value = count == 1 and _looks_like_data(top[place], top[place + 1 :])
    if not count or (first_full < place and (is_outranked or is_a_value)):
        place = first_full
        if not names_known(top[place], known) and _looks_like_data(top[place], top[place + 1 :]):
            raise InputError(f"{name}: found no header; {header_advice(top[place])}")
    return _checked([_text(cell) for cell in top[place]], top, place + 1, name)


def header_advice(cells: Sequence[Any]) -> str:
    """How to read a table whose first row, `cells`, is not a header."""
    options = ascii_uppercase[: max(len(cells) - 2, 0)]
    last = _text(cells[-1]).upper()
    if len(options) > 1 and len(last) == 1 and last in options:
        return f"if the first row is a question, name the columns with --header question,{','.join(options)},gold"
    return f"if the first row is data, give its {len(cells)} columns names with --header NAME,NAME,..."


def _checked(texts: list[str], top: Grid, start: int, name: str) -> Header:
    while texts and not texts[-1]:
        texts.pop()
    if not 1 <= len(texts) <= MAX_COLUMNS:
        raise InputError(f"{name}: a table has 1 to {MAX_COLUMNS:,} named columns, not {len(texts):,}")
    for text, times in Counter(texts).items():
        if text and times > 1:
            advice = "rename one, or if the file has no header, name its columns with --header"
            raise InputError(f"{name}: two columns are named {text!r:.80}; {advice}")
    names: list[str | None] = [text or None for text in texts]
    # Nameless columns on the left are a spreadsheet's margin or, if they have values, a data frame's index.
    for place in range(next(place for place, text in enumerate(texts) if text)):
        if any(_text(cells[place]) for cells in top[start:] if len(cells) > place):
            names[place] = f"Unnamed: {place}" if "" in names else ""
    return Header(names, start)


def _first_full(top: Grid) -> int:
    width = usual_width(top)
    fullest = max((_filled(cells) for cells in top if len(cells) == width), default=0)
    # An index column has no name.
    enough = fullest - 1 if fullest > 2 else fullest
    return next((row for row, cells in enumerate(top) if len(cells) >= width and _filled(cells) >= enough), 0)


def _looks_like_data(cells: Sequence[Any], below: Grid) -> bool:
    """Whether a row is data and no header. A column's name doesn't come again among its values."""
    others = [row for row in below if list(row) != list(cells)]
    return any(_text(a) and _text(a) == _text(b) for row in others for a, b in zip(cells, row, strict=False))


def _filled(cells: Sequence[Any]) -> int:
    return sum(1 for cell in cells if _text(cell))


def _text(cell: Any) -> str:
    return "" if cell is None else str(cell).strip()
