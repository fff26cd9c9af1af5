"""Gets a trace for each labelled question, playing only those that were not played before."""

from collections.abc import Awaitable, Callable, Sequence
from contextlib import ExitStack
from pathlib import Path

from council.files.trace_log import TraceLog
from council.files.traces import write_traces
from council.protocols.question import Question, digest
from council.protocols.records import NoAnswerError, Setup
from council.protocols.trace import Trace
from council.runs.pool import for_each
from council.runs.progress import progress_bar


def traces_path(fit: Path) -> Path:
    """council.fit.json keeps its traces in council.traces.jsonl."""
    return fit.with_name(f"{fit.name.removesuffix('.json').removesuffix('.fit')}.traces.jsonl")


async def labelled_traces(
    questions: Sequence[Question],
    play: Callable[[Question], Awaitable[Trace]],
    setup: Setup,
    plan: str | None,
    path: Path | None,
    width: int,
    fresh: bool,
    progress: bool,
) -> list[Trace]:
    """Questions that no seat answered are left out; if that is most of them, it is an error."""
    with ExitStack() as stack:
        log = stack.enter_context(TraceLog(path)) if path else None
        kept = _recover(log, setup, plan) if log else {}
        found = {q.id: trace for q in questions if not fresh and q.id in kept and (trace := _reusable(kept[q.id], q))}
        missing = [question for question in questions if question.id not in found]
        advance = stack.enter_context(progress_bar("calibrating", len(missing), progress))
        errors: list[NoAnswerError] = []

        async def handle(question: Question) -> None:
            try:
                found[question.id] = await play(question)
            except NoAnswerError as error:
                errors.append(error)
            else:
                if log:
                    log.append(found[question.id])
            advance("")

        await for_each(missing, handle, width)
        if len(errors) > len(found):
            raise errors[0]
        traces = [found[question.id] for question in questions if question.id in found]
        if path:
            write_traces(path, [*traces, *(trace for trace in kept.values() if trace.id not in found)])
        return traces


def _recover(log: TraceLog, setup: Setup, plan: str | None) -> dict[str, Trace]:
    """This council's kept traces. Another council's are set aside under its fingerprint, for when it comes back."""

    def shelf(owner: Setup | None, attack: str | None) -> Path:
        return log.path.with_suffix(f".{digest([owner and owner.model_dump(), attack])[:8]}.jsonl")

    traces, ours = list(log.recover()), shelf(setup, plan)
    if traces and (theirs := shelf(traces[0].setup, traces[0].attack.plan if traces[0].attack else None)) != ours:
        log.path.replace(theirs)
        traces = []
    if not traces and ours.exists():
        ours.replace(log.path)
        traces = list(log.recover())
    return {trace.id: trace for trace in traces}


def _reusable(trace: Trace, question: Question) -> Trace | None:
    """The trace under the question's present label, unless the question has changed or a call failed."""
    asked = trace.as_question()
    unreached = any(failure.kind != "unparsed" for failure in trace.failures)
    if asked.content() != question.content() or unreached or (trace.attack and asked.gold != question.gold):
        return None
    gold = trace.gold if asked.gold == question.gold else trace.gold_label(question.gold)
    return trace.model_copy(
        update={"gold": gold, "gold_text": question.gold if trace.bare else None, "group": question.group}
    )
