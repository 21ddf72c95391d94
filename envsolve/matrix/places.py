"""Which origins of the matrix an installer consults. Indexes and channels are told by their path, so mirrors count."""

import re
from functools import lru_cache
from typing import NamedTuple

from envsolve.matrix.labels import lacks_cuda
from envsolve.model.build import Build
from envsolve.model.spec import Pin, Source, Step
from envsolve.model.versions import order

PYPI, INDEX, CHANNEL, UNKNOWN = "pypi", "pytorch-index", "conda:pytorch", "unknown"
PYTORCH_INDEX = "https://download.pytorch.org/whl"
PRIVATE = "private"
FORGE, DEFAULTS, UNKNOWN_CHANNEL = "conda:conda-forge", "conda:defaults", "conda:unknown"
CHANNELS_WITH_ROWS = (CHANNEL, FORGE, DEFAULTS)
_VARIANT = r"cu\d{2,3}|cpu|xpu|rocm[\d.]+"
_LAST_ON_THE_OLD_PAGE = "2.3.1"
_CHANNELS = {"main": "defaults", "free": "defaults", "anaconda": "defaults", "r": "defaults", "msys2": "defaults"}


class Place(NamedTuple):
    """An origin of the matrix, or the part of it that one address leads to."""

    origin: str
    variant: str = ""
    """The one variant that an index holds; empty for a page of all."""
    until: str = ""
    """The last release that a retired page lists."""
    page: bool = False
    """Whether it is a page of links, which uv adds to whichever index it consults."""

    def holds(self, build: Build) -> bool:
        if build.origin == PRIVATE:  # Wherever the user keeps it, the spec must lead there.
            return True
        variant = "cpu" if lacks_cuda(self.variant) else self.variant
        within = not self.until or order(build.version) <= order(self.until)
        return build.origin == self.origin and variant in ("", build.variant) and within

    def __str__(self) -> str:
        if self.origin == INDEX:
            return f"the PyTorch {self.variant} index" if self.variant else "the PyTorch wheel page"
        return {PYPI: "PyPI", UNKNOWN: "another source", PRIVATE: "your own index"}.get(
            self.origin
        ) or f"the {self.origin[6:]} channel"


def index(address: str, default: str = UNKNOWN) -> Place:
    """What lies at a pip address. `default` is for an address that gives nothing away."""
    path = re.sub(r"^\w+://[^/]*", "", address.lower()).rstrip("/")
    if re.search(r"/(nightly|test)(/|$)", path):
        return Place(UNKNOWN)
    page = r"(?:/torch(?:_stable\.html|_lts\.html|vision|audio)?|/stable\.html|/simple)?"
    if match := re.search(rf"/(?:whl|pytorch[\w-]*)(?:/lts/1\.8)?(?:/({_VARIANT}))?({page})$", path):
        return Place(INDEX, match[1] or "", _LAST_ON_THE_OLD_PAGE if "stable" in match[2] else "")
    return Place(default)


def pip_places(step: Step, pin: Pin | None = None) -> list[Place]:
    """In uv's order of priority; pip pools them all."""
    if pin and pin.source:
        return [index(pin.source, PYPI if pin.source.rstrip("/").endswith("simple") else UNKNOWN)]
    backend = step.setting("torch-backend")
    if re.fullmatch(_VARIANT, backend):
        return [Place(INDEX, backend)]
    places = [_extra(source) for source in step.sources if source.kind in ("extra-index", "find-links")]
    if not any(source.kind == "no-index" for source in step.sources):
        main = [source.address for source in step.sources if source.kind == "index"]
        places.append(index(main[0 if step.installer == "uv" else -1], PYPI) if main else Place(PYPI))
    fallbacks = [option.partition("=")[2] for option in step.options if option.startswith("supplemental=")]
    if pin and "+" in pin.constraint:  # PyPI has no local versions, so Poetry goes on to these.
        places += map(index, sorted(fallbacks))
    return list(dict.fromkeys(places))


def _extra(source: Source) -> Place:
    mirrors_pypi = source.kind == "extra-index" and re.search(r"pypi.*/simple/?$", source.address)
    return index(source.address, PYPI if mirrors_pypi else UNKNOWN)._replace(page=source.kind == "find-links")


def index_strategy(step: Step) -> str:
    """In uv's words. pip takes the best version across all its indexes, and uv by default the first index's."""
    return step.setting("index-strategy") or ("first-index" if step.installer == "uv" else "unsafe-best-match")


@lru_cache(maxsize=256)
def channel(address: str) -> str:
    """A channel's name: `conda-forge` for any mirror of it, `nvidia` for each of its labels."""
    name = re.sub(r"/label/.*", "", address.rstrip("/")).rpartition("/")[2].lower()
    return _CHANNELS.get(name, name)


def channels(step: Step, pin: Pin | None = None) -> list[str]:
    """In order of priority, with the `defaults` that conda adds by itself."""
    if pin and pin.source:
        return [channel(pin.source)]
    names = [channel(source.address) for source in step.sources if source.kind == "channel"]
    if "nodefaults" not in names and "override-channels" not in step.options:
        names.append("defaults")
    return [name for name in dict.fromkeys(names) if name != "nodefaults"]
