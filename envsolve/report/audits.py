"""The result of `audit` and of `explain`."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from envsolve.model.errors import InputError
from envsolve.model.findings import Finding, Verdict
from envsolve.report import findings as finding_report
from envsolve.report import text, verdicts
from envsolve.report.base import Result, records, tally
from envsolve.report.outline import Entry, Outline
from envsolve.report.style import Style, count, listed

if TYPE_CHECKING:
    from envsolve.model.recipes import FoundRecipe
    from envsolve.report.comparison import BaselineComparison

_SCREENFUL = 8
"""How many findings the text report of several files spells out."""
_MORE_DETAILS = "name one file to see all its findings, or add --verbose for every file's"
_OUTCOMES = {"pass": "passes", "fail": "fails", "undecided": "undecided", None: "not judged"}


@dataclass(frozen=True, kw_only=True, repr=False)
class Audit(Result):
    """The result of `audit` and of `explain`. Beside a baseline, `verdict` and `findings` are about what is new."""

    verdict: Verdict
    files: tuple[str, ...] = ()
    unreadable: tuple[InputError, ...] = ()
    """Why some of several files could not be read."""
    matrix_date: str = ""
    """Empty for `explain`."""
    _verdicts: tuple[verdicts.FileVerdict, ...] = ()
    _undecided_allowed: bool = False
    """Whether the configuration of every undecided file lets it pass."""
    _recipes: tuple[FoundRecipe, ...] = ()
    """The ways of installing the project that were found, the main one first."""
    _picks: tuple[str, ...] = ()
    _judged: tuple[str, ...] = ()
    """The names of the GPU packages that the verdict covers."""
    _not_judged: tuple[tuple[str, str], ...] = ()
    """The name of each thing that bears on the GPU and that the verdict does not cover, and why."""
    _ignored: int = 0
    _excluded: int = 0
    _baseline: BaselineComparison | None = None

    def _json(self) -> dict[str, Any]:
        report = super()._json()
        for target, machine in zip(report["targets"], self.machines, strict=True) if self._verdicts else ():
            own = (each.verdict for each in self._verdicts if str(each.machine) == target["machine"])
            target.update(verdict=verdicts.worst(own), nodes=len(machine.nodes) or 1)
        return {
            "verdict": self.verdict,
            **report,
            "files": list(self.files),
            "unreadable": list(map(str, self.unreadable)),
            "matrix": self.matrix_date,
            "verdicts": [{"file": v.file, "machine": str(v.machine), "verdict": v.verdict} for v in self._verdicts],
            "recipes": records(self._recipes, "file", "line", "main", "verdict", "use"),
            "judged": list(self._judged),
            "not_judged": [{"name": name, "why": why} for name, why in self._not_judged],
            "ignored": self._ignored,
            "excluded": self._excluded,
            **({"baseline": self._baseline.to_json()} if self._baseline else {}),
        }

    def _faults(self) -> list[Finding]:
        """Under `--fail-on warning`, warnings alone may be what fails."""
        warnings = [finding for finding in self.findings if finding.severity == "warning"]
        return super()._faults() or (warnings if self.verdict == "fail" else [])

    def _brief(self, verbose: bool = False) -> Outline:
        files = {each.file for each in self._verdicts if each.verdict == "fail" and len(self.files) > 1}
        table = verdicts.file_table([each for each in self._verdicts if each.file in files], self.machines)
        return super()._brief(verbose)._replace(fleet=[table] if files else [])

    def _text(self, style: Style, *, quiet: bool = False, evidence: bool = False) -> list[str]:
        if quiet or evidence or len(self.files) < 2:
            return super()._text(style, quiet=quiet, evidence=evidence)
        return text.render(self._outline(most_entries=_SCREENFUL), style)

    def _shown(self, verbose: bool, most_entries: int | None) -> list[Finding]:
        """Among several files, notes are left out. If too much remains, warnings are too, and then errors."""
        if verbose or len(self.files) < 2:
            return list(self.findings)
        telling = [each for each in self.findings if each.severity != "note" or each.undecided]
        for shown in (telling, self._faults() or [each for each in telling if each.undecided]):
            if most_entries is None or len(finding_report.merged(shown, self.machines)) <= most_entries:
                return shown
        return []

    def _outline(self, verbose: bool = False, most_entries: int | None = None) -> Outline:
        if not self.matrix_date:
            return self._explanation(self._entries(self.findings, verbose))
        shown = self._shown(verbose, most_entries)
        entries = self._entries(shown, verbose)
        tables = verdicts.tables(self._verdicts, self.machines, every_file=verbose)
        facts = [
            *self._aim(),
            *self._coverage(verbose),
            ("baseline", self._baseline.summary() if self._baseline else ""),
            ("left out", self._left_out()),
            ("details", _MORE_DETAILS if len(shown) < len(self.findings) else ""),
            ("matrix", self.matrix_date),
        ]
        return Outline(
            entries,
            self.verdict,
            self._subject(entries if len(self.files) < 2 else None),
            [fact for fact in facts if fact[1]],
            fleet=[*(self._baseline.tables(verbose) if self._baseline else ()), *tables],
            lead=self._recipe_lines(verbose),
        )

    def _subject(self, entries: list[Entry] | None) -> str:
        counts = finding_report.tally(self.findings) if entries is None else tally(entries)
        judged = list(dict.fromkeys([*self.files, *(each.file for each in self._verdicts)]))
        name = judged[0] if len(judged) == 1 else count(len(judged), "file")
        parts = (
            verdicts.file_tally(self._verdicts) if len(judged) > 1 and self.verdict != "pass" else "",
            counts + ", new since the baseline" * bool(self._baseline and counts),
            f"{len(self.unreadable)} more unreadable" if self.unreadable else "",
        )
        return f"{name} ({'; '.join(filter(None, parts))})" if any(parts) else name

    def _coverage(self, verbose: bool) -> list[tuple[str, str]]:
        picked = {word for pick in self._picks for word in pick.split()}
        others = listed([name for name in self._judged if name not in picked], verbose)
        return [
            ("judged", "; ".join(filter(None, (*self._picks, others)))),
            ("not judged", listed(list(dict.fromkeys(name for name, _ in self._not_judged)), verbose)),
        ]

    def _left_out(self) -> str:
        parts = (
            count(self._ignored, "ignored finding") if self._ignored else "",
            count(self._excluded, "excluded file") if self._excluded else "",
        )
        return ", ".join(filter(None, parts))

    def _recipe_lines(self, verbose: bool) -> list[tuple[str, str]]:
        if not self._recipes:
            return []
        first, *others = self._recipes
        outcome = _OUTCOMES[first.verdict] + f"; use {first.use}" * bool(first.use)
        also = f"{listed(list(map(str, others)), verbose)}; `--recipe FILE[:LINE]` judges one"
        return [("recipe", f"{first}{' (main)' * first.main}: {outcome}"), *[("also found", also)] * bool(others)]

    def _explanation(self, entries: list[Entry]) -> Outline:
        log = self.files[0]
        if not entries:
            return Outline((), "not recognised", f"{log} shows no error that envsolve knows")
        code = self.findings[0].code
        return Outline(entries, self.verdict, f"{log} points to {code}; see `envsolve explain {code}`", self._aim())
