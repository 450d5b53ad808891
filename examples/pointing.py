"""A whole new task in one file: the time to point at a target, by its distance and width.

deciban check --plugin pointing.py
deciban run --plugin pointing.py
"""

import numpy as np
import polars as pl

from deciban import (
    DensityModel,
    DensityTask,
    Figure,
    NonNegative,
    Positive,
    Role,
    Scale,
    hookimpl,
    refuse_rows,
    simulated_dataset,
)

DECIBAN_API = 1


class Pointing(DensityTask):
    """Rapid aimed movements."""

    name = "pointing"
    consequences = ()
    roles = {
        "distance": Role("number", "from the start to the target", required=True, minimum=0),
        "width": Role("number", "the target's width, in the same unit", required=True),
        "movement_time": Role("seconds", "how long the movement took"),
    }
    observed = ("movement_time",)

    def prepare(self, table):
        refuse_rows(table, pl.col("width") <= 0, "width", "it must be above 0. Correct the row")
        return table.with_columns(ratio=pl.col("distance") / pl.col("width"))


class Steady(DensityModel):
    """Lognormal times, whose median is the same for every target."""

    name, task = "steady", "pointing"
    parameters = {"base": Positive(0.05, 2), "sigma": Scale(0.01, 1)}

    def median(self, p, x):
        return p.base

    def log_density(self, p, x):
        z = np.log(x.movement_time / self.median(p, x)) / p.sigma
        return -(z**2) / 2 - np.log(x.movement_time * p.sigma * np.sqrt(2 * np.pi))

    def sample(self, p, x, rng):
        return {"movement_time": self.median(p, x) * rng.lognormal(0, p.sigma)}


class Fitts(Steady):
    """The median grows with the bits needed to single out the target."""

    name = "fitts"
    parameters = {**Steady.parameters, "per_bit": NonNegative(0.5)}
    nests = {"steady": lambda p, x: {"per_bit": 0}}

    def median(self, p, x):
        return p.base + p.per_bit * np.log2(1 + x.ratio)

    def quantities(self, p, x):
        return {"bits_per_second": 1 / p.per_bit}


class SquareRoot(Steady):
    """The median grows with the square root of distance over width."""

    name = "square-root"
    parameters = {**Steady.parameters, "per_root": NonNegative(0.5)}
    nests = {"steady": lambda p, x: {"per_root": 0}}

    def median(self, p, x):
        return p.base + p.per_root * np.sqrt(x.ratio)


class Difficulty(Figure):
    name, task = "difficulty", "pointing"
    title = "Movement time by difficulty"
    caption = "Mean times, observed (points) and predicted (lines)."

    def draw(self, ax, data):
        def means(table):
            weighted = (pl.col("movement_time") * pl.col("count")).sum() / pl.col("count").sum()
            by_ratio = table.group_by("ratio").agg(weighted).sort("ratio")
            return np.log2(1 + by_ratio["ratio"].to_numpy()), by_ratio["movement_time"]

        data.points(ax, *means(data.table))
        for model in data.models:
            ax.plot(*means(model.table), **model.line)
        ax.set(xlabel="Difficulty (bits)", ylabel="Movement time (s)")


def design():
    grid = np.meshgrid([1, 2, 3], [2, 8, 32], [0.5, 1, 2], range(25), indexing="ij")
    subject, distance, width, _ = (axis.ravel() for axis in grid)
    return {"subject": subject, "distance": distance, "width": width}


@hookimpl
def deciban_tasks():
    return [Pointing()]


@hookimpl
def deciban_models():
    return [Steady(), Fitts(), SquareRoot()]


@hookimpl
def deciban_datasets():
    truth = {"base": 0.2, "per_bit": 0.12, "sigma": 0.15}
    return [simulated_dataset("simulated-pointing", Pointing(), Fitts(), design, truth)]


@hookimpl
def deciban_figures():
    return [Difficulty()]
