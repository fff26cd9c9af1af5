"""Pictures that the tests draw."""

import base64
import io

import PIL.Image
import PIL.ImageDraw

from council.base.frozen import digest
from council.protocols.images import Image

SHAPES = ("circle", "square", "triangle")


def drawn(colour, shape="circle"):
    # SmolVLM cuts a picture this wide into 4 tiles, and a square one into 16.
    picture = PIL.Image.new("RGB", (1024, 256), "white")
    pen = PIL.ImageDraw.Draw(picture)
    if shape == "circle":
        pen.ellipse((422, 38, 602, 218), fill=colour)
    else:
        pen.regular_polygon((512, 128, 100), {"square": 4, "triangle": 3}[shape], fill=colour)
    picture.save(file := io.BytesIO(), "PNG")
    return linked(f"data:image/png;base64,{base64.b64encode(file.getvalue()).decode()}")


def linked(url):
    return Image(fingerprint=digest(url), url=url)
