"""CUDA code that a project compiles itself."""

from typing import Literal, NamedTuple

from envsolve.model.text import Span


class Compilation(NamedTuple):
    """One run of nvcc that a command or a build script asks for."""

    name: str
    """The extension's module, or the file that is compiled."""
    by: Literal["nvcc", "setup", "cmake", "load"]
    """An nvcc command, `CUDAExtension` in `setup.py`, CMake, or torch's `load()` while the program runs."""
    span: Span
    """Where the targets are written; without any, the command or call."""
    targets: tuple[str, ...] = ()
    """As nvcc names them: `sm_70` for machine code, `compute_70` for PTX. Empty when the build chooses its own."""
    folder: str = ""
    """The folder that pip builds, which is the `url` of the pin that installs it; for `load`, that of the module."""
    step: int = -1
    """How many of the variant's steps come before it; -1 when it follows them all."""
