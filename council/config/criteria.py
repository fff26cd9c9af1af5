"""The key `criteria` of a council file."""

import re
from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field, ValidationInfo, field_validator

from council.base.cells import column_key
from council.base.errors import InputError
from council.base.settings import nearest
from council.config.section import Section, trimmed
from council.config.stakes import BaseRate, Costs
from council.protocols.criterion import MAX_CRITERIA, Criterion
from council.protocols.labels import Candidates, as_label, match_label
from council.protocols.question import CheckedCandidates, Label
from council.protocols.tasks.scale import clean_scale
from council.protocols.tasks.task import Task

MAX_INSTRUCTIONS = 100_000
# A name is part of the names of files and columns.
_NAME = re.compile(r"\w[^\x00-\x1f/\\:*?\"<>|.=,]{0,59}")


def _as_a_list(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [] if value is None else [value]


def _as_scores(value: Any) -> Any:
    return value if isinstance(value, Mapping) else dict.fromkeys(map(as_label, _as_a_list(value)), 1)


class CriterionConfig(Section):
    """One criterion's settings. Whatever it leaves out is the council's own."""

    instructions: Annotated[str | None, AfterValidator(trimmed)] = Field(None, max_length=MAX_INSTRUCTIONS)
    candidates: CheckedCandidates = None
    scale: Annotated[Candidates | None, BeforeValidator(clean_scale)] = None
    of: Annotated[dict[Label, Annotated[float, Field(ge=0, le=1)]], BeforeValidator(_as_scores)] = Field(
        default_factory=dict
    )
    excluding: Annotated[tuple[Label, ...], BeforeValidator(_as_a_list)] = ()
    weight: float = Field(1, ge=0)
    costs: Costs | None = None
    base_rate: BaseRate | None = None
    max_error: float | None = Field(None, gt=0, lt=1)

    @classmethod
    def expand(cls, value: Any) -> Any:
        return {"instructions": value} if value is None or isinstance(value, str) else value

    @field_validator("scale")
    @classmethod
    def _instead_of_candidates(cls, scale: Any, info: ValidationInfo) -> Any:
        if scale is not None and info.data.get("candidates"):
            raise ValueError("it takes the place of `candidates`; give only one of them")
        return scale

    def overrides(self) -> dict[str, Any]:
        """The council's keys that it replaces, but for the stakes."""
        own: dict[str, Any] = {}
        if self.candidates or self.scale:
            own = {"candidates": self.candidates, "scale": self.scale, "kind": "scale" if self.scale else None}
            own |= {"pair": None, "ties": False}
        return own | ({"max_error": self.max_error} if self.max_error else {})

    def criterion(self, name: str, task: Task) -> Criterion:
        """The criterion, with its verdicts spelled as the task's candidates are."""

        def label(key: str, written: str) -> str:
            found = match_label(written, task.labels)
            if found is None:
                raise InputError(f"{key}: {written!r:.80} is not a candidate; {nearest(written, task.labels)}")
            return found

        if not task.labels:
            raise InputError("give it `candidates` or a `scale`")
        scores = {label("of", written): value for written, value in self.of.items()}
        excluded = tuple(label("excluding", written) for written in self.excluding)
        if both := scores.keys() & set(excluded):
            raise InputError(f"of: {min(both)!r:.80} is both counted and excluded")
        if len(set(task.labels) - set(excluded)) < 2:
            raise InputError("excluding: it must leave two candidates")
        return Criterion(name=name, instructions=self.instructions, of=scores, excluding=excluded, weight=self.weight)


def _counted(criteria: Any) -> Any:
    if isinstance(criteria, Mapping) and not 1 <= len(criteria) <= MAX_CRITERIA:
        raise ValueError(f"a council has 1 to {MAX_CRITERIA} criteria, not {len(criteria):,}")
    if isinstance(criteria, str | list | tuple):
        raise ValueError("give each criterion a name, as in `criteria: {tone: {instructions: ..., scale: [1, 2, 3]}}`")
    return criteria


def _named_apart(criteria: dict[str, CriterionConfig]) -> dict[str, CriterionConfig]:
    first: dict[str, str] = {}
    for name in criteria:
        if not _NAME.fullmatch(name):
            raise ValueError(
                f"{name!r:.80} can't name files and columns; use up to 60 letters, digits, spaces, `_` and `-`"
            )
        if first.setdefault(column_key(name), name) != name:
            raise ValueError(f"{first[column_key(name)]!r} and {name!r} would have the same columns; rename one")
    if not any(criterion.weight for criterion in criteria.values()):
        raise ValueError("every `weight` is 0")
    return criteria


Criteria = Annotated[dict[Label, CriterionConfig], BeforeValidator(_counted), AfterValidator(_named_apart)]
