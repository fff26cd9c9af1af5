"""The scripted council whose stored files are kept under tests/samples, one folder a release."""

import random

from tests.provider import gold_of, moves, propose

ACCURACY = {"steady": 0.95, "fair": 0.85, "shaky": 0.8}
#: A seat's address is part of a cached reply's key, so it comes from the environment and not from this file.
YAML = """\
seats:
  - {name: steady, model: openai/model-steady, price: {input: 100, output: 0}, concurrency: 1}
  - {name: fair, model: openai/model-fair, price: {input: 100, output: 0}, concurrency: 1, temperature: 0.2}
  - {name: shaky, model: openai/model-shaky, price: {input: 100, output: 0}, concurrency: 1, rpm: 6000}
protocol: {name: prakken, rounds: 2}
candidates: [yes, no]
"""
CALIBRATION = 25
RUN_QUESTIONS = 6
CACHED = range(500, 503)
PROBES = range(900, 908)
RULES = ("auto", "bda-shared", "bda-per-agent", "bda-confusion", "stacking", "gated-vote", "best-seat", "ds-em")


def script(seat, turned=False):
    """Proposes its own answer, and in the second round challenges a seat that disagrees."""

    def reply(request):
        right = not turned and random.Random(f"{seat}/{request.number}").random() < ACCURACY[seat]
        answer = gold_of(request.number if right else request.number + 1)
        rivals = sorted(move["id"] for move in request.moves if move["answer"] != answer)
        return moves({"force": "challenge", "target": rivals[0], "argument": "No."}) if rivals else propose(answer)

    return reply


def seat_the_council(provider, environment, turned=()):
    environment["OPENAI_API_BASE"] = provider.url
    environment["OPENAI_API_KEY"] = "unused"
    for seat in ACCURACY:
        provider.seat(seat, script(seat, seat in turned))


def ask(council, number):
    return council.deliberate(f"Question number {number}?")


def outline(verdict):
    return {"answer": verdict.answer, "confidence": verdict.confidence, "calibrated": verdict.calibrated}
