"""Leaderboards: what they read, and what their intervals promise."""

import math
import random

import numpy as np
import pandas as pd
import pytest

from council import InputError, aggregate, rank
from council.measurement.battles import MAX_SYSTEMS
from council.measurement.leaderboard import ELO
from tests.battles import JUDGES, STRENGTHS, SYSTEMS, battles
from tests.grading.conftest import read_csv, write_csv
from tests.world import codes

VOTERS = ("gold", *JUDGES)
ROWS = battles(400, 80)


def ranked(source, **settings):
    return rank(source, **{"systems": SYSTEMS} | settings)


def figures(board):
    return np.array([[own.rating, *own.interval, *own.ranks] for own in board.systems.values()])


@pytest.fixture(scope="module")
def is_the_usual():
    usual = ranked(ROWS)
    return lambda board: list(board.systems) == list(usual.systems) and np.allclose(figures(board), figures(usual))


def respelled(rows, first, second, tie="tie", columns=VOTERS):
    words = {"a": first, "b": second, "tie": tie}
    return [row | {name: words.get(row[name]) for name in columns} for row in rows]


def exchanged(row):
    return respelled([row], "b", "a")[0] | {"system_a": row["system_b"], "system_b": row["system_a"]}


def without(rows, *columns):
    return [{name: cell for name, cell in row.items() if name not in columns} for row in rows]


def duels(first, second, wins, ties, losses):
    golds = ["a"] * wins + ["tie"] * ties + ["b"] * losses
    return [{"system_a": first, "system_b": second, "gold": gold} for gold in golds]


def test_people_alone_give_the_textbooks_ratings_with_ties_as_halves():
    board = ranked(duels("x", "y", 600, 300, 100))
    assert board.chance("x", "Y") == pytest.approx(0.75, abs=0.001) == 1 - board.chance("y", "x")
    assert board.systems["x"].rating == pytest.approx(1000 + 200 * math.log10(3), abs=0.3)
    error = math.sqrt(0.1125 / 1000) / (0.75 * 0.25) * ELO / 2
    assert np.diff(board.systems["x"].interval)[0] == pytest.approx(2 * 1.96 * error, rel=0.02)
    assert (board.systems["x"].ranks, board.systems["x"].above, board.seats, board.notices) == ((1, 1), ["y"], [], [])


def test_neither_order_teaches_anything(is_the_usual):
    rng = random.Random(0)
    assert is_the_usual(ranked([exchanged(row) if rng.random() < 0.5 else row for row in ROWS]))
    stronger_first = [x if STRENGTHS[x["system_a"]] > STRENGTHS[x["system_b"]] else exchanged(x) for x in ROWS]
    assert is_the_usual(ranked(sorted(stronger_first, key=lambda row: (row["system_a"], row["gpt"]))))
    assert is_the_usual(ranked(ROWS, systems="system_b,system_a"))


@pytest.mark.parametrize(
    ("words", "settings"),
    [
        (("A", "B", "Tie"), {}),
        ((1, 2, "draw"), {}),
        (("model_a", "model_b", "tie (bothbad)"), {}),
        (("summary_a", "summary_b"), {}),
        (SYSTEMS, {}),
        (("left", "right", "meh"), {"candidates": ["left", "right", "meh"]}),
        ((1, 0, 0.5), {"candidates": [1, 0, 0.5]}),
    ],
)
def test_votes_may_be_spelled_in_many_ways(words, settings, is_the_usual):
    assert is_the_usual(ranked(pd.DataFrame(respelled(ROWS, *words)), **settings))


