"""The plain broadcast form of dCorr²: the benchmarks' baseline and the tests' reference."""

import torch
from torch import Tensor


def dense_dcorr_sq(x: Tensor, y: Tensor, weight: Tensor) -> Tensor:
    """From n x n matrices, differentiated by autograd."""
    w = weight / weight.sum()

    def centred(values: Tensor) -> Tensor:
        steps = values[:, None] - values[None, :]
        distance = steps.abs() if values.ndim == 1 else torch.linalg.vector_norm(steps, dim=-1)
        means = (distance * w).sum(1)
        return distance - means[:, None] - means[None, :] + (means * w).sum()

    def mean(matrix: Tensor) -> Tensor:
        return ((matrix * w).sum(1) * w).sum()

    a, b = centred(x), centred(y)
    return mean(a * b) / (mean(a * a) * mean(b * b)).sqrt()
