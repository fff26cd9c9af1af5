"""Keeps keys out of whatever is recorded. Providers do echo them in error messages."""

import os
import re
from urllib.parse import parse_qsl, urlsplit

from council.config.schema import SeatConfig

_SECRET_NAME = re.compile(r"(KEY|TOKEN|SECRET|PASSWORD)$", re.IGNORECASE)
_SHORTEST_SECRET = 8


class Redactor:
    def __init__(self, seat: SeatConfig) -> None:
        url = urlsplit(seat.api_base or "")
        found = [os.environ[name] for name in os.environ if name == seat.api_key_env or _SECRET_NAME.search(name)]
        found += [url.password or "", *(value for name, value in parse_qsl(url.query) if _SECRET_NAME.search(name))]
        self._secrets = sorted({x.strip() for x in found if len(x.strip()) >= _SHORTEST_SECRET}, key=len, reverse=True)

    def __call__(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, "[redacted]")
        return text
