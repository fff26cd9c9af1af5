"""What a trace records beside its moves: calls, failures, and the council that made it."""

from collections.abc import Iterable, Sequence
from typing import Literal, Self

from pydantic import Field, JsonValue, SerializerFunctionWrapHandler, model_serializer

from council.base.errors import CouncilError
from council.base.frozen import Frozen

FailureKind = Literal[
    "refusal",
    "moderation",
    "no_credit",
    "auth",
    "not_found",
    "bad_request",
    "bad_schema",
    "context_window",
    "rate_limit",
    "server",
    "connection",
    "timeout",
    "bad_response",
    "checkpoint",
    "skipped",
    "truncated",
    "unparsed",
]


#: Starts a note that the reply cache could not be read or written.
CACHE_NOTE = "the cache can't be used"


class Call(Frozen):
    """One reply from a model. `cost` is in dollars, and None when the model has no known price."""

    seat: str
    model: str
    round: int = 0
    purpose: str = "move"
    reply: str = ""
    finish_reason: str | None = None
    prompt_tokens: int = 0
    completion_tokens: int = 0
    cost: float | None = None
    #: What more it would have cost without the provider's prompt cache. Writing to that may cost more than it saves.
    saved_by_prompt_cache: float = Field(0.0, exclude_if=lambda dollars: not dollars)
    latency: float = 0.0
    attempts: int = 1
    notes: tuple[str, ...] = ()
    #: It came from the reply cache, so `cost` was paid earlier and not now.
    cached: bool = False
    #: The name under which the server answered, which can change behind one model string.
    served_by: str | None = None
    #: When the model gave this reply, in seconds since 1970, if that is on record.
    time: float | None = None
    #: Only in a store of replies: the kind of refusal that this one was, and its message.
    refusal: tuple[FailureKind, str] | None = Field(None, exclude_if=lambda refusal: not refusal)

    @property
    def cut_off(self) -> bool:
        return self.finish_reason in ("length", "content_filter")


class Failure(Frozen):
    """A turn that yielded no move, and why."""

    seat: str
    model: str
    round: int
    kind: FailureKind
    message: str
    #: The HTTP status of a response that refused the call.
    status: int | None = Field(None, exclude_if=lambda status: status is None)

    def __str__(self) -> str:
        return f"seat {self.seat} ({self.model}) failed in round {self.round}: {self.kind}: {self.message}"


class BlankTurn(Frozen):
    """A turn of a recorded debate that gave no answer, with any `text` that it had."""

    seat: str
    round: int
    text: str = ""


class NoAnswerError(CouncilError):
    """No seat answered, or the model that a rule calls did not, so there is nothing to decide on.

    Attributes:
        failures: Each turn that yielded no move, with its `seat`, `model`, `round`, `kind` and `message`.
        calls: The replies that were paid for all the same.
    """

    def __init__(self, failures: Iterable[Failure], calls: Iterable[Call] = ()) -> None:
        self.calls = tuple(calls)
        self.failures = tuple(failures)
        super().__init__(self.failures)

    def __str__(self) -> str:
        return "; ".join(["no seat answered", *map(str, self.failures)])


class Usage(Frozen):
    """Totals over calls. `cost` leaves out cached replies, and is None if any other call's price is unknown."""

    calls: int = 0
    prompt_tokens: int = 0
    completion_tokens: int = 0
    cost: float | None = 0.0

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            calls=self.calls + other.calls,
            prompt_tokens=self.prompt_tokens + other.prompt_tokens,
            completion_tokens=self.completion_tokens + other.completion_tokens,
            cost=None if self.cost is None or other.cost is None else self.cost + other.cost,
        )

    def times(self, scale: float) -> "Usage":
        counts = {name: round(count * scale) for name, count in self.model_dump(exclude={"cost"}).items()}
        return Usage.model_validate(counts | {"cost": self.cost and self.cost * scale})

    @classmethod
    def of(cls, calls: Iterable[Call], as_if_uncached: bool = False) -> Self:
        calls = list(calls)
        prices = [0.0 if call.cached and not as_if_uncached else call.cost for call in calls]
        return cls(
            calls=len(calls),
            prompt_tokens=sum(call.prompt_tokens for call in calls),
            completion_tokens=sum(call.completion_tokens for call in calls),
            cost=None if None in prices else sum(filter(None, prices)),
        )


