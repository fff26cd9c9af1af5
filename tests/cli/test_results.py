"""Each result prints as its command does, displays in a notebook and is a frame; each flag is a keyword."""

import pickle
import re
import sys
from pathlib import Path

import nbformat
import pytest
import typer
from nbclient import NotebookClient

import council
from council import Council, CouncilError, InputError
from council.cli import app
from council.reports.page import Report
from tests.provider import propose
from tests.release.surface import parameters
from tests.traces import two_systems

EXAMPLES = Path(__file__).parents[2] / "examples"
#: The commands whose function is not `council.NAME` or `Council.NAME`.
FUNCTIONS = {"ask": Council.deliberate, "dataset": council.load_benchmark}
ONLY_COMMANDS = {"demo", "init", "serve", "mcp"}
# The forms of output are methods of the result.
ONLY_FLAGS = {"json", "csv", "verbose"}
# A server's audit log and a file of questions are kept by their commands.
ONLY_FLAGS_OF = {"feedback": {"traces"}, "dataset": {"output"}}
COMMANDS = typer.main.get_command(app).commands


@pytest.mark.parametrize("name", sorted(COMMANDS.keys() - ONLY_COMMANDS))
def test_each_flag_is_a_keyword(name):
    function = FUNCTIONS.get(name) or getattr(Council, name, None) or getattr(council, name)
    options = [x for x in COMMANDS[name].params if x.param_type_name == "option"]
    flags = {max(x.opts, key=len).removeprefix("--").replace("-", "_") for x in options}
    if hasattr(Council, function.__name__):
        flags -= {"plugin"} & parameters(Council.from_yaml).keys()
    assert flags - parameters(function).keys() - ONLY_FLAGS == ONLY_FLAGS_OF.get(name, set())


def as_flags(keywords):
    for name, given in keywords.items():
        for value in given if isinstance(given, list) else [given]:
            yield from (f"--{name.replace('_', '-')}", value)


def assert_alike(result, ran):
    assert [line.rstrip() for line in (ran.out + ran.err).splitlines() if not is_progress(line)] == str(result).split(
        "\n"
    )
    assert len(repr(result)) < 500
    assert "<div" in result._repr_html_()


def is_progress(line):
    return bool(re.match(r"(scoring|attacking|simulating|calibrating|deliberating)\b", line))


STUDIES = [
    (
        "aggregate",
        "votes.csv",
        {"seats": "a,b", "costs": ["c0=5"], "base_rate": "c0=0.4", "rule": "bda-shared:s=8"},
        40,
    ),
    ("aggregate", "examples/grade_agent/votes.csv", {"rule": "auto:by=system", "missing": "n/a"}, None),
    ("measure", "systems.csv", {"of": ["pass=0.5"], "by": "system", "missing": "-1,error"}, 2),
    ("measure", "ratings.csv", {"scale": "1..5"}, 1),
    (
        "measure",
        "examples/grade_agent/votes.csv",
        {"of": ["pass", "yes"], "by": "system", "weights": "tone=0", "missing": "n/a"},
        6,
    ),
    ("rank", "battles.csv", {"systems": "system_a,system_b"}, 4),
    (
        "compare",
        "votes.csv",
        {"arms": "plurality,bda-shared:s=8", "price": ["a=0.01", "b=1/2"], "ablate": "proposals"},
        4,
    ),
    ("select", "votes.csv", {"price": "a=0.01,b=0.02,c=0.01", "column": ["gold=gold"], "candidates": "c0,c1"}, None),
    ("stress", "votes.csv", {"arms": "plurality", "k": 2, "dose": "0.5,1", "schedule": "persistent", "labels": 10}, 5),
    ("simulate", None, {"reliabilities": "0.8,0.8,0.7", "questions": 2, "repeats": 1}, 40),
]


