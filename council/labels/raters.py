"""From the sheets of any number of raters to one gold for each row."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from council.base.cells import column_named
from council.base.errors import InputError, blamed
from council.base.frozen import digest
from council.base.notices import notice_of
from council.files.fingerprints import cells_fingerprint, comparable_text
from council.files.provenance import Provenance
from council.files.verdict_columns import CANT_TELL
from council.labels.checks import ADVICE
from council.labels.sheets import MOST_LOST_TO_CHANGES, Placed, Sheet
from council.protocols.labels import label_key, match_label
from council.protocols.ratings import consensus
from council.protocols.rows import Rows


class _Rating(NamedTuple):
    """One rater's `gold` for a row, as it is read and as it was `written` at a `place`. One on record has no place."""

    gold: str
    written: str
    place: str = ""


def says_cant_tell(gold: str) -> bool:
    # Spreadsheets and phones curl the apostrophe.
    return label_key(gold.replace("\u2019", "'")) == label_key(CANT_TELL)


def with_sheets(rows: Rows, sheets: Sequence[Sheet]) -> Rows:
    """The rows with the consensus of the sheets' golds, which replaces any gold that the table has."""
    if not sheets:
        return rows
    placed = [sheet.placed_among(rows) for sheet in sheets]
    ratings = _ratings(rows, placed, _file_names(sheets))
    golds = list(rows.given_golds)
    as_written = dict(rows.sheet_golds)
    overruled = []
    for row, chosen in _chosen(rows, ratings).items():
        is_joined = any(rows.ratings.get(row, {}).get(name) == x.gold for name, x in ratings[row].items())
        if golds[row] not in (None, chosen.gold) and not is_joined:
            overruled.append(chosen.place)
        if chosen.place or golds[row] != chosen.gold:
            golds[row], as_written[row] = chosen.gold, chosen.written
    for row, own in ratings.items():
        if not own and rows.ratings.get(row):  # Its raters have taken their golds back.
            golds[row], as_written[row] = None, ""

    notices = [*rows.reading_notices, *(notice for sheet in placed for notice in sheet.notices)]
    if overruled:
        message = (
            f"{len(overruled)} golds differ from the table's own, and replace them; the first is at {overruled[0]}"
        )
        notices.append(notice_of("golds_conflict", message, golds=len(overruled)))
    if by_id := len({row for sheet in placed if sheet.is_by_id_alone for row in sheet.golds}):
        message = f"{by_id} golds were matched by their id alone, so nothing shows that their rows are unchanged"
        notices.append(notice_of("golds_by_id", message, golds=by_id))

    doubts = list(rows.doubts)
    if any(sheet.is_of_changed_rows for sheet in sheets):
        message = "some labels were drawn from the changed rows alone; measure this table --against the other run"
        doubts.append(notice_of("labels_not_random", message, of_changed_rows=True))
    lost = len({row for sheet in placed for row in sheet.changed if golds[row] is None})
    if as_written and lost > MOST_LOST_TO_CHANGES * (lost + len(as_written)):
        message = (
            f"{lost} rows lost their golds by changing, so the labels speak only for rows that didn't change; "
            + ADVICE["labels_outdated"]
        )
        doubts.append(notice_of("labels_outdated", message, rows=lost))
    rated = {row: {name: own[name].gold for name in own} for row, own in ratings.items() if own or golds[row] is None}
    held_out = {row for sheet in placed for row, lines in sheet.golds.items() if any(x.is_held_out for x in lines)}
    return replace(
        rows,
        given_golds=golds,
        sheet_golds=as_written,
        ratings={**rows.ratings, **rated},
        held_out=held_out.union(rows.held_out),
        are_golds_by_id=rows.are_golds_by_id or not all(sheet.is_proved for sheet in placed),
        doubts=doubts,
        reading_notices=notices,
    )


def _file_names(sheets: Sequence[Sheet]) -> list[str]:
    """What each sheet's rater is called where it names none. Two files are two raters, even if they have one name."""
    sources = [sheet.path.resolve() if sheet.path else place for place, sheet in enumerate(sheets)]
    times: Counter[str] = Counter()
    names = {}
    for source, sheet in zip(sources, sheets, strict=True):
        if source not in names:
            # The name is stored and shown to others, who have no business with this machine's folders.
            name = sheet.path.name if sheet.path and sheet.path.is_absolute() else sheet.name
            times[name] += 1
            names[source] = name if times[name] == 1 else f"{name} ({times[name]})"
    return [names[source] for source in sources]