def test_golds_may_be_spelled_unlike_votes_or_name_the_winner(is_the_usual):
    assert is_the_usual(ranked(respelled(ROWS, "model_a", "model_b", "tie (bothbad)", ["gold"])))
    assert is_the_usual(ranked(respelled(ROWS, 0, 1, 2, ["gold"]), gold_as="index"))
    numbered = respelled(ROWS, 1, 0, 0.5, JUDGES)
    assert is_the_usual(ranked(numbered, candidates=[1, 0, 0.5], gold_as="letter"))
    named = [respelled([row], row["system_a"], row["system_b"].upper())[0] for row in ROWS]
    assert is_the_usual(ranked(named))
    assert is_the_usual(ranked(without(ROWS, "gold"), golds={row["id"]: row["gold"] for row in named}))


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        (respelled(ROWS, "left", "right"), "'left', 'right', which names no side.*--candidates FIRST,SECOND"),
        (respelled(ROWS, 1, 0), "'0', which names no side"),
        (duels("A", "B", 3, 0, 1) + duels("B", "A", 1, 0, 3), "may name a column or a system"),
        ([row | {"winner": row["gpt"]} for row in without(ROWS, "gold")], "--column gold=winner"),
        ([row | {"turn": 1 + n % 2} for n, row in enumerate(ROWS)], "name the judges with --seats"),
        (without(ROWS, "system_b"), "no column 'system_b'"),
        (duels("x", "X", 3, 0, 0), "no battle to count: 3 rows set a system against itself"),
        ([duels("x", f"s{n}", 1, 0, 0)[0] for n in range(MAX_SYSTEMS)], "at most 500"),
    ],
)
def test_what_is_unclear_is_refused(rows, cause):
    with pytest.raises(InputError, match=cause):
        ranked(rows)


def test_systems_may_be_named_like_votes():
    names = dict(zip(STRENGTHS, "ABCD", strict=True))
    rows = [row | {column: names[row[column]] for column in SYSTEMS} for row in ROWS]
    assert np.allclose(figures(ranked(rows)), figures(ranked(ROWS)))


def test_every_layout_gives_the_same_board(is_the_usual, tmp_path):
    plain = without(ROWS, *JUDGES)
    long = [own | {"judge": seat, "vote": row[seat]} for own, row in zip(plain, ROWS, strict=True) for seat in JUDGES]
    assert is_the_usual(ranked(long))
    nested = [own | {"votes": {x: row[x] for x in JUDGES}} for own, row in zip(plain, ROWS, strict=True)]
    assert is_the_usual(ranked(nested))
    assert is_the_usual(ranked([row | {f"{seat}:swapped": row[seat] for seat in JUDGES} for row in ROWS]))
    with_texts = ranked([row | {"prompt": row["id"], "response_a": row["id"], "date": "today"} for row in ROWS])
    assert is_the_usual(with_texts)
    assert [notice.data for notice in with_texts.notices] == [{"columns": ["date"]}]

    verdicts = aggregate(ROWS, tmp_path / "out.csv", seats=JUDGES)
    assert is_the_usual(ranked(verdicts))
    assert is_the_usual(ranked(tmp_path / "out.csv"))
    by_verdicts = ranked(without(read_csv(tmp_path / "out.csv"), *JUDGES))
    assert by_verdicts.seats == ["verdict"]
    assert np.allclose(figures(by_verdicts)[:, 0], figures(ranked(ROWS))[:, 0], atol=25)


def test_one_criterion_must_be_chosen(is_the_usual):
    tone = [row | {"criterion": "tone"} for row in ROWS]
    facts = [row | {"criterion": "facts"} for row in respelled(ROWS, "b", "a")]
    for rows in (tone + facts, tone + [row | {"id": f"{row['id']}f"} for row in facts]):
        with pytest.raises(InputError, match="choose one with --criterion"):
            ranked(rows)
        assert is_the_usual(ranked(rows, criterion="tone"))
        assert list(ranked(rows, criterion="facts").systems) == list(STRENGTHS)[::-1]


def test_the_command_takes_a_sheet_that_hides_the_systems(cli, tmp_path):
    rows = battles(300, 300)
    write_csv(tmp_path / "b.csv", without(rows, "gold"))
    command = ("rank", "b.csv", "--systems", "system_a,system_b")
    unlabelled = cli(*command)
    assert "only the judges' word" in unlabelled.err
    assert {(own["interval"], own["ranks"]) for own in cli(*command, "--json").json["systems"].values()} == {
        (None, None)
    }

    cli("sample", "b.csv", "-o", "sheet.csv", "-n", 60)
    golds = {row["id"]: row["gold"] for row in rows}
    sheet = [row | {"gold": golds[row["id"]].upper()} for row in read_csv("sheet.csv")]
    assert not {*SYSTEMS, *JUDGES} & sheet[0].keys()
    write_csv(tmp_path / "one.csv", sheet[:25])
    write_csv(tmp_path / "two.csv", sheet[25:])
    board = cli(*command, "--golds", "one.csv", "--golds", "two.csv", "--json").json
    assert (board["labels"], board["warnings"]) == (60, [])
    assert board["systems"]["large"]["beats"]["tiny"] > 0.8


