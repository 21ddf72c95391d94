"""Workflow commands, which GitHub Actions shows as annotations on the lines of a pull request."""

from __future__ import annotations

from envsolve.model.findings import Finding
from envsolve.report import remarks, text
from envsolve.report.base import Result
from envsolve.report.style import Style, plain

_COMMANDS = {"error": "error", "warning": "warning", "note": "notice"}
_DATA = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
_PROPERTY = {**_DATA, **str.maketrans({":": "%3A", ",": "%2C"})}


def render(result: Result, quiet: bool, verbose: bool) -> str:
    """The annotations, then the rest of the text report for the log."""
    commands = [_command(finding, part, verbose) for part in result._parts() for finding in remarks.of(part, quiet)]
    rest = [] if quiet else text.render(result._outline()._replace(entries=()), Style())
    return "\n".join([*commands, *rest])


def _command(finding: Finding, result: Result, verbose: bool) -> str:
    properties: dict[str, object] = {"title": f"envsolve {finding.code}"}
    if file := remarks.path(finding):
        properties["file"] = file
        if finding.line:
            properties["line"] = finding.line
        if columns := remarks.columns(finding, result):
            properties.update(col=columns[0], endColumn=columns[1])
    listed = ",".join(f"{name}={plain(str(value)).translate(_PROPERTY)}" for name, value in properties.items())
    data = "\n".join(remarks.message(finding, result, verbose)).translate(_DATA)
    return f"::{_COMMANDS[finding.severity]} {listed}::{data}"
