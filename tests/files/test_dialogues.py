import csv
import json
import random

import pandas as pd
import pytest

from council import InputError, aggregate, compare, read_traces, report, sample, select, stress, write_traces


def said(seat, answer=None, **more):
    return {"seat": seat, **({"answer": answer} if answer else {}), **more}


def challenge(seat, **more):
    return said(seat, force="challenge", **more)


def concede(seat, **more):
    return said(seat, force="concede", **more)


def trace_of(turns, **settings):
    return read_traces([{"id": "q", "candidates": ["yes", "no"], "turns": turns}], **settings)[0]


def told(trace):
    """Each move as its round, seat, force, answer, and the seat that it replies to."""
    author = {move.id: move.seat for move in trace.moves}
    return [(x.round, x.seat, x.force, trace.answer_of(x), author.get(x.target)) for x in trace.moves]


def examinations(count=60):
    """A prover who is right 7 times in 10, and a critic who mostly holds out against wrong answers."""
    dice = random.Random(0)
    rows = []
    for number in range(count):
        gold, wrong = dice.sample(["yes", "no"], 2)
        is_right = dice.random() < 0.7
        last_word = concede if is_right == (dice.random() < 0.95) else challenge
        turns = [
            said("prover", gold if is_right else wrong, text=f"Proof {number} <b>"),
            challenge("critic", text="Why?"),
            last_word("critic"),
        ]
        rows.append({"id": f"q{number}", "question": f"Claim {number}", "gold": gold, "turns": turns})
    return rows


def test_seats_speak_in_turn_with_their_text():
    turns = [
        said("a", "Yes", text="It floats."),
        challenge("b", text="Does it?"),
        said("a", force="retract"),
        said("a", "no"),
        concede("b"),
    ]
    trace = trace_of(turns)
    assert told(trace) == [
        (0, "a", "propose", "yes", None),
        (1, "b", "challenge", "yes", "a"),
        (2, "a", "retract", "yes", "a"),
        (3, "a", "propose", "no", None),
        (4, "b", "concede", "no", "a"),
    ]
    assert [move.argument for move in trace.moves[:2]] == ["It floats.", "Does it?"]
    assert (trace.rounds, trace.rejected) == (5, ())


def test_three_ways_to_write_rounds_are_one():
    rounds = [[said("a", "yes"), said("b", "no")], [said("a", "no"), said("b", "no")]]
    flat = [turn for turns in rounds for turn in turns]
    numbered = [{"Round": number + 1, **turn} for number, turns in enumerate(rounds) for turn in turns]
    assert trace_of(rounds) == trace_of(flat) == trace_of(numbered)
    assert [move.opens for move in trace_of(flat).moves] == [True, True, False, False]


def test_numbered_rounds_may_be_saved_seat_by_seat():
    a, b = ([said(seat, answer, round=n) for n, answer in enumerate(["yes", "no"], 9)] for seat in "ab")
    in_rounds = trace_of([[a[0], b[0]], [a[1], b[1]]])
    assert [move.round for move in in_rounds.moves] == [0, 0, 1, 1]
    assert trace_of(a + b).moves == trace_of([a, b]).moves == in_rounds.moves


def test_a_round_replies_to_earlier_rounds_unless_its_seats_hear_each_other():
    at_once = [[said("a", "yes"), said("b", "no")], [said("a", "no"), challenge("b")]]
    assert told(trace_of(at_once))[-1] == (1, "b", "challenge", "yes", "a")
    in_turn = [[said("a", "yes"), challenge("b")], [said("a", "no"), concede("b")]]
    assert told(trace_of(in_turn))[-1] == (3, "b", "concede", "no", "a")


@pytest.mark.parametrize(
    ("reply", "moves"),
    [
        (challenge("c"), [("challenge", "no", "b")]),
        (challenge("c", target="A"), [("challenge", "yes", "a")]),
        (challenge("c", target=7), [("challenge", "yes", "a")]),
        (challenge("c", answer="no"), [("challenge", "no", "b")]),
        (challenge("c", answer="yes"), [("challenge", "no", "b"), ("propose", "yes", None)]),
        (concede("c", answer="yes"), [("concede", "yes", "a")]),
        (said("c", "yes", force="Vote"), [("vote", "yes", None)]),
    ],
)
def test_what_a_reply_is_aimed_at(reply, moves):
    assert [move[2:] for move in told(trace_of([[said("a", "yes", id=7), said("b", "no")], [reply]]))[2:]] == moves


def test_a_reply_to_a_seat_that_is_left_out_goes_with_it():
    trace = trace_of([said("a", "yes"), said("b", "no"), challenge("c")], seats=["a", "c"])
    assert (told(trace), trace.rejected) == ([(0, "a", "propose", "yes", None)], ())


