"""The switch-timing task: when to leave the option that pays early for the one that pays late."""

from collections.abc import Collection

import numpy as np
import polars as pl

from deciban import Array, DensityTask, Role, Values, refuse_rows
from deciban.core.maths.scatter import with_defaults, with_lapse_range


class SwitchTiming(DensityTask):
    """Switch times on long trials. With a ``deadline``, trials without a switch are scored too."""

    name = "switch-timing"
    roles = {
        "switch_time": Role("seconds", "when the subject left the short option"),
        "prior": Role("probability", "the probability of a short trial", required=True),
        "short_time": Role("seconds", "when a short trial pays", required=True),
        "long_time": Role("seconds", "when a long trial pays", required=True),
        "gain_short": Role("number", "the gain on a short trial that is won (default 1)"),
        "gain_long": Role("number", "the gain on a long trial that is won (default 1)"),
        "gain_early": Role("number", "the gain after switching too early (default 0)"),
        "gain_late": Role("number", "the gain after switching too late (default 0)"),
        "deadline": Role("seconds", "the latest time at which a switch could be recorded"),
    }
    observed = ("switch_time",)
    consequences = ()

    def scores_no_response(self, columns: Collection[str]) -> bool:
        return "deadline" in columns

    def prepare(self, table: pl.DataFrame) -> pl.DataFrame:
        table = with_defaults(table, gain_short=1.0, gain_long=1.0, gain_early=0.0, gain_late=0.0)
        problem = "both kinds of trial must be possible. Leave such rows out with --where"
        refuse_rows(table, pl.col("prior").is_in([0.0, 1.0]), "prior", problem)
        ordered = (
            ("short_time", "long_time"),
            ("gain_early", "gain_short"),
            ("gain_late", "gain_long"),
        )
        for lower, higher in ordered:
            problem = f"it must be below {higher}. Correct it"
            refuse_rows(table, pl.col(lower) >= pl.col(higher), lower, problem)
        if "deadline" not in table:
            return with_lapse_range(table, "switch_time", pl.lit(0.0), pl.col("long_time"))
        problem = "that is after the deadline. Leave it empty if there was no switch"
        refuse_rows(table, pl.col("switch_time") > pl.col("deadline"), "switch_time", problem)
        return table.with_columns(lapse_low=0.0, lapse_high="deadline")

    def blank(self, design: pl.DataFrame) -> pl.DataFrame:
        return design.with_columns(switch_time="deadline" if "deadline" in design else "long_time")

    def summary(self, x: Values) -> Array:
        if "deadline" not in x:
            return x.switch_time
        return np.where(np.isnan(x.switch_time), x.deadline, x.switch_time)
