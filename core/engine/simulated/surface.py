"""Find the top of a noisy log-likelihood by fitting quadratics to clouds of points around it."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from deciban.core.arrays import Array

Height = Callable[[Array], float]

ROUNDS = 8
REACH = 1.5  # the cloud's radius, in standard errors
WIDEST = 0.25  # its largest radius, in declared ranges
CLOSE = 0.05  # a gain below this, or below the noise, is not pursued


class Peak(NamedTuple):
    z: Array
    information: Array
    gain: float
    """What the last step was predicted to add."""
    noise: float
    """The scatter of the heights about the quadratic."""
    settled: bool


def simplex(height: Height, z: Array, lower: Array, upper: Array) -> tuple[Array, float]:
    """A rough climb that needs no smoothness."""
    from scipy.optimize import minimize

    corners = np.vstack([z, z + np.diag(np.where(z > 0.5, -0.15, 0.15))]).clip(lower, upper)
    options: Any = {"initial_simplex": corners, "fatol": 0.3, "xatol": 0.02}

    def depth(point: Array) -> float:
        return min(-height(point), 1e300)

    result = minimize(
        depth,
        z,
        method="Nelder-Mead",
        bounds=list(zip(lower, upper, strict=True)),
        options=options | {"maxfev": 80 * len(z), "adaptive": len(z) > 2},
    )
    return result.x, -result.fun if result.fun < 1e300 else -np.inf


def peak(height: Height, z: Array, lower: Array, upper: Array, rng: np.random.Generator) -> Peak:
    """Each round reshapes the cloud to the curvature, and moves it to the quadratic's top."""
    from scipy.optimize import lsq_linear

    size = len(z)
    first, second = np.triu_indices(size)
    axes = np.diag(_radii(height, z, lower, upper))
    found = Peak(z, np.zeros((size, size)), np.inf, 0, False)
    for turn in range(ROUNDS):
        half = rng.normal(size=(len(first) + size + 3, size))
        half *= rng.uniform(0.4, 1, (len(half), 1)) / np.linalg.norm(half, axis=1, keepdims=True)
        cloud = z + np.vstack([half, -half]) @ axes.T
        # Near a bound the cloud moves inside, since cutting it would flatten it.
        cloud += np.maximum(lower - cloud.min(axis=0), 0) + np.minimum(upper - cloud.max(axis=0), 0)
        cloud = np.vstack([z, cloud.clip(lower, upper)])
        heights = np.array([height(point) for point in cloud])
        if not np.isfinite(heights).all():
            z, axes = cloud[heights.argmax()], axes / 2
            continue
        u = np.linalg.solve(axes, (cloud - z).T).T
        terms = np.column_stack([np.ones(len(u)), u, u[:, first] * u[:, second]])
        weights = np.linalg.lstsq(terms, heights)[0]
        noise = float(np.linalg.norm(heights - terms @ weights) / np.sqrt(len(u) - len(weights)))
        slope, bend = weights[1 : size + 1], np.zeros((size, size))
        bend[first, second] = -weights[size + 1 :]
        bend += bend.T
        roots, vectors = np.linalg.eigh(bend)
        inverse = np.linalg.inv(axes)
        information = inverse.T @ (vectors * roots.clip(0)) @ vectors.T @ inverse

        # Curvature that is weak, or has the wrong sign, is raised, to keep the step near the cloud.
        firm = np.maximum(roots, np.maximum(np.abs(vectors.T @ slope) / 3, 0.1))
        root = (vectors * np.sqrt(firm)).T @ inverse
        target = (vectors.T @ slope) / np.sqrt(firm)
        step = lsq_linear(root, target, bounds=(lower - z, upper - z), method="bvls").x
        gain = float(target @ root @ step - np.sum((root @ step) ** 2) / 2)
        moved = (z + step).clip(lower, upper)
        moved = np.where(
            moved - lower < 1e-12, lower, np.where(upper - moved < 1e-12, upper, moved)
        )
        sound = height(moved) > heights[0] - 3 * noise - CLOSE
        z = moved if sound else cloud[heights.argmax()]

        # A noisy surface needs a wider cloud, to show its curvature.
        drop = max(REACH**2, min(60 * noise, 16))
        stretch = np.sqrt(drop / roots.clip(1e-9)).clip(1 / 3, 3)
        directions, radii, _ = np.linalg.svd(axes @ vectors * stretch)
        widened = directions * radii.clip(1e-6, WIDEST)
        change = np.linalg.svd(inverse @ widened, compute_uv=False)
        steady = bool(turn and change.max() < 2 and change.min() > 0.5)
        found = Peak(z, information, gain, noise, gain < max(10 * CLOSE, 2 * noise))
        if steady and gain < max(CLOSE, noise):
            break
        axes = widened
    return found._replace(z=z)


def refine_optimum(
    objectives: Sequence[Height], top: Peak, lower: Array, upper: Array
) -> tuple[Array, float, float]:
    """Take one Newton step on the mean gradient of independent estimates of the log-likelihood.

    Noise leaves any estimated optimum below the true one, which adds up over units. In coordinates
    of standard errors, the expected deficit is half the variance of the step.

    Returns the new point, its expected deficit, and the standard error of that deficit.
    """
    is_inner = (top.z > lower) & (top.z < upper)
    roots, vectors = np.linalg.eigh(top.information[np.ix_(is_inner, is_inner)])
    axes = np.zeros((len(roots), len(top.z)))
    axes[:, is_inner] = (vectors / np.sqrt(roots.clip(1e-12))).T
    room = np.minimum(np.minimum(top.z - lower, upper - top.z), WIDEST)
    axes = axes[(np.abs(axes) <= room).all(axis=1)]
    gradients = np.array(
        [[(f(top.z + axis) - f(top.z - axis)) / 2 for axis in axes] for f in objectives]
    )
    is_finite = np.isfinite(gradients).all(axis=0)
    axes, gradients = axes[is_finite], gradients[:, is_finite]
    step = gradients.mean(axis=0).clip(-1, 1)
    variances = gradients.var(axis=0, ddof=1) / len(objectives)
    # Along a direction that is flat or meets a bound, the search's own noise is the only guide.
    skipped_share = 1 - len(axes) / len(roots) if len(roots) else 0
    error = np.sqrt((variances**2).sum() / 2 + skipped_share * top.noise**2)
    return (top.z + step @ axes).clip(lower, upper), float(variances.sum() / 2), float(error)


def _radii(height: Height, z: Array, lower: Array, upper: Array) -> Array:
    """For each coordinate, a distance over which the height falls by about 1."""
    top, radii = height(z), np.full(len(z), 0.03)
    for index, unit in enumerate(np.eye(len(z))):
        for _ in range(4):
            sides = [(z + sign * radii[index] * unit).clip(lower, upper) for sign in (-1, 1)]
            fall = top - np.mean([height(side) for side in sides])
            factor = np.clip(1 / np.sqrt(max(fall, 1e-9)), 0.2, 3)
            radii[index] = min(radii[index] * factor, WIDEST)
            if 0.5 < factor < 2 or radii[index] == WIDEST:
                break
    return radii
