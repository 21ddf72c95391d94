"""One run of `uv pip compile`: the files that ask the question, and the reading of its answer.

uv is never allowed to build. A release that has to be built, or that an earlier step installed, is shown to it as a
stand-in: an empty wheel of that name and version, so that it is chosen just when the real installer would choose it.
"""

from __future__ import annotations

import html
import os
import re
import shutil
import sys
import zipfile
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from envsolve.indexes.addresses import locate
from envsolve.indexes.errors import CannotAsk
from envsolve.model.spec import Pin
from envsolve.model.versions import canonical, major
from envsolve.solvers import uv
from envsolve.solvers.outcomes import SolveOptions
from envsolve.solvers.processes import one_line, run
from envsolve.solvers.step_indexes import StepIndexes
from envsolve.solvers.target import SolveTarget

_PROJECT, _REST = "envsolve-request", "envsolve-rest"
_AS_PYPI_SENDS = {"api": "max-age=600", "files": "max-age=365000000, immutable"}
"""A proxy in between may drop these headers, and uv then fetches every page again for each of a search's solves."""
_LOG = re.compile(r"^(?:DEBUG|TRACE|INFO|WARN) .*\n?", re.MULTILINE)


@dataclass(frozen=True, slots=True)
class UvRequest:
    pins: Sequence[Pin]
    constraints: Sequence[Pin] = ()
    flags: frozenset[str] = frozenset()
    installed: Mapping[str, str] = field(default_factory=dict)
    """Versions to stay on while nothing forces another."""
    complete: Iterable[str] = ()
    """The installed packages whose needs are already met."""
    stand_ins: frozenset[tuple[str, str]] = frozenset()
    excluded: frozenset[str] = frozenset()
    lowest: frozenset[str] = frozenset()
    """The pins that get their lowest version that works; all others get their highest."""
    needs: Mapping[tuple[str, str], Sequence[str]] = field(default_factory=dict)
    """What the source distributions behind some stand-ins say that they require."""
    cutoff: str = ""
    """The last day whose releases count."""
    later: Mapping[str, str] = field(default_factory=dict)
    """Another such day for some packages."""


@dataclass(frozen=True, slots=True)
class UvAnswer:
    versions: dict[str, str]
    origins: dict[str, str]
    conflict: str
    """uv's explanation; empty when it found a solution."""
    passed_over: frozenset[str]
    """The projects of which uv turned down a release without looking at what it needs."""
    by_address: str = ""
    """A package that another one requires by address, which stopped the run."""
    too_new: Mapping[str, str] = field(default_factory=dict)
    """The packages that a cut-off held back in a conflict, with the day of the release wanted when uv names one."""


def settings(indexes: StepIndexes, names: Sequence[str] = ()) -> dict[str, object]:
    """The indexes, as `uv.toml` says them. Credentials travel in that file, where `ps` does not show them."""
    entries = [_index(url, indexes, names) for url in indexes.extras]
    if indexes.main:
        entries.append({**_index(indexes.main, indexes, names), "default": True})
    return {
        "index": entries,
        "no-index": not indexes.main,
        "find-links": indexes.links,
        "index-strategy": indexes.strategy,
        "allow-insecure-host": indexes.settings.network.trusted_hosts,
        "keyring-provider": "subprocess" if indexes.settings.keyring else "disabled",
    }


