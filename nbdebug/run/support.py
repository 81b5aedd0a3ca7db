"""Starting a session. Torch is imported here, and only once its version is known to work."""

import re
from collections.abc import Callable
from typing import TYPE_CHECKING

from nbdebug.model.record import Finding

if TYPE_CHECKING:
    from nbdebug.run.session import Session

OLDEST_TORCH = (2, 9)


def require_supported_torch() -> None:
    import torch

    version = tuple(map(int, re.findall(r"\d+", torch.__version__)[:2]))
    if version < OLDEST_TORCH:
        raise ImportError(
            f"nbdebug needs torch {'.'.join(map(str, OLDEST_TORCH))} or newer, and this is"
            f" {torch.__version__}. Saved reports and nbdebug.explore work with any version."
        )


def new_session(
    fast: bool, strict: bool, on_finding: Callable[[Finding], None] = lambda finding: None
) -> "Session":
    require_supported_torch()
    from nbdebug.run.session import Session

    return Session(fast, strict, on_finding)
