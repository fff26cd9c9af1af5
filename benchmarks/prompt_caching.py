"""What seven criteria cost in input, against one, on a server that bills by the providers' rules for their caches.

python -m benchmarks.prompt_caching
"""

from council import Council
from tests.caching_provider import RULES, CachingProvider, rubric, transcript

CRITERIA = 7


def billed(model: str, tokens: int, rounds: int, **task: object) -> float:
    """The input of one row before one seat, in tokens at the plain price."""
    with CachingProvider() as provider:
        council = Council(seats=[provider.billed_seat(model)], protocol={"rounds": rounds}, **task)
        (council.grade if "criteria" in task else council.deliberate)(transcript(tokens))
        provider.shutdown()
        return sum(provider.billed)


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
