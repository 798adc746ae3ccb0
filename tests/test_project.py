"""The shape of the source tree: imports point down, stubs are current, and importing stays light."""

import re
import subprocess
import sys
from pathlib import Path

import generate_coverage
import generate_stubs
import pin_kinds
import pytest

import ctensor as ct

PACKAGE = Path(ct.__file__).parent

# Lowest first. A module may import from its own row and from earlier ones.
LAYERS = [
    "_lazy _launchers _mode _capturing _source_lines _observing _guard _hooks _support _abi "
    "_size dtypes devices layouts options grad_mode",
    "_storage _node _core _scalars _geometry _methods",
    "_backends",
    "_interop _dlpack _view_nodes _history _saved _derivative _signature _dispatch _pointwise _fused _callables",
    "_container _construct _trees _indexing _generator _random_engines _printing return_types",
    "ops",
    "autograd amp",
    "distributed",
    "aten distributions linalg nn optim sparse special utils",
    "cuda func serialization testing",
    "jit",
    "explain",
    "__init__",
    "compat",
    "cli __main__",
]
HEIGHTS = {name: height for height, row in enumerate(LAYERS) for name in row.split()}
IMPORT = re.compile(
    r"^\s*(?:from ctensor c?import (\([^)]*\)|.*)|(?:from|c?import) ctensor\.(\w+)|import (ctensor)\b)",
    re.MULTILINE,
)


def imported_parts(source):
    for listed, part, package in IMPORT.findall(source):
        if package:
            yield "__init__"
        for name in [part] if part else re.findall(r"(?<!as )\b(?!as\b)\w+", listed.split("#")[0]):
            yield name if name in HEIGHTS or part else "__init__"


def test_imports_point_down():
    upward = [
        f"{path.relative_to(PACKAGE)} imports {part}"
        for path in PACKAGE.rglob("*")
        if path.suffix in (".py", ".pyx", ".pxd")
        if path != PACKAGE / "__init__.py"
        for part in imported_parts(path.read_text())
        if HEIGHTS[part] > HEIGHTS[path.relative_to(PACKAGE).parts[0].split(".")[0]]
    ]
    assert not upward


def stale(texts):
    return [path.name for path, text in texts.items() if path.read_text() != text]


def test_generated_stubs_are_current():
    assert not stale(generate_stubs.stubs()), "run `make stubs`"


def test_the_list_of_names_is_current():
    assert generate_coverage.PAGE.read_text() == generate_coverage.page(), "run `make stubs`"


def test_the_pinned_kinds_are_current():
    assert not stale(pin_kinds.lists()), "run `make stubs`"


def test_the_reference_is_current():
    # In a fresh process, since `compat` adds to what is listed.
    subprocess.run(
        [sys.executable, PACKAGE.parent / "tools/generate_reference.py", "--check"], check=True
    )


def test_every_public_name_exists():
    for module in (ct, ct.autograd, ct.func, ct.nn, ct.nn.functional, ct.optim, ct.sparse):
        assert all(hasattr(module, name) for name in module.__all__)


def test_importing_for_training_loads_nothing_optional():
    code = "import sys, ctensor.nn, ctensor.optim; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    )
    optional = {"tqdm", "numpy.random", "ctensor.cli", "ctensor.compat", "ctensor.func"}
    optional |= {"ctensor.nn.modules.rnn", "ctensor.optim.lbfgs"}
    assert "ctensor.nn" in loaded.stdout.split()
    assert not optional & set(loaded.stdout.split())


@pytest.mark.parametrize(
    "code",
    [
        "assert nn.__dict__['GELU'] is vars(nn.modules)['GELU'] is nn.modules.activation.GELU",
        "assert optim.__dict__['RMSprop'] is optim.rmsprop.RMSprop",
        "from ctensor.nn import *; assert Fold is nn.modules.fold.Fold and functional.relu",
        "assert 'LSTM' in dir(nn) and pickle.loads(pickle.dumps(nn)) is nn",
        "assert all(getattr(nn.modules, file) for file in PUBLIC_FILES)",
    ],
)
def test_what_loads_on_first_use_can_be_found_in_every_way(code):
    files = [path.stem for path in (Path(ct.__file__).parent / "nn/modules").glob("[a-z]*.py")]
    setup = f"import pickle; from ctensor import nn, optim; PUBLIC_FILES = {files[::-1]}"
    subprocess.run([sys.executable, "-c", f"{setup}\n{code}"], check=True)
