"""Name the cause of an error log. The knowledge lies in `data/signatures/`."""

from envsolve.logs.narrowing import narrow
from envsolve.logs.reading import ParsedLog, diagnose, read_log

__all__ = ["ParsedLog", "diagnose", "narrow", "read_log"]
