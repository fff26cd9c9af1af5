"""Record a release's promises, with that release installed: python -m tests.release.record tests/samples/VERSION"""

import csv
import json
import os
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from council import Council, aggregate, measure
from tests.provider import Provider, gold_of, numbered
from tests.release import jobs, scenario
from tests.release.scenario import ask, outline
from tests.release.surface import surface


def snapshot(database, target):
    with closing(sqlite3.connect(database)) as source, closing(sqlite3.connect(target)) as copy:
        source.backup(copy)
        copy.execute("VACUUM")


def keep(work, target):
    """Copy a folder without its locks, with each database in one file and each fit on one line."""
    target.mkdir(parents=True, exist_ok=True)
    for path in work.iterdir():
        if path.name.endswith((".sqlite", ".journal")):
            snapshot(path, target / path.name)
        elif path.name.endswith(".fit.json"):
            write_json(target / path.name, json.loads(path.read_text()))
        elif not path.name.endswith((".lock", "-wal", "-shm")):
            shutil.copy(path, target)


def write_json(path, value):
    path.write_text(json.dumps(value, separators=(",", ":")) + "\n")
    return path


def write_rows(path, rows):
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]), lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)
    return path


def probed(folder, **overrides):
    """Verdicts from a copy, so that asking leaves no mark on the sample."""
    with tempfile.TemporaryDirectory() as scratch:
        council = Council.from_yaml(Path(shutil.copytree(folder, Path(scratch, "copy")), "council.yaml"), **overrides)
        return [outline(ask(council, number)) for number in scenario.PROBES]


