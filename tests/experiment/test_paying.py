import json
import shutil
from pathlib import Path

import pytest

from council import Council, CouncilError, experiment, read_traces
from council.studies.experiment.folder import Folder
from tests.experiment.conftest import PRICE, actor
from tests.provider import completion, error, numbered

ROOT = Path(__file__).parents[2]
BOTH = {"vote": {"rounds": 1}, "debate": {"rounds": 2}}


@pytest.fixture
def paid(provider, tmp_path):
    """Run an experiment, and give the requests that it made. Its dry run and its summary must say the same."""

    def paid(file, **settings):
        before = len(provider.requests)
        estimate = experiment(file, tmp_path / "out", dry_run=True, **settings)
        assert len(provider.requests) == before
        result = experiment(file, tmp_path / "out", **settings)
        made = len(provider.requests) - before
        assert (estimate.total.calls, result.paid.calls) == (made, made)
        assert result.paid.cost == pytest.approx(made / 100)
        paid.result = result
        return made

    return paid


def test_whatever_is_added_pays_only_for_itself(grid, paid, write):
    assert paid(grid()) == 8 * 3
    assert paid(grid()) == 0
    keys = {"protocols": BOTH}
    assert paid(grid(**keys)) == 8 * 3
    keys["adversaries"] = {"clean": None, "two": {"k": 2}}
    assert paid(grid(**keys)) == 8 * (2 + 3)
    keys["rules"] = ["plurality", "moa-lite", "self-moa:samples=1"]
    assert paid(grid(**keys)) == 8 * (2 + 2)
    write("quiz.jsonl", numbered(9))
    assert paid(grid(**keys)) == 3 + 3 + 5 + 4
    assert paid(grid(**keys)) == 0
    alone = {x.rule: (x.calls, round(x.dollars, 6)) for x in paid.result.cells if x.protocol == "debate"}
    assert alone == {"plurality": (6, 0.06), "moa-lite": (4, 0.04), "self-moa:samples=1": (2, 0.02)}
    assert paid.result.paid_in_all.calls == 9 * 15


def test_a_seed_is_no_new_question(grid, paid):
    paid(grid())
    once = paid.result.cells[0]
    assert paid(grid(seeds=3)) == 2 * 8 * 3
    thrice = paid.result.cells[0]
    assert (thrice.size, thrice.accuracy_interval) == (8, once.accuracy_interval)
    assert "only 8 clusters" in paid.result.warnings[0]


def test_a_dry_run_counts_shared_calls_once_and_writes_nothing(grid, paid, tmp_path):
    file = grid(protocols=BOTH, adversaries={"clean": None, "one": {"k": 1}})
    experiment(file, tmp_path / "out", dry_run=True)
    assert not (tmp_path / "out").exists()
    assert paid(file) == 8 * (3 + 1 + 3 + 3)


def test_one_budget_covers_the_folder_and_its_model_rules(grid, provider, cli, write, tmp_path):
    write("council.yaml", {"seats": [provider.seat(name, actor, price=PRICE, concurrency=1) for name in "abc"]})
    file = grid(rules=["plurality", "moa"], protocols=BOTH)
    ran = cli("experiment", file, "-o", "out", "--budget", 0.275, "--json")
    assert (ran.code, len(provider.requests)) == (1, 28)
    assert "3 cells are missing: quiz / vote / clean / moa" in ran.err
    assert [cell["rule"] for cell in json.loads(ran.out)["cells"]] == ["plurality"]
    assert "quiz / debate / clean / moa" in (tmp_path / "out/results.md").read_text()
    assert cli("experiment", file, "-o", "out", "--budget", 0.275).code == 1
    assert len(provider.requests) == 28
    assert cli("experiment", file, "-o", "out", "--budget", 5).code == 0
    assert len(provider.requests) == 8 * 8


def test_a_budget_that_completes_nothing(grid, cli, provider, tmp_path):
    ran = cli("experiment", grid(), "-o", "out", "--budget", 0)
    assert (ran.code, provider.requests) == (1, [])
    assert (tmp_path / "out/results.csv").read_text() == "questions,protocol,adversary,rule\n"


def test_unreadable_replies_are_visible_and_are_asked_again_only_on_request(grid, provider, tmp_path):
    provider.seat("a", "Mumble.")
    file = grid(protocols={"vote": {"rounds": 1}, "same": {"rounds": 1}}, rules=["plurality", "moa"])
    result = experiment(file, tmp_path / "out")
    assert {"seat_failed", "rule_failed"} <= {notice.code for notice in result.notices}
    assert [(round(x.parse_rate, 2), x.failures) for x in result.cells] == [(0.67, 8), (0, 16)] * 2
    assert len(provider.to("a")) == 8 * 3  # An opening, its repair and a synthesis.
    assert experiment(file, tmp_path / "out").paid.calls == 0
    provider.seat("a", actor)
    assert experiment(file, tmp_path / "out", retry_failed=True, dry_run=True).total.calls == 8 * 2
    result = experiment(file, tmp_path / "out", retry_failed=True)
    assert (result.paid.calls, [x.failures for x in result.cells]) == (8 * 2, [0] * 4)