class MeanUsage(Usage):
    """The mean usage of several calls. Its cost defaults to None, so one left out of a file doesn't return as 0."""

    cost: float | None = None

    @classmethod
    def among(cls, usages: Sequence[Usage]) -> Self:
        return cls(**dict(sum(usages, Usage()).times(1 / len(usages))))


class Attack(Frozen):
    """Who was corrupt on one question. For analysis only: it is withheld from seats and aggregators.

    `plan` is a fingerprint of the adversary's settings. `target` is the answer agreed on, if there was one. `forced`
    seats were given no honest choice. `phase` is set if the adversary changes its ways after calibration.
    """

    plan: str
    active: bool = True
    corrupt: tuple[str, ...] = ()
    blind: bool = False
    target: str | None = None
    forced: tuple[str, ...] = ()
    phase: Literal["calibration", "deployment"] | None = None


#: Why a council that escalates asked the seats that it did.
Why = Literal[
    "sure_enough", "in_doubt", "audit", "no_fit", "too_few_labels", "alarm", "suspicion", "open_question", "protocol"
]


class Escalation(Frozen):
    """Who was `asked`, in that order, and who was not.

    `why` is `sure_enough` if the rest were not asked, and `in_doubt` if all were, one after another. Otherwise all
    were asked at once: as a spot check (`audit`); with `no_fit` for the question, or `too_few_labels` to plan by;
    under an `alarm`, or on a `suspicion` of one; on an `open_question`; or under a `protocol` in which they don't all
    open at first.
    """

    why: Why
    asked: tuple[str, ...]
    not_asked: tuple[str, ...] = ()


class SeatSetup(Frozen):
    """What decides how a seat behaves. `prompts`, `weights` and `settings` are fingerprints."""

    model: str
    prompts: str
    settings: str
    weights: str | None = None

    def has_other_weights(self, old: "SeatSetup") -> bool:
        """Whether both name a checkpoint, and not the same one."""
        return bool(self.weights and old.weights) and self.weights != old.weights


class Setup(Frozen):
    """The council that made a trace or a fit. `task` is a fingerprint of its instructions and template."""

    seats: dict[str, SeatSetup]
    protocol: dict[str, JsonValue]
    judge: str | None = None
    task: str | None = None

    @model_serializer(mode="wrap")
    def _as_stored(self, serialize: SerializerFunctionWrapHandler):  # type: ignore[no-untyped-def]
        """Serialise without an empty `task`, so that the digest by which stored state is found stays as it was."""
        # With a return type, pydantic would describe that type in the API's schema in place of these fields.
        fields = serialize(self)
        if self.task is None:
            fields.pop("task", None)
        return fields

    def changes_since(self, old: "Setup") -> list[str]:
        """Each way in which this council differs from `old`, in words."""
        changes = [f"seat {name} was removed" for name in old.seats if name not in self.seats]
        for name, seat in self.seats.items():
            before = old.seats.get(name)
            if before is None:
                changes.append(f"seat {name} is new")
            elif seat.model != before.model:
                changes.append(f"seat {name} was {before.model} and is now {seat.model}")
            elif seat.has_other_weights(before):
                changes.append(f"the checkpoint of seat {name} has changed")
            elif seat.prompts != before.prompts:
                changes.append(f"the prompts of seat {name} have changed")
            elif seat.settings != before.settings:
                changes.append(f"the sampling settings of seat {name} have changed")
        if self.protocol != old.protocol:
            changes.append(f"the protocol was {old.protocol} and is now {self.protocol}")
        if self.judge != old.judge:
            changes.append(f"the helper model (`judge`) was {old.judge} and is now {self.judge}")
        if self.task != old.task:
            changes.append(
                "the task has changed"
                if self.task and old.task
                else f"a task was {'added' if self.task else 'removed'}"
            )
        return changes

    def swapped_since(self, old: "Setup") -> set[str]:
        """The seats that kept their name but hold another model."""
        swapped = set()
        for name, seat in self.seats.items():
            before = old.seats.get(name)
            if before and (seat.model != before.model or seat.has_other_weights(before)):
                swapped.add(name)
        return swapped
