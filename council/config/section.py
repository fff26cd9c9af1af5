"""A block of settings that refuses unknown keys by name."""

from collections.abc import Mapping
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError, field_validator, model_validator

from council.base.errors import InputError, explain
from council.base.settings import nearest
from council.protocols.text import encodable

_WORDS_FOR_A_TASK = ("rubric", "instructions", "template")


class UnknownKey(ValueError):
    """A key that its section doesn't have, with a hint at what was meant."""

    def __init__(self, key: str, valid: list[str]) -> None:
        is_about_the_task = key.casefold() in _WORDS_FOR_A_TASK and "task" in valid
        hint = "`task` takes `instructions` and a `template`" if is_about_the_task else nearest(key, valid)
        super().__init__(f"unknown key {key!r}; {hint}")
        self.key = key


class Section(BaseModel):
    """Base class of a block of settings: immutable, and with no unknown keys."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, hide_input_in_errors=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, value: Any) -> Any:
        value = cls.expand(value)
        if not isinstance(value, dict):
            return value
        for key in value:
            if key not in cls.model_fields:
                raise UnknownKey(str(key), list(cls.model_fields))
        return value

    @field_validator("*")
    @classmethod
    def _encodable(cls, value: Any) -> Any:
        return encodable(value)

    @classmethod
    def expand(cls, value: Any) -> Any:
        """Turn a short form into the full mapping."""
        return value


def trimmed(text: str | None) -> str | None:
    """The text with plain line breaks, so that those of an editor or a style of YAML don't make it another task."""
    return "\n".join((text or "").strip().splitlines()) or None


S = TypeVar("S", bound=Section)


def validated(section: type[S], settings: Mapping[str, Any]) -> S:
    try:
        return section.model_validate(dict(settings))
    except ValidationError as error:
        raise InputError(explain(error)) from None
