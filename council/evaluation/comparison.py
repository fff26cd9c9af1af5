"""Runs every arm on the same splits of the same traces."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from typing import Literal

import numpy as np

from council.adversaries.impact import impact
from council.aggregators._core.labelled import FOLDS, group_numbers
from council.aggregators.llm.base import Decision, LLMAggregator
from council.aggregators.registry import DEFAULT
from council.base.errors import InputError
from council.base.notices import Notice
from council.base.progress import progress_bar
from council.base.settings import nearest
from council.evaluation.ablations import ablated
from council.evaluation.advice import advise
from council.evaluation.arms import FREE_ARMS, Arm, ArmSpec, Predictor, make_arms
from council.evaluation.bootstrap_scores import BootstrapScores
from council.evaluation.results import ArmResult, Comparison
from council.evaluation.seats import seat_results
from council.evaluation.splits import Split, label_draws, outer_folds, recorded_window
from council.protocols.parsing.open_answers import NONE_OF_THESE
from council.protocols.records import Usage
from council.protocols.trace import Trace

_FEWEST_CLUSTERS = 20

#: Runs a rule that calls a model on each trace.
Consult = Callable[[LLMAggregator, Sequence[Trace]], list[tuple[Decision, Usage]]]


def with_gold(traces: Iterable[Trace]) -> tuple[list[Trace], list[Notice]]:
    """The traces that can be scored, and warnings about their golds."""
    traces = list(traces)
    scorable = [trace for trace in traces if trace.gold is not None]
    if not scorable:
        raise InputError("no question has a gold answer, so nothing can be scored")
    notices = []
    if left_out := len(traces) - len(scorable):
        notices.append(Notice(code="no_gold", message=f"{left_out} questions have no gold, and were left out"))
    always_offered = set.intersection(*(set(trace.labels) for trace in scorable))
    golds = {trace.gold or "" for trace in scorable}
    if strays := sorted(always_offered - golds - {NONE_OF_THESE}):
        message = f"{strays!r:.200} count as candidates but are never the gold; check that they are not stray votes"
        notices.append(Notice(code="stray_candidate", message=message))
    return scorable, notices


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
    arms: Iterable[ArmSpec] | None = None,
    draws: int = 10,
    seed: int = 0,
    baseline: str | None = None,
    cluster: Literal["group", "seed"] = "group",
    isotonic: bool = False,
    ablations: Collection[str] = (),
    consult: Consult | None = None,
    progress: bool = False,
) -> tuple[Comparison, BootstrapScores]:
    scorable, notices = with_gold(traces)
    splits, design = make_splits(scorable, labels, draws, seed)
    if len({trace.attack.phase for trace in scorable if trace.attack and trace.attack.phase}) == 1:
        message = "this adversary changes after calibration; to see that, join the calibration traces to the later ones"
        notices.append(Notice(code="missing_phase", message=message))
    main = make_arms(FREE_ARMS if arms is None else arms)
    baseline = baseline or ("plurality" if any(arm.name == "plurality" for arm in main) else main[0].name)
    if all(arm.name != baseline for arm in main):
        raise InputError(f"the baseline {baseline!r} is not an arm; {nearest(baseline, (arm.name for arm in main))}")
    clusters = (
        group_numbers(scorable) if cluster == "group" else np.unique([t.seed for t in scorable], return_inverse=True)[1]
    )
    if not clusters.any():
        raise InputError(f"clustering by {cluster} needs more than one {cluster}")
    free = [arm for arm in main if not isinstance(arm.rule, LLMAggregator)]
    subjects = [arm for arm in free if arms is not None or arm.name in (DEFAULT, "bda-per-agent", "bda-confusion")]
    variants = ablated(subjects, ablations, max(trace.rounds for trace in scorable), len(splits[0].train), seed)

    blinded = [trace.blinded() for trace in scorable]
    predictors = [_predictor(arm, scorable, blinded, consult) for arm in (*main, *variants)]
    predictors += [
        replace(
            predictor, arm=replace(predictor.arm, name=f"{predictor.arm.name} + isotonic", isotonic=True, variant=True)
        )
        for predictor in predictors[: len(main) * isotonic]
        if predictor.gives_probability
    ]
    scores = {}
    with progress_bar("comparing", len(predictors), progress) as advance:
        for predictor in predictors:
            scores[predictor.arm.name] = [predictor.score(split) for split in splits]
            advance(predictor.arm.name)
    bootstrap, seats = BootstrapScores(scores, splits, clusters, seed), seat_results(scorable)
    recommended, recommendation = advise(bootstrap, [arm.name for arm in main], seats)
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


def _predictor(arm: Arm, traces: list[Trace], blinded: list[Trace], consult: Consult | None) -> Predictor:
    if not isinstance(arm.rule, LLMAggregator):
        return Predictor(arm, traces, blinded)
    if consult is None:
        raise InputError(f"{arm.name} calls a model, so it needs a council (--config)")
    if not all(trace.question for trace in traces):
        raise InputError(f"{arm.name} needs the text of each question, and these traces have none")
    decisions, spent = zip(*consult(arm.rule, traces), strict=True)
    return Predictor(arm, traces, blinded, decisions, spent)


def _result(predictor: Predictor, bootstrap: BootstrapScores) -> ArmResult:
    arm, known = predictor.arm.name, bootstrap.has_probability(predictor.arm.name)
    draws = bootstrap.draws(arm)
    parse_rate, calls, dollars = _effort(predictor)
    return ArmResult(
        arm=arm,
        accuracy=bootstrap.mean(arm, "right"),
        accuracy_interval=bootstrap.interval(arm, "right"),
        brier=bootstrap.mean(arm, "brier") if known else None,
        brier_interval=bootstrap.interval(arm, "brier") if known else None,
        top_brier=bootstrap.pooled[arm].top_brier.mean() if known else None,
        ece=np.mean([scores.ece() for scores in draws]) if known else None,
        ece_equal_mass=np.mean([scores.ece_equal_mass() for scores in draws]) if known else None,
        parse_rate=parse_rate,
        calls=calls,
        dollars=dollars,
    )


def _effort(predictor: Predictor) -> tuple[float, float, float | None]:
    """The parse rate, and the calls and dollars a question. A recorded vote counts as one call of unknown price."""
    rule, turns, parsed = predictor.arm.rule, 0, 0
    rounds = rule.rounds_read if isinstance(rule, LLMAggregator) else 1 if rule.name == "best-seat" else None
    usages = []
    games = predictor.games()
    for row, length in games:
        trace, played = predictor.source[row], length if rounds is None else min(length, rounds)
        moved = {(move.seat, move.round) for move in trace.moves if move.round < played}
        records = {(x.seat, x.round) for x in trace.calls} | {(x.seat, x.round) for x in trace.failures}
        asked = moved | {(seat, round) for seat, round in records if round < played and seat in trace.seats}
        turns += len(asked) if trace.calls else played * len(trace.seats)
        parsed += len(moved)
        usage = Usage.of((call for call in trace.calls if call.round < played), as_if_uncached=True)
        usages.append(usage if trace.calls or not played else Usage(calls=played * len(trace.seats), cost=None))
    usages += predictor.spent
    # The best seat differs from draw to draw, so it is charged the mean seat's opening call.
    questions = sum(len(predictor.source[row].seats) if rule.name == "best-seat" else 1 for row, _ in games)
    costs = [usage.cost for usage in usages if usage.cost is not None]
    if predictor.decisions:
        parsed, turns = sum(decision.answer is not None for decision in predictor.decisions), len(predictor.decisions)
    dollars = sum(costs) / questions if len(costs) == len(usages) else None
    return parsed / max(turns, 1), sum(usage.calls for usage in usages) / questions, dollars
