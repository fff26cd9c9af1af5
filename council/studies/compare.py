"""`compare`: every rule, scored on the same splits of the same traces."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Literal, NamedTuple, Unpack

import numpy as np

from council.adversaries.impact import impact
from council.aggregators._core.labelled import FOLDS, group_numbers
from council.aggregators._core.tally import Ints
from council.aggregators.auto.rule import require_by_columns
from council.aggregators.auto.stopping import FEWEST_GAMES
from council.aggregators.escalation import escalates
from council.aggregators.llm.base import LLMAggregator, LLMDecision
from council.aggregators.registry import DEFAULT, RuleSpec, rule_from
from council.api import Council, of_criterion, run_llm_aggregator
from council.base.errors import InputError
from council.base.flags import NamedNumbers, either, listed
from council.base.notices import Notice, notice_of, of_criteria
from council.base.progress import progress_bar
from council.base.settings import nearest
from council.config.stakes import Stakes
from council.files.layout import Columns, FileSettings
from council.files.loading import Reading, Traces
from council.files.text import AnyPath
from council.grading.by_columns import reading_for
from council.labels.sheets import GoldSource
from council.protocols.records import Usage
from council.protocols.trace import Trace
from council.studies.ablations import ablated
from council.studies.advice import YARDSTICKS, advise
from council.studies.arms import FREE_ARMS, Arm, Predictor, arm_specs, make_arms
from council.studies.bootstrap import BootstrapScores
from council.studies.effort import Effort, effort
from council.studies.labelled_traces import labelled_traces
from council.studies.prices import GivenPrices, Prices, priced, prices_in
from council.studies.results import ArmResult, Comparison
from council.studies.seats import seat_results
from council.studies.splits import Split, TooFewLabels, label_draws, outer_folds, recorded_window
from council.studies.subjects import Subject, Subjects, design_for_criteria, load_subjects

_FEWEST_CLUSTERS = 20
#: The arms that are ablated when the caller names none.
_ABLATED_BY_DEFAULT = (DEFAULT, "bda-per-agent", "bda-confusion")

#: Runs a rule that calls a model on each trace.
RunLLMAggregator = Callable[[LLMAggregator, Sequence[Trace]], list[tuple[LLMDecision, Usage]]]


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
    golds: GoldSource | None = None,
    costs: NamedNumbers | None = None,
    base_rate: NamedNumbers | None = None,
    candidates: Sequence[object] | None = None,
    columns: Columns | None = None,
    ablate: Collection[str] | None = None,
    price: GivenPrices | None = None,
    config: AnyPath | None = None,
    **settings: Unpack[FileSettings],
) -> Comparison:
    """Score decision rules side by side on the same traces, and recommend one.

    Every rule is fitted on the same labels and tested on the same other questions. Questions of one group are never
    on both sides. A rule that stops early or escalates is scored on, and charged for, only what it would have heard.
    The advice also holds the leading rule against the base rate and against the best single seat.

    On a table with criteria, every rule is fitted for each criterion apart, and `criteria` has each one's comparison.
    The result itself pools them, since a council has one rule for all. One with too few labels is left out.

    Args:
        traces: Traces, recorded votes or a verdict table. Rows without a gold are left out.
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
        council: Lends its models to the arms that call one, such as `moa`. No other arm costs a call. Its own
            `costs` and `base_rate` apply too, as do those of its criteria.
        progress: Whether to show a progress bar.
        golds: More labels, as for `aggregate`.
        costs: What it costs to miss each true class, and `base_rate` each class's share of the rows to come. The
            verdicts that are scored are made under them. By default, those that a verdict table was made under.
        ablate: The flag's name for `ablations`, as `price` is for `prices`.
        config: A council file, in place of `council`.
        settings: `candidates`, `columns`, `header`, `sheet`, `gold_as`, `missing` and `criterion`, as for `aggregate`.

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
    council = either("config", config and Council.from_yaml(config), council)

    def usual_stakes(criterion: str | None) -> Stakes:
        return _council_for(council, criterion).config.stakes if council else Stakes()

    arms = arm_specs(arms)
    reading = reading_for(map(rule_from, arms or ()), Reading.of(seats, candidates, scale, columns, **settings))
    comparison, _ = run_comparison(
        load_subjects(traces, reading, golds, costs, base_rate, usual_stakes),
        labels=labels,
        arms=arms,
        draws=draws,
        seed=seed,
        baseline=baseline,
        cluster=cluster,
        isotonic=isotonic,
        ablations=listed(either("ablate", ablate, ablations, ())),
        prices=prices_in(either("price", price, prices)),
        council=council,
        progress=progress,
    )
    return comparison


