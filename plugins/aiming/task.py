"""The aiming task: end points near a target and a penalty region."""

import polars as pl

from deciban import DensityTask, InputError, Role, refuse_rows
from deciban.core.maths.scatter import with_defaults, with_lapse_range


class Aiming(DensityTask):
    """End points, in space or time, under a landscape of gains.

    Rows are prepared in one frame: the target's centre is at 0, the penalty's at ``penalty_x``
    below 0, and ``x`` is the end point's place along the line through both.
    """

    name = "aiming"
    roles = {
        "x": Role("number", "the end point: a position or a time"),
        "y": Role("number", "the end point's second coordinate"),
        "penalty_x": Role("number", "the centre of the penalty region", required=True),
        "penalty_y": Role("number", "its second coordinate (default: the target's)"),
        "target_x": Role("number", "the centre of the target (default 0)"),
        "target_y": Role("number", "its second coordinate (default 0)"),
        "target_radius": Role("number", "the target's radius or half-width", required=True),
        "penalty_radius": Role("number", "the penalty region's (default: the target's)"),
        "gain": Role("number", "what a hit on the target pays (default 1)"),
        "loss": Role("number", "what a hit on the penalty region pays: 0 or less", required=True),
        "motor_sd": Role("number", "the SD of end points on each axis, measured beforehand"),
        "dimensions": Role("count", "1 for intervals, 2 for circles (default 2 with y)", minimum=1),
    }
    observed = ("x",)
    consequences = ()

    def prepare(self, table: pl.DataFrame) -> pl.DataFrame:
        file = table["_file"][0]
        if "y" not in table and ("penalty_y" in table or "target_y" in table):
            raise InputError(f"{file} places the regions in a plane. Name y with --column y=NAME")
        if "y" not in table and "dimensions" not in table:
            raise InputError(
                f"{file} has no y, so the regions may be intervals or circles. Say which with "
                "--set dimensions=1 or --set dimensions=2"
            )
        table = with_defaults(table, target_x=0.0, target_y=0.0, y=0.0, gain=1.0, dimensions=2.0)
        table = with_defaults(table, penalty_y="target_y", penalty_radius="target_radius")
        for name in ("target_radius", "penalty_radius", "gain", "motor_sd"):
            if name in table:
                refuse_rows(table, pl.col(name) <= 0, name, "it must be above 0. Correct it")
        problem = "a loss is 0 or negative. If the file gives its size, use --column 'loss=-NAME'"
        refuse_rows(table, pl.col("loss") > 0, "loss", problem)
        refuse_rows(table, pl.col("dimensions") > 2, "dimensions", "it must be 1 or 2. Correct it")

        away_x, away_y = (pl.col(f"target_{axis}") - pl.col(f"penalty_{axis}") for axis in "xy")
        end_x, end_y = (pl.col(axis) - pl.col(f"target_{axis}") for axis in "xy")
        distance = (away_x**2 + away_y**2).sqrt()
        covered = distance + pl.col("target_radius") <= pl.col("penalty_radius")
        problem = (
            "the penalty region then covers the whole target, or shares its centre, so there is no "
            "one best aim. Check the units, or leave such rows out with --where"
        )
        refuse_rows(table, covered | (distance == 0), "penalty_x", problem)
        # Rounding keeps one landscape one level, however it was turned and shifted.
        table = table.with_columns(
            x=(end_x * away_x + end_y * away_y) / distance, penalty_x=-distance.round_sig_figs(9)
        )
        table, reach = table.drop("y", "penalty_y", "target_x", "target_y"), pl.col("target_radius")
        return with_lapse_range(table, "x", -2 * reach, 2 * reach)

    def blank(self, design: pl.DataFrame) -> pl.DataFrame:
        axes = "xy" if "penalty_y" in design or "target_y" in design else "x"
        centres = {axis: f"target_{axis}" if f"target_{axis}" in design else 0.0 for axis in axes}
        return design.with_columns(**centres)
