"""The `Council` class."""

import asyncio
import os
from collections.abc import AsyncIterable, AsyncIterator, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Literal, Self, Unpack, overload

from council.aggregators.auto.drift.alarm import Alarm
from council.aggregators.llm.base import Decision, LLMAggregator
from council.base.errors import InputError
from council.calibration.calibrated import CalibratedAggregator
from council.calibration.carry_over import carry_over
from council.calibration.fit_slot import FitSlot
from council.calibration.fitting import calibration_notices, make_fit
from council.calibration.llm_verdict import llm_verdict
from council.calibration.status import Status
from council.calibration.verdict import Verdict
from council.config.keywords import CouncilSettings
from council.config.loader import Source, read_source
from council.config.resolved import resolve
from council.config.schema import CouncilConfig
from council.engine.assembly import Assembly
from council.engine.check import Check, check_seats, prepare_seat
from council.files.fits import Fit, beside_fit
from council.files.rows import Columns
from council.files.text import AnyPath
from council.models.catalogue import ending_notice
from council.models.loop import on_shared_loop, wait_for
from council.prompts.loader import newest_version
from council.protocols.question import Question
from council.protocols.records import NoAnswerError, Usage
from council.protocols.trace import Trace
from council.runs.cluster import ray_executor
from council.runs.driver import RunSummary, drive
from council.runs.estimate import Estimate, estimate
from council.runs.executor import Executor, local_executor
from council.runs.jobs import Asked, Job, QuestionReader, Questions, as_question
from council.runs.playing import Terms, replies_since
from council.runs.sinks.calibration import CalibrationSink, version_begun
from council.runs.sinks.decisions import Decided, DecisionSink
from council.runs.sinks.trace_file import TraceFileSink
from council.runs.sinks.verdicts import VerdictSink

GivenCandidates = Sequence[object] | Mapping[str, str] | None


