"""From judged rows to numbers: what is measured on each, which group it is in, and which question it is of."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from council.aggregators._core.tally import Floats, Ints
from council.aggregators.base import leaders
from council.base.cells import column_named
from council.base.errors import InputError
from council.base.settings import nearest
from council.evaluation.judged_rows import JudgedRows
from council.evaluation.prediction_powered import Sample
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


class Grouping(NamedTuple):
    names: list[str]
    of_row: Ints

    def rows(self) -> dict[str, Ints]:
        return {name: np.flatnonzero(self.of_row == number) for number, name in enumerate(self.names)}


@dataclass(frozen=True)
class MeasuredValues:
    """`counted` is each row's verdict, or NaN. The `groups` are those asked for, or else the systems, or else one."""

    sample: Sample
    counted: Floats
    groups: Grouping

    @classmethod
    def of(cls, rows: JudgedRows, quantity: Quantity, by: str | None) -> Self:
        value = quantity.values
        expected = [
            sum(chance * value.get(label, 0) for label, chance in posterior.items()) if posterior else np.nan
            for posterior in rows.posteriors
        ]
        verdicts = [value.get(leaders(posterior)[0], 0) if posterior else np.nan for posterior in rows.posteriors]
        posterior_of = np.array(rows.posterior_of)
        predicted = np.array(expected)[posterior_of]
        # Any guess will do for a row with no verdict, since the labels correct it like every other.
        predicted = np.nan_to_num(predicted, nan=float(np.nanmean(predicted)))
        golds = np.array([np.nan if gold is None else value.get(gold, 0) for gold in rows.golds])
        systems = _grouped(rows.table, column_named("system", rows.table.columns))
        groups = _grouped(rows.table, by) if by else systems
        if len(groups.names) > MAX_GROUPS:
            if by:
                raise InputError(
                    f"{by!r} has {len(groups.names):,} values, and there may be at most {MAX_GROUPS} groups"
                )
            groups = _grouped(rows.table, None)
        questions = _questions(rows.table, by)
        _, answers = np.unique([questions, systems.of_row, groups.of_row], axis=1, return_inverse=True)
        return cls(Sample(predicted, golds, questions, answers.ravel()), np.array(verdicts)[posterior_of], groups)

    def of_rows(self, rows: Ints) -> Sample:
        predicted, golds, questions, answers = self.sample
        return Sample(predicted[rows], golds[rows], questions[rows], answers[rows])


def _candidate(name: object, labels: Sequence[str]) -> str:
    label = match_label(name, labels) or named_by(as_label(name), tuple(labels), "text")
    if label is None:
        raise InputError(
            f"of: {as_label(name)!r:.80} is not a candidate (a class that no seat gave must be in --candidates); "
            f"{nearest(as_label(name), labels)}"
        )
    return label


def _grouped(table: HeldTable, column: str | None) -> Grouping:
    """Names that differ only in letter case or spacing are one group."""
    if column is None:
        return Grouping([""], np.zeros(len(table), np.intp))
    spellings, spelling_of = numbered(list(map(cell_text, table.column(column))))
    keys, key_of = numbered(list(map(label_key, spellings)))
    first_spelling = dict(zip(reversed(key_of), reversed(spellings), strict=True))
    names = [id_key(first_spelling[place]) or _NO_GROUP for place in range(len(keys))]
    return Grouping(names, np.array(key_of, np.intp)[spelling_of])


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
