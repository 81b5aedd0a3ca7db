"""One op in one process: python cuda_case.py NAME DEVICE. It is checked first, then unchecked."""

import json
import sys

import torch
from op_table import FLOATS, FROM_ZERO, OTHER_INTEGERS, WRAPPING

import nbdebug

SIZE = 4
# CUDA refuses these on the host, or does not notice at all, so they do not kill it.
SURVIVED = {"bincount", "repeat", "sorter", "segments", "normal", "quantile", "one_hot_open", "coo"}
NAMES = [*WRAPPING, *FROM_ZERO, *OTHER_INTEGERS, *FLOATS]


def bad_call(name, device):
    if name in FLOATS:
        return FLOATS[name](torch.tensor([0.5, 0.5, -1, 0.5, 0.5, 0.5], device=device))
    call, value = OTHER_INTEGERS.get(name) or ((WRAPPING | FROM_ZERO)[name], 100)
    values = [2] * 6 if value is None else [0, 1, value, 2, 3, 1]
    return call(torch.tensor(values, device=device), SIZE)


def attempt(call, witness):
    try:
        call()
        witness.cpu()
        error = None
    except (RuntimeError, IndexError) as raised:
        error = type(raised).__name__
    try:
        return {"error": error, "alive": (witness + 1).tolist() == [2]}
    except RuntimeError:
        return {"error": error, "alive": False}


if __name__ == "__main__":
    name, device = sys.argv[1:]
    witness = torch.ones(1, device=device)
    outcomes = {
        "fast": attempt(nbdebug.check(fast=True)(lambda: bad_call(name, device)), witness),
        "full": attempt(nbdebug.check()(lambda: bad_call(name, device)), witness),
        "unchecked": attempt(lambda: bad_call(name, device), witness),
        "afterwards": attempt(nbdebug.check(fast=True)(lambda: None), witness),
    }
    print(json.dumps(outcomes))