class Council:
    """Several models that debate a question, and a rule that turns their moves into a calibrated answer.

    It is safe to share between threads and event loops. The keywords are the keys of a council file.

    Args:
        seats: The models, each a litellm model string or a mapping with `model`, `name`, `api_base` and so on.
        protocol: The game: a name, a mapping such as `{"rounds": 2}`, or a `council.protocols.Protocol`.
        aggregator: The decision rule: a name, a mapping with its `name` and settings, or an `Aggregator`.
        candidates: The possible answers to questions that bring none.
        calibration: Where the fit is saved and loaded. Without it or a council file, the fit is kept in memory.
        judge: A seat's name or a model, which reads odd replies and merges paraphrases.
        prompts: For any role, the file of a template that replaces ours.
        accounts: Limits that several seats share, by name.
        cache: A file in which replies are kept across runs.
        max_error: Abstain unless this error rate among answered questions is supported.
        adversary: For experiments: which seats are told to lie, and how.
        seed: Seeds every shuffle and local sample.

    >>> council = Council.from_yaml("council.yaml")
    >>> fit = council.calibrate("labelled.jsonl")
    >>> verdict = council.deliberate("Is aspirin an NSAID?", ["yes", "no"])
    >>> verdict.answer, verdict.calibrated
    ('yes', True)
    """

    def __init__(self, **settings: Unpack[CouncilSettings]) -> None:
        self._set_up(Source(settings))

    @classmethod
    def from_yaml(cls, path: AnyPath, **overrides: Unpack[CouncilSettings]) -> Self:
        """Load a council file. Its fit is NAME.fit.json beside it, unless it names another.

        `overrides` replace its top-level keys, and None removes one.
        """
        council = cls.__new__(cls)
        council._set_up(read_source(Path(path)).overridden(overrides))
        return council

    def _set_up(self, source: Source) -> None:
        self._source = source
        self._config, protocol, self._rule, self._rule_settings = resolve(source)
        self._assembly = Assembly(self._config, source, protocol)
        with source.blaming("aggregator"):
            self._llm_runner = self._assembly.llm_runner(self._rule) if isinstance(self._rule, LLMAggregator) else None
        self._fit_slot = FitSlot(self._config.calibration, self._calibrated_with)

    @property
    def config(self) -> CouncilConfig:
        """The settings in force, with every default filled in. They can't be changed."""
        return self._config

    @property
    def fit(self) -> Fit | None:
        """What calibration learned, or None before it. `status` says whether it still holds."""
        return self._fit_slot.fit()

    def status(self) -> Status:
        """How the calibration stands: the fit, its age and labels, each seat's weight, and any alarm. Calls no model.

        >>> council = Council.from_yaml("council.yaml")
        >>> fit = council.calibrate("labelled.jsonl")
        >>> status = council.status()
        >>> status.calibrated, list(status.seats), status.alarms
        (True, ['a', 'b'], [])
        """
        return self._fit_slot.aggregator().status()

    def check(self, *, call: bool = True) -> Check:
        """Try each seat with one call, see whether the fit holds, and warn of a model near its end date.

        With `call=False` the seats are only made ready: keys are looked for, and checkpoints loaded.

        >>> [(seat.seat, seat.ok) for seat in Council.from_yaml("council.yaml").check(call=False).seats]
        [('a', True), ('b', True)]
        """
        status = self.status()
        if call:
            seats = wait_for(check_seats(self._assembly.game_setup(_prompt_version_of(self.fit))))
        else:
            seats = [wait_for(prepare_seat(client)) for client in self._assembly.clients()]
        endings = [ending_notice(client.seat) for client in self._assembly.clients() if not client.seat.is_local]
        return Check(seats=seats, calibrated=status.calibrated, notices=[*status.notices, *filter(None, endings)])

    def deliberate(
        self, question: str | Question, candidates: GivenCandidates = None, *, context: str | None = None
    ) -> Verdict:
        """Play the game on one question, and decide.

        Args:
            question: Its text, or a `Question`.
            candidates: The possible answers, as labels or as a mapping from label to text. With none here or in the
                council's settings, the seats' own answers are the candidates.
            context: Background that the seats should read.

        Raises:
            NoAnswerError: No seat answered.
        """
        return wait_for(self.adeliberate(question, candidates, context=context))

    async def adeliberate(
        self, question: str | Question, candidates: GivenCandidates = None, *, context: str | None = None
    ) -> Verdict:
        """`deliberate`, to await in any event loop."""
        asked = as_question(question, self._config.candidates, candidates, context)
        return await on_shared_loop(self._decide(Job(asked, self._config.seed)))

    @overload
    def deliberate_many(
        self, questions: Questions, *, columns: Columns | None = None, return_exceptions: Literal[False] = False
    ) -> Iterator[Verdict]: ...

    @overload
    def deliberate_many(
        self, questions: Questions, *, columns: Columns | None = None, return_exceptions: bool
    ) -> Iterator[Verdict | NoAnswerError]: ...

    def deliberate_many(
        self, questions: Questions, *, columns: Columns | None = None, return_exceptions: bool = False
    ) -> Iterator[Verdict | NoAnswerError]:
        """Verdicts in the order of the questions, which are read as needed and played many at once.

        Args:
            questions: The path of a JSONL, JSON or CSV file; a data frame; or any iterable of texts, rows or
                `Question`s.
            columns: For a file or rows, their names for our fields, such as `{"gold": "label"}`.
            return_exceptions: A question that no seat answers yields its `NoAnswerError` instead of raising it.

        >>> council = Council.from_yaml("council.yaml", candidates=["yes", "no"])
        >>> [verdict.answer for verdict in council.deliberate_many(["Is ice cold?", "Is water wet?"])]
        ['yes', 'yes']
        """
        return self._verdict_sink(columns, return_exceptions).verdicts(self._items(questions, columns))

    @overload
    def adeliberate_many(
        self,
        questions: Questions | AsyncIterable[Asked],
        *,
        columns: Columns | None = None,
        return_exceptions: Literal[False] = False,
    ) -> AsyncIterator[Verdict]: ...

    @overload
    def adeliberate_many(
        self, questions: Questions | AsyncIterable[Asked], *, columns: Columns | None = None, return_exceptions: bool
    ) -> AsyncIterator[Verdict | NoAnswerError]: ...

    def adeliberate_many(
        self,
        questions: Questions | AsyncIterable[Asked],
        *,
        columns: Columns | None = None,
        return_exceptions: bool = False,
    ) -> AsyncIterator[Verdict | NoAnswerError]:
        """`deliberate_many`, for `async for`. The questions may come from an asynchronous iterable too."""
        items = questions if isinstance(questions, AsyncIterable) else self._items(questions, columns)
        return self._verdict_sink(columns, return_exceptions).async_verdicts(items)

    def calibrate(
        self,
        labelled: Questions,
        *,
        columns: Columns | None = None,
        fresh: bool = False,
        budget: float | None = None,
        progress: bool = False,
    ) -> Fit:
        """Deliberate on questions whose answers are known, fit the rule, and save the fit and the traces.

        Args:
            labelled: About 25 questions like those that you will ask, each with a `gold`, as for `deliberate_many`.
            columns: For a file or rows, their names for our fields, such as `{"gold": "label"}`.
            fresh: Ask the seats again, as after a drift alarm, and use no reply that was cached before. Otherwise a
                seat is asked only what it has not answered already.
            budget: Stop with an error once this many dollars are spent. Calling it again resumes it.
            progress: Show progress on stderr.
        """
        return wait_for(self.acalibrate(labelled, columns=columns, fresh=fresh, budget=budget, progress=progress))

    async def acalibrate(
        self,
        labelled: Questions,
        *,
        columns: Columns | None = None,
        fresh: bool = False,
        budget: float | None = None,
        progress: bool = False,
    ) -> Fit:
        """`calibrate`, to await in any event loop."""
        jobs = list(self._jobs(labelled, 1, columns, need_gold=True))
        source = Path(labelled).name if isinstance(labelled, str | os.PathLike) else "questions passed in Python"
        return await on_shared_loop(self._calibrate(jobs, source, fresh, budget, progress))

    def feedback(self, verdict: Verdict | str, gold: object) -> list[Alarm]:
        """Tell a calibrated council the right answer to a past verdict, given as itself or by its id.

        Returns any drift alarms that this label raised. Labels that seem sorted by class, or picked by whether the
        verdict was right, are recorded but held back; `status` says so.

        >>> council = Council.from_yaml("council.yaml")
        >>> fit = council.calibrate("labelled.jsonl")
        >>> council.feedback(council.deliberate("Is aspirin an NSAID?", ["yes", "no"]), "yes")
        []
        """
        if self._llm_runner:
            raise InputError(f"{self._rule.name} learns nothing from labels, so it takes no feedback")
        return self._fit_slot.aggregator().feedback(verdict if isinstance(verdict, str) else verdict.id, gold)

    async def afeedback(self, verdict: Verdict | str, gold: object) -> list[Alarm]:
        """`feedback`, to await in any event loop."""
        return await asyncio.to_thread(self.feedback, verdict, gold)

    def dismiss(self, reason: str = "") -> list[Alarm]:
        """Dismiss any standing drift alarm as false, and trust the fit again. Returns what was dismissed.

        The time and the `reason` are recorded, and `status` shows them. How the seats behave now becomes the normal.
        """
        return self._fit_slot.aggregator().dismiss(reason.encode(errors="replace").decode())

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
    ) -> RunSummary:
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

        >>> council = Council.from_yaml("council.yaml")
        >>> council.run("labelled.jsonl", "traces.jsonl").written
        30
        >>> council.run("labelled.jsonl", "traces.jsonl").written
        0
        """
        return wait_for(
            self.arun(
                questions,
                output,
                seeds=seeds,
                columns=columns,
                budget=budget,
                retry_failed=retry_failed,
                ray=ray,
                progress=progress,
            )
        )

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
    ) -> RunSummary:
        """`run`, to await in any event loop."""
        jobs = self._jobs(questions, seeds, columns)

        async def work() -> RunSummary:
            await self._require_prices(budget)
            terms = await asyncio.to_thread(self._terms_for_traces)
            sink = await asyncio.to_thread(self._trace_file_sink, Path(output), terms.prompt_version, retry_failed)
            with sink.writing():
                await asyncio.to_thread(sink.read, repair=True)
                executor = self._executor(replace(terms, prompt_version=sink.prompt_version), ray)
                return sink.finish(await drive(jobs, executor, sink, budget=budget, progress=progress))

        return await on_shared_loop(work())

    def estimate(
        self,
        questions: Questions,
        output: AnyPath | None = None,
        *,
        seeds: int = 1,
        columns: Columns | None = None,
        retry_failed: bool = False,
    ) -> Estimate:
        """The calls, tokens and dollars that `run` would take with these arguments. Calls no model.

        What `output` already holds is left out.
        """
        jobs = self._jobs(questions, seeds, columns)
        version = self._terms_for_traces().prompt_version
        if output and Path(output).exists():
            sink = self._trace_file_sink(Path(output), version, retry_failed)
            sink.read(repair=False)
            jobs = filter(sink.needs, jobs)
            version = sink.prompt_version
        return wait_for(estimate(self._assembly.game_setup(version), jobs))

    async def _decide(self, job: Job) -> Verdict:
        if runner := self._llm_runner:
            game = await self._assembly.game(job.question, job.seed, newest_version())
            rounds = runner.rule.rounds_read
            # A bare question needs the opening round for its candidates.
            if rounds == 0 and job.question.candidates:
                trace = game.unplayed()
            else:
                trace = await game.play(lambda so_far: rounds is not None and _all_were_asked(so_far))
            decision, log = await runner.decide(trace)
            return llm_verdict(runner.rule, trace, decision, log.calls, log.failures)
        aggregator = await asyncio.to_thread(self._fit_slot.aggregator)
        if aggregator.fit is None and self._rule.needs_fit and not self._rule.fitted_:
            raise InputError(f"{self._rule.name} can't decide until the council is calibrated")
        game = await self._assembly.game(job.question, job.seed, _prompt_version_of(aggregator.fit))
        with replies_since(await asyncio.to_thread(aggregator.replies_since) if self._config.cache else 0):
            trace = await game.play(aggregator.has_heard_enough)
        return await asyncio.to_thread(aggregator.verdict, trace)

    async def _calibrate(
        self, jobs: Sequence[Job], source: str, fresh: bool, budget: float | None, progress: bool
    ) -> Fit:
        if self._llm_runner:
            raise InputError(f"{self._rule.name} learns nothing from labels, so there is nothing to calibrate")
        await self._require_prices(budget)
        path = self._config.calibration
        kept = beside_fit(path, "traces.jsonl") if path else None
        version = await asyncio.to_thread(version_begun, kept) or newest_version()
        setup = await asyncio.to_thread(self._assembly.describe, version)
        carried = await asyncio.to_thread(lambda: carry_over(self._last_aggregator(), setup, path))
        stale_at = 0.0 if fresh and carried.alarm_at is None else carried.alarm_at
        sink = CalibrationSink(kept, jobs, setup, self._assembly.plan)
        with sink.writing(carried.replies_since, stale_at, version):
            terms = Terms(version, sink.replies_since, calibrating=True, earlier=sink.partly_usable)
            traces = sink.finish(await drive(jobs, self._executor(terms), sink, budget=budget, progress=progress))
            feedback = carried.feedback_beside(traces, afresh=sink.replies_since > carried.replies_since)
            notices = [*calibration_notices(traces, len(jobs)), *carried.notices]
            fit = await asyncio.to_thread(
                make_fit,
                *(self._rule, self._rule_settings, traces, setup, feedback, notices),
                origin=f"the council's own games on {source}",
                prompt_version=version,
                replies_since=sink.replies_since,
            )
            await asyncio.to_thread(self._fit_slot.save, fit)
            sink.close()
        if carried.held:
            await asyncio.to_thread(lambda: self._fit_slot.aggregator().take_over(carried.held))
        return fit

    def _last_aggregator(self) -> CalibratedAggregator | None:
        """For work that needs no fit, which a broken one shouldn't stop."""
        with suppress(InputError):
            return self._fit_slot.aggregator()
        return None

    def _calibrated_with(self, fit: Fit | None) -> CalibratedAggregator:
        setup = self._assembly.describe(_prompt_version_of(fit))
        config = self._config
        return CalibratedAggregator(self._rule, self._rule_settings, fit, setup, config.max_error, config.calibration)

    def _terms_for_traces(self) -> Terms:
        """Those of the fit, so that it can decide them."""
        aggregator = self._last_aggregator()
        if aggregator is None:
            return Terms(newest_version(), 0.0)
        return Terms(_prompt_version_of(aggregator.fit), aggregator.replies_since())

    def _executor(self, terms: Terms, ray: bool | str = False) -> Executor[Trace]:
        assembly = self._assembly
        if ray:
            build = partial(terms.on_a_worker, self._source)
            return ray_executor(None if ray is True else ray, build, self._config, assembly.width)
        return local_executor(terms.on(assembly), assembly.scheduler, assembly.width)

    def _trace_file_sink(self, output: Path, prompt_version: int, retry_failed: bool) -> TraceFileSink:
        setups = {version: self._assembly.describe(version) for version in range(1, newest_version() + 1)}
        return TraceFileSink(output, setups, prompt_version, self._assembly.plan, retry_failed)

    def _verdict_sink(self, columns: Columns | None, return_exceptions: bool) -> VerdictSink:
        reader = QuestionReader(self._config.candidates, columns)

        def job_for(item: Asked, place: int) -> Job:
            return Job(reader.question(item, place), self._config.seed, place)

        executor = local_executor(self._decide, self._assembly.scheduler, self._assembly.width)
        return VerdictSink(executor, job_for, self._assembly.width, return_exceptions)

    def _items(self, questions: Questions, columns: Columns | None) -> Iterable[Asked]:
        reader = QuestionReader(self._config.candidates, columns)
        if isinstance(questions, str | os.PathLike):
            # A file is read through once first, so that a mistake in it is found before any call is paid for.
            sum(1 for _ in reader.items(questions, unique=False))
        return reader.items(questions, unique=False)

    def _jobs(
        self, questions: Questions, seeds: int, columns: Columns | None, need_gold: bool = False
    ) -> Iterable[Job]:
        config = self._config
        need_gold = need_gold or (config.adversary is not None and not config.adversary.blind)
        reader = QuestionReader(config.candidates, columns, need_gold)
        return reader.jobs(questions, range(config.seed, config.seed + seeds))

    async def _require_prices(self, budget: float | None) -> None:
        if budget is not None:
            await asyncio.to_thread(self._assembly.require_prices, budget)


def run_llm_aggregator(
    council: Council, rule: LLMAggregator, traces: Sequence[Trace], progress: bool
) -> list[tuple[Decision, Usage]]:
    """For a study: the rule's decision on each trace, made with the council's models and under its limits."""
    assembly = council._assembly
    runner = assembly.llm_runner(rule)

    async def decide(job: Job) -> Decided:
        trace = traces[job.place]
        decision, log = await runner.decide(trace)
        return decision, trace.model_copy(update={"calls": tuple(log.calls), "failures": tuple(log.failures)})

    jobs = [Job(trace, trace.seed, place) for place, trace in enumerate(traces)]
    executor = local_executor(decide, assembly.scheduler, assembly.width)
    sink = DecisionSink()
    wait_for(drive(jobs, executor, sink, title=rule.name, progress=progress))
    return sink.finish()


def _all_were_asked(trace: Trace) -> bool:
    return {call.seat for call in trace.calls} | {failure.seat for failure in trace.failures} >= set(trace.seats)


def _prompt_version_of(fit: Fit | None) -> int:
    return fit.prompt_version if fit else newest_version()
