"""The candidates of votes that list none: classes that come again and again, or open answers such as sums."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import cache

from council.base.errors import InputError
from council.files.votes.ballots import Ballots
from council.protocols.labels import BOOLEAN_WORDS, MAX_CANDIDATES, label_key
from council.protocols.parsing.open_answers import NONE_OF_THESE, candidates_from, is_abstention, merge_variants
from council.protocols.trace import Trace

PLACEHOLDERS = {
    "-1",
    "-99",
    "-100",
    "error",
    "err",
    "failed",
    "timeout",
    "na",
    "n/a",
    "#n/a",
    "none",
    "null",
    "-",
    "?",
}
_MOST_CLASSES = 50
_UNANSWERED = ("no answer", NONE_OF_THESE)
# Only marks that never tell two classes apart, as those of "C++", "A*" and "B-" do.
_STOPS = ".!,;。"
_WRAPPERS = "\"'`*"


def answers_given(ballots: Ballots) -> list[str]:
    """Each answer in its commonest spelling. The gold is left out, so that it can't shape a prediction."""
    given: Counter[str] = Counter()
    for number, times in Counter(ballots.of_row).items():
        for votes in ballots.distinct[number]:
            for _, vote in votes:
                if vote:
                    given[vote] += times
    return as_classes(spelling for spelling, _ in given.most_common())


def as_classes(spellings: Iterable[str]) -> list[str]:
    """One name for each class, which is the first of its spellings."""
    names: dict[str, str] = {}
    for spelling in spellings:
        key = label_key(spelling)
        is_literal = key in BOOLEAN_WORDS or key.lstrip("+-").isdigit()
        names.setdefault(key, key if is_literal else spelling)
    for boolean, word in BOOLEAN_WORDS.items():
        if word in names:
            names.pop(boolean, None)
    return [names[key] for key in sorted(names, key=_natural_order)]


def respeller(classes: Collection[str], are_declared: bool) -> Callable[[str], str]:
    """A function that gives `fail.` or `"fail"` as `fail`, if that is among the classes. A declared class stays."""
    plainest: dict[str, str] = {}
    for name in sorted(classes, key=len):
        plainest.setdefault(_unpunctuated(name), name)
    declared = set(map(label_key, classes)) if are_declared else set()

    @cache
    def respelled(answer: str) -> str:
        name = plainest.get(_unpunctuated(answer), answer)
        is_a_class = label_key(answer) == label_key(name) or label_key(answer) in declared
        return answer if is_a_class else name

    return respelled


def _unpunctuated(answer: str) -> str:
    """An answer's key, without the marks of a sentence's end, and without quotes or emphasis around it."""
    text = answer.rstrip(_STOPS)
    if text and text[0] == text[-1]:
        text = text.strip(_WRAPPERS).rstrip(_STOPS)
    return label_key(text or answer)


def require_no_placeholder(table: str, classes: Sequence[str], golds: Collection[str | None]) -> None:
    """Refuse classes that were taken from the votes if one of them may stand for a failed call."""
    if suspects := placeholders_among(classes, golds):
        raise InputError(
            f"{table}: {' and '.join(map(repr, suspects))} may be an answer, or stand for none; say "
            f"--missing={','.join(suspects)}, or --candidates={','.join(classes):.200}"
        )


def placeholders_among(classes: Collection[str], golds: Collection[str | None]) -> list[str]:
    """Answers that look like the mark of a failed call, and are never the gold."""
    suspects = [name for name in classes if label_key(name) in PLACEHOLDERS and name not in golds]
    return suspects if len(classes) - len(suspects) >= 2 else []


def _natural_order(key: str) -> tuple[int, str]:
    """Words first, then numbers, with 2 before 10."""
    digits = len(key) if key.isdigit() else 0
    return digits, key


def are_open(distinct_answers: int, rows: int) -> bool:
    """Whether the answers are open ones, which are about as many as the questions. Classes come again and again."""
    return distinct_answers > min(MAX_CANDIDATES, max(_MOST_CLASSES, rows / 2))


def open_trace(rounds: Sequence[Mapping[str, str | None]]) -> Trace:
    """The trace of open answers. As in a live game, `$18` and `18.0` are one answer, and none may be right."""
    answers = [vote for votes in rounds for vote in votes.values() if vote and not is_abstention(vote)]
    merged = merge_variants(answers, "")
    candidates = candidates_from(merged)
    if len(candidates) < 2:
        candidates = _UNANSWERED
        merged = {}
    cast = [{seat: merged.get(vote or "") for seat, vote in votes.items()} for votes in rounds]
    return Trace.from_votes(candidates, cast).model_copy(update={"merged": merged})
