"""Correct programs that reach the libraries and compilers which only a GPU can run."""

import contextlib
import math
import tempfile
from functools import partial

import torch
import torch.nn.functional as F
from helpers import findings, words
from torch import nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils._pytree import tree_map_only

import nbdebug


def _observe(program, context):
    torch.manual_seed(0)
    # Memory that a kernel leaves unwritten then holds NaN.
    dirty = [torch.full((size,), math.nan, device="cuda") for size in [1 << 17] * 64 + [1 << 26]]
    del dirty
    with context:
        result = program()
    torch.cuda.synchronize()
    on_host = tree_map_only(torch.Tensor, lambda tensor: tensor.detach().cpu(), result)
    return on_host, torch.cuda.get_rng_state()


def is_unchanged(program):
    torch.backends.cudnn.deterministic = True
    # Full mode runs compiled functions eagerly.
    for fast, stance in ((True, "default"), (False, "force_eager")):
        with torch.compiler.set_stance(stance):
            expected = _observe(program, contextlib.nullcontext())
        checked = _observe(program, nbdebug.check(fast=fast, strict=True))
        assert findings() == [], words()
        torch.testing.assert_close(checked, expected, rtol=0, atol=0)


def _random(*shape, dtype=torch.float32):
    return torch.randn(shape, device="cuda", dtype=dtype, requires_grad=True)


def _labels(count, *shape):
    return torch.randint(count, shape, device="cuda")


def _with_gradients(result, *leaves):
    result.float().square().mean().backward()
    return result, [leaf.grad for leaf in leaves]


def _classifier():
    return nn.Sequential(nn.Embedding(50, 32), nn.Dropout(), nn.GELU(), nn.Linear(32, 8)).cuda()


def _train(model, optimiser, steps=3):
    losses = []
    for _ in range(steps):
        loss = F.cross_entropy(model(torch.randperm(50, device="cuda")[:16]), _labels(8, 16))
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        losses.append(loss.item())
    return losses


def convolutions_in_half_with_a_scaler():
    layers = nn.Conv2d(8, 16, 3), nn.BatchNorm2d(16), nn.ReLU(), nn.Flatten(), nn.Linear(576, 4)
    model = nn.Sequential(*layers).cuda().to(memory_format=torch.channels_last)
    optimiser = torch.optim.AdamW(model.parameters(), fused=True)
    scaler = torch.amp.GradScaler(init_scale=2.0**22)
    for _ in range(14):
        with torch.autocast("cuda"):
            loss = F.cross_entropy(model(_random(4, 8, 8, 8)), _labels(4, 4))
        optimiser.zero_grad()
        scaler.scale(loss).backward()
        scaler.step(optimiser)
        scaler.update()
    assert 2**8 < scaler.get_scale() < 2**22, "some steps are skipped, and some are not"
    return model.state_dict()


def recurrent_layers_on_packed_sequences():
    results = []
    for kind in (nn.LSTM, nn.GRU):
        layer = kind(8, 16, 2, dropout=0.5, bidirectional=True).cuda()
        packed = nn.utils.rnn.pack_padded_sequence(_random(7, 3, 8), [4, 7, 2], False, False)
        padded, _ = nn.utils.rnn.pad_packed_sequence(layer(packed)[0])
        results.append(_with_gradients(padded, *layer.parameters()))
    return results, nn.LSTMCell(8, 16).cuda()(_random(3, 8))


def _attention(backend, **options):
    inputs = [_random(2, 4, 37, 64, dtype=torch.bfloat16) for _ in range(3)]
    with sdpa_kernel(backend):
        return _with_gradients(F.scaled_dot_product_attention(*inputs, **options), *inputs)


def flash_attention():
    return _attention(SDPBackend.FLASH_ATTENTION, dropout_p=0.1, is_causal=True)


def efficient_attention_with_a_row_that_sees_nothing():
    mask = torch.ones(37, 37, device="cuda").tril(-1).bool()
    return _attention(SDPBackend.EFFICIENT_ATTENTION, attn_mask=mask, dropout_p=0.1)


def cudnn_attention():
    return _attention(SDPBackend.CUDNN_ATTENTION, is_causal=True)


def packed_attention():
    from torch.nn.attention.varlen import varlen_attn

    tokens = _random(40, 2, 64, dtype=torch.float16)
    ends = torch.tensor([0, 7, 7, 40], device="cuda", dtype=torch.int32)
    return _with_gradients(varlen_attn(tokens, tokens, tokens, ends, ends, 33, 33), tokens)


def jagged_attention():
    values, ends = _random(40, 2, 64, dtype=torch.float16), torch.tensor([0, 7, 40]).cuda()
    tokens = torch.nested.nested_tensor_from_jagged(values, ends).transpose(1, 2)
    return _with_gradients(F.scaled_dot_product_attention(tokens, tokens, tokens).values(), values)


@torch.inference_mode()
def the_encoders_fast_path():
    layer = nn.TransformerEncoderLayer(64, 4, 64, batch_first=True)
    padding = torch.arange(9).cuda() >= torch.tensor([[9], [4]]).cuda()
    encoder = nn.TransformerEncoder(layer, 2).cuda().half().eval()
    return encoder(_random(2, 9, 64).half(), src_key_padding_mask=padding)


