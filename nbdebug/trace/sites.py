"""Which frames are the user's, and the cheap note of where an op was called."""

import os
import site
import sys
import sysconfig
import weakref
from collections.abc import Iterator
from types import CodeType, FrameType
from typing import Any

import torch

_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep
_LIBRARIES = tuple(
    os.path.join(folder, "")
    for folder in (
        sysconfig.get_path("stdlib"),
        os.path.dirname(os.__file__),
        os.path.dirname(torch.__file__),
        *site.getsitepackages(),
    )
)
_GENERATED = ("<frozen ", "<eval_with_key>", "<decorator-gen", "<@beartype")
MODULE_CALL = torch.nn.Module._call_impl.__code__
_BACKWARD_CALL = torch.autograd.graph._engine_run_backward.__code__

# The user's code and instruction, then weak references to the innermost and outermost modules.
Site = tuple[CodeType | None, int, Any, Any]


class _UserFiles(dict[str, bool]):
    def __missing__(self, file: str) -> bool:
        folders = file.replace("\\", "/").split("/")
        is_foreign = (
            file.startswith((_PACKAGE, *_LIBRARIES, *_GENERATED))
            or "site-packages" in folders
            or "dist-packages" in folders
            or any(folder.startswith("torchinductor_") for folder in folders)
            or file == _launcher()
        )
        self[file] = not is_foreign
        return not is_foreign


def _launcher() -> str:
    return os.path.join(sysconfig.get_path("scripts"), "nbdebug")


is_user_file = _UserFiles()


def is_ours(file: str) -> bool:
    return file.startswith(_PACKAGE)


def call_site(frame: FrameType | None) -> Site:
    """Runs for every op, so it resolves no lines or names. It stops where backward began."""
    user, instruction, inner, outer = None, 0, None, None
    while frame is not None:
        code = frame.f_code
        if code is MODULE_CALL:
            outer = frame
            inner = inner or frame
        elif code is _BACKWARD_CALL:
            break
        elif user is None and is_user_file[code.co_filename]:
            user, instruction = code, frame.f_lasti
        if user and code.co_name == "<module>":
            break
        frame = frame.f_back
    if inner is None or outer is None:
        return user, instruction, None, None
    module = weakref.ref(inner.f_locals["self"])
    return (
        user,
        instruction,
        module,
        module if outer is inner else weakref.ref(outer.f_locals["self"]),
    )


def in_backward() -> bool:
    return torch._C._current_autograd_node() is not None


def stack(thread: int) -> list[FrameType]:
    """The live frames, innermost first. A backward thread continues in the waiting `thread`."""
    frames = list(_outwards(sys._getframe(1)))
    if in_backward() and not any(frame.f_code is _BACKWARD_CALL for frame in frames):
        frames += _outwards(sys._current_frames().get(thread))
    # Holding our own frames would make a cycle that keeps the user's tensors alive.
    return [frame for frame in frames if not is_ours(frame.f_code.co_filename)]


def _outwards(frame: FrameType | None) -> Iterator[FrameType]:
    while frame is not None:
        yield frame
        frame = frame.f_back


def module_path(inner: torch.nn.Module | None, outer: torch.nn.Module | None) -> str:
    """Such as "GPT2Model.wte (Embedding)"."""
    if inner is None:
        return ""
    kind = type(inner).__name__
    named = torch.nn.Module.named_modules(outer) if outer is not None else ()
    path = next((name for name, module in named if module is inner), "")
    return f"{type(outer).__name__}.{path} ({kind})" if path else kind
