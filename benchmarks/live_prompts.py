"""One version of the prompts on a real model: python benchmarks/live_prompts.py MODEL URL VERSION FOLDER [PART]

PART is `openings` (one seat answers each question once) or `debates` (three seats, two rounds); by default both.
The traces are left in FOLDER to be read, with a cache from which a second run is free.
"""

import sys
from pathlib import Path

from council import Council, NoAnswerError, Question, Trace, read_questions, write_traces
from council.models.loop import wait_for

QUESTIONS = list(read_questions(Path(__file__).with_suffix(".jsonl")))
DEBATED = ("train", "weekday", "heights")


def play(council: Council, questions: list[Question], version: int) -> list[Trace]:
    async def one(question: Question) -> Trace:
        game = await council._factory.game(question, 0, version)
        return await game.play()

    traces = []
    for question in questions:
        try:
            traces.append(wait_for(one(question)))
        except NoAnswerError as error:
            print(f"{question.id}: {error}")
    return traces


def last_answer(trace: Trace, seat: str) -> str | None:
    endorsing = [move for move in trace.moves if move.seat == seat and move.force in ("propose", "concede")]
    return trace.answer_of(endorsing[-1]) if endorsing else None


def summary(traces: list[Trace], questions: int, seats: int, rounds: int) -> str:
    right = 0
    for trace in traces:
        # On an open question that nobody got right, the gold is "none of these".
        right += sum(last_answer(trace, seat) == trace.gold != "none of these" for seat in trace.seats)
    calls = [call for trace in traces for call in trace.calls]
    asked_again = sum(call.purpose == "repair" for call in calls)
    cut_off = sum(failure.kind == "truncated" for trace in traces for failure in trace.failures)
    read_at_once = sum(call.purpose == "move" for call in calls) - asked_again - cut_off
    illegal = sum(len(trace.rejected) for trace in traces)
    moves = illegal + sum(len(trace.moves) for trace in traces)
    tokens = sum(call.completion_tokens for call in calls) / len(calls)
    return (
        f"last answers right {right} of {questions * seats}, "
        f"replies read at once {read_at_once} of {questions * seats * rounds}, "
        f"illegal moves {illegal} of {moves}, {tokens:.0f} tokens a reply"
    )


def main(model: str, url: str, version: str, folder: str, only: str | None = None) -> None:
    seat = {"model": model, "api_base": url, "timeout": 1800, "max_tokens": 700, "concurrency": 1, "account": "server"}
    debated = [question for question in QUESTIONS if question.id in DEBATED]
    for part, questions, names, rounds in [("openings", QUESTIONS, "a", 1), ("debates", debated, "abc", 2)]:
        if only not in (None, part):
            continue
        council = Council(
            seats=[seat | {"name": name} for name in names],
            protocol={"rounds": rounds},
            accounts={"server": {"concurrency": 1}},
            cache=Path(folder) / "cache.sqlite",
        )
        traces = play(council, questions, int(version))
        write_traces(Path(folder) / f"{part}.v{version}.jsonl", traces)
        print(f"version {version}, {part}: {summary(traces, len(questions), len(names), rounds)}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
