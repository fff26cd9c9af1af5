"""Reading back a table that `decide` or `aggregate` wrote: its posteriors, and the golds in it."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from council.base.cells import Cells, cell_text, column_key, pick, present, structured
from council.base.errors import InputError, blamed
from council.base.notices import Notice
from council.files.layout import LIKELY_GOLD_NAMES, SURE_GOLD_NAMES, Fields, Layout, gold_guessed
from council.files.questions.golds import Namer, item_named_by, named_by
from council.files.tables.held import HeldTable
from council.files.tables.reading import TableSource, read_table
from council.files.tables.rows import Table
from council.files.verdict_columns import BEFORE_POSTERIOR, added_columns, as_it_was_given
from council.labels.sheets import Sheet, with_given_golds
from council.protocols.labels import as_label, match_label
from council.protocols.pairs import are_marked, item_named, pair_order
from council.protocols.scales import level_values

# A spreadsheet may have saved only the digits that it showed.
_ROUNDING = 0.05


class VerdictTable(NamedTuple):
    """`table` has only the input's columns. With `has_scores`, each posterior lists a scale's levels in order."""

    table: HeldTable
    posteriors: list[dict[str, float]]
    golds: list[str | None]
    has_scores: bool
    notices: list[Notice]


def traces_beside(table: Path) -> Path:
    """graded.csv has graded.traces.jsonl beside it, and so has graded.xlsx."""
    return table.with_name(f"{Path(table.name.removesuffix('.gz')).stem}.traces.jsonl")


def open_verdict_table(source: TableSource, layout: Layout) -> Table | None:
    """None for any other table. If that can't be read at all, its own reader will say why."""
    with suppress(InputError):
        table = read_table(source, BEFORE_POSTERIOR, layout.header, layout.sheet)
        if added_columns(list(table.first.cells)):
            return table
    return None


def read_verdict_table(
    written: Table, layout: Layout, sheet: Sheet | None, candidates: Iterable[object]
) -> VerdictTable:
    """Any of the `candidates` that the table has no column for is one that no seat gave."""
    added = added_columns(list(written.first.cells))
    unseen = [as_label(name) for name in candidates if not match_label(f"p_{as_label(name)}", added)]
    posteriors = []
    has_scores = "score" in added
    for row in written:
        with blamed(row.place):
            posterior = posterior_in(row.cells, added)
        has_scores = has_scores and _gives_its_score(posterior, row.cells.get("score"))
        posteriors.append(posterior and dict.fromkeys(unseen, 0.0) | posterior)
    given = as_it_was_given(written)
    table = HeldTable.of(given)
    fields = Fields(given, layout)
    labels = list(dict.fromkeys(label for posterior in posteriors for label in posterior))
    notices = _find_the_gold(fields, table, labels)
    gold_column = fields.one("gold")

    def label_of(gold: str, row: int) -> str:
        return _label(gold, list(posteriors[row]) or labels, layout, is_open="none of these" in posteriors[row])

    golds: dict[int, str] = {}
    for number, cell in enumerate(table.column(gold_column) if gold_column else ()):
        if present(cell) is not None and not layout.is_missing(cell_text(cell)):
            with blamed(table.place_of(number)):
                golds[number] = label_of(cell_text(cell).strip(), number)
    if sheet:
        from_the_sheet, unused = sheet.golds_for(table, table.columns, gold_column)
        golds, overruled = with_given_golds(golds, from_the_sheet, label_of)
        notices += unused + overruled
    return VerdictTable(table, posteriors, list(map(golds.get, range(len(table)))), has_scores, notices)


def posterior_in(cells: Cells, added: Sequence[str]) -> dict[str, float]:
    chances: Any = {name[2:]: cells.get(name) for name in added if name.casefold().startswith("p_")}
    if "posterior" in added:
        chances = structured(present(cells.get("posterior"))) or {}
        if not isinstance(chances, Mapping):
            raise ValueError(f"`posterior` holds {chances!r:.60}, which is not a mapping in JSON")
    posterior = {label: _probability(label, cell) for label, cell in chances.items() if present(cell) is not None}
    has_a_verdict = pick(cells, "verdict") is not None
    if has_a_verdict and abs(sum(posterior.values()) - 1) > _ROUNDING:
        raise ValueError(
            f"the probabilities add up to {sum(posterior.values()):.2f}; every column p_LABEL must stand between "
            "`calibrated` and `reason`"
        )
    return posterior


def _gives_its_score(posterior: Mapping[str, float], score: object) -> bool:
    """It doesn't if the levels are words, and their columns were put in another order."""
    mean = sum(posterior[level] * value for level, value in level_values(posterior).items())
    with suppress(ValueError):
        return abs(float(cell_text(score).replace(",", ".")) - mean) <= _ROUNDING * max(1, abs(mean))
    return not posterior


def _probability(label: str, cell: object) -> float:
    """A spreadsheet may have saved it with a decimal comma, or as a percentage."""
    text = cell_text(cell).strip().replace(",", ".")
    with suppress(ValueError):
        chance = float(text[:-1]) / 100 if text.endswith("%") else float(text)
        if 0 <= chance <= 1:
            return chance
    raise ValueError(f"p_{label} is {cell!r:.40}, which is not a probability")


def _find_the_gold(fields: Fields, table: HeldTable, labels: Sequence[str]) -> list[Notice]:
    if fields["gold"]:
        return []
    if sure := fields.named(SURE_GOLD_NAMES):
        fields.assign("gold", sure[0])
        return [gold_guessed(sure[0])]
    for column in fields.named((*LIKELY_GOLD_NAMES, "winner")):
        values = {cell_text(cell) for cell in table.column(column) if present(cell) is not None}
        if values and (column_key(column) == "winner" or all(named_by(x, tuple(labels), "text") for x in values)):
            raise InputError(
                f"{table.name}: the column {column!r} may be the gold; say --column gold={column} or "
                f"--column ignore={column}"
            )
    return []


def _label(gold: str, labels: Sequence[str], layout: Layout, is_open: bool) -> str:
    # The texts of a row's options are not read again, so a gold must name one by its label or its place.
    options = dict(zip(labels, labels, strict=True))
    pair = pair_order(labels) if len(labels) == 3 or are_marked(labels) else ()
    namer: Namer = partial(item_named_by, was_said=True) if pair else named_by
    if layout.gold_as and (label := namer(gold, options, layout.gold_as)):
        return label
    if label := match_label(gold, labels) or named_by(gold, options, "text"):
        return label
    if is_open:
        return gold
    # A letter names an item of a pair, and says nothing of classes such as `pass` and `fail`.
    if pair and (label := item_named(gold, pair)):
        return label
    advice = "; if it is a place among them, say --gold-as index or --gold-as from-1" if gold.isdecimal() else ""
    raise ValueError(f"gold {gold!r:.80} is not one of the candidates {list(labels)!r:.200}{advice}")
