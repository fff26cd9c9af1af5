"""Guarding what is at a verdict table's path: the user's input, and any golds that they typed into it."""

from collections.abc import Collection, Iterable, Sequence
from itertools import zip_longest
from operator import itemgetter
from pathlib import Path
from typing import Any

from council.base.cells import cell_text, present
from council.base.errors import InputError
from council.base.notices import Notice
from council.files.keeping import keep_if_changed, kept_aside
from council.files.tables.reading import read_table
from council.files.tables.writing import format_of
from council.files.text import is_same_file
from council.files.verdict_columns import BEFORE_POSTERIOR, added_columns, as_it_was_given
from council.protocols.labels import label_key

_ADVICE = "; if it has golds, add --golds {copy}"


def require_writable(output: Path, source: object, golds: object = None) -> None:
    """Refuse an output that would overwrite its input. A verdict table may be its own, since it loses nothing."""
    format_of(output)
    for given in (source, *(golds if isinstance(golds, list | tuple) else [golds])):
        if is_same_file(output, given) and not added_columns(read_table(output, BEFORE_POSTERIOR).columns):
            raise InputError(f"the output would overwrite {given}; give it another name")


def keep_aside(
    output: Path, header: Sequence[str], gold_headings: Collection[str], rows: Iterable[Sequence[Any]]
) -> list[Notice]:
    """Copy an earlier output that has been changed, or that holds golds or columns which these `rows` lack."""
    if not output.is_file():
        return []
    if copied := keep_if_changed(output, _ADVICE):
        return copied
    old = as_it_was_given(read_table(output, BEFORE_POSTERIOR))
    for column in old.columns:
        if column in header and column not in gold_headings:
            continue
        before = (present(row.cells.get(column)) for row in old)
        now = map(itemgetter(header.index(column)), rows) if column in header else ()
        if any(gold is not None and gold != new and _differ((gold, new)) for gold, new in zip_longest(before, now)):
            return [kept_aside(output, f"had values in {column!r:.80} that the input lacks", _ADVICE)]
    return []


def _differ(golds: Iterable[object]) -> bool:
    return len({label_key(cell_text(gold)) for gold in golds}) > 1
