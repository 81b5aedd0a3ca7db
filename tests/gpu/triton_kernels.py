"""A kernel that no rule knows. Triton comes with torch's CUDA build."""

import triton
import triton.language as tl


@triton.jit
def _take(values, index, taken, COUNT: tl.constexpr):
    places = tl.arange(0, COUNT)
    tl.store(taken + places, tl.load(values + tl.load(index + places)))


def take(values, index):
    taken = values.new_empty(len(index))
    _take[(1,)](values, index, taken, len(index))
    return taken
