"""Whether the indices are coordinates, and in what frame. When in doubt, they are not."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from nbdebug.diagnose import hints, pictures
from nbdebug.diagnose.hints import says
from nbdebug.model import flat_index
from nbdebug.model.evidence import Array, Column, Evidence, Layout, View
from nbdebug.model.flat_index import floats_behind
from nbdebug.model.layouts import merged_dims, original, split_dim, unexpanded
from nbdebug.model.text import quoted, tensor_type

_MAX_MEAN_CHANNELS = 16
_MAX_POINTS = 1 << 24


@dataclass(frozen=True)
class Space:
    """Points in an image or a voxel grid. Lists run (x, y) or over the three grid axes."""

    coordinates: list[Array]
    sizes: list[int]
    names: list[str]
    # Where to draw the points: cell i spans i to i + 1.
    drawn: list[Array]
    caption: str
    # The columns' values for other coordinates. None if the coordinates are not the user's own.
    to_columns: Callable[[list[Array]], list[Array]] | None
    views: list[View | None] = field(default_factory=list)
    groups: Array | None = None
    group_name: str = "sample"
    # Given a sample's number and a size, its picture.
    backdrop: Callable[[int, int], Array | None] = lambda sample, side: None
    backdrop_caption: str = ""
    extras: dict[str, Array] = field(default_factory=dict)
    # What the rows of a flat index were multiplied by.
    stride: int | None = None


def find_space(evidence: Evidence) -> Space | None:
    target, columns = evidence.target, evidence.columns
    if target is None or not target.layout.size or unexpanded(columns[0].values).size > _MAX_POINTS:
        return None
    if evidence.role == "grid":
        return _grid(evidence, target)
    if evidence.role not in ("index", "table"):
        return None
    return _by_axes(evidence, target) or _flat(evidence, target)


def enumerates(column: Column) -> bool:
    """Whether the index only counts through its axis, as `arange(len(x))` does."""
    values = unexpanded(column.values)
    is_line = values.size == max(values.shape, default=1) == column.high + 1
    return is_line and np.array_equal(values.ravel(), np.arange(values.size))


def is_batch_axis(column: Column) -> bool:
    if column.dim != 0 or says(column.name, hints.COORDINATE):
        return False
    values = unexpanded(column.values).ravel()
    is_grouped = len(values) >= 2 * (column.high + 1) and bool((np.diff(values) >= 0).all())
    return says(column.name, hints.BATCH) or enumerates(column) or is_grouped


def _was_cast(view: View | None) -> bool:
    for _ in range(6):
        step = view.step if view else None
        sources = [s for s in step.inputs if s.shape and s.dtype != "bool"] if step else []
        if step is None or not sources or not (step.pointwise or step.op in ("index", "stack")):
            return False
        view = sources[0]
        if view.is_float:
            return True
    return False


def _is_coordinate(column: Column) -> bool:
    return says(column.name, hints.COORDINATE) or _was_cast(column.view)


def _by_axes(evidence: Evidence, target: View) -> Space | None:
    columns = evidence.columns
    spatial = [
        column
        for column in columns
        if not says(column.name, hints.CATEGORY) or says(column.name, hints.COORDINATE)
        if column.high >= 4 or (column.dim and column.high >= 1 and _is_coordinate(column))
    ]
    if len(spatial) > 1 and is_batch_axis(spatial[0]) and not _was_cast(spatial[0].view):
        is_row_of_map = len(spatial) == 2 and says(target.name, hints.PICTURE)
        spatial = spatial if is_row_of_map else spatial[1:]
    if len(spatial) >= 3 and _is_volume(spatial[-3:], target):
        spatial = spatial[-3:]
    elif len(spatial) >= 2 and _is_picture(*spatial[-2:], target):
        spatial = [spatial[-1], spatial[-2]]
    else:
        return None
    dims = [column.dim or 0 for column in spatial]
    if max(dims) - min(dims) != len(dims) - 1:
        return None
    outer = next((c for c in columns if (c.dim or 0) < min(dims)), None)
    floats = [floats_behind(column.view) if column.view else None for column in spatial]
    names = [column.name or f"dim {column.dim}" for column in spatial]

    def to_columns(moved: list[Array]) -> list[Array]:
        return [moved[dims.index(c.dim)] if c.dim in dims else c.values for c in columns]

    is_flat = len(dims) == 2
    backdrop, about = _backdrop(target, target.layout, min(dims), outer.dim if outer else None)
    return Space(
        coordinates=[column.values for column in spatial],
        sizes=[target.shape[dim] for dim in dims],
        names=names,
        drawn=[_drawn(c.values, f) for c, f in zip(spatial, floats, strict=True)],
        caption=f"{'Frame' if is_flat else 'Box'}: dims {min(dims)} to {max(dims)} of {_title(target)}.",
        to_columns=to_columns,
        views=[column.view for column in spatial],
        groups=outer.values if outer else None,
        group_name=_group_name(outer),
        backdrop=backdrop if is_flat else lambda sample, side: None,
        backdrop_caption=about,
        extras={
            f"{n} before the cast": f for n, f in zip(names, floats, strict=True) if f is not None
        },
    )


def _group_name(outer: Column | None) -> str:
    return "sample" if outer is None or is_batch_axis(outer) else outer.name or f"dim {outer.dim}"


def _title(view: View) -> str:
    return f"{quoted(view.name, 'the indexed tensor')}, {tensor_type(view.dtype, view.shape)}"


def _drawn(whole: Array, floats: Array | None) -> Array:
    return unexpanded(whole) + 0.5 if floats is None else floats


def _is_volume(columns: list[Column], target: View) -> bool:
    first, second = columns[:2]
    is_one_table = first.view and second.view and first.view.storage == second.view.storage
    if says(target.name, hints.VOLUME) or _is_coordinate(first):
        return True
    if says(target.name, hints.PICTURE - {"grid"} | hints.NOT_SPATIAL):
        return False
    return bool(is_one_table) or not _is_coordinate(second)


def _is_picture(rows: Column, columns: Column, target: View) -> bool:
    if all(map(_is_coordinate, (rows, columns))):
        return not says(target.name, hints.NOT_SPATIAL) or _was_cast(rows.view)
    if says(target.name, hints.NOT_SPATIAL):
        return False
    trailing = target.shape[(columns.dim or 0) + 1 :]
    has_channels_last = len(trailing) == 1 and (trailing[0] <= 4 or len(target.shape) == 4)
    is_map = _is_map_shaped(int(rows.high) + 1, int(columns.high) + 1)
    return says(target.name, hints.PICTURE) or (is_map and (not trailing or has_channels_last))


def _is_map_shaped(height: int, width: int) -> bool:
    return min(height, width) >= 7 and max(height, width) <= 8 * min(height, width)


def _flat(evidence: Evidence, target: View) -> Space | None:
    column = evidence.columns[-1]
    layout, dim = target.layout, column.dim
    if dim is None:
        layout, dim = Layout((layout.size,), (1,), layout.offset), 0
    parts = flat_index.split(column.view) if column.view else None
    sizes = _flattened_sizes(target, column.dim, parts)
    if sizes is None:
        return None
    *outer, height, width = sizes
    index, extras = column.values, {}
    groups, group_dim = _flat_groups(evidence, dim)
    rows, columns = (p.view.array() for p in (parts.row, parts.column)) if parts else (None, None)
    about = f"Frame: the {width} x {height} map that {_title(target)} was flattened from."
    if parts and rows is not None and columns is not None:
        row, across = parts.row.align(rows), parts.column.align(columns)
        rest = index - (row * parts.width + across)
        if outer and not parts.has_offset:
            rest, row = row // height * height * width, row % height
        floats = [floats_behind(part.view) for part in (parts.column, parts.row)]
        floats = [
            None if held is None or (outer and not parts.has_offset) else part.align(held)
            for part, held in zip((parts.column, parts.row), floats, strict=True)
        ]
        named = zip(("column", "row"), floats, strict=True)
        extras = {f"{name} before the cast": held for name, held in named if held is not None}
        about += " Rows and columns are those that the index was computed from."
        views: list[View | None] = [parts.column.view, parts.row.view]
        samples = rest // (height * width)

        def to_columns(moved: list[Array]) -> list[Array]:
            return [*(c.values for c in evidence.columns[:-1]), rest + moved[1] * width + moved[0]]

        rebuild: Callable[[list[Array]], list[Array]] | None = to_columns
    else:
        row, across = np.divmod(unexpanded(index), width)
        samples = np.clip(row // height, 0, int(np.prod(outer)) - 1)
        row, floats, rebuild, views = row - samples * height, [None, None], None, []
        about += f" Only the flat number is known: it is drawn as divmod(index, {width})."
    if outer:
        groups, group_dim = samples, dim
    is_readable = column.dim is not None or target.layout == _contiguous(target.layout)
    unfolded = split_dim(layout, dim, [int(np.prod(outer)), height, width])
    backdrop, backdrop_caption = _backdrop(target, unfolded, dim + 1, group_dim)
    return Space(
        coordinates=[across, row],
        sizes=[width, height],
        names=["column", "row"],
        drawn=[_drawn(across, floats[0]), _drawn(row, floats[1])],
        caption=about,
        to_columns=rebuild,
        views=views,
        groups=groups,
        backdrop=backdrop if is_readable else lambda sample, side: None,
        backdrop_caption=backdrop_caption,
        extras={"column": across, "row": row, **extras},
        stride=parts.width if parts and rebuild else None,
    )


def _contiguous(layout: Layout) -> Layout:
    return split_dim(Layout((layout.size,), (1,), layout.offset), 0, list(layout.shape))


def _flattened_sizes(
    target: View, dim: int | None, parts: flat_index.FlatIndex | None
) -> list[int] | None:
    """The sizes that the indexed axis was flattened from, if its last two are a map."""
    made = original(target)
    if dim is None:
        sizes, after = [size for size in target.shape if size > 1], []
    else:
        dims = merged_dims(target, dim)
        sizes = [made.shape[inner] for inner in dims] if made else []
        after = [size for size in made.shape[dims[-1] + 1 :] if size > 1] if made and dims else []
    is_table = says(target.name, hints.NOT_SPATIAL)
    if len(sizes) >= 2:
        is_confirmed = parts and parts.width == sizes[-1] and _was_cast(parts.column.view)
        is_channels = len(after) == 1 and made and (after[0] <= 4 or len(made.shape) == 4)
        is_four_d = made and len(made.shape) == 4
        is_plausible = (not after or is_channels) and (not is_table or is_four_d)
        return sizes if is_confirmed or (is_plausible and _is_map_shaped(*sizes[-2:])) else None
    if parts is None or parts.has_offset:
        return None
    height, remainder = divmod(
        target.layout.size if dim is None else target.shape[dim], parts.width
    )
    is_plausible = not is_table and height != parts.width and _is_map_shaped(height, parts.width)
    is_map = min(height, parts.width) >= 4 and (_was_cast(parts.column.view) or is_plausible)
    return [height, parts.width] if is_map and not remainder else None


def _flat_groups(evidence: Evidence, dim: int) -> tuple[Array | None, int | None]:
    first = evidence.columns[0]
    if len(evidence.columns) > 1:
        return first.values, first.dim
    if dim and evidence.op.startswith(("gather", "scatter", "take_along")):
        return leading_numbers(first.values), 0
    return None, None


def leading_numbers(values: Array) -> Array:
    """Each point's position along the first axis."""
    return np.arange(len(values)).reshape(-1, *[1] * (values.ndim - 1))


