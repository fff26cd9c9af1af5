"""How often the reader gives the recorded choice, another, or none: python benchmarks/reader.py FILE...

Each file is JSONL with `candidates`, a `reply` and its `answer`, which is null if the reply makes no choice.
While the reader was written, only the replies whose text has an even CRC-32 were looked at.
"""

import json
import sys
import zlib
from collections import Counter
from pathlib import Path

from council.protocols import Question
from council.protocols.parsing.replies import read_moves


def choice(row: dict) -> str | None:
    question = Question(question="", candidates=row["candidates"])
    answers = [attempt.answer for attempt in read_moves(row["reply"], question) or [] if attempt.answer]
    return next((answer for answer in answers if answer in question.labels or not question.labels), None)


def outcome(row: dict) -> str:
    read = choice(row)
    if read == row["answer"]:
        return "right"
    return "asked again" if read is None else "misread"


def shares(rows: list[dict]) -> str:
    counts = Counter(map(outcome, rows))
    return ", ".join(f"{name} {counts[name]} ({counts[name] / len(rows):.1%})" for name in OUTCOMES)


OUTCOMES = ("right", "asked again", "misread")

if __name__ == "__main__":
    for path in map(Path, sys.argv[1:]):
        rows = [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]
        print(f"{path.name}, {len(rows)} replies: {shares(rows)}")
        print(f"  odd half: {shares([row for row in rows if zlib.crc32(row['reply'].encode()) % 2])}")