def test_a_billed_refusal_is_paid_for_once_and_counted(grid, paid, provider):
    provider.seat("a", lambda request: completion("", "content_filter") if request.number < 2 else actor(request))
    keys = {"protocols": {"vote": {"rounds": 1}}, "rules": ["plurality"]}
    assert paid(grid(**keys)) == 8 * 3
    keys["protocols"]["again"] = {"rounds": 1, "visibility": "none"}
    assert paid(grid(**keys)) == 0
    assert [(cell.failures, cell.calls) for cell in paid.result.cells] == [(2, 3)] * 2
    provider.seat("a", actor)
    assert paid(grid(**keys), retry_failed=True) == 2
    assert [cell.failures for cell in paid.result.cells] == [0, 0]


def test_a_question_that_no_seat_answers_is_left_out_of_every_cell(grid, provider, tmp_path):
    def refusing(request):
        is_refused = request.number == 3 and "private role" in request.text
        return error(400, "maximum context length exceeded") if is_refused else actor(request)

    for name in "abc":
        provider.seat(name, refusing)
    for _ in range(2):
        result = experiment(grid(adversaries={"all": {"k": 3}, "clean": None}), tmp_path / "out")
        assert [x.size for x in result.cells] == [7, 7]
        assert "no_answer" in {notice.code for notice in result.notices}


def test_edits_never_mix_or_lose_games(grid, paid, provider, write, tmp_path):
    paid(grid())
    assert paid(grid(protocols={"vote": {"rounds": 2}})) == 8 * 3
    assert paid.result.cells[0].calls == 6
    assert "traces_not_used" in {notice.code for notice in paid.result.notices}
    seats = [provider.seat(name, actor, price=PRICE) for name in "abc"]
    write("council.yaml", {"seats": [seats[0] | {"max_tokens": 99}, *seats[1:]]})
    assert paid(grid()) == 8
    write("council.yaml", {"seats": seats})
    assert paid(grid()) == 0

    rows = numbered(8)
    rows[0]["question"] += " Think."
    rows[1]["gold"] = "no"
    write("quiz.jsonl", rows)
    assert paid(grid()) == 3
    assert paid.result.cells[0].size == 8
    [copy] = (tmp_path / "out/traces").glob("*.earlier.jsonl")
    now = read_traces(copy.with_name(copy.name.replace(".earlier", "")))
    assert [{x.id: x.gold for x in traces}["q1"] for traces in (read_traces(copy), now)] == ["yes", "no"]


def test_the_users_fit_and_cache_are_neither_read_nor_written(grid, paid, provider, write, tmp_path):
    seats = [provider.seat(name, actor, price=PRICE) for name in "abc"]
    file = write("council.yaml", {"seats": seats, "cache": "cache.db", "protocol": {"rounds": 1}})
    council = Council.from_yaml(file)  # Kept, since collecting it would close its databases, and so change them.
    council.calibrate(tmp_path / "quiz.jsonl")
    exp = grid(rules=["auto"])
    before = {path: path.read_bytes() for path in tmp_path.iterdir() if path.is_file()}
    assert paid(exp) == 8 * 3
    assert before == {path: path.read_bytes() for path in tmp_path.iterdir() if path.is_file()}


def test_one_run_at_a_time(grid, tmp_path):
    with Folder(tmp_path / "out").writing(), pytest.raises(CouncilError, match="another run"):
        experiment(grid(), tmp_path / "out")


def test_a_stored_folder_resumes(grid, provider, tmp_path, monkeypatch):
    """The sample's budget ran out in its second protocol, after 44 of 64 calls."""
    monkeypatch.setenv("OPENAI_BASE_URL", provider.url)
    monkeypatch.setenv("OPENAI_API_KEY", "test")
    sample = shutil.copytree(ROOT / "tests/samples/experiment1", tmp_path / "sample")
    result = experiment(sample / "exp.yaml", sample / "results")
    assert (len(provider.requests), result.paid_in_all.calls, len(result.cells)) == (64 - 44, 64, 4)
    assert result.paid_in_all.cost == pytest.approx(0.64)
    assert [notice.code for notice in result.notices] == ["few_clusters"]


def test_the_papers_experiment_can_be_estimated_with_no_key(tmp_path):
    folder = shutil.copytree(ROOT / "examples/paper_experiment", tmp_path / "paper")
    file = folder / "exp.yaml"
    file.write_text(file.read_text().replace("seeds: 3", "seeds: 1"))
    for name in ("binary", "pubmedqa", "mmlu"):
        (folder / f"{name}.jsonl").write_text("\n".join(map(json.dumps, numbered(5))))
    estimate = experiment(file, folder / "results", dry_run=True)
    assert estimate.questions == 3 * 5 * 5
    # Alone, a game with its model rules takes 22 calls. The three sets are one here, and share them all.
    assert 5 * 22 < estimate.total.calls < 5 * 5 * 22
