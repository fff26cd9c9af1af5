"""`Council.decide`: play a table's rows, and then decide them all."""

import asyncio
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from council.aggregators.auto.rule import require_by_columns
from council.aggregators.base import Aggregator
from council.aggregators.drift.history import LABELS_TO_RECOVER
from council.aggregators.escalation import Escalator, escalates
from council.base.cells import column_named
from council.base.errors import InputError
from council.base.notices import Notice, notice_of
from council.base.progress import progress_bar
from council.calibration.calibrated import CalibratedAggregator
from council.calibration.fitted_rule import DecisionPolicy
from council.calibration.fitting import RuleSettings
from council.calibration.store.fits import beside_fit
from council.calibration.store.memory import FEEDBACK
from council.calibration.verdict import Verdict, no_verdict, not_calibrated, with_notice
from council.config.schema import CouncilConfig
from council.engine.factory import GameFactory
from council.files.criterion_views import CRITERION
from council.files.fingerprints import cells_fingerprint, exact_fingerprint
from council.files.provenance import provenance_of, traces_beside
from council.files.questions.criteria import CriteriaTable
from council.files.questions.reading import QuestionTable
from council.files.tables.rows import Table
from council.files.tables.spool import Spool
from council.files.text import is_same_file
from council.files.trace_log import TraceLog
from council.grading.cross_fitting import CrossFit, Graded, RowOutcome, SavedLabels, grade, shared_verdicts
from council.grading.detached import DetachedVerdict
from council.grading.scorecards import Scorecards, scorecards_of
from council.grading.summary import summarised
from council.grading.table_fit import require_usable_without_labels
from council.grading.verdicts import InputRows, Verdicts, input_of, provenance_under, verdicts_of, write_verdicts
from council.grading.wide_rows import WideRows
from council.labels.checks import moved_mix
from council.labels.raters import with_recorded_ratings, with_sheets
from council.labels.sheets import GoldSource, Sheet, golds_by_criterion
from council.prompts.loader import newest_version
from council.protocols.openings import mean_openings
from council.protocols.question import Question
from council.protocols.records import NoAnswerError
from council.protocols.rows import Rows
from council.protocols.trace import Trace
from council.runs.convoy import in_convoy
from council.runs.driver import RunSummary, drive
from council.runs.estimate import DryRun, Estimate, estimate
from council.runs.executor import local_executor
from council.runs.experience import Experience
from council.runs.jobs import Job
from council.runs.playing import PlaySettings, Venue
from council.runs.quotes import PromptCaches
from council.runs.sinks.table import TableSink
from council.runs.trace_archive import first_trace

# The labelled rows are played first, so only spot checks can show a seat that changes after them.
_FEWEST_SPOT_CHECKS = 20
_GAMES_PRICED = 100


@dataclass(frozen=True)
class CouncilParts:
    """The parts of a council that decide a table. `stored` is its rule under its saved fit, if it has one."""

    config: CouncilConfig
    factory: GameFactory
    rule: Aggregator
    rule_settings: RuleSettings
    stored: CalibratedAggregator


