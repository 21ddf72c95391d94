"""A Dockerfile's instructions, carried out on paper."""

from __future__ import annotations

import posixpath
import re
from dataclasses import dataclass, field, replace

from envsolve.formats.dockerfile.carrying import carry
from envsolve.formats.dockerfile.instructions import Instruction, instructions
from envsolve.formats.dockerfile.stage import Stage
from envsolve.formats.shell import conda, interpreter, programs, system
from envsolve.formats.shell.files import Elsewhere, Files, Origin
from envsolve.formats.shell.state import Call, ScriptReading, Session
from envsolve.formats.shell.words import Word, expand, json_list, split
from envsolve.matrix.images import preset_variables
from envsolve.model.errors import InputError
from envsolve.model.spec import Gap

_IGNORED = "CMD ENTRYPOINT LABEL MAINTAINER EXPOSE VOLUME USER ONBUILD STOPSIGNAL HEALTHCHECK"
_PLATFORMS = {"amd64": "linux-64", "arm64": "linux-aarch64"}
_FORGE_IMAGES = r"condaforge/|micromamba"


def stages(reading: ScriptReading) -> list[Stage]:
    build = _Build(reading, Stage(reading, Files(reading.context)))
    for instruction in instructions(reading.document):
        reading.instruction = instruction.start
        reading.spend(1)
        try:
            build.carry_out(instruction)
            build.stage.end = instruction.end
        except RecursionError:
            raise reading.error("the instruction is nested too deeply") from None
    if not build.stages:
        raise InputError("not a Dockerfile: it has no FROM", reading.document.path)
    return build.stages


