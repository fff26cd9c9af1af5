"""The columns for `auto`'s setting `by`: how a table is read for them, and when the labels call for one."""

import shlex
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from math import log

import numpy as np

from council.aggregators.auto.group_bias import Scored
from council.aggregators.auto.rule import by_columns
from council.aggregators.base import Aggregator
from council.aggregators.drift.history import MOST_EXAMPLES
from council.base.cells import column_named
from council.base.notices import Notice, notice_of
from council.calibration.fitted_rule import DecisionPolicy, Ruling
from council.calibration.verdict import Verdict
from council.files.loading import Reading
from council.grading.detached import DetachedVerdict
from council.labels.design import MAX_GROUPS, Partition
from council.protocols.rows import Rows

# Bayes factors: that the systems differ at all, and that one of them is worth naming.
_ODDS_OF_A_DIFFERENCE = 3
_ODDS_TO_BE_NAMED = 10
_FEWEST_LABELS = 20


def reading_for(rules: Iterable[Aggregator], reading: Reading) -> Reading:
    """The reading under which no column of these rules' `by` is taken for a seat."""
    layout = reading.layout
    for column in dict.fromkeys(column for rule in rules for column in by_columns(rule)):
        layout = layout.with_a_system(column)
    return replace(reading, layout=layout)


def confidence_off_by_group(
    rows: Rows,
    labelled: Sequence[int],
    outcome_at: Callable[[int], Verdict | Ruling | DetachedVerdict],
    policy: DecisionPolicy,
) -> list[Notice]:
    """A notice for each column of systems whose values explain the errors of the cross-fitted verdicts.

    It weighs the very biases that `by` would learn against none. The `labelled` rows come in a random order.
    """
    covered = by_columns(policy.rule)
    columns = [column for column in rows.roles.systems if not column_named(column, covered)]
    # Labels that were picked by class are no sample of any system's rows.
    if policy.stakes.base_rate or not policy.rule.calibrates or len(labelled) < _FEWEST_LABELS:
        return []
    golds = rows.gold_labels
    posteriors = {row: outcome_at(row).posterior for row in labelled[:MOST_EXAMPLES]} if columns else {}
    scored = [row for row, posterior in posteriors.items() if golds[row] in posterior]
    notices = []
    for column in columns:
        _, names, part = Partition.of(column, rows.table.column(column))
        # One system's rows of one group err together, and so count as one label.
        some = list({(rows.clusters[row], part[row]): row for row in scored}.values())
        if not 1 < len(set(part[some])) <= MAX_GROUPS:
            continue
        are_ordered = [rows.task.is_ordered] * len(some)
        labels = Scored.of(are_ordered, [posteriors[row] for row in some], [golds[row] or "" for row in some])
        effects = labels.effects([names[place] for place in part[some]])
        if effects.evidence < log(_ODDS_OF_A_DIFFERENCE):
            continue
        least = min(log(_ODDS_TO_BE_NAMED), effects.own_evidence.max())
        values = [effects.values[x] for x in np.argsort(-effects.own_evidence) if effects.own_evidence[x] >= least]
        by = [*covered, column]
        message = (
            f"the labels show that the confidence is off for rows whose {column} is {', '.join(values):.200}; to learn "
            f"a bias for each {column}, say `aggregator: {{name: auto, by: [{', '.join(by)}]}}` in the council file, "
            f"or give `aggregate` --rule {shlex.quote('auto:by=' + '+'.join(by))}"
        )
        notices.append(notice_of("confidence_off_by_group", message, column=column, values=values))
    return notices
