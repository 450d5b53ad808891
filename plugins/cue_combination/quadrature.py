"""The causal-inference observer's response probabilities, summed over the cues' difference.

The measured difference d is normal about ``conflict`` with SD 1. Given d, the response is 1 with
probability Φ(z), where z = fused + pull·d·belief(d), and belief is the posterior probability of two
sources. The Bayes factor for one source is exp(log_factor − real·d²/2).
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import expit, log_expit, logit, ndtr

from deciban import Array
from deciban.core.maths.roots import rising_root

NODES = np.linspace(-5, 5, 31)
MAX_PRIOR_SLOPE = 1e7  # at p_common = 1, where the exact derivative would make every step vanish


@dataclass
class DifferenceSum:
    fused: Array
    pull: Array
    conflict: Array
    real: Array
    log_factor: Array
    p_common: Array

    def compute_probabilities(self) -> Array:
        """Return the probabilities of the responses 0 and 1."""
        totals = np.zeros((3, *self.turning_point.shape))
        for difference, _, mass in self._iterate_nodes():
            _accumulate_tails(totals, mass, self._evaluate_node(difference)[0])
        return _normalize_tails(totals)

    def differentiate(self) -> tuple[Array, dict[str, Array]]:
        """Return `compute_probabilities`, and the derivative of the second by each field."""
        turn = self.turning_point
        totals, shift_totals = np.zeros((2, 3, *turn.shape))
        sums = np.zeros((6, *turn.shape))
        for difference, mass_slope, mass in self._iterate_nodes():
            z, belief, factor = self._evaluate_node(difference)
            tail = _accumulate_tails(totals, mass, z)
            _accumulate_tails(shift_totals, mass_slope, z, tail)
            weight = mass * np.exp(-0.5 * z * z)
            for total, term in zip(
                sums, self._differentiate_z(difference, belief, factor), strict=True
            ):
                total += weight * term
        (no, yes), total_mass = _normalize_tails(totals), totals[0] + totals[1]
        sums /= np.sqrt(2 * np.pi) * total_mass
        by_conflict = (no * shift_totals[1] - yes * shift_totals[0] - shift_totals[2]) / total_mass
        # The nodes move with the turning point, which solves z = 0 unless it is clipped.
        by_turn = sums[-1] - by_conflict
        *at_turn, steepness = self._differentiate_z(turn, *self._evaluate_node(turn)[1:])
        is_clipped = np.abs(turn) >= self._max_turning_point
        by_z = np.where(is_clipped | (steepness == 0), 0, by_turn / steepness)
        names = "fused", "pull", "log_factor", "real", "p_common"
        by = {name: sums[i] - by_z * at_turn[i] for i, name in enumerate(names)}
        by["conflict"] = by_conflict + is_clipped * by_turn * np.sign(turn * self.conflict)
        return np.stack([no, yes]), by

    @cached_property
    def _max_turning_point(self) -> Array:
        return np.asarray(np.abs(self.conflict) + 2 * NODES[-1])

    @cached_property
    def turning_point(self) -> Array:
        """The difference at which z = 0."""
        target, real, limit = -self.fused / self.pull, self.real, self._max_turning_point
        log_odds = -logit(self.p_common) - self.log_factor
        size = np.nan_to_num(np.abs(target)).clip(1e-9, limit)

        def evaluate_equation(difference: Array) -> tuple[Array, Array]:
            log_belief = log_expit(log_odds + real / 2 * difference**2)
            slope = 1 / difference - real * difference * np.expm1(log_belief)
            return np.log(difference / size) + log_belief, slope

        even = np.sqrt(np.fmax(-2 * log_odds / real, 0))
        start = np.minimum(size / expit(log_odds), np.maximum(2 * size, even))
        return np.copysign(rising_root(evaluate_equation, start, size, limit), target)

    def _iterate_nodes(self) -> Iterator[tuple[Array, Array, Array]]:
        """Yield each node's difference, its mass's derivative by ``conflict``, and its mass."""
        # Where b is much the sharper cue, the response turns within one step of the sum. A node
        # is put there, or the likelihood would ripple as the turn passed each, with false peaks.
        step = NODES[1] - NODES[0]
        offset = (self.turning_point - self.conflict + step / 2) % step - step / 2
        rim = np.exp(-((NODES[-1] + step / 2) ** 2) / 2)  # A node enters or leaves with no mass.
        for node in NODES:
            error = node + offset
            density = np.exp(-0.5 * error**2)
            yield self.conflict + error, error * density, density - rim

    def _evaluate_node(self, difference: Array) -> tuple[Array, Array, Array]:
        """Return z, the belief in two sources, and the Bayes factor for one."""
        factor = np.exp(np.maximum(self.log_factor - self.real / 2 * difference**2, -300))
        belief = (1 - self.p_common) / (1 - self.p_common + self.p_common * factor)
        return self.fused + self.pull * difference * belief, belief, factor

    def _differentiate_z(self, difference: Array, belief: Array, factor: Array) -> list[Array]:
        """Return the derivatives by fused, pull, log_factor, real, p_common and ``difference``."""
        evidence = 1 - self.p_common + self.p_common * factor
        regularized = evidence + (self.p_common == 1) / MAX_PRIOR_SLOPE
        by_prior = -self.pull * difference * factor / (evidence * regularized)
        by_log_factor = by_prior * (self.p_common * (1 - self.p_common))
        scaled = by_log_factor * difference
        return [
            np.ones(()),
            difference * belief,
            by_log_factor,
            -0.5 * scaled * difference,
            by_prior,
            self.pull * belief - self.real * scaled,
        ]


def _accumulate_tails(totals: Array, mass: Array, z: Array, tail: Array | None = None) -> Array:
    """Add to ``totals`` the mass with z < 0, that with z ≥ 0, and the signed tail mass.

    Tails are summed apart from the masses, to keep their precision. Return the signed tail.
    """
    tail = np.copysign(ndtr(-np.abs(z)), z) if tail is None else tail
    negative = mass * np.signbit(z)
    totals[0] += negative
    totals[1] += mass - negative
    totals[2] += mass * tail
    return tail


def _normalize_tails(totals: Array) -> Array:
    below, above, crossing = totals
    probabilities: Array = np.stack([below + crossing, above - crossing]) / (below + above)
    return probabilities
