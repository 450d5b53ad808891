"""The rating task: how sure the observer is that the signal was there."""

from collections.abc import Collection, Mapping

import polars as pl

from deciban import ChoiceTask, Role, refuse_rows
from deciban.core.maths.discrimination import refuse_mixed_discrimination

SIGNED = "signed_rating"
"""Present where response and confidence are given. Ratings above 0 are then "yes"."""
HIGHEST_NO = "highest_no"
"""Present in its place where both rating and response are given. Higher ratings are "yes"."""
BLANK_RATINGS = (-3, -2, -1, 1, 2, 3)


class Rating(ChoiceTask):
    """Ordered ratings of signal and noise trials, which trace out an ROC curve."""

    name = "rating"
    roles = {
        "stimulus": Role("binary", "1 = signal, 0 = noise", required=True),
        "rating": Role("number", "an ordered category; higher = surer of the signal"),
        "response": Role("binary", "1 = yes, signal"),
        "confidence": Role("number", "higher = surer of the response given", minimum=0),
        "discrimination": Role("binary", "1 if the means are ±d/2; 0 if they are 0 and d"),
    }
    observed = ("rating",)
    forms = (("rating",), ("response", "confidence"))
    outcomes = None
    consequences = ()

    def doubts(self, headers: Collection[str]) -> Mapping[str, str]:
        beside = [name for name in ("correct", "response") if name in headers]
        if not beside:
            return {}
        return {
            "rating": f"beside '{beside[0]}' it may be confidence in the answer given (the role "
            "confidence), not a scale from 'sure noise' to 'sure signal'"
        }

    def prepare(self, table: pl.DataFrame) -> pl.DataFrame:
        if "discrimination" in table:
            refuse_mixed_discrimination(table)
        if "response" not in table:
            return table.drop("confidence", strict=False)
        if "rating" in table:
            table = table.with_columns(_get_highest_no(table).alias(HIGHEST_NO))
            return table.drop("response", "confidence", strict=False)
        signed = (2 * pl.col("response") - 1) * (pl.col("confidence") + 1)
        table = table.with_columns(pl.lit(1.0).alias(SIGNED), rating=signed)
        return table.drop("response", "confidence")

    def blank(self, design: pl.DataFrame) -> pl.DataFrame:
        """Spread the trials over two answers at three levels of confidence."""
        size = len(BLANK_RATINGS)
        if "count" in design:
            design = design.join(pl.DataFrame({"_turn": range(size)}), how="cross")
            design = design.with_columns(count=(pl.col("count") + pl.col("_turn")) // size)
        else:
            subject = "subject" if "subject" in design else pl.lit(0)
            design = design.with_columns(_turn=pl.int_range(pl.len()).over(subject) % size)
        rating = pl.col("_turn").replace_strict(dict(enumerate(BLANK_RATINGS)))
        return _as_answers(design.with_columns(rating=rating).drop("_turn"))

    def restore(self, table: pl.DataFrame) -> pl.DataFrame:
        if HIGHEST_NO in table:
            response = (pl.col("rating") > pl.col(HIGHEST_NO)).cast(pl.Float64)
            return table.with_columns(response=response).drop(HIGHEST_NO)
        return _as_answers(table.drop(SIGNED)) if SIGNED in table else table


def _as_answers(table: pl.DataFrame) -> pl.DataFrame:
    rating = pl.col("rating")
    answers = {"response": (rating > 0).cast(pl.Float64), "confidence": rating.abs() - 1}
    return table.with_columns(**answers).drop("rating")


def _get_highest_no(table: pl.DataFrame) -> pl.Expr:
    """The unit's highest rating with the response "no", or a value below all its ratings."""
    rating, yes = pl.col("rating"), pl.col("response") == 1
    highest_no = pl.when(~yes).then(rating).max().over("unit")
    problem = (
        "its response is 'yes' and a 'no' has as high a rating. If it is confidence in the answer "
        "given, use --column confidence=NAME --column rating="
    )
    refuse_rows(table, yes & (rating <= highest_no), "rating", problem)
    return highest_no.fill_null(rating.min().over("unit") - 1)
