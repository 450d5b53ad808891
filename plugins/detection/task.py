"""Yes/no detection: its roles, and the design that an observer can be taken to know."""

import numpy as np
import polars as pl

from deciban import ChoiceTask, Role, Values, refuse_rows
from deciban.core.maths.decision import Payoffs
from deciban.core.maths.discrimination import refuse_mixed_discrimination

DEFAULT_GAINS = {
    "gain_hit": 1.0,
    "gain_miss": 0.0,
    "gain_false_alarm": 0.0,
    "gain_correct_rejection": 1.0,
}
BLOCK = ("prior", *DEFAULT_GAINS, "strength_set")
"""The roles that tell blocks apart."""
MAX_MIXED = 16
PRESENCE_LABELS = {"signal": 1, "noise": 0, "present": 1, "absent": 0}


def payoffs(x: Values) -> Payoffs:
    return Payoffs(*(x[n] if n in x else np.full((1, 1, 1), g) for n, g in DEFAULT_GAINS.items()))


class Detection(ChoiceTask):
    """Yes/no detection, and where the criterion goes."""

    name = "detection"
    roles = {
        "stimulus": Role(
            "binary",
            "1 if the signal was present",
            required=True,
            aliases=("signal", "signal_present", "target_present"),
            labels=PRESENCE_LABELS,
        ),
        "response": Role("binary", "1 for yes", labels=PRESENCE_LABELS),
        "prior": Role("probability", "the signal's probability in this block"),
        "gain_hit": Role("number", "the gain for yes to a signal (default 1)"),
        "gain_miss": Role("number", "the gain for no to a signal (default 0)"),
        "gain_false_alarm": Role("number", "the gain for yes to noise (default 0)"),
        "gain_correct_rejection": Role("number", "the gain for no to noise (default 1)"),
        "strength": Role("number", "the trial's strength, which multiplies d", minimum=0),
        "discrimination": Role("binary", "1 if the means are ±d/2; 0 if they are 0 and d"),
        "strength_set": Role("label", "tells apart blocks that had different sets of strengths"),
        "evidence": Role("number", "the trial's noisy stimulus value, in SDs of its noise"),
        "ideal_dprime": Role("number", "the ideal observer's d′ (at strength 1)", minimum=0),
        "feedback": Role("binary", "1 if the right answer was shown afterwards (default 1)"),
    }
    consequences = ()

    def prepare(self, table: pl.DataFrame) -> pl.DataFrame:
        """Add ``mean_per_d``, ``block_number`` and, with strengths, each block's mixture."""
        _check_prior_and_gains(table)
        table = _with_block_numbers(table)
        if "strength" in table:
            table = _with_mixture(_with_discrimination(table))
            mean = (pl.col("stimulus") - pl.col("discrimination") / 2) * pl.col("strength")
        elif "discrimination" in table:
            table = _with_discrimination(table)
            mean = pl.col("stimulus") - pl.col("discrimination") / 2
        else:
            mean = pl.col("stimulus") - 0.5
        table = table.with_columns(mean_per_d=mean)
        if "ideal_dprime" in table:
            _check_ideal(table)
        if "evidence" in table:
            _check_evidence(table)
        return table


def _with_block_numbers(table: pl.DataFrame) -> pl.DataFrame:
    block = ["unit", *(role for role in BLOCK if role in table)]
    if len(block) == 1:
        return table.with_columns(block_number=pl.lit(1, pl.UInt32))
    keys = table.lazy().select(block)
    number = pl.int_range(1, pl.len() + 1, dtype=pl.UInt32).over("unit")
    blocks = keys.unique().collect(engine="streaming").sort(block).with_columns(block_number=number)
    numbered = keys.join(blocks.lazy(), on=block, how="left", maintain_order="left")
    return table.hstack(numbered.select("block_number").collect(engine="streaming"))


