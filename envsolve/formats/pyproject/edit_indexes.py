"""Named indexes in a `pyproject.toml`, and the packages tied to them, as uv, Poetry and PDM each write it."""

from __future__ import annotations

import re
from collections.abc import Mapping
from itertools import count

from envsolve.formats.context import Context
from envsolve.formats.pyproject import markers
from envsolve.formats.pyproject import read as pyproject
from envsolve.formats.pyproject.edit_pins import NO_ADDRESS, IndexMove, is_string, node_of, same_address, update_entry
from envsolve.formats.pyproject.poetry import Poetry, is_explicit
from envsolve.formats.pyproject.reading import DependencySet, Manifest, named
from envsolve.formats.pyproject.standard import read_sets
from envsolve.formats.pyproject.ties import Tie
from envsolve.formats.pyproject.uv import Uv, choice_of
from envsolve.formats.syntax.toml_draft import TomlDraft, Value
from envsolve.formats.syntax.toml_nodes import Path, TomlNode
from envsolve.model.changes import NotEditable, SourceChange
from envsolve.model.spec import Pin, Source, Spec, Variant
from envsolve.model.versions import canonical


class IndexTables:
    """What the tools have in common: an array of tables with a name and an address each."""

    table: Path
    reference = ""
    """The key by which a package names its index."""
    explicit: Mapping[str, Value]

    def __init__(self, draft: TomlDraft, spec: Spec, variant: Variant) -> None:
        self._draft = draft
        self._spec = spec
        self._choice = DependencySet.labelled(variant.name)
        self._installer = variant.steps[0].installer
        self._used_before = {node.text for node in self._references()}

    def change(self, change: SourceChange, tied: bool) -> None:
        """Add, replace or remove a source that serves any package. `tied` says that `move` will see to the new one."""
        old, new = change.old, change.new
        place = self._place_of(old) if old else None
        if place and new and old and "index" in new.kind and "index" in old.kind and place.text:
            self._retarget(place, new.address)
            return
        if place:
            self._draft.remove(place.path[:-1] if place.key == "url" else place.path)
        if new and not tied:
            self._add(new)

    def move(self, moves: Mapping[str, IndexMove]) -> None:
        for address in dict.fromkeys(move.address for move in moves.values()):
            going = {name: move for name, move in moves.items() if move.address == address}
            self._draft.reason = next(iter(going.values())).reason
            leaving = [path for name, move in going.items() for path in self._targets(name, move)]
            index = address and self._index_for(address, leaving)
            targets = {name: [path for path in leaving if _is_for(path, name)] for name in going}
            for name, move in going.items():
                self._draft.reason = move.reason
                self._tie(name, index, targets[name])

    def tidy(self) -> None:
        """Drop the explicit indexes that have lost their last package."""
        unused = self._used_before - {node.text for node in self._references()}
        for index in self._draft.root.at(self.table).items[::-1]:
            if index["name"].text in unused and self._is_private(index):
                self._draft.remove(index.path)

    def _index_for(self, address: str, leaving: list[Path]) -> str:
        """An index that has the address already; else one that only these packages use; else a new one."""
        indexes = [index for index in self._draft.root.at(self.table).items if index["name"].text]
        for index in indexes:
            if same_address(index["url"].text, address):
                return index["name"].text
        for index in filter(self._is_private, indexes):
            users = [node.path[:-1] for node in self._references() if node.text == index["name"].text]
            if users and all(user in leaving for user in users):
                self._retarget(index["url"], address)
                return self._draft.root.at(index.path)["name"].text
        name = name_for(address, self._names())
        self._draft.add_table(self.table, {"name": name, "url": address, **self.explicit})
        return name

    def _retarget(self, place: TomlNode, address: str) -> None:
        """A name that ends as the address does, such as `pytorch-cu118`, follows it."""
        was, name = _last_segment(place.text), self._draft.root.at(place.path[:-1])["name"]
        self._draft.set(place.path, address)
        if was and name.text.endswith(was) and not self._draft.root["tool"]["uv"]["workspace"]:
            renamed = name.text.removesuffix(was) + (_last_segment(address) or "index")
            renamed = renamed if renamed == name.text else _free(renamed, self._names())
            for node in [name, *(each for each in self._references() if each.text == name.text)]:
                self._draft.set(node.path, renamed)

    def _names(self) -> set[str]:
        return {index["name"].text.lower() for index in self._draft.root.at(self.table).items} | {"pypi"}

    def _place_of(self, source: Source) -> TomlNode | None:
        """Where a source that serves any package is written."""
        table = self._draft.root.at(self.table[:2])
        if source.span and source.span.file != self._spec.path:
            raise NotEditable(f"the source to change is set in {source.span.file}")
        if source.kind == "no-index":
            return table["no-index"]
        shared = [index["url"] for index in table[self.table[2]].items if not self._is_explicit(index)]
        plain = [node for key in ("index-url", "extra-index-url", "find-links") for node in table[key].each]
        return next((node for node in shared + plain if same_address(node.text, source.address)), None)

    def _references(self) -> list[TomlNode]:
        nodes = self._draft.root.at(self.table[:2]).walk()
        return [node for node in nodes if node.key == self.reference and node.text]

    def _is_private(self, index: TomlNode) -> bool:
        """Whether nothing but this file's own ties can depend on it."""
        return self._is_explicit(index) and not self._draft.root["tool"]["uv"]["workspace"]

    def _reading(self) -> Manifest:
        return Manifest(self._draft.document, Context(self._spec.documents), self._draft.root)

    def _variants(self) -> tuple[Variant, ...]:
        return pyproject.read(self._draft.document, Context(self._spec.documents, installer=self._installer)).variants

    def _pins(self, name: str) -> list[Pin]:
        """The variant's pins of a package, as the draft now has them."""
        steps = [step for each in self._variants() if each.name == self._choice.label for step in each.steps]
        pins = [pin for step in steps for pin in step.pins if pin.name == name]
        return [pin for pin in pins if pin.span and pin.span.file == self._spec.path]

    def _is_explicit(self, index: TomlNode) -> bool:
        raise NotImplementedError

    def _add(self, source: Source) -> None:
        raise NotImplementedError

    def _targets(self, name: str, move: IndexMove) -> list[Path]:
        """The tables that say where a package comes from now."""
        raise NotImplementedError

    def _tie(self, name: str, index: str, targets: list[Path]) -> None:
        raise NotImplementedError


