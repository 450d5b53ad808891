"""The pages and figures. Names travel in the query string, where no character is special."""

import json
import textwrap
from functools import partial
from typing import Annotated, Any, Literal
from urllib.parse import urlencode

import polars as pl
from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import HTMLResponse

from deciban.core.errors import InputError
from deciban.report.pages import Picture, environment, overview
from deciban.runner import diff_formats
from deciban.serialising import printable
from deciban.server.site import Reading, Site, TheSite
from deciban.storage import queries
from deciban.storage.differences import differences
from deciban.storage.freshness import get_freshness_warnings
from deciban.stored import Stored

PER_PAGE = 100
MEDIA = {"svg": "image/svg+xml", "pdf": "application/pdf", "png": "image/png"}
PageNumber = Annotated[int, Query(ge=1, le=10**7)]

router = APIRouter(include_in_schema=False)


def address(path: str, **values: Any) -> str:
    return f"{path}?{urlencode({name: v for name, v in values.items() if v is not None})}"


def link(**names: str) -> str:
    """The page of a dataset, of one of its units, or of one fit."""
    return address(
        "/fit" if "model" in names else "/unit" if "unit" in names else "/dataset", **names
    )


def render(template: str, status: int = 200, **context: Any) -> HTMLResponse:
    page = environment("deciban.server").get_template(template)
    shared = {"link": link, "address": address, "partial": partial, "run": None, "warnings": ()}
    return HTMLResponse(page.render(shared | context), status)


def _render_dataset(template: str, stored: Stored, **context: Any) -> HTMLResponse:
    warnings = get_freshness_warnings(stored.connection, [stored.name])
    return render(template, stored=stored, warnings=warnings, **context)


def _pictures(site: Site, stored: Stored, model: str | None = None) -> dict[str, Any]:
    try:
        gallery = site.gallery(stored)
        figures, notes = list(gallery.figures(None if model is None else [model])), gallery.notes
    except InputError as error:
        return {"pictures": [], "notes": [f"No figure can be drawn: {error}"]}
    source = partial(address, "/figure", dataset=stored.name, unit=stored.unit, model=model)
    pictures = [Picture(f.name, f.title, f.caption, source(name=f.name)) for f in figures]
    return {"pictures": pictures, "notes": notes}


def _slice(page: int) -> slice:
    return slice((page - 1) * PER_PAGE, page * PER_PAGE)


@router.get("/")
def home(connection: Reading, page: PageNumber = 1) -> Response:
    datasets = sorted(queries.select(connection, "datasets"), key=lambda row: row["task"])
    return render(
        "overview.html",
        grids=overview(connection, datasets[_slice(page)]),
        page=page,
        more=len(datasets) > page * PER_PAGE,
        run=queries.latest_run(connection),
        warnings=get_freshness_warnings(connection),
    )


@router.get("/dataset")
def dataset_page(site: TheSite, connection: Reading, dataset: str) -> Response:
    stored = Stored(connection, dataset)
    warnings = get_freshness_warnings(connection, [dataset])

    def html() -> bytes:
        context = {"stored": stored, "warnings": warnings, "run": queries.latest_run(connection)}
        return bytes(render("dataset.html", 200, **context, **_pictures(site, stored)).body)

    # The warnings can change without a run, so they are part of the cache key.
    return HTMLResponse(site.kept(("page", *warnings), stored, html))


@router.get("/units")
def units_page(
    connection: Reading, dataset: str, search: str = "", page: PageNumber = 1
) -> Response:
    stored = Stored(connection, dataset)
    names = stored.unit_names(search)
    shown, more = stored.units(names[_slice(page)]), len(names) > page * PER_PAGE
    return _render_dataset("units.html", stored, units=shown, search=search, page=page, more=more)


@router.get("/unit")
def unit_page(site: TheSite, connection: Reading, dataset: str, unit: str) -> Response:
    stored = Stored(connection, dataset, unit)
    return _render_dataset("unit.html", stored, **_pictures(site, stored))


@router.get("/fit")
def fit_page(site: TheSite, connection: Reading, dataset: str, unit: str, model: str) -> Response:
    stored = Stored(connection, dataset, unit)
    found = queries.select(connection, "provenance", dataset=dataset, unit=unit, model=model)
    if not found:
        raise InputError(f"unit {unit} of {dataset} has no fit of '{model}'")
    return _render_dataset(
        "fit.html",
        stored,
        fit=stored.fits.filter(pl.col("model") == model).row(0, named=True),
        origin=found[0],
        made=queries.select(connection, "runs", run_id=found[0]["run_id"])[0],
        entry=next(iter(queries.select(connection, "models", dataset=dataset, model=model)), {}),
        tests=stored.tests.filter(pl.any_horizontal(pl.col("null_model", "alt_model") == model)),
        source=queries.origin(connection, dataset),
        loads=json.loads,
        **_pictures(site, stored, model),
    )


@router.get("/figure")
def figure(
    site: TheSite,
    connection: Reading,
    dataset: str,
    name: str | None = None,
    unit: str | None = None,
    model: str | None = None,
    format: Literal["svg", "pdf", "png"] = "svg",
) -> Response:
    gallery, models = site.gallery(Stored(connection, dataset, unit)), [model] if model else None
    chosen = gallery.find(name, models)
    try:
        return Response(gallery.image(chosen, format, models), media_type=MEDIA[format])
    except InputError as error:
        # The reason is itself an image, so that it shows in the figure's place.
        lines = textwrap.wrap(printable(error), 64, max_lines=6)
        return Response(render("failure.svg", lines=lines).body, 500, media_type=MEDIA["svg"])


@router.get("/runs")
def runs_page(connection: Reading, page: PageNumber = 1) -> Response:
    found = queries.page(connection, "runs", {}, queries.Cursor(skip=_slice(page).start), PER_PAGE)
    return render("runs.html", runs=found.rows, page=page, more=found.following is not None)


@router.get("/diff")
def diff_page(connection: Reading, before: int | None = None, after: int | None = None) -> Response:
    found = differences(connection, [run for run in (before, after) if run is not None])
    sections = list(diff_formats.sections(found))
    return render("diff.html", heading=diff_formats.title(found), sections=sections)


@router.get("/api")
def api_page(request: Request) -> Response:
    return render("api.html", paths=request.app.openapi()["paths"])
