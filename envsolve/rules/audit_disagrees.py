"""What happened on the GPU is not what the audit predicted.

Trust what ran on this machine. When the launch fails and the audit passed, the environment has a fault that no
rule covers, or the matrix is wrong; when it passes and the audit failed, the checks may not reach the part that fails.
Either way `envsolve inspect` shows what the installed binaries hold.
"""

from __future__ import annotations

from collections.abc import Sequence

from envsolve.model.findings import Finding

CODE = "audit-disagrees"


def finding(errors: Sequence[Finding]) -> Finding:
    message = f"the kernels ran, though the audit finds that {errors[0].message}" if errors else ""
    message = message or "a launch failed, though the audit of this environment finds no error"
    return Finding(
        code=CODE, severity="warning", message=message, help="`envsolve inspect` shows what the binaries hold"
    )
