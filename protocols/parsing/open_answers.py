"""Turning the free answers to a bare question into candidates."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import lru_cache

from council.protocols.labels import label_key, normalized

NONE_OF_THESE = "none of these"

# "The final answer is ", "Answer: " or "It's "
_LEAD_IN = re.compile(r"^(?:(?:the |my )?(?:final |correct )?answer(?: is)?:? |it(?: is|'s| was) )", re.IGNORECASE)
# The " is " of "The capital is Paris".
_COPULA = re.compile(r" (?:is|are|was|were) ", re.IGNORECASE)
# The comma of "1,000".
_THOUSANDS = re.compile(r"(?<=\d),(?=\d{3}\b)")
# The hyphen of "saint-denis", but not of "-5".
_INNER_HYPHEN = re.compile(r"(?<=[a-z])-(?=[a-z])")
# The "the " of "the nile".
_ARTICLE = re.compile(r"^(?:the|an|a) (?=\w)")
# "2.50", with "2.5" as its group.
_TRAILING_ZEROS = re.compile(r"^(-?\d+\.\d*[1-9])0+$")
# The accent of "é", once NFKD has parted it from its letter.
_ACCENT = re.compile(r"[\u0300-\u036f]")
_WORD = re.compile(r"\w+")
_NUMBER_WORDS = (
    "zero",
    "one",
    "two",
    "three",
    "four",
    "five",
    "six",
    "seven",
    "eight",
    "nine",
    "ten",
    "eleven",
    "twelve",
)
_SPELLINGS = {word: str(number) for number, word in enumerate(_NUMBER_WORDS)} | {"true": "yes", "false": "no"}
# "Sorry, …", "I'm not sure", "I don't know", or only "Unknown."
_ABSTENTION = re.compile(
    r"\W*(?:(?:unfortunately|sorry|as an ai)\b|I(?: am|['\u2019]m) (?:sorry|not|unable|unsure)"
    r"|I (?:do not|don.t|cannot|can.t|won.t|have no)\b|(?:unknown|unsure|not sure|no idea|n/a)\W*$)",
    re.IGNORECASE,
)


def is_abstention(answer: str) -> bool:
    """Whether the text declines to answer. Two seats that don't know must not outvote one that does."""
    return bool(_ABSTENTION.match(answer))


def _words(text: str) -> set[str]:
    return set(_WORD.findall(text.casefold()))


@lru_cache(maxsize=4)
def _words_asked(question: str) -> set[str]:
    """A long question is read once, and not again for each answer."""
    return _words(question) | {"the", "a", "an"}


def short_answer(answer: str, question: str) -> str:
    """The answer without emphasis, quotes, a lead-in, or the half of the sentence that restates the question."""
    text = " ".join(answer.replace("**", "").split())
    text = _LEAD_IN.sub("", text)
    halves = _COPULA.split(text, maxsplit=1)
    asked = _words_asked(question)
    new = [half for half in halves if not _words(half) <= asked]
    # In "London is larger than Paris", the half that comes from the question is the answer.
    if len(halves) == 2 and len(new) == 1 and " or " not in question and " than " not in text:
        text = new[0]
    return text.lstrip("\"'`\u201c ").rstrip("\"'`\u201d .!") or answer.strip()


def answer_key(answer: str, question: str) -> str:
    """Equal for plain variants of one answer. Signs and symbols are kept, so `C`, `C++` and `-5` stay apart."""
    text = normalized("NFKD", short_answer(answer, question))
    text = _ACCENT.sub("", text).casefold()
    text = _THOUSANDS.sub("", text)
    text = _INNER_HYPHEN.sub(" ", text)
    text = _ARTICLE.sub("", text)
    text = _TRAILING_ZEROS.sub(r"\1", text)
    return label_key(_SPELLINGS.get(text, text))


def merge_variants(answers: Iterable[str], question: str) -> dict[str, str]:
    """Map each answer to the commonest spelling among its plain variants, whatever order they came in."""
    groups: dict[str, list[str]] = defaultdict(list)
    for answer in answers:
        groups[answer_key(answer, question)].append(answer)
    merged: dict[str, str] = {}
    for key, variants in groups.items():
        spellings = Counter(short_answer(variant, question) for variant in variants)
        name = min(spellings, key=lambda spelling: (-spellings[spelling], len(spelling), spelling))
        merged |= dict.fromkeys(variants, NONE_OF_THESE if key == NONE_OF_THESE else name)
    return merged


def candidates_by_key(merged: dict[str, str], question: str) -> dict[str, str]:
    """The candidate for each `answer_key`. Of two variants with one key, the first decides."""
    return {answer_key(variant, question): name for variant, name in reversed(merged.items())}


def candidate_for(answer: str, merged: dict[str, str], question: str) -> str:
    """The candidate that a later answer, or the gold text, is a plain variant of."""
    return candidates_by_key(merged, question).get(answer_key(answer, question), NONE_OF_THESE)