class TableRun:
    """One run of `decide`. Making it reads the whole table, so that a mistake is found before any call. It blocks.

    The games are kept beside the `output`.
    """

    def __init__(
        self,
        council: CouncilParts,
        table: QuestionTable,
        sheets: Sequence[Sheet],
        output: Path | None,
        retry_failed: bool,
    ) -> None:
        self._council = council
        self.table = table
        self._output = output
        rows, questions = table.read()
        rows = replace(rows, roles=replace(rows.roles, shown=table.shown))
        require_by_columns(council.rule, rows.roles.others, rows.table.name)
        criterion = council.factory.task.criterion
        if not criterion and (column := column_named(CRITERION, table.shown)):
            message = (
                f"one fit decides every {column!r}, so its confidence may be wrong within each; the council's key "
                "`criteria` gives each a fit of its own"
            )
            notice = notice_of("one_fit_for_criteria", message, column=column)
            rows = replace(rows, reading_notices=[*rows.reading_notices, notice])
        if path := table.table.path:
            rows = with_recorded_ratings(rows, provenance_of(path, criterion.name if criterion else None))
        self._rows = with_sheets(rows, sheets)
        self._questions = _Questions(self._rows, questions)
        council.factory.require_sight(image for question in questions for image in question.images)
        self.notices = self._rows.notices
        #: The rows that have a gold, less their repeats.
        self.labels = labels = len(self._rows.labelled)
        # With labels enough of its own, a table owes nothing to the stored fit, or to any alarm about it.
        self._uses_fit = council.stored.fit is not None and labels < LABELS_TO_RECOVER
        if not self._uses_fit and labels < 2:
            require_usable_without_labels(council.rule)
        self._traces = self._traces_path()
        self.play_settings = self._play_settings()
        setup = council.factory.describe(self.play_settings.prompt_version)
        self._sink = TableSink(
            self._traces,
            self._questions.with_content,
            setup,
            council.factory.plan,
            council.config.seed,
            self.play_settings,
            retry_failed,
            escalates(council.rule),
        )

    def require_all_shown(self) -> None:
        """Refuse a table with an answer that the seats never see, since it may be the very thing to grade."""
        if self.table.may_lack_the_answer:
            raise InputError(f"{self.table.table.name}: {self.table.about_the_unshown()}")

    async def estimate(self, caches: PromptCaches | None = None) -> Estimate:
        """What the games that are left would take. It changes no file."""
        game = self._council.factory.game_setup(self.play_settings.prompt_version)
        return await estimate(game, await asyncio.to_thread(self._dry_run), caches)

    def _dry_run(self) -> DryRun:
        council, settings, questions, sink = self._council, self.play_settings, self._questions, self._sink
        sink.read(repair=False)
        setup = council.factory.describe(settings.prompt_version)
        past = Experience.of_fit(council.stored, setup, council.config.calibration, settings.openings_only)
        past = past.or_more(Experience.of_games(sink.games()))
        escalator = None
        if escalates(council.rule):
            has_its_own_plan = not self._uses_fit and self.labels >= LABELS_TO_RECOVER
            if not (has_its_own_plan and any(_Jobs(questions, sink, council.config.seed, labelled=True))):
                escalator = self._with_spot_checks(self._escalator())
            elif (saved := council.stored.escalator(questions[0])) and not saved.everyone:
                # The nearest thing to the plan that the table's labels will give.
                escalator = self._with_spot_checks(saved)
        in_turn = escalates(council.rule) and not (escalator and escalator.everyone)
        jobs = _Jobs(questions, sink, council.config.seed)
        return DryRun(
            jobs, self.table, self.notices, past, settings.openings_only, in_turn, escalator, self.labels, sink.earlier
        )

    async def decide(
        self, source: Any, venue: Venue, budget: float | None, progress: bool, writes: bool = True
    ) -> Verdicts:
        """Play and decide. A run that is one criterion's part of a table `writes` none of its own."""
        with self._sink.writing():
            await asyncio.to_thread(self._sink.read, repair=True)
            run = await self._play(venue, budget, progress)
            return await asyncio.to_thread(self._verdicts, source, run, progress, self._output if writes else None)

    async def _play(self, venue: Venue, budget: float | None, progress: bool) -> RunSummary:
        """Play what is left. Under escalation the labelled rows come first, since they show how to ask the rest."""
        factory = self._council.factory

        async def play(labelled: bool | None, settings: PlaySettings) -> RunSummary:
            jobs = _Jobs(self._questions, self._sink, self._council.config.seed, labelled)
            executor = local_executor(venue(settings, factory), factory.scheduler, factory.width)
            return await drive(jobs, executor, self._sink, budget=budget, progress=progress)

        if not escalates(self._council.rule):
            return await play(None, self.play_settings)
        first = await play(True, self.play_settings)
        if first.stopped:
            return first
        self._sink.index.spent += first.usage.cost or 0
        escalator = self._with_spot_checks(await asyncio.to_thread(self._escalator))
        rest = await play(False, replace(self.play_settings, escalator=escalator))
        counts = {
            name: getattr(first, name) + getattr(rest, name) for name in ("written", "unanswered", "usage", "saved")
        }
        return rest.model_copy(update=counts)

    def _with_spot_checks(self, escalator: Escalator | None) -> Escalator | None:
        if not (escalator and escalator.audit):
            return escalator
        unlabelled = max(len(self._questions.contents) - len(self._rows.labelled), 1)
        return replace(escalator, audit=min(max(escalator.audit, _FEWEST_SPOT_CHECKS / unlabelled), 1))

    def _escalator(self) -> Escalator | None:
        if self._uses_fit:
            return self._council.stored.escalator(self._questions[0])
        if len(self._rows.labelled) < LABELS_TO_RECOVER:
            return Escalator(everyone="too_few_labels")
        rows = self._played(None)
        return CrossFit(rows, self._policy(rows, None), None).on_all.escalator()

    def _played(self, stopped: str | None) -> Rows:
        """The rows with their games. `stopped` is why some were never played."""
        causes = {}
        for number, content in enumerate(self._questions.contents):
            if not self._sink.is_answered(content):
                failures = self._sink.why_unanswered(content)
                causes[number] = f"not played: {stopped}" if failures is None else str(NoAnswerError(failures))
        failed = {row: causes[game] for row, game in enumerate(self._rows.game_of) if game in causes}
        return replace(self._rows, games=_Games(self._questions, self._sink), failed=failed)

    def _policy(self, rows: Rows, saved: SavedLabels | None) -> DecisionPolicy:
        council = self._council
        prices = None
        if escalates(council.rule):
            prices = council.factory.prices(mean_openings(map(rows.game, rows.labelled[:_GAMES_PRICED])))
        reads_as_the_fit = saved is not None or self.play_settings.openings_only
        view = council.stored.as_the_fit_reads if reads_as_the_fit else None
        return DecisionPolicy(
            council.rule, council.factory.task, council.config.stakes, council.config.max_error, prices, view
        )

    def _verdicts(self, source: Any, run: RunSummary, progress: bool, output: Path | None) -> Verdicts:
        council = self._council
        rows = self._played(run.stopped)
        saved = self._saved_labels(rows) if self._uses_fit and rows.labelled else None
        policy = self._policy(rows, saved)
        if self._uses_fit and not rows.labelled:
            graded = _by_the_saved_fit(rows, council.rule, council.stored, progress)
        else:
            graded = grade(rows, policy, saved, on_disk=True, progress=progress)

        used_the_fit = self._uses_fit and (not rows.labelled or graded.used_saved_labels)
        fit = council.stored.fit if used_the_fit else None
        shown = self.table.shown
        unanswered = (rows.contents[row] for row in rows.failed)
        provenance = provenance_under(
            policy,
            None if council.rule_settings is None else {"name": council.rule.name, **council.rule_settings},
            rows,
            traces=str(self._traces.resolve()) if self._traces else None,
            instructions=council.factory.task.instructions,
            template=council.factory.task.template,
            shown=shown,
            games=_games_by_cells(rows, shown),
            unanswered={x: failures for x in unanswered if (failures := self._sink.why_unanswered(x))},
        )
        given = InputRows(graded, self.table.layout, provenance, source)
        summary = summarised(
            graded,
            given.keep_aside(output) if output else [],
            played=run.written + run.unanswered,
            usage=run.usage,
            saved=run.saved,
            stopped=run.stopped,
            traces=self._traces,
            fit=fit.id if fit else None,
            fit_created=(fit.created or None) if fit else None,
        )
        verdicts = verdicts_of(given, summary, may_abstain=policy.max_error is not None)
        if output:
            write_verdicts(verdicts, output)
        on_games = (_as_json(graded, row) for row in self._questions.rows)
        self._sink.finish(zip(self._questions.contents, on_games, strict=True), is_whole=not run.stopped)
        return verdicts

    def _saved_labels(self, rows: Rows) -> SavedLabels | None:
        """The stored fit's labels, less any that is of a question that this table labels too."""
        stored = self._council.stored
        labels = stored.labels_that_hold()
        if stored.fit is None or not labels or not stored.covers(rows.game(rows.labelled[0]).task):
            return None
        contents = {rows.contents[row] for row in rows.labelled}
        ours = {rows.ids[row] for row in rows.labelled} | contents | {FEEDBACK + content for content in contents}
        # A fit keeps no question's text, but the traces beside it do.
        if calibration := self._council.config.calibration:
            with suppress(InputError):
                kept = TraceLog(beside_fit(calibration, "traces.jsonl")).recover(repair=False)
                ours |= {trace.id for trace in kept if trace.as_question().content() in contents}
        return SavedLabels(stored.fit, [trace for trace in labels if trace.id not in ours])

    def _traces_path(self) -> Path | None:
        if self._output is None:
            return None
        criterion = self._council.factory.task.criterion
        path = traces_beside(self._output, criterion.name if criterion else None)
        fit = self._council.config.calibration
        if fit and path.resolve() == beside_fit(fit, "traces.jsonl").resolve():
            path = path.with_name(path.name.removesuffix("traces.jsonl") + "table.traces.jsonl")
        if is_same_file(path, self.table.table.name):
            raise InputError(f"the games for {self._output} would be kept in {path}, the input; give another output")
        return path

    def _play_settings(self) -> PlaySettings:
        """The prompt version and cache cutoff of the fit, or without one, those under which the table was begun."""
        stored = self._council.stored
        play_settings = replace(PlaySettings.under(stored), openings_only=bool(stored.fit and stored.fit.openings_only))
        if self._uses_fit:
            return play_settings
        first = first_trace(TraceLog(self._traces)) if self._traces else None
        for version in range(newest_version(), 0, -1):
            if first and first.setup == self._council.factory.describe(version):
                play_settings = replace(play_settings, prompt_version=version)
                break
        return replace(play_settings, replies_since=0.0)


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


