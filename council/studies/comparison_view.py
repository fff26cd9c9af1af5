"""A comparison as tables."""

from collections.abc import Sequence
from statistics import mean
from textwrap import fill

from rich.console import Group, RenderableType
from rich.text import Text

from council.base.terminal import cell, figure, position_biases, ranged, ruled_table
from council.studies.bootstrap import RESAMPLES
from council.studies.results import Comparison, Difference, HeadToHead

_WIDEST_MATRIX = 12
# Longer headings take several lines, so that the rules' names and the intervals need only one.
_NARROW = 11
_LEGEND = (
    "The Brier score is the squared error of a rule's probabilities: lower is better.\n"
    "Calibration error (ECE) is the mean gap between its confidence and its accuracy.\n"
    "Brackets hold 95% intervals. Calls and dollars are for one question.\n"
)


def comparison_view(comparison: Comparison) -> RenderableType:
    is_a_scale = any(row.rps is not None for row in comparison.arms)
    narrow = [
        "Error by distance (RPS)" if is_a_scale else "Brier of the answer alone",
        "Calibration error",
        "Same, in bins of equal size",
        "Replies read",
    ]
    arms = ruled_table("Rule", "Accuracy", "Brier score", *narrow, "Calls", "Dollars")
    for column, heading in zip(arms.columns[3:], narrow, strict=False):
        column.header = fill(heading, _NARROW)
    for row in comparison.arms:
        arms.add_row(
            cell(row.arm, "bold" if row.arm == comparison.recommended else ""),
            ranged(row.accuracy, row.accuracy_interval),
            ranged(row.brier, row.brier_interval),
            *map(figure, (row.rps if is_a_scale else row.top_brier, row.ece, row.ece_equal_mass, row.parse_rate)),
            f"{row.calls:.2f}",
            "n/a" if row.dollars is None else f"{row.dollars:.5f}",
        )
    title = f"Each rule on {comparison.questions:,} labelled questions ({comparison.design})"
    parts: list[RenderableType] = [Text(title, "bold"), arms, _LEGEND]
    parts += [cell(f"{row.arm} calls {', '.join(row.models)}.") for row in comparison.arms if row.models]
    if duels := comparison.head_to_head:
        title = f"Each rule against {duels[0].baseline}, over {RESAMPLES:,} bootstrap resamples"
        parts += [cell(title, "bold"), _duels(duels)]
    if comparison.between_runs:
        parts += [cell("Each rule against itself on the first run", "bold"), _duels(comparison.between_runs)]
    parts += [*_criteria(comparison), *_seats(comparison)]
    if comparison.attack:
        parts.append(f"{comparison.attack}\n")
    if comparison.debate:
        parts += [cell(comparison.debate.sentence), ""]
    parts.append(cell(comparison.recommendation))
    return Group(*parts)


def _duels(duels: Sequence[HeadToHead]) -> RenderableType:
    table = ruled_table("Rule", "Change in accuracy", "How often better", "Change in Brier score", "How often better")
    for duel in duels:
        table.add_row(cell(duel.arm), *_difference(duel.accuracy), *_difference(duel.brier))
    return table


def _difference(difference: Difference | None) -> tuple[str, str]:
    if difference is None:
        return "n/a", "n/a"
    return ranged(difference.mean, difference.interval, "+"), f"{difference.wins:.0%}"


def _criteria(comparison: Comparison) -> list[RenderableType]:
    table = ruled_table(
        "Criterion", "Questions", "Accuracy", "Brier score", "Calibration error", "Best rule here", "Its Brier score"
    )
    for name, own in comparison.criteria.items():
        row = own[comparison.recommended]
        table.add_row(
            cell(name),
            f"{own.questions:,}",
            ranged(row.accuracy, row.accuracy_interval),
            ranged(row.brier, row.brier_interval),
            figure(row.ece),
            cell(own.recommended),
            figure(own[own.recommended].brier),
        )
    title = f"{comparison.recommended} on each criterion; --criterion NAME shows every rule on one"
    return [cell(title, "bold"), table] if comparison.criteria else []


def _seats(comparison: Comparison) -> list[RenderableType]:
    seats = comparison.seats
    # Only the lower triangle of the correlations is shown, so the last seat needs no column.
    others = seats[:-1] if len(seats) <= _WIDEST_MATRIX else []
    headings = [str(number) for number in range(1, len(others) + 1)]
    table = ruled_table("Seat", "Right alone", "Right at the end", "Answered", *headings)
    for number, seat in enumerate(seats):
        scores = [figure(seat.accuracy), figure(seat.final_accuracy), figure(seat.answered)]
        correlations = [figure(seat.error_correlation[other.seat], digits=2) for other in others[:number]]
        table.add_row(cell(f"{number + 1} {seat.seat}"), *scores, *correlations)
    title = "Each seat's accuracy"
    known = [value for seat in seats for value in seat.error_correlation.values() if value is not None]
    if known:
        title += f", and the correlation of its errors with each numbered seat's (mean {mean(known):.2f})"
    biases = {seat.seat: seat.position_bias for seat in seats if seat.position_bias is not None}
    parts: list[RenderableType] = [Text(title, "bold"), table]
    return [*parts, cell(position_biases(biases)), ""] if biases else parts
