"""However one rank ends, the job ends too, and says why."""

import sys

import pytest
from launching import CTENSOR_RUN, mpiexec, script

START = """
    import multiprocessing, os, signal, sys, time
    from datetime import timedelta
    import ctensor as ct
    import ctensor.distributed as dist
    rank = int(os.environ["PMI_RANK"])
"""
JOIN = "dist.init_process_group()\n"
TRAIN = """
    model = ct.nn.parallel.DistributedDataParallel(ct.nn.Linear(2, 2))
    try:
        for step in range(10**9):
            model(ct.ones(2)).sum().backward()
            if rank == 1 and step == 3:
                {}
    finally:
        dist.destroy_process_group()
"""
GONE = "for rank 1, which has reached the end of its program"


@pytest.mark.parametrize(
    ("failure", "cause"),
    [
        ("raise KeyError('lost')", "rank 1 is ending the job, because of KeyError: 'lost'"),
        ("sys.exit(1)", "rank 1 is ending the job, because of SystemExit: 1"),
        ("break", f"rank 0 waits in backward {GONE}"),
        ("os.kill(os.getpid(), signal.SIGKILL)", "signal 9"),
    ],
)
def test_a_failure_in_training_ends_the_job(tmp_path, failure, cause):
    job = mpiexec(2, *CTENSOR_RUN, script(tmp_path, START, JOIN, TRAIN.format(failure)))
    assert job.status != 0 and cause in job.output


@pytest.mark.parametrize(
    ("runner", "failure", "cause"),
    [
        (CTENSOR_RUN, "sys.exit(0)", f"rank 0 waits in init_process_group {GONE}"),
        (CTENSOR_RUN, "sys.exit('no data')", "no data"),
        ([sys.executable], "1 / 0", "ZeroDivisionError"),
    ],
)
def test_a_rank_that_never_joins_ends_the_job(tmp_path, runner, failure, cause):
    job = mpiexec(2, *runner, script(tmp_path, START, f"if rank: {failure}\n", JOIN))
    assert job.status != 0 and cause in job.output


def test_a_failure_stops_busy_ranks_and_keeps_its_status_files_and_output(tmp_path):
    source = """
        if rank == 0:
            print("epoch 1")
        dist.barrier()
        if rank == 0:
            time.sleep(1000)
        log = open("log", "w")
        log.write("kept")
        sys.exit(7)
    """
    program = script(tmp_path, START, JOIN, source)
    job = mpiexec(2, *CTENSOR_RUN, program, cwd=tmp_path, PYTHONUNBUFFERED="")
    assert job.status != 0 and "SystemExit: 7" in job.output and "epoch 1" in job.output
    assert (tmp_path / "log").read_text() == "kept"


def test_an_operation_that_failed_unheard_fails_the_job(tmp_path):
    source = "dist.all_reduce(ct.ones(1 + rank), async_op=True)\ndist.barrier()"
    job = mpiexec(2, *CTENSOR_RUN, script(tmp_path, START, JOIN, source))
    assert job.status != 0 and "the ranks disagree" in job.output


def test_what_waits_for_a_rank_that_has_left_fails_and_the_rest_goes_on(tmp_path):
    source = """
        from pytest import raises
        stayers = dist.new_group([0, 2])
        if rank == 1:
            dist.send(ct.ones(1), 0)
            dist.all_reduce(ct.ones(1), async_op=True)
            sys.exit()
        dist.all_reduce(x := ct.ones(1))
        with raises(RuntimeError, match="barrier for rank 1"):
            dist.barrier()
        if rank == 0:
            dist.recv(x, 1)
            for call in lambda: dist.recv(x, 1), lambda: dist.send(ct.ones(10**6), 1):
                with raises(RuntimeError, match="for rank 1"):
                    call()
        dist.all_reduce(x, group=stayers)
        os.write(1, b"total %d" % x.item())
        dist.barrier(stayers)
    """
    job = mpiexec(3, sys.executable, script(tmp_path, START, JOIN, source))
    assert job.status != 0 and job.output.count("total 4") == 2


def test_waiting_for_the_start_times_out(tmp_path):
    source = "if rank == 0: dist.init_process_group(timeout=timedelta(seconds=0.5))\n"
    job = mpiexec(2, sys.executable, script(tmp_path, START, source, "time.sleep(1000)"))
    assert job.status != 0 and "Timeout" in job.output and "init_process_group" in job.output


def test_a_deadlock_times_out(tmp_path):
    source = """
        dist.init_process_group()
        group = dist.new_group(timeout=timedelta(seconds=0.1))
        dist.recv(ct.ones(1), 1 - rank, group)
    """
    job = mpiexec(2, sys.executable, script(tmp_path, START, source))
    assert job.status != 0 and "timed out after 0.1 s in recv" in job.output


def test_ranks_may_finish_apart_and_have_children(tmp_path):
    source = """
        assert len(list(ct.utils.data.DataLoader(range(4), num_workers=1))) == 4
        child = multiprocessing.get_context("fork").Process(target=dist.barrier)
        child.start(), child.join()
        dist.barrier()
        if rank == 0:
            time.sleep(0.2)
            print("last")
    """
    job = mpiexec(2, *CTENSOR_RUN, script(tmp_path, START, JOIN, source))
    assert job.status == 0 and "last" in job.output and "in a child of a rank" in job.output
