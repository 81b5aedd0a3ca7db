"""Findings on their way from a child process, such as a DataLoader worker, to its parent."""

import contextlib
import hashlib
import shutil
import tempfile
from pathlib import Path

from nbdebug.model import store
from nbdebug.model.record import Finding, Record


class Mailbox:
    def __init__(self) -> None:
        self._folder = Path(tempfile.mkdtemp(prefix="nbdebug-"))

    def post(self, finding: Finding) -> bool:
        """Whether this is news. Sibling workers tend to hit the same line."""
        name = hashlib.sha256(repr(finding.line_key).encode()).hexdigest()
        path = self._folder / f"{name}.nbdebug"
        if path.exists():
            return False
        # A worker can outlive the check, and with it the folder.
        with contextlib.suppress(OSError):
            store.save(Record([finding]), path)
        return True

    def collect(self, close: bool) -> list[tuple[str, Finding]]:
        """Each finding, under a name that is the same for repeats of it."""
        try:
            paths = sorted(self._folder.glob("*.nbdebug"))
            return [(path.stem, store.load(path).findings[0]) for path in paths]
        finally:
            if close:
                shutil.rmtree(self._folder, ignore_errors=True)
