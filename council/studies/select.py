"""`select`: which seats are worth their price."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import partial
from statistics import fmean
from typing import NamedTuple, Unpack

import numpy as np
from pydantic import Field

from council.aggregators._core.labelled import group_numbers
from council.base.errors import InputError
from council.base.flags import NamedNumbers, either
from council.base.frozen import Frozen
from council.base.notices import Notice, WithNotices, notice_of, of_criteria, prefixed
from council.display.result import Record, Result
from council.files.layout import Columns, FileSettings
from council.files.loading import Reading, Traces
from council.labels.sheets import GoldSource
from council.measurement.prediction_powered import Interval
from council.protocols.openings import opening_prices
from council.protocols.trace import Trace, count_questions, real_seats_in
from council.studies.bootstrap import BootstrapScores
from council.studies.council_file import council_file
from council.studies.labelled_traces import labelled_traces
from council.studies.prices import GivenPrices, Prices, priced, prices_in
from council.studies.results import Difference
from council.studies.splits import Split, TooFewLabels, label_draws
from council.studies.subjects import Subject, Subjects, design_for_criteria, load_subjects, where_labels_allow
from council.studies.subsets import PooledScorer, Subset, SubsetScore, SubsetScorer, search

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
        seats: Its seats, and `escalate` whether they are asked one at a time.
        calls: Model calls for one question, spot checks included, and `dollars` their cost, if every price is known.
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


class Selection(Result, WithNotices):
    """Which seats are worth their price. Under criteria, a question is one row on one criterion.

    Attributes:
        frontier: With and without escalation, the councils that no cheaper one beat, the cheapest first.
        recommended: The cheapest of them that was about as good as the best.
        whole: Every seat, asked at once.
        yaml: The recommended council, as a council file.
        prices: Dollars for each seat's answer, where known.
        design: Which rows chose and which scored, in words.
        criteria: The recommended council's scores on each criterion, if the table has criteria.
        notices: What was assumed, each with a stable code. `warnings` is their text.
    """

    __view__ = "council.studies.selection_view:selection_view"

    frontier: list[Option]
    recommended: Option
    whole: Option
    yaml: str = Field(repr=False)
    prices: dict[str, float]
    design: str
    criteria: dict[str, Option] = Field(default_factory=dict, repr=False, exclude_if=lambda given: not given)

    def _records(self) -> Iterator[Record]:
        for option in (*(x for x in self.frontier if x != self.whole), self.whole):
            yield dict(option) | {"recommended": option == self.recommended}


def select(
    votes: Traces,
    *,
    prices: Prices | None = None,
    labels: int | None = None,
    seats: Collection[str] | None = None,
    scale: Sequence[object] | None = None,
    seed: int = 0,
    golds: GoldSource | None = None,
    costs: NamedNumbers | None = None,
    base_rate: NamedNumbers | None = None,
    candidates: Sequence[object] | None = None,
    columns: Columns | None = None,
    price: GivenPrices | None = None,
    **settings: Unpack[FileSettings],
) -> Selection:
    """Find the councils that give the best Brier score for their cost, and recommend one. No model is called.

    Half of the labelled questions choose the councils, and the other half score them, so the scores are not flattered
    by the choice. Only the seats' openings are read: what a smaller council would have said in debate is unknown.

    On a table with criteria, one council is chosen for them all, with a fit for each. One with too few labels has no
    say in the choice.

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
        price: The flag's name for `prices`.
        settings: `candidates`, `columns`, `header`, `sheet`, `gold_as`, `missing` and `criterion`, as for `aggregate`.

    Raises:
        InputError: If too few questions have a gold, or a setting is not valid.

    >>> result = select("votes.csv", prices={"a": 0.002, "b": 0.001, "c": 0.001})
    >>> result.whole.dollars, result.recommended in result.frontier, result.yaml.startswith("seats:")
    (0.004, True, True)
    """
    subjects = load_subjects(votes, Reading.of(seats, candidates, scale, columns, **settings), golds, costs, base_rate)
    return selected(subjects, prices_in(either("price", price, prices)), labels, seed, by_name=True)


class _Part(NamedTuple):
    """A subject's priced `traces` that can be chosen by, and the splits of them that choose and that score."""

    subject: Subject
    traces: list[Trace]
    notices: list[Notice]
    choosing: Sequence[Split] = ()
    scoring: Sequence[Split] = ()
    questions_to_choose_by: int = 0

    def questions_in(self, rows: Iterable[int]) -> int:
        return count_questions(self.traces[row] for row in rows)


