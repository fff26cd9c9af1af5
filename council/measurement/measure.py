"""`measure`: from any source of verdicts to their rate, their mean score or their scorecard."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any, NamedTuple, Unpack

from council.base.cells import column_named
from council.base.errors import InputError, blamed
from council.base.flags import NamedNumbers, named_numbers
from council.base.notices import Notice, notice_of
from council.config.plugins import Plugins, load_plugins
from council.config.stakes import by_label
from council.files.criterion_views import CRITERION, criterion_among
from council.files.layout import Columns, FileSettings
from council.files.loading import Reading, Traces
from council.grading.cross_fitting import Graded
from council.grading.sources import WHOLE, Criteria, Part, load_parts, rule_of, standing_verdicts
from council.grading.two_runs import require_the_criteria_of, runs_of
from council.grading.verdicts import Verdicts
from council.labels.pairing import Pairing
from council.labels.sheets import GoldSource
from council.measurement.changes import Compared, Run, with_changes
from council.measurement.gates import require
from council.measurement.quantity import NothingToMeasure, Quantity, candidate, labels_of, several, values_asked
from council.measurement.rates import figures_of, measured
from council.measurement.results import Measurement
from council.measurement.totals import Totals
from council.protocols.criterion import Criterion
from council.protocols.labels import as_label, match_label
from council.protocols.tasks.task import Task


def measure(
    source: Traces | Verdicts,
    *,
    of: object = None,
    excluding: object = None,
    by: str | Sequence[str] | None = None,
    scale: Sequence[object] | None = None,
    golds: GoldSource | None = None,
    against: Traces | Verdicts | None = None,
    no_worse_than: float | None = None,
    lower_is_better: bool = False,
    paired_only: bool = False,
    at_least: float | None = None,
    width: float | None = None,
    weights: NamedNumbers | None = None,
    seats: Collection[str] | None = None,
    candidates: Sequence[object] | None = None,
    columns: Columns | None = None,
    plugin: Plugins = None,
    **settings: Unpack[FileSettings],
) -> Measurement:
    """A rate or a mean score with a 95% interval, from judged rows and a random few that have a gold.

    Counting verdicts is biased, since judges err more in one direction. So the judges' mean over all the rows is
    corrected by their mean error on the labelled ones. The better they are, the narrower the interval; if they are
    useless, it is that of the labels alone. The labels must be a random sample. No model is called.

    On a table with criteria, the figure is their weighted total, and `criteria` has each one's own. With `criterion`
    among the columns `by`, each group is one criterion's.

    Args:
        source: A verdict table, recorded votes or traces: a file, a data frame, rows, or what `decide` returned.
        of: The verdict whose rate is wanted, a list of several, or a mapping to what each counts for, such as
            `{"new": 1, "tie": 0.5}`. Leave it out for the mean score on a scale.
        excluding: The verdict, or several, for rows to which the question doesn't apply. The rate is among the rest.
        by: A column, such as `system`, or a list of several. Each group is corrected by its own labels.
        scale: The levels that the votes are ratings on, from lowest to highest.
        golds: More labels: a sheet from `council sample`, a table with `id` and `gold`, a mapping from id to gold, or
            a list of such files.
        against: An old run, of any kind that `source` may be. Each figure then has its `change` from that run.
        no_worse_than: A gate on the change: by how much the new run may be worse, such as 0.03.
        lower_is_better: Whether a rise is what is worse, as in the rate of `fail`.
        paired_only: Whether old rows and criteria were left out on purpose. Otherwise the gate counts them as worse.
        at_least: A gate on the figure itself: what the low end of its interval must reach.
        width: The width of interval that you want, end to end, such as 0.05. By default, halfway from the present
            one to that with every row labelled.
        weights: For any criterion, its part in the total. By default that of its council, or else 1.
        seats: The seats to keep, of votes or traces. Other columns are then left alone.
        candidates: The candidates of votes that list none. By default, every answer that a seat gave.
        columns: The table's own names for our fields, as in `{"gold": "label"}`.
        plugin: Python files to run first, whose rules and protocols can then be named.
        settings: `header`, `sheet`, `gold_as`, `missing` and `criterion`, as for `aggregate`.

    Returns:
        The `value` and its `interval`, the same for each of the `groups`, and the `difference` between any two.

    Raises:
        InputError: If the table can't be read in just one way, or a setting is not valid.
        GateError: Unless every gate is shown to hold: for the table or its total or, with `by`, for each group.

    >>> rate = measure("systems.csv", of="pass", by="system")
    >>> rate.interval[0] < rate.value < rate.interval[1], sorted(rate.groups)
    (True, ['new', 'old'])
    >>> rate.difference("new", "old").interval[0] > 0
    True
    """
    load_plugins(plugin)
    if width is not None and not 0 < width < math.inf:
        raise InputError(f"`width` is that of the interval that you want, such as 0.05, and not {width:g}")
    weights = named_numbers(weights, "--weights", "NAME")
    reading = Reading.of(seats, candidates, scale, columns, **settings)
    grouping = list(map(as_label, several(by)))
    names = [CRITERION, *reading.layout.mapped.get(CRITERION, ())]
    within = [column for column in grouping if not column_named(column, names)]
    if against is None and (no_worse_than is not None or lower_is_better or paired_only):
        flags = "--no-worse-than, --lower-is-better and --paired-only"
        raise InputError(f"{flags} are about a change; name the old run with --against")
    of_the_whole = within if reading.layout.criterion else grouping

    def loaded(run: Traces | Verdicts) -> Criteria:
        return load_parts(run, grouped_by(within, reading), golds, against is None, grouped_by(of_the_whole, reading))

    new, old = loaded(source), None if against is None else loaded(against)
    if old and no_worse_than is not None and not paired_only:
        require_the_criteria_of(old, new)
    criteria, notices = _judged(new, old, within)
    whole = criteria.pop(WHOLE, None)
    if whole:
        criteria = {name: whole.within(name) for name in whole.graded.rows.criteria}
    elif not weights and any(part.loaded.table and not part.loaded.provenance for part in new.parts.values()):
        message = "without the table's .meta.json, its criteria weigh the same; give any other --weights again"
        notices.append(Notice(code="record_not_used", message=message))

    asked = _Asked(of, excluding, within, width, lower_is_better)
    if criteria and (weights or not whole):
        result = _total(criteria, asked, grouping, weights or {}, notices)
    elif whole and not weights:
        result = _of_one_question(whole, criteria, asked, of_the_whole)
    else:
        raise InputError("`weights` are for criteria, and these verdicts are on one question")
    require(result, at_least, no_worse_than, paired_only)
    return result


class _Asked(NamedTuple):
    """What `measure` was asked for. The groups `within` a criterion are by these columns."""

    of: object
    excluding: object
    within: Sequence[str]
    width: float | None
    lower_is_better: bool


def _of_one_question(
    whole: "_Judged", criteria: Mapping[str, "_Judged"], asked: _Asked, by: Sequence[str]
) -> Measurement:
    """The figure of a table that has a verdict a line, with that of any of its `criteria`."""
    quantity = Quantity.asked(whole.graded, asked.of, whole.declared, asked.excluding, whole.criterion)

    def measurement(own: _Judged, by: Sequence[str]) -> Measurement:
        found, runs = measured(own.graded, quantity, by, asked.width), own.compared(quantity)
        return with_changes(found, {WHOLE: runs}, by, asked.lower_is_better) if runs else found

    each = {name: measurement(own, asked.within) for name, own in criteria.items()}
    return measurement(whole, by).model_copy(update={"criteria": each})


def _total(
    criteria: Mapping[str, "_Judged"],
    asked: _Asked,
    by: Sequence[str],
    weights: Mapping[str, float],
    notices: Sequence[Notice],
) -> Measurement:
    """The criteria's weighted total, with each one's own figure."""
    weight_of = _weights(criteria, weights)
    quantities, unscored = _quantities(_with_verdicts(criteria, weight_of), asked.of, asked.excluding)
    counted = {name: weight_of[name] for name in quantities if weight_of[name]}
    if not counted:
        raise InputError(f"weights: those of {', '.join(quantities):.200} are all 0, so there is no total")
    figures = {}
    for name, quantity in quantities.items():
        with blamed(f"criterion {name:.80}"):
            figures[name] = figures_of(criteria[name].graded, quantity, asked.within, asked.width)
    rows = {name: criteria[name].graded.rows for name in figures}
    criterion_at = next((place for place, column in enumerate(by) if column not in asked.within), None)
    result = Totals(figures, rows, counted).measurement(by, criterion_at, [*notices, *unscored])
    if not any(own.against for own in criteria.values()):
        return result
    compared = {name: runs for name, own in quantities.items() if (runs := criteria[name].compared(own))}
    if lone := [name for name in counted if name not in compared]:
        raise InputError(f"the old run lacks {lone[0]:.80}, so the totals differ; say --weights {lone[0]:.80}=0")
    return with_changes(result, compared, asked.within, asked.lower_is_better, criterion_at)


class _Judged(NamedTuple):
    """Rows with their verdicts, any task that the user has `declared`, and any `criterion` that they are on."""

    graded: Graded
    declared: Task | None
    criterion: Criterion | None
    #: The old run's verdicts on the same criterion, and how its rows pair with these.
    against: "tuple[_Judged, Pairing] | None" = None

    def within(self, name: str) -> "_Judged":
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

    def compared(self, quantity: Quantity) -> Compared | None:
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
        return Compared(Run(old.graded, its_own), Run(self.graded, quantity), pairing)


def _judged(new: Criteria, old: Criteria | None, by: Sequence[str]) -> tuple[dict[str, _Judged], list[Notice]]:
    """Each part's verdicts, with those of any old run."""
    runs, notices = runs_of(old, new, by) if old else ({}, [])
    judged = {}
    for name, part in new.parts.items():
        judged[name] = _verdicts_in(new.source, runs[name].new if name in runs else part)
        if old and name in runs:
            judged[name] = judged[name]._replace(against=(_verdicts_in(old.source, runs[name].old), runs[name].pairing))
    return judged, [*new.notices, *notices]


