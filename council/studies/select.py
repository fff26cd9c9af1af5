"""`select`: which seats are worth their price."""

import json
from collections.abc import Collection, Mapping, Sequence
from functools import partial
from typing import Any, Unpack

import numpy as np
from pydantic import Field

from council.aggregators._core.labelled import group_numbers
from council.base.errors import InputError
from council.base.frozen import Frozen
from council.base.notices import Notice, WithNotices, notice_of
from council.config.stakes import Stakes
from council.files.layout import Columns, FileSettings
from council.files.loading import Reading, Traces
from council.grading.sources import load_labelled, stakes_for
from council.labels.sheets import GoldSource
from council.measurement.prediction_powered import Interval
from council.protocols.openings import opening_prices
from council.protocols.rows import Rows
from council.protocols.trace import Trace, real_seats_in
from council.studies.bootstrap import BootstrapScores
from council.studies.labelled_traces import labelled_traces
from council.studies.prices import Prices, priced
from council.studies.results import Difference
from council.studies.splits import Split, label_draws
from council.studies.subsets import Lineup, LineupScore, Trials, search

FEWEST_QUESTIONS = 40
MOST_SEATS = 100
_USUAL_LABELS = 100
_DRAWS = 3
_MOST_ROWS_TO_CHOOSE_BY = 500
_MOST_ROWS_TO_SCORE = 1000
# A council within this of the best Brier score is about as good.
_ABOUT_AS_GOOD = 0.01


class Option(Frozen):
    """A council of some of the seats, scored on rows that played no part in choosing it.

    Attributes:
        seats: Its seats, and `escalate` whether they are asked in turn.
        calls: Model calls for one question, audits included, and `dollars` their cost, if every price is known.
        accuracy: The share of right answers.
        brier: The multiclass Brier score, with its 95% `brier_interval`. Lower is better.
        brier_gap: That score less the whole council's, with a paired 95% interval.
    """

    seats: list[str]
    escalate: bool
    calls: float
    dollars: float | None
    accuracy: float
    brier: float
    brier_interval: Interval
    brier_gap: Difference

    @property
    def cost(self) -> float:
        return self.calls if self.dollars is None else self.dollars


class Selection(WithNotices):
    """Which seats are worth their price.

    Attributes:
        frontier: With and without escalation, the councils that no cheaper one beat, the cheapest first.
        recommended: The cheapest of them that was about as good as the best.
        whole: Every seat, asked at once.
        yaml: The recommended council, as a council file.
        prices: Dollars for each seat's answer, where known.
        design: Which rows chose and which scored, in words.
        notices: What was assumed, each with a stable code. `warnings` is their text.
    """

    frontier: list[Option]
    recommended: Option
    whole: Option
    yaml: str = Field(repr=False)
    prices: dict[str, float]
    design: str


def select(
    votes: Traces,
    *,
    prices: Prices | None = None,
    labels: int | None = None,
    seats: Collection[str] | None = None,
    scale: Sequence[object] | None = None,
    seed: int = 0,
    golds: GoldSource | None = None,
    costs: Mapping[Any, float] | None = None,
    base_rate: Mapping[Any, float] | None = None,
    candidates: Sequence[object] | None = None,
    columns: Columns | None = None,
    **settings: Unpack[FileSettings],
) -> Selection:
    """Find the councils that give the best Brier score for their cost, and recommend one. No model is called.

    Half of the labelled questions choose the councils, and the other half score them, so the scores are not flattered
    by the choice. Only the seats' openings are read: what a smaller council would have said in debate is unknown.

    Args:
        votes: Traces, recorded votes or a verdict table, as for `compare`. At least 40 questions need a gold.
        prices: For any seat, its dollars a call, or for a million tokens as `(input, output)`. Otherwise its cost is
            as recorded, or by litellm's list. Unless every seat has a price, cost is counted in calls.
        labels: How many labels each council is fitted on. By default 100, or a quarter of them if that is fewer.
        seats: The seats to choose from. By default, all.
        scale: The levels that the answers are ratings on, from lowest to highest.
        seed: Seeds the splits and the bootstrap.
        golds: More labels, as for `aggregate`.
        costs: What it costs to miss each true class, and `base_rate` each class's share of the rows to come. The
            verdicts that are scored are made under them. By default, those that a verdict table was made under.
        settings: `candidates`, `columns`, `header`, `sheet`, `gold_as` and `missing`, as for `aggregate`.

    Raises:
        InputError: If too few questions have a gold, or a setting is not valid.

    >>> result = select("votes.csv", prices={"a": 0.002, "b": 0.001, "c": 0.001})
    >>> result.whole.dollars, result.recommended in result.frontier, result.yaml.startswith("seats:")
    (0.004, True, True)
    """
    loaded = load_labelled(votes, Reading.of(seats, candidates, scale, columns, **settings), golds)
    return selected(loaded.rows, stakes_for(loaded, costs, base_rate), prices, labels, seed, by_name=True)


