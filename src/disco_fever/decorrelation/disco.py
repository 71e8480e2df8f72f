"""DisCo: add the background's squared distance correlation to the loss."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from torch import Tensor

from disco_fever.columns import Columns
from disco_fever.stats.dcor.function import dcorr_sq
from disco_fever.training.job import Fit, Job, Sample
from disco_fever.training.loop import Phase
from disco_fever.training.model import matrix
from disco_fever.training.network import Penalty


class DisCo(Penalty):
    """Several protected variables form one vector, each in units of its standard deviation."""

    def __init__(self, train: Sample, protect: Sequence[str], unbiased: bool) -> None:
        super().__init__()
        self.protect, self.unbiased = protect, unbiased
        background = [train.columns[name][~train.signal] for name in protect]
        self.mean = [float(np.mean(values, dtype=np.float64)) for values in background]
        self.width = [float(np.std(values, dtype=np.float64)) or 1.0 for values in background]

    def encode(self, columns: Columns) -> Tensor:
        x = matrix(columns, self.protect)
        return x.sub_(x.new_tensor(self.mean)).div_(x.new_tensor(self.width)).float()

    def forward(
        self, score: Tensor, features: Tensor, weight: Tensor, strength: Tensor
    ) -> tuple[Tensor, Tensor]:
        value = dcorr_sq(features, score[:, :, None], weight, self.unbiased)
        return strength * value, value


def fit(
    job: Job, *, unbiased: bool = False, warm_up: int = 0, val_weighted: bool = True
) -> Iterator[Fit]:
    """`warm_up` adds so many first epochs without the penalty. The paper has none.

    In a short training at a high rate, a strong penalty on an untrained network settles on a
    score that is flat because it has learnt nothing. Without `val_weighted`, the validation
    loss, which chooses the epoch, leaves out the rows' weights.
    """
    if not val_weighted:
        job = replace(job, val=job.val.unweighted())
    steps = {key: job.tagger[key] for key in ("batch_size", "learning_rate") if key in job.tagger}
    return job.fit_tagger(
        make_penalty=lambda: DisCo(job.train, job.protect, unbiased),
        warm_up=[Phase(warm_up, penalised=False, **steps)] if warm_up else [],
    )
