"""CuPy, which compiles most of its kernels with NVRTC when they are first used."""

import cupy

from . import sums
from .outcomes import compare

MYPY = False
if MYPY:
    from typing import Any  # noqa: F401

_SOURCE = """
extern "C" __global__ void twice_plus_one(float *values) {
    values[threadIdx.x] = values[threadIdx.x] * 2 + 1;
}
"""


def elementwise(gpu):
    # type: (int) -> str
    values = _put(sums.VECTOR, gpu)
    compare((values + values).get().tolist(), [value * 2 for value in sums.VECTOR])
    return "CuPy {}".format(cupy.__version__)


def raw_kernel(gpu):
    # type: (int) -> None
    values = _put(sums.VECTOR, gpu)
    if hasattr(cupy, "RawKernel"):
        kernel = cupy.RawKernel(_SOURCE, "twice_plus_one")
    else:
        kernel = cupy.cuda.compile_with_cache(_SOURCE).get_function("twice_plus_one")
    kernel((1,), (len(sums.VECTOR),), (values,))
    compare(values.get().tolist(), sums.elementwise())


def reduction(gpu):
    # type: (int) -> None
    """A whole array goes to the CUB kernels in the wheel, and one axis to a kernel compiled now."""
    compare(_put(sums.VECTOR, gpu).sum().get().tolist(), sum(sums.VECTOR))
    compare(
        _put(sums.LEFT, gpu).sum(axis=0).get().tolist(), [sum(row[j] for row in sums.LEFT) for j in range(sums.SIZE)]
    )


def matmul(gpu):
    # type: (int) -> None
    compare(_put(sums.LEFT, gpu).dot(_put(sums.RIGHT, gpu)).get().tolist(), sums.matmul())


def fft(gpu):
    # type: (int) -> None
    terms = cupy.fft.rfft(_put(sums.VECTOR, gpu)).get().tolist()
    compare([[term.real, term.imag] for term in terms], sums.spectrum())


def solver(gpu):
    # type: (int) -> None
    compare(cupy.linalg.cholesky(_put(sums.gram(), gpu)).get().tolist(), sums.TRIANGLE)


def _put(values, gpu):
    # type: (Any, int) -> Any
    cupy.cuda.Device(gpu).use()
    return cupy.array(values, dtype="float32")
