"""`Council.decide` under criteria: a run for each, side by side, and one table of them all."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from council.files.questions.criteria import CriteriaTable
from council.files.tables.rows import Table
from council.grading.deciding import TableRun
from council.grading.scorecards import Scorecards, scorecards_of
from council.grading.verdicts import Verdicts, input_of
from council.grading.wide_rows import WideRows
from council.labels.sheets import GoldSource, golds_by_criterion
from council.runs.convoy import in_convoy
from council.runs.playing import Venue


class CriteriaRun:
    """One run of `decide` on every criterion. As with a `TableRun`, making it reads the whole table, and blocks."""

    def __init__(
        self,
        table: CriteriaTable,
        run_of: Callable[[str, Table, Sequence[Table]], TableRun],
        golds: GoldSource | None,
        output: Path | None,
    ) -> None:
        """`run_of` makes a criterion's run from its name, the table, and the sheets that have golds for it."""
        self._table = table
        self._output = output
        sheets, notices = golds_by_criterion(golds, table.layout, table.criteria)
        self.notices = [*table.notices, *notices]
        self.runs = {name: run_of(name, table.written, sheets[name]) for name in table.criteria}

    def require_all_shown(self) -> None:
        for run in self.runs.values():
            run.require_all_shown()

    async def decide(self, source: Any, venue: Venue, budget: float | None, progress: bool) -> Scorecards:
        work = {
            name: run.decide(source, venue, budget, progress=False, writes=False) for name, run in self.runs.items()
        }
        return await asyncio.to_thread(self._as_one_table, source, await in_convoy(work, progress))

    def _as_one_table(self, source: Any, criteria: Mapping[str, Verdicts]) -> Scorecards:
        inputs = {name: input_of(verdicts) for name, verdicts in criteria.items()}
        if self._table.is_long:
            given = WideRows.of_a_long_table(inputs, source)
        else:
            given = WideRows.of_a_wide_table(self._table.written, inputs, source)
        return scorecards_of(criteria, given, self.notices, self._output)
