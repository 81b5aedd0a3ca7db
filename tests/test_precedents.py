"""Calls that repeat sound ones skip their rule. No verdict and no count may show it."""

import contextlib
import weakref

import numpy as np
import pytest
import torch
from helpers import findings
from op_table import INTEGERS, WRAPPING

import nbdebug
from nbdebug.trace.guard.precedents import Precedents

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.fixture
def settled(monkeypatch):
    """Whether each call in turn was settled by a precedent."""
    answers, settle = [], Precedents.settle
    monkeypatch.setattr(
        Precedents, "settle", lambda *args: answers.append(settle(*args)) or answers[-1]
    )
    return answers


def loop(call, steps):
    stopped = []
    with nbdebug.check(fast=True, replay=False):
        for number, (values, size) in enumerate(steps):
            try:
                call(torch.tensor(values), size)
            except nbdebug.CheckError:
                stopped.append(number)
            except (RuntimeError, IndexError):
                pass
    report = nbdebug.last_report().to_dict()
    return stopped, findings(), report["checked"], str(nbdebug.last_report())


@pytest.mark.parametrize("name", INTEGERS)
def test_a_loop_gives_the_same_report_without_precedents(name, monkeypatch):
    rng = np.random.default_rng(2)
    steps = [(rng.integers(2 - n // 3, 3 + n // 4, size=6).tolist(), 6) for n in range(9)]
    # The same values past a smaller size, and then others past the same size.
    endings = [(steps[-1][0], 2), ([1, 2, 6, 2, 1, 1], 6), ([1, 2, -7, 2, 1, 1], 6)]
    outcomes = []
    for _ in range(2):
        outcomes.append([loop(INTEGERS[name], [*steps, last, *steps]) for last in endings])
        monkeypatch.setattr(Precedents, "settle", lambda *_: False)
    assert outcomes[0] == outcomes[1]


def test_only_values_within_those_that_have_passed_skip_the_rule(settled):
    steps = [([2, 4], 9), ([3, 4], 9), ([3, 5], 9), ([2, 5], 9), ([1, 2], 9), ([2, 9], 9)]
    stopped, _, [line], _ = loop(WRAPPING["index"], steps)
    assert settled == [False, True, False, True, False, False]
    assert stopped == [5]
    assert (line["calls"], list(line["axes"][0].values())) == (6, [-9, 8, 1, 9])


def test_a_tensor_that_indexed_itself_is_not_taken_for_the_index():
    order = torch.tensor([2, 0, 1])
    steps = [([0, 0, 0], True), ([0, 0, 0], True), ([0, 1, 3], False)]
    assert loop(lambda values, is_own: order[order if is_own else values], steps)[0] == [2]


def test_a_changed_number_among_the_arguments_is_a_new_call():
    steps = [([0, 4], dim) for dim in (1, 1, 0)]
    assert loop(lambda values, dim: torch.ones(2, 5).index_select(dim, values), steps)[0] == [2]


def test_values_that_passed_one_size_do_not_pass_the_next():
    assert loop(WRAPPING["index"], [([0, 8], 9), ([1, 2], 5), ([1, 7], 5)])[0] == [2]


def test_a_mask_is_not_taken_for_the_zeros_and_ones_before_it():
    assert loop(WRAPPING["index"], [([0, 1], 4), ([0, 1], 4), ([False, True], 4)])[0] == [2]


def test_a_negative_index_that_one_setting_allows_is_stopped_under_another(monkeypatch):
    def add(values, is_deterministic):
        monkeypatch.setattr(torch, "are_deterministic_algorithms_enabled", lambda: is_deterministic)
        torch.ones(3).index_add(0, values, torch.ones(2))

    assert loop(add, [([-1, 0], True), ([-1, 0], True), ([-1, 0], False)])[0] == [2]


def test_a_check_inside_another_counts_only_its_own_calls():
    def calls():
        return [line["calls"] for line in nbdebug.last_report().to_dict()["checked"]]

    with nbdebug.check(fast=True):
        for inner in (False, True, False):
            with nbdebug.check(fast=True) if inner else contextlib.nullcontext():
                for _ in range(3):
                    torch.ones(4)[torch.tensor([1, 2])]
            if inner:
                assert calls() == [3]
    assert calls() == [9]


def test_a_precedent_keeps_no_tensor_alive(settled):
    with nbdebug.check(fast=True):
        for _ in range(2):
            table, index = torch.ones(4), torch.tensor([1, 2])
            table[index]
            alive = [weakref.ref(table), weakref.ref(index)]
            del table, index
            assert [ref() for ref in alive] == [None, None]
    assert settled == [False, True]
