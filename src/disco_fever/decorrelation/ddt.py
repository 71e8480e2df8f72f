"""Designed decorrelated tagger: remove the background's linear trend in ln(m²/pT)."""

from collections.abc import Iterator, Sequence

import numpy as np
from torch import Tensor

from disco_fever.decorrelation.posthoc import corrected
from disco_fever.errors import InputError
from disco_fever.stats.binning import Bounds, bin_edges
from disco_fever.training.job import Fit, Job
from disco_fever.training.model import Correction, Model, log_positive, matrix


def _scaling_variable(x: Tensor) -> Tensor:
    return 2 * log_positive(x[:, 0]) - log_positive(x[:, 1])


class Ddt(Correction):
    """Reads mass and pT in GeV, and subtracts ``slope * (ln(m²/pT) - origin)``."""

    def __init__(self, inputs: Sequence[str], slope: float, origin: float) -> None:
        super().__init__(inputs, slope=slope, origin=origin)
        self.slope = slope
        self.origin = origin

    def forward(self, score: Tensor, x: Tensor) -> Tensor:
        return score - self.slope * (_scaling_variable(x) - self.origin)


def fit(
    job: Job,
    *,
    mass: str | None = None,
    pt: str = "pt",
    bounds: Bounds = (1.5, 4.0),
    bins: int = 25,
) -> Iterator[Fit]:
    """Fit a line to the training background's mean score in bins of ln(m²/pT) within `bounds`."""
    inputs = [mass or job.protect[0], pt]

    def fit_line(plain: Model) -> Ddt:
        background = job.train[~job.train.signal]
        x = _scaling_variable(matrix(background.columns, inputs)).numpy()
        edges = bin_edges(x, bins, bounds)
        terms = 1, background.weight, x, plain.score(background.columns)
        sums = np.stack([np.histogram(x, edges, weights=background.weight * t)[0] for t in terms])
        total, squares, x_sum, score_sum = sums[:, sums[0] > 0]
        if len(total) < 2:
            raise InputError(
                f"DDT needs background in two bins of ln({inputs[0]}²/{pt}) from {edges[0]:g} to "
                f"{edges[-1]:g}, but it lies from {x.min():.3g} to {x.max():.3g}; "
                "give mass and pT in GeV, or other bounds"
            )
        slope, _ = np.polyfit(x_sum / total, score_sum / total, 1, w=total / np.sqrt(squares))
        return Ddt(inputs, float(slope), float(edges[0]))

    return corrected(job, inputs, fit_line)
