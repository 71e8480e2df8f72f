"""The formula for dCorr² and its gradient, given two sums over pairs of rows.

With weights w that add up to one, the sums are

    mean distance   m_i = Σ_j w_j |u_i - u_j|
    pull            p_i = Σ_j w_j (|u_i - u_j| - o_i - o_j) (v_i - v_j) / |v_i - v_j|

for ``o = offsets(m)``. Then 2 w_i p_i is the gradient of dCov²(u, v) in v_i, and because dCov² is
homogeneous of degree one in v, it equals Σ_i 2 w_i p_i · v_i.

Each function runs on torch tensors of shape (models, rows, dimensions) and, compiled by Numba, on
arrays of shape (rows,). That is why conditions are written as factors of zero or one.
"""

from collections.abc import Callable
from typing import Any

from numba.extending import overload, register_jitable

# Limits on Σw / sqrt(Σw²), the root of the effective number of rows. Below the first, the weights
# cancel to within single-precision rounding. The unbiased estimator needs more than three rows.
_CANCELLED = 1e-6
_TOO_FEW = 3.001**0.5


def total(values: Any) -> Any:
    """The sum over one model's rows and dimensions."""
    return values.sum((-2, -1), keepdim=True)


@overload(total, jit_options={"fastmath": {"reassoc"}})
def _total_compiled(values: Any) -> Callable[[Any], Any]:
    def implementation(values: Any) -> Any:
        result = 0.0
        for i in range(len(values)):  # Unlike values.sum(), this vectorises.
            result += values[i]
        return result

    return implementation


@register_jitable
def normalised(weight: Any, unbiased: bool) -> Any:
    """Weights that add up to one, or zeros where no estimate exists."""
    whole = total(weight)
    usable = whole > (_TOO_FEW if unbiased else _CANCELLED) * total(weight * weight) ** 0.5
    return weight * (usable / (whole * usable + (usable == 0)))


@register_jitable
def offsets(mean_distance: Any, w: Any, unbiased: bool) -> Any:
    """What to take from each row and column of a distance matrix to centre it."""
    grand_mean = total(w * mean_distance)
    if not unbiased:
        return mean_distance - 0.5 * grand_mean
    inverse_count = total(w * w)
    return (mean_distance - 0.5 * grand_mean / (1 - inverse_count)) / (1 - 2 * inverse_count)


@register_jitable
def correlation(
    x: Any, y: Any, w: Any, pull_xx: Any, pull_xy: Any, pull_yy: Any, floor: float
) -> tuple[Any, Any]:
    """dCorr² and its gradient in y, for x and y shifted to lie around zero.

    Both are zero if either variable's distance variance is below `floor`.
    """
    wy = w * y
    var_x, cov, var_y = total(w * x * pull_xx), total(wy * pull_xy), total(wy * pull_yy)
    varies = (var_x > floor) & (var_y > floor)
    constant = varies == 0
    var_x, var_y = var_x * varies + constant, var_y * varies + constant
    scale = varies / (var_x**0.5 * var_y**0.5)
    return cov * scale, (w * scale) * (pull_xy - (cov / var_y) * pull_yy)
