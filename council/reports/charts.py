"""Which charts a report has."""

from council.display.charts import Chart
from council.reports import grading_plots, plots, seat_plots
from council.reports.contents import Contents


def charts_of(contents: Contents) -> dict[str, Chart]:
    """The charts that a report has, by their names in `Report.figures`."""
    comparison = contents.comparison
    favourite = comparison.recommended if comparison else contents.verdicts.rule.name
    charts: dict[str, Chart] = {}
    if contents.seats:
        # Only a saved fit learns as it goes. A table's weights differ by fold, in no order.
        is_weighed = any(seat.weight is not None for seat in contents.seats[: seat_plots.MOST_SEATS_PLOTTED])
        with_weights = is_weighed and any(record.fit for record in contents.given.fits)
        charts["drift"] = seat_plots.drift(contents.seats, with_weights)
    if contents.debates and contents.debates.seats_by_round:
        charts["rounds"] = seat_plots.rounds(contents.debates)
    if comparison:
        charts["comparison"] = plots.comparison(comparison)
    if contents.scores:
        charts["reliability"] = plots.reliability(contents.scores, favourite)
        charts["coverage"] = plots.coverage(contents.scores, favourite)
    if contents.stress and plots.swept_rows(contents.stress):
        charts["dose_response"] = plots.dose_response(contents.stress, favourite)
    if contents.measurement:
        charts["rates"] = grading_plots.rates(contents.measurement)
    if contents.measurement and contents.measurement.differences:
        charts["differences"] = grading_plots.differences(contents.measurement)
    if contents.scale:
        charts["scale"] = grading_plots.scale(contents.scale)
    if contents.pair_judges:
        charts["pairs"] = grading_plots.pairs(contents.pair_judges)
    if contents.selection:
        charts["frontier"] = plots.frontier(contents.selection)
    return charts
