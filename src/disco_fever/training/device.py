"""Where networks run, and in what precision."""

from functools import cache

import torch
from llvmlite.binding import get_host_cpu_features

from disco_fever.errors import InputError


def pick_device(name: str | None = None) -> torch.device:
    """The named device or, by default, the GPU if there is one."""
    device = torch.device(name or ("cuda" if torch.cuda.is_available() else "cpu"))
    if device.type == "cuda" and not torch.cuda.is_available():
        raise InputError(f"a GPU was asked for, but torch {torch.__version__} finds none")
    return device


@cache
def has_bfloat16(device: torch.device) -> bool:
    """Whether the hardware multiplies in bfloat16. Emulating it is slower than float32."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return bool(get_host_cpu_features().get("avx512bf16", False))


def mixed_precision(device: torch.device) -> torch.autocast:
    """The context in which networks are trained."""
    # A CUDA graph must not keep casts of the weights from before its capture.
    return torch.autocast(device.type, torch.bfloat16, has_bfloat16(device), cache_enabled=False)
