"""Pooled means: each group's mean, with the judges' bias learned from the labels of all the groups.

A row's expected gold is the judges' prediction, shifted on the logit scale by its group's bias. The biases lie about a
line in the groups' mean predictions, as in small-area estimation (Fay and Herriot 1979). They scatter about it with
heavy tails, so that a group which the judges treat differently is not pulled in. Everything is summed over a grid.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import chdtri, expit, log_expit, logit, ndtri, softmax, stdtr

from council.aggregators._core.tally import Floats, Ints, Mask
from council.measurement.prediction_powered import Interval, Mean, Sample, squared_totals, wilson

_STEP = 0.025
#: The biases that a group may have, in logits.
_BIASES = np.arange(-320, 321) * _STEP
#: The places in `_BIASES` of the heights that the line may have.
_HEIGHTS = np.flatnonzero(abs(_BIASES) <= 4)
# Equally likely values of the line's slope. It tends to be positive, since calibration shrinks the gaps between groups.
_SLOPES = 0.3 + 0.5 * ndtri((np.arange(11) + 0.5) / 11)
# Equally likely values of the scatter about the line, from a half-normal prior.
_SCATTERS = 0.5 * ndtri(0.5 + (np.arange(8) + 0.5) / 16)
_DEGREES_OF_FREEDOM = 2
# A prediction of 0 or 1 has no logit, and no bias could move it.
_LEAST_DOUBT = 0.01
# The squared error of a rating that the labels happened not to show.
_UNSEEN = 0.5
_FALSE_ALARMS = 0.01
# With many labels, any gap is beyond chance. One below this share of the range is not worth a warning.
_LARGE_GAP = 0.05
_TINY = 1e-9


class PooledMean(NamedTuple):
    """A group's pooled mean, from 0 to 1.

    `favour` is how much higher the judges put it than the other groups' labels explain, if its own show that; or 0.
    """

    value: float
    interval: Interval
    favour: float


class _Group(NamedTuple):
    """A group's rows, each with its `mass` in the mean. Those to which the mean doesn't apply have next to none.

    `is_label` marks the rows that have a gold to which it does apply, and `golds` and `weights` are theirs.
    """

    logits: Floats
    mass: Floats
    clusters: Ints
    is_label: Mask
    golds: Floats
    weights: Floats

    @classmethod
    def of(cls, sample: Sample) -> "_Group":
        is_labelled = ~np.isnan(sample.golds)
        applies = np.ones(len(is_labelled)) if sample.applies is None else np.maximum(sample.applies, _TINY)
        is_label = is_labelled if sample.gold_applies is None else sample.gold_applies
        predicted = np.clip(sample.predicted / applies, 0, 1)
        return cls(
            logits=logit(_LEAST_DOUBT + (1 - 2 * _LEAST_DOUBT) * predicted),
            mass=np.where(is_labelled, is_label + _TINY, applies),
            clusters=sample.clusters,
            is_label=is_label,
            golds=sample.golds[is_label],
            weights=np.ones(is_label.sum()) if sample.weights is None else sample.weights[is_label[is_labelled]],
        )

    @classmethod
    def joined(cls, groups: Sequence["_Group"]) -> "_Group":
        return cls._make(map(np.concatenate, zip(*groups, strict=True)))


class _Link(NamedTuple):
    """The logistic regression of all the golds on their rows' logits, and how they vary about it.

    Attributes:
        dispersion: The golds' variance, over that of a yes or no with the same mean.
        design_effect: How many labels of one group tell as much as an independent one would.
        shared_error: The deviation, in logits, of an error that all the groups' labels share through their prompts.
    """

    intercept: float
    slope: float
    dispersion: float
    design_effect: float
    shared_error: float

    @classmethod
    def of(cls, groups: Sequence[_Group], is_a_rate: bool) -> "_Link":
        rows = _Group.joined(groups)
        logits, golds, clusters = rows.logits[rows.is_label], rows.golds, rows.clusters[rows.is_label]
        group_of = np.repeat(np.arange(len(groups)), [len(group.golds) for group in groups])

        def loss(line: Floats) -> tuple[float, Floats]:
            fitted = line[0] + line[1] * logits
            # The prior is that the judges are calibrated.
            away = (line - [0, 1]) * [0.5, 2]
            error = expit(fitted) - golds
            value = away @ away / 2 - golds @ fitted - log_expit(-fitted).sum()
            return value, away * [0.5, 2] + [error.sum(), error @ logits]

        intercept, slope = minimize(loss, [0.0, 1.0], jac=True, bounds=[(None, None), (0, None)], tol=1e-12).x
        expected = expit(intercept + slope * logits)
        residuals = golds - expected
        information = float(expected @ (1 - expected))
        squares = float(residuals @ residuals)
        within_groups = squared_totals(residuals, np.unique(clusters * len(groups) + group_of, return_inverse=True)[1])
        across_groups = max(squared_totals(residuals, clusters) - within_groups, 0)
        # A mistake that the labels happened not to show may be on every answer to a prompt.
        sizes = np.unique(clusters, return_counts=True)[1]
        dispersion = 1 if is_a_rate else min(1, (squares + _UNSEEN) / (information + _UNSEEN))
        across_groups += _UNSEEN * dispersion * float(np.mean(sizes * (sizes - 1)))
        return cls(
            intercept=intercept,
            slope=slope,
            dispersion=dispersion,
            design_effect=max(1, within_groups / squares) if squares else 1,
            shared_error=math.sqrt(across_groups) / information,
        )

    def at_each_bias(self, logits: Floats) -> tuple[Floats, Ints]:
        """For each distinct logit, the expected gold's logit under each bias; and each row's place among those."""
        levels, level_of = np.unique((self.intercept + self.slope * logits).round(2), return_inverse=True)
        return levels[:, None] + _BIASES, level_of


def pooled_means(samples: Sequence[Sample], own_means: Sequence[Mean | None], is_a_rate: bool) -> list[PooledMean]:
    """Each group's pooled mean. At least one of them must have a mean of its own."""
    return _pooled(list(map(_Group.of, samples)), own_means, is_a_rate)


