"""What a user's files ask to have installed."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple

from envsolve.model.build import Build
from envsolve.model.compilation import Compilation
from envsolve.model.machine import System
from envsolve.model.text import Document, Span
from envsolve.model.value import Value
from envsolve.model.versions import conda_allows, pip_allows

Ecosystem = Literal["pip", "conda", "apt"]
Installer = Literal["pip", "uv", "poetry", "conda", "apt"]
GapKind = Literal["unreadable", "not-followed", "not-judged"]
"""`not-judged` is for what could change the packages installed, such as an unread file or an unmodelled option."""
SOURCE_FLAGS = {
    "channel": "-c",
    "index": "--index-url",
    "extra-index": "--extra-index-url",
    "find-links": "--find-links",
}


class Pin(NamedTuple):
    """One requirement."""

    name: str
    """Canonical for pip. Only lower-cased for conda, where `a-b` and `a_b` are different packages."""
    ecosystem: Ecosystem
    constraint: str = ""
    """pip: PEP 440 (`==2.1.0+cu121`). conda: a version spec with its meaning spelt out (`1.7.*`, `==1.7`, `>=3,<4`)."""
    build: str = ""
    """A conda build string or glob; for a wheel named by address or lock, its tags (`cp39-cp39-linux_x86_64`)."""
    source: str = ""
    """The channel or index address that this pin alone is tied to."""
    extras: tuple[str, ...] = ()
    marker: str = ""
    """A PEP 508 marker. Conda selectors and Poetry's conditions are translated into one."""
    url: str = ""
    """A direct address: a wheel, an archive, a repository or a local path. A wheel's also fills `constraint`."""
    compiles: bool = False
    """Whether the reader saw CUDA sources or a `CUDAExtension` at the local path."""
    only_constrains: bool = False
    """As from `-c`: it limits a package that something else asks for."""
    span: Span | None = None
    """The requirement's own text, without quotes, list marks or comments."""
    overrides: bool = False
    """As from uv's `--override`: it replaces every other requirement on its package in the step, a dependent's too.
    With `only_constrains` it asks for nothing by itself."""

    def allows(self, version: str) -> bool:
        return (pip_allows if self.ecosystem == "pip" else conda_allows)(self.constraint, version)

    @property
    def exact(self) -> str:
        """The one version that it names, local part included; empty for a range."""
        match = re.fullmatch(r"===?([^*,|]+)", self.constraint)
        return match[1] if match else ""

    def __str__(self) -> str:
        """The requirement as its installer reads it, without marker or address."""
        if self.ecosystem != "conda":
            return self.name + (f"[{','.join(self.extras)}]" if self.extras else "") + self.constraint
        name = f"{self.source}::{self.name}" if self.source else self.name
        if re.search(r"[<>!~,|]", self.constraint):
            operator = "" if self.constraint[0] in "<>!~=" else " "
            return f"{name} {self.constraint} {self.build}" if self.build else name + operator + self.constraint
        if self.build:
            return f"{name}={self.constraint.lstrip('=') or '*'}={self.build}"
        if self.exact or not self.constraint:
            return name + self.constraint
        return f"{name}={self.constraint.rstrip('*').rstrip('.') or '*'}"


class Source(NamedTuple):
    """A place that a step installs from, as the user wrote it. `no-index` has no address."""

    kind: Literal["channel", "index", "extra-index", "find-links", "no-index"]
    address: str
    span: Span | None = None


class Step(NamedTuple):
    """One run of an installer. A later step can replace an earlier one's package."""

    installer: Installer
    pins: tuple[Pin, ...]
    sources: tuple[Source, ...] = ()
    """In the order written. Defaults that the installer adds by itself are not listed."""
    span: Span | None = None
    """The command, list or table that holds the pins."""
    resolved: bool = False
    """A lock, a listing or an installed environment: these are all the packages, and each exists."""
    options: frozenset[str] = frozenset()
    """Flags that change what is picked, without dashes: `no-deps`, `pre`, `upgrade`, `upgrade-strategy=eager`,
    `force-reinstall`, `ignore-installed`, `index-strategy=…`, `resolution=…`, `exclude-newer=YYYY-MM-DD`, and
    `torch-backend=…` where uv heeds it."""
    python: str = ""
    """`X.Y` or `X` when the command names its interpreter, as `python3.9 -m pip` does."""
    variables: Mapping[str, str] = {}
    """The environment variables that the spec sets for this step."""

    def setting(self, name: str) -> str:
        """The value of a `name=value` option; empty without one."""
        return next((option.partition("=")[2] for option in self.options if option.startswith(f"{name}=")), "")


class Mention(NamedTuple):
    """A value that a spec states outside its pins, and where."""

    value: str
    span: Span | None = None


class Variant(NamedTuple):
    """One environment that a spec describes: a Docker stage, an extra, a lock's platform."""

    steps: tuple[Step, ...]
    name: str = ""
    image: Mention | None = None
    """The base image's reference, with build arguments filled in."""
    python: Mention | None = None
    """A PEP 440 constraint on Python that is no pin: `requires-python`, a lock's header, a paste."""
    platform: str = ""
    """The one platform that this variant is for, in conda's spelling."""
    variables: Mapping[str, Mention] = {}
    """The environment variables in force when the program runs."""
    system: System | None = None
    """What a paste or an installed environment shows of its host."""
    installed: tuple[Build, ...] = ()
    """Builds as an environment's own files or a paste describe them; what they state outranks the matrix."""
    optional: bool = False
    """One of several alternatives that the user picks from, such as a `cpu` or `cu121` extra."""
    compilations: tuple[Compilation, ...] = ()
    """The CUDA code that the recipe, or the project itself, compiles."""
    hints: Mapping[str, Mention] = {}
    """Versions that prose names, as in "tested with PyTorch 1.7", by project or `python`."""


class Gap(NamedTuple):
    """Something that a reader passed over: a line that makes no sense, or one that leads where it cannot follow."""

    kind: GapKind
    reason: str
    span: Span
    subject: str = ""
    """For `not-judged`: the file, option or step in question, as a report names it."""


@dataclass(frozen=True, eq=False, repr=False)
class Spec(Value):
    """A file, with the files that it includes."""

    path: str
    format: str
    variants: tuple[Variant, ...]
    documents: Mapping[str, Document]
    """Every file read, by the path that spans use."""
    gaps: tuple[Gap, ...] = ()
    gpus: tuple[str, ...] = ()
    """GPU names that a paste reveals."""
    driver: str = ""
    manifest: str = ""
    """For a lock: the file that it was made from, when that lies beside it."""
    relock: str = ""
    """For a lock: the command that makes it again."""
