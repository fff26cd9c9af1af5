"""Every key of a council file."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence, Sized
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypedDict
from typing import Protocol as Structural
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    JsonValue,
    PrivateAttr,
    ValidationInfo,
    field_validator,
    model_validator,
)

from council.aggregators.registry import DEFAULT
from council.config.adversary import AdversaryConfig
from council.config.criteria import MAX_INSTRUCTIONS, Criteria
from council.config.section import Section, trimmed
from council.config.stakes import BaseRate, Costs, Stakes
from council.prompts.row_template import RowTemplate, refuse_columns_in
from council.protocols.criterion import Criterion
from council.protocols.labels import Candidates, label_key
from council.protocols.protocol import Protocol
from council.protocols.question import CheckedCandidates, Label
from council.protocols.tasks.pair import TIE, is_a_tie, is_swapped
from council.protocols.tasks.scale import clean_scale
from council.protocols.tasks.task import Task, kind_named
from council.protocols.text import encodable

LOCAL = "local/"
MAX_SEATS = 100
#: Seconds. OpenAI and Google both say that a call at the tier `flex` may take a quarter of an hour.
FLEX_TIMEOUT = 900


def _beside_config(path: Path, info: ValidationInfo) -> Path:
    folder: Path = (info.context or {}).get("folder", Path.cwd())
    encodable(str(path))
    return folder / path.expanduser()


RelativePath = Annotated[Path, AfterValidator(_beside_config)]


class Price(Section):
    """A model's price, in dollars for a million tokens, at the seat's own `service_tier`."""

    input: float = Field(ge=0)
    output: float = Field(ge=0)
    cached_input: float | None = Field(None, ge=0)


class AccountConfig(Section):
    """Limits that several seats share."""

    concurrency: int | None = Field(None, ge=1)
    rpm: int | None = Field(None, ge=1)
    tpm: int | None = Field(None, ge=1)


class SeatConfig(Section):
    """One seat's settings: its model, endpoint, limits and sampling."""

    model: str = Field(min_length=1)
    name: Label = Field("", max_length=200)
    api_base: str | None = None
    api_key_env: str | None = None
    api_version: Label | None = None
    service_tier: Literal["flex", "priority"] | None = None
    timeout: float = Field(120, gt=0)
    retries: int = Field(3, ge=0, le=20)
    concurrency: int = Field(16, ge=1, le=4096)
    rpm: int | None = Field(None, ge=1)
    tpm: int | None = Field(None, ge=1)
    account: str | None = None
    temperature: float | None = Field(None, ge=0, le=2)
    max_tokens: int | None = Field(None, ge=1)
    context_window: int | None = Field(None, ge=64)
    reasoning_effort: str | None = None
    extra_body: dict[str, JsonValue] | None = None
    structured: bool = True
    vision: bool | None = None
    mode: Literal["auto", "score", "write"] = "auto"
    price: Price | None = None
    prompts: dict[str, RelativePath] = Field(default_factory=dict)

    @classmethod
    def expand(cls, value: Any) -> Any:
        if isinstance(value, dict) and value.get("service_tier") == "flex":
            return {"timeout": FLEX_TIMEOUT} | value
        return {"model": value} if isinstance(value, str) else value

    @field_validator("api_key_env")
    @classmethod
    def _is_a_name(cls, value: str | None) -> str | None:
        if value is not None and not value.isidentifier():
            raise ValueError("give the name of an environment variable, not the key itself")
        return value

    @field_validator("api_base")
    @classmethod
    def _is_a_url(cls, value: str | None) -> str | None:
        if value is not None and (urlsplit(value).scheme not in ("http", "https") or not urlsplit(value).hostname):
            raise ValueError("give a URL that starts with http:// or https://")
        return value

    @model_validator(mode="after")
    def _suits_where_it_runs(self) -> Self:
        if self.service_tier and self.is_local:
            raise ValueError("a local/ model has no `service_tier`")
        if self.mode == "score" and not self.is_local:
            raise ValueError("`mode: score` needs a local/ model")
        return self

    @property
    def declines_temperature(self) -> bool:
        """Whether `temperature: null` was written, so none is sent. Leaving the key out means the protocol's."""
        return self.temperature is None and "temperature" in self.model_fields_set

    @property
    def is_local(self) -> bool:
        return self.model.startswith(LOCAL)


