"""Replay a function's CUDA kernels without the cost of launching them one by one."""

from collections.abc import Callable
from typing import Generic, TypeVar

import torch
from torch import Tensor

Result = TypeVar("Result")
_EAGER_CALLS = 2


class Replayed(Generic[Result]):
    """A function of fixed-shape tensors that never waits for the host, as a CUDA graph.

    The first calls run as they are, so that libraries can set themselves up. Later ones return
    the same tensors each time, overwritten. On the CPU the function is simply called.
    """

    def __init__(self, function: Callable[..., Result]) -> None:
        self._function = function
        self._calls = 0

    def __call__(self, *inputs: Tensor) -> Result:
        self._calls += 1
        if not inputs[0].is_cuda or self._calls <= _EAGER_CALLS:
            return self._function(*inputs)
        if self._calls == _EAGER_CALLS + 1:
            with torch.inference_mode(False):
                self._inputs = [tensor.detach().clone() for tensor in inputs]
            self._graph = torch.cuda.CUDAGraph()
            stream = torch.cuda.Stream(inputs[0].device)
            with torch.cuda.graph(self._graph, stream=stream, capture_error_mode="thread_local"):
                self._result = self._function(*self._inputs)
        for static, tensor in zip(self._inputs, inputs, strict=True):
            static.copy_(tensor)
        self._graph.replay()
        return self._result
