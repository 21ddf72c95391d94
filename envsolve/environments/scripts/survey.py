"""Which checks this environment has the packages for. Nothing is imported to find out."""

import fnmatch
import os
import re
import sys


def applicable(checks):
    # type: (list[dict[str, str]]) -> list[dict[str, str]]
    """Those that an installed distribution makes part of the default come back with the tier `wanted`."""
    installed = _distributions()
    return [
        dict(check, tier="wanted") if fnmatch.filter(installed, check["default_with"]) else check
        for check in checks
        if all(locate(module) for module in check["modules"].split())
        and (not check["distribution"] or check["distribution"] in installed)
        and check["unless"] not in installed
    ]


def locate(module):
    # type: (str) -> str | None
    """The directory of a package. One that an uninstall left without its `__init__.py` does not count."""
    if sys.version_info[0] >= 3:
        from importlib.util import find_spec

        spec = find_spec(module)
        return os.path.dirname(spec.origin) if spec and spec.origin and spec.has_location else None
    import pkgutil

    loader = pkgutil.find_loader(module)
    return os.path.dirname(loader.get_filename(module)) if loader else None


def _distributions():
    # type: () -> set[str]
    names = set()
    for directory in sys.path:
        try:
            entries = os.listdir(directory)
        except OSError:
            continue
        for entry in entries:
            stem, extension = os.path.splitext(entry)
            if extension in (".dist-info", ".egg-info") and stem[0].isalnum():
                names.add(re.sub(r"[_.]+", "-", stem.partition("-")[0]).lower())
    return names
