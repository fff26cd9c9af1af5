"""A measurement in words, for the terminal and the report."""

from council.measurement.prediction_powered import Interval
from council.measurement.results import Gap, Measurement, Rate, leading, ranked, reversed_gap

_MOST_GROUPS_IN_FULL = 6


def amount(result: Measurement, value: float) -> str:
    return f"{value:.2f}" if result.scale else f"{value:.1%}"


def step(result: Measurement, value: float, sign: str = "+") -> str:
    """A difference or a width. Between rates, it is in points."""
    return f"{value:{sign}.2f}" if result.scale else f"{100 * value:{sign}.1f}"


def step_with_unit(result: Measurement, value: float, sign: str = "+") -> str:
    return step(result, value, sign) + ("" if result.scale else " points")


def span(result: Measurement, interval: Interval | None) -> str:
    return " to ".join(amount(result, end) for end in interval) if interval else "no interval"


def step_span(result: Measurement, interval: Interval | None) -> str:
    """The interval of a difference or of a change."""
    return " to ".join(step(result, end) for end in interval) if interval else "no interval"


def gap_finding(gap: Gap) -> str:
    if gap.interval is None:
        return "unknown"
    if gap.interval[1] < 0:
        return "lower"
    return "higher" if gap.interval[0] > 0 else "can't tell"


def more_labels(result: Measurement, rate: Rate) -> str:
    """What would narrow a figure's own interval, as a sentence, or a dash if no label could."""
    if rate.interval is None or rate.is_all_labelled:
        return "-"
    width = step_with_unit(result, rate.width or 0, "")
    if rate.more_labels is None:
        return f"Even labelling every row would not narrow the interval to a width of {width}; that takes more rows."
    if not rate.more_labels:
        return f"The interval is no wider than {width} already."
    labels = "label" if rate.more_labels == 1 else "labels"
    return f"About {rate.more_labels:,} more {labels} would narrow the interval to a width of {width}."


def pooled_amount(result: Measurement, rate: Rate) -> str:
    mark = " *" if rate.pooled and rate.pooled.is_contradicted else ""
    return amount(result, leading(rate).value) + mark


def about_pooling(result: Measurement) -> list[str]:
    """What a table of groups means, a sentence at a time."""
    groups = [rate for own in (result, *result.criteria.values()) for rate in own.groups.values()]
    if not any(rate.pooled and rate.pooled.interval for rate in groups):
        return []
    sentences = [
        "Pooled figures are corrected by every group's labels, and assume that the judges treat the groups much alike.",
        "Own figures are corrected by the group's labels alone. Differences and gates use those.",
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
    distinct = f", or {result.labels:,} without their repeats" if result.repeats else ""
    labelled = f"{result.labels + result.repeats:,} of the {result.rows:,} rows have a label{distinct}."
    assumption = f"This holds only if {result.assumes}."
    if result.weights:
        lowest, highest = result.scale or (0, 1)
        total = f"The total is the criteria's weighted mean, and runs from {lowest:g} to {highest:g}."
        return [total, labelled, counted, assumption]
    if result.is_all_labelled:
        return [f"All {result.rows:,} rows have a label, so only more rows would narrow the interval.", counted]
    return [f"{labelled} {_gain_from_the_judges(result)}", more_labels(result, result), counted, assumption]


def _gain_from_the_judges(rate: Rate) -> str:
    needed = round(rate.worth)
    if needed > rate.labels:
        return f"Without the judges, an interval this narrow would take {needed:,} labels."
    if needed == rate.labels:
        return "The labels alone would give as narrow an interval."
    return f"They tell only as much as {needed:,} independent labels would, as happens when rows share a prompt."
