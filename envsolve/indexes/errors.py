"""What stands between a question and an index's answer."""

from __future__ import annotations


class CannotAsk(Exception):
    """A source, a setting or a solver's program failed, so nothing follows about the spec."""


class FetchError(CannotAsk):
    """Something could not be fetched or read, retries included. Its text holds no credentials."""
