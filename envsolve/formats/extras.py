"""What the name of an extra, a group or an environment says about it."""

from __future__ import annotations

import re

_ALTERNATIVE = re.compile(
    r"(?:^|-)(?:cpu(?:only)?|gpu|cuda|cu(?=-?\d)|rocm|xpu|tpu|mps|metal|nvidia|amd)(?:\d+x?)?(?:-|$)"
)


def is_alternative(name: str) -> bool:
    """Whether it is named for the hardware that it serves, so that users pick one."""
    return _ALTERNATIVE.search(name.lower().replace("_", "-")) is not None
