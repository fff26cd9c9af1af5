"""Every two systems' figures and their difference, as text for the page to choose from."""

from itertools import combinations
from typing import Any

from council.measurement import wording
from council.measurement.leaderboard import Leaderboard
from council.measurement.results import Gap, Measurement, leading, name_of, ranked
from council.reports.results import Results

_HIGHER = {"higher": 1, "lower": -1, "can't tell": 0}


def side_by_side(results: Results) -> dict[str, Any] | None:
    """The `systems`, and `lines` that each have a `title`, every system's figure, and the `gaps` between them.

    A gap has the places of two systems, the first one's lead, and which is shown to be higher: 1, -1, 0 or None.
    """
    result, board = results.measurement, results.leaderboard
    if board:
        return {"systems": list(board.systems), "lines": [_ratings(board)]}
    if result is None or len(result.groups) < 2:
        return None
    systems = list(map(name_of, ranked(result)))
    parts = {result.title: result, **({} if result.is_by_criterion else result.criteria)}
    return {"systems": systems, "lines": [_line(title, own, systems) for title, own in parts.items()]}


def _line(title: str, result: Measurement, systems: list[str]) -> dict[str, Any]:
    place_of = {name.casefold(): place for place, name in enumerate(systems)}
    place = {key: place_of[name] for key in result.groups if (name := name_of(key).casefold()) in place_of}

    def gap_of(gap: Gap) -> list[Any]:
        text = f"{wording.step_with_unit(result, gap.value)} ({wording.step_span(result, gap.interval)})"
        return [place[gap.first], place[gap.second], text, _HIGHER.get(wording.gap_finding(gap))]

    shown = {number: leading(result.groups[key]) for key, number in place.items()}
    return {
        "title": title,
        "figures": {n: [wording.amount(result, x.value), wording.span(result, x.interval)] for n, x in shown.items()},
        "gaps": [gap_of(gap) for gap in result.differences if gap.first in place and gap.second in place],
    }


def _ratings(board: Leaderboard) -> dict[str, Any]:
    standings = list(board.systems.items())
    figures = {
        place: [f"{own.rating:.0f}", "{:.0f} to {:.0f}".format(*own.interval) if own.interval else "no interval"]
        for place, (_, own) in enumerate(standings)
    }
    gaps = []
    for (one, (_, own)), (other, (name, rival)) in combinations(enumerate(standings), 2):
        if name in own.beats:
            higher = int(name in own.above) if own.interval and rival.interval else None
            gaps.append([one, other, f"a {own.beats[name]:.0%} chance of winning", higher])
    return {"title": "Rating", "figures": figures, "gaps": gaps}
