"""The JSON API: each view as a paged list, filtered by exact values."""

import base64
import json
from typing import Annotated, Any, Literal

from fastapi import APIRouter, HTTPException, Query, Request, Response
from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, create_model

from deciban.core.results import STATUSES
from deciban.serialising import json_value
from deciban.server.site import Reading
from deciban.storage import queries
from deciban.storage.freshness import get_freshness_warnings

MAX_LIMIT = 1000
MAX_NUMBER = 2**31 - 1
VIEWS = {
    "datasets": ("The stored datasets.", "dataset task"),
    "models": ("The models that are entered for each dataset.", "dataset task model"),
    "rankings": ("Each dataset's models, best first.", "dataset model rank"),
    "fits": ("One row for each unit and model.", "dataset task unit model status"),
    "estimates": ("Parameters and derived quantities.", "dataset unit model parameter level"),
    "lr_tests": (
        "Comparisons and checks of fit.",
        "dataset unit null_model alt_model method group",
    ),
    "provenance": ("How each fit was made.", "dataset unit model"),
    "runs": ("The log of runs, latest first.", "run_id"),
}
"""Each view's description and filters."""
_WHOLE = Annotated[int, Field(ge=0, le=MAX_NUMBER)]
FILTER_TYPES: dict[str, Any] = {
    "rank": _WHOLE,
    "run_id": _WHOLE,
    "status": Literal[STATUSES],
    "group": Annotated[Literal["true"], Field(description="Only the rows of the whole group.")],
}
TRUTH_VALUES = ("adequate", "at_bound", "derived")
JSON_TEXTS = ("settings", "libraries", "mapping", "row_counts", "unit_columns")
_CURSOR = TypeAdapter(tuple[str, str | None, _WHOLE])

router = APIRouter(prefix="/api")


class Paging(BaseModel):
    # A mistyped filter must not pass for one that kept every row.
    model_config = ConfigDict(extra="forbid")

    limit: int = Field(100, ge=1, le=MAX_LIMIT, description="The most rows in a page.")
    cursor: str | None = Field(None, description="Where the page starts. 'next' holds it.")


class Page(BaseModel):
    rows: list[dict[str, Any]] = Field(
        description='The view\'s columns. Infinite numbers are "Infinity" and "-Infinity".'
    )
    next: str | None = Field(
        description="The next page's address. Follow it until it is null, even after a short page."
    )
    warnings: list[str] = Field(
        description="A sentence for each requested dataset whose results are old or partial."
    )


def _json(content: Any) -> Response:
    return Response(json.dumps(content, allow_nan=False), media_type="application/json")


def _shown(row: queries.Row) -> queries.Row:
    for name in row.keys() & TRUTH_VALUES:
        row[name] = None if row[name] is None else bool(row[name])
    for name in row.keys() & JSON_TEXTS:
        row[name] = json.loads(row[name])
    if row.get("optimum"):
        row["optimum"] = [float(text) for text in row["optimum"].strip("[]").split(",") if text]
    return {name: json_value(value) for name, value in row.items()}


def _cursor(text: str | None) -> queries.Cursor:
    if not text:
        return queries.Cursor()
    try:
        return queries.Cursor(*_CURSOR.validate_json(base64.urlsafe_b64decode(text)))
    except ValueError:
        raise HTTPException(400, "the cursor is not one that a page gave") from None


def _add_view(view: str, description: str, filters: str) -> None:
    fields: dict[str, Any] = {n: (FILTER_TYPES.get(n, str) | None, None) for n in filters.split()}
    form: Any = create_model(f"{view}_query", __base__=Paging, **fields)

    @router.get(f"/{view}", response_model=Page, summary=description, operation_id=view)
    def rows(request: Request, connection: Reading, asked: Annotated[form, Query()]) -> Response:
        paging: Paging = asked
        equal = paging.model_dump(exclude={"limit", "cursor"}, exclude_none=True)
        if equal.pop("group", None):
            equal["unit"] = None
        page = queries.page(connection, view, equal, _cursor(paging.cursor), paging.limit)
        following = None
        if page.following:
            cursor = base64.urlsafe_b64encode(json.dumps(page.following).encode()).decode()
            following = str(request.url.include_query_params(cursor=cursor))
        datasets = [equal["dataset"]] if "dataset" in equal else []
        warnings = get_freshness_warnings(connection, datasets)
        return _json(
            {"rows": list(map(_shown, page.rows)), "next": following, "warnings": warnings}
        )


for _view, (_description, _filters) in VIEWS.items():
    _add_view(_view, _description, _filters)
