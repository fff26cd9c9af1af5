"""`measure`: from any source of verdicts to their rate, their mean score or their scorecard."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any, NamedTuple, Unpack

from council.base.cells import column_named
from council.base.errors import InputError, blamed
from council.base.notices import Notice, notice_of
from council.config.stakes import by_label
from council.files.criterion_views import CRITERION, criterion_among
from council.files.layout import Columns, FileSettings
from council.files.loading import Loaded, Reading, Traces
from council.grading.cross_fitting import Graded
from council.grading.sources import load_criteria, load_labelled, rule_of, standing_verdicts
from council.grading.verdicts import Verdicts
from council.labels.sheets import GoldSource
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
    width: float | None = None,
    weights: Mapping[str, float] | None = None,
    seats: Collection[str] | None = None,
    candidates: Sequence[object] | None = None,
    columns: Columns | None = None,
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
        width: The width of interval that you want, end to end, such as 0.05. By default, halfway from the present
            one to that with every row labelled.
        weights: For any criterion, its part in the total. By default that of its council, or else 1.
        seats: The seats to keep, of votes or traces. Other columns are then left alone.
        candidates: The candidates of votes that list none. By default, every answer that a seat gave.
        columns: The table's own names for our fields, as in `{"gold": "label"}`.
        settings: `header`, `sheet`, `gold_as`, `missing` and `criterion`, as for `aggregate`.

    Returns:
        The `value` and its `interval`, the same for each of the `groups`, and the `difference` between any two.

    Raises:
        InputError: If the table can't be read in just one way, or a setting is not valid.

    >>> rate = measure("systems.csv", of="pass", by="system")
    >>> rate.interval[0] < rate.value < rate.interval[1], sorted(rate.groups)
    (True, ['new', 'old'])
    >>> rate.difference("new", "old").interval[0] > 0
    True
    """
    if width is not None and not 0 < width < math.inf:
        raise InputError(f"`width` is that of the interval that you want, such as 0.05, and not {width:g}")
    reading = Reading.of(seats, candidates, scale, columns, **settings)
    grouping = list(map(as_label, several(by)))
    names = [CRITERION, *reading.layout.mapped.get(CRITERION, ())]
    within = [column for column in grouping if not column_named(column, names)]
    source, parts, notices = load_criteria(source, grouped_by(within, reading), golds, needs_games=seats is not None)
    if parts:
        criteria = {name: _verdicts_in(source, *part) for name, part in parts.items()}
        if not weights and any(part.loaded.table and not part.loaded.provenance for part in parts.values()):
            message = "without the table's .meta.json, its criteria weigh the same; give any other --weights again"
            notices.append(Notice(code="record_not_used", message=message))
    else:
        reading = grouped_by(within if reading.layout.criterion else grouping, reading)
        whole = _verdicts_in(source, load_labelled(source, reading, golds, needs_games=seats is not None), reading)
        graded = whole.graded
        criteria = {name: whole._replace(graded=graded.within(some)) for name, some in graded.rows.criteria.items()}
        if not (criteria and weights):
            if weights:
                raise InputError("`weights` are for criteria, and these verdicts are on one question")
            quantity = Quantity.asked(graded, of, whole.declared, excluding, whole.criterion)
            result = measured(graded, quantity, within if reading.layout.criterion else grouping, width)
            each = {name: measured(own.graded, quantity, within, width) for name, own in criteria.items()}
            return result.model_copy(update={"criteria": each})

    weight_of = _weights(criteria, weights or {})
    quantities, unscored = _quantities(_with_verdicts(criteria, weight_of), of, excluding)
    counted = {name: weight_of[name] for name in quantities if weight_of[name]}
    if not counted:
        raise InputError(f"weights: those of {', '.join(quantities):.200} are all 0, so there is no total")
    figures = {}
    for name, quantity in quantities.items():
        with blamed(f"criterion {name:.80}"):
            figures[name] = figures_of(criteria[name].graded, quantity, within, width)
    rows = {name: criteria[name].graded.rows for name in figures}
    criterion_at = next((place for place, column in enumerate(grouping) if column not in within), None)
    return Totals(figures, rows, counted).measurement(grouping, criterion_at, [*notices, *unscored])


class _Judged(NamedTuple):
    """Rows with their verdicts, any task that the user has `declared`, and any `criterion` that they are on."""

    graded: Graded
    declared: Task | None
    criterion: Criterion | None


def _verdicts_in(source: Any, loaded: Loaded, reading: Reading) -> _Judged:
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
