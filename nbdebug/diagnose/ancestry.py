"""Walking a tensor's history."""

from collections import deque
from collections.abc import Iterator

from nbdebug.model.evidence import Step, View


def ancestors(view: View, limit: int = 150) -> Iterator[View]:
    """The operands that led to `view`, nearest first."""
    queue, seen = deque([view]), set[Step]()
    while queue and len(seen) < limit:
        step = queue.popleft().step
        if step is not None and step not in seen:
            seen.add(step)
            inputs = step.inputs
            queue.extend(inputs)
            yield from inputs
