"""What `feedback` and `dismiss` return: lists of alarms that also print as their commands do."""

from collections.abc import Iterable, Iterator

from rich.console import RenderableType

from council.aggregators.drift.alarm import Alarm
from council.base.terminal import plain, unwrapped
from council.display.result import Record, Result


class _Alarms(Result, list[Alarm]):
    __repr__ = list.__repr__

    def _records(self) -> Iterator[Record]:
        return map(dict, self)


class Raised(_Alarms):
    """The alarms that feedback raised. `held` says why labels are held back, if any are."""

    def __init__(self, alarms: Iterable[Alarm] = (), held: Iterable[str] = ()) -> None:
        super().__init__(alarms)
        self.held = list(dict.fromkeys(held))

    def __rich__(self) -> RenderableType:
        return "Recorded." if self.held else "Learned."

    def _json(self) -> Record:
        return {"alarms": [alarm.model_dump() for alarm in self]}

    def _warnings(self) -> list[str]:
        return [*(f"drift alarm: {alarm}" for alarm in self), *self.held]


class Dismissed(_Alarms):
    """The alarms that were dismissed."""

    def _json(self) -> Record:
        return {"dismissed": [alarm.model_dump() for alarm in self]}

    def __rich__(self) -> RenderableType:
        return unwrapped("\n".join(plain(f"Dismissed: {alarm}") for alarm in self) or "There is no alarm to dismiss.")
