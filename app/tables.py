"""Results as tables of text. The terminal, the pages and the report all show these."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import polars as pl

from deciban.core.results import SATURATED
from deciban.core.stats.significance import is_significant

if TYPE_CHECKING:
    from deciban.storage.losses import DataLoss

Row = Mapping[str, Any]
BLANK = "–"
LONGEST_NOTE = 40
MAX_LISTED_UNITS = 10
UNRANKED = "There is no ranking yet, as the run has not finished."
TROUBLED = ("not_converged", "failed", "timed_out")


class Column(NamedTuple):
    header: str
    text: Callable[[Row], str]
    numeric: bool = True
    link: str = ""
    """The key of the row's value that a page may link to: "model" or "unit"."""

    @property
    def prose(self) -> bool:
        return self.header in ("note", "commonest reason")


@dataclass(frozen=True)
class Table:
    columns: Sequence[Column]
    rows: Sequence[Row]

    @classmethod
    def of(cls, columns: Iterable[Column], rows: Iterable[Row]) -> "Table":
        """Columns that are blank throughout are left out."""
        rows = list(rows)
        return cls([c for c in columns if any(c.text(r) not in ("", BLANK) for r in rows)], rows)

    @property
    def long_notes(self) -> list[str]:
        """Those that a page puts below the table."""
        notes = (c.text(row) for c in self.columns if c.header == "note" for row in self.rows)
        return [note for note in dict.fromkeys(notes) if len(note) > LONGEST_NOTE]


def number(value: float | None, places: int = 1) -> str:
    if value is None:
        return BLANK
    return f"{value:z,.{places}f}".replace("inf", "∞").replace("-", "−")


def significant(value: float | None, digits: int = 4) -> str:
    if value is None or not math.isfinite(value) or 10**digits <= abs(value) < 1e9:
        return number(value, 0)
    return f"{value:z#.{digits}g}".removesuffix(".").replace("-", "−")


def p_value(p: float | None, log10_p: float | None = None) -> str:
    if p is None:
        return BLANK
    if p >= 0.001:
        return f"{p:.3f}"
    if p > 0:
        return f"{p:.0e}".replace("e-0", "e-")
    finite = log10_p is not None and math.isfinite(log10_p)
    return f"<1e{math.ceil(log10_p or 0)}" if finite else "<1e-300"


def counted(n: int, noun: str) -> str:
    return f"{n:,} {noun}{'' if n == 1 else 's'}"


def format_data_loss(loss: "DataLoss") -> str:
    def list_units(units: list[str]) -> str:
        listed = ", ".join(units[:MAX_LISTED_UNITS])
        return f"{listed}, ..." if len(units) > MAX_LISTED_UNITS else listed

    parts = [f"lost {loss.n_trials_lost:,} of {counted(loss.n_trials_before, 'trial')}"]
    if loss.lost_units:
        share = f"{len(loss.lost_units):,} of {counted(loss.n_units_before, 'unit')}"
        parts.append(f"{share} removed ({list_units(loss.lost_units)})")
    if loss.shortened_units:
        unit_count = counted(len(loss.shortened_units), "unit")
        parts.append(f"{unit_count} with fewer trials ({list_units(loss.shortened_units)})")
    return "; ".join(parts)


def words(header: str, key: str, link: bool = False) -> Column:
    return Column(header, lambda row: str(row[key] or ""), False, key if link else "")


def fixed(header: str, key: str, places: int = 1) -> Column:
    return Column(header, lambda row: number(row[key], places))


def _adequacy(row: Row) -> str:
    return {True: "ok", False: "rejected", None: BLANK}[row["adequate"]]


def ranking(rankings: pl.DataFrame, detail: bool = False) -> Table:
    ranked = rankings.filter(pl.col("rank").is_not_null()).sort("rank", "model")
    group = ranked.select((pl.col("n_units") > 1).any()).item()
    # What matters most comes first, where a narrow screen shows it.
    columns = [fixed("#", "rank", 0), words("model", "model", True), fixed("ΔBIC", "delta_bic")]
    columns += [Column("fit", _adequacy, False), fixed("weight", "bic_weight", 2)]
    columns += [fixed("wins", "n_units_won", 0)] * group
    columns += [fixed("PXP", "protected_exceedance", 2)] * (group and detail)
    columns += [fixed("k", "n_params", 0)]
    if detail:
        columns += [fixed("log-lik", "loglik"), fixed("AIC", "aic"), fixed("BIC", "bic")]
        columns += [fixed("CV log-lik", "cv_loglik")]
    return Table.of(columns, ranked.iter_rows(named=True))


def dissent(rankings: pl.DataFrame) -> str:
    """A sum can be won by a few units. This says so where most units favour another model."""
    others = rankings.filter(pl.col("rank") > 1, is_significant(1 - pl.col("protected_exceedance")))
    return "".join(
        f"Random-effects selection favours {row['model']} (best in {row['n_units_won']:,} of "
        f"{row['n_units']:,}; protected exceedance probability {row['protected_exceedance']:.2f})"
        + (", but it is rejected." if row["adequate"] is False else ".")
        for row in others.iter_rows(named=True)
    )


STATUS = Column("status", lambda row: row["status"].replace("_", " "), False)
P_VALUE = Column("p", lambda row: p_value(row["p_value"], row["log10_p"]))


def overall(tests: pl.DataFrame) -> pl.DataFrame:
    """The tests of the whole dataset: the group's, or else those of its only unit."""
    group = tests.filter(pl.col("unit").is_null())
    return tests if group.is_empty() and tests["unit"].n_unique() == 1 else group


