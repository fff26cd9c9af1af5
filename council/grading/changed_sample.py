"""`council sample --against`: a sheet of both runs' answers to prompts whose answer changed."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple

from council.base.cells import Cells, cell_text, column_of, pick
from council.base.frozen import digest
from council.base.notices import of_criteria
from council.files.criterion_views import criterion_among, gold_column_of, own_column_of
from council.files.fingerprints import pictures_key
from council.files.layout import holds_traces
from council.files.loading import Reading
from council.files.tables.rows import Table
from council.files.verdict_columns import PICTURES_KEY
from council.grading.sources import WHOLE, load_parts
from council.grading.two_runs import Runs, runs_of
from council.labels.sampling import Draw, Line, Population
from council.labels.sheets import GoldSource, blind_key
from council.protocols.rows import Rows


class _Answer(NamedTuple):
    """One run's answer in a changed pair, as the `rows` of one criterion have it."""

    rows: Rows
    row: int
    #: The same under every criterion.
    name: str
    prompt: str

    @property
    def cells(self) -> Cells:
        return self.rows.table[self.row]

    @property
    def lacks_a_gold(self) -> bool:
        return self.rows.golds[self.row] is None


def draw_changed(
    source: Table,
    against: Table,
    size: int,
    seed: int,
    reading: Reading,
    golds: GoldSource | None,
    criteria: Sequence[str],
) -> Draw:
    """Draw `size` answers that lack a label. A pair's two stand together, in an order drawn by lot.

    The pairs are drawn without regard to their verdicts, since the judges may be blind to what went wrong.
    Where the source has a line for each criterion, so has the sheet.
    """
    old, new = (load_parts(run, reading, golds, places_sheets=False) for run in (against, source))
    runs, notices = runs_of(old, new)
    if criteria:
        runs = {name: runs[name] for name in (criterion_among(name, list(filter(None, runs))) for name in criteria)}
    unlabelled = _unlabelled(runs, seed)
    drawn = unlabelled[:size]
    count = len(drawn)
    criterion_column = (
        None if WHOLE in runs or holds_traces(new.source) else reading.layout.criterion_column(new.source)
    )
    if criterion_column:
        drawn = [(is_new, {name: x}) for is_new, views in drawn for name, x in views.items() if x.lacks_a_gold]

    is_of_all_rows = all(set(x.loaded.rows.states) == {"changed"} for own in runs.values() for x in (own.old, own.new))
    keys = [
        blind_key(
            _first(views).row, is_new, is_of_all_rows, (x.cells for x in views.values()), _first(views).rows.roles.gold
        )
        for is_new, views in drawn
    ]
    columns: dict[str, list[Any]] = {}
    if not all(own.pairing.compared for own in runs.values()):
        # The person has to look the answer up, and so can't be blind.
        columns["from_run"] = [(source if is_new else against).name for is_new, _ in drawn]
    for column in dict.fromkeys(column for own in runs.values() for column in _shown(own)):
        cells = [{name: pick(answer.cells, column) for name, answer in views.items()} for _, views in drawn]
        if all(len(set(map(cell_text, line.values()))) == 1 for line in cells):
            columns[column] = [next(iter(line.values())) for line in cells]
        else:
            columns |= {own_column_of(name, column): [line.get(name) for line in cells] for name in runs}
    answers = [_first(views) for _, views in drawn]
    if any(pictures := [pictures_key(x.rows.pictures, x.rows.roles.images, x.cells) for x in answers]):
        columns[PICTURES_KEY] = pictures
    if criterion_column:
        columns[criterion_column] = [name for _, views in drawn for name in views]
    gold_columns = ["gold"] if WHOLE in runs or criterion_column else list(map(gold_column_of, runs))
    notices += of_criteria({name: own.pairing.notices for name, own in runs.items()})
    part = cache(lambda is_new, name: Population(source if is_new else against, reading, name or None))
    lines = [
        Line(key, {part(is_new, name): x.row for name, x in views.items()}, first.name, first.prompt)
        for key, (is_new, views), first in zip(keys, drawn, answers, strict=True)
    ]
    return Draw(lines, columns, gold_columns, criterion_column, count, len(unlabelled), [], notices)


def _first(views: Mapping[str, _Answer]) -> _Answer:
    return next(iter(views.values()))


def _unlabelled(runs: Mapping[str, Runs], seed: int) -> list[tuple[bool, dict[str, _Answer]]]:
    """The changed answers that lack a gold on any criterion, in the order of the draw, each with whether it is new."""
    answers: dict[tuple[str, str, bool], dict[str, _Answer]] = defaultdict(dict)
    for name, (old, new, pairing) in runs.items():
        before, after = old.loaded.rows, new.loaded.rows
        times: dict[str, int] = defaultdict(int)
        for pair in pairing.changed:
            where = digest([pair.prompt, [cell_text(pick(after.table[pair.new], x)) for x in pairing.within]])
            times[where] += 1
            lot = digest([seed, where, times[where]])
            prompt = after.groups[pair.new] or digest(pair.prompt)
            for is_new, rows, row in [(False, before, pair.old), (True, after, pair.new)]:
                own = digest([lot, "new" if is_new else "old"])
                answers[lot, own, is_new][name] = _Answer(rows, row, own, prompt)
    in_order = ((key[-1], answers[key]) for key in sorted(answers))
    return [(is_new, views) for is_new, views in in_order if any(x.lacks_a_gold for x in views.values())]


def _shown(runs: Runs) -> list[str]:
    """The columns of what was judged, and those others that hold no vote and don't give the run away."""
    old, new, pairing = runs.old.loaded.rows, runs.new.loaded.rows, runs.pairing
    ids = [*runs.new.loaded.layout.mapped.get("id", ()), "id", "group"]
    named = {column_of(x, new.table.columns) for x in (*ids, *new.roles.prompts, *new.roles.asked, *new.roles.others)}

    def is_shown(column: str) -> bool:
        if not pairing.compared:
            return column in named
        if column in {column_of(x, new.table.columns) for x in pairing.compared}:
            return True
        if column not in named or not column_of(column, old.table.columns):
            return False
        before, after = (list(map(cell_text, rows.table.column(column))) for rows in (old, new))
        return all(before[pair.old] == after[pair.new] for pair in pairing.changed)

    return list(filter(is_shown, new.table.columns))
