"""An experiment's figures: accuracy and calibration by attack, and quality by cost."""

import io
import warnings
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import cycle, product

from matplotlib import rc_context

from council.display.charts import MUTED, Axis, Chart, Mark, Panel, Style, axis_over, dodged, line_styles, y_values
from council.display.matplotlib_charts import as_figure
from council.studies.experiment.results import Cell, Experiment
from council.studies.experiment.tables import names_in

_LABELS = {"accuracy": "Accuracy", "ece": "ECE (lower is better)"}
_DOT = Style(MUTED, marker="o")
_FILLS = [replace(_DOT, fill=fill) for fill in ("full", "none", "left", "right", "top", "bottom")]
_MOST_PANELS = 24


def figure_files(result: Experiment) -> Iterator[tuple[str, bytes]]:
    """Each figure's file name and content, as PNG and as PDF."""
    charts = {
        "accuracy_by_attack": _by_attack(result, "accuracy"),
        "calibration_by_attack": _by_attack(result, "ece"),
        "quality_by_cost": _by_cost(result),
    }
    for name, chart in charts.items():
        files = {suffix: io.BytesIO() for suffix in ("png", "pdf")}
        figure = as_figure(replace(chart, panels=chart.panels[:_MOST_PANELS]))
        if len(chart.panels) > _MOST_PANELS:
            figure.suptitle(f"The first {_MOST_PANELS} of {len(chart.panels)} panels", x=0.99, ha="right")
        # Publishers refuse the Type 3 fonts that are the default.
        with rc_context({"pdf.fonttype": 42}), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
            for suffix, file in files.items():
                figure.savefig(file, format=suffix, dpi=130)
        yield from ((f"{name}.{suffix}", file.getvalue()) for suffix, file in files.items())


def _by_attack(result: Experiment, metric: str) -> Chart:
    adversaries = names_in(result, "adversary")
    cells = [x for x in result.cells if getattr(x, metric) is not None]
    rules = list(dict.fromkeys(x.rule for x in cells))
    styles = _styles(result)
    marks: dict[tuple[str, str], list[Mark]] = defaultdict(list)
    for x in cells:
        [place] = dodged([adversaries.index(x.adversary)], rules.index(x.rule), len(rules), room=0.7)
        marks[x.questions, x.protocol] += _estimate(place, x, metric, styles[x.rule])
    panels = _panels(
        result, "protocol", marks, Axis(-0.5, len(adversaries) - 0.5, dict(enumerate(adversaries))), metric
    )
    return Chart(panels, {rule: styles[rule] for rule in rules}, columns=2 if len(adversaries) * len(rules) < 25 else 1)


def _by_cost(result: Experiment) -> Chart:
    """Accuracy by dollars or, if those are unknown or all 0, by calls."""
    prices = [x.dollars for x in result.cells]
    in_dollars = None not in prices and any(prices)
    fills = dict(zip(names_in(result, "protocol"), cycle(_FILLS)))
    styles = _styles(result)
    by_cost = defaultdict(list)
    for x in result.cells:
        by_cost[x.questions, x.adversary, round(1000 * (x.dollars or 0) if in_dollars else x.calls, 9)].append(x)
    most = max((cost for _, _, cost in by_cost), default=0) or 1
    marks: dict[tuple[str, str], list[Mark]] = defaultdict(list)
    for (questions, adversary, cost), cells in by_cost.items():
        for number, x in enumerate(cells):
            [place] = dodged([cost], number, len(cells), room=0.1 * most)
            style = replace(styles[x.rule], fill=fills[x.protocol].fill)
            marks[questions, adversary] += _estimate(place, x, "accuracy", style)
    unit = "Dollars for 1,000 questions" if in_dollars else "Calls for one question"
    costs = axis_over([0, 1.02 * most], f"{unit} (equal costs are set a little apart)")
    legend = styles | {f"protocol {name}": style for name, style in fills.items()}
    return Chart(_panels(result, "adversary", marks, costs, "accuracy"), legend)


def _panels(
    result: Experiment, field: str, marks: Mapping[tuple[str, str], list[Mark]], x: Axis, metric: str
) -> list[Panel]:
    """A panel for each set of questions and each value of `field`."""
    y = axis_over(y_values(mark for own in marks.values() for mark in own), f"{_LABELS[metric]}, with 95% intervals")
    names = product(names_in(result, "questions"), names_in(result, field))
    return [Panel(x, y, marks.get(name, []), " / ".join(name)) for name in names]


def _styles(result: Experiment) -> dict[str, Style]:
    return {rule: Style(x.colour, marker=x.marker) for rule, x in line_styles(names_in(result, "rule")).items()}


def _estimate(place: float, cell: Cell, metric: str, style: Style) -> list[Mark]:
    interval = Mark([place, place], getattr(cell, f"{metric}_interval"), Style(style.colour, width=1.2, opacity=0.6))
    return [interval, Mark([place], [getattr(cell, metric)], style)]
