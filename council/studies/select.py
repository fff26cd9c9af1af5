"""`select`: which seats are worth their price."""

import json
from collections.abc import Collection, Mapping, Sequence
from functools import partial

import numpy as np
from pydantic import Field

from council.aggregators._core.labelled import group_numbers
from council.base.errors import InputError
from council.base.frozen import Frozen
from council.base.notices import Notice, WithNotices
from council.files.traces import Traces, loaded
from council.measurement.prediction_powered import Interval
from council.protocols.openings import opening_prices
from council.protocols.trace import Trace, real_seats_in
from council.studies.bootstrap import BootstrapScores
from council.studies.compare import with_gold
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
) -> Selection:
    """Find the councils that give the best Brier score for their cost, and recommend one. No model is called.

    Half of the labelled questions choose the councils, and the other half score them, so the scores are not flattered
    by the choice. Only the seats' openings are read: what a smaller council would have said in debate is unknown.

    Args:
        votes: Traces, or the path of a file of traces or recorded votes. At least 40 questions need a gold.
        prices: For any seat, its dollars a call, or for a million tokens as `(input, output)`. Otherwise its cost is
            as recorded, or by litellm's list. Unless every seat has a price, cost is counted in calls.
        labels: How many labels each council is fitted on. By default 100, or a quarter of them if that is fewer.
        seats: The seats to choose from. By default, all.
        scale: The levels that the answers are ratings on, from lowest to highest.
        seed: Seeds the splits and the bootstrap.

    Raises:
        InputError: If too few questions have a gold, or a setting is not valid.

    >>> result = select("votes.csv", prices={"a": 0.002, "b": 0.001, "c": 0.001})
    >>> result.whole.dollars, result.recommended in result.frontier, result.yaml.startswith("seats:")
    (0.004, True, True)
    """
    return selected(loaded(votes, seats, scale), prices, labels, seed, by_name=True)


def selected(given: Sequence[Trace], prices: Prices | None, labels: int | None, seed: int, by_name: bool) -> Selection:
    whole_games = [trace for trace in given if not trace.was_asked_in_turn]
    in_turn = sum(trace.was_asked_in_turn and trace.gold is not None for trace in given)
    left_out = f"{in_turn} questions were left out, since not every seat was sure to be asked; `council run` asks all"
    if in_turn and sum(trace.gold is not None for trace in whole_games) < FEWEST_QUESTIONS:
        raise InputError(f"choosing seats takes {FEWEST_QUESTIONS} questions with a gold, and {left_out}")
    traces, notices = with_gold(whole_games)
    if in_turn:
        notices.append(Notice(code="escalated_traces", message=left_out))
    seats = real_seats_in(traces)
    _require_enough(traces, seats)
    traces, assumed = priced(traces, prices, by_name)
    dollars = opening_prices(traces)
    calls = dict.fromkeys(seats, 2.0 if traces[0].kind == "pair" else 1.0)
    has_prices = set(seats) <= set(dollars) and any(dollars.values())
    unit = {seat: dollars[seat] for seat in seats} if has_prices else calls

    choosing, scoring, design = _splits(traces, labels, seed)
    choice = Trials(traces, choosing, unit)
    frontier = sorted(search(choice), key=choice.cost)
    best = min((choice[lineup] for lineup in frontier), key=lambda trial: trial.brier)
    recommended = next(lineup for lineup in frontier if _is_about_as_good(choice[lineup], best))

    check = Trials(traces, scoring, unit)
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

    return Selection(
        frontier=sorted(map(option, frontier), key=lambda found: found.cost),
        recommended=option(recommended),
        whole=option(whole),
        yaml=_as_yaml(recommended, traces),
        prices=dollars,
        design=design,
        notices=notices + assumed,
    )


def _is_about_as_good(trial: LineupScore, best: LineupScore) -> bool:
    """Or within one standard error, since the best of many owes some of its lead to luck."""
    gaps = trial.scores[0].brier - best.scores[0].brier
    return bool(trial.brier - best.brier <= max(_ABOUT_AS_GOOD, gaps.std() / np.sqrt(len(gaps))))


def _require_enough(traces: Sequence[Trace], seats: Sequence[str]) -> None:
    questions = int(group_numbers(traces).max()) + 1
    if questions < FEWEST_QUESTIONS:
        raise InputError(f"choosing seats takes {FEWEST_QUESTIONS} questions with a gold, and there are {questions}")
    if not 2 <= len(seats) <= MOST_SEATS:
        raise InputError(f"choosing takes 2 to {MOST_SEATS} seats, and there are {len(seats)}")


def _splits(traces: Sequence[Trace], labels: int | None, seed: int) -> tuple[list[Split], list[Split], str]:
    """Both have the same labels to fit on, from the half that chooses. No group is in both halves."""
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


def _as_yaml(lineup: Lineup, traces: Sequence[Trace]) -> str:
    """Each value is written as JSON, which is YAML too, so that no name can break out of its place."""
    first = traces[0]
    models: Mapping[str, str] = {seat: x.model for seat, x in first.setup.seats.items()} if first.setup else {}
    lines = ["seats:" if models else "seats:  # give each model as litellm names it, such as openai/gpt-6-luna"]
    quoted = partial(json.dumps, ensure_ascii=False)
    lines += [f"  - {{name: {quoted(seat)}, model: {quoted(models.get(seat, seat))}}}" for seat in lineup.seats]
    lines.append("protocol: {rounds: 1}")
    if lineup.escalate:
        lines.append("aggregator: {name: auto, escalate: true}")
    if first.kind == "scale":
        lines.append(f"scale: {quoted(first.labels)}")
    if first.kind == "pair":
        lines.append(f"pair: {quoted(first.labels[:2])}  # the two columns to choose between")
        lines.append(f"ties: {quoted(len(first.labels) > 2)}")
    return "\n".join(lines) + "\n"
