"""One module's source, reduced to the names that it binds and the names that it needs while it is imported.

Bindings are counted generously, in every branch. Needs are counted only where they are sure to run.
"""

from __future__ import annotations

import ast
import re
import warnings
from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

_MAKES_NAMES = (b"globals()", b"locals()", b"vars()", b" exec(", b"\nexec(", b"sys.modules", b"meta_path")
_EXPORTS_COMPUTED_NAME = re.compile(rb"""__all__\.append\(\s*[^\s"']""")
_MAKES_MODULES = re.compile(rb"modules(?:\[[^\n]*\]\s*=[^=]|\.(?:update|setdefault))|meta_path|__path__\s*[.+=]")
_SCAN = re.compile(rb"""(?m)^\w+ = \[.*\.endswith\(["'](\w+\.py)["']\)\]\s+(?:#.*\s+)*^\w+ = \[[\w.]*import_module\(""")
_FUNCTION = re.compile(
    rb"(?m)(?P<head>^(?P<indent> *)def [^\n]*(?:\n(?P=indent)[ )][^\n]*){0,60}?(?<=:)\n)"
    rb"(?P<body>(?:(?P=indent) [^\n]*\n|\n)+)"
)
_GLOBAL = re.compile(rb"global ([\w, ]+)\r?\n")
_IMPORTING_CALLS = {"importlib.import_module": r"\w[\w.]*", "spacy.load": r"[a-z]{2,3}(?:_[a-z]+){3}"}
"""Each with the form of a first argument that is a module's name. spaCy's models are installed as packages."""
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)


class NameUse(NamedTuple):
    kind: Literal["import", "from", "read"]
    module: str
    path: str
    """The name that is imported from the module, or the dotted attributes that are read from it."""
    line: int

    def __str__(self) -> str:
        return f"{self.module}.{self.path}" if self.path else self.module


class ModuleFacts(NamedTuple):
    names: dict[str, str]
    """Each with the dotted name that it is imported as; empty when it is anything else."""
    stars: list[str]
    uses: list[NameUse]
    patches: list[str]
    """The attributes that it sets on other modules."""
    makes_names: bool = False
    makes_modules: bool = False
    scans: str = ""
    """The ending of the files beside it that it finds and imports, as a registry of plug-ins does."""


OPAQUE = ModuleFacts({}, [], [], [], True, True)
"""A compiled module, or one that cannot be parsed."""


def parse(source: bytes) -> ast.Module | None:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return ast.parse(source)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def of(source: bytes, package: str) -> ModuleFacts:
    """`package` is what a relative import starts from."""
    if not (tree := parse(_FUNCTION.sub(_emptied, source)) or parse(source)):
        return OPAQUE
    reader = _ModuleReader(package, b"import annotations" not in source)
    try:
        reader.block(tree.body, certain=True, binds=True)
    except RecursionError:
        return OPAQUE
    declared = (name.strip().decode() for match in _GLOBAL.finditer(source) for name in match[1].split(b","))
    names = {**reader.names, **dict.fromkeys(declared, "")}
    uses = list({use[:3]: use for use in reversed(reader.uses)}.values())[::-1]
    makes_names = "__getattr__" in names or any(sign in source for sign in _MAKES_NAMES)
    makes_names = makes_names or bool(_EXPORTS_COMPUTED_NAME.search(source))
    scan = _SCAN.search(source) if b"import_module(" in source else None
    makes_modules = (makes_names or b"__path__" in source) and bool(_MAKES_MODULES.search(source))
    return ModuleFacts(
        names, reader.stars, uses, reader.patches, makes_names, makes_modules, scan[1].decode() if scan else ""
    )


def _emptied(function: re.Match[bytes]) -> bytes:
    """Bodies of functions do not run at import, and parsing them would take most of the time. Line numbers stay."""
    body = function["body"]
    if body.count(b'"""') % 2 or body.count(b"'''") % 2 or not body.strip():
        return function[0]
    return function["head"] + function["indent"] + b" pass" + b"\n" * body.count(b"\n")