def selected(subjects: Subjects, prices: Prices | None, labels: int | None, seed: int, by_name: bool) -> Selection:
    usable, notices = subjects.each(partial(_usable, prices=prices, seats=subjects.seats, by_name=by_name))
    every_group = dict.fromkeys(x.group for name in sorted(usable, key=str) for x in usable[name].traces)
    numbers = None if None in usable else {group: number for number, group in enumerate(every_group)}
    parts, left_out = where_labels_allow(usable, partial(_split, numbers=numbers, labels=labels, seed=seed))
    traces = [trace for part in parts.values() for trace in part.traces]
    seats = real_seats_in(traces)
    if not 2 <= len(seats) <= MOST_SEATS:
        raise InputError(f"choosing takes 2 to {MOST_SEATS} seats, and there are {len(seats)}")
    dollars = opening_prices(traces)
    calls = {seat: fmean(len(part.subject.rows.task.voters([seat])) for part in parts.values()) for seat in seats}
    has_prices = set(seats) <= set(dollars) and any(dollars.values())
    unit = {seat: dollars[seat] for seat in seats} if has_prices else calls

    choice = PooledScorer(
        [SubsetScorer(part.traces, part.choosing, unit, part.subject.stakes) for part in parts.values()], unit
    )
    frontier = sorted(search(choice), key=choice.cost)
    best = min((choice[subset] for subset in frontier), key=lambda score: score.brier)
    recommended = next(subset for subset in frontier if _is_about_as_good(choice[subset], best))

    whole = Subset(tuple(seats))
    checks = {}
    bootstraps = {}
    for name, part in parts.items():
        scorer = SubsetScorer(part.traces, part.scoring, unit, part.subject.stakes)
        checks[name] = {subset: scorer.score(subset) for subset in dict.fromkeys([*frontier, whole])}
        scores = {repr(subset): found.scores for subset, found in checks[name].items()}
        bootstraps[name] = BootstrapScores(scores, part.scoring, group_numbers(part.traces), seed, resamples=2000)
    pooled = BootstrapScores.joined(bootstraps.values(), group_numbers(traces), seed)

    def option(subset: Subset, criterion: str | None = None) -> Option:
        name = repr(subset)
        bootstrap = pooled if criterion is None else bootstraps[criterion]
        check = SubsetScore.joined([own[subset] for x, own in checks.items() if criterion in (None, x)])
        return Option.model_validate(
            {
                "seats": subset.seats,
                "escalate": subset.escalate,
                "calls": check.cost(calls),
                "dollars": round(check.cost(unit), 12) if has_prices else None,
                "accuracy": bootstrap.mean(name, "right"),
                "brier": bootstrap.mean(name, "brier"),
                "brier_interval": bootstrap.interval(name, "brier"),
                "brier_gap": bootstrap.head_to_head(name, repr(whole)).brier,
            }
        )

    chosen = option(recommended)
    criteria = {name: option(recommended, name) for name in parts if name is not None}
    worse = _if_shown_worse(chosen, option(whole))
    for name, own in criteria.items():
        worse += [prefixed(x, f"{name:.80}: ", criteria=[name]) for x in _if_shown_worse(own, option(whole, name))]
    return Selection(
        frontier=sorted(map(option, frontier), key=lambda found: found.cost),
        recommended=chosen,
        whole=option(whole),
        yaml=council_file(recommended, traces[0], subjects),
        prices=dollars,
        design=design_for_criteria(_design(parts.values())) if criteria else _design(parts.values()),
        criteria=criteria,
        notices=[*worse, *notices, *left_out, *of_criteria({name or "": x.notices for name, x in parts.items()})],
    )


