"""Numba's CUDA target. Most environments have Numba only for the CPU, as another package's dependency."""

import numba
import numpy
from numba import cuda

from . import sums, survey
from .outcomes import Failure, NotForGpus, compare

MYPY = False
if MYPY:
    from typing import Any  # noqa: F401


def _twice_plus_one(values):
    # type: (Any) -> None
    index = cuda.threadIdx.x
    values[index] = values[index] * 2 + 1


def kernel(gpu):
    # type: (int) -> str
    if numba.config.ENABLE_CUDASIM:
        raise Failure("NUMBA_ENABLE_CUDASIM makes Numba run its kernels on the CPU", "cpu-build")
    if not survey.locate("numba_cuda") and not cuda.cudadrv.nvvm.is_available():
        raise NotForGpus("Numba has neither numba-cuda nor a CUDA toolkit, so it serves the CPU only")
    with cuda.gpus[gpu]:
        values = cuda.to_device(numpy.array(sums.VECTOR, dtype="float32"))
        cuda.jit(_twice_plus_one)[1, len(sums.VECTOR)](values)
        compare(values.copy_to_host().tolist(), sums.elementwise())
    return "Numba {}".format(numba.__version__)
