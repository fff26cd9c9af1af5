"""The `Council` class."""

from collections.abc import AsyncIterable, AsyncIterator, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

from council.aggregators.auto.drift import Alarm
from council.aggregators.llm.base import Decision, LLMAggregator
from council.base.progress import progress_bar
from council.calibration.verdict import Verdict
from council.config.loader import Source, read_source
from council.files.fits import Fit
from council.files.rows import Columns
from council.files.text import AnyPath
from council.files.trace_log import TraceLog
from council.models.loop import on_shared_loop, wait_for
from council.panel import Panel
from council.protocols.question import Question
from council.protocols.records import NoAnswerError, Usage
from council.protocols.trace import Trace
from council.runs.asking import Questions, as_jobs, as_question
from council.runs.estimate import Estimate, estimate
from council.runs.pool import for_each
from council.runs.resuming import read_ledger, run_into
from council.runs.runner import Job, RunSummary
from council.runs.streaming import Pipeline
from council.runs.watchdog import LASTING

GivenCandidates = Sequence[object] | Mapping[str, str] | None


class Council:
    """Seats, a protocol and a decision rule. Safe to share between threads and event loops.

    `Council(**settings)` takes the keys of a council file. `protocol` and `aggregator` may also be objects.
    A method whose name starts with `a` is the asynchronous form of the one without it.
    """

    def __init__(self, **settings: Any) -> None:
        self._panel = Panel(Source(settings))

    @classmethod
    def from_yaml(cls, path: AnyPath, **overrides: Any) -> Self:
        """Load a council file. `overrides` replace its top-level keys."""
        council = cls.__new__(cls)
        council._panel = Panel(read_source(Path(path)).overridden(overrides))
        return council

    def deliberate(
        self, question: str | Question, candidates: GivenCandidates = None, *, context: str | None = None
    ) -> Verdict:
        """Play the game on one question, and decide. Raises `NoAnswerError` if no seat answers."""
        return wait_for(self.adeliberate(question, candidates, context=context))

    async def adeliberate(
        self, question: str | Question, candidates: GivenCandidates = None, *, context: str | None = None
    ) -> Verdict:
        asked = as_question(question, self._panel.config.candidates, candidates, context)
        return await on_shared_loop(self._panel.deliberate(asked))

    def deliberate_many(
        self, questions: Iterable[str | Question], *, return_exceptions: bool = False
    ) -> Iterator[Verdict | NoAnswerError]:
        """Verdicts in the order of the questions, which are read as needed and played many at once.

        With `return_exceptions`, a question that no seat answers yields its error instead of raising it.
        """
        return Pipeline(self.adeliberate, self._panel.width, return_exceptions).results(questions)

    def adeliberate_many(
        self, questions: Iterable[str | Question] | AsyncIterable[str | Question], *, return_exceptions: bool = False
    ) -> AsyncIterator[Verdict | NoAnswerError]:
        return Pipeline(self.adeliberate, self._panel.width, return_exceptions).async_results(questions)

    def calibrate(
        self,
        labelled: Questions,
        *,
        columns: Columns | None = None,
        fresh: bool = False,
        budget: float | None = None,
        progress: bool = False,
    ) -> Fit:
        """Deliberate on labelled questions, fit the rule, and save the fit and the traces.

        Questions whose traces were kept from an earlier call cost nothing, unless `fresh` has them played again.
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
        questions = [job.question for job in self._jobs(labelled, 1, columns, need_gold=True)]
        return await on_shared_loop(self._panel.calibrate(questions, fresh, budget, progress))

    def feedback(self, verdict: Verdict | str, gold: object) -> list[Alarm]:
        """Tell the council the right answer to a past verdict, given as itself or by its id. Returns any new alarms."""
        return wait_for(self.afeedback(verdict, gold))

    async def afeedback(self, verdict: Verdict | str, gold: object) -> list[Alarm]:
        return await on_shared_loop(self._panel.feedback(verdict if isinstance(verdict, str) else verdict.id, gold))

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
        """Write a trace for each question and seed to the file `output`. Calling it again resumes it.

        `budget` is in dollars, for the whole file. `ray` is True or a cluster's address.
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
        panel, jobs = self._panel, self._jobs(questions, seeds, columns)

        async def work() -> RunSummary:
            runner = await panel.runner(budget, progress, ray)
            return await run_into(Path(output), jobs, runner, await panel.setup(), panel.plan, budget, retry_failed)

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
        """The calls, tokens and dollars that `run` would take, leaving out what `output` already holds."""
        panel, jobs = self._panel, self._jobs(questions, seeds, columns)
        if output and Path(output).exists():
            ledger = read_ledger(TraceLog(Path(output)), wait_for(panel.setup()), panel.plan, repair=False)
            jobs = ledger.remaining(jobs, retry_failed)
        return wait_for(estimate(panel.table, jobs))

    def _jobs(
        self, questions: Questions, seeds: int, columns: Columns | None, need_gold: bool = False
    ) -> Iterable[Job]:
        config, adversary = self._panel.config, self._panel.config.adversary
        need_gold = need_gold or (adversary is not None and not adversary.blind)
        return as_jobs(questions, range(config.seed, config.seed + seeds), config.candidates, columns, need_gold)


def run_llm_aggregator(
    council: Council, rule: LLMAggregator, traces: Sequence[Trace], progress: bool
) -> list[tuple[Decision, Usage]]:
    llm_runner, found = council._panel.assembly.llm_runner(rule), {}
    with progress_bar(rule.name, len(traces), progress) as advance:

        async def handle(row: int) -> None:
            decision, log = await llm_runner.decide(traces[row])
            if any(failure.kind in LASTING and failure.kind != "bad_request" for failure in log.failures):
                raise NoAnswerError(log.failures[:1])
            found[row] = (decision, Usage.of(log.calls, as_if_uncached=True))
            advance("")

        wait_for(for_each(range(len(traces)), handle, council._panel.width))
    return [found[row] for row in range(len(traces))]
