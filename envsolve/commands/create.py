"""`create`: fix a recipe in memory, install it, build its extensions, import, launch kernels, and lock."""

from __future__ import annotations

import hashlib
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from tempfile import TemporaryDirectory

from envsolve.commands import blame, revival, saving
from envsolve.commands.bounds import Cure
from envsolve.commands.context import RunContext
from envsolve.commands.create_context import CreateContext
from envsolve.commands.fix import FixRequest, repair
from envsolve.commands.furnishing import Furnished, Furnisher
from envsolve.commands.proving import Solving
from envsolve.commands.revival import Revival
from envsolve.commands.settling import Settled, Settler
from envsolve.commands.trying import ImportTrial
from envsolve.environments import building, interpreter
from envsolve.environments.distributions import DistributionChecker
from envsolve.environments.importing import compiling
from envsolve.environments.prefix import Prefix
from envsolve.environments.runner import TIMEOUT, Launch, launch
from envsolve.formats.installed.read import read_environment
from envsolve.imports.cures import Bound
from envsolve.imports.project import ProjectCode, ProjectUse
from envsolve.indexes.errors import CannotAsk
from envsolve.machines.probe import probe
from envsolve.model.errors import InputError
from envsolve.model.findings import Finding, worst_first
from envsolve.model.spec import Spec
from envsolve.model.text import Document, redact
from envsolve.model.walking import is_within
from envsolve.needs.context import caution
from envsolve.project import period, removed_apis
from envsolve.report.creation import Creation
from envsolve.rules import removed_api, undeclared_import

_RETRIES = 8
_MODULE = re.compile(r"[^\W\d]\w*(?:\.\w+)*")


@dataclass(frozen=True, slots=True)
class CreateRequest:
    prefix: str
    fix: FixRequest
    imports: tuple[str, ...] = ()
    build_all: bool = False


@dataclass(frozen=True, slots=True)
class _Attempt:
    settled: Settled
    furnisher: Furnisher
    furnished: Furnished
    imports: ImportTrial | None
    """None when a build failed."""

    def improves_on(self, other: _Attempt) -> bool:
        """An error has gone, though another may now show. What built or was ready must stay so."""
        worse = (other.imports and not self.imports) or (self.faults and not other.faults)
        return bool(other.errors - self.errors) and not worse

    @property
    def errors(self) -> frozenset[str]:
        """The faults, and the failures of central code and of builds that would not stop `ready`."""
        central = (own.error for use, own in (self.imports.failures if self.imports else ()) if use.central)
        return self.faults.union(central, (build.pin.name for build, _ in self.furnished.unbuilt))

    @property
    def faults(self) -> frozenset[str]:
        if self.furnished.failed:
            return frozenset([self.furnished.failed[0].pin.name or self.furnished.failed[0].line])
        return frozenset(outcome.error for _, outcome in self.imports.blocking) if self.imports else frozenset()


def create(given: RunContext, path: str, request: CreateRequest, solving: Solving) -> Creation:
    context = CreateContext(given.options, given.directory)
    prefix, spec = _checked(path, request, solving.wheelhouse), context.main_recipe(path)
    recipe = context.recipe_of(spec)
    directory = recipe.repository.root if recipe else path if os.path.isdir(path) else os.path.dirname(path) or "."
    solving = replace(solving, matrix=context.matrix)
    solving.say("this builds source distributions and imports packages, which runs their code")
    when = None if solving.as_of or request.fix.latest else _period(spec, directory, solving)
    chosen = Revival(when.day if when else None, ProjectCode(directory))
    context.learn(chosen.day, chosen.code)
    fixing = replace(request.fix, demands=replace(request.fix.demands, solved=True, verify=False))
    solving = replace(solving, revival=chosen)
    fixed, repaired = repair(context, spec.path, fixing, solving)
    written = context.as_spec(spec, directory) if not repaired and spec.variants and not fixing.write else None
    if written and (second := repair(context, written.path, fixing, solving))[1]:
        fixed, repaired = second
        chosen.notes["spec"] = f"the change does not fit {spec.path}'s commands; --output FILE.yml saves it as a spec"
    result = Creation(
        status="undecided" if fixed.status == "undecided" else "impossible",
        prefix=prefix.path,
        path=spec.path,
        date=str(when.day) if when else "",
        date_reason=when.why if when else "",
        findings=fixed.findings,
        blockers=fixed.blockers,
        machines=fixed.machines,
        _documents=spec.documents,
    )
    if not (repaired and repaired.solved):
        return result
    making = _Making(context, request, prefix, repaired.solved.settler, chosen, _identity(spec, request, result))
    try:
        with prefix.claimed(), TemporaryDirectory(prefix="envsolve-", ignore_cleanup_errors=True) as scratch:
            result = making.finish(making.install(repaired.solved, scratch), result)
    except (CannotAsk, OSError) as error:
        why = f"{error.strerror}: {error.filename or prefix.path}" if isinstance(error, OSError) else redact(str(error))
        result = replace(_described(result, repaired.solved), status="failed", proof="solved", blockers=(why,))
    result = replace(result, notes=(*chosen.notes.values(), *result.notes))
    return making.saved(result, path) if result.status == "ready" else result


