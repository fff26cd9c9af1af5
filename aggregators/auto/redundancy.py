"""How much of an independent vote each seat has. It needs no labels, and agreeing can only lower a seat's share."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from council.aggregators._core.tally import Floats, Mask, Tally

#: Agreement beyond chance that is assumed between two models, and how many questions that assumption is worth.
USUAL_AGREEMENT = 0.6
_ASSUMED_QUESTIONS = 3
# Agreement to this power is near 1 for copies, and near 0 for different models.
COPY_POWER = 12
# Seats of which fewer than this share answer a question are a crowd.
_CROWDED = 0.6


def usual_redundancy(tally: Tally) -> Floats:
    """How many seats share one independent vote in each pattern, if they agree as models usually do."""
    speakers = np.maximum(tally.opening.sum(axis=(1, 2)), 1)
    return np.asarray(1 + USUAL_AGREEMENT * (speakers - 1))


@dataclass(frozen=True)
class SeatCorrelation:
    """How alike the seats' answers are.

    `agreement` [seat, seat] is beyond chance, at the opening. `copies` counts each seat and its near-duplicates.
    `company` [seat, seat] is on what share of one seat's questions the other has a say. In a council, that is all.
    """

    agreement: Floats
    copies: Floats
    company: Floats

    @classmethod
    def of(cls, tally: Tally, seats: tuple[str, ...]) -> Self:
        votes = tally.opening[:, [tally.seats.index(seat) for seat in seats]]
        times = np.bincount(tally.pattern_of, minlength=len(votes))
        spoke = votes.sum(axis=2)
        scale = times / (tally.sizes - 1)
        both = (spoke.T * times) @ spoke
        beyond_chance = np.einsum("psk,ptk->st", votes * (scale * tally.sizes)[:, None, None], votes, optimize=True)
        beyond_chance -= (spoke.T * scale) @ spoke
        measured = np.clip(beyond_chance / np.maximum(both, 1), 0, 1)
        alike = np.where(both > 2 * _ASSUMED_QUESTIONS, measured**COPY_POWER, 0.0)
        np.fill_diagonal(alike, 1)
        smoothed = (beyond_chance + USUAL_AGREEMENT * _ASSUMED_QUESTIONS) / (both + _ASSUMED_QUESTIONS)
        # In a crowd each question goes to a few, and a seat is redundant only with those whom it meets.
        is_a_crowd = both.trace() < _CROWDED * len(seats) * times.sum()
        company = both / np.maximum(both.diagonal(), 1)[:, None] if is_a_crowd else np.ones_like(both)
        np.fill_diagonal(company, 1)
        return cls(np.maximum(smoothed, alike), (alike * company).sum(axis=1), company)

    @property
    def relative_deviation(self) -> Floats:
        """The factor on the prior deviation of each seat's weights.

        In a large council each seat has less to add, and copies split the freedom of one.
        """
        distinct_seats = float((self.company @ (1 / self.copies)).mean())
        return np.asarray(np.sqrt(min(1, 3 / distinct_seats) / self.copies))

    def shares(self, peers: Mask) -> Floats:
        """Each seat's share of an independent vote among its `peers` [seat, seat]. Copies split one seat's share."""
        return np.asarray(1 / (self.copies * ((self.agreement * self.company * peers) @ (1 / self.copies))))
