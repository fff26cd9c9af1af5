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
from council.protocols.criterion import Criterion
from council.protocols.records import Failure
from council.protocols.tasks.task import GoldAs, StoredTask

PROVENANCE_FORMAT = 2
_ENDING = ".meta.json"
_DIGITS = 6


class Provenance(Frozen):
    """The settings that a verdict table was made with.

    Attributes:
        task: Its kind of task, with the candidates if all its rows have the same.
        criterion: How its verdicts are scored, if they are a criterion's.
        instructions: The rubric that the seats were given, if `decide` asked them, and `template` how it worded a row.
        rule: The rule's `name` and settings, or None if it was passed as an object.
        columns: The table's columns for our fields, and `missing` and `gold_as` how their cells were read.
        seats: The seats that were kept, if not all.
        traces: The file of its games, relative to the table. None if the table holds its own votes.
        shown: The columns that the seats were shown, if `decide` asked them.
        games: For a fingerprint of those cells of a row, that of its question.
        pictures: For a fingerprint of a row's cells that name image files, that of what those files held.
        unanswered: For the fingerprint of a question that no seat answered, how they failed. Its game may not be kept.
        played: The fingerprints of its games, if they came as traces. Their file may have been written over since.
        header: The input's columns. Any other was added later.
        doubts: What spoke against the golds that a sheet added. It still does, now that they are in the table.
        ratings: For a row's id or fingerprint, each rater's gold.
        held_out: Those of the rows whose labels are set aside.
        confidences: For each likeliest answer, the probabilities that it had. They show which table this record is of.
    """

    format: Literal[1] = 1
    task: StoredTask
    criterion: Criterion | None = None
    instructions: str | None = None
    template: str | None = None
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
    pictures: dict[str, str] = Field(default_factory=dict, exclude_if=lambda pictures: not pictures)
    unanswered: dict[str, tuple[Failure, ...]] = Field(default_factory=dict, exclude_if=lambda failures: not failures)
    played: list[str] = Field(default_factory=list)
    header: list[str] = Field(default_factory=list)
    doubts: list[Notice] = Field(default_factory=list)
    ratings: dict[str, dict[str, str]] = Field(default_factory=dict, exclude_if=lambda ratings: not ratings)
    held_out: list[str] = Field(default_factory=list, exclude_if=lambda rows: not rows)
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


class RubricProvenance(Frozen):
    """How a table with criteria was made: each criterion's record is that of its view of the table."""

    format: Literal[2] = 2
    criteria: dict[str, Provenance]


def confidences_of(posteriors: Iterable[Mapping[str, float]]) -> dict[str, list[float]]:
    found = defaultdict(set)
    for posterior in filter(None, posteriors):
        label = max(posterior, key=posterior.__getitem__)
        found[label].add(round(posterior[label], _DIGITS))
    return {label: sorted(chances) for label, chances in found.items()}


def write_provenance(table: Path, provenance: Provenance | RubricProvenance) -> None:
    def relative(record: Provenance) -> Provenance:
        with suppress(ValueError):  # On Windows, no relative path leads to another drive.
            traces = record.traces and Path(os.path.relpath(record.traces, table.resolve().parent)).as_posix()
            return record.model_copy(update={"traces": traces})
        return record

    if isinstance(provenance, RubricProvenance):
        provenance = RubricProvenance(criteria={name: relative(x) for name, x in provenance.criteria.items()})
    else:
        provenance = relative(provenance)
    with replacing(table.with_name(table.name + _ENDING)) as file:
        file.write(provenance.model_dump_json(exclude_none=True) + "\n")


def provenance_of(table: Path, criterion: str | None = None) -> Provenance | None:
    """How a verdict table was made, if that is on record. A copy in another format has the record of its original."""
    path = _record_of(table)
    return _read(path, criterion) if path else None


def criteria_on_record(table: Path) -> list[str]:
    """The criteria that a verdict table was written with, if that is known."""
    path = _record_of(table)
    return read_document(path, lambda fields: list(fields.get("criteria", ()))) if path else []


def _record_of(table: Path) -> Path | None:
    own = table.with_name(table.name + _ENDING)
    return own if own.exists() else next(iter(_records_named(table.parent, _stem(table))), None)


def provenance_of_games(traces: Path) -> Provenance | None:
    """How `decide` made the table that these traces are beside, if it did."""
    stem = traces.name.removesuffix(".traces.jsonl")
    table, _, criterion = stem.rpartition(".")
    paths = [*_records_named(traces.parent, stem), *_records_named(traces.parent, table)]
    records = (_read(path, criterion) for path in paths)
    return next((x for x in records if x and x.shown and Path(x.traces or "") == traces.resolve()), None)


def traces_beside(table: Path, criterion: str | None = None) -> Path:
    """Where `decide` keeps a table's games: graded.csv has graded.traces.jsonl, or graded.NAME.traces.jsonl."""
    return table.parent / ".".join(filter(None, [_stem(table), criterion, "traces.jsonl"]))


def _stem(table: Path) -> str:
    return Path(table.name.removesuffix(".gz")).stem


def _records_named(folder: Path, stem: str) -> list[Path]:
    """The records of the tables that have this name in any format, the latest first."""
    found = folder.glob(f"{glob.escape(stem)}.*{_ENDING}")
    records = [path for path in found if _stem(Path(path.name.removesuffix(_ENDING))) == stem]
    return sorted(records, key=lambda path: path.stat().st_mtime, reverse=True)


def _read(path: Path, criterion: str | None) -> Provenance | None:
    def validated(fields: Any) -> Provenance | None:
        if of_known_format(fields, PROVENANCE_FORMAT, "record of a verdict table").get("format", 1) == 1:
            return Provenance.model_validate(fields)
        records = RubricProvenance.model_validate(fields).criteria
        return records.get(column_named(criterion or "", records) or "")

    try:
        provenance = read_document(path, validated)
    except InputError as error:
        raise InputError(f"{error}; without this file, the table is read by its columns alone") from None
    if provenance is None or provenance.traces is None:
        return provenance
    return provenance.model_copy(update={"traces": str((path.resolve().parent / provenance.traces).resolve())})
