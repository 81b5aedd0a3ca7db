"""%%cudacheck and %cudacheck.

Line 1 of a checked cell is rewritten into a call that starts the check, and IPython's
post_run_cell event ends it. IPython thus runs the cell itself, exactly as it would any other.
"""

import argparse
import ast
import re
import sys
import threading
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NoReturn

from IPython.core.error import UsageError

from nbdebug.errors import CheckError
from nbdebug.model.record import Record
from nbdebug.run.support import new_session, require_supported_torch
from nbdebug.view import notebook

if TYPE_CHECKING:
    from nbdebug.run.session import Session

_CELL_MAGIC = re.compile(r"\s*%%cudacheck(\s.*|)", re.DOTALL)
_USAGE = "[--fast] [--strict] [--no-raise] [--show widget|static|iframe|text]"


class _Flags(argparse.ArgumentParser):
    def __init__(self) -> None:
        super().__init__(add_help=False, allow_abbrev=False)
        for flag in ("--fast", "--strict", "--no-raise"):
            self.add_argument(flag, action="store_true")
        self.add_argument("--show", choices=notebook.SHOW_CHOICES, default="widget")

    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}\nusage: %%cudacheck {_USAGE}\n   or: %cudacheck on|off")


def _parse(flags: str) -> argparse.Namespace:
    return _Flags().parse_args(flags.partition("#")[0].split())


@dataclass
class _Cell:
    """A cell that is running under a check."""

    session: "Session"
    options: argparse.Namespace
    # IPython's ExecutionInfo, which tells this cell's events from those of nested cells.
    info: Any
    is_quiet: bool
    saved_handler: tuple[Any, Any] | None = None
    caught: BaseException | None = None


