"""Installing a solved set's conda packages and wheels into a prefix, with the real installers. Nothing is built."""

from __future__ import annotations

import os
import shutil
import sys
import sysconfig
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cached_property
from tempfile import TemporaryDirectory

from envsolve.environments import interpreter
from envsolve.indexes.addresses import locate
from envsolve.indexes.errors import CannotAsk
from envsolve.model.network import Network
from envsolve.model.spec import Pin, Source, Step
from envsolve.model.text import redact
from envsolve.model.versions import minor, numbers
from envsolve.solvers import uv, uv_request
from envsolve.solvers.allowed import Allowed
from envsolve.solvers.conda_step import CondaStep
from envsolve.solvers.lock import final_pins, lasting
from envsolve.solvers.outcomes import NotCreated, Solved, SolveOptions
from envsolve.solvers.processes import last_words, run
from envsolve.solvers.state import InstallState
from envsolve.solvers.step_indexes import StepIndexes
from envsolve.solvers.target import SolveTarget

CONDA_FORGE = (Source("channel", "conda-forge"), Source("channel", "nodefaults"))
_PLATFORMS = {"linux-x86_64": "linux-64", "win-amd64": "win-64"}
_OLDEST_THAT_UV_FINDS = (3, 6)
_ASK_VERSION = "import sys; print('%d.%d' % sys.version_info[:2])"


@contextmanager
def throw_away(solved: Solved, options: SolveOptions) -> Iterator[str]:
    """Give the path of a new environment's Python, and remove it all afterwards. Raises `NotCreated`.

    Unproved packages are left out. A step that is not resolved is installed with its dependencies.
    """
    with TemporaryDirectory(prefix="envsolve-", ignore_cleanup_errors=True) as folder:
        installer = Installer(solved, options, os.path.join(folder, "env"), folder)
        try:
            installer.check_possible()
            installer.make_python()
            installer.install_wheels()
        except CannotAsk as error:
            raise NotCreated(redact(str(error))) from None
        yield installer.python


