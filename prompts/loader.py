"""Renders the built-in templates, or a user's replacements, in a sandbox."""

from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import Template, TemplateSyntaxError

from council.base.errors import InputError
from council.base.frozen import digest
from council.base.settings import nearest
from council.prompts.sandbox import Sandbox, as_json, render
from council.protocols.moves import REPLYING
from council.protocols.parsing.schemas import FirstSchemas, Schemas
from council.protocols.question import Question
from council.protocols.tasks.pair import TIE
from council.protocols.tasks.task import Task

Messages = list[dict[str, str]]
_FOLDER = Path(__file__).parent
_ANSWERING_ROLES = ("propose", "respond", "score", "sample", "synthesise")
# Digits, which no filter of letter case or spacing changes.
_PROBE = Question(question="73915", context="Some background.", candidates=("yes", "no"))


def _quoted(text: str) -> str:
    """Mark every line as quotation, so that no line of it can pass for part of the prompt."""
    return "\n".join(f"> {line}" for line in text.splitlines() or [""])


_FILTERS: dict[str, Any] = {"quoted": _quoted, "json": as_json, "one_line": lambda text: " ".join(text.split())}
_SANDBOX = Sandbox(_FILTERS, trim_blocks=True, lstrip_blocks=True)


def newest_version() -> int:
    """The version of the templates at the top of this folder.

    Fits go on using the version that they were calibrated under. So before changing a template, copy it to the folder
    `vN`, where N is the version that it ends. Each such folder holds only what the next version changed. The
    rules that call a model have no fit, and always take the newest.
    """
    return _newest_in(_FOLDER)


def built_in(version: int) -> dict[str, str]:
    """Each role's template text."""
    if version > newest_version():
        raise InputError(
            f"the fit needs version {version} of the prompts, and this release has up to {newest_version()}; "
            "upgrade bda-council, or calibrate again"
        )
    sources = dict(_templates_in(_FOLDER))
    for earlier in reversed(range(version, newest_version())):
        sources |= _templates_in(_FOLDER / f"v{earlier}")
    return sources


@cache
def _newest_in(folder: Path) -> int:
    return 1 + len(list(folder.glob("v[0-9]*/")))


@cache
def _templates_in(folder: Path) -> dict[str, str]:
    return {file.stem: file.read_text(encoding="utf-8") for file in folder.glob("*.jinja")}


@cache
def _compiled(source: str) -> Template:
    return _SANDBOX.bounded(_SANDBOX.parse(source))


class Prompts:
    """One seat's templates, and the schemas of the replies that they ask for.

    `overrides` maps a role to the text of its template. The other arguments are the council's.
    """

    def __init__(
        self,
        overrides: Mapping[str, str],
        version: int,
        task: Task,
        seats: int = 1,
    ) -> None:
        labels = task.reply_labels
        own = task.criterion and f"Criterion: {task.criterion.name}\n{task.criterion.instructions or ''}".strip()
        instructions = "\n\n".join(filter(None, (task.instructions, own)))
        #: Fits of version 1 were calibrated under other schemas and rules too, and keep them.
        self.is_first_version = version == 1
        self.schemas = FirstSchemas() if self.is_first_version else Schemas(labels, seats)
        ours = built_in(version)
        self._sources = ours | dict(overrides)
        for role, source in overrides.items():
            if role not in ours:
                raise InputError(f"unknown prompt {role!r}; {nearest(role, ours)}")
            try:
                _compiled(source)
            except TemplateSyntaxError as error:
                raise InputError(f"prompt {role!r}, line {error.lineno}: {error.message}") from None
        if overrides:
            self._require_the_question(overrides)
        rubric = self._fill("task", {"instructions": instructions}) if instructions else None
        form = self._fill(task.name, {"levels": list(labels), "ties": TIE in labels}) if task.name in ours else None
        #: The user's instructions and what a scale or a pair asks for, as a model that writes is given them.
        self.task = "\n\n".join(filter(None, (rubric, form))) or None
        #: The same for a model that only scores answers.
        self.instructions = "\n\n".join(filter(None, (instructions, form))) or None

    def schemas_for(self, role: str) -> Schemas:
        """The schemas for a role. A user's template that asks for a list of `"moves"` gets those of such a list."""
        return FirstSchemas() if '"moves"' in self._sources[role] else self.schemas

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

    def _require_the_question(self, overrides: Mapping[str, str]) -> None:
        """Refuse prompts that hide the question. A seat would answer anyway, and nothing later would show it."""
        targets: dict[str, list[str]] = {force: [] for force in REPLYING}
        values = {"you": "Member 1", "round": 0, "moves": [], "forces": ("propose",), "targets": targets}
        for role in _ANSWERING_ROLES:
            shown_together = ("system", role) if role in ("propose", "respond") else (role,)
            try:
                text = "".join(self.render(part, _PROBE, **values) for part in shown_together)
            except InputError:  # It may need what only the user's own questions have.
                continue
            if _PROBE.question not in text:
                culprit = role if role in overrides and "brief" not in overrides[role] else "question"
                raise InputError(f"prompt {culprit!r} never shows the question; add {{{{ question | quoted }}}} to it")

    def _fill(self, role: str, values: dict[str, Any]) -> str:
        try:
            return render(_compiled(self._sources[role]), values).strip()
        except Exception as error:  # A user's template can raise anything that an expression can.
            raise InputError(f"prompt {role!r} can't be rendered: {error}") from None
