"""Does one value of a parameter serve several datasets? A joint fit against separate ones."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from deciban.core.arrays import Array
from deciban.core.engine.blocks import Block
from deciban.core.engine.box import Box
from deciban.core.engine.consequences import require_simulation
from deciban.core.engine.design import BATCH_CELLS
from deciban.core.engine.estimates import Z_95, make_difference_points, map_wald_limits
from deciban.core.engine.likelihood import predictions
from deciban.core.engine.problem import Problem, bind
from deciban.core.engine.refitting import refit
from deciban.core.engine.sampling import replicate
from deciban.core.engine.seeds import offspring, unit_seeds
from deciban.core.engine.steps import covariance
from deciban.core.errors import InputError
from deciban.core.parameters import Integer, MixtureWeight
from deciban.core.results import TESTS, Fitted, conform
from deciban.core.settings import Settings
from deciban.core.stats.bootstrap import moments, monte_carlo_test
from deciban.core.stats.duel import Side
from deciban.core.stats.entries import match_entries
from deciban.core.stats.experiments import Advance, unreported
from deciban.core.stats.group import with_group_rows
from deciban.core.stats.nested import EVENTS_PER_PARAMETER, GROUP_REPLICATES, OUTSCORED, ROUNDING
from deciban.core.stats.sharing import Joint, Part, Point
from deciban.core.stats.tails import decibans, log_chi2_sf, p_columns
from deciban.core.task import ChoiceTask
from deciban.core.trials import Trials

NAMES = {"null_model": "joint", "alt_model": "separate", "n_units": 1}
UNSETTLED = "the joint fit did not converge"
UNDETERMINED = "too few of the datasets determine the shared parameter"
APPROXIMATE = (
    "the counts are sparse, or a shared value is a mixture weight or near a bound; --bootstrap N "
    "will supply a calibrated p-value"
)
ESTIMATE_COLUMNS = (
    "unit",
    "model",
    "parameter",
    "level",
    "value",
    "se",
    "lower",
    "upper",
    "derived",
)


@dataclass(frozen=True)
class Member:
    """One dataset, with a usable separate fit in each of the units that all members have."""

    trials: Trials
    fitted: Fitted
    shared: Sequence[str]


def fit_jointly(
    members: Sequence[Member], settings: Settings, advance: Advance = unreported
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The tests with their group row, and every dataset's estimates in the joint fit."""
    estimates: list[pl.DataFrame] = []
    tests, done = [], 0
    for names, sides in _alike(members, settings):
        advance("Fitting jointly", done / len(members[0].trials.units))
        parts = [
            _part(member, side, unit_seeds(member.trials, settings.seed, f"joint {place}"))
            for place, (member, side) in enumerate(zip(members, sides, strict=True))
        ]
        joint = Joint(parts)
        if (joint.lower > joint.upper).any():
            raise InputError("the shared parameters have no value in common. Share others")
        point = joint.maximise()
        df = _degrees_of_freedom(members, names)
        rows = _tests(joint, point, sides, df, settings)
        tests += [conform({"unit": names.gather(some), **NAMES, **r}, TESTS) for some, r in rows]
        estimates += _estimates(joint, point, members, names)
        done += len(names)
    place = pl.col("unit").cast(pl.Enum(members[0].trials.units))
    return with_group_rows(pl.concat(tests).sort(place)), pl.concat(estimates)


def _alike(members: Sequence[Member], settings: Settings) -> Iterator[tuple[pl.Series, list[Side]]]:
    """Units that have one layout in each dataset, and their fits in the same order."""
    places: dict[str, list[tuple[Problem, int]]] = {unit: [] for unit in members[0].trials.names}
    for member in members:
        trials = member.trials
        pooled = isinstance(trials.task, ChoiceTask) or not settings.bootstrap
        for (problem,) in bind(trials, member.fitted.candidate, pooled=pooled).groups:
            for index, unit in enumerate(problem.batch.units.tolist()):
                places[trials.names[unit]].append((problem, index))
    groups = defaultdict(list)
    for name, found in places.items():
        groups[tuple(problem for problem, _ in found)].append(name)
    for problems, names in groups.items():
        sides = []
        for place, (member, problem) in enumerate(zip(members, problems, strict=True)):
            batch = problem.source.take(np.array([places[name][place][1] for name in names]))
            sides.append(Side.of(member.fitted, member.trials, Problem(batch, problem.candidate)))
        yield pl.Series(names), sides


