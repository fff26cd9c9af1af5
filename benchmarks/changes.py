"""False passes and power of the gate between two runs: python benchmarks/changes.py [DATA] [DRAWS]

Without DATA it is a simulation. With it, two systems of one recording stand for the old run and the new, and the
judges' guess is the mean of their votes. Beside the gate is one that sets the ends of two separate intervals against
each other, with as many labels, drawn from all the rows. No table is read in a draw, so no label is ever doubted.
"""

import csv
import sys
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from council.labels.design import SampleDesign
from council.measurement.paired_means import estimate_change
from council.measurement.quantity import Quantity
from council.measurement.rates import MeasuredValues

MARGIN = 0.03
RATE = Quantity({"pass": 1}, ["pass"], [])
SCORE = Quantity({}, [], [], (1, 5))
RECORDED_LABELS = 60


class Runs(NamedTuple):
    """The old run's and the new run's `golds` and judges' `guesses`, a pair at a time."""

    golds: np.ndarray
    guesses: np.ndarray
    is_changed: np.ndarray
    prompts: np.ndarray


@dataclass(frozen=True)
class World:
    """Simulated runs, on fresh prompts in each draw. A share of the answers is `changed`."""

    prompts: int = 1000
    changed: float = 0.2
    #: In the pass rate on all such prompts.
    change: float = -MARGIN
    #: Beyond that, the share of the changed answers that get better, and that get worse.
    churn: float = 0.05
    labels: int = 100
    #: How many answers to a prompt change together, and go the same way.
    answers: int = 1
    #: Whether the judges pass the new answers that got worse.
    is_gamed: bool = False
    #: The share of the old run's rows that have a label already.
    labelled: float = 0

    def runs(self, random: np.random.Generator) -> Runs:
        is_changed = random.random(self.prompts) < self.changed
        lot = random.random(self.prompts)
        fell = is_changed & (lot < self.churn - self.change / self.changed)
        rose = is_changed & (lot > 1 - self.churn)
        old = fell | (~rose & (random.random(self.prompts) < 0.8))
        new = rose | (old & ~fell)
        prompts = np.repeat(np.arange(self.prompts), self.answers)
        seems = np.array([old, new | (fell & self.is_gamed)])[:, prompts]
        noise = random.normal(size=self.prompts)[prompts] + random.normal(size=seems.shape)
        guesses = 1 / (1 + np.exp(-2.4 * (1.2 * (2 * seems - 1) + 0.7 * noise) - 1.2))
        return Runs(np.array([old, new], float)[:, prompts], guesses, is_changed[prompts], prompts)


WORLDS = {
    "a fifth changed": World(),
    "judges gamed": World(is_gamed=True),
    "20 labels, gamed": World(labels=20, is_gamed=True),
    "200 labels": World(labels=200),
    "a twentieth changed, gamed": World(changed=0.05, is_gamed=True),
    "all changed, 400 labels": World(changed=1, churn=0.03, labels=400),
    "4 answers a prompt, gamed": World(prompts=250, answers=4, is_gamed=True),
    "8 answers to each of 100 prompts, gamed": World(prompts=100, answers=8, churn=0, is_gamed=True),
    "a tenth of the old run labelled, gamed": World(labelled=0.1, is_gamed=True),
    "the old run all labelled, gamed": World(labelled=1, is_gamed=True),
}


def values_of(runs: Runs, side: int, is_labelled: np.ndarray) -> MeasuredValues:
    rows = np.arange(len(is_labelled))
    design = SampleDesign(is_labelled, rows, runs.prompts, runs.prompts, None, [])
    golds = np.where(is_labelled, runs.golds[side], np.nan)
    return MeasuredValues(
        design, runs.guesses[side], np.ones(len(rows)), golds, is_labelled, runs.guesses[side].round()
    )


