"""Loaded as `sitecustomize` by a CUDA build, so that it compiles for the target's GPUs on any machine.

Many build scripts ask torch whether there is a GPU here, or set their own list of architectures.
"""

import os
import sys

ARCHITECTURES = os.environ["TORCH_CUDA_ARCH_LIST"]


class Watcher(object):
    """Patches torch's extension builder just after a build script has imported it."""

    def find_spec(self, name, path=None, target=None):
        # type: (str, object, object) -> object
        if name != "torch.utils.cpp_extension":
            return None
        import importlib.util

        sys.meta_path.remove(self)  # type: ignore[arg-type]
        spec = importlib.util.find_spec(name)
        assert spec and spec.loader
        load = spec.loader.exec_module
        spec.loader.exec_module = lambda module: (load(module), patch(module))  # type: ignore
        return spec


def patch(builder):
    # type: (object) -> bool
    import torch

    capability = tuple(int(part) for part in ARCHITECTURES.split(";")[-1].split("+")[0].split("."))
    own_flags = getattr(builder, "_get_cuda_arch_flags", None)

    def flags(cflags=None):
        # type: (object) -> object
        os.environ["TORCH_CUDA_ARCH_LIST"] = ARCHITECTURES
        return own_flags() if own_flags else []

    builder._get_cuda_arch_flags = flags  # type: ignore[attr-defined]
    torch.cuda.is_available = lambda: True
    torch.cuda.get_device_capability = lambda device=None: capability
    return True


sys.meta_path.insert(0, Watcher())  # type: ignore[arg-type]
