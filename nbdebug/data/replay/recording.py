"""Running the user's data code under a line tracer, noting what each statement read and made."""

import ast
import contextlib
import functools
import io
import math
import os
import sys
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from types import CodeType, FrameType
from typing import Any

from torch.utils.data import Dataset

from nbdebug.data import fields
from nbdebug.data.clue import Clue, Fit
from nbdebug.data.replay import files, syntax
from nbdebug.model.record import Location
from nbdebug.model.text import span, tensor_type
from nbdebug.trace.frames import statements
from nbdebug.trace.frames.files import is_users, may_be_users
from nbdebug.trace.frames.source import syntax_around
from nbdebug.trace.frames.values import evaluate

_MAX_LEAVES = 64
_INLINE = ("<listcomp>", "<genexpr>", "<dictcomp>", "<setcomp>")


@dataclass(frozen=True, eq=False)
class Value:
    """A value as one statement left it."""

    fit: Fit
    # Its dtype, shape and range. Empty if it holds no numbers, or several arrays that do not fit.
    text: str
    shape: tuple[int, ...]
    name: str = ""
    maker: "Statement | None" = None
    # For what a reader returned: the file.
    file: str = ""
    dtype: str = ""
    ends: tuple[Any, Any] | None = None
    # For an attribute of the data set: the statement that filled it.
    filled_at: Callable[[], Location | None] | None = None


@dataclass(eq=False)
class Statement:
    """One run of one statement."""

    code: CodeType
    instruction: int
    node: ast.AST | None
    sources: list[Value] = field(default_factory=list)
    # What it used only inside square brackets.
    selectors: list[Value] = field(default_factory=list)
    files: list[str] = field(default_factory=list)


@dataclass
class _Scope:
    names: dict[str, Value]
    running: Statement | None = None


