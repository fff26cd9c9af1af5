"""The optional judge: reads replies that the reader can't, and merges paraphrases. It never answers."""

from collections.abc import Sequence
from typing import Any

from council.engine.turn import Outcome
from council.models.client import Client
from council.models.request import CallFailed, Request
from council.prompts.loader import Prompts
from council.protocols.parsing.replies import MAX_OPEN_ANSWER, as_text, json_values
from council.protocols.parsing.schema import answer_schema, strict_object
from council.protocols.question import Question

ROLES = ("judge_read", "judge_merge")
_LONGEST_REPLY = 8000


class Judge:
    def __init__(self, client: Client, prompts: Prompts) -> None:
        self.client = client
        self.prompts = prompts

    async def read(self, reply: str, question: Question, round: int, outcome: Outcome) -> str | None:
        """The answer that a reply settles on, if any."""
        messages = self.prompts.ask("judge_read", question, reply=reply[-_LONGEST_REPLY:])
        schema = strict_object({"answer": {"anyOf": [answer_schema(question.labels), {"type": "null"}]}})
        answer = await self._ask(Request(messages, 0, schema, round=round, purpose="read"), "answer", outcome)
        if not isinstance(answer, str | int | float):
            return None
        if question.candidates:
            return question.find(answer)
        return as_text(answer)[:MAX_OPEN_ANSWER] or None

    async def paraphrases(self, answers: Sequence[str], question: Question, outcome: Outcome) -> list[list[str]]:
        """Groups of answers that mean the same, each answer in one group at most."""
        messages = self.prompts.ask("judge_merge", question, answers=answers)
        schema = strict_object({"groups": {"type": "array", "items": {"type": "array", "items": {"type": "integer"}}}})
        groups = await self._ask(Request(messages, 0, schema, purpose="merge"), "groups", outcome)
        if not isinstance(groups, list):
            return []
        unplaced = dict(enumerate(answers, start=1))
        found = []
        for numbers in groups:
            if not isinstance(numbers, list):
                continue
            group = []
            for number in numbers:
                if type(number) is int and number in unplaced:
                    group.append(unplaced.pop(number))
            found.append(group)
        return found

    async def _ask(self, request: Request, key: str, outcome: Outcome) -> Any:
        try:
            call = await self.client.complete(request)
        except CallFailed as failure:
            outcome.fail(self.client, request.round, failure.kind, f"as the judge: {failure}")
            return None
        outcome.calls.append(call)
        for value in json_values(call.reply):
            if isinstance(value, dict) and key in value:
                return value[key]
        await self.client.forget(request)
        outcome.fail(self.client, request.round, "unparsed", "as the judge: its reply could not be read")
        return None