def _ratings(rows: Rows, placed: Sequence[Placed], file_names: Sequence[str]) -> dict[int, dict[str, _Rating]]:
    """For each row of the sheets, the rating of each rater who could tell.

    Raters who are named join those on the table's record. A gold that names none may be a correction, and doesn't.
    """
    ratings: dict[int, dict[str, _Rating]] = {}
    names = defaultdict(set)
    spellings = {label_key(rater): rater for own in rows.ratings.values() for rater in own}
    is_a_candidate = match_label(CANT_TELL, rows.task.labels)
    for sheet, file_name in zip(placed, file_names, strict=True):
        for row, lines in sheet.golds.items():
            for written, place, named, _ in lines:
                ratings.setdefault(row, {})
                names[row].add(label_key(named))
                if says_cant_tell(written) and not is_a_candidate:
                    continue
                with blamed(place):
                    rating = _Rating(rows.read_gold(row, written), written, place)
                rater = spellings.setdefault(label_key(named), named) if named else file_name
                earlier = ratings[row].setdefault(rater, rating)
                if label_key(earlier.gold) != label_key(rating.gold):
                    advice = f"both are {rater:.80}'s" if named else "if two people gave them, add a column `rater`"
                    raise InputError(
                        f"{place}: this row's gold is {written!r:.60}, and {earlier.written!r:.60} at {earlier.place}; "
                        f"it is row {rows.ids[row]:.80} of the table, and {advice}"
                    )
    for row in (row for row in ratings if "" not in names[row] or not ratings[row]):
        others = {
            x: _Rating(gold, gold) for x, gold in rows.ratings.get(row, {}).items() if label_key(x) not in names[row]
        }
        ratings[row] = others | ratings[row]
    return ratings


def _chosen(rows: Rows, ratings: Mapping[int, Mapping[str, _Rating]]) -> dict[int, _Rating]:
    """Each row's consensus. The rows that are split between the same golds are dealt out evenly to those, by lot.

    To leave them out would keep only the easy rows. Dealt out so, they count in part in whatever takes one gold a row.
    """
    chosen = {}
    splits = defaultdict(list)
    for row, own in ratings.items():
        if not own:
            continue
        by_gold = {rating.gold: rating for rating in own.values()}
        golds = consensus([rating.gold for rating in own.values()], rows.task)
        chosen[row] = by_gold[golds[0]]
        if len(golds) > 1 and rows.given_golds[row] in golds:
            chosen[row] = by_gold[rows.given_golds[row] or ""]
        elif len(golds) > 1:
            splits[tuple(golds)].append((row, by_gold))
    for sides, its_rows in splits.items():
        lots = sorted({digest(rows.contents[row]) for row, _ in its_rows})
        turns = {lot: turn for turn, lot in enumerate(lots, int(lots[0], 16))}
        for row, by_gold in its_rows:
            chosen[row] = by_gold[sides[turns[digest(rows.contents[row])] % len(sides)]]
    return chosen


def ratings_to_record(rows: Rows, header: Sequence[str]) -> dict[str, object]:
    """The fields of a verdict table's `Provenance` that say what its one column of golds can't."""
    marks = _marks(rows, {*rows.ratings, *rows.held_out}, header)
    return {
        "ratings": {marks[row]: dict(golds) for row, golds in rows.ratings.items()},
        "held_out": sorted(marks[row] for row in rows.held_out),
    }


def with_recorded_ratings(rows: Rows, record: Provenance | None) -> Rows:
    """The rows with their raters and their marks from a table's record. A gold that was changed since has none."""
    if not (record and (record.ratings or record.held_out)):
        return rows
    marks = _marks(rows, range(len(rows)), record.header)
    held_out = set(record.held_out)

    def still_holds(row: int, golds: Mapping[str, str]) -> bool:
        gold = rows.given_golds[row]
        return gold in consensus(golds.values(), rows.task) if golds else gold is None

    return replace(
        rows,
        ratings={
            row: record.ratings[mark]
            for row, mark in marks.items()
            if mark in record.ratings and still_holds(row, record.ratings[mark])
        },
        held_out={row for row, mark in marks.items() if mark in held_out},
    )


def _marks(rows: Rows, some: Iterable[int], header: Sequence[str]) -> dict[int, str]:
    """What some rows are known by in a table's record: their ids or, for want of those, their cells."""
    columns = [name for name in header if not column_named(name, ["gold", rows.roles.gold or "gold"])]
    names = rows.names if rows.has_distinct_ids else None

    def mark(row: int) -> str:
        cells = rows.table[row]
        # A name that is in no cell was made up in reading, and the next reader may make up another.
        if names and comparable_text(names[row]) in map(comparable_text, cells.values()):
            return comparable_text(rows.ids[row])
        return cells_fingerprint(cells, columns)

    return {row: mark(row) for row in some}
