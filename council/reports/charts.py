"""Which charts a report has."""

from council.display.charts import Chart
from council.reports import grading_plots, seat_plots, study_plots
from council.reports.contents import Contents, Workings


def charts_of(contents: Contents) -> dict[str, Chart]:
    """The charts that a report has, by their names in `Report.figures`."""
    comparison, measurement = contents.comparison, contents.results.measurement
    favourite = comparison.recommended if comparison else ""
    charts: dict[str, Chart] = {}
    if measurement:
        charts["rates"] = grading_plots.rates(measurement)
    if measurement and measurement.differences:
        charts["differences"] = grading_plots.differences(measurement)
    if contents.results.leaderboard:
        charts["leaderboard"] = grading_plots.ratings(contents.results.leaderboard)
    if comparison:
        charts["comparison"] = study_plots.comparison(comparison)
    if contents.scores:
        charts["reliability"] = study_plots.reliability(contents.scores, favourite)
        charts["coverage"] = study_plots.coverage(contents.scores, favourite)
    if contents.stress and study_plots.swept_rows(contents.stress):
        charts["dose_response"] = study_plots.dose_response(contents.stress, favourite)
    if contents.selection:
        charts["frontier"] = study_plots.frontier(contents.selection)
    for criterion, workings in contents.parts.items():
        charts |= {chart_name(name, criterion): chart for name, chart in _of_the_seats(workings).items()}
    return charts


def chart_name(name: str, criterion: str) -> str:
    return f"{name}/{criterion}" if criterion else name


def _of_the_seats(workings: Workings) -> dict[str, Chart]:
    charts = {}
    if workings.seats:
        # Only a saved fit learns as it goes. A table's weights differ by fold, in no order.
        is_weighed = any(seat.weight is not None for seat in workings.seats[: seat_plots.MOST_SEATS_PLOTTED])
        with_weights = is_weighed and any(record.fit for record in workings.given.fits)
        charts["drift"] = seat_plots.drift(workings.seats, with_weights)
    if workings.debates and workings.debates.seats_by_round:
        charts["rounds"] = seat_plots.rounds(workings.debates)
    if workings.scale and workings.scale.seats:
        charts["scale"] = grading_plots.scale(workings.scale)
    if workings.pair_judges:
        charts["pairs"] = grading_plots.pairs(workings.pair_judges)
    return charts
