"""The time-allocation task: a fixed time is split between two stages, each with its own reward."""

import polars as pl

from deciban import DensityTask, Role, refuse_rows
from deciban.core.maths.scatter import with_defaults


class TimeAllocation(DensityTask):
    """The time spent on the first of two stages, out of a total."""

    name = "time-allocation"
    roles = {
        "first_time": Role("seconds", "the time spent on the first stage"),
        "total_time": Role("seconds", "the time for both stages", required=True),
        "gain_first": Role("number", "what success in the first stage pays (default 1)", minimum=0),
        "gain_second": Role("number", "the same for the second stage", minimum=0),
        "half_time_first": Role("seconds", "the time in which the first stage succeeds in 50%"),
        "half_time_second": Role("seconds", "the same for the second (default: the first's)"),
        "steepness": Role("number", "the exponent of the speed-accuracy curves (default 2)"),
    }
    observed = ("first_time",)
    consequences = ()

    def prepare(self, table: pl.DataFrame) -> pl.DataFrame:
        table = with_defaults(table, gain_first=1.0, gain_second=1.0, steepness=2.0)
        if "half_time_first" in table:
            table = with_defaults(table, half_time_second="half_time_first")
        problem = "it must be below total_time. Check the units, or leave it out with --where"
        refuse_rows(table, pl.col("first_time") >= pl.col("total_time"), "first_time", problem)
        refuse_rows(table, pl.col("steepness") <= 0, "steepness", "it must be above 0. Correct it")
        unpaid = pl.col("gain_first") + pl.col("gain_second") == 0
        problem = "so is gain_second, and no split is best. Leave such rows out with --where"
        refuse_rows(table, unpaid, "gain_first", problem)
        return table

    def blank(self, design: pl.DataFrame) -> pl.DataFrame:
        return design.with_columns(first_time=pl.col("total_time") / 2)
