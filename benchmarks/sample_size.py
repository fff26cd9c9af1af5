"""How well a random sample of rows, some of them labelled, gives a table's rate: python -m benchmarks.sample_size

It is a simulation, of a true rate of a half and judges that are right on about 85% of the rows.
"""

import numpy as np
from scipy.special import expit

from council.measurement.prediction_powered import Sample, estimate_mean

RUNS = 1000
TRUTH = 0.5


def interval(rng: np.random.Generator, judged: int, labels: int) -> tuple[float, float]:
    quality = rng.normal(size=judged)
    predicted = expit(3 * (quality + 0.5 * rng.normal(size=judged)))
    rows = np.arange(judged)
    golds = np.where(rows < labels, quality > 0, np.nan)
    return estimate_mean(Sample(predicted, golds, rows, rows), is_a_rate=True).interval()


if __name__ == "__main__":
    print("| Labels | Rows judged | Interval, in points | Held |")
    for labels in (100, 300):
        for judged in (labels, 5 * labels, 10 * labels, 20 * labels, 200_000):
            runs = RUNS if judged < 100_000 else RUNS // 10
            low, high = np.transpose([interval(np.random.default_rng(run), judged, labels) for run in range(runs)])
            held = np.mean((low <= TRUTH) & (high >= TRUTH))
            print(f"| {labels} | {judged:,} | ±{50 * np.mean(high - low):.1f} | {held:.0%} of {runs:,} |", flush=True)
