"""Under autocast on the CPU, results have PyTorch's dtypes, and a scaled run has its losses."""

import numpy as np
import pytest
import torch

from ctensor.compat import torch as ours

CALLS = """
    x @ x; x @ x[0]; x + x; x.sum(); x.prod(); x.exp(); x.softmax(0); x.cumsum(0); x.norm()
    t.addmm(x, x, x); t.bmm(x[None], x[None]); t.baddbmm(x, x[None], x[None]); t.cdist(x, x)
    t.einsum("ij,jk->ik", x, x); t.cat([x, x.float()]); t.linalg.qr(x).Q; t.linalg.inv(x)
    t.linalg.solve(x, x); t.linalg.svd(x).S; t.linalg.cholesky(x @ x.T); x.quantile(0.5)
    t.linalg.lstsq(x, x).solution; t.inverse(x); t.pinverse(x); t.linalg.eigh(x).eigenvalues
    F.linear(x, x, x[0]); F.conv1d(x[None], x[..., None]); F.conv2d(x[None], x[None, None])
    F.conv_transpose2d(x[None], x[None, None]); F.layer_norm(x, (4,)); F.gelu(x)
    F.max_pool2d(x[None], 2); F.avg_pool2d(x[None], 2); F.mse_loss(x, x); F.l1_loss(x, x)
    F.cross_entropy(x, t.arange(4)); F.nll_loss(x, t.arange(4)); F.smooth_l1_loss(x, x)
    F.binary_cross_entropy(x.sigmoid(), x.sigmoid()); F.binary_cross_entropy_with_logits(x, x)
    F.scaled_dot_product_attention(x[None], x[None], x[None]); nn.BatchNorm1d(4)(x)
    nn.LayerNorm(4)(x); nn.GroupNorm(2, 4)(x); nn.MultiheadAttention(4, 2)(x, x, x)[0]
    nn.TransformerEncoderLayer(4, 2, 8)(x[None]); nn.LSTMCell(4, 4)(x)[0]; nn.GRU(4, 4)(x)[0]
"""


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
@pytest.mark.parametrize("call", [x.strip() for x in CALLS.strip().replace("\n", ";").split(";")])
def test_dtypes(call, dtype):
    def result(t):
        x = (t.eye(4) + 0.25).to(getattr(t, dtype))
        with t.autocast("cpu"):
            return str(eval(call, {"t": t, "nn": t.nn, "F": t.nn.functional, "x": x}).dtype)

    assert result(ours) == result(torch)


def test_a_scaled_run():
    def run(t):
        t.manual_seed(0)
        model = t.nn.Sequential(t.nn.Linear(8, 16), t.nn.ReLU(), t.nn.Linear(16, 3))
        x, labels = t.randn(32, 8), t.randint(3, (32,))
        optimizer = t.optim.SGD(model.parameters(), 0.1)
        scaler, history = t.amp.GradScaler("cpu", 2.0**22, growth_interval=3), []
        for _ in range(15):
            optimizer.zero_grad()
            with t.autocast("cpu", t.float16):
                loss = t.nn.functional.cross_entropy(model(x), labels)
            scaler.scale(loss).backward()
            scaler.step(optimizer)
            scaler.update()
            history.append((loss.item(), scaler.get_scale()))
        return history, scaler.state_dict()

    (found, state), (expected, their_state) = run(ours), run(torch)
    np.testing.assert_allclose(found, expected, rtol=2e-3)
    assert state == their_state and found[-1][0] < found[0][0] and found[-1][1] < 2**22
