"""`Council.calibrate`: from labelled questions, or from answers recorded earlier, to a saved fit."""

import asyncio
import glob
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from council.aggregators.auto.rule import require_by_columns
from council.aggregators.base import Aggregator, columns_read
from council.base.errors import InputError
from council.base.notices import Notice, notice_of
from council.calibration.carry_over import CarryOver, carry_over
from council.calibration.fit_slot import FitSlot
from council.calibration.fitting import RuleSettings, calibration_notices, make_fit
from council.calibration.store.fits import Fit, beside_fit
from council.config.schema import CouncilConfig
from council.engine.factory import GameFactory
from council.engine.game import posed
from council.files.layout import Layout
from council.files.questions.criteria import labelled_rows
from council.files.questions.reading import QuestionTable
from council.files.tables.rows import Table
from council.files.traces import rows_of_traces
from council.prompts.loader import newest_version
from council.protocols.question import with_only_columns
from council.protocols.trace import Trace
from council.runs.driver import drive
from council.runs.estimate import DryRun, Estimate, estimate
from council.runs.executor import local_executor
from council.runs.experience import Experience
from council.runs.feedback_plan import FeedbackPlan, plan_feedback
from council.runs.jobs import Job, QuestionSource
from council.runs.playing import PlaySettings
from council.runs.quotes import PromptCaches
from council.runs.recorded_answers import RecordedAnswers, recorded_answers
from council.runs.resume import cutoff_begun, journal_path, relabelled, version_begun
from council.runs.sinks.calibration import CalibrationSink


@dataclass(frozen=True)
class CalibrationInput:
    """Either the `jobs` to play, or the answers that were `recorded`. `name` says where they came from."""

    name: str
    notices: Sequence[Notice]
    table: QuestionTable | None = None
    jobs: Sequence[Job] = ()
    recorded: RecordedAnswers | None = None