@pytest.mark.parametrize(("name", "source", "keywords", "rows"), STUDIES)
def test_a_function_prints_what_its_command_does_on_the_same_values(name, source, keywords, rows, users_folder, cli):
    sources = [source] if source else []
    ran = cli(name, *sources, *as_flags(keywords))
    assert ran.code == 0, ran.err
    result = getattr(council, name)(*sources, **keywords)
    assert_alike(result, ran)
    frame = result.to_frame()
    assert len(frame) == rows or (rows is None and len(frame))
    assert not any(isinstance(cell, tuple | list | dict) for cell in frame.to_numpy().flat)


def test_a_councils_methods_print_what_their_commands_do(users_folder, cli):
    seated = Council.from_yaml("council.yaml")
    assert_alike(
        seated.estimate("labelled.jsonl"), cli("run", "council.yaml", "labelled.jsonl", "-o", "x", "--dry-run")
    )
    assert seated.run("labelled.jsonl", "x", dry_run=True) == seated.estimate("labelled.jsonl")
    assert seated.decide("labelled.jsonl", dry_run=True) == seated.estimate("labelled.jsonl", command="decide")
    assert (seated.calibrate("labelled.jsonl", dry_run=True).total.calls, seated.fit) == (60, None)
    ran = cli("run", "council.yaml", "labelled.jsonl", "-o", "run.jsonl")
    Path("run.jsonl").unlink()
    summary = seated.run("labelled.jsonl", "run.jsonl")
    assert_alike(summary, ran)
    assert summary.to_frame()[["written", "calls"]].to_numpy().tolist() == [[30, 60]]

    fit = seated.calibrate("labelled.jsonl")
    assert "Right alone" in str(fit)
    assert_alike(fit, cli("calibrate", "council.yaml", "labelled.jsonl"))
    for result in (fit, seated.status(), seated.check(), seated.estimate("labelled.jsonl")):
        assert list(result.to_frame()["seat"]) == ["a", "b"]
    assert str(seated.status()).startswith("Calibrated.\n")
    assert_alike(seated.check(), cli("check", "council.yaml"))

    verdict = seated.deliberate("Is aspirin an NSAID?", "yes,no", gold="yes")
    assert verdict.trace.gold == "yes"
    assert "Answer: yes" in str(verdict)
    assert verdict.to_frame().set_index("candidate")["posterior"].to_dict() == verdict.posterior
    alarms = seated.feedback(verdict.id, "yes", question="Is aspirin an NSAID?")
    assert (alarms, str(alarms), str(seated.dismiss())) == ([], "Learned.", "There is no alarm to dismiss.")


def test_where_a_result_was_saved_is_no_part_of_its_value(users_folder, cli):
    saved, unsaved = council.aggregate("votes.csv", "graded.csv").summary, council.aggregate("votes.csv").summary
    assert str(saved).startswith("Wrote 40 rows to graded.csv")
    long_name = "a name " * 25 + ".csv"
    assert f"Wrote 40 rows to {long_name}: " in str(council.aggregate("votes.csv", long_name))
    assert saved == unsaved == pickle.loads(pickle.dumps(saved))
    assert saved.model_dump_json() == unsaved.model_dump_json()


def test_a_scorecard_has_a_row_for_each_criterion(provider):
    criteria = {name: {"instructions": "Well?", "candidates": ["yes", "no"], "of": "yes"} for name in ("true", "kind")}
    card = Council(seats=[provider.seat("a", propose("yes"))], criteria=criteria).grade("Ice is cold.")
    assert card.to_frame()[["criterion", "answer"]].to_numpy().tolist() == [["true", "yes"], ["kind", "yes"]]
    assert "Score: 1.00" in str(card)
    assert "warning: not calibrated" in card._repr_html_()


def test_groups_are_led_and_sorted_by_their_pooled_value():
    rate = council.measure(two_systems(200, 100), of="pass", by="system")
    frame = rate.to_frame()
    assert list(frame)[:7] == ["system", "pooled", "pooled_low", "pooled_high", "value", "low", "high"]
    assert list(frame["pooled"]) == sorted((own.pooled.value for own in rate.groups.values()), reverse=True)
    assert {x.system: (x.low, x.high) for x in frame.itertuples()} == {
        x: own.interval for x, own in rate.groups.items()
    }


