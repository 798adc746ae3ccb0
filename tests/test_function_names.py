"""Functions pickle by their public names, so that no stored file depends on the source's layout."""

import enum
import inspect
import io
import pickle
import pydoc

import pytest

import ctensor as ct
import ctensor.nn.functional as F
from ctensor.ops._declare import METHODS

MODULES = ct, F, ct.linalg, ct.special, ct.sparse


def functions_of(module):
    members = (getattr(module, name) for name in module.__all__)
    return [member for member in members if callable(member) and not inspect.isclass(member)]


def pickled_path(function):
    class Naming(pickle.Unpickler):
        def find_class(self, module, name):
            return f"{module}:{name}"

    data = pickle.dumps(function)
    assert pickle.loads(data) is function
    return Naming(io.BytesIO(data)).load()


@pytest.mark.parametrize("module", MODULES, ids=lambda module: module.__name__)
def test_every_function_pickles_by_a_public_name(module):
    top_level = functions_of(ct)
    for function in functions_of(module):
        home = ct if function in top_level else module
        path, _, name = pickled_path(function).partition(":")
        assert path == home.__name__
        assert name in home.__all__


def test_every_declared_method_pickles_by_a_public_name():
    for method in METHODS.values():
        if inspect.isfunction(inspect.unwrap(method)) and method is not ct.Tensor._gather_into_base:
            assert pickled_path(method).startswith("ctensor:")


@pytest.mark.parametrize(
    "function, path",
    [
        (ct.tril, "ctensor:tril"),
        (ct.absolute, "ctensor:abs"),
        (ct.is_signed, "ctensor:is_signed"),
        (ct.special.expit, "ctensor:sigmoid"),
        (ct.linalg.norm, "ctensor.linalg:norm"),
        (F.pixel_shuffle, "ctensor.nn.functional:pixel_shuffle"),
        (F.unfold, "ctensor.nn.functional:unfold"),
        (ct.Tensor.float, "ctensor:Tensor.float"),
        (ct.Tensor.__div__, "ctensor:Tensor.__truediv__"),
    ],
)
def test_which_name_a_function_pickles_by(function, path):
    assert pickled_path(function) == path


@pytest.mark.parametrize("module", MODULES, ids=lambda module: module.__name__)
def test_a_checkpoint_has_pytorchs_name_for_every_function(module):
    file, functions = io.BytesIO(), functions_of(module)
    ct.save(functions, file)
    assert b"cctensor" not in file.getvalue()
    assert ct.load(io.BytesIO(file.getvalue()), weights_only=False) == functions


def test_help_shows_an_ops_parameters():
    assert "matmul(input, other)" in pydoc.render_doc(ct.matmul)
    assert "tril(input, diagonal=0)" in pydoc.render_doc(ct.tril)


def test_an_op_in_a_class_is_a_plain_value():
    class Layer:
        activation = ct.relu

    class Activation(enum.Enum):
        RELU = ct.relu

    assert Layer().activation is Activation.RELU.value is ct.relu
