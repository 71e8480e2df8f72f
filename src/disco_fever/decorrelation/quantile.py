"""Map a score to its quantile among background rows with the same protected values.

The map is a chain of increasing functions: one that opens up a bounded score, one that removes
its location and scale, and two that each correct the shape that is left.
"""

from collections.abc import Iterator, Sequence
from statistics import NormalDist

import numpy as np
import torch
from torch import Tensor, nn

from disco_fever.columns import Array
from disco_fever.decorrelation.interpolation import Corners, Grid, blend, locate
from disco_fever.decorrelation.posthoc import corrected
from disco_fever.decorrelation.smoothing import Smoother, make_grid
from disco_fever.errors import InputError
from disco_fever.stats.binning import classes, effective_size, finite_column, weighted_quantile
from disco_fever.training.job import Fit, Job
from disco_fever.training.model import Correction, Model, matrix

_MIN_ROWS = 50
_MIN_SCORES = 20
#: The most edges between the bands of score whose probabilities are modelled.
_EDGES = 31
#: The number of ways in which the shape may change with the protected variables.
_MODES = 12
_SCALE_STEPS = 12
_SHAPE_STEPS = 4


def _soft_log(x: Tensor) -> Tensor:
    return x.sign() * (1 + x.abs()).log()


class _Shape(nn.Module):
    """Piecewise linear from fixed `edges` of the score to the logits of its CDF on the grid."""

    edges: Tensor
    logits: Tensor

    def __init__(self, points: int, edges: int) -> None:
        super().__init__()
        self.register_buffer("edges", torch.zeros(edges, dtype=torch.float64))
        self.register_buffer("logits", torch.zeros(points, edges, dtype=torch.float64))

    def forward(self, score: Tensor, corners: Corners) -> Tensor:
        band, fraction = locate(self.edges, score)
        below = [(index * len(self.edges) + band, weight) for index, weight in corners]
        logits = self.logits.reshape(-1)
        low, high = blend(below, logits), blend(below, logits[1:])
        return low + fraction * (high - low)


class QuantileMap(Correction):
    """The background's CDF of the score, given the inputs; strictly increasing in the score."""

    ends: Tensor
    location: Tensor
    log_scale: Tensor

    def __init__(
        self, inputs: Sequence[str], shape: Sequence[int], ends: int, edges: Sequence[int]
    ) -> None:
        super().__init__(inputs, shape=list(shape), ends=ends, edges=list(edges))
        points = int(np.prod(shape))
        self.grid = Grid(shape)
        self.register_buffer("ends", torch.zeros(ends, 2, dtype=torch.float64))
        self.register_buffer("location", torch.zeros(points, dtype=torch.float64))
        self.register_buffer("log_scale", torch.zeros(points, dtype=torch.float64))
        self.shapes = nn.ModuleList(_Shape(points, count) for count in edges)

    def forward(self, score: Tensor, x: Tensor) -> Tensor:
        corners = self.grid.corners(x)
        z = _open_up(score, self.ends) - blend(corners, self.location)
        z = z / blend(corners, self.log_scale).exp()
        for shape in self.shapes:
            z = shape(z, corners)
        # Far tails fall off as a power, so that distinct scores do not round to 0 or 1.
        inner = z.clamp(-10, 10)
        return 1 / (1 + (-inner - _soft_log(z - inner)).exp())


def _open_up(score: Tensor, ends: Tensor) -> Tensor:
    """The logit or logarithm of a score with `ends`, continued through and beyond them."""
    if len(ends) == 0:
        return score
    return _soft_log((score[:, None] - ends[:, 0]) / ends[:, 1]).sum(dim=1)


