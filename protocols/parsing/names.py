"""Recognising the name of a candidate at a place in running text."""

import re
from collections import Counter
from functools import lru_cache
from typing import NamedTuple

from council.protocols.labels import label_key
from council.protocols.parsing.phrases import Phrases
from council.protocols.question import Question

_YES = ("y", "yep", "yeah", "sí", "sim", "oui", "ja", "sì", "да", "是", "是的", "はい", "예", "네")
_NO = ("n", "nope", "não", "non", "nein", "нет", "否", "不是", "いいえ", "아니요")
_INFLECTED = {"pass": ("passed", "passes"), "fail": ("failed", "fails")}
_TIES = ("tie", "draw", "equal", "same")

# What stands before the candidate in '"B"' or "- B". It may be empty.
# It is tried at every character of a run of such marks, so it must not read all of a long one.
_LEAD_IN = re.compile(r"(?:[\s\"'\u201c\u2018{$]|- ){0,100}+")
# The noun of "Option B" or "Assistant 2".
_NOUN = re.compile(r"(?:option|choice|answer|letter|assistant|response|reply|output|model|summary) #?", re.IGNORECASE)
# "(B)", "[B]", "B)", or the "B." of "B. Paris".
_MARKED_LABEL = re.compile(r"[(\[](\w{1,3})[)\]]|(\w)\)|(\w)[.:](?= \D)")
# "B", or the "A" of "A is right", but not the English words of "a cat" and "I think". Korean adds no space after it.
_LONE_LETTER = re.compile(
    r"(?![aAI] (?!(?:is|or|and|because|over|but|wins)\b)[a-z]|I['\u2019])(\w)"
    r"(?![a-zA-Z0-9_\u00c0-\u024f-]|[.,]\w|'(?!s (?:answer|response|reply)))"
)
# "B", "2", "Response 2" or "Output (a)"
_THING = re.compile(r"(?:\w+ )?\(?(?:[A-Za-z]|\d+)\)?")
# What stands between a label and its text: "B) Rome", "B - Rome", "B, Rome" or "B (Rome)".
_BEFORE_TEXT = re.compile(r"[.:,]? {0,3}(?:[-\u2013\u2014] )?(\()?[\"'\u201c]?")
# The label after a text: "Rome (B)" or "Rome (option B)".
_LABEL_AFTER_TEXT = re.compile(r"\.? \((?:option |choice )?(\w{1,3})\)", re.IGNORECASE)


class Name(NamedTuple):
    """A candidate's name found in a text, and where it ends."""

    label: str
    end: int
    #: It was written as an option, as in "(B)" or "B. Rome", and so can't be an ordinary word.
    is_marked: bool = False


class Names:
    """The ways in which one question's candidates are written."""

    def __init__(self, labels: tuple[str, ...], texts: tuple[str, ...]) -> None:
        self.labels = labels
        #: Whether the labels stand for texts, as in a multiple-choice question.
        self.are_options = bool(texts)
        # Of a pair, "(A)" is as likely to be what a sentence is about.
        self._are_many = self.are_options or len(labels) > 3
        self._exact = set(labels)
        self._by_key = {label_key(label): label for label in reversed(labels)}
        times = Counter(map(label_key, texts))
        self._texts = Phrases(
            (text.rstrip("."), label)
            for label, text in zip(labels, texts, strict=False)
            if times[label_key(text)] == 1 and text.rstrip(".")
        )
        spellings = [(label, label) for label in labels if len(label) > 1]
        if "yes" in self._by_key and "no" in self._by_key:
            spellings += [(word, self._by_key["yes"]) for word in _YES]
            spellings += [(word, self._by_key["no"]) for word in _NO]
        for stem, forms in _INFLECTED.items():
            spellings += [(form, self._by_key[stem]) for form in forms if stem in self._by_key]
        self._words = Phrases(spellings)

    @property
    def tie(self) -> str | None:
        return next(filter(None, map(self._by_key.get, _TIES)), None)

    def is_a_thing(self, label: str) -> bool:
        """Whether a label is something a sentence may be about, as "A" and "Response 2" are and "yes" isn't."""
        return not self.are_options and bool(_THING.fullmatch(label))

    def label(self, spelling: str) -> str | None:
        return spelling if spelling in self._exact else self._by_key.get(label_key(spelling))

    def answer_to(self, field: str, is_true: bool) -> str | None:
        """The verdict of a field that is named after a candidate, as in `pass: false` or `is_safe: true`."""
        stem = field.lower().removeprefix("is_").removeprefix("is ")
        named = self.label(stem) or self.label(stem.removesuffix("ed")) or self.label(stem.removesuffix("es"))
        if named is None or is_true:
            return named
        others = [label for label in self.labels if label != named]
        return others[0] if len(self.labels) == 2 else None

    def at(self, text: str, start: int) -> Name | None:
        """The candidate named at `start`. A label beside the text of another names none."""
        if lead_in := _LEAD_IN.match(text, start):
            start = lead_in.end()
        name = self._at(text, start)
        if name is None and (noun := _NOUN.match(text, start)):
            name = self._at(text, noun.end())
        return name

    def _at(self, text: str, start: int) -> Name | None:
        marked = _MARKED_LABEL.match(text, start)
        if marked and (label := self.label(marked[marked.lastindex or 0])):
            # The full stop of "It is B. That is because" may only end the sentence.
            name = Name(label, marked.end(3)) if marked[3] else Name(label, marked.end(), self._are_many)
            return self._with_its_text(text, name)
        word = self._words.at(text, start)
        spelled_out = self._texts.at(text, start)
        if spelled_out and (word is None or spelled_out[1] > word[1]):
            return self._with_its_label(text, Name(*spelled_out))
        if word:
            return self._with_its_text(text, Name(*word))
        letter = _LONE_LETTER.match(text, start)
        if letter and (label := self.label(letter[1])):
            return self._with_its_text(text, Name(label, letter.end()))
        return None

    def _with_its_text(self, text: str, name: Name) -> Name | None:
        between = _BEFORE_TEXT.match(text, name.end)
        following = self._texts.at(text, between.end()) if between else None
        if between is None or following is None:
            return name
        label, end = following
        if label != name.label:
            # In "B. Paris is in France", the other's text only begins the next sentence.
            return name if text[end : end + 1] == " " else None
        return Name(label, end + 1 if between[1] and text[end : end + 1] == ")" else end, is_marked=True)

    def _with_its_label(self, text: str, name: Name) -> Name | None:
        after = _LABEL_AFTER_TEXT.match(text, name.end)
        label = self.label(after[1]) if after else None
        if after is None or label is None:
            return name
        return Name(label, after.end(), is_marked=True) if label == name.label else None


_names = lru_cache(maxsize=8)(Names)


def names_in(question: Question) -> Names:
    """A question's `Names`, cached since each move of each reply asks for the same."""
    texts = tuple(question.candidates.values()) if isinstance(question.candidates, dict) else ()
    return _names(question.labels, texts)
