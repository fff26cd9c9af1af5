"""The one thread for local models, as each uses every core or the whole GPU. It decides which calls run together."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING

from council.base.forking import renew_after_fork
from council.models.local.job import Job

if TYPE_CHECKING:
    from council.models.local.decoding import Batch, Row
    from council.models.local.model import LocalModel

# The padding that a row may be given, as a part of its length plus so many tokens. To score, padding is read like any
# text. To write, it only takes up room in the cache.
_PADDING_TO_SCORE = (0.1, 8)
_PADDING_TO_WRITE = (1.0, 256)


@dataclass(eq=False)
class _Writing:
    """A batch of replies under way, and the call that each row is for."""

    model: "LocalModel"
    batch: "Batch"
    jobs: dict["Row", Job]


class Worker:
    """Runs calls in turns. In each, every checkpoint starts its oldest calls, and every reply gains a token."""

    def __init__(self) -> None:
        self.renew()
        renew_after_fork(self)

    def renew(self) -> None:
        self.thread = ThreadPoolExecutor(1, thread_name_prefix="council-local")
        # Only that thread touches these.
        self._waiting: list[Job] = []
        self._writing: list[_Writing] = []

    def submit(self, job: Job) -> None:
        self.thread.submit(self._arrive, job)

    def _arrive(self, job: Job) -> None:
        if not (self._waiting or self._writing):
            self.thread.submit(self._turn)
        self._waiting.append(job)

    def _turn(self) -> None:
        self._start_calls()
        for writing in list(self._writing):
            with self._running(list(writing.jobs.values()), writing):
                writing.batch.step()
                self._choose(writing)
        self._waiting = [job for job in self._waiting if not job.reply.done()]
        if self._waiting or self._writing:
            # Behind new calls, and any checkpoint to load. At exit this raises, which ends the work.
            self.thread.submit(self._turn)

    def _start_calls(self) -> None:
        served: set[LocalModel] = set()
        for job in list(self._waiting):
            if job.reply.done() or job.model in served:
                continue
            if job.alone and self._writing:
                return  # Nothing starts ahead of it, so the batches drain.
            try:
                if job.choices:
                    self._score(job)
                elif job.alone or not job.model.can_share(job):
                    with self._running([job]):
                        job.finish(job.model.generate(job))
                elif self._begin(job):
                    continue
            except Exception as error:  # Whatever its prompt makes the tokenizer raise, or it is too long.
                job.fail(error)
            served.add(job.model)

    def _score(self, first: Job) -> None:
        """Score a call, together with those that are nearest to it in length."""
        model = first.model
        jobs = [first]
        others = [job for job in self._waiting if job is not first and job.model is model and _may_be_scored_along(job)]
        if others and _may_be_scored_along(first):
            for job in sorted(others, key=lambda job: abs(job.length - first.length)):
                more = [*jobs, job]
                if _are_alike(more, _PADDING_TO_SCORE) and _tokens(more) <= model.room_to_score:
                    jobs = more
        with self._running(jobs):
            for job, scores in zip(jobs, model.score(jobs), strict=True):
                job.finish_scoring(scores)

    def _begin(self, job: Job) -> bool:
        """Read a call's prompt and add it to a batch, if there is room. Returns whether there was."""
        model = job.model
        own = [writing for writing in self._writing if writing.model is model]
        host = next((each for each in own if _are_alike([*each.jobs.values(), job], _PADDING_TO_WRITE)), None)
        mates = list(host.jobs.values()) if host else []
        if own and self._held(model) - _tokens(mates) + _tokens([*mates, job]) > model.room_to_write:
            return False
        self._waiting.remove(job)
        new = None
        with self._running([job]):
            batch = model.begin(job)
            new = _Writing(model, batch, {batch.rows[0]: job})
            self._writing.append(new)
            self._choose(new)
        if host and new and new.jobs:
            self._writing.remove(new)
            host.jobs |= new.jobs
            with self._running([*mates, job], host):
                host.batch.join(new.batch)
        return True

    def _choose(self, writing: _Writing) -> None:
        """Give each row its next token, and let go of those that have ended, failed or been cancelled."""
        for row, job in writing.jobs.items():
            try:
                if row.choose():
                    job.finish(writing.model.output(job, row.tokens[0]))
            except Exception as error:
                job.fail(error)
        writing.jobs = {row: job for row, job in writing.jobs.items() if not job.reply.done()}
        if not writing.jobs:
            self._writing.remove(writing)
        elif len(writing.jobs) < len(writing.batch.rows):
            writing.batch.keep(list(writing.jobs))

    @contextmanager
    def _running(self, jobs: list[Job], writing: _Writing | None = None) -> Iterator[None]:
        """Work for these calls. If it fails, they start again in smaller batches or alone, unless it was alone.

        Each is charged for its own tokens' part of the padded batch, which is no more than it would take alone.
        """
        padded = len(jobs) * max(job.length for job in jobs)
        for job in jobs:
            job.charge(job.length / padded)
        try:
            yield
        except Exception as error:  # Out of memory, or whatever one of the prompts makes the network raise.
            model = jobs[0].model
            shrinks = len(jobs) > 1 and _is_out_of_memory(error)
            if shrinks and writing:
                model.room_to_write = min(model.room_to_write, self._held(model)) // 2
            elif shrinks:
                model.room_to_score = _tokens(jobs) // 2
            if writing:
                self._writing.remove(writing)
            for job in jobs:
                if job.alone:
                    job.fail(error)
                job.alone = not shrinks
                job.restart()
            self._waiting = jobs + [job for job in self._waiting if job not in jobs]
        else:
            for job in jobs:
                job.charge(0)

    def _held(self, model: "LocalModel") -> int:
        return sum(_tokens(list(writing.jobs.values())) for writing in self._writing if writing.model is model)


def _may_be_scored_along(job: Job) -> bool:
    with suppress(Exception):  # A prompt that can't be encoded fails in its own turn.
        return bool(job.choices) and not (job.alone or job.reply.done()) and job.model.can_share(job)
    return False


def _are_alike(jobs: list[Job], padding: tuple[float, int]) -> bool:
    part, tokens = padding
    lengths = [job.length for job in jobs]
    return max(lengths) <= (1 + part) * min(lengths) + tokens


def _tokens(jobs: list[Job]) -> int:
    """The most tokens that a batch will hold, padding included. Each choice is a row."""
    rows = sum(len(job.endings) or 1 for job in jobs)
    return rows * max((job.length + job.limit for job in jobs), default=0)


def _is_out_of_memory(error: Exception) -> bool:
    # torch has a class for it only on some devices. The others say "can't allocate memory" or "out of memory".
    return isinstance(error, MemoryError) or (isinstance(error, RuntimeError) and "memory" in str(error).lower())
