"""`deciban.plot`."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from deciban.core import styling
from deciban.core.errors import InputError
from deciban.core.figure import Figure
from deciban.figures.gallery import Gallery
from deciban.python_warnings import warn_caller
from deciban.registry.discovery import Registry, discover
from deciban.results import Results
from deciban.storage import queries
from deciban.storage.freshness import get_freshness_warnings
from deciban.stored import Stored

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from deciban.planning.studies import Study


def plot(
    results: "Results | Study",
    figure: str | Figure | None = None,
    *,
    dataset: str | None = None,
    unit: str | int | None = None,
    models: str | Sequence[str] | None = None,
    ax: "Axes | None" = None,
    plugins: Sequence[str | os.PathLike[str]] = (),
) -> "Axes":
    """Draw a figure of what `fit`, `compare` or `open` returned, by default the task's first.

    Without ``unit`` it shows all units together, and without ``models`` the three best. ``plugins``
    are the unpackaged files that stored models or figures come from. The results of `recover` and
    `power` have figures of their own.
    """
    if not isinstance(results, Results):
        from deciban.planning.studies import Study

        if not isinstance(results, Study) or isinstance(figure, Figure):
            raise InputError(
                "plot needs what deciban.fit, compare, open, recover or power returned"
            )
        return results.plot(figure, ax=ax)
    registry = discover([Path(file) for file in plugins])
    gallery = _gallery(results, registry, dataset, None if unit is None else str(unit))
    names = [models] if isinstance(models, str) else models
    chosen = figure if isinstance(figure, Figure) else gallery.find(figure, names)
    data = gallery.data(chosen, names)
    if not data.models:
        raise gallery.nothing_to_draw()
    for note in gallery.notes:
        warn_caller(note)
    with styling.house_style(), np.errstate(all="ignore"):
        if ax is not None:
            before = set(ax.figure.axes) - {ax}
            chosen.draw(ax, data)
            styling.finish_within([one for one in ax.figure.axes if one not in before])
            return ax
        from matplotlib import pyplot

        _, new = pyplot.subplots(figsize=chosen.size_for(data), layout="constrained")
        chosen.draw(new, data)
        styling.finish(new, chosen.title)
        return new


def _gallery(
    results: Results, registry: Registry, dataset: str | None, unit: str | None
) -> Gallery:
    rankings = results.polars("rankings")
    if results.trials is not None:
        if dataset not in (None, results.trials.name):
            raise InputError(f"these are the results of {results.trials.name}, not of {dataset}")
        order = rankings["model"].to_list()
        fitted = sorted(results.fitted, key=lambda one: order.index(one.candidate.name))
        return Gallery(results.trials, fitted, results.polars("lr_tests"), registry.figures, unit)
    names = rankings["dataset"].unique(maintain_order=True)
    if dataset is None and len(names) != 1:
        raise InputError(f"say which dataset to draw, with dataset=: {', '.join(names.head(20))}")
    assert results.database is not None
    with queries.connected(results.database) as connection:
        stored = Stored(connection, dataset or names[0], unit)
        for warning in get_freshness_warnings(connection, [stored.name]):
            warn_caller(warning)
        return Gallery.of(stored, registry)
