"""Puts the report together as one HTML file that needs nothing else."""

import base64
import hashlib
import io
import warnings
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from importlib.resources import files
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib import rc_context
from matplotlib.figure import Figure

from council.aggregators.base import Aggregator
from council.base.notices import Notice
from council.evaluation import measurement_text
from council.evaluation.bootstrap_scores import BootstrapScores
from council.evaluation.measurement import Measurement
from council.evaluation.results import Comparison
from council.evaluation.selection import Selection
from council.evaluation.stress import Stress
from council.files.text import AnyPath, replacing
from council.protocols.records import Usage
from council.protocols.trace import Trace
from council.reports import grading_plots, plots
from council.reports.deliberations import deliberations
from council.reports.seat_habits import PairJudge, ScaleUse, pair_judges, scale_use
from council.reports.seat_records import SeatRecord, seat_records

MOST_DELIBERATIONS = 20_000
UNCERTAIN_BELOW = 0.7


@dataclass(frozen=True)
class Report:
    """A report on stored traces.

    Attributes:
        html: The whole page, which needs no other file.
        figures: Its matplotlib figures, by name: `drift`; `comparison`, `reliability` and `coverage` if rules were
            compared; `dose_response` if a stress test swept the dose; and `rates`, `differences`, `scale`, `pairs`
            and `frontier` where they apply.
        notices: The notes at the top of the page, each with a stable code.
    """

    html: str = field(repr=False)
    figures: dict[str, Figure]
    notices: list[Notice] = field(default_factory=list, repr=False)

    def save(self, path: AnyPath) -> None:
        """Write the page to a file, replacing any that is there."""
        with replacing(Path(path)) as file:
            file.write(self.html)


def build_report(
    traces: Sequence[Trace],
    rule: Aggregator,
    title: str,
    compared: tuple[Comparison, BootstrapScores] | None,
    stress: Stress | None,
    measurement: Measurement | None,
    selection: Selection | None,
    notices: Sequence[Notice],
) -> Report:
    rows = deliberations(traces[:MOST_DELIBERATIONS], rule)
    seats = seat_records(traces, rows)
    comparison = compared[0] if compared else None
    notices = list(notices)
    if len(traces) > len(rows):
        message = f"only the first {len(rows):,} deliberations can be browsed"
        notices.append(Notice(code="report_truncated", message=message))
    if comparison:
        notices += comparison.notices
    scale = scale_use(traces)
    judges = pair_judges(traces)
    with rc_context(plots.STYLE):
        figures = _figures(seats, compared, stress, favourite=comparison.recommended if comparison else rule.name)
        figures |= _grading_figures(measurement, scale, judges)
        if selection:
            figures["frontier"] = plots.frontier(selection)
        images = {name: _image(figure) for name, figure in figures.items()}

    gaps = Counter(row["gaps"][0] for row in rows if row["gaps"])
    script = files(__package__).joinpath("browser.js").read_text(encoding="utf-8")
    style = files(__package__).joinpath("page.css").read_text(encoding="utf-8")
    environment = Environment(loader=PackageLoader(__package__, ""), autoescape=True, undefined=StrictUndefined)
    environment.filters |= {
        "percent": _formatter("{:.1%}"),
        "score": _formatter("{:.3f}"),
        "signed": _formatter("{:+z.2f}"),
        "dollars": _formatter("${:,.5f}"),
    }
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    html = environment.get_template("page.html.jinja").render(
        title=title,
        count=len(traces),
        rule=rule.name,
        calibrated=sum(not row["gaps"] for row in rows),
        main_gap=max(gaps, key=gaps.__getitem__, default=None),
        comparison=comparison,
        alone={seat.seat: seat for seat in comparison.seats} if comparison else {},
        stress=stress,
        selection=selection,
        measurement=measurement,
        text=measurement_text,
        scale=scale,
        pair_judges=judges,
        seat_count=len(judges or seats),
        seats=seats,
        usage=Usage.of(call for trace in traces for call in trace.calls),
        notices=notices,
        images=images,
        rows=rows,
        uncertain_below=UNCERTAIN_BELOW,
        style=style,
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    return Report(html, figures, notices)


def _figures(
    seats: Sequence[SeatRecord],
    compared: tuple[Comparison, BootstrapScores] | None,
    stress: Stress | None,
    favourite: str,
) -> dict[str, Figure]:
    figures = {}
    if seats:
        figures["drift"] = plots.drift(seats)
    if compared:
        comparison, bootstrap = compared
        figures["comparison"] = plots.comparison(comparison)
        scores = {x.arm: bootstrap.pooled[x.arm] for x in comparison.arms if x.brier is not None}
        if scores:
            figures["reliability"] = plots.reliability(scores, favourite)
            figures["coverage"] = plots.coverage(scores, favourite)
    if stress and (curves := plots.dose_response(stress, favourite)):
        figures["dose_response"] = curves
    return figures


def _grading_figures(
    measurement: Measurement | None, scale: ScaleUse | None, judges: Sequence[PairJudge]
) -> dict[str, Figure]:
    figures = {}
    if measurement:
        figures["rates"] = grading_plots.rates(measurement)
    if measurement and measurement.differences:
        figures["differences"] = grading_plots.differences(measurement)
    if scale:
        figures["scale"] = grading_plots.scale(scale)
    if judges:
        figures["pairs"] = grading_plots.pairs(judges)
    return figures


def _formatter(form: str) -> Callable[[float | None], str]:
    return lambda value: "n/a" if value is None else form.format(value)


def _image(figure: Figure) -> str:
    picture = io.BytesIO()
    with warnings.catch_warnings():
        # The browser draws the text, with its own fonts. Matches "Glyph 20013 (...) missing from font(s)".
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(picture, format="svg", metadata={"Date": None})
    return f"data:image/svg+xml;base64,{base64.b64encode(picture.getvalue()).decode()}"
