"""One requirement in conda's grammar, and the selectors that limit it to some platforms."""

from __future__ import annotations

import re
from functools import lru_cache

from envsolve.model.spec import Pin
from envsolve.model.text import Span, redact

MAX_LENGTH = 2048
SUBDIR = r"(?:noarch|(?:linux|win|osx)-(?:32|64|aarch64|arm64|armv[67]l|ppc64le|s390x|riscv64))"

_NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.+-]*")
_VERSION_AND_BUILD = re.compile(r"([^ ]*?[^ =<>!~,|(])(?:(?: ?=| )([\w.+*^$]+))?")
_CLAUSE = re.compile(r"(=?[<>]=?|==|!=|~=|=|)((?:\d+!)?[a-z0-9*][a-z0-9_.+*]*)")
_FIELD = r"""(\w+)\s*=\s*(?:"([^"]*)"|'([^']*)'|([^\s,'"]+))"""
_SELECTORS = {
    "linux": 'sys_platform == "linux"',
    "osx": 'sys_platform == "darwin"',
    "win": 'sys_platform == "win32"',
    "win64": 'sys_platform == "win32"',
    "unix": 'sys_platform != "win32"',
    "linux64": '( sys_platform == "linux" and platform_machine == "x86_64" )',
    "osx64": '( sys_platform == "darwin" and platform_machine == "x86_64" )',
    "x86_64": '( platform_machine == "x86_64" or platform_machine == "AMD64" )',
    "x86": '( platform_machine == "x86_64" or platform_machine == "AMD64" )',
    "aarch64": 'platform_machine == "aarch64"',
    "arm64": 'platform_machine == "arm64"',
    "ppc64le": 'platform_machine == "ppc64le"',
}
_OPPOSITE = {"==": "!=", "!=": "==", "<": ">=", ">=": "<", ">": "<=", "<=": ">", "and": "or", "or": "and"}


def parse_matchspec(text: str, span: Span | None) -> Pin:
    """Raises ValueError with the cause."""
    pin = _matchspec(text)
    return Pin(pin.name, "conda", pin.constraint, pin.build, pin.source, url=pin.url, span=span)


@lru_cache(maxsize=4096)
def _matchspec(text: str) -> Pin:
    text = text.strip()
    if len(text) > MAX_LENGTH:
        raise ValueError(f"longer than {MAX_LENGTH} characters")
    if text.partition("#")[0].lower().endswith((".conda", ".tar.bz2")):
        return parse_package_address(text, None)
    fields: dict[str, str] = {}
    if text.endswith("]") and "[" in text:
        text, _, inside = text[:-1].partition("[")
        fields = {match[1].lower(): match[2] or match[3] or match[4] or "" for match in re.finditer(_FIELD, inside)}
    channel, _, text = text.rpartition("::")
    name = _NAME.match(text)
    if not name or " " in channel:
        raise ValueError("expected a package name")
    constraint, build = _version_and_build(text[name.end() :])
    if "version" in fields:
        constraint = parse_version(fields["version"])
    source = channel_name(fields.get("channel", channel))
    return Pin(name[0].lower(), "conda", constraint, fields.get("build", build).lower(), source)


def parse_package_address(address: str, span: Span | None) -> Pin:
    """A package named by the address of its file, `CHANNEL/SUBDIR/NAME-VERSION-BUILD.conda`."""
    folder, _, file = address.partition("#")[0].rpartition("/")
    file = file.lower().replace("%2b", "+").replace("%21", "!")
    parts = file.removesuffix(".conda").removesuffix(".tar.bz2").rsplit("-", 2)
    if len(parts) != 3 or not all(parts):
        raise ValueError("a conda package's file has the form NAME-VERSION-BUILD.conda")
    return Pin(parts[0], "conda", f"=={parts[1]}", parts[2], channel_name(folder), url=address, span=span)


def channel_name(text: str) -> str:
    """A channel without the platform that may follow it. Addresses keep their letter case."""
    text = re.sub(rf"(?i)/{SUBDIR}/?$", "", text.strip()) if "/" in text else text.strip()
    return text if "://" in text or text.startswith(("/", ".", "$")) else text.lower()


def _version_and_build(text: str) -> tuple[str, str]:
    text = re.sub(r"(?<=[=<>,|(]) | (?=[,|)])", "", " ".join(text.split()))
    if not text:
        return "", ""
    match = _VERSION_AND_BUILD.fullmatch(text)
    if not match:
        raise ValueError("expected NAME, NAME=VERSION or NAME=VERSION=BUILD")
    version, build = match[1], match[2] or ""
    if build and re.fullmatch(r"==?[^=<>,|]+", version):
        # Beside a build, conda takes `=1.7` and even `==1.7.*` to be exact. Only `=1.7.*` stays open.
        version = version.removesuffix(".*") if version.startswith("==") else version[1:]
    return parse_version(version), build


def parse_version(text: str) -> str:
    """Spell a version spec out: `=1.7` is `1.7.*`, and a bare `1.7` is `==1.7`. Raises ValueError with the cause."""
    text = "".join(text.lower().split())
    if text.count("(") != text.count(")") or re.search(r"^[,|]|[,|]$|[,|]{2}", text):
        raise ValueError(f"`{redact(text)[:40]}` is not a version")
    spelt = re.sub(r"[^,|()]+", lambda match: _clause(match[0]), text)
    return "" if spelt == "*" else spelt


def _clause(text: str) -> str:
    match = _CLAUSE.fullmatch(text)
    if not match:
        raise ValueError(f"`{redact(text)[:40]}` is not a version")
    operator, version = match.groups()
    stem = re.sub(r"(?:\.?\*)+$", "", version)
    if not stem:
        return "*"
    if "*" in stem:
        return version
    if operator in ("", "=", "=="):
        return f"{stem}.*" if operator == "=" or stem != version else f"=={stem}"
    if operator == "!=" and stem != version:
        return f"!={stem}.*"
    return operator.removeprefix("=") + stem


def selector_marker(selector: str) -> str:
    """Translate `linux and not aarch64` into a PEP 508 marker; empty for anything that is no selector."""
    words: list[str] = []
    negated, pending, shape = [False], False, ""
    for token in re.findall(r"py\s*[<>=!]=?\s*\d+|\w+|\S", selector[:200].lower()):
        if token == "not":
            pending = not pending
            continue
        if token == "(":
            negated.append(negated[-1] != pending)
        term = token if token in ("(", ")", "and", "or") else _condition(token)
        if not term or (token == ")" and len(negated) == 1):
            return ""
        flip = negated[-1] != (pending and token != "(")
        words += [_OPPOSITE.get(word, word) if flip else word for word in term.split()]
        shape += token if term == token else "@"
        pending = False
        if token == ")":
            negated.pop()
    if pending or len(negated) > 1 or not re.fullmatch(r"\(*@\)*(?:(?:and|or)\(*@\)*)*", shape):
        return ""
    return " ".join(words).replace("( ", "(").replace(" )", ")")


def _condition(token: str) -> str:
    if python := re.fullmatch(r"py\s*([<>]=?|[=!]=|)\s*([23])(\d{1,2})", token):
        return f'python_version {python[1] or "=="} "{python[2]}.{python[3]}"'
    return _SELECTORS.get(token, "")
