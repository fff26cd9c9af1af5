"""`agreement` against scikit-learn, and its intervals' coverage: python benchmarks/agreement.py [DATA]

With DATA, the figures on each file of raters' ratings are worked out again from the verdicts. Without, it simulates.
"""

import sys
from dataclasses import replace
from itertools import permutations, product
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import accuracy_score, cohen_kappa_score, confusion_matrix, precision_recall_fscore_support

from council import aggregate, agreement
from council.files.loading import Reading, load
from council.measurement.agreement_results import Agreement, Figures
from council.measurement.resampling import Matches, Resampler, estimate
from council.measurement.scoring import Scoring

SCALE = [1, 2, 3, 4, 5]
DRAWS = 1000


def kappa(first: pd.Series, second: pd.Series) -> float:
    return float(cohen_kappa_score(first, second, labels=SCALE, weights="quadratic"))


def largest_gap(found: Figures, golds: pd.Series, answers: pd.Series) -> float:
    golds, answers = golds[answers.notna()], answers.dropna().astype(int)
    precision, recall, *_ = precision_recall_fscore_support(golds, answers, labels=SCALE, zero_division=np.nan)
    theirs = [accuracy_score(golds, answers), kappa(golds, answers), *precision, *recall]
    theirs += confusion_matrix(golds, answers, labels=SCALE).ravel().tolist()
    ours = [found.accuracy.value, found.kappa.value]
    ours += [getattr(own, name).value for name in ("precision", "recall") for own in found.classes.values()]
    ours += [count for counts in found.confusion.values() for count in counts.values()]
    return float(np.abs(np.nan_to_num(np.array(ours, float), nan=-9) - np.nan_to_num(theirs, nan=-9)).max())


def check(name: str, found: Agreement, table: pd.DataFrame, ratings: pd.DataFrame) -> None:
    golds = ratings.median(axis=1).astype(int)[table.index]
    gaps = [largest_gap(found, golds, table[f"{name}_verdict"])]
    gaps += [largest_gap(seat, golds, table[column]) for column, seat in found.seats.items()]
    firsts, seconds = zip(*((ratings[a], ratings[b]) for a, b in permutations(sorted(ratings), 2)), strict=True)
    gaps.append(abs(found.between_raters.value - kappa(pd.concat(firsts), pd.concat(seconds))))
    rival = found.as_a_rater
    low, high = rival.difference.interval
    print(
        f"{name:12} largest gap {max(gaps):.0e}  with the median {found.kappa.value:.2f}  between raters "
        f"{found.between_raters.value:.2f}  with a rater {rival.council.value:.2f}  difference "
        f"{rival.difference.value:+.2f} [{low:+.2f}, {high:+.2f}] {rival.finding}"
    )


def against_scikit_learn(data: Path) -> None:
    for path in sorted((data / "raters").glob("*.csv")):
        print(path.stem)
        votes, ratings = pd.read_csv(data / "criteria" / path.name), pd.read_csv(path)
        verdicts = aggregate(votes.drop(columns="gold"), golds=path, scale=SCALE)
        decided = verdicts.to_frame().set_index("id")
        for name, found in agreement(verdicts).criteria.items():
            table = votes[votes.criterion == name].set_index("id").join(decided[f"{name}_verdict"].astype(float))
            check(
                name, found, table, ratings[ratings.criterion == name].pivot(index="id", columns="rater", values="gold")
            )


