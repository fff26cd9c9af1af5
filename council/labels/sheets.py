"""A sheet of rows for a person to label, and reading its golds back."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass
from itertools import chain
from typing import Any, NamedTuple, Self

from council.base.cells import Cells, column_key, column_named, column_of, pick, plain_text, present
from council.base.errors import InputError, blamed
from council.base.notices import Notice, notice_of
from council.files.criterion_views import (
    CRITERION,
    CriterionView,
    about_other_golds,
    criteria_named_in,
    criterion_key,
    gold_column_of,
    gold_columns_in,
)
from council.files.fingerprints import cells_fingerprint, pictures_key
from council.files.layout import ID_NAMES, SURE_GOLD_NAMES, Layout, is_material
from council.files.tables.reading import TableSource, is_a_path_or_frame
from council.files.tables.rows import Table, TableRow
from council.files.verdict_columns import HOLDOUT, PICTURES_KEY, RATER, ROW_KEY, as_it_was_given
from council.labels.checks import ADVICE
from council.labels.hidden_cells import CELLS_KEY, cell_fingerprint, hidden_cells
from council.labels.pairing import Pairing
from council.protocols.labels import as_label, label_key
from council.protocols.rows import CellTable, Rows

#: A table with a `gold` column, or a mapping from id to gold. With criteria, a gold is a mapping from each to its own.
OneGoldSource = TableSource | Mapping[Any, object]
#: One of those, or a list of files or data frames.
GoldSource = OneGoldSource | Sequence[TableSource]

# Rows that changed are not like those that didn't. If more of the labels went with them, the rest are no fair sample.
MOST_LOST_TO_CHANGES = 0.05
_NO = ("", "no", "n", "false", "0")

# "r12-3fa9c2d1": the row's number, and a fingerprint of its cells. No spreadsheet takes it for a number or a date.
# A row whose cells differ between criteria, as its votes do, has a fingerprint for each.
# A sheet of two runs has "c" for "r", or "b" if every row had changed. Its number is then doubled: see `blind_key`.
_KEY = re.compile(r"[rbc](\d{1,12})-([0-9a-f]{8}(?:-[0-9a-f]{8})*)")


class Given(NamedTuple):
    """A gold as a person wrote it, and where. The `rater` is empty if the sheet names none."""

    gold: str
    place: str
    rater: str
    is_held_out: bool


class Placed(NamedTuple):
    """A sheet's `golds` by row, and the rows that have `changed` since it labelled them.

    It `is_proved` that the other rows still say the same, or else the golds were placed by little more than an id.
    """

    golds: dict[int, list[Given]]
    changed: set[int]
    is_proved: bool
    is_by_id_alone: bool
    notices: list[Notice]


def row_key(row: int, views: Iterable[Cells], gold_column: str | None) -> str:
    """The key of a row, from its cells as each criterion has them."""
    return "-".join([f"r{row + 1}", *dict.fromkeys(_fingerprint(cells, gold_column) for cells in views)])


def blind_key(row: int, is_new: bool, is_of_all_rows: bool, views: Iterable[Cells], gold_column: str | None) -> str:
    """The key of a line in a sheet of two runs. Its run is in the parity of a sum, so that no person sees it."""
    fingerprints = row_key(0, views, gold_column).partition("-")[2]
    number = 2 * (row + 1) + (int(fingerprints[-1], 16) + is_new) % 2
    return f"{'b' if is_of_all_rows else 'c'}{number}-{fingerprints}"


def is_about_a_change(doubt: Notice) -> bool:
    """Whether a doubt is only that the labels lean to the rows that changed between two runs, or to the others."""
    return "of_changed_rows" in doubt.data or doubt.message.endswith(ADVICE["labels_outdated"])


class _Matched(NamedTuple):
    """For the places of a sheet's lines, the rows that they are `found` to be about, or were before those `changed`."""

    found: dict[int, int]
    changed: dict[int, int]
    keyed: set[int]
    has_the_text: bool
    notices: list[Notice]


class Divided(NamedTuple):
    """A sheet's lines for each of two runs, if it has any. `doubts` say why they are no sample of the new run."""

    old: "Sheet | None"
    new: "Sheet | None"
    notices: list[Notice]
    doubts: list[Notice]


