"""Python kernels in front of the risky aten ops, on every thread.

They sit at the BackendSelect key: below autograd, autocast, vmap and tensor subclasses, and just
above the real kernel. Other hooks either miss backward and threads, or change results.
"""

import contextlib
import functools
import time
import warnings
from collections import deque
from collections.abc import Callable, Iterator
from threading import get_ident
from typing import Any

import torch
from torch._ops import OpOverload

from nbdebug.rules import RULES, Rule
from nbdebug.trace.tensors import never_compile, unobserved

Inspector = Callable[[str, Rule, tuple[Any, ...], dict[str, Any]], None]
Kernel = Callable[..., Any]

_BELOW = torch._C._dispatch_keyset_full_after(torch.DispatchKey.BackendSelect)
# Outside inference mode, a composite op is taken apart at these keys.
_AUTOGRAD_KEYS = ("AutogradCPU", "AutogradCUDA", "AutogradMPS", "AutogradPrivateUse1")
# Under a dispatch mode these also compute vectors, by an algorithm that rounds differently.
_MODE_SENSITIVE = ("linalg_svdvals", "linalg_eigvalsh", "linalg_eigvals")
_GRACE_SECONDS = 30

# Threads that are inside a checked op. Its inner ops need no second check.
_inside: set[int] = set()
# Freeing a kernel that another thread has just entered crashes, so removed ones linger.
_retired: deque[tuple[float, list[Any]]] = deque()


def _has_kernel(op: OpOverload, key: str) -> bool:
    return bool(torch._C._dispatch_has_kernel_for_dispatch_key(op.name(), key))


@functools.cache
def guarded_ops() -> list[tuple[OpOverload, Rule]]:
    """Every overload that has a rule, among those that this version of torch has."""
    found = []
    for entry, rule in RULES.items():
        name, _, only = entry.partition(".")
        packet = getattr(torch.ops.aten, name, None)
        for overload in packet.overloads() if packet else ():
            op = getattr(packet, overload)
            is_real = torch._C._dispatch_has_kernel(op.name())
            if is_real and only in ("", overload) and "dimname" not in overload.lower():
                found.append((op, rule))
    return found


def _checking(op: OpOverload, rule: Rule, inspect: Inspector, launch: Kernel | None) -> Kernel:
    name, redispatch = op.overloadpacket.__name__, op._handle.redispatch_boxed
    # A sparse constructor may go on to check more invariants, which have a rule of their own.
    is_constructor = _has_kernel(op, "BackendSelect")

    def kernel(keys: Any, /, *args: Any, **kwargs: Any) -> Any:
        thread = get_ident()
        is_outermost = thread not in _inside
        try:
            if is_outermost:
                _inside.add(thread)
                inspect(name, rule, args, kwargs)
                if is_constructor:
                    _inside.discard(thread)
            if launch:
                return launch(keys, *args, **kwargs)
            return redispatch(keys & _BELOW, *args, **kwargs)
        finally:
            if is_outermost:
                _inside.discard(thread)

    never_compile(kernel.__code__)
    return kernel


def _untraced(
    launch: Kernel, pause: Callable[[], contextlib.AbstractContextManager[Any]]
) -> Kernel:
    def kernel(keys: Any, /, *args: Any, **kwargs: Any) -> Any:
        with pause():
            return launch(keys, *args, **kwargs)

    never_compile(kernel.__code__)
    return kernel


def _kernels(inspect: Inspector, pause: Any) -> Iterator[tuple[OpOverload, str, Kernel]]:
    def inspect_unobserved(*call: Any) -> None:
        with unobserved():
            inspect(*call)

    def existing(op: OpOverload, key: str) -> Kernel:
        launch: Kernel = torch.library.get_kernel(op, key).call_boxed
        return launch

    for op, rule in guarded_ops():
        launch = existing(op, "BackendSelect") if _has_kernel(op, "BackendSelect") else None
        yield op, "BackendSelect", _checking(op, rule, inspect, launch)
        if _has_kernel(op, "CompositeImplicitAutograd"):
            for key in _AUTOGRAD_KEYS:
                yield op, key, _checking(op, rule, inspect_unobserved, existing(op, key))
    for name in _MODE_SENSITIVE:
        op = getattr(torch.ops.aten, name).default
        for key in _AUTOGRAD_KEYS:
            if _has_kernel(op, "CompositeImplicitAutograd"):
                yield op, key, _untraced(existing(op, key), pause)


class Guard:
    """The registered kernels. Only one Guard may be installed at a time."""

    _has_warned = False

    def __init__(
        self, inspect: Inspector, pause: Callable[[], contextlib.AbstractContextManager[Any]]
    ) -> None:
        self._library = torch.library.Library("aten", "IMPL")
        self._installed: list[Any] = []
        # Torch warns once per process that the sparse constructors' kernels are overridden.
        quiet = warnings.catch_warnings(action="ignore")
        try:
            with contextlib.nullcontext() if Guard._has_warned else quiet:
                for op, key, kernel in _kernels(inspect, pause):
                    self._library.impl(op, kernel, key, with_keyset=True)
                    self._installed.append(torch.library.get_kernel(op, key))
        except BaseException:
            self.remove()
            raise
        Guard._has_warned = True

    def remove(self) -> None:
        now = time.monotonic()
        _retired.append((now, self._installed))
        self._library._destroy()
        while not _inside and now - _retired[0][0] > _GRACE_SECONDS:
            _retired.popleft()
