"""Where the bad values, and the tensor that gave the bound, came from."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import takewhile

import numpy as np

from nbdebug.diagnose.counts import Counts
from nbdebug.model.evidence import Array, Birth, Step, View
from nbdebug.model.flat_index import COPIES
from nbdebug.model.layouts import unexpanded
from nbdebug.model.record import Link, Location
from nbdebug.model.text import span, tensor_type, words

_MAX_STEPS = 40
_MAX_LINKS = 6
_MAX_READ = 1 << 24
ROUNDS = frozenset({"floor", "ceil", "round", "trunc"})
# Ops whose output holds only values of their first input, or a constant that they were given.
_PASSES_FIRST = COPIES | words(
    """index index_select gather embedding take masked_select topk sort max min flip roll repeat
    repeat_interleave upsample_nearest1d upsample_nearest2d upsample_nearest3d _unique2 unique_dim
    _upsample_nearest_exact2d constant_pad_nd pad masked_fill clamp clamp_min clamp_max index_fill
    fill narrow_copy"""
)
_PASSES_ANY = frozenset({"cat", "stack", "where", "copy", "maximum", "minimum"})
_PASSES_FIRST_AND_LAST = frozenset({"index_put", "scatter", "index_copy", "masked_scatter"})
_WRITES_CONSTANT = words(
    "masked_fill fill full full_like new_full where clamp clamp_min clamp_max constant_pad_nd pad"
    " index_fill scatter"
)
_SPREADS_SCALAR = words("where copy fill index_put maximum minimum")
_KEEPS_SIZE = COPIES | {"_log_softmax", "log_softmax", "_softmax", "softmax", "log"}


@dataclass(frozen=True)
class Descent:
    """The steps that the bad values took, the failing op's operand first."""

    steps: list[Step]
    # Whether the last step is where they were born, and not merely where the history gives out.
    is_complete: bool
    # The value, if the last step wrote it as a constant.
    constant: float | None = None

    @property
    def birth(self) -> Step | None:
        return self.steps[-1] if self.is_complete else None


def _read(view: View) -> Array | None:
    values = view.array() if view.layout.size <= _MAX_READ else None
    return None if values is None else unexpanded(values)


def descend(view: View | None, counts: Counts) -> Descent:
    wanted = counts.bad_values[np.argsort(-counts.bad_counts[:100_000])[:200]]

    def outside(values: Array) -> Array:
        values = values.astype(np.int64) if values.dtype.itemsize < 4 else values
        beyond = (values < counts.low) | (values > counts.high)
        found: Array = values[beyond & (values != counts.ignore)]
        return found

    def holds(source: View) -> bool | None:
        values = _read(source)
        if values is None:
            return None
        is_cast = source.is_float and not counts.is_float
        return bool(np.isin(np.trunc(values) if is_cast else values, wanted).any())

    steps: list[Step] = []
    while view is not None and (step := view.step) is not None and len(steps) < _MAX_STEPS:
        previous = step.previous
        if previous is not None and holds(step.output) is False:
            view = previous
            continue
        steps.append(step)
        constant = _constant(step, wanted)
        if step.op == "arrival" or constant is not None:
            return Descent(steps, True, constant)
        if step.op in ROUNDS and step.inputs:
            view = step.inputs[0]
            continue
        sources = _carriers(step)
        if sources is None:
            view = _already_bad(step, outside)
            if view is None:
                return Descent(steps, True)
            held = _read(view)
            wanted = wanted if held is None else np.unique(outside(held))[:200]
            continue
        verdicts = [holds(source) for source in sources]
        suspects = [s for s, verdict in zip(sources, verdicts, strict=True) if verdict]
        unread = [s for s, verdict in zip(sources, verdicts, strict=True) if verdict is None]
        if suspects and not suspects[0].shape and step.op in _SPREADS_SCALAR:
            held = suspects[0].array()
            return Descent(steps, True, None if held is None else held.item())
        if not suspects and len({source.step for source in unread}) != 1:
            return Descent(steps, bool(sources) and not unread)
        view = (suspects or unread)[0]
    return Descent(steps, False)


def _constant(step: Step, wanted: Array) -> float | None:
    if step.op not in _WRITES_CONSTANT:
        return None
    arguments = step.arguments[-1:] if step.op in ("index_fill", "scatter") else step.arguments
    return next((a for a in arguments if type(a) in (int, float) and a in wanted.tolist()), None)


def _carriers(step: Step) -> Sequence[View] | None:
    """The inputs whose values the op hands on unchanged; None if it computes new ones."""
    inputs = step.inputs
    if step.op in _PASSES_ANY:
        return [source for source in inputs if source.dtype != "bool"]
    if step.op in _PASSES_FIRST_AND_LAST:
        return [*inputs[:1], *inputs[1:][-1:]]
    if step.op not in _PASSES_FIRST:
        return None
    gives_positions = step.op not in COPIES and inputs and inputs[0].dtype != step.output.dtype
    return None if gives_positions else inputs[:1]


