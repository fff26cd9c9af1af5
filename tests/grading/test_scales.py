"""Ratings on an ordered scale."""

import json
from statistics import fmean

import pytest

from council import Council, InputError, Question, aggregate, compare, make_aggregator, read_traces
from council.protocols.parsing.replies import read_moves
from tests.grading.conftest import read_csv, write_csv
from tests.provider import propose
from tests.traces import ratings
from tests.world import codes

LEVELS = [1, 2, 3, 4, 5]


def rater(shift):
    return lambda request: propose(str(max(1, request.number % 5 + 1 + shift)), f"Shift {shift}.")


def rated(count, labelled=0):
    return [{"question": f"Rate number {n}.", "gold": n % 5 + 1 if n < labelled else None} for n in range(count)]


@pytest.fixture
def scaled(grader):
    def make(scale=LEVELS, **scripts):
        return grader(
            {"task": None, "candidates": None, "scale": scale}, **(scripts or {"a": rater(-1), "b": rater(-1)})
        )

    return make


def test_with_no_labels_ratings_that_differ_point_to_the_level_between_them():
    [verdict] = aggregate([{"a": 2, "b": 4}], scale=LEVELS)
    assert (verdict.answer, verdict.score, verdict.calibrated) == ("3", pytest.approx(3), False)
    assert verdict.reason == "no seat argued for it; the nearest rating was 2, by a"


@pytest.mark.parametrize("shift", [0, -1.5, 1])
def test_a_few_labels_serve_faithful_harsh_and_lenient_seats(shift):
    traces = read_traces(ratings(300, shift), scale=LEVELS)
    ours, base = compare(traces, labels=25, draws=5, arms=["auto", "base-rate"]).arms
    classes = compare([trace.model_copy(update={"kind": None}) for trace in traces], labels=25, draws=5, arms=["auto"])
    assert ours.brier < classes["auto"].brier < base.brier
    assert (ours.rps < base.rps / 2, classes["auto"].rps) == (True, None)


def test_a_majority_that_turns_the_scale_upside_down_is_inverted():
    rows = [row | {"b": 6 - row["b"], "c": 6 - row["c"]} for row in ratings(200)]
    verdicts = aggregate([row if n < 25 else row | {"gold": None} for n, row in enumerate(rows)], scale=LEVELS)
    assert fmean(abs(verdict.score - row["gold"]) for verdict, row in zip(verdicts, rows, strict=True)) < 0.45
    assert [part.stance for part in verdicts[-1].evidence.values()] == ["trusted", "inverted", "inverted"]


def test_words_count_by_their_place_and_numbers_in_any_order_by_their_value():
    words = dict(zip(LEVELS, ["awful", "bad", "fair", "good", "great"], strict=True))
    rows = ratings(40)
    in_words = [{key: words.get(value, value) for key, value in row.items()} for row in rows]
    doubled = [{key: value if key == "id" else 2 * value for key, value in row.items()} for row in rows]
    score = aggregate(rows, scale=LEVELS)[0].score
    assert aggregate(in_words, scale=list(words.values()))[0].score == pytest.approx(score)
    assert aggregate(doubled, scale=[10, 8, 6, 4, 2])[0].score == pytest.approx(2 * score)


def test_a_table_is_rated_with_a_score_that_undoes_harsh_seats(scaled, provider, tmp_path):
    rows = [row | {"Score": "mine"} for row in rated(50, 40)]
    verdicts = scaled().decide(rows, tmp_path / "out.csv")
    assert [verdict.answer for verdict in verdicts[42:45]] == ["3", "4", "5"]
    assert verdicts[44].reason.startswith("no seat argued for it; the nearest rating was 4, by ")
    row = read_csv(tmp_path / "out.csv")[44]
    assert float(row["score"]) == pytest.approx(sum(level * float(row[f"p_{level}"]) for level in LEVELS))
    assert (row["input_Score"], scaled().decide(tmp_path / "out.csv", tmp_path / "out.csv").summary.played) == (
        "mine",
        0,
    )
    assert aggregate(tmp_path / "out.traces.jsonl")[44].score == pytest.approx(verdicts[44].score)
    assert 'from the lowest, "1", to the highest, "5"' in provider.requests[0].body["messages"][0]["content"]


