"""Turning a breached demand, and the stack around it, into Evidence."""

from collections.abc import Sequence
from itertools import pairwise
from types import FrameType

import torch
from torch import Tensor

from nbdebug.model.evidence import Column, Evidence, Place, Silent, View
from nbdebug.model.record import Location, TracedOp
from nbdebug.model.text import tensor_type
from nbdebug.rules.registry import Demand
from nbdebug.trace import variables
from nbdebug.trace.expression import FailingExpression
from nbdebug.trace.history import recent_ops, site_location, view_of, view_of_ref
from nbdebug.trace.lineage import Lineage
from nbdebug.trace.sites import MODULE_CALL, is_user_file, module_path
from nbdebug.trace.source import locate
from nbdebug.trace.suspects import poison_mask
from nbdebug.trace.tensors import dtype_name, layout_of, to_numpy

_MAX_CALLERS = 6
_RENAMES = ("_to_copy", "to", "clone", "contiguous", "reshape", "_log_softmax", "log_softmax")
_SUBSCRIPT_OPS = ("index", "index_put_", "_index_put_impl_")


def user_frames(frames: Sequence[FrameType]) -> list[FrameType]:
    """Innermost first, as far out as the cell or script."""
    found = []
    for frame in frames:
        if is_user_file[frame.f_code.co_filename]:
            found.append(frame)
            if frame.f_code.co_name == "<module>":
                break
    return found


def place_of(frames: Sequence[FrameType]) -> Place:
    users = user_frames(frames)
    inside = frames[: frames.index(users[0])] if users else frames
    # A frame of the library that the user called says more than one of torch's wrappers.
    outside_torch = [f for f in inside if f.f_globals.get("__name__", "").split(".")[0] != "torch"]
    library = next(iter(outside_torch or inside), None)
    modules = [frame.f_locals["self"] for frame in frames if frame.f_code is MODULE_CALL]
    locations = [locate(frame.f_code, frame.f_lasti) for frame in users[: _MAX_CALLERS + 1]]
    library_location = locate(library.f_code, library.f_lasti) if library else None
    return Place(
        location=locations[0] if locations else library_location,
        library=library_location if locations else None,
        # A comprehension has a frame of its own, on its caller's line.
        callers=[b for a, b in pairwise(locations) if (a.file, a.line) != (b.file, b.line)],
        module=module_path(modules[0], modules[-1]) if modules else "",
        loops=variables.loop_variables(users),
    )


def place_of_error(error: BaseException | None) -> Place:
    """The user's line at which an exception surfaced."""
    location, entry = None, error.__traceback__ if error else None
    while entry is not None:
        if is_user_file[entry.tb_frame.f_code.co_filename]:
            location = locate(entry.tb_frame.f_code, entry.tb_lasti)
        entry = entry.tb_next
    return Place(location)


def capture(
    op: str,
    demand: Demand,
    silent: Silent | None,
    frames: Sequence[FrameType],
    lineage: Lineage | None,
) -> Evidence:
    if lineage:
        lineage.screens.settle()
    users, place = user_frames(frames), place_of(frames)
    named = variables.tensors_in(users)
    expression = FailingExpression(users[0]) if users else None
    target_name, names = _names(op, demand, expression, named, place.library is None, lineage)
    columns = [
        Column(to_numpy(b.values), b.low, b.high, name, b.dim, view_of(b.values, lineage, name))
        for b, name in zip(demand.bounds, names, strict=True)
    ]
    target, poisoned = demand.target, poison_mask(demand, lineage) if lineage else None
    return Evidence(
        op=op,
        role=demand.role,
        argument=demand.argument,
        columns=columns,
        place=place,
        device=device_of(demand),
        target=None if target is None else view_of(target, lineage, target_name),
        ignore=demand.ignore,
        present=None if demand.present is None else to_numpy(demand.present),
        meaning=demand.meaning,
        silent=silent,
        poisoned=None if poisoned is None else to_numpy(poisoned),
        variables=[view_of(tensor, lineage, name) for name, tensor in named.items()],
        lists=variables.lists_in(users),
        partners=_partners(demand, lineage) if lineage else [],
        sliced_at=_sliced_at(target, lineage) if lineage and target is not None else None,
        tested_later=bool(silent and expression and expression.is_tested_later()),
        trace=[*recent_ops(lineage), _held_op(op, demand, place)] if lineage else [],
    )


def _held_op(op: str, demand: Demand, place: Place) -> TracedOp:
    tensors = [demand.target, *(bound.values for bound in demand.bounds)]
    types = [tensor_type(dtype_name(t.dtype), t.shape) for t in tensors if t is not None]
    where = f"{place.location.file}, line {place.location.line}" if place.location else ""
    operands = f"({', '.join(types)}) on {device_of(demand)}: this finding"
    return TracedOp(f"aten.{op}", operands, where, place.module)


def device_of(demand: Demand) -> str:
    return str((demand.bounds[0].values if demand.target is None else demand.target).device)


def _names(
    op: str,
    demand: Demand,
    expression: FailingExpression | None,
    named: dict[str, Tensor],
    is_direct_call: bool,
    lineage: Lineage | None,
) -> tuple[str, list[str]]:
    """What the user calls the target and each index; empty where that is not known."""
    target_name, names = "", [""] * len(demand.bounds)
    if expression and is_direct_call:
        subscript = expression.subscript_names(len(names)) if op in _SUBSCRIPT_OPS else None
        target_name, names = subscript or (expression.receiver(op), names)
    elif expression and demand.target is not None:
        target_name = expression.layer_holding(demand.target)
    if demand.role == "grid":
        names = list("xyz"[: len(names)])[::-1]

    def look_up(tensor: Tensor | None, may_be_derived: bool) -> str:
        if tensor is None or tensor.layout != torch.strided:
            return ""
        view = view_of(tensor, lineage)
        sources = _copied_from(view) if may_be_derived else {view.storage}
        argument = expression and expression.argument_for(lambda t: _storage(t) in sources)
        same = (
            n for n, t in named.items() if _storage(t) in sources and t.numel() == tensor.numel()
        )
        return argument or next(same, "")

    names = [
        name or look_up(bound.values, True)
        for name, bound in zip(names, demand.bounds, strict=True)
    ]
    return target_name or look_up(demand.target, demand.role == "class"), names


def _storage(tensor: Tensor) -> int:
    return id(tensor.untyped_storage())


def _copied_from(view: View) -> set[int]:
    """The view's storage, and those that it is a plain copy or a softmax of."""
    storages = {view.storage}
    for _ in range(4):
        step = view.step
        if not step or not step.inputs or step.op not in _RENAMES:
            break
        view = step.inputs[0]
        storages.add(view.storage)
    return storages


def _partners(demand: Demand, lineage: Lineage) -> list[View]:
    """Results of earlier look-ups whose index was another column of the same tensor."""
    index = demand.bounds[-1].values
    writer, layout = lineage.writer(index), layout_of(index)
    return [
        view_of_ref(node.ref)
        for node in reversed(list(lineage.recent))
        if node.op.name in ("index", "index_select") and len(node.inputs) == 2
        for source, shape, strides, offset, _ in node.inputs[1:]
        if source is writer and (shape, strides) == layout[:2] and offset != layout.offset
    ]


def _sliced_at(target: Tensor, lineage: Lineage) -> Location | None:
    writer = lineage.writer(target)
    for node in reversed(list(lineage.recent)):
        is_slice = node.op.name in ("slice", "narrow") and node.inputs
        if (
            is_slice
            and node.inputs[0][0] is writer
            and node.shape == target.shape != node.inputs[0][1]
        ):
            return site_location(node.site)
    return None