def _council_for(council: Council, criterion: str | None) -> Council:
    return of_criterion(council, criterion) if criterion and council.config.criteria else council


def make_splits(traces: Sequence[Trace], labels: int | None, draws: int, seed: int) -> tuple[list[Split], str]:
    if window := recorded_window(traces):
        train = window.train[:labels]
        return [window._replace(train=train)], f"one fit, on {len(train)} labels of the adversary's calibration window"
    if labels is None:
        return outer_folds(traces, seed), f"{FOLDS}-fold cross-validation"
    return label_draws(traces, labels, draws, seed), f"{labels} labels, {draws} draws"


class _Compared(NamedTuple):
    """A comparison, with the `traces` that it scored and the names of the `arms` that may be recommended."""

    comparison: Comparison
    bootstrap: BootstrapScores
    traces: list[Trace]
    arms: list[str]


def run_comparison(
    subjects: Subjects,
    *,
    arms: Iterable[RuleSpec] | None = None,
    seed: int = 0,
    cluster: Literal["group", "seed"] = "group",
    **settings: Any,
) -> tuple[Comparison, BootstrapScores]:
    """The comparison on a table, with any criteria pooled. The `settings` are those of `_compared`."""
    specs = None if arms is None else list(arms)
    compared = partial(_compared, seats=subjects.seats, arms=specs, seed=seed, cluster=cluster, **settings)
    parts, notices = subjects.each(compared)
    criteria = {name: part for name, part in parts.items() if name is not None}
    comparison, bootstrap = _pooled(criteria, cluster, seed) if criteria else parts[None][:2]
    return Comparison(**dict(comparison) | {"notices": [*notices, *comparison.notices]}), bootstrap


def _compared(
    subject: Subject,
    *,
    seats: Collection[str],
    labels: int | None = None,
    arms: Iterable[RuleSpec] | None,
    draws: int = 10,
    seed: int,
    baseline: str | None = None,
    cluster: Literal["group", "seed"],
    isotonic: bool = False,
    ablations: Collection[str] = (),
    prices: Prices | None = None,
    council: Council | None = None,
    progress: bool = False,
) -> _Compared:
    stakes = subject.stakes
    scorable, notices = labelled_traces(subject.rows)
    scorable, assumed = priced(scorable, prices, seats)
    notices += assumed
    splits, design = make_splits(scorable, labels, draws, seed)
    phases = {trace.attack.phase for trace in scorable if trace.attack and trace.attack.phase}
    if len(phases) == 1:
        message = "this adversary changes after calibration; to see that, join the calibration traces to the later ones"
        notices.append(Notice(code="missing_phase", message=message))
    main = make_arms(FREE_ARMS if arms is None else arms)
    for arm in main:
        require_by_columns(arm.rule, subject.rows.roles.others, subject.rows.table.name)
    names = [arm.name for arm in main]
    if not baseline:
        baseline = "plurality" if "plurality" in names else names[0]
    if baseline not in names:
        raise InputError(f"the baseline {baseline!r} is not an arm; {nearest(baseline, names)}")
    if len(splits[0].train) < FEWEST_GAMES and any(escalates(arm.rule) for arm in main):
        message = f"with under {FEWEST_GAMES} labels, `auto` doesn't escalate, and asks every seat"
        notices.append(notice_of("not_escalating", message, needed=FEWEST_GAMES))
    clusters = _clusters(scorable, cluster)
    to_ablate = [arm for arm in main if not isinstance(arm.rule, LLMAggregator)]
    if arms is None:
        to_ablate = [arm for arm in to_ablate if arm.name in _ABLATED_BY_DEFAULT]
    variants = ablated(to_ablate, ablations, max(trace.rounds for trace in scorable), len(splits[0].train), seed)

    blinded = [trace.blinded() for trace in scorable]
    run = partial(run_llm_aggregator, _council_for(council, subject.name), progress=progress) if council else None
    predictors = [_predictor(arm, scorable, blinded, stakes, run) for arm in (*main, *variants)]
    if isotonic:
        predictors += [_recalibrated(predictor) for predictor in predictors[: len(main)] if predictor.gives_probability]
    scores = {}
    with progress_bar("comparing", len(predictors), progress) as advance:
        for predictor in predictors:
            scores[predictor.arm.name] = [predictor.score(split) for split in splits]
            advance(predictor.arm.name)
    yardsticks = [
        Predictor(arm, scorable, blinded, stakes=stakes) for arm in make_arms(YARDSTICKS) if arm.name not in scores
    ]
    all_scores = scores | {predictor.arm.name: list(map(predictor.score, splits)) for predictor in yardsticks}
    bootstrap = BootstrapScores(all_scores, splits, clusters, seed)
    alone = seat_results(scorable)
    recommended, recommendation = advise(bootstrap, names, alone, len(scorable))
    cluster_count = clusters.max() + 1
    if cluster_count < _FEWEST_CLUSTERS:
        message = f"with only {cluster_count} {cluster}s, the intervals are too narrow"
        notices.append(notice_of("few_clusters", message, clusters=int(cluster_count)))
    comparison = Comparison(
        questions=len(scorable),
        design=design,
        arms=[_result(predictor, bootstrap) for predictor in predictors],
        head_to_head=[bootstrap.head_to_head(arm, baseline) for arm in scores if arm != baseline],
        seats=alone,
        attack=impact(scorable),
        recommended=recommended,
        recommendation=recommendation,
        notices=notices,
    )
    return _Compared(comparison, bootstrap, scorable, names)


