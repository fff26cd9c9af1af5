"""The one way to resume: skip the games that are done, and replay from a journal the calls that are paid for."""

import json
import re
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from council.base.frozen import digest
from council.models.cache import ReplyStore
from council.prompts.loader import newest_version
from council.protocols.question import Question
from council.protocols.trace import Trace, with_gold
from council.runs.jobs import Job

Key = tuple[str, int]

_JSON_ESCAPES = re.compile(r"(?:\\u[0-9a-f]{4})+")


@dataclass
class ResumeIndex:
    """What earlier runs left, in a few bytes a question."""

    journal: Path | None = None
    #: For each finished game, a fingerprint of its question.
    done: dict[Key, str] = field(default_factory=dict)
    #: The finished games whose template left JSON's escapes in their text, by `_as_typed`.
    escaped: set[str] = field(default_factory=set)
    spent: float = 0.0
    #: The seats that have answered.
    working: set[str] = field(default_factory=set)

    def add(self, trace: Trace) -> None:
        self.done[trace.id, trace.seed] = fingerprint(trace.as_question())
        if trace.setup and trace.setup.task and _JSON_ESCAPES.search(trace.question):
            self.escaped.add(_as_typed(trace.as_question(), trace.seed, trace.as_question().gold))
        self.working.update(call.seat for call in trace.calls)

    def count_cost(self, trace: Trace) -> None:
        self.spent += sum(call.cost or 0 for call in trace.calls if not call.cached)

    def holds(self, job: Job) -> bool:
        if self.escaped and any(
            _as_typed(job.question, job.seed, x) in self.escaped for x in (job.question.gold, None)
        ):
            return True
        known = self.done.get((job.question.id, job.seed))
        if known is None:
            return False
        # A game that was played before its question had a gold is still that question's game.
        return known == fingerprint(job.question) or known == digest([job.question.content(), None])


def fingerprint(question: Question) -> str:
    return digest([question.content(), question.gold])


def _as_typed(question: Question, seed: int, gold: str | None) -> str:
    """A fingerprint of a game that is the same whether or not `tojson` has escaped its text, as stored runs have it."""
    text = _JSON_ESCAPES.sub(lambda escapes: json.loads(f'"{escapes[0]}"'), question.question)
    name = None if question.id == question.content() else question.id
    return digest([name, seed, ascii(text), question.context, question.candidates, gold, question.images])


def is_current(trace: Trace, replies_since: float) -> bool:
    return all((call.time or 0) >= replies_since for call in trace.calls)


def relabelled(trace: Trace, question: Question, **fields: Any) -> Trace:
    """The trace under its question's present gold, group and other columns, and with any more `fields`."""
    gold = question.gold if trace.bare or question.gold is None else trace.gold_label(question.gold)
    return with_gold(trace, gold, group=question.group, row=question.row, **fields)


def version_begun(output: Path | None, fresh: bool = False) -> int | None:
    """The version of the prompts under which an unfinished run has paid for replies, if it can go on under them.

    A run that asks `fresh` goes on only from another that did.
    """
    if output is None or not journal_path(output).exists():
        return None
    with closing(ReplyStore(journal_path(output))) as journal:
        if journal.is_empty or (fresh and not journal.replies_since) or journal.prompt_version > newest_version():
            return None
        return journal.prompt_version


def cutoff_begun(journal: Path | None) -> float:
    """When an unfinished run began to ask the seats afresh, or 0 if none did."""
    if journal is None or not journal.exists():
        return 0.0
    with closing(ReplyStore(journal)) as store:
        return store.replies_since


def journal_path(output: Path) -> Path:
    """The hidden file beside a run's output that holds what the run has paid for."""
    return output.with_name(f".{output.name}.journal")


def discard_journal(path: Path) -> None:
    for suffix in ("", "-wal", "-shm"):
        Path(f"{path}{suffix}").unlink(missing_ok=True)


def settle_journal(path: Path) -> None:
    """Drop a journal's replies, which are in the traces now. Keep what was spent, as some of it bought no trace."""
    if path.exists():
        with closing(ReplyStore(path)) as journal:
            spent = journal.spent
            journal.forget_all()
        if not spent:
            discard_journal(path)
