"""How large a packed table will be once it is read, found before any of its cells is built."""

import os
import re
import zipfile
from collections.abc import Iterator
from importlib import import_module
from typing import Any
from xml.etree import ElementTree

from council.base.errors import InputError
from council.files.text import AnyPath

MAX_UNPACKED_BYTES = 2_000_000_000
MAX_SHEET_CELLS = 50_000_000
# A Parquet file is streamed, so one that is large on disk may be large in proportion.
_MOST_GROWTH = 1000
_BYTES_A_VALUE = MAX_UNPACKED_BYTES // MAX_SHEET_CELLS
_CHUNK = 1 << 22
_LONGEST_TAG = 1000
# <c r="AZ12" t="s">, with its column and row. A tag that closes itself is an empty cell's formatting.
_FILLED_CELL = re.compile(rb"""[<:]c\s(?:[^<>]{0,200}?\s)??r=["']([A-Z]{1,7})(\d{1,10})["'][^<>]{0,200}+(?<!/)>""")


def require_a_small_archive(path: AnyPath) -> None:
    """Refuse a zip archive that unpacks to too much."""
    with zipfile.ZipFile(path) as archive:
        if sum(part.file_size for part in archive.infolist()) > MAX_UNPACKED_BYTES:
            raise InputError(f"{path}: an archive may unpack to at most {MAX_UNPACKED_BYTES:,} bytes; use CSV")


def extents_of(path: AnyPath, sheet: str) -> Iterator[tuple[int, int]]:
    """The last row and column of an xlsx sheet, or of every sheet if the workbook doesn't say which part it is."""
    if not zipfile.is_zipfile(path):
        return
    with zipfile.ZipFile(path) as archive:
        parts = [name for name in archive.namelist() if "worksheets/" in name and name.endswith(".xml")]
        listed = [x for x in _attributes_in(archive, "xl/workbook.xml") if x.get("name") == sheet]
        links = {link for x in listed for key, link in x.items() if key.endswith("}id")}
        relations = _attributes_in(archive, "xl/_rels/workbook.xml.rels")
        targets = tuple(x.get("Target", "").lstrip("/") for x in relations if x.get("Id") in links)
        for name in [name for name in parts if name.endswith(targets)] or parts:
            yield _extent(archive, name)


def _attributes_in(archive: zipfile.ZipFile, part: str) -> list[dict[str, str]]:
    """The attributes of each element of an XML part, if there is such a part."""
    try:
        return [element.attrib for element in ElementTree.fromstring(archive.read(part)).iter()]
    except (KeyError, ElementTree.ParseError):
        return []


def _extent(archive: zipfile.ZipFile, name: str) -> tuple[int, int]:
    """The last row and column of an xlsx sheet. Its reader would take memory for every empty cell before them."""
    last_row = 0
    letters: set[bytes] = set()
    text = b""
    with archive.open(name) as sheet:
        while chunk := sheet.read(_CHUNK):
            text = text[-_LONGEST_TAG:] + chunk
            cells = _FILLED_CELL.findall(text)
            letters.update(column for column, _ in cells)
            last_row = max([last_row, *(int(row) for _, row in cells)])
    return last_row, max(map(_column_number, letters), default=0)


def _column_number(letters: bytes) -> int:
    number = 0
    for letter in letters:
        number = 26 * number + letter - ord("A") + 1
    return number


def require_a_small_parquet(path: AnyPath) -> None:
    limit = max(MAX_UNPACKED_BYTES, _MOST_GROWTH * os.path.getsize(path))
    total = 0
    for size in _parquet_sizes(path, limit):
        total += size
        if total > limit:
            raise InputError(
                f"{path}: a Parquet file of this size may unpack to at most {limit:,} bytes; split it, or use CSV"
            )


def _parquet_sizes(path: AnyPath, limit: int) -> Iterator[int]:
    """The bytes that a Parquet file unpacks to, in parts, with those that cost least to find first."""
    parquet = import_module("pyarrow.parquet")
    metadata = parquet.read_metadata(path)
    texts = []
    for group in map(metadata.row_group, range(metadata.num_row_groups)):
        for place in range(group.num_columns):
            chunk = group.column(place)
            width = _BYTES_A_VALUE + max(metadata.schema.column(place).length, 0)
            yield max(chunk.total_uncompressed_size, width * chunk.num_values)
            if chunk.physical_type == "BYTE_ARRAY":
                texts.append(chunk)
    # A text that is stored once may stand in every row, though none is longer than the chunk that holds it.
    if sum(chunk.num_values * chunk.total_uncompressed_size for chunk in texts) <= limit:
        return
    # Texts that share their beginnings can't be read as a dictionary, so only a few are built at a time.
    prefixed = {x.path_in_schema for x in texts if "DELTA_BYTE_ARRAY" in x.encodings}
    in_full = {x.path_in_schema for x in texts if "DELTA_LENGTH_BYTE_ARRAY" in x.encodings}
    shared = {x.path_in_schema for x in texts} - prefixed - in_full
    with parquet.ParquetFile(path, read_dictionary=list(shared)) as file:
        for columns, rows_at_once in ((shared, 10_000), (prefixed, 16)):
            for batch in file.iter_batches(rows_at_once, columns=list(columns)) if columns else ():
                yield sum(map(_text_bytes, batch.columns))


def _text_bytes(array: Any) -> int:
    """The length of all the texts in an Arrow array, with each counted as often as it comes."""
    arrow = import_module("pyarrow")
    compute = import_module("pyarrow.compute")
    if isinstance(array, arrow.ExtensionArray):
        return _text_bytes(array.storage)
    if isinstance(array, arrow.StructArray):
        return sum(map(_text_bytes, array.flatten()))
    if arrow.types.is_nested(array.type):
        return _text_bytes(array.values)
    if not isinstance(array, arrow.DictionaryArray):
        return int(array.nbytes)
    lengths = compute.binary_length(array.dictionary.cast(arrow.large_binary()))
    return int(compute.sum(lengths.take(array.indices), min_count=0).as_py())
