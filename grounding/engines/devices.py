"""What GPUs there are, asked of NVIDIA's driver itself, so that no framework need be loaded."""

import ctypes
import os
import sys
from functools import cache
from importlib.util import find_spec


@cache
def cuda_problem() -> str | None:
    """Why no CUDA device can be used; None if one can."""
    try:
        driver = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return "no NVIDIA driver is installed"
    if os.environ.get("CUDA_VISIBLE_DEVICES") == "":
        return "any GPU is hidden, by use_gpus: false or an empty CUDA_VISIBLE_DEVICES"
    count = ctypes.c_int(0)
    status = driver.cuInit(0) or driver.cuDeviceGetCount(ctypes.byref(count))
    if status or not count.value:
        return f"the NVIDIA driver sees no usable GPU (CUDA status {status})"
    return None


def gpu_readings() -> list[tuple[str, float, int]]:
    """Each GPU of this machine: its index, its load from 0 to 1, and the bytes in use."""
    if cuda_problem() or not find_spec("pynvml"):
        return []
    import pynvml

    try:
        pynvml.nvmlInit()
        cards = [pynvml.nvmlDeviceGetHandleByIndex(i) for i in range(pynvml.nvmlDeviceGetCount())]
        return [
            (
                str(i),
                pynvml.nvmlDeviceGetUtilizationRates(card).gpu / 100,
                pynvml.nvmlDeviceGetMemoryInfo(card).used,
            )
            for i, card in enumerate(cards)
        ]
    except pynvml.NVMLError:  # MIG slices, for one, report no load
        return []
