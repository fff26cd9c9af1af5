"""The fits, kept traces, memories, caches and logs of each release from 0.2.0 on, beside what it gave from them."""

import json
import shutil

import pytest

from council import Council, read_traces, report
from tests.release import jobs, scenario
from tests.release.conftest import assert_opens_whole, cut_down, roughly
from tests.reports.conftest import rows_in

each_task = pytest.mark.parametrize(("name", "task"), jobs.TASKS.items(), ids=list(jobs.TASKS))


def assert_debates_end_as(recorded, council):
    """The first two are enough to tell one fit from another, and each takes six calls."""
    verdicts = [scenario.ask(council, number) for number in scenario.PROBES[:2]]
    assert list(map(scenario.outline, verdicts)) == roughly(recorded[:2])


@each_task
def test_a_fit_and_its_kept_traces_open_whole(restore, tmp_path, name, task):
    restore(f"tasks/{name}")
    stored = json.loads((tmp_path / "c.fit.json").read_text())
    fit = Council.from_yaml(tmp_path / "c.yaml").fit
    assert (fit.id, fit.aggregator, fit.prompt_version) == (stored["id"], "auto", stored["prompt_version"])
    assert cut_down([trace.model_dump(mode="json") for trace in fit.examples], stored["examples"]) == stored["examples"]
    assert_opens_whole(tmp_path / "c.traces.jsonl", read_traces(tmp_path / "c.traces.jsonl"))


@each_task
def test_a_fit_and_its_memory_give_the_same_verdicts(restore, tmp_path, name, task):
    expected = restore(f"tasks/{name}", task)
    council = Council.from_yaml(tmp_path / "c.yaml")
    assert jobs.standing(council) == expected["status"]
    verdicts = jobs.probe(council, task)
    assert verdicts == roughly(expected["probes"])
    assert all(verdict["calibrated"] for verdict in verdicts)


@each_task
def test_feedback_lands_on_a_verdict_from_then(restore, cli, provider, name, task):
    expected = restore(f"tasks/{name}")
    assert cli("feedback", "c.yaml", expected["awaiting"], task.truth(jobs.AWAITING), "--json").json["alarms"] == []
    before, after = expected["status"], cli("status", "c.yaml", "--json").json
    assert (after["feedback"], after["labels_in_use"]) == (before["feedback"] + 1, before["labels_in_use"] + 1)
    assert after["calibrated"]
    assert provider.requests == []


@each_task
def test_calibrating_again_is_free_until_the_prompts_change(restore, provider, tmp_path, name, task):
    restore(f"tasks/{name}", task)
    council = Council.from_yaml(tmp_path / "c.yaml")
    version = council.fit.prompt_version
    renewed = council.calibrate([task.labelled(number) for number in jobs.LABELLED])
    status = council.status()
    assert status.calibrated
    if renewed.prompt_version == version:
        assert provider.requests == []
        assert status.labels + status.feedback == len(jobs.LABELLED) + len(jobs.FEEDBACK)


def test_a_fit_from_recorded_votes_asks_only_for_openings(restore, provider, tmp_path):
    expected = restore("fit-from-votes", jobs.CLASSES)
    council = Council.from_yaml(tmp_path / "c.yaml")
    assert jobs.standing(council) == expected["status"]
    assert jobs.probe(council, jobs.CLASSES) == roughly(expected["probes"])
    assert len(provider.requests) == len(jobs.PROBES) * len(jobs.SEATS)


@pytest.mark.parametrize("rule", scenario.RULES)
def test_each_rules_fit_gives_the_same_verdicts(restore, tmp_path, rule):
    expected = restore(".")
    path = tmp_path / "council.fit.json"
    if rule != "auto":
        examples = json.loads(path.read_text())["examples"]
        path.write_text(json.dumps(json.loads((tmp_path / f"{rule}.fit.json").read_text()) | {"examples": examples}))
    assert_debates_end_as(expected["rules"][rule], Council.from_yaml(tmp_path / "council.yaml", aggregator=rule))


