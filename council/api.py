"""The `Council` class."""

import asyncio
import logging
from collections.abc import AsyncIterable, AsyncIterator, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Literal, Self, Unpack, overload

from council.aggregators.escalation import escalates
from council.aggregators.llm.base import LLMAggregator
from council.base.cells import present
from council.base.concurrency import together
from council.base.errors import InputError, blamed
from council.base.flags import listed
from council.base.notices import Notice, notice_of
from council.base.open_files import allow_open_files
from council.calibration.calibrated import CalibratedAggregator
from council.calibration.fit_slot import FitSlot
from council.calibration.fitted_rule import DecisionPolicy
from council.calibration.llm_verdict import llm_verdict
from council.calibration.missing_turns import all_were_asked
from council.calibration.scorecard import Rubric, Scorecard
from council.calibration.status import Dismissed, Raised, Status, status_of_criteria
from council.calibration.store.fits import Fit, fit_of_criteria
from council.calibration.store.memory import UnknownVerdict
from council.calibration.verdict import Verdict, no_verdict
from council.config.loader import Source, read_source
from council.config.plugins import Plugins, load_plugins
from council.config.resolved import resolve
from council.config.schema import CouncilConfig, CouncilSettings
from council.engine.check import Check, check_seats, prepare_seat
from council.engine.factory import GameFactory
from council.engine.game import Game
from council.files.audit_log import audit_log_of
from council.files.criterion_views import criterion_among, gold_column_of
from council.files.layout import Columns, FileSettings, Layout
from council.files.questions.criteria import CriteriaTable, has_golds
from council.files.questions.reading import QuestionTable
from council.files.tables.reading import TableSource
from council.files.text import AnyPath
from council.files.trace_log import TraceLog
from council.grading.deciding import CouncilParts, CriteriaRun, TableRun
from council.grading.output import require_writable
from council.grading.verdicts import Verdicts
from council.labels.sheets import GoldSource, sheets_in
from council.models.catalogue import ending_notice
from council.models.loop import on_shared_loop, wait_for
from council.models.scheduler import CallScheduler
from council.prompts.loader import newest_version
from council.prompts.row_template import RowTemplate
from council.protocols.labels import clean_candidates
from council.protocols.question import Question
from council.protocols.records import NoAnswerError
from council.protocols.trace import Trace, unplayed
from council.runs.calibrating import CalibrationInput, Calibrator
from council.runs.cluster import venue_for
from council.runs.convoy import in_convoy
from council.runs.driver import RunSummary, drive
from council.runs.estimate import DryRun, Estimate, estimate, estimate_of_criteria
from council.runs.executor import local_executor
from council.runs.experience import Experience
from council.runs.jobs import Asked, Job, Questions, QuestionSource, as_question, as_rows, question_in
from council.runs.playing import PlaySettings, replies_since
from council.runs.quotes import PromptCaches
from council.runs.sinks.decisions import Decided, DecisionSink, decide_on, jobs_on
from council.runs.sinks.trace_file import TraceFileSink
from council.runs.sinks.verdicts import VerdictSink

logger = logging.getLogger(__name__)

# Each criterion has its own rows on disk, traces, locks and memory of verdicts.
_OPEN_FILES, _OPEN_FILES_OF_A_CRITERION = 1024, 16

GivenCandidates = Sequence[object] | Mapping[str, str] | None


