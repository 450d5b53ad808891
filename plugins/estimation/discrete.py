"""The Bayesian estimator for the very distribution of stimuli that was used."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from scipy.special import log_softmax, softmax

from deciban import Array, Quantity, Values
from deciban.core.maths.cells import distinct
from deciban.core.maths.scatter import LOG_ROOT_TWO_PI
from deciban.plugins.estimation.models import REVIEW, Bayes, Named
from deciban.plugins.estimation.task import prior_columns

MOST_STIMULI = 12
STEP = 0.25
NODES = STEP * np.arange(-20, 21)[:, np.newaxis]  # measurement errors, in SDs


def posterior_mean(measurement: Array, sd: Array, values: Array, masses: Array) -> Array:
    """``values`` and ``masses`` are the prior, with its points on a first axis."""
    log_masses = np.log(masses, out=np.full(masses.shape, -np.inf), where=masses > 0)
    posterior = softmax(log_masses - 0.5 * ((measurement - values) / sd) ** 2, axis=0)
    return np.asarray((posterior * values).sum(axis=0))


def _priors(x: Values) -> Iterator[tuple[int, Array, Array, Array]]:
    """For each unit and prior: the unit, its rows, and the prior's values and masses."""
    keys = np.stack([x[name][0] for name in prior_columns(x)], axis=1)
    for unit, own in enumerate(keys):
        which = distinct(*own)[1]
        order = which.argsort(kind="stable")
        for rows in np.split(order, np.flatnonzero(np.diff(which[order])) + 1):
            values, first = np.unique(x.stimulus[0, unit, rows], return_index=True)
            yield unit, rows, values, x.prior_mass[0, unit, rows[first]]


class DiscreteBayes(Bayes):
    """Reports the posterior mean, for the true prior: the stimuli shown, and how often."""

    name = "bayes-discrete"
    citation = f"after Acerbi, Wolpert & Vijayakumar (2012); {REVIEW} 3.2"
    starts = 1

    def declines(self, x: Values) -> Named:
        many = np.zeros((1, x.stimulus.shape[1], 1), bool)
        for unit, _, values, _ in _priors(x):
            many[0, unit] |= len(values) > MOST_STIMULI
        reason = f"needs at most {MOST_STIMULI} different stimuli in each context"
        return {reason: many, **super().declines(x)}

    def precompute(self, x: Values) -> Named:
        prior = np.zeros((2, MOST_STIMULI, *x.stimulus.shape))
        for unit, rows, values, masses in _priors(x):
            points = np.array([values, masses])[:, :MOST_STIMULI]
            prior[:, : points.shape[1], 0, unit, rows] = points[..., np.newaxis]
        return {**super().precompute(x), "prior_values": prior[0], "prior_masses": prior[1]}

    def guess(self, x: Values) -> Sequence[Named]:
        # Another peak lies where the stimuli are hardly ever confused, and all noise is motor.
        (usual,), sd = super().guess(x), self._regression(x)[1]
        sharp = {"sensory_sd": np.multiply(0.15, usual["sensory_sd"]), "motor_variance": sd**2}
        return [usual, {**usual, **sharp}]

    def log_attended(self, p: Values, x: Values) -> Array:
        prior = (*x.prior_values, *x.prior_masses)
        cells, cell = distinct(x.stimulus, p.sensory_sd, p.motor_variance, *prior)
        stimulus, sd, motor = cells[:3]
        values, masses = np.split(cells[3:, np.newaxis], 2)
        # Where motor noise is too small to smooth a sum over nodes, each becomes a narrow normal.
        # Over it the estimate is nearly linear in the measurement, and so normal too.
        width = 0.8 * STEP * np.exp(-motor / (STEP * sd) ** 2)
        lower, upper = (
            posterior_mean(stimulus + sd * (NODES + side), sd, values, masses)
            for side in (-width, width)
        )
        means = (lower + upper) / 2
        variances = motor + ((upper - lower) / 2) ** 2 + np.finfo(float).tiny
        log_weights = log_softmax(-0.5 * NODES**2 / (1 - width**2), axis=0)
        heights = log_weights - np.log(variances) / 2 - LOG_ROOT_TWO_PI
        terms = [
            height.take(cell) - (x.response - mean.take(cell)) ** 2 * narrowness.take(cell)
            for height, mean, narrowness in zip(heights, means, 0.5 / variances, strict=True)
        ]
        top = np.full(terms[0].shape, -np.finfo(float).max)
        for term in terms:
            np.maximum(top, term, out=top)
        return np.asarray(top + np.log(sum(np.exp(term - top) for term in terms)))

    def draw_attended(self, p: Values, x: Values, rng: np.random.Generator) -> Array:
        measured = rng.normal(x.stimulus, p.sensory_sd)
        estimate = posterior_mean(measured, p.sensory_sd, x.prior_values, x.prior_masses)
        return np.asarray(rng.normal(estimate, np.sqrt(p.motor_variance)))

    def quantities(self, p: Values, x: Values) -> Mapping[str, Quantity]:
        return {}
