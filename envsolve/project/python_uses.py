"""Uses of removed APIs in Python source. It works on the text, since much of the code that needs it is Python 2."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from envsolve.matrix.tables import table

Row = dict[str, str]

_NOT_CODE = re.compile(
    r"#[^\r\n]*"
    r'|"""[^"\\]*(?:(?:\\[\s\S]|"(?!""))[^"\\]*)*(?:""")?'
    r"|'''[^'\\]*(?:(?:\\[\s\S]|'(?!''))[^'\\]*)*(?:''')?"
    r'|"[^"\\\r\n]*(?:\\(?:\r\n|[\s\S])[^"\\\r\n]*)*"?'
    r"|'[^'\\\r\n]*(?:\\(?:\r\n|[\s\S])[^'\\\r\n]*)*'?"
    r"|\\\r?\n"
)
_IMPORT = re.compile(
    r"(?<![\w.])(?:from[ \t]+([\w.]+)[ \t]+import\b[ \t]*(\([^()]*\)|[^\r\n;]*)|import[ \t]([^\r\n;]*))"
)
_IMPORTED = re.compile(r"(\w[\w.]*|\*)(?:\s+as\s+(\w+))?")
_CATCHES = re.compile(
    r"except\s*:|except\b.*\b(?:(?:Import|ModuleNotFound|Attribute|Type)Error|(?:Base)?Exception)\b", re.DOTALL
)
_ASKS_VERSION = re.compile(
    r"(?i)version|hasattr|find_spec|TYPE_CHECKING|\b_?(?:is_)?(?:py)?torch_?(?:\d|[gl][et]|greater|less|m[ai])"
)
_SUPPRESSES = re.compile(r"with\b.{0,40}\bsuppress\(")
_REACH = 4000
"""How far a call's arguments or a class's body are followed."""


class ApiHit(NamedTuple):
    row: Row
    api: str
    start: int
    end: int


def code_only(text: str) -> str:
    """With comments, strings and continuation marks blanked, so that offsets hold."""
    return _NOT_CODE.sub(lambda match: " " * len(match[0]), text)


def import_statements(code: str) -> Iterator[tuple[str, tuple[str, ...], int, bool]]:
    """Each module, the names taken from it, where it is written, and whether its statement is at the left margin."""
    for statement in _IMPORT.finditer(code):
        at_margin = statement.start() == 0 or code[statement.start() - 1] in "\r\n"
        items = list(_IMPORTED.finditer(code, *statement.span(2 if statement[1] else 3)))
        if statement[1]:
            yield statement[1], tuple(item[1] for item in items), statement.start(1), at_margin
        else:
            yield from ((item[1], (), item.start(), at_margin) for item in items)


class PythonScanner:
    def __init__(self, rows: Sequence[Row]) -> None:
        self._rows = {name: row for row in rows for name in row["pattern"].split()}
        self._modules = {name.partition(".")[0] for name in self._rows}
        self._customary = {row["alias"]: row["module"] for row in table("module_aliases")}
        """Names that a star import from the project's own modules often brings."""
        self._mentioned = re.compile("|".join([*self._modules, *(rf"{name}\." for name in self._customary)]))
        self.patched: set[str] = set()
        """What the project assigns to, as in `np.float = float`, and so supplies itself."""

    def hits(self, text: str) -> list[ApiHit]:
        if not self._mentioned.search(text):
            return []
        code = code_only(text)
        bindings = [binding for statement in _IMPORT.finditer(code) for binding in _bindings(statement)]
        hits = [*self._imported(bindings), *self._named(_IMPORT.sub(lambda match: " " * len(match[0]), code), bindings)]
        guards = _Guards(code) if hits else None
        return [hit for hit in hits if guards and not guards.cover(hit.start)]

    def _imported(self, bindings: list[_Binding]) -> Iterator[ApiHit]:
        for binding in bindings:
            api, row = self._look_up(binding.imported)
            if row and row["form"] == "name":
                yield ApiHit(row, api, binding.start, binding.end)

    def _named(self, code: str, bindings: list[_Binding]) -> Iterator[ApiHit]:
        meanings = {**self._customary, **{module: module for module in self._modules}}
        meanings.update({binding.name: binding.meaning for binding in reversed(bindings)})
        ours = {binding.name for binding in bindings if binding.meaning.partition(".")[0] in self._modules}
        ours.update(self._customary, self._modules)
        pending = bindings[::-1]
        for match in re.finditer(r"(?<![\w.])(\w+)((?:\.\w+)*)", code):
            if match[1] not in ours:
                continue
            while pending and pending[-1].start < match.start():
                binding = pending.pop()
                meanings[binding.name] = binding.meaning
            meaning = meanings[match[1]]
            api, row = self._look_up(meaning + match[2])
            if row and row["form"] == "name":
                if re.match(r"[ \t]*=(?!=)", code[match.end() : match.end() + 20]):
                    self.patched.add(meaning + match[2])
                elif len(api) > len(meaning):  # Otherwise the import is the use.
                    yield ApiHit(row, api, *match.span())
            elif row and api == meaning + match[2] and _has_form(row["form"], code, match):
                yield ApiHit(row, _described(api, row["form"]), *match.span())

    def _look_up(self, name: str) -> tuple[str, Row | None]:
        """The longest listed name that a dotted name starts with."""
        parts = name.split(".", 8)
        for length in range(len(parts), 1, -1):
            api = ".".join(parts[:length])
            if row := self._rows.get(api) or self._rows.get(".".join([*parts[: length - 1], "*"])):
                return api, row
        return "", None


