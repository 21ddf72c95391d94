"""Following imports through a solved set, as Python would, and noting each name that is not there."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase

from envsolve.imports.facts import NameUse
from envsolve.imports.site import Site, SiteModule
from envsolve.model.versions import pip_allows


@dataclass(frozen=True, slots=True)
class BrokenImport:
    importer: SiteModule | None
    """None for the project."""
    use: NameUse
    provider: str
    """The distribution that lacks the name."""
    missing: str
    """The dotted name that is not there; empty for a break that a row describes."""
    entry: NameUse
    """How the importer's distribution was reached."""
    root: NameUse
    """The project's import that leads here."""
    row: Mapping[str, str] | None = None

    @property
    def sides(self) -> tuple[str, str]:
        return self.importer.contents.file.name if self.importer else "", self.provider


class ImportWalk:
    def __init__(self, site: Site, within: str | None = None) -> None:
        """`within` names the one distribution whose code is followed."""
        self._site, self._within = site, within
        rows = site.matrix.table("import_breaks")
        self._rows = [row for row in rows if self._has(row["provider"], row["provider_versions"])]
        self._breaks: list[BrokenImport] = []
        self.patches: set[str] = set()
        self.imported: dict[str, SiteModule] = {}
        """In the order in which Python would load them."""
        self.absent: dict[str, BrokenImport] = {}
        """The top-level modules that nothing supplies, each with its first use."""

    @property
    def breaks(self) -> list[BrokenImport]:
        """Without the names that some module sets for the others."""
        return [
            each
            for each in self._breaks
            if not {each.missing, f"{each.missing.rpartition('.')[0]}.*"} & self.patches or each.use.kind == "import"
        ]

    def follow(self, root: NameUse) -> None:
        # A stack of its own, as import chains can be deeper than Python's.
        stack: list[Iterator[tuple[SiteModule | None, NameUse, NameUse]]] = [iter([(None, root, root)])]
        while stack:
            if step := next(stack[-1], None):
                stack.append(self._run(*step, root))
            else:
                stack.pop()

    def _run(
        self, importer: SiteModule | None, use: NameUse, entry: NameUse, root: NameUse
    ) -> Iterator[tuple[SiteModule | None, NameUse, NameUse]]:
        """Check one use, and give the uses of the modules that it loads."""
        modules, lacking, missing = self._resolve(use)
        if not modules:
            self.absent.setdefault(use.module.partition(".")[0], BrokenImport(importer, use, "", "", entry, root))
            return
        inside = importer is not None and importer.contents is modules[-1].contents
        if lacking and not inside:
            self._breaks.append(BrokenImport(importer, use, lacking.contents.file.name, missing, entry, root))
        if self._within not in (None, modules[-1].contents.file.name):
            return
        entry = entry if inside else use
        for module in modules[: use.module.count(".") + (2 if use.kind == "from" else 1)]:
            if module.name not in self.imported:
                self.imported[module.name] = module
                own = self._site.facts(module)
                self.patches.update(own.patches)
                self._breaks += [
                    BrokenImport(module, used, row["provider"], "", entry, root, row)
                    for row, used in self._described(module)
                ]
                yield from ((module, each, entry) for each in own.uses)
        name = str(use).removeprefix(modules[-1].name).partition(".")[2].partition(".")[0]
        if name and not lacking and (loaded := self._site.loaded_for(modules[-1], name)):
            yield modules[-1], loaded, entry

    def _resolve(self, use: NameUse) -> tuple[list[SiteModule], SiteModule | None, str]:
        """The modules along a dotted name; and the last of them with the name that it lacks, if it is sure to."""
        site, modules, name = self._site, list[SiteModule](), ""
        for part in use.module.split("."):
            name = f"{name}.{part}" if name else part
            if not (found := site.find(name)):
                return modules, site.lacks_module(name) if modules else None, name
            modules.append(found)
        for part in filter(None, use.path.split(".")):
            holder = modules[-1]
            if site.lacks_name(holder, part):
                return modules, holder, f"{holder.name}.{part}"
            unbound = use.kind == "from" and part not in site.facts(holder).names
            if not (found := site.find(f"{holder.name}.{part}") if unbound else site.submodule(holder, part)):
                break
            modules.append(found)
        return modules, None, ""

    def _described(self, module: SiteModule) -> Iterator[tuple[Mapping[str, str], NameUse]]:
        """The rows that say that importing this module fails."""
        file = module.contents.file
        for row in self._rows:
            if fnmatchcase(module.name, row["module"]) and pip_allows(row["versions"], file.version):
                reads = (use for use in self._site.facts(module).uses if str(use) == row["reads"])
                use = next(reads, None) if row["reads"] else NameUse("import", module.name, "", 0)
                # A source distribution is compiled against what is installed.
                if use and fnmatchcase(file.name, row["distribution"]) and (file.tags or row["reads"]):
                    yield row, use

    def _has(self, name: str, versions: str) -> bool:
        return name in self._site.releases and pip_allows(versions, self._site.releases[name].file.version)
