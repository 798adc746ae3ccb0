"""Two ranks on one GPU, whose tensors travel through the host."""

import os
import sys

from distributed.launching import mpiexec

import ctensor as ct
import ctensor.distributed as dist
from ctensor.testing import assert_close


def test_collectives_and_gradients_go_through_the_host():
    job = mpiexec(2, sys.executable, __file__, PYTHONPATH=os.pathsep.join(sys.path))
    assert job.status == 0, job.output


if __name__ == "__main__":
    dist.init_process_group("nccl")
    rank = dist.get_rank()
    x = ct.full((2, 3), rank + 1.0, device="cuda")
    dist.all_gather_single(both := ct.zeros(4, 3, device="cuda"), x)
    assert both[:, 0].tolist() == [1, 1, 2, 2]
    dist.all_reduce(x.t()[1:], async_op=True).wait()
    assert x.tolist() == [[rank + 1, 3, 3]] * 2

    ct.manual_seed(rank)
    model = ct.nn.parallel.DistributedDataParallel(ct.nn.Linear(3, 1).cuda(), device_ids=[0])
    model(ct.full((2, 3), rank + 1.0)).sum().backward()
    assert_close(model.module.weight.grad, ct.full((1, 3), 3.0, device="cuda"))
    ct.manual_seed(0)
    assert_close(model.module.weight.cpu(), ct.nn.Linear(3, 1).weight)
