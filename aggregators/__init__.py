"""Decision rules: each turns traces into a probability for every candidate."""

from council.aggregators.base import (
    Aggregator,
    Escalates,
    LearnsFromFeedback,
    LearnsFromUnlabelled,
    SeatEvidence,
    StopsEarly,
)
from council.aggregators.drift.alarm import Alarm
from council.aggregators.registry import make_aggregator

__all__ = [
    "Aggregator",
    "Alarm",
    "Escalates",
    "LearnsFromFeedback",
    "LearnsFromUnlabelled",
    "SeatEvidence",
    "StopsEarly",
    "make_aggregator",
]
