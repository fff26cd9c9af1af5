"""Keeps keys out of whatever is recorded. Providers do echo them in error messages."""

import os
import re
from urllib.parse import parse_qsl, urlsplit

from council.config.schema import SeatConfig

# The end of "OPENAI_API_KEY" or "access_token".
_SECRET_NAME = re.compile(r"(KEY|TOKEN|SECRET|PASSWORD)$", re.IGNORECASE)
_SHORTEST_SECRET = 8


class Redactor:
    """Replaces any secret from the environment, or the seat's URL or `extra_body`, with `[redacted]`."""

    def __init__(self, seat: SeatConfig) -> None:
        url = urlsplit(seat.api_base or "")
        found = [url.password or ""]
        found += [value for name, value in parse_qsl(url.query) if _SECRET_NAME.search(name)]
        in_the_body = [(name, x) for name, x in (seat.extra_body or {}).items() if isinstance(x, str)]
        for name, value in (*os.environ.items(), *in_the_body):
            # A plain word, as in SORT_KEY=positive, is a setting, and might be a seat's answer.
            is_word = value.isalpha() and len(value) <= 15
            if name == seat.api_key_env or (_SECRET_NAME.search(name) and not is_word):
                found.append(value)
        secrets = {value.strip() for value in found if len(value.strip()) >= _SHORTEST_SECRET}
        # Longest first, since one secret may contain another.
        self._secrets = sorted(secrets, key=len, reverse=True)

    def __call__(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, "[redacted]")
        return text
