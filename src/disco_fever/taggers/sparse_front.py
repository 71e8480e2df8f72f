"""The CNN's first two convolutions and their pooling, for nearly empty images on the CPU.

The second convolution is linear, so its output is its response to an empty image plus its
response to whatever the lit pixels change in the first. They change about a sixth of the first
convolution's outputs, the *sites*, and only those are multiplied out.
"""

from typing import Any

import numpy as np
import torch
from numba import njit
from torch import Tensor, nn

from disco_fever.columns import Array

_KERNEL = 4
# A 4 x 4 kernel with padding 1 spreads a site over outputs from 2 before it to 1 after it.
_MARGIN = 2
# The matrix library compiles a kernel for each shape, so the number of sites is rounded up.
_GRANULE = 512

_compile = njit(cache=True, nogil=True, error_model="numpy")


def sparse_front(images: Tensor, first: nn.Conv2d, second: nn.Conv2d) -> Tensor:
    """``relu(max_pool2d(second(relu(first(images))), 2))`` for images of one channel."""
    assert first.bias is not None
    side = images.shape[-1] - 1
    starts, sites, patches = _find_sites(np.pad(images[:, 0].numpy(), ((0, 0), (1, 1), (1, 1))))
    idle = first.bias.relu()
    lit = nn.functional.linear(torch.from_numpy(patches), first.weight.flatten(1), first.bias)
    change = lit.relu_() - idle.to(lit.dtype)
    responses = _times(change, second.weight.flip(2, 3).permute(1, 2, 3, 0).flatten(1))
    empty = second(idle.expand(1, side, side, -1).permute(0, 3, 1, 2))[0].permute(1, 2, 0)
    pooled: Tensor = _AddAndPool.apply(responses, empty, starts, sites)
    return pooled.permute(0, 3, 1, 2)


def _times(rows: Tensor, matrix: Tensor) -> Tensor:
    """``rows @ matrix``. In float32, torch's convolution is much the faster on AMD processors."""
    if rows.dtype != torch.float32:
        return rows @ matrix
    # With fewer than 16 images, torch would go back to the matrix product.
    images = rows.view(16, -1, 1, rows.shape[1]).permute(0, 3, 1, 2)
    product = nn.functional.conv2d(images, matrix.T[:, :, None, None])
    return product.permute(0, 2, 3, 1).reshape(len(rows), -1)


class _AddAndPool(torch.autograd.Function):
    """Adds each site's responses to the empty image's, then applies the pooling and the ReLU."""

    @staticmethod
    def forward(ctx: Any, responses: Tensor, empty: Tensor, starts: Array, sites: Array) -> Tensor:
        background = nn.functional.pad(empty.float(), (0, 0, *[_MARGIN] * 4))
        half, channels = len(empty) // 2, empty.shape[2]
        pooled = responses.new_empty(len(starts) - 1, half, half, channels)
        winners = np.empty(pooled.shape, np.uint8)
        _forward(_bits(responses), background.numpy(), starts, sites, _bits(pooled), winners)
        ctx.layout = (starts, sites, winners, responses.shape, background.shape)
        return pooled

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor, Tensor, None, None]:
        starts, sites, winners, responses_shape, background_shape = ctx.layout
        responses, background = upstream.new_empty(responses_shape), torch.zeros(background_shape)
        responses[starts[-1] :] = 0
        _backward(_bits(responses), background.numpy(), starts, sites, _bits(upstream), winners)
        return responses, background[_MARGIN:-_MARGIN, _MARGIN:-_MARGIN], None, None


def _bits(tensor: Tensor) -> Array:
    """float32 or bfloat16 as unsigned integers, because Numba knows no bfloat16."""
    unsigned = torch.uint16 if tensor.dtype == torch.bfloat16 else torch.uint32
    return tensor.detach().contiguous().view(unsigned).numpy()