def _verdicts_in(source: Any, part: Part) -> _Judged:
    loaded, reading, _ = part
    graded = standing_verdicts(source, loaded, reading, rule_of(loaded)).graded
    return _Judged(graded, reading.task, loaded.provenance.criterion if loaded.provenance else None)


def _quantities(
    criteria: Mapping[str, _Judged], of: object, excluding: object
) -> tuple[dict[str, Quantity], list[Notice]]:
    """What to measure on each criterion, by those of the flags that fit it; and a notice of any that is left out."""
    labels = {name: labels_of(own.graded, own.declared or own.graded.rows.task) for name, own in criteria.items()}
    every_label = list(dict.fromkeys(chain.from_iterable(labels.values())))
    wanted = values_asked(of, every_label)
    excluded = [candidate(name, every_label, "excluding") for name in several(excluding)]
    quantities = {}
    refusals = []
    for name, own in criteria.items():
        its_wanted = by_label(wanted, labels[name])
        its_excluded = [label for label in excluded if match_label(label, labels[name])]
        try:
            quantities[name] = Quantity.asked(own.graded, its_wanted, own.declared, its_excluded, own.criterion)
        except NothingToMeasure as error:
            refusals.append(error)
    if not quantities:
        raise refusals[0]
    if not refusals:
        return quantities, []
    names = [name for name in criteria if name not in quantities]
    message = f"{', '.join(names):.200} are left out, since nothing says which of their verdicts count; add --of"
    return quantities, [notice_of("not_scored", message, criteria=names)]


