"""The one way to resume: skip the games that are done, and replay from a journal the calls that are paid for."""

from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

from council.base.frozen import digest
from council.models.cache import ReplyStore
from council.protocols.question import Question
from council.protocols.trace import Trace
from council.runs.jobs import Job

Key = tuple[str, int]


@dataclass
class ResumeIndex:
    """What earlier runs left, in a few bytes a question."""

    journal: Path | None = None
    #: For each finished game, a fingerprint of its question.
    done: dict[Key, str] = field(default_factory=dict)
    spent: float = 0.0
    #: The seats that have answered.
    working: set[str] = field(default_factory=set)

    def add(self, trace: Trace) -> None:
        self.done[trace.id, trace.seed] = fingerprint(trace.as_question())
        self.working.update(call.seat for call in trace.calls)

    def holds(self, job: Job) -> bool:
        known = self.done.get((job.question.id, job.seed))
        return known is not None and known == fingerprint(job.question)


def fingerprint(question: Question) -> str:
    return digest([question.content(), question.gold])


def journal_path(output: Path) -> Path:
    """The hidden file beside a run's output that holds what the run has paid for."""
    return output.with_name(f".{output.name}.journal")


def discard_journal(path: Path) -> None:
    for suffix in ("", "-wal", "-shm"):
        Path(f"{path}{suffix}").unlink(missing_ok=True)


def settle_journal(path: Path) -> None:
    """The replies are in the traces now. What was spent is kept, since some of it bought no trace."""
    if path.exists():
        with closing(ReplyStore(path)) as journal:
            spent = journal.spent
            journal.forget_all()
        if not spent:
            discard_journal(path)
