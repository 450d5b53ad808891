"""Decide which rows of an estimates table need a profile interval, and find their limits.

Coefficients come first. The points at which their profiles end outline the likelihood region, and
are the starts for all other entries.
"""

import numpy as np
import polars as pl

from deciban.core.arrays import Array
from deciban.core.engine.estimates import Z_95, make_difference_points, multiply_by_unit
from deciban.core.engine.problem import Problem
from deciban.core.engine.reporting import Entries
from deciban.core.parameters import MixtureWeight
from deciban.core.stats.bartlett import compute_bartlett_factors
from deciban.core.stats.extremes import Outline, Targets, compute_logliks, find_extremes
from deciban.core.stats.profiles import Profiler

WALD_SLACK = 0.1  # in standard errors: each tail then holds 2.0% to 3.1%
MAX_ASYMMETRY = 0.25  # the difference between the two arms of a Wald interval, over their sum
DIFFERENCE_ROUNDING = 1e-13  # a smaller relative change in an entry is rounding error
DISTANT_ROOT = 6.0  # in standard errors from the optimum, for a point of the likelihood region
NEARLY_INSIDE_ROOT = 2.2  # from a point this low, a search may still climb into the region
NEAR_LIMIT = 1e3  # a limit within this factor of a search limit is reported as 0 or infinite


def profile_rows(
    profiler: Profiler, entries: Entries, rows: pl.DataFrame, *, is_auto: bool
) -> Array:
    """(2, rows): profile limits, or NaN for a constant.

    With ``is_auto`` they have Bartlett's correction, and are NaN too where Wald's limits hold.
    """
    problem = profiler.side.problem
    indices, units, coefficient, se = (
        rows[name].to_numpy() for name in ("entry_index", "member", "coefficient", "se")
    )
    is_direct, is_rough = coefficient >= 0, profiler.rough[units]
    is_integer = is_direct & problem.box.integer[coefficient]
    varies = is_direct | _is_varying(entries.values[:, indices], DIFFERENCE_ROUNDING)
    critical_roots, limits = np.full(rows.height, Z_95), np.full((2, rows.height), np.nan)
    points = profiler.summit[units][np.newaxis].repeat(2, axis=0)
    # On a plateau, an entry may be constant at the optimum and still vary over the region.
    is_selected = is_rough.copy()
    if len(regular := np.flatnonzero(varies & ~is_rough)):
        if is_auto:
            factors = compute_bartlett_factors(profiler, entries, indices[regular])
            critical_roots[regular] *= np.sqrt(factors)
        points[:, regular], holds = _check_wald(
            profiler, entries, rows[regular], critical_roots[regular]
        )
        is_selected[regular] = ~(holds & is_auto)
    # The targets share ``points`` and ``is_known``, which are updated below.
    is_known = np.zeros(limits.shape, bool)
    targets = Targets(indices, critical_roots, ~np.isnan(se), points, is_known)

    is_profiled = is_direct & is_selected
    # A search that starts on a plateau has no gradient to follow.
    is_traced = is_profiled & (is_rough | is_integer)
    if len(traced := np.flatnonzero(is_traced)):
        limits[:, traced], points[:, traced] = _trace_profiles(
            profiler, units[traced], coefficient[traced]
        )
    if len(solved := np.flatnonzero(is_profiled & ~is_traced)):
        optima = Outline(profiler.summit[np.newaxis], np.zeros((1, len(problem)), bool))
        limits[:, solved], points[:, solved] = find_extremes(
            profiler, entries, targets.take(solved), optima
        )
    limits = _round_limits(problem, units, coefficient, limits)
    lowest = problem.box.values(problem.box.lower, problem.everyone)[units, coefficient]
    is_known[0] = limits[0] <= lowest
    is_known[1] = np.isinf(limits[1])

    outline = _make_outline(
        profiler, np.tile(units[is_profiled], 2), np.vstack(points[:, is_profiled])
    )
    has_branches = outline.is_distant[:, units].any(axis=0) & (varies | is_rough)
    if len(rest := np.flatnonzero((is_selected & ~is_direct) | has_branches)):
        (lower, upper), _ = find_extremes(profiler, entries, targets.take(rest), outline)
        limits[:, rest] = np.fmin(limits[0, rest], lower), np.fmax(limits[1, rest], upper)
    limits[:, ~varies & ~_is_varying(limits, 1e-9)] = np.nan
    return _round_limits(problem, units, coefficient, limits)


def _is_varying(values: Array, tolerance: float) -> Array:
    result: Array = ~np.isclose(values[1:], values[0], tolerance, 0, equal_nan=True).all(axis=0)
    return result


