"""The threshold task: the smallest increment that is seen, at each background level."""

import polars as pl

from deciban import DensityTask, Role, refuse_rows


class Threshold(DensityTask):
    """Thresholds at several background levels.

    Models get ``middle_background`` and ``middle_wavenumber``, the geometric middles of the unit's
    ranges, and ``bend_span``: how far from the middle, in log units, a transition could show.
    """

    name = "threshold"
    roles = {
        "background": Role("number", "the background level L, on a linear scale", required=True),
        "threshold": Role("number", "the increment ΔL that is just seen, in the same unit"),
        "contrast": Role("number", "ΔL/L, in place of threshold"),
        "wavenumber": Role("number", "the grating's spatial frequency"),
    }
    observed = ("threshold",)
    forms = (("threshold",), ("contrast",))
    consequences = ()

    def prepare(self, table: pl.DataFrame) -> pl.DataFrame:
        for role in (role for role in self.roles if role in table):
            problem = (
                f"it must be above 0. Undo a logarithm with --column '{role}=POW(10, {role})', "
                "or leave such rows out with --where"
            )
            refuse_rows(table, pl.col(role) <= 0, role, problem)
        if "threshold" not in table:
            table = table.with_columns(threshold=pl.col("contrast") * pl.col("background"))
        low, high = _ends("background")
        columns, span = {"middle_background": (low * high).sqrt()}, 1 + (high / low).log() / 2
        if "wavenumber" in table:
            low, high = _ends("wavenumber")
            columns["middle_wavenumber"], span = (low * high).sqrt(), span + (high / low).log()
        return table.drop("contrast", strict=False).with_columns(**columns, bend_span=span)


def _ends(role: str) -> tuple[pl.Expr, pl.Expr]:
    used = pl.when(pl.col("count") > 0).then(role)
    return used.min().over("unit"), used.max().over("unit")
