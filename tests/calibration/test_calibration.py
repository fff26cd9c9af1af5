import json
import shutil
from pathlib import Path

import pytest

from council import Council, CouncilError, InputError, Question, read_traces
from tests.provider import Http, completion, error, honest, liar, numbered, propose

SAMPLES = Path(__file__).parent.parent / "samples"


@pytest.fixture
def settings(provider):
    seats = [provider.seat("good", honest), provider.seat("bad", liar), provider.seat("worse", liar)]
    return {"seats": seats, "protocol": {"rounds": 1}, "candidates": ["yes", "no"]}


@pytest.fixture
def config(settings, write):
    path = write("council.yaml", settings)
    Council.from_yaml(path).calibrate(write("labelled.jsonl", numbered(20)))
    return path


def test_a_saved_fit_overrules_a_lying_majority(config):
    verdict = Council.from_yaml(config).deliberate("Question number 101?")
    assert (verdict.answer, verdict.calibrated, verdict.warnings) == ("yes", True, [])
    assert [part.stance for part in verdict.evidence.values()] == ["trusted", "inverted", "inverted"]
    assert all(part.contribution > 0 for part in verdict.evidence.values())


def test_refitting_costs_no_calls(config, provider, write):
    provider.requests.clear()
    relabelled = [row | {"gold": "yes"} for row in numbered(20)]
    fit = Council.from_yaml(config, aggregator="bda-confusion").calibrate(write("other.jsonl", relabelled))
    assert (provider.requests, fit.aggregator, {trace.gold for trace in fit.examples}) == ([], "bda-confusion", {"yes"})
    Council.from_yaml(config).calibrate(write("more.jsonl", [numbered(1)[0] | {"context": "new"}, *numbered(20, 1)]))
    assert len(provider.requests) == 2 * 3
    assert len(read_traces(config.with_name("council.traces.jsonl"))) == 21


def test_another_rule_is_fitted_from_the_saved_examples(config):
    verdict = Council.from_yaml(config, aggregator="bda-confusion").deliberate("Question number 101?")
    assert (verdict.answer, verdict.calibrated, verdict.aggregator) == ("yes", True, "bda-confusion")


def test_a_swapped_model_is_flagged_and_loses_its_weight(config, settings, provider):
    settings["seats"][1] = provider.seat("new", honest) | {"name": "bad"}
    verdict = Council.from_yaml(config, seats=settings["seats"]).deliberate("Question number 101?")
    assert not verdict.calibrated
    assert "seat bad was openai/model-bad and is now openai/model-new" in verdict.warnings[0]
    assert verdict.evidence["bad"].stance != "inverted"


def test_every_change_that_matters_is_flagged(config, settings, write):
    seats, template = settings["seats"], str(write("p.jinja", "{{ brief }}"))
    for change, reason in [
        ({"protocol": {"rounds": 2}}, "the protocol was"),
        ({"prompts": {"propose": template}}, "prompts of seat good"),
        ({"seats": seats[:2]}, "seat worse was removed"),
        ({"seats": [seats[0] | {"temperature": 1.5}, *seats[1:]]}, "sampling settings"),
        ({"aggregator": "plurality"}, "not a probability"),
        ({"candidates": None}, "no question without candidates"),
        ({"calibration": "missing.json"}, "there is no fit"),
    ]:
        verdict = Council.from_yaml(config, **change).deliberate("Question number 1?")
        assert not verdict.calibrated
        assert reason in verdict.warnings[0]
    harmless = [seat | {"rpm": 500, "timeout": 9} for seat in reversed(seats)]
    assert Council.from_yaml(config, seats=harmless).deliberate("Question number 1?").calibrated


def test_an_earlier_councils_traces_are_not_lost(config, provider):
    Council.from_yaml(config, protocol={"rounds": 2}).calibrate(config.with_name("labelled.jsonl"))
    provider.requests.clear()
    Council.from_yaml(config).calibrate(config.with_name("labelled.jsonl"))
    assert provider.requests == []


