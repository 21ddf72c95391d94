"""The facts that a signature's cases and wording can use: stated by the message, by the log, or worked out."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from fnmatch import fnmatchcase

from envsolve.logs.frames import PROJECT, Tracebacks, installed_package
from envsolve.logs.signatures import catalogue
from envsolve.logs.templates import TemplateMatch
from envsolve.matrix import cuda
from envsolve.model.kernels import Arch, Group
from envsolve.model.versions import canonical, cuda_numbered, minor, numbers


class Facts:
    def __init__(self, tracebacks: Tracebacks, match: TemplateMatch, clues: Mapping[str, str], owner: str) -> None:
        self.tracebacks = tracebacks
        self.page = tracebacks.page
        self.match = match
        self._stated = {**clues, **capability(match.fields), "owner": owner}
        self._known: dict[str, str] = {}

    def stated(self, name: str) -> str:
        return self._stated.get(name, "")

    def __getitem__(self, name: str) -> str:
        """Empty when the log does not settle it."""
        if name not in self._known:
            self._known[name] = DERIVED[name](self) if name in DERIVED else self.stated(name)
        return self._known[name]

    def hold(self, when: Mapping[str, str]) -> bool:
        """Whether each named fact fits one of its globs."""
        groups = catalogue().groups
        return all(
            any(
                fnmatchcase(self[name].lower(), glob)
                for word in globs.lower().split()
                for glob in (groups[word[1:]].split() if word.startswith("@") else [word])
            )
            for name, globs in when.items()
        )

    def fill(self, text: str) -> str:
        """Put facts in place of `{names}`, leaving out each `[[part]]` that names one that is unknown."""
        text = re.sub(r"\[\[(.*?)\]\]", lambda part: part[1] if self._all_known(part[1]) else "", text)
        return re.sub(r"\{(\w+)\}", lambda name: self[name[1]][:160], text)

    def _all_known(self, text: str) -> bool:
        return all(self[name] for name in re.findall(r"\{(\w+)\}", text))


def capability(fields: Mapping[str, str]) -> dict[str, str]:
    """The fields, with `sm` worked out where they give it in parts or, as TensorRT does, in hexadecimal."""
    if "sm_hex" in fields:
        return {"sm": "{}{}".format(*divmod(int(fields["sm_hex"], 16), 256)), **fields}
    return {"sm": fields["sm_major"] + fields["sm_minor"], **fields} if "sm_major" in fields else dict(fields)


def cuda_version(text: str) -> str:
    """`12.4` from `12.4.1`, `12, 4` or the API's `12040`."""
    if not text.isdigit() or len(text) < 4:
        return minor(re.sub(", ?", ".", text))
    return cuda_numbered(int(text))


def _arch(text: str) -> Arch | None:
    digits = re.sub(r"\D", "", text)
    return Arch.of(int(digits)) if 2 <= len(digits) <= 3 else None


def _sm(name: str) -> Callable[[Facts], str]:
    return lambda facts: str(_arch(facts.stated(name)) or "")


def _kernels(facts: Facts) -> Group | None:
    listed = re.findall(r"(sm|compute)_(\d{2,3}[af]?)", facts.stated("archs").lower())
    sass, ptx = (" ".join(target for kind, target in listed if kind == wanted) for wanted in ("sm", "compute"))
    return Group.parse(sass, ptx) if listed else None


def _fit(facts: Facts) -> str:
    """`too-new`, `dropped`, `jit` or `fits`: the GPU against the printed arch list, or else the CUDA version."""
    gpu = _arch(facts.stated("sm"))
    if not gpu:
        return ""
    if kernels := _kernels(facts):
        fit = kernels.fit(gpu)
        if fit == "native":
            return "fits"
        # The cuBLAS and cuDNN of a toolkit before CUDA 11 fail on later GPUs, whatever PTX the build itself has.
        if fit == "jit" and max(target.arch.major for target in kernels.sass + kernels.ptx) >= 8:
            return "jit"
        return "dropped" if gpu < min(target.arch for target in kernels.sass + kernels.ptx) else "too-new"
    oldest, newest = _arch(facts.stated("oldest")), _arch(facts.stated("newest"))
    if oldest and newest:
        return "dropped" if gpu < oldest else "too-new" if gpu.major > newest.major else "fits"
    if kit := facts["cuda"] and cuda.toolkit(facts["cuda"]):
        return "dropped" if gpu < kit.archs[0] else "too-new" if gpu.major > kit.archs[-1].major else ""
    return ""


