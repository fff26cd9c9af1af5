"""The helper model (`judge`): reads replies that the reader can't, and merges paraphrases. It never answers."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from council.engine.turn import Outcome
from council.models.client import Client
from council.models.request import CallFailed, Request
from council.prompts.loader import Prompts
from council.protocols.parsing.json_text import encodable_text, json_fields
from council.protocols.parsing.replies import MAX_OPEN_ANSWER
from council.protocols.question import Question

ROLES = ("judge_read", "judge_merge")
_LONGEST_REPLY = 8000
# "[1, 3]"
_GROUP = re.compile(r"\[[\d\s,]+\]")
_NUMBER = re.compile(r"\d{1,9}")


class Judge:
    """A helper model that reads unclear replies and groups paraphrases."""

    def __init__(self, client: Client, prompts: Prompts) -> None:
        self.client = client
        self.prompts = prompts

    async def read(self, reply: str, question: Question, round: int, outcome: Outcome) -> str | None:
        """The answer that a reply settles on, if any."""
        messages = self.prompts.ask("judge_read", question, reply=reply[-_LONGEST_REPLY:])
        schema = self.prompts.schemas.reading(question.labels)
        answer = await self._ask(Request(messages, 0, schema, round=round, purpose="read"), outcome)
        if not isinstance(answer, str | int | float):
            return None
        if question.candidates:
            return question.find(answer)
        return encodable_text(answer)[:MAX_OPEN_ANSWER] or None

    async def paraphrases(self, answers: Sequence[str], question: Question, outcome: Outcome) -> list[list[str]]:
        """Groups of answers that mean the same, each answer in one group at most."""
        messages = self.prompts.ask("judge_merge", question, answers=answers)
        groups = await self._ask(Request(messages, 0, self.prompts.schemas.grouping(), purpose="merge"), outcome)
        if isinstance(groups, str):
            groups = [list(map(int, _NUMBER.findall(group))) for group in _GROUP.findall(groups)]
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

    async def _ask(self, request: Request, outcome: Outcome) -> Any:
        request = replace(request, insists_on_temperature=self.prompts.is_first_version)
        try:
            call = await self.client.complete(request)
        except CallFailed as failure:
            outcome.record(self.client, request.round, failure, "as the helper model")
            return None
        outcome.calls.append(call)
        if found := json_fields(call.reply, "groups", "answer"):
            return found[0]
        await self.client.forget(request)
        outcome.fail(self.client, request.round, "unparsed", "as the helper model: its reply could not be read")
        return None