def _check_prior_and_gains(table: pl.DataFrame) -> None:
    if "prior" in table:
        impossible = (pl.col("prior") == 1 - pl.col("stimulus")) & (pl.col("count") > 0)
        problem = "that rules out this row's stimulus. Give the probability of stimulus 1"
        refuse_rows(table, impossible, "prior", problem)
    gain = {n: pl.col(n) if n in table else pl.lit(g) for n, g in DEFAULT_GAINS.items()}
    for right, wrong in ("gain_hit", "gain_miss"), ("gain_correct_rejection", "gain_false_alarm"):
        if given := [name for name in (wrong, right) if name in table]:
            problem = f"{right} must exceed {wrong}. Write a penalty as a negative gain"
            refuse_rows(table, gain[right] <= gain[wrong], given[0], problem)


def _with_discrimination(table: pl.DataFrame) -> pl.DataFrame:
    if "discrimination" in table:
        refuse_mixed_discrimination(table)
        return table
    refuse_rows(
        table,
        (pl.col("stimulus") == 0) & (pl.col("strength") > 0),
        "strength",
        "the stimulus is 0, which leaves the design unclear. Add --set discrimination=1 if both "
        "stimuli grow with strength, or --set discrimination=0 if stimulus 0 is noise alone",
    )
    return table.with_columns(discrimination=pl.lit(0.0))


def _with_mixture(table: pl.DataFrame) -> pl.DataFrame:
    """Add the vectors ``mixed_strengths`` and ``mixed_shares``, which describe the row's block."""
    block, count, strength = ["unit", "block_number"], pl.col("count"), pl.col("strength")
    has_strength = ((pl.col("stimulus") == 1) | (pl.col("discrimination") == 1)) & (count > 0)
    levels = (
        table.filter(has_strength | ~has_strength.any().over(block))
        .group_by(*block, "strength")
        .agg(count.sum().clip(lower_bound=1))
        .sort(*block, "strength")
        .with_columns(count / count.sum().over(block))
    )
    # A staircase has too many strengths to keep apart, so neighbours are merged into equal shares.
    quantile = ((count.cum_sum().over(block) - count / 2) * MAX_MIXED).floor()
    part = pl.when(pl.len().over(block) > MAX_MIXED).then(quantile).otherwise(strength)
    mixtures = (
        levels.group_by(*block, part.alias("part"), maintain_order=True)
        .agg(mixed_strengths=(strength * count).sum() / count.sum(), mixed_shares=count.sum())
        .group_by(block)
        .agg("mixed_strengths", "mixed_shares")
    )
    size = mixtures.select(pl.col("mixed_shares").list.len().max()).item()
    places = list(range(size))
    vectors = pl.col("mixed_strengths", "mixed_shares").list.gather(places, null_on_oob=True)
    padded = vectors.list.eval(pl.element().fill_null(0.0)).list.to_array(size)
    return table.join(mixtures.with_columns(padded), on=block, how="left", maintain_order="left")


def _check_ideal(table: pl.DataFrame) -> None:
    ideal = pl.col("ideal_dprime")
    problem = "it must be above 0. On noise trials, give the value for the block's signal"
    refuse_rows(table, ideal == 0, "ideal_dprime", problem)
    if "strength" in table:
        problem = "it differs within the block. Beside strength, give its value at strength 1"
        differs = ideal != ideal.first().over("unit", "block_number")
        refuse_rows(table, differs, "ideal_dprime", problem)


def _check_evidence(table: pl.DataFrame) -> None:
    if "ideal_dprime" not in table:
        problem = (
            "it needs ideal_dprime, the distance between its two means. Add --set "
            "ideal_dprime=VALUE, or leave it out with --column evidence="
        )
        refuse_rows(table, pl.lit(True), "evidence", problem)
    noise = pl.col("evidence") - pl.col("ideal_dprime") * pl.col("mean_per_d")
    # Five standard errors, and some slack for noise that is not quite normal.
    allowed = 0.1 + 5 / pl.len().sqrt()
    off_centre = noise.mean().abs() > allowed
    off_scale = noise.pow(2).mean().sqrt().log().abs() > allowed
    refuse_rows(
        table,
        (off_centre | off_scale).over("unit", "stimulus"),
        "evidence",
        "this unit's values do not have an SD of 1 about the means that ideal_dprime implies. "
        "Map it as (value − midpoint of the two means) / SD, with the signal's mean the higher",
    )
