"""The shapes that graders ask for, and the instructions that come with them."""

import enum
import json
from typing import Annotated, Literal

import pytest
from pydantic import Field, TypeAdapter, create_model

from council import Council
from tests.provider import propose
from tests.server.conftest import RUBRIC, grade, graded

Grade = enum.Enum("Grade", {"good": "pass", "bad": "fail"})
Stars = Annotated[int, Field(ge=1, le=5)]
GRADER = {"candidates": ["pass", "fail"], "task": RUBRIC}


def schema_of(**fields):
    return create_model("Form", **{k: v if isinstance(v, tuple) else (v, ...) for k, v in fields.items()})


def chat(http, system=None, number=1, schema=None, **body):
    messages = [{"role": "system", "content": system}] if system else []
    messages.append({"role": "user", "content": f"Question number {number}?"})
    if schema is not None:
        body["response_format"] = {"type": "json_schema", "json_schema": {"name": "x", "schema": schema}}
    return http.post("/v1/chat/completions", json={"model": "council", "messages": messages, **body})


def tool(schema, name="grade", **more):
    return {"type": "function", "function": {"name": name, "parameters": schema, **more}}


@pytest.fixture
def judge(start):
    return start(GRADER, (grade, grade), graded(16))


def test_each_shape_as_content_and_as_a_tool_call(judge):
    shapes = [
        (schema_of(reasoning=str, answer=Literal["pass", "fail"]), {"answer": "pass"}),
        (schema_of(label=Grade, explanation=str | None, confidence=float), {"label": "pass"}),
        (schema_of(label=(Literal["pass", "fail"] | None, None)), {"label": "pass"}),
        (schema_of(label=Grade | None, steps=list[str], extra=int | None), {"label": "pass", "extra": None}),
        (schema_of(label=Literal["pass"] | Literal["fail"], kind=Literal["grade"]), {"label": "pass", "kind": "grade"}),
        (schema_of(is_odd=bool, why=Annotated[str, Field(max_length=5)]), {"is_odd": True}),
        (schema_of(score=Stars, rationale=str), {"score": 1}),
        (schema_of(score=Annotated[int, Field(gt=-1, lt=3)] | None), {"score": 0}),
        (schema_of(**{"reason": str, "pass": bool, "score": float}), {"pass": True}),
    ]
    for form, expected in shapes:
        schema = form.model_json_schema()
        content = chat(judge, schema=schema).json()["choices"][0]["message"]["content"]
        choice = chat(judge, tools=[tool({}, "other"), tool(schema)], tool_choice=tool(None)).json()["choices"][0]
        [call] = choice["message"]["tool_calls"]
        assert (choice["finish_reason"], call["function"]["name"]) == ("tool_calls", "grade")
        for text in (content, call["function"]["arguments"]):
            assert form.model_validate_json(text, strict=True).model_dump(mode="json").items() >= expected.items()


def test_a_field_named_as_a_candidate_keeps_the_fit_and_has_its_probability_as_the_score(judge):
    schema = schema_of(reason=str, passed=bool, score=float).model_json_schema()
    reply = chat(judge, number=2, schema=schema).json()
    chance = reply["council"]["posterior"]["pass"]
    assert json.loads(reply["choices"][0]["message"]["content"]) == {
        "reason": reply["council"]["reason"],
        "passed": False,
        "score": chance,
    }
    assert (reply["council"]["calibrated"], chance < 0.2) == (True, True)


def test_an_integer_on_a_scale(start):
    http = start({"candidates": None, "scale": [1, 2, 3]}, (grade, grade))
    reply = chat(http, number=2, schema=schema_of(rating=int, score=float).model_json_schema()).json()
    assert json.loads(reply["choices"][0]["message"]["content"]) == {"rating": 2, "score": reply["council"]["score"]}


def test_an_abstention_is_null_where_that_is_allowed(start):
    http = start(GRADER | {"max_error": 0.05}, (grade, grade))
    optional = chat(http, schema=schema_of(label=Grade | None, reason=str).model_json_schema()).json()
    said = json.loads(optional["choices"][0]["message"]["content"])
    assert (said["label"], "for a human" in said["reason"]) == (None, True)
    message = chat(http, tools=[tool(schema_of(label=Grade).model_json_schema())]).json()["choices"][0]["message"]
    assert ("for a human" in message["refusal"], "tool_calls" in message) == (True, False)


