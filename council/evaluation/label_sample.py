"""Signs that the labelled rows are no random sample. Their absence proves nothing."""

import numpy as np
from scipy.special import chdtrc

from council.aggregators._core.tally import Floats, Mask
from council.base.notices import Notice
from council.calibration.coverage import FEWEST_LABELS
from council.calibration.label_checks import in_one_block
from council.evaluation.measured_values import MeasuredValues

_STANDARD_ERRORS = 4.0
# The labelled rows' posteriors come from fits on fewer labels, so small gaps are to be expected.
_LARGE_GAP = 0.08
_LARGE_GAP_IN_DOUBT = 0.04
_FEWEST_IN_A_GROUP = 20


def not_random(values: MeasuredValues) -> list[Notice]:
    predicted, golds, _, _ = values.sample
    is_labelled = ~np.isnan(golds)
    signs = [_sign(predicted, is_labelled, "")]
    for name, rows in values.groups.rows().items():
        # A few labels of a rare class look picked too easily.
        if name and is_labelled[rows].sum() >= _FEWEST_IN_A_GROUP:
            signs.append(_sign(predicted[rows], is_labelled[rows], f" of {name:.80}"))
    sign = next(filter(None, signs), None)
    messages = [f"{sign}, so the interval may be wrong; label rows from `council sample`"] if sign else []
    if (favoured := favoured_group(values)) is not None:
        has_all = len(set(values.groups.of_row[is_labelled])) == len(values.groups.names)
        outcome = "weighs each group by its rows" if has_all else "may be wrong"
        messages.append(
            f"{favoured:.80} has far more than its share of the labels, so the whole table's figure {outcome}"
        )
    notices = [Notice(code="labels_not_random", message=message) for message in messages]
    return notices + in_one_block(np.flatnonzero(is_labelled).tolist(), range(len(is_labelled)))


def favoured_group(values: MeasuredValues) -> str | None:
    """By the G-test, which a small group with a label or two can't set off as it would Pearson's."""
    names, group_of = values.groups
    is_labelled = ~np.isnan(values.sample.golds)
    if len(names) < 2 or not is_labelled.any():
        return None
    expected = np.bincount(group_of) * is_labelled.mean()
    found = np.bincount(group_of, is_labelled)
    statistic = 2 * found @ np.log(np.maximum(found, 1e-9) / expected)
    return names[int((found - expected).argmax())] if chdtrc(len(names) - 1, statistic) < 1e-4 else None


def _sign(predicted: Floats, is_labelled: Mask, where: str) -> str | None:
    if min(is_labelled.sum(), (~is_labelled).sum()) < FEWEST_LABELS:
        return None
    if gap := _gap(predicted, is_labelled, _LARGE_GAP):
        return f"the judges put the labelled rows{where} far {'higher' if gap > 0 else 'lower'} than the rest"
    if gap := _gap(predicted * (1 - predicted), is_labelled, _LARGE_GAP_IN_DOUBT):
        return f"the judges are far {'less' if gap > 0 else 'more'} sure of the labelled rows{where} than of the rest"
    return None


def _gap(values: Floats, is_labelled: Mask, large: float) -> float:
    """The labelled rows' mean less the others', if it is large and beyond chance; otherwise 0."""
    gap = float(values[is_labelled].mean() - values[~is_labelled].mean())
    error = values.std() * np.sqrt(1 / is_labelled.sum() + 1 / (~is_labelled).sum())
    return gap if abs(gap) > max(large, _STANDARD_ERRORS * error) else 0.0
