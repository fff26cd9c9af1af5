"""Fingerprints of a row's cells that stay the same in every file format."""

from collections.abc import Iterable, Mapping
from typing import Any

from council.base.cells import Cells, cell_text, column_key, pick, structured
from council.base.frozen import digest
from council.protocols.labels import label_key


def cells_fingerprint(cells: Cells, columns: Iterable[str]) -> str:
    """A fingerprint of these cells, which leaves out empty ones."""
    texts = ((column_key(name), comparable_text(pick(cells, name))) for name in columns)
    return digest(sorted((name, text) for name, text in texts if text))


def comparable_text(value: Any) -> str:
    """A cell as text, less what a spreadsheet or another format may change."""
    text = " ".join(cell_text(_without_gaps(structured(value))).split())
    return label_key(text) if len(text) < 50 else text


def _without_gaps(value: Any) -> Any:
    """The value without its null fields. Parquet gives each mapping in a column every field that any of them has."""
    if isinstance(value, Mapping):
        return {str(key): _without_gaps(value[key]) for key in sorted(value, key=str) if value[key] is not None}
    return list(map(_without_gaps, value)) if isinstance(value, list) else value