def fit(job: Job, *, condition: Sequence[str] | None = None, pool: bool = False) -> Iterator[Fit]:
    """Fit the map given `condition`, by default the protected columns.

    It is fitted on the validation background, and on all background if the tagger is a column.
    With `pool`, the training background joins in all but the last step, so that the map is less
    noisy while rows that the tagger has not seen still have the last word.
    """
    inputs = list(condition or job.protect)
    if len(inputs) not in (1, 2):
        raise InputError(f"the quantile map takes one or two variables, not {len(inputs)}")
    untrained = job.tagger["kind"] == "variable"

    def fit_quantiles(plain: Model) -> QuantileMap:
        parts = []
        for sample in [job.val, job.train] if pool or untrained else [job.val]:
            signal, weight = classes(sample.signal, sample.weight)
            score = finite_column("the score", plain.score(sample.columns), len(signal))
            parts.append(
                [a[~signal] for a in (score, matrix(sample.columns, inputs).numpy(), weight)]
            )
        score, x, weight = map(np.concatenate, zip(*parts, strict=True))
        unseen = slice(None if untrained else len(parts[0][0]))
        return _fit_map(inputs, score, x, weight, unseen)

    return corrected(job, inputs, fit_quantiles)


def _fit_map(
    inputs: Sequence[str], score: Array, x: Array, weight: Array, unseen: slice
) -> QuantileMap:
    if (size := effective_size(weight[unseen])) < _MIN_ROWS:
        raise InputError(
            f"the quantile map needs {_MIN_ROWS} effective background rows that the tagger was "
            f"not trained on, but has {size:.0f}"
        )
    for name, values in zip(inputs, x.T, strict=True):
        if values.min() == values.max():
            raise InputError(f"column {name!r} is {values[0]:g} in every background row")
    if (distinct := len(np.unique(score))) < _MIN_SCORES:
        raise InputError(
            f"the background's score takes only {distinct} values, too few to map to quantiles"
        )
    grid = make_grid(x)
    smoother = Smoother(grid, x)
    ends = _find_ends(score)
    z = _open_up(torch.from_numpy(score), ends).numpy()
    location, log_scale, z = _standardise(smoother, z, weight)
    draft = _fit_shape(smoother, z, weight)
    z = draft(torch.from_numpy(z), smoother.corners).numpy()
    if len(x[unseen]) < len(x):
        smoother = Smoother(grid, x[unseen])
    final = _fit_shape(smoother, z[unseen], weight[unseen])

    result = QuantileMap(inputs, grid.shape, len(ends), [len(draft.edges), len(final.edges)])
    result.grid, result.ends, result.shapes = grid, ends, nn.ModuleList([draft, final])
    result.location, result.log_scale = torch.from_numpy(location), torch.from_numpy(log_scale)
    return result


def _find_ends(score: Array) -> Tensor:
    """Which of -1, 0 and 1 bound the score, each with the distance at which its logarithm stops."""
    low, high = score.min(), score.max()
    ends = []
    if low >= 0:
        ends = [0, 1] if high <= 1 else [0]
    elif high <= 0:
        ends = [-1, 0] if low >= -1 else [0]
    elif -1 <= low < -0.5 and 0.5 < high <= 1:
        ends = [-1, 1]
    return torch.from_numpy(np.column_stack([ends, np.full(len(ends), 1e-100)]))


