"""The councils that are worth their cost as a table, and the recommended one in words and as YAML."""

from rich.console import Group, RenderableType

from council.base.terminal import cell, figure, ranged, ruled_table, unwrapped
from council.studies.select import Option, Selection

_GAP = "Worse than all seats by"
_LEGEND = (
    "Calls are for one question, and dollars for 1,000. The Brier score is the squared error of the probabilities.\n"
    "The last column is the gap in that score, with its 95% interval: below zero is better than the whole council.\n"
    "* marks the cheapest that was about as good as the best, on the questions that were used to choose.\n"
)


def selection_view(selection: Selection) -> RenderableType:
    table = ruled_table("Seats", "Asked", "Calls", "Dollars", "Accuracy", "Brier score", _GAP)
    options = [option for option in selection.frontier if option != selection.whole]
    for option in (*options, selection.whole):
        is_chosen = option == selection.recommended
        has_all = option.seats == selection.whole.seats
        names = f"all {len(option.seats)}" if has_all else ", ".join(option.seats)
        table.add_row(
            cell(f"* {names}" if is_chosen else names, "bold" if is_chosen else ""),
            "one at a time" if option.escalate else "at once",
            f"{option.calls:.2f}",
            "n/a" if option.dollars is None else f"{1000 * option.dollars:,.2f}",
            figure(option.accuracy),
            figure(option.brier),
            ranged(option.brier_gap.mean, option.brier_gap.interval, "+"),
        )
    parts: list[RenderableType] = [cell(f"The best council at each cost ({selection.design})", "bold"), table]
    if selection.criteria:
        criteria = ruled_table("Criterion", "Calls", "Accuracy", "Brier score", _GAP)
        for name, own in selection.criteria.items():
            gap = ranged(own.brier_gap.mean, own.brier_gap.interval, "+")
            criteria.add_row(cell(name), f"{own.calls:.2f}", figure(own.accuracy), figure(own.brier), gap)
        parts += [cell("The council marked *, on each criterion", "bold"), criteria]
    return Group(*parts, _LEGEND, cell(saving_in_words(selection)), "", unwrapped(selection.yaml))


def saving_in_words(selection: Selection) -> str:
    """The recommended council's seats, and its cost and accuracy beside the whole council's."""
    chosen, whole = selection.recommended, selection.whole
    if (chosen.seats, chosen.escalate) == (whole.seats, whole.escalate):
        return (
            f"The whole council is the recommended one: no cheaper one was about as good. It costs {_cost(whole)} "
            f"{_per(whole)}, and is right on {whole.accuracy:.1%} of questions."
        )
    *others, last = chosen.seats
    seats = f"{', '.join(others)} and {last}" if others else f"{last} alone"
    asked = ", asked one at a time" if chosen.escalate else ", asked at once"
    if whole.cost:
        share = chosen.cost / whole.cost
        part = "under 1%" if 0 < share < 0.01 else f"{share:.0%}"
        cost = f"costs {part} of what the whole council does ({_cost(chosen)} against {_cost(whole)} {_per(whole)})"
    else:
        cost = "costs nothing, like the whole council"
    return (
        f"The recommended council is {seats}{asked if others else ''}. It {cost}, and is right on "
        f"{chosen.accuracy:.1%} of questions against the whole council's {whole.accuracy:.1%}."
    )


def _cost(option: Option) -> str:
    return f"{option.calls:.1f} calls" if option.dollars is None else f"${1000 * option.dollars:,.2f}"


def _per(option: Option) -> str:
    return "a question" if option.dollars is None else "for 1,000 questions"
