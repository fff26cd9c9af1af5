"""A comparison as tables."""

from collections.abc import Sequence
from statistics import mean

from rich.console import Group, RenderableType
from rich.text import Text

from council.base.terminal import cell, figure, position_biases, ranged, ruled_table
from council.studies.results import Comparison, Difference, HeadToHead

_WIDEST_MATRIX = 12


def comparison_view(comparison: Comparison) -> RenderableType:
    is_a_scale = any(row.rps is not None for row in comparison.arms)
    arms = ruled_table(
        "Arm", "Accuracy", "Brier", "RPS" if is_a_scale else "Top Brier", "ECE", "ECE (mass)", "Parsed", "Calls", "$"
    )
    for row in comparison.arms:
        arms.add_row(
            cell(row.arm, "bold" if row.arm == comparison.recommended else ""),
            ranged(row.accuracy, row.accuracy_interval),
            ranged(row.brier, row.brier_interval),
            *map(figure, (row.rps if is_a_scale else row.top_brier, row.ece, row.ece_equal_mass, row.parse_rate)),
            f"{row.calls:.2f}",
            "n/a" if row.dollars is None else f"{row.dollars:.5f}",
        )
    parts: list[RenderableType] = [
        Text(f"{comparison.questions:,} questions; {comparison.design}; 95% intervals; calls and $ a question", "bold"),
        arms,
    ]
    parts += [cell(f"{row.arm} calls {', '.join(row.models)}.") for row in comparison.arms if row.models]
    if duels := comparison.head_to_head:
        parts += [cell(f"Against {duels[0].baseline}, in 10,000 paired resamples", "bold"), _duels(duels)]
    if comparison.between_runs:
        parts += [cell("Against the same rule on the first run", "bold"), _duels(comparison.between_runs)]
    parts += [*_criteria(comparison), *_seats(comparison)]
    if comparison.attack:
        parts.append(f"{comparison.attack}\n")
    if comparison.debate:
        parts += [cell(comparison.debate.sentence), ""]
    parts.append(cell(comparison.recommendation))
    return Group(*parts)


def _duels(duels: Sequence[HeadToHead]) -> RenderableType:
    table = ruled_table("Arm", "Δ accuracy", "Wins", "Δ Brier", "Wins")
    for duel in duels:
        table.add_row(cell(duel.arm), *_difference(duel.accuracy), *_difference(duel.brier))
    return table


def _difference(difference: Difference | None) -> tuple[str, str]:
    if difference is None:
        return "n/a", "n/a"
    return ranged(difference.mean, difference.interval, "+"), f"{difference.wins:.0%}"


def _criteria(comparison: Comparison) -> list[RenderableType]:
    table = ruled_table("Criterion", "Questions", "Accuracy", "Brier", "ECE", "Its leading arm", "That arm's Brier")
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
    title = f"{comparison.recommended} on each criterion; --criterion NAME shows every arm on one"
    return [cell(title, "bold"), table] if comparison.criteria else []


def _seats(comparison: Comparison) -> list[RenderableType]:
    seats = comparison.seats
    # Only the lower triangle of the correlations is shown, so the last seat needs no column.
    others = seats[:-1] if len(seats) <= _WIDEST_MATRIX else []
    headings = [str(number) for number in range(1, len(others) + 1)]
    table = ruled_table("Seat", "Alone", "At the end", "Answered", *headings)
    for number, seat in enumerate(seats):
        scores = [figure(seat.accuracy), figure(seat.final_accuracy), figure(seat.answered)]
        correlations = [figure(seat.error_correlation[other.seat], digits=2) for other in others[:number]]
        table.add_row(cell(f"{number + 1} {seat.seat}"), *scores, *correlations)
    title = "Each seat's accuracy"
    known = [value for seat in seats for value in seat.error_correlation.values() if value is not None]
    if known:
        title += f", and the correlation of their errors (mean {mean(known):.2f})"
    biases = {seat.seat: seat.position_bias for seat in seats if seat.position_bias is not None}
    parts: list[RenderableType] = [Text(title, "bold"), table]
    return [*parts, cell(position_biases(biases)), ""] if biases else parts
