"""What a row holds that is not text: its images, and the parts that no seat can be shown."""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path, PurePath
from typing import Any, NoReturn

from council.base.cells import present, structured
from council.base.errors import InputError, blamed
from council.prompts.conversations import MAX_DEPTH
from council.protocols.images import (
    MARKER,
    MAX_BYTES_IN_ALL,
    MAX_IMAGES,
    Image,
    holds_an_encoded_image,
    is_a_data_url,
    is_an_address,
    marker,
    require_few_bytes,
)

_PLACEHOLDER = re.compile(r"⟦attachment (\d{1,9})⟧")
_ENCODED_FILE = re.compile(r"\s*data:(?!text/)[\w.+/-]+(?:;[\w.=-]+)*;base64,[\w+/=\r\n-]++\s*", re.IGNORECASE)
_IMAGE_IN_TEXT = re.compile(r"data:image/\w+;base64,[A-Za-z0-9+/]++=*")
_SUFFIXES = (".png", ".jpg", ".jpeg", ".gif", ".webp")
# The types of chat parts that hold a file, as OpenAI, Anthropic, MCP, LangChain and Inspect name them.
_IMAGE_PART = re.compile(r"(input_)?image(_url|_file)?|computer_screenshot")
_FILE_PART = re.compile(r"(input_|output_)?(audio|video|file)(_url)?|document|container_upload")
# Gemini's parts have no type, and are known by their one field.
_GEMINI_FILES = ("inlineData", "inline_data", "fileData", "file_data")
_WHERE_A_FILE_IS = ("image_url", "source", "image", "url", "data", "base64", "fileUri", "file_uri", "bytes", "path")
_PARTS_ARE_IN = ("content", "output", "parts", "images")
# A model wrote these, and nothing in them is a part, whatever it looks like.
_ARGUMENTS = ("arguments", "input", "args")


class Attachments:
    """One row's attachments. `marked` puts a placeholder for each, and `numbered` reads those that were then shown.

    `folder` is that of the row's table. Without one, no file is opened.
    """

    def __init__(self, folder: Path | None = None) -> None:
        self._folder = folder
        self._readers: list[Callable[[], Image]] = []

    def __len__(self) -> int:
        return len(self._readers)

    def marked(self, cell: Any) -> Any:
        """The cell with a placeholder for each attachment in it."""
        before = len(self)
        if (parsed := structured(cell)) is not cell:
            marked = self._within(parsed, 0, are_parts=False)
            if len(self) > before:
                return marked
        return self._within(cell, 0, are_parts=False)

    def marked_text(self, text: str) -> str:
        """The same for a text that must stay one."""
        return self._in_text(text, 1, are_parts=False)

    def named(self, cell: Any) -> Any:
        """A cell of a column that the user has named as images: a placeholder for each file, address or data URL."""
        value = structured(cell)
        if isinstance(value, list | tuple):
            return [self._placeholder(partial(self._file, item)) for item in value if present(item)] or None
        return self._placeholder(partial(self._file, value)) if present(value) is not None else None

    def numbered(self, fields: Mapping[str, Any]) -> dict[str, Any]:
        """A question's fields with markers for placeholders, and with `images` after any that it has."""
        if not self._readers:
            return dict(fields)
        held = fields.get("images") or ()
        images = list(held)
        numbers: dict[int, int] = {}

        def number(found: re.Match[str]) -> str:
            place = int(found[1])
            if place >= len(self):
                return found[0]
            if place not in numbers:
                image = self._readers[place]()
                if image not in images:
                    images.append(image)
                    _require_few(images)
                numbers[place] = images.index(image) + 1
            return marker(numbers[place])

        def final(text: Any) -> Any:
            if not isinstance(text, str):
                return text
            # Text that looks like a marker could claim another turn's picture.
            text = MARKER.sub(lambda x: x[0] if int(x[1]) <= len(held) else f"(image {x[1]})", text)
            return _PLACEHOLDER.sub(number, text)

        shown = {name: final(fields.get(name)) for name in ("context", "question")}
        candidates = fields.get("candidates")
        if isinstance(candidates, Mapping):
            shown["candidates"] = {label: final(text) for label, text in candidates.items()}
        elif isinstance(candidates, list | tuple) and any(_PLACEHOLDER.search(str(x)) for x in candidates):
            raise InputError('candidates that hold images need names, as in {"A": ..., "B": ...}')
        return {**fields, **shown, "images": tuple(images)} if images else dict(fields)

    def _within(self, value: Any, depth: int, are_parts: bool | None) -> Any:
        """`are_parts` is True where a message has its parts, and None where nothing can be one."""
        if isinstance(value, str):
            return self._in_text(value, depth, are_parts)
        if isinstance(value, bytes):
            return self._placeholder(partial(Image.of, value))
        if depth > MAX_DEPTH or not isinstance(value, list | tuple | Mapping):
            return value
        if not isinstance(value, Mapping):
            return [self._within(item, depth + 1, are_parts) for item in value]
        if are_parts is not None and (read := _reader_of(value, are_parts)):
            return {"type": "text", "text": self._placeholder(read)}
        is_a_message = bool(value.get("role"))
        is_a_call = depth > 0 and bool(value.get("name") or value.get("function"))
        marked: dict[Any, Any] = {}
        for name, part in value.items():
            if is_a_message and name == "audio" and part:
                marked[name] = self._placeholder(partial(_refuse, "audio"))
            elif is_a_message and name == "images" and isinstance(part, list):
                marked[name] = [self._placeholder(partial(_image_in, item)) for item in part]
            elif are_parts is None or (is_a_call and name in _ARGUMENTS):
                marked[name] = self._within(part, depth + 1, None)
            else:
                holds_parts = name in _PARTS_ARE_IN and (is_a_message or are_parts or "call_id" in value)
                marked[name] = self._within(part, depth + 1, holds_parts)
        return marked

    def _in_text(self, text: str, depth: int, are_parts: bool | None) -> str:
        text = _PLACEHOLDER.sub(r"(attachment \1)", text)
        if _ENCODED_FILE.fullmatch(text):
            return self._placeholder(partial(Image.of, text.strip()))
        if not holds_an_encoded_image(text):
            return text
        before = len(self)
        # A tool's result is often JSON in a text.
        if depth and (parsed := structured(text)) is not text:
            marked = self._within(parsed, depth + 1, are_parts)
            if len(self) > before:
                return json.dumps(marked, ensure_ascii=False, default=str)
        return _IMAGE_IN_TEXT.sub(self._if_an_image, text)

    def _if_an_image(self, found: re.Match[str]) -> str:
        """Amid prose or code, a data URL that holds no picture is just text."""
        with suppress(InputError):
            image = Image.of(found[0])
            return self._placeholder(lambda: image)
        return found[0]

    def _placeholder(self, read: Callable[[], Image]) -> str:
        self._readers.append(read)
        return f"⟦attachment {len(self) - 1}⟧"

    def _file(self, value: Any) -> Image:
        source = _source_in(value)
        if not isinstance(source, str) or is_an_address(source) or is_a_data_url(source):
            return _image_in(value)
        with blamed(f"image {source!r:.200}"):
            if self._folder is None:
                raise InputError("files are read only beside a table that is a file; give its bytes or a data URL")
            try:
                path = (self._folder / source.replace("\\", "/")).resolve()
                if not path.is_relative_to(self._folder.resolve()):
                    raise InputError("it is outside the table's folder; move it there")
                if not path.is_file():
                    raise InputError("there is no such file in the table's folder")
                require_few_bytes(path.stat().st_size)
                return Image.of(path.read_bytes())
            except (OSError, RuntimeError) as error:  # A loop of links is a RuntimeError.
                raise InputError(f"it can't be read: {getattr(error, 'strerror', None) or error}") from None


