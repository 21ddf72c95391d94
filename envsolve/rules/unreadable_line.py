"""A line of the spec makes no sense, and was passed over.

The rest of the file is still judged. When the line names a GPU package, the verdict is undecided.
"""

from __future__ import annotations

import re

from envsolve.matrix.catalogue import Matrix
from envsolve.model.findings import Finding
from envsolve.model.spec import Gap, Spec
from envsolve.model.versions import canonical

CODE = "unreadable-line"


def finding(spec: Spec, gap: Gap, matrix: Matrix) -> Finding:
    span = gap.span
    words = re.findall(r"[A-Za-z][\w-]*", spec.documents[span.file].text[span.start : span.end][:500])
    kinds = (matrix.role(canonical(word), ecosystem) for word in words for ecosystem in ("pip", "conda"))
    matters = any(kind and kind.uses_gpu for kind in kinds)
    return Finding(code=CODE, severity="warning", message=gap.reason, span=span, undecided=matters)