def test_systems_that_never_met_are_not_compared():
    board = ranked(duels("x", "y", 30, 0, 10) + duels("y", "z", 30, 0, 10) + duels("p", "q", 10, 0, 30))
    places = [(name, own.league, own.rank) for name, own in board.systems.items()]
    assert places == [("x", 1, 1), ("y", 1, 2), ("z", 1, 3), ("q", 2, 1), ("p", 2, 2)]
    assert board.notices[0].data == {"leagues": [["x", "y", "z"], ["q", "p"]]}
    assert (board.systems["q"].ranks, list(board.systems["q"].beats)) == ((1, 1), ["p"])
    assert board.chance("x", "z") == pytest.approx(0.9, abs=0.01)
    with pytest.raises(InputError, match="never met"):
        board.chance("x", "q")


def test_an_unbeaten_system_has_a_finite_rating_and_is_first_only_on_enough_battles():
    many, few = (ranked(duels("x", "y", wins, 0, 0)) for wins in (20, 3))
    assert 1200 < many.systems["x"].rating < 1400
    assert (many.systems["x"].ranks, few.systems["x"].ranks, codes(many)) == ((1, 1), (1, 2), ["weak_fit"])


def test_rows_that_are_no_battles_are_left_out_and_told_of(is_the_usual):
    odd = [{"system_a": " "}, {"system_a": "Tiny", "system_b": "tiny"}, {"system_a": "new", **dict.fromkeys(VOTERS)}]
    rows = [ROWS[0] | {"id": f"x{n}", "group": f"x{n}"} | cells for n, cells in enumerate(odd)]
    board = ranked([*ROWS, *rows])
    assert is_the_usual(board)
    assert [(x.code, x.data["systems"]) for x in board.notices] == [("battles_left_out", x) for x in ([], [], ["new"])]


def test_labels_that_were_picked_back_no_interval():
    rows = battles(1500, 1500)

    def board_with_golds(where):
        return ranked([row if where(row) else row | {"gold": None} for row in rows])

    in_doubt = board_with_golds(lambda row: row["gpt"] != row["claude"])
    assert (codes(in_doubt), in_doubt.systems["large"].interval) == (["labels_not_random"], None)
    partial = board_with_golds(lambda row: "small" not in row.values() and row["id"].endswith(("1", "2")))
    assert [name for name, own in partial.systems.items() if own.interval is None] == ["small"]
    assert codes(board_with_golds(lambda row: row["id"].endswith("00"))) == ["no_interval"]
    rows = [row | {"topic": "code" if n % 2 else "chat"} for n, row in enumerate(rows)]
    assert "lean to some values of 'topic'" in board_with_golds(lambda row: row["id"].endswith("1")).warnings[0]


@pytest.mark.parametrize(("count", "repeats"), [(1000, 1), (100, 10)])
def test_intervals_cover_though_the_judges_are_biased_and_battles_repeat(count, repeats):
    covered, errors, of_votes = [], [], []
    for seed in range(20):
        favours = dict(zip(STRENGTHS, np.random.default_rng(seed).normal(0, 0.5, 4), strict=True))
        rows = sorted(battles(count, 100, seed, favours=favours, repeats=repeats), key=lambda row: row["system_a"])
        board, alone = ranked(pd.DataFrame(rows)), ranked(without([row for row in rows if row["gold"]], *JUDGES))
        for place, (name, strength) in enumerate(STRENGTHS.items(), 1):
            own, truth = board.systems[name], 1000 + ELO * strength
            covered.append(own.interval[0] <= truth <= own.interval[1] and own.ranks[0] <= place <= own.ranks[1])
            errors.append(own.rating - truth)
            of_votes.append(alone.systems[name].rating - truth)
    assert np.mean(covered) >= 0.91
    assert np.std(errors) < np.std(of_votes) * (0.7 if repeats == 1 else 1)


def test_a_system_that_games_the_judges_is_flagged_and_corrected():
    strengths = {f"s{n}": (n - 3.5) / 5 for n in range(8)}
    rows = battles(3000, 600, strengths=strengths)
    for row in rows:
        if "s0" in row.values() and int(row["id"][1:]) % 2:
            row |= dict.fromkeys(JUDGES, "a" if row["system_a"] == "s0" else "b")
    assert ranked(without(rows, "gold")).systems["s0"].rank <= 2
    board = ranked(rows)
    low, high = board.systems["s0"].interval
    assert low < 1000 - 0.7 * ELO < high
    assert [notice.data for notice in board.notices] == [{"groups": ["s0"]}]
