"""Running what a project imports in its new environment, and judging what fails."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from envsolve.commands.settling import Settled
from envsolve.environments.importing import ImportOutcome, run_imports
from envsolve.imports.project import ProjectUse, named
from envsolve.model.checks import Check
from envsolve.model.findings import Evidence, Finding
from envsolve.rules import import_fails

_SHOWN_ASIDE = 3


@dataclass(frozen=True, slots=True)
class ImportTrial:
    outcomes: Sequence[tuple[ProjectUse, ImportOutcome]]
    on_target: bool
    """Whether this machine has the driver that some packages load as they are imported."""

    @staticmethod
    def run(
        settled: Settled,
        python: str,
        asked: Sequence[str],
        built: Sequence[str],
        variables: Mapping[str, str],
        on_target: bool,
    ) -> ImportTrial:
        """`asked` are the user's modules. `built` are compiled extensions, which load after their framework."""
        code, stack = settled.code, settled.judged[0].stack
        used = {each.top for each in settled.imports.uses}
        frameworks = [
            own.project
            for own in stack.packages.values()
            if own.kind.computes and own.project in settled.imports.site.suppliers
        ]
        first = list(named(name for name in frameworks if built or not used))
        uses = [each for each in settled.imports.uses if str(each.use) not in code.patches]
        own = list(named(asked))
        everything = [*first, *uses, *named(built), *own]
        folders = [os.path.abspath(os.path.join(code.directory, name)) for name in ("", "src")]
        distinct = list(dict.fromkeys(each.use._replace(line=0) for each in everything))
        found = run_imports(python, distinct, {each.use: folders for each in own}, variables)
        outcomes = [(each, found[each.use._replace(line=0)]) for each in everything]
        # The project's own modules are on the path only when its scripts run.
        kept = [
            (each, result)
            for each, result in outcomes
            if not (each.file and result.absent == each.top and code.holds(each.top))
        ]
        return ImportTrial(kept, on_target)

    @property
    def failures(self) -> list[tuple[ProjectUse, ImportOutcome]]:
        return [(use, own) for use, own in self.outcomes if own.error and (self.on_target or not own.needs_driver)]

    @property
    def blocking(self) -> list[tuple[ProjectUse, ImportOutcome]]:
        return [each for each in self.failures if _blocks(*each)]

    def checks(self) -> Iterator[Check]:
        """One for each top-level package that central code imports."""
        tops: dict[str, list[tuple[ProjectUse, ImportOutcome]]] = {}
        for use, outcome in self.outcomes:
            if not use.is_standard or outcome.error:
                tops.setdefault(use.top if use.file else use.use.module, []).append((use, outcome))
        blocking = self.blocking
        for top, own in tops.items():
            seconds = round(sum({id(outcome): outcome.seconds for _, outcome in own}.values()), 3)
            if failed := [outcome for use, outcome in own if (use, outcome) in blocking]:
                yield Check(f"import {top}", "", "fail", seconds, failed[0].error[:160])
            elif any(outcome.needs_driver for _, outcome in own):
                yield Check(f"import {top}", "", "skipped", detail="it loads the GPU driver, which this machine lacks")
            elif not own[0][1].error:
                yield Check(f"import {top}", "", "pass", seconds)

    def findings(self) -> list[Finding]:
        """Each line that blocks or stops an entry point. A package that cannot load is told of once."""
        told = (each for each in self.failures if each[0].share or _blocks(*each))
        lines = {
            own.error if own.packages or own.absent else (use.file, use.use.line): (use, own)
            for use, own in reversed(list(told))
        }
        return [_finding(use, outcome) for use, outcome in reversed(lines.values())]

    def notes(self) -> Iterator[str]:
        """The other files that will not import, each with the first module that fails."""
        aside = {use.file: use.top for use, own in reversed(self.failures) if not (use.share or _blocks(use, own))}
        shown = ", ".join(f"{file} ({top})" for file, top in sorted(aside.items())[:_SHOWN_ASIDE])
        if aside:
            more = f" and {len(aside) - _SHOWN_ASIDE} more" * (len(aside) > _SHOWN_ASIDE)
            yield f"not covered, as no entry point imports them: {shown}{more}"


def _blocks(use: ProjectUse, outcome: ImportOutcome) -> bool:
    """A module that the recipe never installs may serve one optional script. What it does install must work."""
    return use.share >= 0.5 if outcome.absent == use.top else use.central


def _finding(use: ProjectUse, outcome: ImportOutcome) -> Finding:
    span, certain = use.span if use.file else None, _blocks(use, outcome)
    if outcome.absent == use.top:
        return import_fails.not_installed(use.top, "", span, certain)
    seen = Evidence(f"{use.use} was imported in the new environment", "measured", "envsolve create")
    return import_fails.seen(
        str(use.use), use.top, outcome.error, span, seen, certain, in_package=bool(outcome.packages)
    )