def _pooled(
    parts: Mapping[str, _Compared], cluster: Literal["group", "seed"], seed: int
) -> tuple[Comparison, BootstrapScores]:
    """The criteria's comparisons as one. A row has the same group under each, so they are resampled together."""
    criteria = {name: part.comparison for name, part in parts.items()}
    each = list(criteria.values())
    traces = [trace for part in parts.values() for trace in part.traces]
    bootstrap = BootstrapScores.joined([part.bootstrap for part in parts.values()], _clusters(traces, cluster), seed)

    def result(arm: str) -> ArmResult:
        def mean(field: str) -> float | None:
            values = [getattr(own[arm], field) for own in each]
            return None if None in values else float(np.average(values, weights=[own.questions for own in each]))

        # Calibration errors of opposite sign would cancel if the criteria shared their bins.
        averaged = {field: mean(field) for field in ("ece", "ece_equal_mass", *Effort._fields)}
        return ArmResult(**_scores(arm, bootstrap) | averaged)

    seats = seat_results(traces)
    best_seats = dict.fromkeys(max(own.seats, key=lambda seat: seat.accuracy).seat for own in each)
    best_seat = " or ".join(best_seats) + (", as each criterion chooses" if len(best_seats) > 1 else "")
    recommended, recommendation = advise(bootstrap, next(iter(parts.values())).arms, seats, len(traces), best_seat)
    comparison = Comparison(
        questions=len(traces),
        design=design_for_criteria(" or ".join(dict.fromkeys(own.design for own in each))),
        arms=[result(own.arm) for own in each[0].arms if own.arm in bootstrap.pooled],
        head_to_head=[
            bootstrap.head_to_head(duel.arm, duel.baseline)
            for duel in each[0].head_to_head
            if duel.arm in bootstrap.pooled
        ],
        seats=seats,
        attack=impact(traces),
        recommended=recommended,
        recommendation=recommendation,
        criteria=criteria,
        notices=of_criteria({name: own.notices for name, own in criteria.items()}),
    )
    return comparison, bootstrap


def _clusters(traces: Sequence[Trace], cluster: Literal["group", "seed"]) -> Ints:
    """Each trace's cluster, numbered from 0."""
    if cluster == "group":
        numbers = group_numbers(traces)
    else:
        _, numbers = np.unique([trace.seed for trace in traces], return_inverse=True)
    if not numbers.any():
        raise TooFewLabels(f"clustering by {cluster} needs more than one {cluster}")
    return numbers


def _predictor(
    arm: Arm, traces: list[Trace], blinded: list[Trace], stakes: Stakes, run_llm_aggregator: RunLLMAggregator | None
) -> Predictor:
    if not isinstance(arm.rule, LLMAggregator):
        return Predictor(arm, traces, blinded, stakes=stakes)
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
    return ArmResult(
        **_scores(arm, bootstrap),
        ece=np.mean([scores.ece() for scores in draws]) if has_probability else None,
        ece_equal_mass=np.mean([scores.ece_equal_mass() for scores in draws]) if has_probability else None,
        **effort(predictor)._asdict(),
    )


def _scores(arm: str, bootstrap: BootstrapScores) -> dict[str, Any]:
    """The fields of an `ArmResult` that are means over its predictions."""
    has_probability = bootstrap.has_probability(arm)
    rps = bootstrap.pooled[arm].rps.mean()
    return {
        "arm": arm,
        "accuracy": bootstrap.mean(arm, "right"),
        "accuracy_interval": bootstrap.interval(arm, "right"),
        "brier": bootstrap.mean(arm, "brier") if has_probability else None,
        "brier_interval": bootstrap.interval(arm, "brier") if has_probability else None,
        "top_brier": bootstrap.pooled[arm].top_brier.mean() if has_probability else None,
        "rps": None if np.isnan(rps) else rps,
    }
