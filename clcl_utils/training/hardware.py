"""Selection of the device and the precision, and memory management."""

import ctypes
import platform
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch

from .distributed import get_distributed_state

_DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}
# Parameters of glibc's mallopt
_M_TRIM_THRESHOLD = -1
_M_MMAP_THRESHOLD = -3
_M_MMAP_MAX = -4


def get_device() -> torch.device:
    """Return the device of this process."""
    return get_distributed_state().device


def get_random_generators() -> list[Any]:
    """Return the torch modules whose `get_rng_state` determines dropout."""
    if get_device().type == "cpu":
        return [torch]
    return [torch, torch.get_device_module(get_device())]


def get_dtype(precision: str, device: torch.device) -> torch.dtype:
    """Return the dtype of `precision`. "auto" avoids emulated half precision, which is far slower than float32."""
    if precision != "auto":
        return _DTYPES[precision]
    if device.type == "cuda":  # `is_bf16_supported` is also true on a T4, which emulates it.
        return torch.bfloat16 if torch.cuda.get_device_capability(device)[0] >= 8 else torch.float16
    has_native_bf16 = device.type == "cpu" and torch.cpu.get_capabilities().get("avx512_bf16", False)
    return torch.bfloat16 if has_native_bf16 else torch.float32


def autocast(precision: str) -> torch.autocast:
    """Return the autocast context of `precision`. Unlike Accelerate's, it is not fixed for the whole process."""
    device = get_device()
    dtype = get_dtype(precision, device)
    is_half = dtype != torch.float32
    return torch.autocast(device.type, dtype if is_half else None, enabled=is_half)


@contextmanager
def wrap_out_of_memory_error(advice: str) -> Iterator[None]:
    """Re-raise an out-of-memory error of the device as `torch.OutOfMemoryError` with `advice`."""
    try:
        yield
    except RuntimeError as error:  # MPS raises a plain RuntimeError.
        if "out of memory" not in str(error):
            raise
        raise torch.OutOfMemoryError(f"The GPU is out of memory. {advice}") from error


@contextmanager
def disable_malloc_trim() -> Iterator[None]:
    """Make glibc keep freed blocks for the next step. Mapping them again takes a fifth of a step on a CPU."""
    if platform.libc_ver()[0] != "glibc":
        yield
        return
    libc = ctypes.CDLL(None)
    libc.mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)
    libc.mallopt(_M_MMAP_MAX, 0)
    try:
        yield
    finally:
        libc.mallopt(_M_TRIM_THRESHOLD, 64 * 1024**2)  # These two are the upper limits of glibc's dynamic thresholds.
        libc.mallopt(_M_MMAP_THRESHOLD, 32 * 1024**2)
        libc.mallopt(_M_MMAP_MAX, 65536)
        libc.malloc_trim(0)


def describe_hardware(precision: str = "auto") -> str:
    """Return the device, the number of processes and the dtype, as they are recorded with a result."""
    device = get_device()
    if device.type == "cuda":
        name = torch.cuda.get_device_name(device)
    else:
        cpu_info = Path("/proc/cpuinfo")
        match = re.search(r"model name\s*: (.*)", cpu_info.read_text()) if cpu_info.exists() else None
        name = f"{match[1] if match else platform.machine()} ({device.type}), {torch.get_num_threads()} threads"
    process_count = get_distributed_state().num_processes
    if process_count > 1:
        name = f"{process_count} × {name}"
    return f"{name}, {str(get_dtype(precision, device)).removeprefix('torch.')}"
