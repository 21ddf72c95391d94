"""The CUDA driver API through ctypes: which GPUs there are, a PTX kernel, and loading a fat binary."""

import ctypes
import os
import sys

from . import sums
from .outcomes import Failure, compare

MYPY = False
if MYPY:
    from typing import Any  # noqa: F401

_NAME = "nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1"
_NO_DEVICE, _INVALID_DEVICE = 100, 101
_NOT_INITIALIZED, _INVALID_CONTEXT = 3, 201
_COMPUTE_MODE, _MAJOR, _MINOR = 20, 75, 76

# Old enough for any driver since CUDA 5.5 to compile, for any GPU since Kepler.
PTX = b"""
.version 3.2
.target sm_30
.address_size 64
.visible .entry twice_plus_one(.param .u64 values)
{
    .reg .u32 %index;
    .reg .u64 %address, %offset;
    .reg .f32 %value;
    ld.param.u64 %address, [values];
    cvta.to.global.u64 %address, %address;
    mov.u32 %index, %tid.x;
    mul.wide.u32 %offset, %index, 4;
    add.u64 %address, %address, %offset;
    ld.global.f32 %value, [%address];
    fma.rn.f32 %value, %value, 0f40000000, 0f3F800000;
    st.global.f32 [%address], %value;
    ret;
}
"""


def census():
    # type: () -> dict[str, Any]
    """The visible GPUs, or in `absent` why there are none. A driver that is there but does not start is a failure."""
    try:
        status = ctypes.CDLL(_NAME).cuInit(0)
    except OSError:
        return {"gpus": [], "absent": "no NVIDIA driver ({} cannot be loaded)".format(_NAME)}
    unmatched = status == _INVALID_DEVICE and "CUDA_VISIBLE_DEVICES" in os.environ
    if status and status != _NO_DEVICE and not unmatched:
        raise Failure(_describe("cuInit", status))
    gpus = [] if status else [_gpu(index) for index in range(_integer("cuDeviceGetCount"))]
    return {"gpus": gpus, "absent": "" if gpus else "the NVIDIA driver finds no GPU"}


def kernel(gpu):
    # type: (int) -> str
    _enter(gpu)
    module, function, memory = ctypes.c_void_p(), ctypes.c_void_p(), ctypes.c_uint64()
    values = (ctypes.c_float * len(sums.VECTOR))(*sums.VECTOR)
    size = ctypes.c_size_t(ctypes.sizeof(values))
    parameters = (ctypes.c_void_p * 1)(ctypes.addressof(memory))
    _call("cuModuleLoadData", ctypes.byref(module), PTX)
    _call("cuModuleGetFunction", ctypes.byref(function), module, b"twice_plus_one")
    _call("cuMemAlloc_v2", ctypes.byref(memory), size)
    _call("cuMemcpyHtoD_v2", memory, values, size)
    _call("cuLaunchKernel", function, 1, 1, 1, len(values), 1, 1, 0, None, parameters, None)
    _call("cuMemcpyDtoH_v2", values, memory, size)
    compare(list(values), sums.elementwise())
    version = _integer("cuDriverGetVersion")
    return "driver for CUDA {}.{}".format(version // 1000, version % 1000 // 10)


def load(gpu, path):
    # type: (int, str) -> tuple[int, str]
    """The driver's status, and its name, on being handed the fat binary in a file."""
    _enter(gpu)
    module = ctypes.c_void_p()
    with open(path, "rb") as file:
        status = ctypes.CDLL(_NAME).cuModuleLoadData(ctypes.byref(module), file.read())
    if not status:
        _call("cuModuleUnload", module)
    return status, _error_text("cuGetErrorName", status)


def context_is_ruined():
    # type: () -> bool
    """After some errors, such as a bad address, every later call in the process fails too."""
    try:
        return ctypes.CDLL(_NAME).cuCtxSynchronize() not in (0, _NOT_INITIALIZED, _INVALID_CONTEXT)
    except OSError:
        return False


def capability(gpu):
    # type: (int) -> int
    _call("cuInit", 0)
    device = _integer("cuDeviceGet", gpu)
    return _integer("cuDeviceGetAttribute", _MAJOR, device) * 10 + _integer("cuDeviceGetAttribute", _MINOR, device)


def _gpu(index):
    # type: (int) -> dict[str, Any]
    device, name = _integer("cuDeviceGet", index), ctypes.create_string_buffer(256)
    _call("cuDeviceGetName", name, len(name), device)
    return {
        "index": index,
        "name": name.value.decode("utf-8", "replace"),
        "sm": capability(index),
        "exclusive": _integer("cuDeviceGetAttribute", _COMPUTE_MODE, device) != 0,
    }


def _enter(gpu):
    # type: (int) -> None
    context = ctypes.c_void_p()
    _call("cuInit", 0)
    _call("cuDevicePrimaryCtxRetain", ctypes.byref(context), _integer("cuDeviceGet", gpu))
    _call("cuCtxSetCurrent", context)


def _integer(function, *arguments):
    # type: (str, *Any) -> int
    result = ctypes.c_int()
    _call(function, ctypes.byref(result), *arguments)
    return result.value


def _call(function, *arguments):
    # type: (str, *Any) -> None
    status = getattr(ctypes.CDLL(_NAME), function)(*arguments)
    if status:
        raise Failure(_describe(function, status))


def _describe(function, status):
    # type: (str, int) -> str
    name, meaning = _error_text("cuGetErrorName", status), _error_text("cuGetErrorString", status)
    return "{} failed with error {}, {}: {}".format(function, status, name, meaning).rstrip(",: ")


def _error_text(function, status):
    # type: (str, int) -> str
    text = ctypes.c_char_p()
    getattr(ctypes.CDLL(_NAME), function)(status, ctypes.byref(text))
    return (text.value or b"").decode("ascii", "replace")