class _Making:
    def __init__(
        self,
        context: CreateContext,
        request: CreateRequest,
        prefix: Prefix,
        settler: Settler,
        chosen: Revival,
        identity: str,
    ) -> None:
        self._context, self._request, self._prefix = context, request, prefix
        self._settler, self._notes, self._identity = settler, chosen.notes, identity
        self._cures: list[Cure] = []
        self._errors: dict[str, dict[str, None]] = {}
        """What each module has failed with, over all attempts."""
        targets = {gpu.arch for machine in context.machines() for gpu in machine.gpus}
        self._here = not context.launcher and bool(targets & {gpu.arch for gpu in probe().gpus})
        self._last: _Attempt
        self._stated = cache(lambda: context.stated_anywhere(chosen.code.directory))

    def install(self, settled: Settled, scratch: str) -> _Attempt:
        """Install and import. After a failure, change the package to blame and try again."""
        if self._prefix.record.get("identity") == self._identity:
            for bounds, reason in self._prefix.record["cures"]:
                self._cures.append(Cure(tuple(Bound(*each) for each in bounds), reason))
                settled = self._cured(settled, self._cures[-1]) or settled
        best = latest = self._attempt(settled, scratch)
        tried: set[object] = set()
        seen = {best.errors}
        for _ in range(_RETRIES):
            if not (found := self._next_change(best, tried)):
                break
            cure, changed = found
            latest = self._attempt(changed, scratch)
            if latest.errors not in seen and latest.improves_on(best):
                best = latest
                seen.add(best.errors)
                self._cures.append(cure)
        return best if best is latest else self._attempt(best.settled, scratch)

    def finish(self, attempt: _Attempt, result: Creation) -> Creation:
        self._last = attempt
        settled, furnished, python = attempt.settled, attempt.furnished, interpreter.find(self._prefix.path)
        checks = (*furnished.checks, *(attempt.imports.checks() if attempt.imports else ()))
        findings = [*(attempt.imports.findings() if attempt.imports else ()), *_remaining(attempt)]
        findings = worst_first(finding for finding in findings if finding.code not in self._context.ignore)
        result = replace(_described(result, settled), status="failed", proof="solved", python=python, checks=checks)
        result = replace(result, findings=tuple(findings), skipped=tuple(furnished.skipped.items()))
        self._prefix.note(identity=self._identity, cures=self._cures)
        if attempt.faults:
            self._prefix.unfinished()
            return replace(result, blockers=tuple(self._blockers(attempt)))
        result = replace(
            result, proof="imported", notes=(*result.notes, *(attempt.imports.notes() if attempt.imports else ()))
        )
        if self._here or self._context.launcher:
            settled.options.say("launching kernels")
            launched = self._launched(python, attempt)
            result = replace(result, checks=(*checks, *launched.checks), findings=(*launched.findings, *findings))
            if launched.verdict != "pass":
                self._prefix.unfinished()
                return replace(result, status="failed" if launched.verdict == "fail" else "undecided")
            result = replace(result, proof="launched")
        else:
            notes = (*result.notes, "no kernel was launched; on the target, run `envsolve verify`")
            result = replace(result, notes=notes, findings=(*self._of_unlisted(python, settled), *findings))
        locks = {self._prefix.own(name): text for name, text in attempt.furnisher.locks().items()}
        for name, text in locks.items():
            self._prefix.write(name, text)
        activate = self._prefix.activation(_variables(attempt))
        self._prefix.note(status="ready")
        return replace(result, status="ready", activate=activate, locks=tuple(locks))

    def saved(self, result: Creation, path: str) -> Creation:
        request, draft = self._request.fix, self._last.settled.draft
        new = [Document(request.lock, next(iter(self._last.furnisher.locks().values())))] if request.lock else []
        new += [saving.as_output(draft, request.output)] if request.output else []
        if new or (request.write and draft.changed):
            saving.save([draft] * request.write, [path], new)
        return replace(result, written=(*(each.path for each in new), *(draft.changed if request.write else ())))

    def _launched(self, python: str, attempt: _Attempt) -> Launch:
        """A GPU package that the project does not import may fail with a warning."""
        launcher, variables = self._context.launcher, _variables(attempt)
        needed = {module.contents.file.name for module in attempt.settled.imports.imported}
        checker = DistributionChecker(python, self._context.matrix, TIMEOUT, launcher, variables, needed)
        return checker.after(launch(python, launcher=launcher, variables=variables))

    def _of_unlisted(self, python: str, settled: Settled) -> Iterator[Finding]:
        """Warnings about the GPU packages that could be judged only from their installed files."""
        judged = {own.name for own in settled.judged[0].stack.packages.values() if own.build}
        spec = read_environment(python, self._context.matrix)
        for finding in self._context.assessor(spec).assess(spec).findings:
            if finding.needs_repair and finding.package not in judged:
                yield replace(caution(finding), span=None)

    def _attempt(self, settled: Settled, scratch: str) -> _Attempt:
        furnisher = Furnisher(settled, self._prefix, scratch, self._request.build_all, self._request.imports)
        furnisher.install_wheels()
        python = interpreter.find(self._prefix.path)
        sources = [own.path for own in settled.imports.imported if own.path.endswith(".py")]
        with compiling(python, [os.path.join(site, path) for site in self._prefix.sites()[:1] for path in sources]):
            attempt = _Attempt(settled, furnisher, furnisher.build(), None)
            if attempt.furnished.failed:
                return attempt
            settled.options.say("importing what the project imports")
            modules = attempt.furnished.modules
            trial = ImportTrial.run(settled, python, self._request.imports, modules, _variables(attempt), self._here)
        for use, outcome in trial.blocking:
            self._errors.setdefault(use.use.module, {})[outcome.brief] = None
        return replace(attempt, imports=trial)

    def _next_change(self, attempt: _Attempt, tried: set[object]) -> tuple[Cure, Settled] | None:
        for cure in self._suspects(attempt):
            if cure.bounds not in tried:
                tried.add(cure.bounds)
                if changed := self._cured(attempt.settled, cure):
                    return cure, changed
        return None

    def _cured(self, settled: Settled, cure: Cure) -> Settled | None:
        bounded = self._settler.bound(settled, cure)
        return self._settler.cure(bounded)[0] if bounded else None

    def _suspects(self, attempt: _Attempt) -> Iterator[Cure]:
        if attempt.furnished.failed:
            yield from blame.for_build(
                attempt.furnished.failed[0].pin.name, attempt.furnished.failed[1], attempt.settled
            )
        first = {
            outcome.error: (use, outcome)
            for use, outcome in reversed(attempt.imports.blocking if attempt.imports else [])
        }
        central = [(use, own) for use, own in (attempt.imports.failures if attempt.imports else ()) if use.central]
        yield from blame.for_absent((own for _, own in central), attempt.settled)
        needed = (own.absent for use, own in central if use.share and own.absent)
        yield from blame.for_stated(needed, attempt.settled, self._stated)
        for use, outcome in (each for each in reversed(first.values()) if not each[1].packages):
            yield from blame.for_framework(use.use.module, outcome, attempt.settled)
        for use, outcome in reversed(first.values()):
            yield from blame.for_library(outcome, attempt.settled)
            yield from blame.for_import(use.use.module, outcome, attempt.settled, bool(use.file))
            yield from blame.for_framework(use.use.module, outcome, attempt.settled)
        for build, log in attempt.furnished.unbuilt:
            yield from blame.for_build(build.pin.name, log, attempt.settled)

    def _blockers(self, attempt: _Attempt) -> Iterator[str]:
        if attempt.furnished.failed:
            build, log = attempt.furnished.failed
            self._prefix.write(self._prefix.own("build.log"), log)
            yield f"{build} does not build: {building.cause(log)} (the log is {self._prefix.own('build.log')})"
        elif attempt.imports:
            for error, use in list({own.error: use for use, own in attempt.imports.blocking}.items())[:5]:
                yield self._import_blocker(attempt.settled, use, error)

    def _import_blocker(self, settled: Settled, use: ProjectUse, error: str) -> str:
        """The last error alone may be the doing of a release that was only tried."""
        if why := next((note for url, note in self._notes.items() if revival.supplies(url, use.top)), ""):
            return f"{use.use.module}: {error}; {why}"
        errors = self._errors.get(use.use.module, {})
        if len(errors) < 2:
            return f"{use.use.module}: {error}"
        releases = ", ".join(map(str, settled.imports.site.suppliers.get(use.top, ()))) or use.use.module
        beside = ", ".join(settled.judged[0].stack.frameworks)
        tried = "; then ".join(errors)
        return f"{releases} imports with none of the releases tried{f' beside {beside}' * bool(beside)}: {tried}"


