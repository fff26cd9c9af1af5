"""Runs every arm on the same splits of the same traces."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from typing import Literal

import numpy as np

from council.adversaries.impact import impact
from council.aggregators._core.labelled import FOLDS, group_numbers
from council.aggregators._core.tally import Ints
from council.aggregators.auto.drift.history import MOST_EXAMPLES
from council.aggregators.auto.stopping import FEWEST_GAMES
from council.aggregators.escalation import escalates
from council.aggregators.llm.base import LLMAggregator, LLMDecision
from council.aggregators.registry import DEFAULT, RuleSpec
from council.base.errors import InputError
from council.base.notices import Notice
from council.base.progress import progress_bar
from council.base.settings import nearest
from council.evaluation.ablations import ablated
from council.evaluation.advice import YARDSTICKS, advise
from council.evaluation.arms import FREE_ARMS, Arm, Predictor, make_arms
from council.evaluation.bootstrap_scores import BootstrapScores
from council.evaluation.effort import effort
from council.evaluation.prices import Prices, priced
from council.evaluation.results import ArmResult, Comparison
from council.evaluation.seats import seat_results
from council.evaluation.splits import Split, label_draws, outer_folds, recorded_window
from council.files.votes.strangers import seats_that_know_the_gold
from council.protocols.parsing.open_answers import NONE_OF_THESE
from council.protocols.records import Usage
from council.protocols.trace import Trace

_FEWEST_CLUSTERS = 20
#: The arms that are ablated when the caller names none.
_ABLATED_BY_DEFAULT = (DEFAULT, "bda-per-agent", "bda-confusion")

#: Runs a rule that calls a model on each trace.
RunLLMAggregator = Callable[[LLMAggregator, Sequence[Trace]], list[tuple[LLMDecision, Usage]]]


def with_gold(traces: Iterable[Trace]) -> tuple[list[Trace], list[Notice]]:
    """The traces that can be scored, and warnings about their golds."""
    traces = list(traces)
    scorable = [trace for trace in traces if trace.gold is not None]
    if not scorable:
        raise InputError("no question has a gold answer, so nothing can be scored")
    notices = []
    if left_out := len(traces) - len(scorable):
        notices.append(Notice(code="no_gold", message=f"{left_out} questions have no gold, and were left out"))
    if cut := sum(trace.was_asked_in_turn for trace in scorable):
        message = (
            f"on {cut} questions the seats were asked in turn, so every rule has only the answers that were asked for, "
            "and later seats are scored on the harder questions; `council run` asks them all"
        )
        notices.append(Notice(code="escalated_traces", message=message))
    always_offered = set.intersection(*(set(trace.labels) for trace in scorable))
    golds = {trace.gold or "" for trace in scorable}
    if not scorable[0].kind and (strays := sorted(always_offered - golds - {NONE_OF_THESE})):
        message = f"{strays!r:.200} count as candidates but are never the gold; --missing names any that is no vote"
        notices.append(Notice(code="stray_candidate", message=message))
    return scorable, notices + seats_that_know_the_gold(scorable[:MOST_EXAMPLES])


def make_splits(traces: Sequence[Trace], labels: int | None, draws: int, seed: int) -> tuple[list[Split], str]:
    if window := recorded_window(traces):
        train = window.train[:labels]
        return [window._replace(train=train)], f"one fit, on {len(train)} labels of the adversary's calibration window"
    if labels is None:
        return outer_folds(traces, seed), f"{FOLDS}-fold cross-validation"
    return label_draws(traces, labels, draws, seed), f"{labels} labels, {draws} draws"


def run_comparison(
    traces: Iterable[Trace],
    *,
    labels: int | None = None,
    arms: Iterable[RuleSpec] | None = None,
    draws: int = 10,
    seed: int = 0,
    baseline: str | None = None,
    cluster: Literal["group", "seed"] = "group",
    isotonic: bool = False,
    ablations: Collection[str] = (),
    prices: Prices | None = None,
    run_llm_aggregator: RunLLMAggregator | None = None,
    progress: bool = False,
) -> tuple[Comparison, BootstrapScores]:
    scorable, notices = with_gold(traces)
    scorable, assumed = priced(scorable, prices)
    notices += assumed
    splits, design = make_splits(scorable, labels, draws, seed)
    phases = {trace.attack.phase for trace in scorable if trace.attack and trace.attack.phase}
    if len(phases) == 1:
        message = "this adversary changes after calibration; to see that, join the calibration traces to the later ones"
        notices.append(Notice(code="missing_phase", message=message))
    main = make_arms(FREE_ARMS if arms is None else arms)
    names = [arm.name for arm in main]
    if not baseline:
        baseline = "plurality" if "plurality" in names else names[0]
    if baseline not in names:
        raise InputError(f"the baseline {baseline!r} is not an arm; {nearest(baseline, names)}")
    if len(splits[0].train) < FEWEST_GAMES and any(escalates(arm.rule) for arm in main):
        message = f"with under {FEWEST_GAMES} labels, `auto` doesn't escalate, and asks every seat"
        notices.append(Notice(code="not_escalating", message=message))
    clusters = _clusters(scorable, cluster)
    to_ablate = [arm for arm in main if not isinstance(arm.rule, LLMAggregator)]
    if arms is None:
        to_ablate = [arm for arm in to_ablate if arm.name in _ABLATED_BY_DEFAULT]
    variants = ablated(to_ablate, ablations, max(trace.rounds for trace in scorable), len(splits[0].train), seed)

    blinded = [trace.blinded() for trace in scorable]
    predictors = [_predictor(arm, scorable, blinded, run_llm_aggregator) for arm in (*main, *variants)]
    if isotonic:
        predictors += [_recalibrated(predictor) for predictor in predictors[: len(main)] if predictor.gives_probability]
    scores = {}
    with progress_bar("comparing", len(predictors), progress) as advance:
        for predictor in predictors:
            scores[predictor.arm.name] = [predictor.score(split) for split in splits]
            advance(predictor.arm.name)
    yardsticks = [Predictor(arm, scorable, blinded) for arm in make_arms(YARDSTICKS) if arm.name not in scores]
    all_scores = scores | {predictor.arm.name: list(map(predictor.score, splits)) for predictor in yardsticks}
    bootstrap = BootstrapScores(all_scores, splits, clusters, seed)
    seats = seat_results(scorable)
    recommended, recommendation = advise(bootstrap, names, seats, len(scorable))
    cluster_count = clusters.max() + 1
    if cluster_count < _FEWEST_CLUSTERS:
        message = f"with only {cluster_count} {cluster}s, the intervals are too narrow"
        notices.append(Notice(code="few_clusters", message=message))
    comparison = Comparison(
        questions=len(scorable),
        design=design,
        arms=[_result(predictor, bootstrap) for predictor in predictors],
        head_to_head=[bootstrap.head_to_head(arm, baseline) for arm in scores if arm != baseline],
        seats=seats,
        attack=impact(scorable),
        recommended=recommended,
        recommendation=recommendation,
        notices=notices,
    )
    return comparison, bootstrap


def _clusters(traces: Sequence[Trace], cluster: Literal["group", "seed"]) -> Ints:
    """Each trace's cluster, numbered from 0."""
    if cluster == "group":
        numbers = group_numbers(traces)
    else:
        _, numbers = np.unique([trace.seed for trace in traces], return_inverse=True)
    if not numbers.any():
        raise InputError(f"clustering by {cluster} needs more than one {cluster}")
    return numbers


