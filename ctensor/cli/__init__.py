"""The `ctensor` command. Each subcommand is imported only when it is used."""

from __future__ import annotations

import argparse
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from ctensor._launchers import find_launch
from ctensor.cli._arguments import parse_command_line

__all__ = ["main"]


def main(argv: Sequence[str] | None = None) -> None:
    """Run the command line `argv`, by default the process's own. A failure raises `SystemExit`."""
    options, script_arguments = parse_command_line(list(sys.argv[1:] if argv is None else argv))
    if options.command == "run" and (launch := find_launch()):
        from ctensor.distributed._ending import as_a_rank

        with as_a_rank(launch):
            _run(options, script_arguments)
    elif options.command == "run":
        _run(options, script_arguments)
    elif options.command == "explain":
        from ctensor.cli.explain import explain

        title = options.script if options.module is None else options.module
        explain(lambda: _run(options, script_arguments), title, options.output)
    else:
        with _ending_quietly():
            {"demo": _demo, "bench": _bench, "info": _info}[options.command](options)


@contextmanager
def _ending_quietly() -> Iterator[None]:
    """After Ctrl-C, or once a reader such as `head` has left, exit as the signal would have."""
    try:
        yield
        print(end="", flush=True)
    except KeyboardInterrupt:
        sys.exit(130)
    except BrokenPipeError:
        # Python flushes again as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(141)


def _run(options: argparse.Namespace, script_arguments: list[str]) -> None:
    from ctensor.cli.run import run_module, run_script

    if options.module is None:
        run_script(options.script, script_arguments)
    else:
        run_module(options.module, script_arguments)


def _demo(options: argparse.Namespace) -> None:
    from ctensor.cli.demo import demo
    from ctensor.utils._idx import DataError

    try:
        demo(options.data, options.epochs, options.seed, options.device)
    except DataError as error:
        sys.exit(f"ctensor demo: {error}")


def _bench(options: argparse.Namespace) -> None:
    from ctensor.cli.bench.command import bench

    bench(options)


def _info(options: argparse.Namespace) -> None:
    from ctensor.cli.info import print_info

    print_info()