class Choice(BaseModel):
    """A protocol or an aggregator: a name, and the settings beside it."""

    model_config = ConfigDict(frozen=True, extra="allow")
    name: str

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, value: Any) -> Any:
        return encodable({"name": value} if isinstance(value, str) else value)

    @property
    def settings(self) -> dict[str, Any]:
        return dict(self.model_extra or {})


class ProtocolChoice(Choice):
    """A protocol's name, `prakken` by default, and its settings."""

    name: str = "prakken"


class TaskConfig(Section):
    """The user's own job: `instructions` that the seats obey, and a `template` that words each row for them."""

    instructions: str | None = Field(None, max_length=MAX_INSTRUCTIONS)
    template: str | None = None

    @classmethod
    def expand(cls, value: Any) -> Any:
        return {"instructions": value} if isinstance(value, str) else value

    @field_validator("instructions", "template")
    @classmethod
    def _trimmed(cls, text: str | None) -> str | None:
        return trimmed(text)

    @field_validator("template")
    @classmethod
    def _compiles(cls, source: str | None) -> str | None:
        if source is not None:
            RowTemplate(source)
        return source

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if self.instructions is None and self.template is None:
            raise ValueError("give `instructions`, a `template`, or both")
        return self


def _require_seat_count(seats: Sized) -> None:
    if not 1 <= len(seats) <= MAX_SEATS:
        raise ValueError(f"a council has 1 to {MAX_SEATS} seats, not {len(seats)}")


