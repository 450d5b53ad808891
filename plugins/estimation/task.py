"""The estimation task: a continuous estimate of a stimulus that was drawn from a prior."""

from collections.abc import Container

import polars as pl

from deciban import DensityTask, InputError, Role, refuse_rows
from deciban.core.maths.scatter import with_lapse_range


class Estimation(DensityTask):
    """Estimates. The prior's mean and SD are given, or are those of the stimuli in the context."""

    name = "estimation"
    roles = {
        "stimulus": Role("number", "the true value", required=True),
        "response": Role("number", "the estimate, in the same unit"),
        "context": Role("label", "tells apart the priors that a subject met"),
        "prior_mean": Role("number", "the mean of the distribution of stimuli"),
        "prior_sd": Role("number", "its standard deviation", minimum=0),
        "noise_level": Role("label", "tells apart the levels of sensory noise"),
    }
    observed = ("response",)
    consequences = ()

    def prepare(self, table: pl.DataFrame) -> pl.DataFrame:
        if ("prior_mean" in table) != ("prior_sd" in table):
            raise InputError(
                f"{table['_file'][0]} has only one of prior_mean and prior_sd. Give both, or "
                "neither to take them from the stimuli"
            )
        if "prior_mean" in table:
            far = (pl.col("stimulus") - pl.col("prior_mean")).abs() > 100 * pl.col("prior_sd")
            problem = "that is over 100 prior_sd from prior_mean. Give all three in one unit"
            refuse_rows(table, far & (pl.col("prior_sd") > 0), "stimulus", problem)
        else:
            table = _with_moments(table)
        prior, trials = ["unit", *prior_columns(table.columns)], pl.col("count").sum()
        table = table.with_columns(prior_mass=trials.over(*prior, "stimulus") / trials.over(prior))
        return with_lapse_range(table, "response", pl.col("stimulus"), pl.col("stimulus"))

    def blank(self, design: pl.DataFrame) -> pl.DataFrame:
        # Simulated lapses fall within twice the stimuli's range, but above 0 if the stimuli do.
        stimulus = pl.col("stimulus")
        stretched = 2 * stimulus - (stimulus.min() + stimulus.max()) / 2
        floor = pl.when(stimulus.min() > 0).then(stimulus / 2)
        return design.with_columns(response=pl.max_horizontal(stretched, floor))


def prior_columns(columns: Container[str]) -> list[str]:
    """Those of the columns that tell a unit's priors apart."""
    return [name for name in ("context", "prior_mean", "prior_sd") if name in columns]


def _with_moments(table: pl.DataFrame) -> pl.DataFrame:
    prior, count = ["unit", *prior_columns(table.columns)], pl.col("count")

    def mean(value: pl.Expr) -> pl.Expr:
        return ((value * count).sum() / count.sum()).over(prior)

    table = table.with_columns(prior_mean=mean(pl.col("stimulus")))
    sd = mean((pl.col("stimulus") - pl.col("prior_mean")) ** 2).sqrt()
    varies = pl.col("stimulus").filter(count > 0).n_unique().over(prior) > 1
    # Rounding makes the values the same however the rows were ordered or pooled.
    return table.with_columns(
        pl.col("prior_mean").round_sig_figs(10), prior_sd=sd.round_sig_figs(10) * varies
    )
