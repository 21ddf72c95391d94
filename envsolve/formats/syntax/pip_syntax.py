"""One requirement in pip's grammar: PEP 508, and the addresses and paths that pip accepts in its place."""

from __future__ import annotations

import re

from envsolve.model.spec import Pin
from envsolve.model.text import Span, redact
from envsolve.model.versions import canonical

MAX_LENGTH = 4096
UNNAMED = "local-project"
"""The name of a project whose address says nothing, such as `.`."""

_NAME = r"[A-Za-z0-9](?:[A-Za-z0-9._-]*[A-Za-z0-9])?"
_HEAD = re.compile(rf"({_NAME})\s*(?:\[([^\]]*)\]\s*)?")
_CLAUSE = r"(===|[=!~<>]=|[<>])\s*([^\s,;()]+)"
_VERSION = (
    r"v?(?:\d+!)?\d+(?P<dotted>(?:\.\d+)+)?(?:(?P<star>\.\*)|"
    r"(?:[._-]?(?:alpha|beta|preview|pre|a|b|c|rc)[._-]?\d*)?(?:-\d+|[._-]?(?:post|rev|r)[._-]?\d*)?"
    r"(?:[._-]?dev[._-]?\d*)?(?:\+[a-z0-9]+(?:[._-][a-z0-9]+)*)?)"
)
_ARCHIVE = r"\.(?:whl|zip|tgz|tbz|txz|tar(?:\.(?:gz|bz2|xz))?)"
_ADDRESS = rf"[a-z][a-z0-9+.-]*://|file:|git\+|[./\\~]|[a-z]:[/\\]|[\w.${{}}-]+[/\\]|[\w.+%!-]+{_ARCHIVE}(?:$|[\s;\[])"
_PLAIN = re.compile(r"\w[\w-]*(?:$|[\s=<>~;@\[])")
"""How most requirements start, and no address does."""
_MARKER_VALUE = (
    r"""(?:"[^"]*"|'[^']*'|python_(?:full_)?version|(?:os|implementation)[._]name|sys[._]platform|extra|"""
    r"implementation_version|python_implementation|platform[._](?:release|system|version|machine|python_implementation))"
)
_COMPARISON = rf"{_MARKER_VALUE}\s*(?:===|[=!~<>]=|[<>]|not\s+in|in)\s*{_MARKER_VALUE}"


def parse_requirement(text: str, span: Span | None) -> Pin:
    """Raises ValueError with the cause. `local_projects.located` completes a pin that names a local path."""
    text = text.strip()
    if len(text) > MAX_LENGTH:
        raise ValueError(f"longer than {MAX_LENGTH} characters")
    if not _PLAIN.match(text) and re.match(_ADDRESS, text.lower()):
        return _from_address(text, span)
    head = _HEAD.match(text)
    if not head:
        raise ValueError("a requirement takes no quotes" if text[:1] in ("'", '"') else "expected a package name")
    name, extras, rest = canonical(head[1]), _extras(head[2]), text[head.end() :]
    if rest.startswith("@"):
        pin = _from_address(rest[1:].strip(), span)
        return pin._replace(name=name, extras=extras or pin.extras)
    versions, semicolon, marker = rest.partition(";")
    return Pin(
        name, "pip", parse_constraint(versions), extras=extras, marker=_marker(marker) if semicolon else "", span=span
    )


def parse_constraint(text: str) -> str:
    """A PEP 440 specifier set without its spaces and brackets. Raises ValueError with the cause."""
    text = text.strip()
    if text.startswith("(") and text.endswith(")"):
        text = text[1:-1].strip()
    return ",".join(_clause(clause.strip()) for clause in text.removesuffix(",").split(",")) if text else ""


