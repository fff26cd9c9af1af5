"""Conversations, images, rows and criteria, over HTTP and MCP."""

import asyncio
import json
from typing import Literal

import pytest
from mcp import Client
from openai import OpenAI
from pydantic import BaseModel

from council import Council, read_traces
from council.files.audit_log import AuditLog
from council.server.mcp_tools import mcp_server
from council.server.service import Service
from tests.conversations import ANTHROPIC, ASKS, ENDS, OPENAI, SHOWN, SYSTEM
from tests.pictures import anthropic_part, data_url, openai_part, picture, text, user
from tests.provider import error, gold_of, numbered, propose

CRITERIA = {
    "odd": {"instructions": "Is it odd?", "candidates": ["yes", "no"], "of": "yes", "weight": 3},
    "tone": {"instructions": "How polite is it?", "scale": [1, 2, 3]},
}
LABELS = [{"question": row["question"], "odd_gold": row["gold"]} for row in numbered(16, 100)]
ONE = {"question": "Question number 1?"}
CHAT = {"messages": [{"role": "user", "content": ONE["question"]}]}


def judge(request):
    return propose("1" if "How polite" in request.text else gold_of(request.number))


@pytest.fixture
def rubric(start):
    return lambda **options: start({"criteria": CRITERIA, "candidates": None}, **{"scripts": (judge, judge)} | options)


@pytest.fixture
def logged(tmp_path):
    return lambda: list(map(json.loads, (tmp_path / "c.served.jsonl").read_text().splitlines()))


def called(tmp_path, tool, arguments):
    async def call():
        service = Service(Council.from_yaml(tmp_path / "c.yaml"), AuditLog(tmp_path / "c.served.jsonl"), 8, None)
        async with Client(mcp_server(service)) as client:
            return await client.call_tool(tool, arguments)

    return asyncio.run(call())


@pytest.mark.parametrize("messages", [OPENAI, ANTHROPIC], ids=["openai", "anthropic"])
@pytest.mark.parametrize("column", [None, "messages", "log"])
def test_the_seats_get_one_prompt_by_every_way_in(start, provider, tmp_path, messages, column):
    http = start({"task": {"instructions": "Grade it.", "template": column and f"{{{{ {column} }}}}"}})
    row = {column or "messages": messages}
    Council.from_yaml(tmp_path / "c.yaml").deliberate(row)
    for route, body in [
        ("deliberate", {"row": row}),
        *((x, {"messages": messages}) for x in ("deliberate", "chat/completions")),
    ]:
        assert http.post(f"/v1/{route}", json=body).status_code == 200
    for arguments in ({"row": row}, {"messages": messages}):
        assert not called(tmp_path, "deliberate", arguments).is_error
    first, *others = [request.body["messages"] for request in provider.to("a")]
    assert others == [first] * 5
    assert SHOWN.splitlines()[2] in first[1]["content"]
    assert SYSTEM["content"] not in first[0]["content"]


GRADE = {"type": "function", "function": {"name": "weather", "parameters": {"enum": ["yes", "no"]}}}


@pytest.mark.parametrize(
    ("settings", "body", "is_obeyed"),
    [
        ({}, {"messages": [SYSTEM, ASKS, ENDS, ASKS]}, True),
        ({}, {"messages": [SYSTEM, ASKS, ENDS]}, False),
        ({}, {"messages": [*OPENAI, ASKS]}, False),
        ({}, {"messages": [*OPENAI, ASKS], "tools": [GRADE], "tool_choice": "required"}, True),
        ({}, {"messages": [SYSTEM, ASKS], "transcript": True}, False),
        ({"task": {"template": "{{ messages }}"}}, {"messages": [SYSTEM, ASKS, ENDS, ASKS]}, False),
        ({"task": {"template": "{{ messages }}"}}, {"messages": [SYSTEM, ASKS]}, True),
    ],
)
def test_only_the_callers_own_system_message_is_obeyed(start, provider, settings, body, is_obeyed):
    assert start(settings).post("/v1/chat/completions", json=body).status_code == 200
    system, case = (message["content"] for message in provider.requests[-1].body["messages"])
    assert (SYSTEM["content"] in system, SYSTEM["content"] in case) == (is_obeyed, not is_obeyed)
    assert ("calls weather" in case) == (len(body["messages"]) > 4)


