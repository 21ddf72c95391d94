"""PyTorch, in calls that releases from 0.3 on understand."""

import math

import torch

from . import sums
from .outcomes import Failure, compare

MYPY = False
if MYPY:
    from typing import Any  # noqa: F401


def elementwise(gpu):
    # type: (int) -> str
    compare(fetch(put(sums.VECTOR, gpu) * 2 + 1), sums.elementwise())
    return "torch {}, CUDA {}".format(torch.__version__, torch.version.cuda)


def matmul(gpu):
    # type: (int) -> None
    compare(fetch(put(sums.LEFT, gpu).mm(put(sums.RIGHT, gpu))), sums.matmul())


def convolution(gpu):
    # type: (int) -> str
    image, weights = put([[sums.LEFT]], gpu), put([[sums.FILTER]], gpu)
    if not torch.backends.cudnn.is_acceptable(image.data):
        raise Failure("torch cannot use cuDNN", "cudnn-mismatch")
    compare(fetch(torch.nn.functional.conv2d(image, weights)), sums.convolution())
    return "cuDNN {}".format(torch.backends.cudnn.version())


def numpy_exchange(gpu):
    # type: (int) -> str
    """A torch built for NumPy 1 imports beside NumPy 2, and fails only here."""
    import numpy

    compare(put(sums.VECTOR, gpu).data.cpu().numpy().tolist(), sums.VECTOR)
    return "NumPy {}".format(numpy.__version__)


def fft(gpu):
    # type: (int) -> None
    signal = put(sums.VECTOR, gpu)
    parts = torch.rfft(signal, 1) if hasattr(torch, "rfft") else torch.view_as_real(torch.fft.rfft(signal))
    compare(fetch(parts), sums.spectrum())


def solver(gpu):
    # type: (int) -> None
    matrix = put(sums.gram(), gpu)
    if hasattr(getattr(torch, "linalg", None), "cholesky"):
        factor = torch.linalg.cholesky(matrix)
    else:
        factor = matrix.cholesky() if hasattr(matrix, "cholesky") else matrix.potrf(False)
    compare(fetch(factor), sums.TRIANGLE)


def compiled_ops(gpu):
    # type: (int) -> None
    """Newer releases compile `lgamma` and `prod` with NVRTC when first used; older ones, fused TorchScript."""
    values = put([1.0, 2.0, 3.0, 4.0], gpu)
    compare(fetch(values.lgamma()), [math.lgamma(value) for value in (1, 2, 3, 4)])
    compare(fetch(values.prod()), 24)
    if torch.__version__.startswith("1."):
        vector = put(sums.VECTOR, gpu)
        fused = torch.jit.trace(lambda x: x * 2 + 1, vector)
        for _ in range(3):  # The fuser watches two runs first.
            compare(fetch(fused(vector)), sums.elementwise())


def put(values, gpu):
    # type: (Any, int) -> Any
    if not torch.version.cuda:
        raise Failure("torch {} is built without CUDA".format(torch.__version__), "cpu-build")
    torch.cuda.set_device(gpu)
    return torch.autograd.Variable(torch.FloatTensor(values).cuda(gpu))


def fetch(tensor):
    # type: (Any) -> Any
    if not tensor.is_cuda:
        raise Failure("torch computed on the CPU", "cpu-build")
    return tensor.data.cpu().tolist()
