"""Model servers' images, from `data/serving_images.csv`: a framework installed on one of NVIDIA's images."""

from __future__ import annotations

import re
from dataclasses import replace

from envsolve.matrix.cuda import evidence
from envsolve.matrix.images.nvidia import cuda_image
from envsolve.matrix.images.reference import Reference, Row
from envsolve.matrix.labels import cuda_in
from envsolve.matrix.tables import table
from envsolve.model.build import Build, Image
from envsolve.model.machine import System
from envsolve.model.versions import numbers, pip_allows

_TAG = r"v?(?P<version>\d+(?:\.\d+){1,3}(?:\.post\d+)?)(?:-(?P<variant>cu\d{3}))?"


def serving_image(reference: Reference) -> Image | None:
    tag = re.fullmatch(_TAG, reference.tag)
    row = _row(reference.repository, tag["version"], bool(tag["variant"])) if tag else None
    if not tag or not row:
        return None
    name, _, release = row["framework"].partition("=")
    version, _, variant = release.replace("*", tag["variant"] or "").partition("+")
    local = variant if row["origin"] == "pytorch-index" else ""
    framework = Build(name, version, row["origin"], "linux-64", variant, local, cuda=cuda_in(variant))
    framework = framework._replace(basis=evidence("", row).basis, source=row["source"])
    own = [Build(row["server"], tag["version"], "image", "linux-64", source=row["source"])] * bool(row["server"])
    claim = evidence(f"{reference.repository}:{reference.tag} holds {framework}", row)
    base = cuda_image(Reference.parse(f"nvidia/cuda:{row['base']}")) or Image("", System(), claim)
    # Its Dockerfile adds system packages that the table does not list.
    system = replace(base.system, complete=False)
    return base._replace(
        reference=reference.text,
        system=system,
        # The base is read from its Dockerfile, even where the framework's build is inferred.
        evidence=base.evidence if claim.basis == "inferred" else claim,
        python=row["python"],
        packages=(framework, *own),
        withdrawn=False,
    )


def _row(repository: str, version: str, names_cuda: bool) -> Row | None:
    """A tag such as `2.4` follows the last patch of its series."""
    wanted = version if len(numbers(version)) > 2 else f"{version}.99"
    rows = (row for row in table("serving_images") if row["repository"] == repository)
    fitting = (row for row in rows if row["framework"].endswith("*") == names_cuda)
    return next((row for row in fitting if pip_allows(row["versions"], wanted)), None)
