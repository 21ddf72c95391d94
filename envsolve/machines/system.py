"""The CUDA libraries and compilers installed outside any Python environment, read from their files."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Mapping

from envsolve.machines import host
from envsolve.model.machine import System
from envsolve.model.stack import CUDNN
from envsolve.model.versions import cuda_numbered, minor, numbers

# Libraries whose file names carry the toolkit's own version, and cuDNN. cuBLAS's does only from CUDA 12.
_LIBRARY = re.compile(r"lib(cudart|nvrtc|nvJitLink|cublas|cudnn)\.so\.(\d+(?:\.\d+)*)")
_DRIVER_LIBRARY = r"libcuda\.so\.(\d{3}(?:\.\d{1,3}){1,2})"


def system(environ: Mapping[str, str]) -> System:
    """What this host or image holds. Whether that is all there is, the caller knows."""
    on_path = [folder for folder in host.search_path(environ, "LD_LIBRARY_PATH") if not _in_environment(folder)]
    preferred = _libraries(on_path)
    installed = {**_libraries(host.library_directories(environ)), **preferred}
    return System(
        cuda=_toolkit(installed) or _windows_toolkit(environ),
        nvcc=_nvcc(environ),
        cudnn=installed.get(CUDNN, ""),
        gcc=_gcc(environ),
        glibc=host.glibc(),
        library_path=tuple(sorted(preferred.items())),
        compat=_compat([*host.search_path(environ, "LD_LIBRARY_PATH"), *_configured_folders()]),
    )


def _configured_folders() -> list[str]:
    folder = host.at("etc/ld.so.conf.d")
    texts = (host.text_of(os.path.join(folder, name)) for name in host.names_in(folder) if name.endswith(".conf"))
    return [host.at(line.strip().lstrip("/")) for text in texts for line in text.splitlines() if line.startswith("/")]


def _compat(folders: list[str]) -> str:
    """The version of the first libcuda that the loader finds, if that is cuda-compat's."""
    if not any("compat" in folder for folder in folders):
        return ""
    for folder in folders:
        matches = (re.fullmatch(_DRIVER_LIBRARY, name) for name in host.names_in(folder, "libcuda.so."))
        versions = [found[1] for found in matches if found]
        if versions:
            return max(versions, key=numbers) if "compat" in folder else ""
    return ""


def _in_environment(folder: str) -> bool:
    return "site-packages" in folder or host.is_environment(os.path.dirname(folder.rstrip("/")))


def _libraries(folders: Iterable[str]) -> dict[str, str]:
    """The newest version of each library in the first folder that has it."""
    found: dict[str, str] = {}
    for folder in folders:
        matches = filter(None, map(_LIBRARY.fullmatch, host.names_in(folder, ("libcu", "libnv"))))
        for match in sorted(matches, key=lambda match: numbers(match[2]), reverse=True):
            library = match[1].lower()
            found.setdefault(library, ".".join(match[2].split(".")[: 3 if library == CUDNN else 2]))
    return found


def _toolkit(libraries: Mapping[str, str]) -> str:
    """The runtime library alone, as in a `base` image, is not the toolkit's libraries."""
    if "nvrtc" not in libraries and "cublas" not in libraries:
        return ""
    return next(libraries[name] for name in ("nvrtc", "cudart", "cublas") if name in libraries)


def _windows_toolkit(environ: Mapping[str, str]) -> str:
    home = environ.get("CUDA_PATH", "")
    return _release(home) if host.platform().startswith("win") and home else ""


def _command(name: str, folders: Iterable[str]) -> str:
    paths = (os.path.join(folder, name + suffix) for folder in folders for suffix in ("", ".exe"))
    return next((path for path in paths if os.path.isfile(path)), "")


def _system_path(environ: Mapping[str, str]) -> list[str]:
    return [folder for folder in host.search_path(environ, "PATH") if not _in_environment(folder)]


def _nvcc(environ: Mapping[str, str]) -> str:
    """Looked for as PyTorch's extension builder does: in CUDA_HOME, on the PATH, then in the usual places."""
    homes = host.toolkit_homes(environ)
    named = [home for home in homes if home in (environ.get("CUDA_HOME"), environ.get("CUDA_PATH"))]
    folders = [os.path.join(home, "bin") for home in named] + _system_path(environ)
    folders += [os.path.join(home, "bin") for home in homes]
    paths = filter(None, (_command("nvcc", [folder]) for folder in folders))
    releases = (_release(os.path.dirname(os.path.dirname(os.path.realpath(path)))) for path in paths)
    return next(filter(None, releases), "")


def _release(home: str) -> str:
    """`X.Y` of the toolkit under a prefix, from its header, its version file or its directory's name."""
    header = host.text_of(os.path.join(home, "include", "cuda_runtime_api.h"))
    if found := re.search(r"#define\s+CUDART_VERSION\s+(\d{4,5})\b", header):
        return cuda_numbered(int(found[1]))
    records = (
        (r'"cuda"\s*:\s*\{[^}]*"version"\s*:\s*"(\d+\.\d+)', host.text_of(os.path.join(home, "version.json"))),
        (r"CUDA Version (\d+\.\d+)", host.text_of(os.path.join(home, "version.txt"))),
        (r"(?i)cuda[-/\\]v?(\d+\.\d+)", os.path.realpath(home)),
    )
    return next((minor(found[1]) for pattern, text in records if (found := re.search(pattern, text))), "")


def _gcc(environ: Mapping[str, str]) -> str:
    """Debian's `gcc` is a link to a name with the version; elsewhere the compiler's own directory has it."""
    path = _command("gcc", _system_path(environ))
    if not path:
        return ""
    path = os.path.realpath(path)
    if found := re.search(r"gcc-(\d+(?:\.\d+)*)$", path):
        return found[1]
    private = os.path.join(os.path.dirname(os.path.dirname(path)), "lib", "gcc")
    versions = (entry for triplet in host.names_in(private) for entry in host.names_in(os.path.join(private, triplet)))
    return max(filter(numbers, versions), key=numbers, default="")
