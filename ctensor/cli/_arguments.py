"""The command line: its subcommands, their options, and what is left for a script."""

from __future__ import annotations

import argparse
from collections.abc import Callable
from pathlib import Path

import ctensor


def parse_command_line(arguments: list[str]) -> tuple[argparse.Namespace, list[str]]:
    """Our options, and the arguments of the script or module that is to be run."""
    ours, script_arguments = _split(arguments)
    return make_parser().parse_args(ours), script_arguments


def _split(arguments: list[str]) -> tuple[list[str], list[str]]:
    """Keep what follows a script or module away from argparse, which would interpret it."""
    command, rest = arguments[:1], arguments[1:]
    if command not in (["run"], ["explain"]):
        return arguments, []
    if command == ["explain"] and "-o" in rest:
        # The script may have an -o too. Ours is the one before its name, or else the last.
        place = 0 if rest[0] == "-o" else max(i for i, word in enumerate(rest) if word == "-o")
        command += rest[place : place + 2]
        del rest[place : place + 2]
    end = 2 if rest[:1] in (["-m"], ["--"]) else 1
    return command + rest[:end], rest[end:]


def _whole_number(lowest: int, limit: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not text.isdecimal() or not lowest <= int(text) < limit:
            raise argparse.ArgumentTypeError(
                f"expected a whole number from {lowest} to {limit - 1}, got {text!r}"
            )
        return int(text)

    return parse


def _ratio(text: str) -> float:
    if not text.replace(".", "", 1).isdecimal():
        raise argparse.ArgumentTypeError(f"expected a ratio such as 1.5, got {text!r}")
    return float(text)


def _usable_device(text: str) -> ctensor.Device:
    try:
        return ctensor.empty(0, device=text).device
    except RuntimeError as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="ctensor", description="Tensors and autograd in Cython.")
    parser.add_argument("--version", action="version", version=f"ctensor {ctensor.__version__}")
    commands = parser.add_subparsers(dest="command", required=True)

    _add_demo_options(commands.add_parser("demo", help="train a classifier on handwritten digits"))

    run = commands.add_parser(
        "run",
        help="run a program written for PyTorch",
        usage="%(prog)s (script | -m module) [argument ...]",
        description="Run a Python program in which `import torch` gives ctensor.",
    )
    _add_program(run)

    explain = commands.add_parser(
        "explain",
        help="write a page that steps through a program's first backward pass",
        usage="%(prog)s (script | -m module) [argument ...] -o page.html",
        description="Run a program as `ctensor run` does, up to its first backward pass. Write one "
        "self-contained page that steps through that pass, and stop the program.",
    )
    _add_program(explain)
    explain.add_argument(
        "-o", dest="output", metavar="page.html", required=True,
        help="the page to write. Any other -o after the script's name is the script's own",
    )  # fmt: skip

    _add_bench_options(
        commands.add_parser(
            "bench",
            help="time ctensor beside PyTorch, NumPy and JAX",
            description="Time a suite of workloads, and check that the libraries' results agree. "
            "A speed-up is another library's time over ctensor's. The exit status is 1 if a "
            "workload fails, results differ or a bound is missed.",
        )
    )

    commands.add_parser("info", help="print versions, the instruction set, threads and GPUs")
    return parser


def _add_program(command: argparse.ArgumentParser) -> None:
    program = command.add_mutually_exclusive_group(required=True)
    program.add_argument("script", nargs="?", help="a Python file, as for `python script`")
    program.add_argument("-m", dest="module", metavar="module", help="as for `python -m module`")


def _add_device(command: argparse.ArgumentParser) -> None:
    command.add_argument(
        "--device", type=_usable_device, default="cpu", help="cpu (the default), cuda or cuda:N"
    )


def _add_demo_options(demo: argparse.ArgumentParser) -> None:
    demo.add_argument(
        "--data", type=Path, metavar="DIR", help="train on this folder of MNIST-format files"
    )
    demo.add_argument(
        "--epochs",
        type=_whole_number(1, 2**31),
        help="passes over the images (default: chosen from their number)",
    )
    demo.add_argument(
        "--seed",
        type=_whole_number(0, 2**64),
        default=0,
        help="seed of the first weights and the shuffling (default: 0)",
    )
    _add_device(demo)


def _add_bench_options(bench: argparse.ArgumentParser) -> None:
    add = bench.add_argument
    add(
        "names", nargs="*", metavar="NAME",
        help="a group (ops, composed, small, large, kernels, shapes), a workload, or "
        "group/workload (default: all)",
    )  # fmt: skip
    add("--list", action="store_true", help="print the workloads' names, and time nothing")
    add(
        "--against", nargs="*", choices=["torch", "numpy", "jax"], metavar="LIBRARY",
        help="any of torch, numpy and jax (default: those installed). The bounds are for the "
        "first one named, and by default for torch",
    )  # fmt: skip
    add("--mean", type=_ratio, default=0, metavar="RATIO", help="least mean speed-up of a group")
    add("--each", type=_ratio, default=0, metavar="RATIO", help="least speed-up of a workload")
    _add_device(bench)
    add("--threads", type=_whole_number(1, 1025), help="threads of each library (default: its own)")
    add("--rounds", type=_whole_number(1, 1000), default=7, help="turns of each (default: 7)")
    add(
        "--timeout", type=_whole_number(1, 10**6), default=120, metavar="SECONDS",
        help="how long a library may take over one turn (default: 120)",
    )  # fmt: skip
    add("--json", type=Path, metavar="FILE", help="write every figure to this file")
    add("--chart", type=Path, metavar="FILE.svg", help="draw the speed-ups in this SVG file")
