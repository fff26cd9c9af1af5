"""The one table of what follows each kind of failure. A test holds the manual's table to it."""

from dataclasses import dataclass
from enum import Enum

from council.protocols.records import FailureKind

#: A call whose provider asks for a longer wait than this many seconds fails instead.
LONGEST_WAIT = 120


class Retry(Enum):
    """How often a failed call is tried again."""

    NEVER = "no"
    ONCE = "once"
    UP_TO_RETRIES = "up to `retries` times"


class Stop(Enum):
    """When a kind of failure ends a run."""

    NEVER = "no"
    IF_IT_LASTS = "after 5 questions in a row"
    #: From a seat that has worked, it is about the question.
    IF_IT_NEVER_WORKED = "after 5 in a row, if the seat has never worked"
    IF_NO_SEAT_ANSWERS = "after 20 in a row that no seat answers"


@dataclass(frozen=True)
class Policy:
    """How one kind of failure is handled."""

    cause: str
    retry: Retry = Retry.NEVER
    #: What is changed before the same turn is asked for again.
    remedy: str = ""
    #: Whether it is a sign that the seat is down, and so may open its breaker.
    counts_against_seat: bool = False
    stops_run: Stop = Stop.NEVER
    #: Whether it is the seat's own response to the question, which asking later would not change.
    is_a_response: bool = False
    #: Whether the question's own text brings it on, so that it says nothing of the questions to come.
    is_about_the_question: bool = False


def _passing(cause: str, retry: Retry = Retry.UP_TO_RETRIES, counts_against_seat: bool = True) -> Policy:
    return Policy(cause, retry, counts_against_seat=counts_against_seat, stops_run=Stop.IF_NO_SEAT_ANSWERS)


POLICIES: dict[FailureKind, Policy] = {
    "refusal": Policy("The model declined", is_a_response=True, is_about_the_question=True),
    "moderation": Policy(
        "The provider's filter blocked the prompt or the reply", is_a_response=True, is_about_the_question=True
    ),
    "no_credit": Policy("The account is empty, or at its spending limit", stops_run=Stop.IF_IT_LASTS),
    "auth": Policy("A bad or missing key", stops_run=Stop.IF_IT_LASTS),
    "not_found": Policy("No such model", stops_run=Stop.IF_IT_LASTS),
    "checkpoint": Policy("A local model can't be loaded or run", stops_run=Stop.IF_IT_LASTS),
    # A provider that says "slow down" is up.
    "rate_limit": _passing("Too many requests or tokens", counts_against_seat=False),
    "server": _passing("Overload, or another fault of the provider"),
    "connection": _passing("No connection"),
    "bad_response": _passing("An empty reply, or a body that is none"),
    # Each timeout has already cost a whole deadline.
    "timeout": _passing("No reply within `timeout`", Retry.ONCE),
    "skipped": Policy("The seat seems to be down, and was not asked", stops_run=Stop.IF_NO_SEAT_ANSWERS),
    "context_window": Policy("The prompt is too long", remedy="with shorter arguments", is_about_the_question=True),
    "bad_schema": Policy("The schema was refused, or not met", remedy="without the schema"),
    "bad_request": Policy(
        "The provider refused the request for another reason",
        remedy="without the setting at fault",
        stops_run=Stop.IF_IT_NEVER_WORKED,
    ),
    "truncated": Policy("The reply was cut off before its answer; raise `max_tokens`"),
    "unparsed": Policy("No move could be read", remedy="once, for a repair", is_a_response=True),
}
