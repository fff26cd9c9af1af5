"""The rows that `measure` reads: each with a posterior that never saw its gold, and perhaps that gold."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from council.aggregators.registry import DEFAULT, make_aggregator
from council.base.notices import Notice
from council.config.stakes import Stakes
from council.files.layout import Layout
from council.files.recorded import read_recorded
from council.files.tables.held import HeldTable
from council.files.tables.reading import is_a_path_or_frame
from council.files.verdict_tables import open_verdict_table, read_verdict_table
from council.grading.recorded_rulings import rule_on
from council.grading.verdicts import Verdicts, rows_of
from council.labels.sheets import Sheet
from council.protocols.scales import Scale
from council.protocols.trace import Trace


@dataclass(frozen=True)
class JudgedRows:
    """Row `n` has `posteriors[posterior_of[n]]`, which is empty if the row has no verdict."""

    table: HeldTable
    posteriors: Sequence[Mapping[str, float]]
    posterior_of: Sequence[int]
    golds: Sequence[str | None]
    is_a_scale: bool
    notices: Sequence[Notice]


def judged_rows(
    source: Any,
    layout: Layout,
    sheet: Sheet | None,
    seats: Collection[str] | None,
    candidates: Sequence[object] | None,
    scale: Scale | None,
) -> JudgedRows:
    """A verdict table brings its posteriors. Votes and traces are cross-fitted by the default rule."""
    if isinstance(source, Verdicts):
        source = rows_of(source)
    elif isinstance(source, Iterable) and not is_a_path_or_frame(source) and not isinstance(source, dict):
        source = list(source)
    are_traces = isinstance(source, list) and bool(source) and isinstance(source[0], Trace)
    # To name some seats is to ask for their votes, which a table from `aggregate` still has.
    if not are_traces and seats is None and (table := open_verdict_table(source, layout)):
        read = read_verdict_table(table, layout, sheet, scale or candidates or ())
        return JudgedRows(
            read.table, read.posteriors, range(len(read.golds)), read.golds, read.has_scores, read.notices
        )
    recorded = read_recorded(source, layout, seats, candidates, scale)
    recorded, _, rulings, ruling_of, notices = rule_on(recorded, sheet, make_aggregator(DEFAULT), Stakes())
    of_verdicts = (notice for ruling in rulings if ruling for notice in ruling.notices)
    unlike = next((notice for notice in of_verdicts if notice.code == "labels_unlike_rows"), None)
    if unlike:
        notices.append(Notice(code="labels_not_random", message=unlike.message.removeprefix("not calibrated: ")))
    return JudgedRows(
        table=recorded.table,
        posteriors=[ruling.posterior if ruling else {} for ruling in rulings],
        posterior_of=ruling_of,
        golds=recorded.golds,
        is_a_scale=all(trace.kind == "scale" for trace in recorded.patterns if trace.moves),
        notices=[notice for notice in notices if notice.code != "labels_in_a_block"],
    )
