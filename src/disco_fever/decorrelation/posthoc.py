"""What the methods that correct a finished tagger's score have in common."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from disco_fever.errors import InputError
from disco_fever.stats.binning import finite_column
from disco_fever.training.job import Fit, Job
from disco_fever.training.model import Correction, Model


def corrected(
    job: Job, inputs: Sequence[str], fit_correction: Callable[[Model], Correction]
) -> Iterator[Fit]:
    """Fit the plain tagger, then a correction that reads the columns `inputs`."""
    for sample in job.train, job.val:
        for name in inputs:
            if name not in sample.columns:
                known = ", ".join(sample.columns)
                raise InputError(f"the correction needs a column {name!r}; there are: {known}")
            finite_column(f"column {name!r}", sample.columns[name], len(sample))
    ready = [Fit(strength, job.pretrained) for strength in job.strengths]
    for fit in ready if job.pretrained else job.fit_tagger():
        if fit.model is None:
            yield fit
        else:
            yield replace(fit, model=Model(fit.model.tagger, fit_correction(fit.model)))
