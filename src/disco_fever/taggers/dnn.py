"""The paper's dense network on high-level variables."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn

from disco_fever.columns import Columns, blocks
from disco_fever.training import stack
from disco_fever.training.fit import fit_network
from disco_fever.training.job import Fit, Job
from disco_fever.training.model import Tagger, matrix
from disco_fever.training.network import Network, Rows
from disco_fever.training.scaling import Scaling


class DNN(Network):
    """Scaled inputs, then ReLU layers, with batch normalisation after the first."""

    stackable = True
    cpu_chunk = gpu_chunk = 1 << 20  # Batch normalisation needs the whole batch.

    def __init__(
        self,
        inputs: Sequence[str],
        hidden: Sequence[int],
        centre: Sequence[float],
        width: Sequence[float],
    ) -> None:
        super().__init__(inputs, hidden=list(hidden), centre=centre, width=width)
        self.scaling = Scaling(centre, width)
        self.layers = nn.Sequential()
        for before, after in pairwise([len(inputs), *hidden]):
            self.layers.extend([stack.Linear(before, after), nn.ReLU(inplace=True)])
        self.layers.insert(2, stack.BatchNorm(hidden[0]))
        self.layers.append(last := stack.Linear(hidden[-1], 1))
        # As the paper's authors start: no biases, and two He-normal outputs, here their difference.
        # With torch's default the first scores are nearly equal, and DisCo's gradient is huge.
        for layer in self.layers:
            if isinstance(layer, stack.Linear):
                nn.init.zeros_(layer.bias)
        nn.init.normal_(last.weight, std=2 / hidden[-1] ** 0.5)

    def encode(self, columns: Columns, device: torch.device) -> Rows:
        x = torch.empty(len(columns[self.inputs[0]]), len(self.inputs), device=device)
        for rows, chunk in blocks(columns, self.inputs):
            x[rows] = self.scaling(matrix(chunk, self.inputs))
        return lambda rows: x.index_select(0, rows)

    def logits(self, batch: Tensor) -> Tensor:
        logits: Tensor = self.layers(batch.T[None])
        return logits[:, 0]

    def forward(self, x: Tensor) -> Tensor:
        return self.logits(self.scaling(x))[0].double().sigmoid()

    predict = Tagger.predict


def fit(
    job: Job, *, inputs: Sequence[str], hidden: Sequence[int] = (64, 64, 64), **training: Any
) -> Iterator[Fit]:
    scaling = Scaling.fit(job.train.columns, inputs)
    return fit_network(job, lambda: DNN(inputs, hidden, scaling.centre, scaling.width), **training)
