"""A line installs from something that envsolve cannot read: a script, a cloned repository, a remote file.

Whatever it installs is not judged. envsolve never runs a spec's code; audit the files that the line refers to, or the
finished environment with `envsolve audit --env`.
"""

from __future__ import annotations

from envsolve.model.findings import Finding
from envsolve.model.spec import Gap

CODE = "not-followed"


def finding(gap: Gap) -> Finding:
    return Finding(code=CODE, severity="note", message=gap.reason, span=gap.span)
