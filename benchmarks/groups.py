"""A bias for each system, and the notice that suggests it: python benchmarks/groups.py DATA [recorded | notice]"""

import sys
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from council import Trace, aggregate, make_aggregator, read_traces
from council.protocols.tasks.pair import Pair
from council.protocols.trace import as_task

LABELS = (100, 200, 500)
DRAWS = 6
MOST_TESTED = 2000
TABLES = 100


def simulated(
    seed: int, labels: int, gamed: float = 0.0, rows: int = 800, systems: int = 8, repeats: int = 1
) -> pd.DataFrame:
    """Three judges that err together, on prompts that are hard for all. They overrate system `s0` by `gamed`.

    Every system is as good as the others. The first `labels` rows, in a random order, have a `gold`.
    """
    rng = np.random.default_rng(seed)
    system = np.arange(rows) // repeats % systems
    prompt = np.arange(rows) // repeats // systems
    answer = np.arange(rows) // repeats
    quality = 0.3 + 0.6 * rng.normal(size=rows)[prompt] + 0.8 * rng.normal(size=rows)[answer]
    seen = quality + gamed * (system == 0) + 0.5 * rng.normal(size=rows)[answer]
    votes = np.where(seen[:, None] + rng.normal(0, 0.6, (rows, 3)) > 0, "pass", "fail")
    truth = np.where(quality > 0, "pass", "fail")
    return pd.DataFrame(votes, columns=list("abc")).assign(
        id=np.arange(rows),
        group=prompt,
        system=[f"s{number}" for number in system],
        gold=np.where(rng.permutation(rows) < labels, truth, None),
        truth=truth,
    )


def recordings(data: Path) -> Iterator[tuple[str, str, list[list[Trace]]]]:
    """Each file's name, its column for `by`, and each criterion's traces. The priors were set on the first two."""

    def by_criterion(name: str) -> list[list[Trace]]:
        table = pd.read_csv(data / name, dtype=str).dropna(subset="gold")
        return [read_traces(x.drop(columns="criterion"), scale=range(1, 6)) for _, x in table.groupby("criterion")]

    yield "triviaqa", "system", [read_traces(data / "systems/triviaqa.csv")]
    yield "summeval", "system", by_criterion("criteria/summeval.csv")
    yield "summeval_rare", "system", [read_traces(data / "systems/summeval_rare.csv")]
    yield "hanna", "system", by_criterion("criteria/hanna.csv")
    yield "mentalalign", "system", by_criterion("criteria/mentalalign.csv")
    yield "agents", "topic", [read_traces(data / "systems/agents.csv", columns={"system": "topic"})]
    battles = read_traces(data / "battles/arena.csv", columns={"system": ["system_a", "system_b"]})
    yield "arena", "system_a+system_b", [[as_task(trace, Pair(("a", "b", "tie"))) for trace in battles]]


def brier_and_gaps(train: Sequence[Trace], test: Sequence[Trace], by: str | None, column: str) -> list[float]:
    """The Brier score, and the mean and the worst of the systems' gaps.

    A gap is the total variation between a system's mean posterior and the shares of its golds.
    """
    rule = make_aggregator("auto", by=by).fit(train, [trace.gold or "" for trace in train])
    errors = defaultdict(list)
    for trace, posterior in zip(test, rule.posteriors(test), strict=True):
        errors[trace.row[column]].append([chance - (label == trace.gold) for label, chance in posterior.items()])
    gaps = [np.abs(np.mean(own, axis=0)).sum() / 2 for own in errors.values()]
    return [(np.concatenate(list(errors.values())) ** 2).sum(axis=1).mean(), np.mean(gaps), max(gaps)]


def split(traces: Sequence[Trace], labels: int, seed: int) -> tuple[list[Trace], list[Trace]]:
    """Random labels from half of the prompts, and the rows of the other half."""
    rng = np.random.default_rng(seed)
    groups = sorted({trace.group or trace.id for trace in traces})
    half = set(rng.permutation(groups)[: (len(groups) + 1) // 2])
    mixed = [traces[row] for row in rng.permutation(len(traces))]
    train = [trace for trace in mixed if (trace.group or trace.id) in half]
    return train[:labels], [trace for trace in mixed if (trace.group or trace.id) not in half][:MOST_TESTED]


def recorded(data: Path) -> None:
    for name, by, criteria in recordings(data):
        for labels in LABELS:
            splits = [split(traces, labels, draw) for traces in criteria for draw in range(DRAWS)]
            found = [[brier_and_gaps(*x, setting, by.split("+")[0]) for setting in (None, by)] for x in splits]
            (brier, gap, worst), (brier_by, gap_by, worst_by) = np.mean(found, axis=0)
            print(
                f"{name}, {labels} labels, without and with `by`: Brier {brier:.3f} {brier_by:.3f} "
                f"({brier_by / brier:.3f}); mean gap {gap:.3f} {gap_by:.3f}; worst gap {worst:.3f} {worst_by:.3f}"
            )


def systems_named(table: pd.DataFrame) -> list[str]:
    notices = aggregate(table, seats=list("abc"), columns={"ignore": "truth"}).summary.notices
    return next((x.data["values"] for x in notices if x.code == "confidence_off_by_group"), [])


def notice(data: Path) -> None:
    cases = {
        "no system differs": {},
        "no system differs, and each answer is there 5 times": {"repeats": 5},
        "one of 8 is overrated by 2 deviations": {"gamed": 2.0},
        "one of 3 is": {"gamed": 2.0, "systems": 3},
    }
    for name, settings in cases.items():
        for labels in LABELS:
            found = [systems_named(simulated(seed, labels, **settings)) for seed in range(TABLES)]
            first = Counter(values[0] for values in found if values)
            print(f"{name}, {labels} labels: in {first.total() / TABLES:.1%}; s0 first in {first['s0'] / TABLES:.1%}")


if __name__ == "__main__":
    for part in (recorded, notice):
        if part.__name__ in (sys.argv[2:] or [part.__name__]):
            part(Path(sys.argv[1]))