def _usable(subject: Subject, prices: Prices | None, seats: Collection[str], by_name: bool) -> _Part:
    labelled, notices = labelled_traces(subject.rows)
    traces = [trace for trace in labelled if not trace.was_asked_in_turn]
    in_turn = len(labelled) - len(traces)
    left_out = f"{in_turn} questions were left out, since not every seat was sure to be asked; `council run` asks all"
    if in_turn and len(traces) < FEWEST_QUESTIONS:
        raise TooFewLabels(f"choosing seats takes {FEWEST_QUESTIONS} questions with a gold, and {left_out}")
    if in_turn:
        notices = [notice for notice in notices if notice.code != "escalated_traces"]
        notices.append(notice_of("escalated_traces", left_out, questions=in_turn))
    questions = int(group_numbers(traces).max()) + 1
    if questions < FEWEST_QUESTIONS:
        raise TooFewLabels(f"choosing seats takes {FEWEST_QUESTIONS} questions with a gold, and there are {questions}")
    moves = [move for trace in traces for move in trace.moves]
    if repliers := sorted({move.seat for move in moves} - {move.seat for move in moves if move.opens}):
        message = (
            f"only openings are read, so {', '.join(repliers):.200} never counts here, but is charged a call; "
            "`council compare` shows what the replies add"
        )
        notices.append(notice_of("seat_only_replies", message, seats=repliers))
    traces, assumed = priced(traces, prices, seats, by_name)
    return _Part(subject, traces, [*notices, *assumed])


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


def _is_about_as_good(score: SubsetScore, best: SubsetScore) -> bool:
    """Whether a subset is within a margin or one standard error of the best, which owes some of its lead to luck."""
    gaps = score.scores[0].brier - best.scores[0].brier
    return bool(score.brier - best.brier <= max(_ABOUT_AS_GOOD, gaps.std() / np.sqrt(len(gaps))))


def _split(part: _Part, numbers: Mapping[str | None, int] | None, labels: int | None, seed: int) -> _Part:
    """The part with its splits. Criteria share the `numbers` of their groups, and so have the same halves.

    Those that choose and those that score have the same labels to fit on, from the half that chooses.
    """
    rng = np.random.default_rng(max(seed, 0))
    groups = np.array([numbers[trace.group] for trace in part.traces]) if numbers else group_numbers(part.traces)
    chooses = np.isin(groups, rng.permutation(len(numbers) if numbers else groups.max() + 1)[::2])
    first = np.flatnonzero(chooses)
    second = np.sort(rng.permutation(np.flatnonzero(~chooses))[:_MOST_ROWS_TO_SCORE])
    labels = min(_USUAL_LABELS, len(first) // 2) if labels is None else labels
    if labels >= len(first):
        raise TooFewLabels(f"{labels} labels leave nothing to choose by: half of the questions are {len(first)}")
    draws = label_draws([part.traces[row] for row in first.tolist()], labels, _DRAWS, seed)
    # The same rows in every draw, as far as may be, so that few need be read.
    rank = rng.permutation(len(first))
    choosing = [
        Split(first[x.train], first[x.test[np.argsort(rank[x.test])][:_MOST_ROWS_TO_CHOOSE_BY]], x.draw) for x in draws
    ]
    scoring = [split._replace(test=second) for split in choosing]
    return part._replace(choosing=choosing, scoring=scoring, questions_to_choose_by=part.questions_in(first))


def _design(parts: Collection[_Part]) -> str:
    first = sum(part.questions_to_choose_by for part in parts)
    second = sum(part.questions_in(part.scoring[0].test) for part in parts)
    sizes = sorted({len(part.scoring[0].train) for part in parts})
    labels = f"{sizes[0]} to {sizes[-1]}" if len(sizes) > 1 else sizes[0]
    return f"chosen on {first:,} questions, and scored on {second:,} others; fitted on {labels} labels"
