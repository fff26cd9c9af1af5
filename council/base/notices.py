"""The one kind of warning: a stable code for programs, and a sentence for people."""

from collections.abc import Iterable, Mapping
from typing import Any, Literal, Self

from pydantic import Field, JsonValue, model_validator

from council.base.frozen import Frozen

#: A code keeps its meaning in every later release. Its sentence may be reworded.
NoticeCode = Literal[
    # Why a verdict is not calibrated.
    "no_fit",
    "unknown_origin",
    "council_changed",
    "too_few_labels",
    "worse_than_guessing",
    "no_probability",
    "seat_not_in_fit",
    "served_model_changed",
    "question_outside_fit",
    "instructions_outside_fit",
    "seats_missing",
    "rule_caution",
    "drift_alarm",
    "state_unreadable",
    "fit_unreadable",
    # What else bears on a verdict.
    "abstained",
    "tie",
    "costs_decided",
    "stakes_not_used",
    "seat_failed",
    "seat_silent",
    "seat_down",
    "questions_changed",
    "illegal_move",
    "turns_not_counted",
    "call_adjusted",
    "adversary",
    "candidate_count",
    "drift_recovered",
    "state_not_saved",
    "trace_not_saved",
    "cache_unusable",
    # About a seat, from `check`.
    "model_ending",
    # About a fit.
    "weak_fit",
    "calibration_failures",
    "unmatched_golds",
    "feedback_held",
    "feedback_dropped",
    # About a table.
    "gold_guessed",
    "column_not_shown",
    "suspect_seat",
    "open_answers",
    "golds_unlike_answers",
    "not_a_pair",
    "golds_conflict",
    "golds_not_used",
    "golds_by_id",
    "raters_split",
    "raters_settled",
    "raters_unsure",
    "labels_held_out",
    "golds_unlike_votes",
    "labels_outdated",
    "rows_not_represented",
    "mix_moved",
    "kept_aside",
    "columns_dropped",
    "record_not_used",
    "labels_in_a_block",
    "labels_unlike_rows",
    "no_answer",
    "confidence_off_by_group",
    # About criteria.
    "not_scored",
    "one_fit_for_criteria",
    # About a rate.
    "no_interval",
    "labels_not_random",
    "labels_weighted",
    "pooling_contradicted",
    # About a leaderboard, or two runs.
    "systems_not_connected",
    "battles_left_out",
    "rows_not_paired",
    "changes_assumed",
    # About a study or a report.
    "no_gold",
    "repeated_rows",
    "stray_candidate",
    "few_clusters",
    "rule_failed",
    "escalated_traces",
    "not_escalating",
    "prices_assumed",
    "prices_unknown",
    "worse_than_the_whole",
    "seat_only_replies",
    "missing_phase",
    "no_policy_shift",
    "too_few_to_compare",
    "report_truncated",
    "verdicts_redone",
    "verdicts_unexplained",
    "stress_unchecked",
    "traces_not_used",
    # Stored as text alone, before warnings had codes.
    "other",
]


class Notice(Frozen):
    """A warning. Match on `code`, which is stable, and show `message`, which says what happened.

    `data` has the figures and names that the message gives, so that no program need read them out of it.

    >>> notice = Notice(code="tie", message="a tie between 'yes', 'no'")
    >>> print(notice)
    a tie between 'yes', 'no'
    """

    code: NoticeCode
    message: str
    data: dict[str, JsonValue] = Field(default_factory=dict, exclude_if=lambda data: not data)

    def __str__(self) -> str:
        return self.message

    def __hash__(self) -> int:
        return hash((self.code, self.message))


def notice_of(code: NoticeCode, message: str, /, **data: Any) -> Notice:
    """A notice with its figures."""
    return Notice(code=code, message=message, data=data)


def prefixed(notice: Notice, start: str, /, **data: Any) -> Notice:
    """The notice with some words before its message, and with any more figures."""
    return notice_of(notice.code, start + notice.message, **notice.data | data)


def of_criteria(notices: Mapping[str, Iterable[Notice]]) -> list[Notice]:
    """Each criterion's notices as one list. One that not all of them have begins with the names of those that do."""
    names: dict[Notice, list[str]] = {}
    for name, its_notices in notices.items():
        for notice in dict.fromkeys(its_notices):
            names.setdefault(notice, []).append(name)
    return [
        notice if len(some) == len(notices) else prefixed(notice, f"{', '.join(some):.200}: ", criteria=some)
        for notice, some in names.items()
    ]


class WithNotices(Frozen):
    """A result that has `notices`, and their text as `warnings`. Give either, and the other is filled in."""

    notices: list[Notice] = Field(default_factory=list, repr=False)
    warnings: list[str] = Field(default_factory=list)

    @model_validator(mode="after")
    def _fill_in(self) -> Self:
        # Frozen for users; this is part of construction.
        fields: dict[str, Any] = self.__dict__
        if self.notices:
            fields["warnings"] = [notice.message for notice in self.notices]
        else:
            fields["notices"] = [Notice(code="other", message=text) for text in self.warnings]
        return self
