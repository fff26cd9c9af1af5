"""Whether debate helps, on every recorded debate, as Markdown: python benchmarks/debate.py DATA

Each row is the `debate` of `compare`, with 25 labels and 10 draws.
"""

import sys
from pathlib import Path

from council import compare
from council.base.terminal import figure, ranged
from council.studies.results import Difference

FOLDERS = ("debates", "strong_debates", "challenges")
LABELS = 25


def points(difference: Difference) -> str:
    low, high = difference.interval
    return f"{100 * difference.mean:+.1f} [{100 * low:+.1f}, {100 * high:+.1f}]"


def main(data: Path) -> None:
    votes = [
        "| Recording | Calls, first and all | First vote | Last vote | Last less first, in points |",
        "|---" * 5 + "|",
    ]
    rules = [
        "| Recording | `auto`: accuracy, first vote and all | Its Brier score, first vote | Change with the debate "
        "| Per-agent BDA's change | Confusion BDA's change | Debate |",
        "|---" * 7 + "|",
    ]
    for path in (path for folder in FOLDERS for path in sorted((data / folder).glob("*.jsonl"))):
        auto, *others = (
            compare(path, labels=LABELS, arms=[rule]).debate for rule in ("auto", "bda-per-agent", "bda-confusion")
        )
        first, last, before, after = auto.arms
        cells = [
            f"{first.calls:.1f}, {last.calls:.1f}",
            *(ranged(x.accuracy, x.accuracy_interval) for x in (first, last)),
        ]
        votes.append(f"| {path.stem} | {' | '.join(cells)} | {points(auto.votes.accuracy)} |")
        changes = [ranged(x.rule.brier.mean, x.rule.brier.interval, "+") for x in (auto, *others)]
        cells = [f"{figure(before.accuracy)}, {figure(after.accuracy)}", figure(before.brier), *changes, auto.finding]
        rules.append(f"| {path.stem} | {' | '.join(cells)} |")
    print(*votes, "", *rules, sep="\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
