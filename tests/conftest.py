import pytest
import torch


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)
    # With more threads, accumulating writes are not repeatable.
    torch.set_num_threads(1)
