from pathlib import Path

import pytest

from council import Council, InputError
from tests.provider import propose

SEAT = "seats:\n  - model: openai/x\n"
BOMB = "a0: &a0 [x, x, x, x, x, x, x, x, x]\n" + "".join(
    f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 12)
)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (SEAT + "    timout: 3\n", r"line 3: .*'timout'; did you mean 'timeout'"),
        (SEAT + "agregator: plurality\n", r"line 3: .*'agregator'; did you mean 'aggregator'"),
        (SEAT + "protocol:\n  name: prakken\n  round: 2\n", r"line 5: .*'round'; did you mean 'rounds'"),
        (SEAT + "protocol:\n  rounds: 0\n", "line 4: rounds"),
        (SEAT + "aggregator:\n  name: bda-shared\n  b: 7\n", "line 5: b"),
        (SEAT + "aggregator: plurallity\n", r"line 3: .*'plurality'"),
        (SEAT + "    rpm: fast\n", "line 3: seats.0.rpm"),
        (SEAT + "    api_key_env: sk-abc-123\n", "not the key itself"),
        (SEAT + "    api_base: localhost:8000\n", "http://"),
        (SEAT + "    mode: score\n", "local/"),
        (SEAT + "prompts: {propose: gone.jinja}\n", r"line 3: can't read .*gone.jinja"),
        (SEAT + "seats: []\n", "line 3: .*duplicate key"),
        ("seats: [{name: a, model: x}, {name: a, model: y}]", "two seats are named 'a'"),
        ("seats: []", "1 to 100 seats"),
        ("protocol: prakken", "seats"),
        ("", "a `seats` key"),
        ("seats: [a\n", "not valid YAML"),
        ("seats: !!python/object/apply:os.getcwd []", "not valid YAML"),
        ("seats: " + "[" * 5000, "not valid YAML"),
        (BOMB, "at most"),
    ],
)
def test_a_mistake_is_named_with_its_line(write, text, message):
    with pytest.raises(InputError, match=message) as caught:
        Council.from_yaml(write("c.yaml", text))
    assert "sk-abc" not in str(caught.value)
    assert "\n" not in str(caught.value)


@pytest.mark.parametrize(
    ("listed", "labels"), [("[yes, no]", ("yes", "no")), ("[1, 2]", ("1", "2")), ("[true, false]", ("true", "false"))]
)
def test_candidates_are_strings(write, listed, labels):
    assert Council.from_yaml(write("c.yaml", f"\ufeff{SEAT}candidates: {listed}\r\n")).config.candidates == labels


def test_seats_need_no_name():
    assert [seat.name for seat in Council(seats=["openai/x", "openai/x"]).config.seats] == ["x", "x-2"]


@pytest.mark.parametrize("path", sorted(Path(__file__).parents[2].glob("examples/*.yaml")), ids=lambda path: path.name)
def test_the_example_councils_play(path, provider):
    config = Council.from_yaml(path).config
    stand_ins = [
        seat.model_dump(exclude_defaults=True) | provider.seat(seat.name, propose("yes"), api_key_env=None)
        for seat in config.seats
    ]
    council = Council.from_yaml(path, seats=stand_ins, judge=None)
    assert council.deliberate("Well?", ["yes", "no"]).answer == "yes"
