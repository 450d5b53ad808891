"""The gamble task: a choice between gambles A and B."""

import polars as pl

from deciban import ChoiceTask, Role, refuse_rows

ROUNDING = 0.0101  # so that three chances of 0.33 pass


class Gamble(ChoiceTask):
    """Choices between two gambles, each a list of payoffs with their probabilities.

    Models get ``largest_payoff``, in size, and ``gains_and_losses``: whether the unit met both.
    """

    name = "gamble"
    roles = {
        "a_payoffs": Role("vector", "what gamble A can pay; losses are negative", required=True),
        "a_probabilities": Role("vector", "the probability of each of those", required=True),
        "b_payoffs": Role("vector", "what gamble B can pay", required=True),
        "b_probabilities": Role("vector", "the probability of each of those", required=True),
        "response": Role("binary", "1 = B was chosen", required=True),
    }
    consequences = ()

    def prepare(self, table: pl.DataFrame) -> pl.DataFrame:
        for side in "ab":
            name = f"{side}_probabilities"
            chances, n_payoffs = pl.col(name).arr, pl.col(f"{side}_payoffs").arr.len()
            problem = f"{side}_payoffs has another length. Give one probability for each payoff"
            refuse_rows(table, chances.len() != n_payoffs, name, problem)
            problem = "probabilities are 0 or more and sum to 1. List every outcome, even a zero"
            wrong = (chances.min() < 0) | ((chances.sum() - 1).abs() > ROUNDING)
            refuse_rows(table, wrong, name, problem)
        payoffs, used = (pl.col("a_payoffs").arr, pl.col("b_payoffs").arr), pl.col("count") > 0
        best = pl.when(used).then(pl.max_horizontal(p.max() for p in payoffs)).max().over("unit")
        worst = pl.when(used).then(pl.min_horizontal(p.min() for p in payoffs)).min().over("unit")
        return table.with_columns(
            largest_payoff=pl.max_horizontal(best, -worst).replace(0, 1),
            gains_and_losses=((best > 0) & (worst < 0)).cast(pl.Float64),
        )
