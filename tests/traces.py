"""Traces for tests."""

import numpy as np

from council import Trace
from council.protocols import Attempt, Move, Referee


def from_notation(size, notation):
    """`e0` endorses candidate 0, `x1` challenges candidate 1, and `/` parts the seats s0, s1, …

    A challenge needs a proposal to aim at. These come from one more seat, `foil`, which proposes every candidate
    once and so favours none.
    """
    labels = [f"c{number}" for number in range(size)]
    moves = [Move(id=label, seat="foil", round=0, force="propose", answer=label) for label in labels]
    parts = notation.split("/")
    for seat, part in enumerate(parts):
        for round, word in enumerate(part.split(), start=1):
            aim = (
                {"force": "propose", "answer": f"c{word[1]}"}
                if word[0] == "e"
                else {"force": "challenge", "target": f"c{word[1]}"}
            )
            moves.append(Move(id=f"m{len(moves)}", seat=f"s{seat}", round=round, **aim))
    return Trace(
        id="t", candidates=labels, seats=["foil", *(f"s{n}" for n in range(len(parts)))], rounds=9, moves=moves
    )


def voters(accuracies, count, size=2, rounds=1, seed=0):
    """Traces with gold, from seats s0, s1, … that are right independently, at these rates."""
    rng, labels = np.random.default_rng(seed), [f"c{number}" for number in range(size)]
    traces = []
    for number in range(count):
        gold = rng.integers(size)
        votes = [
            {
                f"s{seat}": labels[gold if rng.random() < accuracy else (gold + rng.integers(1, size)) % size]
                for seat, accuracy in enumerate(accuracies)
            }
            for _ in range(rounds)
        ]
        traces.append(Trace.from_votes(labels, votes, id=f"q{number}", gold=labels[gold]))
    return traces


def golds(traces):
    return [trace.gold for trace in traces]


def accuracy(rule, traces):
    return np.mean([max(p, key=p.get) == t.gold for p, t in zip(rule.posteriors(traces), traces, strict=True)])


def assert_legal(trace):
    referee = Referee(trace.seats, trace.labels)
    for move in trace.moves:
        referee.round = move.round
        assert referee.play(move.seat, Attempt(move.force, move.answer, move.target, move.argument)) == move


def two_systems(questions, labels, seed=0):
    """`old` passes half of the questions, and `new` those and a quarter more. The judges are too kind to `old`."""
    rng = np.random.default_rng(seed)
    labelled = set(rng.permutation(2 * questions)[:labels])
    rows = []
    for number, difficulty in enumerate(rng.random(questions)):
        for system, skill, kindness in [("old", 0.5, 0.25), ("new", 0.75, 0)]:
            gold = "pass" if difficulty < skill else "fail"
            seen = difficulty < skill or rng.random() < kindness
            votes = {seat: "pass" if seen != (rng.random() < 0.05) else "fail" for seat in "abc"}
            rows.append({"id": f"q{number}", "system": system, "gold": gold if len(rows) in labelled else None} | votes)
    return rows


def ratings(count, shift=0, seed=0):
    """Rows from 1 to 5, whose seats a, b and c are `shift` levels above the gold, give or take half a level."""
    rng = np.random.default_rng(seed)
    rows = []
    for number, gold in enumerate(rng.integers(1, 6, count).tolist()):
        votes = np.clip((gold + shift + rng.normal(0, 0.6, 3)).round(), 1, 5).astype(int).tolist()
        rows.append({"id": f"q{number}", "gold": gold, **dict(zip("abc", votes, strict=True))})
    return rows


def pair_votes(count, seed=0):
    """Seat `fair` is right on 80% in each order. `swayed` takes the item shown first on half of its votes."""
    rng = np.random.default_rng(seed)
    rows = []
    for number, gold in enumerate(rng.integers(1, 3, count).tolist()):
        row = {"id": f"q{number}", "gold": gold}
        for ending, first in [("", 1), (":swapped", 2)]:
            row[f"fair{ending}"] = gold if rng.random() < 0.8 else 3 - gold
            row[f"swayed{ending}"] = first if rng.random() < 0.5 else gold
        rows.append(row)
    return rows
