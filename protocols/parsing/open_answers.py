"""Turning the free answers to a bare question into candidates."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import lru_cache

from council.protocols.labels import BOOLEAN_WORDS, label_key, normalized
from council.protocols.parsing.quantities import NUMBER_WORDS, Quantity, quantity, units_agree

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
# The accent of "é", once NFKD has parted it from its letter.
_ACCENT = re.compile(r"[\u0300-\u036f]")
# The stars of "**Paris**", but not of "2**3".
_EMPHASIS = re.compile(r"(?<![\w)])\*\*|\*\*(?![\w(])")
_WORD = re.compile(r"\w+")
# "Sorry, …", "I'm not sure", "I don't know", or only "Unknown."
_ABSTENTION = re.compile(
    r"\W*(?:(?:unfortunately|sorry|as an ai)\b|I(?: am|['\u2019]m) (?:sorry|not|unable|unsure)"
    r"|I (?:do not|don.t|cannot|can.t|won.t|have no)\b|(?:unknown|unclear|unsure|not sure|no idea|n/a)\W*$)",
    re.IGNORECASE,
)


def is_abstention(answer: str) -> bool:
    """Whether the text declines to answer. Two seats that don't know must not outvote one that does."""
    return bool(_ABSTENTION.match(answer))


def _words(text: str) -> set[str]:
    return set(_WORD.findall(text.casefold()))


@lru_cache(maxsize=4)
def _words_asked(question: str) -> set[str]:
    """The question's words and the articles, cached so that a long question is not read again for each answer."""
    return _words(question) | {"the", "a", "an"}


def short_answer(answer: str, question: str) -> str:
    """The answer without emphasis, quotes, a lead-in, or the half of the sentence that restates the question."""
    text = " ".join(_EMPHASIS.sub("", answer).split())
    text = _LEAD_IN.sub("", text)
    halves = _COPULA.split(text, maxsplit=1)
    asked = _words_asked(question)
    new = [half for half in halves if not _words(half) <= asked]
    # In "London is larger than Paris", the half that comes from the question is the answer.
    if len(halves) == 2 and len(new) == 1 and " or " not in question and " than " not in text:
        text = new[0]
    if not text.removesuffix("!")[-1:].isdigit():  # "5!" is a factorial.
        text = text.rstrip("!")
    return text.lstrip("\"'`\u201c ").rstrip("\"'`\u201d .") or answer.strip()


def _meaning(answer: str, question: str) -> Quantity:
    """A key that plain variants of an answer share. Signs and symbols are kept, so `C`, `C++` and `-5` stay apart."""
    short = short_answer(answer, question)
    first, space, rest = short.partition(" ")
    if found := quantity(NUMBER_WORDS.get(first.lower(), first) + space + rest):
        # Only if a percentage is asked for is "60" plainly 60%.
        if found.value.endswith("%") and _words_asked(question) & {"percent", "percentage"}:
            return Quantity(found.value.removesuffix("%"), f"percent {found.unit}".strip())
        return found
    text = _ACCENT.sub("", normalized("NFKD", short)).casefold()
    text = _THOUSANDS.sub("", text)
    text = _INNER_HYPHEN.sub(" ", text)
    text = _ARTICLE.sub("", text)
    return Quantity(label_key(BOOLEAN_WORDS.get(text, text)))


def candidates_from(merged: dict[str, str]) -> tuple[str, ...]:
    return (*sorted(set(merged.values()) - {NONE_OF_THESE}), NONE_OF_THESE)


def merge_variants(answers: Iterable[str], question: str) -> dict[str, str]:
    """Map each answer to the commonest spelling among its plain variants, whatever order they came in."""
    meanings = [(answer, _meaning(answer, question)) for answer in answers]
    units: dict[str, set[str]] = defaultdict(set)
    for _, (value, unit) in meanings:
        units[value].add(unit)
    groups: dict[Quantity, list[str]] = defaultdict(list)
    for answer, meaning in meanings:
        # "5" is "5 kg", unless someone else says "5 g".
        groups[Quantity(meaning.value) if units_agree(units[meaning.value]) else meaning].append(answer)
    merged: dict[str, str] = {}
    for meaning, variants in groups.items():
        spellings = Counter(short_answer(variant, question) for variant in variants)
        name = min(spellings, key=lambda spelling: (-spellings[spelling], len(spelling), spelling))
        merged |= dict.fromkeys(variants, NONE_OF_THESE if meaning.value == NONE_OF_THESE else name)
    return merged


class MergedAnswers:
    """Finds the candidate that a later answer, or the gold text, is a plain variant of."""

    def __init__(self, merged: dict[str, str], question: str) -> None:
        self._question = question
        self._by_value: dict[str, dict[str, str]] = defaultdict(dict)
        for variant, candidate in merged.items():
            value, unit = _meaning(variant, question)
            self._by_value[value].setdefault(unit, candidate)

    def candidate_for(self, answer: str) -> str:
        value, unit = _meaning(answer, self._question)
        by_unit = self._by_value.get(value, {})
        if unit in by_unit:
            return by_unit[unit]
        candidates = set(by_unit.values())
        return candidates.pop() if units_agree({unit, *by_unit}) and len(candidates) == 1 else NONE_OF_THESE
