"""The cue-combination task: comparisons with a standard, by one cue or by two."""

import polars as pl

from deciban import ChoiceTask, Role, refuse_rows


class CueCombination(ChoiceTask):
    """Whether a stimulus seemed greater than the standard, given cue a, cue b, or both."""

    name = "cue-combination"
    roles = {
        "response": Role("binary", "1 = greater than the standard"),
        "cue_a": Role("number", "cue a's value minus the standard's", required=True),
        "cue_b": Role("number", "cue b's value minus the standard's", required=True),
        "has_a": Role("binary", "1 = cue a was present", required=True),
        "has_b": Role("binary", "1 = cue b was present", required=True),
        "noise_a": Role("label", "tells apart cue a's levels of reliability"),
        "noise_b": Role("label", "tells apart cue b's levels of reliability"),
    }
    consequences = ()

    def prepare(self, table: pl.DataFrame) -> pl.DataFrame:
        problem = "so is has_b, and a trial needs a cue. Leave such rows out with --where"
        refuse_rows(table, pl.col("has_a") + pl.col("has_b") == 0, "has_a", problem)
        for cue in "ab":
            present, level = pl.col(f"has_{cue}") == 1, f"noise_{cue}"
            table = table.with_columns(pl.when(present).then(f"cue_{cue}").otherwise(0.0))
            if level in table:
                # What stands in for an absent cue's level must not become a level of its own.
                own = (
                    pl.col(level).cast(pl.String) if table[level].dtype == pl.Categorical else level
                )
                real = pl.when(present & (pl.col("count") > 0)).then(own)
                table = table.with_columns(pl.coalesce(real, real.min().over("unit"), own))
        return table
