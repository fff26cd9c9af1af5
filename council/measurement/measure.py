"""`measure`: from any source of verdicts to their rate, their mean score or their scorecard."""

import math
from collections.abc import Collection, Mapping, Sequence
from itertools import chain
from typing import NamedTuple, Unpack

from council.base.errors import InputError, blamed
from council.base.flags import NamedNumbers, named_numbers
from council.base.notices import Notice, notice_of
from council.config.plugins import Plugins, load_plugins
from council.config.stakes import by_label
from council.files.criterion_views import criterion_among
from council.files.layout import Columns, FileSettings
from council.files.loading import Reading, Traces
from council.grading.sources import WHOLE
from council.grading.two_runs import require_the_criteria_of
from council.grading.verdicts import Verdicts
from council.labels.sheets import GoldSource
from council.measurement.changes import with_changes
from council.measurement.gates import require
from council.measurement.judged import Grouping, JudgedPart, judged_runs
from council.measurement.quantity import NothingToMeasure, Quantity, candidate, labels_of, several, values_asked
from council.measurement.rates import figures_of, measured
from council.measurement.results import Gap, GroupKey, Measurement, group_id
from council.measurement.totals import Totals
from council.protocols.labels import match_label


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
    grouping = Grouping.of(by, reading)
    if against is None and (no_worse_than is not None or lower_is_better or paired_only):
        flags = "--no-worse-than, --lower-is-better and --paired-only"
        raise InputError(f"{flags} are about a change; name the old run with --against")
    new = grouping.load(source, reading, golds, places_sheets=against is None)
    old = None if against is None else grouping.load(against, reading, golds, places_sheets=False)
    if old and no_worse_than is not None and not paired_only:
        require_the_criteria_of(old, new)
    parts, notices = judged_runs(new, old, grouping.within)
    result = measurement_of(
        parts, MeasureSettings(of, excluding, grouping, weights or {}, width, lower_is_better), notices
    )
    require(result, at_least, no_worse_than, paired_only)
    return result


class MeasureSettings(NamedTuple):
    """What `measure` was asked for."""

    of: object
    excluding: object
    grouping: Grouping
    weights: Mapping[str, float]
    width: float | None
    lower_is_better: bool


def measurement_of(parts: Mapping[str, JudgedPart], asked: MeasureSettings, notices: Sequence[Notice]) -> Measurement:
    """The figure of a source's parts: that of its one question, or the total of its criteria."""
    whole = parts.get(WHOLE)
    criteria = {name: whole.within(name) for name in whole.graded.rows.criteria} if whole else parts
    if whole and not asked.weights:
        return _spelled_alike(_of_one_question(whole, criteria, asked))
    if not criteria:
        raise InputError("`weights` are for criteria, and these verdicts are on one question")
    if not asked.weights and any(own.part.loaded.table and not own.part.loaded.provenance for own in parts.values()):
        message = "without the table's .meta.json, its criteria weigh the same; give any other --weights again"
        notices = [*notices, Notice(code="record_not_used", message=message)]
    return _spelled_alike(_total(criteria, asked, notices))


def _spelled_alike(result: Measurement) -> Measurement:
    """The result with one name for each group. Each criterion has taken the first spelling in its own rows."""
    names: dict[str, GroupKey] = {}
    for own in (result, *result.criteria.values()):
        for key in own.groups:
            names.setdefault(group_id(key), key)

    def renamed(gap: Gap) -> Gap:
        return gap.model_copy(update={"first": names[group_id(gap.first)], "second": names[group_id(gap.second)]})

    criteria = {}
    for criterion, own in result.criteria.items():
        groups = {names[group_id(key)]: rate for key, rate in own.groups.items()}
        differences = list(map(renamed, own.differences))
        criteria[criterion] = own.model_copy(update={"groups": groups, "differences": differences})
    return result.model_copy(update={"criteria": criteria})


def _of_one_question(whole: JudgedPart, criteria: Mapping[str, JudgedPart], asked: MeasureSettings) -> Measurement:
    """The figure of a table that has a verdict a line, with that of any of its `criteria`."""
    quantity = Quantity.asked(whole.graded, asked.of, whole.declared, asked.excluding, whole.criterion)

    def measurement(own: JudgedPart, by: Sequence[str]) -> Measurement:
        found, runs = measured(own.graded, quantity, by, asked.width), own.compared(quantity)
        return with_changes(found, {WHOLE: runs}, by, asked.lower_is_better) if runs else found

    each = {name: measurement(own, asked.grouping.within) for name, own in criteria.items()}
    return measurement(whole, asked.grouping.of_the_whole).model_copy(update={"criteria": each})


def _total(criteria: Mapping[str, JudgedPart], asked: MeasureSettings, notices: Sequence[Notice]) -> Measurement:
    """The criteria's weighted total, with each one's own figure."""
    by = asked.grouping.by
    weight_of = _weights(criteria, asked.weights)
    quantities, unscored = _quantities(_with_verdicts(criteria, weight_of), asked.of, asked.excluding)
    counted = {name: weight_of[name] for name in quantities if weight_of[name]}
    if not counted:
        raise InputError(f"weights: those of {', '.join(quantities):.200} are all 0, so there is no total")
    figures = {}
    for name, quantity in quantities.items():
        with blamed(f"criterion {name:.80}"):
            figures[name] = figures_of(criteria[name].graded, quantity, asked.grouping.within, asked.width)
    rows = {name: criteria[name].graded.rows for name in figures}
    criterion_at = next((place for place, column in enumerate(by) if column not in asked.grouping.within), None)
    result = Totals(figures, rows, counted).measurement(by, criterion_at, [*notices, *unscored])
    result = result.model_copy(update={"width": asked.width})
    if not any(own.against for own in criteria.values()):
        return result
    compared = {name: runs for name, own in quantities.items() if (runs := criteria[name].compared(own))}
    if lone := [name for name in counted if name not in compared]:
        raise InputError(f"the old run lacks {lone[0]:.80}, so the totals differ; say --weights {lone[0]:.80}=0")
    return with_changes(result, compared, asked.grouping.within, asked.lower_is_better, criterion_at)


def _quantities(
    criteria: Mapping[str, JudgedPart], of: object, excluding: object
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


def _weights(criteria: Mapping[str, JudgedPart], given: Mapping[str, float]) -> dict[str, float]:
    """Each criterion's weight: the one that was `given`, or else that of its council, or else 1."""
    weights = {name: own.criterion.weight if own.criterion else 1.0 for name, own in criteria.items()}
    for name, weight in given.items():
        if not 0 <= weight < math.inf:
            raise InputError(f"weights: that of {name!r:.80} must be a number, 0 or more, and not {weight:g}")
        weights[criterion_among(name, criteria)] = weight
    return weights


def _with_verdicts(criteria: Mapping[str, JudgedPart], weights: Mapping[str, float]) -> dict[str, JudgedPart]:
    """The criteria on which any row has a verdict. A total that silently lacked another could pass a gate."""
    decided = {name: own for name, own in criteria.items() if any(x.answer for x in own.graded.outcomes)}
    for name in criteria:
        if name not in decided and (weights[name] or not decided):
            raise InputError(f"no row has a verdict on {name:.80}; decide it again, or say --weights {name:.80}=0")
    return decided
