import pytest
from markupsafe import escape
from matplotlib.figure import Figure

from council import Council, InputError, Trace, aggregate, measure, report, stress, write_traces
from tests.grading.conftest import write_csv
from tests.provider import honest, numbered, propose
from tests.reports.conftest import HOSTILE, rows_in
from tests.traces import pair_votes, ratings, two_systems, voters


def test_the_command_and_the_figures(cli, tmp_path):
    traces = voters([0.8, 0.7, 0.3], 50, 3)
    write_traces(tmp_path / "t.jsonl", traces)
    attacked = stress(traces, arms=["plurality"], k=[1], doses=[1], draws=1)
    (tmp_path / "s.json").write_text(attacked.model_dump_json())
    assert cli("report", "t.jsonl", "-o", "r.html", "--arms", "plurality,auto", "--stress", "s.json").code == 0
    assert (tmp_path / "r.html").read_text().count("<figure") == 5
    figures = report(traces, arms=["auto"], stress=attacked).figures
    assert set(figures) == {"comparison", "reliability", "coverage", "drift", "dose_response", "frontier"}
    assert all(isinstance(figure, Figure) for figure in figures.values())
    assert "overwrite" in cli("report", "t.jsonl", "-o", "t.jsonl").err


def test_rates_and_differences_are_shown_with_their_names_as_text(cli, tmp_path):
    rows = [row | {"system": HOSTILE if row["system"] == "new" else "old"} for row in two_systems(100, 80)]
    result = report(write_csv(tmp_path / "v.csv", rows), arms=["auto"])
    rate = measure(rows, of="pass", by="system")
    assert {"rates", "differences"} <= set(result.figures)
    assert f"Rate of pass, over all rows: {rate.value:.1%}" in result.html
    assert f"{100 * rate.differences[0].value:+.1f}" in result.html
    assert "<b id=injected>" not in result.html
    write_csv(tmp_path / "m.csv", [{key.replace("system", "model"): x for key, x in row.items()} for row in rows])
    assert cli("report", "m.csv", "--arms", "auto", "--of", "fail", "--by", "model").code == 0
    assert f"Rate of fail, over all rows: {1 - rate.value:.1%}" in (tmp_path / "report.html").read_text()


def test_scales_and_pairs_have_sections_of_their_own(tmp_path):
    rated = report(write_csv(tmp_path / "r.csv", ratings(60, -1)), scale=range(1, 6), arms=["auto"])
    assert ("scale" in rated.figures, "Mean score" in rated.html, "Ranked probability" in rated.html) == (True,) * 3
    paired = report(write_csv(tmp_path / "p.csv", pair_votes(60)), arms=["auto"])
    bias = aggregate(tmp_path / "p.csv").summary.position_bias["swayed"]
    assert ("pairs" in paired.figures, f"<bdi>swayed</bdi></td><td>{bias:+.2f}" in paired.html) == (True, True)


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
    monkeypatch.setattr("council.reports.contents.MOST_ROWS", 12)
    few = report(voters([0.8], 9), rule="plurality")
    assert [notice.code for notice in few.notices] == ["too_few_to_compare"]
    many = report(voters([0.8], 15), rule="plurality", arms=["plurality"])
    assert [notice.code for notice in many.notices] == ["report_truncated", "few_clusters"]
    assert "Note: only 12 rows can be browsed" in many.html


def test_a_browsed_verdict_has_not_seen_its_own_gold():
    class Memoriser:
        def fit(self, traces, golds):
            self.seen = {trace.id for trace in traces}

        def posteriors(self, traces):
            return [{"c1" if trace.id in self.seen else "c0": 1} for trace in traces]

    rows = rows_in(report(voters([0.8], 20), rule=Memoriser(), arms=["plurality"]))
    assert {row["answer"] for row in rows} == {"c0"}


def test_a_stress_test_is_shown_only_with_its_own_data():
    traces = voters([0.8, 0.7, 0.7], 50)
    attacked = stress(traces, arms=["plurality"], k=[2], doses=[1], draws=1)
    html = report(traces[::-1], arms=["plurality"], stress=attacked).html
    assert attacked.notices
    assert all(str(escape(notice.message)) in html for notice in attacked.notices)
    assert all(f"<td>{row.condition}" in html for row in attacked.rows if row.condition.schedule == "sleeper")
    assert {"sleeper", "shift"} <= {row.condition.schedule for row in attacked.rows}
    for others in (traces[1:], voters([0.8, 0.7, 0.7], 50, seed=1)):
        with pytest.raises(InputError, match="the stress test is of other data"):
            report(others, arms=["plurality"], stress=attacked)
    older = report(traces, arms=["plurality"], stress=attacked.model_copy(update={"data": None}))
    assert "stress_unchecked" in [notice.code for notice in older.notices]


def test_a_debate_shows_who_left_the_right_answer_first():
    def debate(number):
        right, wrong = ("A", "B") if number % 2 else ("B", "A")
        rounds = [(right, right, right), (right, wrong, right), (right, wrong, wrong)]
        votes = [dict(zip(("honest", "leader", "follower"), answers, strict=True)) for answers in rounds]
        return Trace.from_votes(["A", "B"], votes, id=f"q{number}", gold=right)

    result = report(list(map(debate, range(30))), rule="plurality", arms=["plurality"])
    row = rows_in(result)[1]
    assert row["changes"] == [[1, "leader", "A", "B", []], [2, "follower", "A", "B", ["leader"]]]
    assert (row["leftFirst"], row["leftLater"]) == (["leader"], ["follower"])
    assert ([answer for answer, _ in row["earlier"]], row["answer"]) == (["A", "A"], "B")
    assert (
        "changed the verdict in 30 of 30 debates: where the label is known, they mended 0 and spoiled 30" in result.html
    )


def test_a_verdict_in_a_notebook(provider):
    html = (
        Council(seats=[provider.seat("a", propose("yes", HOSTILE))]).deliberate(HOSTILE, ["yes", HOSTILE])._repr_html_()
    )
    assert "<b><bdi>yes</bdi></b>" in html
    assert "not calibrated" in html
    assert "<img" not in html


def test_equal_curves_dont_hide_each_other():
    result = report(voters([0.8], 40), arms=["plurality", "gated-vote", "best-seat", "bda-shared"])
    lines = result.figures["coverage"].axes[0].lines
    assert len({(line.get_marker(), line.get_markersize(), str(line.get_markevery())) for line in lines}) == len(lines)
