"""Models judged on held-out rows, and the choice among them."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from disco_fever.columns import Array
from disco_fever.training.model import Model


@dataclass(frozen=True)
class Candidate:
    """A model with its `evaluate` figures and its `spectra`, each by protected column."""

    method: str
    strength: float | None
    model: Model
    figures: Mapping[str, Mapping[str, float]]
    spectra: Mapping[str, Mapping[str, Array]]

    @property
    def name(self) -> str:
        return self.method if self.strength is None else f"{self.method}-{self.strength:.12g}"

    @property
    def rejection(self) -> float:
        return next(iter(self.figures.values()))["r50"]

    @property
    def flatness(self) -> float:
        """The lowest 1/JSD over the protected columns. What passes the ceiling is luck."""
        return min(self._lowest("inv_jsd50"), self.ceiling)

    @property
    def ceiling(self) -> float:
        return self._lowest("inv_jsd50_ceiling")

    def rows(self) -> list[dict[str, Any]]:
        """One row of the results table for each protected column."""
        model = {"model": self.name, "decorrelation": self.method, "strength": self.strength or 0}
        return [{**model, "protected": name, **figures} for name, figures in self.figures.items()]

    def _lowest(self, key: str) -> float:
        return float(np.nan_to_num([figures[key] for figures in self.figures.values()]).min())

    def __str__(self) -> str:
        return f"{self.name} (rejection {self.rejection:.3g}, 1/JSD {self.flatness:,.0f})"


def choose(candidates: Sequence[Candidate], target: float | None) -> tuple[Candidate | None, str]:
    """The model to use, if any qualifies, and a sentence that says why."""
    ranked = sorted(candidates, key=lambda candidate: -candidate.rejection)
    flattest = max(ranked, key=lambda candidate: candidate.flatness)
    if target is None:
        if len(ranked) == 1:
            return flattest, "it is the only one asked for"
        chosen = next(c for c in ranked if c.flatness >= 0.75 * min(flattest.flatness, c.ceiling))
        return chosen, (
            "it rejects the most background among the models whose 1/JSD is within 25% of "
            "the best one or of their own ceiling"
        )
    for candidate in ranked:
        if candidate.flatness >= target:
            return candidate, f"it rejects the most background at a 1/JSD of {target:,g} or more"
        if 0 < candidate.ceiling < min(target, 2 * candidate.flatness):
            reason = too_small(target, candidate.ceiling)
            return None, f"{reason}; {candidate} is as flat as these rows can tell"
    if flattest.ceiling < target:
        return None, too_small(target, flattest.ceiling)
    return None, f"no model reaches a 1/JSD of {target:,g}; the flattest is {flattest}"


def too_small(target: float, ceiling: float) -> str:
    more = f"at least {math.ceil(2 * target / ceiling):,} times as much" if ceiling else "more"
    return (
        f"the sample is too small to show a 1/JSD of {target:,g}: a perfectly flat cut would "
        f"score about {ceiling:,.0f} on the held-out rows, so {more} background is needed"
    )
