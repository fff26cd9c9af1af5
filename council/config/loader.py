"""Reads a council file, and points at the line of whatever is wrong in it."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode

from council.base.errors import InputError, explain
from council.config.schema import CouncilConfig
from council.config.section import S, UnknownKey
from council.files.text import opened

MAX_CHARACTERS = 200_000
MAX_NODES = 50_000
MAX_DEPTH = 20
_STANDARD_TAG = "tag:yaml.org,2002:"
_CONVERTED_TAGS = ("!!bool", "!!int", "!!float", "!!timestamp")
_TAGS = ("!!str", "!!null", "!!map", "!!seq", "!!merge", *_CONVERTED_TAGS)

Keys = tuple[str | int, ...]


@dataclass(frozen=True)
class Source:
    """Settings before validation, and where each came from."""

    settings: Mapping[str, Any]
    path: Path | None = None
    lines: Mapping[Keys, int] = field(default_factory=dict)
    #: What relative paths start from.
    folder: Path = field(default_factory=Path.cwd)
    #: The one criterion that the council is to judge, if the settings have several.
    criterion: str | None = None

    def overridden(self, overrides: Mapping[str, Any]) -> "Source":
        settings = {key: value for key, value in {**self.settings, **overrides}.items() if value is not None}
        lines = {keys: line for keys, line in self.lines.items() if keys[0] not in overrides}
        return replace(self, settings=settings, lines=lines)

    def validate(self) -> CouncilConfig:
        return self.validate_as(CouncilConfig)

    def validate_as(self, section: type[S]) -> S:
        try:
            return section.model_validate(dict(self.settings), context={"folder": self.folder})
        except ValidationError as error:
            problem = error.errors()[0]
            cause = problem.get("ctx", {}).get("error")
            keys = (*problem["loc"], cause.key) if isinstance(cause, UnknownKey) else problem["loc"]
            raise InputError(self._place(keys) + explain(error)) from None

    @contextmanager
    def blaming(self, *keys: str | int) -> Iterator[None]:
        """Add the file and line of `keys`, or of the setting under it that the message names, to an error."""
        try:
            yield
        except InputError as error:
            message = str(error)
            under = (path for path in self.lines if path[:-1] == keys)
            named = (path for path in under if f"setting {path[-1]!r}" in message or message.startswith(f"{path[-1]}:"))
            raise InputError(self._place(next(named, keys)) + message) from None

    def _place(self, keys: Sequence[str | int]) -> str:
        if self.path is None:
            return ""
        prefixes = (tuple(keys[:length]) for length in range(len(keys), 0, -1))
        line = next((self.lines[prefix] for prefix in prefixes if prefix in self.lines), None)
        return f"{self.path}, line {line}: " if line else f"{self.path}: "


def read_source(path: Path, first_key: str = "seats") -> Source:
    with opened(path) as file:
        text = file.read(MAX_CHARACTERS + 1)
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"{path}: a council file may have at most {MAX_CHARACTERS:,} characters")
    reader = YAML(typ="safe", pure=True)
    reader.max_depth = MAX_DEPTH
    try:
        lines = _lines(reader.compose(text), reader, path)
        settings = reader.load(text)
    except MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        problem = str(error.problem).split(" with value ")[0]
        raise InputError(f"{path}{line}: not valid YAML: {problem}") from None
    except InputError:
        raise
    except Exception as error:  # ruamel.yaml meets odd input with whatever error it runs into.
        problem = str(error).partition("\n")[0]
        raise InputError(f"{path}: not valid YAML: {problem}") from None
    if not isinstance(settings, dict):
        raise InputError(f"{path}: expected a mapping with a `{first_key}` key")
    return Source(
        {key: value for key, value in settings.items() if value is not None}, path, lines, path.absolute().parent
    )


def _lines(root: Node | None, reader: YAML, path: Path) -> dict[Keys, int]:
    """The line of every key and item. Aliases are followed here, so one that explodes is refused before it is built."""
    lines: dict[Keys, int] = {}
    pending: list[tuple[Keys, Node | None]] = [((), root)]
    for keys, node in pending:
        if len(pending) > MAX_NODES or len(keys) > MAX_DEPTH:
            raise InputError(f"{path}: a council file may have at most {MAX_NODES:,} values, {MAX_DEPTH} levels deep")
        if node is not None:
            _check_tag(node, reader, path)
        if isinstance(node, MappingNode):
            for key, value in node.value:
                if not isinstance(key.value, str):
                    raise InputError(f"{path}, line {key.start_mark.line + 1}: a key must be plain text")
                _check_tag(key, reader, path)
                lines[*keys, key.value] = key.start_mark.line + 1
                pending.append(((*keys, key.value), value))
        elif isinstance(node, SequenceNode):
            for number, item in enumerate(node.value):
                lines[*keys, number] = item.start_mark.line + 1
                pending.append(((*keys, number), item))
    return lines


def _check_tag(node: Node, reader: YAML, path: Path) -> None:
    """Refuse a type that no setting has, such as `!!set`, and a value that isn't of its type, as in `!!bool maybe`."""
    tag = str(node.tag).replace(_STANDARD_TAG, "!!")
    place = f"{path}, line {node.start_mark.line + 1}"
    if tag not in _TAGS:
        raise InputError(f"{place}: not valid YAML for a council file, which has no use for the tag {tag!r:.80}")
    if isinstance(node, ScalarNode) and tag in _CONVERTED_TAGS:
        try:
            reader.constructor.construct_object(node)
        except (YAMLError, LookupError, ValueError, OverflowError):
            raise InputError(f"{place}: not valid YAML: {node.value!r:.40} can't be read as {tag}") from None
