"""What the public verbs return. A command that needs one of these imports it from its own module, which is quicker."""

from envsolve.report.audits import Audit
from envsolve.report.base import SCHEMA, Result
from envsolve.report.checks import Verification
from envsolve.report.fixes import Fix, Proof

__all__ = ["SCHEMA", "Audit", "Fix", "Proof", "Result", "Verification"]
