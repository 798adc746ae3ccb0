"""What `ctensor run` tells a program under each launcher, and starts that cannot work."""

import os
import sys

import pytest
from course import ROOT, blocks_of
from launching import CTENSOR_RUN, mpiexec, run, script

import ctensor as ct
from ctensor._launchers import Launch, find_launch
from ctensor.testing import assert_close

EXAMPLE = ROOT / "examples/data_parallel.py"
BATCH_SCRIPT = {"SLURM_PROCID": 0, "SLURM_NTASKS": 14, "SLURM_LOCALID": 0, "SLURM_NODEID": 0}
SRUN = BATCH_SCRIPT | {
    "SLURM_PROCID": 13, "SLURM_STEP_NUM_TASKS": 14, "SLURM_LOCALID": 1, "SLURM_NODEID": 3,
    "SLURM_STEP_TASKS_PER_NODE": "4(x3),2",
}  # fmt: skip
OPEN_MPI = {
    f"OMPI_COMM_WORLD_{name}": value
    for name, value in {"RANK": 5, "SIZE": 8, "LOCAL_RANK": 1, "LOCAL_SIZE": 4}.items()
}


def as_text(variables):
    return {name: str(value) for name, value in variables.items()}


@pytest.mark.parametrize(
    ("variables", "launch"),
    [
        ({}, None),
        (BATCH_SCRIPT, None),
        (SRUN | {"SLURM_STEP_NUM_TASKS": 1}, None),
        (SRUN | {"TORCHELASTIC_RUN_ID": "none"}, None),
        (SRUN, Launch("Slurm", 13, 14, 1, 2)),
        (SRUN | OPEN_MPI, Launch("Open MPI", 5, 8, 1, 4)),
    ],
)
def test_launchers_are_known_by_their_variables(monkeypatch, variables, launch):
    monkeypatch.setattr(os, "environ", as_text(variables))
    assert find_launch() == launch


def test_a_plain_run_sets_nothing_and_loads_no_mpi(tmp_path):
    source = """
        import os, sys, torch.distributed as dist
        from torch.nn.parallel import DistributedDataParallel
        assert dist.is_available() and not dist.is_initialized() and dist.group.WORLD is None
        assert "RANK" not in os.environ and "mpi4py" not in sys.modules
    """
    assert run(*CTENSOR_RUN, script(tmp_path, source)) == (0, "")


def test_ranks_that_never_talk_share_the_cores_unless_told(tmp_path):
    path = script(tmp_path, "import os, torch; os.write(1, b'%d ' % torch.get_num_threads())")
    job = mpiexec(2, *CTENSOR_RUN, path)
    assert job.status == 0 and sum(map(int, job.output.split())) <= max(2, os.cpu_count())
    assert run(*CTENSOR_RUN, path, OMP_NUM_THREADS="3", **as_text(OPEN_MPI)) == (0, "3 ")


def test_a_chosen_number_of_threads_is_kept(tmp_path):
    source = """
        import os, ctensor as ct, ctensor.distributed as dist
        before = ct.get_num_threads()
        if os.environ["PMI_RANK"] == "1":
            ct.set_num_threads(before)
        dist.init_process_group("nccl", device_id=0)
        assert ct.get_num_threads() == (before if dist.get_rank() else max(1, before // 2))
    """
    assert mpiexec(2, sys.executable, script(tmp_path, source)) == (0, "")


def test_without_mpi_the_error_says_what_to_install(tmp_path):
    source = """
        import sys
        sys.modules["mpi4py"] = None
        import torch.distributed as dist
        assert not dist.is_available() and not dist.is_initialized()
        dist.init_process_group()
    """
    job = run(*CTENSOR_RUN, script(tmp_path, source))
    assert job.status == 1 and "pip install mpi4py" in job.output


def test_other_ways_to_start_ranks_are_given_the_mpiexec_line(tmp_path):
    source = """
        import os, torch.distributed as dist, torch.multiprocessing as mp
        def work(rank):
            dist.init_process_group("gloo", rank=rank, world_size=2)
        if __name__ == "__main__":
            dist.init_process_group("gloo") if "RANK" in os.environ else mp.spawn(work, nprocs=2)
    """
    path = script(tmp_path, source)
    for variables in {}, {"RANK": "0", "WORLD_SIZE": "2", "TORCHELASTIC_RUN_ID": "none"}:
        job = run(*CTENSOR_RUN, path, **variables)
        assert job.status == 1 and f"`mpiexec -n 2 ctensor run {path}`" in job.output


def test_resuming_the_example_gives_the_weights_of_an_unbroken_run(tmp_path):
    def train(name, epochs):
        options = "--checkpoint", tmp_path / name, "--epochs", str(epochs)
        job = mpiexec(2, *CTENSOR_RUN, EXAMPLE, *options)
        assert job.status == 0, job.output
        return job.output.splitlines(), ct.load(tmp_path / name)["network"]

    unbroken, weights = train("unbroken.pt", 3)
    before, _ = train("broken.pt", 1)
    after, resumed = train("broken.pt", 3)
    assert before + after == unbroken and len(unbroken) == 3
    assert_close(resumed, weights, rtol=0, atol=0)


def test_the_snippet_of_the_manual(tmp_path):
    blocks = blocks_of(ROOT / "docs/distributed.md")
    (snippet,) = [block.text for block in blocks if block.kind == "python"]
    assert mpiexec(2, *CTENSOR_RUN, script(tmp_path, snippet)) == (0, "")
