"""Every `check_` function of the modules below runs on every rank. One job serves them all."""

import functools
from datetime import timedelta

import collective_checks
import model_checks
import pytest
from launching import CTENSOR_RUN, mpiexec

import ctensor as ct
import ctensor.distributed as dist

CHECKS = {
    name: check
    for module in (collective_checks, model_checks)
    for name, check in vars(module).items()
    if name.startswith("check_")
}


@functools.cache
def job(ranks):
    return mpiexec(ranks, *CTENSOR_RUN, __file__)


@pytest.mark.parametrize("name", CHECKS)
@pytest.mark.parametrize("ranks", [2, 3, 4])
def test_check(ranks, name):
    assert f"passed {name}\n" in job(ranks).output, job(ranks).output


@pytest.mark.parametrize("ranks", [2, 3, 4])
def test_the_job_ends_well(ranks):
    assert job(ranks).status == 0, job(ranks).output


if __name__ == "__main__":
    for name, check in CHECKS.items():
        dist.init_process_group("gloo", timeout=timedelta(seconds=60))
        ct.manual_seed(0)
        check(dist.get_rank(), dist.get_world_size())
        dist.barrier()
        if dist.get_rank() == 0:
            print(f"passed {name}\n", end="", flush=True)
        dist.destroy_process_group()