def ask(request: UvRequest, indexes: StepIndexes, target: SolveTarget, folder: str) -> UvAnswer:
    """`folder` is private."""
    options = indexes.options
    command = [uv.program(), "pip", "compile", *_write(request, indexes, target, folder), "--only-binary", ":all:"]
    command += ["--python", sys.executable, "--python-version", target.full_python]
    command += ["--python-platform", target.uv_platform, "--no-header", "--emit-index-annotation"]
    command += _choosing(request, options)
    variables = {**uv.variables(indexes.settings.network, options), "RUST_LOG": "uv_resolver::resolver=debug"}
    done = run(command, variables, options.limit, folder, meanwhile=indexes.knock)
    passed_over = _passed_over(done.stderr)
    if not done.returncode:
        return UvAnswer(*_solution(done.stdout), "", passed_over)
    message = _LOG.sub("", done.stderr)
    if found := re.search(r"`([\w.-]+)(?:\[[^`]*\])?(?:` was included as a URL| @ )", message):
        return UvAnswer({}, {}, one_line(message), passed_over, canonical(found[1]))
    if "No solution found" not in message or re.search(r"could not be queried|network was disabled", message):
        raise CannotAsk(f"uv could not finish: {one_line(message.rpartition('hint: ')[2])}")
    held = re.findall(
        r"`([\w.-]+)` was filtered by `exclude-newer(?:[^\n]*?requested version[^\n]*? at ([\d-]{10}))?", message
    )
    return UvAnswer({}, {}, _plain(message), passed_over, too_new=dict(held))


def _passed_over(log: str) -> frozenset[str]:
    """uv's log shows a search for each release tried; one that led nowhere, and not for its Python, lacked a wheel."""
    searched = Counter(re.findall(r"Searching for a compatible version of ([\w.-]+) ", log))
    selected = Counter(re.findall(r"Selecting: ([\w.-]+)==", log))
    wrong_python = Counter(re.findall(r"conflict of Python from incompatibility of \(([\w.-]+)\)", log))
    return frozenset(searched - selected - wrong_python)


def backend_flags(flags: frozenset[str], options: SolveOptions) -> list[str]:
    """`--torch-backend` adds an index of uv's own choosing, which a limit on sources rules out."""
    named = [flag for flag in flags if flag.startswith("torch-backend=") and flag != "torch-backend=auto"]
    return [] if options.sources or options.wheelhouse else [f"--{flag}" for flag in named]


def _choosing(request: UvRequest, options: SolveOptions) -> list[str]:
    """The flags that change which releases are picked."""
    own = {name: value for name, _, value in (flag.partition("=") for flag in request.flags)}
    day = request.cutoff or options.as_of
    values = {
        "prerelease": "allow" if "pre" in own else own.get("prerelease"),
        "resolution": "lowest-direct" if request.lowest else own.get("resolution"),
        "exclude-newer": f"{day}T23:59:59Z" if day else own.get("exclude-newer"),
    }
    flags = [f"--{name}={value}" for name, value in values.items() if value]
    flags += [f"--exclude-newer-package={name}={later}T23:59:59Z" for name, later in request.later.items()]
    return flags + ["--no-deps"] * ("no-deps" in own) + backend_flags(request.flags, options)


def _index(url: str, indexes: StepIndexes, names: Sequence[str]) -> dict[str, object]:
    entry: dict[str, object] = {"url": url}
    if url == uv.default_index():
        entry["cache-control"] = _AS_PYPI_SENDS
    elif (indexes.options.as_of or indexes.options.prefer) and names:
        # Under a cut-off, uv would refuse every file of an index that gives no dates.
        files = next(filter(None, (indexes.project(url, name) for name in names)), ())
        entry |= {} if any(file.uploaded for file in files) else {"exclude-newer": False}
    return entry


