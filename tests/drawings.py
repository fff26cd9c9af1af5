"""Pictures that the tests draw."""

import base64
import io

import PIL.Image
import PIL.ImageDraw

from council.base.frozen import digest
from council.protocols.images import Image

SHAPES = ("circle", "square", "triangle")


def drawn(colour, shape="circle"):
    picture = PIL.Image.new("RGB", (256, 256), "white")
    pen = PIL.ImageDraw.Draw(picture)
    if shape == "circle":
        pen.circle((128, 128), 90, fill=colour)
    else:
        pen.regular_polygon((128, 128, 100), {"square": 4, "triangle": 3}[shape], fill=colour)
    picture.save(file := io.BytesIO(), "PNG")
    return linked(f"data:image/png;base64,{base64.b64encode(file.getvalue()).decode()}")


def linked(url):
    return Image(fingerprint=digest(url), url=url)