def pooled_totals(criteria: Sequence[Sequence[Sample]], weights: Sequence[float]) -> list[PooledMean]:
    """Each group's pooled total over some criteria, each of which has a sample for each group.

    Judges that favour a group tend to do so on every criterion. So all its rows, of all criteria, share one bias here.
    """
    parts = []
    for samples, weight in zip(criteria, weights, strict=True):
        groups = list(map(_Group.of, samples))
        link = _Link.of(groups, is_a_rate=False)
        # A criterion's labels speak for its rows that have none.
        labelled = _Group.joined(groups).is_label.mean()
        label_weight = weight * (1 - labelled + _TINY) / sum(len(group.golds) for group in groups)
        parts.append(
            [
                group._replace(
                    logits=link.intercept + link.slope * group.logits,
                    mass=group.mass * weight / group.mass.sum(),
                    weights=group.weights * label_weight,
                )
                for group in groups
            ]
        )
    totals = []
    for its_parts in zip(*parts, strict=True):
        rows = _Group.joined(its_parts)
        totals.append(rows._replace(mass=rows.mass * rows.mass.sum() / (rows.mass @ rows.mass)))
    return _pooled(totals, [None] * len(totals), is_a_rate=False)


def _pooled(groups: Sequence[_Group], own_means: Sequence[Mean | None], is_a_rate: bool) -> list[PooledMean]:
    link = _Link.of(groups, is_a_rate)
    likelihoods = np.array([_likelihood(group, link) for group in groups])
    curves = np.array([_mean_at_each_bias(group, link) for group in groups])
    levels = link.slope * np.array([np.average(group.logits, weights=group.mass) for group in groups])
    priors, if_alike = _from_the_others(likelihoods, levels - levels.mean(), curves.mean(axis=0))
    least_likely = math.exp(-chdtri(1, _FALSE_ALARMS / len(groups)) / 2)

    means = []
    for number, group in enumerate(groups):
        likelihood, curve = likelihoods[number], curves[number]
        posterior = priors[number] * likelihood / (priors[number] @ likelihood)
        # With nothing else known, each cluster is taken to tell as much as one row.
        own = own_means[number]
        repetition = own.repetition if own else squared_totals(group.mass, group.clusters) / group.mass.sum()
        value, interval = _estimate(group, link, curve, posterior, repetition, is_a_rate)
        favour = float(if_alike[number] @ curve - curve[likelihood.argmax()])
        is_contradicted = if_alike[number] @ likelihood < least_likely and abs(favour) > _LARGE_GAP
        means.append(PooledMean(value, interval, favour if is_contradicted else 0.0))
    return means


