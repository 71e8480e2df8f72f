"""The paper's convolutional network on jet images."""

from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from disco_fever.columns import Columns
from disco_fever.taggers.sparse_front import sparse_front
from disco_fever.training.fit import fit_network
from disco_fever.training.job import Fit, Job
from disco_fever.training.network import Network, PaddedRows, Rows

SIDE = 40


class CNN(Network):
    """Two pairs of 4 x 4 convolutions, each followed by pooling, then three dense layers."""

    cpu_chunk = 128

    def __init__(self, inputs: Sequence[str]) -> None:
        super().__init__(inputs)
        self.front = nn.Sequential(*_convolutions(1, 64, 32))
        self.back = nn.Sequential(
            *_convolutions(32, 32, 32),
            nn.Flatten(),
            nn.Linear(2048, 32),
            nn.ReLU(),
            nn.Linear(32, 64),
            nn.ReLU(),
            nn.Linear(64, 64),
            nn.ReLU(),
            nn.Linear(64, 1),
        )
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def encode(self, columns: Columns, device: torch.device) -> Rows:
        sparse = PaddedRows(columns[self.inputs[0]], ["pixel", "pt"], device)

        def images(rows: Tensor) -> Tensor:
            pixel, pt = sparse(rows, sparse.longest).unbind(2)
            dense = pt.new_zeros(len(rows), SIDE * SIDE).scatter_add_(1, pixel.long(), pt)
            return dense.view(-1, SIDE, SIDE, 1).permute(0, 3, 1, 2)

        return images

    def logits(self, batch: Tensor) -> Tensor:
        front = sparse_front(batch, *self.front[:3:2]) if batch.is_cpu else self.front(batch)
        logits: Tensor = self.back(front)
        return logits.T


def _convolutions(inputs: int, middle: int, outputs: int) -> list[nn.Module]:
    # The last ReLU commutes with the pooling, and costs a quarter as much after it.
    return [
        nn.Conv2d(inputs, middle, 4, padding=1),
        nn.ReLU(inplace=True),
        nn.Conv2d(middle, outputs, 4, padding=1),
        nn.MaxPool2d(2),
        nn.ReLU(inplace=True),
    ]


def fit(job: Job, *, inputs: Sequence[str] = ("image",), **training: Any) -> Iterator[Fit]:
    return fit_network(job, lambda: CNN(inputs), **training)
