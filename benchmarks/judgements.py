"""Scales, pairs, costs and base rates: python benchmarks/judgements.py DATA [scales | pairs | ties | stakes]"""

import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from council import Trace, aggregate, compare, make_aggregator, read_traces
from council.protocols.tasks.pair import Pair
from council.protocols.trace import as_task
from council.studies.results import ArmResult

LABELS = 25
DRAWS = 30
LEVELS = range(1, 6)
COST = 20


def scores(traces: Sequence[Trace], arm: str = "auto", labels: int = LABELS) -> ArmResult:
    return compare(traces, labels=labels, draws=DRAWS, arms=[arm])[arm]


def as_classes(traces: Sequence[Trace]) -> list[Trace]:
    """Levels are then unrelated, and each order of a pair is a seat of its own."""
    return [trace.model_copy(update={"kind": None}) for trace in traces]


def simulated_ratings(shift: float, reversed_seats: int = 0) -> pd.DataFrame:
    """Three seats that err partly together, by about half a level. They are `shift` levels above the gold."""
    rng = np.random.default_rng(1)
    quality = rng.uniform(0.5, 5.5, 1500)
    seen = quality[:, None] + shift + rng.normal(0, 0.35, (1500, 1)) + rng.normal(0, 0.4, (1500, 3))
    ratings = np.clip(seen.round(), 1, 5).astype(int)
    ratings[:, :reversed_seats] = 6 - ratings[:, :reversed_seats]
    return pd.DataFrame(ratings, columns=list("abc")).assign(gold=quality.round().astype(int))


def rating_sets(data: Path) -> Iterator[tuple[str, pd.DataFrame]]:
    for path in sorted(data.glob("ratings/*.csv")):
        yield path.stem, pd.read_csv(path)
    coherence = pd.read_csv(data / "ratings/summeval_coherence.csv")
    yield "coherence, with gpt-4o as the gold", coherence.drop(columns="gold").rename(columns={"gpt-4o": "gold"})
    yield "simulated, true to the scale", simulated_ratings(0)
    yield "simulated, a level too lenient", simulated_ratings(1)
    yield "simulated, two of three reversed", simulated_ratings(0, reversed_seats=2)


class Unordered:
    """`auto` as it is on unrelated classes, scored on the scale."""

    name = "classes"

    def fit(self, traces: Sequence[Trace], golds: Sequence[str]) -> None:
        self._rule = make_aggregator("auto").fit(as_classes(traces), golds)

    def posteriors(self, traces: Sequence[Trace]) -> list[dict[str, float]]:
        return self._rule.posteriors(as_classes(traces))


def scales(data: Path) -> None:
    for name, table in rating_sets(data):
        traces = read_traces(table, scale=LEVELS)
        ours, classes, base = compare(traces, labels=LABELS, draws=DRAWS, arms=["auto", Unordered(), "base-rate"]).arms
        print(
            f"{name}: RPS {ours.rps:.4f}, {ours.rps / classes.rps:.3f} of that on classes; "
            f"Brier {ours.brier:.3f}, on classes {classes.brier:.3f}, base rate {base.brier:.3f}; ECE {ours.ece:.3f}"
        )


def pairs(data: Path) -> None:
    for path in sorted(data.glob("pairs/*.csv")):
        traces = read_traces(path)
        one_order = as_classes([x.keeping(m for m in x.moves if ":swapped" not in m.seat) for x in traces])
        for labels in (LABELS, 100):
            ways = {"as pairs": traces, "as separate seats": as_classes(traces), "one order": one_order}
            found = {name: scores(given, labels=labels) for name, given in ways.items()}
            cells = [f"{name} {arm.accuracy:.3f} {arm.brier:.3f}" for name, arm in found.items()]
            print(f"{path.stem}, {labels} labels, accuracy and Brier: {'; '.join(cells)}")


