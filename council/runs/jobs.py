"""From what a caller passes to the games that are played."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from pydantic import ValidationError

from council.base.errors import InputError, explain
from council.files.frames import Frame, frame_rows
from council.files.questions import question_in, stream_questions
from council.files.rows import Columns
from council.files.text import AnyPath
from council.protocols.question import Question
from council.protocols.trace import Trace

#: A question, its text, or a row with the fields of a file of questions.
Asked = Question | str | Mapping[str, Any]
#: A text on its own is a path.
Questions = AnyPath | Frame | Iterable[Asked]


class Job(NamedTuple):
    """One game. `place` is its position in the run's input."""

    question: Question
    seed: int
    place: int = 0


def as_question(question: str | Question, default: Any, candidates: Any = None, context: str | None = None) -> Question:
    """`candidates` and `context` replace the question's own. `default` serves one that has no candidates."""
    if isinstance(question, Trace):
        question = question.as_question()
    fields: dict[str, Any] = question.model_dump() if isinstance(question, Question) else {"question": question}
    if isinstance(question, Question) and question.id == question.content():
        del fields["id"]  # It was derived from the content, which may now change.
    if candidates is not None:
        fields["candidates"] = candidates
    elif fields.get("candidates") is None:
        fields["candidates"] = default
    if context is not None:
        fields["context"] = context
    try:
        asked = Question.model_validate(fields)
    except ValidationError as error:
        raise InputError(explain(error)) from None
    if not asked.question.strip():
        raise InputError("the question is empty")
    return asked


@dataclass(frozen=True)
class QuestionReader:
    """Reads questions from wherever a caller has them. `default` is the candidates of those that bring none."""

    default: Any = None
    columns: Columns | None = None
    need_gold: bool = False

    def items(self, source: Questions, unique: bool) -> Iterable[Asked]:
        if isinstance(source, str | os.PathLike):
            return stream_questions(source, self.columns, self.default, self.need_gold, unique)
        if isinstance(source, Question | Mapping | bytes):
            raise InputError(f"questions are a path, a data frame or a list, not one {type(source).__name__}")
        rows = frame_rows(source)
        return source if rows is None else rows  # type: ignore[return-value]

    def question(self, item: Asked, place: int) -> Question:
        if isinstance(item, Mapping):
            item = question_in(item, place + 1, self.columns, self.default)
        question = as_question(item, self.default)
        if self.need_gold and question.gold is None:
            raise InputError(f"question {question.question!r:.80} has no gold")
        return question

    def jobs(self, source: Questions, seeds: Sequence[int]) -> Iterable[Job]:
        """A job for each question and seed. The result can be read more than once, unless `source` can't."""
        if not seeds:
            raise InputError("`seeds` must be at least 1")
        jobs = _Jobs(self, source, seeds)
        return iter(jobs) if isinstance(source, Iterator) else jobs


@dataclass(frozen=True)
class _Jobs:
    reader: QuestionReader
    source: Questions
    seeds: Sequence[int]

    def __iter__(self) -> Iterator[Job]:
        seen = set()
        from_file = isinstance(self.source, str | os.PathLike)
        for place, item in enumerate(self.reader.items(self.source, unique=True)):
            # A file's questions have been checked already, line by line.
            if from_file and isinstance(item, Question):
                question = item
            else:
                question = self.reader.question(item, place)
                if question.id in seen:
                    raise InputError(f"two questions have the id {question.id!r}; give each its own")
                seen.add(question.id)
            yield from (Job(question, seed, place) for seed in self.seeds)
        if not (seen or from_file):
            raise InputError("there are no questions")
