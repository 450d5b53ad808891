"""A study in the terminal."""

from collections.abc import Iterator
from typing import Any

import polars as pl
from rich.console import Console

from deciban import tables
from deciban.core.stats.significance import ALPHA, is_significant
from deciban.display import print_section, print_table, say
from deciban.planning.studies import JointFit, Power, Recovery, Study
from deciban.tables import Column, Table, counted, significant
from deciban.terminal import plain

MOSTLY = 0.9
SHOWN_UNITS = 30


def print_study(console: Console, study: Study) -> None:
    console.print(plain(study.name, "bold"))
    if isinstance(study, Recovery):
        _print_recovery(console, study)
    elif isinstance(study, Power):
        _print_power(console, study)
    elif isinstance(study, JointFit):
        _print_joint(console, study)
    for note in study.notes:
        say(console, note, "yellow")


def confusions(confusion: pl.DataFrame) -> Iterator[str]:
    """A sentence for each set of models that tie, and each model that is mostly missed."""
    seen: set[frozenset[str]] = set()
    for (true,), rows in confusion.group_by("true_model", maintain_order=True):
        tied = frozenset(rows.filter(pl.col("tied") >= MOSTLY)["model"])
        if len(tied) > 1 and tied not in seen:
            seen.add(tied)
            first, *rest = sorted(tied)
            yield f"This design cannot tell {first} from {' or '.join(rest)}: their BICs are equal."
        found = pl.col("model").is_in([true, *tied])
        share, others = float(rows.filter(found)["won"].sum()), rows.filter(~found)
        if share < 0.5 and others.height:
            rival = others.sort("won", descending=True, maintain_order=True).row(0, named=True)
            yield (
                f"{true} is found in only {share:.0%} of its own replicates; "
                f"{rival['model']} wins {rival['won']:.0%}."
            )


def _percent(header: str, key: str) -> Column:
    return Column(header, lambda row: tables.BLANK if row[key] is None else f"{row[key]:.0%}")


def _figure(header: str, key: str, digits: int = 3) -> Column:
    return Column(header, lambda row: significant(row[key], digits))


def _count(header: str, key: str) -> Column:
    return Column(header, lambda row: f"{row[key]:,}" if row[key] else "")


def _print_recovery(console: Console, study: Recovery) -> None:
    say(console, f"{counted(study.settings['replicates'], 'simulated replicate')} of the design")
    columns = [
        Column("parameter", tables.parameter_name, False),
        *(_figure("truth", "truth"), _figure("bias", "bias", 2), _figure("± SE", "bias_se", 2)),
        *(_figure("RMSE", "rmse", 2), _percent("covered", "coverage")),
        *(_count("unbounded", "n_unbounded"), _count("no estimate", "n_missing")),
    ]
    parameters, confusion = study.polars("parameters"), study.polars("confusion")
    for (model,), rows in parameters.filter(derived=False).group_by("model", maintain_order=True):
        print_section(
            console, f"Recovery of {model}", Table.of(columns, rows.iter_rows(named=True))
        )
    names = confusion["model"].unique(maintain_order=True).to_list()
    if len(names) < 2:
        return
    matrix: dict[str, dict[str, Any]] = {name: {} for name in names}
    for true, model, won in confusion["true_model", "model", "won"].rows():
        matrix[true] |= {"true": f"{names.index(true) + 1} {true}", str(names.index(model)): won}
    columns = [_percent(str(place + 1), str(place)) for place in range(len(names))]
    table = Table([tables.words("true model", "true"), *columns], [*filter(None, matrix.values())])
    print_section(console, "How often each model has the best BIC", table)
    if others := [f"{n} {name}" for n, name in enumerate(names, start=1) if not matrix[name]]:
        say(console, f"Fitted only: {', '.join(others)}", "dim")
    for sentence in confusions(confusion):
        say(console, sentence)


def _print_power(console: Console, study: Power) -> None:
    found = study.polars("needed").row(0, named=True)
    what = "trials per unit" if found["over"] == "trials" else "subjects"
    columns = [tables.fixed(what, "size", 0), _percent("true model wins", "probability")]
    columns += [Column("± SE", lambda row: f"{row['se']:.1%}"), _count("undecided", "n_failed")]
    print_table(console, Table.of(columns, study.polars("curve").iter_rows(named=True)))
    rule = "the test" if found["criterion"] == "test" else found["criterion"].upper()
    goal = f"{rule} favours {found['true_model']} with probability {found['target']:g}"
    if found["needed"] is None:
        say(console, f"There is no size at which {goal}: {found['message']}.")
        return
    low, high = ("?" if end is None else f"{end:,}" for end in study.interval)
    error = found["message"] or f"95% Monte Carlo interval: {low} to {high}"
    held = ", in " + counted(study.settings["n_units"], "unit") if found["over"] == "trials" else ""
    say(console, f"With {found['needed']:,} {what}{held}, {goal} ({error}).")


def _print_joint(console: Console, study: JointFit) -> None:
    tests = study.polars("lr_tests")
    whole = tests.tail(1)  # The group's row, or the only unit's.
    shown = tests if tests.height <= SHOWN_UNITS else whole
    columns = [
        Column("unit", lambda row: row["unit"] or f"all {row['n_units']:,}", False),
        *(tables.fixed("statistic", "statistic", 2), tables.fixed("df", "df", 0)),
        Column("p", lambda row: tables.p_value(row["p_value"], row["log10_p"])),
        *(tables.words("method", "method"), tables.words("note", "message")),
    ]
    print_table(console, Table.of(columns, shown.iter_rows(named=True)))
    p = whole["p_value"].item()
    if p is not None and (whole["unit"].item() is None or tests.height == 1):
        verdict = "is rejected" if is_significant(p) else "is not rejected"
        say(console, f"One value for all the datasets {verdict} at the {ALPHA:.0%} level.")
    estimates = study.polars("estimates").filter("shared")
    first = estimates["dataset"][0]
    estimates = estimates.filter((pl.col("fit") == "separate") | (pl.col("dataset") == first))
    for (fit, dataset), rows in estimates.sort(
        pl.col("fit") == "joint", maintain_order=True
    ).group_by("fit", "dataset", maintain_order=True):
        title = "Shared" if fit == "joint" else f"In {dataset} alone"
        rows = rows.with_columns(at_bound=False, interval=None, message=None)
        print_section(console, title, tables.estimates(rows))
