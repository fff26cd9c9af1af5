"""Plays a stream of questions into a file of traces."""

from collections.abc import Awaitable, Callable, Iterable, Sequence
from pathlib import Path

from council.files.trace_log import TraceLog
from council.protocols.question import Frozen, Question
from council.protocols.records import NoAnswerError
from council.protocols.trace import Trace
from council.runs.pool import for_each


class RunSummary(Frozen):
    written: int
    already_done: int
    unanswered: int


async def play_into(
    path: Path,
    questions: Iterable[Question],
    seeds: Sequence[int],
    play: Callable[[Question, int], Awaitable[Trace]],
    width: int,
) -> RunSummary:
    written, errors = 0, []
    with TraceLog(path) as log:
        done = {(trace.id, trace.seed) for trace in log.recover()}

        async def handle(job: tuple[Question, int]) -> None:
            nonlocal written
            try:
                log.append(await play(*job))
                written += 1
            except NoAnswerError as error:
                errors.append(error)

        await for_each(((q, seed) for q in questions for seed in seeds if (q.id, seed) not in done), handle, width)
    if errors and not written:
        raise errors[0]
    return RunSummary(written=written, already_done=len(done), unanswered=len(errors))