def _predictor(
    arm: Arm, traces: list[Trace], blinded: list[Trace], run_llm_aggregator: RunLLMAggregator | None
) -> Predictor:
    if not isinstance(arm.rule, LLMAggregator):
        return Predictor(arm, traces, blinded)
    if run_llm_aggregator is None:
        raise InputError(f"{arm.name} calls a model, so it needs a council (--config)")
    if not all(trace.question for trace in traces):
        raise InputError(f"{arm.name} needs the text of each question, and these traces have none")
    decisions, spent = zip(*run_llm_aggregator(arm.rule, traces), strict=True)
    return Predictor(arm, traces, blinded, decisions, spent)


def _recalibrated(predictor: Predictor) -> Predictor:
    arm = replace(predictor.arm, name=f"{predictor.arm.name} + isotonic", isotonic=True)
    return replace(predictor, arm=arm)


def _result(predictor: Predictor, bootstrap: BootstrapScores) -> ArmResult:
    arm = predictor.arm.name
    has_probability = bootstrap.has_probability(arm)
    draws = bootstrap.draws(arm)
    rps = bootstrap.pooled[arm].rps.mean()
    parse_rate, calls, dollars = effort(predictor)
    return ArmResult(
        arm=arm,
        accuracy=bootstrap.mean(arm, "right"),
        accuracy_interval=bootstrap.interval(arm, "right"),
        brier=bootstrap.mean(arm, "brier") if has_probability else None,
        brier_interval=bootstrap.interval(arm, "brier") if has_probability else None,
        top_brier=bootstrap.pooled[arm].top_brier.mean() if has_probability else None,
        rps=None if np.isnan(rps) else rps,
        ece=np.mean([scores.ece() for scores in draws]) if has_probability else None,
        ece_equal_mass=np.mean([scores.ece_equal_mass() for scores in draws]) if has_probability else None,
        parse_rate=parse_rate,
        calls=calls,
        dollars=dollars,
    )
