"""A council with criteria: its settings, `grade`, and each criterion's own fit and feedback."""

import pytest

from council import Council, InputError, NoAnswerError
from tests import rubric
from tests.provider import error
from tests.rubric import BRIEF, CRITERIA, truth
from tests.world import codes


def row(number):
    return {"reply": f"Reply number {number}."}


def asked_on(provider):
    return {rubric.criterion_of(request) for request in provider.requests}


@pytest.mark.parametrize(
    ("criteria", "message"),
    [
        ({"tone": {"instructions": "Polite?"}}, "criterion tone: give it `candidates` or a `scale`"),
        ({"x": BRIEF | {"of": "yep"}}, "'yep' is not a candidate"),
        ({"x": BRIEF | {"of": {"yes": 2}}}, "less than or equal to 1"),
        ({"x": BRIEF | {"excluding": "yes"}}, "both counted and excluded"),
        ({"x": BRIEF | {"costs": {"fail": 5}}}, "'fail' is not a candidate"),
        ({"x": BRIEF | {"scale": [1, 2]}}, "only one of them"),
        ({"x": BRIEF | {"wieght": 2}}, "unknown key 'wieght'"),
        ({"x": BRIEF | {"weight": 0}}, "every `weight` is 0"),
        ({"x": BRIEF | {"instructions": "Is {{ reply }} brief?"}}, "reply"),
        ({"../x": BRIEF}, "can't name files and columns"),
        ({"Tone": BRIEF, "tone": BRIEF}, "the same columns"),
        ({f"c{n}": BRIEF for n in range(65)}, "1 to 64 criteria"),
        (["tone"], "give each criterion a name"),
    ],
)
def test_a_mistake_in_a_criterion_is_named(council_with, criteria, message):
    with pytest.raises(InputError, match=f"council.yaml.*{message}"):
        council_with(criteria=criteria)


def test_a_criterion_takes_what_it_leaves_out_from_the_council(council_with):
    council = council_with(candidates=["yes", "no"], criteria={"brief": "Is it brief?", "tone": CRITERIA["tone"]})
    card = council.grade(row(1))
    assert {name: list(verdict.posterior) for name, verdict in card.criteria.items()} == {
        "brief": ["yes", "no"],
        "tone": ["1", "2", "3"],
    }
    assert card.score == 0.5
    assert "not_scored" in codes(card)


def test_each_criterion_has_its_own_fit_and_the_score_weighs_those_that_apply(council_with, tmp_path):
    council = council_with()
    fit = council.calibrate(rubric.rows(40, labelled=40))
    assert list(fit.criteria) == list(council.fit.criteria) == ["grounded", "tone"]
    assert (tmp_path / "council.tone.fit.json").exists()
    for number, score in [(101, 1.0), (103, (3 + 0.5) / 4), (100, 0.5 / 4), (105, 0.0), (112, 0.5)]:
        card = council_with().grade(row(number))
        assert {name: verdict.answer for name, verdict in card.criteria.items()} == {
            x: truth(x, number) for x in CRITERIA
        }
        assert (card.score, card.calibrated, card.usage.calls) == (score, True, 4)
    seats = {name: status.seats["b"].accuracy for name, status in council.status().criteria.items()}
    assert seats["grounded"] < 0.2 < seats["tone"] == 1


def test_one_criterion_can_be_asked_alone(council_with, provider):
    council = council_with()
    assert council.deliberate(row(4), criterion="Tone").answer == "2"
    assert [verdict.answer for verdict in council.deliberate_many([row(3), row(5)], criterion="tone")] == ["1", "3"]
    assert asked_on(provider) == {"tone"}
    with pytest.raises(InputError, match="has the criteria grounded, tone; name one"):
        council.deliberate(row(4))
    with pytest.raises(InputError, match=r"no criterion 'tome'.*tone"):
        council.deliberate(row(4), criterion="tome")
    with pytest.raises(InputError, match="needs a council with `criteria`"):
        council_with(criteria=None).grade(row(4))


def test_no_gold_reaches_a_seat_or_a_rule(council_with, provider):
    card = council_with(task="Judge the reply.").grade({"question": "Reply number 3?", "tone_gold": 2, "topic": "t"})
    assert [verdict.trace.row for verdict in card.criteria.values()] == [{"topic": "t"}] * 2
    assert not any("gold" in request.text for request in provider.requests)


def test_a_criterion_that_fails_is_shown_and_leaves_no_score(council_with, provider):
    council = council_with()
    for script in provider.scripts.values():
        script[:] = [lambda request: error(400) if "polite" in request.text else rubric.honest(request)]
    card = council.grade(row(1))
    assert (card.criteria["grounded"].answer, card.criteria["tone"].answer, card.score) == ("pass", "", None)
    assert any(text.startswith("tone: no seat answered") for text in card.warnings)
    assert card.model_dump(mode="json")["criteria"]["tone"]["answer"] == ""
    for script in provider.scripts.values():
        script[:] = [error(400)]
    with pytest.raises(NoAnswerError):
        council.grade(row(1))


def test_adding_or_editing_a_criterion_pays_only_for_it_and_leaves_the_rest_calibrated(council_with, provider):
    labelled = rubric.rows(30, labelled=30, criteria=[*CRITERIA, "brief"])
    council_with().calibrate(labelled)
    edited = {
        "grounded": CRITERIA["grounded"] | {"weight": 1, "costs": {"fail": 2}},
        "tone": CRITERIA["tone"] | {"instructions": "Be strict: how polite is it?"},
        "brief": BRIEF,
    }
    council = council_with(criteria=edited)
    assert {name: status.calibrated for name, status in council.status().criteria.items()} == {
        "grounded": True,
        "tone": False,
        "brief": False,
    }
    provider.requests.clear()
    council.calibrate(labelled)
    assert (asked_on(provider), len(provider.requests), council.status().calibrated) == ({"tone", "brief"}, 120, True)


