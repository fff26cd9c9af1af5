import shutil

import pytest
from matplotlib.figure import Figure
from playwright.sync_api import sync_playwright

from council import Council, Simulator, Trace, aggregate, measure, report, stress, write_traces
from council.aggregators import make_aggregator
from council.aggregators.plugin import adopt
from council.reports.deliberations import deliberations
from tests.grading.conftest import write_csv
from tests.provider import honest, numbered, propose
from tests.traces import pair_votes, ratings, two_systems, voters

HOSTILE = '</script><img src=x onerror="window.hacked=1"><b id=injected>$x^$ {{ 7*7 }}'


def hostile_traces():
    traces = Simulator([0.85, 0.8, 0.8]).traces(80, adversary={"seats": ["s1", "s2"]})
    renamed = {"s0": HOSTILE, "s1": "s1", "s2": "s2"}
    return [
        trace.model_copy(
            update={
                "question": f"{trace.question} {HOSTILE}",
                "seats": tuple(renamed.values()),
                "moves": tuple(
                    move.model_copy(update={"seat": renamed[move.seat], "argument": HOSTILE}) for move in trace.moves
                ),
            }
        )
        for trace in traces
    ]


def test_the_command_and_the_figures(cli, tmp_path):
    traces = voters([0.8, 0.7, 0.3], 50, 3)
    write_traces(tmp_path / "t.jsonl", traces)
    attacked = stress(traces, arms=["plurality"], k=[1], doses=[1], draws=1)
    (tmp_path / "s.json").write_text(attacked.model_dump_json())
    assert cli("report", "t.jsonl", "-o", "r.html", "--arms", "plurality,auto", "--stress", "s.json").code == 0
    assert (tmp_path / "r.html").read_text().count("data:image/svg+xml") == 6
    figures = report(traces, arms=["auto"], stress=attacked).figures
    assert set(figures) == {"comparison", "reliability", "coverage", "drift", "dose_response", "frontier"}
    assert all(isinstance(figure, Figure) for figure in figures.values())
    assert "overwrite" in cli("report", "t.jsonl", "-o", "t.jsonl").err


def test_rates_and_differences_are_shown_with_their_names_as_text(cli, tmp_path):
    rows = [row | {"system": HOSTILE if row["system"] == "new" else "old"} for row in two_systems(100, 80)]
    result = report(write_csv(tmp_path / "v.csv", rows), arms=["auto"])
    rate = measure(rows, of="pass", by="system")
    assert {"rates", "differences"} <= set(result.figures)
    assert f"Rate of pass: {rate.value:.1%}" in result.html
    assert f"{100 * rate.differences[0].value:+.1f}" in result.html
    assert "<b id=injected>" not in result.html
    write_csv(tmp_path / "m.csv", [{key.replace("system", "model"): x for key, x in row.items()} for row in rows])
    assert cli("report", "m.csv", "--arms", "auto", "--of", "fail", "--by", "model").code == 0
    assert f"Rate of fail: {1 - rate.value:.1%}" in (tmp_path / "report.html").read_text()


def test_scales_and_pairs_have_sections_of_their_own(tmp_path):
    rated = report(write_csv(tmp_path / "r.csv", ratings(60, -1)), scale=range(1, 6), arms=["auto"])
    assert ("scale" in rated.figures, "Mean score" in rated.html, "Ranked probability" in rated.html) == (True,) * 3
    paired = report(write_csv(tmp_path / "p.csv", pair_votes(60)), arms=["auto"])
    bias = aggregate(tmp_path / "p.csv").summary.position_bias["swayed"]
    assert ("pairs" in paired.figures, f"<td>swayed</td><td>{bias:+.2f}" in paired.html) == (True, True)


def test_a_table_from_decide_is_reported_with_its_games(provider, tmp_path):
    council = Council(seats=[provider.seat("a", honest)], protocol={"rounds": 1})
    council.decide([row | {"system": "xy"[n % 3 == 0]} for n, row in enumerate(numbered(12))], tmp_path / "out.csv")
    result = report(tmp_path / "out.csv", arms=["auto"])
    assert ("differences" in result.figures, "Question number 11?" in result.html) == (True, True)


def test_traces_without_gold_are_marked_uncalibrated():
    html = report([Trace.from_votes(["a", "b"], [{"s": "a", "t": None}])]).html
    assert "not calibrated" in html
    assert "there are 0" in html


def test_the_notes_have_codes(monkeypatch):
    monkeypatch.setattr("council.reports.page.MOST_DELIBERATIONS", 12)
    few = report(voters([0.8], 9), rule="plurality")
    assert [notice.code for notice in few.notices] == ["too_few_to_compare"]
    many = report(voters([0.8], 15), rule="plurality", arms=["plurality"])
    assert [notice.code for notice in many.notices] == ["report_truncated", "few_clusters"]
    assert "Note: only the first 12 deliberations can be browsed." in many.html


def test_a_browsed_verdict_has_not_seen_its_own_gold():
    class Memoriser:
        def fit(self, traces, golds):
            self.seen = {trace.id for trace in traces}

        def posteriors(self, traces):
            return [{"c1" if trace.id in self.seen else "c0": 1} for trace in traces]

    assert {row["answer"] for row in deliberations(voters([0.8], 20), adopt(Memoriser()))} == {"c0"}
    assert len(deliberations(voters([0.8], 2, rounds=3), make_aggregator("plurality"))[0]["history"]) == 3


def test_a_verdict_in_a_notebook(provider):
    html = (
        Council(seats=[provider.seat("a", propose("yes", HOSTILE))]).deliberate(HOSTILE, ["yes", HOSTILE])._repr_html_()
    )
    assert "<b>yes</b>" in html
    assert "not calibrated" in html
    assert "<img" not in html


@pytest.fixture
def page():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        yield browser.new_page()
        browser.close()


@pytest.mark.browser
def test_the_page_in_a_browser(page, tmp_path):
    traces, problems, fetched = hostile_traces(), [], []
    report(traces, arms=["plurality", "auto"], title=HOSTILE).save(tmp_path / "r.html")
    page.on("pageerror", lambda error: problems.append(error))
    page.on("console", lambda message: problems.append(message.text))
    page.on("request", lambda request: fetched.append(request.url.split(":")[0]))
    page.goto((tmp_path / "r.html").as_uri())
    assert page.inner_text("h1") == HOSTILE
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    assert page.locator(".item").count() == 60
    page.click(".more")
    assert page.locator(".item").count() == 80

    page.click("text=Overruled the majority")
    page.fill("#search", next(t.question[:22] for t in traces[10:] if any(m.force == "challenge" for m in t.moves)))
    dialogue = page.inner_text("#detail")
    assert all(part in dialogue for part in ("the majority said", "challenges", "inverted", HOSTILE))
    assert page.locator("#detail .bars").count() == 3
    page.fill("#search", "question 77")
    assert page.locator(".item").count() == 1
    page.click("text=Degraded")
    assert "No deliberation matches" in page.inner_text("#list")
    assert (problems, set(fetched) - {"data"}) == ([], {"file"})
    assert page.evaluate("[window.hacked, document.getElementById('injected')]") == [None, None]
