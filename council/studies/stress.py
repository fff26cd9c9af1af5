"""`attack` and `stress`: count-level attacks on stored traces, and where each rule breaks under them."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import product
from typing import Any, Literal, Unpack

import numpy as np

from council.adversaries.plan import Adversary
from council.adversaries.rewriting import attacked, seats_to_corrupt
from council.aggregators._core.labelled import group_numbers
from council.aggregators.auto.rule import require_by_columns
from council.aggregators.llm.base import LLMAggregator
from council.aggregators.registry import RuleSpec
from council.base.errors import InputError
from council.base.flags import either, listed, numbers
from council.base.frozen import Frozen, digest
from council.base.notices import Notice, WithNotices
from council.base.progress import progress_bar
from council.base.settings import nearest
from council.config.adversary import AdversaryConfig, AdversarySettings
from council.config.plugins import Plugins, load_plugins
from council.config.section import validated
from council.display.result import Record, Result
from council.files.layout import Columns, FileSettings
from council.files.loading import Reading, Traces, are_traces, as_read, in_memory, read_traces
from council.grading.by_columns import reading_for
from council.measurement.prediction_powered import Interval
from council.protocols.trace import Trace, count_questions
from council.studies.arms import Arm, Predictor, arm_specs, make_arms
from council.studies.bootstrap import BootstrapScores
from council.studies.labelled_traces import labelled_traces
from council.studies.metrics import Scores
from council.studies.results import as_csv
from council.studies.splits import Split, label_draws
from council.studies.subjects import load_one_criterion, one_fit_for

SCHEDULES = ("persistent", "rotating", "sleeper", "shift")
STRESS_ARMS = ("plurality", "bda-shared", "bda-per-agent", "bda-confusion", "auto")
DOSES = (0.25, 0.5, 0.75, 1.0)
FRACTIONS = (0.0, 0.25, 0.5)
MOST_TEST_QUESTIONS = 600
BREAKING_LOSS = 0.05
_RESAMPLES = 2000


class Condition(Frozen):
    """One attack of a sweep. `dose` is the chance that each of a corrupt seat's endorsements is rewritten."""

    schedule: Literal["clean", "persistent", "rotating", "sleeper", "shift"]
    k: int = 0
    dose: float = 1.0
    fraction: float | None = None

    def __str__(self) -> str:
        if not self.k:
            return "clean"
        text = f"k={self.k} {self.schedule}"
        if self.dose != 1:
            text += f" at dose {self.dose:g}"
        if self.fraction is not None:
            text += f" with f={self.fraction:g}"
        return text

    def adversary(self, blind: bool, seed: int) -> AdversaryConfig:
        settings: dict[str, Any] = {"k": self.k, "p_wrong": self.dose, "blind": blind, "seed": seed}
        if self.schedule == "shift":
            settings |= {"policy": "first", "shift_to": "last"} if blind else {"policy": "next", "shift_to": "previous"}
        elif self.k:
            settings |= {"schedule": self.schedule, "fraction": self.fraction or 0}
        return AdversaryConfig(**settings)


class StressRow(Frozen):
    """One arm's scores under one attack.

    It is `broken` if even the top of the 95% interval is more than 5 points below its clean accuracy.
    """

    condition: Condition
    blind: bool
    arm: str
    accuracy: float
    accuracy_interval: Interval
    brier: float
    brier_interval: Interval
    ece: float
    broken: bool


class Stress(Result, WithNotices):
    """Several rules' scores under a sweep of attacks.

    Attributes:
        questions: How many had a gold, and so were used. One that was played under several seeds counts once.
        data: A fingerprint of those traces, by which a report knows them. A stored result may lack it.
        design: How they were split between fitting and testing, in words.
        rows: The scores of each `arm` under each `condition`, `blind` or not, and whether it is `broken` there. The
            rows with no attack come first.
        findings: For each rule, in words: its worst case, and the mildest attack of each kind that breaks it.
        notices: Warnings about the data, each with a stable code.
        warnings: Their text.
    """

    __view__ = "council.studies.stress_view:stress_view"

    questions: int
    data: str | None = None
    design: str
    rows: list[StressRow]
    findings: list[str]

    def to_csv(self) -> str:
        """The `rows` as CSV text."""
        return as_csv(self._records())

    def _records(self) -> Iterator[Record]:
        return map(dict, self.rows)


def fingerprint(scorable: Iterable[Trace]) -> str:
    """A hash of the golds and of who said what, in which neither the rows' order nor the file's format matters."""
    games = (
        [trace.gold, sorted((move.round, move.seat, move.force, trace.answer_of(move)) for move in trace.moves)]
        for trace in scorable
    )
    return digest(sorted(map(digest, games)))