def test_a_seat_that_fails_in_calibration_is_reported(provider):
    council = Council(
        seats=[provider.seat("a", honest), provider.seat("b", error(500), retries=0)], protocol={"rounds": 1}
    )
    council.calibrate([Question(**row) for row in numbered(3)])
    warnings = " ".join(council.deliberate("Question number 1?", ["yes", "no"]).warnings)
    assert "seat b failed on 3 of 3" in warnings
    assert "only 3 labels" in warnings


@pytest.mark.parametrize("rule", ["auto", "bda-per-agent", "bda-confusion"])
def test_bare_questions_calibrate_on_gold_text(provider, rule):
    seats = [provider.seat("good", lambda r: propose(f"City {r.number}"))]
    seats += [provider.seat(name, lambda r: propose(f"Town {r.number}")) for name in ("bad", "worse")]
    council = Council(seats=seats, protocol={"rounds": 1}, aggregator=rule)
    council.calibrate([Question(question=f"Place number {n}?", gold=f"city {n}.") for n in range(20)])
    verdict = council.deliberate("Place number 77?")
    assert (verdict.answer, verdict.calibrated) == ("City 77", True)


def test_a_newer_or_broken_fit_is_refused_before_any_call(config, provider):
    path = config.with_name("council.fit.json")
    provider.requests.clear()
    for text, message in [(json.dumps({"format": 99}), "format 99"), ("{", "not valid JSON"), ("[]", "not a fit")]:
        path.write_text(text)
        with pytest.raises(InputError, match=message):
            Council.from_yaml(config).deliberate("Question number 1?")
    assert provider.requests == []


def test_the_stored_samples_of_format_1_open(settings, tmp_path):
    folder = shutil.copytree(SAMPLES / "format1", tmp_path / "stored")
    verdict = Council.from_yaml(folder / "council.yaml", seats=settings["seats"]).deliberate("Question number 101?")
    assert (verdict.answer, verdict.calibrated) == ("yes", True)
    assert verdict.evidence["good"].reliability == (6 + 1 + 1) / (6 + 1 + 2), "six labels, and one from feedback"
    assert len(Council.from_yaml(folder / "council.yaml").config.seats) == 3
    stored = [json.loads(line) for line in (folder / "council.traces.jsonl").read_text().splitlines()]
    opened = [
        trace.model_dump(mode="json", exclude_unset=True) for trace in read_traces(folder / "council.traces.jsonl")
    ]
    assert opened == stored


def test_another_model_behind_the_same_name_is_noticed(provider):
    def served_by(name):
        return lambda request: Http(body=completion(honest(request)).body | {"model": name})

    council = Council(seats=[provider.seat("a", [served_by("v1")] * 17 + [served_by("v2")])], protocol={"rounds": 1})
    council.calibrate([Question(**row) for row in numbered(16)])
    before, after = (council.deliberate("Question number 1?", ["yes", "no"]) for _ in range(2))
    assert (before.calibrated, after.calibrated) == (True, False)
    assert "now served by" in after.warnings[0]


def test_a_fit_that_is_worse_than_guessing_is_not_calibrated(provider):
    council = Council(
        seats=[provider.seat(name, liar) for name in "abc"], protocol={"rounds": 1}, aggregator="bda-shared"
    )
    council.calibrate([Question(**row) for row in numbered(16)])
    assert "worse than guessing" in council.deliberate("Question number 1?", ["yes", "no"]).warnings[0]


def test_an_outage_leaves_the_old_fit(config, provider, write):
    before = config.with_name("council.fit.json").read_text()
    for name in provider.scripts:
        provider.scripts[name] = [lambda request: honest(request) if request.number == 50 else error(400)]
    with pytest.raises(CouncilError):
        Council.from_yaml(config).calibrate(write("new.jsonl", numbered(9, 50)))
    assert config.with_name("council.fit.json").read_text() == before


def test_truncated_turns_are_played_again(provider, write):
    seats = [provider.seat("a", honest), provider.seat("b", [completion("", "length")] * 3 + [honest])]
    council = Council.from_yaml(write("c.yaml", {"seats": seats, "protocol": {"rounds": 1}}))
    warnings = [" ".join(council.calibrate(write("l.jsonl", numbered(3))).warnings) for _ in range(2)]
    assert ["max_tokens" in text for text in warnings] == [True, False]
