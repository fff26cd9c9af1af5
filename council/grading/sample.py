"""`council sample`: a sheet or a page of random rows for people to label."""

from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from rich.console import Group, RenderableType

from council.base.errors import InputError
from council.base.flags import FlagError, repeated
from council.base.notices import WithNotices
from council.base.terminal import cell
from council.config.loader import read_source
from council.config.plugins import Plugins, load_plugins
from council.config.schema import declared_task
from council.display.result import Result
from council.files.criterion_views import criterion_among, gold_columns_in
from council.files.keeping import keep_if_changed, mark_as_written
from council.files.layout import Columns, Layout
from council.files.loading import Reading, Traces, are_traces, in_memory, opened
from council.files.tables.frames import make_frame
from council.files.tables.rows import Table
from council.files.tables.writing import format_of, write_table
from council.files.text import AnyPath, is_same_file, replacing
from council.files.traces import write_traces
from council.files.verdict_columns import HOLDOUT, ROW_KEY
from council.grading.changed_sample import draw_changed
from council.grading.verdicts import Verdicts, write_verdicts
from council.labels.page import page_of
from council.labels.sampling import draw_rows, held_out
from council.labels.sheets import GoldSource, Sheet
from council.protocols.tasks.task import Task


class Sample(Result, WithNotices):
    """The rows that `sample` drew. Its frame has the columns that a sheet has.

    Attributes:
        output: The sheet or the page that was written.
        drawn: How many rows it has.
        of: How many there were to draw from.
        notices: What the raters won't see, and the like. `warnings` is their text.
    """

    __view__ = "council.grading.sample:sample_view"

    output: Path
    drawn: int
    of: int

    def to_frame(self) -> Any:
        """The sheet as a data frame. It needs pandas, or else polars."""
        return make_frame(self._facts["cells"], like=None)


def sample_view(sample: Sample, said: Sequence[str], cells: object) -> RenderableType:
    return Group(*map(cell, said))


