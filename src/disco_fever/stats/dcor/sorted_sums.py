"""Scalar variables on the CPU, in O(n log n) time: prefix sums and one sweep over a tree."""

import zlib
from collections.abc import Callable
from pathlib import Path

import numpy as np
from numba import njit

from disco_fever.columns import Array
from disco_fever.stats.dcor import formula
from disco_fever.stats.dcor.formula import correlation, normalised, offsets

_compile = njit(nogil=True, error_model="numpy", fastmath={"reassoc", "contract"})


def value_and_gradient(
    x: Array, y: Array, weight: Array, unbiased: bool, floor: float
) -> tuple[Array, Array]:
    """dCorr² of x (rows,) with each of y (models, rows), and its gradient in y. All are float64."""
    result: tuple[Array, Array] = _run(x, y, weight, x.argsort(), y.argsort(), unbiased, floor)
    return result


@_compile
def _ranked(values: Array, order: Array) -> tuple[Array, Array]:
    """The values less their median, and their ranks, which ties share."""
    rank = np.empty(len(values), np.uint32)
    count, previous = 0, values[order[0]]
    for row in order:
        count += values[row] != previous
        previous = values[row]
        rank[row] = count
    return values - values[order[len(order) // 2]], rank


@_compile
def _signed_sums(rank: Array, first: Array, second: Array) -> tuple[Array, Array]:
    """Σ_j a_j sign(rank_i - rank_j) for two arrays a."""
    sums = np.zeros((len(rank), 2))
    for i in range(len(rank)):
        sums[rank[i], 0] += first[i]
        sums[rank[i], 1] += second[i]
    # Each rank's sum moves from the side above to the side below.
    balance_1, balance_2 = -first.sum(), -second.sum()
    for r in range(len(rank)):
        tied_1, tied_2 = sums[r, 0], sums[r, 1]
        sums[r, 0], sums[r, 1] = balance_1 + tied_1, balance_2 + tied_2
        balance_1 += 2 * tied_1
        balance_2 += 2 * tied_2
    out_1, out_2 = np.empty(len(rank)), np.empty(len(rank))
    for i in range(len(rank)):
        out_1[i], out_2[i] = sums[rank[i], 0], sums[rank[i], 1]
    return out_1, out_2


@_compile
def _own_sums(u: Array, rank: Array, w: Array, unbiased: bool) -> tuple[Array, Array, Array]:
    """A variable's offsets, its pull on itself, and Σ_j w_j sign(u_i - u_j)."""
    wu = w * u
    balance, moment = _signed_sums(rank, w, wu)
    offset = offsets(u * balance - moment, w, unbiased)
    shifted, _ = _signed_sums(rank, w * offset, w)
    return offset, u * w.sum() - wu.sum() - offset * balance - shifted, balance


@_compile
def _cross_pull(x: Array, offset: Array, rank: Array, balance: Array, w: Array) -> Array:
    """The pull of x, which must ascend, on a variable of the given ranks.

    Over the rows before i, |x_i - x_j| is x_i - x_j, so their share needs only the sums of w and
    w x at lower ranks, which a binary tree holds. The rows after i are all rows less those.
    """
    depth = 1
    while 1 << depth < len(x):
        depth += 1
    one = np.uint64(1)
    tree = np.zeros((2 << depth, 2))
    moment, shifted = _signed_sums(rank, w * x, w * offset)
    pull: Array = moment - shifted - (x + offset) * balance
    for i in range(len(x)):
        w_i, wx_i = w[i], w[i] * x[i]
        node = np.uint64(rank[i]) + (one << np.uint64(depth))
        weights = moments = 0.0
        for _ in range(depth):
            # The sibling holds lower ranks if this node is odd, and higher ones if it is even.
            sign = 2.0 * np.int64(node & one) - 1.0
            weights += sign * tree[node ^ one, 0]
            moments += sign * tree[node ^ one, 1]
            tree[node, 0] += w_i
            tree[node, 1] += wx_i
            node >>= one
        pull[i] += 2 * (x[i] * weights - moments)
    return pull


@_compile
def _renumbered(order: Array, place: Array, count: int) -> Array:
    """`order` in terms of the rows' new places, without the rows that have none."""
    kept = np.empty(count + 1, np.uint32)
    filled = 0
    for row in order:
        kept[filled] = place[row]
        filled += place[row] >= 0
    return kept[:count]


def _entry_point(formula_checksum: int) -> Callable[..., tuple[Array, Array]]:
    # Numba's cache watches only this file and the values that a function closes over.
    @njit(cache=True, nogil=True, error_model="numpy")
    def run(
        x: Array,
        y: Array,
        weight: Array,
        x_order: Array,
        y_orders: Array,
        unbiased: bool,
        floor: float,
    ) -> tuple[Array, Array]:
        _ = formula_checksum
        values, gradients = np.zeros(len(y)), np.zeros(y.shape)
        # From here on, only the rows that carry weight exist, in the order of x.
        rows = np.empty(len(x), np.uint32)
        place = np.full(len(x), -1, np.int32)
        count = 0
        for row in x_order:
            if weight[row] != 0:
                rows[count], place[row] = row, count
                count += 1
        if count == 0:
            return values, gradients
        rows = rows[:count]
        w = normalised(weight[rows], unbiased)
        u, u_rank = _ranked(x[rows], np.arange(count, dtype=np.uint32))
        u_offset, pull_uu, _balance = _own_sums(u, u_rank, w, unbiased)
        for model in range(len(y)):
            v, v_rank = _ranked(y[model][rows], _renumbered(y_orders[model], place, count))
            _offset, pull_vv, balance = _own_sums(v, v_rank, w, unbiased)
            pull_uv = _cross_pull(u, u_offset, v_rank, balance, w)
            values[model], gradient = correlation(u, v, w, pull_uu, pull_uv, pull_vv, floor)
            for i in range(count):
                gradients[model, rows[i]] = gradient[i]
        return values, gradients

    return run


_run = _entry_point(zlib.crc32(Path(formula.__file__).read_bytes()))
