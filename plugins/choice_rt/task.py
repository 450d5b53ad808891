"""Two-choice response times."""

from collections.abc import Collection, Mapping

import numpy as np
import polars as pl

from deciban import Array, DensityTask, Role, Values, refuse_rows

ACCURACY_CODED = "accuracy_coded"
"""A column that is present when the data say only whether each response was correct."""


class ChoiceRT(DensityTask):
    """A choice between two responses, and the time that it took.

    Models get ``response`` (1 is the upper bound) and ``rt``, NaN after a missed deadline, and:

    - ``signed_strength``, which multiplies the drift;
    - ``block_strength``, its mean size among the unit's trials with the same prior;
    - ``right_response``, where the data tell it, and 0.5 on a trial with no right response;
    - ``guess_range``, the longest time that a guess can take.
    """

    name = "choice-rt"
    roles = {
        "rt": Role(
            "seconds",
            "the response time",
            required=True,
            aliases=("latency", "resp_time", "rt_sec", "*_rt"),
        ),
        "response": Role(
            "binary",
            "which response was made; 1 is the upper bound",
            symmetric=True,
            aliases=("key", "key_pressed", "decision"),
        ),
        "correct": Role(
            "binary",
            "whether the response was correct",
            aliases=("hit*", "score*", "success*", "*_correct", "*_corr", "*_acc", "*_accuracy"),
            needed_without=("stimulus", "strength"),
        ),
        "stimulus": Role(
            "binary",
            "which response was the right one",
            symmetric=True,
            aliases=(
                *("target", "signal", "direction", "side", "category", "truth", "stim_*"),
                *("stimulus_*", "target_*", "correct_*", "true_*", "*_direction", "*_side"),
            ),
            needed_without=("correct", "strength"),
        ),
        "strength": Role(
            "number",
            "multiplies the drift; if signed, positive favours response 1",
            aliases=("coh", "coherence", "signed_*"),
            needed_without=("correct", "stimulus"),
        ),
        "prior": Role("probability", "the probability that response 1 is the right one"),
        "deadline": Role("seconds", "the time allowed; a later or absent response is a miss"),
    }
    observed = ("response", "rt")
    forms = (("response", "rt"), ("correct", "rt"))
    consequences = ()

    def doubts(self, headers: Collection[str]) -> Mapping[str, str]:
        if "response" in headers and "stimulus" not in headers:
            return {
                "strength": "beside response it may be unsigned or off-centre, and the drift "
                "needs a strength that is 0 where the stimulus favours neither response"
            }
        return {}

    def scores_no_response(self, columns: Collection[str]) -> bool:
        return "deadline" in columns

    def prepare(self, table: pl.DataFrame) -> pl.DataFrame:
        table = _with_strengths(_with_sides(table))
        if "deadline" in table:
            return _censored(table).with_columns(guess_range="deadline")
        slowest = pl.col("rt").filter(pl.col("count") > 0).max().over("unit")
        return table.with_columns(guess_range=slowest)

    def reassessed(self, x: Values) -> Mapping[str, Array]:
        if "deadline" in x:
            return {}
        slowest = np.where(x.count > 0, x.rt, 0).max(axis=-1, keepdims=True)
        return {"guess_range": np.broadcast_to(slowest, x.rt.shape)}

    def blank(self, design: pl.DataFrame) -> pl.DataFrame:
        signed = "strength" in design and (design["strength"].cast(pl.Float64) < 0).any()
        choice = "response" if signed or "stimulus" in design else "correct"
        # With no deadline, simulated guesses take up to this placeholder time. Few decisions are
        # slower, so a fit to the result finds about the same range.
        rt = pl.col("deadline") if "deadline" in design else pl.lit(5.0)
        return design.with_columns(pl.lit(1.0).alias(choice), rt=rt)

    def restore(self, table: pl.DataFrame) -> pl.DataFrame:
        return table.rename({"response": "correct"}) if ACCURACY_CODED in table else table

    def summary(self, x: Values) -> Array:
        """Signed speed, which puts missed deadlines between the slowest responses of each kind."""
        speed: Array = np.nan_to_num((2 * x.response - 1) / x.rt)
        return speed