def _write(request: UvRequest, indexes: StepIndexes, target: SolveTarget, folder: str) -> list[str]:
    """Write the question, and give the arguments that name its files."""
    stand_ins = os.path.join(folder, "stand-ins")
    shutil.rmtree(stand_ins, ignore_errors=True)  # An earlier request may have had another cut-off.
    os.makedirs(stand_ins)
    ties = {pin.name: tie for pin in request.pins if (tie := indexes.tie(pin))}
    pages = {pin.name: _page_for(pin, folder) for pin in request.pins if pin.url}
    direct = [
        pin
        for pin in request.pins
        if not request.lowest or pin.name in request.lowest or pin.exact or pin.url or pin.name in ties
    ]
    rest = [str(pin) for pin in request.pins if pin not in direct]
    for name, version in [*request.stand_ins, *request.installed.items(), (_REST, "0")]:
        _stand_in(stand_ins, name, version, target)
    names = [pin.name for pin in request.pins]
    metadata: list[dict[str, object]] = [
        {"name": name, "version": request.installed[name]} for name in request.complete
    ]
    metadata += [
        {"name": name, "version": version, **_needing(needs)} for (name, version), needs in request.needs.items()
    ]
    config = {
        **settings(indexes, names),
        "find-links": [*indexes.links, stand_ins],
        "dependency-metadata": [*metadata, {"name": _REST, "version": "0", "requires-dist": rest}],
    }
    entries = {url: _index(url, indexes, list(ties)) for url in ties.values()}
    entries.update({page: {"url": page, "format": "flat"} for page in pages.values()})
    labels = {url: f"tied-{number}" for number, url in enumerate(entries)}
    tied = {
        "sources": {name: {"index": labels[url]} for name, url in {**ties, **pages}.items()},
        "index": [{**entry, "name": labels[url], "explicit": True} for url, entry in entries.items()],
    }
    project = {"name": _PROJECT, "version": "0", "dependencies": [*map(str, direct), *[_REST] * bool(rest)]}
    arguments = [uv.write_toml(os.path.join(folder, "pyproject.toml"), {"project": project, "tool": {"uv": tied}})]
    arguments += ["--config-file", uv.write_toml(os.path.join(folder, "settings.toml"), config)]
    lists = {
        "constraints": list(map(str, request.constraints)),
        "excludes": sorted(request.excluded),
        "output-file": [f"{name}=={version}" for name, version in request.installed.items()],
    }
    for flag, lines in lists.items():
        if lines:
            with open(os.path.join(folder, f"{flag}.txt"), "w", encoding="utf-8") as file:
                file.write("\n".join(lines) + "\n")
            arguments += [f"--{flag}", f"{flag}.txt"]
    return arguments


def _needing(needs: Sequence[str]) -> dict[str, object]:
    extras = {extra for text in needs for extra in re.findall(r"extra == ['\"]([\w.-]+)", text)}
    return {"requires-dist": list(needs), "provides-extras": sorted(extras)}


def _page_for(pin: Pin, folder: str) -> str:
    """A page that links to a wheel. Given the address itself, uv would follow the wheel's own addresses anywhere."""
    page = Path(folder, f"{pin.name}.html")
    page.write_text(f'<a href="{html.escape(locate(pin.url, pin.span))}">wheel</a>', encoding="utf-8")
    return page.as_uri()


def _stand_in(folder: str, name: str, version: str, target: SolveTarget) -> None:
    # The least specific tag that the target takes, so that a real wheel of the same release always wins.
    stem, tag = f"{name.replace('-', '_')}-{version}", f"py{major(target.python)}0-none-any"
    path = os.path.join(folder, f"{stem}-{tag}.whl")
    with zipfile.ZipFile(path, "w") as wheel:
        wheel.writestr(f"{stem}.dist-info/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n")


def _solution(text: str) -> tuple[dict[str, str], dict[str, str]]:
    versions, origins, name = {}, {}, ""
    for line in text.splitlines():
        if found := re.match(r"([\w.-]+)==(\S+)", line):
            name = found[1]
            versions[name] = found[2]
        elif found := re.match(r"\s+# from (\S+)", line):
            origins[name] = found[1]
    versions.pop(_REST, None)
    return versions, origins


def _plain(message: str) -> str:
    """The reasoning alone, a sentence a line, in the user's terms."""
    text = re.split(r"\n\s*(?:hint|help):", message.partition("No solution found")[2].partition("\n")[2])[0]
    text = re.sub(rf"(?:{_PROJECT}|(?:all versions of )?{_REST}(?:==0)?) depends? on", "you require", text)
    text = re.sub(rf" and you require {_REST}(?:==0)?(?=,)", "", text)
    text = re.sub(rf"{_REST}(?:==0)?", "the rest of the spec", text)
    sentences = re.split(r"\s+(?=And because |Because )", re.sub(r"^\W*(?:cause:)?", "", text))
    return "\n".join(" ".join(sentence.split()) for sentence in sentences if sentence)