class Recording:
    """One traced call. `result` is what the user's outermost function returned."""

    def __init__(self, clue: Clue, opened: list[str], check_time: Callable[[], None]) -> None:
        self._clue, self._opened, self._check_time = clue, opened, check_time
        self._scopes: list[_Scope] = []
        self._statement_at = functools.cache(_statement_at)
        self._seen_files = len(opened)
        self._follows_values, self._error = True, 0
        self.result: Value | None = None
        # The innermost statement that the latest exception passed through.
        self.failed: Statement | None = None
        self.files: list[str] = []
        # Each data set that was asked for an item, with the index, outermost first.
        self.lookups: list[tuple[Any, Any]] = []

    def run(self, work: Callable[[], Any], follows_values: bool = True) -> Any:
        self._follows_values = follows_values
        theirs = sys.gettrace()
        sys.settrace(self._on_call)
        try:
            return work()
        finally:
            sys.settrace(theirs)

    def _on_call(self, frame: FrameType, event: str, _: Any) -> Any:
        self._check_time()
        code, running = frame.f_code, self._scopes[-1].running if self._scopes else None
        if code.co_name == "__getitem__" and code.co_argcount == 2:
            owner, index = map(frame.f_locals.get, code.co_varnames[:2])
            if isinstance(owner, Dataset):
                self.lookups.append((owner, index))
        if not self._follows_values:
            return None
        if not is_users(frame):
            if running is None or frame.f_back is None or not is_users(frame.f_back):
                return None
            frame.f_trace_lines = False
            return functools.partial(
                self._in_library, running, (len(self._opened), len(running.sources))
            )
        # Named tuples and data classes have methods that were compiled from a string.
        if code.co_name in _INLINE or code.co_filename == "<string>":
            return None
        # An argument comes from what the calling statement has read so far.
        caller = running and replace(running, sources=list(running.sources))
        arguments = {n: self._value(v, n, caller) for n, v in frame.f_locals.items()}
        self._scopes.append(_Scope({n: v for n, v in arguments.items() if v.text}))
        return self._in_users_code

    def _in_library(
        self, caller: Statement, before: tuple[int, int], frame: FrameType, event: str, result: Any
    ) -> None:
        opened, sources = before
        # A library that called the user's code back, as Subset does, is no reader.
        is_reader = len(self._opened) > opened and len(caller.sources) == sources
        if event == "return" and is_reader and (read := self._value(result)).text:
            caller.sources.append(replace(read, file=self._opened[opened]))

    def _in_users_code(self, frame: FrameType, event: str, argument: Any) -> Any:
        self._check_time()
        scope = self._scopes[-1]
        if event == "line":
            node = self._statement_at(frame.f_code, frame.f_lasti)
            if scope.running is None or scope.running.node is not node:
                self._end(scope, frame)
                scope.running = self._begin(scope, frame, node)
        elif event == "exception" and id(argument[1]) != self._error:
            self._error, self.failed = id(argument[1]), scope.running
        elif event == "return":
            self._end(scope, frame)
            self._scopes.pop()
            returned = self._value(argument, "", scope.running)
            if not self._scopes:
                self.result = max(
                    filter(None, [returned, self.result]), key=lambda value: value.fit
                )
            elif returned.text and (caller := self._scopes[-1].running):
                caller.sources.append(returned)
        return self._in_users_code

    def _begin(self, scope: _Scope, frame: FrameType, node: ast.AST | None) -> Statement:
        self._claim_files()
        statement = Statement(frame.f_code, frame.f_lasti, node)
        if node is None:
            return statement
        read = syntax.reads(node)
        statement.selectors = [scope.names[n] for n in read.selectors if n in scope.names]
        for name, expression in read.data:
            if name in scope.names:
                statement.sources.append(scope.names[name])
            elif (stored := self._stored(expression, frame)).text:
                statement.sources.append(stored)
        # Readers written in C open their files unheard.
        for argument in read.arguments:
            path = _evaluated(argument, frame)
            path = path.name if type(path) in (io.TextIOWrapper, io.BufferedReader) else path
            if files.is_data_file(path):
                statement.files.append(os.fspath(path))
                self.files.append(os.fspath(path))
        return statement

    def _end(self, scope: _Scope, frame: FrameType) -> None:
        self._claim_files()
        statement = scope.running
        for name in syntax.writes(statement.node) if statement and statement.node else ():
            value = self._value(frame.f_locals.get(name), name, statement)
            if value.text:
                scope.names[name] = value
            else:
                scope.names.pop(name, None)

    def _claim_files(self) -> None:
        running = next((scope.running for scope in reversed(self._scopes) if scope.running), None)
        if running:
            running.files += self._opened[self._seen_files :]
        self._seen_files = len(self._opened)

    def _stored(self, expression: ast.expr, frame: FrameType) -> Value:
        """A global's or an attribute's value, which no traced statement made."""
        holder = syntax.holder(expression)
        value = self._value(_evaluated(expression, frame), ast.unparse(holder))
        if isinstance(holder, ast.Name):
            find = functools.partial(statements.behind, frame.f_code, frame.f_lasti, holder, False)
        elif value.name.startswith("self."):
            find = functools.partial(_filling, value.name, type(frame.f_locals.get("self")))
        else:
            return value
        return replace(value, filled_at=find)

    def _value(self, value: Any, name: str = "", maker: Statement | None = None) -> Value:
        leaves = [leaf for _, leaf in fields.leaves(value)][-_MAX_LEAVES:]
        arrays = [array for array in map(fields.as_array, leaves) if array is not None]
        if not arrays:
            return Value(Fit.NONE, "", ())
        fit, array = max(((self._clue.fit(a), a) for a in arrays[::-1]), key=lambda pair: pair[0])
        if not fit and len(arrays) > 1:
            return Value(fit, "several arrays", (), name, maker)
        extremes = (array.min().item(), array.max().item()) if array.size else None
        ends = _range_of(extremes)
        text = f"{tensor_type(array.dtype.name, array.shape)}, {ends}" if array.ndim else ends
        return Value(fit, text, array.shape, name, maker, "", array.dtype.name, extremes)


def _filling(name: str, owner: type) -> Location | None:
    """In the class's own `__init__`, or else in that of a base."""
    methods = (getattr(vars(base).get("__init__"), "__code__", None) for base in owner.__mro__)
    users = (code for code in methods if code and may_be_users(code.co_filename))
    return next(filter(None, (statements.filling_in_class(name, code) for code in users)), None)


def _range_of(ends: tuple[Any, Any] | None) -> str:
    if ends is None:
        return "empty"
    return "NaN in places" if math.isnan(ends[1]) else span(*ends)


def _evaluated(expression: ast.expr, frame: FrameType) -> Any:
    with contextlib.suppress(Exception):
        return evaluate(expression, frame)
    return None


def _statement_at(code: CodeType, instruction: int) -> ast.AST | None:
    kind = ast.Lambda if code.co_name == "<lambda>" else ast.stmt
    return next(
        (n for n in reversed(syntax_around(code, instruction)) if isinstance(n, kind)), None
    )
