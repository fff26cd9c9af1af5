"""Whether intervals and `max_error` hold under the usual designs: python -m benchmarks.designs DATA [DRAWS] [NAME ...]

Each draw makes a new table of prompts with three seats' votes, hides most of its golds, sorts it, and grades it. The
truth is the rate over all such prompts. Prompts are simulated, or drawn with replacement from a recording.
"""

import sys
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtr

from council import make_aggregator
from council.calibration.fitted_rule import DecisionPolicy
from council.files.loading import Reading, load
from council.grading.cross_fitting import CrossFit, grade
from council.labels.design import SampleDesign
from council.measurement.quantity import Quantity
from council.measurement.rates import measured
from council.protocols.rows import Rows
from council.protocols.trace import Trace

SEATS = ("a", "b", "c")
TOPICS = 4
WORDS = {True: "pass", False: "fail"}
# For each recording: its file, the class that counts, and three of its judges, from good to poor.
RECORDINGS = {
    "triviaqa": ("systems/triviaqa.csv", "1", ["GPT-4", "Llama-13B", "Gemma-2B"]),
    "summeval": ("systems/summeval_rare.csv", "1", ["gpt-4o", "gemini_flash", "mistral-v03"]),
    "agents": ("systems/agents.csv", "good", ["GPT-5.2", "DeepSeek-V3.2", "Llama-3.3-70B-Instruct"]),
}


@dataclass(frozen=True)
class Shape:
    """So many `systems` answer `prompts` from a `source`. If they are `unequal`, later ones answer fewer of them.

    `max_error` is about the lowest at which so many labels let some rows be answered. The rate is measured
    on verdicts that were made under it only if the table `abstains`.
    """

    source: str
    systems: int
    prompts: int
    max_error: float
    unequal: bool = False
    repeats: int = 1
    labels: int = 150
    abstains: bool = False


#: How the labels are drawn: at random, the same number for each system, whole prompts, from the last system alone, or
#: the first rows of a file that is sorted by topic.
PLANS = ("random", "equal", "prompts", "one system", "first rows")
CELLS = {
    Shape("simulated", 1, 1000, 0.18): ("random", "first rows"),
    Shape("simulated", 1, 200, 0.18, repeats=5): ("random",),
    Shape("simulated", 2, 650, 0.2, unequal=True): ("random", "equal", "prompts", "one system"),
    Shape("simulated", 4, 400, 0.15, labels=600): ("random", "prompts"),
    Shape("simulated", 10, 50, 0.3): ("random", "equal", "prompts"),
    Shape("simulated, rare", 10, 100, 0.15): ("random", "prompts"),
    Shape("simulated", 20, 30, 0.35): ("random", "equal"),
    Shape("simulated", 20, 100, 0.22, unequal=True): ("random", "equal"),
    Shape("triviaqa", 9, 50, 0.2): ("random", "equal", "prompts"),
    Shape("triviaqa", 2, 400, 0.1, unequal=True): ("random", "equal", "one system"),
    Shape("triviaqa", 3, 100, 0.12, repeats=3): ("random",),
    Shape("summeval", 16, 60, 0.15): ("random", "equal", "prompts"),
    Shape("agents", 1, 200, 0.3): ("random", "prompts", "first rows"),
    Shape("simulated, abstaining", 1, 1000, 0.18, abstains=True): ("random",),
}


class Outcome(NamedTuple):
    """In one draw: whether each interval missed, which is NaN if it was withheld, and how `max_error` did."""

    whole: float
    systems: float
    differences: float
    over_max_error: bool
    answered: float


def simulated(shape: Shape, rng: np.random.Generator) -> tuple[pd.DataFrame, pd.Series]:
    """Every system's answers, and each one's true rate. The seats favour the first system, and the first topic."""
    skills = np.linspace(0, 0.6, shape.systems) - (1.8 if "rare" in shape.source else 0)
    system = np.repeat(np.arange(shape.systems), shape.prompts)
    prompt = np.tile(np.arange(shape.prompts), shape.systems)
    topic = rng.integers(TOPICS, size=shape.prompts)[prompt]
    # Most of an answer's quality is its prompt's, and so is half of the error that the seats share.
    quality = skills[system] + 0.8 * rng.normal(size=shape.prompts)[prompt] + 0.6 * rng.normal(size=len(system))
    error = 0.3 * (rng.normal(size=shape.prompts)[prompt] + rng.normal(size=len(system)))
    seen = quality + error + 0.6 * (system == 0) * (shape.systems > 1) + 0.5 * (topic == 0)
    votes = {seat: seen + 0.5 * rng.normal(size=len(seen)) > 0 for seat in SEATS}
    table = pd.DataFrame({"prompt_id": prompt, "system": system, "topic": topic, "gold": quality > 0, **votes})
    return table, pd.Series(ndtr(skills))


@cache
def recording(data: Path, source: str) -> pd.DataFrame:
    file, counts, judges = RECORDINGS[source]
    given = pd.read_csv(data / file, dtype=str).dropna(subset=judges)
    numbers = {name: pd.factorize(given[name])[0] if name in given else 0 for name in ("group", "system", "topic")}
    votes = {seat: given[judge] == counts for seat, judge in zip(SEATS, judges, strict=True)}
    return pd.DataFrame({**numbers, "gold": given["gold"] == counts, **votes})


