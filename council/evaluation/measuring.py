"""`measure`: a rate or a mean score, with an interval that the labels back."""

import math
from collections.abc import Collection, Sequence
from itertools import combinations
from typing import Unpack

import numpy as np
from scipy.sparse import csr_array

from council.aggregators._core.tally import Floats, Ints
from council.base.cells import column_named
from council.base.errors import InputError
from council.base.notices import Notice
from council.evaluation.judged_rows import JudgedRows, judged_rows
from council.evaluation.label_sample import favoured_group, not_random
from council.evaluation.measured_values import MeasuredValues, Quantity
from council.evaluation.measurement import Gap, Measurement, Rate
from council.evaluation.prediction_powered import Mean, difference_interval, estimate_mean, weighted_mean
from council.files.layout import Columns, Fields, FileSettings, Layout
from council.files.recorded import RecordedSource
from council.files.sheets import GoldSource, Sheet
from council.grading.verdicts import Verdicts
from council.protocols.scales import checked_scale


def measure(
    source: RecordedSource | Verdicts,
    *,
    of: object = None,
    by: str | None = None,
    scale: Sequence[object] | None = None,
    golds: GoldSource | None = None,
    width: float | None = None,
    seats: Collection[str] | None = None,
    candidates: Sequence[object] | None = None,
    columns: Columns | None = None,
    **settings: Unpack[FileSettings],
) -> Measurement:
    """A rate or a mean score with a 95% interval, from judged rows and a random few that have a gold.

    Counting verdicts is biased, since judges err more in one direction. So the judges' mean over all the rows is
    corrected by their mean error on the labelled ones. The better they are, the narrower the interval; if they are
    useless, it is that of the labels alone. The labels must be a random sample. No model is called.

    Args:
        source: A verdict table, recorded votes or traces: a file, a data frame, rows, or what `decide` returned.
        of: The verdict whose rate is wanted, or a list of several. Leave it out for the mean score on a scale.
        by: A column, such as `system`. Each of its groups is corrected by its own labels.
        scale: The levels that the votes are ratings on, from lowest to highest.
        golds: More labels: a sheet from `council sample`, a table with `id` and `gold`, or a mapping from id to gold.
        width: The width of interval that you want, end to end, such as 0.05. By default, halfway from the present
            one to that with every row labelled.
        seats: The seats to keep, of votes or traces. Other columns are then left alone.
        candidates: The candidates of votes that list none. By default, every answer that a seat gave.
        columns: The table's own names for our fields, as in `{"gold": "label"}`.
        settings: `header`, `sheet`, `gold_as` and `missing`, as for `aggregate`.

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
    levels = checked_scale(scale)
    layout = Layout(columns, **settings)
    if by is not None:
        if column_named(by, ["gold", "verdict", *layout.mapped.get("gold", ())]):
            raise InputError(f"the rows can't be grouped by {by!r}, which is what is being measured")
        layout.mapped["system"] = [by]
    sheet = None if golds is None else Sheet(golds, layout)
    rows = judged_rows(source, layout, sheet, seats, candidates, levels)
    if by is not None:
        by = Fields(rows.table.as_table(), Layout()).checked(by)
    return measured(rows, Quantity.asked(rows, of, levels), by, width)


def measured(rows: JudgedRows, quantity: Quantity, by: str | None, width: float | None) -> Measurement:
    if width is not None and width > quantity.span:
        raise InputError(f"`width` is {width:g}, which is more than the whole range; 5 points are 0.05")
    values = MeasuredValues.of(rows, quantity, by)
    everything = np.arange(len(values.counted))
    whole = _mean(values, everything, quantity)
    members = values.groups.rows()
    means = {name: _mean(values, its_rows, quantity) for name, its_rows in members.items()}
    if whole and all(means.values()) and favoured_group(values) is not None:
        whole = weighted_mean(whole, list(filter(None, means.values())))
    rates = {name: _rate(values, members[name], means[name], quantity, width) for name in members if by}
    groups = dict(sorted(rates.items(), key=lambda item: -item[1].value))
    return Measurement(
        **dict(_rate(values, everything, whole, quantity, width)),
        of=quantity.of,
        scale=quantity.scale,
        by=by,
        groups=groups,
        differences=_differences(values, {name: members[name] for name in groups}, means, groups, quantity),
        notices=[*_notices(values, groups), *rows.notices],
    )


def _mean(values: MeasuredValues, rows: Ints, quantity: Quantity) -> Mean | None:
    sample = values.of_rows(rows)
    return None if np.isnan(sample.golds).all() else estimate_mean(sample, quantity.scale is None)


def _rate(values: MeasuredValues, rows: Ints, mean: Mean | None, quantity: Quantity, width: float | None) -> Rate:
    guess = float(values.sample.predicted[rows].mean())
    verdicts = values.counted[rows][~np.isnan(values.counted[rows])]
    counted = quantity.shown(float(verdicts.mean()) if len(verdicts) else guess)
    if mean is None:
        value = quantity.shown(guess)
        return Rate(
            value=value,
            interval=None,
            counted=counted,
            rows=len(rows),
            labels=0,
            worth=0,
            width=width,
            more_labels=None,
        )
    low, high = mean.interval()
    if width is None:
        start, end = mean.interval(mean.rows)
        width = float(f"{(high - low + end - start) / 2 * quantity.span:.2g}")
    needed = mean.labels_for(width / quantity.span)
    return Rate(
        value=quantity.shown(mean.value),
        interval=(quantity.shown(low), quantity.shown(high)),
        counted=counted,
        rows=mean.rows,
        labels=mean.labels,
        worth=mean.worth(mean.labels),
        width=width,
        more_labels=None if needed is None else needed - mean.labels,
    )


def _differences(
    values: MeasuredValues,
    members: dict[str, Ints],
    means: dict[str, Mean | None],
    rates: dict[str, Rate],
    quantity: Quantity,
) -> list[Gap]:
    if len(members) < 2:
        return []
    questions = values.sample.questions
    influence = np.zeros(len(questions))
    group_of = np.zeros(len(questions), np.intp)
    for number, (name, rows) in enumerate(members.items()):
        mean = means[name]
        influence[rows] = mean.influence if mean else 0
        group_of[rows] = number
    # Only a question that a group has once is paired: more rows than that are of a topic.
    _, cell_of, sizes = np.unique(questions * len(members) + group_of, return_inverse=True, return_counts=True)
    is_single = sizes[cell_of] == 1

    def over_shared_questions(by_row: Floats) -> Floats:
        table = csr_array((by_row * is_single, (group_of, questions)))
        return np.asarray((table @ table.T).toarray())

    correlation = over_shared_questions(influence)
    paired = over_shared_questions(np.ones(len(influence)))
    gaps = []
    for (one, first), (other, second) in combinations(enumerate(members), 2):
        higher, lower = means[first], means[second]
        interval = None
        if higher and lower:
            low, high = difference_interval(higher, lower, float(correlation[one, other]))
            interval = (low * quantity.span, high * quantity.span)
        value = rates[first].value - rates[second].value
        gaps.append(Gap(first=first, second=second, value=value, interval=interval, paired=int(paired[one, other])))
    return gaps


def _notices(values: MeasuredValues, groups: dict[str, Rate]) -> list[Notice]:
    is_labelled = ~np.isnan(values.sample.golds)
    notices = []
    advice = "so the figure is only the judges' word, with no interval; label rows from `council sample`"
    if not is_labelled.any():
        notices.append(Notice(code="no_interval", message=f"no row has a gold, {advice}"))
    elif unlabelled := [name for name, rate in groups.items() if not rate.labels]:
        notices.append(
            Notice(code="no_interval", message=f"no row of {', '.join(unlabelled):.300} has a gold, {advice}")
        )
    if failed := int(np.isnan(values.counted).sum()):
        message = f"{failed:,} rows have no verdict; they count all the same, and only the labels speak for them"
        notices.append(Notice(code="no_answer", message=message))
    return notices + not_random(values)
