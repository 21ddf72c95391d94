"""The arguments of `setup()`, found by following a script's syntax tree. Nothing is imported or run.

Variables, lists, tables, the script's own functions and the files that it opens are followed. No environment variable
is taken to be set, as for a newcomer. Both sides of any other unknown condition are followed.
"""

from __future__ import annotations

import ast
import os
import re
from collections import ChainMap
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from envsolve.formats.setup_files import library
from envsolve.formats.setup_files.library import dotted
from envsolve.formats.setup_files.values import Conditional, FileContent, String, Unknown, Value, truth

MAX_STEPS = 50_000
MAX_DEPTH = 8
MAX_LENGTH = 20_000
SYSTEMS = {
    "linux": {"sys.platform": "linux", "os.name": "posix", "platform.system()": "Linux"},
    "win32": {"sys.platform": "win32", "os.name": "nt", "platform.system()": "Windows"},
}


class TooInvolved(Exception):
    """The script takes more steps than any real one."""


class _Returned(Exception):
    """A function has surely ended."""


class SetupScript:
    def __init__(self, path: str, system: str) -> None:
        self._directory = os.path.dirname(path)
        self._known = {**SYSTEMS[system], "__name__": "__main__", "__file__": os.path.abspath(path)}
        self._names: ChainMap[str, Value] = ChainMap()
        self._steps = self._depth = self._doubts = 0
        self._opened: list[FileContent] = []
        self._returns: list[Value] = []
        self._calls: list[dict[str, Value]] = []

    def arguments(self, tree: ast.Module) -> dict[str, Value] | None:
        """Those of the last call to `setup`; None if there is none. The key `**` stands for unknown ones."""
        try:
            self._run(tree.body)
        except _Returned:
            pass
        except RecursionError:
            raise TooInvolved from None
        return self._calls[-1] if self._calls else None

    def _run(self, statements: Sequence[ast.stmt]) -> None:
        for node in statements:
            self._statement(node)

    def _statement(self, node: ast.stmt) -> None:
        match node:
            case ast.Assign(targets=targets, value=value):
                result = self._value(value)
                for target in targets:
                    self._assign(target, result)
            case ast.AnnAssign(target=target, value=ast.expr() as value):
                self._assign(target, self._value(value))
            case ast.AugAssign(target=target, op=ast.Add(), value=value):
                old, more = self._value(target), self._value(value)
                if isinstance(old, list):
                    self._extend(old, more)
                else:
                    self._assign(target, self._added(old, self._doubted(more), node), sure=True)
            case ast.Expr(value=value):
                self._value(value)
            case ast.FunctionDef(name=name):
                self._names[name] = node
            case ast.Return(value=value):
                self._returns.append(self._value(value) if value else None)
                if not self._doubts:
                    raise _Returned
            case ast.If(test=test, body=body, orelse=otherwise):
                self._branch(self._value(test), body, otherwise)
            case ast.For(target=target, iter=items, body=body):
                for item in self._items(self._value(items)):
                    self._assign(target, item, sure=True)
                    self._run(body)
            case ast.With(items=items, body=body):
                for entered in items:
                    self._assign(entered.optional_vars, self._value(entered.context_expr), sure=True)
                self._run(body)
            case ast.Try(body=body, orelse=otherwise, finalbody=last):
                self._run([*body, *otherwise, *last])

    def _branch(self, test: Value, body: list[ast.stmt], otherwise: list[ast.stmt]) -> None:
        if (holds := truth(test)) is not None:
            self._run(body if holds else otherwise)
            return
        with self._in_doubt():
            self._run([*body, *otherwise])

    @contextmanager
    def _in_doubt(self) -> Iterator[None]:
        self._doubts += 1
        try:
            yield
        finally:
            self._doubts -= 1

    def _doubted(self, value: Value) -> Value:
        """A test on a file's line only tidies the file, so what comes from a file stays certain."""
        return Conditional((value,)) if self._doubts and not isinstance(value, FileContent) else value

    def _assign(self, target: ast.expr | None, value: Value, sure: bool = False) -> None:
        if isinstance(target, ast.Tuple | ast.List):
            parts = value if isinstance(value, list) and len(value) == len(target.elts) else None
            for number, inner in enumerate(target.elts):
                rest = value if isinstance(value, FileContent) else Unknown(inner)
                self._assign(inner, parts[number] if parts else rest, sure)
        elif isinstance(target, ast.Name):
            self._names[target.id] = self._merged(self._names.get(target.id), value, sure)
        elif isinstance(target, ast.Subscript):
            table, key = self._value(target.value), self._value(target.slice)
            if isinstance(table, dict) and isinstance(key, String):
                table[key.value] = self._merged(table.get(key.value), value, sure)

    def _merged(self, old: Value, new: Value, sure: bool) -> Value:
        return new if sure or not self._doubts or old is None or old == new else Conditional((old, new))

    def _extend(self, items: list[Value], more: Value) -> None:
        self._spend(len(more) if isinstance(more, list) else 1)
        items += [self._doubted(item) for item in (more if isinstance(more, list) else [more])]

    def _items(self, value: Value) -> list[Value]:
        if isinstance(value, dict):
            return [String(key, ast.Constant(key)) for key in value]
        return list(value) if isinstance(value, list) else [value]

    def _spend(self, steps: int) -> None:
        self._steps += steps
        if self._steps > MAX_STEPS:
            raise TooInvolved

    def _value(self, node: ast.expr) -> Value:
        self._spend(1)
        if known := self._known.get(dotted(node)):
            return String(known, node)
        match node:
            case ast.Constant(value=str() as text):
                return String(text, node)
            case ast.Constant(value=int() | None as number):
                return number
            case ast.Name(id=name):
                return self._names.get(name, Unknown(node))
            case ast.List(elts=elements) | ast.Tuple(elts=elements) | ast.Set(elts=elements):
                return self._sequence(elements)
            case ast.Dict(keys=keys, values=values):
                return self._table([self._value(key) if key else None for key in keys], values)
            case ast.JoinedStr(values=parts):
                pieces = [self._value(part.value if isinstance(part, ast.FormattedValue) else part) for part in parts]
                return self._joined(pieces, node)
            case ast.BinOp(left=left, op=op, right=right):
                return self._combined(self._value(left), op, self._value(right), node)
            case ast.IfExp(test=test, body=body, orelse=otherwise):
                if (holds := truth(self._value(test))) is None:
                    return Conditional((self._value(body), self._value(otherwise)))
                return self._value(body if holds else otherwise)
            case ast.ListComp() | ast.GeneratorExp() | ast.SetComp():
                return self._comprehension(node.elt, node.generators)
            case ast.DictComp():
                return self._table_comprehension(node)
            case ast.Subscript(value=whole, slice=key):
                return library.part(self._value(whole), self._value(key), node)
            case ast.Attribute(value=whole, attr=name):
                owner = self._value(whole)
                if name == "parent" and isinstance(owner, String):
                    return String(os.path.dirname(owner.value), node)
                return owner if isinstance(owner, FileContent) else Unknown(node)
            case ast.Call():
                return self._call(node)
        return self._condition(node)

    def _condition(self, node: ast.expr) -> Value:
        match node:
            case ast.UnaryOp(op=ast.Not(), operand=operand) if (holds := truth(self._value(operand))) is not None:
                return not holds
            case ast.BoolOp(op=op, values=operands):
                values = [self._value(operand) for operand in operands]
                decisive = isinstance(op, ast.Or)
                if (first := next((n for n, each in enumerate(values) if truth(each) is decisive), None)) is not None:
                    return values[first] if None not in map(truth, values[:first]) else decisive
                return values[-1] if None not in map(truth, values[:-1]) else Unknown(node)
            case ast.Compare(left=left, ops=[op], comparators=[right]):
                return library.compared(self._value(left), op, self._value(right), node, dotted(right))
        return Unknown(node)

    def _sequence(self, elements: Sequence[ast.expr]) -> list[Value]:
        found: list[Value] = []
        for element in elements:
            starred = element.value if isinstance(element, ast.Starred) else None
            found += self._items(self._value(starred)) if starred else [self._value(element)]
        self._spend(len(found))
        return found

    def _table(self, keys: Sequence[Value], values: Sequence[ast.expr]) -> dict[str, Value]:
        """A key of None spreads another table."""
        table: dict[str, Value] = {}
        for key, value in zip(keys, map(self._value, values), strict=True):
            spread = value if key is None and isinstance(value, dict) else None
            table.update({key.value if isinstance(key, String) else "**": value} if spread is None else spread)
        return table

    def _joined(self, pieces: list[Value], node: ast.AST) -> Value:
        texts = [piece.value for piece in pieces if isinstance(piece, String)]
        if len(texts) == len(pieces) and sum(map(len, texts)) < MAX_LENGTH:
            return String("".join(texts), node)
        return next((piece for piece in pieces if isinstance(piece, FileContent)), Unknown(node))

    def _added(self, left: Value, right: Value, node: ast.AST) -> Value:
        if isinstance(left, String) or isinstance(right, String):
            return self._joined([left, right], node)
        found = [*self._items(left), *self._items(right)]
        self._spend(len(found))
        return found

    def _combined(self, left: Value, op: ast.operator, right: Value, node: ast.BinOp) -> Value:
        if isinstance(op, ast.Div) and isinstance(left, String):
            return self._joined([left, String(os.sep * bool(left.value), node), right], node)
        return self._added(left, right, node) if isinstance(op, ast.Add) else Unknown(node)

    def _comprehension(self, element: ast.expr, clauses: Sequence[ast.comprehension]) -> list[Value]:
        if not clauses:
            return [self._value(element)]
        found: list[Value] = []
        for item in self._items(self._value(clauses[0].iter)):
            self._assign(clauses[0].target, item, sure=True)
            if all(truth(self._value(test)) is not False for test in clauses[0].ifs):
                found += self._comprehension(element, clauses[1:])
        return found

    def _table_comprehension(self, node: ast.DictComp) -> Value:
        """A table that is computed from a list of requirements is taken to hold them by name."""
        pairs = self._comprehension(ast.Tuple([node.key, node.value]), node.generators)
        keyed = {p[0].value: p[1] for p in pairs if isinstance(p, list) and isinstance(p[0], String)}
        if keyed:
            return keyed
        names = (self._names.get(each.id) for each in ast.walk(node.generators[0].iter) if isinstance(each, ast.Name))
        texts = [item for items in names if isinstance(items, list) for item in items if isinstance(item, String)]
        table: dict[str, Value] = {re.split(r"[!=<>~ ]", text.value)[0]: text for text in texts}
        return {**table, **{key.partition("[")[0]: text for key, text in table.items()}} or Unknown(node)

    def _call(self, node: ast.Call) -> Value:
        function, arguments = node.func, self._sequence(node.args)
        name = function.attr if isinstance(function, ast.Attribute) else dotted(function)
        keys = [String(keyword.arg, node) if keyword.arg else None for keyword in node.keywords]
        keywords = self._table(keys, [keyword.value for keyword in node.keywords])
        if isinstance(own := self._names.get(dotted(function)), ast.FunctionDef):
            return self._own_call(own, arguments, keywords, node)
        if name == "setup":
            self._calls.append(keywords)
            return None
        if name == "getenv" or dotted(function).endswith("environ.get"):
            return [*arguments, keywords.get("default"), None][1]
        if name == "dict":
            return {**(arguments[0] if arguments and isinstance(arguments[0], dict) else {}), **keywords}
        owner = self._value(function.value) if isinstance(function, ast.Attribute) else Unknown(node)
        if isinstance(owner, list) and name in ("append", "extend", "insert", "add") and arguments:
            self._extend(owner, arguments[-1])
        elif isinstance(owner, dict) and name == "update":
            owner.update(arguments[0] if arguments and isinstance(arguments[0], dict) else {}, **keywords)
        given = arguments if isinstance(owner, Unknown) else [owner, *arguments]
        result = library.called(name, given, node, self._directory)
        if isinstance(result, FileContent):
            self._opened.append(result)
        return result

    def _own_call(
        self, function: ast.FunctionDef, arguments: list[Value], keywords: dict[str, Value], node: ast.Call
    ) -> Value:
        """A function that reads a file, and whose result cannot be followed, is taken to give the file's lines."""
        if self._depth >= MAX_DEPTH:
            return Unknown(node)
        names, defaults = [each.arg for each in function.args.args], self._sequence(function.args.defaults)
        given = {**dict(zip(names[::-1], defaults[::-1], strict=False)), **dict(zip(names, arguments, strict=False))}
        given |= {function.args.vararg.arg: arguments[len(names) :]} if function.args.vararg else {}
        outer, opened = (self._names, self._returns, self._doubts), len(self._opened)
        self._names, self._returns, self._doubts = self._names.new_child(given | keywords), [], 0
        self._depth += 1
        try:
            self._run(function.body)
        except _Returned:
            pass
        finally:
            returns, (self._names, self._returns, self._doubts) = self._returns, outer
            self._depth -= 1
        result = returns[0] if len(returns) == 1 else Conditional(tuple(returns))
        followed = isinstance(result, String | FileContent | dict | list) and truth(result) is not False
        if followed and not any(isinstance(item, Unknown | Conditional) for item in self._items(result)):
            return result
        named = library.named_file(list((given | keywords).values()), node, self._directory)
        return next(iter(self._opened[opened:]), named or (result if returns else Unknown(node)))