class CouncilConfig(Section):
    """The validated contents of a council file."""

    seats: tuple[SeatConfig, ...]
    protocol: ProtocolChoice = ProtocolChoice()
    aggregator: Choice = Choice(name=DEFAULT)
    task: TaskConfig | None = None
    criteria: Criteria | None = None
    candidates: CheckedCandidates = None
    scale: Annotated[Candidates | None, BeforeValidator(clean_scale)] = None
    pair: tuple[Label, ...] | None = None
    ties: bool = False
    kind: str | None = Field(None, validate_default=True)
    costs: Costs | None = None
    base_rate: BaseRate | None = None
    calibration: RelativePath | None = None
    judge: SeatConfig | None = None
    prompts: dict[str, RelativePath] = Field(default_factory=dict)
    accounts: dict[str, AccountConfig] = Field(default_factory=dict)
    cache: RelativePath | None = None
    max_error: float | None = Field(None, gt=0, lt=1)
    adversary: AdversaryConfig | None = None
    seed: int = 0
    _criterion: Criterion | None = PrivateAttr(None)

    @field_validator("seats", mode="before")
    @classmethod
    def _counted_first(cls, seats: Any) -> Any:
        if isinstance(seats, Sized) and not isinstance(seats, str):
            _require_seat_count(seats)
        return seats

    @field_validator("seats")
    @classmethod
    def _named_apart(cls, seats: tuple[SeatConfig, ...]) -> tuple[SeatConfig, ...]:
        _require_seat_count(seats)
        taken = Counter(seat.name for seat in seats if seat.name)
        if twice := [name for name, times in taken.items() if times > 1]:
            raise ValueError(f"two seats are named {twice[0]!r}")
        named = []
        for seat in seats:
            name = seat.name
            if not name:
                stem = seat.model.rstrip("/").rsplit("/", 1)[-1]
                name = next(x for x in (stem, *(f"{stem}-{n}" for n in range(2, MAX_SEATS + 2))) if x not in taken)
                taken[name] += 1
            named.append(seat.model_copy(update={"name": name}))
        return tuple(named)

    @field_validator("scale", "pair")
    @classmethod
    def _instead_of_candidates(cls, value: Any, info: ValidationInfo) -> Any:
        if value is not None and (other := next((x for x in ("candidates", "scale") if info.data.get(x)), None)):
            raise ValueError(f"it takes the place of `{other}`; give only one of them")
        return value

    @field_validator("pair")
    @classmethod
    def _two_columns(cls, pair: tuple[str, ...] | None, info: ValidationInfo) -> tuple[str, ...] | None:
        if pair is None:
            return None
        if len(pair) != 2 or len({label_key(column) for column in pair if column and not is_a_tie(column)}) != 2:
            raise ValueError(f"name two different columns, not {list(pair)!r:.200}; `ties: true` allows a tie")
        if taken := [seat.name for seat in info.data.get("seats", ()) if is_swapped(seat.name)]:
            raise ValueError(f"every seat sees both orders, so none may be named {taken[0]!r}")
        return pair

    @field_validator("ties")
    @classmethod
    def _of_a_pair(cls, ties: bool, info: ValidationInfo) -> bool:
        if ties and not info.data.get("pair"):
            raise ValueError("it needs a `pair`; otherwise list `tie` among the candidates")
        return ties

    @field_validator("kind")
    @classmethod
    def _agrees_with_the_keys(cls, kind: str | None, info: ValidationInfo) -> str | None:
        implied = next((key for key in ("scale", "pair") if info.data.get(key)), None)
        if kind is None or kind == implied:
            return implied
        if implied:
            raise ValueError(f"`{implied}` says the kind already; leave `kind` out")
        if kind in ("scale", "pair"):
            raise ValueError(f"give the key `{kind}` in its place")
        if kind_named(kind).is_open and info.data.get("candidates"):
            raise ValueError("open answers have no `candidates`; give only one of the two")
        return kind

    @model_validator(mode="after")
    def _instructions_show_no_column(self) -> Self:
        in_template = RowTemplate(self.task.template).variables if self.task and self.task.template else []
        for section in (self.task, *(self.criteria or {}).values()):
            if section and section.instructions:
                refuse_columns_in(section.instructions, [*in_template, *(self.pair or ())])
        return self

    @property
    def labels(self) -> tuple[str, ...]:
        """The labels of every question that brings none: the candidates, the levels or the pair."""
        if self.pair:
            return (*self.pair, TIE) if self.ties else self.pair
        return tuple(self.scale or self.candidates or ())

    @property
    def stakes(self) -> Stakes:
        return Stakes(costs=self.costs, base_rate=self.base_rate)

    def of_criterion(self, name: str) -> Self:
        """The settings of the council that judges one criterion. Its fit has the criterion's name in its own."""
        own = (self.criteria or {})[name]
        update = own.overrides() | {"criteria": None}
        if fit := self.calibration:
            update["calibration"] = fit.with_name(
                f"{fit.name.removesuffix('.json').removesuffix('.fit')}.{name}.fit.json"
            )
        config = self.model_copy(update=update)
        config._criterion = own.criterion(name, declared_task(config))
        # The council's stakes may name the candidates of only some criteria.
        inherited = self.stakes.among(config.labels)
        return config.model_copy(update={key: getattr(own, key) or value for key, value in inherited})

    def seat_like(self, seat: SeatConfig, name: str) -> SeatConfig:
        """A helper model's settings: those of the seat that it names, else its own."""
        return next((other for other in self.seats if other.name == seat.model), seat.model_copy(update={"name": name}))


def declared_task(config: CouncilConfig) -> Task:
    """The task that a council's settings declare. Its own candidates are classes, unless it names another kind."""
    kind = kind_named(config.kind or ("classes" if config.candidates else "open"))
    wording = config.task.model_dump() if config.task else {}
    return kind(config.scale or config.candidates or config.labels or None, criterion=config._criterion, **wording)


Named = str | Mapping[str, Any]


class Rule(Structural):
    """The least that a user's rule has."""

    def posteriors(self, traces: Any, /) -> Any: ...


class CouncilSettings(TypedDict, total=False):
    """The keys of a council file, as keyword arguments."""

    seats: Sequence[Named]
    protocol: Named | Protocol | None
    aggregator: Named | Rule | None
    task: str | Mapping[str, str] | None
    criteria: Mapping[str, Named] | None
    candidates: Sequence[object] | Mapping[str, str] | None
    scale: Sequence[object] | Mapping[Any, str] | None
    pair: Sequence[str] | None
    ties: bool | None
    kind: str | None
    costs: Mapping[Any, float] | None
    base_rate: Mapping[Any, float] | None
    calibration: str | os.PathLike[str] | None
    judge: Named | None
    prompts: Mapping[str, str | os.PathLike[str]] | None
    accounts: Mapping[str, Mapping[str, int]] | None
    cache: str | os.PathLike[str] | None
    max_error: float | None
    adversary: Mapping[str, Any] | None
    seed: int | None
