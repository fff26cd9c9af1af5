"""Fingerprints of a row's cells that stay the same in every file format."""

from collections.abc import Iterable, Mapping
from typing import Any

from council.base.cells import Cells, cell_text, column_key, pick, plain_text, structured
from council.base.frozen import digest
from council.protocols.labels import label_key
from council.protocols.trace import Trace


def cells_fingerprint(cells: Cells, columns: Iterable[str]) -> str:
    """A fingerprint of these cells, which leaves out empty ones."""
    texts = ((column_key(name), comparable_text(pick(cells, name))) for name in columns)
    return digest(sorted((name, text) for name, text in texts if text))


def exact_fingerprint(cells: Cells, columns: Iterable[str]) -> str:
    """A fingerprint of these cells that heeds letter case and spacing."""
    return digest([plain_text(pick(cells, name)) for name in columns])


def pictures_key(known: Mapping[str, str], columns: Iterable[str], cells: Cells) -> str | None:
    """What is `known` of the image files that a row names in these columns."""
    return known.get(exact_fingerprint(cells, columns)) if known else None


def game_fingerprint(trace: Trace) -> str:
    """A fingerprint of a game: that of its question or, where that has no text, of its id and moves."""
    if trace.question:
        return trace.as_question().content()
    return digest([trace.id, [(move.seat, move.force, move.answer) for move in trace.moves]])


def comparable_text(value: Any) -> str:
    """A cell as text, less what a spreadsheet or another format may change."""
    text = " ".join(cell_text(_without_gaps(structured(value))).split())
    return label_key(text) if len(text) < 50 else text


def _without_gaps(value: Any) -> Any:
    """The value without its null fields. Parquet gives each mapping in a column every field that any of them has."""
    if isinstance(value, Mapping):
        return {str(key): _without_gaps(value[key]) for key in sorted(value, key=str) if value[key] is not None}
    return list(map(_without_gaps, value)) if isinstance(value, list) else value
