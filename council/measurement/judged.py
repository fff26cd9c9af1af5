"""What a measurement is of: a run's verdicts, a criterion at a time, in their groups and beside any old run's."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple, Self

from council.aggregators.registry import DEFAULT, RuleSpec
from council.base.cells import column_named
from council.base.errors import InputError, blamed
from council.base.notices import Notice
from council.files.criterion_views import CRITERION
from council.files.loading import Reading
from council.grading.cross_fitting import Graded
from council.grading.sources import Criteria, Part, load_parts, rule_of, standing_verdicts
from council.grading.two_runs import runs_of
from council.labels.pairing import Pairing
from council.labels.sheets import GoldSource
from council.measurement.changes import PairedRuns, Run
from council.measurement.quantity import Quantity, labels_of, several
from council.protocols.criterion import Criterion
from council.protocols.labels import as_label, match_label
from council.protocols.tasks.task import Task


class Grouping(NamedTuple):
    """The columns that the rows are grouped `by`: those `within` a criterion, and those for a table read as a whole."""

    by: list[str]
    within: list[str]
    of_the_whole: list[str]

    @classmethod
    def of(cls, by: str | Sequence[str] | None, reading: Reading) -> Self:
        columns = list(map(as_label, several(by)))
        names = [CRITERION, *reading.layout.mapped.get(CRITERION, ())]
        within = [column for column in columns if not column_named(column, names)]
        return cls(columns, within, within if reading.layout.criterion else columns)

    def load(
        self, source: Any, reading: Reading, golds: GoldSource | None, places_sheets: bool, needs_games: bool = False
    ) -> Criteria:
        within, as_a_whole = grouped_by(self.within, reading), grouped_by(self.of_the_whole, reading)
        return load_parts(source, within, golds, places_sheets, as_a_whole, needs_games)


def grouped_by(by: Sequence[str], reading: Reading) -> Reading:
    """The reading, with the columns `by` taken for a system's name, and so for no seats."""
    layout = reading.layout
    for column in by:
        if column_named(column, ["gold", "verdict", *layout.mapped.get("gold", ())]):
            raise InputError(f"the rows can't be grouped by {column!r}, which is what is being measured")
        layout = layout.with_a_system(column)
    return replace(reading, layout=layout)


class JudgedPart(NamedTuple):
    """A `part` of a source with its verdicts, of which so many were not stored and have been `redone`."""

    part: Part
    graded: Graded
    redone: int
    #: The old run's verdicts on the same criterion, and how its rows pair with these.
    against: "tuple[JudgedPart, Pairing] | None" = None

    @classmethod
    def of(cls, source: Any, part: Part, rule: RuleSpec) -> Self:
        return cls(part, *standing_verdicts(source, part.loaded, part.reading, rule_of(part.loaded, rule)))

    @property
    def declared(self) -> Task | None:
        return self.part.reading.task

    @property
    def criterion(self) -> Criterion | None:
        record = self.part.loaded.provenance
        return record.criterion if record else None

    def within(self, name: str) -> "JudgedPart":
        """The rows of one criterion, of a table that has a verdict a line."""
        some = self.graded.rows.criteria[name]
        own = self._replace(graded=self.graded.within(some), against=None)
        if self.against is None:
            return own
        old, pairing = self.against
        place_of = {row: place for place, row in enumerate(some)}
        pairs = [pair._replace(new=place_of[pair.new]) for pair in pairing.pairs if pair.new in place_of]
        before = old.graded.rows.criteria
        lost = set(before.get(column_named(name, before) or "", ())) & {*pairing.lost}
        return own._replace(against=(old, replace(pairing, pairs=pairs, lost=sorted(lost)))) if pairs else own

    def compared(self, quantity: Quantity) -> PairedRuns | None:
        """Both runs, with a quantity of the new one's as each spells it."""
        if self.against is None:
            return None
        old, pairing = self.against
        with blamed("the old run"):
            of = quantity.values if quantity.of else None
            labels = labels_of(old.graded, old.declared or old.graded.rows.task)
            excluding = [label for label in quantity.excluding if match_label(label, labels)]
            its_own = Quantity.asked(old.graded, of, old.declared, excluding)
            if its_own.scale != quantity.scale:
                raise InputError("its scale is not that of the new run; give both the same with --scale")
        return PairedRuns(Run(old.graded, its_own), Run(self.graded, quantity), pairing)


def judged_runs(
    new: Criteria, old: Criteria | None, by: Sequence[str], rule: RuleSpec = DEFAULT
) -> tuple[dict[str, JudgedPart], list[Notice]]:
    """Each part's verdicts, with those of any old run. The `rule` decides the rows that hold none."""
    runs, notices = runs_of(old, new, by) if old else ({}, [])
    judged = {}
    for name, part in new.parts.items():
        judged[name] = JudgedPart.of(new.source, runs[name].new if name in runs else part, rule)
        if old and name in runs:
            before = JudgedPart.of(old.source, runs[name].old, rule)
            judged[name] = judged[name]._replace(against=(before, runs[name].pairing))
    return judged, [*new.notices, *notices]