@dataclass(frozen=True)
class Calibrator:
    """Plays or reads labelled questions, fits the rule on them, and saves the fit."""

    config: CouncilConfig
    factory: GameFactory
    rule: Aggregator
    rule_settings: RuleSettings
    slot: FitSlot
    audit_log: Path | None

    def read(self, source: Any, layout: Layout, fresh: bool) -> CalibrationInput:
        """Read what to calibrate on: any recorded answers, unless the questions are there and must be asked anew."""
        labelled = self._read(source, layout, fresh)
        questions = labelled.recorded.traces if labelled.recorded else [job.question for job in labelled.jobs]
        require_by_columns(self.rule, {column for question in questions for column in question.row}, labelled.name)
        return labelled

    def _read(self, source: Any, layout: Layout, fresh: bool) -> CalibrationInput:
        path = source.path if isinstance(source, Table) else source
        name = Path(path).name if isinstance(path, str | os.PathLike) else "rows passed in Python"
        setup = self.factory.describe(newest_version())
        try:
            asked = labelled_rows(source, layout, self.factory.task) if layout.criterion else source
            questions = QuestionSource(asked, self.factory.task, layout, need_gold=True)
            jobs = list(questions.jobs([self.config.seed]))
        except InputError:
            recorded = recorded_answers(source, layout, self.config, setup, can_be_asked=False)
            if recorded is None:
                raise
            if fresh:
                problem = f"--fresh asks the seats again, and {name} has only their answers; give it questions"
                raise InputError(problem) from None
            return CalibrationInput(name, recorded.notices, recorded=recorded)
        recorded = None if fresh else recorded_answers(source, layout, self.config, setup, can_be_asked=True)
        if recorded and self._carried(newest_version()).alarm_at is None:
            return CalibrationInput(name, recorded.notices, recorded=recorded)
        self.factory.require_sight(image for job in jobs for image in job.question.images)
        return CalibrationInput(name, questions.notices, questions.table, jobs)

    async def estimate(self, labelled: CalibrationInput, fresh: bool, caches: PromptCaches | None = None) -> Estimate:
        dry_run = await asyncio.to_thread(self._dry_run, labelled, fresh)
        return await estimate(self.factory.game_setup(newest_version()), dry_run, caches)

    def _dry_run(self, labelled: CalibrationInput, fresh: bool) -> DryRun:
        """The games that calibrating on this takes, those from feedback included, and what it would leave out."""
        recorded = labelled.recorded
        if recorded:
            carried = self._carried(newest_version(), recorded.are_votes)
        else:
            carried = self._carried(version_begun(self._kept, fresh) or newest_version())
        feedback = self._feedback(labelled, carried, fresh)
        jobs = self._jobs(labelled, feedback)
        notices = [*labelled.notices, *feedback.notices, *feedback.in_doubt()]
        setup = self.factory.describe(newest_version())
        past = Experience.of_fit(self.slot.last_aggregator(), setup, self.config.calibration)
        return DryRun(jobs, labelled.table, notices, past, golds=len(recorded.traces if recorded else jobs))

    @property
    def _kept(self) -> Path | None:
        return beside_fit(self.config.calibration, "traces.jsonl") if self.config.calibration else None

    async def calibrate(self, labelled: CalibrationInput, fresh: bool, budget: float | None, progress: bool) -> Fit:
        if labelled.recorded:
            return await asyncio.to_thread(self._from_recorded, labelled, labelled.recorded)
        factory = self.factory
        kept = self._kept
        version = await asyncio.to_thread(version_begun, kept, fresh) or newest_version()
        setup = await asyncio.to_thread(factory.describe, version)
        carried = await asyncio.to_thread(self._carried, version)
        feedback = await asyncio.to_thread(self._feedback, labelled, carried, fresh)
        asked = self._jobs(labelled, feedback)
        # The games are kept with the fit, and so have no more columns than it does.
        jobs = [
            job._replace(question=with_only_columns(job.question, columns_read(self.rule, job.question.row)))
            for job in asked
        ]
        stale_at = 0.0 if fresh and carried.alarm_at is None else carried.alarm_at
        sink = CalibrationSink(kept, jobs, setup, factory.plan)
        with sink.writing(carried.replies_since, stale_at, version):
            play_settings = PlaySettings(version, sink.replies_since, calibrating=True)
            executor = local_executor(play_settings.on(factory), factory.scheduler, factory.width)
            played = sink.finish(await drive(jobs, executor, sink, budget=budget, progress=progress))
            traces, of_repeats = _without_repeats(played, asked)
            notices = [*calibration_notices(played, len(jobs)), *labelled.notices, *of_repeats]
            origin = f"the council's own games on {labelled.name}"
            if feedback.to_ask:
                origin += f" and on {len(feedback.to_ask)} question(s) from feedback"
            if feedback.afresh and carried.seats_have_changed(traces):
                feedback = feedback.without_stored_answers()
            fit = await asyncio.to_thread(self._save, traces, feedback, notices, version, sink.replies_since, origin)
            sink.close()
        await asyncio.to_thread(self._take_over, carried)
        return fit

    def _from_recorded(self, labelled: CalibrationInput, recorded: RecordedAnswers) -> Fit:
        version = newest_version()
        carried = self._carried(version, openings_only=recorded.are_votes)
        origin = f"{'votes' if recorded.are_votes else 'games'} recorded earlier in {labelled.name}"
        feedback = self._feedback(labelled, carried, fresh=False)
        fit = self._save(
            recorded.traces, feedback, recorded.notices, version, carried.replies_since, origin, recorded.are_votes
        )
        self._take_over(carried)
        return fit

    def _carried(self, version: int, openings_only: bool = False) -> CarryOver:
        setup = self.factory.describe(version)
        return carry_over(self.slot.last_aggregator(), setup, self.config.calibration, openings_only)

    def _feedback(self, labelled: CalibrationInput, carried: CarryOver, fresh: bool) -> FeedbackPlan:
        task = self.factory.task
        if labelled.recorded:
            return plan_feedback(carried, [trace.as_question() for trace in labelled.recorded.traces], task)
        logs = {self.audit_log} if self.audit_log else set()
        is_under_way = False
        if kept := self._kept:
            logs.update(kept.parent.glob(f"{glob.escape(kept.name.removesuffix('traces.jsonl'))}*.jsonl"))
            is_under_way = cutoff_begun(journal_path(kept.resolve())) > carried.replies_since
        afresh = fresh or is_under_way or carried.alarm_at is not None
        return plan_feedback(carried, [posed(job.question, task) for job in labelled.jobs], task, sorted(logs), afresh)

    def _jobs(self, labelled: CalibrationInput, feedback: FeedbackPlan) -> list[Job]:
        places = enumerate(feedback.to_ask, start=len(labelled.jobs))
        return [*labelled.jobs, *(Job(question, self.config.seed, place) for place, question in places)]

    def _save(
        self,
        traces: Sequence[Trace],
        feedback: FeedbackPlan,
        notices: Sequence[Notice],
        version: int,
        replies_since: float,
        origin: str,
        openings_only: bool = False,
    ) -> Fit:
        fit = make_fit(
            self.rule,
            self.rule_settings,
            traces,
            self.factory.describe(version),
            self.factory.task,
            feedback.answered,
            [*notices, *feedback.notices],
            origin=origin,
            prompt_version=version,
            replies_since=replies_since,
            openings_only=openings_only,
        )
        self.slot.save(fit)
        return fit

    def _take_over(self, carried: CarryOver) -> None:
        if carried.held:
            self.slot.aggregator().take_over(carried.held)


def _without_repeats(played: Sequence[Trace], jobs: Sequence[Job]) -> tuple[list[Trace], list[Notice]]:
    """One game for each distinct question, with all its row's other columns."""
    questions = {job.question.id: job.question for job in jobs}
    rows = rows_of_traces([relabelled(trace, questions[trace.id]) for trace in played])
    distinct = [rows.games[row] for row in rows.labelled]
    notices = rows.notices
    if repeats := len(played) - len(distinct):
        message = f"{repeats} of {len(played)} calibration questions repeat another, and add no label"
        notices.append(notice_of("weak_fit", message, repeats=repeats, questions=len(played)))
    return distinct, notices
