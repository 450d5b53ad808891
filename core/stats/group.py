"""Rows for the whole group, and Holm's adjustment."""

from typing import Any

import numpy as np
import polars as pl
from scipy.special import bdtrc, log_ndtr

from deciban.core.results import SATURATED, TESTS, conform
from deciban.core.stats.bootstrap import FIRST_BLOCK
from deciban.core.stats.rivals import INDISTINGUISHABLE
from deciban.core.stats.significance import ALPHA, is_significant
from deciban.core.stats.tails import decibans, log_chi2_sf, log_f_sf, log_two_sided, p_columns

NOT_NESTED = ("vuong", "paired-bootstrap", "cross-fitting")
PAIR = ("null_model", "alt_model")
PRIOR_REPLICATES = 50  # the weight of the χ² shape against the replicates' own variance


def with_group_rows(tests: pl.DataFrame) -> pl.DataFrame:
    """All of a dataset's per-unit rows, then a row for each pair that several units tested."""
    tests = conform(tests, TESTS).filter(pl.col("unit").is_not_null())
    if tests["unit"].n_unique() < 2:
        return with_holm(tests)
    groups = conform(pl.DataFrame([_group_row(sums) for sums in _sums(tests)], TESTS), TESTS)
    return with_holm(pl.concat([tests, groups]))


def _sums(tests: pl.DataFrame) -> list[dict[str, Any]]:
    df, mean, replicates = pl.col("df"), pl.col("null_mean"), pl.col("n_replicates")
    variance = pl.col("null_variance").fill_null(2 * df)
    # Moments come from the first block of replicates at least.
    behind = pl.min_horizontal(replicates, FIRST_BLOCK)
    lacking = pl.col("p_value").is_null() & (df > 0)
    kind = pl.when(pl.col("method").is_in(NOT_NESTED)).then("method").otherwise(pl.lit("nested"))
    sums = (
        tests.filter(pl.col("statistic").is_not_null())
        .sort("unit")  # so that sums do not depend on the order in which rows arrived
        .group_by(*PAIR, kind.alias("kind"))
        .agg(
            n_units=pl.len(),
            statistic=pl.col("statistic").sum(),
            df=df.sum(),
            mean=mean.fill_null(df).sum(),
            variance=variance.sum(),
            noise=(variance / behind).filter(replicates.is_not_null()).sum(),
            replicates=behind.filter(replicates.is_not_null()).sum(),
            simulated=((replicates.is_not_null() & mean.is_not_null()) | (df == 0)).all(),
            n_failed_refits=pl.col("n_failed_refits").sum(),
            n_overlapping=(pl.col("message") == INDISTINGUISHABLE).sum(),
            n_lacking=lacking.sum(),
            reason=pl.col("message").filter(lacking | (df == 0).all()).first(),
        )
        .filter(pl.col("n_units") > 1)
        .sort(*PAIR, "n_units", "kind")
    )
    return sums.unique(PAIR, keep="last", maintain_order=True).to_dicts()


def _group_row(sums: dict[str, Any]) -> dict[str, Any]:
    row = {name: sums[name] for name in (*PAIR, "n_units", "statistic")}
    row |= _nested(sums) if sums["kind"] == "nested" else _not_nested(sums)
    row["decibans"] = float(decibans(sums["statistic"]))
    if sums["replicates"]:
        row["n_failed_refits"] = sums["n_failed_refits"]
    return row | {name: float(p) for name, p in p_columns(row.pop("log_p", np.nan)).items()}


def _nested(sums: dict[str, Any]) -> dict[str, Any]:
    """A sum over units also sums their small-sample bias, so χ² on the summed df misleads."""
    df, mean, variance, n = sums["df"], sums["mean"], sums["variance"], sums["replicates"]
    if sums["n_lacking"] or (df <= 0 and not n):
        return {"df": df, "method": "bootstrap" if df else "chi2", "message": sums["reason"]}
    if not n:
        scale = variance / (2 * mean) if mean > 0 and variance > 0 else 1
        log_p = float(log_chi2_sf(sums["statistic"] / scale, mean / scale))
        return {"df": df, "method": "chi2-approximate", "log_p": log_p}
    # One imaginary replicate from χ² keeps a few replicates of 0 from making anything significant.
    df = max(df, 1)
    mean += df / n * (mean < df)
    noise_share = sums["noise"] / variance if sums["noise"] > 0 else sums["n_units"] / n
    shrunk = (n * variance + PRIOR_REPLICATES * 2 * mean**2 / df) / (n + PRIOR_REPLICATES)
    shape = 2 * mean**2 / max(variance, shrunk)
    # The ratio of a scaled χ² to a noisy estimate of its mean is F.
    return {
        "df": sums["df"],
        "method": "bootstrap" if sums["simulated"] else "chi2-approximate",
        "log_p": log_f_sf(sums["statistic"] / mean, shape, shape / noise_share),
        "message": "the null distribution is matched to simulated replicates of each unit",
        "n_replicates": n,
    }


def _not_nested(sums: dict[str, Any]) -> dict[str, Any]:
    lead, n = sums["statistic"] - sums["mean"], sums["n_units"]
    row: dict[str, Any] = {"method": sums["kind"]}
    if sums["kind"] == "cross-fitting":
        error = np.sqrt(sums["variance"] + sums["noise"])
        return row | {"log_p": float(log_ndtr(-lead / error)) if error > 0 else 0.0}
    log_p = float(log_two_sided(lead / np.sqrt(sums["variance"]))) if sums["variance"] > 0 else 0.0
    # The models overlap in the group unless more units tell them apart than chance would have.
    chance = bdtrc(n - sums["n_overlapping"] - 1, n, ALPHA) if sums["n_overlapping"] < n else 1.0
    if not is_significant(chance):
        return row | {"log_p": max(log_p, np.log(chance)), "message": INDISTINGUISHABLE}
    if is_significant(np.exp(log_p)):
        row["favoured"] = sums["alt_model" if lead > 0 else "null_model"]
    return row | {"log_p": log_p}


def with_holm(tests: pl.DataFrame) -> pl.DataFrame:
    """A pair's units are one family. The rows that stand for the whole dataset are two more:
    its comparisons, and its adequacy checks."""
    whole = pl.col("unit").is_null() | (pl.col("unit").drop_nulls().n_unique() == 1)
    family = [
        (pl.col("alt_model") == SATURATED).alias("_absolute"),
        *(pl.when(~whole).then(name).alias(f"_{name}") for name in PAIR),
    ]
    p = pl.col("p_value")
    remaining = p.count() - pl.int_range(pl.len())
    product = p * remaining
    # A multiple of a Monte Carlo p-value can equal ALPHA, and must not round to just above it.
    product = pl.when((product - ALPHA).abs() < 1e-16).then(ALPHA).otherwise(product)
    adjusted = product.cum_max().clip(upper_bound=1)
    return (
        tests.with_columns(family)
        .with_row_index("_place")
        .sort("p_value", nulls_last=True)
        .with_columns(p_holm=adjusted.over("_absolute", "_null_model", "_alt_model"))
        .sort("_place")
        .select(TESTS.names())
    )
