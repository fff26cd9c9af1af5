"""How much of an independent vote each seat has. It needs no labels, and agreeing can only lower a seat's share."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from council.aggregators._core.tally import Floats, Mask, Tally

#: Agreement beyond chance that is assumed between two models, and how many questions that assumption is worth.
USUAL_AGREEMENT = 0.6
_ASSUMED_QUESTIONS = 3
# Agreement to this power is near 1 for copies, and near 0 for different models.
_COPY_POWER = 12


@dataclass(frozen=True)
class SeatCorrelation:
    """`agreement` [seat, seat] is beyond chance, at the opening. `copies` counts each seat and its near-duplicates."""

    agreement: Floats
    copies: Floats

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
        alike = np.where(both > 2 * _ASSUMED_QUESTIONS, measured**_COPY_POWER, 0.0)
        np.fill_diagonal(alike, 1)
        smoothed = (beyond_chance + USUAL_AGREEMENT * _ASSUMED_QUESTIONS) / (both + _ASSUMED_QUESTIONS)
        return cls(np.maximum(smoothed, alike), alike.sum(axis=1))

    def shares(self, peers: Mask) -> Floats:
        """Each seat's share of an independent vote among its `peers` [seat, seat]. Copies split one seat's share."""
        return np.asarray(1 / (self.copies * ((self.agreement * peers) @ (1 / self.copies))))
