"""The set-size task: response time as a function of the number of alternatives."""

import polars as pl

from deciban import DensityTask, Role, refuse_rows

_BLOCK = ("unit", "alternatives")


class SetSize(DensityTask):
    """Response times, or their means, for several numbers of alternatives.

    Either form is prepared as ``rt``. Trials get ``lapse_window``. A mean is one observation, with
    ``n_trials`` and ``rt_error``: its standard error if ``error_known``, else a multiple of that.
    """

    name = "set-size"
    roles = {
        "alternatives": Role("count", "how many stimuli were possible", required=True, minimum=1),
        "rt": Role("seconds", "one trial's response time"),
        "mean_rt": Role("seconds", "the mean of several trials' response times"),
        "sd_rt": Role("seconds", "the standard deviation of those trials"),
        "n_trials": Role("count", "how many trials a mean covers; count serves too", minimum=1),
        "correct": Role("binary", "1 = the response was right", needed_without=("accuracy",)),
        "accuracy": Role("probability", "the share of right responses, in place of correct"),
        "probability": Role("probability", "the probability of this stimulus"),
    }
    observed = ("rt",)
    forms = (("rt",), ("mean_rt",))
    consequences = ()

    def prepare(self, table: pl.DataFrame) -> pl.DataFrame:
        if "probability" in table:
            problem = "a stimulus that was presented has a probability above 0. Correct it"
            refuse_rows(table, pl.col("probability") == 0, "probability", problem)
        if "accuracy" in table or "correct" in table:
            table = _with_bits_transmitted(table)
        if "rt" not in table:
            return _as_means(table)
        slowest = pl.when(pl.col("count") > 0).then("rt").max().over("unit")
        unused = ("mean_rt", "sd_rt", "n_trials")
        return table.drop(unused, strict=False).with_columns(lapse_window=slowest)

    def blank(self, design: pl.DataFrame) -> pl.DataFrame:
        if "sd_rt" in design or "n_trials" in design:
            return design.with_columns(mean_rt=1.0)
        return design.with_columns(rt=3.0)  # Simulated lapses fall within this many seconds.

    def restore(self, table: pl.DataFrame) -> pl.DataFrame:
        return table.rename({"rt": "mean_rt"}) if "rt_error" in table else table


def _as_means(table: pl.DataFrame) -> pl.DataFrame:
    if "n_trials" not in table:
        table = table.with_columns(n_trials="count", count=pl.col("count").clip(0, 1))
    spread = pl.col("sd_rt") if "sd_rt" in table else 1.0
    table = table.with_columns(rt_error=spread / pl.col("n_trials").sqrt())
    # One trial has no SD, so without counts the SDs can only weight the means.
    if "sd_rt" in table and (table["n_trials"] > 1).any():
        table = table.with_columns(error_known=1.0)
    return table.rename({"mean_rt": "rt"})


def _with_bits_transmitted(table: pl.DataFrame) -> pl.DataFrame:
    """Fano's bound at each set size: what is transmitted if errors fall evenly."""
    n, weight = pl.col("alternatives"), pl.col("count")
    if "n_trials" in table and "rt" not in table:
        weight = weight * pl.col("n_trials")

    def mean(value: pl.Expr) -> pl.Expr:
        return ((value * weight).sum() / weight.sum()).over(_BLOCK)

    def bits(share: pl.Expr, spread_over: pl.Expr | int) -> pl.Expr:
        return pl.when(share > 0).then(share * (spread_over / share).log(2)).otherwise(0)

    table = table.with_columns(
        _right=pl.max_horizontal(
            mean(pl.col("accuracy" if "accuracy" in table else "correct")), 1 / n
        ),
        _uncertainty=mean(-pl.col("probability").log(2)) if "probability" in table else n.log(2),
    )
    right = pl.col("_right")
    transmitted = pl.col("_uncertainty") - bits(right, 1) - bits(1 - right, n - 1)
    # Rounding makes the value the same however the rows were ordered or pooled.
    table = table.with_columns(bits_transmitted=transmitted.clip(0).round(10))
    return table.drop("_right", "_uncertainty")
