"""Keeping people apart: across files, and across the rows of a wide table."""

import re
from collections.abc import Sequence

import polars as pl

from deciban.core.errors import InputError
from deciban.core.rows import runs
from deciban.loading import cells
from deciban.loading.advice import format_column_option
from deciban.loading.headers import key
from deciban.loading.reading import Contents
from deciban.loading.source import Source, Unstated, stem

# Headers that may name people, but may also number stimuli, or be one of several such columns.
_PERSON = re.compile(
    r"(?:.*_)?(?:participant|subj?|subject|observer|obs|person|patient|listener|worker|user|child"
    r"|animal|monkey|mouse|rat|pp[nt]?|vp|prolific)_?(?:p?id|idx|code|name|label|n[or]|num|number)?"
    r"|[ps]_?(?:id|n[or]|num)|id|name|initials|sequence_id"
)


def file_labels(files: pl.Series) -> pl.Series:
    """Each row's file, without its ending where that leaves the names distinct."""

    def shortened(names: pl.Series) -> pl.Series:
        short = pl.Series(["/".join([*name.split("/")[:-1], stem(name)]) for name in names])
        return short if short.n_unique() == names.len() else names

    return cells.on_distinct(files, shortened)


def across_files(
    table: pl.DataFrame, source: Source, contents: Contents, by: Sequence[str] | None
) -> tuple[pl.DataFrame, dict[str, str]]:
    """The table with the subjects of several files told apart, and notes on what was done."""
    if len(contents.found) < 2:
        return table, {}
    files, notes = file_labels(table["_file"]), {}
    if "subject" not in table and source.subjects != "same" and "subject" not in source.column:
        return table.with_columns(subject=files), {"subject": "the file's name"}
    if "subject" in table and source.subjects == "separate":
        both = pl.concat_str(files.cast(pl.String), pl.col("subject"), separator=":")
        return table.with_columns(subject=both), {"subject": "within each file"}
    if "subject" in table:
        pairs = table.select(*dict.fromkeys(["subject", *(by or ()), "_file"])).unique()
        unit = list(by or ["subject"])
        if not pairs.select("subject", "_file").unique()["subject"].is_duplicated().any():
            return table, {}
        if source.subjects is None and by != [] and "_file" not in unit:
            _refuse_reused_codes(pairs.drop_nulls("subject"), ["subject", *unit], contents)
    if "session" not in table and "session" not in source.column:
        table, notes = table.with_columns(session=files), {"session": "the file's name"}
    return table, notes


def _refuse_reused_codes(pairs: pl.DataFrame, unit: list[str], contents: Contents) -> None:
    for _, rows in pairs.sort("subject", "_file").group_by(set(unit), maintain_order=True):
        names = rows["_file"].unique(maintain_order=True).to_list()
        found = [contents.found[name] for name in names]
        # The paths vouch for it if they give the same subject within one study.
        claims = {(file.study, file.parts.get("subject")) for file in found}
        if len(names) > 1 and (len(claims) > 1 or found[0].study is None):
            raise InputError(
                f"subject {rows['subject'][0]} is in both {names[0]} and {names[1]}. Say whether "
                "that is one person (--subjects same) or two (--subjects separate)"
            )


def refuse_pooled_people(table: pl.DataFrame, unused: Sequence[str]) -> None:
    """Without a subject, a column of recurring codes may be what tells people apart."""
    for header in unused:
        column = table[header]
        if not _PERSON.fullmatch(key(header).rstrip(".#")) or column.dtype.is_nested():
            continue
        n_codes = column.drop_nulls().n_unique()
        if 1 < n_codes <= column.count() / 2:
            # A person's rows follow one another, whereas the codes of stimuli are interleaved.
            is_grouped = len(runs(column.drop_nulls())[0]) <= 2 * n_codes
            raise Unstated(
                f"the column '{header}' has {n_codes:,} codes that recur, and no column is mapped "
                f"to subject. If they are people, add {format_column_option('subject', header)}. "
                "To pool all rows in one unit, add --by ''",
                {"column": {"subject": header}} if is_grouped else {},
            )


def refuse_pooled_rows(table: pl.DataFrame, design: Sequence[str]) -> None:
    """In a wide table without a subject, rows with the same design may be different people."""
    rows = table.group_by("_file", *design).agg(pl.col("_row").unique().sort())
    repeats = rows.filter(pl.col("_row").list.len() > 1).sort(pl.col("_row").list.first())
    if repeats.height:
        first, second = repeats["_row"][0][:2]
        raise Unstated(
            f"{repeats['_file'][0]}: rows {first} and {second} have the same design, and no column "
            "is mapped to subject. If each row is a person, add --column subject=_row "
            "(or subject=NAME). To pool the rows, add --by ''",
            {"column": {"subject": "_row"}},
        )
