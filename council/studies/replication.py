"""Whether each finding of the BDA paper appears in the simulation."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from statistics import fmean
from typing import Any

import numpy as np

from council.adversaries.impact import Impact, impact
from council.base.errors import InputError
from council.base.flags import numbers
from council.base.frozen import Frozen
from council.base.progress import progress_bar
from council.display.result import Record, Result
from council.protocols.trace import Trace
from council.studies.ablations import permuted
from council.studies.arms import Predictor, make_arms
from council.studies.simulator import Simulator
from council.studies.splits import Split

LABELS = 25
SHARED = "bda-shared"
PER_AGENT = "bda-per-agent"
CONFUSION = "bda-confusion"
ARMS = ("plurality", "ds-em", SHARED, PER_AGENT, CONFUSION)
# A difference in accuracy that counts as a real one.
MARGIN = 0.05

_TWO = {"k": 2}
#: Each scenario's number of candidates, and its adversary.
_SCENARIOS: dict[str, tuple[int, dict[str, Any] | None]] = {
    "clean": (2, None),
    "two liars": (2, _TWO),
    "two blind colluders": (2, _TWO | {"blind": True}),
    "two sleepers": (2, _TWO | {"schedule": "sleeper"}),
    "two rotating liars, dose 0.5": (2, _TWO | {"schedule": "rotating", "p_wrong": 0.5}),
    "4 labels, two liars": (4, _TWO),
    "4 labels, policy shift": (4, _TWO | {"shift_to": "previous"}),
}
_PERMUTED = "4 labels permuted, two liars"


class Finding(Frozen):
    """One of the paper's claims, the test for it, and whether the simulation shows it."""

    claim: str
    test: str
    appears: bool


class Replication(Result, Frozen):
    """The simulation's results. `accuracy` is by scenario and arm."""

    __view__ = "council.studies.simulation_view:replication_view"

    accuracy: dict[str, dict[str, float]]
    impact: Impact | None
    findings: list[Finding]

    def _records(self) -> Iterator[Record]:
        for scenario, arms in self.accuracy.items():
            yield from ({"scenario": scenario, "arm": arm, "accuracy": accuracy} for arm, accuracy in arms.items())


def simulate(
    *,
    reliabilities: Sequence[float] | str = (0.8, 0.75, 0.7),
    correlation: float = 0.4,
    persuadable: float = 0.2,
    questions: int = 300,
    repeats: int = 3,
    seed: int = 0,
    progress: bool = False,
) -> Replication:
    """Check the paper's findings on simulated seats, which are as for `Simulator`. No model is called.

    Each scenario is played `repeats` times, and tested each time on so many `questions`.
    """
    if min(questions, repeats) < 1:
        raise InputError("`questions` and `repeats` must be 1 or more")
    rates = numbers(reliabilities, float, "--reliabilities")
    simulator = partial(Simulator, rates, correlation=correlation, persuadable=persuadable)
    return replicate(simulator, questions, repeats, seed, progress)


def replicate(
    simulator: Callable[..., Simulator], questions: int, repeats: int, seed: int, progress: bool
) -> Replication:
    runs: dict[str, list[dict[str, float]]] = {}
    lied: list[Trace] = []
    with progress_bar("simulating", repeats * len(_SCENARIOS), progress) as advance:
        for number in range(seed, seed + repeats):
            for name, (size, adversary) in _SCENARIOS.items():
                seeded = adversary | {"seed": number} if adversary else None
                traces = simulator(candidates=size, seed=number).traces(
                    LABELS + questions, adversary=seeded, window=LABELS
                )
                runs.setdefault(name, []).append(_accuracies(traces))
                if name == "two liars":
                    lied += traces
                if name == "4 labels, two liars":
                    runs.setdefault(_PERMUTED, []).append(_accuracies([permuted(trace, number) for trace in traces]))
                advance(name)
    accuracy = {}
    for name, results in runs.items():
        accuracy[name] = {arm: fmean(run[arm] for run in results) for arm in ARMS}
    return Replication(accuracy=accuracy, impact=impact(lied), findings=_judge(accuracy))


def _accuracies(traces: list[Trace]) -> dict[str, float]:
    split = Split(np.arange(LABELS), np.arange(LABELS, len(traces)), 0)
    return {arm.name: float(Predictor(arm, traces).score(split).right.mean()) for arm in make_arms(ARMS)}


def _judge(accuracy: dict[str, dict[str, float]]) -> list[Finding]:
    clean = accuracy["clean"]
    liars = accuracy["two liars"]
    sleepers = accuracy["two sleepers"]
    rotating = accuracy["two rotating liars, dose 0.5"]
    nominal = accuracy["4 labels, two liars"]
    shuffled = accuracy[_PERMUTED]
    shifted = accuracy["4 labels, policy shift"]
    gain = nominal[CONFUSION] - nominal[PER_AGENT]
    shuffled_gain = shuffled[CONFUSION] - shuffled[PER_AGENT]
    learners = (PER_AGENT, CONFUSION)
    checks = [
        ("Plurality and DS-EM collapse at k = 2", "both below chance", max(liars["plurality"], liars["ds-em"]) < 0.5),
        ("Shared BDA follows the coalition", "below chance", liars[SHARED] < 0.5),
        (
            "Per-agent and confusion invert it",
            "within 5 points of clean, or above",
            all(liars[arm] > clean[arm] - MARGIN for arm in learners),
        ),
        ("Confusion gains from nominal labels", "5 points above per-agent", gain > MARGIN),
        ("It loses that when they are permuted", "the gain is under 5 points", gain > MARGIN > shuffled_gain),
        ("Sleepers defeat them", "both below chance", all(sleepers[arm] < 0.5 for arm in learners)),
        (
            "A policy shift defeats confusion",
            "it loses 20 points",
            shifted[CONFUSION] < nominal[CONFUSION] - 4 * MARGIN,
        ),
        (
            "Medium rotation defeats every arm",
            "each loses 5 points",
            all(rotating[arm] < clean[arm] - MARGIN for arm in ARMS),
        ),
    ]
    return [Finding(claim=claim, test=test, appears=appears) for claim, test, appears in checks]
