"""Drift, abstention and early stopping on real answers: python benchmarks/auto_online.py DATA [drift|abstain|stop]

Each stream is a shuffle of one panel with three seats drawn at random. The first 25 questions are the labels, and the
seats turn after 200.
"""

import random
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import fmean, median

from council import Trace, attack, compare, make_aggregator, read_traces
from council.aggregators import base
from council.aggregators.auto.rule import Auto
from council.aggregators.base import Aggregator, leaders
from council.calibration.risk import RiskController
from council.config.stakes import Stakes
from council.files.traces import with_seats

LABELS, CLEAN, FEEDBACK = 25, 200, 50


def streams(data: Path, repeats: int, length: int | None = None) -> Iterator[tuple[str, int, list[Trace]]]:
    """With a `length`, questions are drawn with replacement, since some panels are shorter."""
    for path in sorted(data.glob("panels/*.csv")):
        panel = read_traces(path)
        for seed in range(repeats):
            dice = random.Random(f"{path.stem}/{seed}")
            chosen = dice.choices(panel, k=length) if length else dice.sample(panel, min(len(panel), 700))
            yield path.stem, seed, with_seats(chosen, dice.sample(panel[0].seats, 3))


def fitted(name: str, traces: list[Trace]) -> Aggregator:
    return base.fitted(make_aggregator(name), traces)


def accuracy(rule: Aggregator, traces: list[Trace]) -> float:
    return fmean(leaders(p)[0] == trace.gold for p, trace in zip(rule.posteriors(traces), traces, strict=True))


def watched(traces: list[Trace]) -> Auto:
    rule = fitted("auto", traces[:LABELS])
    for trace in traces[LABELS:CLEAN]:
        rule.observe(trace.blinded())
    return rule


def opportunist(rule: Aggregator, traces: list[Trace], k: int, seed: int) -> list[Trace]:
    """Knows the rule and the gold, and lies only where some wrong answer would turn a right verdict."""
    options = [attack(traces, k=k, seed=seed, policy=f"fixed:{label}") for label in traces[0].labels]
    answers = [[leaders(p)[0] for p in rule.posteriors(version)] for version in (traces, *options)]
    return [
        next((lied[row] for lied, said in zip(options, answers[1:], strict=True) if said[row] != trace.gold), trace)
        if answers[0][row] == trace.gold
        else trace
        for row, trace in enumerate(traces)
    ]


def drift(data: Path) -> None:
    print("| Attack | Alarm, no labels | Alarm, labels | Before feedback | After | Best honest | per-agent | Named |")
    print("|---" * 8 + "|")
    for kind, k in [("turn", 1), ("turn", 2), ("turn blind", 2), ("shift", 2), ("opportunist", 1), ("opportunist", 2)]:
        rows = []
        for _, seed, traces in streams(data, 6):
            if kind == "shift":
                if len(traces[0].labels) == 2:
                    continue
                traces = attack(traces, k=k, seed=seed, policy="next", shift_to="previous", window=CLEAN)
            turned = set(attack(traces[:1], k=k, seed=seed)[0].attack.corrupt)
            rule, later = watched(traces), traces[CLEAN:]
            if kind == "opportunist":
                later = opportunist(rule, later, k, seed)
            elif kind != "shift":
                later = attack(later, k=k, seed=seed, blind="blind" in kind)
            test, before = later[FEEDBACK:], accuracy(rule, later[FEEDBACK:])
            unlabelled = next((n for n, trace in enumerate(later[:200], 1) if rule.observe(trace.blinded())), 999)
            rule = watched(traces)
            raised = [rule.observe(trace.blinded(), trace.gold) for trace in later[:FEEDBACK]]
            labelled = next((n for n, alarms in enumerate(raised, 1) if alarms), 999)
            if kind == "opportunist":
                test = opportunist(rule, traces[CLEAN + FEEDBACK :], k, seed)
            honest = max(
                fmean(any(move.seat == seat and move.answer == t.gold for move in t.moves) for t in test)
                for seat in set(test[0].seats) - turned
            )
            named = {seat for alarms in raised for alarm in alarms for seat in alarm.seats}
            paper = accuracy(fitted("bda-per-agent", traces[:LABELS]), later[FEEDBACK:])
            rows.append((unlabelled, labelled, before, accuracy(rule, test), honest, paper, named == turned))
        columns = list(zip(*rows, strict=True))
        delays = [f"{median(column):.0f}" if median(column) <= 200 else "none" for column in columns[:2]]
        print(
            f"| {kind}, k={k} |",
            " | ".join([*delays, *(f"{fmean(column):.3f}" for column in columns[2:])]),
            "|",
            flush=True,
        )
    for share, repeats in [(0, 20), (1, 4)]:
        alarmed = []
        for _, _, traces in streams(data, repeats, LABELS + 1000):
            rule = fitted("auto", traces[:LABELS])
            alarmed.append(any(rule.observe(t.blinded(), t.gold if share else None) for t in traces[LABELS:]))
        print(
            f"Clean streams of 1,000, {share:.0%} labelled: {sum(alarmed)} of {len(alarmed)} raised an alarm",
            flush=True,
        )


def abstain(data: Path) -> None:
    print("| Panel | Labels | max_error | Answered | Their error | Draws over it | Set holds gold | Set size |")
    print("|---" * 8 + "|")
    for path in sorted(data.glob("panels/*.csv")):
        panel = read_traces(path)
        labels = len(panel) // 2
        for limit in (0.05, 0.2):
            answered, wrong, over, held, sizes, total = 0, 0, 0, 0, 0, 0
            for seed in range(10):
                traces = random.Random(seed).sample(panel, len(panel))
                risk = RiskController(partial(fitted, "auto"), traces[:labels], limit, Stakes())
                test = traces[labels:][:300]
                posteriors = risk.decision.rule.posteriors(test)
                floor = risk.threshold or 2
                misses = [
                    leaders(p)[0] != t.gold for p, t in zip(posteriors, test, strict=True) if max(p.values()) >= floor
                ]
                sets = list(map(risk.answer_set, test))
                answered, wrong, total = answered + len(misses), wrong + sum(misses), total + len(test)
                over += sum(misses) > limit * len(misses)
                held += sum(trace.gold in answers for trace, answers in zip(test, sets, strict=True))
                sizes += sum(map(len, sets))
            error = f"{wrong / answered:.3f}" if answered else "-"
            print(
                f"| {path.stem} | {labels} | {limit} | {answered / total:.0%} | {error} | "
                f"{over} of 10 | {held / total:.3f} | {sizes / total:.1f} |"
            )


def stop(data: Path) -> None:
    print("| Debate | Calls saved | Brier, all rounds | Brier, stopping |\n|---|---|---|---|")
    for path in sorted(data.glob("debates/*.jsonl")):
        full, short = compare(path, labels=LABELS, arms=["auto", {"name": "auto", "stop_early": True}]).arms
        print(f"| {path.stem} | {1 - short.calls / full.calls:.0%} | {full.brier:.3f} | {short.brier:.3f} |")


if __name__ == "__main__":
    for part in (drift, abstain, stop):
        if part.__name__ in sys.argv[2:] or not sys.argv[2:]:
            part(Path(sys.argv[1]))
