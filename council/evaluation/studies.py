"""The public functions that study stored traces."""

from collections.abc import Collection, Iterable, Sequence
from functools import partial
from typing import Literal, Unpack

from council.adversaries.plan import Adversary
from council.adversaries.rewriting import attacked
from council.api import Council, run_llm_aggregator
from council.base.notices import Notice
from council.config.adversary import AdversaryConfig
from council.config.adversary_settings import AdversarySettings
from council.config.section import validated
from council.evaluation.arms import ArmSpec, make_arms
from council.evaluation.comparison import run_comparison, with_gold
from council.evaluation.results import Comparison
from council.evaluation.stress import SCHEDULES, STRESS_ARMS, Stress, conditions, findings, run_stress
from council.files.traces import Traces, loaded
from council.protocols.trace import Trace


def compare(
    traces: Traces,
    *,
    labels: int | None = None,
    arms: Iterable[ArmSpec] | None = None,
    seats: Collection[str] | None = None,
    draws: int = 10,
    seed: int = 0,
    baseline: str | None = None,
    cluster: Literal["group", "seed"] = "group",
    isotonic: bool = False,
    ablations: Collection[str] = (),
    council: Council | None = None,
    progress: bool = False,
) -> Comparison:
    """Score decision rules side by side on the same traces.

    With `labels`, each of `draws` draws fits on that many questions and tests on the rest; without, the split is
    5-fold. `arms` defaults to every rule that calls no model. `council` lends its models to those that do.
    """
    return run_comparison(
        loaded(traces, seats),
        labels=labels,
        arms=arms,
        draws=draws,
        seed=seed,
        baseline=baseline,
        cluster=cluster,
        isotonic=isotonic,
        ablations=ablations,
        consult=partial(run_llm_aggregator, council, progress=progress) if council else None,
        progress=progress,
    )[0]


def attack(traces: Traces, *, window: int = 0, **adversary: Unpack[AdversarySettings]) -> list[Trace]:
    """Copies of the traces with corrupt seats' endorsements rewritten. Takes the keys of an `adversary` block.

    To a sleeper or a policy shift, the first `window` traces are calibration.
    """
    traces = loaded(traces, None)
    seats = sorted({seat for trace in traces for seat in trace.seats})
    attacker = Adversary(validated(AdversaryConfig, adversary), seats, default_policy="random")
    return [attacked(trace, attacker, calibrating=row < window) for row, trace in enumerate(traces)]


def stress(
    traces: Traces,
    *,
    labels: int = 25,
    arms: Iterable[ArmSpec] | None = None,
    seats: Collection[str] | None = None,
    k: Iterable[int] | None = None,
    doses: Sequence[float] = (0.25, 0.5, 0.75, 1.0),
    schedules: Sequence[str] = SCHEDULES,
    fractions: Sequence[float] = (0.0, 0.25, 0.5),
    draws: int = 5,
    seed: int = 0,
    progress: bool = False,
) -> Stress:
    """Score rules under a sweep of count-level attacks, each by liars who know the gold and by blind colluders.

    `k` defaults to one seat and the smallest majority. Each draw picks its own corrupt seats and labels.
    """
    scorable, notices = with_gold(loaded(traces, seats))
    majority = len({seat for trace in scorable for seat in trace.seats}) // 2 + 1
    sweep = list(conditions((1, majority) if k is None else k, doses, schedules, fractions))
    rows = run_stress(scorable, make_arms(STRESS_ARMS if arms is None else arms), sweep, labels, draws, seed, progress)
    if "shift" in schedules and all(len(trace.labels) == 2 for trace in scorable):
        message = "with two candidates there is one wrong answer, so only blind colluders can shift their policy"
        notices.append(Notice(code="no_policy_shift", message=message))
    design = f"{labels} labels, {draws} draws"
    return Stress(questions=len(scorable), design=design, rows=rows, findings=findings(rows), notices=notices)
