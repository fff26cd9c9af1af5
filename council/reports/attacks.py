"""A stress test in a report: whether it is of these traces, and the attacks that have no dose to plot."""

from collections.abc import Sequence

from council.base.errors import InputError
from council.base.notices import Notice
from council.protocols.trace import Trace, count_questions
from council.studies.stress import Stress, StressRow, fingerprint


def check_stress(stress: Stress, scorable: Sequence[Trace]) -> list[Notice]:
    way_out = "run `council stress` on this file, with the same --seats"
    questions = count_questions(scorable)
    # A stored result may have counted each seed's game as a question.
    if stress.questions not in (questions, len(scorable)):
        raise InputError(
            f"the stress test is of other data: it had {stress.questions:,} labelled questions, and there are "
            f"{questions:,} here; {way_out}"
        )
    if stress.data is None:
        message = "the stress result doesn't say which traces it was made from, so only their number was checked"
        return [Notice(code="stress_unchecked", message=message)]
    if stress.data != fingerprint(scorable):
        raise InputError(f"the stress test is of other data: its seats, answers or golds are not these; {way_out}")
    return []


def late_attacks(stress: Stress) -> dict[str, dict[str, StressRow]]:
    """The clean scores, then those under sleepers and shifts: by the attack in words, and then by rule."""
    attacks: dict[str, dict[str, StressRow]] = {}
    for row in stress.rows:
        if row.condition.schedule in ("clean", "sleeper", "shift"):
            name = f"{row.condition}, {'blind' if row.blind else 'informed'}" if row.condition.k else "No attack"
            attacks.setdefault(name, {})[row.arm] = row
    return attacks if len(attacks) > 1 else {}