def record_debates(work, target, provider):
    """Each rule's fit, memories with alarms, a reply cache and an unfinished `run`."""
    scenario.seat_the_council(provider, os.environ)
    config = work / "council.yaml"
    config.write_text(scenario.YAML)
    for name, rows in [("labelled", numbered(scenario.CALIBRATION)), ("run", numbered(scenario.RUN_QUESTIONS, 700))]:
        (work / f"{name}.questions.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    expected = {"rules": {}, "memories": {}}

    for rule in scenario.RULES[1:]:
        Council.from_yaml(config, aggregator=rule).calibrate(work / "labelled.questions.jsonl")
        expected["rules"][rule] = probed(work, aggregator=rule)
        fit = json.loads((work / "council.fit.json").read_text())
        del fit["examples"]  # They are those of council.fit.json.
        write_json(target / f"{rule}.fit.json", fit)
    council = Council.from_yaml(config)
    council.calibrate(work / "labelled.questions.jsonl")
    expected["rules"]["auto"] = probed(work)

    cached = Council.from_yaml(config, cache="cache.sqlite", calibration="none.json")
    expected["cached"] = [outline(ask(cached, number)) for number in scenario.CACHED]
    snapshot(work / "cache.sqlite", target / "cache.sqlite")
    provider.requests.clear()
    assert council.run(work / "run.questions.jsonl", work / "run.jsonl", budget=0.2).stopped
    expected["calls paid by the run"] = len(provider.requests)
    snapshot(work / ".run.jsonl.journal", target / ".run.jsonl.journal")

    def keep_memory(name):
        snapshot(work / "council.memory.sqlite", target / f"{name}.memory.sqlite")
        expected["memories"][name] = probed(work)

    for number in range(100, 110):
        council.feedback(ask(council, number), gold_of(number))
    expected["verdict awaiting feedback"] = ask(council, 111).id
    keep_memory("feedback")
    scenario.seat_the_council(provider, os.environ, turned=("fair", "shaky"))
    verdicts = {number: ask(council, number) for number in range(200, 232)}
    assert not verdicts[231].calibrated
    keep_memory("alarm")
    for number, verdict in verdicts.items():
        council.feedback(verdict, gold_of(number))
    keep_memory("recovered")

    for name in ("council.yaml", "council.traces.jsonl", "run.jsonl", *work.glob("*.questions.*")):
        shutil.copy(work / name, target)
    write_json(target / "council.fit.json", json.loads((work / "council.fit.json").read_text()))
    write_json(target / "expected.json", expected)


def council_in(work, config):
    return Council.from_yaml(write_json(work / "c.yaml", config))


def standing_and_probes(work, task):
    """From a copy, so that asking leaves no mark on the sample."""
    with tempfile.TemporaryDirectory() as scratch:
        keep(work, Path(scratch))
        council = Council.from_yaml(Path(scratch, "c.yaml"))
        return {"status": jobs.standing(council), "probes": jobs.probe(council, task)}


def record_task(work, provider, task):
    task.seat(provider)
    council = council_in(work, task.config())
    council.calibrate([task.labelled(number) for number in jobs.LABELLED])
    for number in jobs.FEEDBACK:
        council.feedback(council.deliberate(task.row(number)), task.truth(number))
    awaiting = council.deliberate(task.row(jobs.AWAITING)).id
    return {"awaiting": awaiting, **standing_and_probes(work, task)}


def record_fit_from_votes(work, provider):
    jobs.CLASSES.seat(provider)
    council = council_in(work, jobs.CLASSES.config(jobs.SEATS, protocol={"rounds": 2}))
    council.calibrate(write_rows(work / "votes.csv", jobs.votes(labelled=len(jobs.ROWS))))
    return standing_and_probes(work, jobs.CLASSES)


def filled_sheet(graded, task):
    sheet = graded.with_name("sheet.csv")
    command = [sys.executable, "-m", "council", "sample", graded, "-n", "28", "-o", sheet]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    rows = list(csv.DictReader(sheet.read_text(encoding="utf-8-sig").splitlines()))
    return write_rows(sheet, [row | {"gold": task.truth(int(row["answer"].split()[-1]))} for row in rows])


def results_of(verdicts, output, table):
    return {
        "verdicts": [jobs.outline(verdict) for verdict in verdicts],
        "summary": jobs.counts(verdicts.summary),
        "measure": measure(output, of=table.of).model_dump(include={"value", "interval", "counted", "rows", "labels"}),
    }


def record_decided(work, provider, table):
    table.task.seat(provider)
    council = council_in(work, table.task.config(**table.settings))
    source, output = write_rows(work / "rows.csv", table.rows), work / table.output
    verdicts = council.decide(source, output)
    if table.has_a_sheet:
        verdicts = council.decide(source, output, golds=filled_sheet(output, table.task))
    return results_of(verdicts, output, table)


def record_aggregated(work, provider, table):
    output = work / table.output
    return results_of(aggregate(write_rows(work / "rows.csv", table.rows), output, **table.settings), output, table)


def record_unfinished(work, provider):
    jobs.CLASSES.seat(provider)
    config = jobs.CLASSES.config(jobs.SEATS, accounts={"one at a time": {"concurrency": 1}})
    council = council_in(work, config | {"seats": [seat | {"account": "one at a time"} for seat in config["seats"]]})
    provider.requests.clear()
    verdicts = council.decide(write_rows(work / "rows.csv", jobs.UNFINISHED), work / "graded.csv", budget=jobs.BUDGET)
    finished = len(verdicts) - verdicts.summary.failed
    assert 0 < finished * len(jobs.SEATS) < len(provider.requests), "some replies must be only in the journal"
    return {"paid": [[request.model, request.number] for request in provider.requests]}


def record_served(work, provider):
    """Three verdicts, and feedback on the first."""
    task = jobs.CLASSES
    task.seat(provider)
    council_in(work, task.config()).calibrate([task.labelled(number) for number in jobs.LABELLED])
    (work / "c.traces.jsonl").unlink()  # tasks/classes has the same.

    async def serve(client):
        verdicts = [(await client.call_tool("deliberate", task.row(n))).structured_content for n in jobs.FEEDBACK[:3]]
        await client.call_tool("feedback", {"id": verdicts[0]["id"], "gold": task.truth(jobs.FEEDBACK[0])})
        return [{name: verdict[name] for name in ("id", "answer", "confidence", "fit")} for verdict in verdicts]

    verdicts = jobs.over_mcp(serve, work / "c.yaml", "--budget=1")
    return {"verdicts": verdicts, "spent": float((work / "c.served.spent").read_text())}


#: Each folder of a sample, with the function that fills it and returns what the release gave from it.
FOLDERS = {
    **{f"tasks/{name}": (record_task, task) for name, task in jobs.TASKS.items()},
    **{f"tables/{name}": (record_decided, table) for name, table in jobs.DECIDED.items()},
    **{f"tables/{name}": (record_aggregated, table) for name, table in jobs.AGGREGATED.items()},
    "fit-from-votes": (record_fit_from_votes,),
    "unfinished": (record_unfinished,),
    "served": (record_served,),
}


def record(scratch, target):
    provider = Provider()
    record_debates(scratch, target, provider)
    for name, (fill, *arguments) in FOLDERS.items():
        work = scratch / name
        work.mkdir(parents=True)
        write_json(work / "expected.json", fill(work, provider, *arguments))
        keep(work, target / name)
    write_json(target / "surface.json", surface(scratch))
    local = [str(scratch).encode(), str(Path.cwd()).encode(), f"127.0.0.1:{provider.server_port}".encode()]
    leaks = [path for path in target.rglob("*") if path.is_file() and any(x in path.read_bytes() for x in local)]
    assert not leaks, f"these hold a local path or address: {leaks}"


if __name__ == "__main__":
    Path(sys.argv[1]).mkdir(parents=True)
    with tempfile.TemporaryDirectory() as scratch:
        record(Path(scratch), Path(sys.argv[1]))