class UvIndexes(IndexTables):
    table = ("tool", "uv", "index")
    reference = "index"
    explicit = {"explicit": True}  # noqa: RUF012
    _SOURCES = ("tool", "uv", "sources")

    def tidy(self) -> None:
        if not self._draft.root.at(self._SOURCES).children and self._used_before:
            self._draft.remove(self._SOURCES)
        super().tidy()

    def _is_explicit(self, index: TomlNode) -> bool:
        return index["explicit"].value is True

    def _add(self, source: Source) -> None:
        if source.kind == "no-index":
            self._draft.set(("tool", "uv", "no-index"), True)
        elif source.kind == "find-links":
            self._draft.append(("tool", "uv", "find-links"), source.address)
        else:
            default = {"default": True} if source.kind == "index" else {}
            name = name_for(source.address, self._names())
            self._draft.add_table(self.table, {"name": name, "url": source.address, **default})

    def _ties(self, name: str) -> list[Tie]:
        if not named(self._draft.root.at(self._SOURCES), name):
            return []
        reading = self._reading()
        return Uv(reading).ties(name, read_sets(reading).wanted(self._choice))

    def _targets(self, name: str, move: IndexMove) -> list[Path]:
        return _concerned(self._ties(name), move)

    def _tie(self, name: str, index: str, targets: list[Path]) -> None:
        entry = named(self._draft.root.at(self._SOURCES), name)
        if not index:
            for path in [entry.path] if len(targets) == len(entry.each) else targets[::-1]:
                self._draft.remove(path)
        elif targets:
            for path in targets:
                self._draft.update(path, {**NO_ADDRESS, "index": index})
        elif entry:
            self._draft.append(entry.path, {"index": index, **self._remainder(name, entry)})
        else:
            self._tie_anew(entry, index)

    def _home(self, name: str) -> DependencySet:
        """The extra or group in which the variant's requirement on a package is written."""
        for pin in self._pins(name):
            path = node_of(self._draft.root, pin).path
            if "optional-dependencies" in path or path[0] == "dependency-groups":
                return DependencySet("extra" if path[0] == "project" else "group", canonical(str(path[-2])))
        return DependencySet()

    def _remainder(self, name: str, entry: TomlNode) -> dict[str, Value]:
        """The condition of a new source beside others. uv demands that no two overlap."""
        conditions = [tie.marker for tie in self._ties(name)]
        remainder: dict[str, Value] = {"marker": markers.neither(conditions)} if conditions else {}
        if not any(choice_of(each).kind for each in entry.each):
            return remainder
        home = self._home(name)
        if not home.kind and self._choice.kind != "extra":
            raise NotEditable(f"{name} has sources by extra, and uv then takes none for the base set; install an extra")
        if not home.kind:  # uv accepts a source for an extra only if that extra names the package.
            home = self._choice
            self._draft.append(named(self._draft.root["project"]["optional-dependencies"], home.name).path, name)
        return {home.kind: home.name, **remainder}

    def _tie_anew(self, entry: TomlNode, index: str) -> None:
        """Where an alternative names the package too, it keeps its own source, and uv must be told that they clash."""
        home, variants = self._home(entry.key), self._variants()
        choices = [DependencySet.labelled(each.name) for each in variants if each.optional]
        own = read_sets(self._reading()).pins
        rivals = [each for each in choices if each != home and any(pin.name == entry.key for pin in own[each])]
        if home not in choices or not rivals:
            self._draft.set(entry.path, {"index": index})
            return
        self._draft.set(entry.path, [{"index": index, home.kind: home.name}])
        conflicts = self._draft.root["tool"]["uv"]["conflicts"]
        declared = [set(map(choice_of, conflict.items)) for conflict in conflicts.items]
        if clashing := [rival for rival in rivals if not any({home, rival} <= sides for sides in declared)]:
            self._draft.append(conflicts.path, [{str(each.kind): each.name} for each in (home, *clashing)])


