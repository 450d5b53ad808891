"""The template task: yes/no detection of a known pattern in recorded noise."""

import numpy as np
import polars as pl

from deciban import ChoiceTask, Role, refuse_rows
from deciban.plugins.template.basis import smooth_basis

USUAL_COMPONENTS, MAX_COMPONENTS = 12, 200


class Template(ChoiceTask):
    """Detection of a known pattern, with the noise of every trial.

    In units of the noise's SD, models get ``noise_components`` (its projections on the smooth
    basis, the signal first), ``noise_energy`` (less its mean) and ``known_dprime``, the ideal d′.
    """

    name = "template"
    roles = {
        "noise": Role("vector", "the trial's noise, without the signal", required=True),
        "signal": Role("vector", "the signal's shape, also where it was absent", required=True),
        "stimulus": Role("binary", "1 = the signal was added", required=True),
        "response": Role("binary", "1 = yes", required=True),
        "amplitude": Role("number", "what multiplies signal; estimated if absent", minimum=0),
        "components": Role("count", "the free template's size (default 12)", minimum=1),
        "image_width": Role("count", "pixels in a row, if the noise is an image", minimum=1),
    }
    consequences = ()

    def prepare(self, table: pl.DataFrame) -> pl.DataFrame:
        n_samples, signal = len(table["noise"][0]), pl.col("signal")
        problem = f"noise has {n_samples} elements. Give both as many"
        refuse_rows(table, signal.arr.len() != n_samples, "signal", problem)
        problem = "it must be the same on all of a unit's trials. Split them with --by"
        refuse_rows(table, signal != signal.first().over("unit"), "signal", problem)
        problem = "it must be the pattern to be detected, on trials without it too. Correct it"
        refuse_rows(table, (signal.arr.min() == 0) & (signal.arr.max() == 0), "signal", problem)
        size = _setting(table, "components", USUAL_COMPONENTS)
        if size > MAX_COMPONENTS:
            problem = f"the limit is {MAX_COMPONENTS}. Give fewer"
            refuse_rows(table, pl.lit(True), "components", problem)
        width = _setting(table, "image_width", n_samples)
        if n_samples % width:
            problem = f"{n_samples} pixels do not make whole rows of that width. Correct it"
            refuse_rows(table, pl.lit(True), "image_width", problem)
        units = table.filter(pl.col("count") > 0).partition_by("unit")
        measured = [_measured(unit, min(size, n_samples), width) for unit in units]
        return pl.concat(measured) if measured else table


def _setting(table: pl.DataFrame, role: str, default: int) -> int:
    if role not in table:
        return default
    problem = f"it must have one value throughout. Give it with --set {role}=NUMBER"
    refuse_rows(table, pl.col(role) != pl.col(role).first(), role, problem)
    return int(table[role][0])


def _measured(unit: pl.DataFrame, size: int, width: int) -> pl.DataFrame:
    noise, signal, count = unit["noise"].to_numpy(), unit["signal"][0].to_numpy(), unit["count"]
    weights = (count / count.sum()).to_numpy()
    if np.ptp(noise) == 0:
        problem = "it never varies in this unit. Use the detection task for data without noise"
        refuse_rows(unit, pl.lit(True), "noise", problem)
    noise = noise - weights @ noise.mean(axis=1)
    power = (noise**2).mean(axis=1)
    sd = np.sqrt(weights @ power)
    components = noise @ smooth_basis(signal, size, width).T / sd
    # White noise has the identity as its covariance, to within sampling error.
    departure = np.abs((components.T * weights) @ components - np.eye(size)).max()
    unit = unit.with_columns(
        noise_components=pl.Series(components),
        noise_energy=len(signal) * (power / sd**2 - 1),
        noise_is_white=float(departure < 0.05 + 7 / np.sqrt(unit.height)),
        energy_sd=np.sqrt(2 * len(signal)),
    )
    if "amplitude" not in unit:
        return unit
    return unit.with_columns(known_dprime=pl.col("amplitude") * float(np.linalg.norm(signal) / sd))
