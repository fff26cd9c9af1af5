"""Record a release's promises, with that release installed: python -m tests.release.record tests/samples/VERSION"""

import json
import os
import shutil
import sqlite3
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from council import Council
from tests.provider import Provider, gold_of, numbered
from tests.release import scenario
from tests.release.scenario import ask, outline
from tests.release.surface import surface


def snapshot(database, target):
    with closing(sqlite3.connect(database)) as source, closing(sqlite3.connect(target)) as copy:
        source.backup(copy)
        copy.execute("VACUUM")


def probed(folder, **overrides):
    """Verdicts from a copy, so that asking leaves no mark on the sample."""
    with tempfile.TemporaryDirectory() as scratch:
        council = Council.from_yaml(Path(shutil.copytree(folder, Path(scratch, "copy")), "council.yaml"), **overrides)
        return [outline(ask(council, number)) for number in scenario.PROBES]


def record(work, target):
    provider = Provider()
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
        (target / f"{rule}.fit.json").write_text(json.dumps(fit) + "\n")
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

    for name in ("council.yaml", "council.fit.json", "council.traces.jsonl", "run.jsonl", *work.glob("*.questions.*")):
        shutil.copy(work / name, target)
    (target / "expected.json").write_text(json.dumps(expected, indent=1) + "\n")
    (target / "surface.json").write_text(json.dumps(surface(work), indent=1) + "\n")


if __name__ == "__main__":
    Path(sys.argv[1]).mkdir(parents=True)
    with tempfile.TemporaryDirectory() as scratch:
        record(Path(scratch), Path(sys.argv[1]))