def _with_sides(table: pl.DataFrame) -> pl.DataFrame:
    """Replace ``correct`` by ``response`` and ``stimulus``. Any two of them give the third."""
    if "correct" not in table:
        return table
    response, correct, stimulus = pl.col("response"), pl.col("correct"), pl.col("stimulus")
    if "stimulus" in table and "response" in table:
        return table.drop("correct")
    if "stimulus" in table:
        return table.with_columns(response=1 - (stimulus - correct).abs()).drop("correct")
    if "response" not in table or table["response"].equals(table["correct"]):
        if "strength" in table:
            problem = (
                "with correct alone it cannot be negative. Map response too, or take its size: "
                "--column 'strength=ABS(strength)'"
            )
            refuse_rows(table, pl.col("strength") < 0, "strength", problem)
        kept = pl.exclude("correct", "response")
        return table.select(kept, pl.lit(1.0).alias(ACCURACY_CODED), response=correct)
    side = 1 - (response - correct).abs()
    if "strength" in table:
        signed = (pl.col("strength") < 0).any()
        side = side.fill_null(pl.when(signed).then((pl.col("strength") > 0).cast(pl.Float64)))
    table = table.with_columns(stimulus=side)
    problem = (
        "then nothing says which response was right. Map stimulus, or fit accuracy alone with "
        "--column response="
    )
    refuse_rows(table, stimulus.is_null(), "response", problem)
    return table.drop("correct")


def _with_strengths(table: pl.DataFrame) -> pl.DataFrame:
    strength = pl.col("strength") if "strength" in table else pl.lit(1.0)
    signed, added = strength, {}
    if ACCURACY_CODED in table:
        added["right_response"] = pl.lit(1.0)
    elif "stimulus" in table:
        stimulus = pl.col("stimulus")
        added["right_response"], signed = stimulus, strength * (2 * stimulus - 1)
        if "strength" in table:
            has_signs = (strength < 0).any().over("unit")
            signed = pl.when(has_signs).then(strength).otherwise(signed)
            against = (strength * (2 * stimulus - 1) < 0).mean().over("unit", "stimulus") > 0.5
            problem = (
                "a signed strength must mostly be positive for stimulus 1 and negative for "
                "stimulus 0. Put it on a scale where 0 means no evidence, or reverse its sign"
            )
            refuse_rows(table, has_signs & against, "strength", problem)
    elif "strength" in table:
        problem = (
            "no strength is negative, so nothing says which response the stimulus favoured. Map "
            "stimulus or correct, or centre it: --column 'strength=level - 16'"
        )
        refuse_rows(table, (strength > 0) & (strength >= 0).all(), "strength", problem)
        added["right_response"] = (strength.sign() + 1) / 2
    table = table.with_columns(signed_strength=signed, **added)
    block = ["unit", "prior"] if "prior" in table else ["unit"]
    size, count = pl.col("signed_strength").abs(), pl.col("count")
    # Rounding keeps the order of summation out of the data's hash.
    mean = ((size * count).sum() / count.sum()).round_sig_figs(12).over(block)
    return table.with_columns(block_strength=mean)


def _censored(table: pl.DataFrame) -> pl.DataFrame:
    rt, response = (pl.col(name).fill_nan(None) for name in ("rt", "response"))
    deadline = pl.col("deadline")
    problem = "the trial has no response and ended before its deadline. Leave it out with --where"
    refuse_rows(table, response.is_null() & (rt < 0.95 * deadline), "rt", problem)
    answered = response.is_not_null() & (rt <= deadline)
    return table.with_columns(
        pl.when(answered).then(pl.col(name)).alias(name) for name in ("response", "rt")
    )
