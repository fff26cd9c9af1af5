"""Puts the report together as one HTML file that needs nothing else."""

import logging
from collections import UserDict
from collections.abc import Callable, MutableMapping, Sequence
from dataclasses import dataclass, field
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING, Any

from jinja2 import Environment
from markupsafe import Markup

from council.aggregators._core.additive import NEGLIGIBLE_WEIGHT
from council.base.notices import Notice, notice_of
from council.base.terminal import plain
from council.calibration.verdict import percent
from council.display import notebook
from council.display.bidi import isolated
from council.display.charts import Chart
from council.display.pages import environment_of
from council.display.result import Record, fields_of, frame_of
from council.display.svg_charts import as_html
from council.files.keeping import keep_if_changed, mark_as_written
from council.files.text import AnyPath, replacing
from council.measurement import wording
from council.measurement.results import leading, name_of, ranked
from council.protocols.records import Usage
from council.protocols.trace import real_seats_in
from council.reports.answer import answer_of, changes_in, counted, direction_of, estimate_in_words
from council.reports.attacks import late_attacks
from council.reports.charts import chart_name, charts_of
from council.reports.contents import Contents
from council.reports.row_data import RowData, utc_text
from council.reports.seat_plots import MOST_SEATS_PLOTTED
from council.reports.seat_records import voter_in_words
from council.reports.side_by_side import side_by_side

if TYPE_CHECKING:
    from matplotlib.figure import Figure

logger = logging.getLogger(__name__)

_MOST_CLASSES_IN_A_MATRIX = 12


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
    """An HTML report on verdicts, votes or traces.

    Attributes:
        html: The whole page, which needs no other file.
        figures: Its charts as matplotlib figures. They are `drift`; `comparison`, `reliability` and `coverage` if rules
            were compared; `dose_response` if a stress test swept the dose; and `rates`, `differences`, `scale`,
            `pairs`, `rounds`, `leaderboard` and `frontier` where they apply. Under criteria, those of the seats are
            named as in `drift/tone`.
        notices: The notes on how the source was read and its rules compared, each with a stable code.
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


def build_report(contents: Contents, title: str, folder: Path | None) -> Report:
    """The page. `folder` is that of the table, where any image files that it names are."""
    charts = charts_of(contents)
    data = RowData(contents, folder)
    notices = [*contents.notices, *contents.study_notices]
    answer = answer_of(contents)
    if count := len(data.images_left_out):
        message = f"{count:,} images are not on the page, since their files are gone or it has no more room"
        notices.append(notice_of("report_truncated", message, images=count))
        answer.asides.append(notices[-1])
    traces = [trace for own in contents.parts.values() for trace in own.verdicts.traces]
    html = (
        _environment()
        .get_template("page.html.jinja")
        .render(
            **vars(contents),
            measurement=contents.results.measurement,
            board=contents.results.leaderboard,
            agreement=contents.results.agreement,
            title=title,
            answer=answer,
            worse_rows=list(data.worse.values()),
            key_of=data.key_of,
            seat_count=len(real_seats_in(traces)),
            late_attacks=late_attacks(contents.stress) if contents.stress else {},
            usage=Usage.of(call for trace in traces for call in trace.calls),
            charts=charts,
            data={
                "rows": data.rows,
                "shared": data.shared,
                "images": data.images,
                "headings": list(data.headings),
                "pairs": side_by_side(contents.results),
            },
        )
    )
    browsed = [
        ({"criterion": criterion} if criterion else {})
        | fields_of(shown.trace, "id gold")
        | fields_of(shown.verdict, "answer confidence calibrated")
        for criterion, own in contents.parts.items()
        for shown in own.browsed.values()
    ]
    return Report(html, _Figures(charts), notices, browsed)


def _environment() -> Environment:
    environment = environment_of(
        "council.reports", "rows.js", "detail.js", "browser.js", "side_by_side.js", "tables.js", "address.js"
    )
    environment.filters |= {
        "number": _formatter("{:,.0f}"),
        "percent": _formatter("{:.1%}"),
        "score": _formatter("{:.3f}"),
        "signed": _formatter("{:+z.2f}"),
        "dollars": _formatter("${:,.5f}"),
        "chance": percent,
        "counted": counted,
        "estimate": estimate_in_words,
        "voter": voter_in_words,
        "utc_text": utc_text,
        "as_html": as_html,
        "as_printed": lambda result: Markup(notebook.as_html(result.__rich__(), ())),
        "isolated": lambda text: isolated(str(text)),
    }
    environment.globals |= {
        "wording": wording,
        "name_of": name_of,
        "ranked": ranked,
        "leading": leading,
        "changes_in": changes_in,
        "direction_of": direction_of,
        "chart_name": chart_name,
        "most_seats_plotted": MOST_SEATS_PLOTTED,
        "most_classes": _MOST_CLASSES_IN_A_MATRIX,
        "negligible": NEGLIGIBLE_WEIGHT,
    }
    return environment


def _formatter(form: str) -> Callable[[float | None], str]:
    return lambda value: "n/a" if value is None else form.format(value)
