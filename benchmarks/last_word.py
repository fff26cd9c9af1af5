"""A signal for a challenger's last word, tried in `auto`: python benchmarks/last_word.py DATA design|report

`design` scores every variant on two runs. `report` scores the one that was chosen there on the other two, and on the
debates. It is to be kept only if it gains on both of those runs at 25 labels, and no debate is worse.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np

from council import read_traces
from council.aggregators._core.tally import CHALLENGE, PROPOSE
from council.aggregators.auto.model import SeatLogit
from council.aggregators.auto.priors import Constants
from council.studies.splits import label_draws

DESIGN = ("gpqa_gemini_flashlite", "gpqa_sonnet_haiku")
REPORT = ("gpqa_gemini_gpt", "hle_sonnet_haiku")
DRAWS = 40


class LastWord(SeatLogit):
    """The model of `auto`, with a weight for how each seat that never proposes left the last proposed answer.

    The weight's prior has this `mean`. If it stands `alone`, those seats' other moves count for nothing.
    """

    def __init__(self, mean: float, alone: bool) -> None:
        super().__init__(Constants())
        self.mean = mean
        self.alone = alone

    def signals(self, tally):
        challengers = ~tally.count(tally.force == PROPOSE).any(axis=2, keepdims=True)
        last_answer = np.zeros(tally.valid.shape)
        last_word = np.zeros(tally.shape)
        for pattern, seat, force, candidate in zip(
            tally.pattern, tally.seat, tally.force, tally.candidate, strict=True
        ):
            if force == PROPOSE:
                last_answer[pattern] = np.arange(tally.shape[2]) == candidate
            else:
                last_word[pattern, seat, candidate] = -1 if force == CHALLENGE else 1
        signals = super().signals(tally)
        if self.alone:
            signals = {name: signal * ~challengers for name, signal in signals.items()}
        return signals | {"last_word": last_word * last_answer[:, None] * challengers}

    def hypotheses(self, data, correlation, has_classes):
        for usual in super().hypotheses(data, correlation, has_classes):
            deviation = usual.deviation | {"last_word": usual.deviation["later"]}
            yield replace(usual, mean=usual.mean | {"last_word": self.mean}, deviation=deviation)


VARIANTS = {
    f"mean {mean}, {'alone' if alone else 'added'}": LastWord(mean, alone)
    for mean in (0, 0.4, 0.8)
    for alone in (False, True)
}
#: The best on the runs of `design`.
CHOSEN = "mean 0, added"


def briers(model, traces, labels, draws):
    """Each question's Brier score, averaged over the draws in which it was not a label."""
    scores = np.full((draws, len(traces)), np.nan)
    for draw, split in enumerate(label_draws(traces, labels, draws, 0)):
        model.fit([traces[row].blinded() for row in split.train], [traces[row].gold for row in split.train])
        posteriors = model.posteriors([traces[row].blinded() for row in split.test])
        for row, posterior in zip(split.test, posteriors, strict=True):
            scores[draw, row] = sum((chance - (label == traces[row].gold)) ** 2 for label, chance in posterior.items())
    return np.nanmean(scores, axis=0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("part", choices=["design", "report"])
    options = parser.parse_args()
    is_design = options.part == "design"
    variants = VARIANTS if is_design else {CHOSEN: VARIANTS[CHOSEN]}
    print("| Run | Labels | Signal | Brier without | Brier with | Difference, 95% |\n" + "|---" * 6 + "|")
    for run in DESIGN if is_design else REPORT:
        traces = read_traces(options.data / "challenges" / f"{run}.jsonl")
        for labels in (25, 100):
            without = briers(SeatLogit(Constants()), traces, labels, DRAWS)
            for name, model in variants.items():
                gaps = briers(model, traces, labels, DRAWS) - without
                margin = 1.96 * gaps.std(ddof=1) / np.sqrt(len(gaps))
                figures = f"{without.mean():.3f} | {(without + gaps).mean():.3f} | {gaps.mean():+.3f} ± {margin:.3f}"
                print(f"| {run} | {labels} | {name} | {figures} |", flush=True)
    if not is_design:
        paths = sorted(options.data.glob("*debates/*.jsonl"))
        models = (variants[CHOSEN], SeatLogit(Constants()))
        gaps = [np.subtract(*(briers(model, read_traces(path), 25, 10) for model in models)) for path in paths]
        print(
            f"\nOn {len(paths)} debates, no question's score moves by more than {max(abs(x).max() for x in gaps):.3f}."
        )


if __name__ == "__main__":
    main()