def _check_wald(
    profiler: Profiler, entries: Entries, rows: pl.DataFrame, critical_roots: Array
) -> tuple[Array, Array]:
    """Approximate positions of the rows' limits, (2, rows, size), and where Wald's limits hold.

    The log-likelihood is evaluated once for each limit, on the line along which the other
    coefficients follow the entry to first order.
    """
    problem, box = profiler.side.problem, profiler.side.problem.box
    indices, units, coefficient, se, lower, upper = (
        rows[name].to_numpy()
        for name in ("entry_index", "member", "coefficient", "se", "lower", "upper")
    )
    values, optimum = entries.values[:, indices], profiler.summit[units]
    bounds = box.lower[units], box.upper[units]
    _, steps = make_difference_points(profiler.summit, box.upper)
    gradient = np.nan_to_num((values[1:] - values[0]).T / steps[units])
    covariances = multiply_by_unit(profiler.covariance, units, gradient)
    variance = np.vecdot(gradient, covariances)
    radius = Z_95 * np.where(np.isnan(se), np.sqrt(variance), se)
    offsets = np.nan_to_num(covariances * (radius / variance)[:, None]) * [[[-1]], [[1]]]
    roots = profiler.compute_root(
        units, compute_logliks(problem, units, (optimum + offsets).clip(*bounds))
    )

    holds = (np.abs(roots - critical_roots) < WALD_SLACK).all(axis=0) & ~np.isnan(se)
    # An estimate on a bound is taken as known by the other estimates' standard errors.
    holds &= ~profiler.on_bound[units].any(axis=1)
    # Unequal arms show an entry that is curved, so that its extreme may lie off that line.
    is_symmetric = np.abs(upper + lower - 2 * values[0]) < MAX_ASYMMETRY * (upper - lower)
    holds &= np.where(
        coefficient >= 0,
        ~_find_mixture_scales(problem)[coefficient] & ~box.squared[coefficient],
        is_symmetric,
    )
    offsets *= (critical_roots / roots).clip(0.3, 2)[..., None]
    return (optimum + offsets).clip(*bounds), holds


def _find_mixture_scales(problem: Problem) -> Array:
    """Scales in a mixture of counts, such as a psychometric width, which few trials determine."""
    mixed = any(isinstance(kind, MixtureWeight) for kind in problem.model.parameters.values())
    scales: Array = problem.box.logarithmic & ~problem.box.in_vector
    return scales & (mixed and problem.is_choice)


def _trace_profiles(profiler: Profiler, units: Array, coefficient: Array) -> tuple[Array, Array]:
    """Coefficients' limits, (2, rows), and positions, (2, rows, size), by refitting on a path."""
    signs = np.repeat([-1, 1], len(units))
    units, coefficient = np.tile(units, 2), np.tile(coefficient, 2)
    z, own = profiler.summit[units], (np.arange(len(units)), coefficient)
    z[own], points = profiler.ends(units, coefficient, signs)
    limits = profiler.side.problem.box.values(z, units)[own]
    return limits.reshape(2, -1), points.reshape(2, -1, z.shape[1])


def _make_outline(profiler: Profiler, units: Array, points: Array) -> Outline:
    """For every unit: its optimum, the ``points`` that belong to it, and the model's guesses."""
    order = np.argsort(units, kind="stable")
    units = units[order]
    rank = 1 + np.arange(len(units)) - np.searchsorted(units, units)
    z = profiler.summit[np.newaxis].repeat(1 + rank.max(initial=0), axis=0)
    z[rank, units] = points[order]
    z = np.concatenate([z, profiler.guesses.transpose(1, 0, 2)])
    offsets, (_, score, information) = z - profiler.summit, profiler.slope
    squared_roots = np.vecdot(offsets, np.matvec(information, offsets) - 2 * score)
    is_distant = (squared_roots > DISTANT_ROOT**2) | (profiler.rough & offsets.any(axis=2))
    point, unit = np.nonzero(is_distant)
    if len(unit):
        logliks = compute_logliks(profiler.side.problem, unit, z[np.newaxis, point, unit])[0]
        is_distant[point, unit] = profiler.compute_root(unit, logliks) < NEARLY_INSIDE_ROOT
    return Outline(z, is_distant)


def _round_limits(problem: Problem, units: Array, coefficient: Array, limits: Array) -> Array:
    """Round integers inwards. Beyond a search limit lies infinity, or 0 for a one-signed range."""
    box, signs, is_direct = problem.box, np.array([[-1], [1]]), coefficient >= 0
    edges = box.values(np.stack([box.lower, box.upper]), problem.everyone)[:, units, coefficient]
    is_open = np.stack([box.open_below, box.open_above])[:, coefficient] & is_direct
    is_far = is_open & (limits / edges > 1 / NEAR_LIMIT) & (limits / edges < NEAR_LIMIT)
    limits = np.where(is_far, np.where(limits * signs > 0, signs * np.inf, 0), limits)
    is_integer = box.integer[coefficient] & is_direct
    return np.where(is_integer, signs * np.floor(signs * limits + 1e-9), limits)
