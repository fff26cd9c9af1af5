"""A picture that the seats are shown."""

import base64
import binascii
import hashlib
import io
import re
import warnings
from collections.abc import Callable
from typing import Any, Self
from urllib.parse import urlsplit

from pydantic import Field, model_validator
from pydantic.json_schema import SkipJsonSchema

from council.base.errors import InputError
from council.base.frozen import Frozen

#: Pillow's names for the formats that providers take.
FORMATS = ("PNG", "JPEG", "GIF", "WEBP")
MAX_IMAGE_BYTES = 20_000_000
MAX_IMAGES = 100
MAX_BYTES_IN_ALL = 50_000_000
_LONGEST_ADDRESS = 8000
_DATA_URL = re.compile(r"data:([\w.+/-]*)[^,]{0,200};base64,", re.IGNORECASE)
# How the base64 of a file of each of those formats begins. JSON may escape its slashes.
_BEGINNINGS = ("iVBORw0KGgo", "/9j/", "/9j\\/", "R0lGOD", "UklGR")
_ENCODED = re.compile(f"(?:{'|'.join(map(re.escape, _BEGINNINGS))})" r"(?=[\w+/\\]{30})(?:[A-Za-z0-9+/]++|\\/)*+=*")
MARKER = re.compile(r"\[image (\d{1,9})\]")


class Image(Frozen):
    """A picture in a question, whose text marks its place with `marker(n)`.

    Attributes:
        fingerprint: That of its bytes, or of its address if it is only linked to. Nothing else of it is serialised.
    """

    # It names a file.
    fingerprint: str = Field(pattern=r"^[\w-]{1,64}$")
    #: The `url`, or what reads it from the disk, so that traces can be read without their pictures.
    source: SkipJsonSchema[str | Callable[[], str]] = Field("", alias="url", repr=False, exclude=True)

    @model_validator(mode="before")
    @classmethod
    def _from_a_source(cls, given: Any) -> Any:
        if not isinstance(given, str | bytes):
            return given
        image = cls.of(given)
        return {"fingerprint": image.fingerprint, "url": image.url}

    @classmethod
    def of(cls, source: str | bytes) -> Self:
        """The picture in a file's bytes or a data URL, or at an http(s) address, which is not fetched."""
        if isinstance(source, str) and is_an_address(source):
            if len(source) > _LONGEST_ADDRESS or not source.isprintable() or not urlsplit(source).hostname:
                raise InputError(f"{source!r:.80} is not the address of an image")
            return cls(fingerprint=_fingerprint(source.encode()), url=source)
        data = source if isinstance(source, bytes) else bytes_in(source)
        return cls(
            fingerprint=_fingerprint(data), url=f"data:{_type_of(data)};base64,{base64.b64encode(data).decode()}"
        )

    @property
    def url(self) -> str:
        """A data URL, or an address for the provider to fetch. It is empty if only the fingerprint is known."""
        return self.source if isinstance(self.source, str) else self.source()

    def in_memory(self) -> "Image":
        """The image with its `url` at hand, as it must be before it is sent anywhere."""
        if not (url := self.url):
            raise InputError(f"only the fingerprint of the image {self.fingerprint} is known, so it can't be shown")
        return Image(fingerprint=self.fingerprint, url=url)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Image) and self.fingerprint == other.fingerprint

    def __hash__(self) -> int:
        return hash(self.fingerprint)


def marker(number: int) -> str:
    """What stands in a question's text for its image of this number, counted from 1."""
    return f"[image {number}]"


def is_an_address(text: str) -> bool:
    return text[:8].lower().startswith(("http://", "https://"))


def is_a_data_url(text: str) -> bool:
    return _DATA_URL.match(text) is not None


def bytes_in(url: str) -> bytes:
    """What a data URL of an image holds."""
    head = _DATA_URL.match(url)
    if head is None:
        raise InputError(f"an image must be a base64 data URL or an http(s) address here, not {url!r:.80}")
    if head[1].lower().startswith(("audio/", "video/", "application/pdf")):
        raise InputError(f"a data URL of {head[1]:.60} can't be shown to the seats, who take only text and images")
    try:
        return base64.b64decode("".join(url[head.end() :].split()).rstrip("=") + "==")
    except (binascii.Error, ValueError):
        raise InputError("an image's base64 is damaged") from None


def holds_an_encoded_image(text: str) -> bool:
    # Every cell of a table comes here, and plain searches are far quicker.
    return len(text) > 30 and any(map(text.__contains__, _BEGINNINGS)) and _ENCODED.search(text) is not None


def without_encoded_images(text: str) -> str:
    """The text with a short name in place of each picture's base64, for where it is kept but not shown."""
    if not holds_an_encoded_image(text):
        return text
    return _ENCODED.sub(lambda found: f"({_fingerprint(found[0].encode())})", text)


def require_few_bytes(size: int) -> None:
    if size > MAX_IMAGE_BYTES:
        raise InputError(f"an image may have at most {MAX_IMAGE_BYTES:,} bytes, not {size:,}")


def _fingerprint(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


def _type_of(data: bytes) -> str:
    """A picture's media type. Its bytes decide, since providers refuse one that is declared as another."""
    from PIL import Image as pillow

    require_few_bytes(len(data))
    try:
        with warnings.catch_warnings(action="ignore"), pillow.open(io.BytesIO(data), formats=FORMATS) as picture:
            picture.verify()
    except pillow.DecompressionBombError:
        raise InputError("an image has too many pixels; scale it down") from None
    except Exception:  # Pillow doesn't say what its readers raise.
        raise InputError("an image is damaged, or is not a PNG, JPEG, GIF or WebP") from None
    # A camera's JPEG with a preview in it is an MPO to Pillow.
    return f"image/{picture.format.lower() if picture.format in FORMATS else 'jpeg'}"
