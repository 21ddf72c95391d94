"""Bringing a prefix to a solved set: wheels first, then source builds, with CUDA extensions checked afterwards."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from envsolve.binaries.containers import scan
from envsolve.commands.settling import Settled
from envsolve.environments import building, toolchain
from envsolve.environments.building import Builder, SourceBuild
from envsolve.environments.installing import Installer
from envsolve.environments.prefix import Prefix
from envsolve.imports.site import top_level
from envsolve.indexes.addresses import is_remote, public
from envsolve.indexes.errors import CannotAsk
from envsolve.model.checks import Check
from envsolve.model.kernels import Arch
from envsolve.model.spec import Pin, Step
from envsolve.solvers import lock_text
from envsolve.solvers.allowed import Allowed
from envsolve.solvers.lock import final_pins

_UNPACKED_PER_BYTE = 2.2
_QUICK_BUILD = 180.0


@dataclass
class Furnished:
    checks: list[Check] = field(default_factory=list)
    skipped: dict[str, str] = field(default_factory=dict)
    """Why each was left out."""
    failed: tuple[SourceBuild, str] | None = None
    """A build that is needed, with its log."""
    unbuilt: list[tuple[SourceBuild, str]] = field(default_factory=list)
    """The releases that do not build and that no import leads to, with their logs."""
    built: list[SourceBuild] = field(default_factory=list)
    modules: list[str] = field(default_factory=list)
    """The compiled modules of the CUDA extensions."""
    variables: dict[str, str] = field(default_factory=dict)


class Furnisher:
    """Raises CannotAsk when an installer fails."""

    def __init__(self, settled: Settled, prefix: Prefix, scratch: str, build_all: bool, asked: Sequence[str]) -> None:
        self._asked = {module.partition(".")[0] for module in asked}
        self._settled, self._prefix, self._build_all = settled, prefix, build_all
        self._installer = Installer(settled.solved, settled.options, prefix.path, scratch)
        self._say = settled.options.say
        self._done = Furnished()
        stack = settled.judged[0].stack
        self._framework = next((own for own in stack.packages.values() if "builds-extensions" in own.kind.traits), None)
        self._archs: list[Arch] = sorted({gpu.arch for trial in settled.judged for gpu in trial.machine.gpus})

    def build(self) -> Furnished:
        """What has no wheel, once the wheels are in."""
        for build in self._builds():
            if not self._done.failed:
                self._build(build)
        return self._done

    def locks(self) -> dict[str, str]:
        """By file name. What must be built with the environment in view has a file of its own, to install last."""
        installer, builder = self._installer, Builder(self._installer, self._versions())
        late = [each for each in self._done.built if each.pin.url or builder.needs_environment(each)]
        early = {each.pin for each in self._done.built if each not in late}
        steps = [
            s._replace(pins=tuple(p for p in s.pins if installer.is_wheel(p) or p in early)) for s in installer.pip
        ]
        brought = tuple(
            Pin(name, "pip", f"=={version}") for name, version in self._prefix.record.get("brought", {}).items()
        )
        sources = steps[-1].sources if steps else ()
        variant = installer.solved.variant._replace(steps=(*installer.conda, *steps, Step("pip", brought, sources)))
        main = {
            "lock.yml" if installer.conda else "lock.txt": lock_text(
                replace(installer.solved, variant=variant, unproved=())
            )
        }
        header = "# Install after the lock, with: pip install --no-deps --no-build-isolation -r THIS_FILE\n"
        return main | ({"lock-builds.txt": header + "".join(f"{public(each.line)}\n" for each in late)} if late else {})

    def install_wheels(self) -> None:
        installer, prefix = self._installer, self._prefix
        installer.check_possible()
        base = [installer.solved.python, *map(str, final_pins(installer.conda))]
        wanted = {pin.name: pin for step in installer.pip for pin in step.pins}
        fresh = prefix.record.get("base") != base or not os.path.exists(prefix.record.get("python", ""))
        present = {} if fresh else self._versions()
        new = [pin for pin in wanted.values() if installer.is_wheel(pin) and present.get(pin.name) != pin.exact]
        gone = [name for name in prefix.record.get("packages", ()) if name not in wanted and name in present]
        if not (fresh or new or gone):
            return
        self._check_room(new)
        prefix.unfinished()
        if fresh:
            prefix.clear()
            prefix.record.pop("entries", None)
            prefix.note(base=None, builds={}, brought={})
            installer.make_python()
        # Removing one of two distributions that share files takes the other's too.
        shared = {own.file.name for group in self._settled.imports.site.sharing().values() for own in group}
        renewed = (
            sorted(shared & present.keys() & wanted.keys()) if shared & {*gone, *(pin.name for pin in new)} else []
        )
        installer.uninstall([*gone, *renewed])
        installer.install_wheels({name: version for name, version in present.items() if name not in renewed})
        prefix.drop_orphaned_hooks()
        if fresh:
            installer.add_pip()
        prefix.note(
            base=base, python=installer.python, packages=sorted(wanted), entries=sorted(os.listdir(prefix.path))
        )

    def _check_room(self, pins: list[Pin]) -> None:
        known = self._settled.imports.packages
        files = (own.files.file(pin) for pin in pins if (own := known.get(pin.name)) and own.files)
        size = sum(file.size for file in files if file)
        if size:
            self._say(
                f"the wheels come to {size / 1e9:.1f} GB, less what is cached"
                if size > 1e8
                else f"the wheels come to {size / 1e6:.0f} MB"
            )
        if (needed := size * _UNPACKED_PER_BYTE) > (free := self._prefix.free_bytes()):
            raise CannotAsk(
                f"about {needed / 1e9:.1f} GB are needed at {self._prefix.path}, and {free / 1e9:.1f} GB are free"
            )

    def _builds(self) -> Iterator[SourceBuild]:
        """In the recipe's order, with releases before the projects and repositories that may need them."""
        check = self._settled.imports
        for step in self._installer.pip:
            for pin in sorted(
                (pin for pin in step.pins if not self._installer.is_wheel(pin)), key=lambda pin: bool(pin.url)
            ):
                contents = check.site.releases.get(pin.name) if not pin.url else None
                build = SourceBuild(pin, step, contents.source if contents and not contents.file.tags else None)
                if build.folder:
                    build = replace(build, source=building.local_source(build.folder))
                    asked = "editable" in step.options or step.installer == "poetry"
                    if asked and not build.cuda and not building.has_tracked_metadata(build.folder):
                        build = replace(build, editable=True)
                yield build
        check.save()

    def _build(self, build: SourceBuild) -> None:
        options, url, check = self._settled.options, build.pin.url, self._settled.imports
        role = options.matrix.role(build.pin.name, "pip")
        # Others that hold CUDA sources, such as DeepSpeed, often leave them to be compiled at run time.
        compiles = bool(role and role.role == "extension") or build.pin.compiles
        contents = check.site.releases.get(build.pin.name)
        optional = (compiles or build.cuda) and not (self._build_all or self._is_needed(build))
        if is_remote(url) and not Allowed.by(options).address(url.removeprefix("git+")):
            self._done.skipped[str(build)] = "it lies outside the allowed sources"
        elif "build-in-place" in build.step.options and not build.cuda:
            self._done.skipped[str(build)] = (
                f"it is not an install; run `setup.py build_ext --inplace` in {build.folder}"
            )
        elif not url and not contents:
            self._done.skipped[str(build)] = "no allowed index has it"
        elif optional and (compiles or not self._installs_as_python(build)):
            self._done.skipped[str(build)] = "a CUDA build that none of the imports needs; --build-all builds it"
        elif optional or not (log := self._known_failure(build) or self._compile(build, compiles)):
            self._done.built.append(build)
        elif self._is_dispensable(build):
            self._prefix.note(builds={**self._prefix.record["builds"], public(build.line): {"log": log}})
            self._done.unbuilt.append((build, log))
            self._done.skipped[str(build)] = (
                f"none of the imports needs it, and it does not build ({building.cause(log)}); --build-all tries again"
            )
        else:
            self._done.failed = build, log

    def _is_dispensable(self, build: SourceBuild) -> bool:
        """Whether it is a release that the project's central code is not seen to import."""
        check = self._settled.imports
        contents = None if build.pin.url else check.site.releases.get(build.pin.name)
        if self._build_all or not (contents and self._settled.code.uses) or self._is_needed(build):
            return False
        return not any(module.contents is contents for module in check.imported)

    def _known_failure(self, build: SourceBuild) -> str:
        log: str = self._prefix.record["builds"].get(public(build.line), {}).get("log", "")
        return log if log and self._is_dispensable(build) else ""

    def _is_needed(self, build: SourceBuild) -> bool:
        """Whether an import that is sure to run may lead to it."""
        check, code = self._settled.imports, self._settled.code
        if not build.folder:
            contents = check.site.releases.get(build.pin.name)
            return not contents or check.needs(contents) or bool(self._asked & top_level(contents))
        if not code.uses or os.path.samefile(build.folder, code.directory):
            return True
        used = self._asked | {each.top for each in code.uses if each.central and not each.is_standard}
        return bool((used - check.site.suppliers.keys()) & building.words(build.folder))

    def _installs_as_python(self, build: SourceBuild) -> bool:
        """Whether it builds quickly, and without compiled code that would lack its kernels."""
        if self._prefix.record["builds"].get(public(build.line), {}).get("compiled"):
            return False
        if not self._install(build, {}, _QUICK_BUILD) and not self._libraries(build):
            return True
        self._installer.uninstall([build.pin.name] * (build.pin.name in self._versions()))
        self._prefix.note(builds={**self._prefix.record["builds"], public(build.line): {"compiled": True}})
        return False

    def _compile(self, build: SourceBuild, compiles: bool) -> str:
        """Gives the log of a failure."""
        try:
            variables = self._compilers() if compiles or build.cuda else {}
        except CannotAsk as error:
            if compiles:
                return f"error: {error}"
            variables = {}
        if log := self._install(build, variables, None):
            return log
        libraries = self._libraries(build)
        if build.folder and not build.editable and (hiding := building.place_beside_sources(build.folder, libraries)):
            return f"error: {hiding[0]} is tracked by git and hides the fresh build; remove it with `git rm`"
        return self._inspected(build, libraries, compiles) if variables else ""

    def _install(self, build: SourceBuild, variables: dict[str, str], limit: float | None) -> str:
        """Build it, unless the prefix has it from the same sources, framework and GPUs."""
        prefix, before = self._prefix, self._versions()
        stamp = [building.fingerprint(build), *([str(self._framework), str(self._archs)] if variables else ())]
        record = prefix.record["builds"].get(public(build.line), {})
        if record.get("stamp") == stamp and before.get(record["name"]) == record["version"]:
            return ""
        self._say(f"building {build}" + (f" for {', '.join(map(str, self._archs))}" if variables else ""))
        prefix.unfinished()
        self._installer.uninstall([name for name in {record.get("name", ""), build.pin.name} if before.pop(name, "")])
        framework = self._settled.imports.site.releases.get(self._framework.project if self._framework else "")
        builder = Builder(self._installer, before, framework.file.uploaded[:10] if framework else "")
        if log := builder.build(build, variables, limit):
            return log
        installed = prefix.installed()
        added = {name: own.version for name, own in installed.items() if name not in before}
        direct = [name for name in added if installed[name].read_text("direct_url.json")]
        name = build.pin.name if build.pin.name in added else next(iter(direct or added), "")
        record = {"name": name, "version": added.pop(name, None), "stamp": stamp}
        prefix.note(builds={**prefix.record["builds"], public(build.line): record})
        prefix.note(brought={**prefix.record["brought"], **added})
        return ""

    def _libraries(self, build: SourceBuild) -> dict[str, str]:
        installed = self._prefix.installed().get(self._prefix.record["builds"][public(build.line)]["name"])
        return building.libraries(installed) if installed else {}

    def _inspected(self, build: SourceBuild, libraries: dict[str, str], must_compile: bool) -> str:
        found = {name: [group for own in scan(path) for group in own.groups] for name, path in libraries.items()}
        for name, groups in found.items():
            if missed := [arch for arch in self._archs if any(group.fit(arch) == "none" for group in groups)]:
                return f"error: {name} has no kernels for {missed[0]}: its build script asks for {groups[0]}"
            if groups:
                self._done.checks.append(Check(f"inspect {name.partition('.')[0]}", "", "pass", detail=str(groups[0])))
                self._done.modules += [name.partition(".")[0].replace("/", ".")] * (name.count(".") > 1)
        if must_compile and libraries and not any(found.values()):
            return f"error: {build} was built without GPU kernels, as its build script looks for a GPU first"
        return ""

    def _compilers(self) -> dict[str, str]:
        if not (self._framework and self._framework.cuda and self._archs):
            raise CannotAsk("the set has no framework whose CUDA version the compiler could match")
        cuda, installer = self._framework.cuda, self._installer
        found = toolchain.variables(cuda, self._prefix.own(""), installer.target, installer.options)
        self._done.variables = {**found, **toolchain.architectures(self._archs, cuda)}
        return self._done.variables

    def _versions(self) -> dict[str, str]:
        return {name: own.version for name, own in self._prefix.installed().items()}