def test_earlier_turns_stay_the_context_and_apart(start, logged):
    messages = [ASKS, ENDS | {"content": "Mild.\n\nuser: Thanks."}, ASKS]
    start().post("/v1/chat/completions", json={"messages": messages})
    assert logged()[0]["context"] == f"user: {ASKS['content']}\n\nassistant:\n> Mild.\n> \n> user: Thanks."


def test_images_are_logged_once(start, logged, tmp_path):
    http = start(scripts=[propose("yes")] * 2)
    replies = [
        http.post("/v1/chat/completions", json={"messages": [user(text("What?"), openai_part("red"))]}),
        http.post("/v1/deliberate", json={"messages": [user(text("What?"), anthropic_part("red"))]}),
        http.post("/v1/deliberate", json={"question": f"What?\n{data_url('red')}"}),
    ]
    assert [(reply.status_code, "iVBOR" in reply.text) for reply in replies] == [(200, False)] * 3
    assert not called(tmp_path, "deliberate", {"row": {"question": "What?", "photo": data_url("red")}}).is_error
    assert [line["question"] for line in logged()] == ["What?\n[image 1]"] * 3 + ["What?\nphoto: [image 1]"]
    assert [x.read_bytes() for x in (tmp_path / "c.images").iterdir()] == [picture("red")]
    assert {trace.images[0].url for trace in read_traces(tmp_path / "c.served.jsonl")} == {data_url("red")}


@pytest.mark.parametrize(
    ("route", "body", "cause"),
    [
        ("deliberate", {}, "just one of"),
        ("deliberate", ONE | CHAT, "just one of"),
        ("deliberate", ONE | {"criterion": "odd"}, "no `criteria`"),
        ("grade", ONE, "`criteria`"),
        ("deliberate", {"messages": [user({"type": "image_url", "image_url": {"url": "red.png"}})]}, "data URL"),
        ("deliberate", {"row": ONE | {"format": 1, "seats": [], "images": [{"fingerprint": "a"}]}}, "fingerprint"),
        ("deliberate", {"row": ONE | {"images": [{"fingerprint": "a", "url": "red.png"}]}}, "data URL"),
        ("chat/completions", {"messages": [user({"type": "file", "file": {"file_id": "f"}})]}, "'file'"),
        ("chat/completions", {"messages": [SYSTEM | {"content": [openai_part("red")]}, ASKS]}, "'image_url'"),
        ("chat/completions", {"messages": [SYSTEM]}, "the last message"),
        ("chat/completions", {"messages": OPENAI, "tools": [GRADE]}, "agent's own"),
    ],
)
def test_refusals_come_before_any_call(start, provider, tmp_path, monkeypatch, route, body, cause):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "red.png").write_bytes(picture("red"))
    reply = start().post(f"/v1/{route}", json=body)
    assert (reply.status_code, cause in reply.text, provider.requests) == (400, True, [])