@dataclass
class _Build:
    reading: ScriptReading
    outside: Stage
    """What comes before the first `FROM`."""
    stages: list[Stage] = field(default_factory=list)
    named: dict[str, Stage] = field(default_factory=dict)

    def __post_init__(self) -> None:
        given = self.reading.context.build_args
        native = "arm64" if self.reading.context.platform == _PLATFORMS["arm64"] else "amd64"
        platform = given.get("TARGETPLATFORM") or f"linux/{given.get('TARGETARCH', native)}"
        for side in ("TARGET", "BUILD"):
            values = {"PLATFORM": platform, "OS": "linux", "ARCH": platform.partition("/")[2], "VARIANT": ""}
            self.outside.arguments.update({side + key: Word.given(text, side + key) for key, text in values.items()})

    @property
    def stage(self) -> Stage:
        return self.stages[-1] if self.stages else self.outside

    def carry_out(self, instruction: Instruction) -> None:
        keyword = instruction.keyword
        if keyword in _IGNORED.split():
            return
        handler = _HANDLERS.get(keyword)
        if handler and instruction.arguments.value and (self.stages or keyword in ("FROM", "ARG")):
            handler(self, instruction)
            return
        reason = "not an instruction; the line before may lack its `\\`"
        if handler:
            reason = f"{keyword} comes before any FROM" if instruction.arguments.value else f"{keyword} needs arguments"
        span = self.reading.document.span(instruction.start, instruction.end)
        self.reading.gaps.append(Gap("unreadable", reason, span))

    def _flags(self, instruction: Instruction, name: str, scope: Stage | None = None) -> list[str]:
        prefix, scope = f"--{name}=", scope or self.stage
        flags = (flag for flag in instruction.flags if flag.value.lower().startswith(prefix))
        return [scope.expand(flag).value[len(prefix) :] for flag in flags]

    def start(self, instruction: Instruction) -> None:
        self.reading.spend(20)
        written, *rest = split(instruction.arguments)
        word = expand(written, lambda name: self.outside.lookup(name) or Word(()))
        name = rest[1].value.lower() if len(rest) > 1 and rest[0].value.lower() == "as" else str(len(self.stages))
        if parent := self.named.get(word.value.lower()):
            stage = parent.child(name)
        else:
            stage = self._from_image(word, name)
            if not re.fullmatch(r"\w(?:[\w.:/@-]*\w)?", word.value) or re.search(r":-|--cudnn", word.value):
                reason = "this is no image's name; give any ARG in it a value with --build-arg"
                stage.gaps.append(Gap("unreadable", reason, self.reading.document.span(word.start, word.end)))
        stated = [flag for flag in instruction.flags if "$" not in flag.value]
        for platform in self._flags(replace(instruction, flags=tuple(stated)), "platform"):
            stage.platform = _PLATFORMS.get([*platform.split("/"), ""][1], "")
        stage.bounds = (instruction.start, instruction.end)
        self.named[name] = self.named[str(len(self.stages))] = stage
        self.stages.append(stage)

    def _from_image(self, word: Word, name: str) -> Stage:
        stage = Stage(self.reading, Files(self.reading.context), self.reading.mention(word), name=name)
        if stage.image:
            self.reading.notes.images.add(stage.image)
        known = stage.known_image
        stage.has_python = not known or bool(known.python)
        arm = "arm64" in self.outside.arguments["TARGETARCH"].value
        machine = dict.fromkeys(("$(uname -m)", "$(arch)"), "aarch64" if arm else "x86_64")
        preset = {"HOME": "/root", **machine, **preset_variables(word.value)}
        stage.inherited = {key: Word.given(value, key) for key, value in preset.items()}
        if re.search(_FORGE_IMAGES, word.value):
            stage.settings["conda"] = conda.FORGE
        return stage

    def argument(self, instruction: Instruction) -> None:
        stage, given = self.stage, self.reading.context.build_args
        for text in split(instruction.arguments):
            name, equals, _ = text.value.partition("=")
            if name in given:
                stage.arguments[name] = Word.given(given[name], name)
            elif equals:
                stage.arguments[name] = stage.expand(text.slice(len(name) + 1, len(text.value)))
            else:
                stage.arguments[name] = self.outside.arguments.get(name) or stage.lookup(name) or Word(())

    def environment(self, instruction: Instruction) -> None:
        """Every value of one `ENV` sees the variables as they were before it."""
        text, stage = instruction.arguments, self.stage
        if old_form := re.match(r"([^\s=]+)\s+", text.value):
            values = {old_form[1]: text.slice(old_form.end(), len(text.value))}
        else:
            pairs = ((pair, pair.value.index("=")) for pair in split(text) if "=" in pair.value)
            values = {pair.value[:at].strip("'\""): pair.slice(at + 1, len(pair.value)) for pair, at in pairs}
        stage.variables.update({name: stage.expand(value) for name, value in values.items()})

    def workdir(self, instruction: Instruction) -> None:
        self.stage.workdir = self._session().path(self.stage.expand(instruction.arguments).value)

    def shell(self, instruction: Instruction) -> None:
        self.stage.shell = json_list(instruction.arguments) or []

    def _session(self) -> Session:
        return Session(self.stage, self.stage.workdir)

    def copy(self, instruction: Instruction) -> None:
        stage, strings = self.stage, json_list(instruction.arguments)
        texts = [word.written for word in strings if word.written] if strings else split(instruction.arguments)
        *sources, target = [stage.expand(text).value for text in texts] or [""]
        target, origin = self._session().path(target), "".join(self._flags(instruction, "from")[-1:])
        for name, body in instruction.heredocs.items():
            stage.files.put_copy(name, target, system.heredoc(stage, body, {}))
        for source in sources if not instruction.heredocs else ():
            if origin:
                self._copy_from(origin, source, target)
            elif re.match(r"\w+://|git@", source):
                address, _, branch = source.partition("#")
                clone = Origin("clone", address + (branch and f"@{branch}")) if address.endswith(".git") else None
                stage.files.put_copy(posixpath.basename(source), target, clone or Origin("download", source))
            else:
                parents = any(flag.value == "--parents" for flag in instruction.flags)
                for path in self.reading.context.matches(source):
                    self.reading.spend(2)
                    stage.files.put_copy(path if parents else posixpath.basename(path), target, Origin("context", path))

    def _copy_from(self, origin: str, source: str, target: str) -> None:
        stage, other, source = self.stage, self.named.get(origin.lower()), "/" + source.strip("/").removeprefix("./")
        if other and other is not stage:
            stage.needs.append(other)
            stage.files.put_copy(posixpath.basename(source), target, other.files.at(source))
            carry(other, source, stage, target)
        elif source == "/opt/conda" and (known := self.reading.context.matrix.image(origin)):
            conda.add_base(stage, target, known.python, forge=bool(re.search(_FORGE_IMAGES, origin)))
        if re.match(r"/usr/local/cuda|/usr/lib/.*libcu", source) or (not other and "site-packages" in source):
            span = self.reading.document.span(self.reading.instruction, self.reading.instruction + len("COPY"))
            stage.gaps.append(Gap("not-followed", "libraries copied from another image are not known", span))

    def run(self, instruction: Instruction) -> None:
        files, session = self.stage.files, self._session()
        since = files.clock
        mounts = [mount for flag in self._flags(instruction, "mount") if (mount := self._mount(flag))]
        for target, origin in mounts:
            files.put(target, origin)
        if words := json_list(instruction.arguments):
            self.reading.spend(len(words))
            session.exec_form = True
            programs.execute(Call(session, words))
        else:
            self._run_script(instruction, session)
        files.forget(since, [target for target, _ in mounts])

    def _run_script(self, instruction: Instruction, session: Session) -> None:
        script = instruction.script
        if instruction.heredocs and re.fullmatch(r"<<-?\s*\S+", instruction.arguments.value):
            script = next(iter(instruction.heredocs.values()))
            if re.match(r"#!(?!.*sh\b)", script.value):
                return
        words = self.stage.shell
        names = [word.value for word in words]
        if "run" in names[:4] and (inner := conda.conda(Call(session, words))):
            session, words = inner.session, inner.words
        interpreter.follow(script, programs.start_shell(session, words[1:]), programs.execute)

    def _mount(self, flag: str) -> tuple[str, Origin | Elsewhere] | None:
        fields = {key: value for key, _, value in (part.partition("=") for part in flag.split(","))}
        target = fields.get("target") or fields.get("dst") or fields.get("destination")
        source = fields.get("source") or fields.get("src") or "."
        if fields.get("type", "bind") != "bind" or not target:
            return None
        target = self._session().path(target)
        if "from" not in fields:
            return target, Origin("context", next(iter(self.reading.context.matches(source)), source))
        other = self.named.get(fields["from"].lower())
        if other:
            self.stage.needs.append(other)
        return (target, other.files.at(posixpath.normpath("/" + source.lstrip("/")))) if other else None


_HANDLERS = {
    "FROM": _Build.start,
    "ARG": _Build.argument,
    "ENV": _Build.environment,
    "WORKDIR": _Build.workdir,
    "SHELL": _Build.shell,
    "COPY": _Build.copy,
    "ADD": _Build.copy,
    "RUN": _Build.run,
}
