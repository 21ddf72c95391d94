"""What a fix may no longer use, because it could not be written, solved or launched."""

from __future__ import annotations

from dataclasses import dataclass, field

from envsolve.resolve.option import Option
from envsolve.resolve.repair.bases import Base


@dataclass
class Refusals:
    pythons: set[str] = field(default_factory=set)
    other_pythons: bool = False
    """Any but the spec's own, or an image's."""
    other_images: bool = False
    _builds: set[tuple[str, ...]] = field(default_factory=set)
    _origins: set[tuple[str, str]] = field(default_factory=set)
    _bases: set[tuple[str, str]] = field(default_factory=set)

    def add(self, base: Base, lead: Option | None, whole_origin: bool = False) -> None:
        """Refuse a solution by the package that it rests on, or else by its base."""
        if lead is None:
            self._bases.add((base.image, base.python))
            return
        self._builds.add(_identity(lead))
        if whole_origin and not lead.stays:
            self._origins.add((lead.slot, lead.origin))

    def bars_option(self, option: Option) -> bool:
        if not self._builds:
            return False
        return _identity(option) in self._builds or (not option.stays and (option.slot, option.origin) in self._origins)

    def bars_base(self, base: Base) -> bool:
        return base.stacks[0].python in self.pythons or (base.image, base.python) in self._bases


def _identity(option: Option) -> tuple[str, ...]:
    package = option.package
    return (package.name, package.full_version, option.origin, package.cuda) if package else (option.slot,)
