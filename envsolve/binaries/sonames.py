"""The file names of CUDA's libraries."""

from __future__ import annotations

import re
from typing import NamedTuple

_LIBRARIES = (
    r"cuda|cudart|cublas(?:Lt)?|cudnn\w*?|cudss|cufftw?|cufile|curand|cusolver(?:Mg)?|cusparse(?:Lt)?|cutensor(?:Mg)?"
    r"|cupti|nccl|npp[a-z]+|nvrtc(?:-builtins)?|nvJitLink|nvjpeg|nvshmem\w*?|nvToolsExt|nvvm|nvinfer\w*?|nvcuvid"
)
# auditwheel puts a hash into the name of a library that it bundles.
LINUX = rf"lib({_LIBRARIES})((?:-[0-9a-f]{{8}})*)\.so((?:\.\d+)*)"
WINDOWS = rf"({_LIBRARIES})()64_(\d+)(?:_\d+)?\.dll"
_PATTERNS = (re.compile(LINUX), re.compile(WINDOWS))
_DRIVER = ("cuda", "nvcuvid")


class Soname(NamedTuple):
    """`libcudnn_ops.so.9` is the library `cudnn`, version `9`."""

    library: str
    version: str
    renamed: bool

    @property
    def of_driver(self) -> bool:
        return self.library in _DRIVER


def parse(name: str) -> Soname | None:
    """None for a file that is not one of CUDA's libraries. The parts of one library share its name."""
    match = next(filter(None, (pattern.fullmatch(name) for pattern in _PATTERNS)), None)
    if not match:
        return None
    library = re.sub(r"_.*|Lt$|Mg$|-builtins|(?<=cufft)w|(?<=npp).+", "", match[1])
    return Soname("cusparselt" if match[1] == "cusparseLt" else library.lower(), match[3].lstrip("."), bool(match[2]))
