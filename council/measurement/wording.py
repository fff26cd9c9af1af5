"""A measurement in words, for the terminal and the report."""

from council.measurement.prediction_powered import Interval
from council.measurement.results import Gap, Measurement, Rate, leading, ranked, reversed_gap

_MOST_GROUPS_IN_FULL = 6


def amount(result: Measurement, value: float) -> str:
    return f"{value:.2f}" if result.scale else f"{value:.1%}"


def step(result: Measurement, value: float, sign: str = "+") -> str:
    """A difference or a width. Between rates, it is in points."""
    return f"{value:{sign}.2f}" if result.scale else f"{100 * value:{sign}.1f}"


def span(result: Measurement, interval: Interval | None) -> str:
    return " to ".join(amount(result, end) for end in interval) if interval else "no interval"


def gap_span(result: Measurement, gap: Gap) -> str:
    return " to ".join(step(result, end) for end in gap.interval) if gap.interval else "no interval"


def gap_finding(gap: Gap) -> str:
    if gap.interval is None:
        return "unknown"
    if gap.interval[1] < 0:
        return "lower"
    return "higher" if gap.interval[0] > 0 else "can't tell"


def _wanted_width(result: Measurement, rate: Rate) -> str:
    return f"{step(result, rate.width or 0, '')}{'' if result.scale else ' points'}"


def more_labels(result: Measurement, rate: Rate) -> str:
    if rate.interval is None or rate.labels == rate.rows:
        return "-"
    needed = "more rows" if rate.more_labels is None else f"{rate.more_labels:,}"
    return f"{needed} for {_wanted_width(result, rate)}"


def pooled_amount(result: Measurement, rate: Rate) -> str:
    mark = " *" if rate.pooled and rate.pooled.is_contradicted else ""
    return amount(result, leading(rate).value) + mark


def about_pooling(result: Measurement) -> list[str]:
    """What a table of groups means, a sentence at a time."""
    groups = [rate for own in (result, *result.criteria.values()) for rate in own.groups.values()]
    if not any(rate.pooled and rate.pooled.interval for rate in groups):
        return []
    sentences = [
        "Pooled figures use every group's labels, and assume that the judges treat the groups much alike.",
        "Own figures, differences and gates use each group's labels alone, and don't assume that.",
        "Every interval is for new prompts like these, and not just for these rows.",
    ]
    if any(rate.pooled and rate.pooled.is_contradicted for rate in groups):
        sentences.append("* The judges treat this group unlike the others, so it is not pooled.")
    return sentences


def main_differences(result: Measurement) -> list[Gap]:
    """All of them for a few groups. For more, the leader's with each other group."""
    place = {name: number for number, name in enumerate(ranked(result))}
    gaps = [gap if place[gap.first] < place[gap.second] else reversed_gap(gap) for gap in result.differences]
    gaps.sort(key=lambda gap: (place[gap.first], place[gap.second]))
    return gaps if len(place) <= _MOST_GROUPS_IN_FULL else gaps[: len(place) - 1]


def explanation(result: Measurement) -> list[str]:
    """What the whole table's figure rests on, a sentence at a time."""
    counted = f"Counting the verdicts would give {amount(result, result.counted)}."
    if result.withheld:
        return [f"There is no interval, since {result.withheld}.", counted]
    if result.interval is None:
        which = " that is not excluded" if result.labels else ""
        return [f"None of the {result.rows:,} rows has a label{which}, so nothing corrects the judges.", counted]
    if result.weights:
        return [
            f"{result.labels:,} of the {result.rows:,} rows have a label.",
            counted,
            f"This holds only if {result.assumes}.",
        ]
    if result.labels == result.rows:
        return [f"All {result.rows:,} rows have a label, so only more rows would narrow the interval.", counted]
    width = _wanted_width(result, result)
    if result.more_labels is None:
        more = f"Even labelling every row would not narrow the interval to {width}; that takes more rows."
    elif result.more_labels:
        more = f"About {result.more_labels:,} more labels would narrow the interval to {width}."
    else:
        more = f"The interval is no wider than {width} already."
    worth = f"With the judges, the {result.labels:,} labels of {result.rows:,} rows are worth {result.worth:,.0f}."
    return [worth, more, counted, f"This holds only if {result.assumes}."]
