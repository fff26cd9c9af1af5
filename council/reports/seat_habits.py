"""How each seat uses a rating scale, and how far the order of a pair sways it."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import StatisticsError, correlation, fmean

from council.protocols.openings import openings
from council.protocols.order_effects import opening_pairs, order_effects
from council.protocols.tasks.scale import level_values
from council.protocols.trace import Trace


@dataclass(frozen=True)
class Rater:
    """A seat's use of a scale. By level, `shares` is how often it was given, and `meanings` the mean gold there."""

    name: str
    mean: float
    shares: dict[str, float]
    meanings: dict[str, float]
    #: Its mean rating less the gold's, on the labelled rows.
    lenience: float | None = None
    correlation: float | None = None


@dataclass(frozen=True)
class ScaleUse:
    """How the seats and the gold use one rating scale."""

    values: dict[str, float]
    seats: list[Rater]
    gold: Rater | None


@dataclass(frozen=True)
class PairJudge:
    """A seat's record on pairs: the share `consistent` in both orders, and its accuracy on those, `right`."""

    name: str
    position_bias: float
    consistent: float
    right: float | None


def scale_use(traces: Sequence[Trace]) -> ScaleUse | None:
    """How the seats use the first scale among the traces, if there is one."""
    levels = next((trace.labels for trace in traces if trace.task.is_ordered), None)
    if levels is None:
        return None
    values = level_values(levels)
    given: dict[str, list[tuple[str, str | None]]] = defaultdict(list)
    golds: list[tuple[str, str | None]] = []
    for trace in traces:
        if trace.labels == levels:
            golds += [(trace.gold, None)] if trace.gold else []
            for seat, level in openings(trace).items():
                given[seat].append((level or "", trace.gold))
    seats = [_rater(seat, ratings, values) for seat, ratings in given.items()]
    return ScaleUse(values, seats, _rater("The gold", golds, values) if golds else None)


def pair_judges(traces: Sequence[Trace]) -> list[PairJudge]:
    alike: dict[str, list[bool]] = defaultdict(list)
    right: dict[str, list[bool]] = defaultdict(list)
    for trace in traces:
        for seat, straight, swapped in opening_pairs(trace.moves) if trace.task.is_paired else ():
            alike[seat].append(straight == swapped)
            if trace.gold and straight == swapped:
                right[seat].append(straight == trace.gold)
    return [
        PairJudge(seat, bias, fmean(alike[seat]), fmean(right[seat]) if right[seat] else None)
        for seat, bias in order_effects(traces, range(len(traces))).position_bias().items()
    ]


def _rater(name: str, ratings: Sequence[tuple[str, str | None]], values: dict[str, float]) -> Rater:
    """One rater's summary, from each level that it gave, with that row's gold."""
    times = Counter(level for level, _ in ratings)
    golds_at = defaultdict(list)
    for level, gold in ratings:
        if gold:
            golds_at[level].append(values[gold])
    said = [values[level] for level, golds in golds_at.items() for _ in golds]
    truth = [gold for golds in golds_at.values() for gold in golds]
    try:
        pearson = correlation(said, truth)
    except StatisticsError:  # There are too few labels, or one side never varies.
        pearson = None
    return Rater(
        name=name,
        mean=fmean(values[level] for level, _ in ratings),
        shares={level: times[level] / len(ratings) for level in values},
        meanings={level: fmean(golds_at[level]) for level in values if level in golds_at},
        lenience=fmean(said) - fmean(truth) if truth else None,
        correlation=pearson,
    )
