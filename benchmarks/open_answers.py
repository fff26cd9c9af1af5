"""Questions with no candidates, on models' answers as they wrote them: python benchmarks/open_answers.py DATA

Merges are checked against Math-Verify's pairwise `verify` (in the `benchmarks` extra), with and without the words
after a number. It shares our parser of LaTeX. A verdict is right if either takes it for the gold.
`--pairs` lists the pairs of answers on which the two differ.
"""

import csv
import itertools
import random
import re
import sys
from functools import cache
from pathlib import Path

import numpy as np
from math_verify import parse, verify

from council import Trace, make_aggregator
from council.aggregators.base import fitted
from council.files.votes.candidates import open_trace
from council.protocols.parsing.open_answers import NONE_OF_THESE

LABELS = 25
DRAWS = 10
# "$5" or "5 cups a day". Math-Verify knows only some units, and reads the others as variables.
WITH_A_UNIT = re.compile(r"^[$\u20ac\u00a3]?(-?[\d,.]+)(?:[ /]?[a-zA-Z]{2}[a-zA-Z/ ]*)?$")
RULES = ("plurality", "best-seat", "auto")


@cache
def parsed(answer: str) -> list:
    # Math-Verify reads roots only in LaTeX.
    latex = re.sub(r"\u221a(\d+)|sqrt\((\d+)\)", r"\\sqrt{\1\2}", answer)
    return parse(f"\\boxed{{{latex}}}")


@cache
def are_equal(one: str, other: str) -> bool:
    spellings = [(one, other), (WITH_A_UNIT.sub(r"\1", one), WITH_A_UNIT.sub(r"\1", other))]
    return any(a == b or verify(parsed(a), parsed(b)) or verify(parsed(b), parsed(a)) for a, b in spellings)


def trace_of(row: dict[str, str], seats: list[str]) -> Trace | None:
    trace = open_trace([{seat: row[seat].strip() for seat in seats}])
    if not trace.moves:
        return None
    return trace.model_copy(update={"id": row["id"], "gold": trace.gold_label(row["gold"]), "gold_text": row["gold"]})


def merges(traces: list[Trace], show: bool) -> str:
    """Over the pairs of different spellings among one question's answers and its gold."""
    counts = dict.fromkeys(itertools.product((True, False), repeat=2), 0)
    for trace in traces:
        candidate = trace.merged | {trace.gold_text: trace.gold}
        for one, other in itertools.combinations(candidate, 2):
            ours = candidate[one] == candidate[other]
            counts[ours, are_equal(one, other)] += 1
            if show and ours != are_equal(one, other):
                print("  wrong:" if ours else "  missed:", repr(one[:60]), repr(other[:60]))
    made = counts[True, True] + counts[True, False]
    due = counts[True, True] + counts[False, True]
    wrong = counts[True, False]
    missed = counts[False, True]
    return f"wrong merges {wrong} of {made} ({wrong / made:.1%}), missed {missed} of {due} ({missed / due:.1%})"


def right_candidates(trace: Trace) -> set[str]:
    right = {label for label in trace.labels[:-1] if label == trace.gold or are_equal(label, trace.gold_text)}
    return right or {NONE_OF_THESE}


def scores(rule: str, fitting: list[Trace], tested: list[Trace]) -> tuple[float, ...]:
    """How often the likeliest of the seats' answers is right; and the verdict's accuracy, Brier score and ECE.

    The verdict may be "none of these", which is right when no seat is.
    """
    posteriors = fitted(make_aggregator(rule), fitting).posteriors([trace.blinded() for trace in tested])
    answered, true, confidence, brier = [], [], [], []
    for trace, posterior in zip(tested, posteriors, strict=True):
        right = right_candidates(trace)
        verdict = max(posterior, key=posterior.get)
        true.append(verdict in right)
        answered.append(max(trace.labels[:-1], key=posterior.get) in right)
        confidence.append(posterior[verdict])
        on_right = sum(posterior[label] for label in right)
        brier.append((1 - on_right) ** 2 + sum(p**2 for label, p in posterior.items() if label not in right))
    bins = np.minimum((np.array(confidence) * 10).astype(int), 9)
    ece = np.abs(np.bincount(bins, np.array(confidence) - np.array(true))).sum() / len(tested)
    return np.mean(answered), np.mean(true), np.mean(brier), ece


def main(data: Path, show_pairs: bool) -> None:
    for path in sorted((data / "open").glob("*.csv")):
        with path.open(encoding="utf-8", newline="") as file:
            rows = list(csv.DictReader(file))
        everyone = [name for name in rows[0] if name not in ("id", "gold")]
        traces = [trace for row in rows if (trace := trace_of(row, everyone))]
        print(f"{path.stem}: {merges(traces, show_pairs)}")
        for size in (3, len(everyone)):
            results = {rule: [] for rule in RULES}
            for draw in range(DRAWS):
                dice = random.Random(draw)
                seats = dice.sample(everyone, size)
                played = [trace for row in dice.sample(rows, len(rows)) if (trace := trace_of(row, seats))]
                for rule in RULES:
                    results[rule].append(scores(rule, played[:LABELS], played[LABELS:]))
            for rule in RULES:
                answer, verdict, brier, ece = np.mean(results[rule], axis=0)
                print(
                    f"  {size:2} seats, {rule:10} answer {answer:.3f}, verdict {verdict:.3f}, {brier=:.3f}, {ece=:.3f}"
                )


if __name__ == "__main__":
    main(Path(sys.argv[1]), "--pairs" in sys.argv)