def test_a_scorecard_or_one_criterion(rubric, logged, tmp_path, cli):
    http = rubric(labels=LABELS)
    card = http.post("/v1/grade", json=ONE).json()
    assert (card["score"], [x["calibrated"] for x in card["criteria"].values()]) == (0.75, [True, False])
    assert http.post("/v1/deliberate", json={"row": ONE}).json()["score"] == 0.75
    assert http.post("/v1/deliberate", json=ONE | {"criterion": "tone"}).json()["answer"] == "1"
    assert http.post("/v1/deliberate", json=ONE | {"criterion": "tome"}).status_code == 400
    assert [line["criterion"] for line in logged() if "verdict" in line] == ["odd", "tone", "odd", "tone", "tone"]

    assert http.post("/v1/feedback", json={"id": card["criteria"]["odd"]["id"], "gold": "yes"}).status_code == 200
    assert [x.gold for x in read_traces(tmp_path / "c.served.jsonl", criterion="odd")] == ["yes", None]
    health = http.get("/health").json()
    assert health["criteria"] == {
        "odd": {"calibrated": True, "alarm": None},
        "tone": {"calibrated": False, "alarm": None},
    }
    metrics = http.get("/metrics").text
    assert 'council_verdicts_total{abstained="false",calibrated="false",criterion="tone"} 3.0' in metrics
    assert 'council_criterion_calibrated{criterion="odd"} 1.0' in metrics
    assert {"Asking", "Verdict", "Scorecard"} <= set(http.get("/openapi.json").json()["components"]["schemas"])


def test_criteria_through_the_openai_client(rubric):
    class Card(BaseModel):
        odd: Literal["yes", "no"]
        tone: Literal[1, 2, 3]
        score: float

    class Narrow(BaseModel):
        tone: Literal[1, 2]

    api = OpenAI(base_url=f"{rubric().base_url}/v1", api_key="unused")
    assert [model.id for model in api.models.list()] == ["council", "council:odd", "council:tone"]
    reply = api.chat.completions.create(model="council", messages=OPENAI)
    assert json.loads(reply.choices[0].message.content) == {"score": 0.75, "odd": "yes", "tone": "1"}
    assert (reply.usage.total_tokens, "trace" in reply.council["criteria"]["odd"]) == (440, False)
    parsed = api.chat.completions.parse(model="council", response_format=Card, **CHAT).choices[0].message.parsed
    assert parsed == Card(odd="yes", tone=1, score=0.75)
    with pytest.raises(Exception, match="doesn't allow '3'"):
        api.chat.completions.parse(model="council", response_format=Narrow, **CHAT)
    for named in ({"model": "council:tone"}, {"model": "council", "extra_body": {"criterion": "tone"}}):
        assert api.chat.completions.create(**named, **CHAT).choices[0].message.content == "1"


def test_criteria_as_tools(rubric, tmp_path):
    rubric()
    for tool in ("grade", "deliberate"):
        assert called(tmp_path, tool, {"messages": OPENAI}).structured_content["score"] == 0.75
    assert called(tmp_path, "deliberate", ONE | {"criterion": "odd"}).structured_content["answer"] == "yes"
    assert list(called(tmp_path, "status", {}).structured_content["criteria"]) == ["odd", "tone"]


def test_a_criterion_that_fails_leaves_the_others(rubric, logged):
    def script(request):
        return error(400) if "How polite" in request.text else judge(request)

    http = rubric(scripts=(script, script))
    card = http.post("/v1/grade", json=ONE).json()
    assert (card["score"], [x["answer"] for x in card["criteria"].values()]) == (None, ["yes", ""])
    assert [(line["criterion"], "verdict" in line) for line in logged()] == [("odd", True), ("tone", False)]
    content = http.post("/v1/chat/completions", json=CHAT).json()["choices"][0]["message"]["content"]
    assert json.loads(content) == {"score": None, "odd": "yes", "tone": None}


def test_each_criterion_counts_in_the_queue_and_the_budget(rubric):
    seen = []

    def script(request):
        seen.append((http.get("/health").json()["under_way"], http.post("/v1/grade", json=ONE).status_code))
        return judge(request)

    http = rubric(scripts=(script, judge), max_queue=3, budget=0.035)
    assert http.post("/v1/grade", json=ONE).status_code == 200
    assert seen == [(2, 429)] * 2
    assert http.post("/v1/grade", json=ONE).json()["error"]["code"] == "insufficient_quota"