class Sheet:
    """A labelled sheet, whose golds can be matched to a table's rows."""

    def __init__(self, source: OneGoldSource, layout: Layout) -> None:
        names = ("gold", *layout.mapped.get("gold", ()), *SURE_GOLD_NAMES, "label")
        table = _opened(source, names)
        if layout.criterion:
            table = CriterionView(table, layout.criterion, _criterion_column(table, layout))
        table = as_it_was_given(table)
        #: What its rater is called if it names none, and its file.
        self.name, self.path = table.name, table.path
        self._columns = table.columns
        self._key = column_named(ROW_KEY, table.columns)
        self._mapped_ids = layout.mapped.get("id", [])
        gold_column = next(filter(None, (column_named(name, table.columns) for name in names)), None)
        if gold_column is None and (criteria := ", ".join(gold_columns_in(table.columns))):
            raise InputError(f"{table.name} has no column `gold`, but golds for {criteria:.200}; choose a --criterion")
        if gold_column is None:
            raise InputError(f"{table.name} has no column `gold` (the columns are {', '.join(table.columns):.200})")
        self._gold_column = gold_column
        #: The rows that have been labelled.
        self.labelled: list[tuple[TableRow, str]] = []
        for row in table:
            with blamed(row.place):
                gold = pick(row.cells, gold_column)
                if gold is not None and not layout.is_missing(as_label(gold)):
                    self.labelled.append((row, as_label(gold)))
        keys = [self._parsed_key(row.cells) for row, _ in self.labelled]
        #: Whether it was drawn from the rows that changed between two runs, and others didn't.
        self.is_of_changed_rows = any(key[0][0] == "c" for key in keys if key)
        # The places of the lines that were drawn from the old run, from the new, and from a table by itself.
        self._runs: dict[bool | None, set[int]] = defaultdict(set)
        for place, key in enumerate(keys):
            is_new = bool((int(key[1]) + int(key[2][-1], 16)) % 2) if key and key[0][0] != "r" else None
            self._runs[is_new].add(place)
        self._pairing: Pairing | None = None

    def between(self, old: Rows, new: Rows, pairing: Pairing) -> Divided:
        """The lines, each for the run whose answer it is about."""
        sheet = self._with_hidden_cells(old, new)
        sheet._pairing = pairing
        return sheet._divided(old, new, pairing)

    def _with_hidden_cells(self, *runs: Rows) -> Self:
        """A copy. If a page saved it, it has the cells that its `cells_key` stands for in its place."""
        sheet = copy(self)
        if key := column_named(CELLS_KEY, self._columns):
            names = [*self._mapped_ids, *(x for rows in runs for x in (*rows.table.columns, *rows.roles.systems))]
            hidden = [hidden_cells(row.cells.get(key), names) for row, _ in self.labelled]
            sheet._columns = [x for x in self._columns if x != key] + list(dict.fromkeys(chain(*hidden)))
            sheet.labelled = [
                (row._replace(cells=row.cells | cells), gold)
                for (row, gold), cells in zip(self.labelled, hidden, strict=True)
            ]
        return sheet

    def _divided(self, old: Rows, new: Rows, pairing: Pairing) -> Divided:
        before, after = self._matched(old), self._matched(new)
        partners = {pair.old: pair.new for pair in pairing.pairs if not pair.is_changed}
        for_old, for_new = set(before.found), set(after.found)
        lost = set(range(len(self.labelled))) - for_old - for_new
        unchanged = {x for x in for_old if before.found[x] in partners}
        # A line with only an id may fit two answers. It is then of the one run that has all its fellows' keys.
        in_doubt = {x for x in for_old & for_new if partners.get(before.found[x]) != after.found[x]}
        in_doubt -= unchanged & self._runs.get(None, set()) if before.has_the_text and after.has_the_text else set()
        for is_new, places in self._runs.items():
            fits_old, fits_new = (places - lost <= run.keyed for run in (before, after))
            is_new = fits_new if fits_old != fits_new else is_new
            if not (fits_old or fits_new or (before.has_the_text and after.has_the_text)):
                is_new = None  # They may be about a third run, with the same ids.
            for_old -= set() if is_new is False else places & in_doubt
            for_new -= set() if is_new else places & in_doubt

        notices = [] if self.labelled else self.placed_among(new).notices
        unclear = "nothing says which run's answer they are about; put them in that run's own column `gold`"
        for places, cause in [(in_doubt - for_old - for_new, unclear), (lost, "neither run has their answers")]:
            if places:
                message = (
                    f"{len(places)} golds, the first at {self.labelled[min(places)][0].place}, are not used: {cause}"
                )
                notices.append(notice_of("golds_not_used", message, rows=len(places)))

        # Rows that were deleted leave a fair sample of the rest. Rows that were changed don't.
        are_told_apart = self._ids_among(self._columns) and self._ids_among(new.table.columns)
        strays = lost & {*before.changed, *after.changed} if are_told_apart else lost
        strays |= for_old & unchanged if self.is_of_changed_rows else set()
        if len(strays) <= MOST_LOST_TO_CHANGES * len(self.labelled):
            return Divided(self._only(for_old), self._only(for_new), notices, [])
        message = f"{self.name} was drawn for other runs, so only its golds of unchanged rows are used"
        notices.append(Notice(code="golds_not_used", message=message))
        doubt = notice_of("labels_not_random", f"{self.name} is no random sample of these rows", of_changed_rows=True)
        return Divided(self._only(for_old & unchanged), None, notices, [doubt] if for_old & unchanged else [])

    def _only(self, places: Collection[int]) -> Self | None:
        """Some lines, as a sheet of one run."""
        part = copy(self)
        part.labelled = [self.labelled[place] for place in sorted(places)]
        part.is_of_changed_rows, part._runs = False, {}
        return part if places else None

    def placed_among(self, rows: Rows) -> Placed:
        """Each gold under the row that it is for. That is found by its key, or else by what it says and its id."""
        if not self.labelled:
            return Placed(
                {}, set(), True, False, [Notice(code="golds_not_used", message=f"{self.name} has no gold filled in")]
            )
        if column_named(CELLS_KEY, self._columns):
            return self._with_hidden_cells(rows).placed_among(rows)
        found, changed, keyed, has_the_text, notices = self._matched(rows)
        if runs := [self._runs[is_new] for is_new in (True, False) if is_new in self._runs]:
            own = max(runs, key=lambda places: (len(places & keyed), len(places & found.keys())))
            own = own if own & found.keys() and (own & keyed or has_the_text or len(runs) == 1) else set()
            if (part := self._only(own | self._runs.get(None, set()))) is None:
                raise InputError(f"{self.name} was drawn from two runs, and this table is neither of them")
            return part.placed_among(rows)
        if lost := [row for place, (row, _) in enumerate(self.labelled) if place not in found and place not in changed]:
            problem = f"{len(lost)} labelled rows match no row of the table, the first at {lost[0].place}"
            if not (found or changed):
                raise InputError(f"{problem}; a sheet needs its `{ROW_KEY}`, or the table's `id`")
            notices.append(notice_of("golds_not_used", problem, rows=len(lost)))
        are_all_keyed = len(keyed) == len(self.labelled)
        is_by_id_alone = not are_all_keyed and not self._shared(rows.roles.judged)
        return Placed(
            self._by_row(found), set(changed.values()), are_all_keyed or has_the_text, is_by_id_alone, notices
        )

    def _matched(self, rows: Rows) -> _Matched:
        table, roles = rows.table, rows.roles
        keyed = ((place, self._keyed(place, table, roles.gold)) for place in range(len(self.labelled)))
        matching = _Matching(self.labelled, rows, {place: row for place, row in keyed if row is not None})
        if self._key:
            matching.by(self._keys_fingerprints, lambda cells: _fingerprint(cells, roles.gold))
        by_key = set(matching.found)

        judged, systems = self._shared(roles.judged), self._shared(roles.systems)
        ours, theirs = (self._ids_among(names) for names in (self._columns, table.columns))
        has_ids = bool(ours and theirs)
        has_the_text = len(judged) == len(roles.shown) if roles.shown else any(map(is_material, judged))
        shared = self._shared(table.columns)
        matching.by(_values_of(shared), _values_of(shared))
        if has_ids:
            matching.by(_values_of([*ours, *systems, *judged]), _values_of([*theirs, *systems, *judged]))
        if has_the_text and roles.shown:
            matching.by(_values_of([*systems, *judged]), _values_of([*systems, *judged]))
        # Between runs, ids and a system's name may be new each time. So lines are also known as the pairs are.
        pairing = self._pairing
        prompt = [pairing.column, *pairing.within] if pairing and pairing.compared else []
        answer = [*prompt, *pairing.compared] if pairing else []
        is_as_paired = bool(answer) and self._shared(answer) == answer
        if is_as_paired:
            matching.by(_values_of(answer), _values_of(answer), any_will_do=True)
        found = dict(matching.found)
        if has_ids:
            matching.by(_values_of([*ours, *systems]), _values_of([*theirs, *systems]))
        if is_as_paired:
            matching.by(_values_of(prompt), _values_of(prompt), any_will_do=True)
        changed = {place: row for place, row in matching.found.items() if place not in found}

        notices = self._about_the_changed(changed, table, [*judged, *answer])
        if redrawn := [place for place, row in found.items() if self._has_other_pictures(place, row, rows)]:
            changed |= {place: found.pop(place) for place in redrawn}
            message = (
                f"the image files of {len(redrawn)} rows have changed since they were labelled, so their golds are "
                f"not used; the first is at {self.labelled[min(redrawn)][0].place}"
            )
            notices.append(notice_of("golds_not_used", message, rows=len(redrawn)))
        return _Matched(found, changed, by_key, has_the_text, notices)

    def _has_other_pictures(self, place: int, row: int, rows: Rows) -> bool:
        then = pick(self.labelled[place][0].cells, PICTURES_KEY)
        return bool(then) and pictures_key(rows.pictures, rows.roles.images, rows.table[row]) not in (None, then)

    def _shared(self, columns: Sequence[str]) -> list[str]:
        """Those of a table's columns that the sheet has too, but for its golds."""
        return [name for name in columns if column_named(name, self._columns) not in (None, self._gold_column)]

    def _about_the_changed(self, changed: Mapping[int, int], table: CellTable, judged: Sequence[str]) -> list[Notice]:
        if not changed:
            return []
        place = min(changed)
        then, now = self.labelled[place][0], table[changed[place]]
        column = next(name for name in judged if _values_of([name])(then.cells) != _values_of([name])(now))
        message = (
            f"{len(changed)} rows have changed since they were labelled, so their golds are not used; at {then.place} "
            f"it is {column!r:.80}. If that column was not judged, delete it from {self.name}"
        )
        return [notice_of("golds_not_used", message, rows=len(changed), column=column)]

    def _by_row(self, found: Mapping[int, int]) -> dict[int, list[Given]]:
        golds = defaultdict(list)
        for place, number in sorted(found.items()):
            row, gold = self.labelled[place]
            rater, holdout = (plain_text(pick(row.cells, name)).strip() for name in (RATER, HOLDOUT))
            golds[number].append(Given(gold, row.place, rater, is_marked(holdout)))
        return dict(golds)

    def _parsed_key(self, cells: Cells) -> re.Match[str] | None:
        return _KEY.fullmatch(str(cells.get(self._key or "")).strip().lower())

    def _keys_fingerprints(self, cells: Cells) -> list[str]:
        key = self._parsed_key(cells)
        return key[2].split("-") if key else []

    def _keyed(self, place: int, rows: CellTable, gold_column: str | None) -> int | None:
        """The row that a key names, if it still stands there."""
        key = self._parsed_key(self.labelled[place][0].cells)
        if key is None:
            return None
        row = int(key[1]) // (1 if key[0][0] == "r" else 2) - 1
        return row if 0 <= row < len(rows) and _fingerprint(rows[row], gold_column) in key[2] else None

    def _ids_among(self, columns: Sequence[str]) -> list[str]:
        if self._mapped_ids and all(column_of(path, columns) for path in self._mapped_ids):
            return self._mapped_ids
        return [name for name in ("id", *ID_NAMES) if column_named(name, columns)][:1]