class Installer:
    """Each method raises CannotAsk. `scratch` is a private folder."""

    def __init__(self, solved: Solved, options: SolveOptions, prefix: str, scratch: str) -> None:
        self.solved, self.options, self.prefix, self.scratch = solved, options, prefix, scratch
        self.target = SolveTarget(solved.machine, solved.python)
        steps = [
            step._replace(pins=tuple(pin for pin in step.pins if self.target.wants(pin) and not pin.only_constrains))
            for step in lasting(solved.variant.steps)
        ]
        self.conda = [step for step in steps if step.installer == "conda" and step.pins]
        pip = [step for step in steps if step.installer not in ("conda", "apt")]
        final = set(final_pins(pip))
        self.pip = [step._replace(pins=tuple(pin for pin in step.pins if pin in final)) for step in pip]
        """Without what a later step replaces."""

    @property
    def python(self) -> str:
        return interpreter.find(self.prefix)

    def is_wheel(self, pin: Pin) -> bool:
        named = not pin.url or pin.url.partition("#")[0].partition("?")[0].endswith(".whl")
        return named and pin.name not in self.solved.unproved

    def check_possible(self) -> None:
        wanted, here = self.solved.machine.platform, _PLATFORMS.get(sysconfig.get_platform(), sysconfig.get_platform())
        if wanted != here:
            raise CannotAsk(f"an environment for {wanted} cannot be built on {here}")
        variant = self.solved.variant
        base = self.options.matrix.image(variant.image.value) if variant.image else None
        named = {pin.name for step in variant.steps for pin in step.pins}
        if base and (supplied := [build.name for build in base.packages if build.name not in named]):
            raise CannotAsk(f"{supplied[0]} comes with the base image; build the image and run `envsolve verify` in it")

    def make_python(self) -> None:
        """A conda environment when the set has conda packages or this machine lacks the Python, and else a venv."""
        version, allowed = self.solved.python, Allowed.by(self.options)
        if self.conda:
            sources = tuple(source for step in reversed(self.conda) for source in step.sources)
            self._make_conda(self.conda[-1]._replace(pins=(*final_pins(self.conda),), sources=sources))
        elif base := _interpreter(version):
            self._make_venv(base)
        elif allowed.limited and not allowed.channels:
            raise CannotAsk(f"Python {version} was not found; put python{version} on the path")
        else:
            self._make_conda(Step("conda", (), CONDA_FORGE))

    def install_wheels(self, present: Mapping[str, str] = {}) -> None:
        """`present` has the versions that are there already."""
        for step in self.pip:
            if pins := [pin for pin in step.pins if self.is_wheel(pin) and present.get(pin.name) != pin.exact]:
                self.options.say(f"installing {len(pins)} wheel{'s' * (len(pins) > 1)}")
                self._install_step(step._replace(pins=tuple(pins)))

    def install(
        self,
        lines: Sequence[str],
        flags: Sequence[str],
        indexes: StepIndexes,
        variables: Mapping[str, str] = {},
        limit: float | None = None,
        *,
        by_pip: bool = False,
    ) -> str:
        """Run the installer on a list of requirements. Gives what it printed if it failed, and else nothing."""
        listing = os.path.join(self.scratch, "requirements.txt")
        with open(listing, "w", encoding="utf-8") as file:
            file.writelines(f"{line}\n" for line in lines)
        command, own = self._uv(indexes) if self.by_uv and not by_pip else self._pip(indexes)
        own = {name: value for name, value in own.items() if name not in ("PYTHONPATH", "PYTHONHOME")}
        done = run([*command, "--quiet", *flags, "-r", listing], {**own, **variables}, limit, self.scratch)
        return redact(done.stderr or done.stdout or "it gave no reason") if done.returncode else ""

    def add_pip(self) -> None:
        """Without its own pip, `pip install` in the active environment would change another. It is no fault to lack."""
        if self.by_uv and not shutil.which("pip", path=os.path.dirname(self.python)):
            with suppress(CannotAsk):
                self.install(["pip"], ["--only-binary", ":all:"], StepIndexes.of(Step("pip", ()), self.options))

    def uninstall(self, names: Sequence[str]) -> None:
        command = [uv.find(), "pip", "uninstall", "--no-config", "--python", self.python]
        command = command if self.by_uv else [self.python, "-m", "pip", "uninstall", "--yes"]
        if names and (done := run([*command, *names], uv.variables(Network(), self.options), None)).returncode:
            raise CannotAsk(f"{', '.join(names)} could not be removed: {last_words(done.stderr)}")

    @cached_property
    def by_uv(self) -> bool:
        """uv can solve for Pythons that are too old for it to install into."""
        command = [uv.find(), "pip", "freeze", "--no-config", "--python", self.python]
        return bool(command[0]) and not run(command, uv.variables(Network(), self.options), 180).returncode

    def _make_conda(self, step: Step) -> None:
        pins = list(step.pins)
        if self.target.python and all(pin.name != "python" for pin in pins):
            pins.append(Pin("python", "conda", f"{self.target.python}.*"))
        self.options.say(
            f"installing {len(pins)} conda packages" if step.pins else f"fetching Python {self.target.python}"
        )
        CondaStep(step, InstallState(self.target), self.options).install(pins, self.prefix)

    def _make_venv(self, base: str) -> None:
        by_uv = [uv.find(), "venv", "--no-config", "--no-project", "--allow-existing", "--python", base, self.prefix]
        failed = not by_uv[0] or run(by_uv, uv.variables(Network(), self.options), self.options.limit).returncode
        if failed and (done := run([base, "-m", "venv", self.prefix], os.environ, None)).returncode:
            raise CannotAsk(f"no virtual environment could be made: {last_words(done.stderr or done.stdout)}")

    def _install_step(self, step: Step) -> None:
        indexes = StepIndexes.of(step, self.options)
        indexes.knock()
        if refused := [pin.name for pin in step.pins if pin.url and not indexes.may_use(locate(pin.url, pin.span))]:
            raise CannotAsk(f"{refused[0]} comes from an address that is not among the allowed sources")
        flags = ["--only-binary", ":all:", *["--no-deps"] * (step.resolved or "no-deps" in step.options)]
        flags += uv_request.backend_flags(step.options, self.options) if self.by_uv else []
        # Each tied pin is installed from its own index alone; `--no-deps` makes the order immaterial.
        for tie in dict.fromkeys(map(indexes.tie, step.pins)):
            lines = [requirement(pin) for pin in step.pins if indexes.tie(pin) == tie]
            own = replace(indexes, main=tie, extras=(), links=()) if tie and step.resolved else indexes
            if failure := self.install(lines, flags, own):
                raise CannotAsk(f"{'uv' if self.by_uv else 'pip'} could not install: {last_words(failure)}")

    def _uv(self, indexes: StepIndexes) -> tuple[list[str], dict[str, str]]:
        config = uv.write_toml(os.path.join(self.scratch, "settings.toml"), uv_request.settings(indexes))
        # Unpacking a wheel of a gigabyte can keep uv from reading for longer than a solve may wait.
        variables = {**uv.variables(indexes.settings.network, self.options), "UV_HTTP_TIMEOUT": "300"}
        if self.options.wheelhouse:
            variables["UV_CACHE_DIR"] = os.path.join(self.scratch, "cache")
        return [uv.program(), "pip", "install", "--config-file", config, "--python", self.python], variables

    def _pip(self, indexes: StepIndexes) -> tuple[list[str], dict[str, str]]:
        return [self.python, "-m", "pip", "install"], pip_variables(indexes)


def requirement(pin: Pin) -> str:
    if not pin.url:
        return str(pin)
    return f"{pin._replace(constraint='')} @ {locate(pin.url, pin.span)}" if pin.name else locate(pin.url, pin.span)


def pip_variables(indexes: StepIndexes) -> dict[str, str]:
    """An environment in which pip knows these indexes and no others."""
    network = indexes.settings.network
    settings = {
        "PIP_CONFIG_FILE": os.devnull,
        "PIP_DISABLE_PIP_VERSION_CHECK": "1",
        "PIP_NO_INPUT": "1",
        "PIP_NO_INDEX": "" if indexes.main else "1",
        "PIP_INDEX_URL": indexes.main if indexes.main != uv.PYPI else "",
        "PIP_EXTRA_INDEX_URL": " ".join(indexes.extras),
        "PIP_FIND_LINKS": " ".join(indexes.links),
        "PIP_CERT": network.certificates,
        "PIP_CLIENT_CERT": network.client_certificate,
        "PIP_TRUSTED_HOST": " ".join(network.trusted_hosts),
        "PIP_PROXY": network.proxy,
    }
    variables = {name: value for name, value in os.environ.items() if not name.startswith(("PIP_", "PYTHON"))}
    return variables | {name: value for name, value in settings.items() if value}


def _interpreter(version: str) -> str:
    if version in ("", minor(sys.version)):
        return sys.executable
    if (program := uv.find()) and numbers(version) >= _OLDEST_THAT_UV_FINDS:
        command = [program, "python", "find", "--no-config", "--no-project", "--system", version]
        return run(command, uv.variables(Network(), SolveOptions()), 60).stdout.strip()
    named = shutil.which(f"python{version}")
    return named if named and run([named, "-c", _ASK_VERSION], os.environ, 30).stdout.strip() == version else ""
