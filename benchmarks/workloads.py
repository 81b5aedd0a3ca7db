"""Four correct, deterministic workloads. `WORKLOADS[name](device, scale)` returns one step.

`scale` multiplies the batch, to bring the model workloads up to a size that fills a GPU.
"""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

Step = Callable[[], Tensor]


def _trainer(model: nn.Module, inputs: Tensor, labels: Tensor, device: str) -> Step:
    model.to(device)
    inputs, labels = inputs.to(device), labels.to(device)
    optimiser = torch.optim.AdamW(model.parameters(), lr=1e-4)

    def train() -> Tensor:
        loss = cross_entropy(model(inputs), labels, ignore_index=255)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        return loss.detach()

    return train


def tiny_ops(device: str, scale: int = 1) -> Step:
    """The worst case: 7,200 ops on 16 rows, 800 of them index ops. It does not scale."""
    torch.manual_seed(0)
    table, first = torch.randn(64, 8).to(device), torch.randn(16, 8).to(device)

    def iterate() -> Tensor:
        rows = first
        for _ in range(800):
            slots = (rows[:, 0].sigmoid() * 63).long()
            rows = (rows * 0.5 + table[slots]).tanh() - 0.1
        return rows

    return iterate


def segmenter(device: str, scale: int = 1) -> Step:
    """A training step of a small convolutional net on label masks with void pixels."""
    torch.manual_seed(0)
    layers: list[nn.Module] = []
    for before, after, stride in ((3, 32, 1), (32, 64, 2), (64, 64, 1), (64, 32, 1)):
        if after < before:
            layers.append(nn.Upsample(scale_factor=2))
        convolution = nn.Conv2d(before, after, 3, stride, padding=1, bias=False)
        layers += [convolution, nn.BatchNorm2d(after), nn.ReLU(inplace=True)]
    model = nn.Sequential(*layers, nn.Conv2d(32, 21, 1))
    images, masks = torch.randn(4 * scale, 3, 64, 64), torch.randint(21, (4 * scale, 64, 64))
    masks[:, :2] = 255
    return _trainer(model, images, masks, device)


class _Decoder(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.words, self.places = nn.Embedding(2000, 128), nn.Embedding(64, 128)
        blocks = [nn.TransformerEncoderLayer(128, 4, 512, 0.0, batch_first=True) for _ in range(3)]
        self.blocks, self.head = nn.ModuleList(blocks), nn.Linear(128, 2000)

    def forward(self, ids: Tensor) -> Tensor:
        future = torch.full((64, 64), -torch.inf, device=ids.device).triu(1)
        states = self.words(ids) + self.places(torch.arange(64, device=ids.device))
        for block in self.blocks:
            states = block(states, src_mask=future)
        return self.head(states).flatten(0, 1)


def transformer(device: str, scale: int = 1) -> Step:
    """A training step of a three-layer language model, with a -inf causal mask."""
    torch.manual_seed(0)
    ids = torch.randint(2000, (8 * scale, 65))
    return _trainer(_Decoder(), ids[:, :-1], ids[:, 1:].flatten(), device)


def points(device: str, scale: int = 1) -> Step:
    """A million points projected, summed into a 1280 x 720 image, and read back."""
    torch.manual_seed(0)
    cloud = (8 * torch.rand(1_000_000 * scale, 3) + torch.tensor([-4.0, -4, 6])).to(device)
    intrinsics = torch.tensor([[900.0, 0, 640], [0, 500, 360], [0, 0, 1]]).to(device)

    def project() -> Tensor:
        u, v, z = intrinsics @ cloud.T
        columns, rows = (u / z).clamp(0, 1279).long(), (v / z).clamp(0, 719).long()
        sums = z.new_zeros(720, 1280).index_put_((rows, columns), z, accumulate=True)
        return sums.flatten().gather(0, rows * 1280 + columns)

    return project


WORKLOADS = {work.__name__: work for work in (tiny_ops, segmenter, transformer, points)}
