"""The result of `inspect`: each library's groups of fat binaries, and how each fares on the target."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from envsolve.binaries.library import Library
from envsolve.model.errors import InputError
from envsolve.model.findings import Verdict
from envsolve.model.kernels import Fit, Group
from envsolve.model.machine import Driver, Gpu
from envsolve.needs import compiled
from envsolve.report.base import Result
from envsolve.report.findings import tally
from envsolve.report.outline import Outline, Table
from envsolve.report.style import count

_WORDS: dict[Fit, str] = {"native": "native", "jit": "JIT", "ptx-too-new": "PTX too new", "none": "no code"}
_ANSWERS = {0: "loads", 209: "no code (209)", 222: "PTX too new (222)"}


@dataclass(frozen=True, slots=True)
class Load:
    """What the driver did with one fat binary, beside what the rules expected."""

    gpu: Gpu
    predicted: Fit
    code: int | None
    name: str
    agrees: bool | None
    """None when the answer says nothing about the targets."""

    @property
    def prediction(self) -> str:
        return _WORDS[self.predicted]

    def __str__(self) -> str:
        answer = self.name if self.code is None else _ANSWERS.get(self.code, self.name)
        return answer + {True: "", False: ", DISAGREES", None: ", not loadable alone"}[self.agrees]


@dataclass(frozen=True, kw_only=True, repr=False)
class Inspection(Result):
    verdict: Verdict
    subject: str
    libraries: tuple[Library, ...] = ()
    deciding: frozenset[tuple[str, Group]] = frozenset()
    """The groups that the verdict rests on, with their library's path."""
    loads: Mapping[tuple[str, Group], tuple[Load, ...]] = field(default_factory=dict)
    unreadable: tuple[InputError, ...] = ()

    def _json(self) -> dict[str, Any]:
        libraries = [
            {
                "path": library.path,
                "platform": library.platform or None,
                "glibc": library.glibc or None,
                "links": list(library.links),
                "compiler": library.compiler or None,
                "groups": [self._group_json(library, group) for group in library.groups],
            }
            for library in self.libraries
        ]
        head = {"verdict": self.verdict, "subject": self.subject, "libraries": libraries}
        return {**head, **super()._json(), "unreadable": list(map(str, self.unreadable))}

    def _group_json(self, library: Library, group: Group) -> dict[str, Any]:
        return {
            "sass": [f"sm_{target}" for target in group.sass],
            "ptx": [{"arch": f"compute_{target.arch.sm}{target.suffix}", "isa": target.isa} for target in group.ptx],
            "count": group.size,
            "deciding": (library.path, group) in self.deciding,
            "fits": [
                {"gpu": str(gpu), "fit": compiled.fit(library.links, group, gpu.arch, driver)}
                for gpu, driver in self._columns()
            ],
            "loads": [
                {"gpu": str(load.gpu), "code": load.code, "answer": load.name, "agrees": load.agrees}
                for load in self.loads.get((library.path, group), ())
            ],
        }

    def _columns(self) -> list[tuple[Gpu, Driver | None]]:
        pairs = ((gpu, machine.driver) for machine in self.machines for gpu in machine.gpus)
        return list({(gpu.arch, driver): (gpu, driver) for gpu, driver in pairs}.values())

    def _outline(self, verbose: bool = False) -> Outline:
        tables = [self._table(library) for library in self.libraries if library.groups]
        rest = [library for library in self.libraries if not library.groups]
        if rest and (verbose or not tables):
            rows = [(each.path, each.platform, each.glibc, " ".join(each.links)) for each in rest]
            tables.append(Table(("without kernels", "platform", "glibc", "links"), rows))
            rest = []
        problems = tally(self.findings)
        subject = f"{self.subject} ({problems})" if problems else self.subject
        facts = [*self._aim(), *self._facts(len(rest))]
        return Outline(self._entries(self.findings, verbose), self.verdict, subject, facts, tables=tables)

    def _table(self, library: Library) -> Table:
        columns = self._columns()
        archs = [gpu.arch for gpu, _ in columns]
        heads = [f"{gpu.arch}@{driver}" if archs.count(gpu.arch) > 1 else f"on {gpu.arch}" for gpu, driver in columns]
        rows = [
            (
                f"{group.size}{' *' * ((library.path, group) in self.deciding)}",
                " ".join(f"sm_{target}" for target in group.sass) or "-",
                _ptx(group),
                *(_WORDS[compiled.fit(library.links, group, gpu.arch, driver)] for gpu, driver in columns),
                *["; ".join(map(str, self.loads.get((library.path, group), ())))] * bool(self.loads),
            )
            for group in library.groups
        ]
        glibc, links = library.glibc and f"glibc {library.glibc}", " ".join(library.links)
        needs = ", ".join(filter(None, (library.platform, glibc, links and f"links {links}")))
        title = f"{library.path} ({needs})" if needs else library.path
        return Table(("count", "cubins", "PTX", *heads, *["driver"] * bool(self.loads)), rows, title)

    def _facts(self, hidden: int) -> Iterator[tuple[str, str]]:
        if answers := [load.agrees for loads in self.loads.values() for load in loads]:
            words = {True: "as predicted", False: "not as predicted", None: "not loadable alone"}
            yield "driver", ", ".join(f"{answers.count(key)} {word}" for key, word in words.items() if key in answers)
        yield from (("ptxas", f"CUDA {each.compiler}: {each.path}") for each in self.libraries if each.compiler)
        if self.deciding:
            yield "key", "* marks the fat binaries that decide"
        if hidden:
            yield "more", f"--verbose lists {count(hidden, 'file')} without kernels"


def _ptx(group: Group) -> str:
    targets = " ".join(f"compute_{target.arch.sm}{target.suffix}" for target in group.ptx)
    return f"{targets} (ISA {', '.join(dict.fromkeys(target.isa for target in group.ptx))})" if targets else "-"
