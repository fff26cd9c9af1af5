"""Files of questions."""

import json
from collections.abc import Iterator, Mapping
from itertools import takewhile
from string import ascii_uppercase
from typing import Any

from council.files.rows import Columns, Row, blamed, read_rows, row_of
from council.files.text import AnyPath
from council.protocols.labels import as_label
from council.protocols.question import Question

_CANDIDATE_SYNONYMS = ("choices", "options")


def read_questions(path: AnyPath, *, columns: Columns | None = None) -> Iterator[Question]:
    """The questions of a JSONL, JSON or CSV file, read as they are needed.

    Args:
        path: A file whose rows have a `question`, and perhaps `id`, `context`, `candidates`, `gold` and `group`.
        columns: The file's names for those fields, such as `{"gold": "label"}`.

    >>> next(read_questions("labelled.jsonl")).labels
    ('yes', 'no')
    """
    return stream_questions(path, columns)


def stream_questions(
    path: AnyPath, columns: Columns | None = None, candidates: Any = None, need_gold: bool = False, unique: bool = True
) -> Iterator[Question]:
    """`candidates` is the default for questions that bring none."""
    seen: set[str] = set()
    for row in read_rows(path, columns):
        with blamed(row.place):
            question = _question(row, candidates)
            if need_gold and question.gold is None:
                raise ValueError(f"`gold` is missing or empty (the fields are {', '.join(row.fields):.200})")
            if unique and question.id in seen:
                named = present(row.fields.get("id")) is not None
                raise ValueError(f"the id {question.id!r} is used twice" if named else "this question is asked twice")
        if unique:
            seen.add(question.id)
        yield question


def question_in(record: Mapping[str, Any], number: int, columns: Columns | None, candidates: Any) -> Question:
    """The question in a row that a caller holds in memory."""
    row = row_of(record, number, columns)
    with blamed(row.place):
        return _question(row, candidates)


def present(value: Any) -> Any:
    """None for a value that is only blank text."""
    return None if isinstance(value, str) and not value.strip() else value


def candidates_in(row: Row) -> Any:
    """A row's candidates: JSON, a list split on `|`, `;` or `,`, or in a table the columns A, B, C and so on."""
    value = present(row.fields.get("candidates"))
    if not isinstance(value, str):
        return value or None
    if value.lstrip()[0] in "[{":
        try:
            return json.loads(value)
        except (ValueError, RecursionError):
            raise ValueError(f"candidates {value!r:.80} is not valid JSON; write it as yes|no") from None
    return value.split(next((mark for mark in "|;" if mark in value), ","))


def _lettered(row: Row) -> dict[str, Any] | None:
    columns = {name.upper(): value for name, value in row.fields.items()}
    letters = takewhile(columns.__contains__, ascii_uppercase)
    return {letter: columns[letter] for letter in letters if present(columns[letter]) is not None} or None


def _question(row: Row, default: Any) -> Question:
    fields = row.fields
    if present(fields.get("question")) is None:
        raise ValueError(f"`question` is missing or empty (the fields are {', '.join(fields):.200})")
    candidates = candidates_in(row) or _lettered(row) or default
    other = next((name for name in fields if name.casefold() in _CANDIDATE_SYNONYMS), None)
    if candidates is None and other and "candidates" not in fields:
        raise ValueError(f"there is no `candidates`; to use `{other}` for it, map the column (candidates={other})")
    given = {name: present(fields.get(name)) for name in ("id", "context", "gold", "group")}
    given = {name: value for name, value in given.items() if value is not None}
    return Question(question=as_label(fields["question"]), candidates=candidates, **given)
