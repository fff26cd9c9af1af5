"""What to tell a user whose votes are refused. A flag is spelled out only if the table's values bear it out."""

import math
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence

from council.files.votes.candidates import as_classes
from council.protocols.labels import label_key, match_label
from council.protocols.tasks.scale import MAX_LEVELS

# Fewer values may well be classes, though none of them comes twice.
_FEW_CLASSES = 5
_LONGEST_FLAG = 600


def could_be_golds(values: Iterable[str | None], votes: Iterable[str]) -> bool:
    """Whether values are among the votes, or come again as classes do. Worked solutions do neither."""
    keys = [label_key(value) for value in values if value]
    if len(set(keys)) <= max(_FEW_CLASSES, len(keys) / 2):
        return True
    return not set(keys).isdisjoint(map(label_key, votes))


def on_seats(answers: Mapping[str, set[str]], non_seats: Collection[str], golds: Collection[str], rows: int) -> str:
    """How to name the seats: as the other columns if they answer alike, and otherwise from a list of them all."""
    others = {seat: keys for seat, keys in answers.items() if seat not in non_seats}
    columns_with = Counter(key for keys in others.values() for key in keys)
    # The gold vouches only for classes, since a column that shares its one-off values may be its copy.
    if len(golds) <= max(_FEW_CLASSES, rows / 2):
        columns_with.update(golds)
    are_alike = all(any(columns_with[key] > 1 for key in keys) for keys in others.values() if keys)
    names = ",".join(others)
    if are_alike and any(len(keys) > 1 for keys in others.values()) and len(names) <= _LONGEST_FLAG:
        return f"name the seats, as in --seats {names}"
    return f"name the seats with --seats (the columns are {', '.join(answers):.300})"


def on_unseen_golds(classes: Sequence[str], golds: Sequence[str | None], column: str) -> str:
    """What to do about golds that are not among the `classes` that the seats gave."""
    if not could_be_golds(golds, classes):
        return f"no gold is an answer that a seat gave, so write them as the votes are, or say --column ignore={column}"
    unseen = [gold for gold in dict.fromkeys(golds) if gold and not match_label(gold, classes)]
    names = as_classes([*classes, *unseen])
    flag = f"--candidates={','.join(names)}"
    # A sheet's golds are not among the table's, and a comma would part a name in two.
    if not unseen or len(flag) > _LONGEST_FLAG or any("," in name for name in names):
        flag = "--candidates"
    return f"it is not among the answers that the seats gave, so if it is a real class, say {flag}"


def on_a_finer_scale(levels: Sequence[str], ratings: Iterable[str]) -> str | None:
    """How to read ratings that fall between the levels of a scale of numbers. None if there are none such."""
    known = _by_value(levels)
    if len(known) < len(levels):
        return None
    between = {value: text for value, text in _by_value(ratings).items() if min(known) < value < max(known)}
    finer = between | known
    if len(finer) == len(known):
        return None
    if len(finer) > MAX_LEVELS:
        return f"round the ratings, since a scale has at most {MAX_LEVELS} levels"
    return f"ratings between the levels need a finer scale: --scale={','.join(map(finer.__getitem__, sorted(finer)))}"


def _by_value(texts: Iterable[str]) -> dict[float, str]:
    """The texts that are numbers, each under its value."""
    numbers = {}
    for text in texts:
        try:
            numbers[float(text)] = text
        except ValueError:
            continue
    return {value: text for value, text in numbers.items() if math.isfinite(value)}
