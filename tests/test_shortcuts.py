"""The tracer's short ways give what its long ones do."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from helpers import shown
from torch import nn
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.data import DataLoader

import nbdebug
from nbdebug.model import traits
from nbdebug.trace.guard.wrappers import overloads
from nbdebug.trace.lineage.graph import Lineage
from nbdebug.trace.lineage.nodes import Node
from nbdebug.trace.lineage.ops import describe, launch

aten = torch.ops.aten
OPERANDS = [torch.tensor([0.5, 2.0]), torch.tensor(3), 2, 0.1, True, 1j, 2**63]
# By the type in the schema. The first tensor is always one of shape [1, 2].
SAMPLES = {"number": [2, 0.5], "int": [0, -1, 5], "List[int]": [[1, 0], [-1], [3, 2], []]}
WITH_METHODS = [
    op
    for entry in traits.HAS_METHOD.patterns
    for op in (*overloads(entry), *overloads(entry.replace(".", "_.")))
]


class Noting(TorchDispatchMode):
    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        self.calls = [*getattr(self, "calls", []), repr((func, args, kwargs))]
        return func(*args, **kwargs)


def outcome(op, args, kwargs, is_plain):
    first = torch.tensor([[0.25, 3.0]])
    with Noting() as noted:
        try:
            result = launch(op, (first, *args), kwargs, is_plain)
        except (RuntimeError, IndexError) as error:
            return type(error), str(error)
    return noted.calls, repr(result), result.stride(), repr(first)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("overload", WITH_METHODS, ids=str)
def test_a_method_reaches_its_overload_with_the_same_arguments(overload):
    op, rng, ran = describe(overload), np.random.default_rng(0), 0
    assert op.method is not None
    choices = SAMPLES | {"Tensor": OPERANDS, "bool": [False]}
    for _ in range(40):
        args, kwargs = [], {}
        for argument in overload._schema.arguments[1:]:
            values = choices[str(argument.type)]
            value = values[rng.integers(len(values))]
            if not argument.kwarg_only:
                args.append(value)
            elif rng.random() < 0.5:
                kwargs[argument.name] = value
        if 2**63 in [v for v in args if type(v) is int] and op.tensor_slots:
            continue  # No TorchScript constant is this large.
        expected = outcome(op, args, kwargs, is_plain=False)
        assert outcome(op, args, kwargs, is_plain=True) == expected
        ran += len(expected) > 2
    assert ran


def test_a_number_may_come_first():
    with nbdebug.check():
        assert torch.sub(3, torch.ones(1)).tolist() == [2]


def test_a_subclass_and_a_function_mode_see_no_method_that_the_user_did_not_call():
    seen = []

    class Listening(torch.Tensor):
        @classmethod
        def __torch_function__(cls, func, types, args=(), kwargs=None):
            seen.append(func)
            return super().__torch_function__(func, types, args, kwargs)

    class Mode(TorchFunctionMode):
        def __torch_function__(self, func, types, args=(), kwargs=None):
            seen.append(func)
            return func(*args, **(kwargs or {}))

    plain, op = torch.ones(2), describe(aten.mul.Tensor)
    launch(op, (plain, plain.as_subclass(Listening)), {}, is_plain=True)
    with Mode():
        launch(op, (plain, plain), {}, is_plain=True)
    assert seen == [aten.mul.Tensor] * 2


def mixed_work():
    torch.manual_seed(0)
    model = nn.Sequential(nn.Conv1d(2, 3, 1), nn.BatchNorm1d(3), nn.ReLU(), nn.LayerNorm(4))
    optimiser = torch.optim.AdamW(model.parameters())
    for batch in DataLoader(torch.randn(4, 2, 4), 2):
        F.cross_entropy(model(batch * 2 + 1), torch.ones(2, 4).long()).backward()
        optimiser.step()
    x, borrowed = torch.randn(4), torch.from_numpy(np.ones(4))
    bad = (x - 9).log().exp() + (x * 1e38) * 1e38
    ids = (x.sigmoid() * 3).long().abs() * 1
    unset = torch.empty(4)
    unset.numpy()[:] = np.inf
    others = [x[ids], x > 0, x[:0] + 1, x * 1j, unset.abs(), bad.abs(), borrowed + x, x.half() * 2]
    with torch.inference_mode():
        others += [x.conj_physical(), +x, x.clamp(max=-torch.inf)]
    return bad.nan_to_num() + 1, others


def history(monkeypatch):
    nodes, remember = [], Lineage._remember

    def plain(value):
        if isinstance(value, Node):
            return nodes.index(value) if value in nodes else "arrival"
        return list(map(plain, value)) if isinstance(value, list | tuple) else repr(value)

    def described(node):
        fields = {name: getattr(node, name) for name in Node.__slots__}
        fields |= {"op": node.op.label, "mark": node.mark[:2], "taint": [*(node.taint or ())]}
        fields |= {name: bool(fields[name]) for name in ("memory", "readable", "delivery")}
        fields["allocation"] = bool(node.allocation)
        return {name: plain(value) for name, value in fields.items()}

    def note(lineage, node):
        nodes.append(node)
        descriptions.append(described(node))
        remember(lineage, node)

    descriptions = []
    with monkeypatch.context() as patch, nbdebug.check():
        patch.setattr(Lineage, "_remember", note)
        mixed_work()
    return descriptions


def test_a_routine_op_gets_the_node_that_any_other_would(monkeypatch):
    answers, record = [], Lineage._record_routine
    monkeypatch.setattr(
        Lineage, "_record_routine", lambda *args: answers.append(record(*args)) or answers[-1]
    )
    short = history(monkeypatch)
    assert answers.count(True) > 20 and answers.count(False) > 3
    monkeypatch.setattr(Lineage, "_record_routine", lambda *_: False)
    assert short == history(monkeypatch)


@pytest.mark.parametrize("is_inside", [False, True], ids=["around", "inside"])
def test_modules_are_named_from_the_outermost_wherever_the_check_begins(is_inside):
    def checked(work, *args):
        with nbdebug.check():
            work(*args)

    class Block(nn.Module):
        def forward(self, x):
            return checked(self.body, x) if is_inside else self.body(x)

        def body(self, x):
            return x[x.relu().long()]

    model, x = nn.Sequential(Block()), torch.tensor([5.0])
    with pytest.raises(nbdebug.CheckError):
        model(x) if is_inside else checked(model, x)
    assert {op.module for op in shown().trace} == {"Sequential.0 (Block)"}
