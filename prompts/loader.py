"""Renders the built-in templates, or a user's replacements, in a sandbox."""

import json
from collections.abc import Iterable, Mapping
from functools import cache
from importlib.resources import files
from typing import Any

from jinja2 import StrictUndefined, Template, TemplateSyntaxError
from jinja2.sandbox import ImmutableSandboxedEnvironment

from council.base.errors import InputError
from council.base.frozen import digest
from council.base.settings import nearest
from council.protocols.question import Question

Messages = list[dict[str, str]]
_LINE_SEPARATORS = {code: f"\\u{code:04x}" for code in (0x85, 0x2028, 0x2029)}


def _quoted(text: str) -> str:
    """Mark every line as quotation, so that no line of it can pass for part of the prompt."""
    return "\n".join(f"> {line}" for line in text.splitlines() or [""])


def _as_json(value: object) -> str:
    """One line of JSON. `json` leaves the Unicode line separators alone, and a model may see them as line breaks."""
    text = json.dumps(value, ensure_ascii=False)
    return text if text.isascii() else text.translate(_LINE_SEPARATORS)


_ENVIRONMENT = ImmutableSandboxedEnvironment(undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
_ENVIRONMENT.filters |= {"quoted": _quoted, "json": _as_json, "one_line": lambda text: " ".join(text.split())}


@cache
def built_in() -> dict[str, str]:
    """Each role's template text."""
    found = (file for file in files(__package__).iterdir() if file.name.endswith(".jinja"))
    return {file.name.removesuffix(".jinja"): file.read_text(encoding="utf-8") for file in found}


@cache
def _compiled(source: str) -> Template:
    return _ENVIRONMENT.from_string(source)


class Prompts:
    """The templates of one seat. `overrides` maps a role to the text of its template."""

    def __init__(self, overrides: Mapping[str, str] | None = None) -> None:
        self._sources = built_in() | dict(overrides or {})
        for role, source in (overrides or {}).items():
            if role not in built_in():
                raise InputError(f"unknown prompt {role!r}; {nearest(role, built_in())}")
            try:
                _compiled(source)
            except TemplateSyntaxError as error:
                raise InputError(f"prompt {role!r}, line {error.lineno}: {error.message}") from None

    def fingerprint(self, roles: Iterable[str]) -> str:
        return digest([self._sources[role] for role in roles])

    def render(self, role: str, question: Question, **values: Any) -> str:
        """Fill in a template. It is given the question's text and candidates, and never the question itself."""
        values = {
            "question": question.question,
            "context": question.context,
            "candidates": {label: question.text_of(label) for label in question.labels},
            "positional": isinstance(question.candidates, dict),
        } | values
        if "brief" in self._sources[role]:
            values["brief"] = self._fill("question", values)
        return self._fill(role, values)

    def ask(self, role: str, question: Question, **values: Any) -> Messages:
        return [{"role": "user", "content": self.render(role, question, **values)}]

    def _fill(self, role: str, values: dict[str, Any]) -> str:
        try:
            return _compiled(self._sources[role]).render(values).strip()
        except Exception as error:  # A user's template can raise anything that an expression can.
            raise InputError(f"prompt {role!r} can't be rendered: {error}") from None
