"""Compiles a kernel with NVRTC when it is first used, and keeps the result on disk."""

from __future__ import annotations

import contextlib
import functools
import hashlib
import os
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

import platformdirs
from cuda.bindings import nvrtc

SOURCES = Path(__file__).parent / "kernels"
SHARED_HEADERS = Path(__file__).parent.parent

# No contraction, as on the CPU: a result must not depend on whether its op was fused.
OPTIONS = ("--std=c++17", "--device-as-default-execution-space", "--fmad=false")


class Compiled(NamedTuple):
    symbol: bytes
    cubin: bytes


def compiled(kernel: str, capability: tuple[int, int]) -> Compiled:
    """`kernel` is the C++ name of one instance of a template, such as "softmax::forward<float>"."""
    file = kernel.partition("::")[0] + ".cu"
    options = (*OPTIONS, "--gpu-architecture=sm_{}{}".format(*capability))
    recipe = repr((kernel, options, version(), _digest_of(file))).encode()
    path = cache_folder() / f"{hashlib.sha256(recipe).hexdigest()}.cubin"
    result = _read(path, recipe)
    if result is None:
        result = _compile(file, kernel, options)
        # A cache that cannot be written only costs time.
        with contextlib.suppress(OSError):
            _write(path, recipe, result)
    return result


@functools.cache
def version() -> tuple[int, ...]:
    return tuple(nvrtc.nvrtcVersion()[1:])


def cache_folder() -> Path:
    return Path(os.environ.get("CTENSOR_CUDA_CACHE") or platformdirs.user_cache_path("ctensor"))


@functools.cache
def _headers() -> dict[str, bytes]:
    paths = sorted([*SOURCES.glob("*.cuh"), *SHARED_HEADERS.glob("*.hpp")])
    standard = dict.fromkeys(["cstdint", "cstring"], b'#include "freestanding.cuh"')
    return standard | {path.name: path.read_bytes() for path in paths}


@functools.cache
def _source(file: str) -> bytes:
    return (SOURCES / file).read_bytes() + b"\nusing namespace ctensor;\n"


@functools.cache
def _digest_of(file: str) -> str:
    return hashlib.sha256(b"".join([_source(file), *_headers().values()])).hexdigest()


def _read(path: Path, recipe: bytes) -> Compiled | None:
    """None if the file is missing or damaged. The driver must never see a damaged one."""
    try:
        content = path.read_bytes()
    except OSError:
        return None
    checksum, body = content[:32], content[32:]
    if checksum != hashlib.sha256(recipe + body).digest():
        return None
    return Compiled(*body.split(b"\0", 1))


def _write(path: Path, recipe: bytes, result: Compiled) -> None:
    """Renames a whole file into place, so that a process racing with this one reads all or none."""
    body = b"\0".join(result)
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        draft = Path(folder, path.name)
        draft.write_bytes(hashlib.sha256(recipe + body).digest() + body)
        draft.replace(path)


def _checked(returned: tuple[Any, ...]) -> Any:
    if returned[0]:
        raise RuntimeError(f"NVRTC failed with {returned[0].name}")
    return returned[-1]


def _fetched(program: object, get_size: Any, get: Any) -> bytes:
    buffer = bytearray(_checked(get_size(program)))
    _checked(get(program, buffer))
    return bytes(buffer)


def _compile(file: str, kernel: str, options: tuple[str, ...]) -> Compiled:
    texts, names = list(_headers().values()), [name.encode() for name in _headers()]
    program = _checked(
        nvrtc.nvrtcCreateProgram(_source(file), file.encode(), len(names), texts, names)
    )
    try:
        _checked(nvrtc.nvrtcAddNameExpression(program, kernel.encode()))
        if nvrtc.nvrtcCompileProgram(program, len(options), [x.encode() for x in options])[0]:
            log = _fetched(program, nvrtc.nvrtcGetProgramLogSize, nvrtc.nvrtcGetProgramLog)
            raise RuntimeError(f"NVRTC could not compile {kernel}:\n{log[:-1].decode()}")
        symbol = _checked(nvrtc.nvrtcGetLoweredName(program, kernel.encode()))
        return Compiled(symbol, _fetched(program, nvrtc.nvrtcGetCUBINSize, nvrtc.nvrtcGetCUBIN))
    finally:
        nvrtc.nvrtcDestroyProgram(program)
