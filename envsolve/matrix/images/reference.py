"""Image references, and the tables that every family of images shares."""

from __future__ import annotations

from dataclasses import dataclass

from envsolve.matrix.tables import table
from envsolve.model.build import Build
from envsolve.model.versions import numbers

Row = dict[str, str]
_UNKNOWN_DISTRO = {"distro": "", "python": "", "gcc": "", "glibc": ""}


@dataclass(frozen=True, slots=True)
class Reference:
    text: str
    name: str
    """As written, with its registry."""
    tag: str
    """Empty when only a digest names the image."""

    @staticmethod
    def parse(text: str) -> Reference:
        named, _, digest = text.partition("@")
        name, colon, tag = named.rpartition(":")
        if not colon or "/" in tag:
            name, tag = named, "" if digest else "latest"
        return Reference(text, name, tag)

    @property
    def repository(self) -> str:
        """`owner/name`, or the bare name of an official image, behind whatever registry or mirror."""
        *above, last = self.name.lower().split("/")
        official = not above or above[-1] == "library" or (len(above) == 1 and not set(above[0]).isdisjoint(".:"))
        return last if official else f"{above[-1]}/{last}"


def distro(name: str) -> Row:
    """A distribution by its name (`ubuntu22.04`) or an alias (`jammy`); every value is empty for an unknown one."""
    return next((row for row in table("distros") if name in (row["distro"], *row["aliases"].split())), _UNKNOWN_DISTRO)


def releases(repository: str) -> list[Row]:
    """A repository's rows, oldest first. Each holds from its own version up to the next row's."""
    return [row for row in table("images") if row["repository"] == repository]


def release(repository: str, version: str) -> Row | None:
    """The row for a version; for a tag without one, such as `latest`, the newest."""
    wanted = numbers(version)
    earlier = [row for row in releases(repository) if not wanted or numbers(row["from"]) <= (*wanted, 0)]
    return earlier[-1] if earlier else None


def framework(reference: Reference) -> Row:
    """The framework that a family of images is made for; every value is empty where there is none."""
    rows = (row for row in table("image_frameworks") if row["repository"] == reference.repository)
    return next((row for row in rows if row["tag"] in reference.tag), {"package": "", "ngc_column": ""})


def extras(cell: str, source: str) -> tuple[Build, ...]:
    """Packages that came with an image's framework, from a cell of `name=version` words."""
    pairs = (word.split("=") for word in cell.split())
    return tuple(Build(name, version, "image", "linux-64", basis="inferred", source=source) for name, version in pairs)
