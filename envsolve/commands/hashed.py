"""Fixing a requirements file that pins hashes: repair it without them, then compile it again from the solved set."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from envsolve.commands.context import RunContext
from envsolve.commands.proof import Repaired
from envsolve.formats.requirements.read import logical_lines
from envsolve.model.spec import Pin, Spec
from envsolve.model.text import Document
from envsolve.model.versions import canonical
from envsolve.report.fixes import Fix

if TYPE_CHECKING:
    from envsolve.commands.settling import Settled

_HASHES = re.compile(r"(?:(?:[ \t]|\\\r?\n)+--hash[= ]\w+:\w+)+")
_DEMAND = "--require-hashes"
_SET_ASIDE = "# require-hashes"
Repairer = Callable[[RunContext], tuple[Fix, Repaired | None]]


@dataclass(eq=False, repr=False)
class _WithoutHashes(RunContext):
    bare: dict[str, Document] = field(default_factory=dict)

    def read(self, path: str, overrides: Mapping[str, Document] = {}) -> Spec:
        return super().read(path, {**self.bare, **overrides})


def has_hashes(spec: Spec) -> bool:
    """Only a file that stands alone is compiled again."""
    return spec.format == "requirements" and len(spec.documents) == 1 and "--hash" in spec.documents[spec.path].text


def recompiled(context: RunContext, spec: Spec, repair: Repairer) -> tuple[Fix, Repaired] | None:
    """None when no change is needed, no solver was asked, or an index gives no hashes."""
    original = spec.documents[spec.path]
    bare = replace(original, text=_HASHES.sub("", original.text).replace(_DEMAND, _SET_ASIDE))
    result, repaired = repair(_WithoutHashes(context.options, context.directory, bare={spec.path: bare}))
    if not (repaired and repaired.solved and repaired.draft.changed):
        return None
    if not (text := _with_hashes(repaired.draft.changed[spec.path].text, original.text, repaired.solved)):
        return None
    changed = {spec.path: replace(original, text=text.replace(_SET_ASIDE, _DEMAND))}
    reasons = {(path, f"{line} \\"): reason for (path, line), reason in repaired.draft.reasons.items()}
    draft = replace(repaired.draft, spec=context.read(spec.path, changed), original=spec.documents, changed=changed)
    draft = replace(draft, reasons={**draft.reasons, **reasons})
    return replace(result, changes=tuple(draft.lines()), diff=draft.diff()), replace(repaired, draft=draft)


def _with_hashes(text: str, original: str, settled: Settled) -> str:
    """An entry that is as it was keeps its own hashes. What the new set adds goes last."""
    ending = "\r\n" if "\r\n" in original else "\n"
    spans = ((start, start + len(entry)) for start, entry in logical_lines(original))
    known = {_HASHES.sub("", original[start:end]).strip(): original[start:end] for start, end in spans}
    solved = {pin.name: pin for step in settled.solved.variant.steps for pin in step.pins}
    entries = [(start, start + len(entry)) for start, entry in logical_lines(text) if not entry.startswith("-")]
    named = {_name(text[start:end]) for start, end in entries}
    added = [_entry(pin._replace(extras=()), "", settled, ending) for name, pin in solved.items() if name not in named]
    for start, end in reversed(entries):
        old, pin = text[start:end].strip(), solved.get(_name(text[start:end]))
        new = known.get(old) or (_entry(pin, old.partition(";")[2], settled, ending) if pin else "")
        if not new:
            return ""
        text = text[:start] + new + text[end:]
    return text.rstrip("\r\n") + "".join(ending + entry for entry in added) + ending if all(added) else ""


def _entry(pin: Pin, marker: str, settled: Settled, ending: str) -> str:
    """With the hash of each of the release's files, as pip-compile writes it. Empty when one is not known."""
    files = settled.imports.packages[pin.name or pin.url].files
    hashes = sorted(files.hashes(pin)) if files and not pin.url else []
    lines = [str(pin) + f" ;{marker}" * bool(marker), *(f"    --hash=sha256:{each}" for each in hashes)]
    return f" \\{ending}".join(lines) if hashes and all(hashes) else ""


def _name(entry: str) -> str:
    return canonical(re.split(r"[^\w.-]", entry.strip())[0])
