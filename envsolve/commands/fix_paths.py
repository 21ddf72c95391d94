"""`fix` from the paths that the user names to the files on disk: repair each in memory, then write all or none."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace

from envsolve.commands.context import RunContext
from envsolve.commands.fix import FixRequest, repair
from envsolve.commands.proof import Repaired
from envsolve.commands.proving import Solving
from envsolve.formats.drafts import Draft
from envsolve.model.errors import InputError
from envsolve.model.text import Document
from envsolve.report.fixes import Fix
from envsolve.report.several_fixes import Fixes
from envsolve.rules import removed_api


def fix(setting: RunContext, paths: Sequence[str], request: FixRequest, solving: Solving) -> Fix | Fixes:
    """One path gives a `Fix`, and several give `Fixes`."""
    if len(paths) == 1:
        return fix_one(setting, paths[0], request, solving)
    if request.output or request.lock or "-" in paths:
        raise InputError("--output, --lock and standard input serve one spec; name one path")
    repairs = {path: _repair(setting.at(path), path, request, solving) for path in _outermost(setting, paths)}
    drafts = {path: repaired.draft for path, (_, repaired) in repairs.items() if repaired}
    results = {path: result for path, (result, _) in repairs.items()}
    for path, draft in drafts.items():
        if reason := _clash(setting, draft, list(drafts.values())):
            results[path] = replace(results[path], status="impossible", blockers=(reason,))
    complete = len(drafts) == len(results) and all(result.status != "impossible" for result in results.values())
    if request.write and complete:
        from envsolve.commands import saving

        backups = saving.save(list(drafts.values()), paths)
        for path, draft in drafts.items():
            stems = tuple(f"{name}." for name in draft.changed)
            own = tuple(backup for backup in backups if backup.startswith(stems))
            results[path] = replace(results[path], written=tuple(draft.changed), backups=own)
    return Fixes(results=tuple(results.values()), withheld=request.write and not complete)


def fix_one(setting: RunContext, path: str, request: FixRequest, solving: Solving) -> Fix:
    result, repaired = _repair(setting, path, request, solving)
    if not repaired or not (request.write or request.output or request.lock):
        return result
    from envsolve.commands import saving

    if request.lock and not repaired.lock:
        why = repaired.note or "no solver was asked"
        raise InputError(f"--lock needs a solved set, and nothing was written: {why}")
    new = [Document(request.lock, repaired.lock)] if request.lock else []
    new += [saving.as_output(repaired.draft, request.output)] if request.output else []
    drafts = [repaired.draft] if request.write else []
    backups = saving.save(drafts, [path], new)
    written = (*(document.path for document in new), *(name for draft in drafts for name in draft.changed))
    return replace(result, written=written, backups=tuple(backups))


def _repair(setting: RunContext, path: str, request: FixRequest, solving: Solving) -> tuple[Fix, Repaired | None]:
    """A recipe is not fixed while an extension that it compiles needs a header that the new stack lacks."""
    result, repaired = repair(setting, path, request, solving)
    if not (repaired and setting.recipe_of(repaired.draft.spec)):
        return result, repaired
    from envsolve.commands import recipes

    spec = repaired.draft.spec
    findings = recipes.with_own_code(setting, setting.assessor(spec).assess(spec)).findings
    errors = [own for own in findings if own.code == removed_api.CODE and own.severity == "error"]
    if not errors:
        return result, repaired
    told = {(own.code, own.file, own.line) for own in errors}
    rest = (own for own in result.findings if (own.code, own.file, own.line) not in told)
    blockers = (*result.blockers, "the project's own code must change too, at the lines above")
    return replace(result, status="undecided", findings=(*errors, *rest), blockers=blockers), repaired


def _outermost(setting: RunContext, paths: Sequence[str]) -> list[str]:
    """Without a file that another of the paths includes, since it is repaired as a part of that one."""
    from envsolve.project.discovery import without_included

    files = [path for path in paths if not os.path.isdir(path)]
    specs = {path: setting.read(path) for path in files}
    kept = {id(spec) for spec in without_included(list(specs.values()))}
    return [path for path in dict.fromkeys(paths) if path not in specs or id(specs[path]) in kept]


def _clash(setting: RunContext, draft: Draft, drafts: Sequence[Draft]) -> str:
    """Why a repaired spec cannot stand beside the changes that the others make to files that it includes."""
    for other in drafts:
        shared = {path: text for path, text in other.changed.items() if path in draft.spec.documents}
        if other is draft or all(draft.changed.get(path) == text for path, text in shared.items()):
            continue
        if not shared.keys() & draft.changed.keys():
            spec = draft.read({**draft.changed, **shared})
            if not any(finding.needs_repair for finding in setting.assessor(spec).assess(spec).findings):
                continue
        return f"it shares {', '.join(shared)} with {other.spec.path}, whose fix changes that in another way"
    return ""
