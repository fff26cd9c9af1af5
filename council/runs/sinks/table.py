"""The sink of `decide`: a trace for each of a table's distinct questions, found again by what the seats were shown."""

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import NamedTuple

from council.engine.replay import with_costs_of
from council.files.tables.spool import Spool
from council.files.text import replacing
from council.files.trace_log import TraceLog
from council.files.traces import line_with_verdict, trace_line
from council.models.policy import POLICIES
from council.protocols.question import Question, content_of
from council.protocols.records import Failure, NoAnswerError, Setup
from council.protocols.trace import Trace, unplayed
from council.runs.driver import TraceSink
from council.runs.jobs import Job
from council.runs.playing import PlaySettings
from council.runs.resume import discard_journal, is_current, journal_path, relabelled, settle_journal
from council.runs.trace_archive import bring_forward, earlier_games, holder_of


class _Kept(NamedTuple):
    """Where a game is among the spooled lines, and how many of its turns failed: all, if no seat answered."""

    place: int
    failures: float


class TableSink(TraceSink):
    """Collects a table's traces, kept at `path` if there is one. A job's id must be its question's fingerprint.

    `question_for` gives the table's question that has a fingerprint, if there is one.
    """

    def __init__(
        self,
        path: Path | None,
        question_for: Callable[[str], Question | None],
        setup: Setup,
        plan: str | None,
        seed: int,
        play_settings: PlaySettings,
        retry_failed: bool,
        escalates: bool,
    ) -> None:
        super().__init__()
        self._log = TraceLog(path, flush_every=5) if path else None
        self._setup = setup
        self._plan = plan
        self._seed = seed
        self._play_settings = play_settings
        self._retry_failed = retry_failed
        self._escalates = escalates
        self._question_for = question_for
        #: Each game's line as it will be written, but for its verdict. That is quicker to read than a pickle, too.
        self._lines: Spool[str] = Spool()
        #: The file's games that the table has no use for.
        self._unused: Spool[Trace] = Spool()
        #: By fingerprint.
        self._kept: dict[str, _Kept] = {}
        self._unanswered: dict[str, tuple[Failure, ...]] = {}
        self.index.journal = journal_path(self._log.path) if self._log else None

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Holds the file against other runs, with this council's traces in it."""
        with self._log or nullcontext():
            if self._log:
                if not self._log.path.exists():  # Removing the traces starts the table afresh.
                    discard_journal(journal_path(self._log.path))
                    earlier_games(self._log, self._setup, self._plan).path.unlink(missing_ok=True)
                bring_forward(self._log, self._setup, self._plan)
                self._log.create()
            yield

    def read(self, repair: bool) -> None:
        """Load the traces of earlier runs. To `repair` a torn line, be `writing`."""
        if self._log is None or not self._log.path.exists():
            return
        for trace in earlier_games(self._log, self._setup, self._plan).recover(repair, with_verdicts=False):
            self._take_up(trace)
        for trace in holder_of(self._log, self._setup, self._plan).recover(repair, with_verdicts=False):
            if not self._take_up(trace):
                self._unused.append(trace)
            self.index.count_cost(trace)

    def needs(self, job: Job) -> bool:
        return not self.is_done(job.question.id)

    def is_done(self, content: str) -> bool:
        return content in self._kept and not (self._retry_failed and self._kept[content].failures)

    def earlier(self, job: Job) -> list[Trace]:
        content = job.question.id
        # It is stored under its row's id, but its seats' aliases came from the id that it was played under.
        return [self.trace_for(content).model_copy(update={"id": content})] if content in self._kept else []

    def keep(self, job: Job, result: Trace) -> None:
        result = with_costs_of(self.earlier(job), result)
        if self._log:
            self._log.append(result)
        self._add(job.question.id, result, self._question_for(job.question.id) or job.question)

    def fail(self, job: Job, error: Exception) -> None:
        """Record a failure. If every seat replied, with a refusal or no move, that was paid for and is kept."""
        super().fail(job, error)
        if not isinstance(error, NoAnswerError):
            return
        self._unanswered[job.question.id] = error.failures
        all_replied = all(POLICIES[failure.kind].is_a_response for failure in error.failures)
        if all_replied and job.question.candidates and not self._plan:
            record = {"seats": tuple(self._setup.seats), "failures": error.failures, "calls": error.calls}
            self.keep(job, Trace(**dict(job.question), **record, seed=job.seed, setup=self._setup))

    def games(self) -> Iterator[Trace]:
        """Every stored game, also those of rows that the table no longer has."""
        yield from map(self.trace_for, self._kept)
        yield from filter(self._serves, self._unused)

    def is_answered(self, content: str) -> bool:
        return content in self._kept and self._kept[content].failures < math.inf

    def why_unanswered(self, content: str) -> tuple[Failure, ...] | None:
        """The failures of a question that has no answer, or None if it was never played."""
        if content in self._unanswered or content not in self._kept:
            return self._unanswered.get(content)
        return self.trace_for(content).failures

    def trace_for(self, content: str) -> Trace:
        """A question's game under its present id, gold, group and other columns, or a stand-in if it has none."""
        trace = Trace.model_validate_json(self._lines[self._kept[content].place]) if content in self._kept else None
        if trace and not trace.images:
            return trace
        question = self._question_for(content)
        assert question, "only the table's questions are asked for"
        if trace:  # A line has only the pictures' fingerprints.
            return trace.model_copy(update={"images": question.images})
        return unplayed(**dict(question), seats=tuple(self._setup.seats), failures=self._unanswered.get(content, ()))

    def finish(self, verdicts: Iterable[tuple[str, str]], is_whole: bool) -> None:
        """Rewrite the file with just the table's games, given each one's fingerprint and its verdict as JSON.

        Those of other questions or seeds were paid for too, and are moved to a file of their own.
        """
        if self._log is None:
            return
        earlier = earlier_games(self._log, self._setup, self._plan)
        for trace in self._unused:
            earlier.append(trace)
        earlier.flush()
        with replacing(self._log.path) as file:
            for content, verdict in verdicts:
                if kept := self._kept.get(content):
                    file.write(line_with_verdict(self._lines[kept.place], verdict))
        if is_whole:
            settle_journal(journal_path(self._log.path))

    def _take_up(self, trace: Trace) -> bool:
        """Keep a stored game if the table can use it, and say whether it can."""
        if not self._serves(trace):
            return False
        self.index.working.update(call.seat for call in trace.calls)
        content = content_of(trace.question, trace.context, None if trace.bare else trace.candidates, trace.images)
        question = self._question_for(content)
        # An adversary that knew another gold played another game.
        if question is None or (self._plan and trace.as_question().gold != question.gold):
            return False
        self._add(content, trace, question)
        return True

    def _serves(self, trace: Trace) -> bool:
        """Whether a stored game can be used again.

        One that was cut short, by escalation or under a fit from votes, doesn't serve where all of it counts.
        """
        was_cut_short = bool(trace.moves) and trace.rounds == 1 and self._setup.protocol.get("rounds", 1) != 1
        name = self._setup.protocol.get("name")
        if name == "challenge":
            was_cut_short = bool(trace.moves) and trace.rounds == 1 and len(trace.real_seats) > 1
        is_whole = self._play_settings.openings_only or not (was_cut_short and name in ("prakken", "challenge"))
        is_whole = (is_whole and not trace.not_asked) or (self._escalates and trace.escalation is not None)
        return is_whole and trace.seed == self._seed and is_current(trace, self._play_settings.replies_since)

    def _add(self, content: str, trace: Trace, question: Question) -> None:
        """Keep a game. A later one replaces an earlier one, unless it failed more."""
        failures = len(trace.failures) if trace.moves else math.inf
        if content not in self._kept or failures <= self._kept[content].failures:
            self._kept[content] = _Kept(len(self._lines), failures)
            self._lines.append(trace_line(relabelled(trace, question, id=question.id)))