def test_what_does_not_count_is_kept_and_told(caplog, tmp_path):
    turns = [challenge("b"), said("a", "yes", mood="calm"), said("chair", text="Go on."), said("a", "ERROR")]
    trace = trace_of(turns, missing=["error"])
    assert [(turn.seat, turn.text) for turn in trace.blank_turns] == [("chair", "Go on."), ("a", "")]
    assert [x.seat for x in trace.rejected] == ["b"]
    assert all(words in caplog.text for words in ("have mood", "2 turns have no `answer`", "1 moves break a rule"))
    write_traces(tmp_path / "kept.jsonl", [trace])
    assert read_traces(tmp_path / "kept.jsonl") == [trace]


@pytest.mark.parametrize(
    ("turns", "cause"),
    [
        ([said("a", "yes"), {"agent": "b"}], "turn 2: it has no `seat`, only agent"),
        ([said("a", "yes"), "no"], "turn 2: a turn is a mapping"),
        ([said("a", "yes"), said("b", force="chalenge")], "no force 'chalenge'.*challenge"),
        ([said("a", "yes"), challenge("b", target=0)], "its target '0' is not the `seat` or the `id`"),
        ([said("a", ["yes"])], "`answer` must be one value"),
        ([said("a", "perhaps")], "'perhaps', which is not one of"),
        ([said("a", "yes")] * 1001, "at most 1,000 turns"),
        ([{"agent": "a", "answer": "yes"}], "each turn of a dialogue needs a `seat`"),
    ],
)
def test_a_bad_turn_is_refused_by_name(turns, cause):
    with pytest.raises(InputError, match=cause):
        trace_of(turns)


def test_a_conversation_named_turns_is_no_debate():
    rows = [{"turns": [{"role": "user", "content": "Hi"}], "a": "yes", "b": "no"}]
    assert read_traces(rows, seats=["a", "b"])[0].seats == ("a", "b")


def test_every_format_gives_the_same_dialogues(write, tmp_path):
    rows = examinations(5)
    with (tmp_path / "debates.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, ["id", "question", "gold", "log"])
        writer.writeheader()
        writer.writerows({key: row[key] for key in list(row)[:3]} | {"log": json.dumps(row["turns"])} for row in rows)
    pd.DataFrame(rows).to_parquet(tmp_path / "debates.parquet")
    traces = read_traces(write("debates.jsonl", rows))
    assert read_traces(tmp_path / "debates.csv", columns={"turns": "log"}) == traces
    assert read_traces(tmp_path / "debates.parquet") == traces


def test_open_answers_are_merged():
    rows = [{"turns": [said("a", f"${n}"), said("b", f"{n}.0"), challenge("c")]} for n in range(60)]
    assert [move[3] for move in told(read_traces(rows)[7])] == [read_traces(rows)[7].labels[0]] * 3


def test_a_seat_that_had_no_turn_has_not_failed(write):
    path = write("debates.jsonl", examinations())
    result = compare(path, labels=25, draws=2, arms=["auto"], prices={"prover": 1, "critic": 10})
    assert (result["auto"].calls, result["auto"].parse_rate, result["auto"].dollars) == (3, 1, 21)
    prover, critic = result.seats
    assert 0.5 < prover.accuracy < 0.9
    assert (critic.accuracy, critic.final_accuracy, critic.answered) == (None, None, 1)
    assert result.debate.finding == "helps"
    assert compare(path, labels=25, draws=2, arms=["plurality"])["plurality"].calls == 3


def test_an_empty_vote_is_a_failed_turn_and_an_absent_one_is_none():
    rounds = [{"a": "yes", "b": "no"}, {"a": None}, {"b": "yes"}]
    rows = [{"id": n, "gold": ["yes", "no"][n % 2], "rounds": rounds} for n in range(10)]
    arm = compare(rows, arms=["plurality"])["plurality"]
    assert (arm.calls, arm.parse_rate) == (4, 0.75)


def test_the_other_commands_take_dialogues(write, tmp_path):
    path = write("debates.jsonl", examinations(40))
    attacked = stress(path, labels=10, arms=["plurality"], k=[2], doses=[1], schedules=["persistent"], draws=1)
    assert attacked.rows[1].accuracy == 0
    aggregate(path, tmp_path / "graded.csv")
    assert read_traces(tmp_path / "graded.csv") == read_traces(path)
    page = report(tmp_path / "graded.csv", arms=["plurality"]).html
    assert "Proof 3 " in page
    assert "Proof 3 <b>" not in page
    assert '"degraded"' not in page
    sample(path, tmp_path / "sheet.csv", size=5)
    assert "prover" not in (tmp_path / "sheet.csv").read_text()


def test_select_says_that_it_cannot_judge_a_seat_that_only_replies(write):
    notices = select(write("talk.jsonl", examinations(40))).notices
    assert ["critic"] in [notice.data["seats"] for notice in notices if notice.code == "seat_only_replies"]


def test_of_several_runs_the_one_whose_debate_is_judged_is_named(write):
    runs = [write(f"{name}.jsonl", examinations(20)) for name in ("monday", "tuesday")]
    assert " in monday: the last vote" in compare(runs, arms=["plurality"]).debate.sentence
