"""GPU architectures, what compiled code targets, and which code the driver will load on which GPU."""

import re
from dataclasses import dataclass
from functools import cache
from typing import Literal, NamedTuple

from envsolve.model.value import Value
from envsolve.model.versions import numbers

Fit = Literal["native", "jit", "ptx-too-new", "none"]
"""`ptx-too-new` is the driver's error 222, and `none` its error 209."""

_TEGRA = frozenset({32, 53, 62, 72, 87, 88, 101, 110})
_THOR = frozenset({101, 110})


@dataclass(frozen=True, order=True, repr=False)
class Arch(Value):
    """A compute capability; sm_86 is Arch(8, 6)."""

    major: int
    minor: int

    @staticmethod
    def of(sm: int) -> "Arch":
        return Arch(*divmod(sm, 10))

    @property
    def sm(self) -> int:
        return self.major * 10 + self.minor

    @property
    def dotted(self) -> str:
        return f"{self.major}.{self.minor}"

    @property
    def tegra(self) -> bool:
        """Jetson chips stand outside the promise that a cubin serves later GPUs of its major."""
        return self.sm in _TEGRA

    def __str__(self) -> str:
        return f"sm_{self.sm}"


class Target(NamedTuple):
    """What one cubin or PTX image was compiled for. `suffix` is `a` (that chip only), `f` (its family) or empty."""

    arch: Arch
    suffix: str = ""
    isa: str = ""
    """The PTX ISA version; empty for a cubin, and where it is not known."""

    @staticmethod
    @cache
    def parse(text: str) -> "Target":
        """Read `86`, `sm_90a`, `compute_80` or, with its ISA, `86@7.7`."""
        match = re.fullmatch(r"(?:sm_|compute_|ptx_)?(\d{2,3})([af]?)(?:@(\d+\.\d+))?", text)
        if not match:
            raise ValueError(f"{text!r} is not a GPU target such as sm_86")
        return Target(Arch.of(int(match[1])), match[2], match[3] or "")

    def __str__(self) -> str:
        return f"{self.arch.sm}{self.suffix}" + (f"@{self.isa}" if self.isa else "")

    def cubin_runs_on(self, gpu: Arch) -> bool:
        if self.arch == gpu or {self.arch.sm, gpu.sm} == _THOR:
            return True
        if self.suffix == "a" or self.arch.tegra or gpu.tegra:
            return False
        return self.arch.major == gpu.major and self.arch.minor <= gpu.minor

    def ptx_compiles_for(self, gpu: Arch) -> bool:
        return self.cubin_runs_on(gpu) if self.suffix else self.arch <= gpu


class Group(NamedTuple):
    """Fat binaries that hold the same targets. A library has many groups; their union means nothing."""

    sass: tuple[Target, ...] = ()
    ptx: tuple[Target, ...] = ()
    size: int = 1
    """How many fat binaries it has."""

    @staticmethod
    @cache
    def parse(sass: str, ptx: str = "", size: int = 1) -> "Group":
        """Read two space-separated lists of targets."""
        return Group(tuple(map(Target.parse, sass.split())), tuple(map(Target.parse, ptx.split())), size)

    def fit(self, gpu: Arch, driver_isa: str | None = None) -> Fit:
        """What the driver does with these fat binaries. Without its PTX ISA, the driver counts as new enough."""
        if any(target.cubin_runs_on(gpu) for target in self.sass):
            return "native"
        usable = [target for target in self.ptx if target.ptx_compiles_for(gpu)]
        if not usable:
            return "none"
        return "ptx-too-new" if driver_isa and numbers(max(usable).isa) > numbers(driver_isa) else "jit"

    def __str__(self) -> str:
        sass = " ".join(f"sm_{target}" for target in self.sass) or "no cubins"
        ptx = " ".join(dict.fromkeys(f"compute_{target.arch.sm}{target.suffix}" for target in self.ptx))
        return f"{sass}, with PTX for {ptx}" if ptx else f"{sass}, without PTX"
