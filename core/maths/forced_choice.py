"""The error rate of an unbiased observer who picks the largest of m normal samples."""

import numpy as np
from scipy.special import log_ndtr, ndtr, ndtri

from deciban.core.arrays import Array
from deciban.core.maths.normal import normal_density
from deciban.core.maths.roots import rising_root

MAX_ALTERNATIVES = 10_000
FAR_DPRIME = 13
_BEST_RIVAL = np.arange(-6, 10.1, 0.2)


def _over_rivals(dprime: Array, alternatives: Array) -> tuple[Array, Array]:
    """Quadrature over the largest of the m − 1 rivals: the weights, and its lead over d′."""
    rival = _BEST_RIVAL.reshape(-1, *(1,) * max(dprime.ndim, alternatives.ndim))
    density = np.exp((alternatives - 2) * log_ndtr(rival) - rival**2 / 2)
    return density / density.sum(axis=0), rival - dprime


def error_rate(dprime: Array, alternatives: Array) -> Array:
    """1 − ∫ φ(x − d′)·Φ(x)^(m−1) dx, which is Φ(−d′/√2) for two alternatives."""
    of_two: Array = ndtr(-dprime / np.sqrt(2))
    if (alternatives == 2).all():
        return of_two
    weight, lead = _over_rivals(dprime, alternatives)
    return np.where(alternatives == 2, of_two, (weight * ndtr(lead)).sum(axis=0))


def compute_log_error_rate(dprime: Array, alternatives: Array) -> Array:
    """ln `error_rate`. Far out, two rivals never both beat the signal, so their chances add."""
    union_bound = np.log(alternatives - 1) + log_ndtr(-dprime / np.sqrt(2))
    return np.where(dprime > FAR_DPRIME, union_bound, np.log(error_rate(dprime, alternatives)))


def dprime_for(errors: Array, alternatives: Array) -> Array:
    """The d′ that gives this error rate."""
    of_two: Array = -np.sqrt(2) * ndtri(errors)
    if (alternatives == 2).all():
        return of_two

    def surplus(dprime: Array) -> tuple[Array, Array]:
        weight, lead = _over_rivals(dprime, alternatives)
        made = (weight * ndtr(lead)).sum(axis=0)
        return np.log(errors / made), (weight * normal_density(lead)).sum(axis=0) / made

    return np.where(alternatives == 2, of_two, rising_root(surplus, of_two, -10, 20))
