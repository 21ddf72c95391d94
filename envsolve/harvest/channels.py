"""Listing packages on a conda channel. Its repodata says all that a row needs, kernels aside."""

from __future__ import annotations

import codecs
import json
import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import suppress
from datetime import datetime, timezone
from numbers import Real
from typing import IO, Any
from urllib.parse import urlsplit

import requests

from envsolve.binaries.archives import zstandard
from envsolve.harvest.recipes import Recipe, is_tie
from envsolve.harvest.releases import ListedRelease, cuda_variant, dotted
from envsolve.indexes.web import Web, status_of
from envsolve.model.build import Build
from envsolve.model.errors import InputError
from envsolve.model.versions import major, minor, numbers

RepodataRecord = dict[str, Any]
_CHUNK = 2**20
_MAX_RECORD = 2**17
_REQUIRED = {"name": str, "version": str, "build": str}
_FIELDS = {**_REQUIRED, "build_number": int, "depends": list, "constrains": list, "timestamp": Real}
_NAMED_CUDA = re.compile(r"cu(?:da)?(\d+\.\d+|\d{2,3})")


def origin_of(channel: str) -> str:
    """A channel is known by the end of its path, whichever mirror serves it."""
    path = urlsplit(channel).path.rstrip("/")
    return "conda:defaults" if path.endswith("pkgs/main") else f"conda:{path.rpartition('/')[2]}"


def records(web: Web, channel: str, platform: str, names: Collection[str]) -> list[RepodataRecord] | None:
    """The named packages' records, each with its `fn`. None when the channel lacks the platform."""
    for file in ("repodata.json.zst", "repodata.json"):
        try:
            with web.stream(f"{channel.rstrip('/')}/{platform}/{file}") as stream:
                if not file.endswith(".zst"):
                    return list(_sift(stream, names))
                zstd = zstandard(file)
                try:
                    return list(_sift(zstd.ZstdFile(stream), names))
                except zstd.ZstdError as error:
                    raise InputError(f"its repodata cannot be unpacked: {error}") from error
        except requests.HTTPError as error:
            if status_of(error) != 404:
                raise
    return None


def _sift(stream: IO[bytes], names: Collection[str]) -> Iterator[RepodataRecord]:
    """Parsing all of conda-forge's repodata takes gigabytes, so parse only where a wanted file name stands."""
    start = re.compile(rf'"((?:{"|".join(map(re.escape, names))})-[^"/-]+-[^"/-]+\.(?:conda|tar\.bz2))"\s*:\s*(?={{)')
    utf8 = codecs.getincrementaldecoder("utf-8")("replace")
    text, more = "", True
    while more:
        more = bool(chunk := stream.read(_CHUNK))
        text += utf8.decode(chunk)
        settled = max(0, len(text) - _MAX_RECORD) if more else len(text)
        if not more and not text.rstrip().endswith("}"):
            raise InputError("its repodata is not whole JSON")
        for match in start.finditer(text):
            if match.start() >= settled:
                break
            if record := _record(text, match):
                yield record
        text = text[settled:]


def _record(text: str, key: re.Match[str]) -> RepodataRecord | None:
    with suppress(ValueError):
        record, _ = json.JSONDecoder().raw_decode(text, key.end())
        # A channel's signatures are filed under the same names.
        if "name" not in record:
            return None
        record = {"depends": [], "constrains": [], "build_number": 0, "timestamp": 0, **record, "fn": key[1]}
        typed = all(isinstance(record.get(field), kind) for field, kind in _FIELDS.items())
        if typed and all(isinstance(spec, str) and spec.strip() for spec in record["depends"] + record["constrains"]):
            return {field: record[field] for field in (*_FIELDS, "fn")}
    raise InputError(f"its repodata has a broken record for {key[1]}")


