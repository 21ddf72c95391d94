"""What the rules conclude, and on what evidence."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, get_args

from envsolve.model.text import Span
from envsolve.model.value import Value

Basis = Literal["measured", "documented", "inferred"]
Severity = Literal["error", "warning", "note"]
Verdict = Literal["pass", "fail", "undecided"]
ALL = "all"
"""The scope of a need that ordinary use depends on. Any other scope names the one feature that does."""


@dataclass(frozen=True, eq=False, repr=False)
class Evidence(Value):
    """A fact that a finding rests on. An inferred fact alone never makes an error."""

    claim: str
    basis: Basis
    source: str


@dataclass(kw_only=True, eq=False, repr=False)
class Need(Value):
    """Something that a build cannot do without. `model/needs.py` has the kinds.

    A need is hashed, so never change one. Declaring each kind `frozen` would slow every start.
    """

    code: str
    """The code of the finding that reports it unmet."""
    evidence: Evidence | None = None
    scope: str = ALL
    symptom: str = ""
    subject: str = ""
    """What is needed, for the kinds that have no field of their own for it."""


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Finding(Value):
    """An unmet need, or one thing worth knowing. Its words are for people; logic reads the other fields."""

    code: str
    severity: Severity
    message: str
    """The cause, with its numbers."""
    help: str = ""
    """One next step."""
    package: str | None = None
    span: Span | None = None
    label: str = ""
    """A few words to print under the span."""
    symptom: str = ""
    """What the user would have met."""
    machine: str | None = None
    variant: str = ""
    evidence: tuple[Evidence, ...] = ()
    need: Need | None = None
    gpu: str = ""
    """The GPU that it is about, as the message names it."""
    scope: str = ALL
    cause: str = ""
    """The message without its remarks on scope and certainty; empty when it has none."""
    stopgap: str = ""
    """A setting that avoids the fault without another build. The help ends with it."""
    feature_fails: bool = False
    """Marks a warning that `fix` repairs: something does fail, though ordinary use works."""
    unsure: bool = False
    """Marks a warning that would be an error, were its evidence firmer."""
    undecided: bool = False
    """Marks a gap in what is known that stands in the way of a pass."""

    @property
    def file(self) -> str | None:
        return self.span.file if self.span else None

    @property
    def line(self) -> int | None:
        return self.span.line if self.span else None

    @property
    def needs_repair(self) -> bool:
        return self.severity == "error" or self.feature_fails

    def for_gpus(self, names: str) -> str:
        """The message as it reads for other GPUs."""
        return self.message.replace(self.gpu, names) if self.gpu else self.message


def worst_first(findings: Iterable[Finding]) -> list[Finding]:
    """Findings of one severity keep their order."""
    ranks = get_args(Severity)
    return sorted(findings, key=lambda finding: ranks.index(finding.severity))


def verdict(findings: Iterable[Finding], fail_on: str = "error") -> Verdict:
    found = list(findings)
    if any(finding.severity in ("error", fail_on) for finding in found):
        return "fail"
    return "undecided" if any(finding.undecided for finding in found) else "pass"
