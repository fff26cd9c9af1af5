"""Guarding what is at a verdict table's path: the user's input, and any golds that they typed into it."""

import shutil
from collections.abc import Iterable
from contextlib import suppress
from itertools import count, zip_longest
from operator import itemgetter
from pathlib import Path

from council.base.cells import cell_text, present
from council.base.errors import InputError
from council.base.notices import Notice, notice_of
from council.files.tables.reading import read_table
from council.files.tables.writing import format_of
from council.files.text import drafted, is_same_file
from council.files.verdict_columns import BEFORE_POSTERIOR, added_columns, as_it_was_given
from council.grading.verdicts import InputRows
from council.protocols.labels import label_key


def require_writable(output: Path, source: object, golds: object = None) -> None:
    """Refuse an output that would overwrite its input. A verdict table may be its own, since it loses nothing."""
    format_of(output)
    for given in (source, golds):
        if is_same_file(output, given) and not added_columns(read_table(output, BEFORE_POSTERIOR).columns):
            raise InputError(f"the output would overwrite {given}; give it another name")


def keep_aside(output: Path, rows: InputRows) -> list[Notice]:
    """Copy an earlier output that holds golds or columns which the new one won't. They may be a person's work."""
    column = _column_that_would_be_lost(output, rows) if output.exists() else None
    if column is None:
        return []
    stem, dot, suffixes = output.name.partition(".")
    names = (f"{stem}.earlier{number if number > 1 else ''}{dot}{suffixes}" for number in count(1))
    copy = next(path for path in map(output.with_name, names) if not path.exists())
    with drafted(copy) as draft:
        shutil.copyfile(output, draft)
    message = (
        f"{output} had values in {column!r:.80} that the input lacks, so it is kept as {copy}; "
        f"if they are golds, add --golds {copy}"
    )
    return [notice_of("kept_aside", message, copy=str(copy), column=column)]


def _column_that_would_be_lost(output: Path, rows: InputRows) -> str | None:
    with suppress(InputError):  # It is no table, and so has no golds.
        old = as_it_was_given(read_table(output, BEFORE_POSTERIOR))
        for column in old.columns:
            before = (present(row.cells.get(column)) for row in old)
            if column not in rows.header:
                now: Iterable[object] = ()
            elif column == rows.gold_heading:
                now = map(itemgetter(rows.header.index(column)), rows)
            else:
                continue
            if any(gold is not None and gold != new and _differ((gold, new)) for gold, new in zip_longest(before, now)):
                return column
    return None


def _differ(golds: Iterable[object]) -> bool:
    return len({label_key(cell_text(gold)) for gold in golds}) > 1
