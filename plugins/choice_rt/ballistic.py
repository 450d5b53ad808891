"""One linear ballistic accumulator.

It has between ``gap`` and ``gap + spread`` to go, uniformly, at a rate that is normal with mean
``rate`` and SD 1, truncated at 0. It finishes at t if its rate lies z = distance/t − rate above the
mean, so both functions are averages over an interval of z.
"""

from collections.abc import Callable

import numpy as np
from scipy.special import erfcx

from deciban import Array

_NARROW = 0.01  # Across less than this, two nodes are more precise than a difference.
_NODES = 0.5 + np.array([[-0.5], [0.5]]) / np.sqrt(3)
_ROOT_TWO_PI = np.sqrt(2 * np.pi)


class _IntervalMean:
    """The interval of z, from ``low`` to ``high``, at the times ``t``."""

    def __init__(self, t: Array, gap: Array, spread: Array, rate: Array) -> None:
        self.t, self.gap, self.spread, self.rate = t, gap, spread, rate
        self.low, self.width = gap / t - rate, spread / t
        self.high = self.low + self.width
        self.is_narrow = (self.width >= 0) & (self.width * (1 + np.abs(self.low)) < _NARROW)
        # Φ(−|rate|) and Φ(rate) are in units of φ(rate_reference), so that neither underflows.
        self.rate_reference = np.minimum(rate, 0)
        self.rate_density = _compute_density_ratio(rate, self.rate_reference)
        self.rate_tail = self.rate_density * _compute_mills_ratio(rate)
        self.positive_mass = np.where(rate < 0, self.rate_tail, _ROOT_TWO_PI - self.rate_tail)

    def average(self, integral: Array, integrand: Callable[..., Array], *arguments: Array) -> Array:
        """Return ``integral``/width, or the mean of ``integrand(z, *arguments)`` if narrow."""
        mean: Array = integral / self.width
        is_narrow = np.broadcast_to(self.is_narrow, mean.shape)
        if is_narrow.any():
            low, width, *selected = (
                np.broadcast_to(array, mean.shape)[is_narrow]
                for array in (self.low, self.width, *arguments)
            )
            mean[is_narrow] = integrand(low + width * _NODES, *selected).mean(axis=0)
        return mean

    def apply_chain_rule(self, by_low: Array, by_width: Array, by_rate: Array) -> dict[str, Array]:
        """Convert partial derivatives of the log mean to those of the log of mean/Φ(rate)."""
        by_gap, by_spread = by_low / self.t, by_width / self.t
        return {
            "t": -(self.gap * by_gap + self.spread * by_spread) / self.t,
            "gap": by_gap,
            "spread": by_spread,
            "rate": by_rate - by_low - self.rate_density / self.positive_mass,
        }


class Density(_IntervalMean):
    """The mean of (z + rate)·φ(z)/t, over Φ(rate)."""

    def __init__(self, t: Array, gap: Array, spread: Array, rate: Array) -> None:
        super().__init__(t, gap, spread, rate)
        low, high = self.low, self.high
        # Everything is in units of φ at the point of the interval that is nearest to 0.
        self.nearest = np.clip(0, low, high)
        self.at_low, self.at_high = (_compute_density_ratio(z, self.nearest) for z in (low, high))
        self.mass = (
            self.at_low * np.copysign(_compute_mills_ratio(low), low)
            - self.at_high * np.copysign(_compute_mills_ratio(high), high)
            + (np.signbit(low) & ~np.signbit(high)) * _ROOT_TWO_PI
        )
        self.mean = self.average(
            rate * self.mass + self.at_low - self.at_high,
            lambda z, nearest, rate: (z + rate) * _compute_density_ratio(z, nearest),
            self.nearest,
            rate,
        )

    def compute_log(self) -> Array:
        log_units = (self.rate_reference**2 - self.nearest**2) / 2
        return np.asarray(np.log(self.mean / (self.t * self.positive_mass)) + log_units)

    def differentiate_log(self) -> dict[str, Array]:
        def differentiate_integrand(z: Array, nearest: Array, rate: Array) -> Array:
            return np.asarray((1 - z * (z + rate)) * _compute_density_ratio(z, nearest))

        arguments = self.nearest, self.rate
        first, last = (self.low + self.rate) * self.at_low, (self.high + self.rate) * self.at_high
        by_low = self.average(last - first, differentiate_integrand, *arguments)
        by_width = self.average(
            last - self.mean, lambda *point: _NODES * differentiate_integrand(*point), *arguments
        )
        by_rate = self.average(self.mass, _compute_density_ratio, self.nearest)
        slopes = self.apply_chain_rule(*(by / self.mean for by in (by_low, by_width, by_rate)))
        return slopes | {"t": slopes["t"] - 1 / self.t}


class Survival(_IntervalMean):
    """The mean of Φ(z) − Φ(−rate), over Φ(rate)."""

    def __init__(self, t: Array, gap: Array, spread: Array, rate: Array) -> None:
        super().__init__(t, gap, spread, rate)
        # For a negative rate the upper tails are the small ones, so Φ − 1 replaces Φ.
        self.sign = np.where(rate < 0, -1.0, 1.0)
        self.tails, areas = [], []
        for z in (self.low, self.high):
            density = _compute_density_ratio(z, self.rate_reference)
            self.tails.append(density * _compute_mills_ratio(z))
            areas.append(density - np.abs(z) * self.tails[-1])
        above_zero = np.clip(self.high, 0, self.width) * (_ROOT_TWO_PI * (rate >= 0))
        self.mean_cdf = self.average(
            areas[1] - areas[0] + above_zero,
            lambda z, reference, sign: _convert_tail_to_cdf(
                z, _compute_density_ratio(z, reference) * _compute_mills_ratio(z), sign
            ),
            self.rate_reference,
            self.sign,
        )
        self.mean = self.mean_cdf - self.sign * self.rate_tail

    def compute_log(self) -> Array:
        return np.asarray(np.log(self.mean / self.positive_mass))

    def differentiate_log(self) -> dict[str, Array]:
        first = _convert_tail_to_cdf(self.low, self.tails[0], self.sign)
        last = _convert_tail_to_cdf(self.high, self.tails[1], self.sign)
        by_low = self.average(last - first, _compute_density_ratio, self.rate_reference)
        by_width = self.average(
            last - self.mean_cdf,
            lambda z, reference: _NODES * _compute_density_ratio(z, reference),
            self.rate_reference,
        )
        partials = by_low, by_width, self.rate_density
        return self.apply_chain_rule(*(by / self.mean for by in partials))


def _compute_density_ratio(z: Array, reference: Array) -> Array:
    """φ(z)/φ(reference)."""
    return np.asarray(np.exp((reference - z) * (reference + z) / 2))


def _compute_mills_ratio(z: Array) -> Array:
    """Φ(−|z|)/φ(z)."""
    return np.asarray(np.sqrt(np.pi / 2) * erfcx(np.abs(z) / np.sqrt(2)))


def _convert_tail_to_cdf(z: Array, tail: Array, sign: Array) -> Array:
    """Return Φ(z), or Φ(z) − 1 where ``sign`` is −1, from ``tail`` = Φ(−|z|)."""
    return np.where(sign * z > 0, _ROOT_TWO_PI - tail, sign * tail)