def sample(
    source: Traces | Verdicts,
    output: AnyPath,
    *,
    size: int = 100,
    seed: int = 0,
    holdout: float | None = None,
    council: AnyPath | None = None,
    seats: Collection[str] | None = None,
    criterion: str | Sequence[str] | None = None,
    against: Traces | Verdicts | None = None,
    golds: GoldSource | None = None,
    candidates: Sequence[object] | None = None,
    scale: Sequence[object] | None = None,
    columns: Columns | None = None,
    column: Sequence[str] | None = None,
    header: Sequence[str] | None = None,
    sheet: str | None = None,
    missing: Iterable[object] | None = None,
    plugin: Plugins = None,
) -> Sample:
    """Draw random rows for people to label, without their verdicts or votes. No model is called.

    Args:
        source: A table, a verdict table, votes or traces: a file, a data frame, rows, or what `decide` returned.
        output: A page to label on, if it ends in `.html`; otherwise a sheet, in the format that its name asks for.
        size: How many rows to draw. A larger sample begins as a smaller one does.
        seed: Seeds the draw.
        holdout: The share of the prompts whose labels are set aside for a last comparison, such as 0.3.
        council: The YAML file with the rubric and the candidates. By default, a verdict table's record has them.
        seats: The columns to hide. By default, those that look like votes.
        criterion: The criterion to label, or several. By default, all.
        against: An old run. Only answers that have changed since are drawn, from both runs.
        golds: With `against`, the sheets whose rows need no label again.
        candidates: The answers that a rater may give. By default, the table's.
        scale: The levels that a rater may give, from lowest to highest.
        columns: The table's own names for our fields, as in `{"question": "text"}`.
        column: The same as `--column` takes them, as in `["question=text"]`.
        header: The columns' names, for a file that has no header.
        sheet: Which sheet to read, of a workbook that has several.
        missing: Values that stand for no vote or no gold.
        plugin: Python files to run first, whose rules and protocols can then be named.

    Raises:
        InputError: If the table can't be read, the output holds golds, or a page would be too large.

    >>> drawn = sample("votes.csv", "sheet.csv", size=10, holdout=0.3)
    >>> drawn.drawn, drawn.of, int(drawn.to_frame()["holdout"].count())
    (10, 40, 3)
    """
    load_plugins(plugin)
    if size < 1:
        raise InputError(f"`size` is how many rows to draw, and not {size}")
    if holdout is not None and not 0 <= holdout <= 1:
        raise InputError(f"`holdout` is a share of the rows, such as 0.3, and not {holdout:g}")
    if golds is not None and against is None:
        raise FlagError("--golds is for --against; for more rows, draw a larger sheet")
    path = Path(output)
    is_a_page = path.suffix.lower() in (".html", ".htm")
    _require_a_free_name(path, is_a_page, [x for x in (source, against, council) if isinstance(x, str | Path)])
    reading = Reading.of(seats, candidates, scale, columns, column=column, header=header, sheet=sheet, missing=missing)
    tasks = _tasks_in(Path(council)) if council else {}
    criteria = repeated(criterion)
    if known := list(filter(None, tasks)):
        criteria = [criterion_among(name, known) for name in criteria] or known

    with TemporaryDirectory() as folder:
        new = _as_a_table(source, reading, Path(folder, "new.jsonl"))
        if against is None:
            draw = draw_rows(new, size, seed, reading, criteria)
        else:
            old = _as_a_table(against, reading, Path(folder, "old.jsonl"))
            draw = draw_changed(new, old, size, seed, reading, golds, criteria)
        aside = held_out(draw.lines, holdout, seed) if holdout else [False] * len(draw.lines)
        marks = ["yes" if is_aside else None for is_aside in aside]
        page = page_of(draw, marks, reading, tasks, new, seed) if is_a_page else None

    cells = {ROW_KEY: [line.key for line in draw.lines], **draw.columns, **({HOLDOUT: marks} if holdout else {})}
    cells |= {name: [None] * len(draw.lines) for name in draw.gold_columns}
    notices = [*draw.notices, *(page.notices if page else ()), *keep_if_changed(path)]
    if page:
        with replacing(path) as file:
            file.write(page.html)
    else:
        write_table(path, list(cells), zip(*cells.values(), strict=True))
    mark_as_written(path)

    if against is None:
        hidden = f", without the votes in {', '.join(draw.hidden):.200}" if draw.hidden and not page else ""
        said = [f"Wrote {draw.size:,} of {draw.of:,} rows to {path}{hidden}."]
    elif draw.size:
        said = [f"Wrote {draw.size:,} of the {draw.of:,} changed answers that lack a label to {path}."]
    else:
        said = [f"No changed answer lacks a label, so {path} has no rows."]
    commands = (
        "`council decide`, `aggregate`, `measure` or `rank`" if against is None else "`council measure --against`"
    )
    if holdout and draw.size:
        said.append(f"{sum(aside):,} of its {len(aside):,} lines are held out.")
    if page and draw.size:
        said.append(f"It shows {', '.join(page.shown) or 'only row numbers':.200}.")
        said.append(f"Each rater opens it in a browser and saves a file; add that with --golds to {commands}.")
    elif draw.size:
        to_fill = f"column{'s' * (len(draw.gold_columns) > 1)} {', '.join(f'`{x}`' for x in draw.gold_columns)}"
        said.append(f"Fill in its {to_fill}, and add --golds {path} to {commands}.")
    return Sample(output=path, drawn=draw.size, of=draw.of, notices=notices)._shown_with(said=said, cells=cells)


def _tasks_in(council: Path) -> dict[str | None, Task]:
    """The task of each of a council's criteria, or under None its only one."""
    source = read_source(council)
    config = source.validate()
    with source.blaming("criteria"):
        return {x: declared_task(config.of_criterion(x)) for x in config.criteria or ()} or {
            None: declared_task(config)
        }


def _as_a_table(source: Any, reading: Reading, spare: Path) -> Table:
    """The source as a table. Verdicts and traces are read back from a `spare` file, so that keys are the same."""
    source = source if isinstance(source, Verdicts) else in_memory(source)
    if isinstance(source, Verdicts):
        write_verdicts(source, spare)
    elif isinstance(source, list) and not source:
        raise InputError("there are no rows to draw from")
    elif are_traces(source):
        write_traces(spare, source)
    table: Table = opened(spare if spare.exists() else source, reading)
    return table


def _require_a_free_name(output: Path, is_a_page: bool, sources: Sequence[AnyPath]) -> None:
    if not is_a_page or output.is_dir():
        format_of(output)
    for source in sources:
        if is_same_file(output, Path(source)):
            raise InputError(f"the sheet would overwrite {source}; give it another name")
    if output.exists() and not is_a_page and _has_golds(output):
        raise InputError(f"{output} has golds in it, which would be lost; give the new sheet another name")


def _has_golds(path: Path) -> bool:
    with suppress(InputError):  # A file that we can't read is copied instead.
        criteria = [*gold_columns_in(Layout().open(path, [ROW_KEY]).columns), None]
        return any(Sheet(path, Layout(criterion=name)).labelled for name in criteria)
    return False
