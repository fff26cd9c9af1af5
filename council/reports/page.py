"""Puts the report together as one HTML file that needs nothing else."""

import base64
import hashlib
import logging
from collections import UserDict
from collections.abc import Callable, MutableMapping, Sequence
from dataclasses import dataclass, field
from html import escape
from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING, Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from council.aggregators._core.additive import NEGLIGIBLE_WEIGHT
from council.base.notices import Notice
from council.base.terminal import plain
from council.display.bidi import isolated
from council.display.charts import Chart
from council.display.result import Record, fields_of, frame_of
from council.display.svg_charts import as_html
from council.files.keeping import keep_if_changed, mark_as_written
from council.files.text import AnyPath, replacing
from council.measurement import wording
from council.measurement.results import name_of
from council.protocols.records import Usage
from council.protocols.trace import real_seats_in
from council.reports.attacks import late_attacks
from council.reports.charts import charts_of
from council.reports.contents import Contents
from council.reports.deliberations import deliberations, utc_text
from council.reports.seat_plots import MOST_SEATS_PLOTTED, drift_window

if TYPE_CHECKING:
    from matplotlib.figure import Figure

logger = logging.getLogger(__name__)

_SCRIPTS = ("elements.js", "detail.js", "browser.js", "tables.js")


class _Figures(UserDict[str, Any]):
    """Charts by name. Each becomes a matplotlib figure when it is first asked for, since the page needs none."""

    def __getitem__(self, name: str) -> "Figure":
        from council.display.matplotlib_charts import as_figure

        if isinstance(self.data[name], Chart):
            self.data[name] = as_figure(self.data[name])
        figure: Figure = self.data[name]
        return figure


@dataclass(frozen=True)
class Report:
    """A report on stored traces.

    Attributes:
        html: The whole page, which needs no other file.
        figures: Its charts as matplotlib figures. They are `drift`; `comparison`, `reliability` and `coverage` if rules
            were compared; `dose_response` if a stress test swept the dose; and `rates`, `differences`, `scale`,
            `pairs`, `rounds` and `frontier` where they apply.
        notices: The notes at the top of the page, each with a stable code.
    """

    html: str = field(repr=False)
    figures: MutableMapping[str, Any] = field(repr=False)
    notices: list[Notice] = field(default_factory=list, repr=False)
    _browsed: Sequence[Record] = field(default=(), repr=False)

    def to_frame(self) -> Any:
        """The verdicts that can be browsed on the page, as a data frame. It needs pandas, or else polars."""
        return frame_of(self._browsed)

    def __str__(self) -> str:
        lines = [f"A report with the charts {', '.join(self.figures)}. Display it in a notebook, or `save` it."]
        return "\n".join([*lines, *(f"warning: {plain(notice.message)}" for notice in self.notices)])

    def _repr_html_(self) -> str:
        style = "width:100%;height:80vh;border:0"
        return f'<iframe title="Report" sandbox="allow-scripts" style="{style}" srcdoc="{escape(self.html)}"></iframe>'

    def save(self, path: AnyPath) -> None:
        """Write the page to a file. One that is there is first copied, unless it is still as we wrote it."""
        for notice in keep_if_changed(Path(path)):
            logger.warning("%s", notice)
        with replacing(Path(path)) as file:
            file.write(self.html)
        mark_as_written(Path(path))


def build_report(contents: Contents, title: str) -> Report:
    traces = contents.verdicts.traces
    charts = charts_of(contents)
    script = '"use strict";\n' + "\n".join(map(_text_of, _SCRIPTS))
    html = (
        _environment()
        .get_template("page.html.jinja")
        .render(
            **vars(contents),
            title=title,
            count=len(traces),
            seat_count=len(real_seats_in(traces)),
            late_attacks=late_attacks(contents.stress) if contents.stress else {},
            text=wording,
            name_of=name_of,
            usage=Usage.of(call for trace in traces for call in trace.calls),
            window=drift_window(len(traces)),
            most_seats_plotted=MOST_SEATS_PLOTTED,
            negligible=NEGLIGIBLE_WEIGHT,
            charts=charts,
            rows=list(deliberations(contents.browsed)),
            style=_text_of("page.css"),
            script=script,
            script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        )
    )
    browsed = [
        fields_of(shown.trace, "id gold") | fields_of(shown.verdict, "answer confidence calibrated")
        for shown in contents.browsed
    ]
    return Report(html, _Figures(charts), contents.notices, browsed)


def _environment() -> Environment:
    environment = Environment(loader=PackageLoader(__package__, ""), autoescape=True, undefined=StrictUndefined)
    environment.filters |= {
        "number": _formatter("{:,.0f}"),
        "percent": _formatter("{:.1%}"),
        "score": _formatter("{:.3f}"),
        "signed": _formatter("{:+z.2f}"),
        "dollars": _formatter("${:,.5f}"),
        "utc_text": utc_text,
        "as_html": as_html,
        "isolated": lambda text: isolated(str(text)),
    }
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return environment


def _formatter(form: str) -> Callable[[float | None], str]:
    return lambda value: "n/a" if value is None else form.format(value)


def _text_of(name: str) -> str:
    return files(__package__).joinpath(name).read_text(encoding="utf-8")
