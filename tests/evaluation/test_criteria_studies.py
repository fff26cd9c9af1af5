import csv
import io

import numpy as np
import pytest

from council import (
    Council,
    InputError,
    aggregate,
    attack,
    compare,
    measure,
    read_traces,
    report,
    select,
    stress,
    write_traces,
)
from tests.provider import propose
from tests.traces import voters

ARMS = ["plurality", "auto"]
QUICK = {"labels": 20, "draws": 2, "arms": ARMS}
ONE_ATTACK = {"labels": 10, "arms": ["plurality"], "k": [1], "doses": [1], "schedules": ["persistent"], "draws": 1}
# Each criterion has a good seat of its own, and `c` is of no use.
SKILLS = {"true": [0.95, 0.5, 0.5], "kind": [0.5, 0.95, 0.5]}


def lines(skills=SKILLS, count=80, own_ids=False, seed=None):
    """Votes with a line for each id and criterion. Under one `seed`, criteria of equal skills are copies."""
    return [
        {"id": f"{trace.id}-{name}" if own_ids else trace.id, "criterion": name, "gold": trace.gold}
        | dict(zip("abc", (move.answer for move in trace.moves), strict=True))
        for number, (name, accuracies) in enumerate(skills.items())
        for trace in voters(accuracies, count, seed=number if seed is None else seed)
    ]


def as_csv(rows):
    text = io.StringIO()
    writer = csv.DictWriter(text, list(rows[0]))
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def codes(result):
    return [notice.code for notice in result.notices]


def with_few_labels(rows, criterion, count):
    unlabelled = [row["id"] for row in rows if row["criterion"] == criterion][count:]
    return [row | {"gold": None} if row["criterion"] == criterion and row["id"] in unlabelled else row for row in rows]


@pytest.fixture
def graded(provider, write, tmp_path):
    """A table that a council with criteria has decided, and that council."""
    criteria = {
        "true": {"instructions": "Is it true?", "candidates": ["yes", "no"], "of": "yes", "costs": {"no": 9}},
        "tone": {"scale": [1, 2, 3], "weight": 2},
    }

    def script(request):
        return propose("yes" if "Is it true?" in request.text else "2")

    seats = [provider.seat(name, script) for name in "ab"]
    council = Council(seats=seats, criteria=criteria, protocol={"rounds": 1})
    rows = [{"question": f"Text {n}", "true_gold": "yes" if n % 4 else "no", "tone_gold": 1 + n % 3} for n in range(40)]
    council.decide(rows, tmp_path / "graded.csv")
    return tmp_path / "graded.csv", council


@pytest.mark.parametrize("own_ids", [False, True])
@pytest.mark.parametrize("labels", [20, None])
def test_each_criterion_is_compared_as_if_alone(own_ids, labels):
    rows = lines(own_ids=own_ids)
    settings = QUICK | {"labels": labels}
    result = compare(rows, **settings)
    assert result.criteria == {name: compare(rows, criterion=name, **settings) for name in SKILLS}
    assert result.questions == 160
    assert result.recommended == "auto"
    assert result["auto"].accuracy > 0.85
    assert result["auto"].brier == pytest.approx(np.mean([own["auto"].brier for own in result.criteria.values()]))
    assert result["auto"].calls == 3
    assert "one row on one criterion" in result.design


@pytest.mark.parametrize("own_ids", [False, True])
def test_criteria_that_err_together_dont_narrow_the_interval(own_ids):
    rows = lines(dict.fromkeys("wxyz", (0.7, 0.7, 0.7)), own_ids=own_ids, seed=0)
    if own_ids:
        rows = [row | {"group": row["id"].split("-")[0]} for row in rows]
    result = compare(rows, **QUICK)
    assert result["auto"].accuracy_interval == pytest.approx(result.criteria["w"]["auto"].accuracy_interval)


def test_calibration_errors_of_opposite_sign_dont_cancel():
    votes = {"a": "yes", "b": "yes", "c": "no"}
    rows = [
        {"id": n, "criterion": name, "gold": "yes" if n % 3 < thirds else "no", **votes}
        for n in range(30)
        for name, thirds in [("over", 1), ("under", 3)]
    ]
    assert compare(rows, arms=["plurality"])["plurality"].ece > 0.3


@pytest.mark.parametrize("count", [0, 3])
def test_a_criterion_with_too_few_labels_is_left_out(count):
    rows = with_few_labels(lines(), "kind", count)
    for result in (compare(rows, **QUICK), chosen := select(rows)):
        assert list(result.criteria) == ["true"]
        assert result.notices[codes(result).index("too_few_to_compare")].data == {"criteria": ["kind"]}
    assert '"kind"' in chosen.yaml
    with pytest.raises(InputError, match="no criterion can be used"):
        compare(with_few_labels(rows, "true", count), **QUICK)
    with pytest.raises(InputError, match="not an arm"):
        compare(rows, baseline="nothing", **QUICK)


def test_lines_of_many_small_criteria_share_a_fit_and_say_so():
    rows = lines(dict.fromkeys("stuvwxyz", (0.8, 0.7, 0.6)), count=4, own_ids=True)
    result = compare(rows, arms=ARMS)
    assert (result.questions, result.criteria, codes(result)) == (32, {}, ["one_fit_for_criteria"])


def test_a_seat_may_judge_only_some_criteria():
    rows = [
        {"task": row["id"], "criterion": row["criterion"], "gold": row["gold"], "worker": seat, "label": row[seat]}
        for row in lines()
        for seat in ("abc" if row["criterion"] == "true" else "ab")
    ]
    prices = {"a": 1, "b": 1, "c": 1}
    assert compare(rows, prices=prices, **QUICK)["plurality"].dollars == 2.5
    chosen = select(rows, prices=prices)
    assert (chosen.recommended.seats, chosen.whole.dollars) == (["a", "b"], 3)