class Council:
    """Several models that debate a question, and a rule that turns their moves into a calibrated answer.

    It is safe to share between threads and event loops. The keywords are the keys of a council file.

    Args:
        seats: The models, each a litellm model string or a mapping with `model`, `name`, `api_base` and so on.
        protocol: The game: a name, a mapping such as `{"rounds": 2}`, or a `council.protocols.Protocol`.
        aggregator: The decision rule: a name, a mapping with its `name` and settings, or an `Aggregator`.
        task: Your `instructions`, which the seats obey, and a Jinja `template` that words each row for them.
        criteria: For a rubric: each criterion's name, with its `instructions`, `candidates` or `scale`, and how it is
            scored. Each has a fit of its own. `grade` gives them all, and `criterion=` chooses one anywhere else.
        candidates: The possible answers to questions that bring none.
        scale: Instead of candidates: ordered levels, or a mapping from each to its description.
        pair: Instead of candidates: two columns to choose between. Every seat sees them in both orders.
        ties: With a `pair`, whether `tie` is a candidate too.
        kind: Whether the candidates that questions bring are `classes` or `options`. By default, their form says.
        costs: What it costs to miss each true class, if not 1. The verdict is the answer of least expected cost.
        base_rate: Each class's share of the questions to come, if the labels had another.
        calibration: Where the fit is saved and loaded. Without it or a council file, the fit is kept in memory.
        judge: The helper model, which may be a seat's name. It reads odd replies and merges paraphrases.
        prompts: For any role, the file of a template that replaces ours.
        accounts: Limits that several seats share, by name.
        cache: A file in which replies are kept across runs.
        max_error: Abstain unless this error rate among answered questions is supported.
        adversary: For experiments: which seats are told to lie, and how.
        seed: Seeds every shuffle and local sample.
        plugin: Python files to run first, whose rules and protocols can then be named. No file has this key.

    >>> council = Council.from_yaml("council.yaml")
    >>> fit = council.calibrate("labelled.jsonl")
    >>> verdict = council.deliberate("Is aspirin an NSAID?", ["yes", "no"])
    >>> verdict.answer, verdict.calibrated
    ('yes', True)
    """

    def __init__(self, *, plugin: Plugins = None, **settings: Unpack[CouncilSettings]) -> None:
        load_plugins(plugin)
        self._set_up(Source(settings))

    @classmethod
    def from_yaml(cls, path: AnyPath, *, plugin: Plugins = None, **overrides: Unpack[CouncilSettings]) -> Self:
        """Load a council file. Its fit is NAME.fit.json beside it, unless it names another.

        `overrides` replace its top-level keys, and None removes one. `plugin` is as in the constructor.
        """
        load_plugins(plugin)
        council = cls.__new__(cls)
        council._set_up(read_source(Path(path)).overridden(overrides))
        return council

    def _set_up(self, source: Source, sharing: GameFactory | None = None) -> None:
        self._source = source
        self._config, protocol, self._rule, self._rule_settings = resolve(source)
        self._factory = GameFactory(self._config, source, protocol, sharing)
        with source.blaming("aggregator"):
            self._llm_runner = self._factory.llm_runner(self._rule) if isinstance(self._rule, LLMAggregator) else None
        self._fit_slot = FitSlot(self._config.calibration, self._calibrated_with)
        #: A council for each criterion. All of them call the seats through this one's clients.
        self._criteria: dict[str, Council] = {}
        if self._config.criteria:
            allow_open_files(_OPEN_FILES + _OPEN_FILES_OF_A_CRITERION * len(self._config.criteria))
        for name in self._config.criteria or ():
            self._criteria[name] = Council.__new__(Council)
            self._criteria[name]._set_up(replace(source, criterion=name), self._factory)

    @property
    def config(self) -> CouncilConfig:
        """The settings in force, with every default filled in. They can't be changed."""
        return self._config

    @property
    def fit(self) -> Fit | None:
        """What calibration learned, or None before it. `status` says whether it still holds."""
        if self._criteria:
            fits = {name: fit for name, council in self._criteria.items() if (fit := council.fit)}
            return fit_of_criteria(fits) if fits else None
        return self._fit_slot.fit()

    def status(self, *, criterion: str | None = None) -> Status:
        """How the calibration stands: the fit, its age and labels, each seat's weight, and any alarm. Calls no model.

        >>> council = Council.from_yaml("council.yaml")
        >>> fit = council.calibrate("labelled.jsonl")
        >>> status = council.status()
        >>> status.calibrated, list(status.seats), status.alarms
        (True, ['a', 'b'], [])
        """
        if self._criteria and criterion is None:
            return status_of_criteria({name: council.status() for name, council in self._criteria.items()})
        return self._one(criterion)._fit_slot.aggregator().status()

    def check(self, *, call: bool = True) -> Check:
        """Try each seat with one call, see whether the fit holds, and warn of a model near its end date.

        With `call=False` the seats are only made ready: keys are looked for, and checkpoints loaded.

        >>> [(seat.seat, seat.ok) for seat in Council.from_yaml("council.yaml").check(call=False).seats]
        [('a', True), ('b', True)]
        """
        status = self.status()
        if call:
            seats = wait_for(check_seats(self._factory.game_setup(_prompt_version_of(self._fit_slot.fit()))))
        else:
            seats = [wait_for(prepare_seat(client)) for client in self._factory.clients()]
        endings = [ending_notice(client.seat) for client in self._factory.clients() if not client.seat.is_local]
        return Check(seats=seats, calibrated=status.calibrated, notices=[*status.notices, *filter(None, endings)])

    def deliberate(
        self,
        question: Asked,
        candidates: GivenCandidates = None,
        *,
        context: str | None = None,
        instructions: str | None = None,
        criterion: str | None = None,
        gold: object = None,
    ) -> Verdict:
        """Play the game on one question, and decide.

        Args:
            question: Its text, a `Question`, or a row as a mapping. Only a row is worded by the task's template.
            candidates: The possible answers, as a list or as a mapping from name to text. With none here or in the
                council's settings, the seats' own answers are the candidates.
            context: Background that the seats should read.
            instructions: For this question, in place of the task's. Under others than its fit saw, the verdict is
                not calibrated, and its `details` hold them.
            criterion: The one to judge it on, if the council has several. `grade` gives them all.
            gold: The right answer. Only a stealth adversary is told it.

        Raises:
            NoAnswerError: No seat answered.
        """
        return wait_for(
            self.adeliberate(
                question, candidates, context=context, instructions=instructions, criterion=criterion, gold=gold
            )
        )

    async def adeliberate(
        self,
        question: Asked,
        candidates: GivenCandidates = None,
        *,
        context: str | None = None,
        instructions: str | None = None,
        criterion: str | None = None,
        gold: object = None,
    ) -> Verdict:
        """`deliberate`, to await in any event loop."""
        council = self._one(criterion)
        asked = council._asked(question, listed(candidates), context)
        if gold is not None:
            asked = as_question(asked.model_copy(update={"gold": gold}), None)
        return await council._verdict_on(asked, instructions)

    def grade(self, row: Asked, *, context: str | None = None, instructions: str | None = None) -> Scorecard:
        """Judge one row on every criterion, each in a game of its own. The arguments are those of `deliberate`.

        A criterion that no seat answered has an empty verdict, and the row then has no `score`.

        Raises:
            NoAnswerError: No seat answered on any criterion.

        >>> criteria = {"true": {"instructions": "Is it true?", "candidates": ["yes", "no"], "of": "yes"}}
        >>> Council.from_yaml("council.yaml", criteria=criteria).grade("Ice is cold.").score
        1.0
        """
        return wait_for(self.agrade(row, context=context, instructions=instructions))

    async def agrade(self, row: Asked, *, context: str | None = None, instructions: str | None = None) -> Scorecard:
        """`grade`, to await in any event loop."""
        if not self._criteria:
            raise InputError("`grade` needs a council with `criteria`; this one has a single question, so `deliberate`")
        asked = {name: council._asked(row, None, context) for name, council in self._criteria.items()}
        errors = []

        async def verdict_on(name: str) -> Verdict:
            try:
                return await self._criteria[name]._verdict_on(asked[name], instructions)
            except NoAnswerError as error:
                errors.append(error)
                trace = unplayed(**dict(asked[name]), criterion=name, failures=error.failures, calls=error.calls)
                return no_verdict(trace, self._rule.name, str(error))

        verdicts = dict(zip(asked, await together(map(verdict_on, asked)), strict=True))
        if len(errors) == len(asked):
            raise NoAnswerError(errors[0].failures, [call for error in errors for call in error.calls])
        return Rubric({name: council._factory.task for name, council in self._criteria.items()}).card(verdicts)

    def _asked(self, question: Asked, candidates: GivenCandidates, context: str | None) -> Question:
        task = self._factory.task
        if isinstance(question, Mapping):
            with blamed("candidates"):
                own = task.for_question(clean_candidates(candidates)) if candidates and task.is_implicit else task
            question = question_in(
                question, 1, replace(own, instructions=task.instructions, template=task.template), self._layout()
            )
        return as_question(question, task.default_candidates, candidates, context)

    async def _verdict_on(self, asked: Question, instructions: str | None) -> Verdict:
        factory = self._factory.under(instructions)
        verdict = await on_shared_loop(self._decide(factory, Job(asked, self._config.seed)))
        if factory is self._factory:
            return verdict
        return verdict.model_copy(update={"details": verdict.details | {"instructions": instructions}})

    @overload
    def deliberate_many(
        self,
        questions: Questions,
        *,
        columns: Columns | None = None,
        return_exceptions: Literal[False] = False,
        **settings: Unpack[FileSettings],
    ) -> Iterator[Verdict]: ...

    @overload
    def deliberate_many(
        self,
        questions: Questions,
        *,
        columns: Columns | None = None,
        return_exceptions: bool,
        **settings: Unpack[FileSettings],
    ) -> Iterator[Verdict | NoAnswerError]: ...

    def deliberate_many(
        self,
        questions: Questions,
        *,
        columns: Columns | None = None,
        return_exceptions: bool = False,
        **settings: Unpack[FileSettings],
    ) -> Iterator[Verdict | NoAnswerError]:
        """Verdicts in the order of the questions, which are read as needed and played many at once.

        Args:
            questions: A table, as for `decide`; or any iterable of texts, rows or `Question`s.
            columns: For a table or rows, their names for our fields, such as `{"gold": "label"}`.
            return_exceptions: A question that no seat answers yields its `NoAnswerError` instead of raising it.
            settings: `header`, `sheet`, `gold_as` and `missing`, as for `decide`.

        >>> council = Council.from_yaml("council.yaml", candidates=["yes", "no"])
        >>> [verdict.answer for verdict in council.deliberate_many(["Is ice cold?", "Is water wet?"])]
        ['yes', 'yes']
        """
        council = self._one(settings.get("criterion"))
        source = QuestionSource(questions, council._factory.task, council._layout(columns, settings))
        return council._verdict_sink(source, return_exceptions).verdicts(source.items())

    @overload
    def adeliberate_many(
        self,
        questions: Questions | AsyncIterable[Asked],
        *,
        columns: Columns | None = None,
        return_exceptions: Literal[False] = False,
        **settings: Unpack[FileSettings],
    ) -> AsyncIterator[Verdict]: ...

    @overload
    def adeliberate_many(
        self,
        questions: Questions | AsyncIterable[Asked],
        *,
        columns: Columns | None = None,
        return_exceptions: bool,
        **settings: Unpack[FileSettings],
    ) -> AsyncIterator[Verdict | NoAnswerError]: ...

    def adeliberate_many(
        self,
        questions: Questions | AsyncIterable[Asked],
        *,
        columns: Columns | None = None,
        return_exceptions: bool = False,
        **settings: Unpack[FileSettings],
    ) -> AsyncIterator[Verdict | NoAnswerError]:
        """`deliberate_many`, for `async for`. The questions may come from an asynchronous iterable too."""
        council = self._one(settings.get("criterion"))
        source = QuestionSource(questions, council._factory.task, council._layout(columns, settings))
        return council._verdict_sink(source, return_exceptions).async_verdicts(source.items())

    @overload
    def decide(
        self,
        table: Questions,
        output: AnyPath | None = None,
        *,
        golds: GoldSource | None = None,
        columns: Columns | None = None,
        budget: float | None = None,
        retry_failed: bool = False,
        ray: bool | str = False,
        progress: bool = False,
        dry_run: Literal[False] = False,
        **settings: Unpack[FileSettings],
    ) -> Verdicts: ...

    @overload
    def decide(
        self,
        table: Questions,
        output: AnyPath | None = None,
        *,
        golds: GoldSource | None = None,
        columns: Columns | None = None,
        retry_failed: bool = False,
        dry_run: Literal[True],
        **settings: Unpack[FileSettings],
    ) -> Estimate: ...

    def decide(
        self,
        table: Questions,
        output: AnyPath | None = None,
        *,
        golds: GoldSource | None = None,
        columns: Columns | None = None,
        budget: float | None = None,
        retry_failed: bool = False,
        ray: bool | str = False,
        progress: bool = False,
        dry_run: bool = False,
        **settings: Unpack[FileSettings],
    ) -> Verdicts | Estimate:
        """A verdict for every row of a table, in its order. Repeated rows are played once.

        The rows that have a gold are the labels, and each of them is decided by a fit on the others. With fewer than
        25, the council's saved fit is used too. With neither, the verdicts say that they are not calibrated.

        The games are kept beside the `output`. Calling it again resumes it; with more golds, it decides every row
        afresh and calls no model.

        Under criteria, each row's item is a `Scorecard`, and a criterion's golds are in the column `NAME_gold`.

        Args:
            table: A CSV, TSV, JSON, JSONL, Parquet or xlsx file, a data frame, or rows.
            output: Where to save the verdict table, as `Verdicts.save` does. Without it, nothing is kept.
            golds: More labels: a sheet from `council sample`, a table with `id` and `gold`, or a mapping from id to
                gold.
            columns: The table's names for our fields, such as `{"gold": "label", "context": ["title", "body"]}`.
            budget: Dollars for the whole table, over all its runs. Rows that it doesn't reach have no verdict.
            retry_failed: Play again the rows on which a seat failed. The others' turns are kept where they still stand.
            ray: True or a cluster's address, to spread the rows over Ray.
            progress: Show progress and cost on stderr.
            dry_run: Call no model, and return the `estimate` instead.
            header: The columns' names, for a file that has no header.
            sheet: Which sheet to read, of a workbook that has several.
            gold_as: `text`, `letter`, `index` or `from-1`, where a gold could name its option in two ways.
            missing: Values that stand for no gold.
            criterion: The one criterion to decide, if the council has several. The table is then an ordinary one.

        Raises:
            InputError: If the table can't be read in just one way. No model has been called then.

        >>> verdicts = Council.from_yaml("council.yaml").decide("labelled.jsonl", "graded.csv")
        >>> len(verdicts), verdicts[1].answer, verdicts[1].calibrated
        (30, 'yes', True)
        """
        keywords: dict[str, Any] = {"golds": golds, "columns": columns, "retry_failed": retry_failed, **settings}
        if dry_run:
            return self.estimate(table, output, command="decide", **keywords)
        return wait_for(self.adecide(table, output, budget=budget, ray=ray, progress=progress, **keywords))

    async def adecide(
        self,
        table: Questions,
        output: AnyPath | None = None,
        *,
        golds: GoldSource | None = None,
        columns: Columns | None = None,
        budget: float | None = None,
        retry_failed: bool = False,
        ray: bool | str = False,
        progress: bool = False,
        **settings: Unpack[FileSettings],
    ) -> Verdicts:
        """`decide`, to await in any event loop."""
        run = await asyncio.to_thread(
            self._decision_run, table, output, golds, Layout(columns, **settings), retry_failed
        )
        run.require_all_shown()
        await self._require_prices(budget)

        async def work() -> Verdicts:
            async with venue_for(ray, self._source, self._factory) as venue:
                return await run.decide(table, venue, budget, progress)

        return await on_shared_loop(work())

    @overload
    def calibrate(
        self,
        labelled: Questions,
        *,
        columns: Columns | None = None,
        fresh: bool = False,
        budget: float | None = None,
        progress: bool = False,
        dry_run: Literal[False] = False,
        **settings: Unpack[FileSettings],
    ) -> Fit: ...

    @overload
    def calibrate(
        self,
        labelled: Questions,
        *,
        columns: Columns | None = None,
        fresh: bool = False,
        dry_run: Literal[True],
        **settings: Unpack[FileSettings],
    ) -> Estimate: ...

    def calibrate(
        self,
        labelled: Questions,
        *,
        columns: Columns | None = None,
        fresh: bool = False,
        budget: float | None = None,
        progress: bool = False,
        dry_run: bool = False,
        **settings: Unpack[FileSettings],
    ) -> Fit | Estimate:
        """Deliberate on questions whose answers are known, fit the rule, and save the fit and the traces.

        Given votes that these seats gave earlier, or this council's own traces, it fits on those and calls no model.
        Otherwise the questions that had feedback are asked again too, unless their stored answers still hold.

        Under criteria, each is fitted on the rows that have a gold in its column `NAME_gold`.

        Args:
            labelled: About 25 questions like those that you will ask, each with a `gold`, as for `deliberate_many`.
                Or recorded votes, in which each seat goes by its name or its model.
            columns: For a table or rows, their names for our fields, such as `{"gold": "label"}`.
            fresh: Ask the seats again, as after a drift alarm, and use no reply that was cached before. Otherwise a
                seat is asked only what it has not answered already.
            budget: Stop with an error once this many dollars are spent. Calling it again resumes it.
            progress: Show progress on stderr.
            dry_run: Call no model, and return the `estimate` instead.
            settings: `header`, `sheet`, `gold_as` and `missing`, as for `decide`.
        """
        if dry_run:
            return self.estimate(labelled, command="calibrate", columns=columns, fresh=fresh, **settings)
        return wait_for(
            self.acalibrate(labelled, columns=columns, fresh=fresh, budget=budget, progress=progress, **settings)
        )

    async def acalibrate(
        self,
        labelled: Questions,
        *,
        columns: Columns | None = None,
        fresh: bool = False,
        budget: float | None = None,
        progress: bool = False,
        **settings: Unpack[FileSettings],
    ) -> Fit:
        """`calibrate`, to await in any event loop."""
        layout = Layout(columns, **settings)
        if self._criteria and layout.criterion is None:
            inputs, notices = await asyncio.to_thread(self._labels_by_criterion, labelled, layout, fresh)
            await self._require_prices(budget)
            work = {
                x: self._criteria[x]._calibrator().calibrate(own, fresh, budget, False) for x, own in inputs.items()
            }
            fit = fit_of_criteria(await on_shared_loop(in_convoy(work, progress)), notices)
        else:
            council = self._one(layout.criterion)
            calibrator = council._calibrator()
            labels = await asyncio.to_thread(calibrator.read, labelled, council._layout(columns, settings), fresh)
            await self._require_prices(budget)
            fit = await on_shared_loop(calibrator.calibrate(labels, fresh, budget, progress))
        return fit.model_copy()._shown_with(status=await asyncio.to_thread(self.status, criterion=layout.criterion))

    def feedback(
        self,
        verdict: Verdict | Scorecard | str,
        gold: object,
        *,
        question: Question | str | None = None,
        context: str | None = None,
        criterion: str | None = None,
    ) -> Raised:
        """Tell a calibrated council the right answer to a past verdict, given as itself or by its id.

        Returns any drift alarms that this label raised. Labels that seem sorted by class, or picked by whether the
        verdict was right, are recorded but held back; `status` says so.

        The label's question is kept, so that a changed council can be calibrated on it. With only the id of a verdict
        that another process gave, pass its `question` and any `context` too.

        Under criteria, a verdict or its id says which criterion it is for. With a whole `Scorecard`, name the
        `criterion`, or give a mapping from criterion to gold.

        >>> council = Council.from_yaml("council.yaml")
        >>> fit = council.calibrate("labelled.jsonl")
        >>> council.feedback(council.deliberate("Is aspirin an NSAID?", ["yes", "no"]), "yes")
        []
        """
        if self._llm_runner:
            raise InputError(f"{self._rule.name} learns nothing from labels, so it takes no feedback")
        if isinstance(question, str) or context is not None:
            question = as_question(question or "", None, context=context)
        if isinstance(verdict, Scorecard):
            golds: Mapping[Any, object] = (
                gold if isinstance(gold, Mapping) else {self._one(criterion)._source.criterion: gold}
            )
            given = []
            for name, own in golds.items():  # All are checked first, so that a mistake leaves none recorded.
                one = verdict.criteria[criterion_among(name, verdict.criteria)]
                if present(own) is not None:
                    with blamed(f"criterion {name}"):
                        one.trace.gold_label(own)
                    given.append((one, own))
            each = [self.feedback(one, own, question=question) for one, own in given]
            return Raised((alarm for own in each for alarm in own), (why for own in each for why in own.held))
        if self._criteria or criterion:
            council = self._one(criterion) if criterion else self._giver_of(verdict)
            return council.feedback(verdict, gold, question=question)
        if isinstance(verdict, str):
            return self._fit_slot.aggregator().feedback(verdict, gold, question)
        asked = verdict.trace if verdict.trace.question else None
        return self._fit_slot.aggregator().feedback(verdict.id, gold, question or asked)

    async def afeedback(
        self,
        verdict: Verdict | Scorecard | str,
        gold: object,
        *,
        question: Question | str | None = None,
        context: str | None = None,
        criterion: str | None = None,
    ) -> Raised:
        """`feedback`, to await in any event loop."""
        return await asyncio.to_thread(
            self.feedback, verdict, gold, question=question, context=context, criterion=criterion
        )

    def dismiss(self, reason: str = "", *, criterion: str | None = None) -> Dismissed:
        """Dismiss any standing drift alarm as false, and trust the fit again. Returns what was dismissed.

        The time and the `reason` are recorded, and `status` shows them. How the seats behave now becomes the normal.
        """
        if self._criteria and criterion is None:
            return Dismissed(alarm for council in self._criteria.values() for alarm in council.dismiss(reason))
        return Dismissed(self._one(criterion)._fit_slot.aggregator().dismiss(reason.encode(errors="replace").decode()))

    @overload
    def run(
        self,
        questions: Questions,
        output: AnyPath,
        *,
        seeds: int = 1,
        columns: Columns | None = None,
        budget: float | None = None,
        retry_failed: bool = False,
        ray: bool | str = False,
        progress: bool = False,
        dry_run: Literal[False] = False,
        **settings: Unpack[FileSettings],
    ) -> RunSummary: ...

    @overload
    def run(
        self,
        questions: Questions,
        output: AnyPath,
        *,
        seeds: int = 1,
        columns: Columns | None = None,
        retry_failed: bool = False,
        dry_run: Literal[True],
        **settings: Unpack[FileSettings],
    ) -> Estimate: ...

    def run(
        self,
        questions: Questions,
        output: AnyPath,
        *,
        seeds: int = 1,
        columns: Columns | None = None,
        budget: float | None = None,
        retry_failed: bool = False,
        ray: bool | str = False,
        progress: bool = False,
        dry_run: bool = False,
        **settings: Unpack[FileSettings],
    ) -> RunSummary | Estimate:
        """Write a trace for each question and seed to a file, for `compare` or `report`. Calling it again resumes it.

        Args:
            questions: As for `deliberate_many`. Their ids must differ.
            output: The JSONL file to write.
            seeds: How many times to play each question.
            columns: For a file or rows, their names for our fields, such as `{"gold": "label"}`.
            budget: Dollars for the whole file, over all its runs.
            retry_failed: Play again the questions on which a seat failed.
            ray: True or a cluster's address, to spread the questions over Ray.
            progress: Show progress on stderr.
            dry_run: Call no model, and return the `estimate` instead.
            settings: `header`, `sheet`, `gold_as` and `missing`, as for `decide`.

        >>> council = Council.from_yaml("council.yaml")
        >>> council.run("labelled.jsonl", "traces.jsonl").written
        30
        >>> council.run("labelled.jsonl", "traces.jsonl").written
        0
        """
        keywords: dict[str, Any] = {"seeds": seeds, "columns": columns, "retry_failed": retry_failed, **settings}
        if dry_run:
            return self.estimate(questions, output, **keywords)
        return wait_for(self.arun(questions, output, budget=budget, ray=ray, progress=progress, **keywords))

    async def arun(
        self,
        questions: Questions,
        output: AnyPath,
        *,
        seeds: int = 1,
        columns: Columns | None = None,
        budget: float | None = None,
        retry_failed: bool = False,
        ray: bool | str = False,
        progress: bool = False,
        **settings: Unpack[FileSettings],
    ) -> RunSummary:
        """`run`, to await in any event loop."""
        council = self._one(settings.get("criterion"))
        source = await asyncio.to_thread(
            QuestionSource, questions, council._factory.task, council._layout(columns, settings), self._needs_golds
        )
        jobs = source.jobs(self._seeds(seeds))

        async def work() -> RunSummary:
            await asyncio.to_thread(council._factory.require_sight, source.images())
            await self._require_prices(budget)
            play_settings = await asyncio.to_thread(lambda: PlaySettings.under(council._fit_slot.last_aggregator()))
            sink = await asyncio.to_thread(
                council._trace_file_sink, Path(output), play_settings.prompt_version, retry_failed
            )
            with sink.writing():
                await asyncio.to_thread(sink.read, repair=True)
                async with venue_for(ray, self._source, self._factory) as venue:
                    play = venue(replace(play_settings, prompt_version=sink.prompt_version), council._factory)
                    executor = local_executor(play, self._factory.scheduler, self._factory.width)
                    summary = sink.finish(await drive(jobs, executor, sink, budget=budget, progress=progress))
            return RunSummary(**dict(summary) | {"notices": source.notices})._shown_with(output=Path(output))

        return await on_shared_loop(work())

    def estimate(
        self,
        questions: Questions,
        output: AnyPath | None = None,
        *,
        command: Literal["run", "decide", "calibrate"] = "run",
        seeds: int = 1,
        golds: GoldSource | None = None,
        columns: Columns | None = None,
        retry_failed: bool = False,
        fresh: bool = False,
        **settings: Unpack[FileSettings],
    ) -> Estimate:
        """What `run`, or another `command`, would take with these arguments: calls, tokens and dollars.

        The dollars have a range, from `low` to `high`, which is narrow once there is a fit or there are stored games.
        It also gives one whole prompt, and the columns that the seats won't see. What `output` already holds is left
        out. No model is called, and input that the command would refuse is refused.

        >>> estimate = Council.from_yaml("council.yaml").estimate("labelled.jsonl", command="decide")
        >>> estimate.total.calls, estimate.left_out
        (60, ['id', 'gold'])
        """
        layout = Layout(columns, **settings)
        caches = PromptCaches()
        if command == "decide":
            run = self._decision_run(questions, output, golds, layout, retry_failed)
            if isinstance(run, TableRun):
                return wait_for(run.estimate())
            return estimate_of_criteria({x: wait_for(own.estimate(caches)) for x, own in run.runs.items()}, run.notices)
        if command == "calibrate" and self._criteria and layout.criterion is None:
            inputs, notices = self._labels_by_criterion(questions, layout, fresh)
            each = {
                x: wait_for(self._criteria[x]._calibrator().estimate(own, fresh, caches)) for x, own in inputs.items()
            }
            return estimate_of_criteria(each, notices)
        council = self._one(layout.criterion)
        layout = council._layout(columns, settings)
        if command == "calibrate":
            calibrator = council._calibrator()
            return wait_for(calibrator.estimate(calibrator.read(questions, layout, fresh), fresh))
        if command != "run":
            raise InputError(f"`command` is run, decide or calibrate, not {command!r}")
        source = QuestionSource(questions, council._factory.task, layout, self._needs_golds)
        jobs = source.jobs(self._seeds(seeds))
        council._factory.require_sight(source.images())
        stored = council._fit_slot.last_aggregator()
        version = PlaySettings.under(stored).prompt_version
        past = Experience.of_fit(stored, council._factory.describe(version), council._config.calibration)
        dry_run = DryRun(jobs, source.table, source.notices, past)
        if output and Path(output).exists():
            sink = council._trace_file_sink(Path(output), version, retry_failed)
            sink.read(repair=False)
            version = sink.prompt_version
            past = past.or_more(Experience.of_games(TraceLog(Path(output)).recover(repair=False)))
            dry_run = DryRun(filter(sink.needs, jobs), source.table, source.notices, past, earlier=sink.earlier)
        return wait_for(estimate(council._factory.game_setup(version), dry_run))

    def _one(self, criterion: str | None) -> "Council":
        """The council that judges this criterion, or this one if it has none."""
        if not self._criteria:
            if criterion is not None:
                raise InputError(f"this council has no `criteria`, so {criterion!r:.80} can't be chosen")
            return self
        if criterion is None and len(self._criteria) > 1:
            raise InputError(
                f"this council has the criteria {', '.join(self._criteria):.200}; name one `criterion`, or use `grade` "
                "or `decide` for them all"
            )
        return self._criteria[criterion_among(criterion or next(iter(self._criteria)), self._criteria)]

    def _giver_of(self, verdict: Verdict | str) -> "Council":
        """The council of the criterion that a verdict was given on."""
        if isinstance(verdict, Verdict):
            return self._one(verdict.trace.criterion)
        for council in self._criteria.values():
            if council._fit_slot.aggregator().knows(verdict):
                return council
        raise UnknownVerdict(f"there is no verdict {verdict!r:.80} on any criterion that is calibrated")

    def _layout(self, columns: Columns | None = None, settings: FileSettings | None = None) -> Layout:
        """How to read a table for this council: as its own criterion's view, if it judges one."""
        return Layout(columns, **settings or FileSettings()).of_criterion(self._source.criterion)

    def _criteria_table(self, source: Questions, layout: Layout) -> CriteriaTable:
        template = self._factory.task.template
        in_template = RowTemplate(template).variables if template else []
        return CriteriaTable(as_rows(source), layout, list(self._criteria), in_template)

    def _labels_by_criterion(
        self, source: Questions, layout: Layout, fresh: bool
    ) -> tuple[dict[str, CalibrationInput], list[Notice]]:
        """What to calibrate each criterion on, and notices of those that have no golds and stay as they are."""
        table = self._criteria_table(source, layout)
        inputs = {
            name: self._criteria[name]._calibrator().read(table.written, layout.of_criterion(name), fresh)
            for name in table.criteria
            if has_golds(table.written, layout.of_criterion(name))
        }
        if not inputs:
            columns = ", ".join(map(gold_column_of, self._criteria))
            raise InputError(f"{table.written.name} has no golds; give it one or more of the columns {columns:.200}")
        if unlabelled := [name for name in self._criteria if name not in inputs]:
            message = f"no row has a gold for {', '.join(unlabelled):.200}, so no new fit is made there"
            return inputs, [*table.notices, notice_of("no_gold", message, criteria=unlabelled)]
        return inputs, table.notices

    async def _decide(self, factory: GameFactory, job: Job) -> Verdict:
        is_its_own_task = factory is self._factory
        if runner := self._llm_runner:
            runner = runner if is_its_own_task else factory.llm_runner(runner.rule)
            game = await factory.game(job.question, job.seed, newest_version())
            rounds = runner.rule.rounds_read
            # A bare question needs the opening round for its candidates.
            if rounds == 0 and job.question.candidates and isinstance(game, Game):
                trace = game.unplayed()
            else:
                trace = await game.play(lambda so_far: rounds is not None and all_were_asked(so_far))
            decision, log = await runner.decide(trace)
            return llm_verdict(runner.rule, trace, decision, log.calls, log.failures)
        aggregator = await asyncio.to_thread(self._fit_slot.aggregator)
        if aggregator.fit is None and self._rule.needs_fit and not self._rule.fitted_:
            raise InputError(f"{self._rule.name} can't decide until the council is calibrated")
        escalator = None
        if escalates(self._rule):
            escalator = await asyncio.to_thread(aggregator.escalator, job.question, is_its_own_task)
        enough = aggregator.has_heard_enough
        version = _prompt_version_of(aggregator.fit)
        with replies_since(await asyncio.to_thread(aggregator.replies_since) if self._config.cache else 0):
            trace = await factory.play(job.question, job.seed, version, enough, escalator)
        return await asyncio.to_thread(aggregator.verdict, trace)

    def _calibrator(self) -> Calibrator:
        if self._llm_runner:
            raise InputError(f"{self._rule.name} learns nothing from labels, so there is nothing to calibrate")
        log = audit_log_of(self._source.path) if self._source.path else None
        return Calibrator(self._config, self._factory, self._rule, self._rule_settings, self._fit_slot, log)

    def _decision_run(
        self, source: Questions, output: AnyPath | None, golds: GoldSource | None, layout: Layout, retry_failed: bool
    ) -> TableRun | CriteriaRun:
        if self._llm_runner:
            raise InputError(f"{self._rule.name} learns nothing from labels; use another rule, or `deliberate_many`")
        path = None if output is None else Path(output)
        if path:
            require_writable(path, source, golds)

        def run_of(criterion: str | None, rows: TableSource, sheets: GoldSource | None) -> TableRun:
            council = self._one(criterion)
            own = layout.of_criterion(council._source.criterion)
            table = QuestionTable.open(rows, own, council._factory.task, self._needs_golds)
            stored = council._fit_slot.aggregator()
            parts = CouncilParts(council._config, council._factory, council._rule, council._rule_settings, stored)
            return TableRun(parts, table, sheets_in(sheets, own), path, retry_failed)

        if self._criteria and layout.criterion is None:
            return CriteriaRun(self._criteria_table(source, layout), run_of, golds, path)
        return run_of(layout.criterion, as_rows(source), golds)

    def _calibrated_with(self, fit: Fit | None) -> CalibratedAggregator:
        setup = self._factory.describe(_prompt_version_of(fit))
        config = self._config
        prices = self._factory.prices(fit.openings if fit else {}) if escalates(self._rule) else None
        policy = DecisionPolicy(self._rule, self._factory.task, config.stakes, config.max_error, prices)
        return CalibratedAggregator(policy, self._rule_settings, fit, setup, config.calibration)

    def _trace_file_sink(self, output: Path, prompt_version: int, retry_failed: bool) -> TraceFileSink:
        setups = {version: self._factory.describe(version) for version in range(1, newest_version() + 1)}
        return TraceFileSink(output, setups, prompt_version, self._factory.plan, retry_failed)

    def _verdict_sink(self, source: QuestionSource, return_exceptions: bool) -> VerdictSink:
        for notice in source.notices:
            logger.warning("%s", notice)
        self._factory.require_sight(source.images())

        def job_for(item: Any, place: int) -> Job:
            return Job(source.question(item, place), self._config.seed, place)

        executor = local_executor(partial(self._decide, self._factory), self._factory.scheduler, self._factory.width)
        return VerdictSink(executor, job_for, self._factory.width, return_exceptions)

    @property
    def _needs_golds(self) -> bool:
        """Whether each question must have a gold, as it must for an adversary that isn't blind."""
        adversary = self._config.adversary
        return adversary is not None and not adversary.blind

    def _seeds(self, count: int) -> range:
        return range(self._config.seed, self._config.seed + count)

    async def _require_prices(self, budget: float | None) -> None:
        if budget is not None:
            await asyncio.to_thread(self._factory.require_prices, budget)


def run_llm_aggregator(council: Council, rule: LLMAggregator, traces: Sequence[Trace], progress: bool) -> list[Decided]:
    """The rule's decision on each trace, made with the council's models and under its limits."""
    factory = council._factory
    executor = local_executor(partial(decide_on, factory.llm_runner(rule), traces), factory.scheduler, factory.width)
    sink = DecisionSink()
    wait_for(drive(jobs_on(traces), executor, sink, title=rule.name, progress=progress))
    return sink.finish()


def of_criterion(council: Council, criterion: str | None) -> Council:
    """The council that judges one of this one's criteria."""
    return council._one(criterion)


def scheduler_under(council: Council, budget: float) -> CallScheduler:
    """A service's scheduler, which keeps to the council's limits and cache, and to a budget of its own."""
    factory = council._factory
    factory.require_prices(budget)
    return CallScheduler(factory.scheduler.limits, factory.scheduler.cache, budget=budget)


def _prompt_version_of(fit: Fit | None) -> int:
    return fit.prompt_version if fit else newest_version()