def selected(
    rows: Rows, stakes: Stakes, prices: Prices | None, labels: int | None, seed: int, by_name: bool
) -> Selection:
    labelled, notices = labelled_traces(rows)
    traces = [trace for trace in labelled if not trace.was_asked_in_turn]
    in_turn = len(labelled) - len(traces)
    left_out = f"{in_turn} questions were left out, since not every seat was sure to be asked; `council run` asks all"
    if in_turn and len(traces) < FEWEST_QUESTIONS:
        raise InputError(f"choosing seats takes {FEWEST_QUESTIONS} questions with a gold, and {left_out}")
    if in_turn:
        notices = [notice for notice in notices if notice.code != "escalated_traces"]
        notices.append(notice_of("escalated_traces", left_out, questions=in_turn))
    seats = real_seats_in(traces)
    _require_enough(traces, seats)
    traces, assumed = priced(traces, prices, by_name)
    dollars = opening_prices(traces)
    calls = {seat: float(len(rows.task.voters([seat]))) for seat in seats}
    has_prices = set(seats) <= set(dollars) and any(dollars.values())
    unit = {seat: dollars[seat] for seat in seats} if has_prices else calls

    choosing, scoring, design = _splits(traces, labels, seed)
    choice = Trials(traces, choosing, unit, stakes)
    frontier = sorted(search(choice), key=choice.cost)
    best = min((choice[lineup] for lineup in frontier), key=lambda trial: trial.brier)
    recommended = next(lineup for lineup in frontier if _is_about_as_good(choice[lineup], best))

    check = Trials(traces, scoring, unit, stakes)
    whole = Lineup(tuple(seats))
    scores = {repr(lineup): check[lineup].scores for lineup in (*frontier, whole)}
    bootstrap = BootstrapScores(scores, scoring, group_numbers(traces), seed, resamples=2000)

    def option(lineup: Lineup) -> Option:
        name = repr(lineup)
        return Option.model_validate(
            {
                "seats": lineup.seats,
                "escalate": lineup.escalate,
                "calls": check[lineup].cost(calls),
                "dollars": round(check.cost(lineup), 12) if has_prices else None,
                "accuracy": bootstrap.mean(name, "right"),
                "brier": bootstrap.mean(name, "brier"),
                "brier_interval": bootstrap.interval(name, "brier"),
                "brier_gap": bootstrap.head_to_head(name, repr(whole)).brier,
            }
        )

    chosen = option(recommended)
    return Selection(
        frontier=sorted(map(option, frontier), key=lambda found: found.cost),
        recommended=chosen,
        whole=option(whole),
        yaml=_as_yaml(recommended, traces, stakes),
        prices=dollars,
        design=design,
        notices=[*_if_shown_worse(chosen, option(whole)), *notices, *assumed],
    )


