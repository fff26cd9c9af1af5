"""How a verdict table was made. It is kept beside the table, so that later commands need no flag twice."""

import glob
import os
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

from pydantic import Field, JsonValue

from council.base.cells import column_named, column_of
from council.base.errors import InputError
from council.base.frozen import Frozen
from council.base.notices import Notice
from council.files.documents import of_known_format, read_document
from council.files.layout import Layout
from council.files.text import replacing
from council.protocols.tasks.task import GoldAs, StoredTask

PROVENANCE_FORMAT = 1
_ENDING = ".meta.json"
_DIGITS = 6


class Provenance(Frozen):
    """The settings that a verdict table was made with.

    Attributes:
        task: Its kind of task, with the candidates if all its rows have the same.
        rule: The rule's `name` and settings, or None if it was passed as an object.
        columns: The table's columns for our fields, and `missing` and `gold_as` how their cells were read.
        seats: The seats that were kept, if not all.
        traces: The file of its games, relative to the table. None if the table holds its own votes.
        shown: The columns that the seats were shown, if `decide` asked them.
        games: For a fingerprint of those cells of a row, that of its question.
        played: The fingerprints of its games, if they came as traces. Their file may have been written over since.
        header: The input's columns. Any other was added later.
        doubts: What spoke against the golds that a sheet added. It still does, now that they are in the table.
        confidences: For each likeliest answer, the probabilities that it had. They show which table this record is of.
    """

    format: Literal[1] = 1
    task: StoredTask
    rule: dict[str, JsonValue] | None = None
    costs: dict[str, float] | None = None
    base_rate: dict[str, float] | None = None
    columns: dict[str, list[str]] = Field(default_factory=dict)
    missing: list[str] = Field(default_factory=list)
    gold_as: GoldAs | None = None
    seats: list[str] | None = None
    traces: str | None = None
    shown: list[str] = Field(default_factory=list)
    games: dict[str, str] = Field(default_factory=dict)
    played: list[str] = Field(default_factory=list)
    header: list[str] = Field(default_factory=list)
    doubts: list[Notice] = Field(default_factory=list)
    confidences: dict[str, list[float]] = Field(default_factory=dict)

    def is_of(self, posteriors: Iterable[Mapping[str, float]]) -> bool:
        """Whether most of these are the table's, to the digits that a spreadsheet has kept of them."""
        found = [(label, x) for label, chances in confidences_of(posteriors).items() for x in chances]
        digits = next(n for n in range(_DIGITS + 1) if all(round(x, n) == x for _, x in found))
        known = {(label, round(x, digits)) for label, chances in self.confidences.items() for x in chances}
        return 2 * len(known.intersection(found)) >= len(found)

    def layout_under(self, given: Layout, columns: Sequence[str]) -> Layout:
        """The layout of the table as it now has these `columns`. What the user has `given` comes first."""
        kept = [x for x in columns if not column_named(x, given.mapped.get("ignore", ()))]
        mapped = {field: [x for x in paths if column_of(x, kept)] for field, paths in self.columns.items()}
        if column_named("gold", columns) and not column_named("gold", self.header):
            mapped["gold"] = []
        for field, paths in given.mapped.items():
            mapped[field] = [*mapped.get(field, ()), *paths] if field in ("system", "ignore") else paths
        mapped["ignore"] = [x for x in mapped.get("ignore", ()) if not column_named(x, given.mapped.get("gold", ()))]
        mapped = {field: paths for field, paths in mapped.items() if paths}
        settings = given.settings()
        settings["missing"] = given.missing.union(self.missing)
        settings["gold_as"] = given.gold_as or self.gold_as
        return Layout(mapped, **settings)


def confidences_of(posteriors: Iterable[Mapping[str, float]]) -> dict[str, list[float]]:
    found = defaultdict(set)
    for posterior in filter(None, posteriors):
        label = max(posterior, key=posterior.__getitem__)
        found[label].add(round(posterior[label], _DIGITS))
    return {label: sorted(chances) for label, chances in found.items()}


def write_provenance(table: Path, provenance: Provenance) -> None:
    if provenance.traces:
        with suppress(ValueError):  # On Windows, no relative path leads to another drive.
            relative = os.path.relpath(provenance.traces, table.resolve().parent)
            provenance = provenance.model_copy(update={"traces": Path(relative).as_posix()})
    with replacing(table.with_name(table.name + _ENDING)) as file:
        file.write(provenance.model_dump_json(exclude_none=True) + "\n")


def provenance_of(table: Path) -> Provenance | None:
    """How a verdict table was made, if that is on record. A copy in another format has the record of its original."""
    own = table.with_name(table.name + _ENDING)
    path = own if own.exists() else next(iter(_records_named(table.parent, _stem(table))), None)
    return _read(path) if path else None


def provenance_of_games(traces: Path) -> Provenance | None:
    """How `decide` made the table that these traces are beside, if it did."""
    records = map(_read, _records_named(traces.parent, traces.name.removesuffix(".traces.jsonl")))
    return next((x for x in records if x.shown and Path(x.traces or "") == traces.resolve()), None)


def traces_beside(table: Path) -> Path:
    """Where `decide` keeps a table's games: graded.csv has graded.traces.jsonl, and so has graded.xlsx."""
    return table.with_name(f"{_stem(table)}.traces.jsonl")


def _stem(table: Path) -> str:
    return Path(table.name.removesuffix(".gz")).stem


def _records_named(folder: Path, stem: str) -> list[Path]:
    """The records of the tables that have this name in any format, the latest first."""
    found = folder.glob(f"{glob.escape(stem)}.*{_ENDING}")
    records = [path for path in found if _stem(Path(path.name.removesuffix(_ENDING))) == stem]
    return sorted(records, key=lambda path: path.stat().st_mtime, reverse=True)


def _read(path: Path) -> Provenance:
    def validated(fields: Any) -> Provenance:
        return Provenance.model_validate(of_known_format(fields, PROVENANCE_FORMAT, "record of a verdict table"))

    try:
        provenance = read_document(path, validated)
    except InputError as error:
        raise InputError(f"{error}; without this file, the table is read by its columns alone") from None
    traces = provenance.traces and str((path.resolve().parent / provenance.traces).resolve())
    return provenance.model_copy(update={"traces": traces})
