"""Replace Wald intervals by profile or bootstrap ones, where they mislead or on request."""

from collections.abc import Iterator

import numpy as np
import polars as pl
from scipy.special import ndtr, ndtri

from deciban.core.arrays import Array
from deciban.core.engine.estimates import Z_95, make_difference_points
from deciban.core.engine.fitting import rows_for
from deciban.core.engine.problem import bind
from deciban.core.engine.reporting import Entries
from deciban.core.engine.seeds import unit_seeds
from deciban.core.errors import InputError
from deciban.core.results import Fitted
from deciban.core.rows import take_rows
from deciban.core.settings import Settings
from deciban.core.stats.duel import Side
from deciban.core.stats.entries import KEY, locate, match_entries
from deciban.core.stats.profile_limits import profile_rows
from deciban.core.stats.profiles import Profiler
from deciban.core.stats.replicates import replicates
from deciban.core.task import ChoiceTask
from deciban.core.trials import Trials

REPLICATES, FEWEST_REPLICATES = 999, 199
MOST_FAILURES = 0.05  # the share of replicates that a bootstrap interval can do without
CURVE_ROOT = 3.0


def with_intervals(trials: Trials, fitted: Fitted, settings: Settings) -> pl.DataFrame:
    """The estimates table, with the intervals that the settings call for."""
    table = fitted.estimates
    if settings.intervals == "wald" or table.is_empty():
        return table
    ends = np.stack([table["lower"].to_numpy(), table["upper"].to_numpy()])
    method = table["interval"].clone()
    pooled = settings.intervals != "bootstrap" or isinstance(trials.task, ChoiceTask)
    for profiler, entries, rows in _profilers(trials, fitted, pooled):
        side, found = profiler.side, []
        if settings.intervals == "bootstrap":
            regular = ~np.isnan(rows["se"].to_numpy()) & ~rows["unbounded"].to_numpy()
            resampled, rows = rows.filter(regular), rows.filter(~regular)
            if resampled.height:
                seeds = unit_seeds(trials, settings.seed, "intervals", fitted.candidate.name)
                count = max(settings.bootstrap or REPLICATES, FEWEST_REPLICATES)
                percentiles = _bootstrap(side, resampled, seeds[side.problem.batch.units], count)
                found.append(("bootstrap", resampled, percentiles))
        # The noise of a simulated likelihood would pass for its shape.
        if rows.height and not side.problem.is_simulated:
            limits = profile_rows(profiler, entries, rows, is_auto=settings.intervals == "auto")
            found.append(("profile", rows, limits))
        for name, method_rows, limits in found:
            is_found = ~np.isnan(limits).any(axis=0)
            row_index = method_rows["row_index"].to_numpy()[is_found]
            # An infinite estimate is itself one limit.
            estimate = method_rows["value"].to_numpy()
            ends[0, row_index] = np.fmin(limits[0], estimate)[is_found]
            ends[1, row_index] = np.fmax(limits[1], estimate)[is_found]
            method.scatter(row_index, name)
    lower, upper = (pl.Series(end, nan_to_null=True) for end in ends)
    return table.with_columns(lower=lower, upper=upper, interval=method)


def profile_curve(
    trials: Trials, fitted: Fitted, unit: str, parameter: str, level: str | None = None, n: int = 20
) -> pl.DataFrame:
    """A parameter's profile: ``value``, ``loglik``, and its ``drop`` from the maximum.

    There are ``n`` points on each side, out to a drop of 4.5. The 95% interval ends at 1.92.
    """
    row = fitted.estimates.filter(pl.col("level").eq_missing(level), unit=unit, parameter=parameter)
    one = Fitted(fitted.candidate, fitted.fits.filter(unit=unit), row)
    with np.errstate(all="ignore"):
        found = list(_profilers(trials.select([unit]), one)) if row.height else []
        if not found or found[0][2]["coefficient"][0] < 0 or found[0][0].side.problem.is_simulated:
            raise InputError(
                f"{fitted.candidate.name} has no profile for {parameter} in unit {unit}. Choose a "
                "parameter that was estimated directly, and its level if it has several. A model "
                "that can only be simulated has none"
            )
        profiler, _, rows = found[0]
        box, members = profiler.side.problem.box, np.zeros(2, np.intp)
        index, z = np.repeat(rows["coefficient"][0], 2), profiler.summit[members]
        origin = z[0, index[0]]
        ends, _ = profiler.ends(members, index, np.array([-1, 1]), CURVE_ROOT)
        # Where the profile stays level for ever, show a little beyond the declared range.
        endless = (ends == box.lower[0, index]) | (ends == box.upper[0, index])
        ends = np.where(endless, ends.clip(min(origin, -0.25), max(origin, 1.25)), ends)
        ridge, points, roots = profiler.ridge(members, index), [z[:1]], [np.zeros(1)]
        for target in np.linspace(origin, ends, n + 1)[1:]:
            start = z + ridge * (target - z[:, index[0]])[:, None]
            root, z = profiler.best(members, index, start, z)
            points, roots = [*points, z], [*roots, root]
        value = box.values(np.concatenate(points), np.zeros(2 * n + 1, np.intp))[:, index[0]]
    drop = np.concatenate(roots) ** 2 / 2
    curve = pl.DataFrame({"value": value, "loglik": profiler.side.loglik[0] - drop, "drop": drop})
    return curve.filter(np.isfinite(drop)).unique("value").sort("value")


