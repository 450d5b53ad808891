"""One stored dataset, or one of its units, as it is shown in the terminal and on pages."""

from collections.abc import Sequence
from functools import cached_property

import polars as pl
from sqlalchemy import Connection, Text, bindparam, text

from deciban.core.errors import InputError
from deciban.core.results import SATURATED
from deciban.core.settings import Settings
from deciban.core.stats.ranking import rank, rank_units, verdict
from deciban.core.stats.significance import is_significant
from deciban.storage import queries
from deciban.storage.frames import read_frame
from deciban.storage.reading import TYPES, read_view
from deciban.tables import TROUBLED, UNRANKED

BRIEF = (
    "unit",
    "model",
    "status",
    "message",
    "loglik_se",
    "n_obs",
    "n_starts",
    "aic",
    "aicc",
    "bic",
)


class Stored:
    """Each table is read when it is first needed, so the connection must stay open."""

    def __init__(self, connection: Connection, dataset: str, unit: str | None = None) -> None:
        self.connection, self.name, self.unit = connection, dataset, unit
        self.about = queries.dataset_row(connection, dataset)
        self.where = {"dataset": dataset} | ({} if unit is None else {"unit": unit})
        if unit is not None and self.fits.is_empty():
            names = self.unit_names().head(8)
            raise InputError(
                f"{dataset} has no unit '{unit}'. Some that it has: {', '.join(names)}"
            )

    @cached_property
    def fits(self) -> pl.DataFrame:
        """For a whole dataset, only the `BRIEF` columns."""
        columns = BRIEF if self.unit is None else ()
        return read_view(self.connection, "fits", columns, **self.where)

    @cached_property
    def tests(self) -> pl.DataFrame:
        """The unit's tests, or else the group's."""
        if self.unit is not None or self.about["n_units"] == 1:
            return read_view(self.connection, "lr_tests", **self.where)
        sql = "SELECT * FROM lr_tests WHERE dataset = :dataset AND unit IS NULL"
        return read_frame(self.connection, sql, TYPES["lr_tests"], self.where)

    @cached_property
    def rankings(self) -> pl.DataFrame:
        if self.unit is not None:
            return rank(self.fits, self.tests, Settings())
        table = read_view(self.connection, "rankings", dataset=self.name)
        return table.sort("rank", "model", nulls_last=True)

    @property
    def verdict(self) -> str:
        return verdict(self.rankings) if self.rankings.height else UNRANKED

    @property
    def best(self) -> str | None:
        return next(iter(self.rankings.filter(rank=1)["model"]), None)

    def estimates(self, model: str | None = None) -> pl.DataFrame:
        chosen = {} if model is None else {"model": model}
        return read_view(self.connection, "estimates", **self.where, **chosen)

    def unit_names(self, search: str = "") -> pl.Series:
        """Those that hold the text, with unit 2 before unit 10."""
        sql, unit = "SELECT DISTINCT unit FROM fits WHERE dataset = :dataset", pl.col("unit")
        names = read_frame(self.connection, sql, TYPES["fits"], {"dataset": self.name})
        number = unit.str.extract(r"([0-9]+)").cast(pl.Float64)
        found = names.filter(unit.str.to_lowercase().str.contains(search.lower(), literal=True))
        return found.sort(unit.str.extract(r"^([^0-9]*)"), number, "unit")["unit"]

    def units(self, names: pl.Series) -> pl.DataFrame:
        """For each of them: its best model, the lead over the next, and whether the best fits."""

        def read(view: str, columns: Sequence[str], condition: str = "") -> pl.DataFrame:
            sql = f"""SELECT {", ".join(columns)} FROM {view}
                WHERE dataset = :dataset AND unit IN :units {condition}"""
            query = text(sql).bindparams(bindparam("units", type_=Text, expanding=True))
            values = {"dataset": self.name, "units": names.to_list()}
            return read_frame(self.connection, query, TYPES[view], values)

        fits, model, place = read("fits", BRIEF), pl.col("model"), pl.col("rank")
        ranked = rank_units(fits).sort("rank", "model")
        leaders = ranked.group_by("unit").agg(
            model=model.first(),
            n_tied=(place == 1).sum() - 1,
            second=model.filter(place > 1).first(),
            lead=pl.col("delta_bic").filter(place > 1).first(),
        )
        checks = read(
            "lr_tests", ("unit", "null_model", "p_value"), f"AND alt_model = '{SATURATED}'"
        )
        checks = checks.select(
            "unit", model="null_model", adequate=~is_significant(pl.col("p_value"))
        )
        sizes = fits.group_by("unit").agg(
            n_obs=pl.col("n_obs").max(), n_troubled=pl.col("status").is_in(TROUBLED).sum()
        )
        table = sizes.join(leaders, "unit", "left").join(checks, ["unit", "model"], "left")
        return names.to_frame("unit").join(table, "unit", maintain_order="left")
