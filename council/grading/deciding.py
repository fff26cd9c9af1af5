"""`Council.decide`: play a table's rows, and then decide them all."""

import asyncio
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from council.aggregators.base import Aggregator
from council.aggregators.drift.history import LABELS_TO_RECOVER
from council.aggregators.escalation import Escalator, escalates
from council.base.errors import InputError
from council.calibration.calibrated import CalibratedAggregator
from council.calibration.store.fits import beside_fit
from council.config.schema import CouncilConfig
from council.engine.factory import GameFactory
from council.files.questions.reading import QuestionTable
from council.files.trace_log import TraceLog
from council.files.verdict_tables import traces_beside
from council.grading.asked_rows import AskedRows
from council.grading.cross_fitting import require_usable_without_labels
from council.grading.outcome import summarised
from council.grading.output import is_same_file, keep_aside
from council.grading.played_rows import PlayedRows
from council.grading.verdicts import InputRows, Verdicts
from council.labels.sheets import Sheet
from council.prompts.loader import newest_version
from council.runs.driver import RunSummary, drive
from council.runs.executor import local_executor
from council.runs.jobs import Job
from council.runs.playing import PlaySettings
from council.runs.sinks.table import TableSink
from council.runs.trace_archive import first_trace

# The labelled rows are played first, so only audits can show a seat that turns after them.
_FEWEST_AUDITS = 20


@dataclass(frozen=True)
class Grader:
    """The parts of a council that decide a table. `stored` is its rule under its saved fit, if it has one."""

    config: CouncilConfig
    factory: GameFactory
    rule: Aggregator
    stored: CalibratedAggregator