class _ModuleReader:
    def __init__(self, package: str, annotations_run: bool) -> None:
        self._package, self._annotations_run = package, annotations_run
        self.names: dict[str, str] = {}
        self.stars: list[str] = []
        self.uses: list[NameUse] = []
        self.patches: list[str] = []
        self._aliases: dict[str, str] = {}
        """The names that are sure to stand for an import at this point."""

    def block(self, statements: Iterable[ast.stmt], certain: bool, binds: bool) -> None:
        for statement in statements:
            self._statement(statement, certain, binds)

    def _imports(self, node: ast.AST) -> Iterator[NameUse]:
        if isinstance(node, ast.Import):
            yield from (NameUse("import", alias.name, "", node.lineno) for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and (module := self._absolute(node)) != "__future__":
            for alias in node.names:
                star = alias.name == "*"
                yield NameUse("import" if star else "from", module, "" if star else alias.name, alias.lineno)

    def _statement(self, node: ast.stmt, certain: bool, binds: bool) -> None:
        if isinstance(node, ast.Import | ast.ImportFrom):
            self.uses += self._imports(node) if certain else ()
            self._bind_imports(node, certain, binds)
        elif isinstance(node, _FUNCTIONS):
            self._evaluate([*node.decorator_list, *node.args.defaults, *node.args.kw_defaults], certain)
            annotations = [each.annotation for each in ast.iter_child_nodes(node.args) if isinstance(each, ast.arg)]
            self._evaluate([*annotations, node.returns], certain and self._annotations_run)
            self._bind(node.name, "", binds)
        elif isinstance(node, ast.ClassDef):
            self._evaluate([*node.decorator_list, *node.bases], certain)
            outside = dict(self._aliases)
            self.block(node.body, certain, binds=False)
            self._aliases = outside
            self._bind(node.name, "", binds)
        elif isinstance(node, ast.If):
            self._evaluate([node.test], certain)
            typing_only = getattr(node.test, "id", getattr(node.test, "attr", "")) == "TYPE_CHECKING"
            self.block(node.body, False, binds)
            self.block(node.orelse, certain and typing_only, binds)
        else:
            self._other(node, certain, binds)

    def _other(self, node: ast.AST, certain: bool, binds: bool) -> None:
        """Assignments and expressions run. What lies in a loop, a `with` or a `try` may not, or may be caught."""
        if isinstance(node, ast.Assign | ast.AnnAssign | ast.AugAssign | ast.Expr):
            self._evaluate([node.value], certain)
            self._note_exports_and_patches(node)
        for child in ast.iter_child_nodes(node):
            if isinstance(child, ast.stmt):
                self._statement(child, False, binds)
            elif isinstance(child, ast.Name) and not isinstance(child.ctx, ast.Load):
                self._bind(child.id, "", binds)
            elif not isinstance(child, ast.Call | ast.Dict | ast.Constant | ast.Name):
                self._other(child, False, binds)

    def _note_exports_and_patches(self, node: ast.Assign | ast.AnnAssign | ast.AugAssign | ast.Expr) -> None:
        targets = node.targets if isinstance(node, ast.Assign) else [getattr(node, "target", None)]
        for target in targets:
            if isinstance(target, ast.Attribute) and (dotted := self._dotted(target, self.names)):
                self.patches.append(dotted)
            elif isinstance(target, ast.Name) and target.id == "__all__":
                for name in strings(node):
                    self.names.setdefault(name, "")
        match node.value:
            case ast.Call(ast.Name("setattr"), [holder, key, _]) if dotted := self._dotted(holder, self.names):
                self.patches.append(f"{dotted}.{key.value!s}" if isinstance(key, ast.Constant) else f"{dotted}.*")

    def _bind_imports(self, node: ast.Import | ast.ImportFrom, certain: bool, binds: bool) -> None:
        for alias in node.names:
            if isinstance(node, ast.Import):
                target = alias.name if alias.asname else alias.name.partition(".")[0]
                name = alias.asname or target
            elif alias.name == "*":
                self.stars.append(self._absolute(node))
                continue
            else:
                name, target = alias.asname or alias.name, f"{self._absolute(node)}.{alias.name}"
            same = self._aliases.get(name) == target
            self._bind(name, target, binds)
            if certain or same:
                self._aliases[name] = target

    def _bind(self, name: str, target: str, binds: bool) -> None:
        self._aliases.pop(name, None)
        if binds:
            self.names[name] = target if self.names.get(name, target) == target else ""

    def _evaluate(self, nodes: Iterable[ast.AST | None], certain: bool) -> None:
        for node in filter(None, nodes) if certain else ():
            if isinstance(node, ast.Attribute) and (dotted := self._dotted(node, self._aliases)):
                module, _, path = dotted.partition(".")
                self.uses.append(NameUse("read", module, path, node.lineno))
            elif isinstance(node, ast.BoolOp | ast.IfExp):
                self._evaluate([node.values[0] if isinstance(node, ast.BoolOp) else node.test], certain)
            elif isinstance(node, ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp):
                self._evaluate([node.generators[0].iter], certain)
            elif not isinstance(node, ast.Lambda | ast.Constant | ast.Name):
                self._evaluate(ast.iter_child_nodes(node), certain)
                if isinstance(node, ast.Call) and node.args:
                    self._note_import_by_call(node)

    def _note_import_by_call(self, call: ast.Call) -> None:
        form, name = _IMPORTING_CALLS.get(self._dotted(call.func, self._aliases)), getattr(call.args[0], "value", None)
        if form and isinstance(name, str) and re.fullmatch(form, name):
            self.uses.append(NameUse("import", name, "", call.lineno))

    def _dotted(self, node: ast.AST, aliases: dict[str, str]) -> str:
        if isinstance(node, ast.Attribute):
            return f"{holder}.{node.attr}" if (holder := self._dotted(node.value, aliases)) else ""
        return aliases.get(node.id, "") if isinstance(node, ast.Name) else ""

    def _absolute(self, node: ast.ImportFrom) -> str:
        parts = self._package.split(".")
        start = parts[: max(0, len(parts) - node.level + 1)] if node.level else []
        return ".".join(filter(None, [*start, node.module]))


def strings(node: ast.AST) -> Iterator[str]:
    """The quoted texts under a node that could be names."""
    values = (each.value for each in ast.walk(node) if isinstance(each, ast.Constant))
    return (value for value in values if isinstance(value, str) and value.isidentifier())