class CudaCheck:
    def __init__(self, shell: Any) -> None:
        self._shell = shell
        self._cells: list[_Cell] = []
        self._every_cell: argparse.Namespace | None = None
        self._shown_by_cell: dict[str, Record] = {}
        self._events = {
            "pre_run_cell": self._before_cell,
            "post_run_cell": self._after_cell,
            "post_execute": self._after_silent_cell,
        }

    def install(self) -> None:
        shell = self._shell
        shell.cudacheck = self
        shell.input_transformers_cleanup.insert(0, _rewrite)
        shell.register_magic_function(self.cudacheck, "line_cell", "cudacheck")
        for event, callback in self._events.items():
            shell.events.register(event, callback)

    def uninstall(self) -> None:
        shell = self._shell
        for cell in self._cells[::-1]:
            self._finish(cell, None)
        for event, callback in self._events.items():
            shell.events.unregister(event, callback)
        for magics in shell.magics_manager.magics.values():
            magics.pop("cudacheck", None)
        shell.input_transformers_cleanup.remove(_rewrite)
        del shell.cudacheck

    def cudacheck(self, line: str, cell: str | None = None) -> Any:
        """Stop a bad torch op before it launches, and show the values that it was given.

        %%cudacheck [flags]      check this cell
        %cudacheck on [flags]    check every following cell, silently while all is well
        %cudacheck off

        --fast       check values only: no trace, no origin, and much less overhead
        --strict     warnings stop the cell too
        --no-raise   a finding ends the cell but is no error, so that Run All goes on
        --show HOW   widget (default); static for pictures only; iframe where widgets
                     do not load; text

        Indices, labels and probabilities are checked against CUDA's valid ranges on every
        device. A bad op is never launched, so CUDA needs no restart and your tensors stay
        readable. nbdebug.last_report() returns the report.
        """
        if cell is not None:
            return self._run_body(_parse(line), cell)
        switch, _, flags = line.strip().partition(" ")
        if switch == "on":
            require_supported_torch()
            self._every_cell = _parse(flags)
        elif switch == "off" and not flags.partition("#")[0].strip():
            self._every_cell = None
        else:
            _Flags().error("say on or off, or write %%cudacheck as the first line of a cell")
        return None

    def __call__(self, flags: str) -> None:
        """What line 1 of a checked cell is rewritten to call."""
        result = self._shell.displayhook.exec_result
        options, info = _parse(flags), result.info if result else None
        # The cell's own flags replace those of `%cudacheck on`.
        for cell in [cell for cell in self._cells if cell.info is info and cell.is_quiet]:
            self._finish(cell, None)
        self._start(options, info, is_quiet=False)

    def _start(self, options: argparse.Namespace, info: Any, is_quiet: bool) -> _Cell:
        session = new_session(options.fast, options.strict)
        try:
            session.start()
        except CheckError as error:
            if error.report:
                notebook.show(error.report._record, options.show)
            raise
        cell = _Cell(session, options, info, is_quiet)
        self._cells.append(cell)
        if options.no_raise:
            self._catch_check_errors(cell)
        return cell

    def _catch_check_errors(self, cell: _Cell) -> None:
        """IPython has one slot for an exception handler, so it is borrowed for the cell."""
        shell = self._shell
        cell.saved_handler = theirs, their_handler = shell.custom_exceptions, shell.CustomTB

        def handle(kind: Any, error: BaseException, *args: Any, **kwargs: Any) -> Any:
            if not isinstance(error, CheckError):
                return their_handler(kind, error, *args, **kwargs)
            cell.caught = error
            return None

        shell.custom_exceptions, shell.CustomTB = (CheckError, *theirs), handle

    def _finish(self, cell: _Cell, error: BaseException | None) -> CheckError | None:
        self._cells.remove(cell)
        if cell.saved_handler:
            self._shell.custom_exceptions, self._shell.CustomTB = cell.saved_handler
        report, late_error = cell.session.finish(error)
        record = report._record
        if cell.session.run.is_outermost and (record.findings or not (cell.is_quiet or error)):
            self._close_earlier_panel(getattr(cell.info, "cell_id", None), record)
            notebook.show(record, cell.options.show)
        return None if cell.options.no_raise else late_error

    def _close_earlier_panel(self, cell_id: str | None, record: Record) -> None:
        if cell_id is None:
            return
        earlier = self._shown_by_cell.pop(cell_id, None)
        if earlier and (widgets := sys.modules.get("nbdebug.view.widget")):
            widgets.close_panel_of(earlier)
        if record.findings:
            self._shown_by_cell[cell_id] = record

    def _before_cell(self, info: Any) -> None:
        if self._every_cell is None or self._cells:
            return
        try:
            self._start(self._every_cell, info, is_quiet=True)
        except CheckError:
            # An event cannot stop its cell, and the user may well want to save their work.
            self._every_cell = None
            print("%cudacheck is now off, and this cell runs unchecked.")

    def _after_cell(self, result: Any) -> None:
        for cell in self._cells[::-1]:
            if result is not None and cell.info not in (result.info, None):
                continue
            error = result and (result.error_in_exec or result.error_before_exec)
            late_error = self._finish(cell, error)
            if late_error and result:
                result.error_in_exec = late_error
                self._shell.showtraceback((CheckError, late_error, None))
            elif error is not None and error is cell.caught:
                result.error_in_exec = None

    def _after_silent_cell(self) -> None:
        for cell in self._cells[::-1]:
            is_ours = cell.session.run.thread == threading.get_ident()
            if is_ours and getattr(cell.info, "silent", False):
                self._finish(cell, None)

    def _run_body(self, options: argparse.Namespace, body: str) -> Any:
        """For run_cell_magic, and for a body that starts with another cell magic."""
        shell = self._shell
        source = "\n" + shell.transform_cell(body)
        name = shell.compile.cache(source, shell.execution_count)
        tree = ast.parse(source, name)
        last = tree.body.pop() if tree.body and isinstance(tree.body[-1], ast.Expr) else None
        cell, value = self._start(options, object(), is_quiet=False), None
        try:
            exec(compile(tree, name, "exec"), shell.user_global_ns, shell.user_ns)
            if isinstance(last, ast.Expr):
                code = compile(ast.Expression(last.value), name, "eval")
                value = eval(code, shell.user_global_ns, shell.user_ns)
        except BaseException as error:
            self._finish(cell, error)
            if options.no_raise and isinstance(error, CheckError):
                return None
            raise
        if late_error := self._finish(cell, None):
            raise late_error
        return value


def _rewrite(lines: list[str]) -> list[str]:
    """Keeps the number of lines, so that line numbers match the editor's."""
    filled = [number for number, line in enumerate(lines) if line.strip()]
    magic = _CELL_MAGIC.fullmatch(lines[filled[0]]) if filled else None
    if magic is None or (len(filled) > 1 and lines[filled[1]].lstrip().startswith("%%")):
        return lines
    # IPython would strip an indent that the whole cell shares, but not if line 1 lacks it.
    indent = lines[filled[0]].partition("%")[0]
    start = f"{indent}get_ipython().cudacheck({magic[1].strip()!r})\n"
    return [start, *["\n"] * filled[0], *lines[filled[0] + 1 :]]