def _profilers(
    trials: Trials, fitted: Fitted, pooled: bool = True
) -> Iterator[tuple[Profiler, Entries, pl.DataFrame]]:
    """For each problem, the estimates that can have an interval, and their ``row_index``.

    The entries are evaluated at the optimum and one difference step along each coefficient.
    """
    table, fit = fitted.estimates, fitted.rows_of(fitted.estimates["unit"].to_list())
    unbounded = (fitted.fits["status"] == "unbounded").to_numpy()[fit]
    is_converged = (fitted.fits["status"] == "converged").to_numpy()
    is_open = unbounded | ~np.isnan(table["value"].to_numpy())
    for (problem,) in bind(trials, fitted.candidate, pooled=pooled).groups:
        side, fits = Side.of(fitted, trials, problem), rows_for(fitted, trials, problem)
        member_of = np.full(fitted.fits.height + 1, -1)
        member_of[fits[side.usable]] = problem.everyone[side.usable]
        row_index = np.flatnonzero(is_open & (member_of[fit] >= 0))
        if not len(row_index) or not problem.size:
            continue
        member = member_of[fit[row_index]]
        added = {"row_index": row_index, "member": member, "unbounded": unbounded[row_index]}
        rows = take_rows(table.get_columns(), row_index).hstack(pl.DataFrame(added))
        points, _ = make_difference_points(side.position, problem.box.upper)
        entries, entry_index = match_entries(problem, points, rows)
        coefficient = entries.coefficient[entry_index]
        is_held = (coefficient >= 0) & problem.box.held[member, coefficient]
        is_held |= entries.source_index[entry_index] < 0
        rows = rows.hstack(pl.DataFrame({"entry_index": entry_index, "coefficient": coefficient}))
        is_singular = fitted.numbers("information_rank", fits) < (~problem.box.held).sum(axis=1)
        rough = np.isin(problem.everyone, member) & (is_singular | ~is_converged[fits])
        yield Profiler(side, rough), entries, rows.filter((entry_index >= 0) & ~is_held)


def _bootstrap(side: Side, rows: pl.DataFrame, seeds: Array, n: int) -> Array:
    """Efron's bias-corrected percentiles of parametric replicates."""
    member, ends = rows["member"].to_numpy(), np.empty((2, rows.height))
    units = np.unique(member)
    for some in np.array_split(units, -(-len(member) * n // 2**22)):
        chosen = np.flatnonzero(np.isin(member, some))
        wanted = rows[chosen].select(KEY).with_row_index("row").rename({"member": "parent"})
        draws = np.full((len(chosen), n), np.nan)
        for block in replicates(side, seeds, some, n):
            problem, values, sound = block.refitted()
            turn = np.resize(np.arange(n)[block.place[1]], len(sound))
            copies = {"parent": block.parents, "member": problem.everyone, "turn": turn}
            pairs = wanted.join(pl.DataFrame(copies).filter(sound), "parent")
            z = problem.box.inside(values, problem.everyone)[None]
            draws[pairs["row"].to_numpy(), pairs["turn"].to_numpy()] = locate(problem, z, pairs)[0]
        draws.sort(axis=1)
        valid, estimate = (~np.isnan(draws)).sum(axis=1), rows["value"].to_numpy()[chosen, None]
        below = ((draws < estimate).sum(axis=1) + (draws <= estimate).sum(axis=1)) / (2 * valid)
        bias = np.nan_to_num(ndtri(below)).clip(-1, 1)
        places = np.rint(ndtr(2 * bias + [[-Z_95], [Z_95]]) * (valid + 1)).astype(np.intp) - 1
        picked = draws[np.arange(len(chosen)), places.clip(0, valid - 1)]
        ends[:, chosen] = np.where(valid >= (1 - MOST_FAILURES) * n, picked, np.nan)
    return ends
