"""The `ctensor` command. Each subcommand is imported only when it is used."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

import ctensor

__all__ = ["main"]


def main(argv: Sequence[str] | None = None) -> None:
    """Run the command line `argv`, by default the process's own. A failure raises `SystemExit`."""
    ours, script_arguments = _split(list(sys.argv[1:] if argv is None else argv))
    options = _parser().parse_args(ours)
    if options.command == "run":
        from ctensor.cli.run import run_module, run_script

        if options.module is None:
            run_script(options.script, script_arguments)
        else:
            run_module(options.module, script_arguments)
    elif options.command == "demo":
        _demo(options)
    else:
        from ctensor.cli.info import print_info

        print_info()


def _demo(options: argparse.Namespace) -> None:
    from ctensor.cli.demo import demo
    from ctensor.utils._idx import DataError

    try:
        demo(options.data, options.epochs, options.seed, options.device)
    except DataError as error:
        sys.exit(f"ctensor demo: {error}")
    except KeyboardInterrupt:
        sys.exit(130)


def _split(arguments: list[str]) -> tuple[list[str], list[str]]:
    """Keep what follows `run`'s script or module away from argparse, which would interpret it."""
    if arguments[:1] != ["run"]:
        return arguments, []
    end = 3 if arguments[1:2] in (["-m"], ["--"]) else 2
    return arguments[:end], arguments[end:]


def _whole_number(lowest: int, limit: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not text.isdecimal() or not lowest <= int(text) < limit:
            raise argparse.ArgumentTypeError(
                f"expected a whole number from {lowest} to {limit - 1}, got {text!r}"
            )
        return int(text)

    return parse


def _usable_device(text: str) -> ctensor.Device:
    try:
        return ctensor.empty(0, device=text).device
    except RuntimeError as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="ctensor", description="Tensors and autograd in Cython.")
    parser.add_argument("--version", action="version", version=f"ctensor {ctensor.__version__}")
    commands = parser.add_subparsers(dest="command", required=True)

    demo = commands.add_parser("demo", help="train a classifier on handwritten digits")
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
    demo.add_argument(
        "--device", type=_usable_device, default="cpu", help="cpu (the default), cuda or cuda:N"
    )

    run = commands.add_parser(
        "run",
        help="run a program written for PyTorch",
        usage="%(prog)s (script | -m module) [argument ...]",
        description="Run a Python program in which `import torch` gives ctensor.",
    )
    program = run.add_mutually_exclusive_group(required=True)
    program.add_argument("script", nargs="?", help="a Python file, as for `python script`")
    program.add_argument("-m", dest="module", metavar="module", help="as for `python -m module`")

    commands.add_parser("info", help="print versions, the instruction set, threads and GPUs")
    return parser
