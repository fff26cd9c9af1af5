"""The keys of a council file, as the keywords that a type checker can hold a caller to."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, TypedDict
from typing import Protocol as Structural

from council.protocols.protocol import Protocol

Named = str | Mapping[str, Any]


class Rule(Structural):
    """The least that a user's rule has."""

    def posteriors(self, traces: Any, /) -> Any: ...


class CouncilSettings(TypedDict, total=False):
    """The keys of a council file, as keyword arguments."""

    seats: Sequence[Named]
    protocol: Named | Protocol | None
    aggregator: Named | Rule | None
    task: str | Mapping[str, str] | None
    criteria: Mapping[str, Named] | None
    candidates: Sequence[object] | Mapping[str, str] | None
    scale: Sequence[object] | Mapping[Any, str] | None
    pair: Sequence[str] | None
    ties: bool | None
    kind: str | None
    costs: Mapping[Any, float] | None
    base_rate: Mapping[Any, float] | None
    calibration: str | os.PathLike[str] | None
    judge: Named | None
    prompts: Mapping[str, str | os.PathLike[str]] | None
    accounts: Mapping[str, Mapping[str, int]] | None
    cache: str | os.PathLike[str] | None
    max_error: float | None
    adversary: Mapping[str, Any] | None
    seed: int | None