def coverage(clusters: int, size: int, shares: list[float], errors: float, together: float, is_scale: bool) -> str:
    """A share `together` of the clusters have one gold and one answer for all their rows."""
    rng, classes = np.random.default_rng(1), len(shares)
    steps = np.abs(np.arange(classes)[:, None] - np.arange(classes))
    wrong = (steps > 0) * (0.2**steps if is_scale else 1)
    joint = np.array(shares)[:, None] * ((1 - errors) * np.eye(classes) + errors * wrong / wrong.sum(1, keepdims=True))
    apart = steps**2 if is_scale else steps > 0
    true_kappa = 1 - (joint * apart).sum() / (joint.sum(1) @ apart @ joint.sum(0))
    cluster_of = np.repeat(np.arange(clusters), size)
    resampler = Resampler(cluster_of, np.ones(len(cluster_of)), range(classes) if is_scale else None)

    def drawn() -> Matches:
        cells = rng.choice(classes**2, (clusters, size), p=joint.ravel())
        cells = np.where(rng.random((clusters, 1)) < together, cells[:, :1], cells).ravel()
        return Matches(np.arange(len(cells)), cells // classes, cells % classes, np.ones(len(cells)))

    held = []
    for _ in range(DRAWS):
        one, other = drawn(), drawn()
        rare = one.where(one.gold == 0)
        figures = [
            (resampler.share(one, one.is_right), 1 - errors),
            (resampler.share(rare, rare.is_right), 1 - errors),
            (resampler.kappa(one), true_kappa),
            (resampler.share(one, one.is_right) - resampler.share(other, other.is_right, opposed=True), 0),
            (resampler.kappa(one) - resampler.kappa(other, opposed=True), 0),
        ]
        intervals = ((estimate(figure).interval, truth) for figure, truth in figures)
        held.append([ends[0] <= truth <= ends[1] if ends else np.nan for ends, truth in intervals])
    return "  ".join(f"{share:8.1%}" for share in np.nanmean(held, axis=0))


def raters_coverage(
    clusters: int, size: int, shares: list[float], errors: float, raters: int, draws: int = DRAWS
) -> np.ndarray:
    """How often the intervals of the raters' kappa, the council's with a rater, and their difference hold the truth.

    Each rater errs more than the last, and the council most. Half of the clusters are one row over and over.
    """
    rng, classes = np.random.default_rng(2), len(shares)
    steps = np.abs(np.arange(classes)[:, None] - np.arange(classes))
    wrong = (steps > 0) * 0.2**steps
    wrong /= wrong.sum(1, keepdims=True)
    habits = [(1 - x) * np.eye(classes) + x * wrong for x in errors * np.linspace(0.7, 1.3, raters + 1)]

    def true_kappa(pairs: list[tuple[int, int]]) -> float:
        joint = np.mean([habits[one].T * shares @ habits[other] for one, other in pairs], axis=0)
        return float(1 - (joint * steps**2).sum() / (joint.sum(1) @ steps**2 @ joint.sum(0)))

    among = true_kappa(list(permutations(range(raters), 2)))
    with_council = true_kappa([(rater, raters) for rater in range(raters)])
    truths = [true_kappa([(0, 1)]) if raters == 2 else among, with_council, with_council - among]
    table = [{"id": n, "group": f"g{n // size}", "gold": 0, "a": 0, "b": 1} for n in range(clusters * size)]
    rows = load(table, Reading.of(None, None, range(classes), None)).rows
    held = []
    for _ in range(draws):
        truth = rng.choice(classes, (clusters, size), p=shares)
        said = np.array([(rng.random((clusters, size, 1)) > x.cumsum(1)[truth]).sum(2) for x in habits])
        said = np.where(rng.random((clusters, 1)) < 0.5, said[..., :1], said).reshape(raters + 1, -1).astype(str)
        ratings = {row: {f"r{n}": x for n, x in enumerate(own)} for row, own in enumerate(said[:-1].T.tolist())}
        scoring = Scoring(replace(rows, ratings=ratings), range(len(rows)), [])
        rival, _ = scoring.as_a_rater({rater: dict(enumerate(said[-1].tolist())) for rater in scoring.raters})
        intervals = (x.interval for x in (scoring.between_raters(), rival.council, rival.difference))
        held.append([ends[0] <= x <= ends[1] if ends else np.nan for ends, x in zip(intervals, truths, strict=True)])
    return np.nanmean(held, axis=0)


def simulate() -> None:
    print(f"{'':44}accuracy    recall     kappa    change  of kappa")
    kinds = {"balanced": [0.5, 0.5], "rare": [0.08, 0.92], "scale": [0.1, 0.1, 0.2, 0.3, 0.3]}
    for clusters, size, together in [(30, 1, 0), (100, 1, 0), (500, 1, 0), (25, 8, 0.5), (25, 8, 1)]:
        for kind, shares in kinds.items():
            for errors in (0.04, 0.3):
                case = f"{clusters} x {size}, {together:.0%} alike, {kind}, {errors:.0%} wrong"
                print(f"{case:44}{coverage(clusters, size, shares, errors, together, kind == 'scale')}", flush=True)
    print(f"{'':44}  raters   council  difference")
    designs = [(30, 1, 2), (200, 1, 2), (100, 1, 3), (25, 8, 3)]
    for (clusters, size, raters), kind, errors in product(designs, kinds, (0.04, 0.2)):
        held = raters_coverage(clusters, size, kinds[kind], errors, raters, DRAWS // 2)
        case = f"{clusters} x {size}, {raters} raters, {kind}, {errors:.0%} wrong"
        print(f"{case:44}{'  '.join(f'{share:8.1%}' for share in held)}", flush=True)


if __name__ == "__main__":
    against_scikit_learn(Path(sys.argv[1])) if sys.argv[1:] else simulate()