@dataclass(frozen=True)
class _Matching:
    """Matches a sheet to a table. `found` maps the place of each `labelled` row to its row in the table."""

    labelled: Sequence[tuple[TableRow, str]]
    rows: Rows
    found: dict[int, int]

    def by(
        self,
        in_the_sheet: Callable[[Cells], object],
        in_the_table: Callable[[Cells], object],
        any_will_do: bool = False,
    ) -> None:
        """Match the remaining rows by a value that they have in both the sheet and the table.

        The sheet's may be a list of values, each of which is tried. Unlike rows with one value are refused, unless
        `any_will_do`.
        """
        wanted = defaultdict(list)
        for place, (row, _) in enumerate(self.labelled):
            if place not in self.found and (marks := in_the_sheet(row.cells)) is not None:
                for mark in marks if isinstance(marks, list) else [marks]:
                    wanted[mark].append(place)
        for number in range(len(self.rows)) if wanted else ():
            for place in wanted.get(in_the_table(self.rows.table[number]), ()):
                first = self.found.setdefault(place, number)
                if first != number and not (any_will_do or self._are_alike(first, number)):
                    raise InputError(
                        f"{self.labelled[place][0].place}: this matches rows {first + 1} and {number + 1} of the "
                        "table, which differ; add a column that tells them apart"
                    )

    def _are_alike(self, one: int, other: int) -> bool:
        rows = self.rows
        if rows.contents[one] == rows.contents[other]:
            return True
        return _fingerprint(rows.table[one], rows.roles.gold) == _fingerprint(rows.table[other], rows.roles.gold)


