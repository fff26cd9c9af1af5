"""What the HTML pages share: each is one file, which holds its style and its scripts and may load nothing."""

import base64
import hashlib
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined


def environment_of(package: str, *scripts: str) -> Environment:
    """A package's templates. They get its `style` and `script`, after the shared ones, and the hash of each."""
    shared = [_text_of("council.display", name) for name in ("elements.js", "reading.js")]
    script = "\n".join(['"use strict";', *shared, *(_text_of(package, name) for name in scripts)])
    style = _text_of("council.display", "page.css") + _text_of(package, "page.css")
    environment = Environment(loader=PackageLoader(package, ""), autoescape=True, undefined=StrictUndefined)
    environment.globals |= {"script": script, "script_hash": _hash(script), "style": style, "style_hash": _hash(style)}
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return environment


def _text_of(package: str, name: str) -> str:
    return files(package).joinpath(name).read_text(encoding="utf-8")


def _hash(text: str) -> str:
    """What a content security policy knows a script or a style by."""
    return base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()
