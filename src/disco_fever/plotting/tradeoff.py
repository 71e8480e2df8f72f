"""Rejection against flatness, for the models of one ``train`` or ``flatten``."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import LogFormatter

from disco_fever.plotting import style

Rows = Sequence[Mapping[str, Any]]
# Names go on alternate sides, since neighbouring strengths can give nearly the same point.
_BESIDE: list[dict[str, Any]] = [
    {"xytext": offset, "ha": side, "textcoords": "offset points", "fontsize": 9}
    for offset, side in (((7, 5), "left"), ((-7, -12), "right"))
]


def plot_tradeoff(rows: Rows, efficiency: float, *paths: Path) -> None:
    """Draw the rows of the results table, in a panel for each protected column."""
    protect = list(dict.fromkeys(row["protected"] for row in rows))
    measured = [row for row in rows if np.isfinite([row["r50"], row["inv_jsd50"]]).all()]
    with style.figure(*paths, size=(6.5 * len(protect), 5)) as figure:
        (panels,) = figure.subplots(1, len(protect), squeeze=False)
        for axes, name in zip(panels, protect, strict=True):
            if shown := [row for row in measured if row["protected"] == name]:
                _draw(axes, shown)
            axes.set_xlabel(f"Background rejection at {100 * efficiency:g}% signal efficiency")
            axes.set_ylabel(f"Flatness in {name}, 1/JSD", parse_math=False)


def _draw(axes: Axes, rows: Rows) -> None:
    x, dx, y, dy, ceiling = (
        np.array([row[key] for row in rows])
        for key in ("r50", "r50_err", "inv_jsd50", "inv_jsd50_err", "inv_jsd50_ceiling")
    )
    order = np.argsort(x)
    axes.plot(x[order], ceiling[order], "_--", color=style.GREY, label="Ceiling of this sample")
    # The error of 1/JSD is that of its logarithm.
    span = np.abs(y * np.exp([-dy / y, dy / y]) - y)
    axes.errorbar(x, y, span, dx, "o-", color=style.BLUE, linewidth=1, label="Models")
    for index, row in enumerate(rows):
        place = row["r50"], row["inv_jsd50"]
        axes.annotate(row["model"], place, **_BESIDE[index % 2])
        if row["chosen"]:
            axes.plot(*place, "*", color=style.RED, markersize=16, zorder=3, label="Chosen")
    axes.set_yscale("log")
    axes.yaxis.set_major_formatter("{x:g}")
    axes.yaxis.set_minor_formatter(LogFormatter(minor_thresholds=(2, 0.5)))
    axes.margins(0.15)
    axes.legend()
