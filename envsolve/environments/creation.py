"""Building a throw-away environment from a solved set."""

from __future__ import annotations

import os
import shutil
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from tempfile import TemporaryDirectory

from envsolve.indexes.addresses import locate
from envsolve.indexes.errors import CannotAsk
from envsolve.model.network import Network
from envsolve.model.spec import Pin, Source, Step
from envsolve.model.text import redact
from envsolve.model.versions import minor
from envsolve.solvers import uv, uv_request
from envsolve.solvers.allowed import Allowed
from envsolve.solvers.conda_step import CondaStep
from envsolve.solvers.lock import final_pins, lasting
from envsolve.solvers.outcomes import NotCreated, Options, Solved
from envsolve.solvers.processes import last_words, run
from envsolve.solvers.state import InstallState
from envsolve.solvers.step_indexes import StepIndexes
from envsolve.solvers.target import SolveTarget

_PLATFORMS = {"linux-x86_64": "linux-64", "win-amd64": "win-64"}
_ASK_VERSION = "import sys; print('%d.%d' % sys.version_info[:2])"


@contextmanager
def create(solved: Solved, options: Options) -> Iterator[str]:
    """Give the path of the new environment's Python, and remove it all afterwards. Raises `NotCreated`.

    Unproved packages are left out. A step that is not resolved is installed with its dependencies.
    """
    with TemporaryDirectory(prefix="envsolve-", ignore_cleanup_errors=True) as folder:
        try:
            python = _build(solved, options, folder)
        except CannotAsk as error:
            raise NotCreated(redact(str(error))) from None
        yield python


def _build(solved: Solved, options: Options, folder: str) -> str:
    target = SolveTarget(solved.machine, solved.python)
    _check_possible(solved, options)
    steps = [replace(step, pins=_installable(step, solved, target)) for step in lasting(solved.variant.steps)]
    conda = [step for step in steps if step.installer == "conda" and step.pins]
    prefix = os.path.join(folder, "env")
    if conda:
        sources = tuple(source for step in reversed(conda) for source in step.sources)
        pins = (*final_pins(conda),)
        python = _conda_environment(replace(conda[-1], pins=pins, sources=sources), target, options, prefix)
    elif base := _interpreter(solved.python):
        python = _virtual_environment(base, options, prefix)
    elif Allowed.by(options).limited and not Allowed.by(options).channels:
        raise CannotAsk(f"Python {solved.python} was not found; put python{solved.python} on the path")
    else:
        channels = (Source("channel", "conda-forge"), Source("channel", "nodefaults"))
        python = _conda_environment(Step("conda", (), channels), target, options, prefix)
    for step in steps:
        if step.installer not in ("conda", "apt") and step.pins:
            options.say(f"installing {len(step.pins)} wheels")
            _install_wheels(step, python, options, folder)
    return python


def _check_possible(solved: Solved, options: Options) -> None:
    wanted, here = solved.machine.platform, _PLATFORMS.get(sysconfig.get_platform(), sysconfig.get_platform())
    if wanted != here:
        raise CannotAsk(f"an environment for {wanted} cannot be built on {here}")
    base = options.matrix.image(solved.variant.image.value) if solved.variant.image else None
    named = {pin.name for step in solved.variant.steps for pin in step.pins}
    if base and (supplied := [build.name for build in base.packages if build.name not in named]):
        raise CannotAsk(f"{supplied[0]} comes with the base image; build the image and run `envsolve verify` in it")


def _installable(step: Step, solved: Solved, target: SolveTarget) -> tuple[Pin, ...]:
    pins = (pin for pin in step.pins if target.wants(pin) and not pin.only_constrains)
    if step.installer == "conda":
        return tuple(pins)
    wheels = (pin for pin in pins if not pin.url or pin.url.partition("#")[0].partition("?")[0].endswith(".whl"))
    return tuple(pin for pin in wheels if pin.name not in solved.unproved)


