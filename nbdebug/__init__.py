"""Stop a CUDA device-side assert before it happens, and see the values behind it.

In a notebook: `%load_ext nbdebug`, then `%%cudacheck` on a cell. Only the names in `__all__` are
public. Torch is imported when the first check starts.
"""

from typing import Any

from nbdebug.errors import CheckError
from nbdebug.exploring.forms import explore
from nbdebug.latest import last_report
from nbdebug.report import Report, load
from nbdebug.run.context import check

__all__ = ["CheckError", "Report", "check", "explore", "last_report", "load"]


def load_ipython_extension(shell: Any) -> None:
    from nbdebug.run.magic import CudaCheck

    CudaCheck(shell).install()


def unload_ipython_extension(shell: Any) -> None:
    shell.cudacheck.uninstall()