def _part(member: Member, side: Side, seeds: Array) -> Part:
    problem = side.problem
    blocks = {b.name: (b, span) for b, span in zip(problem.blocks, problem.spans, strict=True)}
    if problem.is_simulated:
        raise InputError(f"{problem.candidate.name} can only be simulated, so it cannot be joined")
    for name in member.shared:
        block, span = blocks[name]
        single = type(block) is Block and span.stop - span.start == 1 and not block.held.any()
        if not single or isinstance(block.parameter, Integer):
            raise InputError(
                f"{name} in {problem.candidate.name} cannot be shared: it must be one continuous "
                f"number in each unit. If it varies by a column, write {name}~1 in the model"
            )
    shared = np.array([blocks[name][1].start for name in member.shared])
    return Part(problem, shared, side.values, seeds[problem.batch.units], ~side.unanimous)


def _degrees_of_freedom(members: Sequence[Member], names: pl.Series) -> Array:
    """A dataset that leaves a parameter undetermined adds no constraint on it."""
    determined = np.zeros((len(members[0].shared), len(names)), np.int64)
    for member in members:
        fits, estimates = member.fitted.fits, member.fitted.estimates
        loose = estimates.filter(pl.col("value").is_null(), ~pl.col("derived"))
        loose = loose.join(fits.filter(status="converged"), "unit", "semi")
        for row, name in zip(determined, member.shared, strict=True):
            row += ~names.is_in(loose.filter(parameter=name)["unit"].implode()).to_numpy()
    df: Array = np.maximum(determined - 1, 0).sum(axis=0)
    return df


def _tests(
    joint: Joint, point: Point, sides: Sequence[Side], df: Array, settings: Settings
) -> Iterator[tuple[Array, dict[str, Any]]]:
    raw = 2 * (np.sum([side.loglik for side in sides], axis=0) - point.loglik)
    statistic = np.where(raw > 1e-6, raw, 0)
    waiting = np.ones(len(raw), bool)

    def take(mask: Array | bool) -> Iterator[tuple[Array, dict[str, Any]]]:
        some = np.flatnonzero(waiting & mask)
        waiting[some] = False
        if len(some):
            found = statistic[some]
            yield some, {"statistic": found, "decibans": decibans(found), "df": df[some]}

    for message, mask in {UNSETTLED: np.isnan(raw), OUTSCORED: raw < -ROUNDING}.items():
        for some, _ in take(mask):
            yield some, {"message": message}
    for some, row in take(df == 0):
        yield some, row | {"method": "chi2", "message": UNDETERMINED}
    cheap = settings.bootstrap is None and all(side.is_cheap for side in sides)
    doubtful, draw = _is_irregular(joint, point, sides), partial(_statistics, joint, point)
    for some, row in take(bool(settings.bootstrap) | (doubtful & cheap)):
        result = monte_carlo_test(draw, some, statistic[some], settings.bootstrap)
        yield some, row | result | {"method": "bootstrap"}
    for method, suited in {"chi2-approximate": doubtful, "chi2": waiting}.items():
        for some, row in take(suited):
            row |= p_columns(log_chi2_sf(statistic[some], df[some])) | {"method": method}
            row["message"] = None if method == "chi2" else APPROXIMATE
            yield some, row | (moments(draw(some, GROUP_REPLICATES, 0)) if cheap else {})


def _is_irregular(joint: Joint, point: Point, sides: Sequence[Side]) -> Array:
    """Where χ² may mislead: few events, a mixture weight, or a shared value near an edge."""
    units = joint.everyone
    information = joint.curvature(point, units).information
    spread = covariance(information, np.ones(point.position.shape, bool))
    reach = Z_95 * np.sqrt(len(sides) * spread.diagonal(axis1=1, axis2=2))
    room = np.minimum(point.position - joint.lower, joint.upper - point.position)
    irregular: Array = ~(room > reach).all(axis=1)
    for part, side, z in zip(joint.parts, sides, point.z, strict=True):
        problem = part.problem
        events = problem.counts.sum(axis=0)
        if problem.is_choice:
            events *= 1 - predictions(problem, units, problem.box.values(z, units)).max(axis=0)
        irregular |= events.sum(axis=-1) < EVENTS_PER_PARAMETER * side.n_params
        for block, span in zip(problem.blocks, problem.spans, strict=True):
            irregular |= span.start in part.shared and isinstance(block.parameter, MixtureWeight)
    return irregular


