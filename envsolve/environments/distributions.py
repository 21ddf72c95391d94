"""Checks for installed GPU distributions that have no launch script: import, libraries, and kernels at the driver."""

from __future__ import annotations

import glob
import json
import os
import time
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from envsolve.binaries import facts, loaders
from envsolve.binaries.containers import library_at
from envsolve.binaries.library import Library
from envsolve.binaries.search import LibrarySearch
from envsolve.environments import causes, loading
from envsolve.environments.job import Job
from envsolve.environments.runner import TIMEOUT, Launch
from envsolve.environments.scripts import linking
from envsolve.formats.installed import measuring, scanning
from envsolve.formats.installed.read import Installation, read_installation
from envsolve.formats.installed.records import InstalledRecord
from envsolve.matrix.catalogue import Matrix
from envsolve.model import sonames
from envsolve.model.build import KERNELS, Build
from envsolve.model.checks import Check, Status
from envsolve.model.findings import Evidence, Finding, verdict
from envsolve.model.kernels import Group
from envsolve.model.machine import Gpu
from envsolve.model.stack import CUDNN, OPTIONAL_GPU, PackageRole
from envsolve.rules import not_launched

if TYPE_CHECKING:
    from envsolve.binaries.contents import ScanResult

_NO_KERNEL_IMAGE, _PTX_TOO_NEW = 209, 222


@dataclass(frozen=True, slots=True)
class DistributionChecker:
    """A failure is an error, unless only a feature depends on it or most people run the package on the CPU."""

    python: str
    matrix: Matrix
    timeout: float = TIMEOUT
    launcher: Sequence[str] = ()
    variables: Mapping[str, str] = field(default_factory=dict)
    needed: Container[str] | None = None
    """The distributions whose failure is an error; by default all."""

    def after(self, launched: Launch, installation: Installation | None = None) -> Launch:
        """The outcome of the frameworks' checks, with those of the other distributions."""
        if not launched.gpus:
            return launched
        results = list(self._results(installation or read_installation(self.python, self.matrix), launched.gpus))
        found = [finding for _, finding in results if finding]
        earlier = (finding for finding in launched.findings if not (results and finding == causes.NO_FRAMEWORK))
        verdicts = (launched.verdict, verdict(found))
        return replace(
            launched,
            checks=(*launched.checks, *(check for check, _ in results)),
            findings=(*earlier, *found),
            verdict="fail" if "fail" in verdicts else "undecided" if "undecided" in verdicts else "pass",
        )

    def _results(self, installation: Installation, gpus: Sequence[Gpu]) -> Iterator[tuple[Check, Finding | None]]:
        installed = {pin.name for step in installation.spec.variants[0].steps for pin in step.pins}
        frameworks = [row["requirement"] for row in self.matrix.table("abis") if row["symbols"]]
        for record, build in installation.built:
            role = self.matrix.role(build.name, record.pin.ecosystem)
            if not _has_launch_script(record, role, self.matrix) and (contents := scanning.gpu_contents(record)):
                unneeded = self.needed is not None and build.name not in self.needed
                subject = _Subject(record, build, contents, unneeded or bool(role and OPTIONAL_GPU in role.traits))
                yield from subject.linked([name for name in frameworks if name in installed], self._run)
                yield from subject.by_headers(gpus) if self.launcher else subject.loaded(self.timeout)

    def _run(self, plan: object) -> tuple[dict[str, str], str]:
        """Each step that ended with its error, and all else that the process printed."""
        with open(linking.__file__, encoding="utf-8") as file:
            program = f"{file.read()}\nmain({json.dumps(plan)!r})\n"
        errors, log = dict[str, str](), []
        with Job(self.python, program, self.launcher, {**os.environ, **self.variables}) as job:
            # Until the script has said that it started, the job may be waiting in a scheduler's queue.
            while line := job.line(self.timeout if errors or not self.launcher else None).decode(errors="replace"):
                if line.startswith(linking.MARK):
                    errors.update([json.loads(line.removeprefix(linking.MARK))])
                else:
                    log.append(line)
        return errors, "".join(log)


