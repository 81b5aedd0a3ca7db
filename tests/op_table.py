"""One call of each checked op. Each takes `v`, a vector of 6 values, and a size `n`.

The CPU property tests and the real-GPU suite both run these.
"""

import torch
import torch.nn.functional as F


def ones(v, *shape):
    return torch.ones(shape, device=v.device)


def long(v, *values):
    return torch.tensor(values, device=v.device)


def assign(x, key, value):
    x[key] = value
    return x


def unpool3d(v, n):
    return F.max_unpool3d(ones(v, 1, 1, 1, 6), v.view(1, 1, 1, 6), 1, output_size=(1, 1, 6))


def coo_then_validated(v, n):
    sparse = torch.sparse_coo_tensor(v[None], ones(v, 6), (n,), check_invariants=False)
    torch._validate_sparse_coo_tensor_args(v[None], ones(v, 6), (n,))
    return sparse


# Valid from -n to n - 1.
WRAPPING = {
    "index": lambda v, n: ones(v, n, 2)[v],
    "index_int32": lambda v, n: ones(v, n, 2)[v.int()],
    "index_list": lambda v, n: ones(v, n)[v.tolist()],
    "index_numpy": lambda v, n: ones(v, n)[v.cpu().numpy()],
    "index_after_slice": lambda v, n: ones(v, 2, 3, n)[1, :, v],
    "index_broadcast": lambda v, n: ones(v, n, n)[v[:2, None], v[2:]],
    "index_beside_mask": lambda v, n: ones(v, 2, n)[long(v, True, False), v],
    "unsafe_index": lambda v, n: torch.ops.aten._unsafe_index(ones(v, n), [v]),
    "assign": lambda v, n: assign(ones(v, n), v, 2),
    "index_put": lambda v, n: ones(v, n).index_put((v,), ones(v, 6), accumulate=True),
    "unsafe_put": lambda v, n: torch.ops.aten._unsafe_index_put(ones(v, n), [v], ones(v, 6)),
    "index_fill": lambda v, n: ones(v, 2, n).index_fill(-1, v, 3),
    "index_fill_": lambda v, n: ones(v, n).index_fill_(0, v, ones(v)),
    "take": lambda v, n: ones(v, 1, n).take(v),
    "put": lambda v, n: ones(v, n).put(v, ones(v, 6)),
    "put_": lambda v, n: ones(v, n).put_(v, ones(v, 6), accumulate=True),
}
# Valid from 0 to n - 1.
FROM_ZERO = {
    "index_select": lambda v, n: ones(v, 2, n).index_select(1, v),
    "index_copy": lambda v, n: ones(v, n, 2).index_copy(0, v, ones(v, 6, 2)),
    "index_add": lambda v, n: ones(v, n, 2).index_add(0, v, ones(v, 6, 2)),
    "index_add_": lambda v, n: ones(v, n).index_add_(0, v, ones(v, 6)),
    "index_reduce": lambda v, n: ones(v, n).index_reduce(0, v, ones(v, 6), "prod"),
    "gather": lambda v, n: ones(v, 2, n).gather(1, v.view(2, 3)),
    "gather_expanded": lambda v, n: ones(v, n, 4).gather(0, v[:, None].expand(6, 4)),
    "gather_out": lambda v, n: torch.gather(ones(v, n), 0, v, out=ones(v, 6)),
    "scatter": lambda v, n: ones(v, n).scatter(0, v, 2.0),
    "scatter_": lambda v, n: ones(v, n).scatter_(0, v, ones(v, 6)),
    "scatter_add": lambda v, n: ones(v, n).scatter_add(0, v, ones(v, 6)),
    "scatter_reduce": lambda v, n: ones(v, n).scatter_reduce(0, v, ones(v, 6), "amax"),
    "take_along_flat": lambda v, n: ones(v, n).take_along_dim(v),
    "embedding": lambda v, n: F.embedding(v.view(2, 3), ones(v, n, 2), padding_idx=0),
    "embedding_renorm": lambda v, n: F.embedding(v, ones(v, n, 2), max_norm=1),
    "embedding_bag": lambda v, n: F.embedding_bag(v, ones(v, n, 2), long(v, 0, 3)),
    "embedding_bag_grad": lambda v, n: F.embedding_bag(v[None], ones(v, n, 2).requires_grad_()),
    "cross_entropy": lambda v, n: F.cross_entropy(ones(v, 6, n), v),
    "cross_entropy_smoothed": lambda v, n: F.cross_entropy(ones(v, 6, n), v, label_smoothing=0.1),
    "cross_entropy_1d": lambda v, n: F.cross_entropy(ones(v, 2, n, 3), v.view(2, 3)),
    "nll_2d": lambda v, n: F.nll_loss(ones(v, 1, n, 2, 3), v.view(1, 2, 3), reduction="none"),
    "multi_margin": lambda v, n: F.multi_margin_loss(ones(v, 6, n), v),
    "one_hot": lambda v, n: F.one_hot(v, n),
}
# Other bounds on integers: the call, and values on the wrong side of them.
OTHER_INTEGERS = {
    "ignore_index": (lambda v, n: F.cross_entropy(ones(v, 6, n), v, ignore_index=n + 1), -1),
    "one_hot_open": (lambda v, n: F.one_hot(v), -1),
    "bincount": (lambda v, n: v.bincount(), -1),
    "repeat": (lambda v, n: ones(v, 6).repeat_interleave(v), -1),
    "repeat_sized": (lambda v, n: torch.repeat_interleave(v.abs() % 2, output_size=3), None),
    "masked_scatter": (lambda v, n: ones(v, 6).masked_scatter(v > 0, ones(v, 4)), None),
    "unpool2d": (lambda v, n: F.max_unpool2d(ones(v, 1, 2, 3), v.view(1, 2, 3), 1), 6),
    "unpool3d": (unpool3d, 6),
    "sorter": (lambda v, n: torch.searchsorted(ones(v, 6), ones(v, 1), sorter=v), 6),
    "segments": (lambda v, n: torch.segment_reduce(ones(v, 3), "sum", lengths=v % 2), None),
    "assert": (lambda v, n: torch._assert_async(v[0] % 2), None),
    "coo": (coo_then_validated, -1),
    "csr": (
        lambda v, n: torch.sparse_csr_tensor(
            long(v, 0, 2, 3), v[:3].clone(), ones(v, 3), (2, n), check_invariants=True
        ),
        None,
    ),
}
INTEGERS = WRAPPING | FROM_ZERO | {name: call for name, (call, _) in OTHER_INTEGERS.items()}
# Floats, for which 0 to 1 is always valid.
FLOATS = {
    "bce_input": lambda v: F.binary_cross_entropy(v, ones(v, 6).to(v.dtype)),
    "bce_target": lambda v: F.binary_cross_entropy(ones(v, 6).to(v.dtype) / 2, v),
    "multinomial": lambda v: torch.multinomial(v.view(3, 2), 1),
    "bernoulli": lambda v: torch.bernoulli(v),
    "bernoulli_": lambda v: ones(v, 6).bernoulli_(v),
    "poisson": lambda v: torch.poisson(v.clamp(max=9)),
    "normal": lambda v: torch.normal(0.0, v),
    "quantile": lambda v: ones(v, 5).to(v.dtype).quantile(v),
}
