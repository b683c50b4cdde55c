"""Where the networks run. Nothing here imports torch on a machine without a GPU driver."""

import ctypes
import os
import sys

from opgnode_models.weights import WeightsError


def may_use_gpu(device: str) -> bool:
    if device != "auto":
        return device != "cpu"
    try:
        ctypes.CDLL("libcuda.so.1")
    except OSError:
        return False
    return True


def checked_device(device: str) -> str:
    """`cpu`, `cuda` or `cuda:N`. Raises WeightsError for a GPU that was asked for and is not there."""
    if not may_use_gpu(device):
        return "cpu"
    import torch

    if device == "auto":
        return "cuda" if torch.cuda.is_available() else "cpu"
    if (torch.device(device).index or 0) >= torch.cuda.device_count():
        raise WeightsError(f"the weights cannot be loaded on {device}: torch sees no such GPU")
    return device


def cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
