"""Guarding what is at a verdict table's path: the user's input, and any golds that they typed into it."""

import os
import shutil
from collections.abc import Iterable
from contextlib import suppress
from itertools import count, zip_longest
from operator import itemgetter
from pathlib import Path

from council.base.cells import column_named, pick
from council.base.errors import InputError
from council.base.notices import Notice
from council.files.tables.reading import read_table
from council.files.tables.spelling import cell_text, restored
from council.files.tables.writing import format_of
from council.files.text import drafted
from council.files.verdict_columns import BEFORE_POSTERIOR, added_columns
from council.grading.verdicts import InputRows
from council.protocols.labels import label_key


def require_writable(output: Path, source: object, golds: object = None) -> None:
    """Before any work. A verdict table may be its own input, since writing it again loses nothing."""
    format_of(output)
    for given in (source, golds):
        if is_same_file(output, given) and not added_columns(read_table(output, BEFORE_POSTERIOR).columns):
            raise InputError(f"the output would overwrite {given}; give it another name")


def is_same_file(output: Path, source: object) -> bool:
    is_a_file = isinstance(source, str | os.PathLike) and os.path.exists(source)
    return is_a_file and output.exists() and output.samefile(source)  # type: ignore[arg-type]


def keep_golds_aside(output: Path, rows: InputRows) -> list[Notice]:
    """Copy an earlier output that holds golds which the new one won't. They may be a person's work."""
    if not (output.exists() and _would_lose_golds(output, rows)):
        return []
    stem, dot, suffixes = output.name.partition(".")
    names = (f"{stem}.golds{number if number > 1 else ''}{dot}{suffixes}" for number in count(1))
    copy = next(path for path in map(output.with_name, names) if not path.exists())
    with drafted(copy) as draft:
        shutil.copyfile(output, draft)
    message = f"{output} held golds that the input doesn't, so it is kept as {copy}; to use them, add --golds {copy}"
    return [Notice(code="golds_kept_aside", message=message)]


def _would_lose_golds(output: Path, rows: InputRows) -> bool:
    with suppress(InputError):  # It is no table, and so has no golds.
        old = read_table(output, BEFORE_POSTERIOR)
        if column_named(rows.gold_heading, old.columns) is None:
            return False
        heading = rows.gold_heading
        before = (pick(row.cells, heading) for row in old)
        now = map(itemgetter(rows.header.index(heading)), rows) if heading in rows.header else ()
        return any(_differ(pair) for pair in zip_longest(before, now) if pair[0] is not None and pair[0] != pair[1])
    return False


def _differ(golds: Iterable[object]) -> bool:
    return len({label_key(restored(cell_text(gold))) for gold in golds}) > 1