def test_a_row_may_be_labelled_on_only_some_criteria(council_with, provider):
    labelled = rubric.rows(30, labelled=30)
    for cells in labelled[20:]:
        cells["tone_gold"] = None
    fit = council_with(criteria=CRITERIA | {"brief": BRIEF}).calibrate(labelled)
    assert {name: len(own.examples) for name, own in fit.criteria.items()} == {"grounded": 30, "tone": 20}
    assert (len(provider.requests), fit.notices[0].data) == (100, {"criteria": ["brief"]})
    with pytest.raises(InputError, match=r"has no golds; give it .* grounded_gold, tone_gold"):
        council_with().calibrate(rubric.rows(30))


def test_recorded_votes_with_a_line_for_each_criterion_calibrate_for_nothing(council_with, provider):
    lines = [
        {"id": n, "criterion": name, **dict.fromkeys(["gold", "a", "b"], truth(name, n))}
        for n in range(30)
        for name in CRITERIA
    ]
    council = council_with()
    council.calibrate(lines)
    assert provider.requests == []
    assert council.grade(row(101)).calibrated


def test_feedback_reaches_the_criterion_that_its_verdict_is_on(council_with, cli):
    council = council_with()
    council.calibrate(rubric.rows(30, labelled=30))
    cards = [council.grade(row(number)) for number in (101, 102, 103)]
    council.feedback(cards[0].criteria["tone"], 3)
    assert cli("feedback", "council.yaml", cards[1].criteria["tone"].id, 1).code == 0
    with pytest.raises(InputError, match="not one of the candidates"):
        council.feedback(cards[2], {"tone": 2, "grounded": "maybe"})
    council.feedback(cards[2], {"tone": 2, "grounded": "pass"})
    assert {name: status.feedback for name, status in council.status().criteria.items()} == {"grounded": 1, "tone": 3}
    with pytest.raises(InputError, match="no verdict 'nothing'"):
        council.feedback("nothing", 1)


def test_an_alarm_on_one_criterion_leaves_the_others_calibrated(council_with, provider):
    council = council_with()
    council.calibrate(rubric.rows(40, labelled=40))
    provider.scripts["model-b"][:] = [rubric.honest]
    for number in range(100, 160):
        council.grade(row(number))
    assert {name: own.calibrated for name, own in council.status().criteria.items()} == {
        "grounded": False,
        "tone": True,
    }
    assert council.dismiss(criterion="tone") == []
    assert council.dismiss()


def test_the_commands_show_every_criterion(council_with, cli, write):
    council_with()
    write("labelled.jsonl", rubric.rows(30, labelled=30))
    assert cli("calibrate", "council.yaml", "labelled.jsonl", "--dry-run", "--json").json["total"]["calls"] == 120
    assert "on 30 questions, for tone" in cli("calibrate", "council.yaml", "labelled.jsonl").out
    assert list(cli("status", "council.yaml", "--json").json["criteria"]) == ["grounded", "tone"]
    assert cli("status", "council.yaml").out.count("Calibrated.") == 2
    assert "Score: 1.00" in cli("ask", "council.yaml", "Reply number 101.").out
    assert cli("ask", "council.yaml", "Reply number 101.", "--criterion", "tone", "--json").json["answer"] == "3"
    assert (
        cli("run", "council.yaml", "labelled.jsonl", "-o", "t.jsonl", "--criterion", "tone", "--json").json["written"]
        == 30
    )


def test_criteria_share_the_seats_limits(provider):
    settings = rubric.settings(provider)
    council = Council(**settings)
    assert len({id(own._factory.scheduler) for own in council._criteria.values()}) == 1
    assert len(council._factory.clients()) == 2


def test_systems_that_share_their_ids_can_be_calibrated_on(council_with):
    labelled = [cells | {"id": f"p{n // 2}", "system": "AB"[n % 2]} for n, cells in enumerate(rubric.rows(30, 30))]
    examples = council_with().calibrate(labelled).criteria["tone"].examples
    assert ({x.id for x in examples} >= {"p0/A", "p0/B"}, len({x.group for x in examples})) == (True, 15)


def test_criteria_are_a_rubric_so_what_they_grade_is_shown_or_refused(council_with, provider):
    council = council_with(task=None)
    answered = {"question": "Where is my rug?", "response": "Reply number 1."}
    assert council.grade(answered).score == council.decide([answered])[0].score == 0.875
    provider.requests.clear()
    unnamed = {"question": "Question number 1?", "v2": "It is on its way to you."}
    for ask in (council.grade, lambda cells: council.decide([cells])):
        with pytest.raises(InputError, match="the seats are not shown 'v2'"):
            ask(unnamed)
    with pytest.raises(InputError, match="would be sent as typed"):
        council_with(criteria={"x": BRIEF | {"instructions": "Is it {{ limit }}?"}}).grade(row(1) | {"limit": "short"})
    assert provider.requests == []


def test_feedback_on_a_scorecard_may_leave_a_criterion_empty(council_with):
    council = council_with()
    council.calibrate(rubric.rows(8, labelled=8))
    card = council.grade(row(101))
    with pytest.raises(InputError, match="criterion tone: "):
        council.feedback(card, {"grounded": "pass", "tone": 9})
    council.feedback(card, {"grounded": None, "tone": 3})
    assert [own.feedback for own in council.status().criteria.values()] == [0, 1]
