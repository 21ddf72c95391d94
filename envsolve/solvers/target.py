"""The machine that a solve is for, in the terms of markers, wheel tags and virtual packages."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache

from packaging.markers import InvalidMarker, Marker, UndefinedComparison, UndefinedEnvironmentName
from packaging.tags import Tag, compatible_tags, cpython_tags

from envsolve.indexes.errors import CannotAsk
from envsolve.matrix import cuda
from envsolve.model.machine import Machine
from envsolve.model.spec import Pin
from envsolve.model.versions import minor, numbers

_PROCESSORS = {"linux-64": "x86_64", "linux-aarch64": "aarch64", "win-64": "AMD64"}
_UV_GLIBC_MINORS = (17, 28, *range(31, 41))
ASSUMED_GLIBC = "2.28"
NEWER_GLIBCS = tuple(f"2.{own}" for own in _UV_GLIBC_MINORS if (2, own) > numbers(ASSUMED_GLIBC))
_LEGACY_MANYLINUX = ("manylinux1", "manylinux2010", "manylinux2014")


@dataclass(frozen=True, slots=True)
class SolveTarget:
    machine: Machine
    python: str
    """`X.Y`, or the full version once conda has picked one."""

    def __post_init__(self) -> None:
        if self.machine.platform not in _PROCESSORS:
            raise CannotAsk(f"no solver is set up for {self.machine.platform}; use one of {', '.join(_PROCESSORS)}")

    @property
    def windows(self) -> bool:
        return self.machine.platform == "win-64"

    @property
    def processor(self) -> str:
        return _PROCESSORS[self.machine.platform]

    @property
    def glibc(self) -> str:
        return self.machine.glibc or ASSUMED_GLIBC

    @property
    def full_python(self) -> str:
        """A bare `X.Y` stands for its last patch release: many projects rule out the first few."""
        return ".".join(map(str, (*numbers(self.python), 99, 99)[:3]))

    @property
    def uv_platform(self) -> str:
        return "x86_64-pc-windows-msvc" if self.windows else f"{self.processor}-manylinux_2_{self._uv_glibc_minor}"

    @property
    def tags(self) -> frozenset[Tag]:
        """The wheels that uv takes for this target."""
        return _tags(numbers(self.python)[:2], "" if self.windows else self.processor, self._uv_glibc_minor)

    @property
    def _uv_glibc_minor(self) -> int:
        return max((known for known in _UV_GLIBC_MINORS if (2, known) <= numbers(self.glibc)), default=17)

    def virtual_packages(self) -> dict[str, str]:
        driver = self.machine.driver
        ceiling = driver and (driver.cuda or cuda.driver(driver.version).cuda)
        found = {"__win": "10"} if self.windows else {"__unix": "0", "__linux": "5.15", "__glibc": self.glibc}
        found["__cuda"] = ceiling or cuda.toolkits()[-1].version
        if self.machine.gpus:
            found["__cuda_arch"] = min(gpu.arch for gpu in self.machine.gpus).dotted
        return found

    def wants(self, pin: Pin, extra: str = "") -> bool:
        """Whether a pin's marker holds here. One that cannot be evaluated counts as true."""
        if not pin.marker:
            return True
        try:
            return Marker(pin.marker).evaluate({**self._marker_values(), "extra": extra})
        except (InvalidMarker, UndefinedComparison, UndefinedEnvironmentName):
            return True

    def _marker_values(self) -> dict[str, str]:
        return {
            "implementation_name": "cpython",
            "implementation_version": self.full_python,
            "os_name": "nt" if self.windows else "posix",
            "platform_machine": self.processor,
            "platform_python_implementation": "CPython",
            "platform_release": "",
            "platform_system": "Windows" if self.windows else "Linux",
            "platform_version": "",
            "python_full_version": self.full_python,
            "python_version": minor(self.full_python),
            "sys_platform": "win32" if self.windows else "linux",
        }


@cache
def _tags(python: tuple[int, ...], linux_processor: str, glibc_minor: int) -> frozenset[Tag]:
    families = ["linux", *_LEGACY_MANYLINUX, *(f"manylinux_2_{each}" for each in range(5, glibc_minor + 1))]
    platforms = [f"{family}_{linux_processor}" for family in families] if linux_processor else ["win_amd64"]
    interpreter = "cp" + "".join(map(str, python))
    abi = interpreter + ("m" if python < (3, 8) else "")
    return frozenset([*cpython_tags(python, [abi], platforms), *compatible_tags(python, interpreter, platforms)])
