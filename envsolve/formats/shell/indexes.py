"""The indexes that pip and uv take from their command line, variables and configuration."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Literal

from envsolve.formats.shell.options import Arguments
from envsolve.formats.shell.state import Call
from envsolve.formats.shell.words import Word
from envsolve.model.spec import Installer, Source, Step

_Kind = Literal["index", "extra-index", "find-links"]
_KINDS: dict[str, _Kind] = {
    "index-url": "index",
    "index": "extra-index",
    "extra-index-url": "extra-index",
    "find-links": "find-links",
}
_VARIABLES = {
    "pip": {"PIP_INDEX_URL": "index-url", "PIP_EXTRA_INDEX_URL": "extra-index-url", "PIP_FIND_LINKS": "find-links"},
    "uv": {
        "UV_INDEX_URL": "index-url",
        "UV_DEFAULT_INDEX": "index-url",
        "UV_INDEX": "index",
        "UV_EXTRA_INDEX_URL": "extra-index-url",
        "UV_FIND_LINKS": "find-links",
    },
}


def configure(call: Call, key: str, value: Word) -> None:
    if kind := _KINDS.get(key.replace("_", "-")):
        kept = [source for source in call.host.settings.get("pip", []) if source.kind != kind]
        call.host.settings["pip"] = kept + [_source(call, kind, word) for word in value.fields(everywhere=True)]


def with_ambient_sources(call: Call, step: Step) -> Step:
    """A file's step, run by a pip or uv that also heeds the build's variables."""
    if step.resolved or step.installer not in _VARIABLES:
        return step
    return step._replace(sources=(*pip_sources(call, Arguments(), step.installer), *step.sources))


def pip_sources(call: Call, arguments: Arguments, installer: Installer) -> Iterator[Source]:
    """A variable replaces pip's configured value, and the command line adds to either."""
    stated = [
        (name, word)
        for variable, name in _VARIABLES[installer].items()
        if (value := call.session.setting(variable))
        for word in value.fields(everywhere=True)
    ]
    replaced = {_KINDS[name] for name, _ in stated}
    given = [(name, word) for name, word in arguments.values if name in _KINDS]
    sources = [source for source in call.host.settings.get(installer, []) if source.kind not in replaced]
    for name, word in stated + given if installer == "pip" else given + stated:
        sources.append(_source(call, _KINDS[name], word.part(len(re.sub(r"(?s)^([\w-]+=)?.*", r"\1", word.value)))))
    main = [source for source in sources if source.kind == "index"][-1 if installer == "pip" else 0 :][:1]
    yield from (source for source in sources if source.kind != "index" or source in main)
    if "no-index" in arguments.flags or call.session.switched_on(f"{installer.upper()}_NO_INDEX"):
        flag = next((word for word in call.words if word.value == "--no-index"), None)
        source = Source("no-index", "", call.reading.span(flag) if flag else None)
        yield call.reading.note(source, flag) if flag else source


def _source(call: Call, kind: _Kind, word: Word) -> Source:
    if word.unknown and "$" in word.value.rpartition("@")[2]:
        call.gap(f"the address depends on {word.unknown}, which is known only when the command runs", word)
    return call.reading.note(Source(kind, word.value, call.reading.span(word)), word)