def _checked(path: str, request: CreateRequest, wheelhouse: str) -> Prefix:
    if not request.prefix:
        raise InputError("`create` needs a directory for the environment: pass --prefix")
    if odd := [name for name in request.imports if not _MODULE.fullmatch(name)]:
        raise InputError(f"--import takes a module's name, such as models.resnet, not {odd[0]!r}")
    if request.fix.demands.offline and not wheelhouse:
        raise InputError("`create` installs packages, so it cannot work --offline; --wheelhouse needs no network")
    prefix = Prefix(request.prefix)
    if is_within(prefix.path, path):
        raise InputError("holds the project itself; name another directory", request.prefix)
    return prefix


def _period(spec: Spec, directory: str, solving: Solving) -> period.Period | None:
    if not spec.variants or solving.wheelhouse:
        return None
    return period.of(spec, directory, revival.released(spec.variants[0], solving.options()))


def _identity(spec: Spec, request: CreateRequest, result: Creation) -> str:
    """Equal for two runs that ask the same, so that the second starts from what the first found."""
    texts = sorted(document.text for document in spec.documents.values())
    return hashlib.sha256(
        ascii((texts, request.imports, result.date, list(map(str, result.machines)))).encode()
    ).hexdigest()


def _described(result: Creation, settled: Settled) -> Creation:
    stack = ", ".join([*settled.judged[0].stack.frameworks, f"Python {settled.solved.python}"])
    unwritten = [str(own.new) for own in settled.unwritten if own.new and own.reason]
    notes = (f"also installed, though the recipe cannot say it: {', '.join(unwritten)}",) * bool(unwritten)
    return replace(
        result, notes=notes, stack=stack, changes=tuple(settled.draft.lines()), diff=settled.draft.diff(), findings=()
    )


def _variables(attempt: _Attempt) -> dict[str, str]:
    """What the activation script sets."""
    variant = attempt.settled.written
    own = {name: each.value for name, each in variant.variables.items() if name.isidentifier()}
    return {**own, **attempt.furnished.variables}


def _remaining(attempt: _Attempt) -> Iterator[Finding]:
    """The rules' warnings about the set, and the lines of the project that use what its packages have dropped."""
    settled = attempt.settled
    warnings = (each for trial in settled.judged for each in trial.findings if each.severity == "warning")
    yield from dict.fromkeys(each for each in warnings if each.code != undeclared_import.CODE)
    for use in removed_apis.broken_by(settled.settler.removed, {}, settled.versions):
        yield removed_api.finding(use.package, use.removed_in, use.api, use.replacement, use.span, use.evidence)
