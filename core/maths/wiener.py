"""The first-passage density of a Wiener process between two bounds, in log space.

The diffusion SD is 1 and ``t`` is the decision time. The density is written as that of reaching one
bound as if the other were absent (Wald's), times the chance that such a path kept clear of the
other. That chance depends on neither the drift nor its spread, and converging bounds only change
its clock, so one pair of series serves every variant.
"""

from typing import Any, NamedTuple, TypeAlias

import numpy as np

from deciban.core.arrays import Array

Number: TypeAlias = Array | float
Slopes: TypeAlias = dict[str, Array]

LATE = 0.4  # Five images before this scaled time, and three sines after it, are good to 1e-11.
_BLOCK = 2**13  # elements whose temporary arrays stay in the cache


class Walk(NamedTuple):
    """The process. Its fields broadcast against each other and against the times."""

    drift: Number
    """Positive towards the upper bound."""
    bound: Number
    """The whole separation."""
    start: Number = 0.5
    """A share of the separation, from the lower bound."""
    drift_sd: Number | None = None
    """The SD of a normal drift across trials."""
    collapse: Number | None = None
    """The share of the separation that is lost each second, half from each side."""

    @property
    def shape(self) -> tuple[int, ...]:
        return np.broadcast(*(field for field in self if field is not None)).shape

    def flat(self, shape: tuple[int, ...]) -> "Walk":
        """With every field broadcast to this shape, then flattened."""
        return Walk._make(f if f is None else np.broadcast_to(f, shape).ravel() for f in self)

    def take(self, index: Array | slice) -> "Walk":
        """Some elements of a flat walk."""
        return Walk._make(f if f is None else np.asarray(f)[index] for f in self)

    def facing(self, side: Number) -> tuple[Number, Number]:
        """The share of the separation to go to a bound (+1 or −1), and the speed of approach."""
        speed = side * self.drift
        if self.collapse is not None:
            speed = speed + self.bound * self.collapse / 2
        bias = 0.5 - self.start
        # An unbiased start has one share for both sides, which spares the series half their work.
        return 0.5 + (side * bias if np.count_nonzero(bias) else bias), speed

    def open_share(self, t: Array) -> Number:
        """How much of the separation is left."""
        return 1.0 if self.collapse is None else np.maximum(1 - self.collapse * t, 0)

    def scaled_time(self, t: Array) -> Array:
        """The time on the clock of a walk between fixed bounds that are 1 apart."""
        return np.asarray(t * (1 / (np.square(self.bound) * self.open_share(t))))

    def variance(self, t: Array) -> Array:
        """Of the position, were there no bounds."""
        return t if self.drift_sd is None else t + np.square(self.drift_sd * t)