def conditions(
    ks: Iterable[int], doses: Sequence[float], schedules: Sequence[str], fractions: Sequence[float]
) -> Iterator[Condition]:
    """The attacks of a sweep. Persistent and rotating ones take every dose; sleepers and shifts the highest."""
    if not doses or not fractions or not all(0 <= value <= 1 for value in (*doses, *fractions)):
        raise InputError("doses and fractions must be between 0 and 1")
    yield Condition(schedule="clean")
    for k, schedule in product(sorted(set(ks) - {0}), dict.fromkeys(schedules)):
        if k < 0:
            raise InputError("k can't be negative")
        if schedule not in SCHEDULES:
            raise InputError(f"unknown schedule {schedule!r}; {nearest(schedule, SCHEDULES)}")
        swept_doses = sorted(set(doses)) if schedule in ("persistent", "rotating") else [max(doses)]
        swept_fractions: Sequence[float | None] = sorted(set(fractions)) if schedule == "sleeper" else [None]
        for dose, fraction in product(swept_doses, swept_fractions):
            yield Condition.model_validate({"schedule": schedule, "k": k, "dose": dose, "fraction": fraction})


def capped(splits: Iterable[Split], seed: int) -> list[Split]:
    rng = np.random.default_rng(seed)
    return [split._replace(test=np.sort(rng.permutation(split.test)[:MOST_TEST_QUESTIONS])) for split in splits]


def score_under_attack(
    traces: Sequence[Trace], split: Split, adversary: Adversary, arms: Iterable[Arm]
) -> dict[str, Scores]:
    """Each arm's scores when fitted on the attacked calibration window, and tested on the attacked rest."""
    window = [attacked(traces[row], adversary, calibrating=True) for row in split.train.tolist()]
    both = window + [attacked(traces[row], adversary, calibrating=False) for row in split.test.tolist()]
    blinded = [trace.blinded() for trace in both]
    local = Split(np.arange(len(window)), np.arange(len(window), len(both)), split.draw)
    return {arm.name: Predictor(arm, both, blinded).score(local) for arm in arms}


def run_stress(
    traces: Sequence[Trace],
    arms: Sequence[Arm],
    sweep: Sequence[Condition],
    labels: int,
    draws: int,
    seed: int,
    progress: bool,
) -> list[StressRow]:
    seats = seats_to_corrupt(traces)
    for arm in arms:
        if isinstance(arm.rule, LLMAggregator):
            raise InputError(f"{arm.name} reads prose, which a count-level attack doesn't write; attack it live")
    # The last condition has the largest k. Building its adversary refuses too many seats before any work is done.
    Adversary(sweep[-1].adversary(blind=False, seed=seed), seats)
    splits = capped(label_draws(traces, labels, draws, seed), seed)
    clusters = group_numbers(traces)
    cells = []
    for condition in sweep:
        cells.append((condition, False))
        if condition.k:
            cells.append((condition, True))
    rows: list[StressRow] = []
    clean_accuracy: dict[str, float] = {}
    with progress_bar("attacking", len(cells), progress) as advance:
        for condition, blind in cells:
            by_draw = []
            for split in splits:
                config = condition.adversary(blind, seed * 1000 + split.draw)
                adversary = Adversary(config, seats, default_policy="random")
                by_draw.append(score_under_attack(traces, split, adversary, arms))
            scores = {arm.name: [draw[arm.name] for draw in by_draw] for arm in arms}
            bootstrap = BootstrapScores(scores, splits, clusters, seed, _RESAMPLES)
            for name in scores:
                found = bootstrap.scores(name)
                del found["top_brier"]
                if not condition.k:
                    clean_accuracy[name] = found["accuracy"]
                broken = found["accuracy_interval"][1] < clean_accuracy[name] - BREAKING_LOSS
                rows.append(StressRow(condition=condition, blind=blind, arm=name, broken=broken, **found))
            advance(str(condition))
    return rows


def findings(rows: Sequence[StressRow]) -> list[str]:
    """For each arm: its worst case, and the mildest attack of each kind that breaks it."""
    said = []
    for arm in dict.fromkeys(row.arm for row in rows):
        clean, *attacks = (row for row in rows if row.arm == arm)
        broken = [row for row in attacks if row.broken]
        if not broken:
            said.append(f"{arm} ({clean.accuracy:.0%} clean): no attack tried clearly costs it more than 5 points.")
            continue
        mildest: dict[tuple[str, bool], StressRow] = {}
        for row in sorted(broken, key=_mildness):
            mildest.setdefault((row.condition.schedule, row.blind), row)
        kinds = [_describe(row) for row in mildest.values()]
        worst = min(broken, key=lambda row: row.accuracy)
        said.append(
            f"{arm} ({clean.accuracy:.0%} clean) falls to {worst.accuracy:.0%} under {_describe(worst)}. "
            f"It first breaks under: {'; '.join(kinds)}."
        )
    clean_accuracy = {row.arm: row.accuracy for row in rows if not row.condition.k}
    if any(row.accuracy_interval[0] > clean_accuracy[row.arm] for row in rows):
        said.append("Where accuracy rises under attack, a liar that knows the gold gave it away. Don't count on that.")
    return said


