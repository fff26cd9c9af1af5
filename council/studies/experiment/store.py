"""All that an experiment has paid for, in one file that its conditions share."""

import sqlite3

from pydantic import TypeAdapter

from council.aggregators.llm.base import LLMDecision
from council.models.cache import ReplyStore
from council.protocols.records import Call, Failure, Usage

_SCHEMA = """
CREATE TABLE IF NOT EXISTS unusable (key TEXT PRIMARY KEY);
CREATE TABLE IF NOT EXISTS paid (tokens_in INTEGER, tokens_out INTEGER, is_priced INTEGER);
CREATE TABLE IF NOT EXISTS decisions (key TEXT PRIMARY KEY, decision TEXT);
"""

#: What a rule that calls a model decided on one game, with its calls and its failures.
StoredDecision = tuple[LLMDecision, list[Call], list[Failure]]
_DECISION = TypeAdapter(StoredDecision)


class SharedStore(ReplyStore):
    """A journal that is never emptied. It also keeps what the rules that call a model have decided."""

    def put(self, key: str, call: Call) -> None:
        super().put(key, call)
        self._run(
            "INSERT INTO paid VALUES (?, ?, ?)", call.prompt_tokens, call.completion_tokens, call.cost is not None
        )

    def forget(self, key: str) -> None:
        """Only mark the reply. To ask again would cost a call, and give the next condition a second chance."""
        self._run("REPLACE INTO unusable VALUES (?)", key)

    def is_unusable(self, key: str) -> bool:
        return self._run("SELECT 1 FROM unusable WHERE key = ?", key) is not None

    def drop_unusable(self) -> None:
        self._run("DELETE FROM replies WHERE key IN (SELECT key FROM unusable)")
        self._run("DELETE FROM unusable")

    def decision(self, key: str) -> StoredDecision | None:
        row = self._run("SELECT decision FROM decisions WHERE key = ?", key)
        return _DECISION.validate_json(row[0]) if row else None

    def keep_decision(self, key: str, decision: StoredDecision) -> None:
        self._run("REPLACE INTO decisions VALUES (?, ?)", key, _DECISION.dump_json(decision, fallback=str).decode())

    def paid(self, since: Usage | None = None, spent_before: float = 0.0) -> Usage:
        """The replies that were bought, in all or `since` an earlier total. The dollars include billed failures."""
        calls, tokens_in, tokens_out, priced = self._run(
            "SELECT count(*), total(tokens_in), total(tokens_out), total(is_priced) FROM paid WHERE rowid > ?",
            since.calls if since else 0,
        )
        cost = self.spent - spent_before if priced == calls else None
        return Usage(calls=calls, prompt_tokens=tokens_in, completion_tokens=tokens_out, cost=cost)

    def _open(self) -> sqlite3.Connection:
        database = super()._open()
        database.executescript(_SCHEMA)
        return database
