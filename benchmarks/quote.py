"""A dry run's quote against the bill, on a loopback replay of recorded answers and their tokens.

python -m benchmarks.quote DATA/costs/medqa.jsonl [--splits 10] [--release CHECKOUT]

Each split calibrates on some questions, quotes `decide` on the rest, and then runs it. Splits take turns at the
standard tier and at flex. The file has no question's text, so each is filler of its recorded length. The recorded
models have no flex tier, so each is billed as a present one that has. A reply crosses the wire once at each tier, and
the server's own bill is checked against the summary. After that it comes from the reply cache, at what it first cost.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path
from statistics import median

from council import Council
from tests.provider import Provider, completion

#: For each recorded model: the one that it is billed as, and that one's dollars for a million tokens in and out.
BILLED_AS = {
    "gpt-4o-mini": ("gpt-5-nano", 0.05, 0.4),
    "gpt-4o": ("gpt-5", 1.25, 10),
    "DeepSeek-V3": ("gpt-5-mini", 0.25, 2),
    "o3-mini": ("o4-mini", 1.1, 4.4),
    "DeepSeek-R1": ("o3", 2, 8),
}
COUNCILS = {"reasoning": ["gpt-4o-mini", "o3-mini", "DeepSeek-R1"], "terse": ["gpt-4o-mini", "DeepSeek-V3", "gpt-4o"]}
CHARACTERS_PER_TOKEN = 4.3
QUOTE = """
import sys, council
print(council.Council.from_yaml(sys.argv[1]).estimate(sys.argv[2], command="decide").total.cost)
"""


class Replay(Provider):
    """Answers as the recorded models did, and keeps its own `bill`."""

    def __init__(self, records):
        super().__init__()
        self.records, self.bill = records, 0.0

    def question(self, number):
        filler = "text " * round(self.records[number]["cost"]["gpt-4o"][0] * CHARACTERS_PER_TOKEN / 5)
        return f"Question number {number}: {filler.strip()}"

    def answer(self, request):
        name, (_, price_in, price_out) = next(x for x in BILLED_AS.items() if x[1][0] == request.model)
        record = self.records[request.number]
        prompt, reply, _ = record["cost"][name]
        prompt += round((len(request.text) - len(self.question(request.number))) / CHARACTERS_PER_TOKEN)
        tier = request.body.get("service_tier", "default")
        with self.lock:
            self.bill += (prompt * price_in + reply * price_out) / 1e6 * (0.5 if tier == "flex" else 1)
        response = completion(json.dumps({"argument": "So.", "answer": record["votes"][name]}))
        usage = {"prompt_tokens": prompt, "completion_tokens": reply, "total_tokens": prompt + reply}
        response.body |= {"model": request.model, "service_tier": tier, "usage": usage}
        return response


def one_split(server, names, split, labels, release, home):
    """Each quote over the bill, by the row of the table that it belongs to."""
    tier = "flex" if split % 2 else None
    rows = [{"id": x["id"], "question": server.question(n), "gold": x["gold"]} for n, x in enumerate(server.records)]
    random.Random(split).shuffle(rows)
    table = home / "table.jsonl"
    table.write_text("".join(json.dumps({"question": row["question"]}) + "\n" for row in rows[labels:]))
    seats = [{"name": name, "model": f"openai/{BILLED_AS[name][0]}", "api_base": server.url} for name in names]
    plain = {"seats": seats, "candidates": list("ABCD"), "protocol": {"rounds": 1}}
    old_quote = None
    if release:
        (home / "old.yaml").write_text(json.dumps(plain))
        command = [sys.executable, "-c", QUOTE, "old.yaml", table]
        old_quote = float(subprocess.check_output(command, cwd=home, env=os.environ | {"PYTHONPATH": release}))
    plain["seats"] = [seat | {"service_tier": tier} for seat in seats]
    bills = {}
    for escalate in (False, True):
        settings = plain | {"aggregator": {"name": "auto", "escalate": escalate}, "cache": home / f"{tier}.sqlite"}
        council = Council(**settings, calibration=home / f"{split}-{escalate}.fit.json")
        council.calibrate(rows[:labels])
        quote = council.estimate(table, command="decide")
        server.bill = 0.0
        summary = council.decide(table).summary
        assert abs(server.bill - summary.usage.cost) <= 0.01 * server.bill
        bill = bills[escalate] = server.bill + summary.saved.reply_cache.cost
        # Without a fit, a council escalates only once the table's own labelled rows are played.
        blind = Council(**settings).estimate(table, command="decide")
        figures = {"fit": quote.total.cost / bill, "held": quote.low <= bill <= quote.high}
        figures |= {"width": (quote.high - quote.low) / 2 / quote.total.cost}
        if escalate:
            figures["saving"] = (summary.saved.escalation.cost or 0) / (bills[False] - bill)
        else:
            figures |= {"no fit": blind.total.cost / bill, "held, no fit": blind.low <= bill <= blind.high}
        yield (escalate, tier or "standard"), figures | ({"release": old_quote / bill} if old_quote else {})


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("file", type=Path)
    parser.add_argument("--splits", type=int, default=10)
    parser.add_argument("--labels", type=int, default=200)
    parser.add_argument("--councils", nargs="+", default=list(COUNCILS))
    parser.add_argument("--release", help="a checkout of an earlier release, which quotes the first two splits")
    given = parser.parse_args()
    records = [json.loads(line) for line in given.file.read_text().splitlines()]
    server = Replay([x for x in records if all(x["votes"].get(name) for name in BILLED_AS)])
    print(f"{len(server.records)} questions. Quote over bill: least, median and most")
    for name in given.councils:
        found = defaultdict(lambda: defaultdict(list))
        with tempfile.TemporaryDirectory() as home:
            for split in range(given.splits):
                release = given.release if split < 2 else None
                for row, figures in one_split(server, COUNCILS[name], split, given.labels, release, Path(home)):
                    print(name, split, row, {key: round(x, 3) for key, x in figures.items()}, file=sys.stderr)
                    for key, figure in figures.items():
                        found[row][key].append(figure)
        for (escalate, tier), figures in sorted(found.items()):
            print(f"{name}, {'escalation' if escalate else 'all seats'}, {tier}")
            for key, x in figures.items():
                said = f"{sum(x)} of {len(x)}" if "held" in key else f"{min(x):.2f} {median(x):.2f} {max(x):.2f}"
                print(f"  {key}: {said}", flush=True)


if __name__ == "__main__":
    main()