def _has_launch_script(record: InstalledRecord, role: PackageRole | None, matrix: Matrix) -> bool:
    """A framework's script also covers the distributions named after it, such as `jaxlib` and `numba-cuda`."""
    scripted = tuple(row["package"] for row in matrix.table("checks"))
    return bool(role and measuring.is_described(record.pin, role) and role.project.startswith(scripted))


class _Subject:
    def __init__(self, record: InstalledRecord, build: Build, contents: ScanResult, optional: bool) -> None:
        self._root, self._contents, self._optional = record.root, contents, optional
        self._build = build if build.conda else facts.measured(build, contents)
        self._parts = facts.anatomy(contents, build.platform)
        self._packages = {path.removesuffix("/__init__.py") for path in record.files if path.endswith("/__init__.py")}

    def linked(
        self, frameworks: list[str], run: Callable[[object], tuple[dict[str, str], str]]
    ) -> Iterator[tuple[Check, Finding | None]]:
        needs = self._needs()
        plan = {**self._entry(frameworks), "needs": needs, "folders": self._folders(), "frameworks": frameworks}
        started = time.monotonic()
        errors, log = run(plan)
        if (error := errors.get("import", "the process crashed or hung while importing")) != "":
            name = f"{self._build.name} import"
            cause = causes.explain([causes.Failed(name, self._build.name, error, log, "", False)])[0]
            guarded = facts.loading(self._parts.core, self._contents) == "guarded"
            yield self._failed(Check(name, "", "fail", time.monotonic() - started, error), cause, guarded)
            return
        yield self._check("import", "pass", self._build.full_version, time.monotonic() - started), None
        if error := errors.get("libraries", "the process crashed or hung while opening them"):
            code = "cudnn-mismatch" if f"lib{CUDNN}" in error else "toolkit-mismatch"
            cause = self._finding(code, f"{self._build} cannot open a library that it needs: {error}")
            yield self._failed(self._check("libraries", "fail", error), cause, False)
        elif needs:
            yield self._check("libraries", "pass", " ".join(map("|".join, needs))), None

    def loaded(self, timeout: float) -> Iterator[tuple[Check, Finding | None]]:
        """One fat binary of each of the main library's deciding lists goes to the driver; one must load."""
        if not (kernels := self._parts.kernels):
            return
        started = time.monotonic()
        try:
            answers = loading.load(
                [image for each in self._parts.main for image in self._samples(each)], timeout=timeout
            )
        except loading.NoGpu as error:
            yield self._untried(error.cause)
            return
        for index, of_gpu in enumerate(zip(*answers, strict=True)):
            best = min(of_gpu, key=lambda answer: (answer.code != 0, answer.code in (_NO_KERNEL_IMAGE, _PTX_TOO_NEW)))
            if best.code == 0:
                check, finding = self._check("kernels", "pass", str(kernels), time.monotonic() - started), None
            elif best.code in (_NO_KERNEL_IMAGE, _PTX_TOO_NEW):
                check, finding = self._refused(kernels, best.gpu, best.name, best.code == _PTX_TOO_NEW)
            else:  # Such as relocatable code, which loads only once it is linked.
                ((check, finding),) = self.by_headers([best.gpu])
            yield replace(check, device=f"cuda:{index} {best.gpu.name}"), finding

    def by_headers(self, gpus: Sequence[Gpu]) -> Iterator[tuple[Check, Finding | None]]:
        """Where the driver cannot be asked. Only the driver can tell whether it compiles a PTX image."""
        if not (kernels := self._parts.kernels):
            return
        for gpu in dict.fromkeys(gpus):
            if (fit := kernels.fit(gpu.arch)) == "native":
                yield self._check("kernels", "pass", f"{kernels} (read from their headers)"), None
            elif fit == "none":
                yield self._refused(kernels, gpu, f"no code for {gpu.arch}", False)
            else:
                yield self._untried(f"they are PTX for {gpu}, and its driver was not asked to compile them")

    def _refused(self, kernels: Group, gpu: Gpu, answer: str, ptx_too_new: bool) -> tuple[Check, Finding]:
        older = gpu.arch < min((*kernels.sass, *kernels.ptx)).arch
        code = "ptx-too-new" if ptx_too_new else "arch-dropped" if older else "arch-too-new"
        message = f"the driver refuses the kernels of {self._build} on {gpu}: they are for {kernels}"
        check = self._check("kernels", "fail", f"{answer}: built for {kernels}")
        return self._failed(check, self._finding(code, message), KERNELS in self._build.optional)

    def _untried(self, why: str) -> tuple[Check, Finding]:
        message = f"the kernels of {self._build} were not tried: {why}"
        needed = not self._optional and KERNELS not in self._build.optional
        note = Finding(code=not_launched.CODE, severity="note", message=message, undecided=needed)
        return self._check("kernels", "skipped", why), replace(note, package=self._build.name)

    def _entry(self, frameworks: list[str]) -> dict[str, list[str]]:
        """What to import: the framework that it extends, its package, and its main module or library."""
        core, only = self._parts.core, len(self._parts.main) == 1
        first = frameworks if any(library.linkage.imports for library in core) else []
        paths = [library.path.rpartition("site-packages/")[2] for library in core]
        packages = {name.rpartition("site-packages/")[2] for name in self._packages}
        tops = sorted({path.partition("/")[0] for path in paths} & packages)
        # A module in a folder that is no package is loaded by the package's own means.
        modules = [
            ".".join([*path.split("/")[:-1], loaders.stem(path)])
            for library, path in zip(core, paths, strict=True)
            if only and library.linkage.module and os.path.dirname(path) in ("", *packages)
        ]
        operators = [each.path for each in self._parts.main if only and each.linkage.imports and not modules]
        return {"modules": first + tops + modules, "opened": [os.path.join(self._root, path) for path in operators]}

    def _needs(self) -> list[list[str]]:
        """Importing has resolved what its modules link. This leaves what it opens later, cuDNN's parts among them."""
        needed = [name for name in self._build.opens if name not in self._build.optional]
        return [name.split("|") for name in needed if not sonames.first(name).of_driver]

    def _folders(self) -> list[str]:
        folders = [
            folder.replace("${ORIGIN}", "$ORIGIN").replace(
                "$ORIGIN", os.path.dirname(os.path.join(self._root, each.path))
            )
            for each in self._parts.core
            for folder in each.linkage.runpath
        ]
        wheels = glob.glob(os.path.join(glob.escape(self._root), "nvidia", "*", "lib"))
        return folders + (wheels if self._contents.loader.finds_wheels else [])

    def _samples(self, main: Library) -> Iterator[bytes]:
        library, kernels = library_at(self._root, main.path, LibrarySearch()), self._parts.kernels
        places = (
            {g._replace(size=1): at for g, at in zip(library.groups, library.samples, strict=True)} if library else {}
        )
        with open(os.path.join(self._root, main.path), "rb") as file:
            for place in [places[kernels]] if kernels in places else places.values():
                file.seek(place.offset)
                yield file.read(place.size)

    def _check(self, step: str, status: Status, detail: str, seconds: float = 0.0) -> Check:
        return Check(f"{self._build.name} {step}", "", status, seconds, detail)

    def _finding(self, code: str, message: str) -> Finding:
        return Finding(
            code=code,
            severity="error",
            message=message,
            help="`envsolve audit --env` says what it needs",
            package=self._build.name,
            evidence=(Evidence(message, "measured", "envsolve verify"),),
        )

    def _failed(self, check: Check, finding: Finding, optional: bool) -> tuple[Check, Finding]:
        if optional or self._optional:
            return replace(check, status="skipped"), replace(finding, severity="warning")
        return check, finding
