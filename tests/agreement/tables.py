"""Random tables of every kind of task, with the votes that scripted seats give on them."""

import random
import re
from dataclasses import dataclass

from tests.provider import error, propose

SEATS = {"a": 0.9, "b": 0.75, "c": 0.3}
PAIR = ["left", "right"]
KINDS = {
    "classes": {"candidates": ["fail", "pass"]},
    "described": {"candidates": {"ham": "wanted mail", "spam": "unwanted mail"}},
    "options": {},
    "open": {},
    "scale": {"scale": ["1", "2", "3"]},
    "pair": {"pair": PAIR},
}


@dataclass
class Study:
    """`rows` are for `decide`. `said` has each seat's answer to each numbered question, or None where it fails."""

    kind: str
    rows: list
    said: dict
    costs: dict | None
    #: How many distinct questions have a gold and an answer.
    labels: int

    @property
    def of(self):
        """A verdict whose rate can be measured."""
        return {"options": "A", "open": "none of these"}.get(self.kind) or labels_of(self.kind, 0)[0]

    def settings(self, provider):
        seats = [provider.seat(seat, self.script(seat), retries=0) for seat in SEATS]
        return {"seats": seats, "protocol": {"rounds": 1}, "costs": self.costs, **KINDS[self.kind]}

    def script(self, seat):
        def reply(request):
            answer = self.said[request.number][seat]
            if answer and self.kind == "pair":
                answer = re.search(rf"Response (.): {answer}", request.text)[1]
            return propose(answer) if answer else error(400)

        return reply

    def votes(self):
        """The same table with a column for each seat, and the keywords that it is read with."""
        rows = [row | self.said[number_of(row)] for row in self.rows]
        if self.kind == "pair":
            rows = [row | {f"{seat}:swapped": row[seat] for seat in SEATS} for row in rows]
        task = {"candidates": PAIR} if self.kind == "pair" else KINDS[self.kind]
        return rows, {"seats": list(SEATS), "costs": self.costs, **task}


def number_of(row):
    return int(re.search(r"number (\d+)", row["question"] + row.get("context", ""))[1])


def labels_of(kind, number):
    if kind == "open":
        return [str(100 * number + shift) for shift in range(3)]
    return ["A", "B", "C"] if kind == "options" else list(*KINDS[kind].values())


def random_study(kind, seed, questions=48):
    """Systems that share prompts, groups, repeats under new ids, a seat that is sometimes silent, and costs."""
    dice = random.Random(f"{kind}/{seed}")
    systems = dice.choice([1, 2, 3])
    has_groups = dice.random() < 0.4
    silence = dice.choice([0.05, 0.3])
    rows, said, labelled = [], {}, set()
    for number in range(questions):
        labels = labels_of(kind, number)
        gold = dice.choice(labels)
        said[number] = {seat: gold if dice.random() < rate else dice.choice(labels) for seat, rate in SEATS.items()}
        if dice.random() < silence:
            said[number]["a"] = None
        if number == 5:
            said[number] = dict.fromkeys(SEATS)
        prompt = number // systems
        row = {"id": f"q{prompt}", "system": f"s{number % systems}", "question": f"Prompt {prompt}?"}
        row |= {"context": f"Case number {number}.", "topic": dice.choice("xyz")}
        row |= {"group": f"g{prompt // 2}"} if has_groups else {}
        row |= {"candidates": {label: f"{label.lower()}{number}" for label in labels}} if kind == "options" else {}
        row |= {name: f"{name} {number}" for name in PAIR} if kind == "pair" else {}
        row["gold"] = gold if dice.random() < 0.7 else None
        rows.append(row)
        if row["gold"] and number != 5:
            labelled.add(number)
    rows += [row | {"id": f"again{copy}", "topic": "z"} for copy, row in enumerate(dice.sample(rows, 6))]
    costs = {labels_of(kind, 0)[0]: 4} if kind != "open" and seed % 2 == 0 else None
    return Study(kind, rows, said, costs, len(labelled))
