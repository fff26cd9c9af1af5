"""The paired, clustered bootstrap."""

import numpy as np

from council.aggregators._core.tally import Floats

RESAMPLES = 10_000
_CELLS_AT_ONCE = 4_000_000


def resampled_means(sums: Floats, counts: Floats, seed: int, resamples: int = RESAMPLES) -> Floats:
    """Means of several series under the same resamples, as [series, resample].

    `sums` is [series, draw, cluster] and `counts` is [draw, cluster]. Clusters of questions and draws of labels are
    both resampled, so an interval covers the luck of the labels as well as that of the questions.
    """
    rng = np.random.default_rng(seed)
    series, draws, clusters = sums.shape
    # The counts go last, as one more series, so that they are resampled with the sums.
    table = np.concatenate([sums, counts[None]]).reshape(-1, clusters)
    step = max(1, _CELLS_AT_ONCE // max(clusters, len(table)))
    parts = []
    for start in range(0, resamples, step):
        size = min(step, resamples - start)
        by_draw = (table @ _times_picked(rng, size, clusters).T).reshape(series + 1, draws, size)
        totals = np.einsum("sdr,rd->sr", by_draw, _times_picked(rng, size, draws))
        # A resample that picked no tested question has no mean.
        totals = totals[:, totals[-1] > 0]
        parts.append(totals[:-1] / totals[-1])
    return np.concatenate(parts, axis=1)


def interval(resampled: Floats) -> tuple[float, float]:
    low, high = np.quantile(resampled, [0.025, 0.975])
    return float(low), float(high)


def _times_picked(rng: np.random.Generator, resamples: int, items: int) -> Floats:
    """How often each item is drawn with replacement, as [resample, item]."""
    picks = rng.integers(items, size=(resamples, items)) + items * np.arange(resamples)[:, None]
    return np.bincount(picks.ravel(), minlength=resamples * items).reshape(resamples, items).astype(np.float64)