def _weights(criteria: Mapping[str, _Judged], given: Mapping[str, float]) -> dict[str, float]:
    """Each criterion's weight: the one that was `given`, or else that of its council, or else 1."""
    weights = {name: own.criterion.weight if own.criterion else 1.0 for name, own in criteria.items()}
    for name, weight in given.items():
        if not 0 <= weight < math.inf:
            raise InputError(f"weights: that of {name!r:.80} must be a number, 0 or more, and not {weight:g}")
        weights[criterion_among(name, criteria)] = weight
    return weights


def _with_verdicts(criteria: Mapping[str, _Judged], weights: Mapping[str, float]) -> dict[str, _Judged]:
    """The criteria on which any row has a verdict. A total that silently lacked another could pass a gate."""
    decided = {name: own for name, own in criteria.items() if any(x.answer for x in own.graded.outcomes)}
    for name in criteria:
        if name not in decided and (weights[name] or not decided):
            raise InputError(f"no row has a verdict on {name:.80}; decide it again, or say --weights {name:.80}=0")
    return decided


def grouped_by(by: str | Sequence[str] | None, reading: Reading) -> Reading:
    """The reading, with the columns `by` taken for a system's name, and so for no seats."""
    layout = reading.layout
    for column in map(as_label, several(by)):
        if column_named(column, ["gold", "verdict", *layout.mapped.get("gold", ())]):
            raise InputError(f"the rows can't be grouped by {column!r}, which is what is being measured")
        layout = layout.with_a_system(column)
    return replace(reading, layout=layout)