@dataclass(frozen=True, slots=True)
class _Binding:
    """`import a.b` imports `a.b`, and binds the name `a` with the meaning `a`."""

    imported: str
    name: str
    meaning: str
    start: int
    end: int


def _bindings(statement: re.Match[str]) -> Iterator[_Binding]:
    module, group = statement[1], 2 if statement[1] else 3
    for item in _IMPORTED.finditer(statement.string, *statement.span(group)):
        imported = f"{module}.{item[1]}" if module else item[1]
        name = item[2] or item[1].partition(".")[0]
        yield _Binding(imported, name, imported if module or item[2] else name, *item.span(1))


def _has_form(form: str, code: str, name: re.Match[str]) -> bool:
    if form == "instance-forward":
        return _is_legacy_function(code, name)
    arguments = _arguments(code[name.end() : name.end() + _REACH])
    if arguments is None or form == "call":
        return arguments is not None
    kind, _, keyword = form.partition(":")
    given = re.search(rf"(?<![\w.]){keyword}\s*=(?!=)", arguments) is not None
    return given if kind == "with" else not given and not re.search(r"(?:^|,)\s*\*", arguments)


def _described(api: str, form: str) -> str:
    kind, _, keyword = form.partition(":")
    shapes = {"call": "()", "with": f"({keyword}=)", "without": f"() without {keyword}="}
    return api + shapes.get(kind, " with a forward that is not static")


def _arguments(rest: str) -> str | None:
    """A call's own arguments, without what is nested in them; None when no call follows."""
    if not rest.lstrip(" ").startswith("("):
        return None
    depth = 0
    own: list[str] = []
    for piece in re.split(r"([()\[\]{}])", rest.lstrip(" "))[1:]:
        if piece and piece in "()[]{}":
            depth += 1 if piece in "([{" else -1
            if not depth:
                return "".join(own)
        elif depth == 1:
            own.append(piece)
    return None


def _is_legacy_function(code: str, base: re.Match[str]) -> bool:
    """Such a class fails only where an instance is called; `Name.apply` still works."""
    header = re.search(r"(?m)^([ \t]*)class (\w+)\s*\(\s*\Z", code[max(0, base.start() - 200) : base.start()])
    if not header:
        return False
    rest = code[base.end() : base.end() + _REACH]
    body = re.split(rf"\n[ \t]{{0,{len(header[1])}}}\S", rest, maxsplit=1)[0]
    legacy = re.search(r"def forward\s*\(\s*self\b", body) and "staticmethod" not in body
    return bool(legacy) and f"{header[2]}.apply" not in code


@dataclass
class _Block:
    """A compound statement, from its first clause to the end of its last."""

    indent: int
    start: int
    guards: bool


class _Guards:
    """Where the code already allows for other versions: it catches the failure, or asks first."""

    def __init__(self, code: str) -> None:
        stretches: list[tuple[int, int]] = []
        blocks: list[_Block] = []
        for start, indent, line in [*_statements(code), (len(code), -1, "")]:
            continues = re.match(r"(?:except|elif|else|finally)\b", line) is not None
            while blocks and blocks[-1].indent >= indent + continues:
                if (block := blocks.pop()).guards:
                    stretches.append((block.start, start))
            if not continues:
                blocks.append(_Block(indent, start, False))
            if blocks and _guards(line):
                blocks[-1].guards = True
        self._edges: list[int] = []
        for start, end in sorted(stretches):
            if self._edges and start <= self._edges[-1]:
                self._edges[-1] = max(self._edges[-1], end)
            else:
                self._edges += [start, end]

    def cover(self, offset: int) -> bool:
        return bisect_right(self._edges, offset) % 2 == 1


def _guards(line: str) -> bool:
    condition = re.search(r"\b(?:el)?if\b", line)
    return bool(
        _CATCHES.match(line) or _SUPPRESSES.match(line) or (condition and _ASKS_VERSION.search(line, condition.end()))
    )


def _statements(code: str) -> Iterator[tuple[int, int, str]]:
    """Each logical line, with its start and its indent."""
    start = depth = 0
    for mark in re.finditer(r"[()\[\]{}\r\n]|\Z", code):
        if mark[0] not in "\r\n":
            depth = depth + 1 if mark[0] in "([{" else max(0, depth - 1)
        elif not depth or not mark[0]:
            line = code[start : mark.start()].expandtabs()
            if statement := line.lstrip():
                yield start, len(line) - len(statement), statement
            start = mark.end()
