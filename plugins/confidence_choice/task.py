"""The confidence-choice task: which of two noisy stimuli would you rather judge?"""

import polars as pl

from deciban import ChoiceTask, Role, refuse_rows

LINKS = ("cauchit", "probit", "logit")


class ConfidenceChoice(ChoiceTask):
    """Choices between two stimuli, each with its responses to the templates A and B.

    Models get ``link_number``, an index into `LINKS`.
    """

    name = "confidence-choice"
    roles = {
        "first_a": Role("number", "the first stimulus · template A", required=True),
        "first_b": Role("number", "the first stimulus · template B", required=True),
        "second_a": Role("number", "the second stimulus · template A", required=True),
        "second_b": Role("number", "the second stimulus · template B", required=True),
        "response": Role("binary", "1 = the second stimulus was chosen", required=True),
        "noise_sd": Role("number", "the SD of the pixel noise"),
        "link": Role("label", "cauchit (the default), probit or logit"),
    }
    consequences = ()

    def prepare(self, table: pl.DataFrame) -> pl.DataFrame:
        if "noise_sd" in table:
            problem = "it must be above 0. Correct it, or leave such rows out with --where"
            refuse_rows(table, pl.col("noise_sd") <= 0, "noise_sd", problem)
        if "link" not in table:
            return table.with_columns(link_number=0.0)
        numbers = {link: float(number) for number, link in enumerate(LINKS)}
        number = pl.col("link").cast(pl.String).replace_strict(numbers, default=None)
        problem = f"it must be one of {', '.join(LINKS)}. Choose with --set link=NAME"
        refuse_rows(table, number.is_null(), "link", problem)
        return table.with_columns(link_number=number)
