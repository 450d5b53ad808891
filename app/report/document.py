"""Write every dataset's results into one file that needs no network and no scripts."""

import base64
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace

import polars as pl
from sqlalchemy import Connection

from deciban.core.errors import InputError
from deciban.core.figure import Figure
from deciban.figures.gallery import Gallery
from deciban.registry.discovery import Registry
from deciban.report.pages import Picture, environment, overview
from deciban.storage import queries
from deciban.storage.freshness import get_freshness_warnings
from deciban.stored import Stored

MOST_UNITS_LISTED = 2_000


@dataclass
class Section:
    stored: Stored
    pictures: list[Picture] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def report(
    connection: Connection,
    names: Sequence[str],
    registry: Registry | None,
    warnings: Sequence[str],
    on_failure: Callable[[str], object],
) -> Iterator[str]:
    """The HTML, piece by piece. Without a registry it has no figures."""
    datasets = [queries.dataset_row(connection, name) for name in dict.fromkeys(names)]
    datasets = datasets or queries.select(connection, "datasets")

    def section(name: str) -> Section:
        result = Section(Stored(connection, name))
        for failure in _illustrate(result, registry) if registry else ():
            result.notes.append(failure)
            on_failure(f"{name}: {failure}")
        return result

    anchors = {row["dataset"]: f"dataset-{n}" for n, row in enumerate(datasets, 1)}
    template = environment("deciban.report").get_template("report.html")
    return template.generate(
        anchors=anchors,
        link=lambda dataset: f"#{anchors[dataset]}",
        grids=overview(connection, datasets),
        sections=map(section, anchors),
        warnings=warnings,
        get_warnings=lambda name: get_freshness_warnings(connection, [name]) if warnings else [],
        run=queries.latest_run(connection),
        most_units=MOST_UNITS_LISTED,
    )


def _illustrate(section: Section, registry: Registry) -> Iterator[str]:
    """Add the pictures, and yield what went wrong."""
    try:
        gallery = Gallery.of(section.stored, registry, for_page=True)
    except InputError as error:
        yield f"No figure could be drawn: {error}"
        return
    section.notes += gallery.notes
    for source, figure, remark in _chosen(gallery, section.stored):
        try:
            encoded = base64.b64encode(source.image(figure, "svg")).decode()
        except InputError as error:
            yield str(error)
            continue
        address = f"data:image/svg+xml;base64,{encoded}"
        section.pictures.append(
            Picture(figure.name, figure.title, figure.caption + remark, address)
        )


def _chosen(gallery: Gallery, stored: Stored) -> Iterator[tuple[Gallery, Figure, str]]:
    """The dataset's figures, and for one unit those of the task that suit no group."""
    for figure in gallery.figures():
        yield gallery, figure, ""
    singular = [
        f for f in gallery.registered if f.scope == "unit" and f.task == stored.about["task"]
    ]
    drawn = pl.col("unit").is_in(gallery.trials.names)
    fits = stored.fits.filter(drawn, pl.col("model") == stored.best).drop_nulls("bic")
    if singular and fits.height > 1:
        unit = fits.sort(pl.col("bic") / pl.col("n_obs"), "unit")["unit"][fits.height // 2]
        one = replace(gallery, unit=unit, tests=Stored(stored.connection, stored.name, unit).tests)
        for figure in one.figures():
            if figure in singular:
                yield one, figure, f" Shown is unit {unit}, whose BIC per trial is the median."
