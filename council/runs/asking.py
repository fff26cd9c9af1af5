"""From what a caller passes to the questions that are played."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from pydantic import ValidationError

from council.base.errors import InputError, explain
from council.files.questions import stream_questions
from council.files.rows import Columns
from council.files.text import AnyPath
from council.protocols.question import Question
from council.protocols.trace import Trace
from council.runs.runner import Job

Questions = AnyPath | Iterable[Question | str]


def as_question(question: str | Question, default: Any, candidates: Any = None, context: str | None = None) -> Question:
    """`candidates` and `context` replace the question's own. `default` serves one that has no candidates."""
    if isinstance(question, Trace):
        question = question.as_question()
    fields: dict[str, Any] = question.model_dump() if isinstance(question, Question) else {"question": question}
    if isinstance(question, Question) and question.id == question.content():
        del fields["id"]  # It was derived from the content, which may now change.
    if candidates is not None or fields.get("candidates") is None:
        fields["candidates"] = default if candidates is None else candidates
    try:
        asked = Question.model_validate(fields | ({} if context is None else {"context": context}))
    except ValidationError as error:
        raise InputError(explain(error)) from None
    if not asked.question.strip():
        raise InputError("the question is empty")
    return asked


def as_jobs(
    questions: Questions, seeds: Sequence[int], default: Any, columns: Columns | None, need_gold: bool
) -> Iterable[Job]:
    """The result can be read more than once, unless `questions` can't."""
    if not seeds:
        raise InputError("`seeds` must be at least 1")
    jobs = _Jobs(questions, seeds, default, columns, need_gold)
    return iter(jobs) if isinstance(questions, Iterator) else jobs


@dataclass(frozen=True)
class _Jobs:
    source: Questions
    seeds: Sequence[int]
    default: Any
    columns: Columns | None
    need_gold: bool

    def __iter__(self) -> Iterator[Job]:
        if isinstance(self.source, str | os.PathLike):
            questions = stream_questions(self.source, self.columns, self.default, self.need_gold)
        else:
            questions = self._checked(self.source)
        return (Job(question, seed) for question in questions for seed in self.seeds)

    def _checked(self, given: Iterable[Question | str]) -> Iterator[Question]:
        seen = set()
        for question in (as_question(item, self.default) for item in given):
            if self.need_gold and question.gold is None:
                raise InputError(f"question {question.question!r:.80} has no gold")
            if question.id in seen:
                raise InputError(f"two questions have the id {question.id!r}; give each its own")
            seen.add(question.id)
            yield question
        if not seen:
            raise InputError("there are no questions")
