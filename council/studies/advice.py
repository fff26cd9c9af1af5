"""A recommendation in plain words, which claims only what the intervals support."""

from collections.abc import Sequence

from council.aggregators.registry import DEFAULT
from council.studies.bootstrap import BootstrapScores
from council.studies.results import Difference, HeadToHead, SeatResult
from council.studies.seats import best_alone

BASE_RATE = "base-rate"
BEST_SEAT = "best-seat"
#: The arms that every recommendation is held against, whether they were asked for or not.
YARDSTICKS = (BASE_RATE, BEST_SEAT)
_REFERENCES = {"plurality": "a plain vote", BEST_SEAT: "the best single seat, chosen on the same labels"}
# Gains below these are not worth a council's calls. The second is a share of the yardstick's Brier score.
_SLIGHT_ACCURACY = 0.03
SLIGHT_BRIER = 0.1
# A yardstick that made fewer mistakes than this left too little to gain for any gain to show.
_FEWEST_MISTAKES = 10


def advise(
    bootstrap: BootstrapScores,
    arms: Sequence[str],
    seats: Sequence[SeatResult],
    questions: int,
    best_seat: str | None = None,
) -> tuple[str, str]:
    """The leading arm, by Brier score if any arm has one, and the advice. `bootstrap` also has the `YARDSTICKS`.

    `best_seat` says which one does best alone, where that is not simply the most accurate of the `seats`.
    """
    best = _leader(bootstrap, arms)
    rules = [arm for arm in arms if arm != BASE_RATE]
    councils = [arm for arm in rules if arm != BEST_SEAT]
    doubt = _against_the_base_rate(bootstrap, rules, questions) if rules else None
    top = best_alone(seats)
    one_seat = None
    one_may_do = False
    if councils and len(seats) > 1 and not doubt:
        leader = _leader(bootstrap, councils)
        one_seat, one_may_do = _against_one_seat(bootstrap, leader, best_seat or top.seat, questions)
    may_recommend = not doubt and (best == BEST_SEAT or not one_may_do)
    words = [*filter(None, (doubt, one_seat)), _ranking(bootstrap, arms, best, may_recommend)]
    for arm in rules:
        gap = bootstrap.head_to_head(best, arm).accuracy
        name = _REFERENCES.get(arm, arm)
        if arm == best or (arm == BEST_SEAT and one_seat):
            continue
        if _clear(gap) and (gap.mean < 0 or arm in _REFERENCES):
            words.append(f"It is {'more' if gap.mean > 0 else 'less'} accurate than {name} ({points_in_words(gap)}).")
        elif arm in _REFERENCES:
            words.append(f"Its accuracy can't be told from that of {name} ({points_in_words(gap)}).")
    if (top.accuracy or 0) > max(bootstrap.interval(best, "right")[1], bootstrap.mean(BASE_RATE, "right")):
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
        return f"Of these rules, {best} has the {measure}."
    return f"Use {best}: it has the {measure}, by a margin that the 95% intervals support."


def _against_the_base_rate(bootstrap: BootstrapScores, rules: Sequence[str], questions: int) -> str | None:
    """A warning that no rule is shown to beat the base rate, or None if the leading rule plainly does."""
    duel = bootstrap.head_to_head(_leader(bootstrap, rules), BASE_RATE)
    if _is_better(duel):
        return None
    figures = f"{duel.arm} against it: {_figures(duel)}"
    if duel.accuracy.interval[0] > 0 and not _is_slight(bootstrap, duel):
        return f"No rule's probabilities are shown to beat the base rate's, though the answers do ({figures})."
    if not (_can_tell(bootstrap, duel, questions) and _is_slight(bootstrap, duel)):
        return (
            "No rule is shown to beat ignoring the seats and predicting the base rate, but the labels are too few to "
            f"tell ({figures})."
        )
    has_the_default = any(rule.split(" @ ")[0] == DEFAULT for rule in rules)
    lesson = "so they are of little use here" if has_the_default else f"of those that were run; try {DEFAULT}"
    return f"No rule beats ignoring the seats and predicting the base rate, {lesson} ({figures})."


def _against_one_seat(bootstrap: BootstrapScores, arm: str, top: str, questions: int) -> tuple[str | None, bool]:
    """What to say, unless the council is plainly the more accurate; and whether one seat may do in its place."""
    duel = bootstrap.head_to_head(arm, BEST_SEAT)
    least, most = duel.accuracy.interval
    figures = f"{arm} against the best seat: {_figures(duel)}"
    if least > 0:
        return None, False
    is_as_accurate = most <= _SLIGHT_ACCURACY and _can_tell(bootstrap, duel, questions)
    if is_as_accurate and (_is_slight(bootstrap, duel) or not _is_better(duel)):
        return f"One seat is as good as the council, for fewer calls ({figures}). Here that is {top}.", True
    if is_as_accurate:
        return f"One seat is as accurate as the council, which adds only better probabilities ({figures}).", True
    if _is_better(duel):
        gain = "The council's probabilities beat one seat's"
        return f"{gain}; the labels are too few to tell on accuracy ({figures}).", False
    return f"One seat may be as good as the council: the labels are too few to tell ({figures}).", True


def _is_better(duel: HeadToHead) -> bool:
    return duel.brier.interval[1] < 0 if duel.brier else duel.accuracy.interval[0] > 0


def _is_slight(bootstrap: BootstrapScores, duel: HeadToHead) -> bool:
    """Whether even the largest gain that the interval allows is slight."""
    if duel.brier:
        return -duel.brier.interval[0] <= SLIGHT_BRIER * bootstrap.mean(duel.baseline, "brier")
    return duel.accuracy.interval[1] <= _SLIGHT_ACCURACY


def _can_tell(bootstrap: BootstrapScores, duel: HeadToHead, questions: int) -> bool:
    """Whether there are enough questions to show a slight gain.

    Where two arms never differ, the bootstrap's interval is a point. They may still differ on 3 in so many.
    """
    mistakes = questions * (1 - bootstrap.mean(duel.baseline, "right"))
    return 3 / questions <= _SLIGHT_ACCURACY and (mistakes >= _FEWEST_MISTAKES or questions >= 100 * _FEWEST_MISTAKES)


def _figures(duel: HeadToHead) -> str:
    if duel.brier is None:
        return points_in_words(duel.accuracy)
    return f"{points_in_words(duel.accuracy)}; Brier score {brier_in_words(duel.brier)}"


def brier_in_words(gap: Difference) -> str:
    low, high = gap.interval
    return f"{gap.mean:+.3f}, interval {low:+.3f} to {high:+.3f}"


def points_in_words(gap: Difference) -> str:
    low, high = gap.interval
    return f"{gap.mean * 100:+.1f} points, interval {low * 100:+.1f} to {high * 100:+.1f}"


def _clear(difference: Difference) -> bool:
    return difference.interval[0] > 0 or difference.interval[1] < 0


def about_runs(bootstrap: BootstrapScores, duels: Sequence[HeadToHead]) -> str:
    """What the runs' difference is under the rule that does best on any of them."""
    leader = _leader(bootstrap, [arm for duel in duels for arm in (duel.arm, duel.baseline)])
    sentences = []
    for duel in (duel for duel in duels if leader in (duel.arm, duel.baseline)):
        is_clear = _clear(duel.brier or duel.accuracy)
        finding = "is better than" if _is_better(duel) else "is worse than" if is_clear else "can't be told from"
        sentences.append(f"{duel.arm} {finding} {duel.baseline} ({_figures(duel)}).")
    return " ".join(sentences)
