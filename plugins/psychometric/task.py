"""Psychometric functions: the share of one response at each intensity."""

import math
from collections.abc import Mapping

import polars as pl

from deciban import ChoiceTask, Role, refuse_rows
from deciban.core.maths.forced_choice import MAX_ALTERNATIVES

from .direction import estimate_direction

TALLIES = ("successes", "trials", "failures")
MIN_ASSOCIATION_Z = 3


class Psychometric(ChoiceTask):
    """Psychometric functions, and the ideal observers behind them."""

    name = "psychometric"
    roles = {
        "intensity": Role("number", "the stimulus level", required=True),
        "response": Role("binary", "1 for yes, or for correct", aliases=("correct",)),
        "successes": Role("count", "how many responses were 1", out_of="trials"),
        "trials": Role("count", "how many trials the successes are out of"),
        "failures": Role("count", "how many responses were 0"),
        "alternatives": Role("count", "m in m-AFC, which fixes guess at 1/m", minimum=2),
        "ideal_dprime": Role("number", "the ideal observer's d′ at this intensity", minimum=0),
        "decreasing": Role("binary", "1 if the function falls (default: by likelihood)"),
        "target_performance": Role("probability", "where to report the intensity (default 0.75)"),
    }
    forms = (("response",), ("successes", "trials"), ("successes", "failures"))
    consequences = ()

    def find_data_doubts(self, table: pl.DataFrame) -> Mapping[str, str]:
        """A function of the side chosen needs a signed intensity; one of accuracy, an unsigned."""
        if "response" not in table:
            return {}
        intensity, is_response_1_right = table["intensity"], table["response"] == table["correct"]
        if is_response_1_right.all():
            if "alternatives" not in table and (intensity < 0).any() and (intensity > 0).any():
                return {"response": "it is accuracy, which is U-shaped over a signed intensity"}
            return {}
        if "alternatives" in table:
            return {"response": "with alternatives, 1 must mean correct"}
        correlation = pl.select(pl.corr(intensity, is_response_1_right.cast(pl.Float64))).item()
        if abs(correlation) * math.sqrt(table.height) > MIN_ASSOCIATION_Z:
            return {}
        return {"response": "the intensity does not predict which response was the right one"}

    def prepare(self, table: pl.DataFrame) -> pl.DataFrame:
        """Put tallies as ``response`` and ``count``; add ``chance_rate`` and the direction."""
        if "response" not in table:
            table = _as_responses(table)
        elif tally := next((role for role in TALLIES if role in table), None):
            problem = (
                f"there is a response too. Unmap one with --column {tally}= or --column response=, "
                "and map a number of identical trials to count"
            )
            refuse_rows(table, pl.lit(True), tally, problem)
        if "alternatives" in table:
            problem = f"the limit is {MAX_ALTERNATIVES:,}. Correct it, or unmap it"
            refuse_rows(table, pl.col("alternatives") > MAX_ALTERNATIVES, "alternatives", problem)
            table = table.with_columns(chance_rate=1 / pl.col("alternatives"))
        if "decreasing" in table:
            slope_sign = 1 - 2 * pl.col("decreasing")
            return table.with_columns(slope_sign=slope_sign, is_direction_uncertain=0.0)
        return table.hstack(estimate_direction(table))

    def blank(self, design: pl.DataFrame) -> pl.DataFrame:
        if "trials" in design:
            return design.with_columns(successes="trials")
        return super().blank(design)


def _as_responses(table: pl.DataFrame) -> pl.DataFrame:
    successes, failures, trials = pl.col("successes"), pl.col("failures"), pl.col("trials")
    if "trials" in table:
        problem = "that is more than its trials. Check which column is which"
        refuse_rows(table, successes > trials, "successes", problem)
        if "failures" in table:
            problem = "successes and failures add up to something else. Unmap one of the three"
            refuse_rows(table, successes + failures != trials, "trials", problem)
        failures = trials - successes
    parts = [
        table.with_columns(response=pl.lit(response), count=pl.col("count") * tally)
        for response, tally in ((0.0, failures), (1.0, successes))
    ]
    return pl.concat(parts).drop(TALLIES, strict=False).sort("_source", maintain_order=True)
