"""The sink of a study: what a rule that calls a model decided on each stored trace."""

from collections.abc import Iterable, Sequence

from council.aggregators.llm.base import LLMDecision
from council.engine.llm_runner import LLMAggregatorRunner
from council.models.policy import POLICIES, Stop
from council.protocols.records import Call, Failure, NoAnswerError
from council.protocols.trace import Trace
from council.runs.driver import Sink
from council.runs.jobs import Job

#: A decision, and its trace with only the rule's own calls and failures.
Decided = tuple[LLMDecision, Trace]


def jobs_on(traces: Sequence[Trace]) -> list[Job]:
    return [Job(trace, trace.seed, place) for place, trace in enumerate(traces)]


async def decide_on(runner: LLMAggregatorRunner, traces: Sequence[Trace], job: Job) -> Decided:
    decision, log = await runner.decide(traces[job.place])
    return decision, with_log(traces[job.place], log.calls, log.failures)


def with_log(trace: Trace, calls: Iterable[Call], failures: Iterable[Failure]) -> Trace:
    """The trace with a rule's calls and failures in place of its own."""
    return trace.model_copy(update={"calls": tuple(calls), "failures": tuple(failures)})


class DecisionSink(Sink[Decided]):
    """Collects a rule's decision on each trace, with its calls and failures."""

    def __init__(self) -> None:
        super().__init__()
        self._found: dict[int, Decided] = {}

    def trace_of(self, result: Decided) -> Trace:
        return result[1]

    def keep(self, job: Job, result: Decided) -> None:
        _, trace = result
        # A question that the model fails on counts as wrong, which would be unfair of a bad key.
        if lasting := [x for x in trace.failures if POLICIES[x.kind].stops_run is Stop.IF_IT_LASTS]:
            raise NoAnswerError(lasting[:1])
        self._found[job.place] = result

    def finish(self) -> list[Decided]:
        return [self._found[place] for place in sorted(self._found)]
