"""Where a rule draws its line, so does CUDA's kernel: it takes one value, and refuses the next."""

from functools import partial
from itertools import product

import torch
import torch.nn.functional as F
from helpers import findings
from op_table import FROM_ZERO, WRAPPING

import nbdebug
from gpu.ops import SIZE, assert_stopped, attempt
from gpu.scenarios import cuda


def _ones(*shape):
    return torch.ones(shape, device="cuda")


def _lowest(call, value):
    return call(cuda(0, 1, value, 2, SIZE - 1, 1), SIZE)


def _deterministic(call, value):
    torch.use_deterministic_algorithms(True)
    return _lowest(call, value)


def _matrices(*shape, by_rows):
    values = _ones(*shape).bfloat16()
    return values if by_rows else values.mT.contiguous().mT


def _grouped(left_rank, right_rank, is_left_by_rows, is_right_by_rows, ends):
    left = _matrices(*(2, 32, 32)[-left_rank:], by_rows=is_left_by_rows)
    right = _matrices(*(2, 32, 32)[-right_rank:], by_rows=is_right_by_rows)
    return torch._grouped_mm(left, right, cuda(*ends).int())


# The call, then a value that it takes and one that it refuses.
EDGES = {
    **{name: (partial(_lowest, call), -SIZE, -SIZE - 1) for name, call in WRAPPING.items()},
    **{name: (partial(_lowest, call), 0, -1) for name, call in FROM_ZERO.items()},
    **{
        f"deterministic_{name}": (partial(_deterministic, FROM_ZERO[name]), -SIZE, -SIZE - 1)
        for name in ("index_add", "index_copy")
    },
    **{
        f"deterministic_{name}": (partial(_deterministic, FROM_ZERO[name]), 0, -1)
        for name in ("scatter_", "scatter_add", "scatter_reduce", "gather", "index_select")
    },
    "bag_end": (lambda n: F.embedding_bag(cuda(0, 1), _ones(2, 2), cuda(0, n)), 2, 3),
    "bag_step": (lambda n: F.embedding_bag(cuda(0, 1), _ones(2, 2), cuda(0, 2, n)), 2, 1),
    "half_sum": (lambda n: cuda(65504.0, n).half().multinomial(2, True), 15, 16),
    "no_weight": (lambda n: cuda(0.0, n).multinomial(1), 1e-30, 0),
    "bce": (lambda n: F.binary_cross_entropy(cuda(0.0, n), _ones(2)), 1, 1 + 1e-6),
    "pivots": (lambda n: torch.lu_unpack(_ones(2, 2), cuda(1, n).int()), 2, 3),
    "byte_labels": (lambda n: F.nll_loss(_ones(1, 200), cuda(n).byte()), 199, 200),
    "sparse_rows": (lambda n: _ones(3, 3).to_sparse().index_select(0, cuda(n)), -3, -4),
}
# Ranks and layouts whose groups need no alignment, so that only their end can be wrong.
_CUT_ANYWHERE = {(2, 3, True, True), (2, 3, True, False), (2, 2, False, True)}
for ranks, *layouts in product(((2, 2), (2, 3), (3, 2)), (True, False), (True, False)):
    form = (*ranks, *layouts)
    sound, bad = ((9, 32), (9, 40)) if form in _CUT_ANYWHERE else ((8, 31), (9, 32))
    name = "hopper_grouped_{}d_{}d_by_rows_{}_{}".format(*form)
    EDGES[name] = partial(_grouped, *form), sound, bad


def is_cudas_own(name):
    call, sound, bad = EDGES[name]
    assert attempt(nbdebug.check()(partial(call, sound))) == (None, True), "sound value refused"
    assert findings() == []
    assert_stopped(partial(call, bad))
    assert attempt(partial(call, bad))[0], "CUDA takes the value that was stopped"
