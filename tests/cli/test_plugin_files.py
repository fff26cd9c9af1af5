import copy
import pickle
from pathlib import Path

import pytest

import council
from council import Council, InputError, make_aggregator
from council.config.plugins import load_plugins
from tests.provider import honest, liar, numbered
from tests.traces import voters

EXAMPLES = Path(__file__).parents[2] / "examples"
MINE = """
from __future__ import annotations
import sys
from dataclasses import dataclass
from council import Aggregator, make_aggregator
from council.protocols import Cue, Prakken, Protocol
print("loading")

@dataclass
class Last:
    name = "last"
    sure: float = 1
    def posteriors(self, traces):
        sys.stdout.write("deciding")
        return [{t.labels[-1]: self.sure, t.labels[0]: 1 - self.sure} for t in traces]

class Careful(type(make_aggregator("auto"))): pass

@dataclass(frozen=True)
class Once(Protocol):
    seat: int = 0
    def cues(self, referee): return [] if referee.round else [Cue(referee.seats[self.seat])]
"""
RULE = "class {}:\n    name = {!r}\n    def posteriors(self, traces): ...\n"

pytestmark = pytest.mark.usefixtures("no_plugins")


def test_a_council_file_names_them_and_what_they_print_goes_to_stderr(cli, write, provider):
    write("mine.py", MINE)
    seats = [provider.seat(name, honest) for name in "ab"]
    write(
        "c.yaml",
        {"seats": seats, "protocol": {"name": "Once", "seat": 1}, "aggregator": {"name": "last", "sure": 0.75}},
    )
    asking = ("ask", "c.yaml", "Question number 1?", "--candidates", "yes,no", "--json")
    assert "--plugin FILE.py" in cli(*asking).err
    ran = cli(*asking, "--plugin", "mine.py", "--plugin", "./mine.py")
    assert (ran.json["answer"], ran.json["confidence"], ran.json["aggregator"]) == ("no", 0.75, "last")
    assert ran.json["trace"]["setup"]["protocol"] == {"name": "Once", "seat": 1}
    assert (ran.err.count("loading"), "deciding" in ran.err) == (1, True)


def test_a_council_file_runs_no_code(write):
    with pytest.raises(InputError, match="plugin"):
        Council.from_yaml(write("c.yaml", {"seats": ["openai/m"], "plugin": str(write("p.py", "1 / 0"))}))


def test_arms_take_settings_and_rules_can_be_copied(write):
    compared = council.compare(voters([0.8], 20), arms="last:sure=0.5,Careful", plugin=write("mine.py", MINE))
    assert {arm.arm: arm.brier for arm in compared.arms}.keys() == {"last:sure=0.5", "Careful"}
    assert pickle.loads(pickle.dumps(copy.deepcopy(make_aggregator("last", sure="0.5")))).sure == 0.5
    assert make_aggregator("Careful").name == "Careful"
    with pytest.raises(InputError, match="last, setting 'sure': Input should be a valid number"):
        make_aggregator("last", sure="very")


def test_later_commands_read_its_verdict_table(users_folder, cli, no_plugins):
    plugin = ("--plugin", EXAMPLES / "custom_rule.py")
    assert cli("aggregate", "votes.csv", "-o", "graded.csv", "--rule", "AccuracyWeighted", *plugin).code == 0
    figures = []
    for flags in (plugin, ()):
        no_plugins()
        figures.append(
            [cli(*x, "graded.csv", "--json", *flags).json for x in (["agreement"], ["measure", "--of", "c0"])]
        )
    assert figures[0] == figures[1]


def test_a_fit_holds_in_another_process(provider, write, python):
    seats = [provider.seat("a", honest), provider.seat("b", liar)]
    path = write("c.yaml", {"seats": seats, "aggregator": "RunningRecord", "protocol": {"rounds": 1}})
    Council.from_yaml(path, plugin=[EXAMPLES / "online_rule.py"]).calibrate(numbered(12))
    status = python("-m", "council", "status", path, "--json", "--plugin", EXAMPLES / "online_rule.py").json
    assert (status["calibrated"], status["aggregator"]) == (True, "RunningRecord")


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        (None, "can't read the plugin .*p.py: No such file"),
        ("x = 1\ndef f(:\n", "p.py, line 2: .*SyntaxError"),
        ("\n\nimport not_installed", "p.py, line 3: .*No module named 'not_installed'"),
        ("raise SystemExit", "p.py, line 1: .*SystemExit"),
        ("\0", "p.py: .*null bytes"),
        ("from council.protocols import Prakken", "defines no rule"),
        (RULE.format("Mine", "auto"), "'auto' is the name of a built-in"),
        (RULE.format("One", "x") + RULE.format("Two", "x"), "One and Two are both named 'x'"),
        (RULE.format("Other", "taken"), "first.py has a 'taken' too"),
    ],
)
def test_a_bad_plugin_is_refused_with_its_cause(code, cause, write, tmp_path):
    first = write("first.py", RULE.format("First", "taken"))
    with pytest.raises(InputError, match=cause):
        load_plugins([first, write("p.py", code) if code else tmp_path / "p.py"])


def test_an_edited_file_replaces_its_names(write):
    for name in ("old", "new"):
        load_plugins(write("p.py", RULE.format("Mine", name)))
    assert make_aggregator("new").name == "new"
    with pytest.raises(InputError, match="unknown aggregator 'old'"):
        make_aggregator("old")


def test_verdicts_that_are_made_again_say_if_their_rule_is_not_loaded(users_folder, cli, write, no_plugins):
    seated = Council.from_yaml("council.yaml", plugin=EXAMPLES / "custom_rule.py", aggregator="AccuracyWeighted")
    seated.calibrate(numbered(8))
    seated.decide([row | {"gold": None} for row in numbered(8)], "graded.csv")
    write("golds.jsonl", [{"id": row["id"], "gold": row["gold"]} for row in numbered(8)])
    no_plugins()
    agreement = ("agreement", "graded.csv", "--golds", "golds.jsonl")
    assert "'AccuracyWeighted' is not known without --plugin" in cli(*agreement).err
    assert "--plugin" not in cli(*agreement, "--plugin", EXAMPLES / "custom_rule.py").err
