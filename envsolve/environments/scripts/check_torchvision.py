"""torchvision's own CUDA kernels."""

import glob
import os

import torch

from . import survey
from .check_torch import fetch, put
from .outcomes import NotForGpus, compare

MYPY = False
if MYPY:
    from typing import Any  # noqa: F401

_BOXES = [[0.0, 0.0, 10.0, 10.0], [1.0, 1.0, 10.0, 10.0], [20.0, 20.0, 30.0, 30.0]]
_SCORES = [0.8, 0.9, 0.7]
_KEPT = [1, 2]


def nms(gpu):
    # type: (int) -> str | None
    """Beside torch 2, importing torchvision imports torch's compiler, which takes as long as torch itself.

    So its library is tried alone. At any doubt the real import follows, to fail as it would for the user.
    """
    try:
        if hasattr(torch, "compile") and _load_library():
            _suppress(torch.ops.torchvision.nms, gpu)
            return None
    except Exception:
        pass
    return package(gpu)


def package(gpu):
    # type: (int) -> str
    import torchvision

    if not hasattr(torchvision, "ops"):
        raise NotForGpus("torchvision before 0.3 has no kernels of its own")
    _suppress(torchvision.ops.nms, gpu)
    return "torchvision {}".format(torchvision.__version__)


def _load_library():
    # type: () -> bool
    """Whether it loads, and was built with the same CUDA as torch."""
    for path in glob.glob(os.path.join(survey.locate("torchvision") or "", "_C*.so")):
        torch.ops.load_library(path)
    built = torch.ops.torchvision._cuda_version()
    return bool("{}.{}".format(built // 1000, built % 1000 // 10) == torch.version.cuda)


def _suppress(operation, gpu):
    # type: (Any, int) -> None
    compare(fetch(operation(put(_BOXES, gpu), put(_SCORES, gpu), 0.5)), _KEPT)
