"""The diffusion model with variability across trials."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

from deciban import Array, Bounded, NonNegative, Values
from deciban.core.maths import wiener_ranges, wiener_sampling
from deciban.core.maths.wiener import Slopes, Walk
from deciban.plugins.choice_rt.diffusion import Diffusion, DriftDiffusion
from deciban.plugins.choice_rt.moments import fastest, rough_fits

WIDEST = 0.9  # Starts closer to a bound would respond at once, and make the likelihood jagged.
_BEND = 0.02  # The narrowing sets in over this width, since an optimum on a kink cannot converge.


class FullDiffusion(Diffusion):
    """Diffusion whose drift is normal across trials, and whose start and t0 are uniform."""

    name = "ddm-full"
    parameters = {
        **DriftDiffusion.parameters,
        "drift_sd": NonNegative(3, even=True),
        "start_range": Bounded(0, WIDEST, even=True),
        "t0_range": NonNegative(1, even=True),
    }
    citation = "Ratcliff & Tuerlinckx (2002), Psychonomic Bulletin & Review 9, 438"
    nests = {"ddm": lambda p, x: {"drift_sd": 0, "start_range": 0, "t0_range": 0}}
    starts = 1  # Beside the four guesses. Scattered starts follow where these disagree.

    def walk(self, p: Values, x: Values) -> Walk:
        return super().walk(p, x)._replace(drift_sd=p.drift_sd)

    def log_decision(self, p: Values, x: Values) -> Array:
        return wiener_ranges.log_density(x.rt - p.t0, x.response, self.walk(p, x), *_ranges(p))

    def log_undecided(self, p: Values, x: Values) -> Array:
        return wiener_ranges.log_survival(x.deadline - p.t0, self.walk(p, x), *_ranges(p))

    def log_decision_slopes(self, p: Values, x: Values) -> tuple[Array, Slopes]:
        start_range, t0_range = _ranges(p)
        value, by = wiener_ranges.log_density_slopes(
            x.rt - p.t0, x.response, self.walk(p, x), start_range, t0_range
        )
        # A narrowed range follows the parameter that narrows it.
        start_cut, t0_cut = np.clip(_excess(p) / _BEND, 0, 1), t0_range < p.t0_range
        by["start_range"] *= start_range > 0
        by["start"] += by["start_range"] * (2 * start_cut * np.sign(0.5 - p.start))
        by["t"] -= by["t_range"] * (2 * t0_cut)
        by["start_range"] *= 1 - start_cut
        by["t0_range"] = by["t_range"] * ~t0_cut
        return value, by

    def decide(self, p: Values, x: Values, rng: np.random.Generator) -> tuple[Array, Array]:
        start_range, t0_range = _ranges(p)
        start = p.start + start_range * rng.uniform(-0.5, 0.5, start_range.shape)
        time, upper = wiener_sampling.sample(self.walk(p, x)._replace(start=start), rng)
        return p.t0 + t0_range * rng.uniform(-0.5, 0.5, time.shape) + time, upper

    def limits(self, x: Values) -> Mapping[str, tuple[ArrayLike, ArrayLike]]:
        (rough,) = rough_fits(x, 0.05)
        return {
            **super().limits(x),
            "drift_sd": (0, 4 / rough.bound),
            "t0_range": (0, np.minimum(rough.t0, 2 * fastest(x))),
        }

    def guess(self, x: Values) -> Sequence[Mapping[str, ArrayLike]]:
        """Fast responses may come from a start near a bound, from a short t0, or from guessing."""
        every, most, rough = rough_fits(x, 0, 0.015, 0.1)
        guesses: list[Mapping[str, ArrayLike]] = []
        for onset, delay, start_range, drift_sd in (
            (every, 0.3, 0.2, 1.6),
            (every, 0.05, 0.5, 0.8),
            (most, 0.15, 0.4, 0.8),
            (most, 0.25, 0.7, 1.2),
        ):
            t0 = rough.t0 + delay * rough.decision_time
            guesses.append(
                {
                    "drift": 1.3 * rough.drift,
                    "bound": rough.bound,
                    "t0": t0,
                    "lapse": onset.lapse,
                    "drift_sd": drift_sd / rough.bound,
                    "start_range": start_range,
                    "t0_range": np.clip(2.2 * (t0 - onset.edge), t0 / 4, 1.2 * t0),
                }
            )
        return guesses


def _ranges(p: Values) -> tuple[Array, Array]:
    """The two ranges, narrowed to keep every start clear of the bounds, and every t0 above 0."""
    excess = np.maximum(_excess(p), 0)
    cut = np.where(excess < _BEND, excess**2 / (2 * _BEND), excess - _BEND / 2)
    return np.maximum(p.start_range - cut, 0), np.minimum(p.t0_range, 2 * p.t0)


def _excess(p: Values) -> Array:
    """How much wider the range of starts is than there is room for."""
    return np.asarray(p.start_range + 2 * np.abs(p.start - 0.5) - WIDEST)
