"""The testimony task: belief in a proposition before and after a report about it."""

import polars as pl

from deciban import DensityTask, Role, refuse_rows

STATED = ("report_if_true", "report_if_false")


class Testimony(DensityTask):
    """Belief in a proposition before and after a report about it.

    Models get ``honest_if_true`` and ``honest_if_false``: the stated probabilities of the report,
    or else those of a source that is never wrong.
    """

    name = "testimony"
    roles = {
        "belief_before": Role("probability", "P(the proposition is true) at first", required=True),
        "belief_after": Role("probability", "the same after the report", required=True),
        "report": Role("binary", "1 = the source says that it is true, 0 = that it is false"),
        "report_if_true": Role("probability", "P(this report), were the proposition true"),
        "report_if_false": Role("probability", "P(this report), were the proposition false"),
    }
    observed = ("belief_after",)
    consequences = ()

    def prepare(self, table: pl.DataFrame) -> pl.DataFrame:
        for belief in ("belief_before", "belief_after"):
            problem = (
                "certainty has infinite log odds. Say what the ends of the scale stand for, as in "
                f"--column '{belief}=LEAST(GREATEST({belief}, 0.005), 0.995)'"
            )
            refuse_rows(table, pl.col(belief).is_in([0.0, 1.0]), belief, problem)
        given = [role for role in STATED if role in table]
        if len(given) == len(STATED):
            if_true, if_false = map(pl.col, STATED)
            problem = "so is report_if_false, and the report could never be made. Correct them"
            refuse_rows(table, if_true + if_false == 0, "report_if_true", problem)
        elif given or "report" not in table:
            problem = (
                "the report is not described. Give both report_if_true and report_if_false, "
                "or report alone (--set report=1 if the source always affirms)"
            )
            refuse_rows(table, pl.lit(True), given[0] if given else "belief_after", problem)
            return table
        else:
            if_true, if_false = pl.col("report"), 1 - pl.col("report")
        return table.with_columns(honest_if_true=if_true, honest_if_false=if_false)

    def blank(self, design: pl.DataFrame) -> pl.DataFrame:
        return design.with_columns(belief_after=0.5)