def test_a_change_is_in_the_frame(users_folder, cli):
    rate = council.measure("new.csv", of="pass", against="old.csv")
    assert_alike(rate, cli("measure", "new.csv", "--of", "pass", "--against", "old.csv"))
    assert list(rate.to_frame()["change"]) == [rate.change.value]


def test_users_text_stays_text():
    name = "<img src=x> [bold]$1$\x1b[2J"
    rows = [row | {"system": name} if row["system"] == "new" else row for row in two_systems(60, 40)]
    rate = council.measure(rows, of="pass", by="system")
    assert "<img src=x> [bold]$1$\ufffd[2J" in str(rate)
    assert "&lt;img src=x&gt; [bold]$1$" in rate._repr_html_()
    assert "<img" not in rate._repr_html_()


def test_a_report_is_displayed_apart_from_its_notebook():
    page = Report('<p title="x">', {})
    assert re.fullmatch(
        r'<iframe [^>]*sandbox[^>]*srcdoc="&lt;p title=&quot;x&quot;&gt;"></iframe>', page._repr_html_()
    )


def test_flags_that_dont_go_together_are_a_mistake_of_usage(users_folder, cli):
    assert cli("sample", "votes.csv", "-o", "sheet.csv", "--golds", "votes.csv").code == 2


def test_a_frame_without_its_library_says_what_to_install(monkeypatch):
    rate = council.measure(two_systems(60, 40), of="pass")
    for library in ("pandas", "polars"):
        monkeypatch.setitem(sys.modules, library, None)
    with pytest.raises(CouncilError, match="pip install pandas"):
        rate.to_frame()


@pytest.mark.parametrize(
    ("keywords", "cause"),
    [
        ({"costs": "c0"}, "CLASS=NUMBER"),
        ({"price": "a=cheap"}, "SEAT=DOLLARS"),
        ({"column": "gold"}, "FIELD=NAME"),
        ({"price": "a=1", "prices": {"a": 2}}, "both of its names"),
        ({"column": "gold=a", "columns": {"id": "b"}}, "both of its names"),
    ],
)
def test_a_value_that_is_not_written_as_it_should_be(keywords, cause):
    with pytest.raises(InputError, match=cause):
        council.compare(council.Simulator().traces(12), **keywords)


def test_the_example_notebook_runs_and_displays_its_results(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(EXAMPLES.parent))
    notebook = nbformat.read(EXAMPLES / "results.ipynb", as_version=4)
    cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
    assert not any(cell.outputs for cell in cells)
    NotebookClient(notebook, timeout=120, resources={"metadata": {"path": EXAMPLES}}).execute()
    verdicts, verdict, rate, frame, printed = (cell.outputs[-1] for cell in cells)
    assert "Decided" in verdicts.data["text/html"]
    assert "Contribution" in verdict.data["text/html"]
    assert re.search(r"Rate of yes: .*<table.*Pooled.*>new<", rate.data["text/html"])
    assert rate.data["text/plain"].startswith("Measurement(value=")
    assert "<th>pooled_low</th>" in frame.data["text/html"]
    assert printed.text.startswith("Rate of yes: ")


@pytest.mark.parametrize(("missing", "silent"), [("no, unsure", ["no, unsure"]), ("-1,error", ["-1", "error"])])
def test_a_missing_value_with_a_comma_takes_no_real_vote_with_it(missing, silent):
    votes = [{"a": vote, "b": "no", "c": "no"} for vote in ["yes", "no", *silent]]
    verdicts = council.aggregate(votes, rule="plurality", missing=missing)
    assert [(x.answer, set(x.trace.labels)) for x in verdicts] == [("no", {"yes", "no"})] * len(votes)
