"""What seven criteria cost in input, against one, on a server that bills by the providers' rules for their caches.

python -m benchmarks.prompt_caching
"""

import json
from contextlib import ExitStack

from council import Council
from tests.caching_provider import RULES, CachingProvider, first_candidate, rubric, transcript

CRITERIA = 7


def argued(request: object) -> str:
    """An answer with an argument of 100 tokens, which later rounds show to every seat."""
    return json.dumps(json.loads(first_candidate(request)) | {"argument": "Yes. " * 80})


def billed(model: str, tokens: int, rounds: int, **task: object) -> float:
    """The input of one row, in tokens at the plain price, before three seats that each have a cache of their own."""
    with ExitStack() as stack:
        providers = {name: stack.enter_context(CachingProvider()) for name in "abc"}
        seats = [provider.billed_seat(model, argued, name=name) for name, provider in providers.items()]
        for provider in providers.values():
            stack.callback(provider.shutdown)
        council = Council(seats=seats, protocol={"rounds": rounds}, **task)
        (council.grade if "criteria" in task else council.deliberate)(transcript(tokens))
        return sum(sum(provider.billed) for provider in providers.values())


def main() -> None:
    first = rubric(1)["rule0"]
    print("| Model | Row | Rounds | Against one criterion | Against a council without criteria |")
    print("|---|---|---|---|---|")
    for tokens, rounds in [(5000, 1), (5000, 3), (1500, 1), (20_000, 1)]:
        for model in RULES:
            one, all_ = (billed(model, tokens, rounds, criteria=rubric(count)) for count in (1, CRITERIA))
            plain = billed(model, tokens, rounds, task=first["instructions"], candidates=first["candidates"])
            print(f"| {model} | {tokens:,} | {rounds} | {all_ / one:.2f} | {all_ / plain:.2f} |")


if __name__ == "__main__":
    main()
