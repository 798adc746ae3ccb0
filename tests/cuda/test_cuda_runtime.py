"""The machinery round the kernels: faults, memory, events, the disk cache, threads, fork and exit."""

import os
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor

import pytest

import ctensor as ct


def start(code, **environment):
    return subprocess.Popen(
        [sys.executable, "-c", "import ctensor as ct\n" + textwrap.dedent(code)],
        env=os.environ | environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def output_of(process):
    out, err = process.communicate(timeout=300)
    assert (process.returncode, err) == (0, "")
    return out.strip()


def run(code, **environment):
    return output_of(start(code, **environment))


@pytest.mark.parametrize("wait", [ct.cuda.synchronize, lambda: ct.ones(1, device="cuda").item()])
def test_a_bad_index_raises_at_the_next_wait_and_leaves_the_device_usable(wait):
    x = ct.arange(5, device="cuda")
    x[ct.tensor([1, 7], device="cuda")]
    with pytest.raises(IndexError, match="index 7 is out of bounds for a dimension with size 5"):
        wait()
    assert x[ct.tensor([4, 1], device="cuda")].tolist() == [4, 1]


def test_an_integer_division_by_zero_raises_at_the_next_wait():
    x = ct.arange(2, device="cuda")
    with pytest.raises(RuntimeError, match="ZeroDivisionError"):
        (x // x).tolist()
    assert (x // (x + 1)).tolist() == [0, 0]


def test_blocking_launches_raise_at_the_op():
    code = """
        try:
            ct.ones(2, device="cuda")[[5]]
        except IndexError:
            print("raised")
    """
    assert run(code, CUDA_LAUNCH_BLOCKING="1") == "raised"


def test_memory_is_counted_reused_and_given_back():
    code = """
        from ctensor import cuda
        assert cuda.memory_allocated() == 0 and not cuda.is_initialized()
        x = ct.empty(2**20, dtype=ct.uint8, device="cuda")
        address = x.data_ptr()
        assert cuda.memory_allocated() == cuda.memory_reserved() == 2**20
        del x
        assert (cuda.memory_allocated(), cuda.max_memory_allocated()) == (0, 2**20)
        assert ct.empty(2**20 - 999, dtype=ct.uint8, device="cuda").data_ptr() == address
        assert ct.empty(0, device="cuda").numel() == 0 and cuda.memory_reserved() == 2**20
        cuda.empty_cache()
        cuda.reset_peak_memory_stats()
        print(*cuda.memory_stats().values())
    """
    assert run(code, CTENSOR_CUDA_ALLOCATOR="caching") == "0 0 0 0"


def test_a_large_tensor_is_rounded_up_by_little():
    before = ct.cuda.memory_allocated()
    x = ct.empty(3 * 2**27 + 1, dtype=ct.uint8, device="cuda")
    assert ct.cuda.memory_allocated() - before < x.numel() + 2**24


def test_running_out_of_memory_first_frees_the_cache_and_the_garbage():
    code = """
        import gc
        gc.disable()
        free, _ = ct.cuda.mem_get_info()
        def take(share):
            return ct.empty(int(free * share), dtype=ct.uint8, device="cuda")
        take(0.33)
        cycle = [take(0.37)]
        cycle.append(cycle)
        del cycle
        kept = take(0.7)
        for attempt in lambda: take(0.7), lambda: ct.empty(2**59, device="cuda"):
            try:
                attempt()
            except ct.cuda.OutOfMemoryError as error:
                print(error)
        print(ct.ones(2, device="cuda").sum().item())
    """
    *errors, total = run(code).splitlines()
    assert len(errors) == 2 and total == "2.0"
    assert all(error.startswith("CUDA out of memory. Tried to allocate") for error in errors)


def test_a_kernel_or_cublas_that_finds_no_room_gets_the_cache():
    code = """
        from pycuda import driver
        from ctensor._backends.cuda import cublas
        def needing_room(function, fail):
            return lambda *args: fail() if ct.cuda.memory_reserved() >= 2**26 else function(*args)
        def no_module():
            raise driver.MemoryError("cuModuleLoadDataEx failed: out of memory")
        driver.module_from_buffer = needing_room(driver.module_from_buffer, no_module)
        if library := cublas._library():
            library.cublasCreate_v2 = needing_room(library.cublasCreate_v2, lambda: 3)
        ct.empty(2**26, dtype=ct.uint8, device="cuda")
        x = ct.ones(2, 70_000, device="cuda")
        ct.empty(2**26, dtype=ct.uint8, device="cuda")
        print((x @ x.T).tolist()[1], ct.cuda.memory_reserved() < 2**26)
    """
    assert run(code, CTENSOR_CUDA_ALLOCATOR="caching") == "[70000.0, 70000.0] True"


def test_events_mark_and_time_work():
    first, second = ct.cuda.Event(enable_timing=True), ct.cuda.Event(enable_timing=True)
    assert first.query()
    with pytest.raises(ValueError, match="must be recorded"):
        first.elapsed_time(second)
    first.record()
    with ct.cuda.stream(ct.cuda.Stream()):
        ct.ones(1000, device="cuda").exp()
    ct.cuda.current_stream().record_event(second)
    assert first.elapsed_time(second) >= 0 and second.query()
    with pytest.raises(ValueError, match="enable_timing"):
        first.elapsed_time(ct.cuda.Event())


def test_a_stream_that_was_waited_for_is_done():
    stream = ct.cuda.current_stream()
    ct.ones(1000, device="cuda").exp()
    stream.synchronize()
    assert stream.query()


def test_the_disk_cache_survives_a_race_and_damage(tmp_path):
    code = 'print(ct.ones(3, device="cuda").exp().log().round().tolist())'
    folder, expected = tmp_path / "cache", "[1.0, 1.0, 1.0]"
    racing = [start(code, CTENSOR_CUDA_CACHE=str(folder)) for _ in range(2)]
    assert list(map(output_of, racing)) == [expected] * 2
    whole = {path: path.read_bytes() for path in folder.iterdir()}
    assert len(whole) == 4

    empty, cut, flipped, untouched = whole
    damaged = {empty: b"", cut: whole[cut][:-100], flipped: whole[flipped][:-9] + b"damaged!!"}
    for path, content in damaged.items():
        path.write_bytes(content)
    written = untouched.stat().st_mtime_ns
    assert run(code, CTENSOR_CUDA_CACHE=str(folder)) == expected
    assert set(folder.iterdir()) == set(whole)
    assert all(path.read_bytes() != content for path, content in damaged.items())
    assert untouched.stat().st_mtime_ns == written
    assert run(code, CTENSOR_CUDA_CACHE=str(empty / "cannot be made")) == expected


def test_threads_share_the_devices_and_free_what_others_made():
    def work(seed):
        x = ct.full((50,), seed, device=seed % ct.cuda.device_count())
        for _ in range(50):
            x = (x + 1).cpu().to(x.device)
            ct.cuda.empty_cache()
        return x

    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(work, range(8)))
    assert [x.sum().item() for x in results] == [50 * (50 + seed) for seed in range(8)]


def test_exit_is_clean_with_live_tensors_and_busy_daemon_threads():
    code = """
        import atexit, threading
        atexit.register(lambda: print(kept.sum().item()))
        kept, event = ct.ones(3, device="cuda"), ct.cuda.current_stream().record_event()
        capsule, busy = kept.__dlpack__(), threading.Barrier(4)
        def work():
            kept.sum().item()
            busy.wait()
            while True:
                ct.ones(100_000).cuda().cpu()
                ct.cuda.empty_cache()
        for _ in range(3):
            threading.Thread(target=work, daemon=True).start()
        busy.wait()
    """
    assert [run(code) for _ in range(4)] == ["3.0"] * 4


def test_a_forked_child_is_told_to_spawn_and_exits_cleanly():
    code = """
        import os, sys, warnings
        warnings.simplefilter("ignore", DeprecationWarning)
        x, event = ct.ones(3, device="cuda"), ct.cuda.current_stream().record_event()
        if os.fork() == 0:
            for use in x.neg, x.neg_, x.tolist, ct.cuda.synchronize, ct.cuda.empty_cache:
                try:
                    use()
                except RuntimeError as error:
                    print("spawn" in str(error), end=" ")
            del x, use, event
            sys.exit(int(ct.ones(7).sum()))
        print(os.waitstatus_to_exitcode(os.wait()[1]), x.sum().item())
    """
    assert run(code) == "True " * 5 + "7 3.0"


def test_a_child_forked_before_any_use_can_use_the_device():
    code = """
        import os
        ct.manual_seed(0)
        if os.fork() == 0:
            print(ct.ones(3, device="cuda").sum().item())
        else:
            os.wait()
    """
    assert run(code) == "3.0"


@pytest.mark.parametrize(
    ("hidden", "environment", "cause"),
    [
        ("pycuda", {}, 'PyCUDA is missing: install ctensor with its "cuda" extra'),
        ("cuda.bindings", {}, "NVRTC could not be loaded"),
        ("pycuda.driver", {}, "driver could not be loaded"),
        ("nothing", {"CUDA_VISIBLE_DEVICES": ""}, "nvidia-smi"),
    ],
)
def test_what_is_missing_is_named(hidden, environment, cause):
    code = f"""
        import sys
        assert "pycuda" not in sys.modules
        sys.modules[{hidden!r}] = None
        assert not ct.cuda.is_available() and ct.cuda.device_count() == 0
        ct.cuda.manual_seed_all(0)
        try:
            ct.ones(1).cuda()
        except RuntimeError as error:
            print(error)
    """
    assert cause in run(code, **environment)


def test_the_demo_learns():
    demo = [sys.executable, "-m", "ctensor", "demo", "--device", "cuda", "--epochs", "3"]
    printed = subprocess.run(demo, capture_output=True, text=True, check=True).stdout
    assert float(printed.split()[-1].rstrip("%")) > 85
