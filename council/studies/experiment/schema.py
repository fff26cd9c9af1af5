"""The keys of an experiment file."""

from typing import Annotated, Any, Self

from pydantic import Field, JsonValue, field_validator, model_validator

from council.base.flags import listed
from council.config.adversary import AdversaryConfig
from council.config.schema import ProtocolChoice, RelativePath
from council.config.section import Section
from council.protocols.question import Label
from council.studies.arms import FREE_ARMS
from council.studies.splits import MAX_DRAWS

MAX_SEEDS = 100
MAX_RULES = 40

Name = Annotated[Label, Field(min_length=1, max_length=60)]


class QuestionsConfig(Section):
    """A set of questions: a `file`, or a benchmark by name, whose `file` is then the folder of one's own copy."""

    file: RelativePath | None = None
    dataset: str | None = None
    size: int | None = Field(None, ge=1)
    columns: dict[str, str | list[str]] | None = None

    @classmethod
    def expand(cls, value: Any) -> Any:
        return {"file": value} if isinstance(value, str) else value

    @model_validator(mode="after")
    def _has_a_source(self) -> Self:
        if not (self.file or self.dataset):
            raise ValueError("give a `file` or a `dataset`")
        if self.dataset and self.columns:
            raise ValueError("`columns` is for a `file`, and a `dataset` has its own")
        return self


class BaselineConfig(Section):
    """The cell that each is set against. What it leaves out is the cell's own."""

    rule: str | None = None
    protocol: Name | None = None
    adversary: Name | None = None


class ExperimentConfig(Section):
    """The validated contents of an experiment file. Without `protocols` or `adversaries`, the council's own serve."""

    council: RelativePath
    questions: dict[Name, QuestionsConfig] = Field(min_length=1)
    protocols: dict[Name, ProtocolChoice] | None = Field(None, min_length=1)
    adversaries: dict[Name, AdversaryConfig | None] | None = Field(None, min_length=1)
    rules: tuple[str | dict[str, JsonValue], ...] = Field(FREE_ARMS, min_length=1, max_length=MAX_RULES)
    labels: int | None = Field(None, ge=1)
    seeds: int = Field(1, ge=1, le=MAX_SEEDS)
    draws: int = Field(10, ge=1, le=MAX_DRAWS)
    baseline: BaselineConfig | None = None

    @field_validator("rules", mode="before")
    @classmethod
    def _as_a_flag(cls, rules: Any) -> Any:
        return listed(rules)

    @field_validator("baseline", mode="before")
    @classmethod
    def _a_rule_alone(cls, baseline: Any) -> Any:
        return {"rule": baseline} if isinstance(baseline, str) else baseline
