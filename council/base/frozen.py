"""Records that can't change, and fingerprints of plain data."""

import hashlib
import json

from pydantic import BaseModel, ConfigDict

_ENCODER = json.JSONEncoder(sort_keys=True, default=str)


class Frozen(BaseModel):
    """An immutable pydantic model that refuses unknown fields."""

    model_config = ConfigDict(frozen=True, extra="forbid")


def digest(value: object) -> str:
    """A short, stable fingerprint of JSON-like data."""
    return hashlib.sha256(_ENCODER.encode(value).encode()).hexdigest()[:16]