def log_density(t: Number, upper: Number, walk: Walk) -> Array:
    """The log density of ending at time ``t`` on the upper bound (1) or the lower (0).

    It is −inf where that cannot happen, as for t ≤ 0 or a start that is not between the bounds.
    """
    given = (t, upper, *walk)
    whole = np.broadcast(*(array for array in given if array is not None))
    if whole.size <= 2 * _BLOCK:
        return evaluate(t, upper, walk, with_slopes=False)[0]
    axis = int(np.argmax(whole.shape)) - whole.ndim
    step = -(-_BLOCK * whole.shape[axis] // whole.size)
    long = [np.ndim(a) >= -axis and np.shape(a)[axis] > 1 for a in given]  # type: ignore[arg-type]
    result = np.empty(whole.shape)
    for first in range(0, whole.shape[axis], step):
        part: Any = (..., slice(first, first + step), *[slice(None)] * (-axis - 1))
        cut = [
            np.asarray(a)[part] if is_long else a for a, is_long in zip(given, long, strict=True)
        ]
        result[part] = evaluate(cut[0], cut[1], Walk._make(cut[2:]), with_slopes=False)[0]  # type: ignore[arg-type]
    return result


def log_density_slopes(t: Number, upper: Number, walk: Walk) -> tuple[Array, Slopes]:
    """`log_density`, and its derivatives by "t" and by each field that the walk has.

    The derivatives are undefined where the density is 0.
    """
    return evaluate(t, upper, walk, with_slopes=True)


@np.errstate(all="ignore")
def evaluate(t: Number, upper: Number, walk: Walk, with_slopes: bool) -> tuple[Array, Slopes]:
    """`log_density_slopes`, or without slopes just the density, all in one block."""
    t, side = np.asarray(t, np.float64), 2.0 * np.asarray(upper) - 1
    bound = walk.bound
    share, speed = walk.facing(side)
    distance, variance = bound * share, walk.variance(t)
    gap = distance - speed * t
    pull = gap / variance
    clear, *clear_slopes = log_clearance(walk.scaled_time(t), share, with_slopes)
    wald = np.log(distance * distance / (t * np.abs(t) * np.abs(variance))) - gap * pull
    between = np.abs(walk.start - 0.5) < 0.5
    constant = np.where(between, -0.5 * np.log(2 * np.pi), -np.inf)
    value = np.fmax(0.5 * wald + constant + clear, -np.inf)  # An impossible time gave NaN.
    if not with_slopes:
        return value, {}

    by_log_time, by_share = clear_slopes
    by_speed, by_distance = pull * t, 1 / distance - pull
    by_variance = 0.5 * (pull * pull - 1 / variance)
    clock = by_log_time if walk.collapse is None else by_log_time / walk.open_share(t)
    slopes = {
        "t": (clock - 1) / t + pull * speed + by_variance,
        "drift": side * by_speed,
        "bound": share * by_distance - by_log_time * (2 / bound),
        "start": -side * (bound * by_distance + by_share),
    }
    if walk.drift_sd is not None:
        widening = 2 * walk.drift_sd * t * by_variance
        slopes["t"] += widening * walk.drift_sd
        slopes["drift_sd"] = widening * t
    if walk.collapse is not None:
        slopes["bound"] += by_speed * (walk.collapse / 2)
        slopes["collapse"] = by_speed * (bound / 2) + clock * t
    return value, slopes


def log_clearance(u: Array, w: Number, with_slopes: bool = False) -> list[Array]:
    """The log chance that a path which first reaches 0 at time ``u``, from ``w``, stayed below 1.

    With slopes, its derivatives by log ``u`` and by ``w`` follow it in the list.
    """
    shape = np.broadcast(u, w).shape
    u, w = _flat(u, shape), np.ravel(w) if np.size(w) == 1 else _flat(w, shape)
    results = _images(u, w, with_slopes)
    (late,) = (u > LATE).nonzero()
    if len(late):
        sines = _sines(u[late], w if len(w) == 1 else w[late], with_slopes)
        for result, better in zip(results, sines, strict=True):
            result[late] = better
    return [result.reshape(shape) for result in results]


def _flat(array: Number, shape: tuple[int, ...]) -> Array:
    return np.ravel(array if np.shape(array) == shape else np.broadcast_to(array, shape))


def _images(u: Array, w: Array, with_slopes: bool) -> list[Array]:
    """Σ (w + 2k)/w · exp(−2k(k + w)/u), for k from −2 to 2."""
    rate = -2 / u
    tilt = rate * w
    # Terms below e⁻¹⁰⁰ add nothing, and would send exp down its slow path.
    minus_1 = np.exp(np.maximum(rate - tilt, -100))
    plus_1 = np.exp(np.maximum(rate + tilt, -100))
    both = minus_1 * plus_1
    minus_2, plus_2 = np.square(minus_1) * both, np.square(plus_1) * both
    even_1, even_2 = plus_1 + minus_1, plus_2 + minus_2
    odd_1, odd_2 = plus_1 - minus_1, 2 * (plus_2 - minus_2)
    # The sums of k⁰ and k¹ times the exponentials.
    zeroth, first = even_1 + even_2, odd_1 + odd_2
    inverse = 2 / w
    total = zeroth + first * inverse + 1
    if not with_slopes:
        return [np.log(total)]
    second, third = even_1 + 4 * even_2, odd_1 + 4 * odd_2
    by_k, by_k_squared = first + second * inverse, second + third * inverse
    return [
        np.log(total),
        -(rate * by_k_squared + tilt * by_k) / total,
        (rate * by_k - first * inverse / w) / total,
    ]


def _sines(u: Array, w: Array, with_slopes: bool) -> list[Array]:
    """π Σ k sin(kπw) exp(−k²π²u/2), for k from 1 to 3, over the density with one bound."""
    half = np.tan(np.pi / 2 * w)  # NumPy vectorises tan, but not sin and cos.
    norm = 2 / (1 + half * half)
    sin, cos = half * norm, norm - 1
    decay = np.pi**2 / 2 * u
    q = np.exp(-np.minimum(decay, 50))
    q_3 = q * q * q
    q_8 = q_3 * q_3 * q * q
    second, third = 4 * q_3 * cos, q_8 * (12 * cos * cos - 3)
    total, spread = 1 + second + third, w * w / (2 * u)
    value = np.log(np.sqrt(2 * np.pi**3 * u) * u * sin * total / w) + spread - decay
    if not with_slopes:
        return [value]
    return [
        value,
        1.5 - spread - decay * (1 + (3 * second + 8 * third) / total),
        np.pi * (cos / sin - sin * (4 * q_3 + 24 * q_8 * cos) / total) - 1 / w + w / u,
    ]
