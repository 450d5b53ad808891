"""Figures of recovery and power studies."""

import io
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import polars as pl

from deciban.core import styling
from deciban.core.errors import InputError
from deciban.core.spec import suggestion
from deciban.core.stats.recovery import KEY
from deciban.figures.gallery import FORMATS
from deciban.files import OutputFile, get_file_format
from deciban.planning.studies import Power, Recovery, Study
from deciban.signatures import add_signature
from deciban.tables import parameter_name

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_ROWS = 60


class Drawing(NamedTuple):
    title: str
    size: tuple[float, float]
    draw: Callable[["Axes", Any], None]


def _confusion(ax: "Axes", study: Recovery) -> None:
    rows = study.polars("confusion")
    true, fitted = (rows[name].unique(maintain_order=True) for name in ("true_model", "model"))
    won = rows["won"].to_numpy().reshape(len(true), len(fitted))
    ax.imshow(won, vmin=0, vmax=1, cmap="Blues", aspect="auto")
    for row, column in zip(*np.nonzero(won >= 0.005), strict=True):
        share = won[row, column]
        colour = "white" if share > 0.55 else "black"
        ax.text(column, row, f"{share:.0%}", ha="center", va="center", color=colour)
    slanted = {"rotation": 35, "rotation_mode": "anchor", "ha": "right"}
    ax.set_xticks(range(len(fitted)), map(styling.shortened, fitted), minor=False, **slanted)
    ax.set_yticks(range(len(true)), map(styling.shortened, true))
    ax.set(xlabel="Model with the best BIC", ylabel="True model")


def _recovery(ax: "Axes", study: Recovery) -> None:
    """Errors in RMSEs, so that parameters of any scale share one axis."""
    summary = study.polars("parameters").filter(derived=False).head(MOST_ROWS).with_row_index("row")
    error = (pl.col("value") - pl.col("truth")) / pl.col("rmse")
    spread = (
        study.polars("estimates")
        .join(summary.select("model", *KEY, "rmse", "row"), ["model", *KEY], nulls_equal=True)
        .filter(error.is_finite())
        .group_by("row")
        .agg(low=error.quantile(0.05), middle=error.median(), high=error.quantile(0.95))
    )
    errors, covered = styling.panels(ax, 2, 2)
    errors.axvline(0, color="0.6", linewidth=0.8)
    errors.hlines(spread["row"], spread["low"], spread["high"], color=styling.colour(0))
    errors.plot(spread["middle"], spread["row"], "o", color=styling.colour(0))
    names = [f"{row['model']}: {parameter_name(row)}" for row in summary.iter_rows(named=True)]
    errors.set_yticks(range(len(names)), map(styling.shortened, names))
    errors.set_xlabel("Error / RMSE (median, 5% to 95%)")
    covered.axvline(95, color="0.6", linewidth=0.8)
    share, se = (100 * summary[name].to_numpy() for name in ("coverage", "coverage_se"))
    covered.errorbar(share, summary["row"], xerr=se, fmt="o", color="black", linewidth=0.8)
    covered.set(xlabel="Coverage of 95% intervals (%, ± SE)", yticks=[])
    for panel in (errors, covered):
        panel.set_ylim(len(names) - 0.5, -0.5)


def _power(ax: "Axes", study: Power) -> None:
    curve, found = study.polars("curve"), study.polars("needed").row(0, named=True)
    p, se = curve["probability"].to_numpy(), curve["se"].to_numpy()
    ax.axhline(found["target"], color="0.6", linewidth=0.8, label=f"target: {found['target']:g}")
    styling.points(ax, curve["size"], p, p - se, p + se, 0, label="simulated (± SE)")
    if study.needed is not None:
        ax.axvline(study.needed, **styling.line(0, f"needed: {study.needed:,}"))
    if None not in study.interval:
        ends, shade = (found["lower"], found["upper"]), styling.colour(0)
        ax.axvspan(*ends, color=shade, alpha=0.15, linewidth=0, label="its 95% interval")
    ax.set(xscale="log", ylim=(0, 1.02))
    ax.set_xlabel("Trials per unit" if found["over"] == "trials" else "Subjects")
    ax.set_ylabel(f"P({styling.shortened(found['true_model'], 30)} wins)")


def _chosen(study: Study, figure: str | None) -> Drawing:
    offered = {}
    if isinstance(study, Power):
        offered["power"] = Drawing("Power", (5.5, 4), _power)
    elif isinstance(study, Recovery):
        if (n := study.polars("confusion")["model"].n_unique()) > 1:
            offered["confusion"] = Drawing("Model confusion", (3 + n / 2, 2 + n / 2.5), _confusion)
        n = min(study.polars("parameters").filter(derived=False).height, MOST_ROWS)
        offered["recovery"] = Drawing("Parameter recovery", (8, 1.6 + 0.2 * n), _recovery)
    if not offered:
        raise InputError("only what recover and power return can be drawn")
    if figure is not None and figure not in offered:
        raise InputError(f"there is no figure '{figure}' here. {suggestion(figure, offered)}")
    return offered[figure or next(iter(offered))]


def plot(study: Study, figure: str | None, ax: "Axes | None") -> "Axes":
    drawing = _chosen(study, figure)
    with styling.house_style():
        if ax is not None:
            drawing.draw(ax, study)
            styling.finish_within([ax])
            return ax
        from matplotlib import pyplot

        _, new = pyplot.subplots(figsize=drawing.size, layout="constrained")
        drawing.draw(new, study)
        styling.finish(new, drawing.title)
        return new


def save_figure(study: Study, figure: str | None, output: OutputFile) -> None:
    drawing, file_format = _chosen(study, figure), get_file_format(output.path, FORMATS)
    buffer = io.BytesIO()
    with styling.house_style():
        ax = styling.new_axes(drawing.size)
        drawing.draw(ax, study)
        styling.finish(ax, drawing.title).savefig(buffer, format=file_format, dpi=200)
    output.write_bytes(add_signature(buffer.getvalue(), file_format))
