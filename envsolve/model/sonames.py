"""The file names of CUDA's libraries."""

import re
from functools import lru_cache
from typing import NamedTuple

from envsolve.model.stack import CUDNN
from envsolve.model.versions import major, minor

_LIBRARIES = (
    r"cuda|cudart|cublas(?:Lt)?|cudnn\w*?|cudss|cufftw?|cufile|curand|cusolver(?:Mg)?|cusparse(?:Lt)?"
    r"|cutensor(?:M[gp])?|cupti|nccl|npp[a-z]+|nvrtc(?:-builtins)?|nvJitLink|nvjpeg|nvshmem\w*?|nvToolsExt|nvvm"
    r"|nvinfer\w*?|nvcuvid"
)
# auditwheel puts a hash into the name of a library that it bundles.
LINUX = rf"lib({_LIBRARIES})((?:-[0-9a-f]{{8}})*)\.so((?:\.\d+)*)"
WINDOWS = rf"({_LIBRARIES})()64_(\d+)(?:_\d+)?\.dll"
_DRIVER = ("cuda", "nvcuvid")
_NUMBERED_AS_CUDA = ("cudart", "cublas", "nvrtc")
NEEDED_IF_OPENED = ("cudart", "cublas", CUDNN)
"""Others, such as NCCL, TensorRT and NVRTC, are opened only for the features that use them."""


class Soname(NamedTuple):
    """`libcudnn_ops.so.9` is the library `cudnn`, version `9`."""

    library: str
    version: str
    renamed: bool

    @property
    def of_driver(self) -> bool:
        return self.library in _DRIVER

    @property
    def cuda(self) -> str:
        """The CUDA that the name stands for: `X.Y` up to 10.2, and from 11 on only the major."""
        if self.library not in _NUMBERED_AS_CUDA or not self.version:
            return ""
        # Windows writes 10.1 as 101, and 9.2 as 92.
        version = f"{self.version[:-1]}.{self.version[-1]}" if major(self.version) > 50 else self.version
        return minor(version) if major(version) < 11 else str(major(version))


@lru_cache(maxsize=1024)
def parse(name: str) -> Soname | None:
    """None for a file that is not one of CUDA's libraries. The parts of one library share its name."""
    match = re.fullmatch(WINDOWS if name.endswith(".dll") else LINUX, name)
    if not match:
        return None
    library = re.sub(r"_.*|Lt$|M[gp]$|-builtins|(?<=cufft)w|(?<=npp).+", "", match[1])
    return Soname("cusparselt" if match[1] == "cusparseLt" else library.lower(), match[3].lstrip("."), bool(match[2]))


def first(alternatives: str) -> Soname:
    """Of `libcublas.so.11|libcublas.so.12`. Another library's name is its own, without a version."""
    name = alternatives.partition("|")[0]
    return parse(name) or Soname(name, "", False)


def spelt(soname: Soname, platform: str) -> str:
    """The name under which the loader finds a library's main file."""
    version = major(soname.version)
    return f"{soname.library}64_{version}.dll" if platform.startswith("win") else f"lib{soname.library}.so.{version}"
