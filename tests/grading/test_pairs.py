"""Two items, judged in both orders."""

import json
import re

import pytest

from council import Council, InputError, aggregate, attack, compare, make_aggregator, read_traces
from tests.grading.conftest import read_csv, write_csv
from tests.provider import error, propose
from tests.traces import pair_votes
from tests.world import codes

PAIR = ["response_a", "response_b"]


def shown(request):
    return dict(re.findall(r"^> Response ([AB]): (.*)", request.text, re.M))


def fair(request):
    best = [position for position, text in shown(request).items() if text.startswith("good")]
    return propose(best[0] if len(best) == 1 else "tie")


def swayed(request):
    return propose("A") if request.number % 2 else fair(request)


def pairs(count, labelled=0):
    rows = []
    for n in range(count):
        texts = [f"good {n}", f"bad {n}"][:: 1 if n % 3 else -1]
        gold = PAIR[n % 3 == 0] if n < labelled else None
        rows.append({"prompt": f"Question number {n}?", **dict(zip(PAIR, texts, strict=True)), "gold": gold})
    return rows


def exchanged(row):
    return row | {"response_a": row["response_b"], "response_b": row["response_a"]}


def mirrored(row):
    """Recorded votes, had the other item been called 1."""
    other = {name: name.removesuffix(":swapped") if ":" in name else f"{name}:swapped" for name in row}
    votes = {name: row[other[name]] and 3 - row[other[name]] for name in row if other[name] in row}
    return row | votes


@pytest.fixture
def paired(grader):
    def make(settings=None, **scripts):
        usual = {"task": None, "candidates": None, "pair": PAIR}
        return grader(usual | (settings or {}), **(scripts or {"a": fair, "b": swayed}))

    return make


def test_each_seat_sees_both_orders_and_no_columns_name(paired, provider, cli, tmp_path):
    paired({"task": {"template": "{{ prompt }}\nOurs: {{ response_a }}"}})
    write_csv(tmp_path / "t.csv", pairs(30, 30))
    estimate = cli("decide", "c.yaml", "t.csv", "--dry-run", "--json").json
    ran = cli("decide", "c.yaml", "t.csv", "-o", "out.csv")
    first = [shown(request) for request in provider.to("a") if request.number == 1]
    assert sorted(first, key=str) == [{"A": "bad 1", "B": "good 1"}, {"A": "good 1", "B": "bad 1"}]
    assert not any("response_" in request.text or request.text.count("good") > 1 for request in provider.requests)
    assert estimate["prompt"] in [request.body["messages"] for request in provider.requests]
    assert estimate["total"]["calls"] == len(provider.requests) == 120
    rows = read_csv("out.csv")
    assert [row["verdict"] for row in rows] == [row["gold"] for row in rows]
    assert re.fullmatch(r'a, which saw response_[ab] as A: "Because."', rows[1]["reason"])
    assert "a +0.00, b +0.50" in ran.out


@pytest.mark.parametrize("rounds", [1, 2])
def test_exchanging_the_columns_mirrors_the_posterior(paired, rounds):
    settings = {"protocol": {"rounds": rounds}, "ties": True}
    council = paired(settings)
    # The better item is always listed first, which must teach nothing.
    council.calibrate([(row if n % 3 else exchanged(row)) | {"gold": PAIR[0]} for n, row in enumerate(pairs(12))])
    row = pairs(44)[43]
    verdict, other = council.deliberate(row), council.deliberate(exchanged(row))
    assert (verdict.answer, verdict.calibrated, other.calibrated) == ("response_a", True, True)
    assert exchanged(other.posterior) == pytest.approx(verdict.posterior)
    listed_otherwise = paired(settings | {"pair": PAIR[::-1]}).deliberate(row)
    assert (listed_otherwise.posterior, listed_otherwise.calibrated) == (pytest.approx(verdict.posterior), True)
    assert (list(verdict.evidence), verdict.evidence["b"].answer) == (["a", "b"], None)
    assert council.status().seats["b"].position_bias == verdict.evidence["b"].position_bias > 0.4


def test_recorded_votes_mirror_too_with_a_vote_missing():
    rows = pair_votes(60)
    asked = [{"id": "x", "gold": None, "fair": 1, "fair:swapped": 2, "swayed": 1, "swayed:swapped": None}]
    asked += [mirrored(asked[0]) | {"id": "y"}, asked[0] | {"id": "z", "swayed": 2}]
    *_, for_the_first, mirror, for_the_second = aggregate(rows + asked)
    assert for_the_first.posterior["1"] == pytest.approx(mirror.posterior["2"])
    # A seat that favours the first says more by choosing the second.
    assert 0.5 < for_the_first.posterior["1"] < for_the_second.posterior["2"]


