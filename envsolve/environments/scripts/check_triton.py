"""Triton, which needs its own ptxas to know the GPU, and a C compiler with Python's headers."""

import triton
import triton.language as tl

from . import sums
from .check_torch import fetch, put
from .outcomes import compare

MYPY = False
if MYPY:
    from typing import Any  # noqa: F401


def _twice_plus_one(values):
    # type: (Any) -> None
    places = values + tl.arange(0, 128)
    tl.store(places, tl.load(places) * 2 + 1)


def kernel(gpu):
    # type: (int) -> str
    values = put(sums.VECTOR, gpu)
    triton.jit(_twice_plus_one)[(1,)](values)
    compare(fetch(values), sums.elementwise())
    return "Triton {}".format(triton.__version__)
