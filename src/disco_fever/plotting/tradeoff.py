"""Rejection against flatness, for the models of one ``train`` or ``flatten``."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from disco_fever.plotting.spectrum import panels, save


def plot_tradeoff(rows: Sequence[Mapping[str, Any]], efficiency: float, stem: Path) -> None:
    """Draw the rows of the results table, in a panel for each protected column."""
    protect = list(dict.fromkeys(row["protected"] for row in rows))
    figure, grid = panels(1, len(protect))
    for axes, name in zip(grid[0], protect, strict=True):
        shown = [row for row in rows if row["protected"] == name]
        shown = [row for row in shown if np.isfinite([row["r50"], row["inv_jsd50"]]).all()]
        x, dx, y, dy, ceiling = (
            np.array([row[key] for row in shown], dtype=float)
            for key in ("r50", "r50_err", "inv_jsd50", "inv_jsd50_err", "inv_jsd50_ceiling")
        )
        order = np.argsort(x)
        axes.plot(x[order], ceiling[order], "_--", color="grey", label="a perfectly flat cut")
        axes.errorbar(x, y, dy, dx, "o-", linewidth=1, label="models")
        for row in shown:
            place = row["r50"], row["inv_jsd50"]
            axes.annotate(row["model"], place, (7, -11), textcoords="offset points", fontsize=8)
            if row["chosen"]:
                axes.plot(*place, "*", color="C3", markersize=15, zorder=3, label="chosen")
        axes.set_yscale("log" if shown else "linear")
        axes.margins(0.15)
        axes.set_xlabel(f"Background rejection at {100 * efficiency:g}% signal efficiency")
        axes.set_ylabel(f"Flatness in {name}: 1/JSD", parse_math=False)
        axes.legend(frameon=False)
    save(figure, stem)
