"""torch and CuPy in one process, where the first to load a CUDA library chooses its version for both."""

from . import check_torch

from . import check_cupy  # isort: skip


def together(gpu):
    # type: (int) -> None
    check_torch.matmul(gpu)
    check_cupy.raw_kernel(gpu)
    check_cupy.matmul(gpu)
    check_torch.convolution(gpu)
