"""JAX, which carries on with the CPU when its CUDA plugin is missing or does not start."""

import jax
import numpy

from . import sums
from .outcomes import Failure, compare

MYPY = False
if MYPY:
    from typing import Any  # noqa: F401


def elementwise(gpu):
    # type: (int) -> str
    compare(_run(gpu, lambda x: x * 2 + 1, sums.VECTOR), sums.elementwise())
    return "JAX {}".format(jax.__version__)


def matmul(gpu):
    # type: (int) -> None
    compare(_run(gpu, lambda a, b: a.dot(b), sums.LEFT, sums.RIGHT), sums.matmul())


def convolution(gpu):
    # type: (int) -> None
    result = _run(gpu, lambda x, w: jax.lax.conv(x, w, (1, 1), "VALID"), [[sums.LEFT]], [[sums.FILTER]])
    compare(result, sums.convolution())


def _run(gpu, function, *inputs):
    # type: (int, Any, *Any) -> Any
    devices = jax.devices()
    if devices[0].platform == "cpu":
        raise Failure("JAX {} falls back to the CPU".format(jax.__version__), "cpu-build")
    arrays = [jax.device_put(numpy.array(values, dtype="float32"), devices[gpu]) for values in inputs]
    return numpy.asarray(jax.jit(function)(*arrays)).tolist()