class _Questions:
    """A table's distinct questions, each under the id, gold, group and other columns of one of its `rows`."""

    def __init__(self, rows: Rows, questions: Spool[Question]) -> None:
        self._table = rows
        self._questions = questions
        self.rows = sorted(rows.without_repeats(range(len(rows))), key=rows.game_of.__getitem__)
        self.contents = [rows.contents[row] for row in self.rows]
        self._number_of = {content: number for number, content in enumerate(self.contents)}
        self._times_used = Counter(rows.ids[row] for row in self.rows)

    def __getitem__(self, number: int) -> Question:
        row = self._table[self.rows[number]]
        # A file of traces can't hold an id twice.
        name = row.id if self._times_used[row.id] == 1 else row.content
        own = {"id": name, "gold": row.gold, "group": row.group, "row": row.columns}
        return self._questions[number].model_copy(update=own)

    def with_content(self, content: str) -> Question | None:
        return self[self._number_of[content]] if content in self._number_of else None

    def is_labelled(self, number: int) -> bool:
        return self._table[self.rows[number]].gold is not None


@dataclass(frozen=True)
class _Jobs:
    """The games left: all, or those that are `labelled`, or those that are not. It can be read more than once."""

    questions: _Questions
    sink: TableSink
    seed: int
    labelled: bool | None = None

    def __iter__(self) -> Iterator[Job]:
        for number, content in enumerate(self.questions.contents):
            if not self.sink.is_done(content) and self.labelled in (None, self.questions.is_labelled(number)):
                # A game goes by its fingerprint, so that it is the same wherever its row stands, and under any id.
                yield Job(self.questions[number].model_copy(update={"id": content}), self.seed, number)