@pytest.mark.parametrize(("name", "alarms"), [("feedback", []), ("alarm", ["standing"]), ("recovered", ["recovered"])])
def test_a_memory_of_debates_keeps_its_alarms(restore, provider, tmp_path, name, alarms):
    expected = restore(".")
    for seat in ("fair", "shaky") if alarms else ():
        provider.seat(seat, scenario.script(seat, turned=True))
    shutil.copy(tmp_path / f"{name}.memory.sqlite", tmp_path / "council.memory.sqlite")
    council = Council.from_yaml(tmp_path / "council.yaml")
    assert [alarm.state for alarm in council.status().alarms] == alarms
    assert_debates_end_as(expected["memories"][name], council)


@pytest.mark.parametrize("name", ["council.traces.jsonl", "run.jsonl"])
def test_traces_of_debates_open_whole(restore, tmp_path, name):
    restore(".")
    assert_opens_whole(tmp_path / name, read_traces(tmp_path / name))


def test_a_cache_still_answers_under_the_fit(restore, provider, tmp_path):
    expected = restore(".")
    council = Council.from_yaml(tmp_path / "council.yaml", cache="cache.sqlite")
    answers = [scenario.ask(council, number).answer for number in scenario.CACHED]
    assert answers == [verdict["answer"] for verdict in expected["cached"]]
    assert provider.requests == []


def test_an_unfinished_run_pays_only_for_the_rest(restore, provider, tmp_path):
    paid = restore(".")["calls paid by the run"]
    output = tmp_path / "run.jsonl"
    calls_a_game = 2 * len(scenario.ACCURACY)
    assert 0 < len(read_traces(output)) * calls_a_game < paid, "some replies are only in the journal"
    Council.from_yaml(tmp_path / "council.yaml").run(tmp_path / "run.questions.jsonl", output)
    assert len(read_traces(output)) == scenario.RUN_QUESTIONS
    assert len(provider.requests) == scenario.RUN_QUESTIONS * calls_a_game - paid


def test_an_audit_log_shows_what_was_served_and_takes_more_feedback(restore, cli, tmp_path):
    served = restore("served")["verdicts"]
    log = tmp_path / "c.served.jsonl"
    assert [trace.gold for trace in read_traces(log)] == ["pass", None, None]
    shown = [(row["verdict"], row["answer"], row["confidence"], row["fit"]) for row in rows_in(report(log))]
    assert shown == [(x["id"], x["answer"], pytest.approx(x["confidence"], abs=1e-4), x["fit"]) for x in served]
    assert cli("feedback", "c.yaml", served[1]["id"], "fail").code == 0
    assert [trace.gold for trace in read_traces(log)] == ["pass", "fail", None]
    assert cli("status", "c.yaml", "--json").json["feedback"] == 2


def test_what_a_server_spent_still_counts(restore, provider, tmp_path):
    spent = restore("served", jobs.CLASSES)["spent"]
    question = jobs.CLASSES.row(jobs.AWAITING)
    result = jobs.over_mcp(
        lambda client: client.call_tool("deliberate", question), tmp_path / "c.yaml", f"--budget={spent}"
    )
    assert (result.is_error, "spending cap" in result.content[0].text) == (True, True)
    assert provider.requests == []


@each_task
def test_feedback_on_each_kind_of_task_outlives_a_new_protocol(restore, release, tmp_path, name, task):
    restore(f"tasks/{name}", task)
    council = Council.from_yaml(tmp_path / "c.yaml")
    council.feedback(council.deliberate(task.row(300)).id, task.truth(300))
    changed = Council.from_yaml(tmp_path / "c.yaml", protocol={"rounds": 3})
    fit = changed.calibrate([task.labelled(number) for number in jobs.LABELLED])
    dropped = [notice.data for notice in fit.notices if notice.code == "feedback_dropped"]
    if release == "0.2.0":
        # Its memories don't hold the questions, so their feedback can't be asked again.
        assert len(fit.examples) == len(jobs.LABELLED) + 1
        assert dropped == [{"labels": len(jobs.FEEDBACK), "reason": "unknown"}]
    else:
        assert len(fit.examples) == len(jobs.LABELLED) + len(jobs.FEEDBACK) + 1
        assert dropped == []


def test_feedback_from_then_is_asked_again_from_the_audit_log(restore, tmp_path):
    restore("served", jobs.CLASSES)
    changed = Council.from_yaml(tmp_path / "c.yaml", protocol={"rounds": 3})
    fit = changed.calibrate([jobs.CLASSES.labelled(number) for number in jobs.LABELLED])
    assert len(fit.examples) == len(jobs.LABELLED) + 1
