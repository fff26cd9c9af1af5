"""Small pictures, and the chat parts that hold them."""

import base64
import io

from PIL import Image


def picture(colour, kind="PNG"):
    Image.new("RGB", (8, 8), colour).save(file := io.BytesIO(), kind)
    return file.getvalue()


def encoded(colour, kind="PNG"):
    return base64.b64encode(picture(colour, kind)).decode()


def data_url(colour):
    return f"data:image/png;base64,{encoded(colour)}"


def openai_part(colour):
    return {"type": "image_url", "image_url": {"url": data_url(colour), "detail": "low"}}


def anthropic_part(colour):
    return {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": encoded(colour)}}


def text(words):
    return {"type": "text", "text": words}


def user(*parts):
    return {"role": "user", "content": list(parts)}