def _favoured(row: Row) -> str:
    """A significant nested test favours the larger model; other tests name their own."""
    if row["favoured"]:
        return "null" if row["favoured"] == row["null_model"] else "alt."
    nested = row["df"] is not None and row["p_value"] is not None
    return "alt." if nested and is_significant(row["p_value"]) else ""


def comparisons(tests: pl.DataFrame, detail: bool = True) -> Table:
    columns = [
        words("null", "null_model"),
        words("alternative", "alt_model"),
        fixed("2ΔLL", "statistic"),
        fixed("df", "df", 0),
        P_VALUE,
        words("method", "method"),
        Column("favours", _favoured, False),
    ]
    if detail:
        columns[5:5] = [Column("p (Holm)", lambda row: p_value(row["p_holm"]))]
        columns += [fixed("decibans", "decibans"), words("note", "message")]
    return Table.of(columns, tests.filter(pl.col("alt_model") != SATURATED).iter_rows(named=True))


def adequacy(tests: pl.DataFrame) -> Table:
    def outcome(row: Row) -> str:
        p = row["p_value"]
        return "not checked" if p is None else "rejected" if is_significant(p) else "not rejected"

    columns = [
        words("model", "null_model"),
        fixed("statistic", "statistic"),
        fixed("df", "df", 0),
        P_VALUE,
        words("method", "method"),
        Column("outcome", outcome, False),
        words("note", "message"),
    ]
    return Table.of(columns, tests.filter(alt_model=SATURATED).iter_rows(named=True))


def unit_fits(fits: pl.DataFrame) -> Table:
    """Every model's fit to one unit, best first."""
    usable = pl.when(~pl.col("status").is_in(TROUBLED)).then("bic")
    rows = fits.with_columns(delta_bic=usable - usable.min())
    rows = rows.sort("delta_bic", "model", nulls_last=True)
    columns = [
        words("model", "model", True),
        fixed("ΔBIC", "delta_bic"),
        STATUS,
        fixed("k", "n_params", 0),
        fixed("log-lik", "loglik", 2),
        fixed("AIC", "aic"),
        fixed("BIC", "bic"),
        words("note", "message"),
    ]
    return Table.of(columns, rows.iter_rows(named=True))


def parameter_name(row: Row) -> str:
    return str(row["parameter"] + (f"[{row['level']}]" if row["level"] is not None else ""))


def _span(low: float | None, high: float | None) -> str:
    return BLANK if low is None and high is None else f"{significant(low)} to {significant(high)}"


def estimates(frame: pl.DataFrame) -> Table:
    """One model's estimates: those of a single unit, or their spread over several."""
    name = Column("parameter", parameter_name, False)
    if frame["unit"].n_unique() > 1:
        value = pl.col("value")
        summary = frame.group_by("parameter", "level", maintain_order=True).agg(
            # Interpolating between infinite estimates would give NaN.
            low=value.quantile(0.25, "lower"),
            median=value.median().fill_nan(value.quantile(0.5, "nearest")),
            high=value.quantile(0.75, "higher"),
            n=value.count(),
        )
        # A level that the first units lack still belongs with its parameter.
        first = pl.col("index").min().over("parameter")
        summary = summary.with_row_index().sort(first, "index")
        columns = [
            name,
            Column("median", lambda row: significant(row["median"])),
            Column("middle half", lambda row: _span(row["low"], row["high"])),
            fixed("units", "n", 0),
        ]
        return Table.of(columns, summary.iter_rows(named=True))

    def note(row: Row) -> str:
        notes = ["derived" * row["derived"], "at a bound" * row["at_bound"], row["message"]]
        return "; ".join(filter(None, notes))

    columns = [
        name,
        Column("estimate", lambda row: significant(row["value"])),
        Column("SE", lambda row: significant(row["se"], 3)),
        Column("95% interval", lambda row: _span(row["lower"], row["upper"])),
        words("method", "interval"),
        Column("note", note, False),
    ]
    return Table.of(columns, frame.iter_rows(named=True))


def grouped_fits(fits: pl.DataFrame, statuses: Sequence[str]) -> pl.DataFrame:
    """For each model and status: how many units, the commonest message, and the first few units."""
    return (
        fits.filter(pl.col("status").is_in(statuses))
        .group_by("model", "status", maintain_order=True)
        .agg(
            n=pl.len(),
            message=pl.col("message").mode().sort().first(),
            units=pl.col("unit").head(3),
        )
    )


def troubles(fits: pl.DataFrame) -> Table:
    def examples(row: Row) -> str:
        return ", ".join(row["units"]) + (", …" if row["n"] > len(row["units"]) else "")

    columns = [
        words("model", "model"),
        STATUS,
        fixed("fits", "n", 0),
        Column("units", examples, False),
        words("commonest reason", "message"),
    ]
    rows = grouped_fits(fits, (*TROUBLED, "unbounded"))
    return Table.of(columns, rows.iter_rows(named=True))


def units(frame: pl.DataFrame) -> Table:
    def best(row: Row) -> str:
        return (row["model"] or BLANK) + (f" ({row['n_tied']} more tied)" if row["n_tied"] else "")

    columns = [
        words("unit", "unit", True),
        fixed("trials", "n_obs", 0),
        Column("best by BIC", best, False),
        Column("fit", _adequacy, False),
        fixed("lead", "lead"),
        words("next", "second"),
        Column("troubled fits", lambda row: number(row["n_troubled"] or None, 0)),
    ]
    return Table.of(columns, frame.iter_rows(named=True))
