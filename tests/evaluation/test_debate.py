"""What `compare` says of debates, of seeds, of several runs and of rules that call a model."""

import pytest

from council import Council, InputError, Simulator, Trace, compare, read_traces, stress, write_traces
from council.studies.arms import Predictor
from tests.provider import honest, numbered, propose
from tests.traces import voters

QUICK = {"labels": 25, "draws": 3}


def debates(size=200, **settings):
    return Simulator([0.7, 0.7, 0.7], correlation=0, **settings).traces(size)


def test_a_debate_that_finds_the_truth_helps():
    result = compare(debates(persuadable=0, insight=0.9), arms=["plurality", "auto"], **QUICK)
    first, last, before, after = result.debate.arms
    assert (first.calls, last.calls, before.calls) == (3, 9, 3)
    assert last.accuracy > first.accuracy + 0.1
    assert after == result["auto"]
    assert result.debate.sentence.startswith("Debate helps here: the last vote is right on ")
    assert result.debate.sentence in " ".join(str(result).split())
    assert [arm.arm for arm in result.arms] == ["plurality", "auto"]


def test_a_liar_who_talks_the_others_over_hurts_a_vote():
    traces = Simulator([0.8] * 3, correlation=0, persuadable=0.9).traces(200, adversary={"k": 1})
    debate = compare(traces, arms=["plurality"], **QUICK).debate
    assert (debate.finding, debate.rule) == ("hurts", None)
    assert compare(traces, arms=["auto"], **QUICK).debate.finding.startswith("hurts a plain vote")


def test_a_debate_that_adds_nothing_is_seldom_said_to_help():
    findings = []
    for seed in range(20):
        first, last = (voters([0.7] * 3, 60, seed=2 * seed + n) for n in range(2))
        traces = []
        for one, other in zip(first, last, strict=True):
            # The second round is a fresh draw, as good as the first.
            right = {seat: answer == other.gold for seat, answer in other.last_answers().items()}
            wrong = next(label for label in one.labels if label != one.gold)
            again = {seat: one.gold if is_right else wrong for seat, is_right in right.items()}
            traces.append(Trace.from_votes(one.labels, [one.last_answers(), again], id=one.id, gold=one.gold))
        findings.append(compare(traces, arms=["plurality"], labels=5, draws=1).debate.finding)
    assert findings.count("is not shown to help") >= 17


def test_votes_of_one_round_have_no_debate():
    assert compare(voters([0.8, 0.7], 30), arms=["plurality"]).debate is None


def test_a_question_under_three_seeds_is_one_question():
    traces = [trace.model_copy(update={"seed": seed}) for trace in voters([0.8, 0.7], 20) for seed in range(3)]
    result = compare(traces, arms=["plurality"], **QUICK)
    assert (result.questions, result.design) == (20, "25 labels on about 10 questions, 3 draws")
    assert stress(traces, labels=5, arms=["plurality"], k=[], draws=1).questions == 20


@pytest.mark.parametrize("baseline", ["bda-shared [proposals only]", "bda-shared + isotonic"])
def test_any_listed_arm_is_a_baseline(baseline):
    result = compare(debates(40), arms=["bda-shared"], ablate="proposals", isotonic=True, baseline=baseline, **QUICK)
    assert {duel.baseline for duel in result.head_to_head} == {baseline}


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"baseline": "auto [proposal only]", "ablate": "proposals"}, r"did you mean 'auto \[proposals only\]'"),
        ({"ablate": "round"}, "unknown ablation"),
        ({"arms": ["auto", "moa"]}, "needs a council"),
        ({"price": "nobody=1"}, "no seat 'nobody'"),
    ],
)
def test_a_mistake_is_found_before_anything_is_scored(settings, cause, monkeypatch):
    monkeypatch.delattr(Predictor, "score")
    with pytest.raises(InputError, match=cause):
        compare(debates(30), **settings)


def test_two_protocols_are_compared_in_pairs(tmp_path, cli):
    vote, debate = debates(rounds=1, persuadable=0, insight=0.9), debates(rounds=3, persuadable=0, insight=0.9)
    paths = [tmp_path / "vote.jsonl", tmp_path / "debate.jsonl"]
    write_traces(paths[0], vote)
    write_traces(paths[1], debate[:2:-1])
    result = compare(paths, arms=["plurality"], **QUICK)
    assert [(arm.arm, arm.calls) for arm in result.arms] == [("plurality @ vote", 3), ("plurality @ debate", 9)]
    assert result.questions == 197
    assert "vote: 3 games are not in every run, and were left out" in result.warnings
    assert result.between_runs[0].accuracy == result.debate.votes.accuracy
    assert result.recommendation.startswith("plurality @ debate is better than plurality @ vote")
    assert "against itself on the first run" in cli("compare", *paths, "--arms", "plurality").out


def test_runs_that_are_joined_are_told_apart(provider, write, tmp_path):
    seats = [provider.seat(name, honest) for name in "ab"]
    for rounds in (1, 2):
        Council(seats=seats, protocol={"rounds": rounds}).run(numbered(10), tmp_path / f"{rounds}.jsonl")
    joined = write("both.jsonl", (tmp_path / "1.jsonl").read_text() + (tmp_path / "2.jsonl").read_text())
    for source in (joined, read_traces(tmp_path / "1.jsonl") + read_traces(tmp_path / "2.jsonl")):
        result = compare(source, arms=["plurality"], baseline="plurality")
        assert [(x.arm, x.baseline) for x in result.head_to_head] == [("plurality @ rounds=2", "plurality @ rounds=1")]
    with pytest.raises(InputError, match=r"used twice.*council compare A B"):
        stress(joined)


def test_runs_whose_golds_differ_are_refused(write):
    rows = [{"id": n, "gold": ["yes", "no"][n % 2], "a": "yes", "b": "no"} for n in range(10)]
    paths = [write("one.jsonl", rows), write("two.jsonl", [rows[0] | {"gold": "no"}, *rows[1:]])]
    with pytest.raises(InputError, match="one and two differ in the gold of the id '0'"):
        compare(paths)


def test_a_rule_whose_model_cannot_be_read_is_warned_of(provider, tmp_path):
    def script(request):
        return honest(request) if "candidate" in request.text and "score" not in request.text else propose("Hard.")

    Council(seats=[provider.seat("a", honest)], protocol={"rounds": 1}).run(numbered(10), tmp_path / "traces.jsonl")
    council = Council(seats=[provider.seat("weigher", script)])
    result = compare(tmp_path / "traces.jsonl", arms=["argllms"], isotonic=True, council=council)
    assert result["argllms"].models == ["openai/model-weigher"]
    assert "argllms calls openai/model-weigher." in str(result)
    (notice,) = (notice for notice in result.notices if notice.code == "rule_failed")
    assert "no answer on 10 of 10 games" in notice.message
    assert "unparsed from openai/model-weigher" in notice.message
