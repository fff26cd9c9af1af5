"""The part of a vision checkpoint that turns a prompt with images into its network's inputs. Blocking."""

import base64
import io
from collections.abc import Sequence
from typing import Any

from PIL import Image, ImageOps

from council.models.request import CallFailed

# Pillow hands some other formats to programs outside it.
_FORMATS = ("PNG", "JPEG", "GIF", "WEBP")


def inputs_with_images(processor: Any, messages: Sequence[dict[str, Any]], start: str) -> Any:
    """The tokens and pixels of messages whose content is a list of parts. `start` begins the reply."""
    pictures = []
    chat = []
    for message in messages:
        parts = message["content"]
        pictures += [_opened(part["image_url"]["url"]) for part in parts if part["type"] == "image_url"]
        # Without the URL, which transformers would otherwise open by its own rules.
        chat.append(message | {"content": [part if part["type"] == "text" else {"type": "image"} for part in parts]})
    text = processor.apply_chat_template(chat, tokenize=False, add_generation_prompt=True)
    return processor(text=[text + start], images=[pictures], add_special_tokens=False, return_tensors="pt")


def _opened(url: str) -> Image.Image:
    """A data URL's picture, upright, and on white where it is transparent."""
    try:
        stored = Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2])), formats=_FORMATS)
        picture = ImageOps.exif_transpose(stored).convert("RGBA")
    except (OSError, ValueError, Image.DecompressionBombError) as error:
        raise CallFailed("bad_request", f"an image can't be decoded ({type(error).__name__})") from None
    return Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture).convert("RGB")
