"""Time large elementwise ops and reductions on a GPU, as a share of the bandwidth of a plain copy.

    python benchmarks/cuda_bandwidth.py [--dtype float16] [--side 16384] [--each 0.85]

An op is credited with reading each input and writing its result once. The copy is the driver's
own. Exits 1 if a share is under its bound.
"""

import argparse
import statistics
import sys

from pycuda import driver

import ctensor as ct

CALLS, ROUNDS = 10, 5

# Each takes as many square matrices as it has parameters.
OPS = {
    "clone": lambda a: a.clone(),
    "times_scalar": lambda a: a * 2.0,
    "add": lambda a, b: a + b,
    "addcmul": lambda a, b, c: ct.addcmul(a, b, c),
    "add_row": lambda a: a + a[0],
    "add_column": lambda a: a + a[:, :1],
    "less": lambda a, b: a < b,
    "relu": lambda a: a.relu(),
    "exp": lambda a: a.exp(),
    "gelu": lambda a: ct.nn.functional.gelu(a),
    "transpose_copy": lambda a: a.T.contiguous(),
    "sum": lambda a: a.sum(),
    "sum_rows": lambda a: a.sum(1),
    "sum_columns": lambda a: a.sum(0),
    "amax": lambda a: a.amax(),
    "argmax_rows": lambda a: a.argmax(1),
    "softmax": lambda a: a.softmax(1),
}


def size_of(tensor):
    return tensor.numel() * tensor.element_size()


def seconds(function, *arguments):
    """The median time of one call, on the device's clock."""

    def one_round():
        start, end = (ct.cuda.Event(enable_timing=True) for _ in range(2))
        function(*arguments)  # so that the device is busy while the timed calls are queued
        start.record()
        for _ in range(CALLS):
            function(*arguments)
        end.record()
        end.synchronize()
        return start.elapsed_time(end) / 1e3 / CALLS

    return statistics.median(one_round() for _ in range(ROUNDS))


def copy_bandwidth(source):
    target = ct.empty_like(source)
    context = ct._backends.backend_for(source.device).context
    copy = driver.memcpy_dtod, target.data_ptr(), source.data_ptr(), size_of(source)
    return 2 * size_of(source) / seconds(context.call, *copy)


def bandwidth(op, matrices):
    inputs = matrices[: op.__code__.co_argcount]
    return sum(map(size_of, [*inputs, op(*inputs)])) / seconds(op, *inputs)


def main(args):
    hardware = ct.cuda.get_device_name()
    # The stand-in driver runs every op, which tests this script, but none of its timings is shown.
    real = "stand-in" not in hardware
    side, dtype = args.side if real else 64, getattr(ct, args.dtype)
    matrices = [ct.randn(side, side, dtype=dtype, device="cuda") for _ in range(3)]
    peak = copy_bandwidth(matrices[0])
    shares = {name: bandwidth(op, matrices) / peak for name, op in OPS.items()}
    if not real:
        sys.exit(f"every op ran, but {hardware} is not a GPU, so its timings would mean nothing")
    print(f"{hardware}, {side} x {side} {args.dtype}: a copy moves {peak / 1e9:.0f} GB/s")
    for name, share in shares.items():
        print(f"{name:18}{share * peak / 1e9:8.0f} GB/s{share:8.0%}")
    if slow := [name for name, share in shares.items() if share < args.each]:
        sys.exit(f"under {args.each:.0%}: {', '.join(slow)}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    floats = ["float16", "bfloat16", "float32", "float64"]
    parser.add_argument("--dtype", choices=floats, default="float32")
    parser.add_argument("--side", type=int, default=16384, help="keep it far beyond the L2 cache")
    parser.add_argument("--each", type=float, default=0, help="least share of any one op")
    main(parser.parse_args())
