"""From what a caller passes to the games that are played."""

import logging
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

from pydantic import ValidationError

from council.base.errors import InputError, explain
from council.base.notices import Notice
from council.files.layout import Layout
from council.files.questions.attachments import Attachments
from council.files.questions.reading import QuestionTable
from council.files.tables.frames import Frame
from council.files.tables.reading import is_a_path_or_frame, row_of
from council.files.tables.rows import Table, TableRow
from council.files.text import AnyPath
from council.prompts.row_template import RowTemplate
from council.protocols.images import Image
from council.protocols.question import Question
from council.protocols.tasks.task import Task
from council.protocols.trace import Trace

logger = logging.getLogger(__name__)

#: A question, its text, or a row with the fields of a file of questions.
Asked = Question | str | Mapping[str, Any]
#: A text on its own is a path.
Questions = AnyPath | Frame | Iterable[Asked]


class Job(NamedTuple):
    """One game. `place` is its position in the run's input. The answers in `earlier` traces may be used again."""

    question: Question
    seed: int
    place: int = 0
    earlier: Sequence[Trace] = ()


def as_question(question: str | Question, default: Any, candidates: Any = None, context: str | None = None) -> Question:
    """A validated `Question`. `candidates` and `context` replace its own; `default` serves if it has no candidates."""
    if isinstance(question, Trace):
        question = question.as_question()
    fields: dict[str, Any] = dict(question) if isinstance(question, Question) else {"question": question}
    fields["images"] = tuple(image.in_memory() for image in fields.get("images", ()))
    attachments = Attachments()
    if isinstance(question, str):
        fields["question"] = attachments.marked_text(question)
    if isinstance(question, Question) and question.id == question.content():
        del fields["id"]  # It was derived from the content, which may now change.
    if candidates is not None:
        fields["candidates"] = attachments.marked(candidates) if isinstance(candidates, Mapping | list) else candidates
    elif fields.get("candidates") is None:
        fields["candidates"] = default
    if context is not None:
        fields["context"] = attachments.marked_text(context) if isinstance(context, str) else context
    try:
        asked = Question.model_validate(attachments.numbered(fields))
    except ValidationError as error:
        raise InputError(explain(error)) from None
    if not asked.question.strip():
        raise InputError("the question is empty")
    return asked


def question_in(
    record: Mapping[str, Any], number: int, task: Task, layout: Layout, need_gold: bool = False
) -> Question:
    """A row that comes on its own, with no others to show how its table is laid out."""
    row = row_of(record, number)
    # Only the first row must have each column that was named.
    named = [path for paths in layout.mapped.values() for path in paths] if number > 1 else []
    table = Table(row.place, lambda: [row], [*row.cells, *named])
    table = layout.open_as_written(table, RowTemplate(task.template).variables if task.template else ())
    questions = QuestionTable(table, layout, task, need_gold, guess_gold=need_gold)
    if task.criterion and questions.may_lack_the_answer:
        raise InputError(f"{row.place}: {questions.about_the_unshown()}")
    if questions.unshown_media and number == 1:
        logger.warning("%s", questions.about_the_unshown())
    return questions.question_in(table.first)


class QuestionSource:
    """Questions from wherever a caller has them. Those that are all at hand are read as one `table`."""

    def __init__(self, source: Any, task: Task, layout: Layout, need_gold: bool = False) -> None:
        if isinstance(source, Question | Mapping | bytes):
            raise InputError(f"questions are a path, a data frame or a list, not one {type(source).__name__}")
        if hasattr(source, "columns") and getattr(source, "shape", (1,))[0] == 0:
            source = []
        self._source = source
        self._task = task
        self._need_gold = need_gold
        self._layout = layout
        are_rows = isinstance(source, list | tuple) and bool(source) and all(isinstance(x, Mapping) for x in source)
        self.table = (
            QuestionTable.open(source, layout, task, need_gold) if are_rows or is_a_path_or_frame(source) else None
        )

    @property
    def notices(self) -> list[Notice]:
        return self.table.notices if self.table else []

    def items(self) -> Any:
        """The items for `question`. A file is read through first, to find a mistake before paying for a call."""
        if self.table is None:
            return self._source
        if isinstance(self._source, str | os.PathLike):
            for _ in self.table:
                pass
        return self.table.table

    def images(self) -> Iterator[Image]:
        """The images of all the questions, if those are a table. Any others can't be looked at ahead of their turn."""
        with suppress(InputError):  # A row that can't be read is reported when it is read in earnest.
            for _, question in self.table or ():
                yield from question.images

    def question(self, item: Asked | TableRow, place: int) -> Question:
        if isinstance(item, TableRow) and self.table:
            return self.table.question_in(item)
        if isinstance(item, Mapping):
            return question_in(item, place + 1, self._task, self._layout, self._need_gold)
        question = as_question(item, self._task.default_candidates)  # type: ignore[arg-type]
        if self._need_gold and question.gold is None:
            raise InputError(f"question {question.question!r:.80} has no gold")
        return question

    def jobs(self, seeds: Sequence[int]) -> Iterable[Job]:
        """A job for each question and seed. The result can be read more than once, unless the source can't."""
        if not seeds:
            raise InputError("`seeds` must be at least 1")
        jobs = _Jobs(self, seeds)
        return iter(jobs) if isinstance(self._source, Iterator) else jobs

    def distinct(self) -> Iterator[Question]:
        if self.table:
            yield from self.table.distinct()
            return
        seen = set()
        for place, item in enumerate(self._source):
            question = self.question(item, place)
            if question.id in seen:
                raise InputError(f"two questions have the id {question.id!r}; give each its own")
            seen.add(question.id)
            yield question
        if not seen:
            raise InputError("there are no questions")


@dataclass(frozen=True)
class _Jobs:
    """A source's jobs, as an iterable that can be read more than once."""

    source: QuestionSource
    seeds: Sequence[int]

    def __iter__(self) -> Iterator[Job]:
        for place, question in enumerate(self.source.distinct()):
            yield from (Job(question, seed, place) for seed in self.seeds)


def as_rows(source: Any) -> Any:
    """Texts and `Question`s as rows, so that a list of them can be decided as a table."""
    if is_a_path_or_frame(source) or isinstance(source, Mapping | Question | bytes) or not isinstance(source, Iterable):
        return source
    return list(map(_as_row, source))


def _as_row(item: Any) -> Any:
    if isinstance(item, Question):
        asked = as_question(item, None)
        images = [{"fingerprint": image.fingerprint, "url": image.url} for image in asked.images]
        return item.row | asked.model_dump(exclude={"row"}, exclude_none=True) | ({"images": images} if images else {})
    return {"question": item} if isinstance(item, str) else item