def test_the_command_shows_the_criteria(cli, write):
    write("votes.csv", as_csv(lines({"=true\x1b[2J": SKILLS["true"], "[red]kind": SKILLS["kind"]}, count=40)))
    command = ["compare", "votes.csv", "--arms", "plurality"]
    shown = cli(*command).out
    assert "[red]kind" in shown
    assert "\x1b" not in shown
    assert list(cli(*command, "--json").json["criteria"]) == ["=true\x1b[2J", "[red]kind"]
    table = list(csv.DictReader(io.StringIO(cli(*command, "--csv").out)))
    assert [row["criterion"] for row in table] == ["(all)", "'=true\x1b[2J", "[red]kind"]
    assert "criteria" not in cli(*command, "--json", "--criterion", "[red]kind").json
    assert "[red]kind" in cli("select", "votes.csv").out.split("seats:")[0]


@pytest.mark.parametrize("own_ids", [False, True])
def test_one_council_is_chosen_for_all_the_criteria(own_ids, write):
    rows = lines({"true": SKILLS["true"], "Is it kind, or not?": SKILLS["kind"]}, own_ids=own_ids)
    result = select(rows, costs={"c0": 2})
    assert result.recommended.seats == ["a", "b"]
    assert all(own.accuracy > 0.8 for own in result.criteria.values())
    assert result.recommended.brier == pytest.approx(np.mean([own.brier for own in result.criteria.values()]), abs=0.01)
    written = Council.from_yaml(write("chosen.yaml", result.yaml.replace('model: "', 'model: "openai/'))).config
    assert [own.instructions for own in written.criteria.values()] == [None, "Is it kind, or not?"]
    assert written.of_criterion("true").costs == {"c0": 2}


def test_every_criterion_has_the_same_halves():
    rows = lines(dict.fromkeys("xy", (0.8, 0.7, 0.6)), seed=0)
    result = select([row for row in rows if row["criterion"] == "x"] + rows[:79:-1])
    assert result.criteria["x"] == result.criteria["y"]
    assert result.recommended.brier_interval == pytest.approx(result.criteria["x"].brier_interval)
    # Were the halves drawn for each criterion, the one with a row less would have other halves.
    fewer = select(rows[:80] + rows[81:], labels=20, seats=["a", "b"])
    assert fewer.criteria["x"].accuracy == pytest.approx(fewer.criteria["y"].accuracy, abs=0.04)


def test_a_decided_table_is_studied_as_its_council_would_decide(graded, write):
    path, council = graded
    assert compare(path, **QUICK).criteria["true"]["auto"].accuracy < 0.4
    lenient = Council(seats=council.config.seats, criteria={"true": {"candidates": ["yes", "no"], "costs": {"no": 1}}})
    with pytest.raises(InputError, match="no criterion 'tone'"):
        compare(path, council=lenient, **QUICK)
    assert compare(path, council=lenient, criterion="true", **QUICK)["auto"].accuracy > 0.6
    # The scripted model answers "yes" only to the instructions of `true`.
    by_a_model = compare(path, council=council, arms=["moa"]).criteria
    assert [own["moa"].parse_rate for own in by_a_model.values()] == [1, 1]
    written = Council.from_yaml(write("chosen.yaml", select(path).yaml)).config
    assert written.criteria == council.config.criteria


def test_other_studies_take_one_criterion(graded, cli, write, tmp_path):
    path, _ = graded
    votes = write("votes.csv", as_csv(lines(count=40)))
    both = [trace for name in ("true", "tone") for trace in read_traces(path, criterion=name)]
    write_traces(tmp_path / "both.jsonl", both)
    assert list(compare(tmp_path / "both.jsonl", **QUICK).criteria) == ["true", "tone"]
    flags = {"stress": ["--k", 1, "--schedule", "sleeper", "--fraction", 0, "--draws", 1], "report": []}
    for source in (path, votes, tmp_path / "both.jsonl"):
        for command, more in flags.items():
            assert ("--criterion" in cli(command, source).err) == (command == "stress")
            assert cli(command, source, "--criterion", "true", "--arms", "plurality", *more).code == 0
        assert len(attack(source, k=1, criterion="true")) == 40
    assert len(attack(both, k=1, criterion="tone")) == 40


def test_verdicts_in_memory_keep_their_criteria():
    cards = list(aggregate(lines(count=30), rule="plurality"))
    assert list(compare(cards, arms=["plurality"]).criteria) == list(SKILLS)
    verdicts = aggregate(lines(count=30, own_ids=True), rule="plurality")
    for source in (cards, verdicts):
        assert stress(source, criterion="kind", **ONE_ATTACK).questions == 30
        assert measure(source, of="c0", criterion="kind").rows == 30


def test_lines_with_ids_of_their_own_are_still_read_whole(tmp_path):
    rows = lines(count=40, own_ids=True)
    assert len(read_traces(rows)) == len(attack(rows, k=1)) == 80
    attacked = stress(rows, **ONE_ATTACK)
    assert (attacked.questions, codes(attacked)) == (80, ["one_fit_for_criteria"])
    aggregate(rows, tmp_path / "graded.csv")
    page = report(tmp_path / "graded.csv", arms=ARMS, stress=attacked)
    assert codes(page) == ["one_fit_for_criteria"]
    assert "for each criterion apart" in page.html
    assert "<td><bdi>kind</bdi></td>" in page.html
