"""A recommendation in plain words, which claims only what the intervals support."""

from collections.abc import Sequence

from council.evaluation.bootstrap_scores import BootstrapScores
from council.evaluation.results import Difference, HeadToHead, SeatResult

#: The arms that every recommendation is held against, whether they were asked for or not.
YARDSTICKS = BASE_RATE, BEST_SEAT = ("base-rate", "best-seat")
_REFERENCES = {"plurality": "a plain vote", BEST_SEAT: "the best single seat, chosen on the same labels"}
# Gains below these are not worth a council's calls.
_SLIGHT_ACCURACY = 0.03
_SLIGHT_BRIER = 0.03


def advise(bootstrap: BootstrapScores, arms: Sequence[str], seats: Sequence[SeatResult]) -> tuple[str, str]:
    """The leading arm, by Brier score if any arm has one, and the advice. `bootstrap` also has the `YARDSTICKS`."""
    best = _leader(bootstrap, arms)
    rules = [arm for arm in arms if arm != BASE_RATE]
    councils = [arm for arm in rules if arm != BEST_SEAT]
    doubt = _against_the_base_rate(bootstrap, _leader(bootstrap, rules)) if rules else None
    top = max(seats, key=lambda seat: seat.accuracy)
    one_seat = None
    if councils and len(seats) > 1 and not doubt:
        one_seat = _against_one_seat(bootstrap.head_to_head(_leader(bootstrap, councils), BEST_SEAT), top.seat)
    may_recommend = not doubt and (best == BEST_SEAT or not (one_seat or "").startswith("One seat"))
    words = [*filter(None, (doubt, one_seat)), _ranking(bootstrap, arms, best, may_recommend)]
    for arm in rules:
        gap = bootstrap.head_to_head(best, arm).accuracy
        name = _REFERENCES.get(arm, arm)
        if arm == best or (arm == BEST_SEAT and one_seat):
            continue
        if _clear(gap) and (gap.mean < 0 or arm in _REFERENCES):
            words.append(f"It is {'more' if gap.mean > 0 else 'less'} accurate than {name} ({_points(gap)}).")
        elif arm in _REFERENCES:
            words.append(f"Its accuracy can't be told from that of {name} ({_points(gap)}).")
    if top.accuracy > bootstrap.interval(best, "right")[1]:
        words.append(
            f"With hindsight, {top.seat} alone is more accurate ({top.accuracy:.1%}); more labels may find that."
        )
    return best, " ".join(words)


def _leader(bootstrap: BootstrapScores, arms: Sequence[str]) -> str:
    if with_brier := [arm for arm in arms if bootstrap.has_probability(arm)]:
        return min(with_brier, key=lambda arm: bootstrap.mean(arm, "brier"))
    return max(arms, key=lambda arm: bootstrap.mean(arm, "right"))


def _ranking(bootstrap: BootstrapScores, arms: Sequence[str], best: str, may_recommend: bool) -> str:
    by_brier = bootstrap.has_probability(best)
    measure = "lowest Brier score" if by_brier else "highest accuracy"
    duels = {arm: bootstrap.head_to_head(best, arm) for arm in arms if arm != best}
    contenders = {arm: duel for arm, duel in duels.items() if duel.brier or not by_brier}
    tied = [arm for arm, duel in contenders.items() if not _clear(duel.brier or duel.accuracy)]
    if not duels:
        return f"Only {best} was run, so there is no other rule to weigh it against."
    if tied:
        return f"{best} has the {measure}, but this data can't tell it from {', '.join(tied)}."
    if not may_recommend:
        return f"Of these arms, {best} has the {measure}."
    return f"Use {best}: it has the {measure}, by a margin that the 95% intervals support."


def _against_the_base_rate(bootstrap: BootstrapScores, arm: str) -> str | None:
    """None if the arm plainly beats it."""
    duel = bootstrap.head_to_head(arm, BASE_RATE)
    least, most, slight = _gain(duel)
    if least > 0:
        return None
    figures = f"{arm} against it: {_figures(duel)}"
    if most <= slight:
        return f"No rule beats ignoring the seats and predicting the base rate, so they are of no use here ({figures})."
    return (
        "No rule is shown to beat ignoring the seats and predicting the base rate, but the labels are too few to "
        f"tell ({figures})."
    )


def _against_one_seat(duel: HeadToHead, top: str) -> str | None:
    """None if the council is plainly the more accurate."""
    least, most = duel.accuracy.interval
    least_gain, most_gain, slight = _gain(duel)
    figures = f"{duel.arm} against the best seat: {_figures(duel)}"
    if least > 0:
        return None
    if most <= _SLIGHT_ACCURACY and (most_gain <= slight or least_gain <= 0):
        return f"One seat is as good as the council, for fewer calls ({figures}). Here that is {top}."
    if most <= _SLIGHT_ACCURACY:
        return f"One seat is as accurate as the council, which adds only better probabilities ({figures})."
    if least_gain > 0:
        return f"The council's probabilities beat one seat's; the labels are too few to tell on accuracy ({figures})."
    return f"One seat may be as good as the council: the labels are too few to tell ({figures})."


def _gain(duel: HeadToHead) -> tuple[float, float, float]:
    """The least and the most that the arm may gain, in Brier score if it has one, and what counts as slight."""
    if duel.brier:
        return -duel.brier.interval[1], -duel.brier.interval[0], _SLIGHT_BRIER
    return *duel.accuracy.interval, _SLIGHT_ACCURACY


def _figures(duel: HeadToHead) -> str:
    if duel.brier is None:
        return _points(duel.accuracy)
    low, high = duel.brier.interval
    return f"{_points(duel.accuracy)}; Brier score {duel.brier.mean:+.3f}, interval {low:+.3f} to {high:+.3f}"


def _points(gap: Difference) -> str:
    low, high = gap.interval
    return f"{gap.mean * 100:+.1f} points, interval {low * 100:+.1f} to {high * 100:+.1f}"


def _clear(difference: Difference) -> bool:
    return difference.interval[0] > 0 or difference.interval[1] < 0
