"""Pairs: two items that each seat judges in both orders.

A pair's candidates are the first item, the second, and perhaps a tie. In its trace, `NAME:swapped` is seat NAME as it
played with the second item shown first. Every answer names an item, and never a position.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from council.base.errors import InputError
from council.protocols.labels import Candidates, in_order, label_key, match_label
from council.protocols.tasks.task import GoldAs, Task

SWAPPED = ":swapped"
TIE = "tie"
#: What a seat is told to call the item that it is shown first, and the second.
POSITIONS = ("A", "B")
_WORDS_FOR_A_TIE = (TIE, "draw", "equal", "same", "both", "neither", "a=b")
# "B", "(b)", "model_b", "Response 2" or "B>A", with the letter or the digit as its group.
_MARK = re.compile(r"(?:\(|(?:model|response|answer|option|output|assistant)[ _]?)?([a-z\d])(?:>+[a-z]|[.)])?")
# The words and numbers of "model_b_response" or "output2".
_NAME_PARTS = re.compile(r"[^\W\d_]+|\d+")


class Pair(Task):
    """A choice of the better of two items. A council's own candidates are the two columns that hold them."""

    name = "pair"
    has_classes = False
    is_paired = True

    @property
    def allows_a_tie(self) -> bool:
        return len(self.labels) > 2

    @property
    def default_candidates(self) -> None:
        return None

    @property
    def reply_labels(self) -> tuple[str, ...]:
        return (*POSITIONS, *self.labels[2:])

    @property
    def description(self) -> str:
        return "on a pair"

    def settings(self) -> dict[str, Any]:
        return {"pair": self.labels[:2], "ties": self.allows_a_tie}

    def for_question(self, candidates: Candidates | None) -> Task:
        """The question's two items, and after them a tie if the council allows one."""
        items = [label for label in candidates or () if label != TIE]
        if len(items) != 2:
            raise InputError(
                f"this council judges pairs, and the question has {len(items)} items; pass a row that has the columns "
                "of `pair`, or the two texts as its candidates"
            )
        labels = (*items, TIE) if self.allows_a_tie else tuple(items)
        return replace(self, candidates=in_order(candidates, labels))

    def generalised(self, recurs: bool) -> list[Task]:
        return [Pair()]

    def voters(self, seats: Iterable[str]) -> tuple[str, ...]:
        return in_both_orders(seats)

    def seat_of(self, voter: str) -> str:
        return seat_of(voter)

    def class_shares(self, gold: str) -> dict[str, float]:
        """The two items share a label, since which of them is listed first says nothing."""
        items = self.labels[:2]
        return dict.fromkeys(map(label_key, items), 0.5) if gold in items else {label_key(gold): 1.0}

    def read_gold(self, written: str, reading: GoldAs | None = None, is_guessed: bool = False) -> str:
        """An item may be named by its letter or its number. A number is the tie only by the user's own `reading`."""
        number_of_a_tie = {"index": "2", "from-1": "0"}.get(reading or "")
        if self.allows_a_tie and not is_guessed and label_key(written) == number_of_a_tie:
            return self.labels[2]
        is_a_number = label_key(written).isdecimal()
        label = self.named_by(written, reading) if reading else None
        if label is None and not (reading and is_a_number):
            label = _item_named(written, self.labels) or self.read_vote(written)
        if label is not None:
            return label
        advice = "" if self.allows_a_tie else "; `ties: true` allows a tie"
        if is_a_number:
            advice = "; --gold-as index reads 0, 1 and 2 as the items and a tie, and --gold-as from-1 reads 1, 2 and 0"
        raise self.unknown_gold(written, advice)

    def named_by(self, written: str, reading: GoldAs) -> str | None:
        if self.labels[0].isdecimal():
            return super().named_by(written, reading)
        if reading in ("index", "from-1"):
            return _item_named(written, self.labels, first_number=int(reading == "from-1"))
        return None if written.isdecimal() else _item_named(written, self.labels) or super().named_by(written, "text")


def is_swapped(voter: str) -> bool:
    return voter.casefold().endswith(SWAPPED)


def seat_of(voter: str) -> str:
    return voter[: -len(SWAPPED)].rstrip() if is_swapped(voter) else voter


def in_both_orders(seats: Iterable[str]) -> tuple[str, ...]:
    return tuple(voter for seat in seats for voter in (seat, seat + SWAPPED))


def is_a_tie(label: str) -> bool:
    """Whether a label is a word for a tie, perhaps with a remark, as in "tie (bothbad)"."""
    return label_key(label).partition(" (")[0] in _WORDS_FOR_A_TIE


def pair_order(labels: Sequence[str]) -> tuple[str, ...]:
    """The labels as two items, and then a tie if there is one. Empty if that is not what they are."""
    items = [label for label in labels if not is_a_tie(label)]
    ties = [label for label in labels if is_a_tie(label)]
    return (*items, *ties) if len(items) == 2 and len(ties) <= 1 else ()


def _item_named(gold: str, labels: Sequence[str], first_number: int = 1) -> str | None:
    """The label of a pair that a gold stands for: by its name, a word for a tie, its letter or its number.

    `B` and `2` are the item whose name has that mark, wherever it is listed. If the names have none, it is the second.
    """
    if label := match_label(gold, labels):
        return label
    if is_a_tie(gold):
        return labels[2] if len(labels) > 2 else None
    mark = _MARK.fullmatch(label_key(gold))
    if mark is None:
        return None
    items = dict(zip(_marks_of(labels[0], labels[1]), labels, strict=False))
    if mark[1] in items and (mark[1].isalpha() or str(first_number) in items):
        return items[mark[1]]
    if items and sorted(items) not in (["a", "b"], ["1", "2"], ["0", "1"]):
        return None
    listed = [items[key] for key in sorted(items)] or labels[:2]
    place = int(mark[1]) - first_number if mark[1].isdecimal() else ord(mark[1]) - ord("a")
    return listed[place] if place in (0, 1) else None


def items_meant(labels: Sequence[str], items: Sequence[str]) -> dict[str, str]:
    """For those of the labels that say so, the one of a pair's `items`, or the tie, that each stands for.

    Two labels such as `summary_a` and `summary_b` go by the marks that tell them apart.
    """
    others = [label for label in labels if not is_a_tie(label)]
    marks = dict(zip(others, _marks_of(*others), strict=False)) if are_marked(others) else {}
    found = {label: _item_named(label, items) or _item_named(marks.get(label, label), items) for label in labels}
    return {label: item for label, item in found.items() if item}


def are_marked(labels: Sequence[str]) -> bool:
    """Whether the labels are two names such as `response_a` and `response_b`."""
    return len(labels) == 2 and len(labels[0]) > 1 and bool(_marks_of(*labels))


def _marks_of(first: str, second: str) -> tuple[str, ...]:
    """The one character that tells the two names apart, for each; or nothing."""
    if first[:-1].casefold() == second[:-1].casefold():
        return first[-1].casefold(), second[-1].casefold()
    parts = zip(*(_NAME_PARTS.findall(name.casefold()) for name in (first, second)), strict=False)
    differing = [pair for pair in parts if pair[0] != pair[1]]
    return differing[0] if len(differing) == 1 and len("".join(differing[0])) == 2 else ()