def intervals(runs: Runs, quantity: Quantity, labels: int, random: np.random.Generator, had: float = 0) -> list[float]:
    """The ends of the change's interval, and those from two separate ones. The old run `had` a share labelled."""
    rows = len(runs.prompts)
    before = np.array([random.random(rows) < had, np.zeros(rows, bool)])
    is_labelled = before.copy()
    wanted = [(side, row) for row in random.permutation(np.flatnonzero(runs.is_changed)) for side in (0, 1)]
    for place in [place for place in wanted if not before[place]][:labels]:
        is_labelled[place] = True
    old, new = (values_of(runs, side, is_labelled[side]) for side in (0, 1))
    change = estimate_change(old, new, runs.is_changed, quantity).cut()

    ends = []
    for side, count in enumerate([0, labels] if had else [labels // 2] * 2):
        mean = values_of(runs, side, before[side] | (random.permutation(rows) < count)).mean(quantity)
        ends.append(mean.interval() if mean else (0, 1))
    return [*(change.interval or (-change.most, change.most)), ends[1][0] - ends[0][1], ends[1][1] - ends[0][0]]


def simulated(world: World, draws: int) -> np.ndarray:
    """For each draw, its `intervals`, and then the change on its own prompts."""
    found = []
    for draw in range(draws):
        random = np.random.default_rng([2026, draw])
        runs = world.runs(random)
        found.append([*intervals(runs, RATE, world.labels, random, world.labelled), np.diff(runs.golds, axis=0).mean()])
    return np.array(found)


def summary(at_the_margin: np.ndarray, with_no_change: np.ndarray) -> str:
    low, high, low_apart, high_apart = at_the_margin.T
    passes = np.mean(with_no_change >= -MARGIN, axis=0)
    return (
        f"false passes {np.mean(low > -MARGIN + 1e-9):.1%} (separate {np.mean(low_apart > -MARGIN + 1e-9):.1%}); "
        f"power {passes[0]:.1%} (separate {passes[2]:.1%}); "
        f"coverage {np.mean((low <= -MARGIN + 1e-9) & (high >= -MARGIN - 1e-9)):.1%}; "
        f"width {np.median(high - low):.3f} (separate {np.median(high_apart - low_apart):.3f})"
    )


def recordings(data: Path) -> Iterator[tuple[str, Quantity, list[list[dict[str, tuple[float, float]]]]]]:
    """For each file: for each criterion and system, each prompt's gold and guess, from 0 to 1."""
    for name in (
        "systems/triviaqa",
        "systems/summeval_rare",
        "criteria/summeval",
        "criteria/hanna",
        "criteria/mentalalign",
    ):
        quantity = SCORE if name.startswith("criteria") else RATE
        lowest = quantity.shown(0)
        found: dict[str, dict[str, dict[str, tuple[float, float]]]] = defaultdict(lambda: defaultdict(dict))
        with (data / f"{name}.csv").open() as file:
            for row in csv.DictReader(file):
                criterion, system, prompt, gold, _ = (
                    row.pop(x, "") for x in ("criterion", "system", "group", "gold", "id")
                )
                if gold and (votes := [float(vote) for vote in row.values() if vote]):
                    gold_and_guess = (np.array([float(gold), np.mean(votes)]) - lowest) / quantity.span
                    found[criterion][system][prompt] = tuple(gold_and_guess)
        yield name, quantity, [list(systems.values()) for systems in found.values()]


def recorded(
    criteria: list[list[dict[str, tuple[float, float]]]], quantity: Quantity, changed: float, draws: int
) -> np.ndarray:
    """For each draw, its `intervals` less the change by all the golds. A share of the answers is another system's."""
    found = []
    for draw in range(draws):
        random = np.random.default_rng([2026, draw])
        systems = criteria[random.integers(len(criteria))]
        old, other = (systems[place] for place in random.choice(len(systems), 2, replace=False))
        prompts = sorted(old.keys() & other.keys())
        is_changed = random.random(len(prompts)) < changed
        pairs = np.array(
            [[old[x], (other if differs else old)[x]] for x, differs in zip(prompts, is_changed, strict=True)]
        )
        golds, guesses = pairs.T
        runs = Runs(golds, guesses, is_changed, np.arange(len(prompts)))
        found.append(np.array(intervals(runs, quantity, RECORDED_LABELS, random)) - np.mean(golds[1] - golds[0]))
    return np.array(found)


if __name__ == "__main__":
    arguments = sys.argv[1:]
    draws = int(arguments.pop()) if arguments and arguments[-1].isdigit() else 1000
    for name, world in () if arguments else WORLDS.items():
        errors, unchanged = simulated(world, draws), simulated(replace(world, change=0), draws)
        on_its_own = np.mean(errors[:, 0] > errors[:, 4] + 1e-9)
        print(
            f"{name}: {summary(errors[:, :4], unchanged)}; false passes on its own prompts {on_its_own:.1%}", flush=True
        )
    for name, quantity, criteria in recordings(Path(arguments[0])) if arguments else ():
        for changed in (0.25, 1):
            # The margin is put at the true change for false passes, and 0.03 of the range below it for power.
            errors = recorded(criteria, quantity, changed, draws)
            print(f"{name}, {changed:.0%} changed: {summary(errors - MARGIN, errors)}", flush=True)
