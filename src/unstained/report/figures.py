"""Draws panels as pictures that a page can embed."""

import base64
import io
from collections.abc import Mapping, Sequence
from itertools import cycle

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, ListedColormap
from matplotlib.figure import Figure
from PIL import Image

from unstained.classes import Classes
from unstained.panels import Bars, Boxes, Curves, Heatmap, Panel, Picture, Regions, Scatter, Series

# Okabe and Ito's colours, which stay distinct with colour blindness.
COOL, WARM = (
    ("#0072b2", "#56b4e9", "#009e73"),
    ("#e69f00", "#d55e00", "#cc79a7", "#882255", "#999933", "#332288"),
)
OTHERS = ("#222222", "#009e73", "#cc79a7", "#0072b2", "#e69f00", "#56b4e9", "#d55e00", "#888888")
LEGEND_ENTRIES = 14
STYLE = {
    "text.parse_math": False,  # A dollar sign in a label is just text.
    "svg.hashsalt": "unstained",
    "svg.fonttype": "none",
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "legend.fontsize": 8,
}


def class_colours(classes: Classes | None) -> dict[str, str]:
    """Cool colours for normal tissue, and warm ones for tumour."""
    colours = {"no tumour": COOL[0], "normal": COOL[0], "tumour": WARM[1]}
    if classes is not None:
        tumours = [name for name in classes.names if name not in classes.normal]
        colours |= dict(zip(classes.normal, cycle(COOL)))
        colours |= dict(zip(tumours, cycle(WARM if len(tumours) > 1 else WARM[1:])))
    return colours


def data_uri(panel: Panel, colours: Mapping[str, str]) -> str:
    buffer = io.BytesIO()
    if isinstance(panel, Picture):
        Image.fromarray(panel.rgb).save(buffer, "JPEG", quality=92, subsampling=0)
        return f"data:image/jpeg;base64,{base64.b64encode(buffer.getvalue()).decode()}"
    with mpl.rc_context(STYLE):  # type: ignore[arg-type]
        height = 0.9 + 0.2 * len(panel.categories) if isinstance(panel, Bars) else 3.1
        figure = Figure(figsize=(8.8 if panel.wide else 4.3, max(height, 1.6)), layout="constrained")
        _draw(figure.add_subplot(), panel, colours)
        figure.savefig(
            buffer, format="svg", dpi=150, metadata=dict.fromkeys(["Date", "Creator", "Format", "Type"])
        )
    return f"data:image/svg+xml;base64,{base64.b64encode(buffer.getvalue()).decode()}"


def _draw(axes: Axes, panel: Panel, known: Mapping[str, str]) -> None:
    match panel:
        case Curves() | Scatter():
            colours = _colours([one.name for one in panel.series if not one.guide], known)
            drawn = {
                one.name: _series(axes, one, colours.get(one.name, "#999999"), panel) for one in panel.series
            }
            axes.set(xlabel=panel.x_label, ylabel=panel.y_label)
            named = {name: artist for name, artist in drawn.items() if name}
            if 1 < len(drawn) <= LEGEND_ENTRIES and named:
                axes.legend(named.values(), named.keys())
            if isinstance(panel, Regions):
                _regions(axes, panel, _colours(panel.names, {**known, **colours}))
        case Heatmap():
            _heatmap(axes, panel)
        case Bars():
            colours, left = _colours(list(panel.series), known), np.zeros(len(panel.categories))
            for name, values in panel.series.items():
                lengths = np.nan_to_num(np.asarray(values, dtype=float))
                axes.barh(np.arange(len(left)), lengths, left=left, color=colours[name], label=name)
                left = left + lengths
            axes.set_yticks(np.arange(len(left)), [_shortened(name) for name in panel.categories])
            axes.set(xlabel=panel.x_label, ylim=(len(left) - 0.5, -0.5))
            if len(panel.series) > 1:
                axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=5)
        case Boxes():
            colours = _colours(list(panel.groups), known)
            groups = [np.asarray(values, dtype=float) for values in panel.groups.values()]
            boxes = axes.boxplot(
                [values[np.isfinite(values)] for values in groups],
                tick_labels=list(panel.groups),
                patch_artist=True,
                medianprops={"color": "black"},
                flierprops={"markersize": 3},
            )
            for box, name in zip(boxes["boxes"], panel.groups, strict=True):
                box.set(facecolor=colours[name], alpha=0.7)
            axes.set(ylabel=panel.y_label)


def _regions(axes: Axes, panel: Regions, colours: Mapping[str, str]) -> None:
    axes.imshow(
        panel.winners,
        cmap=ListedColormap([colours[name] for name in panel.names]),
        vmin=-0.5,
        vmax=len(panel.names) - 0.5,
        alpha=0.16,
        origin="lower",
        extent=(*panel.x_range, *panel.y_range),
        aspect="auto",
        interpolation="nearest",
    )
    axes.set(xlim=panel.x_range, ylim=panel.y_range)


def _heatmap(axes: Axes, panel: Heatmap) -> None:
    """Hatching shows through where there is no value, so that a gap can never pass for normal tissue."""
    known = panel.values[np.isfinite(panel.values)]
    low, high = (0, 1) if panel.is_probability or not known.size else np.quantile(known, [0.01, 0.99])
    probability = LinearSegmentedColormap.from_list("tumour", [COOL[0], "#f3efe0", WARM[1]])
    axes.patch.set(facecolor="#dddddd", edgecolor="#888888", hatch="////")
    shape = abs(np.diff(panel.x_range)[0] / np.diff(panel.y_range)[0])
    picture = axes.imshow(
        panel.values,
        cmap=probability if panel.is_probability else "viridis",
        vmin=low,
        vmax=high,
        extent=(*panel.x_range, panel.y_range[1], panel.y_range[0]),
        aspect="equal" if 1 / 8 < shape < 8 else "auto",
        interpolation="nearest",
    )
    axes.set(xlabel=panel.x_label, ylabel=panel.y_label)
    axes.figure.colorbar(picture, cax=axes.inset_axes((1.03, 0, 0.04, 1)), label=panel.value_label)


def _series(axes: Axes, series: Series, colour: str, panel: Curves | Scatter) -> mpl.artist.Artist:
    x, y = np.asarray(series.x), np.asarray(series.y)
    if series.band is not None:
        axes.fill_between(x, *series.band, color=colour, alpha=0.18, linewidth=0, rasterized=x.size > 500)
    if series.guide:
        return axes.plot(x, y, color=colour, linewidth=0.8, linestyle="--")[0]
    if isinstance(panel, Scatter):
        return axes.scatter(x, y, s=12, color=colour, alpha=0.65, linewidths=0, rasterized=x.size > 500)
    marker = "o" if panel.markers else ""
    return axes.plot(x, y, color=colour, linewidth=1.1, marker=marker, markersize=3.5)[0]


def _colours(names: Sequence[str], known: Mapping[str, str]) -> dict[str, str]:
    taken = {known[name] for name in names if name in known}
    spare = cycle([colour for colour in OTHERS if colour not in taken])
    return {name: known.get(name) or next(spare) for name in dict.fromkeys(names)}


def _shortened(name: str) -> str:
    return name if len(name) <= 32 else f"…{name[-31:]}"
