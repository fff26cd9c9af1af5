"""Tables that are decided under escalation, and what their traces serve afterwards."""

import shutil

import pytest

from council import InputError, aggregate, compare, measure, read_traces, report, select
from tests.escalation.conftest import ESCALATE
from tests.grading.conftest import read_csv
from tests.provider import Provider, gold_of, honest, liar
from tests.world import codes


def table(count, labelled):
    return [
        {"id": f"r{n}", "question": f"Question number {n}?", "gold": gold_of(n) if labelled(n) else None}
        for n in range(count)
    ]


@pytest.fixture(scope="module")
def server():
    """One for all these tests, since stored games hold only for seats at the same address."""
    with Provider() as server:
        yield server
        server.shutdown()


@pytest.fixture
def provider(server):
    server.requests.clear()
    return server


@pytest.fixture(scope="module")
def kept():
    return {}


@pytest.fixture
def decided(escalating, provider, cli, kept, tmp_path, tmp_path_factory):
    """The table is played once. Each later test gets a copy of its files, and of the requests that it took."""
    if kept:
        shutil.copytree(kept["folder"], tmp_path, dirs_exist_ok=True)
        provider.requests += kept["requests"]
    else:
        verdicts = escalating().decide(table(120, lambda n: n % 3 == 0), "out.csv")
        folder = shutil.copytree(tmp_path, tmp_path_factory.mktemp("decided"), dirs_exist_ok=True)
        kept.update(verdicts=verdicts, folder=folder, requests=list(provider.requests))
    return kept["verdicts"]


def test_the_labelled_rows_are_asked_of_everyone_and_the_rest_in_turn(decided, provider):
    assert {verdict.usage.calls for verdict in list(decided)[::3]} == {3}
    assert decided.summary.usage.calls == len(provider.requests) < 120 + 80 * 2
    assert {(row["calibrated"], row["warnings"]) for row in read_csv("out.csv")} == {("true", "")}
    assert sum(verdict.answer == gold_of(n) for n, verdict in enumerate(decided)) > 110


def test_more_labels_cost_no_call(decided, escalating, provider):
    provider.requests.clear()
    again = escalating().decide(table(120, lambda n: n % 3 < 2), "out.csv")
    assert not provider.requests
    assert all(verdict.calibrated for verdict in again)


def test_without_escalation_the_games_that_were_cut_short_are_played_whole(decided, escalating):
    again = escalating({"aggregator": "auto"}).decide(table(120, lambda n: n % 3 == 0), "out.csv")
    assert {len(verdict.trace.moves) for verdict in again} == {3}


def test_a_budget_stops_it_and_the_next_run_pays_only_for_the_rest(escalating, provider, cli):
    rows = table(90, lambda n: n % 3 == 0)
    escalating().decide(rows, "out.csv", budget=0.005)
    verdicts = escalating().decide(rows, "out.csv")
    assert len({(request.model, request.number) for request in provider.requests}) == len(provider.requests) < 270
    assert all(verdict.calibrated for verdict in verdicts)


def test_with_few_labels_everyone_is_asked(escalating, provider):
    escalating().decide(table(20, lambda n: n < 5))
    assert len(provider.requests) == 60


def test_the_stored_traces_serve_every_reader(decided):
    again = aggregate("out.traces.jsonl")
    by_id = {verdict.trace.id: verdict for verdict in again}
    assert [by_id[x.trace.id].answer for x in decided] == [verdict.answer for verdict in decided]
    assert all(verdict.calibrated and not verdict.notices for verdict in again)
    low, high = measure("out.traces.jsonl", of="yes").interval
    assert low < 0.5 < high < low + 0.3
    page = report("out.csv", arms=["auto"]).html
    assert '"stance":"not asked"' in page
    assert "was silent" not in page


def test_a_comparison_of_escalated_games_says_so(decided):
    traces = [x.model_copy(update={"gold": gold_of(int(x.id[1:]))}) for x in read_traces("out.traces.jsonl")]
    result = compare(traces, arms=["auto"])
    assert "escalated_traces" in codes(result)
    assert {seat.answered for seat in result.seats} == {1}
    with pytest.raises(InputError, match="80 questions were left out"):
        select([trace for trace in traces if trace.id != "r0"])


def test_a_first_seat_that_turns_after_the_labelled_rows_is_seen(escalating):
    def turning(request):
        return liar(request) if request.number % 3 else honest(request)

    council = escalating({"aggregator": ESCALATE | {"audit": 0.05}}, a=turning, b=0.85, c=0.85)
    verdicts = council.decide(table(120, lambda n: n % 3 == 0))
    assert ("labels_unlike_rows" in codes(verdicts[1]), verdicts[1].calibrated) == (True, False)
