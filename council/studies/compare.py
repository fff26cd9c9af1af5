"""`compare`: every rule, scored on the same splits of the same traces."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import product
from typing import Any, Literal, NamedTuple, Unpack

import numpy as np

from council.adversaries.impact import impact
from council.aggregators._core.labelled import FOLDS, group_numbers
from council.aggregators._core.tally import Ints
from council.aggregators.auto.rule import require_by_columns
from council.aggregators.auto.stopping import FEWEST_GAMES
from council.aggregators.escalation import escalates
from council.aggregators.llm.base import LLMAggregator
from council.aggregators.registry import RuleSpec, rule_from
from council.api import Council, of_criterion, run_llm_aggregator
from council.base.errors import InputError
from council.base.flags import NamedNumbers, either, listed
from council.base.notices import Notice, notice_of, of_criteria
from council.base.progress import progress_bar
from council.config.plugins import Plugins, load_plugins
from council.config.stakes import Stakes
from council.files.layout import Columns, FileSettings
from council.files.loading import Reading, Traces
from council.files.text import AnyPath
from council.grading.by_columns import reading_for
from council.labels.sheets import GoldSource
from council.protocols.rows import Rows
from council.protocols.trace import Trace, count_questions
from council.runs.sinks.decisions import Decided
from council.studies.ablations import ablations_named
from council.studies.advice import about_runs, advise
from council.studies.arms import (
    FREE_ARMS,
    Arm,
    Predictor,
    about_failures,
    arm_specs,
    make_arms,
    model_predictor,
    require_texts,
)
from council.studies.bootstrap import BootstrapScores
from council.studies.debate import debate_in
from council.studies.effort import Effort, effort
from council.studies.lineup import Lineup
from council.studies.prices import GivenPrices, Prices, priced, prices_in
from council.studies.results import ArmResult, Comparison
from council.studies.seats import best_alone, seat_results
from council.studies.side_by_side import lined_up, runs_in
from council.studies.splits import Split, TooFewLabels, label_draws, outer_folds, recorded_window
from council.studies.subjects import Subject, Subjects, design_for_criteria, load_subjects

_FEWEST_CLUSTERS = 20


def compare(
    traces: Traces | Sequence[AnyPath],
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
    plugin: Plugins = None,
    **settings: Unpack[FileSettings],
) -> Comparison:
    """Score decision rules side by side on the same traces, and recommend one.

    Every rule is fitted on the same labels and tested on the same other questions. A cluster of questions is never
    on both sides. A rule that stops early or escalates is scored on, and charged for, only what it would have heard.
    The advice also holds the leading rule against the base rate and against the best single seat.

    On a table with criteria, every rule is fitted for each criterion apart, and `criteria` has each one's comparison.
    The result itself pools them, since a council has one rule for all. One with too few labels is left out.

    Args:
        traces: Traces, recorded votes or a verdict table. Rows without a gold are left out. Several files, or
            the traces of several protocols together, are runs of the same questions, and are compared in pairs.
        labels: How many questions each draw fits on; it tests on the rest. By default, 5-fold cross-validation.
            Traces that hold both phases of a sleeper or a policy shift are split at that change instead.
        arms: The rules to compare. Each is a name, a mapping such as `{"name": "bda-shared", "s": 8}`, or an
            `Aggregator`. By default, every built-in rule that calls no model.
        seats: The seats to keep. By default, all.
        scale: The levels that the answers are ratings on, from lowest to highest.
        draws: How many times the `labels` are drawn.
        seed: Seeds the splits and the bootstrap.
        baseline: The arm that the others are set against. It may be a variant. By default `plurality`, or the first.
        cluster: What the bootstrap resamples: questions, by their `group`, or the seeds that they were played under.
        isotonic: Whether to add each arm again after isotonic recalibration.
        ablations: Variants to add: `rounds` (only the first rounds), `proposals` (no replies), `forces` (a
            reliability for each kind of move), `labels` (fewer of them), `temperature` (shared BDA with a tuned
            one), `permuted` (classes shuffled for each question), or `all`.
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
        plugin: Python files to run first, whose rules and protocols can then be named.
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
    load_plugins(plugin)
    council = either("config", config and Council.from_yaml(config), council)

    def usual_stakes(criterion: str | None) -> Stakes:
        return _council_for(council, criterion).config.stakes if council else Stakes()

    arms = arm_specs(arms)
    reading = reading_for(map(rule_from, arms or ()), Reading.of(seats, candidates, scale, columns, **settings))
    ablations = ablations_named(listed(either("ablate", ablate, ablations, ())))
    prices = prices_in(either("price", price, prices))
    runs = {
        name: load_subjects(source, reading, golds, costs, base_rate, usual_stakes)
        for name, source in runs_in(traces, reading).items()
    }
    comparison, _ = run_comparison(
        runs,
        labels=labels,
        arms=arms,
        draws=draws,
        seed=seed,
        baseline=baseline,
        cluster=cluster,
        isotonic=isotonic,
        ablations=ablations,
        prices=prices,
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
    splits = label_draws(traces, labels, draws, seed)
    questions = count_questions(traces[row] for row in splits[0].train)
    on_questions = f" on about {questions} questions" if questions < labels else ""
    return splits, f"{labels} labels{on_questions}, {draws} draws"


class _Compared(NamedTuple):
    """A comparison, with the `traces` that it scored and the `results` of its arms, the debate's included."""

    comparison: Comparison
    bootstrap: BootstrapScores
    traces: list[Trace]
    lineup: Lineup
    baseline: str
    results: dict[str, ArmResult]


def run_comparison(
    runs: Mapping[str, Subjects],
    *,
    arms: Iterable[RuleSpec] | None = None,
    seed: int = 0,
    cluster: Literal["group", "seed"] = "group",
    **settings: Any,
) -> tuple[Comparison, BootstrapScores]:
    """The comparison on some runs, with any criteria pooled. The `settings` are those of `_compared`."""
    specs = None if arms is None else list(arms)
    seats = [seat for run in runs.values() for seat in run.seats]
    first_name, first = next(iter(runs.items()))
    for name, run in runs.items():
        if run.criteria.keys() != first.criteria.keys():
            raise InputError(f"{first_name} and {name} have different criteria; choose one with --criterion")

    def compared(subject: Subject) -> _Compared:
        own = {
            name: run.whole if subject is first.whole else run.criteria[subject.name or ""]
            for name, run in runs.items()
        }
        rows = {name: its.rows for name, its in own.items() if its}
        return _compared(subject, rows, seats=seats, arms=specs, seed=seed, cluster=cluster, **settings)

    parts, notices = first.each(compared)
    criteria = {name: part for name, part in parts.items() if name is not None}
    comparison, bootstrap = _pooled(criteria, cluster, seed) if criteria else parts[None][:2]
    return Comparison(**dict(comparison) | {"notices": [*notices, *comparison.notices]}), bootstrap


def _compared(
    subject: Subject,
    rows: Mapping[str, Rows],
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
    """The comparison on one criterion. `subject` is that of the first run, and `rows` are every run's."""
    runs, notices = lined_up(rows)
    for name, traces in runs.items():
        runs[name], assumed = priced(traces, prices, seats)
        notices += assumed
    scorable = next(iter(runs.values()))
    splits, design = make_splits(scorable, labels, draws, seed)
    clusters = clusters_of(scorable, cluster)
    rules = make_arms(FREE_ARMS if arms is None else arms)
    for run, arm in product(runs, rules):
        require_by_columns(arm.rule, rows[run].roles.others, rows[run].table.name)
        if isinstance(arm.rule, LLMAggregator):
            if council is None:
                raise InputError(f"{arm.name} calls a model, so it needs a council (--config)")
            require_texts(arm, runs[run])
    lineup = Lineup(rules, runs, len(splits[0].train), seed, ablations, isotonic, arms is None)
    baseline = lineup.baseline(baseline)
    notices += doubts_about(scorable, rules, splits, clusters, cluster)

    blinded = {name: [trace.blinded() for trace in traces] for name, traces in runs.items()}
    decided: dict[tuple[int, str], list[Decided]] = {}

    def predictor_of(arm: Arm, run: str) -> Predictor:
        if not (council and isinstance(arm.rule, LLMAggregator)):
            return Predictor(arm, runs[run], blinded[run], stakes=subject.stakes)
        # A variant uses the decisions that its arm has paid for.
        if (key := (id(arm.rule), run)) not in decided:
            decided[key] = run_llm_aggregator(_council_for(council, subject.name), arm.rule, runs[run], progress)
            notices.extend(about_failures(arm, decided[key]))
        return model_predictor(arm, runs[run], decided[key])

    predictors = {name: predictor_of(*entry) for name, entry in lineup.all.items()}
    predictors = {name: x for name, x in predictors.items() if x.gives_probability or not x.arm.isotonic}
    if baseline not in predictors:
        raise InputError(f"the baseline {baseline!r} has no probabilities to recalibrate")
    scores = {}
    with progress_bar("comparing", len(predictors), progress) as advance:
        for name, predictor in predictors.items():
            scores[name] = [predictor.score(split) for split in splits]
            advance(name)
    bootstrap = BootstrapScores(scores, splits, clusters, seed)
    results = {name: _result(predictor, bootstrap) for name, predictor in predictors.items()}
    findings = _findings(bootstrap, results, baseline, lineup, scorable, count_questions(scorable))
    comparison = Comparison(design=design, notices=list(dict.fromkeys(notices)), **findings)
    return _Compared(comparison, bootstrap, scorable, lineup, baseline, results)


def doubts_about(
    traces: Sequence[Trace], rules: Sequence[Arm], splits: Sequence[Split], clusters: Ints, cluster: str
) -> Iterator[Notice]:
    if len({trace.attack.phase for trace in traces if trace.attack and trace.attack.phase}) == 1:
        message = "this adversary changes after calibration; to see that, join the calibration traces to the later ones"
        yield Notice(code="missing_phase", message=message)
    if len(splits[0].train) < FEWEST_GAMES and any(escalates(arm.rule) for arm in rules):
        message = f"with under {FEWEST_GAMES} labels, `auto` doesn't escalate, and asks every seat"
        yield notice_of("not_escalating", message, needed=FEWEST_GAMES)
    if (count := int(clusters.max()) + 1) < _FEWEST_CLUSTERS:
        noun = "seeds" if cluster == "seed" else "clusters"
        yield notice_of("few_clusters", f"with only {count} {noun}, the intervals are too narrow", clusters=count)


def _findings(
    bootstrap: BootstrapScores,
    results: Mapping[str, ArmResult],
    baseline: str,
    lineup: Lineup,
    traces: Sequence[Trace],
    questions: int,
    best_seat: str | None = None,
) -> dict[str, Any]:
    """The fields of a `Comparison` that follow from its arms' scores."""
    shown = [name for name in lineup.shown if name in results]
    seats = seat_results(traces)
    recommended, recommendation = advise(bootstrap, lineup.main, seats, questions, best_seat)
    between_runs = [bootstrap.head_to_head(*pair) for pair in lineup.between_runs]
    if between_runs:
        recommendation = f"{about_runs(bootstrap, between_runs)} {recommendation}"
    of_the_debate = [results[name] for name in lineup.of_the_debate if name in results]
    return {
        "questions": questions,
        "arms": [results[name] for name in shown],
        "head_to_head": [bootstrap.head_to_head(name, baseline) for name in shown if name != baseline],
        "seats": seats,
        "attack": impact(traces),
        "recommended": recommended,
        "recommendation": recommendation,
        "debate": debate_in(bootstrap, of_the_debate) if len(of_the_debate) > 1 else None,
        "between_runs": between_runs,
    }


def _pooled(
    parts: Mapping[str, _Compared], cluster: Literal["group", "seed"], seed: int
) -> tuple[Comparison, BootstrapScores]:
    """The criteria's comparisons as one. A row has the same group under each, so they are resampled together."""
    criteria = {name: part.comparison for name, part in parts.items()}
    each = list(criteria.values())
    first = next(iter(parts.values()))
    traces = [trace for part in parts.values() for trace in part.traces]
    bootstrap = BootstrapScores.joined([part.bootstrap for part in parts.values()], clusters_of(traces, cluster), seed)
    if first.baseline not in bootstrap.pooled:
        raise InputError(f"the baseline {first.baseline!r} is not an arm on every criterion")

    def result(arm: str) -> ArmResult:
        def mean(field: str) -> float | None:
            values = [getattr(part.results[arm], field) for part in parts.values()]
            return (
                None if None in values else float(np.average(values, weights=[len(x.traces) for x in parts.values()]))
            )

        # Calibration errors of opposite sign would cancel if the criteria shared their bins.
        averaged = {field: mean(field) for field in ("ece", "ece_equal_mass", *Effort._fields)}
        return ArmResult(**_scores(arm, bootstrap) | averaged, models=first.results[arm].models)

    results = {arm: result(arm) for arm in first.results if arm in bootstrap.pooled}
    best_seats = dict.fromkeys(best_alone(own.seats).seat for own in each)
    best_seat = " or ".join(best_seats) + (", as each criterion chooses" if len(best_seats) > 1 else "")
    questions = sum(own.questions for own in each)
    comparison = Comparison(
        design=design_for_criteria(" or ".join(dict.fromkeys(own.design for own in each))),
        criteria=criteria,
        notices=of_criteria({name: own.notices for name, own in criteria.items()}),
        **_findings(bootstrap, results, first.baseline, first.lineup, traces, questions, best_seat),
    )
    return comparison, bootstrap


def clusters_of(traces: Sequence[Trace], cluster: Literal["group", "seed"]) -> Ints:
    """Each trace's cluster, numbered from 0."""
    if cluster == "group":
        numbers = group_numbers(traces)
    else:
        _, numbers = np.unique([trace.seed for trace in traces], return_inverse=True)
    if not numbers.any():
        raise TooFewLabels(f"clustering by {cluster} needs more than one {cluster}")
    return numbers


def _result(predictor: Predictor, bootstrap: BootstrapScores) -> ArmResult:
    arm = predictor.arm.name
    has_probability = bootstrap.has_probability(arm)
    draws = bootstrap.draws(arm)
    return ArmResult(
        **_scores(arm, bootstrap),
        ece_equal_mass=np.mean([scores.ece_equal_mass() for scores in draws]) if has_probability else None,
        models=predictor.models,
        **effort(predictor)._asdict(),
    )


def _scores(arm: str, bootstrap: BootstrapScores) -> dict[str, Any]:
    """The fields of an `ArmResult` that its predictions give."""
    rps = bootstrap.pooled[arm].rps.mean()
    return bootstrap.scores(arm) | {"arm": arm, "rps": None if np.isnan(rps) else rps}