def _standardise(smoother: Smoother, z: Array, weight: Array) -> tuple[Array, Array, Array]:
    """The location and log scale of a logistic distribution, and `z` with them removed.

    That likelihood lets no outlier pull hard. A pile of rows at the lowest or highest value, left
    by saturation or a placeholder, counts as lying anywhere beyond the other rows.
    """
    side = np.zeros(len(z))
    for sign, extreme in (-1, z.min()), (1, z.max()):
        side += sign * (z == extreme) * (np.count_nonzero(z == extreme) > 1)
    piled, others = np.flatnonzero(side), z[side == 0]
    z, side = z.clip(others.min(), others.max()), side[piled]
    log_draw = np.log(np.random.default_rng(0).random(len(piled)))

    def standardised() -> Array:
        pull = (z - smoother.at_rows(location)) / np.exp(smoother.at_rows(log_scale))
        log_tail = log_draw - np.logaddexp(0, side * pull[piled])
        pull[piled] = side * (np.log1p(-np.exp(log_tail)) - log_tail)
        return np.asarray(pull)

    low, median, high = np.quantile(others, [0.02, 0.5, 0.98])
    start = np.log((high - low) / 4 or others.std())
    location, log_scale = (np.full(smoother.basis.shape[1], value) for value in (median, start))
    size, squares = smoother.sizes(weight)
    rescale = smoother.newton(1.43 * size, 1.43 * squares)
    for step in range(_SCALE_STEPS):
        scale = np.exp(smoother.basis @ log_scale)
        pull = standardised().clip(-8, 8)
        slope = np.tanh(pull / 2)
        shift = smoother.newton(size / scale**2 / 3, squares / scale**2 / 3)
        location = shift(location, smoother.total(weight * slope) / scale)
        # The scale waits until the location has had time to cross the range of the score.
        if step >= 2:
            proposal = rescale(log_scale, smoother.total(weight * (pull * slope - 1)))
            log_scale = (log_scale + (proposal - log_scale).clip(-1, 1)).clip(min=start - 7)
    return location, log_scale, standardised()


def _fit_shape(smoother: Smoother, z: Array, weight: Array) -> _Shape:
    """Fit the probabilities of bands of `z`: their logarithms vary as a few smooth modes."""
    normal = NormalDist()
    rows = effective_size(weight)
    reach = -normal.inv_cdf(np.clip(20 / rows, 2e-4, 0.1))
    levels = [
        normal.cdf(sigmas) for sigmas in np.linspace(-reach, reach, min(_EDGES, int(rows**0.5)))
    ]
    edges = np.unique(weighted_quantile(z, levels, weight))
    if len(edges) < 2:
        raise InputError("nearly all of the background has one score, which has no quantiles")
    counts = np.zeros((len(smoother.basis), len(edges) + 1))
    np.add.at(counts, (smoother.cell, np.searchsorted(edges, z)), weight)
    size, squares = smoother.sizes(weight)
    overall = (counts.sum(axis=0) / weight.sum()).clip(min=1e-6)

    # Cosines across the bands, made orthonormal under the overall probabilities.
    waves = np.cos(np.outer(np.linspace(0, np.pi, len(overall)), np.arange(_MODES + 1)))
    root = np.sqrt(overall)[:, None]
    modes = (np.linalg.qr(root * waves)[0] / root).T[1:]
    tables = np.zeros((len(modes), smoother.basis.shape[1]))
    base = np.log(overall)

    def probabilities(amplitudes: Array) -> Array:
        exponent = base + amplitudes.T @ modes
        shares = np.exp((exponent - exponent.max(axis=1, keepdims=True)).clip(min=-20))
        return np.asarray(shares / shares.sum(axis=1, keepdims=True))

    net = counts.sum(axis=1, keepdims=True)
    for _ in range(_SHAPE_STEPS):
        for table, mode in zip(tables, modes, strict=True):
            shares = probabilities(tables @ smoother.basis.T)
            variance = (shares @ mode**2 - (shares @ mode) ** 2).clip(min=0.1)
            step = smoother.newton(size * variance, squares * variance)
            table += (step(table, (counts - net * shares) @ mode) - table).clip(-0.5, 0.5)
        expected = size @ probabilities(tables @ smoother.basis.T) / size.sum()
        base += np.log(overall / expected)

    shares = probabilities(tables)
    below, above = shares.cumsum(axis=1)[:, :-1], shares[:, ::-1].cumsum(axis=1)[:, -2::-1]
    shape = _Shape(*below.shape)
    shape.edges, shape.logits = torch.from_numpy(edges), torch.from_numpy(np.log(below / above))
    return shape
