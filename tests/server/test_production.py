"""The audit log, two servers on one council, health, metrics, the spending cap, and /docs."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import openai
import pytest
from playwright.sync_api import sync_playwright
from prometheus_client.parser import text_string_to_metric_families

from council import Council, aggregate, read_traces, report
from council.server import health
from tests.provider import error, gold_of, honest, liar, numbered, propose


def ask(http, number=1):
    return http.post("/v1/deliberate", json={"question": f"Question number {number}?"})


def metrics(http, **options):
    families = text_string_to_metric_families(http.get("/metrics", **options).raise_for_status().text)
    return {(x.name, *x.labels.values()): x.value for family in families for x in family.samples}


def test_the_audit_log_holds_each_verdict_and_its_feedback(start, tmp_path, cli):
    began = datetime.now(UTC)
    http = start(labels=numbered(16, 100))
    given = [ask(http, number).json() for number in range(3)]
    for _ in range(2):
        http.post("/v1/feedback", json={"id": given[1]["id"], "gold": True}).raise_for_status()
    assert http.post("/v1/feedback", json={"id": given[0]["id"], "gold": "maybe"}).status_code == 400
    assert cli("feedback", "c.yaml", given[2]["id"], "NO").code == 0
    traces = read_traces("c.served.jsonl")
    assert [trace.verdict for trace in traces] == [{k: v for k, v in x.items() if k != "trace"} for x in given]
    assert {verdict["fit"] for verdict in given} == {Council.from_yaml("c.yaml").fit.id}
    assert [trace.gold for trace in traces] == [None, "yes", "no"]
    assert began < datetime.fromisoformat(given[1]["time"]) < traces[1].feedback_time
    assert traces[1].blinded().verdict is None
    assert aggregate("c.served.jsonl").summary.labels == 2


def test_a_log_that_was_moved_away_is_begun_again(start, tmp_path):
    http = start(labels=numbered(16, 100))
    first = ask(http).json()
    (tmp_path / "c.served.jsonl").rename(tmp_path / "old.jsonl")
    http.post("/v1/feedback", json={"id": first["id"], "gold": "yes"})
    second = ask(http, 2).json()
    assert [trace.id for trace in read_traces(tmp_path / "c.served.jsonl")] == [second["id"]]


def test_a_log_can_be_read_after_a_crash(start, tmp_path, caplog):
    verdict = ask(start()).json()
    with open(tmp_path / "c.served.jsonl", "a") as log:
        log.write('{"id":"torn by a server that was kil')
    assert [trace.id for trace in read_traces(tmp_path / "c.served.jsonl")] == [verdict["id"]]
    assert "cut short" in caplog.text
    assert verdict["id"] in report(tmp_path / "c.served.jsonl").html


def test_feedback_by_command_reaches_a_log_of_another_name(start, tmp_path, cli):
    verdict = ask(start(labels=numbered(16, 100))).json()
    (tmp_path / "c.served.jsonl").rename(tmp_path / "audit.jsonl")
    assert "no audit log" in cli("feedback", "c.yaml", verdict["id"], "yes", "--traces", "adit.jsonl").err
    assert cli("feedback", "c.yaml", f"chatcmpl-{verdict['id']}", "yes", "--traces", "audit.jsonl").code == 0
    assert read_traces("audit.jsonl")[0].gold == "yes"


def test_two_servers_share_a_council(start, tmp_path):
    servers = [start(labels=numbered(16, 100)), start()]
    with ThreadPoolExecutor(8) as pool:
        given = list(pool.map(lambda number: ask(servers[number % 2], number).json(), range(20)))
    with open(tmp_path / "c.served.jsonl", "a") as log:
        log.write('{"id":"torn by a server that was kil')
    servers[1].post("/v1/feedback", json={"id": given[0]["id"], "gold": gold_of(0)}).raise_for_status()
    golds = {trace.id: trace.gold for trace in read_traces(tmp_path / "c.served.jsonl")}
    assert golds == dict.fromkeys((verdict["id"] for verdict in given), None) | {given[0]["id"]: "no"}
    assert all(verdict["calibrated"] and not verdict["warnings"] for verdict in given)


def test_a_file_of_something_else_is_not_taken_for_the_log(cli, write):
    notes = write("notes.jsonl", '{"mine": 1}\n')
    ran = cli("serve", write("c.yaml", {"seats": ["openai/unused"]}), "--port", "0", "--traces", notes)
    assert ("--traces" in ran.err, notes.read_text()) == (True, '{"mine": 1}\n')


def test_health_tells_of_each_seat_without_a_fit(start, provider):
    http = start(scripts=(honest, error(401)))
    states = []
    for number in range(4):
        states.append(http.get("/health").json()["seats"]["b"])
        ask(http, number)
    report = http.get("/health").json()
    assert states == ["untried", "failing", "failing", "down"]
    assert (report["status"], report["seats"]["a"], report["problems"]) == ("degraded", "ok", ["seat_down"])
    provider.scripts["model-b"] = [honest]
    ask(http)
    assert http.get("/health").json()["status"] == "ok"


def test_health_tells_of_a_disk_before_it_is_full(start, monkeypatch):
    monkeypatch.setattr(health, "LOW_DISK", float("inf"))
    report = start().get("/health").json()
    assert (report["status"], report["disk"], report["problems"]) == ("degraded", "low", ["disk_low"])


def test_health_and_metrics_tell_of_an_alarm(start, provider):
    http = start(labels=numbered(25, 100))
    provider.scripts["model-b"] = [liar]
    for number in range(25):
        ask(http, number)
    report = http.get("/health").json()
    assert (report["alarm"], report["calibrated"], report["problems"]) == ("turned", False, ["drift_alarm"])
    assert metrics(http)["council_drift_alarm",] == 1


def test_metrics(start):
    http = start(scripts=([honest, honest, error(500)], error(500)), token="sesame")
    assert http.get("/metrics").status_code == 401
    http.headers["authorization"] = "Bearer sesame"
    assert [ask(http, number).status_code for number in range(3)] == [200, 200, 502]
    found = metrics(http)
    assert found["council_verdicts_total", "false", "false"] == found["council_deliberation_seconds_count",] == 2
    assert (found["council_calls_total", "a"], found["council_cost_dollars_total", "a"]) == (2, pytest.approx(0.02))
    assert (found["council_errors_total", "502"], found["council_seat_failures_total", "server", "b"]) == (1, 3)


def test_the_cap_holds_over_servers_and_restarts(start, provider, tmp_path):
    """A verdict costs 2 cents. Only the sixth call passes the cap, in whatever order the calls end."""
    one, other = start(budget=0.055), start(budget=0.055)
    assert [ask(http, n).status_code for n, http in enumerate([one, other, one, other])] == [200, 200, 200, 429]
    restarted = start(budget=0.055)
    with pytest.raises(openai.RateLimitError, match=r"spending cap of \$0.055 is reached") as refusal:
        openai.OpenAI(base_url=f"{restarted.base_url}/v1", api_key="x").chat.completions.create(
            model="council", messages=[{"role": "user", "content": "Question number 9?"}]
        )
    assert (refusal.value.code, len(provider.requests)) == ("insufficient_quota", 6)
    assert metrics(restarted)["council_errors_total", "429"] == 1
    assert one.get("/health").json()["problems"] == ["budget_spent"]
    assert ask(start(budget=1)).status_code == 200
    (tmp_path / "c.served.spent").unlink()
    assert ask(one).status_code == 200


def test_the_cap_counts_calls_that_gave_no_verdict(start):
    """Each seat is asked twice, at a cent a call. Only the last call passes the cap."""
    http = start(scripts=("I won't say.", "Nor I."), budget=0.035)
    assert [ask(http, number).status_code for number in range(2)] == [502, 429]


def test_a_cap_needs_prices(cli, write):
    ran = cli("serve", write("c.yaml", {"seats": ["openai/unlisted"]}), "--port", "0", "--budget", "1")
    assert "a budget needs prices" in ran.err


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"candidates": None}, "yes"),
        ({"candidates": ["pass", "fail"]}, "pass"),
        ({"candidates": None, "scale": [1, 2, 3]}, "2"),
        ({"candidates": None, "pair": ["x", "y"]}, "A"),
    ],
)
def test_the_descriptions_examples_work_and_its_errors_are_ours(start, settings, said):
    http = start(settings, scripts=(propose(said), propose(said)))
    description = http.get("/openapi.json").json()
    for path in ("/v1/deliberate", "/v1/chat/completions"):
        example = description["paths"][path]["post"]["requestBody"]["content"]["application/json"]["example"]
        assert http.post(path, json=example).status_code == 200
        assert {"400", "429"} <= set(description["paths"][path]["post"]["responses"])
    assert '"422"' not in json.dumps(description)
    example = description["paths"]["/v1/feedback"]["post"]["requestBody"]["content"]["application/json"]["example"]
    assert http.post("/v1/feedback", json=example).json() == {"alarms": []}
    assert "council_feedback_total 0" in http.get("/metrics").text


@pytest.mark.browser
def test_the_docs_page_works_offline(start):
    http = start(scripts=(propose("yes"), propose("yes")))
    fetched = []
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.on("request", lambda request: fetched.append(request.url))
        page.goto(f"{http.base_url}/docs")
        page.click('[data-path="/v1/deliberate"]')
        page.click("text=Try it out")
        with page.expect_response("**/v1/deliberate") as reply:
            page.click("button.execute")
        assert reply.value.json()["answer"] == "yes"
    assert all(url.startswith((str(http.base_url), "data:")) for url in fetched)
