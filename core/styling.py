"""The look that all figures share. Matplotlib is imported only when something is drawn."""

import re
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from deciban.core.text import escape_control_characters

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure as Canvas

# Okabe and Ito's colours without yellow, then Tol's wine. Black is kept for data. The cycles'
# lengths share no factor, so models differ in line style even where a colour comes round again.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#882255")
LINE_STYLES = ("-", "--", "-.", ":")
MODEL_MARKERS = ("o", "s", "^", "D", "v")
DATA_MARKERS = (("o", "black"), ("s", "white"), ("^", "black"), ("D", "white"), ("v", "0.6"))
LONGEST_LABEL = 48
LETTERS_PER_INCH, HANDLE_LETTERS = 14, 8

STYLE: dict[Any, Any] = {
    "text.parse_math": False,
    "text.usetex": False,
    "font.size": 9.5,
    "axes.titlesize": 9.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.use_mathtext": False,
    "axes.formatter.useoffset": False,
    "lines.linewidth": 1.6,
    "lines.markersize": 4.5,
    "legend.frameon": False,
    "legend.fontsize": 9,
    "legend.handlelength": 2.4,
    "legend.columnspacing": 1.2,
    "image.cmap": "cividis",
    "pdf.fonttype": 42,
    "svg.hashsalt": "deciban",
}


def house_style() -> AbstractContextManager[None]:
    import matplotlib

    return matplotlib.rc_context(STYLE)


def colour(place: int) -> str:
    return COLOURS[place % len(COLOURS)]


def line(place: int, label: str) -> dict[str, Any]:
    dashes = LINE_STYLES[place % len(LINE_STYLES)]
    return {"color": colour(place), "linestyle": dashes, "label": label}


def marks(place: int, label: str) -> dict[str, Any]:
    marker = MODEL_MARKERS[place % len(MODEL_MARKERS)]
    return line(place, label) | {"linestyle": "none", "marker": marker, "markerfacecolor": "none"}


def shortened(label: str, width: int = LONGEST_LABEL) -> str:
    label = re.sub(r"[\t\n]", " ", escape_control_characters(label))
    if len(label) > width:
        label = f"{label[: width // 2]}…{label[-(width // 2) + 1 :]}"
    # Matplotlib leaves labels that start with "_" out of legends.
    return f"\N{ZERO WIDTH SPACE}{label}" if label.startswith("_") else label


def points(
    ax: "Axes",
    x: ArrayLike,
    y: ArrayLike,
    lower: ArrayLike | None,
    upper: ArrayLike | None,
    series: int,
    **style: Any,
) -> None:
    marker, face = DATA_MARKERS[series % len(DATA_MARKERS)]
    look: dict[str, Any] = {"marker": marker, "markerfacecolor": face, "color": "black"}
    look |= {"label": "data", "linestyle": "none", "zorder": 4, **style}
    if lower is not None and upper is not None:
        at, bottom, top = (np.asarray(values, float) for values in (x, lower, upper))
        ax.vlines(at, bottom, top, colors=look["color"], linewidth=0.8, zorder=3)
    ax.plot(np.asarray(x), np.asarray(y), **look)


def new_axes(size: tuple[float, float]) -> "Axes":
    from matplotlib.figure import Figure

    return Figure(figsize=size, dpi=150, layout="constrained").add_subplot()


def panels(ax: "Axes", n: int, columns: int) -> "list[Axes]":
    if n == 1:
        return [ax]
    place, box, columns = ax.get_subplotspec(), ax.get_position(), min(n, columns)
    if place is None:
        edges = {"left": box.x0, "right": box.x1, "bottom": box.y0, "top": box.y1}
        place = ax.figure.add_gridspec(1, 1, **edges)[0]
    grid = place.subgridspec(-(-n // columns), columns)
    ax.set_axis_off()
    return [ax.figure.add_subplot(grid[divmod(index, columns)]) for index in range(n)]


def legend_entries(axes: "list[Axes]") -> dict[str, Any]:
    """One handle for each label, however many artists carry it."""
    entries: dict[str, Any] = {}
    for ax in axes:
        if ax.get_legend() is None:
            for handle, label in zip(*ax.get_legend_handles_labels(), strict=True):
                entries.setdefault(label, handle)
    return entries


def plain_log_ticks(axes: "list[Axes]") -> None:
    """The usual labels of a log axis are TeX."""
    from matplotlib import ticker

    for axis in (axis for ax in axes for axis in (ax.xaxis, ax.yaxis)):
        if isinstance(axis.get_major_formatter(), ticker.LogFormatter):
            low, high = sorted(axis.get_view_interval())
            if axis.get_scale() == "log" and high < 200 * low:
                steps = (1, 2, 5) if high > 5 * low else (1, 1.5, 2, 3, 4, 5, 7)
                axis.set_major_locator(ticker.LogLocator(subs=steps))
            axis.set_major_formatter(ticker.StrMethodFormatter("{x:g}"))
        if isinstance(axis.get_minor_formatter(), ticker.LogFormatter):
            axis.set_minor_formatter(ticker.NullFormatter())


def _escape_labels(root: "Artist") -> None:
    """Matplotlib copies control characters into SVG, which is then not well-formed XML."""
    from matplotlib import category, ticker
    from matplotlib.axis import Axis
    from matplotlib.text import Text

    def escape_formatter(formatter: ticker.Formatter) -> ticker.Formatter:
        return ticker.FuncFormatter(lambda x, index: escape_control_characters(formatter(x, index)))

    # Tick labels are set again from these formatters at each drawing.
    text_formatters = ticker.FixedFormatter, ticker.FuncFormatter, category.StrCategoryFormatter
    for artist in root.findobj():
        if isinstance(artist, Text):
            artist.set_text(escape_control_characters(artist.get_text()))
        elif isinstance(artist, Axis):
            if isinstance(major := artist.get_major_formatter(), text_formatters):
                artist.set_major_formatter(escape_formatter(major))
            if isinstance(minor := artist.get_minor_formatter(), text_formatters):
                artist.set_minor_formatter(escape_formatter(minor))


def _legend_columns(labels: list[str], inches: float) -> int:
    """As many as fit side by side."""
    for rows in range(1, len(labels)):
        columns = np.array_split(list(map(len, labels)), -(-len(labels) // rows))
        if sum(column.max() + HANDLE_LETTERS for column in columns) <= LETTERS_PER_INCH * inches:
            return len(columns)
    return 1


def finish(ax: "Axes", title: str) -> "Canvas":
    """Add the title, and one legend below, where it can hide no data."""
    canvas = ax.get_figure(root=True)
    assert canvas is not None
    plain_log_ticks(canvas.axes)
    if title:
        canvas.suptitle(title, fontsize=10.5, fontweight="bold")
    if entries := legend_entries(canvas.axes):
        columns = _legend_columns(list(entries), canvas.get_figwidth())
        canvas.legend(entries.values(), list(entries), loc="outside lower center", ncols=columns)
    _escape_labels(canvas)
    return canvas


def finish_within(axes: "list[Axes]") -> None:
    """Like `finish`, for axes that are one part of the user's own figure."""
    plain_log_ticks(axes)
    if entries := legend_entries(axes):
        next(ax for ax in axes if ax.axison).legend(entries.values(), list(entries), fontsize=8)
    for ax in axes:
        _escape_labels(ax)