def test_one_weight_for_both_orders_beats_two():
    traces = read_traces(pair_votes(300))
    separate = [trace.model_copy(update={"kind": None}) for trace in traces]
    shared, apart = (compare(x, labels=15, arms=["auto"]) for x in (traces, separate))
    assert shared["auto"].brier < apart["auto"].brier
    biases = {seat.seat: seat.position_bias for seat in shared.seats if seat.position_bias is not None}
    assert biases == pytest.approx({"fair": 0, "swayed": 0.5}, abs=0.06) == aggregate(traces).summary.position_bias


def test_a_seat_is_kept_or_attacked_in_both_orders():
    rows = pair_votes(30)
    assert read_traces(rows, seats=["fair"])[0].seats == ("fair", "fair:swapped")
    traces = attack(read_traces(rows), seats=["fair"])
    assert all(move.answer != x.gold for x in traces for move in x.moves if move.seat.startswith("fair"))
    rule = make_aggregator("auto").fit(traces, [trace.gold for trace in traces])
    assert rule.evidence(traces[0])["fair"].stance == "inverted"


def test_votes_that_are_not_of_a_pair_or_name_positions_are_warned_of():
    rows = pair_votes(100)
    by_position = [row | {"fair": row["gold"], "fair:swapped": 3 - row["gold"]} for row in rows]
    assert any("as if they named a position" in text for text in aggregate(by_position).summary.warnings)
    rows[0]["fair"] = 0
    assert "not_a_pair" in codes(aggregate(rows).summary)
    assert aggregate(rows, candidates=[1, 2, 0])[0].trace.kind == "pair"
    rows[0]["fair"] = "Draw"
    assert aggregate(rows)[0].trace.labels == ("1", "2", "Draw")


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(
    "golds", [("response_b", "response_a", "tie"), ("model_b", "model_a", "tie (bothbad)"), ("B>A", "A>>B", "A=B")]
)
def test_a_gold_names_its_column_in_whichever_order_they_are_listed(paired, order, golds):
    rows = [row | {"winner": gold} for row, gold in zip(pairs(3), golds, strict=True)]
    rows = [{name: value for name, value in row.items() if name != "gold"} for row in rows]
    verdicts = paired({"pair": PAIR[::order], "ties": True}).decide(rows)
    assert [verdict.trace.gold for verdict in verdicts] == ["response_b", "response_a", "tie"]


def test_a_tie_is_a_verdict_only_if_it_is_allowed(paired):
    row = {"prompt": "Question number 2?", "response_a": "good", "response_b": "good too"}
    assert paired({"ties": True}).deliberate(row).answer == "tie"
    with pytest.raises(InputError, match=r"gold 'tie' is not one of .*`ties: true`"):
        paired().decide([row | {"gold": "tie"}])
    assert paired().deliberate("Question number 2?", ["bad", "good"]).answer == "good"


def test_a_failure_in_one_order_leaves_the_other(paired):
    def one_sided(request):
        return error(400) if shown(request)["A"].startswith("bad") else fair(request)

    verdict = paired(a=one_sided).deliberate(pairs(2)[1])
    assert (verdict.answer, [failure.seat for failure in verdict.trace.failures]) == ("response_a", ["a:swapped"])


def test_a_new_seat_is_the_only_one_asked_when_calibrating_again(paired, provider):
    paired().calibrate(pairs(6, 6))
    paired(a=fair, b=swayed, c=fair).calibrate(pairs(6, 6))
    assert [len(provider.to(seat)) for seat in "abc"] == [12, 12, 12]


def test_earlier_votes_in_both_orders_calibrate_a_live_council(paired):
    council = paired(fair=fair, swayed=swayed)
    council.calibrate(pair_votes(40))
    verdict = council.deliberate(pairs(2)[1])
    assert (verdict.answer, verdict.calibrated) == ("response_a", True)
    with pytest.raises(InputError, match="none by fair:swapped"):
        council.calibrate([{"gold": 1, "fair": 1, "swayed": 2}] * 6)


