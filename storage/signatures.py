"""Read what a run needs to verify stored fits against the current behaviour of their model."""

import polars as pl
from sqlalchemy import Connection, exists, select

from deciban.core.results import FITS
from deciban.storage.frames import read_frame
from deciban.storage.tables import OPEN, fit_records, recipes


def read_signed_fits(connection: Connection, entry_id: int) -> pl.DataFrame:
    """Return an entry's current fits with their signatures. Failed fits are retried anyway."""
    query = f"""
        SELECT s.unit, f.loglik, f.seconds, f.optimum, f.signature
        FROM fit_spans s JOIN fit_records f ON f.fit_id = s.fit_id
        WHERE s.entry_id = :entry AND s.until_run = {OPEN}
            AND f.status NOT IN ('failed', 'timed_out')"""
    return read_frame(connection, query, {**FITS, "signature": pl.Binary}, {"entry": entry_id})


def find_model_fingerprints(connection: Connection, entry_id: int, prefix: str) -> list[str]:
    """Return the model fingerprints that start with `prefix`, among all of an entry's fits."""
    is_used = exists().where(
        fit_records.c.entry_id == entry_id, fit_records.c.recipe_id == recipes.c.recipe_id
    )
    fingerprint = recipes.c.model_fingerprint
    query = select(fingerprint).where(fingerprint.startswith(prefix), is_used)
    return list(connection.scalars(query))
