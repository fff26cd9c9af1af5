"""The ways in which a rating is written, where every candidate is a number."""

import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise

from council.protocols.parsing.quantities import NUMBER_WORDS
from council.protocols.parsing.stance import REVISING

_ZERO_TO_TEN = "|".join(list(NUMBER_WORDS)[:11])
# "4.0", "+1", "-2" or ".5", but no part of "1-5", "v1.0" or "1,000".
_NUMBER = re.compile(r"(?<![\w.,+-])[+-]?(?:\d{1,9}(?:\.\d{1,9})?|\.\d{1,9})(?![\w]|[.,]\d)")
# The "four" of "Four stars", "four out of five" or "Rating: four", where nothing is being counted.
_NUMBER_WORD = re.compile(
    rf"(?:^|(?<=: )|(?<=\bit )|(?<=\bit a )|(?<=out of ))({_ZERO_TO_TEN})(?= stars?\b| out of |\.?$)",
    re.IGNORECASE | re.MULTILINE,
)
# Four full stars, and perhaps an empty one.
_STARS = re.compile("(?<![\u2605\u2b50])((?:[\u2605\u2b50]\ufe0f?){1,5}+)(?![\u2605\u2b50])\u2606{0,4}")
# The noun of "4 stars" or "Level 4".
_NOUN = re.compile(r"(?<=\d) stars?\b|\blevel (?=-?\d)", re.IGNORECASE)
# A whole reply such as "4 (good)" or "4 - good, with one flaw", with the number as its group.
_GLOSSED = re.compile(r"(-?[\d.]{1,9}) (?:\([^\d()\n]{1,200}\)\.?|[-\u2013\u2014] [^\d\n]{1,400})")
# The "this is a " of "So this is a 4."
_IS_A = re.compile(r"\b(?:this|it|that)(?: is|'s| deserves| earns) an? (?=-?[\d.]{1,9}\.?$)", re.IGNORECASE)


def in_plain_levels(text: str, labels: Sequence[str]) -> str:
    """The text with each rating spelled as its candidate is. If the candidates are no scale, it is unchanged."""
    levels = {}
    with suppress(ValueError):
        levels = {float(label): label for label in labels}
    # Two numbers name two things, and uneven ones, such as versions, are no scale.
    steps = {round(high - low, 6) for low, high in pairwise(sorted(levels))}
    if len(levels) < max(3, len(labels)) or len(steps) > 1:
        return text
    text = text.replace("\u2212", "-")
    if max(levels) == 5:
        text = _STARS.sub(lambda stars: str(len(stars[1].replace("\ufe0f", ""))), text)
    text = _NUMBER_WORD.sub(lambda word: NUMBER_WORDS.get(word[1].casefold(), word[0]), text)
    text = _NUMBER.sub(lambda number: levels.get(float(number[0]), number[0]), _NOUN.sub("", text))
    text = _IS_A.sub("\nRating: ", text)
    glossed = _GLOSSED.fullmatch(text)
    return glossed[1] if glossed and not REVISING.search(text) else text
