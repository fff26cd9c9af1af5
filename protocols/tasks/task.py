"""The task: what a council is asked to choose among, and all that follows from that."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from string import ascii_uppercase
from typing import Any, ClassVar, Literal

from council.base.errors import InputError
from council.base.frozen import Frozen
from council.base.settings import nearest
from council.protocols.criterion import Criterion
from council.protocols.labels import Candidates, find_candidate, label_key, match_label

#: The ways in which a gold may name a candidate.
GoldAs = Literal["text", "letter", "index", "from-1"]

READINGS_IN_WORDS: dict[GoldAs, str] = {
    "text": "an option's text",
    "letter": "an option's letter",
    "index": "a place counted from 0",
    "from-1": "a place counted from 1",
}

# "B", "(b)", "B. Iron", "model_b" or "B>A", with the letter and any text after it as its groups.
_LETTER = re.compile(
    r"(?:\(|(?:model|response|answer|option|output)[ _])?([A-Z])(?:>+[A-Z]|[.):](?:\s+(.*))?)?", re.DOTALL | re.I | re.A
)
_BOOLEANS = {"1": ("true", "yes"), "0": ("false", "no")}

_KINDS: dict[str, type["Task"]] = {}


class NotACandidate(InputError):
    """A gold or a vote that names none of its task's candidates."""


@dataclass(frozen=True)
class Task:
    """What is asked of the seats. A subclass is one kind of task, and overrides what it does otherwise.

    Attributes:
        candidates: The possible answers, or None where each question brings its own.
        instructions: The user's rubric, which the seats obey.
        template: The user's wording of a row.
        criterion: The criterion that it is, if its council has several. The `instructions` are then those they share.
    """

    candidates: Candidates | None = None
    instructions: str | None = None
    template: str | None = None
    criterion: Criterion | None = None

    #: The kind's name in a council file, a trace and a fit. A prompt of this name, if any, explains it to the seats.
    name: ClassVar[str]
    #: Whether the kind is plain from a question's candidates. If not, a trace records it, and no row can change it.
    is_implicit: ClassVar[bool] = False
    #: Whether a label can be recognised from one question to the next, so that its frequency can be learned.
    has_classes: ClassVar[bool] = True
    #: Whether a label that is never the gold is a sign of too few labels.
    expects_every_class: ClassVar[bool] = False
    #: Whether the candidates run from lowest to highest.
    is_ordered: ClassVar[bool] = False
    #: Whether each seat judges two items, once in each order.
    is_paired: ClassVar[bool] = False
    #: Whether the candidates are the seats' own answers.
    is_open: ClassVar[bool] = False

    def __init_subclass__(cls) -> None:
        _KINDS[cls.name] = cls

    @property
    def labels(self) -> tuple[str, ...]:
        return tuple(self.candidates or ())

    @property
    def trace_kind(self) -> str | None:
        """What a trace of this task has as its `kind`."""
        return None if self.is_implicit else self.name

    @property
    def default_candidates(self) -> Candidates | None:
        """The candidates of a question that brings none."""
        return self.candidates

    @property
    def reply_labels(self) -> tuple[str, ...]:
        """The answers that the schema of a seat's reply allows."""
        return self.labels

    @property
    def description(self) -> str:
        """What follows "a question" in a message about this task."""
        return f"on the {self.name} {list(self.labels)!r:.120}"

    def settings(self) -> dict[str, Any]:
        """The keys of a council file that declare this kind."""
        return {} if self.is_implicit else {"kind": self.name, "candidates": self.candidates}

    def for_question(self, candidates: Candidates | None) -> "Task":
        """The task of a question that brings these candidates, or none.

        Raises:
            InputError: If a council of this kind can't be asked such a question.
        """
        if candidates is None or candidates == self.candidates:
            return self
        return replace(self, candidates=candidates)

    def covers(self, asked: "Task") -> bool:
        """Whether a fit on this task holds for a question of the task `asked`."""
        if type(asked) is not type(self):
            return False
        return self.candidates is None or has_only_labels_of(asked, self)

    def generalised(self, recurs: bool) -> list["Task"]:
        """The tasks that a label of this one speaks for. It `recurs` if other labels have the same candidates."""
        return [type(self)(self.candidates)]

    def voters(self, seats: Iterable[str]) -> tuple[str, ...]:
        """The names under which these seats move in a trace."""
        return tuple(seats)

    def seat_of(self, voter: str) -> str:
        """The seat that moves under this name."""
        return voter

    def class_shares(self, gold: str) -> dict[str, float]:
        """What one label adds to the count of each class, by the class's key."""
        return {label_key(gold): 1.0} if self.has_classes else {}

    def values(self) -> dict[str, float] | None:
        """What each candidate counts for in a mean score, or None if this kind has no score."""
        return None

    def score(self, posterior: Mapping[str, float]) -> float | None:
        """The posterior mean of the `values`."""
        values = self.values()
        if values is None or not posterior:
            return None
        return sum(posterior[label] * value for label, value in values.items())

    def scores(self) -> dict[str, float]:
        """What each verdict that applies adds to a row's score, from 0 to 1. Empty if nothing says."""
        return (self.criterion or Criterion(name="")).scores(self.values(), self.labels)

    def read_vote(self, written: str) -> str | None:
        """The label of the candidate that a vote spells, or None."""
        return find_candidate(written, self.candidates or ()) or self.named_by(written, "text")

    def read_gold(self, written: str, reading: GoldAs | None = None, is_guessed: bool = False) -> str:
        """The label of the candidate that a gold names. Every gold is read here, wherever it was written.

        `reading` is the way in which its file names candidates, as the user said or as `is_guessed` from the file.

        Raises:
            NotACandidate: If it names none.
        """
        if reading and (label := self.named_by(written, reading)):
            return label
        if reading in ("index", "from-1") and label_key(written).lstrip("-").isdecimal():
            raise NotACandidate(
                f"gold {written!r} is not {READINGS_IN_WORDS[reading]} among {len(self.labels)} options; "
                "if it stands for no gold, name it with --missing"
            )
        if label := self.read_vote(written):
            return label
        advice = ""
        if written.isdecimal() and self.labels and not all(map(str.isdecimal, self.labels)):
            advice = f"; if {self.labels[0]!r:.40} is 0, say --gold-as index, and if it is 1, --gold-as from-1"
        raise self.unknown_gold(written, advice)

    def unknown_gold(self, written: str, advice: str) -> NotACandidate:
        return NotACandidate(f"gold {written!r:.80} is not one of the candidates {list(self.labels)!r:.200}{advice}")

    def named_by(self, written: str, reading: GoldAs) -> str | None:
        """The label of the candidate that a gold names if it is read in just that way, or None."""
        labels = self.labels
        has_texts = isinstance(self.candidates, dict)
        texts = list(self.candidates.values()) if isinstance(self.candidates, dict) else labels
        if reading == "text":
            return _by_text(written, labels, texts)
        if reading == "letter":
            return _by_letter(written, labels, texts, has_texts)
        number = label_key(written)
        if not number.isdecimal() or len(number) > 4:
            return None
        place = int(number) - (reading == "from-1")
        # An empty option keeps its place.
        if has_texts and all(len(label) == 1 and label.isupper() for label in labels):
            return match_label(ascii_uppercase[place], labels) if 0 <= place < len(ascii_uppercase) else None
        return labels[place] if 0 <= place < len(labels) else None


