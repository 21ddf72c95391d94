"""Edits to pixi's manifest, as `pixi.toml` or under `[tool.pixi]`."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace

from envsolve.formats.context import Context
from envsolve.formats.pixi.read import CUDA, PixiEnvironment, Workspace
from envsolve.formats.pyproject import edit_pins
from envsolve.formats.pyproject.edit_pins import NO_ADDRESS, is_string, node_of, same_address
from envsolve.formats.pyproject.reading import Manifest, named
from envsolve.formats.syntax.entries import refuse_later
from envsolve.formats.syntax.toml_draft import TomlDraft, Value
from envsolve.formats.syntax.toml_nodes import Path, TomlNode
from envsolve.model.changes import Change, NotEditable, PinChange, SettingChange, SourceChange
from envsolve.model.spec import Pin, Source, Spec, Variant
from envsolve.model.text import Edit
from envsolve.model.versions import major, pip_allows

_TABLES = {"conda": "dependencies", "pip": "pypi-dependencies"}


def edits(spec: Spec, variant: Variant, changes: Sequence[Change]) -> list[Edit]:
    refuse_later(changes, "`[pypi-dependencies]`")
    return _PixiEditor(spec, variant).edits(list(dict.fromkeys(changes))) if changes else []


class _PixiEditor:
    def __init__(self, spec: Spec, variant: Variant) -> None:
        self._variant = variant
        self._draft = TomlDraft(spec.documents[spec.path])
        self._original = self._draft.root
        self._first, self._first_environment = self._now()
        self._home: TomlNode = self._first.default
        """The feature or target that new entries go to."""

    def edits(self, changes: list[Change]) -> list[Edit]:
        moves = edit_pins.moves(self._variant, changes)
        pins = self._with_indexes([change for change in changes if isinstance(change, PinChange)], moves)
        self._change_pins(pins)
        for change in changes:
            self._draft.reason = change.reason
            if isinstance(change, SettingChange):
                self._set(change)
            elif isinstance(change, SourceChange):
                new = change.new
                self._change_source(change, any(new and same_address(m.address, new.address) for m in moves.values()))
        self._admit(pins)
        self._align_indexes(moves)
        return self._draft.edits()

    def _now(self) -> tuple[Workspace, PixiEnvironment]:
        workspace = Workspace(Manifest(self._draft.document, Context(), self._draft.root))
        wanted = self._variant.name, self._variant.platform
        return workspace, next(each for each in workspace.environments() if (each.name, each.platform.subdir) == wanted)

    def _with_indexes(self, changes: list[PinChange], moves: dict[str, edit_pins.IndexMove]) -> list[PinChange]:
        """pixi writes a package's index in its own entry, so each move is a change to a pin."""
        changed = {pin.name for change in changes for pin in (change.old, change.new) if pin and pin.ecosystem == "pip"}
        for name, move in moves.items():
            olds = [pin for pin in self._variant.steps[1].pins if pin.name == name] if name not in changed else []
            changes += [PinChange(1, old, old._replace(url=""), move.reason) for old in olds]
            if not olds and name not in changed and move.address:
                changes.append(PinChange(1, None, Pin(name, "pip"), move.reason))
        return [
            replace(change, new=change.new._replace(source=moves[change.new.name].address))
            if change.new and change.new.ecosystem == "pip" and change.new.name in moves
            else change
            for change in changes
        ]

    def _align_indexes(self, moves: dict[str, edit_pins.IndexMove]) -> None:
        """An environment joins its features' entries for a package, and they cannot name different indexes."""
        workspace, own = self._now()
        for name, move in moves.items():
            self._draft.reason = move.reason
            moved = {entry.path for entry in _pypi_entries(own, name)}
            for environment in workspace.environments():
                entries = _pypi_entries(environment, name)
                for entry in entries if moved & {each.path for each in entries} else ():
                    if entry["index"] and not same_address(entry["index"].text, move.address):
                        edit_pins.update_entry(self._draft, entry.path, {"index": move.address or None})

    def _change_pins(self, changes: list[PinChange]) -> None:
        nodes = {change: node_of(self._original, change.old) for change in changes if change.old}
        layers = [self._layer_of(node) for node in nodes.values()]
        self._home = next((layer for layer in layers if layer is not self._first.default), self._own_feature(layers))
        leaving, arriving = [], [change for change in changes if not change.old]
        for change, node in nodes.items():
            self._draft.reason = change.reason
            if change.old and change.new and change.old.ecosystem == change.new.ecosystem:
                self._replace(node, change.old, change.new)
            else:
                leaving.append(change)
                arriving.append(change)
        for change in sorted(leaving, key=lambda change: -nodes[change].start):
            self._draft.reason = change.reason
            self._draft.remove(nodes[change].path)
        for change in arriving:
            self._draft.reason = change.reason
            if change.new:
                self._add(self._home, change.new)

    def _own_feature(self, changed: list[TomlNode]) -> TomlNode:
        features = self._first_environment.features
        return self._first.default if changed or self._first.default in features or not features else features[-1]

    def _layer_of(self, node: TomlNode) -> TomlNode:
        """The feature or target that a pin belongs to."""
        if not is_string(node):
            holder = self._original.at(node.path[:-2])
            return holder if holder.key != "pypi-options" else self._first.default
        return (
            self._first.default
            if node.path[:2] == ("project", "dependencies")
            else self._first.default["feature"][str(node.path[-2])]
        )

    def _placed(self, layer: TomlNode, pin: Pin) -> Path:
        """Nothing built for CUDA exists for macOS, so in a workspace that has it such a pin goes under a target."""
        for_cuda = pin.build or pin.source or "+" in pin.exact or re.search(r"cuda|gpu|cu\d", pin.name)
        users = [each for each in self._first.environments() if layer.path in [f.path for f in each.features]]
        if for_cuda and any(each.platform.subdir.startswith("osx") for each in users):
            return *layer.path, "target", self._variant.platform
        return layer.path

    def _replace(self, node: TomlNode, old: Pin, new: Pin) -> None:
        layer = self._layer_of(node)
        elsewhere = self._placed(layer, new) != layer.path
        if is_string(node):
            shared = new._replace(constraint=new.constraint.partition("+")[0]) if elsewhere else new
            self._draft.set(node.path, edit_pins.rewritten(node.text, old, shared))
            if new.source != old.source:
                self._add(layer, new._replace(constraint=""))
        elif elsewhere and old.name == new.name and not old.only_constrains:
            self._add(layer, new)
        elif old.name != new.name and (elsewhere or named(self._draft.root.at(node.path[:-1]), new.name)):
            self._draft.remove(node.path)
            self._add(layer, new)
        else:
            before, after = _fields(old), _fields(new)
            fields = {key: value for key, value in after.items() if value != before[key]}
            if old.url != new.url or node["workspace"]:
                fields = {**NO_ADDRESS, "workspace": None, **after}
            edit_pins.update_entry(self._draft, node.path, fields)
            if old.name != new.name:
                self._draft.rename(node.path, new.name)

    def _add(self, layer: TomlNode, pin: Pin) -> None:
        if pin.ecosystem not in _TABLES:
            raise NotEditable(f"pixi cannot install the {pin.ecosystem} package {pin.name}")
        table = self._draft.root.at((*self._placed(layer, pin), _TABLES[pin.ecosystem]))
        entry = named(table, pin.name) if pin.ecosystem == "pip" else table[pin.name]
        if not entry:
            self._draft.set(entry.path, edit_pins.entry_value(_fields(pin)))
        elif pin.constraint:
            edit_pins.update_entry(self._draft, entry.path, _fields(pin))
        else:
            fields = {key: value for key, value in _fields(pin).items() if value or key == "index"}
            edit_pins.update_entry(self._draft, entry.path, {key: fields[key] for key in fields if key != "version"})

    def _feature(self) -> Path:
        path = self._home.path
        return path[:-2] if path[-2:-1] == ("target",) else path

    def _change_source(self, change: SourceChange, tied: bool) -> None:
        old, new = change.old, change.new
        place = self._place_of(old) if old else None
        if place and old and new and (new.kind == old.kind or ("index" in new.kind and "index" in old.kind)):
            self._draft.set(place.path, new.address)
            return
        if place:
            self._draft.remove(place.path[:-1] if place.key in ("channel", "url", "path") else place.path)
        if new and not tied:
            self._add_source(new)

    def _place_of(self, source: Source) -> TomlNode | None:
        workspace, environment = self._now()
        if source.kind == "channel":
            nodes = [item["channel"] or item for item in workspace.channels(environment)]
        else:
            tables = workspace.pypi_options(environment)
            keys = ("index-url", "extra-index-urls", "find-links")
            nodes = [node for table in tables for key in keys for node in table[key].walk()]
        return next((node for node in nodes if node.text and same_address(node.text, source.address)), None)

    def _add_source(self, source: Source) -> None:
        options = (*self._feature(), "pypi-options")
        if source.kind == "channel":
            workspace, environment = self._now()
            first = workspace.channels(environment)[:1]
            path = first[0].path[:-1] if first else workspace.header["channels"].path
            priority = first[0]["priority"].value if first else None
            self._draft.prepend(path, {"channel": source.address, "priority": priority} if priority else source.address)
        elif source.kind == "index":
            self._draft.set((*options, "index-url"), source.address)
        elif source.kind == "extra-index":
            self._draft.append((*options, "extra-index-urls"), source.address)
        elif source.kind == "find-links":
            self._draft.append((*options, "find-links"), {"url" if "://" in source.address else "path": source.address})
        else:
            raise NotEditable("pixi cannot be told to use no index")

    def _set(self, change: SettingChange) -> None:
        if change.kind == "image":
            raise NotEditable(f"a pixi manifest cannot set a base image; {change.value} is needed")
        if change.kind == "python":
            self._set_python(change.value)
        elif change.name == CUDA:
            self._declare_cuda(change.value)
        else:
            _, environment = self._now()
            layers = [layer for feature in environment.features for layer in environment.layers(feature)[::-1]]
            entries = [layer["activation"]["env"][change.name] for layer in layers]
            path = next(
                (entry.path for entry in entries if entry), (*self._feature(), "activation", "env", change.name)
            )
            self._draft.set(path, change.value)

    def _set_python(self, python: str) -> None:
        _, environment = self._now()
        layers = [layer for feature in environment.features for layer in environment.layers(feature)]
        entries = [layer["dependencies"]["python"] for layer in layers if layer["dependencies"]["python"]]
        for entry in entries:
            edit_pins.update_entry(self._draft, entry.path, {"version": f"{python}.*"})
        if not entries:
            self._draft.set((*self._feature(), "dependencies", "python"), f"{python}.*")
        self._allow_python(python)

    def _allow_python(self, python: str) -> None:
        required = self._draft.root["project"]["requires-python"]
        if not pip_allows(required.text, f"{python}.99"):
            self._draft.set(required.path, edit_pins.python_constraint(required.text, python))

    def _declare_cuda(self, version: str) -> None:
        _, environment = self._now()
        declared = environment.cuda
        if not declared and environment.platform.node.form == "inline":
            self._draft.set((*environment.platform.node.path, "cuda"), version)
        else:
            self._draft.set(declared.path if declared else (*self._feature(), "system-requirements", "cuda"), version)

    def _admit(self, changes: list[PinChange]) -> None:
        """pixi solves only within what the manifest declares: the channels, the Python and the CUDA major."""
        for change in changes:
            pin, self._draft.reason = change.new, change.reason
            if not pin or pin.ecosystem != "conda":
                continue
            if pin.source and not self._place_of(Source("channel", pin.source)):
                self._draft.append(self._first.header["channels"].path, pin.source)
            if pin.name == "python" and (version := re.search(r"\d+\.\d+", pin.constraint)):
                self._allow_python(version[0])
            if (needed := _cuda_major(pin)) > major(self._now()[1].cuda.text):
                self._declare_cuda(str(needed))


