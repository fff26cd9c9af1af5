"""How often the reply reader agrees with the recorded choice: python benchmarks/reader.py DATA

The reader was developed on the half of the replies whose id has an even CRC-32; the other half is held out.
"""

import json
import sys
import zlib
from pathlib import Path

from council.protocols import Question
from council.protocols.parsing.replies import read_moves


def choice(row: dict) -> str | None:
    attempts = read_moves(row["reply"], Question(question="", candidates=row["candidates"])) or []
    return next((attempt.answer for attempt in attempts if attempt.answer in row["candidates"]), None)


def main(data: Path) -> None:
    paths = [data / "replies" / name for name in ("awkward.jsonl", "medagents.jsonl")]
    rows = [json.loads(line) for path in paths for line in path.read_text().splitlines()]
    halves = [[row for row in rows if zlib.crc32(row["id"].encode()) % 2 == half] for half in (0, 1)]
    for name, part in [("development", halves[0]), ("held out", halves[1]), ("all", rows)]:
        pairs = [(choice(row), row["answer"]) for row in part if row["answer"] is not None]
        agree = sum(read == recorded for read, recorded in pairs) / len(pairs)
        differ = sum(read not in (recorded, None) for read, recorded in pairs) / len(pairs)
        print(f"{name:12} {len(pairs)} replies: agrees {agree:.1%}, picks another option {differ:.1%}")
    blank = [row for row in rows if row["answer"] is None]
    print(
        f"of {len(blank)} replies with no recorded choice, it reads a choice in {sum(bool(choice(r)) for r in blank)}"
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
