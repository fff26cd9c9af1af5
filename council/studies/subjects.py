"""What a study is of: a table's rows with their stakes, a criterion at a time if it has several."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from contextlib import nullcontext
from dataclasses import replace
from itertools import chain
from typing import Any, NamedTuple, TypeVar

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from council.base.cells import numbered
from council.base.errors import InputError, blamed
from council.base.flags import NamedNumbers, named_numbers
from council.base.notices import Notice, notice_of
from council.config.stakes import Stakes
from council.files.loading import Loaded, Reading
from council.grading.sources import load_criteria, load_labelled, stakes_for, stakes_of_criteria
from council.labels.sheets import GoldSource
from council.protocols.criterion import Criterion
from council.protocols.rows import Rows
from council.protocols.trace import real_seats_in
from council.studies.splits import TooFewLabels

T = TypeVar("T")
U = TypeVar("U")


class Subject(NamedTuple):
    """Rows that one fit decides. `name` is their criterion's, if any, and `criterion` what is on record of it."""

    rows: Rows
    stakes: Stakes
    name: str | None = None
    criterion: Criterion | None = None


class Subjects(NamedTuple):
    """A table's `criteria`, whose rows have the same groups under each, and its `whole`, if it can be read as one."""

    whole: Subject | None
    criteria: dict[str, Subject]
    notices: list[Notice]

    @property
    def seats(self) -> list[str]:
        subjects = [self.whole] if self.whole else self.criteria.values()
        return list(real_seats_in([game for subject in subjects for game in subject.rows.games]))

    def each(self, work: Callable[[Subject], T]) -> tuple[dict[str | None, T], list[Notice]]:
        """The work on each criterion that has labels enough or, failing those, on the whole under the key None."""
        if self.criteria:
            try:
                parts: dict[str | None, Subject] = dict(self.criteria.items())
                done, notices = where_labels_allow(parts, work)
                return done, [*self.notices, *notices]
            except TooFewLabels:
                if not self.whole:
                    raise
        assert self.whole
        return {None: work(self.whole)}, one_fit_for(self.whole.rows, "no criterion has labels enough of its own")


def where_labels_allow(
    parts: Mapping[str | None, T], work: Callable[[T], U]
) -> tuple[dict[str | None, U], list[Notice]]:
    """The work on each criterion's part, and a notice for each that has too few labels. One must have enough."""
    done = {}
    refused = {}
    for name, part in parts.items():
        with nullcontext() if name is None else blamed(f"criterion {name:.80}"):
            try:
                done[name] = work(part)
            except TooFewLabels as error:
                refused[name] = error
    if not done:
        name, cause = next(iter(refused.items()))
        raise cause if name is None else TooFewLabels(f"no criterion can be used; on {name:.80}, {cause}")
    return done, [
        notice_of("too_few_to_compare", f"{name:.80} is left out: {cause}", criteria=[name])
        for name, cause in refused.items()
    ]


def design_for_criteria(design: str) -> str:
    return f"{design}, for each criterion apart; a question is one row on one criterion"


def one_fit_for(rows: Rows, reason: str) -> list[Notice]:
    """A notice that rows of several criteria share a fit, if they are such."""
    message = f"each rule has one fit for all the criteria, though verdicts have a fit for each; {reason}"
    return [notice_of("one_fit_for_criteria", message, column=rows.roles.criterion)] if rows.criteria else []


def load_subjects(
    source: Any,
    reading: Reading,
    golds: GoldSource | None,
    costs: NamedNumbers | None,
    base_rate: NamedNumbers | None,
    usual: Callable[[str | None], Stakes] = lambda criterion: Stakes(),
) -> Subjects:
    """Any source, under the stakes that were given, or else a criterion's `usual` ones, or else those on record."""
    costs, base_rate = named_numbers(costs, "--costs"), named_numbers(base_rate, "--base-rate")

    def subject(loaded: Loaded, name: str | None, costs: object, base_rate: object) -> Subject:
        criterion = loaded.provenance.criterion if loaded.provenance else None
        name = criterion.name if name is None and criterion else name
        own = usual(name)
        if name is not None and loaded.rows.task.labels:
            own = own.among(loaded.rows.task.labels)
        stakes = stakes_for(loaded, costs or own.costs, base_rate or own.base_rate)
        return Subject(loaded.rows, stakes, name, criterion)

    source, parts, notices = load_criteria(source, reading, golds)
    if parts:
        given = stakes_of_criteria(parts, costs, base_rate, inherit=False)
        criteria = {name: subject(part.loaded, name, **dict(given[name])) for name, part in parts.items()}
        return subjects_apart(criteria, notices)
    loaded = load_labelled(source, reading, golds)
    name = reading.layout.criterion or next((game.criterion for game in loaded.rows.games), None)
    whole = subject(loaded, name, costs, base_rate)
    return subjects_in(whole, lambda name, rows: subject(replace(loaded, rows=rows), name, costs, base_rate))


def subjects_apart(criteria: Mapping[str, Subject], notices: list[Notice]) -> Subjects:
    """A table that was read a criterion at a time."""
    return Subjects(None, _grouped_alike(criteria, [own.rows.keys for own in criteria.values()]), notices)


def subjects_in(whole: Subject, part: Callable[[str, Rows], Subject] | None = None) -> Subjects:
    """A table that was read as one, with any criteria that a column names. By default, a `part` has its stakes."""
    rows = whole.rows
    criteria = {
        name: part(name, rows.within(some)) if part else Subject(rows.within(some), whole.stakes, name)
        for name, some in rows.criteria.items()
    }
    keys = [map(rows.clusters.__getitem__, some) for some in rows.criteria.values()]
    return Subjects(whole, criteria and _grouped_alike(criteria, keys), [])


def load_one_criterion(source: Any, reading: Reading, golds: GoldSource | None) -> Loaded:
    """As `load_labelled`, which refuses a table of several criteria; and so are traces of several."""
    loaded = load_labelled(source, reading, golds)
    names = list(dict.fromkeys(game.criterion for game in loaded.rows.games if game.criterion))
    if len(names) > 1:
        raise InputError(f"the traces have the criteria {', '.join(names):.200}; choose one with --criterion")
    return loaded


def _grouped_alike(criteria: Mapping[str, Subject], keys: Iterable[Iterable[Hashable]]) -> dict[str, Subject]:
    """The criteria, with one group for any rows that share a key, or that any criterion keeps together."""
    links = [
        ((key,), group or (name, content))
        for (name, (rows, *_)), its_keys in zip(criteria.items(), keys, strict=True)
        for key, group, content in zip(its_keys, rows.groups, rows.contents, strict=True)
    ]
    nodes, ends = numbered(list(chain.from_iterable(links)))
    graph = coo_array((np.ones(len(links)), (ends[::2], ends[1::2])), shape=(len(nodes),) * 2)
    groups = map(str, connected_components(graph, directed=False)[1][ends[::2]].tolist())
    return {
        name: own._replace(rows=replace(own.rows, given_groups=[next(groups) for _ in range(len(own.rows))]))
        for name, own in criteria.items()
    }
