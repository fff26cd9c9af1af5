"""Questions, moves, traces and the rules of the game. Pure: nothing here does I/O."""

from council.protocols.challenge import Challenge
from council.protocols.moves import Attempt, Move
from council.protocols.prakken import Prakken
from council.protocols.protocol import Cue, Protocol
from council.protocols.question import Question
from council.protocols.referee import Referee
from council.protocols.trace import Trace

__all__ = ["Attempt", "Challenge", "Cue", "Move", "Prakken", "Protocol", "Question", "Referee", "Trace"]
