"""A verdict as it waits on disk, apart from its trace."""

from typing import NamedTuple, Self

from pydantic_core import from_json

from council.base.notices import Notice
from council.calibration.verdict import Verdict
from council.protocols.trace import Trace


class DetachedVerdict(NamedTuple):
    """What a table shows of a verdict, and the whole of it as JSON. It is read many times, and this is quick to."""

    answer: str
    posterior: dict[str, float]
    calibrated: bool
    abstained: bool
    score: float | None
    reason: str
    notices: list[Notice]
    json: str

    @classmethod
    def of(cls, verdict: Verdict) -> Self:
        shown = {name: getattr(verdict, name) for name in cls._fields if name != "json"}
        return cls(**shown, json=verdict.model_dump_json(exclude={"trace"}))

    def with_trace(self, trace: Trace) -> Verdict:
        # The trace is put in afterwards, since that of a row that failed may have no candidates to validate.
        return Verdict.model_validate(from_json(self.json) | {"trace": _ANY_TRACE}).model_copy(update={"trace": trace})


_ANY_TRACE = Trace.from_votes(["yes", "no"], [])
