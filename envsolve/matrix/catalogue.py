"""The matrix as a value: the builds of each distribution, its role, and what base images hold.

Later layers replace earlier ones: documented rows, harvested rows, the user's overlay, then private files. Rows are
read a file and a release at a time, when first asked for.
"""

from __future__ import annotations

import json
import os
import re
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import cache, cached_property, lru_cache

from envsolve.matrix import rows, tables
from envsolve.matrix.implied import ImpliedBuilds
from envsolve.matrix.roles import PackageTables, Row, stem
from envsolve.model.build import Build, Image
from envsolve.model.spec import Ecosystem, Pin
from envsolve.model.stack import SCANNED, PackageRole
from envsolve.model.versions import canonical, order

_SHIPPED = (os.path.join(tables.DATA, "documented"), os.path.join(tables.DATA, "builds"))
_CUDA_SUFFIX = re.compile(r"-(?:cu|cuda-?)\d+x?$")
_VERSION_AT = len('{"version": "')
_LONGEST_HEADER = 200
_GPU_KEY = re.compile(r'"(?:sass|cuda|links|opens|unscanned)": ')


class Matrix(PackageTables):
    """What is known of packages and images. It never changes, so threads may share one or each hold their own."""

    def __init__(
        self,
        builds: Iterable[Build] = (),
        images: Iterable[Image] = (),
        *,
        folders: Sequence[str] = _SHIPPED,
        overlay: str = "",
        table: Callable[[str], Sequence[Row]] = tables.table,
    ) -> None:
        super().__init__(table)
        self._extra, self._images, self._folders, self._overlay = tuple(builds), tuple(images), folders, overlay
        self.role = cache(self._role)
        self.distributions = cache(self._distributions)
        self.releases = cache(self._releases)
        self.builds = cache(self._builds)
        self._allowed = lru_cache(maxsize=4096)(self._allowed_by)
        self.updated = cache(self._updated)
        self._layers = cache(self._read_layers)
        self._overlaid = cache(self._read_overlaid)
        self._implied = ImpliedBuilds(self, cache(self._stored))

    def with_rows(self, builds: Iterable[Build] = (), images: Iterable[Image] = ()) -> Matrix:
        """A matrix with these on top."""
        extra, more = (*self._extra, *builds), (*self._images, *images)
        return Matrix(extra, more, folders=self._folders, overlay=self._overlay, table=self.table)

    @cached_property
    def names(self) -> frozenset[str]:
        """The distributions that have rows."""
        stored = [name for folder in (*self._folders, self._overlay) for name in tables.row_files(folder)]
        return frozenset(stored + [build.name for build in self._extra])

    def _updated(self, name: str = "") -> str:
        """The day on which a distribution's rows were last refreshed; by default, torch's."""
        name = name or self.extension_base
        headers = (text.partition("\n")[0] for text in self._shipped(name, _LONGEST_HEADER))
        return max([*(json.loads(header)["updated"] for header in headers), self._overlaid(name)[1]])

    def image(self, reference: str) -> Image | None:
        """What a base image holds: the last private image that matches, or else what its tag tells."""
        from envsolve.matrix.images import image

        private = (own for own in reversed(self._images) if fnmatchcase(reference, own.reference))
        return next(private, None) or image(reference)

    def project(self, name: str) -> str:
        """What a distribution supplies: `cupy` for `cupy-cuda12x`."""
        role = self.listed_role(name, "pip") or self.listed_role(name, "conda")
        return role.project if role else _CUDA_SUFFIX.sub("", name)

    def _distributions(self, project: str) -> list[str]:
        """Those that have rows and supply a project."""
        stems = (project, *(stem(row["name"]) for row in self.table("packages") if row["project"] == project))
        return sorted(name for name in self.names if name.startswith(stems) and self.project(name) == project)

    def _role(self, name: str, ecosystem: str) -> PackageRole | None:
        """None for a distribution that has no bearing on a GPU stack."""
        listed = self.listed_role(name, ecosystem)
        if listed or ecosystem == "apt" or name not in self.names:
            return listed
        for_the_other = self.listed_role(name, "pip" if ecosystem == "conda" else "conda")
        # A name such as `cuda-quantum` only happens to match the pattern for the parts of conda's toolkit.
        by_chance = for_the_other and for_the_other.role == "provider" and not for_the_other.supplies
        return None if for_the_other and not by_chance else self._from_rows(name, ecosystem)

    def _from_rows(self, name: str, ecosystem: str) -> PackageRole | None:
        """A package that no table describes is what its builds show it to be."""
        entries = [entry for same in self._layers(name).values() for entry in same]
        own = [entry for entry in entries if _is_conda(entry) == (ecosystem == "conda")]
        if not own:
            return None
        project = _CUDA_SUFFIX.sub("", name)
        if not (gpu := next(filter(_is_gpu_code, reversed(own)), None)):
            return PackageRole(project, "dependent")
        build = rows.from_row(name, json.loads(gpu)) if isinstance(gpu, str) else gpu
        needed = (text for text in (*build.abi, *build.requires) if "extra ==" not in text)
        required = dict.fromkeys(canonical(re.split(r"[^\w.-]", text)[0]) for text in needed)
        roles = filter(None, (self.listed_role(other, ecosystem) for other in required))
        base = next((role.project for role in roles if "builds-extensions" in role.traits), "")
        return PackageRole(project, "framework", base, traits=(SCANNED, *("exclusive",) * (project != name)))

    def _releases(self, name: str) -> tuple[str, ...]:
        """The versions of a distribution, newest first."""
        versions = {*self._layers(name), *self.partners(name)}
        return tuple(sorted(versions, key=lambda version: (order(version), version), reverse=True))

    def allowed(self, pin: Pin) -> tuple[str, ...]:
        """The releases that a requirement admits, newest first."""
        return self._allowed(pin.name, pin.ecosystem, pin.constraint)

    def _allowed_by(self, name: str, ecosystem: Ecosystem, constraint: str) -> tuple[str, ...]:
        return tuple(filter(Pin(name, ecosystem, constraint).allows, self.releases(name)))

    def _builds(self, name: str, version: str | None = None) -> tuple[Build, ...]:
        """The builds of one release, or of all, newest first."""
        if version is None:
            return tuple(build for release in self.releases(name) for build in self.builds(name, release))
        return self._implied.complete(name, version)

    def _stored(self, name: str, version: str) -> tuple[Build, ...]:
        entries = self._layers(name).get(version, ())
        parsed = (rows.from_row(name, json.loads(entry)) if isinstance(entry, str) else entry for entry in entries)
        return tuple({rows.identity(build): build for build in parsed}.values())

    def _read_layers(self, name: str) -> dict[str, list[str | Build]]:
        """Rows by version, the shipped ones still unparsed."""
        entries: dict[str, list[str | Build]] = {}
        for text in self._shipped(name):
            for line in text.rstrip().split("\n")[1:]:
                entries.setdefault(line[_VERSION_AT : line.index('"', _VERSION_AT)], []).append(line)
        for build in (*self._overlaid(name)[0], *(build for build in self._extra if build.name == name)):
            entries.setdefault(build.version, []).append(build)
        return entries

    def _shipped(self, name: str, size: int | None = None) -> Iterator[str]:
        for folder in self._folders if name in self.names else ():
            with suppress(FileNotFoundError):
                yield tables.read_rows(os.path.join(folder, f"{name}.jsonl"), size)

    def _read_overlaid(self, name: str) -> tuple[list[Build], str]:
        return _read_overlay(self._overlay, name) if self._overlay and name in self.names else ([], "")


