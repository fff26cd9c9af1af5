"""Error, coverage and speed of `rank`: python benchmarks/ranking.py DATA [PART ...]

The parts are arena, criteria, simulations and speed. On recorded battles, each draw hides all but 500 of the people's
votes, and the truth is the plain Bradley-Terry fit to all of them. In a simulation it is the fit to their expectation.
"""

import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit
from scipy.stats import kendalltau, norm, rankdata

from council import aggregate, rank
from council.measurement.leaderboard import ELO, MEAN_RATING

SYSTEMS = ["system_a", "system_b"]
WINS = {"a": 1.0, "b": 0.0, "tie": 0.5}
LABELS = 500
SIMULATIONS = {
    "judges unbiased": {"bias": 0},
    "judges biased": {},
    "judges very biased": {"bias": 0.6},
    "judges useless": {"skill": 0},
    "100 battles a prompt": {"per_prompt": 100},
    "one system games the judges": {"gaming": 1.5},
}


def judges_of(table: pd.DataFrame) -> list[str]:
    return [column for column in table if column not in ("id", "group", "gold", *SYSTEMS)]


def bradley_terry(sides: np.ndarray, played: np.ndarray, won: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Ratings in logits and the inverse of their information. A slight ridge keeps an unbeaten system's finite."""
    ratings, ridge = np.zeros(sides.shape[1]), 0.05
    for _ in range(15):
        p = expit(sides @ ratings)
        inverse = np.linalg.inv((sides.T * played * p * (1 - p)) @ sides + ridge * np.eye(len(ratings)))
        ratings += inverse @ (sides.T @ (won - played * p) - ridge * ratings)
    return ratings, inverse


def plain(sides: np.ndarray, wins: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Ratings and their sandwich standard errors, in logits."""
    ratings, inverse = bradley_terry(sides, np.ones(len(wins)), wins)
    return ratings, np.linalg.norm((sides * (wins - expit(sides @ ratings))[:, None]) @ inverse, axis=0)


def prediction_powered(
    sides: np.ndarray, golds: np.ndarray, judged: np.ndarray, labelled: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The rectified Bradley-Terry loss, with the judges' weight tuned as in PPI++."""
    p = expit(sides @ plain(sides[labelled], golds[labelled])[0])
    weight = np.clip(np.polyfit((judged - p)[labelled], (golds - p)[labelled], 1)[0], 0, 1)
    share = labelled.mean()
    played = weight * share + (1 - weight) * labelled
    won = weight * share * judged + labelled * (golds - weight * judged)
    ratings, inverse = bradley_terry(sides, played, won)
    return ratings, np.linalg.norm((sides * (won - played * expit(sides @ ratings))[:, None]) @ inverse, axis=0)


class Scores:
    """Each method's figures over many draws."""

    def __init__(self) -> None:
        self.draws: dict[str, list[dict[str, np.ndarray]]] = defaultdict(list)

    def add(self, table: pd.DataFrame, draws: int, labels: int = LABELS, expected: np.ndarray | None = None) -> None:
        names = sorted({*table.system_a, *table.system_b})
        first, second = (pd.Categorical(table[column], names).codes for column in SYSTEMS)
        sides = np.eye(len(names))[first] - np.eye(len(names))[second]
        golds = table.gold.map(WINS).to_numpy()
        votes = np.array([table[judge].map(WINS).fillna(0.5) for judge in judges_of(table)])
        truth = plain(sides, golds if expected is None else expected)[0]
        places = rankdata(-truth)
        best_judge = min((plain(sides, its) for its in votes), key=lambda fit: np.linalg.norm(fit[0] - truth))

        def record(method: str, ratings: np.ndarray, margins: np.ndarray, **more: object) -> None:
            error = ratings - truth
            figures = {"error": error * ELO, "covers": abs(error) <= margins, "width": 2 * margins * ELO}
            self.draws[method].append(figures | {"tau": kendalltau(ratings, truth)[0]} | more)

        rng = np.random.default_rng(len(self.draws["rank"]))
        for _ in range(draws):
            labelled = rng.permutation(len(table)) < labels
            peers = {
                "the votes alone": plain(sides[labelled], golds[labelled]),
                "the best judge alone": best_judge,
                "prediction-powered": prediction_powered(sides, golds, votes.mean(axis=0), labelled),
            }
            for method, (ratings, errors) in peers.items():
                record(method, ratings, 1.96 * errors)
            board = rank(table.assign(gold=table.gold.where(labelled)), systems=SYSTEMS).systems
            found = [board[name] for name in names]
            # An interval that is withheld counts as a miss.
            margins = np.array([x.interval[1] - x.rating if x.interval else np.nan for x in found]) / ELO
            ranks = [bool(x.ranks and x.ranks[0] <= at <= x.ranks[1]) for x, at in zip(found, places, strict=True)]
            ratings = (np.array([x.rating for x in found]) - MEAN_RATING) / ELO
            record("rank", ratings, margins, ranks=ranks, flagged=[x.is_contradicted for x in found])

    def of(self, method: str, figure: str) -> np.ndarray:
        return np.array([draw[figure] for draw in self.draws[method]])

    def error(self, method: str) -> float:
        return float(np.sqrt((self.of(method, "error") ** 2).mean()))

    def show(self, title: str) -> None:
        for method in sorted(self.draws, key=lambda name: name == "rank"):
            covers = self.of(method, "covers")
            ranks = f"{self.of(method, 'ranks').mean():.1%}" if method == "rank" else ""
            print(
                f"| {title} | {method} | {self.error(method):.1f} | "
                f"{self.error(method) / self.error('the votes alone'):.2f} | {self.of(method, 'tau').mean():.3f} | "
                f"{np.nanmean(self.of(method, 'width')):.0f} | {covers.mean():.1%} | {covers.mean(axis=0).min():.0%} | "
                f"{ranks} |",
                flush=True,
            )


def battles_of(ratings: pd.DataFrame) -> pd.DataFrame:
    """Every two systems' answers to each prompt as a battle, which the higher rating wins."""
    voters = [column for column in ratings if column not in ("id", "group", "system", "criterion")]
    by_system = {name: own.set_index("group")[voters] for name, own in ratings.groupby("system")}
    parts = []
    for first, second in combinations(by_system, 2):
        signs = np.sign(by_system[first] - by_system[second]).dropna(subset="gold")
        votes = signs.apply(lambda column: column.map({1: "a", -1: "b", 0: "tie"}))
        parts.append(votes.reset_index().assign(system_a=first, system_b=second))
    return pd.concat(parts, ignore_index=True).reset_index(names="id")


def simulated(
    seed: int,
    systems: int = 20,
    battles: int = 5000,
    bias: float = 0.2,
    gaming: float = 0,
    skill: float = 1,
    per_prompt: int = 1,
) -> tuple[pd.DataFrame, np.ndarray]:
    """Battles with three judges, and each one's expected human vote. Any system that is `gaming` is the first."""
    rng = np.random.default_rng(seed)
    strengths, favours = rng.normal(0, 0.8, systems), rng.normal(0, bias, systems)
    favours[0] += gaming
    first = rng.integers(systems, size=battles)
    second = (first + rng.integers(1, systems, battles)) % systems
    prompts = np.arange(battles) // per_prompt
    answer_of = np.unique([prompts * systems + first, prompts * systems + second], return_inverse=True)[1]

    def of_answers(spread: float) -> np.ndarray:
        return np.subtract(*rng.normal(0, spread, 2 * battles)[answer_of.reshape(2, -1)])

    def votes(lead: np.ndarray, noise: float) -> np.ndarray:
        seen = lead + rng.normal(0, noise, battles)
        return np.select([seen > 0.6, seen < -0.6], ["a", "b"], "tie")

    gaps = strengths[first] - strengths[second]
    leads = gaps + of_answers(1)
    judged = skill * leads + favours[first] - favours[second] + of_answers(0.7)
    names = np.array([f"s{number:03}" for number in range(systems)])
    table = {"id": range(battles), "group": prompts, "system_a": names[first], "system_b": names[second]}
    seats = {"good": votes(judged, 0.7), "fair": votes(judged + 0.3, 1.2), "swayed": votes(judged + 1.5, 2)}
    expected = norm.cdf((gaps + np.array([[-0.6], [0.6]])) / np.sqrt(3)).mean(axis=0)
    return pd.DataFrame(table | {"gold": votes(leads, 1)} | seats), expected


def recordings(data: Path) -> Iterator[tuple[str, list[pd.DataFrame]]]:
    for path in sorted(data.glob("criteria/*.csv")):
        yield path.stem, [battles_of(own) for _, own in pd.read_csv(path).groupby("criterion")]


def speed() -> None:
    table, _ = simulated(0, systems=100, battles=200_000)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "battles.csv"
        for labels in (2000, 100_000):
            is_labelled = np.random.default_rng(0).permutation(len(table)) < labels
            table.assign(gold=table.gold.where(is_labelled)).to_csv(path, index=False)
            times = []
            for run in 2 * [lambda: aggregate(path, seats=judges_of(table)), lambda: rank(path, systems=SYSTEMS)]:
                start = time.process_time()
                run()
                times.append(time.process_time() - start)
            aggregating, ranking = min(times[::2]), min(times[1::2])
            print(
                f"100 systems, 200,000 battles, {labels:,} labels: rank {ranking:.1f} s, "
                f"aggregate {aggregating:.1f} s, ratio {ranking / aggregating:.2f}"
            )


def main(data: Path, parts: list[str]) -> None:
    print("| Battles | Method | Error | Against the votes | τ | Width | Coverage | Worst system | Of ranks |")
    print("|---" * 9 + "|")
    if "arena" in parts:
        scores = Scores()
        scores.add(pd.read_csv(data / "battles/arena.csv"), draws=100)
        scores.show("arena")
    for name, tables in recordings(data) if "criteria" in parts else ():
        scores = Scores()
        for table in tables:
            scores.add(table, draws=6)
        scores.show(name)
    remarks = []
    for name, settings in SIMULATIONS.items() if "simulations" in parts else ():
        for labels in (100, LABELS):
            scores = Scores()
            for seed in range(40):
                table, expected = simulated(seed, **settings)
                scores.add(table, 1, labels, expected)
            scores.show(f"{name}, {labels} labels")
            if "gaming" in settings:
                covered, flagged = (scores.of("rank", figure)[:, 0].mean() for figure in ("covers", "flagged"))
                remarks.append(
                    f"With {labels} labels, that system is covered in {covered:.0%}, flagged in {flagged:.0%}"
                )
    print("", *remarks, sep="\n")
    if "speed" in parts:
        speed()


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:] or ["arena", "criteria", "simulations", "speed"])
