"""The guessing task: successes out of trials, where chance alone has a known rate."""

import polars as pl

from deciban import ChoiceTask, Role, refuse_rows

MAX_UNFOLDED_TRIALS = 10_000_000
_PLACE = pl.int_range(pl.len())


class Guessing(ChoiceTask):
    """Successes out of trials, against a known chance rate.

    Without ``session``, each row of totals is one session.
    """

    name = "guessing"
    roles = {
        "chance": Role("probability", "the success rate of pure guessing", required=True),
        "correct": Role("binary", "1 = this guess was right"),
        "successes": Role("count", "how many guesses were right", out_of="trials"),
        "trials": Role("count", "how many guesses the successes are out of"),
    }
    observed = ("correct",)
    forms = (("correct",), ("successes", "trials"))
    consequences = ()

    def prepare(self, table: pl.DataFrame) -> pl.DataFrame:
        problem = "a guess must be able to succeed and to fail. Give a rate between 0 and 1"
        refuse_rows(table, pl.col("chance").is_in([0.0, 1.0]), "chance", problem)
        if "correct" not in table:
            return _from_totals(table)
        for total in {"successes", "trials"}.intersection(table.columns):
            problem = f"there is a column for correct too. Unmap one with --column {total}="
            refuse_rows(table, pl.lit(True), total, problem)
        return table

    def blank(self, design: pl.DataFrame) -> pl.DataFrame:
        if "trials" in design:
            return design.with_columns(successes="trials")
        return super().blank(design)


def _from_totals(table: pl.DataFrame) -> pl.DataFrame:
    """Counts for a unit with one session, and a row for each trial for a unit with several."""
    successes, trials, count = pl.col("successes"), pl.col("trials"), pl.col("count")
    problem = "it cannot exceed trials. Check which column is which"
    refuse_rows(table, successes > trials, "successes", problem)
    table = table.filter(count * trials > 0).drop("trial", strict=False)
    n_sessions = pl.col("session").n_unique() if "session" in table else count.sum()
    table = table.with_columns(_several=n_sessions.over("unit") > 1)
    problem = (
        f"sessions are compared only up to {MAX_UNFOLDED_TRIALS:,} trials in all. "
        "Pool them with --set session=1"
    )
    too_many = (count * trials * pl.col("_several")).cum_sum() > MAX_UNFOLDED_TRIALS
    refuse_rows(table, too_many, "trials", problem)
    if "session" not in table:
        table = _unfolded(table).with_columns(session=(_PLACE.over("unit") + 1).cast(pl.String))
    table = pl.concat(
        table.with_columns(correct=pl.lit(outcome), count=count * tally)
        for outcome, tally in ((0.0, trials - successes), (1.0, successes))
    )
    table = table.filter(count > 0).with_columns(
        _opening=pl.col("_source").min().over("unit", "session")
    )
    table = _unfolded(table.filter("_several"), table.filter(~pl.col("_several")))
    # Totals do not record the order. No model's likelihood depends on it, and under each of them
    # all orders are equally likely, so a seeded random one keeps trial-level checks valid.
    order = ["unit", "_opening", _PLACE.shuffle(seed=0).over("unit")]
    return table.sort(order).drop("successes", "trials", "_several", "_opening")


def _unfolded(counted: pl.DataFrame, *unchanged: pl.DataFrame) -> pl.DataFrame:
    """Each row as many times as its count."""
    rows = counted.select(_PLACE.repeat_by(pl.col("count").cast(pl.UInt32)).explode().drop_nulls())
    return pl.concat([counted[rows.to_series()].with_columns(count=1.0), *unchanged])