def _statistics(joint: Joint, point: Point, units: Array, n: int, start: int) -> Array:
    """(units, n): the statistic in data drawn from the joint fit. NaN where a refit failed."""
    room = max(1, BATCH_CELLS // max(part.problem.counts[:, 0].size for part in joint.parts))
    result = np.empty((len(units), n))
    for first in range(0, n, room):
        count = min(room, n - first)
        for i in range(0, len(units), room // count):
            some = units[i : i + room // count]
            drawn = _replicated(joint, point, some, count, start + first)
            result[i : i + len(some), first : first + count] = drawn.reshape(len(some), count)
    return result


def _replicated(joint: Joint, point: Point, units: Array, n: int, start: int) -> Array:
    parts, separate, parents = [], np.zeros(len(units) * n), np.repeat(units, n)
    for part, z in zip(joint.parts, point.z, strict=True):
        values, own = (
            part.problem.box.values(z, joint.everyone),
            offspring(part.seeds[units], 1, start),
        )
        require_simulation(part.problem)
        batch = replicate(part.problem, units, values[units], own, n)
        problem, seeds = Problem(batch, part.problem.candidate), offspring(own, n)
        summit = refit(problem, [values[parents]], seeds, part.rugged[parents])
        optimum = problem.box.values(summit.z, problem.everyone)
        parts.append(
            replace(
                part, problem=problem, separate=optimum, seeds=seeds, rugged=part.rugged[parents]
            )
        )
        separate += summit.loglik
    statistic: Array = np.maximum(2 * (separate - Joint(parts).maximise().loglik), 0)
    return statistic


def _estimates(
    joint: Joint, point: Point, members: Sequence[Member], names: pl.Series
) -> Iterator[pl.DataFrame]:
    """Errors are by the delta method, and include the uncertainty of the shared values."""
    units, slope = joint.everyone, joint.curvature(point, joint.everyone)
    inner = (point.position > joint.lower) & (point.position < joint.upper)
    shared = covariance(slope.information, inner)
    settled = pl.DataFrame({"unit": names, "member": units}).filter(~np.isnan(point.loglik))
    for place, (member, part, z) in enumerate(zip(members, joint.parts, point.z, strict=True)):
        box, ridge = part.problem.box, slope.ridges[place]
        rows = member.fitted.estimates.join(settled, "unit", maintain_order="left")
        unit, (points, step) = rows["member"].to_numpy(), make_difference_points(z, box.upper)
        entries, entry_index = match_entries(part.problem, points, rows)
        values = np.where(entry_index < 0, np.nan, entries.values[:, entry_index])
        index = np.where(entry_index < 0, -1, entries.coefficient[entry_index])
        gradient = np.nan_to_num((values[1:] - values[0]).T / step[unit])
        spread = (slope.spreads[place] + ridge @ shared @ ridge.mT)[unit]
        covariances = np.matvec(spread, gradient)
        se, value = np.sqrt(np.vecdot(gradient, covariances)), values[0]
        # What the separate fit could not pin down, the joint one mostly cannot either.
        own = ~np.isin(index, part.shared) & ~rows["value"].is_finite().fill_null(False).to_numpy()
        vague = np.sqrt(spread.diagonal(axis1=1, axis2=2))[np.arange(len(unit)), index] > 1
        lost = np.where(index >= 0, vague, own & rows["derived"].to_numpy())
        value, se = np.where(lost, np.nan, value), np.where(lost | (se == 0), np.nan, se)
        lower, upper = _wald(box, unit, index, value, se)
        mapped = np.flatnonzero((index < 0) & (se > 0) & np.isfinite(value))
        offsets = Z_95 * covariances[mapped] / se[mapped, None]
        limits = map_wald_limits(part.problem, entries, entry_index[mapped], z, offsets)
        lower[mapped], upper[mapped] = limits
        found = {"value": value, "se": se, "lower": lower, "upper": upper}
        rows = rows.with_columns(pl.Series(k, v, nan_to_null=True) for k, v in found.items())
        yield rows.select(pl.lit(member.trials.name).alias("dataset"), *ESTIMATE_COLUMNS)


def _wald(box: Box, unit: Array, index: Array, value: Array, se: Array) -> tuple[Array, Array]:
    """A coefficient's interval is symmetric on the scale of the search, and cut at its bounds."""
    direct, everyone = index >= 0, np.arange(len(box.lower))
    logarithmic, factor = direct & box.logarithmic[index], np.exp(Z_95 * se / value)
    least, most = (box.values(edge, everyone)[unit, index] for edge in (box.lower, box.upper))
    lower = np.where(logarithmic, value / factor, value - Z_95 * se)
    upper = np.where(logarithmic, value * factor, value + Z_95 * se)
    return np.where(direct, lower.clip(least), lower), np.where(direct, upper.clip(max=most), upper)
