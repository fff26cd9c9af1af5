"""`rank`: from battles between systems to their ratings, with intervals that people's votes back."""

import math
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import compress
from typing import Any, Unpack

import numpy as np
from pydantic import Field
from scipy.special import expit, stdtrit

from council.aggregators._core.tally import Floats, Mask
from council.base.errors import InputError
from council.base.frozen import Frozen
from council.base.notices import Notice, WithNotices, notice_of
from council.base.settings import nearest
from council.config.plugins import Plugins, load_plugins
from council.display.result import Record, Result, fields_of
from council.files.layout import Columns, FileSettings
from council.files.loading import Reading, Traces
from council.files.votes.non_seat_columns import seats_that_know_the_gold
from council.grading.verdicts import Verdicts
from council.labels.checks import in_one_block, unlike_the_votes
from council.labels.design import Partition, SampleDesign
from council.labels.sheets import GoldSource
from council.measurement.battles import Votes, read_battles
from council.measurement.bradley_terry import Battles, Ratings, rate
from council.measurement.prediction_powered import Interval
from council.measurement.rates import gap_of_the_labelled
from council.protocols.labels import as_label, match_label

#: Elo points to a logit: 400 points are odds of ten to one.
ELO = 400 / math.log(10)
MEAN_RATING = 1000
# With fewer labels, the judges' bias would be known from its prior and not from them.
_FEWEST_TO_CORRECT_BY = 20


class Standing(Frozen):
    """One system's place on a leaderboard.

    Attributes:
        rating: In Elo points. The mean of its league is 1,000, and 400 points are odds of ten to one.
        interval: The rating's 95% interval, or None if no labels back one.
        rank: Its place in its league, by `rating`.
        ranks: The best and the worst place that it may have, or None with no `interval`.
        league: A number, from 1, that the systems share which have met, even through others.
        battles: How many it was in, and `labels` on how many of those a person voted.
        beats: For each other system of its league, the chance that it wins a battle. A tie counts as half a win.
        above: Those whose ratings it is shown to be above: the 95% interval of the difference excludes zero.
        is_contradicted: Whether its own labels show that the judges treat it unlike the others.
    """

    rating: float
    interval: Interval | None
    rank: int
    ranks: tuple[int, int] | None
    league: int
    battles: int
    labels: int
    beats: dict[str, float] = Field(repr=False)
    above: list[str] = Field(repr=False)
    is_contradicted: bool


class Leaderboard(Result, WithNotices):
    """Bradley-Terry ratings of systems.

    Attributes:
        systems: Each one's `Standing`: the largest league first, and in each the highest rating.
        battles: How many were counted, and `labels` on how many of those a person voted.
        seats: The judges whose votes were read.
        assumes: What the intervals rest on.
        notices: Whatever speaks against that, and what was left out. `warnings` is their text.
    """

    __view__ = "council.measurement.leaderboard_view:leaderboard_view"

    systems: dict[str, Standing]
    battles: int
    labels: int
    seats: list[str]
    assumes: str = "people voted on a random sample of the battles, and the judges treat the systems much alike"

    def chance(self, first: object, second: object) -> float:
        """The chance that the `first` system beats the `second` in a battle. A tie counts as half a win."""
        one, other = map(self._named, (first, second))
        if self.systems[one].league != self.systems[other].league:
            raise InputError(f"{one!r} and {other!r} never met, even through others, so nothing says which is better")
        return self.systems[one].beats.get(other, 0.5)

    def _named(self, given: object) -> str:
        name = match_label(given, self.systems)
        if name is None:
            raise InputError(f"there is no system {given!r:.80}; {nearest(as_label(given), self.systems)}")
        return name

    def _records(self) -> Iterator[Record]:
        for name, own in self.systems.items():
            best, worst = own.ranks or (None, None)
            yield {
                "system": name,
                **fields_of(own, "rank rating interval"),
                "best_rank": best,
                "worst_rank": worst,
                **fields_of(own, "league battles labels"),
            }


