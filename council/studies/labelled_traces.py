"""What every study starts from: a source's labels, as traces."""

from council.base.notices import Notice, notice_of
from council.files.votes.non_seat_columns import seats_that_know_the_gold
from council.protocols.parsing.open_answers import NONE_OF_THESE
from council.protocols.rows import Rows
from council.protocols.trace import Trace
from council.studies.splits import TooFewLabels


def labelled_traces(rows: Rows) -> tuple[list[Trace], list[Notice]]:
    """The traces that can be scored, in an order that owes nothing to the table's, and notices about them."""
    traces = list(map(rows.trace, rows.in_fixed_order(rows.labelled)))
    if not traces:
        raise TooFewLabels("no question has a gold answer, so nothing can be scored")
    notices = rows.notices
    noun = "games" if len({game.seed for game in rows.games}) > 1 else "questions"
    if unlabelled := sum(gold is None for gold in rows.golds):
        message = f"{unlabelled} {noun} have no gold, and were left out"
        notices.append(notice_of("no_gold", message, questions=unlabelled))
    if failed := sum(rows.golds[row] is not None for row in rows.failed):
        message = f"no seat answered {failed} {noun} that have a gold, so they were left out"
        notices.append(notice_of("no_answer", message, questions=failed))
    if repeats := len(rows) - unlabelled - failed - len(traces):
        message = f"{repeats} labelled rows repeat another, and were left out"
        notices.append(notice_of("repeated_rows", message, rows=repeats))
    if cut := sum(trace.was_asked_in_turn for trace in traces):
        message = (
            f"on {cut} questions the seats were asked one at a time, so every rule has only the answers that were "
            "asked for, and later seats are scored on the harder questions; `council run` asks them all"
        )
        notices.append(notice_of("escalated_traces", message, questions=cut))
    always_offered = set.intersection(*(set(trace.labels) for trace in traces))
    strays = sorted(always_offered - {trace.gold for trace in traces} - {NONE_OF_THESE})
    if strays and rows.task.is_implicit:
        message = f"{strays!r:.200} count as candidates but are never the gold; --missing names any that is no vote"
        notices.append(notice_of("stray_candidate", message, candidates=strays))
    return traces, notices + seats_that_know_the_gold(rows)
