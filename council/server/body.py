"""What holds for the body of every request."""

import json
from typing import Any

from pydantic import BaseModel, field_validator

JsonCandidates = list[str | bool | int | float] | dict[str, str] | None


class Body(BaseModel):
    """Base class of request bodies, which refuses text that is not valid Unicode."""

    @field_validator("*", mode="before")
    @classmethod
    def _require_unicode(cls, value: Any) -> Any:
        """Refuse half of a character, as in JSON's "\\ud83d", which no file, database or reply can hold."""
        try:
            json.dumps(value, ensure_ascii=False).encode()
        except UnicodeEncodeError:
            raise ValueError("it holds a lone surrogate, which is not valid Unicode") from None
        except RecursionError:
            raise ValueError("it is nested too deeply") from None
        return value
