"""The baseline for training: one model at a time, eager float32, and the dense loss."""

import copy
from collections.abc import Iterable

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from benchmarks.dense import dense_dcorr_sq
from disco_fever.training.job import Sample


def tensors(x: Tensor, sample: Sample) -> tuple[Tensor, ...]:
    """Inputs, label, mass and weight."""
    columns = (sample.signal, sample.columns["mass"], sample.weight)
    return x, *(torch.tensor(column, dtype=torch.float32) for column in columns)


def train(
    network: nn.Module,
    train_batches: Iterable[Iterable[Tensor]],
    val_batches: Iterable[Iterable[Tensor]],
    strength: float,
    epochs: int,
    learning_rate: float,
    device: str,
) -> nn.Module:
    """The network at its epoch of lowest validation loss."""
    network = network.to(device)
    optimiser = torch.optim.Adam(network.parameters(), learning_rate)

    def loss(batch: Iterable[Tensor]) -> Tensor:
        x, label, mass, weight = (tensor.to(device) for tensor in batch)
        logit, background = network(x)[:, 0], label == 0
        entropy = weight * binary_cross_entropy_with_logits(logit, label, reduction="none")
        total = sum(entropy[rows].sum() / weight[rows].sum() for rows in (background, ~background))
        score = logit[background].sigmoid()
        return total + strength * dense_dcorr_sq(mass[background], score, weight[background])

    lowest, best = float("inf"), network
    for _ in range(epochs):
        network.train()
        for batch in train_batches:
            optimiser.zero_grad()
            loss(batch).backward()
            optimiser.step()
        network.eval()
        with torch.no_grad():
            val_loss = sum(loss(batch).item() for batch in val_batches)
        if val_loss < lowest:
            lowest, best = val_loss, copy.deepcopy(network)
    return best
