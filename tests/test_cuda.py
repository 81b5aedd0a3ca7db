"""On a real GPU: the same code kills CUDA unchecked, and leaves it alive checked.

pytest -m cuda tests/test_cuda.py needs only pytest and nbdebug's own dependencies.
"""

import json
import textwrap
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cuda_case
import pytest
import torch
from helpers import python

import nbdebug

STOPPED_ALIVE = {"error": "CheckError", "alive": True}


def on_gpu(test):
    needs_one = pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")
    return pytest.mark.cuda(needs_one(test))


@pytest.fixture(scope="module")
def processes():
    with ThreadPoolExecutor(8) as pool:
        return {
            name: pool.submit(python, cuda_case.__file__, name, "cuda") for name in cuda_case.NAMES
        }


@on_gpu
@pytest.mark.parametrize("name", cuda_case.NAMES)
def test_op(name, processes):
    result = processes[name].result()
    assert result.stdout, result.stderr
    outcomes = json.loads(result.stdout.splitlines()[-1])
    assert outcomes["fast"] == outcomes["full"] == STOPPED_ALIVE
    if name not in cuda_case.SURVIVED:
        assert not outcomes["unchecked"]["alive"]
        assert outcomes["afterwards"]["error"] == "CheckError"


SCENARIOS = {
    "fault_with_no_rule": """
        import nbdebug.rules
        del nbdebug.rules.RULES["gather"]
        found = finding("x = torch.ones(3).cuda()\\nx.gather(0, torch.tensor([9]).cuda())\\nx + 1")
        assert (found["op"], found["location"]["line"]) == ("aten.gather", 2)
        assert "Restart needed" in found["status"]
    """,
    "graph_capture": """
        table, index = torch.arange(4.0).cuda(), torch.tensor([3, 0]).cuda()
        graph = torch.cuda.CUDAGraph()
        with nbdebug.check():
            with torch.cuda.graph(graph):
                picked = table[index] * 2
            graph.replay()
        assert findings() == [] and picked.tolist() == [6, 0]
    """,
    "nan_that_becomes_zero": """
        found = finding("x = torch.zeros(2).cuda()\\ni = (x / x).int()\\nx[i]")
        assert (found["causes"][0]["kind"], found["origin"]["line"]) == ("non_finite", 2)
    """,
    "backward_thread": """
        class Picks(torch.autograd.Function):
            forward = staticmethod(lambda ctx, x: x.clone())
            backward = staticmethod(lambda ctx, grad: grad[[0, 9]])
        x = torch.ones(2, device="cuda", requires_grad=True)
        assert finding("Picks.apply(x).sum().backward()", Picks=Picks, x=x)["bad"] == 1
        assert x.tolist() == [1, 1]
    """,
    "grid_in_pixels": """
        source = "F.grid_sample(torch.rand(1, 1, 50, 50).cuda(), grid, align_corners=True)"
        assert finding(source, grid=torch.rand(1, 9, 9, 2).cuda() * 49)["severity"] == "warning"
    """,
    "workloads": """
        sys.path.insert(0, "../benchmarks")
        from workloads import WORKLOADS
        for build in WORKLOADS.values():
            expected, step = build("cuda")(), build("cuda")
            with nbdebug.check(strict=True):
                result = step()
            assert findings() == []
            torch.testing.assert_close(result, expected, rtol=1e-4, atol=1e-3)
    """,
    "cuda_stays_uninitialised": """
        assert check("torch.ones(2)[[0]]") == [] and not torch.cuda.is_initialized()
    """,
}


@on_gpu
@pytest.mark.parametrize("name", SCENARIOS)
def test_scenario(name):
    source = "import sys, torch, nbdebug\nfrom helpers import *\n" + textwrap.dedent(
        SCENARIOS[name]
    )
    result = python("-c", source, cwd=Path(__file__).parent)
    assert result.returncode == 0, result.stderr


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_the_gpu_cases_are_all_bad_on_the_cpu_too():
    for name in cuda_case.NAMES:
        with pytest.raises(nbdebug.CheckError), nbdebug.check(fast=True):
            cuda_case.bad_call(name, "cpu")