def _pypi_entries(environment: PixiEnvironment, name: str) -> list[TomlNode]:
    """The entry that is in force in each feature, where a target's overrides the feature's own."""
    layers = (environment.layers(feature)[::-1] for feature in environment.features)
    found = (next(filter(None, (named(layer["pypi-dependencies"], name) for layer in own)), None) for own in layers)
    return [entry for entry in found if entry]


def _cuda_major(pin: Pin) -> int:
    """The CUDA major that a conda pin spells out, as in `cuda126_*` or `cuda-version=12.6`; 0 when it does not."""
    if build := re.search(r"cuda(1\d|[89])", pin.build):
        return int(build[1])
    selector = re.fullmatch(r"cuda-version|cudatoolkit|[\w-]+-cuda", pin.name)
    return major(pin.constraint.lstrip("=>~")) if selector else 0


def _fields(pin: Pin) -> dict[str, Value | None]:
    address = "git" if pin.url.startswith("git+") else "url" if "://" in pin.url else "path"
    fields: dict[str, Value | None] = {
        "version": None if pin.url else pin.constraint or "*",
        **{key: (pin.url.removeprefix("git+") or None) if key == address else None for key in ("url", "git", "path")},
    }
    if pin.ecosystem == "conda":
        return {**fields, "build": pin.build or None, "channel": pin.source or None}
    return {
        **fields,
        "extras": list(pin.extras) or None,
        "index": pin.source or None,
        "env-markers": pin.marker or None,
    }