def rank(
    source: Traces | Verdicts,
    *,
    systems: str | Sequence[str],
    golds: GoldSource | None = None,
    seats: Collection[str] | None = None,
    candidates: Sequence[object] | None = None,
    columns: Columns | None = None,
    plugin: Plugins = None,
    **settings: Unpack[FileSettings],
) -> Leaderboard:
    """A leaderboard with 95% intervals, from judged battles and a random few on which people voted.

    The ratings are those that people would give, were they to vote on very many battles like these. Their votes show
    how far to trust each judge, and which systems the judges favour. Ties count as halves. No model is called.

    Args:
        source: Recorded votes, a verdict table or traces: a file, a data frame, rows, or what `decide` returned.
            People's votes are its golds. It may have them alone, and no judge.
        systems: The two columns that name each battle's systems, of which there may be 500.
        golds: More of people's votes, as for `measure`.
        seats: The judges to keep. Other columns are then left alone.
        candidates: What a vote for the first column says, one for the second, and perhaps a tie. It isn't needed for
            votes such as `a`, `2`, `model_b` or `tie`, or for those that name the winning system.
        columns: The table's own names for our fields, as in `{"gold": "winner"}`.
        plugin: Python files to run first, whose rules and protocols can then be named.
        settings: `header`, `sheet`, `gold_as`, `missing` and `criterion`, as for `aggregate`.

    Returns:
        Each of the `systems` with its `rating`, `interval` and `ranks`, and the `chance` that one beats another.

    Raises:
        InputError: If the table can't be read in just one way, or has no battle that can be counted.

    >>> board = rank("battles.csv", systems=("system_a", "system_b"))
    >>> list(board.systems), board.systems["large"].ranks
    (['large', 'medium', 'small', 'tiny'], (1, 1))
    >>> board.chance("large", "tiny") > 0.8
    True
    """
    load_plugins(plugin)
    reading = Reading.of(seats, candidates, None, columns, **settings)
    return leaderboard_of(read_battles(source, systems, reading, golds))


def leaderboard_of(votes: Votes) -> Leaderboard:
    counts, notices = _countable(votes)
    design = replace(SampleDesign.of(votes.rows), is_labelled=~np.isnan(votes.golds)).within(np.flatnonzero(counts))
    present, sides = np.unique(votes.sides.of_row[:, counts].ravel(), return_inverse=True)
    names = [votes.sides.names[number] for number in present]
    first, second = sides.reshape(2, -1)
    its_votes = votes.votes[np.flatnonzero(counts)]
    battles = Battles(len(names), first, second, its_votes, votes.voters[counts], votes.golds[counts], design.clusters)

    ratings = rate(battles)
    is_backed, why_not = _backed(votes, battles, design, names)
    standings = _standings(battles, ratings, names, is_backed)
    notices += [*why_not, *_about(standings, battles, ratings, names), *votes.rows.reading_notices]
    notices += votes.rows.rater_notices
    if votes.rows.games and not battles.is_labelled.all():
        notices += seats_that_know_the_gold(votes.rows)
    return Leaderboard(
        systems=standings,
        battles=len(first),
        labels=int(battles.is_labelled.sum()),
        seats=votes.seats,
        notices=notices,
    )


def _countable(votes: Votes) -> tuple[Mask, list[Notice]]:
    """The rows that are battles with an outcome, and notices of the others."""
    first, second = votes.sides.of_row
    faults = {
        "lack a system's name": (first < 0) | (second < 0),
        "set a system against itself": first == second,
        "have no vote, by a judge or a person": (votes.voters == 0) & np.isnan(votes.golds),
    }
    counts, notices = np.ones(len(first), bool), []
    for reason, has_it in faults.items():
        if rows := int((counts & has_it).sum()):
            lost = np.setdiff1d(
                votes.sides.of_row[:, counts], [-1, *np.unique(votes.sides.of_row[:, counts & ~has_it])]
            )
            names = [votes.sides.names[number] for number in lost]
            message = f"{rows:,} rows {reason}, and are left out" + f", and with them {_listed(names)}" * bool(names)
            notices.append(notice_of("battles_left_out", message, rows=rows, systems=names))
        counts &= ~has_it
    if not counts.any():
        causes = "; ".join(notice.message for notice in (*notices, *votes.rows.reading_notices))
        raise InputError(f"{votes.rows.table.name} has no battle to count: {causes}")
    return counts, notices


def _backed(votes: Votes, battles: Battles, design: SampleDesign, names: list[str]) -> tuple[Mask, list[Notice]]:
    """The systems whose intervals the labels back, and notices of why they don't back the others."""
    advice = "label rows from `council sample`"
    none = np.zeros(battles.size, bool)
    labels = int((battles.is_labelled & (battles.voters > 0)).sum())
    if labels < _FEWEST_TO_CORRECT_BY and not battles.is_labelled.all():
        cause = f"only {labels} judged battles have" if labels else "no judged battle has"
        how = "little more than" if battles.is_labelled.any() else "only"
        message = f"{cause} a gold, so the ratings are {how} the judges' word, with no interval; {advice}"
        return none, [notice_of("no_interval", message, labels=labels)]
    notices = in_one_block(np.flatnonzero(battles.is_labelled).tolist(), range(len(battles.golds)))
    doubts = [*votes.rows.doubts, *unlike_the_votes(votes.rows)]
    if sign := _sign_of_picking(battles, design, votes.sides.labels):
        doubts.append(Notice(code="labels_not_random", message=f"{sign}, so no interval would hold; {advice}"))
    if doubts:
        return none, [*doubts, *notices]
    # Each battle stands once for each of its systems, whichever column names it.
    twice = design.within(np.tile(np.arange(len(battles.golds)), 2))
    by_system = replace(twice, strata=[Partition("system", names, np.append(battles.first, battles.second))])
    short = by_system.about_the_unrepresented()
    lacking: Any = short[0].data["values"] if short else []
    is_backed = ~np.isin(names, lacking)
    return is_backed, [*(notice_of("labels_not_random", x.message, **x.data) for x in short), *notices]


