"""Time one group of workloads on PyTorch and on ctensor, and print PyTorch's time over ctensor's.

    python benchmarks/compare.py small [--mean 4 --each 2.5] [--only mlp] [--device cuda] [--threads 1]

Needs both installed. Each library has its own process, since two thread pools in one process slow
each other down, and they take short turns, so that a machine whose speed drifts affects both.
Exits 1 if results differ or a ratio is under its bound.
"""

import argparse
import importlib
import json
import os
import statistics
import subprocess
import sys
import time

import numpy as np


def sample(tensor):
    """The shape, and up to 1,000 elements from fixed places."""
    values = tensor.detach().cpu().numpy().ravel()
    places = np.random.default_rng(1).integers(0, values.size, min(1000, 4 * values.size))
    return list(tensor.shape), values[places].tolist()


def agree(theirs, ours):
    """Gradients get more room than results: a rounding can flip a ReLU, and some are all noise."""

    def close(a, b, relative, floor):
        error = np.linalg.norm(np.subtract(a[1], b[1])) if a[0] == b[0] else np.inf
        return error <= relative * np.linalg.norm(a[1]) + floor

    noise = 1e-4 * max((np.linalg.norm(values) for _, values in theirs["gradients"]), default=0)
    gradients = zip(theirs["gradients"], ours["gradients"], strict=True)
    return close(theirs["result"], ours["result"], 1e-3, 0) and all(
        close(a, b, 2e-2, noise) for a, b in gradients
    )


def serve(args):
    """Answer one request a line: a workload's name builds it, an empty line times it."""
    if args.library == "ctensor":
        importlib.import_module("ctensor.compat").install()
    import torch

    if args.threads:
        torch.set_num_threads(args.threads)
    workloads = importlib.import_module("workloads")
    workloads.device, group = args.device, workloads.GROUPS[args.group]
    on_gpu = args.device == "cuda"
    hardware = torch.cuda.get_device_name() if on_gpu else "the CPU"
    if "stand-in" in hardware:
        sys.exit(f"{hardware} is not a GPU, so its timings would mean nothing")

    def seconds(run, calls):
        start = time.perf_counter()
        for _ in range(calls):
            run()
        if on_gpu:
            torch.cuda.synchronize()
        return time.perf_counter() - start

    print(json.dumps([hardware, list(group)]), flush=True)
    for line in sys.stdin:
        if line.strip():
            workloads.rng = np.random.default_rng(0)
            run, calls = group[line.strip()](), 1
            run()
            leaves = getattr(run, "leaves", [])
            answer = {"gradients": [sample(x * 0 if x.grad is None else x.grad) for x in leaves]}
            run()
            answer["result"] = sample(run())  # a third loss depends on two updates
            while seconds(run, calls) < 0.01:
                calls *= 2
        else:
            answer = min(seconds(run, calls) for _ in range(2)) / calls
        print(json.dumps(answer), flush=True)


class Worker:
    def __init__(self, library):
        # These variables pin OpenBLAS to an older kernel, which would flatter whoever avoids it.
        env = {k: v for k, v in os.environ.items() if not k.startswith("OPENBLAS_")}
        command = [sys.executable, __file__, *sys.argv[1:], "--library", library]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self.library, self.process = library, subprocess.Popen(command, env=env, text=True, **pipes)
        self.hardware, self.names = self.read("start")

    def read(self, what):
        line = self.process.stdout.readline()
        if not line:
            sys.exit(f"{self.library}: {what} failed")
        return json.loads(line)

    def ask(self, name=""):
        time.sleep(0.03)  # let the other library's threads stop spinning
        print(name, file=self.process.stdin, flush=True)
        return self.read(name or "timing")


def compare(args):
    ours, theirs = Worker("ctensor"), Worker("torch")
    if unknown := [name for name in args.only or [] if name not in theirs.names]:
        sys.exit(f"{args.group} has no workload {unknown[0]}; it has {', '.join(theirs.names)}")
    ratios, wrong = {}, []
    print(f"{'':18}{'PyTorch µs':>12}{'ctensor µs':>12}{'ratio':>8}")
    for name in args.only or theirs.names:
        if not agree(theirs.ask(name), ours.ask(name)):
            wrong.append(name)
        pairs = [(theirs.ask(), ours.ask()) for _ in range(args.rounds)]
        ratios[name] = statistics.median(a / b for a, b in pairs)
        a, b = (statistics.median(side) * 1e6 for side in zip(*pairs, strict=True))
        print(f"{name:18}{a:12.2f}{b:12.2f}{ratios[name]:8.2f}", flush=True)
    mean, worst = statistics.geometric_mean(ratios.values()), min(ratios, key=ratios.get)
    print(
        f"{args.group} on {ours.hardware}: geometric mean {mean:.2f}x (bound {args.mean}), "
        f"worst {worst} {ratios[worst]:.2f}x (bound {args.each})"
        + (f"; results differ: {', '.join(wrong)}" if wrong else "")
    )
    sys.exit(bool(wrong) or mean < args.mean or ratios[worst] < args.each)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("group", choices=["ops", "composed", "small", "large", "kernels"])
    parser.add_argument("--mean", type=float, default=0, help="least geometric mean of the ratios")
    parser.add_argument("--each", type=float, default=0, help="least ratio of any one workload")
    parser.add_argument("--only", nargs="+", help="just these workloads")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--threads", type=int, help="threads for each library")
    parser.add_argument("--rounds", type=int, default=7, help="turns that each library takes")
    parser.add_argument("--library", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    (serve if arguments.library else compare)(arguments)
