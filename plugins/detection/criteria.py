"""Where each decision rule puts the criterion, for the strengths that are mixed in a block."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import log_ndtr, ndtr

from deciban import Array, Values
from deciban.core.maths.decision import Payoffs
from deciban.core.maths.roots import rising_root

OUT_OF_REACH = 30  # SDs beyond every mean: a criterion there gives one response only


def get_discrimination(x: Values) -> Array | float:
    """1 where the means are ±d/2, which is the default without strengths; 0 where noise's is 0."""
    return x.discrimination if "discrimination" in x else 1.0


class Sensations:
    """The observer's decision variable: unit normals about one mean for each stimulus and strength.

    ``noise``, ``signal`` and ``shares`` have the strengths on their first axis.
    """

    def __init__(self, d: Array, x: Values) -> None:
        self.d, self.mixed = d, "strength" in x
        separation = d * x.mixed_strengths if self.mixed else d[np.newaxis]
        self.shares = x.mixed_shares if self.mixed else np.ones((1, 1, 1, 1))
        self.noise = -separation * get_discrimination(x) / 2
        self.signal = self.noise + separation

    def rates(self, criterion: Array) -> tuple[Array, Array]:
        """The false-alarm rate and the hit rate."""
        noise, signal = (ndtr(means - criterion) for means in (self.noise, self.signal))
        return (self.shares * noise).sum(axis=0), (self.shares * signal).sum(axis=0)

    def log_ratio(self, value: Array) -> tuple[Array, Array]:
        """The log likelihood ratio of signal to noise at this value, and its slope."""
        signal, signal_slope = self._log_mean(self.signal * (value - self.signal / 2), self.signal)
        noise, noise_slope = self._log_mean(self.noise * (value - self.noise / 2), self.noise)
        return signal - noise, signal_slope - noise_slope

    def bayes(self, log_beta: Array) -> Array:
        """The criterion at which the likelihood ratio is β."""
        if not self.mixed:
            return np.asarray(log_beta / self.d + self._middle())

        def excess(criterion: Array) -> tuple[Array, Array]:
            log_ratio, slope = self.log_ratio(criterion)
            return log_ratio - log_beta, slope

        separation = (self.shares * (self.signal - self.noise)).sum(axis=0)
        start = self._middle() + np.nan_to_num(log_beta / separation).clip(-3, 3)
        return rising_root(excess, start, *self._reach())

    def matching(self, prior: Array) -> Array:
        """Yes is said as often as the signal comes: misses and false alarms are equally many."""
        return self._balance(1 - prior, prior, 0)

    def minimax(self, gains: Payoffs) -> Array:
        """The expected gain is the same under signal and noise."""
        return self._balance(*gains.stakes, gains.hit - gains.correct_rejection)

    def _balance(self, per_false_alarm: Array, per_miss: Array, offset: ArrayLike) -> Array:
        """Solve per_miss·M = per_false_alarm·F + offset, in logs, since M and F may be tiny."""

        def side(z: Array, weight: Array, constant: ArrayLike) -> tuple[Array, Array]:
            log_rate = log_ndtr(z)
            hazard = np.exp(-(z**2) / 2 - log_rate) / np.sqrt(2 * np.pi)
            log_mean, slope = self._log_mean(log_rate + np.log(weight), hazard)
            total = np.logaddexp(log_mean, np.log(np.maximum(constant, 0)))
            return total, slope * np.exp(log_mean - total)

        def excess(criterion: Array) -> tuple[Array, Array]:
            misses, rise = side(criterion - self.signal, per_miss, np.negative(offset))
            false_alarms, fall = side(self.noise - criterion, per_false_alarm, offset)
            return misses - false_alarms, rise + fall

        return rising_root(excess, self._middle(), *self._reach())

    def _log_mean(self, logs: Array, slopes: Array) -> tuple[Array, Array]:
        """The log of the mean over strengths, and its slope, from each strength's."""
        if not self.mixed:
            return logs[0], slopes[0]
        logs = logs + np.log(self.shares)
        largest = logs.max(axis=0)
        terms = np.exp(logs - largest)
        total = terms.sum(axis=0)
        return largest + np.log(total), (terms * slopes).sum(axis=0) / total

    def _middle(self) -> Array:
        return np.asarray((self.shares * (self.signal + self.noise)).sum(axis=0) / 2)

    def _reach(self) -> tuple[Array, Array]:
        return self.noise.min(axis=0) - OUT_OF_REACH, self.signal.max(axis=0) + OUT_OF_REACH