class TableRun:
    """Making one reads the whole table, so that a mistake in it is found before any call is paid for. It blocks."""

    def __init__(
        self, grader: Grader, table: QuestionTable, sheet: Sheet | None, output: Path | None, retry_failed: bool
    ) -> None:
        self._grader = grader
        self.table = table
        self._output = output
        self._rows = AskedRows(table, sheet)
        self.notices = self._rows.notices
        # With labels enough of its own, a table owes nothing to the stored fit, or to any alarm about it.
        self._uses_fit = grader.stored.fit is not None and len(self._rows.golds) < LABELS_TO_RECOVER
        if not self._uses_fit and len(self._rows.golds) < 2:
            require_usable_without_labels(grader.rule)
        self._traces = self._traces_path()
        self.play_settings = self._play_settings()
        setup = grader.factory.describe(self.play_settings.prompt_version)
        self._sink = TableSink(
            self._traces,
            setup,
            grader.factory.plan,
            grader.config.seed,
            self.play_settings,
            retry_failed,
            escalates(grader.rule),
        )

    def require_all_shown(self) -> None:
        """An answer that the seats never see may be the very thing that they were to grade."""
        if self.table.unshown:
            raise InputError(f"{self.table.table.name}: {self.table.about_the_unshown()}")

    def jobs_to_play(self) -> Iterable[Job]:
        """For a dry run: it changes no file."""
        self._sink.read(repair=False)
        return filter(self._sink.needs, self._rows.jobs(self._grader.config.seed))

    async def decide(self, source: Any, budget: float | None, progress: bool) -> Verdicts:
        rows = self._rows
        with self._sink.writing():
            await asyncio.to_thread(self._sink.read, repair=True)
            run = await self._play(budget, progress)
            questions = ((content, rows.question(number)) for number, content in enumerate(rows.contents))
            await asyncio.to_thread(self._sink.finish, questions, set(rows.contents), is_whole=not run.stopped)
            return await asyncio.to_thread(self._verdicts, source, run, progress)

    async def _play(self, budget: float | None, progress: bool) -> RunSummary:
        """Under escalation the labelled rows come first, with every seat, since they show how to ask the rest."""
        factory = self._grader.factory
        seed = self._grader.config.seed

        async def play(jobs: Iterable[Job], play_settings: PlaySettings) -> RunSummary:
            executor = local_executor(play_settings.on(factory), factory.scheduler, factory.width)
            return await drive(jobs, executor, self._sink, budget=budget, progress=progress)

        if not escalates(self._grader.rule):
            return await play(self._rows.jobs(seed), self.play_settings)
        first = await play(self._rows.jobs(seed, labelled=True), self.play_settings)
        if first.stopped:
            return first
        self._sink.index.spent += first.usage.cost or 0
        escalator = await asyncio.to_thread(self._escalator)
        if escalator and escalator.audit:
            unlabelled = max(len(self._rows.contents) - len(self._rows.golds), 1)
            escalator = replace(escalator, audit=max(escalator.audit, _FEWEST_AUDITS / unlabelled))
        play_settings = replace(self.play_settings, escalator=escalator)
        rest = await play(self._rows.jobs(seed, labelled=False), play_settings)
        counts = {name: getattr(first, name) + getattr(rest, name) for name in ("written", "unanswered", "usage")}
        return rest.model_copy(update=counts)

    def _escalator(self) -> Escalator | None:
        stored = self._grader.stored
        if self._uses_fit:
            return stored.escalator(self._rows.question(0))
        if len(self._rows.golds) < LABELS_TO_RECOVER:
            return Escalator(everyone="too_few_labels")
        return self._played(None).escalator(stored)

    def _played(self, stopped: str | None) -> PlayedRows:
        grader = self._grader
        return PlayedRows(self._rows, self._sink, grader.rule, grader.config, grader.factory.prices, stopped)

    def _verdicts(self, source: Any, run: RunSummary, progress: bool) -> Verdicts:
        grader = self._grader
        rows = self._rows
        played = self._played(run.stopped)
        played.decide(grader.stored, self._uses_fit, progress)
        given = InputRows(self.table.table.columns, rows.cells, self.table.gold_column, rows.given, source)
        notices = [*rows.notices, *played.notices, *(keep_aside(self._output, given) if self._output else ())]
        outcome_of = [played.place_of[number] for number in rows.question_of]
        # A question's gold is one label, however many rows ask it.
        golds = [played.golds.pop(number, None) for number in rows.question_of]
        summary = summarised(
            played.outcomes.__getitem__,
            outcome_of,
            golds,
            notices,
            position_bias=played.order_effects.position_bias(),
            played=run.written + run.unanswered,
            usage=run.usage,
            stopped=run.stopped,
            traces=self._traces,
        )
        kept = played.verdicts
        may_abstain = grader.config.max_error is not None
        verdicts = Verdicts(given, played.outcomes, outcome_of, lambda row: kept[outcome_of[row]], summary, may_abstain)
        if self._output:
            verdicts.save(self._output)
        self._sink.keep_verdicts(
            (content, rows.question(number), kept[played.place_of[number]])
            for number, content in enumerate(rows.contents)
        )
        return verdicts

    def _traces_path(self) -> Path | None:
        if self._output is None:
            return None
        path = traces_beside(self._output)
        fit = self._grader.config.calibration
        if fit and path.resolve() == beside_fit(fit, "traces.jsonl").resolve():
            path = path.with_name(path.name.removesuffix("traces.jsonl") + "table.traces.jsonl")
        if is_same_file(path, self.table.table.name):
            raise InputError(f"the games for {self._output} would be kept in {path}, the input; give another output")
        return path

    def _play_settings(self) -> PlaySettings:
        """Those of the fit, so that it can decide the games. Without one, those under which the table was begun."""
        stored = self._grader.stored
        play_settings = replace(PlaySettings.under(stored), openings_only=bool(stored.fit and stored.fit.openings_only))
        if self._uses_fit:
            return play_settings
        first = first_trace(TraceLog(self._traces)) if self._traces else None
        for version in range(newest_version(), 0, -1):
            if first and first.setup == self._grader.factory.describe(version):
                play_settings = replace(play_settings, prompt_version=version)
                break
        return replace(play_settings, replies_since=0.0)
