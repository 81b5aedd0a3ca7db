"""Sparing the rule for a call that repeats sound ones, as those of a loop do.

A rule sees only shapes, dtypes and plain arguments. If those are as before, and the values are
within the range that has passed, the call is sound and tells the ledgers nothing but its count.
Only short vectors on the CPU gain by this. For any other, the read dwarfs the rule.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

from torch import Tensor

from nbdebug.model.record import Number
from nbdebug.rules.registry import Demand
from nbdebug.trace.guard.ledger import MAX_ENTRIES, Entry
from nbdebug.trace.guard.ranges import is_short


@dataclass(slots=True)
class _Precedent:
    form: list[Any]
    # That of the checked vector, among the call's items.
    position: int
    least: Number
    greatest: Number
    entries: Sequence[Entry]


class Precedents:
    """For calls without keywords, whose tensors are all plain CPU ones."""

    def __init__(self) -> None:
        # None for a line that has shown itself unfit, so that it is not tried again.
        self._by_line: dict[Hashable, _Precedent | None] = {}

    def settle(self, line: Hashable, args: Sequence[Any]) -> bool:
        """Whether the call is known to be sound. If so, it has been counted."""
        if (precedent := self._by_line.get(line)) is None:
            return False
        form, items = _take_apart(args)
        if form != precedent.form:
            return False
        least, greatest = precedent.least, precedent.greatest
        for value in items[precedent.position].tolist():
            if value < least or value > greatest:
                return False
        for entry in precedent.entries:
            entry.calls += 1
        return True

    def learn(
        self, line: Hashable, args: Sequence[Any], demand: Demand, entries: Sequence[Entry | None]
    ) -> None:
        """From a call's only demand, once it has been measured, and its entry in each ledger."""
        known = self._by_line.get(line)
        if known is None and (line in self._by_line or len(self._by_line) >= MAX_ENTRIES):
            return
        new = _precedent(args, demand, entries)
        if new and known:
            new.least, new.greatest = min(new.least, known.least), max(new.greatest, known.greatest)
        self._by_line[line] = None if new and known and new.form != known.form else new


def _precedent(
    args: Sequence[Any], demand: Demand, entries: Sequence[Entry | None]
) -> _Precedent | None:
    if len(demand.bounds) != 1:
        return None
    [bound] = demand.bounds
    least, greatest = bound.seen
    # Whether a negative index is valid can hang on a global setting.
    if not is_short(bound.values) or least < max(bound.low, 0) or greatest > bound.high:
        return None
    form, items = _take_apart(args)
    positions = [position for position, item in enumerate(items) if item is bound.values]
    counted = [entry for entry in entries if entry]
    # In `order[order]`, there is no telling which of the two the rule meant.
    if len(positions) != 1 or not 0 < len(counted) == len(entries):
        return None
    return _Precedent(form, positions[0], least, greatest, counted)


def _take_apart(args: Sequence[Any]) -> tuple[list[Any], list[Any]]:
    """All that a rule sees of the arguments; and they themselves, then the items of their lists."""
    form: list[Any] = []
    items = [*args]
    for item in items:
        if type(item) is list:
            form.append(len(item))
            items += item
        elif isinstance(item, Tensor):
            form += item.shape, item.dtype
        else:
            form.append(item)
    return form, items