def _grid(evidence: Evidence, target: View) -> Space:
    columns = evidence.columns[::-1]
    sizes = [target.shape[column.dim or 0] for column in columns]
    drawn = [
        (column.values.astype(np.float64) + 1) / 2 * size
        for column, size in zip(columns, sizes, strict=True)
    ]
    names = list("xyz"[: len(sizes)])
    backdrop, about = _backdrop(target, target.layout, 2, 0)
    return Space(
        coordinates=[column.values for column in columns],
        sizes=sizes,
        names=[f"{name} in pixels" for name in names],
        drawn=drawn,
        caption=f"Frame: {_title(target)}, whose edges are -1 and 1 in the grid.",
        to_columns=lambda moved: moved[::-1],
        groups=leading_numbers(drawn[0]),
        backdrop=backdrop if len(sizes) == 2 else lambda sample, side: None,
        backdrop_caption=about,
    )


def _backdrop(
    target: View, layout: Layout, row_dim: int, group_dim: int | None
) -> tuple[Callable[[int, int], Array | None], str]:
    """A reader for the target's content, which copies only the pixels that will be shown."""
    shape, strides, offset = layout
    taken = (row_dim, row_dim + 1, group_dim)
    others = [dim for dim, size in enumerate(shape) if size > 1 and dim not in taken]
    is_batch_only = others == [0] and len(target.shape) == 4
    channels = None if is_batch_only or not others else others[-1]
    count = 1 if channels is None else min(shape[channels], _MAX_MEAN_CHANNELS)

    def read(sample: int, side: int) -> Array | None:
        if group_dim is not None and not -shape[group_dim] <= sample < shape[group_dim]:
            return None
        start = 0 if group_dim is None else sample % shape[group_dim] * strides[group_dim]
        height, width = shape[row_dim : row_dim + 2]
        step = pictures.step_for(height, width, side)
        pixels = target.read(
            Layout(
                (-(-height // step), -(-width // step), count),
                (strides[row_dim] * step, strides[row_dim + 1] * step, strides[channels or 0]),
                offset + start,
            )
        )
        return pixels if pixels is None or count == 3 else pixels.mean(-1)

    what = "the content" if count in (1, 3) else f"the mean of {count} channels"
    first = ", first entry" if set(others) - {channels} else ""
    return read, f"Backdrop: {what} of {quoted(target.name, 'that tensor')}{first}."
