"""Signs that the labelled rows are no random sample. Their absence proves nothing."""

from collections.abc import Sequence

import numpy as np
from scipy.special import chdtrc

from council.aggregators._core.tally import Floats, Ints, Mask
from council.base.notices import Notice
from council.calibration.coverage import FEWEST_LABELS
from council.calibration.label_checks import in_one_block

_STANDARD_ERRORS = 3.7
# The labelled rows' posteriors come from fits on fewer labels, so small gaps are to be expected.
_LARGE_GAP = 0.08
_LARGE_GAP_IN_DOUBT = 0.04
_ADVICE = "so the interval may be wrong; label rows from `council sample`"


def not_random(predicted: Floats, is_labelled: Mask, group_of: Ints, groups: Sequence[str]) -> list[Notice]:
    """`predicted` is the judges' value for each row, from 0 to 1."""
    if min(is_labelled.sum(), (~is_labelled).sum()) < FEWEST_LABELS:
        return []
    signs = []
    if gap := _gap(predicted, is_labelled, _LARGE_GAP):
        signs.append(f"the judges put the labelled rows far {'higher' if gap > 0 else 'lower'} than the rest")
    elif gap := _gap(predicted * (1 - predicted), is_labelled, _LARGE_GAP_IN_DOUBT):
        signs.append(f"the judges are far {'less' if gap > 0 else 'more'} sure of the labelled rows than of the rest")
    notices = [Notice(code="labels_not_random", message=f"{sign}, {_ADVICE}") for sign in signs]
    if len(groups) > 1 and (favoured := _favoured_group(is_labelled, group_of)) is not None:
        message = (
            f"the labels are not spread over the groups as the rows are, and {groups[favoured]:.80} has far more than "
            "its share; that may bias the whole table's figure, but not a group's"
        )
        notices.append(Notice(code="labels_not_random", message=message))
    return notices + in_one_block(np.flatnonzero(is_labelled).tolist(), range(len(is_labelled)))


def _gap(values: Floats, is_labelled: Mask, large: float) -> float:
    """The labelled rows' mean less the others', if it is large and beyond chance; otherwise 0."""
    gap = float(values[is_labelled].mean() - values[~is_labelled].mean())
    error = values.std() * np.sqrt(1 / is_labelled.sum() + 1 / (~is_labelled).sum())
    return gap if abs(gap) > max(large, _STANDARD_ERRORS * error) else 0.0


def _favoured_group(is_labelled: Mask, group_of: Ints) -> int | None:
    """By the G-test, which a small group with a label or two can't set off as it would Pearson's."""
    expected = np.bincount(group_of) * is_labelled.mean()
    found = np.bincount(group_of, is_labelled)
    statistic = 2 * found @ np.log(np.maximum(found, 1e-9) / expected)
    return int((found - expected).argmax()) if chdtrc(len(found) - 1, statistic) < 1e-4 else None