def _clause(text: str) -> str:
    match = re.fullmatch(_CLAUSE, text)
    if not match:
        if re.match(r"=\s*\d", text):
            raise ValueError("pip writes a version with `==`; a single `=` is conda's")
        if re.match(r"install\s", text):
            raise ValueError("this is a command; a requirement is only the package and its version")
        if re.match(r"[=!~<>]+\s*\d\S*\s+[A-Za-z][\w.-]*[=~<>]", text):
            raise ValueError("each requirement needs a line of its own")
        raise ValueError("expected a version such as `==1.2` after the name")
    operator, version = match[1], match[2].lower()
    if operator == "===":
        return operator + match[2]
    parts = re.fullmatch(_VERSION, version)
    if not parts:
        raise ValueError(f"`{redact(match[2])[:40]}` is not a version")
    if operator not in ("==", "!=") and (parts["star"] or "+" in version):
        raise ValueError(f"`{operator}` takes neither `.*` nor a local version")
    if operator == "~=" and not parts["dotted"]:
        raise ValueError("`~=` needs a version of two parts or more")
    return operator + version


def _extras(text: str | None) -> tuple[str, ...]:
    if not text or not text.strip():
        return ()
    names = [name.strip() for name in text.split(",")]
    if not all(re.fullmatch(_NAME, name) for name in names):
        raise ValueError("expected names of extras between the brackets")
    return tuple(map(canonical, names))


def _marker(text: str) -> str:
    """Check a marker by reducing it: each comparison becomes `@`, then each joined or bracketed group does."""
    shape, previous = re.sub(r"\s+", "", re.sub(_COMPARISON, "@", text.replace("@", "a"))), ""
    for _ in range(32):
        if shape == previous:
            break
        shape, previous = re.sub(r"@(?:(?:and|or)@)+|\(@\)", "@", shape), shape
    if shape != "@":
        raise ValueError("the marker after `;` cannot be read")
    return text.strip()


def _from_address(text: str, span: Span | None) -> Pin:
    # An address may hold a semicolon, so there only one beside a space starts a marker.
    address, *marker = re.split(r";\s|\s;" if "://" in text else ";", text, maxsplit=1)
    address, extras = address.strip(), None
    if not address or ("://" in address and re.search(r"\s", address)):
        raise ValueError("expected one address, without spaces")
    if bracket := re.search(r"\[([\w\s,.-]*)\]$", address):
        address, extras = address[: bracket.start()], bracket[1]
    name, version, tags = describe_address(address)
    return Pin(
        name,
        "pip",
        f"=={version}" if version else "",
        tags,
        extras=_extras(extras),
        marker=_marker(marker[0]) if marker else "",
        url=address,
        span=span,
    )


def describe_address(address: str) -> tuple[str, str, str]:
    """The project's name as far as an address shows it, and for a wheel or source archive its version and tags."""
    location, _, fragment = address.partition("#")
    path = re.sub(r"%([0-9A-Fa-f]{2})", lambda match: chr(int(match[1], 16)), location.partition("?")[0])
    path = re.sub(r"^[\w+.-]+://[^/]*", "", path.replace("\\", "/"))
    file = path.rpartition("/")[2]
    if file.lower().endswith(".whl"):
        return _describe_wheel(file.lower())
    if egg := re.search(rf"(?:^|&)egg=({_NAME})", fragment):
        return canonical(re.sub(r"-\d+\.\d.*", "", egg[1])), "", ""
    path, snapshots = re.subn(r"/(?:-/)?(?:archive|tarball|zipball)(?:/.*)?$", "", path)
    if not snapshots and (release := re.fullmatch(rf"({_NAME})-(\d[\w.+!]*?){_ARCHIVE}", file.lower())):
        return canonical(release[1]), release[2] if re.fullmatch(_VERSION, release[2]) else "", ""
    if re.match(r"(?i)(?:git|hg|svn|bzr)[+:]", address):
        path = re.sub(r"^git\+[\w.-]+@[\w.-]+:", "", path).partition("@")[0]
    stem = re.sub(rf"(?i)(?:\.git|{_ARCHIVE})$", "", path.rstrip("/").rpartition("/")[2])
    return canonical("-".join(re.findall(r"[A-Za-z0-9]+", stem))) or UNNAMED, "", ""


def _describe_wheel(file: str) -> tuple[str, str, str]:
    from packaging.utils import InvalidWheelFilename, parse_wheel_filename

    try:
        name, version, _, _ = parse_wheel_filename(file)
    except InvalidWheelFilename:
        raise ValueError("a wheel's name has the form NAME-VERSION-PYTHON-ABI-PLATFORM.whl") from None
    return name, str(version), "-".join(file.removesuffix(".whl").split("-")[-3:])