def kind_named(name: str) -> type[Task]:
    if name not in _KINDS:
        raise InputError(f"unknown kind of task {name!r:.80}; {nearest(name, _KINDS)}")
    return _KINDS[name]


def task_of(kind: str | None, candidates: Candidates | None) -> Task:
    """A task of the named kind. With no name, a list is of classes, a mapping of options, and none of open answers."""
    if kind is None:
        kind = "open" if candidates is None else "options" if isinstance(candidates, dict) else "classes"
    return _shared(kind, candidates) if isinstance(candidates, tuple) else kind_named(kind)(candidates)


@lru_cache(maxsize=256)
def _shared(kind: str, labels: tuple[str, ...]) -> Task:
    """One task for all the traces that have these labels. Each is asked for its task many times."""
    return kind_named(kind)(labels)


def has_only_labels_of(asked: Task, known: Task) -> bool:
    return set(map(label_key, asked.labels)) <= set(map(label_key, known.labels))


def _by_text(written: str, labels: Sequence[str], texts: Sequence[str]) -> str | None:
    spellings = (written, *_BOOLEANS.get(label_key(written), ())) if len(texts) == 2 else (written,)
    text = next(filter(None, (match_label(spelling, texts) for spelling in spellings)), None)
    return labels[texts.index(text)] if text is not None and texts.count(text) == 1 else None


def _by_letter(written: str, labels: Sequence[str], texts: Sequence[str], has_texts: bool) -> str | None:
    if has_texts and (label := match_label(written, labels)):
        return label
    letter = _LETTER.fullmatch(written)
    if letter is None:
        return None
    label = match_label(letter[1], labels) if has_texts else None
    place = labels.index(label) if label else ascii_uppercase.index(letter[1].upper())
    has_other_letters = not label and has_texts and not labels[0].isdecimal()
    # "C. difficile" is not the third option.
    if has_other_letters or (letter[2] and not match_label(letter[2], texts[place : place + 1])):
        return None
    return labels[place] if place < len(labels) else None


def common_task(tasks: Iterable[Task]) -> Task:
    """The task of a whole table: that of its rows, or where their candidates differ, their kind with none."""
    rest = iter(tasks)
    common = next(rest, task_of(None, None))
    for task in rest:
        if task != common:
            common = task_of(common.trace_kind if task.trace_kind == common.trace_kind else None, None)
    return task_of(None, None) if common.is_open else common


class StoredTask(Frozen):
    """A task's kind and candidates, as a file keeps them."""

    kind: str
    candidates: Candidates | None = None

    @classmethod
    def of(cls, task: Task) -> "StoredTask":
        return cls(kind=task.name, candidates=task.candidates)

    def restored(self) -> Task:
        return task_of(self.kind, self.candidates)
