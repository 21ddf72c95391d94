"""What a listing says about one build, before any of its files is opened."""

from __future__ import annotations

import re
from dataclasses import dataclass

from envsolve.model.build import Build


@dataclass(frozen=True, slots=True)
class ListedRelease:
    """A build as listed, and the one file that stands for all its Pythons."""

    build: Build
    filename: str
    url: str
    has_metadata: bool = False
    """Whether the index serves the file's core metadata beside it."""
    sha256: str = ""
    size: int = 0

    @property
    def key(self) -> str:
        """Names the file across origins: two indexes can give different files one name."""
        variant = self.build.variant if self.build.origin == "pytorch-index" else ""
        return "/".join(filter(None, (self.build.origin, self.build.platform, variant, self.filename)))


def cuda_variant(cuda: str) -> str:
    """`11.8` is `cu118`; a bare major names no variant."""
    return "cu" + cuda.replace(".", "") if "." in cuda else ""


def dotted(digits: str) -> str:
    """`118` is `11.8`, `92` is `9.2`, and `12` or `12x` is `12`."""
    digits = digits.rstrip("x")
    return digits if "." in digits or not digits or int(digits) < 50 else f"{digits[:-1]}.{digits[-1]}"


def named_cuda(name: str) -> str:
    """The CUDA version in a name such as `cupy-cuda102` or `nvidia-cudnn-cu12`."""
    match = re.search(r"-cu(?:da)?(\d+x?)\b", name)
    return dotted(match[1]) if match else ""
