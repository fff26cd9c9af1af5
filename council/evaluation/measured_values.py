"""From judged rows to numbers: what is measured on each, which group it is in, and which question it is of."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from council.aggregators._core.tally import Floats, Ints
from council.aggregators.base import leaders
from council.base.cells import column_named
from council.base.errors import InputError
from council.base.settings import nearest
from council.evaluation.judged_rows import JudgedRows
from council.evaluation.results import Interval
from council.files.layout import ID_NAMES, QUESTION_NAMES
from council.files.questions.golds import named_by
from council.files.tables.held import HeldTable, numbered
from council.files.tables.spelling import cell_text
from council.files.votes.ballots import id_key
from council.protocols.labels import as_label, label_key, match_label
from council.protocols.scales import Scale, level_values

MAX_GROUPS = 200
_NO_GROUP = "(empty)"
# With more rows to a value, the column is of topics, and not of questions.
_MOST_ROWS_OF_A_QUESTION = 2 * MAX_GROUPS


@dataclass(frozen=True)
class Quantity:
    """What each candidate counts for, from 0 to 1. For a mean score, those stand for the ends of the `scale`."""

    values: dict[str, float]
    of: list[str]
    scale: Interval | None = None

    @classmethod
    def asked(cls, rows: JudgedRows, of: object, scale: Scale | None) -> Self:
        labels = list(dict.fromkeys(label for posterior in rows.posteriors for label in posterior))
        if not labels:
            raise InputError(f"{rows.table.name}: no row has a verdict")
        if of is not None:
            given = [of] if isinstance(of, str) or not isinstance(of, Iterable) else of
            wanted = list(dict.fromkeys(_candidate(name, labels) for name in given))
            if wanted:
                return cls(dict.fromkeys(wanted, 1.0), wanted)
        if not (scale or rows.is_a_scale):
            raise InputError(
                f"say what to measure: the rate of a verdict, as in --of {labels[0]:.60} (the candidates are "
                f"{', '.join(labels):.200}), or a mean score with --scale"
            )
        levels = level_values(scale or labels)
        low, high = min(levels.values()), max(levels.values())
        values = {}
        for label in labels:
            if (level := match_label(label, levels)) is None:
                raise InputError(f"the candidate {label!r:.80} is not a level of the scale {list(levels)!r:.200}")
            values[label] = (levels[level] - low) / (high - low)
        return cls(values, [], (low, high))

    @property
    def span(self) -> float:
        return self.scale[1] - self.scale[0] if self.scale else 1.0

    def shown(self, share: float) -> float:
        return (self.scale[0] if self.scale else 0.0) + share * self.span


@dataclass(frozen=True)
class MeasuredValues:
    """One entry for each row, a repeated one counted once. `golds` is NaN where there is none, as `counted` may be."""

    predicted: Floats
    counted: Floats
    golds: Floats
    question_of: Ints
    group_of: Ints
    groups: list[str]

    @classmethod
    def of(cls, rows: JudgedRows, quantity: Quantity, by: str | None) -> Self:
        value = quantity.values
        expected = [
            sum(chance * value.get(label, 0) for label, chance in posterior.items()) if posterior else np.nan
            for posterior in rows.posteriors
        ]
        verdicts = [value.get(leaders(posterior)[0], 0) if posterior else np.nan for posterior in rows.posteriors]
        posterior_of = np.array(rows.posterior_of)
        golds = np.array([np.nan if gold is None else value.get(gold, 0) for gold in rows.golds])
        groups, group_of = _groups(rows.table, by)
        keys = list(zip(rows.ids, group_of.tolist(), strict=True)) if rows.ids else range(len(golds))
        _, first, unit_of = np.unique(numbered(keys)[1], return_index=True, return_inverse=True)
        predicted = _means(np.array(expected)[posterior_of], unit_of)
        return cls(
            # Any guess will do for a row with no verdict, since the labels correct it like every other.
            predicted=np.nan_to_num(predicted, nan=float(np.nanmean(predicted))),
            counted=_means(np.array(verdicts)[posterior_of], unit_of),
            golds=_means(golds, unit_of),
            question_of=_questions(rows.table, by)[first],
            group_of=group_of[first],
            groups=groups,
        )


def _candidate(name: object, labels: Sequence[str]) -> str:
    label = match_label(name, labels) or named_by(as_label(name), tuple(labels), "text")
    if label is None:
        raise InputError(
            f"of: {as_label(name)!r:.80} is not a candidate; {nearest(as_label(name), labels)}; if it is a class "
            "that no seat gave, name it in --candidates"
        )
    return label


def _means(values: Floats, unit_of: Ints) -> Floats:
    """Of each unit's values that are not NaN."""
    known = np.bincount(unit_of, ~np.isnan(values))
    return np.asarray(np.bincount(unit_of, np.nan_to_num(values)) / np.where(known > 0, known, np.nan))


def _groups(table: HeldTable, by: str | None) -> tuple[list[str], Ints]:
    """Names that differ only in letter case or spacing are one group."""
    if by is None:
        return [""], np.zeros(len(table), np.intp)
    spellings, spelling_of = numbered(list(map(cell_text, table.column(by))))
    keys, key_of = numbered(list(map(label_key, spellings)))
    if len(keys) > MAX_GROUPS:
        raise InputError(f"{by!r} has {len(keys):,} values, and there may be at most {MAX_GROUPS} groups")
    names = [id_key(spellings[key_of.index(place)]) or _NO_GROUP for place in range(len(keys))]
    return names, np.array(key_of, np.intp)[spelling_of]


def _questions(table: HeldTable, by: str | None) -> Ints:
    """By the first of the usual columns in which rows share a value. A row that is empty there stands alone."""
    for name in ("group", "id", *ID_NAMES, "question", *QUESTION_NAMES):
        column = column_named(name, table.columns)
        if column is None or column == column_named(by or "", table.columns):
            continue
        texts = (cell_text(cell).strip() for cell in table.column(column))
        distinct, places = numbered([text or row for row, text in enumerate(texts)])
        if len(table) / _MOST_ROWS_OF_A_QUESTION <= len(distinct) < len(table):
            return np.array(places, np.intp)
    return np.arange(len(table))