def _already_bad(step: Step, outside: Callable[[Array], Array]) -> View | None:
    """The operand of a sum that was out of range at as many places as the result."""
    result = _read(step.output)
    if step.op not in ("add", "sub") or result is None or step.output.is_float:
        return None
    for source in step.inputs:
        values = _read(source)
        is_alike = values is not None and values.shape == result.shape
        if is_alike and values is not None and len(outside(values)) == len(outside(result)) > 0:
            return source
    return None


def _range_of(view: View) -> str:
    values = _read(view)
    if values is None or not values.size or values.dtype.kind not in "iuf":
        return ""
    return "NaN" if np.isnan(values.min()) else span(values.min(), values.max())


def _op_name(step: Step) -> str:
    if step.op not in ("_to_copy", "to"):
        return step.op.strip("_")
    made, inputs = step.output, step.inputs
    return f"cast to {made.dtype}" if not inputs or inputs[0].dtype != made.dtype else "copy"


def _same_line(one: Location, other: Location) -> bool:
    return (one.file, one.line) == (other.file, other.line)


def _shortened(links: list[Link]) -> list[Link]:
    """One link a line, with the middle of a long chain left out."""
    kept: list[Link] = []
    for link in links:
        if len(kept) > 1 and _same_line(kept[-1].location, link.location):
            kept[-1] = link
        elif not kept or not _same_line(kept[-1].location, link.location):
            kept.append(link)
    return kept if len(kept) <= _MAX_LINKS else kept[:2] + kept[2 - _MAX_LINKS :]


def value_links(descent: Descent) -> list[Link]:
    """Oldest first."""
    links = []
    for position, step in reversed(list(enumerate(descent.steps))):
        # A temporary is gone by now, but the next op may only have copied or rounded it.
        later = descent.steps[position::-1]
        same = [step, *takewhile(lambda s: s.op in COPIES | ROUNDS, later[1:])]
        after = next(filter(None, (_range_of(s.output) for s in same)), "")
        inputs = [source for source in step.inputs if source.shape and source.dtype != "bool"]
        before = _range_of(inputs[0]) if inputs and step is descent.birth else ""
        if step.op == "arrival":
            text = "already bad on arrival" + (f": {after}" if after else "")
        elif before and after and before != after:
            text = f"{_op_name(step)}: {before} became {after}"
        else:
            known = f": {after}" if after else f" on values from {before}" if before else ""
            text = _op_name(step) + known
        if step.location:
            links.append(Link(step.location, text, step.op == "arrival"))
    return _shortened(links)


def non_finite_links(trail: Sequence[Birth]) -> list[Link]:
    links: list[Link] = []
    for stage in trail:
        is_new = not links or stage.value == "NaN" != trail[len(links) - 1].value
        if stage.arrived:
            text = f"already {stage.value} on arrival"
        elif "Backward" in stage.op:
            verb = "made" if is_new else "passed on"
            text = f"its backward pass ({stage.op}) {verb} {stage.value}"
        else:
            text = f"{stage.op.strip('_')} {'made' if is_new else 'passed on'} {stage.value}"
        if stage.location is None:
            return []
        links.append(Link(stage.location, text, stage.arrived))
    if (
        len(links) > 1
        and _same_line(links[0].location, links[1].location)
        and "made" in links[1].text
    ):
        links[0] = Link(links[0].location, f"{links[0].text}; then {links[1].text}")
    return _shortened(links)


def bound_steps(target: View | None, size: int) -> list[Step]:
    """Back from the tensor, for as long as it had an axis of this size. Newest first."""
    steps: list[Step] = []
    view = target
    while view is not None and view.step is not None and len(steps) < _MAX_STEPS:
        steps.append(view.step)
        made, inputs = view.step.output, view.step.inputs
        if view.step.allocated_at != view.step.location:
            break
        is_layer = view.step.op in ("addmm", "mm", "linear", "convolution")
        if is_layer and made.shape[0] != size:
            break
        view = next(
            (s for s in inputs if size in s.shape and len(s.shape) == len(made.shape)), None
        )
    return steps


def bound_links(steps: list[Step]) -> list[Link]:
    return _shortened([link for step in reversed(steps) if (link := made_link(step))])


def made_link(step: Step) -> Link | None:
    made = tensor_type(step.output.dtype, step.output.shape)
    if step.allocated_at is not None:
        return Link(step.allocated_at, f"made as {made}")
    return Link(step.location, f"first seen as {made}") if step.location else None


def filter_step(steps: list[Step], other_size: int | None) -> Step | None:
    """The step that cut the tensor out of one with an axis of `other_size`."""
    cuts = (step for step in steps if step.op not in COPIES and step.inputs)
    return next((step for step in cuts if other_size in step.inputs[0].shape), None)


def maker(steps: list[Step]) -> Step | None:
    """The last step that did more than copy or normalise the tensor."""
    return next((step for step in steps if step.op not in _KEEPS_SIZE), None)
