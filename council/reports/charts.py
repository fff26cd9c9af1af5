"""Which charts a report has."""

from collections.abc import Callable
from functools import partial

from matplotlib.figure import Figure

from council.display.canvas import Canvas
from council.reports import grading_plots, plots, seat_plots
from council.reports.contents import Contents

Chart = Callable[[Canvas], Figure]


def charts_of(contents: Contents) -> dict[str, Chart]:
    """The charts that a report has, by their names in `Report.figures`."""
    comparison = contents.comparison
    favourite = comparison.recommended if comparison else contents.verdicts.rule.name
    charts: dict[str, Chart] = {}
    if contents.seats:
        # Only a saved fit learns as it goes. A table's weights differ by fold, in no order.
        is_weighed = any(seat.weight is not None for seat in contents.seats[: seat_plots.MOST_SEATS_PLOTTED])
        with_weights = is_weighed and any(record.fit for record in contents.given.fits)
        charts["drift"] = partial(seat_plots.drift, seats=contents.seats, with_weights=with_weights)
    if contents.debates and contents.debates.seats_by_round:
        charts["rounds"] = partial(seat_plots.rounds, debates=contents.debates)
    if comparison:
        charts["comparison"] = partial(plots.comparison, result=comparison)
    if contents.scores:
        charts["reliability"] = partial(plots.reliability, scores=contents.scores, favourite=favourite)
        charts["coverage"] = partial(plots.coverage, scores=contents.scores, favourite=favourite)
    if contents.stress and plots.swept_rows(contents.stress):
        charts["dose_response"] = partial(plots.dose_response, stress=contents.stress, favourite=favourite)
    if contents.measurement:
        charts["rates"] = partial(grading_plots.rates, result=contents.measurement)
    if contents.measurement and contents.measurement.differences:
        charts["differences"] = partial(grading_plots.differences, result=contents.measurement)
    if contents.scale:
        charts["scale"] = partial(grading_plots.scale, use=contents.scale)
    if contents.pair_judges:
        charts["pairs"] = partial(grading_plots.pairs, judges=contents.pair_judges)
    if contents.selection:
        charts["frontier"] = partial(plots.frontier, selection=contents.selection)
    return charts
