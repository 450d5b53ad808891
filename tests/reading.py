"""Reading files into typed tables, without mapping them onto a task."""

from pathlib import Path

from deciban.loading.reading import read_files
from deciban.loading.source import Source
from deciban.registry.discovery import discover

CASE_DIRECTORY = Path(__file__).parent / "cases" / "files"
READERS = discover().readers


def read_contents(file, **options):
    return read_files(Source(file=file, **options), READERS, {"subject": "subject"})


def read_table(file, **options):
    return read_contents(file, **options).table.drop("_file", "_row")