@dataclass(frozen=True)
class _Games(Sequence[Trace]):
    """Each question's game, read from the sink when it is needed."""

    questions: _Questions
    sink: TableSink

    def __len__(self) -> int:
        return len(self.questions.rows)

    def __getitem__(self, number: Any) -> Any:
        return self.sink.trace_for(self.questions.contents[number])


def _by_the_saved_fit(rows: Rows, rule: Aggregator, stored: CalibratedAggregator, progress: bool) -> Graded:
    """The verdicts that live questions would get, under the watch for drift."""
    # A table that is sorted by topic would look like drift, so it is mixed.
    rank = {content: place for place, content in enumerate(sorted(set(rows.contents)))}
    first_rows, outcome_of = shared_verdicts(rows, rule, [rank[content] for content in rows.contents])
    given: Spool[Verdict] = Spool()
    with progress_bar("deciding", len(first_rows), progress) as advance:
        for row in first_rows:
            trace = rows.trace(row)
            verdict = no_verdict(trace, rule.name, rows.failed[row]) if row in rows.failed else stored.verdict(trace)
            given.append(verdict.model_copy(update={"trace": None}))
            advance("")
    # The rows that were decided before an alarm were played by the same seats as those that raised it.
    alarms = [not_calibrated(gap) for gap in stored.status().notices if gap.code == "drift_alarm"]
    outcomes: Spool[RowOutcome] = Spool()
    for verdict in given:
        outcomes.append(
            DetachedVerdict.of(_under_alarm(verdict, alarms[0]) if alarms and verdict.calibrated else verdict)
        )
    golds = [trace.gold for trace in stored.labels_that_hold() if trace.gold]
    answers = [verdict.answer for verdict in given]
    on_the_table = [answers[outcome_of[row]] for row in rows.without_repeats(rows.answered)]
    return Graded(rows, outcomes, outcome_of, moved_mix(golds, on_the_table) if rows.task.has_classes else [])


def _as_json(graded: Graded, row: int) -> str:
    outcome = graded.outcome(row)
    return (outcome if isinstance(outcome, DetachedVerdict) else DetachedVerdict.of(graded.verdict(row))).json


def _under_alarm(verdict: Verdict, alarm: Notice) -> Verdict:
    update: dict[str, object] = {"calibrated": False}
    if verdict.answer_set is not None:
        update |= {"abstained": True, "answer_set": list(verdict.posterior)}
    return with_notice(verdict, alarm).model_copy(update=update)


def _games_by_cells(rows: Rows, shown: Sequence[str]) -> dict[str, str]:
    """Each row's question, under a fingerprint that any format keeps, unless only an exact one tells it apart."""
    keys = [cells_fingerprint(rows.table[row], shown) for row in range(len(rows))]
    questions = Counter(key for key, _ in set(zip(keys, rows.contents, strict=True)))
    return {
        key if questions[key] == 1 else exact_fingerprint(rows.table[row], shown): rows.contents[row]
        for row, key in enumerate(keys)
    }