def _sign_of_picking(battles: Battles, design: SampleDesign, systems: Collection[str]) -> str | None:
    """What shows that the labels are no random sample, if anything does."""
    for stratum in design.strata:
        if stratum.column not in systems and not replace(design, strata=[stratum]).is_even:
            return (
                f"the labels lean to some values of {stratum.column!r:.80} (--column ignore=NAME sets a column aside)"
            )
    judged = battles.within(battles.voters > 0)
    if not len(judged.voters):
        return None
    unweighted = replace(design.within(np.flatnonzero(battles.voters)), strata=[])
    signs = {"agree": abs(2 * judged.by_the_judges - 1), "vote": judged.voters / judged.voters.max()}
    for verb, values in signs.items():
        if gap := gap_of_the_labelled(values, unweighted):
            return f"the judges {verb} far {'more' if gap > 0 else 'less'} often on the labelled rows than on the rest"
    return None


def _standings(battles: Battles, ratings: Ratings, names: list[str], is_backed: Mask) -> dict[str, Standing]:
    # Rounding hides the last digits, which depend on the order in which the rows were added up.
    def points(logits: Floats) -> list[float]:
        return list((MEAN_RATING + ELO * logits).round(4).tolist())

    values, variances = ratings.values, np.diag(ratings.covariance)
    errors = stdtrit(max(1, len(np.unique(battles.clusters[battles.is_labelled])) - 1), 0.975)
    rating, lows, highs = (points(values + side * errors * np.sqrt(variances)) for side in (0, -1, 1))
    gaps = values[:, None] - values
    margins = errors * np.sqrt(abs(variances[:, None] + variances - 2 * ratings.covariance))
    together = battles.leagues[:, None] == battles.leagues
    is_above = together & (gaps > margins) & is_backed & is_backed[:, None]
    chances, sizes = expit(gaps).round(6).tolist(), together.sum(axis=1)
    order = sorted(range(battles.size), key=lambda x: (-sizes[x], battles.leagues[x], -rating[x]))
    leagues = list(dict.fromkeys(battles.leagues[order]))
    played, labelled = battles.count(), battles.count(battles.is_labelled)
    standings = {}
    for x in order:
        rivals = [other for other in order if together[x, other] and other != x]
        standings[names[x]] = Standing(
            rating=rating[x],
            interval=(lows[x], highs[x]) if is_backed[x] else None,
            rank=1 + sum(rating[other] > rating[x] for other in rivals),
            ranks=(1 + is_above[:, x].sum(), sizes[x] - is_above[x].sum()) if is_backed[x] else None,
            league=1 + leagues.index(battles.leagues[x]),
            battles=played[x],
            labels=labelled[x],
            beats={names[other]: chances[x][other] for other in rivals},
            above=[names[other] for other in rivals if is_above[x, other]],
            is_contradicted=bool(ratings.exceptions[x] > 0.5),
        )
    return standings


def _about(standings: dict[str, Standing], battles: Battles, ratings: Ratings, names: list[str]) -> list[Notice]:
    """Notices of systems that never met, that the judges treat unlike the rest, or that won or lost every battle."""
    notices = []
    count = max(standing.league for standing in standings.values())
    if count > 1:
        leagues = [[name for name in standings if standings[name].league == x + 1] for x in range(count)]
        message = (
            f"the systems form {count} leagues that never met, even through others, so ratings can be compared only "
            f"within each: {'; '.join(', '.join(league)[:100] for league in leagues):.400}"
        )
        notices.append(notice_of("systems_not_connected", message, leagues=leagues))
    if odd := [name for name in standings if standings[name].is_contradicted]:
        message = (
            f"people's votes show that the judges treat {_listed(odd)} unlike the other systems, so that rating "
            "leans on its own labels; label more rows"
        )
        notices.append(notice_of("pooling_contradicted", message, groups=odd))
    lead = battles.sides.T @ (2 * ratings.outcomes - 1)
    if extreme := list(compress(names, abs(lead) == battles.count())):
        message = (
            f"{_listed(extreme)} won every battle or lost every one, so nothing shows how far off the rest they are"
        )
        notices.append(notice_of("weak_fit", message, systems=extreme))
    return notices


def _listed(names: Iterable[str]) -> str:
    return f"{', '.join(names):.200}"
