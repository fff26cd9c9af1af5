"""A chart is plain data, which the page draws itself."""

import subprocess
import sys

from council.display.charts import ACCENT, Chart, Panel, Style, axis_over, estimate_in_row
from council.display.matplotlib_charts import as_figure
from council.display.svg_charts import as_html
from tests.grading.conftest import write_csv
from tests.traces import two_systems

HOSTILE = "<img>$x^$"


def test_every_text_of_a_chart_stays_text(tmp_path):
    axis = axis_over([0, 1], HOSTILE, lambda tick: HOSTILE)
    panel = Panel(axis, [HOSTILE], estimate_in_row(0, 0.5, (0.2, 0.8), ACCENT), HOSTILE)
    chart = Chart([panel], {HOSTILE: Style(ACCENT, width=1)})
    assert "<img" not in as_html(chart)
    assert as_html(chart).count("&lt;img") == 4 + len(axis.ticks)
    as_figure(chart).savefig(tmp_path / "chart.png")


def test_a_study_of_recorded_votes_loads_no_library_that_it_can_do_without(tmp_path):
    path = write_csv(tmp_path / "votes.csv", two_systems(60, 120))
    code = (
        "import sys, council; council.report(sys.argv[1]); council.select(sys.argv[1]); "
        "print(*sorted({'litellm', 'matplotlib', 'sklearn', 'torch'} & set(sys.modules)))"
    )
    ran = subprocess.run([sys.executable, "-c", code, path], capture_output=True, text=True, check=True)
    assert ran.stdout.strip() == ""
