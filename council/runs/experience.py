"""What a council's earlier games say of those to come: how long its replies are, and how far its games go."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import Self

from council.base.errors import InputError
from council.calibration.calibrated import CalibratedAggregator
from council.calibration.store.fits import beside_fit
from council.files.trace_log import TraceLog
from council.models.request import question_tokens
from council.protocols.openings import mean_openings
from council.protocols.records import Setup, Usage
from council.protocols.trace import Trace

MOST_GAMES = 2000


@dataclass(frozen=True)
class Experience:
    """What is known of a council's calls.

    Attributes:
        games: Games in which every seat was asked. A fit's own examples have moves but no calls.
        in_turn: Games in which they were asked one at a time.
        openings: What each seat's opening took on average.
        question_tokens: The size of the questions of those openings, if it is known and the prompts are the same.
    """

    games: Sequence[Trace] = ()
    openings: Mapping[str, Usage] = field(default_factory=dict)
    question_tokens: float | None = None
    in_turn: Sequence[Trace] = ()

    @classmethod
    def of_games(cls, traces: Iterable[Trace]) -> Self:
        answered = list(islice((trace for trace in traces if trace.moves), MOST_GAMES))
        games = [trace for trace in answered if not trace.was_asked_in_turn]
        in_turn = [trace for trace in answered if trace.was_asked_in_turn]
        return cls(games, mean_openings(games), question_tokens(games), in_turn)

    @classmethod
    def of_fit(
        cls, stored: CalibratedAggregator | None, setup: Setup, path: Path | None, openings_only: bool = False
    ) -> Self:
        """What the fit at `path` knows. Of a council that has changed, that is only how long its models reply."""
        fit = stored.fit if stored else None
        if stored is None or fit is None or fit.setup is None:
            return cls()
        if fit.setup != setup or fit.openings_only > openings_only:
            swapped = setup.swapped_since(fit.setup)
            return cls(openings={seat: usage for seat, usage in fit.openings.items() if seat not in swapped})
        if path:
            ids = {example.id for example in fit.examples}
            with suppress(InputError):
                kept = TraceLog(beside_fit(path, "traces.jsonl")).recover(repair=False)
                if (found := cls.of_games(x for x in kept if x.id in ids and x.setup == setup)).games:
                    return found
        return replace(cls.of_games(fit.examples), openings=fit.openings, question_tokens=fit.question_tokens)

    def or_more(self, other: "Experience") -> "Experience":
        """Whichever has more whole games, with the games in turn of both."""
        more = other if len(other.games) > len(self.games) else self
        return replace(more, in_turn=[*self.in_turn, *other.in_turn])

    def reply_tokens(self, seat: str) -> float | None:
        usage = self.openings.get(seat)
        return usage.completion_tokens / usage.calls if usage and usage.prompt_tokens else None
