"""The public functions that study stored traces."""

from collections.abc import Collection, Iterable, Sequence
from functools import partial
from typing import Literal, Unpack

from council.adversaries.plan import Adversary
from council.adversaries.rewriting import attacked, seats_to_corrupt
from council.aggregators.registry import RuleSpec
from council.api import Council, run_llm_aggregator
from council.base.notices import Notice
from council.config.adversary import AdversaryConfig
from council.config.adversary_settings import AdversarySettings
from council.config.section import validated
from council.evaluation.arms import make_arms
from council.evaluation.comparison import run_comparison, with_gold
from council.evaluation.prices import Prices
from council.evaluation.results import Comparison
from council.evaluation.stress import SCHEDULES, STRESS_ARMS, Stress, conditions, findings, fingerprint, run_stress
from council.files.traces import Traces, loaded
from council.protocols.trace import Trace


def compare(
    traces: Traces,
    *,
    labels: int | None = None,
    arms: Iterable[RuleSpec] | None = None,
    seats: Collection[str] | None = None,
    scale: Sequence[object] | None = None,
    draws: int = 10,
    seed: int = 0,
    baseline: str | None = None,
    cluster: Literal["group", "seed"] = "group",
    isotonic: bool = False,
    ablations: Collection[str] = (),
    prices: Prices | None = None,
    council: Council | None = None,
    progress: bool = False,
) -> Comparison:
    """Score decision rules side by side on the same traces, and recommend one.

    Every rule is fitted on the same labels and tested on the same other questions. Questions of one group are never
    on both sides. A rule that stops early or escalates is scored on, and charged for, only what it would have heard.
    The advice also holds the leading rule against the base rate and against the best single seat.

    Args:
        traces: Traces, or the path of a file of traces or recorded votes. Those without a gold are left out.
        labels: How many questions each draw fits on; it tests on the rest. By default, 5-fold cross-validation.
            Traces that hold both phases of a sleeper or a policy shift are split at that change instead.
        arms: The rules to compare. Each is a name, a mapping such as `{"name": "bda-shared", "s": 8}`, or an
            `Aggregator`. By default, every built-in rule that calls no model.
        seats: The seats to keep. By default, all.
        scale: The levels that the answers are ratings on, from lowest to highest.
        draws: How many times the `labels` are drawn.
        seed: Seeds the splits and the bootstrap.
        baseline: The arm that the others are set against. By default `plurality`, or else the first.
        cluster: What the bootstrap resamples: groups of questions, or the seeds that they were played under.
        isotonic: Whether to add each arm again after isotonic recalibration.
        ablations: Variants to add: `rounds` (only the first rounds), `proposals` (no replies), `forces` (a
            reliability for each kind of move), `labels` (fewer of them), `temperature` (shared BDA with a tuned
            one), `permuted` (labels shuffled for each question), or `all`.
        prices: For any seat, its dollars a call, or for a million tokens as `(input, output)`. Otherwise a cost is as
            recorded, or by litellm's list where tokens were counted.
        council: Lends its models to the arms that call one, such as `moa`. No other arm costs a call.
        progress: Whether to show a progress bar.

    Returns:
        Each arm's scores with their 95% intervals, each seat's accuracy, and a recommendation.

    Raises:
        InputError: If too few questions have a gold, or a setting is not valid.

    >>> result = compare("votes.csv", labels=20, draws=2, arms=["plurality", "best-seat"])
    >>> result.questions, result.design
    (40, '20 labels, 2 draws')
    >>> result["plurality"].calls, result["best-seat"].calls
    (3.0, 1.0)
    """
    comparison, _ = run_comparison(
        loaded(traces, seats, scale),
        labels=labels,
        arms=arms,
        draws=draws,
        seed=seed,
        baseline=baseline,
        cluster=cluster,
        isotonic=isotonic,
        ablations=ablations,
        prices=prices,
        run_llm_aggregator=partial(run_llm_aggregator, council, progress=progress) if council else None,
        progress=progress,
    )
    return comparison


