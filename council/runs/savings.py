"""What a run did not have to pay."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from council.base.frozen import Frozen
from council.base.terminal import dollars
from council.protocols.records import Usage
from council.protocols.trace import Trace


class Savings(Frozen):
    """What was saved. A `cost` is None if a price is unknown.

    Attributes:
        reply_cache: The calls that the council's `cache` or an earlier game answered, at what they first cost.
        prompt_cache: The dollars that the providers' caches saved, less what writing to them cost.
        escalation: The openings that no seat was asked for, at the mean size of that seat's others in the run.
    """

    reply_cache: Usage = Usage()
    prompt_cache: float = 0.0
    escalation: Usage = Usage()

    def __add__(self, other: "Savings") -> "Savings":
        return Savings(**{name: own + getattr(other, name) for name, own in self})


class SavingsTally:
    """Adds up the savings of a run's games."""

    def __init__(self) -> None:
        self._reply_cache = Usage()
        self._prompt_cache = 0.0
        self._not_asked: Counter[str] = Counter()
        # By whether the game was played in turn. A later seat then gets only the hard questions, so those count last.
        self._openings: dict[tuple[str, bool], Usage] = defaultdict(Usage)
        self._games: Counter[tuple[str, bool]] = Counter()

    def add(self, trace: Trace) -> None:
        if cached := [call for call in trace.calls if call.cached]:
            self._reply_cache += Usage.of(cached, as_if_uncached=True)
        self._prompt_cache += sum(call.saved_by_prompt_cache for call in trace.calls if not call.cached)
        if trace.escalation:
            self._not_asked.update(trace.not_asked)
            for seat in trace.escalation.asked:
                key = (seat, trace.was_asked_in_turn)
                if calls := [x for x in trace.calls if x.round == 0 and trace.task.seat_of(x.seat) == seat]:
                    self._openings[key] += Usage.of(calls, as_if_uncached=True)
                    self._games[key] += 1

    def total(self) -> Savings:
        escalation = Usage()
        for seat, times in self._not_asked.items():
            key = (seat, not self._games[seat, False])
            games = self._games[key]
            escalation += self._openings[key].times(times / games) if games else Usage(calls=times, cost=None)
        return Savings(reply_cache=self._reply_cache, prompt_cache=self._prompt_cache, escalation=escalation)


def savings_in_words(saved: Savings) -> Iterator[str]:
    def calls(usage: Usage, hedge: str = "") -> str:
        return f"{usage.calls:,} calls" + (f" ({hedge}{dollars(usage.cost)})" if usage.cost else "")

    if saved.reply_cache.calls:
        yield f"Stored replies saved {calls(saved.reply_cache)}."
    if saved.prompt_cache > 0:
        yield f"Prompt caching saved {dollars(saved.prompt_cache)}."
    if saved.prompt_cache < 0:
        yield f"Prompt caching cost {dollars(-saved.prompt_cache)} more than it saved."
    if saved.escalation.calls:
        yield f"Escalation saved {calls(saved.escalation, 'about ')}, and any debate after them."