def _is_conda(entry: str | Build) -> bool:
    return '"origin": "conda:' in entry if isinstance(entry, str) else entry.conda


def _is_gpu_code(entry: str | Build) -> bool:
    """A line is searched rather than parsed, as some packages have a thousand."""
    if isinstance(entry, str):
        return bool(_GPU_KEY.search(entry))
    return bool(entry.kernels or entry.cuda or entry.links or entry.opens or entry.unscanned)


def load(private: Sequence[str] = ()) -> Matrix:
    """The shipped matrix, under the user's overlay and private files. Raises InputError."""
    overlay = os.path.join(tables.cache_dir(), "matrix")
    with_overlay = _with_overlay(overlay, _state(overlay))
    if not private:
        return with_overlay
    from envsolve.matrix.private import read

    files = [read(path) for path in private]
    return with_overlay.with_rows((b for builds, _ in files for b in builds), (i for _, own in files for i in own))


@lru_cache(maxsize=4)
def _with_overlay(overlay: str, state: frozenset[tuple[str, int]]) -> Matrix:
    """One matrix serves every call until a file of the overlay changes."""
    return Matrix(overlay=overlay)


def _state(folder: str) -> frozenset[tuple[str, int]]:
    try:
        with os.scandir(folder) as entries:
            return frozenset((entry.name, entry.stat().st_mtime_ns) for entry in entries)
    except OSError:
        return frozenset()


def _read_overlay(folder: str, name: str) -> tuple[list[Build], str]:
    path = os.path.join(folder, f"{name}.jsonl")
    try:
        with open(path, encoding="utf-8") as file:
            return rows.loads(name, file.read())
    except (FileNotFoundError, NotADirectoryError):
        return [], ""
    except (OSError, ValueError, RecursionError) as error:
        warnings.warn(f"{path} is ignored ({error}); `envsolve matrix update {name}` makes it again", stacklevel=1)
        return [], ""
