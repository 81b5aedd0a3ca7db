"""Whether the indices are coordinates, and in what frame. When in doubt, they are not."""

from nbdebug.diagnose.spaces.axes import by_axes
from nbdebug.diagnose.spaces.flat import by_flat_index
from nbdebug.diagnose.spaces.grid import by_grid
from nbdebug.diagnose.spaces.space import Space
from nbdebug.model.evidence import Evidence
from nbdebug.model.layouts import unexpanded

_MAX_POINTS = 1 << 24


def find_space(evidence: Evidence) -> Space | None:
    target, columns = evidence.target, evidence.columns
    if target is None or not target.layout.size or unexpanded(columns[0].values).size > _MAX_POINTS:
        return None
    if evidence.role == "grid":
        return by_grid(evidence, target)
    if evidence.role not in ("index", "table"):
        return None
    return by_axes(evidence, target) or by_flat_index(evidence, target)
