"""Simulated battles between systems."""

import numpy as np
from scipy.special import expit

SYSTEMS = ("system_a", "system_b")
STRENGTHS = {"large": 1.2, "medium": 0.2, "small": -0.2, "tiny": -1.2}
JUDGES = ("gpt", "claude", "llama")


def battles(count, labels, seed=0, strengths=STRENGTHS, favours=None, repeats=1):
    """People vote by the Bradley-Terry model, with ties. A judge copies them on 70%, and else by its own ratings.

    Those are the `strengths` plus any `favours`. Each battle stands `repeats` times in its group.
    """
    rng = np.random.default_rng(seed)
    names = list(strengths)
    true = np.array(list(strengths.values()))
    favoured = true + [(favours or {}).get(name, 0) for name in names]
    first = rng.integers(len(names), size=count)
    second = (first + rng.integers(1, len(names), count)) % len(names)

    def votes(ratings):
        chance, draw = expit(ratings[first] - ratings[second]), rng.random(count)
        return np.select([abs(draw - chance) < chance * (1 - chance) / 2, draw < chance], ["tie", "a"], "b")

    gold = votes(true)
    said = {"gold": gold} | {seat: np.where(rng.random(count) < 0.7, gold, votes(favoured)) for seat in JUDGES}
    is_labelled = rng.permutation(count * repeats) < labels
    rows = []
    for number, has_a_gold in enumerate(is_labelled):
        at = number // repeats
        row = {"id": f"r{number}", "group": f"q{at}", "system_a": names[first[at]], "system_b": names[second[at]]}
        rows.append(row | {name: str(its[at]) for name, its in said.items()} | ({} if has_a_gold else {"gold": None}))
    return rows
