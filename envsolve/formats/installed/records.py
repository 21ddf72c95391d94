"""The records that installers leave: `conda-meta`, `.dist-info` and `.egg-info`.

File names give every package's name and version. Only the metadata of packages that bear on a GPU is opened.
"""

from __future__ import annotations

import json
import os
import re
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from envsolve.formats.context import MAX_BYTES
from envsolve.formats.installed.layout import Layout, listed, text_of
from envsolve.formats.syntax.conda_syntax import channel_name
from envsolve.matrix.catalogue import Matrix
from envsolve.model.spec import Gap, Pin
from envsolve.model.text import Document, Span
from envsolve.model.versions import canonical

_MAX_LIST = 64 * 2**20
_PLATFORMS = {"linux.*x86_64": "linux-64", "linux.*aarch64": "linux-aarch64", "win_amd64": "win-64"}
_PLATFORMS |= {"linux.*ppc64le": "linux-ppc64le", "macosx.*arm64": "osx-arm64", "macosx.*x86_64": "osx-64"}


@dataclass(frozen=True)
class InstalledRecord:
    pin: Pin
    root: str
    """The folder that `files` are relative to."""
    place: str
    """The file that lists them."""
    installer: str = ""
    platform: str = ""
    requires: tuple[str, ...] = ()
    """Only on packages that bear on a GPU."""

    @cached_property
    def files(self) -> tuple[str, ...]:
        text = text_of(self.place, _MAX_LIST)
        if self.place.endswith(".json"):
            return tuple(_strings(_object(text), "files"))
        return tuple(line.rsplit(",", 2)[0].strip('"') for line in text.splitlines())

    @cached_property
    def exports(self) -> set[str]:
        """The symbols of the ABI that it provides."""
        from envsolve.binaries import exports

        return exports.installed(self.pin.name, self.root, self.files)


@dataclass
class Records:
    layout: Layout
    matrix: Matrix
    documents: dict[str, Document] = field(default_factory=dict)
    gaps: list[Gap] = field(default_factory=list)

    def conda(self) -> list[InstalledRecord]:
        folder = os.path.join(self.layout.prefix, "conda-meta")
        names = (name.removesuffix(".json").rsplit("-", 2) for name in listed(folder) if name.endswith(".json"))
        return [self._conda(folder, *parts) for parts in names if len(parts) == 3]

    def distributions(self) -> list[InstalledRecord]:
        """Of two copies of a distribution, the one that `import` finds."""
        found: dict[str, InstalledRecord] = {}
        for site in self.layout.sites:
            names = [name for name in listed(site) if name.endswith((".dist-info", ".egg-info", "EGG-INFO"))]
            records = [record for name in names if (record := self._distribution(site, name))]
            # An interrupted upgrade, or pip on top of conda, leaves two records in one folder; the later one holds.
            latest = {record.pin.name: record for record in sorted(records, key=_written)}
            found = latest | found
        return sorted(found.values(), key=lambda record: record.pin.name)

    def variables(self) -> dict[str, str]:
        """What `conda env config vars` has set."""
        stated = _object(text_of(os.path.join(self.layout.prefix, "conda-meta", "state"))).get("env_vars")
        return {name: str(value) for name, value in stated.items()} if isinstance(stated, dict) else {}

    def _conda(self, folder: str, name: str, version: str, build: str) -> InstalledRecord:
        pin = Pin(name.lower(), "conda", f"=={version}", build)
        path = os.path.join(folder, f"{name}-{version}-{build}.json")
        if name != "python" and not self.matrix.role(pin.name, "conda"):
            return InstalledRecord(pin, self.layout.prefix, path, "conda")
        text = text_of(path, MAX_BYTES)
        values = _object(text)
        span = self._span(path, text, r'"build":\s*"([^"\r\n]*)"')
        if not values:
            self.gaps.append(Gap("unreadable", f"the record of {name} is damaged", span))
        address, subdir = str(values.get("url") or ""), str(values.get("subdir") or "")
        channel = channel_name(address.rpartition("/")[0] or str(values.get("channel") or ""))
        return InstalledRecord(
            pin._replace(source=channel, span=span),
            self.layout.prefix,
            path,
            "conda",
            "" if subdir == "noarch" else subdir,
            tuple(text for text in _strings(values, "depends") if self.matrix.role(text.partition(" ")[0], "conda")),
        )

    def _distribution(self, site: str, entry: str) -> InstalledRecord | None:
        folder = os.path.join(site, entry)
        name, _, rest = entry.rpartition(".")[0].partition("-")
        if name.startswith("~"):  # What pip set aside during an upgrade that it never finished.
            return None
        installer = text_of(os.path.join(folder, "INSTALLER"), 40).strip().lower()
        pin = Pin(canonical(name), "pip", f"=={rest.partition('-')[0].lower()}")
        listing = os.path.join(folder, "RECORD")
        if rest[:1].isdigit() and not self.matrix.role(pin.name, "pip"):
            return InstalledRecord(pin, site, listing, installer)
        path = os.path.join(folder, "METADATA" if entry.endswith(".dist-info") else "PKG-INFO")
        path = folder if os.path.isfile(folder) else path
        head = re.split(r"\r?\n\r?\n", text_of(path, 2**18), maxsplit=1)[0]
        span = self._span(path, head, r"(?mi)^version:[ \t]*(\S+)")
        names, versions = _headers(head, "name"), _headers(head, "version")
        if not names or not versions:
            self.gaps.append(Gap("unreadable", f"the record of {name or entry} is damaged", span))
            return InstalledRecord(pin._replace(span=span), site, listing, installer) if rest[:1].isdigit() else None
        tags = " ".join(_headers(text_of(os.path.join(folder, "WHEEL")), "tag"))
        return InstalledRecord(
            Pin(canonical(names[0]), "pip", f"=={versions[0].lower()}", span=span),
            site,
            listing,
            installer,
            next((platform for pattern, platform in _PLATFORMS.items() if re.search(pattern, tags)), ""),
            tuple(text for text in _headers(head, "requires-dist") if self._bears_on_gpu(text)),
        )

    def _bears_on_gpu(self, requirement: str) -> bool:
        return self.matrix.role(canonical(re.split(r"[^\w.-]", requirement)[0]), "pip") is not None

    def _span(self, path: str, text: str, pattern: str) -> Span:
        found = re.search(pattern, text)
        document = self.documents[path] = Document(path, text[: (found.end() if found else 0) + 200])
        return document.span(*(found.span(1) if found else (0, 0)))


def _written(record: InstalledRecord) -> float:
    try:
        return os.stat(record.pin.span.file).st_ctime if record.pin.span else 0
    except OSError:
        return 0


def _headers(text: str, name: str) -> list[str]:
    return [value.strip() for value in re.findall(rf"(?mi)^{name}:(.+)", text)]


def _object(text: str) -> dict[str, Any]:
    try:
        values = json.loads(text)
    except (ValueError, RecursionError):
        return {}
    return values if isinstance(values, dict) else {}


def _strings(values: dict[str, Any], key: str) -> list[str]:
    items = values.get(key)
    return [item for item in items if isinstance(item, str)] if isinstance(items, list) else []
