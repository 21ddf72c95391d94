"""The imports of a project, followed through a solved set before anything is installed."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

from envsolve.imports import cures
from envsolve.imports.cures import Bound
from envsolve.imports.project import ProjectCode, ProjectUse, named
from envsolve.imports.site import Site, SiteModule
from envsolve.imports.walk import BrokenImport, ImportWalk
from envsolve.indexes.addresses import is_remote
from envsolve.indexes.contents import Contents
from envsolve.indexes.errors import CannotAsk
from envsolve.matrix.cuda import evidence
from envsolve.model.findings import Evidence, Finding
from envsolve.model.spec import Pin, Step
from envsolve.model.versions import numbers, order
from envsolve.rules import import_fails
from envsolve.solvers import Solved, SolveOptions
from envsolve.solvers.files import ReleaseFiles
from envsolve.solvers.lock import lasting
from envsolve.solvers.state import pep440, pypi_names
from envsolve.solvers.step_indexes import StepIndexes
from envsolve.solvers.target import SolveTarget


class SolvedPackage(NamedTuple):
    pin: Pin
    step: Step
    files: ReleaseFiles | None


class ImportCheck:
    """A conda package is read from the wheel of the same release. Raises CannotAsk."""

    def __init__(self, solved: Solved, options: SolveOptions, code: ProjectCode, everywhere: bool = False) -> None:
        """Only central code is followed, unless `everywhere` is set."""
        self._solved, self._options, self._code = solved, options, code
        self.packages = dict(self._packages())
        self._files = list(dict.fromkeys(each.files for each in self.packages.values() if each.files))
        self.site = Site(self._opened(), options.matrix)
        self.uses: Sequence[ProjectUse] = code.uses or list(named(self._named_modules()))
        self._walk = ImportWalk(self.site)
        self._walk.patches |= code.patches
        try:
            for each in self.uses:
                if everywhere or each.central:
                    self._walk.follow(each.use)
        finally:
            self.save()
        self._roots = {each.use: each for each in reversed(self.uses)}
        self._known = {row["module"]: row["distribution"] for row in options.matrix.table("modules")}

    def save(self) -> None:
        for files in self._files:
            files.save()

    @cached_property
    def breaks(self) -> dict[tuple[str, str], list[BrokenImport]]:
        """By importer and provider, those that the project needs most first."""
        dropped = [
            replace(each, provider=self._known[top], missing=top)
            for top, each in self._walk.absent.items()
            if self._known.get(top) in self.site.releases and not self._code.may_supply(top)
        ]
        grouped: dict[tuple[str, str], list[BrokenImport]] = {}
        for each in (*self._walk.breaks, *(each for each in dropped if self.site.releases[each.provider].file.tags)):
            grouped.setdefault(each.sides, []).append(each)
        return grouped

    def is_central(self, broken: BrokenImport) -> bool:
        return self._roots[broken.root].central

    def undeclared(self, with_venv: bool) -> dict[str, str]:
        """The well-known distributions that central code imports and nothing installs, each with the reason."""
        given = self._with_venv() if with_venv else ()
        return {
            name: f"{self._importer(each)} imports {top}, which nothing installs"
            for top, each in self._walk.absent.items()
            if (name := self._known.get(top)) and name not in {*self.packages, *given}
            if self.is_central(each) and not self._code.may_supply(top)
        }

    @property
    def all_read(self) -> bool:
        """Whether a module that no release was seen to hold is sure to be absent."""
        unread = (each.pin for name, each in self.packages.items() if name not in self.site.releases)
        hidden = any(
            pin.ecosystem == "conda" or is_remote(pin.url) or not (pin.url or self._is_listed(pin)) for pin in unread
        )
        return not (hidden or self._solved.variant.image)

    @property
    def describes_project(self) -> bool:
        """Whether the set supplies most of what the code imports, as a list of tools beside it would not."""
        tops = {each.top for each in self._code.uses if each.central and not self._code.may_supply(each.top)}
        return 2 * len(tops & self.site.suppliers.keys()) > len(tops)

    def needs(self, contents: Contents) -> bool:
        """Whether an entry point imports this release, itself or through others."""
        walk = ImportWalk(self.site)
        for each in self.uses:
            if each.share:
                walk.follow(each.use)
        return any(module.contents is contents for module in walk.imported.values())

    @property
    def imported(self) -> Collection[SiteModule]:
        """The modules that the project's imports are sure to load, in order."""
        return self._walk.imported.values()

    def bound(self, name: str, breaks: Sequence[BrokenImport]) -> Bound | None:
        files = self.packages[name].files
        try:
            return cures.bound(name, breaks, self.site, files, least=not self._options.prefer) if files else None
        finally:
            self.save()

    def overlaps(self) -> Iterator[list[Contents]]:
        """Distributions of different releases that write the same package into one folder, the oldest first."""
        for top, writers in self.site.sharing().items():
            if top in self._walk.imported and len({each.file.version for each in writers}) > 1:
                yield sorted(writers, key=lambda each: order(each.file.version))

    def findings(self) -> list[Finding]:
        """One for each pair of releases, and one for each line of the project."""
        shown = (each for (importer, _), own in self.breaks.items() for each in (own[:1] if importer else own))
        return [*dict.fromkeys(map(self._finding, shown)), *self._not_installed()]

    def _not_installed(self) -> Iterator[Finding]:
        for top, each in self._walk.absent.items() if self.all_read and self.describes_project else ():
            root, known = self._roots[each.root], self._known.get(top, "")
            if root.share and not each.importer and not self._code.may_supply(top) and known not in self._with_venv():
                yield import_fails.not_installed(top, known, root.span, certain=False)

    def _with_venv(self) -> set[str]:
        rows = self._options.matrix.table("modules")
        return {row["distribution"] for row in rows if numbers(self._solved.python) < numbers(row["in_venv_before"])}

    def _is_listed(self, pin: Pin) -> bool:
        files = self.packages[pin.name].files
        return bool(files and files.file(pin))

    def cause(self, broken: BrokenImport) -> str:
        return f"{self._importer(broken)} {self._deed(broken)}"

    def _finding(self, broken: BrokenImport) -> Finding:
        root, provider = self._roots[broken.root], self.site.releases[broken.provider]
        pins = (self.packages[side].pin for side in broken.sides if broken.importer)
        span = next((pin.span for pin in pins if pin.span), root.span if root.file else None)
        holder, _, name = broken.missing.rpartition(".")
        symptom = {
            "import": f"ModuleNotFoundError: No module named '{broken.missing}'",
            "from": f"ImportError: cannot import name '{name}' from '{holder}'",
            "read": f"AttributeError: module '{holder}' has no attribute '{name}'",
        }["import" if f"{broken.use.module}.".startswith(f"{broken.missing}.") else broken.use.kind]
        proof = Evidence(f"{provider} has no {broken.missing}", "measured", provider.file.filename)
        if broken.row:
            symptom, proof = broken.row["symptom"], evidence(self.cause(broken), dict(broken.row))
        package = broken.sides[0] or broken.provider
        return import_fails.finding(self.cause(broken), package, symptom, span, proof, root.central)

    def _importer(self, broken: BrokenImport) -> str:
        return str(broken.importer.contents) if broken.importer else "the project"

    def _deed(self, broken: BrokenImport) -> str:
        provider = self.site.releases[broken.provider]
        file = broken.importer.path if broken.importer else self._roots[broken.root].file
        place = f" ({file}:{broken.use.line})" if broken.use.line else ""
        if broken.row:
            return f"{broken.row['cause']}{place}, and fails with {provider}"
        return f"{'reads' if broken.use.kind == 'read' else 'imports'} {broken.missing}{place}, which {provider} lacks"

    def _named_modules(self) -> list[str]:
        asked = (name for name, each in self.packages.items() if each.pin.span and name in self.site.releases)
        return [module for name in asked if (module := name.replace("-", "_")) in self.site.suppliers]

    def _packages(self) -> Iterator[tuple[str, SolvedPackage]]:
        """By the names that pip knows. A later step's package replaces an earlier one's."""
        target = SolveTarget(self._solved.machine, self._solved.python)
        for step in lasting(self._solved.variant.steps):
            if step.installer == "apt" or not step.pins:
                continue
            try:
                indexes = StepIndexes.of(Step("pip", ()) if step.installer == "conda" else step, self._options)
                files = ReleaseFiles(indexes, target)
            except CannotAsk:
                files = None
            for pin in step.pins:
                if pin.ecosystem == "pip":
                    yield pin.name or pin.url, SolvedPackage(pin, step, files if pin.exact else None)
                elif pin.name in self._solved.importable:
                    yield from ((name, SolvedPackage(pin, step, files)) for name in pypi_names(pin.name)[:1])

    def _opened(self) -> Iterator[Contents]:
        for files in self._files:
            pins = [
                each.pin if each.pin.ecosystem == "pip" else Pin(name, "pip", f"=={pep440(each.pin.exact) or 0}")
                for name, each in self.packages.items()
                if each.files is files
            ]
            yield from filter(None, files.of_all(pins))
