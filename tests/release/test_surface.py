"""A program written against release 0.1.0 (commit cbe6d7a) or 0.2.0 (commit 1aa2b68) keeps working."""

import json
import re

import pytest

import council
from council import Council, CouncilError, InputError, NoAnswerError, Verdict, make_aggregator
from tests.provider import propose
from tests.release.conftest import RELEASES, SAMPLES
from tests.release.surface import RULES, surface
from tests.traces import golds, voters

RELEASED = {release: json.loads((SAMPLES / release / "surface.json").read_text()) for release in RELEASES}
# That release described a 422, which it never sent.
FORGIVEN = {"0.1.0": [("bodies", name, "is gone") for name in ("HTTPValidationError", "ValidationError")]}


def breaks(released, current, path=()):
    """Whatever was released and is now missing or different, and whatever is newly required."""
    if not isinstance(released, dict):
        loosened = released is True and current is False
        return [] if released == current or loosened else [(*path, f"was {released}, is {current}")]
    found = [(*path, key, "is gone") for key in released if key not in current]
    for key, value in current.items():
        if key in released:
            found += breaks(released[key], value, (*path, key))
        elif isinstance(value, dict) and (value.get("default") == "required" or value.get("required") is True):
            found.append((*path, key, "is newly required"))
    return found


def test_every_name_argument_field_flag_and_route_is_still_there(tmp_path):
    current = surface(tmp_path)
    found = {release: breaks(RELEASED[release], current) for release in RELEASES}
    assert found == {release: FORGIVEN.get(release, []) for release in RELEASES}


def test_no_rule_is_left_out_of_the_surface():
    listed = re.search(r"name: (.*?) or an entry point", make_aggregator.__doc__, re.DOTALL)[1]
    assert set(re.findall(r"`(.+?)`", listed)) == set(RULES)


def test_the_comparison_notices_a_break():
    released = {"f": {"x": {"place": 0, "default": "1"}}, "g": {}}
    current = {"f": {"x": {"place": 1, "default": "1"}, "y": {"place": 0, "default": "required"}}}
    assert [found[-1] for found in breaks(released, current)] == ["is gone", "was 0, is 1", "is newly required"]


def test_every_setting_is_still_taken(provider, write, tmp_path):
    template = write("p.jinja", "{{ brief }}")
    limits = {"timeout": 9, "retries": 1, "concurrency": 2, "rpm": 900, "tpm": 90_000, "account": "shared"}
    sampling = {"temperature": 0.1, "max_tokens": 50, "context_window": 9000, "extra_body": {"top_k": 3}}
    unset = dict.fromkeys(["api_key_env", "api_version", "reasoning_effort"])
    rest = {"structured": False, "mode": "write", "price": {"input": 1, "output": 2}, "prompts": {"propose": template}}
    seat = provider.seat("a", propose("yes"), **limits, **sampling, **unset, **rest)
    adversary = {"seats": ["a"], "k": 0, "schedule": "sleeper", "fraction": 0.5, "share": 0.5, "p_wrong": 0.5}
    adversary |= {"blind": True, "policy": "first", "shift_to": "last", "role_matched": True, "seed": 1}
    verdict = Council(
        seats=[seat],
        protocol={"name": "prakken", "rounds": 1, "visibility": "previous", "temperature": 0, "vote": False},
        aggregator={"name": "auto", "false_alarm": 0.01, "stop_early": 0.05},
        candidates=["yes", "no"],
        calibration=tmp_path / "fit.json",
        judge="a",
        prompts={"respond": template},
        accounts={"shared": {"concurrency": 4, "rpm": 900, "tpm": 90_000}},
        cache=tmp_path / "cache.sqlite",
        max_error=0.1,
        adversary=adversary,
        seed=3,
    ).deliberate("Well?")
    assert verdict.answer == "yes"


@pytest.mark.parametrize("release", RELEASES)
def test_a_verdict_saved_as_json_opens(provider, release):
    verdict = Council(seats=[provider.seat("a", propose("yes"))]).deliberate("Well?", ["yes", "no"])
    saved = verdict.model_dump(mode="json", include=set(RELEASED[release]["names"]["council.Verdict"]))
    assert Verdict.model_validate(saved).warnings == verdict.warnings != []


def test_errors_keep_their_bases():
    assert issubclass(InputError, CouncilError)
    assert issubclass(InputError, ValueError)
    assert issubclass(NoAnswerError, CouncilError)
    with pytest.raises(AttributeError):
        council.no_such_name  # noqa: B018


def test_auto_observes_without_a_council():
    traces = voters([0.9] * 3, 26)
    rule = make_aggregator("auto").fit(traces[:25], golds(traces[:25]))
    before = rule.posteriors(traces[:1])
    assert rule.observe(traces[25].blinded()) == []
    assert [rule.observe(trace.blinded(), gold=trace.gold) for trace in voters([0.9] * 3, 3, seed=1)] == [[]] * 3
    assert rule.posteriors(traces[:1]) != before
