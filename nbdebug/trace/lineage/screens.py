"""Looking at op outputs for NaN and infinity, as cheaply as each device allows."""

import cmath
import ctypes
import math
import sys
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, float32

from nbdebug.trace.lineage.nodes import Node
from nbdebug.trace.tensors import unexpanded

_HALVES = (torch.float16, torch.bfloat16)
SCREENED = {torch.float32, torch.float64, *_HALVES, torch.complex64, torch.complex128}
_FEW_BYTES = 8192
_Bytes = ctypes.c_char * _FEW_BYTES
_TOP_BYTE = 3 if sys.byteorder == "little" else 0


def stays_finite(node: Node) -> bool:
    """Whether the op gives finite values for finite tensors."""
    if node.op.keeps_finite:
        return not has_non_finite_scalar(node)
    if node.op.is_arithmetic and len(node.arguments) == 2:
        operand = node.arguments[1]
        return type(operand) is not tuple and operand is not None and -1 <= operand <= 1
    return False


def has_non_finite_scalar(node: Node) -> bool:
    for value in node.arguments:  # noqa: SIM110 (runs for most ops, and a generator costs more)
        if type(value) is float and not math.isfinite(value):
            return True
    return False


def is_surely_finite(tensor: Tensor) -> bool:
    """False is not conclusive: a sum can overflow. Unlike `aminmax`, a sum copies no layout."""
    size = tensor.nbytes
    if not tensor.is_cpu:
        if size > _FEW_BYTES or not tensor.is_contiguous():
            wide = torch.float32 if tensor.dtype in _HALVES else None
            return cmath.isfinite(tensor.sum(dtype=wide).item())
        # This takes the same one wait, and no launch.
        tensor = tensor.cpu()
    if size <= _FEW_BYTES and tensor.dtype is float32 and tensor.is_contiguous():
        # NaN and infinity set every exponent bit. Reading those is cheaper than any torch call.
        exponents: Any = _Bytes.from_address(tensor.data_ptr())[_TOP_BYTE:size:4]
        return 0x7F not in exponents and 0xFF not in exponents
    return cmath.isfinite(tensor.sum().item())


def are_surely_finite(tensors: Sequence[Tensor]) -> bool:
    """For the many outputs of a foreach op, in a few launches."""
    return math.isfinite(torch.nn.utils.get_total_norm(tensors).item())


def kinds_in(tensor: Tensor) -> list[str]:
    """Which of "NaN", "inf" and "-inf" it holds."""
    values = unexpanded(tensor)
    if values.is_complex():
        return [kind for kind in ("NaN", "inf") if flags(values, kind).any()]
    ends = torch.stack([values.amax(), values.amin()]).tolist()
    if math.isnan(ends[0]):
        return ["NaN", *(kind for kind in ("inf", "-inf") if flags(values, kind).any())]
    return list(dict.fromkeys(str(end) for end in ends if math.isinf(end)))


def flags(tensor: Tensor, kind: str) -> Tensor:
    if kind == "NaN":
        return tensor.isnan()
    return tensor.isinf() if tensor.is_complex() else tensor == float(kind)


def count_by_row(tensor: Tensor) -> list[int]:
    """How many values of each row are not finite."""
    return (~tensor.isfinite()).reshape(len(tensor), -1).sum(1).tolist()
