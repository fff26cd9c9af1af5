"""A statement of a verdict, and the words and layout that all its forms share."""

import re
from enum import IntEnum
from typing import NamedTuple

from council.protocols.parsing.names import Name, Names
from council.protocols.parsing.stance import (
    OTHER_STOPS,
    ends_clause,
)


class Rank(IntEnum):
    """How plainly a form says "this is my verdict". A grader's "answer" may be that of the work that it grades."""

    SENTENCE = 0
    ANSWER_FIELD = 1
    VERDICT_FIELD = 2


class Statement(NamedTuple):
    """A place in a reply that states a verdict, and how plainly it does."""

    start: int
    end: int
    #: None where a verdict is given that is no candidate, as in "Rating: [[11]]".
    label: str | None
    rank: Rank = Rank.SENTENCE


def pattern(source: str) -> re.Pattern[str]:
    return re.compile(source, re.IGNORECASE | re.MULTILINE)


#: The names under which graders give a verdict, in prose and in JSON.
VERDICT_WORDS = (
    *("verdict", "grade", "rating", "score", "label", "decision", "judgment", "judgement", "winner", "preference"),
    *("classification", "result", "vote", "status", "outcome", "evaluation", "assessment", "sentiment"),
)
ANSWER_WORDS = ("answer", "pick", "choice", "option", "selection", "conclusion")
VERDICT = "|".join(VERDICT_WORDS)
ANSWER = "|".join(ANSWER_WORDS)
# "my final " or "the correct "
OWN = r"(?:(?:the|my|our|final|overall|correct|best|right|selected|chosen|total|updated|revised) ){0,3}"
# The start of a line, a sentence or a list's item.
START = r"(?:^[ \t]{0,8}(?:[-\u2022] |\w\. )?|(?<=[.!?;:,] ))"

# "A. Analysis" or "1. First"
OUTLINE = re.compile(r"(?<!\S)\w[.:] \w")
# Nothing more in the line, but perhaps a full stop.
END_OF_LINE = re.compile(rf"[\"'\u201d\].!{OTHER_STOPS} ]{{0,6}}(?:\n|\Z)")


def is_heading(text: str, name: Name) -> bool:
    return name.is_marked or ends_clause(text, name.end) or text[name.end] == "/"


def heads_a_list(text: str, start: int, name: Name, names: Names) -> bool:
    """Whether this begins an outline, or is the first of several lines that each begin with a candidate."""
    if "\n" not in text[start : name.end]:
        return False
    if not name.is_marked and OUTLINE.match(text, name.end - 1):
        return True
    line_end = text.find("\n", name.end)
    rival = names.at(text, line_end) if line_end >= 0 else None
    return rival is not None and rival.label != name.label and is_heading(text, rival)
