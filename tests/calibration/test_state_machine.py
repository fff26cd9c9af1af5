"""Whatever an operator does, in whatever order, a verdict that is called calibrated can be trusted."""

import shutil
import tempfile
from pathlib import Path

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

from tests.world import World, codes

HONEST = 0.97
#: The new questions that an alarm is given to fire, with every seat up.
GRACE = 25
SEATS = st.sampled_from("abc")


class Operator(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.patch = pytest.MonkeyPatch()
        self.folder = Path(tempfile.mkdtemp())
        self.world = World(self.patch, self.folder, a=HONEST, b=HONEST, c=HONEST)
        self.options = {"cache": "cache.sqlite"}
        self.council = self.world.calibrated(**self.options)
        self.liars = set()
        self.down = set()
        self.ever_turned = False
        #: The new questions that were seen and remembered since the seats last changed.
        self.since_a_change = GRACE
        self.verdicts = []
        self.trusted = []

    def teardown(self):
        self.patch.undo()
        shutil.rmtree(self.folder)

    def apply(self):
        for seat in "abc":
            self.world.accuracy[seat] = None if seat in self.down else 0 if seat in self.liars else HONEST

    def put(self, numbers):
        for verdict in self.world.ask(self.council, numbers):
            self.verdicts.append(verdict)
            if self.since_a_change >= GRACE and verdict.calibrated:
                self.trusted.append(verdict)
            assert verdict.calibrated or codes(verdict)
            assert verdict.calibrated or self.ever_turned, verdict.warnings
            assert self.world.writable != ("state_not_saved" in codes(verdict))

    @rule(count=st.sampled_from([3, GRACE]))
    def ask(self, count):
        self.put(count)
        if not self.down:
            self.since_a_change += count

    @precondition(lambda self: self.verdicts)
    @rule()
    def repeat(self):
        self.put([int(verdict.trace.question.split()[-1][:-1]) for verdict in self.verdicts[-10:]])

    @precondition(lambda self: self.verdicts)
    @rule(how=st.sampled_from(["all", "sorted", "mistakes", "one class"]))
    def feedback(self, how):
        truth = self.world.truth
        recent = self.verdicts[-40:]
        chosen = {
            "all": recent,
            "sorted": sorted(recent, key=truth),
            "mistakes": [verdict for verdict in recent if verdict.answer != truth(verdict)],
            "one class": [verdict for verdict in recent if truth(verdict) == "yes"],
        }[how]
        self.world.tell(self.council, chosen)

    # Without labels nothing can show a council whose seats have all changed sides, nor a change upon one not yet seen.
    @precondition(lambda self: self.since_a_change >= GRACE)
    @rule(seats=st.sets(SEATS, min_size=1, max_size=2))
    def turn(self, seats):
        self.liars ^= seats
        self.ever_turned = True
        self.since_a_change = 0
        self.apply()

    # Left to chance, a turn is seldom followed by enough questions with every seat up to put the alarm to the test.
    @precondition(lambda self: self.since_a_change >= GRACE)
    @rule(spared=SEATS)
    def turn_a_majority_and_go_on(self, spared):
        self.take_down(set())
        self.turn(set("abc") - {spared})
        self.ask(GRACE)
        self.ask(10)

    @rule(seats=st.sets(SEATS, max_size=2))
    def take_down(self, seats):
        self.down = seats
        self.apply()

    @rule(name=st.sampled_from(["auto", "bda-per-agent", "bda-confusion", {"name": "auto", "false_alarm": 0.01}]))
    def restart_with_a_rule(self, name):
        if self.world.writable:
            self.council.status()
        elif self.ever_turned:
            # What could not be written is lost, as its notice said, and has to be found out again.
            self.since_a_change = 0
        if not self.world.writable:
            self.verdicts = []
        self.options["aggregator"] = name
        self.council = self.world.council(**self.options)

    @precondition(lambda self: self.world.writable and not self.down)
    @rule(fresh=st.booleans(), dismiss_first=st.booleans())
    def recalibrate(self, fresh, dismiss_first):
        alarmed = any(alarm.raised for alarm in self.council.status().alarms)
        if dismiss_first:
            self.council.dismiss()
        self.council.calibrate(self.world.labelled(), fresh=fresh)
        assert self.council.status().calibrated
        if fresh or alarmed:
            self.since_a_change = GRACE
        elif self.since_a_change < GRACE:
            self.since_a_change = 0

    @rule(writable=st.booleans())
    def set_write_access(self, writable):
        self.world.writable = writable

    @invariant()
    def calibrated_verdicts_are_as_right_as_they_claim(self):
        for latest in (self.trusted, self.trusted[-GRACE:]):
            claimed = sum(verdict.confidence for verdict in latest)
            right = sum(verdict.answer == self.world.truth(verdict) for verdict in latest)
            assert claimed - right <= 0.1 * len(latest) + 2

    @invariant()
    def honest_seats_are_never_blamed(self):
        assert self.ever_turned or all(alarm.cause != "turned" for alarm in self.council.status().alarms)


TestOperator = Operator.TestCase
TestOperator.settings = settings(max_examples=5, stateful_step_count=25)
