"""What all requests share."""

import threading
from collections.abc import Callable, Hashable, Iterator
from typing import Annotated, Any, TypeVar

from fastapi import Depends, Request
from sqlalchemy import Connection

from deciban.figures.gallery import Gallery
from deciban.registry.discovery import Registry
from deciban.storage import queries
from deciban.storage.database import Database
from deciban.stored import Stored

KEPT = 6
Made = TypeVar("Made")


class _Slot:
    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.made: Any = None


class Site:
    def __init__(self, database: Database, registry: Registry) -> None:
        self.database, self.registry = database, registry
        self._kept: dict[object, _Slot] = {}
        self._lock = threading.Lock()

    def gallery(self, stored: Stored) -> Gallery:
        """A page's figures arrive as separate requests, which share one."""
        return self.kept(
            "gallery", stored, lambda: Gallery.of(stored, self.registry, for_page=True)
        )

    def kept(self, kind: Hashable, stored: Stored, make: Callable[[], Made]) -> Made:
        """What was made lately serves again, until a run writes."""
        run = queries.latest_run(stored.connection)
        if run is None or run["status"] == "running":
            return make()
        key = kind, stored.name, stored.unit, run["run_id"], run["started_at"]
        with self._lock:
            slot = self._kept.pop(key, None) or _Slot()
            self._kept = dict([*self._kept.items(), (key, slot)][-KEPT:])
        with slot.lock:  # Only requests for the same thing wait for it.
            made: Made = slot.made or make()
            slot.made = made
            return made


async def _site(request: Request) -> Site:
    site: Site = request.app.state.site
    return site


TheSite = Annotated[Site, Depends(_site)]


def _connection(site: TheSite) -> Iterator[Connection]:
    with queries.connected(site.database) as connection:
        yield connection


Reading = Annotated[Connection, Depends(_connection, scope="function")]
"""A read-only connection that sees one state of the database throughout the request."""
