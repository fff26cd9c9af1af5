"""One scripted job for each kind of task and each kind of verdict table, as a release is recorded on them.

The stored samples were made from these rows and replies, so add to them and change none.
"""

import asyncio
import os
import sys
from collections.abc import Callable
from dataclasses import dataclass, field

from mcp import Client, StdioServerParameters

from tests.provider import completion, propose

SEATS = ("a", "b", "c")
LABELLED = range(16)
FEEDBACK = range(100, 104)
AWAITING = 105
PROBES = range(900, 904)
ROWS = range(30)
#: Every seat refuses this row.
REFUSED = 666
#: Each call costs $0.01, so this stops a run after the first call of its fourth row.
BUDGET = 0.095


def errs(seat, number):
    """One seat at most is wrong on a row."""
    return number % 9 == 2 * SEATS.index(seat) + 1


@dataclass(frozen=True)
class Task:
    """`truth` gives a number's right answer, and the wrong one is that of the next number."""

    settings: dict
    truth: Callable
    row: Callable = lambda number: {"question": f"Question number {number}?"}
    say: Callable = lambda answer, request: answer
    seats: tuple = SEATS[:2]

    def config(self, seats=None, **settings):
        each = {"price": {"input": 100, "output": 0}, "concurrency": 1}
        listed = [{"name": seat, "model": f"openai/model-{seat}", **each} for seat in seats or self.seats]
        return {"seats": listed, "protocol": {"rounds": 1}, **self.settings, **settings}

    def vote(self, seat, number):
        return self.truth(number + errs(seat, number))

    def labelled(self, number):
        return self.row(number) | {"gold": self.truth(number)}

    def seat(self, provider):
        def script(seat):
            def reply(request):
                if request.number == REFUSED:
                    return completion("", finish="content_filter")
                return propose(self.say(self.vote(seat, request.number), request))

            return reply

        for seat in SEATS:
            provider.seat(seat, script(seat))


def in_turn(*answers):
    return lambda number: answers[number % len(answers)]


def with_options(number):
    options = {letter: f"Option {number}{letter.lower()}" for letter in "ABC"}
    return {"question": f"Question number {number}?", "candidates": options}


def with_two_texts(number):
    return {"question": f"Question number {number}?", "left": f"[left {number}]", "right": f"[right {number}]"}


def by_position(column, request):
    other = "right" if column == "left" else "left"
    return "A" if request.text.index(f"[{column} ") < request.text.index(f"[{other} ") else "B"


TASKS = {
    "classes": Task({"candidates": ["pass", "fail"]}, in_turn("pass", "fail")),
    "described": Task({"candidates": {"spam": "unwanted mail", "ham": "wanted mail"}}, in_turn("spam", "ham")),
    "options": Task({"protocol": {"name": "layers", "rounds": 1}}, in_turn("A", "B", "C"), with_options),
    "open": Task({}, in_turn("Oslo", "Lima", "Cairo", "Hanoi", "Quito")),
    "scale": Task({"scale": {1: "poor", 2: "fair", 3: "good"}}, in_turn("1", "2", "3")),
    "pair": Task({"pair": ["left", "right"], "ties": True}, in_turn("left", "right"), with_two_texts, by_position),
}
CLASSES = TASKS["classes"]


@dataclass(frozen=True)
class Table:
    """`settings` are the council's for `decide`, and the keywords for `aggregate`. `of` is for `measure`."""

    task: Task
    rows: list
    of: str | None = None
    settings: dict = field(default_factory=dict)
    output: str = "graded.csv"
    #: Its golds are in a sheet from `council sample`.
    has_a_sheet: bool = False
    #: Rows that share a prompt may be put in other folds, which moves their confidences.
    folds_may_change: bool = False


def mostly_labelled(task):
    return [task.labelled(number) if number < 26 else task.row(number) | {"gold": None} for number in ROWS]


def with_ids(rows):
    return [{"id": f"q{number}", **row} for number, row in enumerate(rows)]


def two_systems():
    """Both answer the same 16 queries. Then one row is repeated under another id, and one is refused."""
    rows = [
        {"id": f"q{n % 16}", "system": "old" if n < 16 else "new", "query": f"Query {n % 16}?", "answer": f"number {n}"}
        for n in range(32)
    ]
    refused = {"id": "q17", "system": "new", "query": "Query 17?", "answer": f"number {REFUSED}"}
    return [*rows, rows[2] | {"id": "q16"}, refused]


def votes(*, texts=False, labelled=26):
    rows = [
        (CLASSES.row(number) if texts else {})
        | {"gold": CLASSES.truth(number) if number < labelled else None}
        | {seat: CLASSES.vote(seat, number) for seat in SEATS}
        for number in ROWS
    ]
    return with_ids(rows)


RUBRIC = {"instructions": "Pass what is true.", "template": "Query: {{ query }}\nAnswer: {{ answer }}"}
DECIDED = {
    "systems": Table(
        CLASSES,
        two_systems(),
        "pass",
        {"seats": SEATS, "task": RUBRIC, "costs": {"fail": 2}},
        has_a_sheet=True,
        folds_may_change=True,
    ),
    "no-ids": Table(CLASSES, mostly_labelled(CLASSES), "pass"),
    "scale": Table(TASKS["scale"], with_ids(mostly_labelled(TASKS["scale"]))),
    "pair": Table(TASKS["pair"], with_ids(mostly_labelled(TASKS["pair"])), "left"),
}
AGGREGATED = {
    "votes": Table(CLASSES, votes(), "pass"),
    "costs-and-seats": Table(CLASSES, votes(), "pass", {"costs": {"fail": 5}, "seats": ["a", "b"]}),
    "workbook": Table(CLASSES, votes(texts=True), "pass", output="graded.xlsx", folds_may_change=True),
}
TABLES = DECIDED | AGGREGATED
UNFINISHED = with_ids([CLASSES.row(number) for number in range(8)])


def outline(verdict):
    return {name: getattr(verdict, name) for name in ("answer", "confidence", "score", "calibrated")}


def probe(council, task):
    return [outline(council.deliberate(task.row(number))) for number in PROBES]


def standing(council):
    return council.status().model_dump(include={"calibrated", "fit", "labels", "feedback", "labels_in_use"})


def counts(summary):
    return summary.model_dump(include={"rows", "answers", "calibrated", "failed", "labels"})


def over_mcp(work, config, *flags):
    """What `await work(client)` gives, with a client of `council mcp`."""
    arguments = ["-m", "council", "mcp", str(config), *flags]

    async def connected():
        async with Client(
            StdioServerParameters(command=sys.executable, args=arguments, env=dict(os.environ))
        ) as client:
            return await work(client)

    return asyncio.run(connected())
