"""Every free rule on each recorded panel and debate, as Markdown: python benchmarks/panels.py DATA"""

import sys
from pathlib import Path

from council import compare
from council.base.terminal import figure
from council.studies.arms import FREE_ARMS


def main(data: Path) -> None:
    print("| Data |", " | ".join(FREE_ARMS), "|\n|" + "---|" * (len(FREE_ARMS) + 1))
    for path in [*sorted(data.glob("panels/*.csv")), *sorted(data.glob("debates/*.jsonl"))]:
        cells = (
            " ".join(figure(x, digits=2) for x in (arm.accuracy, arm.brier, arm.ece))
            for arm in compare(path, labels=25).arms
        )
        print(f"| {path.stem} |", " | ".join(cells), "|")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