class PoetryIndexes(IndexTables):
    table = ("tool", "poetry", "source")
    reference = "source"
    explicit = {"priority": "explicit"}  # noqa: RUF012

    def _is_explicit(self, index: TomlNode) -> bool:
        return is_explicit(index)

    def _add(self, source: Source) -> None:
        if source.kind == "no-index":
            raise NotEditable("Poetry cannot be told to use no index")
        if source.kind != "index" and not self._draft.root.at(self.table):
            self._draft.add_table(self.table, {"name": "PyPI", "priority": "primary"})
        name = name_for(source.address, self._names())
        self._draft.add_table(self.table, {"name": name, "url": source.address, "priority": "primary"})

    def additions(self, name: str, move: IndexMove) -> list[Path]:
        """The entries of Poetry's own table that add to a requirement under `[project]`."""
        reading = self._reading()
        poetry, sets = Poetry(reading), read_sets(reading)
        poetry.add_to(sets)
        return _concerned(poetry.ties(name, sets.wanted(self._choice)), move)

    def _targets(self, name: str, move: IndexMove) -> list[Path]:
        nodes = [(node_of(self._draft.root, pin), pin) for pin in self._pins(name)]
        own = [Tie(node, pin.marker, pin.source, pin.url) for node, pin in nodes if not is_string(node)]
        return _concerned(own, move) or self.additions(name, move)

    def _tie(self, name: str, index: str, targets: list[Path]) -> None:
        for path in targets:
            update_entry(self._draft, path, {**(NO_ADDRESS if index else {}), "source": index or None})
        if index and not targets:
            entry = named(self._draft.root["tool"]["poetry"]["dependencies"], name)
            others = [each["markers"].text for each in entry.each if each["markers"].text]
            if entry:
                self._draft.append(entry.path, {"markers": markers.neither(others), "source": index})
            else:
                self._draft.set(entry.path, {"source": index})


class PdmIndexes(IndexTables):
    table = ("tool", "pdm", "source")
    explicit = {"exclude_packages": ["*"]}  # noqa: RUF012

    def _is_explicit(self, index: TomlNode) -> bool:
        return "*" in index["exclude_packages"].texts

    def _add(self, source: Source) -> None:
        if source.kind == "no-index":
            raise NotEditable("PDM cannot be told to use no index")
        name = "pypi" if source.kind == "index" else name_for(source.address, self._names())
        kind = {"type": "find_links"} if source.kind == "find-links" else {}
        self._draft.add_table(self.table, {"name": name, "url": source.address, **kind})

    def _targets(self, name: str, move: IndexMove) -> list[Path]:
        return []

    def _tie(self, name: str, index: str, targets: list[Path]) -> None:
        for source in self._draft.root.at(self.table).items[::-1]:
            included = source["include_packages"]
            own = [item for item in included.items if canonical(item.text) == name]
            if source["name"].text == index:
                if not own:
                    self._draft.append(included.path, name)
            elif own:
                last = len(included.items) == 1 and self._is_explicit(source)
                self._draft.remove(source.path if last else own[0].path)


def _concerned(ties: list[Tie], move: IndexMove) -> list[Path]:
    """The ties that gave the pin which moves (by default, Linux's), and those that share an index with them."""
    marker = move.old.marker if move.old else ""
    where = markers.places(marker) if marker else markers.on_platform("linux-64")
    chosen = [tie for tie in ties if markers.places(tie.marker) & where]
    indexes = {tie.index for tie in chosen if tie.index}
    return list(dict.fromkeys(tie.node.path for tie in ties if tie in chosen or tie.index in indexes))


def _is_for(path: Path, name: str) -> bool:
    return canonical(str(path[-2] if isinstance(path[-1], int) else path[-1])) == name


def _last_segment(address: str) -> str:
    segments = re.sub(r"^\w+://[^/]*|[?#].*", "", address).split("/")
    return next(
        (canonical(each) for each in segments[::-1] if re.fullmatch(r"(?!simple$)\w[\w.+-]*", each)), ""
    ).replace("+", "-")


def _free(name: str, taken: set[str]) -> str:
    return next(each for number in count(1) if (each := f"{name}-{number}" if number > 1 else name) not in taken)


def name_for(address: str, taken: set[str]) -> str:
    """`pytorch-cu126` for the address `https://download.pytorch.org/whl/cu126`."""
    domain = re.match(r"\w+://(?:[^/]*@)?(?:[\w-]+\.)*([a-z][\w-]*)\.[a-z]+(?:[:/]|$)", address)
    return _free("-".join(filter(None, (domain and domain[1], _last_segment(address)))) or "index", taken)