def resampled(shape: Shape, rng: np.random.Generator, data: Path) -> tuple[pd.DataFrame, pd.Series]:
    whole = population(shape, data)
    drawn = pd.DataFrame({"group": rng.choice(whole["group"].unique(), shape.prompts)}).rename_axis("prompt_id")
    return drawn.reset_index().merge(whole).drop(columns="group"), whole.groupby("system")["gold"].mean()


@cache
def population(shape: Shape, data: Path) -> pd.DataFrame:
    if shape.source in RECORDINGS:
        return recording(data, shape.source).query(f"system < {shape.systems}")
    return simulated(replace(shape, prompts=40_000 // shape.systems), np.random.default_rng(0))[0]


def labelled(table: pd.DataFrame, labels: int, plan: str, rng: np.random.Generator) -> pd.Series:
    dice = pd.Series(rng.random(len(table)))
    system = table["system"]
    if plan == "equal":
        return dice.groupby(system).rank() <= labels / system.nunique()
    if plan == "prompts":
        prompts = table["prompt_id"].unique()
        return table["prompt_id"].isin(rng.permutation(prompts)[: labels * len(prompts) // len(table)])
    if plan == "one system":
        return dice.where(system == system.max()).rank() <= labels
    if plan == "first rows":
        return table["topic"].rank(method="first") <= labels
    return dice.rank() <= labels


def one_draw(shape: Shape, plan: str, rng: np.random.Generator, data: Path) -> Outcome:
    table, truths = resampled(shape, rng, data) if shape.source in RECORDINGS else simulated(shape, rng)
    shares = np.linspace(1, 0.4 if shape.unequal else 1, shape.systems)
    table = table[table["prompt_id"] < shape.prompts * shares[table["system"]]].reset_index(drop=True)
    table = table.assign(id=table.index, has_a_gold=labelled(table, shape.labels, plan, rng))
    table = table.iloc[np.repeat(table.index, shape.repeats)].sort_values(["topic", *SEATS], ignore_index=True)
    words = table[["gold", *SEATS]].replace(WORDS)
    shown = table.assign(**words).assign(gold=words["gold"].where(table["has_a_gold"])).drop(columns="has_a_gold")

    rows = load(shown, Reading.of(SEATS)).rows
    policy = DecisionPolicy(make_aggregator("auto"), rows.task, max_error=shape.max_error)
    graded = grade(rows, policy if shape.abstains else replace(policy, max_error=None))
    result = measured(graded, Quantity.asked(graded, "pass", None), "system", None)
    truth_of = {str(system): truth for system, truth in truths.items()}
    spoken_for = table[~SampleDesign.of(rows).unrepresented]
    new = population(shape, data)
    new = new[new["system"].isin(spoken_for["system"]) & new["topic"].isin(spoken_for["topic"])]
    error, answered = on_new_rows(CrossFit(rows, policy, None), rows, new.assign(weight=shares[new["system"]]))
    return Outcome(
        whole=missed([(result.interval, np.average(truths, weights=shares))]),
        systems=missed([(rate.interval, truth_of[name]) for name, rate in result.groups.items()]),
        differences=missed([(x.interval, truth_of[x.first] - truth_of[x.second]) for x in result.differences]),
        over_max_error=error > shape.max_error,
        answered=answered,
    )


def on_new_rows(cross_fit: CrossFit, rows: Rows, new: pd.DataFrame) -> tuple[float, float]:
    """The error among the rows that the fit on all the labels would answer, and their share."""
    wrong = answered = 0.0
    for votes, alike in new.groupby(list(SEATS)):
        trace = Trace.from_votes(rows.task.candidates, [dict(zip(SEATS, map(WORDS.get, votes), strict=True))])
        (ruling,) = cross_fit.on_all.rulings([trace], [], [])
        if not ruling.abstained:
            answered += alike["weight"].sum()
            wrong += alike["weight"][alike["gold"].map(WORDS) != ruling.answer].sum()
    return wrong / (answered or 1), answered / new["weight"].sum()


def missed(intervals: list[tuple[tuple[float, float] | None, float]]) -> float:
    given = [not interval[0] <= truth <= interval[1] for interval, truth in intervals if interval]
    return float(np.mean(given)) if given else np.nan


def outcomes(shape: Shape, plan: str, draws: int, data: Path = Path()) -> pd.DataFrame:
    seed = [list(CELLS).index(shape), PLANS.index(plan)]
    return pd.DataFrame([one_draw(shape, plan, np.random.default_rng([*seed, draw]), data) for draw in range(draws)])


def lines(data: Path, draws: int, names: list[str]) -> Iterator[str]:
    for shape, plans in CELLS.items():
        for plan in plans:
            title = f"{shape.source} {shape.systems}x{shape.prompts} {plan}"
            if not names or any(name in title for name in names):
                found = outcomes(shape, plan, draws, data)
                figures = {**found.mean(), "withheld": found["whole"].isna().mean()}
                yield f"{title}: " + ", ".join(f"{name} {share:.1%}" for name, share in figures.items())


if __name__ == "__main__":
    for line in lines(Path(sys.argv[1]), int(sys.argv[2]) if len(sys.argv) > 2 else 300, sys.argv[3:]):
        print(line, flush=True)
