"""Checks, bins and quantiles for weighted, labelled rows."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from disco_fever.columns import Array
from disco_fever.errors import InputError

Bounds = Sequence[float] | None

#: Equal-width bins are given up when one holds this many times its share of the rows.
_CROWDED = 10


def finite_column(name: str, values: ArrayLike, rows: int) -> Array:
    """`values` as a float64 vector, refused unless it has `rows` finite entries."""
    try:
        column = np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be numbers: {error}") from error
    if column.shape not in {(rows,), (rows, 1)}:
        raise InputError(f"{name} has shape {column.shape}, where ({rows},) is needed")
    if len(bad := np.flatnonzero(~np.isfinite(column))):
        raise InputError(f"{name} is NaN or infinite in {len(bad)} rows, first in row {bad[0]}")
    return column.reshape(rows)


def classes(signal: ArrayLike, weight: ArrayLike | None) -> tuple[Array, Array]:
    """Boolean labels and float64 weights, refused unless each class has a positive total."""
    label = finite_column("the label", signal, np.size(np.asarray(signal)))
    is_signal = label == 1
    if not (is_signal | (label == 0)).all():
        seen = ", ".join(f"{value:g}" for value in np.unique(label)[:10])
        raise InputError(f"labels must be 1 for signal and 0 for background; found {seen}")
    rows = len(label)
    weight = np.ones(rows) if weight is None else finite_column("the weight", weight, rows)
    for name, members in ("signal", is_signal), ("background", ~is_signal):
        if not members.any():
            raise InputError(f"there are no {name} rows")
        if (total := weight @ members) <= 0:
            raise InputError(f"the {name} weights sum to {total:g}; the sum must be positive")
    return is_signal, weight


def effective_size(weight: Array) -> float:
    """The number of unweighted rows with the same statistical power."""
    return float(weight.sum() ** 2 / (weight @ weight))


def weighted_quantile(values: Array, levels: ArrayLike, weight: Array) -> Array:
    """The lowest values at which the running share of the signed weight reaches `levels`."""
    order = np.argsort(values)
    running = np.maximum.accumulate(np.cumsum(weight[order]))
    places = np.searchsorted(running, np.asarray(levels) * weight.sum())
    return np.asarray(values[order[np.minimum(places, len(values) - 1)]])


def bin_edges(values: Array, bins: int, bounds: Bounds = None) -> Array:
    """Edges of at most `bins` bins, of equal width between `bounds`.

    Without bounds they span the values. A discrete variable then has a bin a value, and one that
    would crowd into a few equal-width bins has bins of equal population.
    """
    if bins < 2:
        raise InputError(f"bins must be 2 or more, not {bins}")
    if bounds is not None:
        if len(bounds) != 2 or not -np.inf < bounds[0] < bounds[1] < np.inf:
            raise InputError(f"a range needs a low and a higher finite end, not {list(bounds)}")
        return np.linspace(bounds[0], bounds[1], bins + 1)
    distinct, counts = np.unique(values, return_counts=True)
    if len(distinct) == 1:
        return np.array([distinct[0] - 0.5, distinct[0] + 0.5])
    between = (distinct[:-1] + distinct[1:]) / 2
    if len(distinct) <= bins:
        return np.hstack([2 * distinct[0] - between[0], between, 2 * distinct[-1] - between[-1]])
    even = np.linspace(distinct[0], distinct[-1], bins + 1)
    if np.histogram(distinct, even, weights=counts)[0].max() * bins <= _CROWDED * len(values):
        return even
    group = (np.cumsum(counts) - counts / 2) * bins // len(values)
    return np.hstack([distinct[0], between[np.diff(group) > 0], distinct[-1]])


def bin_index(values: Array, edges: Array) -> Array:
    """Each value's bin. Values beyond the edges go to the first or last."""
    return np.searchsorted(edges[1:-1], values, side="right")