def _if_shown_worse(recommended: Option, whole: Option) -> list[Notice]:
    """A notice if the questions that played no part in the choice show that it is worse than the whole council."""
    if recommended.brier_gap.interval[0] <= 0:
        return []
    message = (
        f"on questions that played no part in choosing it, the recommended council is measurably worse than the whole: "
        f"right on {recommended.accuracy:.1%} against {whole.accuracy:.1%}, with a Brier score of "
        f"{recommended.brier:.3f} against {whole.brier:.3f}; consider a larger one from the list"
    )
    return [notice_of("worse_than_the_whole", message, accuracy=recommended.accuracy, of_the_whole=whole.accuracy)]


def _is_about_as_good(trial: LineupScore, best: LineupScore) -> bool:
    """Whether a lineup is within a margin or one standard error of the best, which owes some of its lead to luck."""
    gaps = trial.scores[0].brier - best.scores[0].brier
    return bool(trial.brier - best.brier <= max(_ABOUT_AS_GOOD, gaps.std() / np.sqrt(len(gaps))))


def _require_enough(traces: Sequence[Trace], seats: Sequence[str]) -> None:
    questions = int(group_numbers(traces).max()) + 1
    if questions < FEWEST_QUESTIONS:
        raise InputError(f"choosing seats takes {FEWEST_QUESTIONS} questions with a gold, and there are {questions}")
    if not 2 <= len(seats) <= MOST_SEATS:
        raise InputError(f"choosing takes 2 to {MOST_SEATS} seats, and there are {len(seats)}")


def _splits(traces: Sequence[Trace], labels: int | None, seed: int) -> tuple[list[Split], list[Split], str]:
    """The splits that choose and those that score, with the design in words.

    Both have the same labels to fit on, from the half that chooses. No group is in both halves.
    """
    groups = group_numbers(traces)
    rng = np.random.default_rng(max(seed, 0))
    chooses = np.isin(groups, rng.permutation(groups.max() + 1)[::2])
    first = np.flatnonzero(chooses)
    second = np.sort(rng.permutation(np.flatnonzero(~chooses))[:_MOST_ROWS_TO_SCORE])
    labels = min(_USUAL_LABELS, len(first) // 2) if labels is None else labels
    if labels >= len(first):
        raise InputError(f"{labels} labels leave nothing to choose by: half of the questions are {len(first)}")
    draws = label_draws([traces[row] for row in first.tolist()], labels, _DRAWS, seed)
    # The same rows in every draw, as far as may be, so that few need be read.
    rank = rng.permutation(len(first))
    choosing = [
        Split(first[x.train], first[x.test[np.argsort(rank[x.test])][:_MOST_ROWS_TO_CHOOSE_BY]], x.draw) for x in draws
    ]
    scoring = [split._replace(test=second) for split in choosing]
    design = f"chosen on {len(first):,} questions, and scored on {len(second):,} others; fitted on {labels} labels"
    return choosing, scoring, design


def _as_yaml(lineup: Lineup, traces: Sequence[Trace], stakes: Stakes) -> str:
    """A lineup as a council file. Values are written as JSON, which is YAML too, so no name can break out."""
    first = traces[0]
    models: Mapping[str, str] = {seat: x.model for seat, x in first.setup.seats.items()} if first.setup else {}
    lines = ["seats:" if models else "seats:  # give each model as litellm names it, such as openai/gpt-6-luna"]
    quoted = partial(json.dumps, ensure_ascii=False)
    lines += [f"  - {{name: {quoted(seat)}, model: {quoted(models.get(seat, seat))}}}" for seat in lineup.seats]
    lines.append("protocol: {rounds: 1}")
    if lineup.escalate:
        lines.append("aggregator: {name: auto, escalate: true}")
    settings = first.task.settings() | stakes.model_dump(exclude_none=True)
    lines += [f"{key}: {quoted(value)}" for key, value in settings.items() if value != {}]
    return "\n".join(lines) + "\n"
