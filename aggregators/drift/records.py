"""What the drift tests keep of a question."""

from collections.abc import Mapping

from council.aggregators.base import leaders
from council.base.frozen import Frozen
from council.protocols.labels import label_key
from council.protocols.openings import first_answers
from council.protocols.trace import Trace


class Observation(Frozen):
    """One asking of one question.

    Attributes:
        time: Its place among all askings, those of calibration included.
        serial: Its place among those that told something new. A repeat with the same answers keeps the earlier one's.
        question: A fingerprint, by which a repeat is known. With none, it is taken for a new question.
        said: Each seat's first answer, or None if it gave none. A seat that was not asked is left out.
        first_asked: If who was asked depended on the answers, the one seat that was sure to be.
        size: The number of candidates.
        answer: The verdict, and `confidence` its confidence, if they were recorded.
        calibrated: Whether that confidence was given as a probability.
    """

    time: int
    serial: int
    question: str | None = None
    said: dict[str, str | None]
    first_asked: str | None = None
    size: int
    answer: str | None = None
    confidence: float | None = None
    calibrated: bool = False

    @classmethod
    def of(cls, trace: Trace, time: int, question: str | None = None) -> "Observation":
        first = trace.escalation.asked[0] if trace.escalation and trace.was_asked_in_turn else None
        said = first_answers(trace)
        return cls(time=time, serial=time, question=question, said=said, first_asked=first, size=len(trace.labels))

    def fair_answer(self, seat: str) -> str | None:
        """The seat's answer, or None if it gave none or was asked only because the question was hard."""
        return self.said.get(seat) if self.first_asked in (None, seat) else None

    def decided(self, posterior: Mapping[str, float], calibrated: bool) -> "Observation":
        answer = leaders(posterior)[0]
        return self.model_copy(update={"answer": answer, "confidence": posterior[answer], "calibrated": calibrated})


class Example(Frozen):
    """An observation, and its trace with the gold. One that came as feedback has its `verdict`'s id."""

    seen: Observation
    trace: Trace
    verdict: str | None = None

    @property
    def right(self) -> bool | None:
        """Whether the verdict was right, if it was recorded."""
        return None if self.seen.answer is None else self.seen.answer == self.trace.gold

    @property
    def gold_class(self) -> str:
        """The gold's class. Bare questions and pairs are all of one class, since their candidates never recur."""
        return label_key(self.trace.gold or "") if self.trace.task.has_classes else ""
