"""Planing: train on weights that make both classes flat in the protected variable."""

from collections.abc import Iterator
from dataclasses import replace

from disco_fever.errors import InputError
from disco_fever.stats.reweight import flat_weights
from disco_fever.training.job import Fit, Job, Sample


def fit(job: Job, *, bins: int = 50, bounds: tuple[float, float] | None = None) -> Iterator[Fit]:
    if len(job.protect) != 1:
        raise InputError(f"planing takes one protected variable, not {len(job.protect)}")
    name = job.protect[0]
    values = job.train.columns[name]
    bounds = bounds or (float(values.min()), float(values.max()))

    def planed(sample: Sample) -> Sample:
        weight = flat_weights(
            sample.columns[name], sample.signal, sample.weight, bins=bins, bounds=bounds
        )
        return replace(sample, weight=weight)

    return replace(job, train=planed(job.train), val=planed(job.val)).fit_tagger()
