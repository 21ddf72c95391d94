"""SARIF 2.1.0, for code scanning and for editors."""

from __future__ import annotations

import os
import pathlib
import re
from typing import Any
from urllib.parse import quote

from envsolve import __version__
from envsolve.model.findings import Finding
from envsolve.report import markdown, remarks
from envsolve.report.base import Result
from envsolve.report.code_pages import pages

_SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"


def log(result: Result, quiet: bool, verbose: bool) -> dict[str, Any]:
    """Code scanning wants a file for each result, so a note about no file is a notification instead."""
    found = [(remark, part) for part in result._parts() for remark in remarks.of(part, quiet)]
    results = [(remark, part) for remark, part in found if remark.severity != "note" or remarks.path(remark)]
    notes = [(remark, part) for remark, part in found if remark.severity == "note" and not remarks.path(remark)]
    codes = list(dict.fromkeys(remark.code for remark, _ in results))
    invocation = {
        "executionSuccessful": all(remark.code != "unreadable-file" for remark, _ in found),
        "toolExecutionNotifications": [{"level": "note", "message": _message(*note, verbose)} for note in notes],
    }
    run = {
        "tool": {"driver": {"name": "envsolve", "version": __version__, "rules": list(map(_rule, codes))}},
        "columnKind": "unicodeCodePoints",
        "invocations": [invocation],
        "results": [_result(remark, codes.index(remark.code), part, verbose) for remark, part in results],
        "properties": {
            key: value for key, value in result.to_json().items() if key in ("verdict", "status", "targets")
        },
    }
    return {"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}


def _rule(code: str) -> dict[str, Any]:
    page = pages().get(code) or remarks.KINDS.get(code, code)
    paragraphs = [_literal(" ".join(paragraph.split())) for paragraph in page.split("\n\n")]
    return {
        "id": code,
        "shortDescription": {"text": paragraphs[0]},
        "fullDescription": {"text": " ".join(paragraphs[:2])},
        "help": {"text": "\n\n".join(paragraphs), "markdown": _literal(page)},
    }


def _result(finding: Finding, index: int, result: Result, verbose: bool) -> dict[str, Any]:
    message = _message(finding, result, verbose)
    record = {"ruleId": finding.code, "ruleIndex": index, "level": finding.severity, "message": message}
    if file := remarks.path(finding):
        uri = pathlib.Path(file).as_uri() if os.path.isabs(file) else quote(os.fsencode(file))
        region = {"startLine": finding.line or 1}
        if columns := remarks.columns(finding, result):
            region.update(startColumn=columns[0], endColumn=columns[1])
        record["locations"] = [{"physicalLocation": {"artifactLocation": {"uri": uri}, "region": region}}]
    return record


def _message(finding: Finding, result: Result, verbose: bool) -> dict[str, str]:
    """Even SARIF's plain text has links, as `[text](address)`."""
    lines = remarks.message(finding, result, verbose)
    text = "\n".join(lines)
    return {
        "text": _literal(re.sub(r"[\[\]\\]", r"\\\g<0>", text) if "](" in text else text),
        "markdown": _literal("\n\n".join(map(markdown.prose, lines))),
    }


def _literal(text: str) -> str:
    """Single braces would be placeholders."""
    return text.replace("{", "{{").replace("}", "}}")
