"""The fit: what calibration learned, from which council, on which examples."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from council.base.frozen import Frozen, digest
from council.base.notices import Notice, of_criteria
from council.display.result import Record, Result, fields_of
from council.files.documents import of_known_format, read_document
from council.files.text import replacing
from council.protocols.records import MeanUsage, Setup
from council.protocols.tasks.task import StoredTask
from council.protocols.trace import Trace

FIT_FORMAT = 2


class Fit(Result, Frozen):
    """What calibration learned, and from what.

    Attributes:
        id: A fingerprint of the traces that it was fitted on.
        aggregator: The name of the rule that was fitted, and `settings` its settings.
        created: When it was made, in seconds since 1970. Format 1 didn't record it.
        origin: Where its labelled answers came from, in words.
        openings_only: Whether they were recorded votes. The council then plays only each seat's opening.
        replies_since: When the seats were last asked afresh. No stored reply from before then is used again.
        answered: When the oldest of its answers was given.
        setup: The seats and the protocol that played the examples.
        tasks: The `kind` and `candidates` of each task that it holds for. An older fit's follow from its examples.
        prompt_version: The version of the built-in prompts that they played under. The council goes on using it.
        served_by: For each seat, the names under which its server answered.
        openings: What each seat's opening took on average, in tokens and dollars.
        question_tokens: The mean size of its questions, by which a dry run scales those openings to others.
        notices: What went wrong in calibration. `warnings` is their text.
        state: What the rule learned, in the shape of `state_version`.
        examples: The labelled traces, kept so that another rule can be fitted without a model call.
        criteria: Each criterion's own `Fit`, if the council has criteria. This one is then only their holder.
    """

    __view__ = "council.calibration.status_view:fit_view"

    format: Literal[1, 2] = 2
    id: str = ""
    created: float = 0.0
    origin: str = "the council's own games"
    openings_only: bool = False
    replies_since: float = 0.0
    answered: float = 0.0
    aggregator: str
    settings: dict[str, Any] | None = None
    setup: Setup | None = None
    tasks: tuple[StoredTask, ...] = Field((), repr=False)
    # The defaults of the two versions are those of format 1, which recorded neither.
    prompt_version: int = Field(1, ge=1)
    served_by: dict[str, tuple[str, ...]] = Field(default_factory=dict)
    openings: dict[str, MeanUsage] = Field(default_factory=dict, repr=False)
    question_tokens: float | None = Field(None, repr=False)
    notices: tuple[Notice, ...] = Field((), repr=False)
    warnings: tuple[str, ...] = ()
    state_version: int = Field(1, ge=1)
    state: dict[str, Any] | None = Field(None, repr=False)
    examples: tuple[Trace, ...] = Field(repr=False)
    criteria: dict[str, "Fit"] = Field(default_factory=dict, repr=False, exclude_if=lambda criteria: not criteria)

    @model_validator(mode="after")
    def _fill_in(self) -> Self:
        # Frozen for users; this is part of construction.
        fields: dict[str, Any] = self.__dict__
        fields["notices"] = self.notices or tuple(Notice(code="other", message=text) for text in self.warnings)
        fields["warnings"] = tuple(notice.message for notice in self.notices)
        return self

    def _records(self) -> Iterable[Record]:
        """A row for each seat if `calibrate` has just made it, and otherwise one for each fit."""
        if status := self._facts.get("status"):
            return list(status._records())
        fits = (self.criteria or {"": self}).items()
        return [
            ({"criterion": name} if name else {})
            | fields_of(own, "id aggregator origin")
            | {"labels": len(own.examples)}
            for name, own in fits
        ]


def fit_of_criteria(criteria: dict[str, Fit], notices: Sequence[Notice] = ()) -> Fit:
    return Fit(
        id=digest({name: fit.id for name, fit in criteria.items()}),
        created=max(fit.created for fit in criteria.values()),
        aggregator=next(iter(criteria.values())).aggregator,
        notices=(*notices, *of_criteria({name: fit.notices for name, fit in criteria.items()})),
        examples=(),
        criteria=criteria,
    )


def read_fit(path: Path) -> Fit:
    return read_document(path, lambda fields: Fit.model_validate(of_known_format(fields, FIT_FORMAT, "fit")))


def write_fit(path: Path, fit: Fit) -> None:
    with replacing(path) as file:
        file.write(fit.model_dump_json(indent=1, exclude_none=True) + "\n")


def beside_fit(fit: Path, ending: str) -> Path:
    """The path of a file that goes with a fit: council.fit.json has council.traces.jsonl beside it."""
    return fit.with_name(f"{fit.name.removesuffix('.json').removesuffix('.fit')}.{ending}")