@_compile
def _to_float(bits: Any, shift: int) -> Any:
    return np.uint32(np.uint32(bits) << np.uint32(shift)).view(np.float32)


@_compile
def _to_bits(value: Any, shift: int) -> Any:
    half_unit = np.uint32((1 << shift) >> 1)
    return np.uint32(np.float32(value).view(np.uint32) + half_unit) >> np.uint32(shift)


@_compile
def _find_sites(padded: Array) -> tuple[Array, Array, Array]:
    """Where each image's sites start, their rows and columns, and the pixels that they see."""
    side = padded.shape[1] - _KERNEL + 1
    active = np.zeros((len(padded), side, side), np.bool_)
    for image, row, column in np.argwhere(padded):
        rows = slice(max(0, row - _KERNEL + 1), row + 1)
        active[image, rows, max(0, column - _KERNEL + 1) : column + 1] = True
    images, rows_of, columns_of = np.nonzero(active)
    patches = np.zeros((len(images) // _GRANULE * _GRANULE + _GRANULE, _KERNEL**2), np.float32)
    for site in range(len(images)):
        for tap in range(_KERNEL**2):
            row, column = rows_of[site] + tap // _KERNEL, columns_of[site] + tap % _KERNEL
            patches[site, tap] = padded[images[site], row, column]
    starts = np.searchsorted(images, np.arange(len(padded) + 1))
    return starts, np.stack((rows_of, columns_of), 1), patches


@_compile
def _forward(
    responses: Array, background: Array, starts: Array, sites: Array, pooled: Array, winners: Array
) -> None:
    shift = 32 - 8 * responses.itemsize
    _, half, _, channels = pooled.shape
    run = _KERNEL * channels
    plane = np.empty_like(background)
    flat, flat_background = plane.reshape(-1), background.reshape(-1)
    for image in range(len(pooled)):
        for i in range(len(flat)):
            flat[i] = flat_background[i]
        for site in range(starts[image], starts[image + 1]):
            for k in range(_KERNEL):
                target = flat[((sites[site, 0] + k) * len(plane) + sites[site, 1]) * channels :]
                source = responses[site, k * run :]
                for i in range(run):
                    target[i] += _to_float(source[i], shift)
        for row in range(half):
            for column in range(half):
                r, c = 2 * row + _MARGIN, 2 * column + _MARGIN
                for i in range(channels):
                    # The ReLU's zero is a fifth candidate.
                    best, winner = np.float32(0), np.uint8(4)
                    for k in range(4):
                        value = plane[r + k // 2, c + k % 2, i]
                        better = not value <= best
                        best, winner = (value, np.uint8(k)) if better else (best, winner)
                    pooled[image, row, column, i] = _to_bits(best, shift)
                    winners[image, row, column, i] = winner


@_compile
def _backward(
    responses: Array, background: Array, starts: Array, sites: Array, pooled: Array, winners: Array
) -> None:
    """As `_forward`, with gradients flowing from `pooled` into `responses` and `background`."""
    shift = 32 - 8 * responses.itemsize
    _, half, _, channels = pooled.shape
    run = _KERNEL * channels
    plane = np.zeros(background.shape, pooled.dtype)
    flat, flat_background = plane.reshape(-1), background.reshape(-1)
    for image in range(len(pooled)):
        for row in range(half):
            for column in range(half):
                gradient, winner = pooled[image, row, column], winners[image, row, column]
                for k in range(4):
                    target = plane[2 * row + _MARGIN + k // 2, 2 * column + _MARGIN + k % 2]
                    for i in range(channels):
                        target[i] = gradient[i] * (winner[i] == k)
        for i in range(len(flat)):
            flat_background[i] += _to_float(flat[i], shift)
        for site in range(starts[image], starts[image + 1]):
            for k in range(_KERNEL):
                source = flat[((sites[site, 0] + k) * len(plane) + sites[site, 1]) * channels :]
                target = responses[site, k * run :]
                for i in range(run):
                    target[i] = source[i]
