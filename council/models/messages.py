"""A request's messages as litellm takes them: with its images as parts, and its shared prefix marked."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from council.models.request import Request
from council.protocols.images import marker

# A data URL, or a long run of base64. Servers echo all or part of a body that they refuse.
_ENCODED = re.compile(r"data:image/[^\s'\"]*|[A-Za-z0-9+/\\]{60,}=*")


def without_system_role(request: Request) -> Request:
    if request.messages[0]["role"] != "system":
        return request
    system, first, *rest = request.messages
    start = f"{system['content']}\n\n"
    shared = None if request.shared is None else len(start) + request.shared
    return replace(request, messages=[first | {"content": start + first["content"]}, *rest], shared=shared)


def with_parts(request: Request, mark: Mapping[str, Any]) -> list[dict[str, Any]]:
    """The messages, with `mark` at the end of what rows share and of what criteria share. Plain text stays a string."""
    messages: list[dict[str, Any]] = list(request.messages)
    if not (request.images or mark):
        return messages
    place = request.question_at
    if mark and place and messages[0]["content"]:
        messages[0] = messages[0] | {"content": [{**_text(messages[0]["content"]), **mark}]}
    parts = []
    for number, image in enumerate(request.images, start=1):
        parts += [_text(marker(number)), {"type": "image_url", "image_url": {"url": image.url}}]
    text = messages[place]["content"]
    if mark and request.shared:
        parts.append({**_text(text[: request.shared]), **mark})
        text = text[request.shared :]
    if parts:
        messages[place] = messages[place] | {"content": [*parts, _text(text)]}
    return messages


def without_images(text: str, request: Request) -> str:
    """An error's text without the request's images, or their addresses, which may be signed."""
    for number, image in enumerate(request.images, start=1):
        text = text.replace(image.url, marker(number))
    return _ENCODED.sub("[image]", text) if request.images else text


def _text(text: str) -> dict[str, Any]:
    return {"type": "text", "text": text}
