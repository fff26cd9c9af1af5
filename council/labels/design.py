"""The design of a sample of labels: how a table's rows cluster, and which of them its labels speak for.

Calibration, abstention, rates and gates all go by this one account.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.special import chdtrc, pdtr

from council.aggregators._core.tally import Floats, Ints, Mask
from council.base.cells import cell_text, numbered
from council.base.forking import cached_property
from council.base.notices import Notice, notice_of
from council.files.votes.ballots import id_key
from council.protocols.labels import label_key
from council.protocols.rows import Rows

MAX_GROUPS = 200
_NO_NAME = "(empty)"
# Fewer groups than this are topics: the parts of a table, and not a sample of such parts.
_FEWEST_CLUSTERS = 20
_ENOUGH_LABELS = 10
_FALSE_ALARMS = 0.002
_RAKING_PASSES = 10
# Changed and unchanged rows are labelled by separate draws, so it takes no test to tell that their shares differ.
_STATE = "state since the old run"


class Partition(NamedTuple):
    """The rows, divided by their values in one `column`. Row `n` has the value `names[of_row[n]]`."""

    column: str
    names: list[str]
    of_row: Ints

    @classmethod
    def of(cls, column: str, cells: Iterable[object]) -> Self:
        """Values that differ only in letter case or spacing are one."""
        spellings, spelling_of = numbered(list(map(cell_text, cells)))
        keys, key_of = numbered(list(map(label_key, spellings)))
        first_spelling = dict(zip(reversed(key_of), reversed(spellings), strict=True))
        names = [id_key(first_spelling[place]) or _NO_NAME for place in range(len(keys))]
        return cls(column, names, np.array(key_of, np.intp)[spelling_of])


class _Allocation(NamedTuple):
    """How many labels each part of a partition has `found`, and how many a random draw is `expected` to give it."""

    partition: Partition
    found: Floats
    expected: Floats
    is_uneven: bool

    @property
    def is_short(self) -> Mask:
        return self.is_uneven & (self.found < np.minimum(_ENOUGH_LABELS, self.expected / 2))

    @property
    def needs_weights(self) -> bool:
        """Weights on a few labels add noise, so those get them only if they seem not to have been drawn by rows."""
        found, expected = self.found[self.expected > 0], self.expected[self.expected > 0]
        are_equal_shares = found.var() < ((found - expected) ** 2).mean() / 2
        if self.is_uneven or self.partition.column == _STATE:
            return True
        return bool(found.min() >= _ENOUGH_LABELS or (are_equal_shares and found.min() > 1))


@dataclass(frozen=True)
class SampleDesign:
    """How some rows were labelled.

    Attributes:
        contents: A number for each row, which its repeats share.
        clusters: A number that the rows which err together share: those of one group or prompt.
        prompts: A number that the answers to one prompt share. `prompt_column` is where that was read, if anywhere.
        strata: The systems and topics, whose rows the judges may each treat differently. Any other column of a few
            values is one too, if the labels plainly lean to some of them, and so is a row's state against another run.
    """

    is_labelled: Mask
    contents: Ints
    clusters: Ints
    prompts: Ints
    prompt_column: str | None
    strata: Sequence[Partition]

    @classmethod
    def of(cls, rows: Rows, by: Sequence[Partition] = ()) -> Self:
        """The design of a whole table. `by` are any further strata."""
        contents = _numbers(rows.contents)
        systems = [Partition.of(column, rows.table.column(column)) for column in rows.roles.systems]
        strata = [*systems, *(x for x in by if x.column not in rows.roles.systems)]
        if rows.criteria and rows.roles.criterion not in [stratum.column for stratum in strata]:
            strata.append(Partition.of(column := rows.roles.criterion or "", rows.table.column(column)))
        clusters = prompts = _numbers(rows.prompts.of_row, rows.contents) if rows.prompts else contents
        prompt_column = rows.prompts.column if rows.prompts else None
        if any(rows.given_groups):
            groups = _numbers(rows.groups, rows.contents)
            are_prompts = bool(strata) and _has_one_answer_each(groups, strata, contents)
            if are_prompts or groups.max() + 1 >= _FEWEST_CLUSTERS:
                clusters = groups
                if prompt_column is None:
                    prompts, prompt_column = groups, "group"
            else:
                strata.append(Partition.of("group", rows.given_groups))
        if rows.states:
            strata.append(Partition.of(_STATE, rows.states))
        is_labelled = np.array([gold is not None for gold in rows.golds])
        usable = [stratum for stratum in strata if 1 < len(stratum.names) <= MAX_GROUPS]
        design = cls(is_labelled, contents, clusters, prompts, prompt_column, usable)
        known = {stratum.column for stratum in strata}
        others = (_topics_in(rows, column) for column in rows.roles.others if column not in known)
        return replace(design, strata=[*usable, *filter(design._is_leaned_on, filter(None, others))])

    def within(self, rows: Ints) -> Self:
        """The design of some of the rows."""
        return replace(
            self,
            is_labelled=self.is_labelled[rows],
            contents=self.contents[rows],
            clusters=self.clusters[rows],
            prompts=self.prompts[rows],
            strata=[stratum._replace(of_row=stratum.of_row[rows]) for stratum in self.strata],
        )

    @property
    def labels(self) -> int:
        return len(np.unique(self.contents[self.is_labelled]))

    @property
    def is_even(self) -> bool:
        """Whether every stratum has about its share of the labels."""
        return not any(allocation.is_uneven for allocation in self._allocations)

    @cached_property
    def weights(self) -> Floats:
        """Each labelled row's weight, with a mean of 1. Raking gives each stratum its share of the rows."""
        weights = np.ones(self.is_labelled.sum())
        weighted = [allocation for allocation in self._allocations if allocation.needs_weights]
        for _ in range(_RAKING_PASSES):
            for allocation in weighted:
                part = allocation.partition.of_row[self.is_labelled]
                weights *= allocation.expected[part] / np.bincount(part, weights)[part]
        return weights / weights.mean() if weighted else weights

    @cached_property
    def unrepresented(self) -> Mask:
        """The rows that the labels don't speak for: those of a stratum with few labels, far under its share."""
        rows = np.zeros(len(self.is_labelled), bool)
        for allocation in self._allocations:
            rows |= allocation.is_short[allocation.partition.of_row]
        return rows

    def about_the_unrepresented(self) -> list[Notice]:
        notices = []
        for allocation in self._allocations:
            column, names, _ = allocation.partition
            if short := sorted(names[part] for part in np.flatnonzero(allocation.is_short)):
                message = (
                    f"the labels don't speak for rows whose {column} is {', '.join(short):.200}: those have far fewer "
                    f"than a random draw would give; label at least {_ENOUGH_LABELS} of each"
                )
                data: dict[str, Any] = {"column": column, "values": short}
                if column == _STATE:
                    message = f"too few {' or '.join(short)} rows have a label; label at least {_ENOUGH_LABELS} more"
                if column == _STATE and "unchanged" in short:
                    message = "too few unchanged rows have a label; `council sample` without --against draws some"
                    data["of_changed_rows"] = True
                notices.append(notice_of("rows_not_represented", message, **data))
        return notices

    def about_the_weights(self) -> list[Notice]:
        notices = []
        for (column, names, _), found, expected, is_uneven in self._allocations:
            if is_uneven and column != _STATE:
                name = names[(found - expected).argmax()]
                message = (
                    f"{name:.80} has far more than its share of the labels, so each {column} is weighed by its rows"
                )
                notices.append(notice_of("labels_weighted", message, column=column, value=name))
        return notices

    @cached_property
    def _allocations(self) -> list[_Allocation]:
        return list(map(self._allocation_over, self.strata)) if self.is_labelled.any() else []

    def _is_leaned_on(self, partition: Partition) -> bool:
        """Whether the labels are uneven over a column, and it doesn't merely say which rows have one."""
        if not self.is_labelled.any():
            return False
        marks_the_labels = not np.isin(partition.of_row[self.is_labelled], partition.of_row[~self.is_labelled]).any()
        return not marks_the_labels and self._allocation_over(partition).is_uneven

    def _allocation_over(self, stratum: Partition) -> _Allocation:
        """Uneven by the G-test, or by one part's shortfall. Labels of one cluster and part count as one draw."""
        parts = len(stratum.names)
        part_of_label = stratum.of_row[self.is_labelled]
        found = np.bincount(part_of_label, minlength=parts).astype(float)
        expected = np.bincount(stratum.of_row, minlength=parts) * self.is_labelled.mean()
        _, together = np.unique(self.clusters[self.is_labelled] * parts + part_of_label, return_counts=True)
        draw = together @ together / together.sum()
        present = np.count_nonzero(expected)
        statistic = 2 * found[found > 0] @ np.log(found[found > 0] / expected[found > 0]) / draw
        least_likely = pdtr(found / draw, expected / draw).min() * present
        is_uneven = present > 1 and min(chdtrc(present - 1, statistic), least_likely) < _FALSE_ALARMS
        is_uneven |= stratum.column == _STATE and (found < expected / 2).any()
        return _Allocation(stratum, found, expected, bool(is_uneven))


def _topics_in(rows: Rows, column: str) -> Partition | None:
    """The rows by a column, if it is filled in throughout with a few values."""
    seen = set()
    for text in map(cell_text, rows.table.column(column)):
        seen.add(text)
        if not text.strip() or len(seen) >= _FEWEST_CLUSTERS:
            return None
    return Partition.of(column, rows.table.column(column))


def _numbers(names: Sequence[str | None], otherwise: Sequence[str] | None = None) -> Ints:
    if otherwise is not None:
        names = [name or other for name, other in zip(names, otherwise, strict=True)]
    return np.array(numbered(names)[1], np.intp)


def _has_one_answer_each(groups: Ints, systems: Sequence[Partition], contents: Ints) -> bool:
    """Whether no system has two different rows in one group."""
    cells = [groups, *(system.of_row for system in systems)]
    return bool(np.unique(cells, axis=1).shape[1] == np.unique([*cells, contents], axis=1).shape[1])
