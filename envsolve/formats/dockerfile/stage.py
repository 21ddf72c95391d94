"""One stage of a Docker build."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from envsolve.formats.shell.notes import ShellSpec
from envsolve.formats.shell.state import Host
from envsolve.formats.shell.words import Word

_CONTAINERS = "variables arguments steps compilations gaps environments targets pythons settings copies"


@dataclass(slots=True, eq=False)
class Stage(Host):
    name: str = ""
    bounds: tuple[int, int] = (0, 0)
    """Where its `FROM` starts and ends."""
    end: int = 0
    """Where its last instruction ends."""
    parent: Stage | None = None
    workdir: str = "/"
    shell: list[Word] = field(default_factory=list)
    needs: list[Stage] = field(default_factory=list)
    copies: list[tuple[Stage, str]] = field(default_factory=list)
    """The other stages' environments that were copied in."""

    def child(self, name: str) -> Stage:
        copied = {key: getattr(self, key).copy() for key in _CONTAINERS.split()}
        self.reading.spend((sum(map(len, copied.values())) + len(self.files.layers)) / 100)
        return replace(self, name=name, parent=self, files=self.files.copy(), needs=[self], **copied)

    def lineage(self) -> list[Stage]:
        """This stage, and each that it inherits from or copies an environment from, in the file's order."""
        found, pending = {self}, [self]
        while pending:
            stage = pending.pop()
            others = {*(other for other, _ in stage.copies), stage.parent or stage} - found
            found |= others
            pending += others
        return sorted(found, key=lambda stage: stage.bounds)


@dataclass(frozen=True, slots=True)
class DockerSpec(ShellSpec):
    stages: Mapping[str, Stage] = field(kw_only=True, compare=False, repr=False)
    """By variant name."""