def _values_of(columns: Sequence[str]) -> Callable[[Cells], tuple[str, ...] | None]:
    def values(cells: Cells) -> tuple[str, ...] | None:
        texts = tuple(cell_fingerprint(pick(cells, column)) for column in columns)
        return texts if any(texts) else None

    return values


def _fingerprint(cells: Cells, gold_column: str | None) -> str:
    """The fingerprint in a row's key, which is the same before and after the row is labelled."""
    left_out = {"gold", column_key(ROW_KEY), column_key(gold_column or "gold")}
    return cells_fingerprint(cells, [name for name in cells if column_key(name) not in left_out])[:8]


def sheets_in(golds: GoldSource | None, layout: Layout) -> list[Sheet]:
    return [Sheet(source, layout) for source in _sources_in(golds)]


def golds_by_criterion(
    golds: GoldSource | None, layout: Layout, criteria: Sequence[str]
) -> tuple[dict[str, list[Table]], list[Notice]]:
    """For each criterion, those of the sheets that have golds for it; and notices of any golds that are for none."""
    sheets: dict[str, list[Table]] = {name: [] for name in criteria}
    notices = []
    for source in _sources_in(golds):
        table = _opened(source, list(map(gold_column_of, criteria))).remembered()
        column = _criterion_column(table, layout)
        named = criteria_named_in(table, column) if column else list(gold_columns_in(table.columns))
        if not named and len(criteria) > 1:
            raise InputError(
                f"{table.name} doesn't say which criterion its golds are for; give it a column `criterion`, or a "
                f"column for each, such as {gold_column_of(criteria[0])}"
            )
        filled = [name for name in named or criteria if Sheet(table, layout.of_criterion(name)).labelled]
        for name in criteria:
            if criterion_key(name) in map(criterion_key, filled):
                sheets[name].append(table)
        notices += about_other_golds(table.name, filled, criteria)
        plain = column_named("gold", table.columns) if named and not column else None
        if plain and any(present(row.cells.get(plain)) is not None for row in table):
            message = f"{table.name}: {plain!r} is not used, since nothing says which criterion it is for"
            notices.append(notice_of("golds_not_used", message, column=plain))
        if not filled:
            notices.append(Notice(code="golds_not_used", message=f"{table.name} has no gold filled in"))
    return sheets, notices


def _sources_in(golds: GoldSource | None) -> list[Any]:
    if isinstance(golds, list | tuple) and all(map(is_a_path_or_frame, golds)):
        return list(golds)
    return [] if golds is None else [golds]


def _opened(source: OneGoldSource, likely: Sequence[str]) -> Table:
    if isinstance(source, Mapping):
        source = [{"id": name, **_gold_cells(gold)} for name, gold in source.items()]
    return Layout().open_as_written(source, [ROW_KEY, *likely])


def _gold_cells(gold: object) -> dict[str, object]:
    return {gold_column_of(name): own for name, own in gold.items()} if isinstance(gold, Mapping) else {"gold": gold}


def _criterion_column(sheet: Table, layout: Layout) -> str | None:
    names = (*layout.mapped.get(CRITERION, ()), CRITERION)
    return next(filter(None, (column_named(name, sheet.columns) for name in names)), None)


def is_marked(cell: str) -> bool:
    """Whether a cell of the column `holdout` sets its row aside."""
    return label_key(cell) not in _NO
