"""How often some interval misses if you look after every batch of labels: python benchmarks/looks.py [RUNS]

It is a simulation, of 5,000 independent rows and judges that are right on about 85% of them.
"""

import sys

import numpy as np
from scipy.special import expit

from council.measurement.prediction_powered import Sample, estimate_mean

ROWS = 5000
LOOKS = range(50, 501, 25)
TRUTH = 0.5


def misses(rng: np.random.Generator) -> list[bool]:
    quality = rng.normal(size=ROWS)
    predicted = expit(3 * (quality + 0.5 * rng.normal(size=ROWS)))
    rows = np.arange(ROWS)
    samples = (Sample(predicted, np.where(rows < labels, quality > 0, np.nan), rows, rows) for labels in LOOKS)
    intervals = (estimate_mean(sample, is_a_rate=True).interval() for sample in samples)
    return [not low <= TRUTH <= high for low, high in intervals]


if __name__ == "__main__":
    runs = np.array([misses(np.random.default_rng(run)) for run in range(int(sys.argv[1]) if sys.argv[1:] else 1000)])
    print(f"one look misses {runs.mean():.1%}; some of {len(LOOKS)} looks misses in {runs.any(axis=1).mean():.1%}")
