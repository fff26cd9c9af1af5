"""How time and peak memory grow when a job is ten times its usual size: python benchmarks/growth.py

Both sizes are measured in one run, so the ratios hold on any machine. A ratio near 10 is linear, and near 100 is
quadratic. In a debate each seat is shown every move, so ten times the seats is a job 100 times the size.
"""

import gc
import json
import random
import time
import tracemalloc
import warnings
from collections.abc import Callable, Iterator
from functools import partial

from council import Question, Simulator, Trace, make_aggregator
from council.protocols.parsing.replies import read_moves

RULES = ("auto", "bda-per-agent", "bda-confusion", "ds-em", "stacking", "gated-vote", "best-seat")
USUAL = {"candidates": 100, "seats": 10, "labels": 100}
# What is held still while another size grows.
SMALL = {"candidates": 4, "seats": 5, "labels": 25}
REPLIES: dict[str, Callable[[int], str]] = {
    "prose": lambda length: "It may be so. " * (length // 14) + "Answer: c1",
    "blank lines": lambda length: "Well:" + "\n" * length + "c1\nor so",
    "quote marks": lambda length: "So " + '"' * length,
    "declarations": lambda length: "answer: " * (length // 8),
    "accents": lambda length: json.dumps({"answer": "a" + "\u0301\u0316" * (length // 2)}, ensure_ascii=False),
    "broken JSON": lambda length: '{"answer": "' + '"a" ' * (length // 4),
    "200 moves": lambda length: json.dumps({"moves": [{"answer": "so " * (length // 600)}] * 200}),
}

Job = Callable[[], object]


def names(count: int) -> list[str]:
    return [f"c{number}" for number in range(count)]


def reading(reply: Callable[[int], str], length: int, candidates: int) -> Job:
    return partial(read_moves, reply(length), Question(question="Which?", candidates=names(candidates)))


def votes(candidates: int, seats: int, labels: int) -> list[Trace]:
    dice = random.Random(0)
    offered = names(candidates)
    traces = []
    for number in range(labels):
        gold = dice.choice(offered)
        said = {f"s{seat}": gold if dice.random() < 0.6 else dice.choice(offered) for seat in range(seats)}
        traces.append(Trace.from_votes(offered, [said], id=str(number), gold=gold))
    return traces


def fitting(name: str, sizes: dict[str, int]) -> Job:
    traces = votes(**sizes)
    return lambda: make_aggregator(name).fit(traces, [trace.gold for trace in traces])


def deciding(name: str, sizes: dict[str, int]) -> Job:
    traces = votes(**sizes)
    rule = make_aggregator(name).fit(traces, [trace.gold for trace in traces])
    return lambda: (rule.posteriors(traces[:1]), rule.evidence(traces[0]))


def playing(seats: int, candidates: int) -> Job:
    return partial(Simulator([0.7] * seats, candidates=candidates).traces, 1)


def cases() -> Iterator[tuple[str, str, Job, Job]]:
    """What grows, the job, and that job at the usual size and at ten times it."""
    for name, reply in REPLIES.items():
        yield "reply length, 2,000", f"read {name}", reading(reply, 2000, 2), reading(reply, 20_000, 2)
    prose = REPLIES["declarations"]
    yield "candidates, 100", "read declarations", reading(prose, 2000, 100), reading(prose, 2000, 1000)
    yield "candidates, 100", "play a game", playing(5, 100), playing(5, 1000)
    yield "seats, 10", "play a game", playing(10, 4), playing(100, 4)
    for size, usual in USUAL.items():
        for verb, job in (("fit", fitting), ("decide by", deciding)):
            for name in RULES:
                small = job(name, SMALL | {size: usual})
                large = job(name, SMALL | {size: 10 * usual})
                yield f"{size}, {usual}", f"{verb} {name}", small, large


def seconds(job: Job) -> float:
    """The quickest of up to five runs, stopping once they have taken a third of a second."""
    times: list[float] = []
    while len(times) < 5 and sum(times) < 0.3:
        start = time.process_time()
        job()
        times.append(time.process_time() - start)
    return min(times)


def peak_bytes(job: Job) -> int:
    gc.collect()
    tracemalloc.start()
    job()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def main() -> None:
    warnings.filterwarnings("ignore", "The number of unique classes")
    print("| What grows, from | Job | Time ratio | Memory ratio | Larger job: ms | MB |")
    print("|---|---|--:|--:|--:|--:|")
    for size, name, small, large in cases():
        short = seconds(small)
        long = seconds(large)
        little = peak_bytes(small)
        much = peak_bytes(large)
        print(f"| {size} | {name} | {long / short:.1f} | {much / little:.1f} | {long * 1e3:.0f} | {much / 1e6:.1f} |")


if __name__ == "__main__":
    main()
