"""Gradual semantics: an argument's strength from its base score and the strengths of its supporters and attackers."""

import math
from collections.abc import Callable, Sequence


def df_quad(base: float, supporters: Sequence[float], attackers: Sequence[float]) -> float:
    balance = math.prod(1 - a for a in attackers) - math.prod(1 - s for s in supporters)
    return base + balance * (1 - base if balance > 0 else base)


def quadratic_energy(base: float, supporters: Sequence[float], attackers: Sequence[float]) -> float:
    energy = sum(supporters) - sum(attackers)
    pull = energy**2 / (1 + energy**2)
    return base + pull * (1 - base if energy > 0 else -base)


def euler(base: float, supporters: Sequence[float], attackers: Sequence[float]) -> float:
    return 1 - (1 - base**2) / (1 + base * math.exp(sum(supporters) - sum(attackers)))


SEMANTICS: dict[str, Callable[[float, Sequence[float], Sequence[float]], float]] = {
    "df-quad": df_quad,
    "quadratic-energy": quadratic_energy,
    "euler": euler,
}
