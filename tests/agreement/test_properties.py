"""On random tables of every kind, all commands read the same rows and labels, and reach the same verdicts."""

import random
import zlib
from statistics import fmean

import numpy as np
import pytest

from council import Council, aggregate, compare, make_aggregator, measure, read_traces, report, select
from council.config.stakes import Stakes
from council.files.tables.writing import write_table
from council.studies.arms import Arm, Predictor
from council.studies.splits import Split
from tests.agreement.tables import KINDS, random_study
from tests.reports.conftest import rows_in

# A table of votes is of open answers only if it has very many, so those are tested through `decide`.
VOTED = [kind for kind in KINDS if kind != "open"]
FORMATS = ["csv", "tsv", "jsonl", "json", "xlsx", "parquet"]


def substance(verdicts):
    return [(x.answer, x.calibrated, {label: round(p, 9) for label, p in x.posterior.items()}) for x in verdicts]


def saved(path, rows):
    write_table(path, list(rows[0]), [list(row.values()) for row in rows])
    return path


def assert_later_commands_agree(path, verdicts, study):
    """With no flag but what is to be measured."""
    rate = measure(path, of=study.of)
    given = [verdict.answer for verdict in verdicts if verdict.answer]
    assert (rate.rows, rate.counted) == (len(study.rows), pytest.approx(given.count(study.of) / len(given)))
    in_memory = measure(verdicts, of=study.of)
    assert (rate.value, *rate.interval) == pytest.approx((in_memory.value, *in_memory.interval))
    assert rate.labels - study.labels == (study.rows[5]["gold"] is not None), "a rate also uses a failed row's gold"

    page = report(path, arms=["plurality"])
    shown = rows_in(page)
    assert [row.get("answer", "") for row in shown] == [verdict.answer for verdict in verdicts]
    assert [row.get("gold") for row in shown if "answer" in row] == [x.trace.gold for x in verdicts if x.answer]
    assert all("lead" in row for row in shown if "answer" in row), page.notices
    assert compare(path, arms=["plurality"]).questions == verdicts.summary.labels == study.labels
    assert substance(aggregate(path, costs=study.costs)) == substance(verdicts)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("seed", [0, pytest.param(1, marks=pytest.mark.slow)])
def test_what_decide_wrote_is_read_alike_by_every_command(provider, tmp_path, kind, seed):
    study = random_study(kind, seed)
    council = Council(**study.settings(provider))
    output = tmp_path / f"graded.{FORMATS[(seed + len(kind)) % len(FORMATS)]}"
    verdicts = council.decide(study.rows, output)
    assert_later_commands_agree(output, verdicts, study)

    by_question = {verdict.trace.context: verdict for verdict in verdicts if verdict.answer}
    from_traces = [x for x in aggregate(tmp_path / "graded.traces.jsonl", costs=study.costs) if x.answer]
    assert substance(from_traces) == substance(by_question[x.trace.context] for x in from_traces)

    order = random.Random(seed).sample(range(len(study.rows)), len(study.rows))
    again = council.decide(saved(tmp_path / "shuffled.csv", [study.rows[row] for row in order]), output)
    assert substance(again) == substance(verdicts[row] for row in order)
    assert again.summary.played == 1, "only the question that no seat answered is asked again"


@pytest.mark.parametrize("kind", ["classes", "described", "options", "scale"])
def test_decide_and_aggregate_reach_the_same_verdicts_from_the_same_answers(provider, kind):
    study = random_study(kind, seed=2)
    rows, settings = study.votes()
    assert substance(aggregate(rows, **settings)) == substance(Council(**study.settings(provider)).decide(study.rows))


@pytest.mark.parametrize("kind", VOTED)
@pytest.mark.parametrize("seed", [0, pytest.param(1, marks=pytest.mark.slow)])
def test_what_aggregate_wrote_is_read_alike_by_every_command(tmp_path, kind, seed):
    study = random_study(kind, seed)
    rows, settings = study.votes()
    output = tmp_path / f"graded.{FORMATS[(seed + len(kind)) % len(FORMATS)]}"
    assert_later_commands_agree(output, aggregate(rows, output, **settings), study)


@pytest.mark.parametrize("left_out", [(), ("question", "context"), ("id",), ("id", "question", "context", "group")])
@pytest.mark.parametrize("seed", range(len(FORMATS)))
def test_the_order_and_the_format_of_votes_change_nothing(tmp_path, seed, left_out):
    study = random_study(VOTED[seed % len(VOTED)], seed)
    rows, settings = study.votes()
    rows = [{name: cell for name, cell in row.items() if name not in left_out} for row in rows]
    shuffled = random.Random(seed).sample(rows, len(rows))
    path = saved(tmp_path / f"votes.{FORMATS[seed]}", shuffled)
    rule = ["auto", "bda-per-agent", "ds-em"][seed % 3]

    def results(source, its_rows):
        verdicts = substance(aggregate(source, rule=rule, **settings))
        comparison = compare(source, labels=10, draws=2, arms=[rule], **settings)
        reading = {name: value for name, value in settings.items() if name != "costs"}
        rate = measure(source, of=study.of, **reading)
        by_row = sorted(map(repr, zip(its_rows, verdicts, strict=True)))
        return by_row, comparison.arms[0].brier, round(rate.value, 9), round(rate.interval[0], 9)

    assert results(path, shuffled) == results(rows, rows)


@pytest.mark.parametrize("kind", VOTED)
@pytest.mark.parametrize("rule", ["auto", "bda-confusion", "best-seat"])
def test_a_study_scores_the_verdicts_that_the_same_labels_would_give(kind, rule):
    rows, settings = random_study(kind, seed=4).votes()
    rows = [row | {"id": n, "question": None, "context": None, "group": None} for n, row in enumerate(rows)]
    verdicts = [verdict for verdict in aggregate(rows, rule=rule, **settings) if verdict.answer]
    traces = [verdict.trace for verdict in verdicts]
    labelled = [row for row, trace in enumerate(traces) if trace.gold]
    others = [row for row, trace in enumerate(traces) if not trace.gold]
    # The inner tuning of a rule depends on the order of its labels, which is that of their fingerprints.
    labelled.sort(key=lambda row: zlib.crc32(traces[row].id.encode()))
    predictor = Predictor(Arm(rule, make_aggregator(rule)), traces, stakes=Stakes(costs=settings["costs"]))
    posteriors, answers = predictor.predict(Split(np.array(labelled), np.array(others), 0))
    assert answers == [verdicts[row].answer for row in others]
    assert posteriors == [pytest.approx(verdicts[row].posterior) for row in others]


def test_select_scores_what_would_be_shipped_in_any_order(tmp_path):
    study = random_study("classes", seed=2, questions=240)
    rows, settings = study.votes()
    settings["costs"] = {"fail": 1e6}
    aggregate(random.Random(0).sample(rows, len(rows)), tmp_path / "graded.csv", **settings)
    selection = select(tmp_path / "graded.csv")
    assert selection == select(rows, **settings)
    assert 'costs: {"fail": 1000000.0}' in selection.yaml
    always_fail = fmean(trace.gold == "fail" for trace in read_traces(tmp_path / "graded.csv") if trace.gold)
    assert selection.whole.accuracy == pytest.approx(always_fail, abs=0.12)