def simulated_pairs(ties: float, said: float, right: Sequence[float], by_position: float) -> list[Trace]:
    """A share `ties` of the golds are ties. A seat says so of a share `said` of them, and of a third as many others.

    Otherwise each has its chance to be `right`. A share `by_position` of all votes go to the item shown first.
    """
    rng = np.random.default_rng(3)
    gold = rng.choice(3, 1000, p=[(1 - ties) / 2, (1 - ties) / 2, ties])
    better = np.where(gold < 2, gold, rng.integers(2, size=1000))
    table = {"gold": gold}
    for seat, chance in enumerate(right):
        view = np.where(rng.random(1000) < chance, better, 1 - better)
        view[rng.random(1000) < np.where(gold == 2, said, said / 3)] = 2
        for first, name in enumerate([f"s{seat}", f"s{seat}:swapped"]):
            table[name] = np.where(rng.random(1000) < by_position, first, view)
    return read_traces(pd.DataFrame(table).map(["a", "b", "tie"].__getitem__))


def sets_with_ties(data: Path) -> Iterator[tuple[str, list[Trace]]]:
    battles = pd.read_csv(data / "battles/arena.csv").drop(columns=["system_a", "system_b"]).tail(2000)
    for name, table in {"Arena": battles, "Arena without GPT-4": battles.drop(columns="gpt-4-0125-preview")}.items():
        yield name, [as_task(trace, Pair(("a", "b", "tie"))) for trace in read_traces(table)]
    councils = {"weak": ([0.62] * 4, 0.4), "strong": ([0.85] * 3, 0.1), "uneven": ([0.95, 0.6, 0.55, 0.5], 0.2)}
    for name, (right, by_position) in councils.items():
        for share, said in ((0, 0.3), (0.05, 0.75), (0.35, 0.1), (0.35, 0.75)):
            yield f"{name} seats, {share:.0%} ties, {said:.0%} said", simulated_pairs(share, said, right, by_position)


def ties(data: Path) -> None:
    for name, traces in sets_with_ties(data):
        cells = []
        for labels in (LABELS, 100):
            ours, classes = (scores(given, labels=labels).brier for given in (traces, as_classes(traces)))
            cells.append(f"{labels} labels {ours:.3f}, {ours / classes:.3f} of that on classes")
        print(f"{name}, Brier: {'; '.join(cells)}")


def stakes(data: Path) -> None:
    """The rare class is 1. Each line is scored on the rows that were not labelled."""
    table = pd.read_csv(data / "systems/summeval_rare.csv", dtype=str)
    is_rare = (table["gold"] == "1").to_numpy()
    base_rate = {1: is_rare.mean()}
    arms = {
        "100 random labels": (False, {}),
        "the same, with costs": (False, {"costs": {1: COST}}),
        "25 labels of each class": (True, {}),
        "the same, with the base rate": (True, {"base_rate": base_rate}),
        "the same, with both": (True, {"base_rate": base_rate, "costs": {1: COST}}),
    }
    for name, (is_balanced, settings) in arms.items():
        rows = []
        for draw in range(DRAWS):
            drawn = table.groupby("gold").sample(25, random_state=draw) if is_balanced else None
            labelled = table.index.isin((table.sample(100, random_state=draw) if drawn is None else drawn).index)
            verdicts = aggregate(table.assign(gold=table["gold"].where(labelled)), **settings).to_frame()[~labelled]
            truth = is_rare[~labelled]
            # Taking the labels out has made the rare class rarer, which the weights undo.
            weights = np.where(truth, is_rare.mean() / truth.mean(), (1 - is_rare.mean()) / (1 - truth.mean()))
            chance = verdicts["p_1"].to_numpy()
            flagged = (verdicts["verdict"] == "1").to_numpy()
            each = [COST * (truth & ~flagged) + (flagged & ~truth), chance, 2 * (chance - truth) ** 2]
            calibrated = verdicts["calibrated"].mean()
            rows.append([*np.average(each, axis=1, weights=weights), flagged[truth].mean(), calibrated])
        cost, chance, brier, caught, calibrated = np.mean(rows, axis=0)
        print(
            f"{name}: cost {cost:.3f} a row; {caught:.0%} of the rare class caught; its mean probability {chance:.3f} "
            f"(truly {is_rare.mean():.3f}); Brier {brier:.3f}; {calibrated:.0%} marked calibrated"
        )


if __name__ == "__main__":
    for part in (scales, pairs, ties, stakes):
        if part.__name__ in (sys.argv[2:] or [part.__name__]):
            part(Path(sys.argv[1]))
