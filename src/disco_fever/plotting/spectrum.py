"""The background's spectrum before and after a cut."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from disco_fever.columns import Array


def panels(rows: int, columns: int, **options: Any) -> tuple[Figure, Any]:
    figure = Figure(figsize=(6 * columns, 4 + 0.8 * rows), layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False, **options)


def save(figure: Figure, stem: Path) -> None:
    for ending in (".pdf", ".png"):
        figure.savefig(stem.with_suffix(ending), dpi=130)


def plot_spectrum(
    models: Mapping[str, Mapping[str, Mapping[str, Array]]], efficiency: float, stem: Path
) -> None:
    """Draw the `spectra` of each model, in a panel for each protected column."""
    first = next(iter(models.values()))
    figure, grid = panels(2, len(first), sharex="col", height_ratios=[3, 1])
    for (top, bottom), (name, plain) in zip(grid.T, first.items(), strict=True):
        edges = np.append(plain["low"], plain["high"][-1])
        before = _density(plain["before"], edges)
        top.stairs(before, edges, fill=True, color="0.85", label="before the cut")
        for index, (model, spectra) in enumerate(models.items()):
            after = _density(spectra[name]["after"], edges)
            style = {"color": f"C{len(models) - 1 - index}", "linewidth": 1.5, "baseline": None}
            top.stairs(after, edges, label=f"after the cut: {model}", **style)
            bottom.stairs(after / np.where(before > 0, before, np.nan), edges, **style)
        top.set_yscale("log")
        top.set_ylabel("Background, normalised")
        top.legend(frameon=False, title=f"{100 * efficiency:g}% signal efficiency")
        bottom.axhline(1, color="grey", linewidth=0.8)
        bottom.set(ylabel="After / before", ylim=(0, 3), xlim=edges[[0, -1]])
        bottom.set_xlabel(name, parse_math=False)
    save(figure, stem)


def _density(content: Array, edges: Array) -> Array:
    return np.asarray(content / (content.sum() or 1) / np.diff(edges))