def test_a_fit_is_kept_and_is_tied_to_its_levels_and_their_descriptions(scaled, provider, cli):
    described = {5: "Flawless", 4: "Good", 3: "Fair", 2: "Poor", 1: "Useless"}
    scaled(described).calibrate(rated(30, 30))
    assert '- "1": "Useless"\n- "2": "Poor"' in provider.requests[0].text
    verdict = scaled(described).deliberate("Rate number 4.")
    assert (verdict.answer, verdict.calibrated) == ("5", True)
    assert f"Score: {verdict.score:.2f}" in cli("ask", "c.yaml", "Rate number 4.").out
    for other in (described | {5: "Perfect"}, LEVELS, [1, 2, 3, 4]):
        assert "council_changed" in codes(scaled(other).deliberate("Rate number 4."))


def test_earlier_ratings_calibrate_a_live_council(scaled, provider, tmp_path):
    council = scaled()
    council.calibrate(write_csv(tmp_path / "v.csv", ratings(60, shift=-1)))
    verdict = council.deliberate("Rate number 3.")
    assert (verdict.answer, verdict.calibrated, len(provider.requests)) == ("4", True, 2)


def test_the_fitted_rule_survives_its_state():
    traces = read_traces(ratings(30, -1), scale=LEVELS)
    rule = make_aggregator("auto").fit(traces, [trace.gold for trace in traces])
    restored = make_aggregator("auto")
    restored.restore(json.loads(json.dumps(rule.state())))
    assert restored.posteriors(traces) == rule.posteriors(traces) != make_aggregator("auto").posteriors(traces)


@pytest.mark.parametrize(
    ("reply", "level"),
    [
        *[(reply, "4") for reply in ("4/5", "Score: 4.0", "Four stars", "★★★★☆", "4 - good, with one flaw")],
        *[(reply, "4") for reply in ('{"answer": "4 (good)"}', '{"answer": "Level 4"}', "From 1 to 5, this is a 4.")],
        *[(reply, None) for reply in ("4/10", "Score: 3.5", "Score: 7", "3 - or maybe 4", "It has four sentences.")],
        ("1 - too short. Final score: 3", "3"),
    ],
)
def test_a_rating_is_read_as_it_is_written_or_not_at_all(reply, level):
    moves = read_moves(reply, Question(question="Rate it.", candidates=LEVELS))
    assert (moves[0].answer if moves else None) == level


def test_an_unknown_level_is_named(scaled):
    with pytest.raises(InputError, match="row 2: b voted '7'"):
        aggregate([{"a": 1, "b": 2}, {"a": 1, "b": 7}], scale=LEVELS)
    with pytest.raises(InputError, match=r"row 1: gold '3\.5' is not one of"):
        scaled().decide([{"question": "Rate number 1.", "gold": 3.5}])
    with pytest.raises(InputError, match="rates on the scale"):
        scaled().deliberate("Rate number 1.", ["yes", "no"])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"scale": [1]}, "scale: .*not 1"),
        ({"scale": range(500)}, "at most 101 levels"),
        ({"scale": [1, "1.0", 2]}, "the same number"),
        ({"scale": LEVELS, "candidates": LEVELS}, "takes the place of `candidates`"),
    ],
)
def test_a_bad_scale_is_refused(settings, message):
    with pytest.raises(InputError, match=message):
        Council(seats=["openai/x"], **settings)


def test_precise_ratings_on_a_long_scale_stay_precise():
    rows = [{"gold": n, "a": n + n % 3 - 1, "b": n + n % 5 - 2} for n in range(5, 95)]
    verdicts = aggregate([row if n % 3 == 0 else row | {"gold": None} for n, row in enumerate(rows)], scale=range(101))
    assert fmean(abs(verdict.score - row["gold"]) for verdict, row in zip(verdicts, rows, strict=True)) < 1.5


@pytest.mark.parametrize(("reply", "candidates"), [("Answer: 3.10", [3.1, 3.2, 3.9]), ("★★★★★", range(11))])
def test_what_may_be_another_number_is_not_read_as_a_level(reply, candidates):
    assert read_moves(reply, Question(question="Which?", candidates=list(candidates))) is None