def cudnns_ctc_loss_and_grid_sampler():
    scores, image = _random(9, 2, 5), _random(1, 2, 8, 8)
    targets, frames, lengths = (torch.tensor(v).int() for v in ([1, 2, 4], [9, 9], [2, 1]))
    losses = [
        F.ctc_loss(scores.log_softmax(-1), targets, frames, lengths),
        F.ctc_loss(scores.log_softmax(-1), targets.cuda(), frames.cuda(), lengths.cuda()),
    ]
    turn = torch.tensor([[[0.7, -0.7, 0], [0.7, 0.7, 0]]]).cuda()
    turned = F.grid_sample(image, F.affine_grid(turn, image.shape, True), align_corners=True)
    return _with_gradients(sum(losses), scores), turned


def hopper_experts_that_leave_rows_unwritten():
    tokens, weights = (_random(*s, dtype=torch.bfloat16) for s in ((64, 32), (3, 32, 32)))
    mixed = torch._grouped_mm(tokens, weights, torch.tensor([5, 5, 41]).cuda().int())
    return _with_gradients(mixed[:41], weights)


def hopper_eight_bit_floats():
    left, right = (_random(32, 32).detach().to(torch.float8_e4m3fn) for _ in range(2))
    one = torch.ones((), device="cuda")
    return torch._scaled_mm(left, right.T, one, one, out_dtype=torch.bfloat16)


def solvers_transforms_and_sparse_products():
    x = _random(3, 8, 8)
    square = x @ x.mT + torch.eye(8).cuda()
    factors = torch.linalg.cholesky(square), torch.linalg.inv(square), torch.linalg.svdvals(x)
    waves = torch.fft.irfft2(torch.fft.rfft2(x).conj())
    sparse = x[0].detach().relu().to_sparse_csr() @ x[1].detach()
    return _with_gradients(sum(part.sum() for part in (*factors, waves)), x), sparse


def a_compiled_model():
    model = _classifier()
    return _train(torch.compile(model), torch.optim.SGD(model.parameters()))


def a_model_compiled_to_graphs():
    model = _classifier()
    return _train(torch.compile(model, mode="reduce-overhead"), torch.optim.SGD(model.parameters()))


def flex_attention_with_a_block_mask():
    from torch.nn.attention.flex_attention import create_block_mask, flex_attention

    documents = torch.arange(128).cuda() // 50
    mask = create_block_mask(lambda b, h, q, k: documents[q] == documents[k], None, None, 128, 128)
    tokens = _random(1, 2, 128, 64, dtype=torch.float16)
    mixed = torch.compile(flex_attention)(tokens, tokens, tokens, block_mask=mask)
    return _with_gradients(mixed, tokens)


def a_training_step_in_a_graph():
    model, graph, side = _classifier(), torch.cuda.CUDAGraph(), torch.cuda.Stream()
    optimiser = torch.optim.Adam(model.parameters(), capturable=True)
    ids, labels = torch.arange(16).cuda(), _labels(8, 16)
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        _train(model, optimiser)
    torch.cuda.current_stream().wait_stream(side)
    optimiser.zero_grad()
    with torch.cuda.graph(graph):
        F.cross_entropy(model(ids), labels).backward()
        optimiser.step()
    graph.replay()
    return model.state_dict()


def graphed_callables():
    model = _classifier()
    graphed = torch.cuda.make_graphed_callables(model, (torch.arange(16).cuda(),))
    return _train(graphed, torch.optim.SGD(model.parameters()))


def a_triton_kernel_fills_the_index():
    from gpu.triton_kernels import take

    index = take(torch.arange(9).cuda(), _labels(9, 16))
    return _with_gradients((x := _random(9))[index], x)


def batches_copied_on_a_side_stream():
    side, table, sums = torch.cuda.Stream(), _random(9), []
    for _ in range(3):
        batch = torch.randint(9, (1 << 22,)).pin_memory()
        with torch.cuda.stream(side):
            ids = batch.cuda(non_blocking=True)
        torch.cuda.current_stream().wait_stream(side)
        ids.record_stream(torch.cuda.current_stream())
        sums.append(table[ids].sum().to("cpu", non_blocking=True))
    return sums


def _on_one_rank(wrap):
    with tempfile.TemporaryDirectory() as folder:
        store = torch.distributed.FileStore(f"{folder}/store", 1)
        torch.distributed.init_process_group("nccl", store=store, rank=0, world_size=1)
        try:
            model = wrap(_classifier())
            return _train(model, torch.optim.AdamW(model.parameters()))
        finally:
            torch.distributed.destroy_process_group()


def data_parallel_over_nccl():
    return _on_one_rank(nn.parallel.DistributedDataParallel)


def fully_sharded_over_nccl():
    from torch.distributed.fsdp import MixedPrecisionPolicy, fully_shard

    return _on_one_rank(partial(fully_shard, mp_policy=MixedPrecisionPolicy(torch.bfloat16)))
