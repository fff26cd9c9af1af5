"""Whether `measure`'s interval holds under the usual designs, by simulation: python -m benchmarks.designs [DRAWS]

Each draw makes a new table of prompts. The truth is the rate over all such prompts, for this mix of systems.
The judges' posteriors are simulated too, and are too kind to the first system.
"""

import sys
from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd
from scipy.special import expit, ndtr

from council import measure

#: How the labels are drawn: at random, the same number for each system, whole prompts, or from the last system alone.
PLANS = ("random", "equal", "prompts", "one system")
LABELS = 150


@dataclass(frozen=True)
class Shape:
    """So many `systems` answer `prompts`. If they are `unequal`, all but the first answer only some of them."""

    systems: int
    prompts: int
    unequal: bool = False
    repeats: int = 1
    rare: bool = False


SHAPES = (
    Shape(1, 1000),
    Shape(1, 200, repeats=5),
    Shape(2, 500),
    Shape(2, 650, unequal=True),
    Shape(10, 50),
    Shape(10, 100, rare=True),
    Shape(20, 30),
    Shape(20, 100, unequal=True),
)


def simulated_table(shape: Shape, plan: str, rng: np.random.Generator) -> tuple[pd.DataFrame, float]:
    """A verdict table, sorted by its verdicts, and the true rate of `pass`."""
    sizes = np.linspace(1, 0.4 if shape.unequal else 1, shape.systems) * shape.prompts
    system = np.repeat(np.arange(shape.systems), sizes.astype(int))
    prompt = np.concatenate([np.arange(int(size)) for size in sizes])
    skill = np.linspace(0, 0.6, shape.systems)[system] - (1.8 if shape.rare else 0)
    # Most of an answer's quality is its prompt's, and so is half of the judges' error.
    quality = skill + 0.8 * rng.normal(size=shape.prompts)[prompt] + 0.6 * rng.normal(size=len(system))
    error = 0.4 * (rng.normal(size=shape.prompts)[prompt] + rng.normal(size=len(system)))
    chance = expit(3 * (quality + error + 0.7 * (system == 0)))
    table = pd.DataFrame({"prompt_id": prompt, "system": system, "gold": np.where(quality > 0, "pass", "fail")})
    table.insert(0, "id", table.index)
    table = table.assign(verdict=np.where(chance > 0.5, "pass", "fail"), confidence=0.5, calibrated=True)
    table = table.assign(p_pass=chance, p_fail=1 - chance).iloc[np.repeat(table.index, shape.repeats)]
    table = table.assign(gold=table["gold"].where(_labelled(table, plan, rng)))
    return table.sort_values("p_pass").reset_index(drop=True), float(ndtr(skill).mean())


def _labelled(table: pd.DataFrame, plan: str, rng: np.random.Generator) -> np.ndarray:
    dice = pd.Series(rng.random(len(table)))
    system = table["system"].to_numpy()
    if plan == "equal":
        return (dice.groupby(system).rank() <= LABELS / len(set(system))).to_numpy()
    if plan == "prompts":
        prompts = table["prompt_id"].unique()
        return table["prompt_id"].isin(rng.permutation(prompts)[: LABELS * len(prompts) // len(table)]).to_numpy()
    if plan == "one system":
        return (dice.where(system == system.max()).rank() <= LABELS).to_numpy()
    return (dice.rank() <= LABELS).to_numpy()


def outcomes(shape: Shape, plan: str, draws: int) -> tuple[float, float]:
    """The share of draws whose interval missed the truth, and the share in which it was withheld."""
    missed = withheld = 0
    for draw in range(draws):
        table, truth = simulated_table(shape, plan, np.random.default_rng([SHAPES.index(shape), draw]))
        interval = measure(table, of="pass").interval
        withheld += interval is None
        missed += interval is not None and not interval[0] <= truth <= interval[1]
    return missed / draws, withheld / draws


if __name__ == "__main__":
    for shape, plan in product(SHAPES, PLANS):
        if shape.systems > 1 or plan in ("random", "prompts"):
            missed, withheld = outcomes(shape, plan, int(sys.argv[1]) if len(sys.argv) > 1 else 300)
            print(f"{shape}, {plan}: missed {missed:.1%}, withheld {withheld:.1%}", flush=True)