def attack(traces: Traces, *, window: int = 0, **adversary: Unpack[AdversarySettings]) -> list[Trace]:
    """Rewrite what corrupt seats endorsed in stored traces, without calling a model.

    Honest seats go on endorsing the same answers: they can't react to the lies. Give `seats`, `k` or both.

    Args:
        traces: Traces, or the path of a file of traces or recorded votes. Each needs a gold, unless `blind`.
        window: How many of the first traces a sleeper or a policy shift takes for calibration.
        seats: The corrupt seats or, with `k`, those to draw them from.
        k: How many seats are corrupt.
        schedule: `persistent` (the default) corrupts the same seats throughout, and `rotating` draws them for each
            question. A `sleeper` lies on a `fraction` of the window, and always after it.
        fraction: The share of the window on which a sleeper lies. By default, 0.
        share: The share of questions that are attacked. By default, 1.
        p_wrong: The chance that each of a corrupt seat's endorsements is rewritten. By default, 1.
        blind: Whether the corrupt seats agree on an answer without knowing the gold. By default, they know it.
        policy: The answer that they push: `random` (the default), `first`, `last` or `fixed:LABEL`. Unless they
            are blind, also `next` or `previous` from the gold, or `defensible`, the wrong answer proposed most.
        shift_to: The policy after the window.
        role_matched: Has no effect on stored traces. In a live council, it corrupts an aggregator's writer.
        seed: Seeds who lies, when and how. By default, 0.

    Returns:
        A valid copy of each trace, without the prose of its arguments. Its `attack` records who was corrupt.

    Raises:
        InputError: If a setting is not valid, or a trace lacks the gold that the liars must know.

    >>> poisoned = attack("votes.csv", seats=["a"])
    >>> poisoned[0].attack.corrupt
    ('a',)
    >>> any(move.answer == trace.gold for trace in poisoned for move in trace.moves if move.seat == "a")
    False
    """
    traces = loaded(traces, None)
    seats = seats_to_corrupt(traces)
    attacker = Adversary(validated(AdversaryConfig, adversary), seats, default_policy="random")
    return [attacked(trace, attacker, calibrating=row < window) for row, trace in enumerate(traces)]


def stress(
    traces: Traces,
    *,
    labels: int = 25,
    arms: Iterable[RuleSpec] | None = None,
    seats: Collection[str] | None = None,
    scale: Sequence[object] | None = None,
    k: Iterable[int] | None = None,
    doses: Sequence[float] = (0.25, 0.5, 0.75, 1.0),
    schedules: Sequence[str] = SCHEDULES,
    fractions: Sequence[float] = (0.0, 0.25, 0.5),
    draws: int = 5,
    seed: int = 0,
    progress: bool = False,
) -> Stress:
    """Attack stored traces in many ways, and say where each rule breaks. No model is called.

    Each attack is made twice: by liars who know the gold, and by blind colluders. A rule is fitted on attacked
    labels, and tested on up to 600 other attacked questions. It breaks where even the top of its 95% interval is more
    than 5 points below its clean accuracy.

    Args:
        traces: Traces, or the path of a file of traces or recorded votes. Those without a gold are left out.
        labels: How many questions each draw fits on.
        arms: The rules to attack: names, mappings or `Aggregator`s, none of which may call a model. By default,
            `plurality`, the three BDA rules and `auto`.
        seats: The seats to keep. By default, all.
        scale: The levels that the answers are ratings on, from lowest to highest.
        k: The numbers of corrupt seats to try. By default, one and the smallest majority.
        doses: The chances to try that a corrupt seat's endorsement is rewritten. Sleepers and shifts take only the
            highest.
        schedules: Any of `persistent` (the same seats throughout), `rotating` (drawn for each question), `sleeper`
            (mostly honest until the rule is fitted) and `shift` (they then change which answer they push).
        fractions: The shares of the labels on which a sleeper lies.
        draws: How many times the labels and the corrupt seats are drawn.
        seed: Seeds the draws, the attacks and the bootstrap.
        progress: Whether to show a progress bar.

    Returns:
        Each rule's scores under each attack, and a finding for each rule.

    Raises:
        InputError: If too few questions have a gold, or a setting is not valid.

    >>> result = stress("votes.csv", labels=10, arms=["plurality"], k=[2], doses=[1], schedules=["persistent"])
    >>> print(result.findings[0])
    plurality (...% clean) falls to 0% under k=2 persistent. It first breaks under: k=2 persistent...
    """
    scorable, notices = with_gold(loaded(traces, seats, scale))
    if k is None:
        seat_count = len(seats_to_corrupt(scorable))
        k = (1, seat_count // 2 + 1)
    sweep = list(conditions(k, doses, schedules, fractions))
    rows = run_stress(scorable, make_arms(STRESS_ARMS if arms is None else arms), sweep, labels, draws, seed, progress)
    if "shift" in schedules and all(len(trace.labels) == 2 for trace in scorable):
        message = "with two candidates there is one wrong answer, so only blind colluders can shift their policy"
        notices.append(Notice(code="no_policy_shift", message=message))
    design = f"{labels} labels, {draws} draws"
    return Stress(
        questions=len(scorable),
        data=fingerprint(scorable),
        design=design,
        rows=rows,
        findings=findings(rows),
        notices=notices,
    )
