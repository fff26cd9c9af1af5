"""Renders the built-in templates, or a user's replacements, in a sandbox."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from itertools import takewhile
from operator import eq
from pathlib import Path
from typing import Any, NamedTuple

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
_OF_A_SEAT = ("propose", "respond", "challenge", "defend")
# Digits, which no filter of letter case or spacing changes.
_PROBE = Question(question="73915", context="Some background.", candidates=("yes", "no"))
# A character of private use, which stands in for a row to find where a template shows it.
_NO_ROW = "\ue000"


class Prompt(NamedTuple):
    """The messages that put a question to a model.

    `shared` is how many characters of the last one are the same for every criterion, or None without criteria.
    """

    messages: Messages
    shared: int | None


def _paragraphs(*texts: str | None) -> str:
    return "\n\n".join(filter(None, texts))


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
        protocol_roles: Sequence[str] = (),
    ) -> None:
        labels = task.reply_labels
        instructions = task.instructions
        self._criterion = task.criterion
        self._protocol_roles = protocol_roles
        #: Fits of version 1 were calibrated under other schemas and rules too, and keep them.
        self.is_first_version = version == 1
        self._first_schemas = FirstSchemas(labels, seats, shared=bool(task.criterion))
        self.schemas = self._first_schemas if self.is_first_version else Schemas(labels, seats, bool(task.criterion))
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
        self._instructions = instructions
        self._form = form
        #: What a model that writes is told of the task before it sees a row. Nothing in it depends on the criterion.
        self.task = _paragraphs(rubric, self._fill("criteria", {}) if task.criterion else form) or None
        self._roles_of_a_criterion = sorted({"criteria", "criterion", task.name} & set(ours)) if task.criterion else []

    def schemas_for(self, role: str) -> Schemas:
        """The schemas for a role. A user's template that asks for a list of `"moves"` gets those of such a list."""
        return self._first_schemas if '"moves"' in self._sources[role] else self.schemas

    def fingerprint(self, roles: Iterable[str]) -> str:
        return digest([self._sources[role] for role in (*roles, *self._roles_of_a_criterion, *self._protocol_roles)])

    def render(self, role: str, question: Question, **values: Any) -> str:
        """Fill in a template. It is given the question's text and candidates, and never the question itself."""
        values = {
            "question": question.question,
            "context": question.context,
            "candidates": {label: question.text_of(label) for label in question.labels},
            "positional": isinstance(question.candidates, dict),
        } | values
        if "brief" in self._sources[role] and "brief" not in values:
            values["brief"] = self._fill("question", values)
        return self._fill(role, values)

    def ask(self, role: str, question: Question, **values: Any) -> Messages:
        return [{"role": "user", "content": self.render(role, question, **values)}]

    def for_a_writer(
        self, role: str, question: Question, values: dict[str, Any], briefing: str | None, is_a_seat: bool = True
    ) -> Prompt:
        """The prompt for a model that writes its reply. `briefing` is a corrupt player's private instructions."""
        shared = None
        system = []
        if self._criterion:
            text, shared = self._with_the_criterion_last(role, question, values)
            text = _paragraphs(text, briefing)
            briefing = None
            values = values | {"brief": self._case(question, values)}
        else:
            text = self.render(role, question, **values)
        if question.images:
            note = self._fill("images", {"count": len(question.images)}) + "\n\n"
            text = note + text
            shared = None if shared is None else len(note) + shared
        if is_a_seat:
            system.append(self.render("system", question, **values))
        system += [part for part in (self.task, briefing) if part is not None]
        start = [{"role": "system", "content": "\n\n".join(system)}] if system else []
        return Prompt([*start, {"role": "user", "content": text}], shared)

    def for_a_scorer(self, question: Question, values: dict[str, Any]) -> str:
        """The prompt for a model that only scores answers. Words about the instructions would only confuse it."""
        text = self.render("score", question, **values)
        if criterion := self._criterion:
            asked = f"Criterion: {criterion.name}"
            return _paragraphs(self._instructions, text, asked, criterion.instructions, self._form)
        return _paragraphs(self._instructions, self._form, text)

    def _case(self, question: Question, values: dict[str, Any]) -> str:
        """The row alone, since the candidates are a criterion's."""
        return self.render("question", question, **values | {"candidates": {}, "positional": False})

    def _with_the_criterion_last(self, role: str, question: Question, values: dict[str, Any]) -> tuple[str, int]:
        """A role's text with the criterion after the row, and the place in it where the row ends."""
        assert self._criterion
        own = self._criterion.model_dump(include={"name", "instructions"})
        criterion = _paragraphs(self.render("criterion", question, **own), self._form)

        def text_for(row: Question) -> str:
            return self.render(role, row, **values | {"brief": _paragraphs(self._case(row, values), criterion)})

        text = text_for(question)
        # A user's template may show the row anywhere. What follows it is what would follow another row too.
        other = text_for(question.model_copy(update={"question": _NO_ROW, "context": question.context and _NO_ROW}))
        end = len(text) - sum(takewhile(bool, map(eq, reversed(text), reversed(other))))
        return text if criterion in text[end:] else _paragraphs(text, criterion), end

    def _require_the_question(self, overrides: Mapping[str, str]) -> None:
        """Refuse prompts that hide the question. A seat would answer anyway, and nothing later would show it."""
        targets: dict[str, list[str]] = {force: [] for force in REPLYING}
        values = {"you": "Member 1", "round": 0, "moves": [], "forces": ("propose",), "targets": targets}
        for role in (*_ANSWERING_ROLES, *(role for role in self._protocol_roles if role in _OF_A_SEAT)):
            shown_together = ("system", role) if role in _OF_A_SEAT else (role,)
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