def _conda_environment(step: Step, target: SolveTarget, options: Options, prefix: str) -> str:
    pins = list(step.pins)
    if target.python and all(pin.name != "python" for pin in pins):
        pins.append(Pin("python", "conda", f"{target.python}.*"))
    options.say(f"installing {len(pins)} conda packages")
    CondaStep(step, InstallState(target), options).install(pins, prefix)
    return os.path.join(prefix, "python.exe" if os.name == "nt" else "bin/python")


def _interpreter(version: str) -> str:
    if version in ("", minor(sys.version)):
        return sys.executable
    named = shutil.which(f"python{version}")
    if named and run([named, "-c", _ASK_VERSION], os.environ, 30).stdout.strip() == version:
        return named
    if program := uv.find():
        command = [program, "python", "find", "--no-config", "--no-project", "--system", version]
        return run(command, uv.variables(Network(), Options()), 60).stdout.strip()
    return ""


def _virtual_environment(base: str, options: Options, prefix: str) -> str:
    by_uv = [uv.find(), "venv", "--no-config", "--no-project", "--python", base, prefix]
    if not by_uv[0] or run(by_uv, uv.variables(Network(), options), options.limit).returncode:
        _check([base, "-m", "venv", prefix], dict(os.environ), "no virtual environment could be made")
    return os.path.join(prefix, "Scripts/python.exe" if os.name == "nt" else "bin/python")


def _install_wheels(step: Step, python: str, options: Options, folder: str) -> None:
    indexes = StepIndexes.of(step, options)
    indexes.knock()
    if refused := [pin.name for pin in step.pins if pin.url and not indexes.may_use(locate(pin.url, pin.span))]:
        raise CannotAsk(f"{refused[0]} comes from an address that is not among the allowed sources")
    by_uv = _uv_serves(python, options)
    # Each tied pin is installed from its own index alone; `--no-deps` makes the order immaterial.
    for tie in dict.fromkeys(map(indexes.tie, step.pins)):
        pins = [pin for pin in step.pins if indexes.tie(pin) == tie]
        own = replace(indexes, main=tie, extras=(), links=()) if tie and step.resolved else indexes
        listing = os.path.join(folder, "requirements.txt")
        with open(listing, "w", encoding="utf-8") as file:
            file.writelines(f"{_requirement(pin)}\n" for pin in pins)
        flags = ["--only-binary", ":all:", "-r", listing]
        flags += ["--no-deps"] * (step.resolved or "no-deps" in step.options)
        if by_uv:
            _with_uv(python, flags + uv_request.backend_flags(step.options, options), own, folder)
        else:
            _with_pip(python, flags, own)


def _requirement(pin: Pin) -> str:
    return f"{replace(pin, constraint='')} @ {locate(pin.url, pin.span)}" if pin.url else str(pin)


def _uv_serves(python: str, options: Options) -> bool:
    """uv can solve for Pythons that are too old for it to install into."""
    command = [uv.find(), "pip", "freeze", "--no-config", "--python", python]
    return bool(command[0]) and not run(command, uv.variables(Network(), options), options.limit).returncode


def _with_uv(python: str, flags: list[str], indexes: StepIndexes, folder: str) -> None:
    config = uv.write_toml(os.path.join(folder, "settings.toml"), uv_request.settings(indexes))
    command = [uv.program(), "pip", "install", "--quiet", "--config-file", config, "--python", python, *flags]
    # Unpacking a wheel of a gigabyte can keep uv from reading for longer than a solve may wait.
    variables = {**uv.variables(indexes.settings.network, indexes.options), "UV_HTTP_TIMEOUT": "300"}
    if indexes.options.wheelhouse:
        variables["UV_CACHE_DIR"] = os.path.join(folder, "cache")
    _check(command, variables, "uv could not install")


def _with_pip(python: str, flags: list[str], indexes: StepIndexes) -> None:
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
    variables.update({name: value for name, value in settings.items() if value})
    _check([python, "-m", "pip", "install", "--quiet", *flags], variables, "pip could not install")


def _check(command: list[str], variables: dict[str, str], failure: str) -> None:
    done = run(command, variables, None)
    if done.returncode:
        raise CannotAsk(f"{failure}: {last_words(done.stderr or done.stdout)}")
