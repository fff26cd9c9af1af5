"""A leaderboard, with a table for each league."""

from itertools import groupby, zip_longest

from rich.console import Group, RenderableType

from council.base.terminal import cell, ruled_table
from council.measurement.leaderboard import Leaderboard


def leaderboard_view(board: Leaderboard) -> RenderableType:
    judges = f"Judges: {', '.join(board.seats) or 'none':.300}."
    parts: list[RenderableType] = [
        cell(f"{len(board.systems)} systems, {board.battles:,} battles, {board.labels:,} labels. {judges}", "bold")
    ]
    leagues = [list(names) for _, names in groupby(board.systems, lambda name: board.systems[name].league)]
    for number, names in enumerate(leagues, 1):
        title = f"League {number}" if len(leagues) > 1 else "System"
        table = ruled_table(
            title, "Rank", "Rating", "95% interval", "Possible ranks", "Wins against next", "Battles", "Labels"
        )
        for name, below in zip_longest(names, names[1:]):
            own = board.systems[name]
            table.add_row(
                cell(name),
                str(own.rank),
                f"{own.rating:.0f}",
                "{:.0f} to {:.0f}".format(*own.interval) if own.interval else "none",
                " to ".join(map(str, dict.fromkeys(own.ranks))) if own.ranks else "unknown",
                f"{own.beats[below]:.0%}" if below else "",
                f"{own.battles:,}",
                f"{own.labels:,}",
            )
        parts.append(table)
    parts.append("Ratings are Elo points, with a mean of 1000. A tie is half a win. --json has every pair's chance.")
    if board.labels < board.battles and any(own.interval for own in board.systems.values()):
        parts.append(f"The intervals assume that {board.assumes}.")
    return Group(*parts)
