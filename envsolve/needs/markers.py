"""Environment markers, evaluated for the target and never for the interpreter that envsolve runs in."""

import re
from functools import lru_cache
from typing import NamedTuple

from envsolve.model.build import Build
from envsolve.model.versions import numbers, pip_allows

_EQUALITY = r'(sys_platform|platform_system|platform_machine) ([=!]=) "(\w+)"'
_PLATFORMS = {
    "linux-64": ("linux", "Linux", "posix", "x86_64"),
    "linux-aarch64": ("linux", "Linux", "posix", "aarch64"),
    "win-64": ("win32", "Windows", "nt", "AMD64"),
}


class Interpreter(NamedTuple):
    """The Python that packages are chosen for."""

    python: str
    platform: str
    glibc: str = ""
    cuda: str = ""
    """The driver's ceiling, which conda sees as `__cuda`; empty when it is unknown or the install sees no driver."""

    def meets(self, marker: str, extras: tuple[str, ...] = ()) -> bool:
        if not marker:
            return True
        return any(_holds(marker, self.python, self.platform, extra) for extra in extras or ("",))

    def has_platform(self, build: Build) -> bool:
        return build.platform in (self.platform, "any", "source")

    def has_python(self, build: Build) -> bool:
        if build.pythons and build.platform != "source" and self.python not in build.pythons:
            return False
        return pip_allows(build.requires_python, f"{self.python}.99")

    def has_glibc(self, build: Build) -> bool:
        return numbers(build.glibc) <= numbers(self.glibc) or not self.glibc

    def installs(self, build: Build) -> bool:
        return self.has_platform(build) and self.has_python(build) and self.has_glibc(build)


@lru_cache(maxsize=4096)
def _holds(marker: str, python: str, platform: str, extra: str) -> bool:
    sys_platform, system, os_name, processor = _PLATFORMS.get(platform, _PLATFORMS["linux-64"])
    environment = {
        "python_version": python,
        "python_full_version": f"{python}.99",
        "implementation_version": f"{python}.99",
        "implementation_name": "cpython",
        "platform_python_implementation": "CPython",
        "platform_release": "0",
        "platform_version": "",
        "sys_platform": sys_platform,
        "platform_system": system,
        "os_name": os_name,
        "platform_machine": processor,
        "extra": extra,
    }
    plain = [re.fullmatch(_EQUALITY, term) for term in marker.split(" and ")]
    if all(plain):  # What wheels mostly say, without the cost of importing packaging.
        return all((environment[term[1]] == term[3]) == (term[2] == "==") for term in plain if term)
    from packaging.markers import Marker

    try:
        return Marker(marker).evaluate(environment)
    except (ValueError, KeyError):  # A requirement that may apply is better judged than passed over.
        return True
