"""CSV and its kin, with any of the usual separators."""

import csv
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice, tee

from council.base.errors import InputError
from council.files.tables.header import HEADER_WITHIN, find_header, names_known, usual_width
from council.files.tables.rows import Table, TableRow
from council.files.text import MAX_LINE, AnyPath, lines_of, opened

_DELIMITERS = ",;\t|"
# Enough for the rows in which the header is looked for, though their cells have line breaks.
_TOP_LINES = 300


def delimited_table(path: AnyPath, gzipped: bool, known: Collection[str], given: Sequence[str] | None) -> Table:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE))
    with opened(path, gzipped) as file:
        lines = list(islice(lines_of(file, path), _TOP_LINES))
    if not "".join(lines).strip():
        raise InputError(f"{path} has no rows")
    tops = {delimiter: _top(lines, delimiter) for delimiter in _DELIMITERS}
    delimiter = max(_DELIMITERS, key=lambda choice: _plausibility(tops[choice][0], known, given))
    top, ends = tops[delimiter]
    header = find_header(top, known, given, str(path))
    skipped = ends[header.start]
    # Spaces that begin a cell are its own, unless the file is written as "a, b, c".
    padded = f"{delimiter} " in lines[ends[max(header.start - 1, 0)]]
    space_after_quote = re.compile(rf'" ++(?=[{delimiter}\r\n]|$)')

    def numbered() -> Iterator[tuple[int, list[str]]]:
        with opened(path, gzipped) as file:
            rest, to_check = tee(islice(lines_of(file, path), skipped, None))
            # A lenient reader lets a stray quote swallow rows, and a strict one refuses a space after a closing quote.
            tidied = (space_after_quote.sub('"', text) for text in to_check)
            checker = csv.reader(tidied, delimiter=delimiter, skipinitialspace=padded, strict=True)
            reader = csv.reader(rest, delimiter=delimiter, skipinitialspace=padded)
            line = skipped + 1
            try:
                for _, cells in zip(checker, reader, strict=True):
                    yield line, cells
                    line = skipped + reader.line_num + 1
            except csv.Error as error:
                raise InputError(f"{path}, line {line}: not valid CSV: {error}") from None

    def rows() -> Iterator[TableRow]:
        return header.rows(f"{path}, line", numbered())

    def columns() -> dict[str, list[str]] | None:
        width = len(header.names)
        cells: list[str] = []
        with opened(path, gzipped) as file, suppress(csv.Error):
            rest = islice(iter(partial(file.readline, MAX_LINE + 1), ""), skipped, None)
            for row in csv.reader(rest, delimiter=delimiter, skipinitialspace=padded, strict=True):
                if row and len(row) != width:
                    return None
                cells += row
            return header.ordinary_columns([cells[place::width] for place in range(width)])
        return None

    return Table(str(path), rows, header.columns, is_text=True, read_columns=columns)


def _top(lines: list[str], delimiter: str) -> tuple[list[list[str]], list[int]]:
    """The first rows, and how many lines come before each of them and after the last."""
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    rows = []
    ends = [0]
    with suppress(csv.Error):
        for cells in islice(reader, HEADER_WITHIN):
            rows.append(cells)
            ends.append(reader.line_num)
    return rows or [[]], ends


def _plausibility(top: list[list[str]], known: Collection[str], given: Sequence[str] | None) -> tuple[int, ...]:
    """A separator's score. The right one shows names that we know, and gives most rows the same number of cells."""
    width = len(given) if given else usual_width(top)
    regular = sum(len(cells) == width for cells in top) if width > 1 or given else 0
    if given:
        return (regular,)
    names = max(names_known(cells, known) for cells in top)
    # A header of one name reads the same under every separator, so its values can't tell which is right.
    if names and any(len(cells) == 1 and names_known(cells, known) for cells in top[:1]):
        return (names,)
    return (names, regular, width)
