"""The selection task: which of the cards p, not-p, q and not-q were turned over."""

from itertools import product

import numpy as np
import polars as pl

from deciban import ChoiceTask, Role, refuse_rows

CARDS = ("p", "not_p", "q", "not_q")
TURNED = np.array(list(product((False, True), repeat=len(CARDS))))
"""(patterns, cards), in the order of the outcomes."""
PLACES = (1000, 100, 10, 1)
USUAL_EXCEPTIONS = 0.25  # estimated from 99 experiments by benchmarks/selection.py


class Selection(ChoiceTask):
    """Wason's four cards. The outcome is the pattern's digits, read as a decimal number."""

    name = "selection"
    roles = {
        "pattern": Role("label", "four digits, 1 = turned, in the order p, not-p, q, not-q"),
        **{card: Role("binary", f"1 = the {card} card was turned") for card in CARDS},
        "exceptions": Role("probability", "P(not-q | p) if the rule holds (default 0.25)"),
    }
    observed = ("pattern",)
    forms = (("pattern",), CARDS)
    outcomes = tuple((TURNED @ PLACES).tolist())
    consequences = ()

    def prepare(self, table: pl.DataFrame) -> pl.DataFrame:
        if "exceptions" not in table:
            table = table.with_columns(exceptions=USUAL_EXCEPTIONS)
        problem = "a rule that holds has fewer exceptions than that. Give a value below 0.5"
        refuse_rows(table, pl.col("exceptions") >= 0.5, "exceptions", problem)
        if "pattern" in table:
            number = pl.col("pattern").cast(pl.String).cast(pl.Float64, strict=False)
            known = number.is_in([float(outcome) for outcome in self.outcomes]).fill_null(False)
            problem = (
                "it must be four digits, each 0 or 1, for p, not-p, q and not-q. "
                "Recode labels with --map pattern=pq:1010,p:1000"
            )
            refuse_rows(table, ~known, "pattern", problem)
        else:
            number = pl.sum_horizontal(pl.col(c) * v for c, v in zip(CARDS, PLACES, strict=True))
        return table.with_columns(pattern=number).drop(CARDS, strict=False)

    def restore(self, table: pl.DataFrame) -> pl.DataFrame:
        digits = pl.col("pattern").cast(pl.Int64).cast(pl.String).str.zfill(len(CARDS))
        return table.with_columns(digits)