def is_a_picture(cell: Any) -> bool:
    """Whether a cell is an image's data URL, or a list of them."""
    value = structured(cell) if isinstance(cell, str) and "data:image/" in cell[:20] else cell
    first = next(iter(value), None) if isinstance(value, list) else value
    return isinstance(first, str) and first.lstrip().startswith("data:image/") and is_a_data_url(first.lstrip())


def names_a_picture(cell: Any) -> bool:
    """Whether a cell looks like the path or address of an image."""
    is_a_name = isinstance(cell, str) and not is_a_data_url(cell)
    return is_a_name and PurePath(cell.partition("?")[0]).suffix.lower() in _SUFFIXES


def _reader_of(part: Mapping[str, Any], is_in_a_message: bool) -> Callable[[], Image] | None:
    """What reads a chat part's file or refuses it, if the mapping is such a part."""
    for name in _GEMINI_FILES:
        if isinstance(file := part.get(name), Mapping):
            media = str(file.get("mimeType") or file.get("mime_type"))
            return partial(_image_in, file) if media.startswith("image/") else partial(_refuse, media)
    kind, source = part.get("type"), part.get("source")
    source_type = source.get("type") if isinstance(source, Mapping) else None
    # Elsewhere, a mapping of the type `image` or `file` may be any record of the user's.
    is_surely_a_part = "_" in str(kind) or source_type in ("base64", "url", "file")
    if not isinstance(kind, str) or not (is_in_a_message or is_surely_a_part):
        return None
    if _IMAGE_PART.fullmatch(kind):
        return partial(_image_in, part)
    has_a_file = any(part.get(name) for name in (kind, "file_id", "file_data", "file_url", *_WHERE_A_FILE_IS[:6]))
    if _FILE_PART.fullmatch(kind) and has_a_file and source_type not in ("text", "content") and not part.get("text"):
        return partial(_refuse, kind)
    return None


def _source_in(value: Any) -> Any:
    """The data URL, address, bytes or path in a part."""
    for _ in range(MAX_DEPTH):
        if not isinstance(value, Mapping):
            break
        value = next(filter(None, map(value.get, _WHERE_A_FILE_IS)), None)
    if isinstance(value, str) and holds_an_encoded_image(value[:100]) and not is_a_data_url(value.strip()):
        return value if is_an_address(value) else f"data:;base64,{value}"
    return value.strip() if isinstance(value, str) else value


def _image_in(part: Any) -> Image:
    source = _source_in(part)
    if not isinstance(source, str | bytes):
        raise InputError("an image has neither data nor an address; one that is only a `file_id` can't be shown")
    return Image.of(source)


def _refuse(kind: str) -> NoReturn:
    raise InputError(f"a part of the type {kind!r:.60} can't be shown to the seats, who take only text and images")


def _require_few(images: Sequence[Image]) -> None:
    if len(images) > MAX_IMAGES:
        raise InputError(f"a question may have at most {MAX_IMAGES} images")
    if sum(len(image.url) for image in images) * 3 // 4 > MAX_BYTES_IN_ALL:
        raise InputError(f"a question's images may have at most {MAX_BYTES_IN_ALL:,} bytes in all")
