"""The `Council` class."""

import asyncio
import os
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Self

from pydantic import ValidationError

from council.aggregators.drift import Alarm
from council.aggregators.model_rule import ModelRule
from council.aggregators.plugin import adopt
from council.aggregators.registry import make_aggregator
from council.config.loader import Source, read_source
from council.config.protocols import make_protocol
from council.decision.consulted import consulted_verdict
from council.decision.decider import Decider
from council.decision.memory import memory_path
from council.decision.recipe import Recipe
from council.decision.verdict import Verdict
from council.engine.assembly import Assembly, describe
from council.engine.game import Game
from council.files.fits import Fit, read_fit, write_fit
from council.files.questions import stream_questions
from council.files.text import AnyPath
from council.protocols.errors import InputError, explain
from council.protocols.protocol import Protocol
from council.protocols.question import Question
from council.protocols.records import Setup
from council.protocols.trace import Trace
from council.runs.batch import RunSummary, play_into
from council.runs.calibration import labelled_traces, traces_path
from council.seats.loop import on_shared_loop, wait_for

Options = Sequence[object] | Mapping[str, str] | None


class Council:
    """Seats, a protocol and a decision rule. Safe to share between threads and event loops.

    `Council(**settings)` takes the keys of a council file. `protocol` and `aggregator` may also be objects.
    """

    def __init__(self, **settings: Any) -> None:
        self._assemble(Source(settings))

    @classmethod
    def from_yaml(cls, path: AnyPath, **overrides: Any) -> Self:
        """Load a council file. `overrides` replace its top-level keys."""
        source = read_source(Path(path))
        lines = {keys: line for keys, line in source.lines.items() if keys[0] not in overrides}
        council = cls.__new__(cls)
        council._assemble(Source({**source.settings, **overrides}, source.path, lines))
        return council

    def deliberate(
        self, question: str | Question, candidates: Options = None, *, context: str | None = None
    ) -> Verdict:
        """Play the game on one question, and decide. Raises `NoAnswerError` if no seat answers."""
        return wait_for(self._deliberate(self._question(question, candidates, context)))

    async def adeliberate(
        self, question: str | Question, candidates: Options = None, *, context: str | None = None
    ) -> Verdict:
        return await on_shared_loop(self._deliberate(self._question(question, candidates, context)))

    def calibrate(
        self,
        labelled: AnyPath | Iterable[Question],
        *,
        columns: Mapping[str, str] | None = None,
        fresh: bool = False,
        progress: bool = False,
    ) -> Fit:
        """Deliberate on labelled questions, fit the rule, and save the fit and the traces.

        Questions whose traces were kept from an earlier call cost nothing, unless `fresh` has them played again.
        """
        return wait_for(self._calibrate(self._labelled(labelled, columns), fresh, progress))

    async def acalibrate(
        self,
        labelled: AnyPath | Iterable[Question],
        *,
        columns: Mapping[str, str] | None = None,
        fresh: bool = False,
        progress: bool = False,
    ) -> Fit:
        return await on_shared_loop(self._calibrate(self._labelled(labelled, columns), fresh, progress))

    def feedback(self, verdict: Verdict | str, gold: object) -> list[Alarm]:
        """Tell the council the right answer to a past verdict, given as itself or by its id. Returns any new alarms."""
        return wait_for(self._feedback(verdict, gold))

    async def afeedback(self, verdict: Verdict | str, gold: object) -> list[Alarm]:
        return await on_shared_loop(self._feedback(verdict, gold))

    def run(
        self,
        questions: AnyPath | Iterable[Question],
        output: AnyPath,
        *,
        seeds: int = 1,
        columns: Mapping[str, str] | None = None,
    ) -> RunSummary:
        """Write a trace for each question and seed to the file `output`."""
        if isinstance(questions, str | os.PathLike):
            stream = stream_questions(questions, columns, self._config.candidates)
        else:
            stream = map(self._question, questions)
        numbers = range(self._config.seed, self._config.seed + seeds)
        return wait_for(play_into(Path(output), stream, numbers, self._play, self._width))

    def _assemble(self, source: Source) -> None:
        objects = {
            key: value
            for key, value in source.settings.items()
            if key in ("protocol", "aggregator") and not isinstance(value, str | int | float | list | Mapping)
        }
        config = replace(source, settings={k: v for k, v in source.settings.items() if k not in objects}).validate()
        self._config, self._assembly = config, Assembly(config, source)
        with source.blaming("protocol"):
            protocol = objects.get("protocol") or make_protocol(config.protocol.name, **config.protocol.settings)
            if not isinstance(protocol, Protocol):
                raise InputError("a protocol is a name, or an instance of a subclass of council.protocols.Protocol")
        with source.blaming("aggregator"):
            rule = adopt(
                objects.get("aggregator") or make_aggregator(config.aggregator.name, **config.aggregator.settings)
            )
            self._consultant = self._assembly.consultant(rule) if isinstance(rule, ModelRule) else None
        with source.blaming("max_error"):
            if config.max_error and self._consultant:
                raise InputError(f"`max_error` needs a rule that is fitted on labels, and {rule.name} is not")
        self._recipe = Recipe(rule, config.aggregator.settings)
        self._table = self._assembly.table(protocol)
        self._fit_path = config.calibration or (source.path and source.path.absolute().with_suffix(".fit.json"))
        self._width = 2 * max(seat.concurrency for seat in config.seats)
        self._setup: Setup | None = None
        self._decider: Decider | None = None
        self._loading = asyncio.Lock()

    def _question(self, question: str | Question, candidates: Options = None, context: str | None = None) -> Question:
        if isinstance(question, Trace):
            question = question.as_question()
        fields: dict[str, Any] = question.model_dump() if isinstance(question, Question) else {"question": question}
        if isinstance(question, Question) and question.id == question.content():
            del fields["id"]  # It was derived from the content, which may now change.
        if candidates is not None or fields.get("candidates") is None:
            fields["candidates"] = self._config.candidates if candidates is None else candidates
        try:
            asked = Question.model_validate(fields | ({} if context is None else {"context": context}))
        except ValidationError as error:
            raise InputError(explain(error)) from None
        if not asked.question.strip():
            raise InputError("the question is empty")
        return asked

    def _labelled(self, labelled: AnyPath | Iterable[Question], columns: Mapping[str, str] | None) -> list[Question]:
        if isinstance(labelled, str | os.PathLike):
            return list(stream_questions(labelled, columns, self._config.candidates, need_gold=True))
        questions = [self._question(question) for question in labelled]
        if not questions:
            raise InputError("there are no questions to calibrate on")
        for question in questions:
            if question.gold is None:
                raise InputError(f"question {question.question!r:.80} has no gold")
        name, times = Counter(question.id for question in questions).most_common(1)[0]
        if times > 1:
            raise InputError(f"two questions have the id {name!r}; give each its own")
        return questions

    async def _described(self) -> Setup:
        if self._setup is None:
            self._setup = await asyncio.to_thread(describe, self._table)
        return self._setup

    async def _loaded(self) -> Decider:
        async with self._loading:
            if self._decider is None:
                fit = read_fit(self._fit_path) if self._fit_path and self._fit_path.exists() else None
                self._decider = await self._decider_for(fit)
            return self._decider

    async def _decider_for(self, fit: Fit | None) -> Decider:
        memory = memory_path(self._fit_path) if self._fit_path else None
        return await asyncio.to_thread(
            Decider, self._recipe, fit, await self._described(), self._config.max_error, memory
        )

    async def _feedback(self, verdict: Verdict | str, gold: object) -> list[Alarm]:
        decider = await self._loaded()
        return await asyncio.to_thread(decider.feedback, verdict if isinstance(verdict, str) else verdict.id, gold)

    async def _game(self, question: Question, seed: int | None = None, calibrating: bool = False) -> Game:
        seed = self._config.seed if seed is None else seed
        return Game(self._table, question, seed, await self._described(), calibrating)

    async def _play(self, question: Question, seed: int | None = None, calibrating: bool = False) -> Trace:
        return await (await self._game(question, seed, calibrating)).play()

    async def _deliberate(self, question: Question) -> Verdict:
        if self._consultant is None:
            decider = await self._loaded()
            if decider.fit is None and decider.rule.needs_fit:
                raise InputError(f"{decider.rule.name} can't decide until the council is calibrated")
            trace = await (await self._game(question)).play(decider.has_heard_enough)
            return await asyncio.to_thread(decider.verdict, trace)
        game, rounds = await self._game(question), self._consultant.rule.rounds_read
        # A bare question needs the opening round for its candidates.
        trace = (
            game.unplayed() if rounds == 0 and question.candidates else await game.play(lambda _: rounds is not None)
        )
        return await consulted_verdict(self._consultant, trace)

    async def _calibrate(self, questions: list[Question], fresh: bool, progress: bool) -> Fit:
        setup, path = await self._described(), self._fit_path
        play, plan = (
            partial(self._play, calibrating=True),
            self._table.adversary.fingerprint if self._table.adversary else None,
        )
        traces = await labelled_traces(
            questions, play, setup, plan, path and traces_path(path), self._width, fresh, progress
        )
        failed = Counter(seat for trace in traces for seat in {failure.seat for failure in trace.failures})
        cause = {failure.seat: f"{failure.kind}: {failure.message}" for trace in traces for failure in trace.failures}
        warnings = [
            f"seat {seat} failed on {times} of {len(traces)} calibration questions ({cause[seat]})"
            for seat, times in failed.items()
        ]
        if len(traces) < len(questions):
            warnings.append(f"no seat answered {len(questions) - len(traces)} of the calibration questions")
        fit = await asyncio.to_thread(self._recipe.calibrate, traces, setup, warnings)
        if path:
            write_fit(path, fit)
        async with self._loading:
            self._decider = await self._decider_for(fit)
        return fit
