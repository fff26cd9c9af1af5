"""Input that is refused before anything is asked or paid for."""

import json

import pytest

from council import Council, InputError, Trace, read_questions, read_traces

HALF = "x\ud83d"
YES_NO = ["yes", "no"]
FIELDS = [
    ("id", HALF),
    ("group", HALF),
    ("gold", HALF),
    ("question", HALF),
    ("context", HALF),
    ("candidates", ["yes", HALF]),
    ("candidates", {"yes": "Yes", "no": HALF}),
    ("candidates", {"yes": "Yes", HALF: "No"}),
]


@pytest.mark.parametrize(("field", "value"), FIELDS)
@pytest.mark.parametrize("shape", ["{}", "[{}]"])
def test_a_lone_surrogate_in_a_file_is_named(write, shape, field, value):
    path = write("rows.json", shape.format(json.dumps({"question": "Well?", "a": "yes", "b": "no", field: value})))
    for read in (read_questions, read_traces):
        with pytest.raises(InputError, match=f"rows.json, (line|item) 1: {field}.*lone surrogate") as caught:
            list(read(path))
        str(caught.value).encode()


@pytest.mark.parametrize(("field", "value"), FIELDS)
def test_a_lone_surrogate_in_a_row_in_memory_is_named(provider, field, value):
    council = Council(seats=[provider.seat("a", "yes")])
    with pytest.raises(InputError, match=f"{field}.*lone surrogate"):
        list(council.deliberate_many([{"question": "Well?", field: value}]))
    assert not provider.requests


def test_a_whole_pair_is_one_character(write):
    path = write("q.jsonl", json.dumps({"question": "\U0001f600?"}))
    assert next(read_questions(path)).question == "\U0001f600?"


@pytest.mark.parametrize(
    ("field", "arguments"),
    [
        ("id", {"id": HALF}),
        ("group", {"group": HALF}),
        ("seats", {"rounds": [{HALF: "yes"}]}),
        ("candidates", {"candidates": ["yes", HALF]}),
    ],
)
def test_a_lone_surrogate_in_votes_is_named(field, arguments):
    with pytest.raises(InputError, match=f"{field}.*lone surrogate"):
        Trace.from_votes(**{"candidates": YES_NO, "rounds": [{"a": "yes"}]} | arguments)


@pytest.mark.parametrize(
    "settings",
    [
        {"seats": [HALF]},
        {"seats": [{"model": "m", "name": HALF}]},
        {"seats": [{"model": "m", "extra_body": {"stop": [HALF]}}]},
        {"seats": [{"model": "m", "extra_body": {HALF: 1}}]},
        {"judge": {"model": "m", "account": HALF}},
        {"candidates": ["yes", HALF]},
        {"cache": HALF},
        {"prompts": {HALF: "a.jinja"}},
        {"accounts": {HALF: {}}},
        {"protocol": HALF},
        {"aggregator": {"name": "moa", "model": HALF}},
        {"adversary": {"k": 1, "policy": f"fixed:{HALF}"}},
    ],
)
def test_a_lone_surrogate_in_a_setting_is_named(write, settings):
    (field,) = settings
    settings = {"seats": ["openai/x"]} | settings
    for build in (lambda: Council(**settings), lambda: Council.from_yaml(write("c.yaml", json.dumps(settings)))):
        with pytest.raises(InputError, match=f"{field}.*(lone surrogate|unicode)") as caught:
            build()
        str(caught.value).encode()


@pytest.mark.parametrize(
    "value",
    [
        "!!bool maybe",
        "!!int x",
        '!!int ""',
        '!!float ""',
        "!!timestamp x",
        "2024-13-45",
        "!!binary eA==",
        "!!set {a}",
        "!!omap [a: 1, a: 2]",
        "!!pairs x",
        "!!int [1]",
        "!!map x",
        "!!seq x",
        "!!merge x",
        "!mine x",
        "{!!bool maybe: 1}",
        "{<<: 1}",
        r'"\UFFFFFFFF"',
    ],
)
def test_odd_yaml_is_refused_with_its_file(write, value):
    with pytest.raises(InputError, match=r"c\.yaml(, line 2)?: not valid YAML"):
        Council.from_yaml(write("c.yaml", f"seats: [openai/x]\nseed: {value}\n"))


def test_merge_keys_and_dates_are_read(write):
    text = "seats:\n- &a {model: openai/x, api_version: 2024-02-01}\n- {<<: *a, name: !!str 2}\n"
    seat = Council.from_yaml(write("c.yaml", text)).config.seats[1]
    assert (seat.name, seat.api_version) == ("2", "2024-02-01")


def test_seats_are_counted_before_any_is_read():
    with pytest.raises(InputError, match="1 to 100 seats, not 100000"):
        Council(seats=[{"no such key": 1}] * 100_000)


def test_recorded_seats_are_limited(write):
    votes = {f"s{number}": YES_NO[number % 2] for number in range(1001)}
    wide = write("wide.jsonl", json.dumps(votes))
    long = write("long.jsonl", "\n".join(json.dumps({seat: vote}) for seat, vote in votes.items()))
    stored = write("stored.jsonl", json.dumps({"format": 1, "candidates": YES_NO, "seats": list(votes)}))
    for path in (wide, long, stored):
        with pytest.raises(InputError, match=r"line \d+: .*at most 1,000 seats"):
            read_traces(path)
    with pytest.raises(InputError, match="at most 1,000 seats"):
        Trace.from_votes(YES_NO, [{seat: vote} for seat, vote in votes.items()])
    assert read_traces(wide, seats=["s0", "s1"])[0].seats == ("s0", "s1")
    del votes["s0"]
    assert len(Trace.from_votes(YES_NO, [votes]).seats) == 1000
