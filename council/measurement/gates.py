"""Gates for CI. Each passes only if an interval that the labels back shows what it asks."""

from council.base.errors import CouncilError, InputError
from council.measurement import wording
from council.measurement.results import Change, GroupKey, Measurement, Rate, name_of

_ROWS_NAMED = 3
_ROUNDING = 1e-12


class GateError(CouncilError, AssertionError):
    """What `at_least` or `no_worse_than` asks is not shown. `measurement` is what `measure` would have returned."""

    def __init__(self, message: str, measurement: Measurement) -> None:
        super().__init__(message, measurement)
        self.measurement = measurement

    def __str__(self) -> str:
        return str(self.args[0])


def require(result: Measurement, at_least: float | None, no_worse_than: float | None, paired_only: bool) -> None:
    """Fail unless the gates that are asked for hold: with groups, for each of them."""
    failures = [
        *([] if at_least is None else _short_of(result, at_least)),
        *([] if no_worse_than is None else _worse_than(result, no_worse_than, paired_only)),
    ]
    if failures:
        raise GateError("; and ".join(failures), result)


def _gated(result: Measurement, flag: str, number: float, lowest: float, highest: float) -> dict[GroupKey, Rate]:
    """The figures that a gate is about, if its number suits them."""
    criteria = result.criteria.values()
    if result.is_by_criterion and len({own.scale for own in criteria}) > 1:
        raise InputError(f"{flag} can't be one number for criteria on different scales; choose one with --criterion")
    if not lowest <= number <= highest:
        example = "" if result.scale else "; 90% is 0.9" if flag == "--at-least" else "; 3 points are 0.03"
        raise InputError(f"{flag} must be from {lowest:g} to {highest:g}, and not {number:g}{example}")
    return result.groups or {"the table": result}


def _short_of(result: Measurement, floor: float) -> list[str]:
    rates = _gated(result, "--at-least", floor, *(result.scale or (0, 1)))
    short = {name: rate for name, rate in rates.items() if rate.interval is None or rate.interval[0] < floor}
    names = ", ".join(_named(name, rate, wording.span(result, rate.interval)) for name, rate in short.items())
    why = next((f", since {rate.withheld}" for rate in short.values() if rate.withheld), "")
    return [f"at least {wording.amount(result, floor)} is not shown for {names:.500}{why}"] if short else []


def _worse_than(result: Measurement, margin: float, paired_only: bool) -> list[str]:
    lowest, highest = result.scale or (0, 1)
    rates = _gated(result, "--no-worse-than", margin, 0, highest - lowest)
    short = {name: x.change for name, x in rates.items() if not x.change or x.change.worst > margin + _ROUNDING}
    if not short:
        return [] if paired_only else _too_many_lost(result, rates, margin, highest - lowest)
    spans = {name: wording.step_span(result, x.interval) if x else "not in the old run" for name, x in short.items()}
    names = ", ".join(_named(name, change, spans[name]) for name, change in short.items())
    changes = list(filter(None, short.values()))
    why = next((f", since {change.withheld}" for change in changes if change.withheld), "")
    direction = "rise" if result.change and result.change.lower_is_better else "fall"
    size = wording.step_with_unit(result, margin, "")
    message = f"a {direction} of more than {size} is not ruled out for {names:.500}{why}"
    worse = sorted((row for change in changes for row in change.worse), key=lambda row: -row.chance)
    ids = list(dict.fromkeys(f"{row.id:.80}" for row in worse))[:_ROWS_NAMED]
    return [f"{message}; most likely worse: {', '.join(ids)}" if ids else message]


def _named(name: GroupKey, figure: Rate | Change | None, span: str) -> str:
    return f"{name_of(name)} ({'95% interval ' if figure and figure.interval else ''}{span})"


def _too_many_lost(result: Measurement, rates: dict[GroupKey, Rate], margin: float, span: float) -> list[str]:
    """A failure if the margin holds only without the old rows that the new run lacks, which may be its failures."""
    # A group that is lost whole shows only in the table's own change.
    for name, rate in [*rates.items(), ("the table", result)]:
        change = rate.change
        if change and change.lost and change.lost * span + (1 - change.lost) * change.worst > margin + _ROUNDING:
            return [
                f"the new run lacks {change.lost:.1%} of the old rows of {name_of(name):.80}, and if those got worse "
                "the margin may be broken; if they were left out on purpose, say --paired-only"
            ]
    return []