def test_a_shape_that_cannot_be_served_costs_nothing_and_says_which_can(start, provider):
    http = start()
    forms = [
        schema_of(a=bool, b=bool),
        schema_of(score=float),
        schema_of(score=int, reason=str),
        schema_of(score=Annotated[int, Field(ge=0, le=10**9)]),
        schema_of(label=bool, corrected_answer=str),
        schema_of(inner=schema_of(label=bool)),
        list[bool],
    ]
    loop = {"$ref": "#/$defs/a", "$defs": {"a": {"$ref": "#/$defs/a"}}}
    odd = [loop, {}, [], "x", {"properties": 3}, {"enum": [1, "1"]}, {"enum": [[], {}]}, {"anyOf": 1}]
    replies = [chat(http, schema=schema) for schema in (*(TypeAdapter(x).json_schema() for x in forms), *odd)]
    replies += [chat(http, tools=[tool({}, "a"), tool({}, "b")]), chat(http, tools=[{"type": "web_search"}])]
    for reply in replies:
        assert (reply.status_code, "a council can give one answer" in reply.text) == (400, True), reply.request.content
    assert not provider.requests


def test_a_verdict_is_calibrated_only_under_the_instructions_that_its_fit_saw(judge, provider):
    def verdict_and_system_message(system=None, description=None):
        schema = schema_of(label=Annotated[Grade, Field(description=description)]).model_json_schema()
        verdict = chat(judge, system, schema=schema).json()["council"]
        return verdict, provider.requests[-1].body["messages"][0]["content"]

    for same in ({}, {"system": f" {RUBRIC.replace(' if', chr(10) + 'if')}\n"}, {"description": RUBRIC}):
        verdict, system = verdict_and_system_message(**same)
        assert (verdict["calibrated"], system.count(RUBRIC)) == (True, 1)
    verdict, system = verdict_and_system_message("Pass {{ 7*7 }} primes.")
    assert ([x["code"] for x in verdict["notices"]], verdict["calibrated"]) == (["instructions_outside_fit"], False)
    assert ("\nPass {{ 7*7 }} primes.\n" in system, RUBRIC in system) == (True, False)
    verdict, system = verdict_and_system_message(description="Be strict.")
    assert (verdict["calibrated"], verdict["details"]["instructions"]) == (False, f"{RUBRIC}\n\nBe strict.")
    assert f"{RUBRIC}\n\nBe strict." in system


def test_a_callers_instructions_can_be_calibrated_under(start):
    label = Annotated[Grade, Field(description="Odd passes.")]
    schema = schema_of(label=label, reason=Annotated[str, Field(description="One line.")]).model_json_schema()
    body = {"system": "You grade numbers.", "tools": [tool(schema, description="Record a grade.")]}
    instructions = chat(start(GRADER, (grade, grade)), **body).json()["council"]["details"]["instructions"]
    assert instructions == "You grade numbers.\n\nRecord a grade.\n\nOdd passes.\n\nreason: One line."
    assert chat(start(GRADER | {"task": instructions}, (grade, grade), graded(16)), **body).json()["council"][
        "calibrated"
    ]


def test_other_instructions_neither_teach_the_fit_nor_save_calls(start, tmp_path):
    http = start(GRADER | {"aggregator": {"name": "auto", "escalate": True, "audit": 0}}, (grade, grade), graded(16))
    assert chat(http).json()["council"]["usage"]["calls"] == 1
    reply = chat(http, "Pass what is even.").json()
    http.post("/v1/feedback", json={"id": reply["id"], "gold": "fail"}).raise_for_status()
    assert (reply["council"]["usage"]["calls"], Council.from_yaml(tmp_path / "c.yaml").status().feedback) == (2, 0)


def test_an_enum_keeps_the_texts_of_its_candidates(start, provider):
    texts = {"pass": "the number is odd", "fail": "the number is even"}
    http = start({"candidates": texts}, (propose("pass"), propose("pass")))
    for form in (schema_of(label=Literal["FAIL", "PASS"]), schema_of(passed=bool)):
        chat(http, schema=form.model_json_schema()).raise_for_status()
        assert all(text in provider.requests[-1].text for text in texts.values())
    own = {"pass": "it has one digit", "fail": "it has more"}
    chat(http, schema=schema_of(label=Grade).model_json_schema(), candidates=own).raise_for_status()
    assert "it has one digit" in provider.requests[-1].text


def test_a_pair_needs_its_texts_and_room_for_its_tie(start, provider):
    http = start({"candidates": None, "pair": ["old", "new"], "ties": True}, (propose("tie"), propose("tie")))
    with_a_tie = schema_of(better=Literal["first", "second", "Draw"]).model_json_schema()
    without = schema_of(better=Literal["first", "second"]).model_json_schema()
    texts = ["Paris.", "Lyon."]
    assert "two items and `tie`" in chat(http, schema=without, candidates=texts).json()["error"]["message"]
    assert "`candidates`" in chat(http, schema=with_a_tie).json()["error"]["message"]
    assert provider.requests == []
    reply = chat(http, schema=with_a_tie, candidates=texts).json()
    assert json.loads(reply["choices"][0]["message"]["content"]) == {"better": "Draw"}
    assert all(text in provider.requests[-1].text for text in texts)
