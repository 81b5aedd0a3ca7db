"""A script's findings: printed and saved at once, since the process may be killed next."""

import itertools
import os
import re
import sys
import time
from pathlib import Path

from nbdebug.model.record import Finding, Record
from nbdebug.report import Report
from nbdebug.run.hub import rank
from nbdebug.run.session import FAST_NOTE
from nbdebug.view import text


class Reporter:
    def __init__(self, folder: Path, name: str, fast: bool) -> None:
        self._folder, self._name = folder, re.sub(r"[^\w.-]", "_", name)[:80]
        self._notes = [FAST_NOTE] * fast
        self._saved: dict[tuple[object, str], Path] = {}

    def announce(self, finding: Finding) -> None:
        record = Record([finding], notes=self._notes, rank=rank())
        _say("\n" + text.render(record, text.wants_colour(sys.stderr)))
        try:
            path = self._saved[finding.line_key] = self._claim_path()
            self._write(record, path)
        except OSError as error:
            _say(f"\nnbdebug: the report could not be saved in {self._folder}: {error.strerror}")
        except Exception as error:
            _say(f"\nnbdebug: the report could not be saved ({type(error).__name__}: {error})")
        else:
            _say(f"\nsaved  {_short(path)}\n       {_short(path.with_suffix('.html'))}")

    def complete(self, record: Record) -> None:
        """Bring repeat counts up to date, once the run is over."""
        for finding in record.findings:
            path = self._saved.get(finding.line_key)
            if finding.repeats > 1:
                line = f" at line {finding.location.line}" if finding.location else ""
                _say(f"nbdebug: the {finding.severity}{line} occurred {finding.repeats:,} times")
            if finding.repeats > 1 and path and path.exists():
                self._write(Record([finding], record.summary, record.notes, record.rank), path)

    def _claim_path(self) -> Path:
        self._folder.mkdir(parents=True, exist_ok=True)
        ranked = "" if rank() is None else f"-rank{rank()}"
        stem = f"{self._name}-{time.strftime('%Y%m%d-%H%M%S')}{ranked}"
        for number in itertools.count(1):
            path = self._folder / f"{stem}{f'-{number}' if number > 1 else ''}.nbdebug"
            try:
                # The page is claimed first, so that no empty .nbdebug file is ever seen.
                if not path.exists():
                    path.with_suffix(".html").touch(exist_ok=False)
                    break
            except FileExistsError:
                continue
        return path

    @staticmethod
    def _write(record: Record, path: Path) -> None:
        Report(record).save(path)
        Report(record).to_html(path.with_suffix(".html"))


def _short(path: Path) -> str:
    return text.printable(str(path).removeprefix(os.getcwd() + os.sep))


def _say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)
