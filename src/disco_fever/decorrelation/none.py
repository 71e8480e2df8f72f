"""No decorrelation: the plain tagger."""

from collections.abc import Iterator

from disco_fever.training.job import Fit, Job


def fit(job: Job) -> Iterator[Fit]:
    return job.fit_tagger()