def releases(channel: str, platform: str, found: list[RepodataRecord], recipe: Recipe) -> list[ListedRelease]:
    """One for each version and kind of build, speaking for its Pythons and rebuilds."""
    kinds: dict[tuple[str, ...], list[tuple[RepodataRecord, Build]]] = defaultdict(list)
    for record in found:
        if record["name"] == recipe.name:
            build = _build(record, origin_of(channel), platform, recipe)
            kinds[build.version, build.variant, build.build].append((record, build))
    return [_release(channel, members) for members in kinds.values()]


def _release(channel: str, members: list[tuple[RepodataRecord, Build]]) -> ListedRelease:
    record, build = max(members, key=lambda member: (member[0].get("build_number", 0), member[0]["fn"]))
    merged = build._replace(
        pythons=tuple(sorted({python for _, each in members for python in each.pythons}, key=numbers)),
        uploaded=min(each.uploaded for _, each in members),
    )
    return ListedRelease(merged, record["fn"], f"{channel.rstrip('/')}/{build.platform}/{record['fn']}")


def _build(record: RepodataRecord, origin: str, platform: str, recipe: Recipe) -> Build:
    depends, string = record.get("depends", []), record["build"]
    named = _NAMED_CUDA.search(string)
    limits = depends + record.get("constrains", [])
    cuda = dotted(named[1]) if named else _floor(limits, "cuda-version|cudatoolkit|pytorch-cuda", 2)
    if toolkit := recipe.is_a == "compiler":
        cuda = minor(record["version"])
    elif not named and numbers(cuda) >= ((11,) if recipe.is_a else (11, 2)):
        # One build serves a whole major from here on, so the bound does not tell which toolkit made it.
        cuda = str(major(cuda))
    cpu = "cpu" in string and not named
    variant = "cpu" if cpu else "" if toolkit else cuda_variant(cuda)
    python = re.search(r"py(\d)\.?(\d+)", string)
    cudnn = re.search(r"cudnn(\d[\d.]*)", string)
    return Build(
        recipe.name,
        record["version"],
        origin,
        platform,
        variant,
        # Where only the hash tells one CUDA variant from another, the hash must stay.
        build="*" if toolkit else _glob(record) if named or cpu else string,
        pythons=(".".join(python.groups()),) if python else (),
        glibc=_floor(depends, "__glibc", 2),
        cuda="" if cpu else cuda,
        cudnn=_cudnn(record, recipe) or (cudnn[1] if cudnn else _floor(depends, "cudnn|libcudnn", 3)),
        runtime="conda" if cuda and not (cpu or recipe.is_a) else "",
        requires=tuple(sorted(depend for depend in depends if is_tie(depend.split()[0]))),
        compiler=cuda if toolkit else "",
        uploaded=_date(record.get("timestamp", 0)),
        source=f"repodata of {record['fn']}",
    )


def _cudnn(record: RepodataRecord, recipe: Recipe) -> str:
    return ".".join(map(str, numbers(record["version"])[:3])) if recipe.is_a == "dnn" else ""


def _floor(depends: list[str], names: str, parts: int) -> str:
    """The highest lower bound that any of the named dependencies has."""
    matches = (re.match(rf"(?:{names}) (?:>=|==?)?(\d[\d.]*)", depend) for depend in depends)
    bound = max((numbers(match[1])[:parts] for match in matches if match), default=())
    return ".".join(map(str, bound))


def _glob(record: RepodataRecord) -> str:
    """`cuda112py39h3ad47f5_1` is `cuda112py{XY}h*_*`."""
    string = re.sub(rf"_{record.get('build_number', 0)}(?=(_cuda|_cpu)?$)", "_*", record["build"])
    string = re.sub(r"h[0-9a-f]{7}", "h*", string)
    return re.sub(r"py\d{2,3}", "py{XY}", re.sub(r"py\d\.\d+", "py{X.Y}", string, count=1), count=1)


def _date(timestamp: float) -> str:
    """conda has written both seconds and milliseconds."""
    seconds = timestamp / 1000 if timestamp > 1e11 else timestamp
    return datetime.fromtimestamp(seconds, timezone.utc).date().isoformat() if 0 < seconds < 1e11 else ""
