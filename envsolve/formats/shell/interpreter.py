"""The path that a shell would take through a script. Nothing is run."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import cache

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

from envsolve.formats.shell.conditions import Status, test
from envsolve.formats.shell.state import Call, Session
from envsolve.formats.shell.text import Text
from envsolve.formats.shell.variants import names_gpu_package
from envsolve.formats.shell.words import Piece, Word, expand, split
from envsolve.model.spec import Gap

INSTALLS = (
    r"(?:\b(?:pip[\d.]*|uv|conda|mamba|micromamba|poetry|pixi|pdm|pipenv|setup\.py)\b"
    r"|\$[({]?\w{0,20}(?:PIP|CONDA|MAMBA|UV|POETRY))"
    r"[^\n;&|]{0,200}?\b(?:install|sync|create|develop|add|update)\b"
)
_POSITIONAL = "123456789@*#"
_REDIRECTS = ("file_redirect", "heredoc_redirect", "herestring_redirect")


@cache
def _parser() -> Parser:
    return Parser(Language(tree_sitter_bash.language()))


def follow(text: Text, session: Session, execute: Callable[[Call], None]) -> None:
    # The grammar takes time with the square of a pipeline's length.
    pipes, marks = text.value.replace("||", "").count("|"), sum(map(text.value.count, " &;(<>"))
    session.host.reading.spend(2 + len(text.value) / 100 + marks / 2 + pipes**2 / 400)
    # One byte a character keeps the parser's offsets those of the text.
    root = _parser().parse(text.value.encode("ascii", "replace")).root_node
    script = _Script(text, session, execute)
    broken = [node for node in root.children if node.has_error] if "\n" in text.value and not root.is_error else [root]
    for node in (node for node in broken if node.has_error and re.search(INSTALLS, script.source(node))):
        script.gap(node, "the shell's syntax is broken here, so some of it may be misread", unreadable=True)
    script.run(root)


def give_arguments(session: Session, words: Sequence[Word]) -> None:
    """Set `$1` to `$9`, `$@` and `$#`."""
    pieces = [piece for word in words for piece in (Piece(" "), *word.pieces)][1:]
    numbered = [*words, *[Word(())] * 9][:9]
    values = [*numbered, Word(tuple(pieces)), Word(tuple(pieces)), Word.given(str(len(words)))]
    session.variables.update(zip(_POSITIONAL, values, strict=True))


def _shift(session: Session, count: str) -> None:
    if given := session.variables.get("@"):
        give_arguments(session, given.fields(everywhere=True)[int(count) if count.isdecimal() else 1 :])


@dataclass(slots=True)
class _Script:
    text: Text
    session: Session
    execute: Callable[[Call], None]

    def source(self, node: Node) -> str:
        return self.text.value[node.start_byte : node.end_byte]

    def expand(self, text: Text) -> Word:
        self.session.host.reading.spend(1 + len(text.value) / 100)
        return expand(text, self.session.lookup)

    def word(self, node: Node) -> Word:
        return self.expand(self.text.slice(node.start_byte, node.end_byte))

    def gap(self, node: Node, reason: str, *, unreadable: bool = False, start: int | None = None) -> None:
        first, end = self.text.bounds(node.start_byte, node.end_byte)
        span = self.session.host.reading.sources.span(first if start is None else start, end)
        self.session.host.gaps.append(Gap("unreadable" if unreadable else "not-followed", reason, span))

    def installed(self) -> int:
        return len(self.session.host.steps)

    def run(self, node: Node, redirects: Sequence[Node] = (), piped: str = "") -> Status:
        self.session.host.reading.spend(0.25)
        match node.type:
            case "command":
                return self._command(node, redirects, piped)
            case "list" | "redirected_statement":
                return self._chain(node, list(redirects), piped)
            case "pipeline":
                self._pipeline(node, redirects)
            case "test_command":
                return test(
                    [self.expand(text) for text in split(self.text.slice(*node.byte_range))][1:-1], self.session
                )
            case "negated_command":
                status = self._all(node.named_children)
                return None if status is None else not status
            case "subshell":
                return replace(self, session=self.session.fork())._all(node.named_children)
            case "variable_assignment" | "declaration_command" | "unset_command":
                self._declare(node, self.session)
            case "if_statement":
                self._if(node)
            case "case_statement":
                self._case(node)
            case "for_statement":
                self._for(node)
            case "while_statement":
                self._while(node)
            case "function_definition":
                self._define(node)
            case "program" | "ERROR" | "compound_statement" | "do_group" | "variable_assignments":
                return self._all(node.named_children)
        return None

    def _all(self, nodes: Sequence[Node]) -> Status:
        statuses = [self.run(node) for node in nodes if node.type != "comment"]
        return statuses[-1] if statuses else None

    def _define(self, node: Node) -> None:
        name, body = node.child_by_field_name("name"), node.child_by_field_name("body")
        if name and body:
            self.session.functions[self.source(name)] = lambda call: self._call(body, call)

    def _call(self, body: Node, call: Call) -> None:
        running, variables = call.reading.running, call.session.variables
        if call.program not in running:
            outer = {name: variables[name] for name in _POSITIONAL if name in variables}
            running.append(call.program)
            give_arguments(call.session, call.words[1:])
            replace(self, session=call.session).run(body)
            variables.update(outer)
            running.pop()

    def _pass_over(self, node: Node, reason: str) -> None:
        if re.search(INSTALLS, self.source(node)):
            self.gap(node, reason)

    def _chain(self, node: Node, redirects: list[Node], piped: str) -> Status:
        """The grammar nests `a && b && c` to the left, and hangs the last command's redirects on the whole."""
        links = []
        while node.type in ("list", "redirected_statement"):
            first, *rest = (child for child in node.children if child.type != "comment")
            if node.type == "list":
                links.append((rest[0].type, rest[-1], redirects))
            redirects = [] if node.type == "list" else rest + redirects
            node = first
        before = self.installed()
        status = self.run(node, redirects, piped)
        for operator, node, redirects in reversed(links):
            if operator == "&&" and status is not False:
                outcome = self.run(node, redirects)
                status = outcome if status or outcome is False else None
            # What follows a failed install is a fallback; what follows any other doubt may well be meant.
            elif operator == "||" and (status is False or (status is None and self.installed() == before)):
                outcome = self.run(node, redirects)
                status = outcome if status is False or outcome else None
        return status

    def _pipeline(self, node: Node, redirects: Sequence[Node]) -> None:
        commands = node.named_children
        for command in commands:
            piped = self.text.value[node.start_byte : min(command.start_byte, node.start_byte + 1000)]
            self.run(command, redirects if command == commands[-1] else (), piped)

    def _command(self, node: Node, outer: Sequence[Node], piped: str) -> Status:
        session, words, redirects = self.session, [], []
        for child in node.named_children:
            if child.type == "variable_assignment":
                session = session.fork() if session is self.session else session
                session.exported.add(self._assign(child, session))
            elif child.type in _REDIRECTS:
                redirects.append(child)
            elif child.type != "comment":
                words += self.word(child).fields()
        call, after = Call(session, words, piped=piped), []
        redirects += outer
        for redirect in redirects:
            if redirect.type == "file_redirect":
                call = self._redirect(redirect, call)
            for child in redirect.named_children if redirect.type == "heredoc_redirect" else ():
                if child.type == "heredoc_body":
                    call = replace(call, heredoc=self.text.slice(*child.byte_range))
                elif child.type == "file_redirect":
                    call = self._redirect(child, call)
                else:
                    after.append(child)
        if not words:
            return None
        if call.program in ("test", "["):
            return test([word for word in words[1:] if word.value != "]"], self.session)
        if call.program == "shift":
            _shift(self.session, words[-1].value)
        session.functions.get(words[0].value, self.execute)(call)
        self._all(after)
        if "nvidia-smi" in (word.value for word in words[:3]):
            return None if call.reading.builds_image else True
        return {"true": True, ":": True, "false": False}.get(call.program)

    def _redirect(self, node: Node, call: Call) -> Call:
        """The grammar counts the words after a redirect as further targets, though they are the command's."""
        targets = node.children_by_field_name("destination")
        if not targets or not call.words:
            return call
        target, previous = self.word(targets[0]), call.words[-1]
        start, operator = self.text.bounds(*node.byte_range)[0], self.source(node)[0]
        meant_as_version = re.match(r"=|\d" if previous.end == start else "=", target.value) and operator in "<>"
        if (
            meant_as_version
            and "&" not in self.source(node)[:2]
            and any(word.value == "install" for word in call.words)
        ):
            reason = (
                f"the shell takes an unquoted `{operator}` as a redirect, so the version is lost; quote the requirement"
            )
            meant = self.source(node)[: targets[0].end_byte - node.start_byte] if call.reading.by_hand else ""
            if not meant:
                self.gap(targets[0], reason, unreadable=True, start=previous.start)
            # The word takes the redirect in, so that an edit of one replaces both.
            piece = Piece(previous.value + meant, previous.start, target.end)
            call.words[-1] = Word((piece,), previous.start, target.end)
        elif operator == ">":
            call = replace(call, output=target.value, appends=self.source(node).startswith(">>"))
        call.words.extend(word for other in targets[1:] for word in self.word(other).fields())
        return call

    def _assign(self, node: Node, session: Session) -> str:
        name, operator, *rest = node.children
        if rest and rest[0].type == "command_substitution" and re.search(INSTALLS, self.source(rest[0])):
            replace(self, session=session.fork())._all(rest[0].named_children)
        if rest and rest[0].type == "array":
            words = (self.word(child) for child in rest[0].named_children if child.type != "comment")
            value = Word(tuple(piece for word in words for piece in (*word.pieces, Piece(" "))))
        else:
            value = expand(self.text.slice(operator.end_byte, node.end_byte), session.lookup)
        if operator.type == "+=" and (old := session.lookup(self.source(name))):
            value = replace(value, pieces=old.pieces + value.pieces)
        session.variables[self.source(name)] = value
        return self.source(name)

    def _declare(self, node: Node, session: Session) -> None:
        for child in [node] if node.type == "variable_assignment" else node.named_children:
            name = self._assign(child, session) if child.type == "variable_assignment" else self.source(child)
            if node.type == "unset_command":
                session.variables[name] = Word(())
            elif node.children[0].type == "export":
                session.exported.add(name)

    def _if(self, node: Node) -> None:
        clauses = [child for child in node.children if child.type in ("elif_clause", "else_clause")]
        in_doubt = False
        for clause in (node, *clauses):
            children = [child for child in clause.children if not child.type.endswith("_clause")]
            then = next((index for index, child in enumerate(children) if child.type == "then"), 0)
            status = self._all([child for child in children[:then] if child.is_named]) if then else True
            body = [child for child in children[then:] if child.is_named]
            if not (in_doubt and self._is_for_other_hardware(body)) and self._branch(node, status, body):
                return
            in_doubt |= status is None and not self._is_for_other_hardware(body)

    def _case(self, node: Node) -> None:
        subject = node.child_by_field_name("value")
        word = self.word(subject) if subject else Word(())
        host = self.session.host
        steps, matrix = (step for _, step in host.steps), host.reading.context.matrix
        if word.unknown and not host.reading.builds_image and names_gpu_package(steps, matrix):
            # Such a script picks builds that suit what it has installed, so a guess would raise false alarms.
            self._pass_over(node, f"what is installed here depends on {word.unknown}, and is not judged")
            return
        for item in (child for child in node.children if child.type == "case_item"):
            patterns = item.children_by_field_name("value")
            status = None if word.unknown else any(fnmatchcase(word.value, self.word(p).value) for p in patterns)
            if self._branch(node, status, item.named_children[len(patterns) :]):
                return

    def _branch(self, statement: Node, status: Status, body: list[Node]) -> bool:
        """Whether this branch is the one taken. In doubt, it is the first that installs something."""
        if status is False or (status is None and self._is_for_other_hardware(body)):
            return False
        before = self.installed()
        self._all(body)
        if status is None and self.installed() > before:
            self._pass_over(statement, "only running it can decide this condition; its first install is assumed")
        return status or self.installed() > before

    def _is_for_other_hardware(self, body: list[Node]) -> bool:
        """A script that looks for a GPU finds NVIDIA's. Of a `RUN`'s own branches none is passed over."""
        reading = self.session.host.reading
        text = "" if reading.builds_image and not reading.running else " ".join(map(self.source, body))
        return bool(re.search(r"(?i)rocm|cpuonly|\b(?:hip|xpu|mps|cpu)\b", text)) and not re.search(
            r"cu(?:da)?\W?\d", text
        )

    def _while(self, node: Node) -> None:
        """A loop is followed once, and again for as long as it shifts the script's arguments."""
        while True:
            left = self.session.lookup("#")
            self._all(node.named_children)
            now = self.session.lookup("#")
            if not left or not now or now.value in (left.value, "0"):
                return

    def _for(self, node: Node) -> None:
        name, body = node.child_by_field_name("variable"), node.child_by_field_name("body")
        for value in [word for child in node.children_by_field_name("value") for word in self.word(child).fields()]:
            if name and body:
                self.session.host.reading.spend(10)
                self.session.variables[self.source(name)] = value
                self.run(body)
