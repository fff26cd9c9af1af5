"""The frontier as a table, and the recommended council as YAML."""

from rich.console import Group, RenderableType

from council.base.terminal import cell, figure, ranged, ruled_table, unwrapped
from council.studies.select import Selection


def selection_view(selection: Selection) -> RenderableType:
    table = ruled_table("Seats", "Escalate", "Calls", "$ a 1,000", "Accuracy", "Brier", "Less the whole council's")
    options = [option for option in selection.frontier if option != selection.whole]
    for option in (*options, selection.whole):
        is_chosen = option == selection.recommended
        has_all = option.seats == selection.whole.seats
        names = f"all {len(option.seats)}" if has_all else ", ".join(option.seats)
        table.add_row(
            cell(f"* {names}" if is_chosen else names, "bold" if is_chosen else ""),
            "yes" if option.escalate else "",
            f"{option.calls:.2f}",
            "n/a" if option.dollars is None else f"{1000 * option.dollars:,.2f}",
            figure(option.accuracy),
            figure(option.brier),
            ranged(option.brier_gap.mean, option.brier_gap.interval, "+"),
        )
    parts: list[RenderableType] = [cell(f"Cost against Brier score: {selection.design}; 95% intervals", "bold"), table]
    if selection.criteria:
        criteria = ruled_table("Criterion", "Calls", "Accuracy", "Brier", "Less the whole council's")
        for name, own in selection.criteria.items():
            gap = ranged(own.brier_gap.mean, own.brier_gap.interval, "+")
            criteria.add_row(cell(name), f"{own.calls:.2f}", figure(own.accuracy), figure(own.brier), gap)
        parts += [cell("The council marked *, on each criterion", "bold"), criteria]
    share = selection.recommended.cost / (selection.whole.cost or 1)
    parts.append("* On the questions that chose, the cheapest that was about as good as the best.")
    return Group(*parts, f"  It costs {share:.0%} of what the whole council does:\n", unwrapped(selection.yaml))