def _likelihood(group: _Group, link: _Link) -> Floats:
    """The quasi-binomial likelihood of the group's labels under each bias, with a peak of 1."""
    shifted, level_of = link.at_each_bias(group.logits[group.is_label])
    # Unequal weights make the labels tell less (Kish 1965).
    weights = group.weights * group.weights.sum() / (group.weights @ group.weights or 1)
    log = (weights @ group.golds) * _BIASES + np.bincount(level_of, weights) @ log_expit(-shifted)
    likelihood: Floats = np.exp((log - log.max()) / (link.dispersion * link.design_effect))
    return likelihood


def _mean_at_each_bias(group: _Group, link: _Link) -> Floats:
    shifted, level_of = link.at_each_bias(group.logits)
    curve: Floats = np.bincount(level_of, group.mass) @ expit(shifted) / group.mass.sum()
    return curve


def _from_the_others(likelihoods: Floats, levels: Floats, overall: Floats) -> tuple[Floats, Floats]:
    """The distribution of each group's bias, given the other groups' labels; and the same if all lie on the line.

    `levels` are the groups' mean predictions, and `overall` is their mean gold under each bias.
    """
    edges = (np.arange(-len(_BIASES), len(_BIASES)) + 0.5) * _STEP
    kernels = np.diff(stdtr(_DEGREES_OF_FREEDOM, edges / _SCATTERS[:, None]))
    evidence = np.log([[np.convolve(own, kernel, "valid") for kernel in kernels] for own in likelihoods])
    # Where each line, by its slope and height, passes each group.
    rises = np.rint(np.outer(levels, _SLOPES) / _STEP).astype(np.intp)
    passes = np.clip(rises[:, :, None] + _HEIGHTS, 0, len(_BIASES) - 1)
    # Jeffreys' prior on the height. With a flat one, labels that all pass would show that nothing ever fails.
    log_prior = np.log(np.gradient(overall)[_HEIGHTS] + 1e-12) / 2
    from_all = log_prior + sum(own[:, places] for own, places in zip(evidence, passes, strict=True))

    priors = np.zeros(likelihoods.shape)
    if_alike = np.empty(likelihoods.shape)
    for number, (own, places) in enumerate(zip(evidence, passes, strict=True)):
        log = from_all - own[:, places]
        for weights, kernel in zip(softmax(log), kernels, strict=True):
            on_the_line = np.bincount(places.ravel(), weights.ravel(), len(_BIASES))
            priors[number] += np.convolve(on_the_line, kernel, "valid")
        if_alike[number] = np.bincount(places.ravel(), softmax(log[0]).ravel(), len(_BIASES))
    return priors, if_alike


def _estimate(
    group: _Group, link: _Link, curve: Floats, posterior: Floats, repetition: float, is_a_rate: bool
) -> tuple[float, Interval]:
    """The mean of the group's golds and of what is expected of its other rows, with its interval on such prompts."""
    shifted, level_of = link.at_each_bias(group.logits)
    expected = (expit(shifted) @ posterior)[level_of]
    labelled, unlabelled = group.mass[group.is_label], group.mass * ~group.is_label
    rows = group.mass.sum()
    value = float((labelled @ group.golds + unlabelled @ expected) / rows)

    # What is unknown of the bias matters only on the rows that have no label.
    centre = curve @ posterior
    ends = np.interp([0.025, 0.975], posterior.cumsum() - posterior / 2, curve)
    shared = ndtri(0.975) * link.shared_error * (np.gradient(curve, _STEP) @ posterior)
    of_the_bias = np.hypot(ends - centre, shared) * math.sqrt(unlabelled.sum() / rows)

    variation = labelled @ (group.golds - value) ** 2
    variation += unlabelled @ ((expected - value) ** 2 + link.dispersion * expected * (1 - expected))
    dispersion = 1 if is_a_rate else min(1, (variation + 1) / (rows * value * (1 - value) + 1))
    of_the_prompts = np.array(wilson(value, rows / repetition / dispersion)) - value
    below, above = np.hypot(of_the_bias, of_the_prompts).tolist()
    return value, (max(value - below, 0), min(value + above, 1))