def _age(facts: Facts) -> str:
    """`old` for a GPU that the newest toolkit has left behind."""
    gpu = _arch(facts.stated("sm"))
    return "" if not gpu else "old" if gpu < cuda.toolkits()[-1].archs[0] else "recent"


def _lifetime(column: str) -> Callable[[Facts], str]:
    def derive(facts: Facts) -> str:
        arch = _arch(facts.stated("target") or facts.stated("sm"))
        return (cuda.architecture(arch) or {}).get(column, "") if arch else ""

    return derive


def _driver_cuda(facts: Facts) -> str:
    if stated := facts.stated("driver_cuda"):
        return cuda_version(stated)
    return cuda.driver(facts["driver"]).cuda if facts["driver"] else ""


def _driver_fit(facts: Facts) -> str:
    """`too-old`, `older-minor` (cubins load, PTX does not) or `fits`: the driver against the build's CUDA."""
    have, want = numbers(facts["driver_cuda"]), numbers(facts["cuda"])
    if not have or not want:
        return ""
    return "fits" if have >= want else "older-minor" if have[0] == want[0] >= 11 else "too-old"


def _driver_for(name: str, column: Callable[[cuda.Toolkit, bool], str]) -> Callable[[Facts], str]:
    def derive(facts: Facts) -> str:
        kit = cuda.toolkit(facts[name]) if facts[name] else None
        return column(kit, bool(facts["platform"] == "win-64" or facts["wsl"])) if kit else ""

    return derive


def _isa_cuda(name: str) -> Callable[[Facts], str]:
    return lambda facts: next((kit.version for kit in cuda.toolkits() if kit.ptx_isa == facts[name]), "")


def _file(path: str) -> str:
    """Without its folders, and without a word that a lost line break glued before `lib`."""
    return re.sub(r"^(?!lib)[a-zA-Z]+?(?=lib[\w+-]+\.so)", "", re.split(r"[/\\]", path)[-1])


def _demangled(facts: Facts) -> str:
    """The qualified name in an Itanium symbol, without its parameters: `_ZN3c105ErrorC2E…` is `c10::Error`."""
    symbol = facts["symbol"]
    prefix = re.match(r"_Z(?:T[IVS])?N?K?", symbol)
    rest, names = symbol[prefix.end() :] if prefix else "", []
    while size := re.match(r"\d{1,3}", rest):
        end = size.end() + int(size[0])
        names.append(rest[size.end() : end])
        rest = rest[end:]
    return "::".join(names) or symbol


def _project(facts: Facts) -> str:
    """The distribution that a requirement or a conda spec names."""
    found = re.match(r"(?:[\w/-]+::)?([\w.-]+)", facts["requirement"])
    return canonical(found[1]) if found else ""


def _host(facts: Facts) -> str:
    """The package that holds the file that the message names; `project` when that lies outside any."""
    path = facts["path"]
    return installed_package(path) or (PROJECT if re.search(r"[/\\]", path) else "")


DERIVED: Mapping[str, Callable[[Facts], str]] = {
    "sm": _sm("sm"),
    "oldest": _sm("oldest"),
    "newest": _sm("newest"),
    "archs": lambda facts: str(_kernels(facts) or "").removesuffix(", without PTX"),
    "cuda": lambda facts: cuda_version(facts.stated("cuda")),
    "library": lambda facts: _file(facts.stated("library")),
    "file": lambda facts: _file(facts.stated("path")),
    "device": lambda facts: facts.fill("{gpu}[[ ({sm})]]") if facts["gpu"] else facts["sm"],
    "printed": lambda facts: " ".join(facts.page.text[facts.match.start : facts.match.end].split()),
    "fit": _fit,
    "age": _age,
    "first_cuda": _lifetime("first_cuda"),
    "last_cuda": _lifetime("last_cuda"),
    "driver_cuda": _driver_cuda,
    "driver_fit": _driver_fit,
    "driver_floor": _driver_for("cuda", cuda.Toolkit.floor),
    "want_cuda": _isa_cuda("want"),
    "have_cuda": _isa_cuda("have"),
    "want_driver": _driver_for("want_cuda", cuda.Toolkit.own_driver),
    "demangled": _demangled,
    "project": _project,
    "host": _host,
    "line": lambda facts: facts.page.around(facts.match.start, facts.match.end),
    "culprit": lambda facts: "" if facts["owner"] == PROJECT else facts["owner"],
    "provider": lambda facts: facts.tracebacks.provider(facts["module"], facts["path"], facts.match.start),
    "importer": lambda facts: facts.tracebacks.importer(facts["provider"], facts.match.start),
    "importing": lambda facts: "yes" * facts.tracebacks.is_importing(facts.match.start),
}
