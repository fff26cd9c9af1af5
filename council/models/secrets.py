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
        # A plain word, as in SORT_KEY=positive, is a setting, and might be a seat's answer.
        found = [
            value
            for name, value in os.environ.items()
            if name == seat.api_key_env or (_SECRET_NAME.search(name) and (len(value) > 15 or not value.isalpha()))
        ]
        found += [url.password or "", *(value for name, value in parse_qsl(url.query) if _SECRET_NAME.search(name))]
        self._secrets = sorted({x.strip() for x in found if len(x.strip()) >= _SHORTEST_SECRET}, key=len, reverse=True)

    def __call__(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, "[redacted]")
        return text
