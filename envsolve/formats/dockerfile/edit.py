"""Edits to a Dockerfile: those of its commands, and Docker's own ways to set a variable and to get a Python."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from envsolve.formats.dockerfile.stage import DockerSpec
from envsolve.formats.shell.edit import CommandEditor
from envsolve.formats.shell.edit_rewriting import quoted
from envsolve.formats.shell.notes import InstallCommand
from envsolve.matrix.images import alternatives
from envsolve.model.changes import Change, NotEditable, SettingChange
from envsolve.model.spec import Mention, Spec, Variant
from envsolve.model.text import Edit

_PYTHON_IMAGE = r"(?:^|/)python(?::|$)"
_VERSIONED = re.compile(r"\b(?:lib)?(?:python|pip)(3\.\d+)\b")
_FROM_UV = """\
COPY --from=ghcr.io/astral-sh/uv:latest /uv /usr/local/bin/
RUN UV_PYTHON_INSTALL_DIR=/opt/python uv venv --seed --python {} /opt/environment
ENV VIRTUAL_ENV=/opt/environment PATH=/opt/environment/bin:$PATH"""
_BYPASSES_ENVIRONMENT = (
    r"\s--(?:user|system)\b|(?:\bsudo\s+(?:-\S+\s+)*|/usr/(?:local/)?bin/)(?:pip|python)[\d.]*\s+(?:-m|install)"
)


def edits(spec: Spec, variant: Variant, changes: Sequence[Change]) -> list[Edit]:
    if not isinstance(spec, DockerSpec):
        raise TypeError("a Dockerfile can be edited only through the spec that its reader gave")
    return _DockerfileEditor(spec, variant, changes).edits()


class _DockerfileEditor(CommandEditor):
    own_lines = False

    def __init__(self, spec: DockerSpec, variant: Variant, changes: Sequence[Change]) -> None:
        super().__init__(spec, variant, changes)
        self._document = spec.documents[spec.path]
        self._stage = spec.stages[variant.name]

    def _add_variable(self, change: SettingChange, commands: list[InstallCommand]) -> None:
        start, end = self._stage.bounds
        keyword = "env" if self._document.text.startswith("from", start) else "ENV"
        line = f"{keyword} {change.name}={quoted(change.value)}"
        if commands:
            self._draft.insert_line(commands[0].instruction, line, change.reason)
        else:
            self._draft.replace(end, end, self._document.newline + line, change.reason)

    def _set_system_python(self, change: SettingChange) -> None:
        """Move the `python` images, or else the packages from apt, in every stage that the environment passes."""
        stages = self._stage.lineage()
        images = {stage.image for stage in stages if stage.image}
        official = [image for image in images if re.search(_PYTHON_IMAGE, image.value)]
        named = [match for stage in stages for match in self._versions(stage.bounds[1], stage.end)]
        if len(official) == len(images):
            for image in official:
                self._rewrite(image, self._tag_with(image, change.value), change.reason)
        elif any(stage.known_image and stage.known_image.python for stage in stages):
            raise self._refusal(change, "takes its Python from the base image")
        elif not self._apt_has(change.value):
            self._add_environment(change, named)
            return
        for match in named:
            self._draft.replace(*match.span(1), change.value, change.reason)
        self._move_variables(change)

    def _versions(self, start: int, end: int) -> Iterator[re.Match[str]]:
        """Each `python3.8` and `pip3.8` in a package's name, a program or a path."""
        for match in _VERSIONED.finditer(self._document.text, start, end):
            if not self._document.line(self._document.span(*match.span()).line).lstrip().startswith("#"):
                yield match

    def _move_variables(self, change: SettingChange) -> None:
        """apt's `python${VERSION}` moves where the variable is set."""
        for pin in (pin for step in self._variant.steps if step.installer == "apt" for pin in step.pins):
            word, match = self._notes.words.get(pin), _VERSIONED.match(pin.name)
            if word and match and any(piece.variable for piece in word.pieces):
                self._draft.rewrite(word, word.value.replace(match[1], change.value), change.reason)

    def _tag_with(self, image: Mention, python: str) -> str:
        for reference in (image.value, *alternatives(image.value)):
            if (known := self._spec.matrix.image(reference)) and known.python == python:
                return reference
        raise NotEditable(f"Python {python} is needed, and no image like {image.value} is known to have it")

    def _apt_has(self, python: str) -> bool:
        """Whether the build asks apt for Python by version, and the distribution or deadsnakes has this one."""
        pins = (pin for stage in self._stage.lineage() for _, step in stage.steps for pin in step.pins)
        if not any(pin.ecosystem == "apt" and _VERSIONED.match(pin.name) for pin in pins):
            return False
        moved = [own.value for own in self._changes if isinstance(own, SettingChange) and own.kind == "image"]
        image = self._spec.matrix.image(moved[0]) if moved else self._stage.known_image
        return "deadsnakes" in self._document.text or bool(image and image.distro_python == python)

    def _add_environment(self, change: SettingChange, named: list[re.Match[str]]) -> None:
        """apt lacks the version, so uv fetches it, and an environment made with it comes first on the PATH."""
        stages, text = self._stage.lineage(), self._document.text
        if self._stage.copies or re.search(_BYPASSES_ENVIRONMENT, text[stages[0].bounds[1] : self._stage.end]):
            raise self._refusal(change, "takes its Python from the system")
        lines = ["", *_FROM_UV.format(change.value).splitlines()]
        self._draft.replace(stages[0].bounds[1], stages[0].bounds[1], self._document.newline.join(lines), change.reason)
        packages = {pin.span.start for step in self._variant.steps for pin in step.pins if pin.span}
        for match in named:
            if match.start() not in packages and text[match.start() - 1] != "/":
                self._draft.replace(*match.span(1), change.value, change.reason)

    def _refusal(self, change: SettingChange, cause: str) -> NotEditable:
        cure = f"make an environment with `uv venv --python {change.value}` or conda"
        return NotEditable(f"Python {change.value} is needed, and this build {cause}: {cure}")
