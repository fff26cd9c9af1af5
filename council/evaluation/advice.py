"""A recommendation in plain words, which claims only what the intervals support."""

from collections.abc import Sequence

from council.evaluation.bootstrap_scores import BootstrapScores
from council.evaluation.results import Difference, SeatResult

_REFERENCES = {"plurality": "a plain vote", "best-seat": "the best single seat, chosen on the same labels"}


def advise(bootstrap: BootstrapScores, arms: Sequence[str], seats: Sequence[SeatResult]) -> tuple[str, str]:
    """The leading arm, by Brier score if any arm has one, and the advice."""
    with_brier = [arm for arm in arms if bootstrap.has_probability(arm)]
    if with_brier:
        contenders = with_brier
        measure = "lowest Brier score"
        best = min(contenders, key=lambda arm: bootstrap.mean(arm, "brier"))
    else:
        contenders = list(arms)
        measure = "highest accuracy"
        best = max(contenders, key=lambda arm: bootstrap.mean(arm, "right"))
    duels = {arm: bootstrap.head_to_head(best, arm) for arm in arms if arm != best}
    tied = [arm for arm, duel in duels.items() if arm in contenders and not _clear(duel.brier or duel.accuracy)]
    if not duels:
        words = [f"Only {best} was run, so there is nothing to weigh it against."]
    elif tied:
        words = [f"{best} has the {measure}, but this data can't tell it from {', '.join(tied)}."]
    else:
        words = [f"Use {best}: it has the {measure}, by a margin that the 95% intervals support."]
    for arm, duel in duels.items():
        gap = duel.accuracy
        name = _REFERENCES.get(arm, arm)
        low, high = gap.interval
        span = f"({gap.mean * 100:+.1f} points, interval {low * 100:+.1f} to {high * 100:+.1f})"
        if _clear(gap) and (gap.mean < 0 or arm in _REFERENCES):
            words.append(f"It is {'more' if gap.mean > 0 else 'less'} accurate than {name} {span}.")
        elif arm in _REFERENCES:
            words.append(f"Its accuracy can't be told from that of {name} {span}.")
    top = max(seats, key=lambda seat: seat.accuracy)
    if top.accuracy > bootstrap.interval(best, "right")[1]:
        words.append(
            f"With hindsight, {top.seat} alone is more accurate ({top.accuracy:.1%}); more labels may find that."
        )
    return best, " ".join(words)


def _clear(difference: Difference) -> bool:
    return difference.interval[0] > 0 or difference.interval[1] < 0
