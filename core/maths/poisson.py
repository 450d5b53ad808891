"""Poisson tail probabilities on the log scale."""

import numpy as np
from scipy.special import gammainc, gammaincc, gammaln, xlogy

from deciban.core.arrays import Array

MIN_TAIL = 1e-280
TERM_COUNT = 40


def compute_log_upper_gamma(shape: Array, x: Array) -> Array:
    """ln Q(shape, x), the regularised upper incomplete gamma function: ln P(Poisson(x) < shape)."""
    shape, x = np.broadcast_arrays(shape, x)
    tail = gammaincc(shape, x)
    logs = np.array(np.log(tail))
    is_far = (tail < MIN_TAIL) & (shape > 0) & np.isfinite(x)
    if is_far.any():
        # Legendre's continued fraction, which needs few terms this far out.
        x, a = x[is_far], shape[is_far]
        fraction = np.zeros(len(x))
        for k in range(TERM_COUNT, 0, -1):
            fraction = k * (k - a) / (x + 2 * k + 1 - a - fraction)
        logs[is_far] = a * np.log(x) - x - gammaln(a) - np.log(x + 1 - a - fraction)
    return logs


def compute_log_lower_gamma(shape: Array, x: Array) -> Array:
    """ln P(shape, x), the regularised lower incomplete gamma function: ln P(Poisson(x) ≥ shape)."""
    shape, x = np.broadcast_arrays(shape, x)
    tail = gammainc(shape, x)
    logs = np.array(np.log(tail))
    is_far = tail < MIN_TAIL
    if is_far.any():
        # The continued fraction of the lower function, two terms at a time.
        x, a = x[is_far], shape[is_far]
        fraction = np.zeros(len(x))
        for k in range(TERM_COUNT, 0, -1):
            fraction = -(a + k - 1) * x / (a + 2 * k - 1 + k * x / (a + 2 * k + fraction))
        logs[is_far] = xlogy(a, x) - x - gammaln(a) - np.log(a + fraction)
    return logs