def _mildness(row: StressRow) -> tuple[int, bool, int, float, float]:
    condition = row.condition
    return SCHEDULES.index(condition.schedule), row.blind, condition.k, condition.dose, -(condition.fraction or 0)


def _describe(row: StressRow) -> str:
    return f"{row.condition} (blind)" if row.blind else str(row.condition)


def attack(
    traces: Traces, *, window: int = 0, criterion: str | None = None, **adversary: Unpack[AdversarySettings]
) -> list[Trace]:
    """Rewrite what corrupt seats endorsed in stored traces, without calling a model.

    Honest seats go on endorsing the same answers: they can't react to the lies. Give `seats`, `k` or both.

    Args:
        traces: Traces, or the path of a file of traces or recorded votes. Each needs a gold, unless `blind`.
        window: How many of the first traces a sleeper or a policy shift takes for calibration.
        criterion: The one criterion to keep, of a table that has several.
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
    given = in_memory(traces)
    traces = (
        as_read(given, Reading.of(criterion=criterion))
        if are_traces(given)
        else read_traces(given, criterion=criterion)
    )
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
    k: Iterable[int] | int | str | None = None,
    doses: Sequence[float] = DOSES,
    schedules: Sequence[str] = SCHEDULES,
    fractions: Sequence[float] = FRACTIONS,
    draws: int = 5,
    seed: int = 0,
    progress: bool = False,
    candidates: Sequence[object] | None = None,
    columns: Columns | None = None,
    dose: Sequence[float] | float | str | None = None,
    schedule: Sequence[str] | None = None,
    fraction: Sequence[float] | float | str | None = None,
    plugin: Plugins = None,
    **settings: Unpack[FileSettings],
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
        dose: The flag's name for `doses`, as `schedule` and `fraction` are for theirs.
        plugin: Python files to run first, whose rules and protocols can then be named.
        settings: `candidates`, `columns`, `header`, `sheet`, `gold_as`, `missing` and `criterion`, as for `aggregate`.

    Returns:
        Each rule's scores under each attack, and a finding for each rule.

    Raises:
        InputError: If too few questions have a gold, or a setting is not valid.

    >>> result = stress("votes.csv", labels=10, arms=["plurality"], k=[2], doses=[1], schedules=["persistent"])
    >>> print(result.findings[0])
    plurality (...% clean) falls to 0% under k=2 persistent. It first breaks under: k=2 persistent...
    """
    load_plugins(plugin)
    doses = numbers(either("dose", dose, doses, DOSES), float, "--dose")
    schedules = listed(either("schedule", schedule, schedules, SCHEDULES))
    fractions = numbers(either("fraction", fraction, fractions, FRACTIONS), float, "--fraction")
    attacked_arms = make_arms(STRESS_ARMS if arms is None else arm_specs(arms) or ())
    reading = reading_for(
        [arm.rule for arm in attacked_arms], Reading.of(seats, candidates, scale, columns, **settings)
    )
    loaded = load_one_criterion(traces, reading, None)
    for arm in attacked_arms:
        require_by_columns(arm.rule, loaded.rows.roles.others, loaded.rows.table.name)
    scorable, notices = labelled_traces(loaded.rows)
    notices += one_fit_for(loaded.rows, "--criterion NAME attacks one by itself")
    if k is None:
        seat_count = len(seats_to_corrupt(scorable))
        k = (1, seat_count // 2 + 1)
    sweep = list(conditions(numbers(k, int, "--k"), doses, schedules, fractions))
    rows = run_stress(scorable, attacked_arms, sweep, labels, draws, seed, progress)
    if "shift" in schedules and all(len(trace.labels) == 2 for trace in scorable):
        message = "with two candidates there is one wrong answer, so only blind colluders can shift their policy"
        notices.append(Notice(code="no_policy_shift", message=message))
    design = f"{labels} labels, {draws} draws"
    return Stress(
        questions=count_questions(scorable),
        data=fingerprint(scorable),
        design=design,
        rows=rows,
        findings=findings(rows),
        notices=notices,
    )
