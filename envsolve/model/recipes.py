"""A project's ways of being installed, as a report lists them."""

from __future__ import annotations

from dataclasses import dataclass

from envsolve.model.findings import Verdict


@dataclass(frozen=True, slots=True)
class FoundRecipe:
    """A place that says how to install the project."""

    file: str
    line: int = 0
    """That of its first install command; 0 for a spec file, which is a recipe as a whole."""
    main: bool = False
    """Whether it is the one that a newcomer would follow."""
    verdict: Verdict | None = None
    """None when it was found but not judged."""
    use: str = ""
    """Which of its alternatives works on the target; empty when it offers no choice."""

    def __str__(self) -> str:
        """As `--recipe` takes it."""
        return f"{self.file}:{self.line}" if self.line else self.file
