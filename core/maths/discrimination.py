"""The origin of the evidence axis in signal detection, which the role ``discrimination`` sets.

With one ``d`` the origin only shifts the criteria. It changes the fit where several values of ``d``
share a criterion: the noise mean then moves with ``d`` (1), or stays at 0 (0).
"""

from collections.abc import Collection

import polars as pl

from deciban.core.errors import InputError
from deciban.core.task import refuse_rows


def refuse_mixed_discrimination(table: pl.DataFrame) -> None:
    differs = pl.col("discrimination") != pl.col("discrimination").first().over("unit")
    problem = "earlier rows of this unit differ. Separate the two designs with --by"
    refuse_rows(table, differs, "discrimination", problem)


def count_levels(
    table: pl.DataFrame, stimulus: int, d_columns: Collection[str], criterion_key: Collection[str]
) -> int:
    """The most levels of ``d`` that this stimulus's trials have within one ``criterion_key``."""
    rows = table.filter(stimulus=stimulus).select(*dict.fromkeys([*criterion_key, *d_columns]))
    counts = rows.unique().group_by(criterion_key).len("_level_count")["_level_count"]
    return int(counts.to_numpy().max(initial=0))


def make_discrimination_error(model: str, d_columns: Collection[str]) -> InputError:
    return InputError(
        f"{model}: d varies by {', '.join(d_columns)} under shared criteria, so its estimates "
        "depend on where the means lie. Add --set discrimination=1 if both stimuli move apart "
        "(means ±d/2), or --set discrimination=0 if stimulus 0 is the same noise at every level "
        "(means 0 and d)"
    )