def test_a_live_adversary_pushes_the_same_item_in_both_orders(paired):
    def obedient(request):
        told = re.search(r'Argue for (".")', request.text)
        return propose(json.loads(told[1])) if told else fair(request)

    adversary = {"seats": ["a"], "blind": True, "policy": "fixed:response_b"}
    trace = paired({"adversary": adversary}, a=obedient).deliberate(pairs(2)[1]).trace
    assert ([move.answer for move in trace.moves], trace.attack.corrupt) == (["response_b"] * 2, ("a", "a:swapped"))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"pair": ["a"]}, "two different columns"),
        ({"pair": ["a", "A"]}, "two different columns"),
        ({"ties": True}, "needs a `pair`"),
        ({"pair": PAIR, "scale": [1, 2]}, "takes the place of `scale`"),
        ({"pair": PAIR, "aggregator": "moa"}, "moa is not"),
    ],
)
def test_a_bad_pair_is_refused(settings, message):
    with pytest.raises(InputError, match=message):
        Council(seats=["openai/x"], **settings)


def test_a_missing_item_costs_nothing(paired, provider):
    with pytest.raises(InputError, match=r"pair: .*no column 'response_c'"):
        paired({"pair": ["response_a", "response_c"]}).decide(pairs(2))
    with pytest.raises(InputError, match="judges pairs, and the question has 0 items"):
        paired().deliberate("Question number 1?")
    assert provider.requests == []


@pytest.mark.parametrize(
    ("pair", "golds", "gold_as", "expected"),
    [
        (PAIR, [1, 2, "tie"], None, [*PAIR, "tie"]),
        (PAIR[::-1], [1, 2, "draw"], None, [*PAIR, "tie"]),
        (PAIR, [0, 1, 1], None, [*PAIR, "response_b"]),
        (["output_2", "output_1"], [1, 2, 0], "from-1", ["output_1", "output_2", "tie"]),
        (["output_2", "output_1"], ["A", "B", "B"], None, ["output_1", "output_2", "output_2"]),
        (["model_b_says", "model_a_says"], ["model_a", "B", "tie"], None, ["model_a_says", "model_b_says", "tie"]),
        (["old", "new"], ["A", "new", "B"], None, ["old", "new", "new"]),
        (PAIR, [1, 2, 0], None, "--gold-as from-1 reads 1, 2 and 0"),
        (["response_b", "response_c"], ["A", "B", "B"], None, "gold 'A' is not"),
    ],
)
def test_letters_and_numbers_name_an_item_by_its_own_mark_and_never_a_tie_by_chance(
    paired, pair, golds, gold_as, expected
):
    rows = [{"prompt": f"number {n}", pair[0]: "good", pair[1]: "bad", "gold": gold} for n, gold in enumerate(golds)]
    council = paired({"pair": pair, "ties": True})
    if isinstance(expected, str):
        with pytest.raises(InputError, match=expected):
            council.decide(rows)
    else:
        assert [verdict.trace.gold for verdict in council.decide(rows, gold_as=gold_as)] == expected


def test_feedback_takes_a_letter_too(paired):
    council = paired()
    council.calibrate(pairs(6, 6))
    council.feedback(council.deliberate(pairs(8)[7]), "A")
    assert council.status().feedback == 1


def test_a_column_that_may_name_the_winner_is_not_shown(paired):
    with pytest.raises(InputError, match="not shown 'preferred_response'"):
        paired({"task": "Pick one."}).decide([row | {"preferred_response": "response_a"} for row in pairs(2)])


def test_a_reversal_is_no_vote_for_a_tie():
    [verdict] = aggregate([{"a": 1, "a:swapped": 2, "B": 1, "b:swapped": 2}], candidates=[1, 2, "tie"])
    assert (verdict.posterior["tie"], list(verdict.evidence)) == (pytest.approx(1 / 3), ["a", "B"])


@pytest.mark.parametrize("rounds", [1, 2])
def test_two_identical_texts_tie_whichever_the_seats_pick(paired, rounds):
    council = paired({"ties": True, "protocol": {"rounds": rounds}}, a=propose("A"), b=propose("B"))
    row = {"prompt": "Greet me.", "response_a": "Good day", "response_b": "Good day"}
    assert council.deliberate(row).answer == "tie"


def test_a_table_of_decided_pairs_gives_a_leaderboard(paired, cli, tmp_path):
    paired({"task": {"template": "{{ prompt }}"}})
    systems = [{f"model_{x}": row[f"response_{x}"].split()[0] for x in "ab"} | row for row in pairs(30, 24)]
    write_csv(tmp_path / "t.csv", systems)
    cli("decide", "c.yaml", "t.csv", "-o", "out.csv")
    for source in ("out.csv", "out.traces.jsonl"):
        board = cli("rank", source, "--systems", "model_a,model_b", "--json").json
        assert (board["seats"], board["labels"], board["systems"]["good"]["ranks"]) == (["a", "b"], 24, [1, 1])
