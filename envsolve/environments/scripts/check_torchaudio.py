"""torchaudio, whose import fails beside the wrong torch, and whose recursive filter has a CUDA kernel."""

import torchaudio  # type: ignore[import-not-found, unused-ignore]

from . import sums
from .check_torch import fetch, put
from .outcomes import NotForGpus, compare


def lfilter(gpu):
    # type: (int) -> str
    if not hasattr(getattr(torchaudio, "functional", None), "lfilter"):
        raise NotForGpus("this torchaudio has no kernels of its own")
    signal, expected = [value / 16 for value in sums.VECTOR], [0.0]
    for value in signal:
        expected.append(value + expected[-1] / 2)
    result = torchaudio.functional.lfilter(put([signal], gpu), put([1.0, -0.5], gpu), put([1.0, 0.0], gpu))
    compare(fetch(result), expected[1:])
    return "torchaudio {}".format(torchaudio.__version__)
