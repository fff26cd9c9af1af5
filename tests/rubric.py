"""A small rubric with scripted seats, and simulated votes on one."""

import numpy as np
from scipy.special import ndtr

from tests.provider import propose

CRITERIA = {
    "grounded": {
        "instructions": "Is it grounded?",
        "candidates": ["pass", "fail", "n/a"],
        "of": "pass",
        "excluding": ["n/a"],
        "weight": 3,
    },
    "tone": {"instructions": "How polite is it?", "scale": [1, 2, 3]},
}
BRIEF = {"instructions": "Is it brief?", "candidates": ["yes", "no"], "of": "yes"}


def truth(criterion, number):
    if criterion == "grounded":
        return "n/a" if number % 7 == 0 else "pass" if number % 2 else "fail"
    return str(number % 3 + 1) if criterion == "tone" else "yes" if number % 5 < 3 else "no"


def criterion_of(request):
    return next(
        name for name, word in [("brief", "brief?"), ("tone", "polite"), ("grounded", "")] if word in request.text
    )


def honest(request):
    return propose(truth(criterion_of(request), request.number))


def lies_on_grounding(request):
    said = truth(criterion_of(request), request.number)
    return propose({"pass": "fail", "fail": "pass"}.get(said, said))


def settings(provider, **overrides):
    scripts = {"a": honest, "b": lies_on_grounding}
    seats = [provider.seat(name, script, price={"input": 1000, "output": 0}) for name, script in scripts.items()]
    task = {"template": "{{ reply }}"}
    return {"seats": seats, "protocol": {"rounds": 1}, "task": task, "criteria": CRITERIA} | overrides


def rows(count, labelled=0, criteria=CRITERIA):
    """Rows of two systems, the first of which have golds."""
    return [
        {"id": f"r{n}", "system": "AB"[n // 2 % 2], "reply": f"Reply number {n}."}
        | {f"{name}_gold": truth(name, n) if n < labelled else None for name in criteria if labelled}
        for n in range(count)
    ]


def long_votes(prompts, labelled, seed=0, shared=0.9, criteria=("a", "b", "c", "d"), leniency=(0, 0, 0, 0)):
    """Three seats' votes on two systems, with a line for each id and criterion; and each system's true pass rate.

    `shared` is the correlation between one row's criteria. The seats pass too much by each criterion's `leniency`.
    """
    rng = np.random.default_rng(seed)
    means = {"new": 0.5, "old": 0.0}
    chosen = set(rng.choice(2 * prompts, labelled, replace=False).tolist())
    lines = []
    for row in range(2 * prompts):
        system = list(means)[row % 2]
        common = rng.normal()
        for name, bias in zip(criteria, leniency, strict=False):
            quality = means[system] + np.sqrt(shared) * common + np.sqrt(1 - shared) * rng.normal()
            votes = {seat: "pass" if quality + bias + rng.normal() > 0 else "fail" for seat in ("x", "y", "z")}
            gold = ("pass" if quality > 0 else "fail") if row in chosen else None
            lines.append(
                {"id": f"r{row}", "group": f"q{row // 2}", "system": system, "criterion": name, "gold": gold} | votes
            )
    return lines, {system: float(ndtr(mean)) for system, mean in means.items()}
