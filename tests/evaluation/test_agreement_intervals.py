"""The promises of `agreement`'s intervals and of its test of slices, by simulation."""

import numpy as np
import pytest

from benchmarks.agreement import raters_coverage
from council.files.loading import Reading, load
from council.labels.design import Partition
from council.measurement.scoring import Scoring
from tests.raters import OTHER

DRAWS = 150


def scoring_of(clusters, size, slices=0):
    """A table that is sorted by its gold, a fifth of which is `fail`; and by its topic within that."""
    count = clusters * size
    golds = ["fail" if n < count / 5 else "pass" for n in range(count)]
    table = [
        {"id": n, "group": f"g{n // size}", "gold": gold, "a": "pass", "b": "fail"} for n, gold in enumerate(golds)
    ]
    by = [Partition.of("topic", [n * slices // count for n in range(count)])] if slices else []
    return Scoring(load(table, Reading()).rows, range(count), by), np.array(golds)


def answers(rng, golds, size, errors):
    """Half of the groups are right or wrong as one."""
    dice = rng.random((len(golds) // size, size))
    is_wrong = np.where(rng.random((len(dice), 1)) < 0.5, dice[:, :1], dice).ravel() < errors
    return {row: OTHER[gold] if is_wrong[row] else gold for row, gold in enumerate(golds.tolist())}


@pytest.mark.parametrize(("clusters", "size", "errors"), [(40, 1, 0.03), (30, 6, 0.15)])
def test_intervals_cover(clusters, size, errors):
    rng, (scoring, golds) = np.random.default_rng(0), scoring_of(clusters, size)
    fails = 0.2 * (1 - errors) + 0.8 * errors
    truths = [1 - errors, 1 - errors / (0.2 * (1 - fails) + 0.8 * fails), 1 - errors, 0, 0]
    held = []
    for _ in range(DRAWS):
        one, other = (answers(rng, golds, size, errors) for _ in range(2))
        found, change = scoring.figures(scoring.matches(one)), scoring.compared(one, other, lists_rows=False)
        figures = [found.accuracy, found.kappa, found.classes["fail"].recall, change.accuracy, change.kappa]
        held.append([x.interval[0] <= truth <= x.interval[1] for x, truth in zip(figures, truths, strict=True)])
    assert min(np.mean(held, axis=0)) >= 0.91


@pytest.mark.parametrize(("clusters", "size"), [(200, 1), (50, 6)])
def test_slices_are_seldom_flagged_by_chance(clusters, size):
    rng, (scoring, golds) = np.random.default_rng(0), scoring_of(clusters, size, slices=10)
    draws = (scoring.slices(scoring.matches(answers(rng, golds, size, 0.2))) for _ in range(DRAWS))
    assert np.mean([any(x.errs_more for x in slices) for slices in draws]) <= 0.06


@pytest.mark.parametrize(("clusters", "size", "raters"), [(40, 1, 2), (25, 3, 3)])
def test_the_raters_intervals_cover(clusters, size, raters):
    assert min(raters_coverage(clusters, size, [0.3, 0.7], 0.15, raters, draws=60)) >= 0.88
