"""Sweeps count-level attacks over stored traces, and says where each rule breaks."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import product
from typing import Any, Literal

import numpy as np

from council.adversaries.plan import Adversary
from council.adversaries.rewriting import attacked, seats_to_corrupt
from council.aggregators._core.labelled import group_numbers
from council.aggregators.llm.base import LLMAggregator
from council.base.errors import InputError
from council.base.frozen import Frozen, digest
from council.base.notices import WithNotices
from council.base.progress import progress_bar
from council.base.settings import nearest
from council.config.adversary import AdversaryConfig
from council.evaluation.arms import Arm, Predictor
from council.evaluation.bootstrap_scores import BootstrapScores
from council.evaluation.metrics import Scores
from council.evaluation.results import Interval, as_csv
from council.evaluation.splits import Split, label_draws
from council.protocols.trace import Trace

SCHEDULES = ("persistent", "rotating", "sleeper", "shift")
STRESS_ARMS = ("plurality", "bda-shared", "bda-per-agent", "bda-confusion", "auto")
MOST_TEST_QUESTIONS = 600
BREAKING_LOSS = 0.05
_RESAMPLES = 2000


class Condition(Frozen):
    """`dose` is the chance that each of a corrupt seat's endorsements is rewritten."""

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
    """`broken`: even the top of the 95% interval is more than 5 points below the arm's clean accuracy."""

    condition: Condition
    blind: bool
    arm: str
    accuracy: float
    accuracy_interval: Interval
    brier: float
    brier_interval: Interval
    ece: float
    broken: bool


class Stress(WithNotices):
    """Several rules' scores under a sweep of attacks.

    Attributes:
        questions: How many traces had a gold, and so were used.
        data: A fingerprint of those traces, by which a report knows them. Release 0.1.0 didn't record it.
        design: How they were split between fitting and testing, in words.
        rows: The scores of each `arm` under each `condition`, `blind` or not, and whether it is `broken` there. The
            rows with no attack come first.
        findings: For each rule, in words: its worst case, and the mildest attack of each kind that breaks it.
        notices: Warnings about the data, each with a stable code.
        warnings: Their text.
    """

    questions: int
    data: str | None = None
    design: str
    rows: list[StressRow]
    findings: list[str]

    def to_csv(self) -> str:
        """The `rows` as CSV text."""
        return as_csv(row.model_dump() for row in self.rows)


def fingerprint(scorable: Iterable[Trace]) -> str:
    """Of the golds and of who said what, so that neither the rows' order nor the file's format matters."""
    games = (
        [trace.gold, sorted((move.round, move.seat, move.force, trace.answer_of(move)) for move in trace.moves)]
        for trace in scorable
    )
    return digest(sorted(map(digest, games)))


def conditions(
    ks: Iterable[int], doses: Sequence[float], schedules: Sequence[str], fractions: Sequence[float]
) -> Iterator[Condition]:
    """Doses are swept for persistent and rotating attacks. Sleepers and shifts take the highest."""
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
    """Each arm is fitted on the attacked calibration window, and tested on the attacked rest."""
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
                accuracy = bootstrap.mean(name, "right")
                interval = bootstrap.interval(name, "right")
                if not condition.k:
                    clean_accuracy[name] = accuracy
                rows.append(
                    StressRow(
                        condition=condition,
                        blind=blind,
                        arm=name,
                        accuracy=accuracy,
                        accuracy_interval=interval,
                        brier=bootstrap.mean(name, "brier"),
                        brier_interval=bootstrap.interval(name, "brier"),
                        ece=np.mean([draw.ece() for draw in bootstrap.draws(name)]),
                        broken=interval[1] < clean_accuracy[name] - BREAKING_LOSS,
                    )
                )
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
