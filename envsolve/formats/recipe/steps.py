"""What each command on a page is for, as far as its words show without following it."""

from __future__ import annotations

import re
from dataclasses import dataclass, field

from envsolve.formats.recipe.page import PageCommand
from envsolve.formats.shell.interpreter import INSTALLS
from envsolve.matrix.catalogue import Matrix
from envsolve.model.versions import canonical

MAY_INSTALL = (
    rf"{INSTALLS}|\bsetup\.py\s+build|\bmim install|\bmake\s+(?:install|setup|env)"
    r"|(?:\b(?:ba|z)?sh\s+|source\s+|\./)[\w./-]{0,80}(?:install|setup|make|build|compile|env|requirements)[\w-]*\.sh\b"
)
_CREATES = (
    r"\b(?:conda|(?:micro)?mamba)\s+(?:env\s+)?create\b|\b(?:-m|uv)\s+venv\b|-m\s+(?:venv|virtualenv)\b|^virtualenv\s"
)
_FILE_OR_PROJECT = (
    r"\s(?:-r|--requirement|--file|-e|--editable)\b|\s[\"']?\.(?!\w)|\.ya?ml\b|\benv\s+create|setup\.py|\.sh\b"
)
_WHOLE_PROJECT = r"\b(?:uv\s+sync|(?:poetry|pdm|pixi|make)\s+install)\b"
_CUDA_TAG = re.compile(r"(?:cu|cuda|cudatoolkit)[-=_]{0,2}(\d{1,2})\.?(\d|x)?")
_HARDWARE_TAG = re.compile(rf"(?<![a-z])(?:{_CUDA_TAG.pattern}|cuda|cpu|gpu|rocm[\d.]*|xpu|tpu)(?![a-z])")


@dataclass(slots=True, eq=False)
class PageStep:
    command: PageCommand
    installs: bool
    creates: bool
    """Whether it makes an environment."""
    names_file: bool
    """Whether it installs a file, a script's packages or a project."""
    framework: bool
    """Whether it names a package that computes on the GPU."""
    purpose: str
    """Two commands with one purpose are alternatives: the first GPU package named, or the words less the hardware."""
    cuda: str
    """The CUDA release that it names, without dots."""
    conditions: dict[int, bool] = field(default_factory=dict)
    """For each choice that it is part of, whether it belongs to the second option."""

    @property
    def fills(self) -> bool:
        """Whether it installs more than a bare environment."""
        return self.installs and (self.framework or self.names_file or not self.creates)

    @property
    def substantial(self) -> bool:
        return self.framework or self.names_file


def classify(command: PageCommand, matrix: Matrix) -> PageStep:
    text = re.sub(r"(?:^|\s)#.*", "", command.text.value[:4000])
    creates = re.search(_CREATES, text) is not None
    installs = creates or re.search(MAY_INSTALL, text) is not None
    ecosystem = "conda" if re.search(r"(?:conda|mamba)\s", text) else "pip"
    operands = re.sub(r"(?:-[cnfi]|--(?:channel|name|[\w-]*index-url|find-links))[\s=]+\S+|#\S+", "", text).lower()
    names = re.findall(r"""(?<![^\s"'])(?:\S*/|[\w-]+::)?([a-z][\w-]*?)(?=-\d[^/\s]*\.whl|[^\w/-]|$)""", operands)
    known = (matrix.role(canonical(name), ecosystem) for name in names if installs)
    roles = [role for role in known if role and role.role not in ("dependency", "dependent", "provider", "selector")]
    frameworks = [role for role in roles if role.computes or role.role == "front"]
    neutral = _HARDWARE_TAG.sub("", " ".join(text.lower().split()))
    tagged = installs and not creates and _HARDWARE_TAG.search(text.lower())
    cuda = _CUDA_TAG.search(text.lower())
    return PageStep(
        command,
        installs,
        creates,
        installs and re.search(f"{_FILE_OR_PROJECT}|{_WHOLE_PROJECT}", text) is not None,
        bool(frameworks),
        next((role.project for role in frameworks or roles), neutral if tagged else ""),
        cuda[1] + (cuda[2] or "") if cuda else "",
    )
