"""Adversarial training: a second network tries to predict the protected variable from the score."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import softplus

from disco_fever.columns import Columns
from disco_fever.errors import InputError
from disco_fever.training import stack
from disco_fever.training.job import Fit, Job, Sample
from disco_fever.training.loop import Phase
from disco_fever.training.model import matrix
from disco_fever.training.network import Penalty

# The schedules of the paper's DNN.
_CLASSIFIER = {"epochs": 200, "learning_rate": 0.01, "decay": 0.98}
_ADVERSARY = {"epochs": 20, "learning_rate": 0.05, "decay": 0.98}
_JOINT = {
    "epochs": 200,
    "learning_rate": 3e-6,
    "decay": 0.97,
    "adversary_learning_rate": 1e-4,
    "adversary_decay": 0.97,
}
# Without a least width, a Gaussian on one repeated value has unbounded likelihood.
_LEAST_WIDTH = 1e-3


class Adversary(Penalty):
    """A mixture of Gaussians, each normalised on the protected variables' range.

    Its inputs are the score and the logarithm of each `condition` column. The value of the
    penalty is its weighted mean negative log-likelihood.
    """

    def __init__(
        self, train: Sample, protect: Sequence[str], condition: Sequence[str], components: int
    ) -> None:
        super().__init__()
        self.protect, self.condition, self.components = protect, condition, components
        self.hidden = stack.Linear(1 + len(condition), 64)
        self.output = stack.Linear(64, components * (1 + 2 * len(protect)))
        self.low, self.high = self._raw(train.columns)[~train.signal].aminmax(dim=0)

    def _raw(self, columns: Columns) -> Tensor:
        x = matrix(columns, [*self.protect, *self.condition])
        for name in self.condition:
            if columns[name].min() <= 0:
                raise InputError(f"the adversary takes the logarithm of {name}, which reaches 0")
        x[:, len(self.protect) :].log_()
        return x

    def encode(self, columns: Columns) -> Tensor:
        span = (self.high - self.low).where(self.high > self.low, 1)
        return self._raw(columns).sub_(self.low).div_(span).clamp_(0, 1).float()

    def forward(
        self, score: Tensor, features: Tensor, weight: Tensor, strength: Tensor
    ) -> tuple[Tensor, Tensor]:
        # Gradient reversal: the same value, but the classifier gets -strength times the gradient.
        score = score.detach() - strength[:, None] * (score - score.detach())
        target, condition = features.T.split([len(self.protect), len(self.condition)])
        inputs = torch.cat([score[:, None], condition.expand(len(score), -1, -1)], 1)
        value = -(self.log_density(inputs, target) * weight).mean(1)
        return value, value

    def log_density(self, inputs: Tensor, target: Tensor) -> Tensor:
        """For inputs (copies, inputs, rows) and targets (variables, rows) within 0 to 1."""
        raw = self.output(self.hidden(inputs).relu_()).unflatten(1, (self.components, -1))
        fraction, mean, width = raw.split([1, len(target), len(target)], 2)
        mean, scale = mean.sigmoid(), math.sqrt(0.5) / (softplus(width) + _LEAST_WIDTH)
        area = torch.erf((1 - mean) * scale) + torch.erf(mean * scale)
        log_gaussian = (scale / area).log() - ((target - mean) * scale).square()
        terms: Tensor = fraction[:, :, 0].log_softmax(1) + log_gaussian.sum(2)
        return terms.logsumexp(1) + len(target) * math.log(2 / math.sqrt(math.pi))


def fit(
    job: Job,
    *,
    condition: Sequence[str] = (),
    components: int = 20,
    batch_size: int = 8192,
    classifier: Mapping[str, Any] = _CLASSIFIER,
    adversary: Mapping[str, Any] = _ADVERSARY,
    joint: Mapping[str, Any] = _JOINT,
) -> Iterator[Fit]:
    """Train the classifier alone, then the adversary alone, then both; keep the last epoch.

    A pretrained classifier skips the first phase.
    """
    adversary, joint = {**_ADVERSARY, **adversary}, {**_JOINT, **joint}
    warm_up = [
        Phase(batch_size=batch_size, penalised=False, **{**_CLASSIFIER, **classifier}),
        Phase(
            adversary["epochs"],
            batch_size,
            learning_rate=0,
            penalty_learning_rate=adversary["learning_rate"],
            penalty_decay=adversary["decay"],
        ),
    ]
    return job.fit_tagger(
        make_penalty=lambda: Adversary(job.train, job.protect, condition, components),
        warm_up=warm_up[1:] if job.pretrained else warm_up,
        batch_size=batch_size,
        keep_last=True,
        **{key.replace("adversary_", "penalty_"): value for key, value in joint.items()},
    )
