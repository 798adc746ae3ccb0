"""A graph that lies about its types, or nests without end, gets an error."""

import pytest
from interpreted_graphs import run

import ctensor as ct
from ctensor.jit._operators.calls import METHODS

QUESTIONS = "dim element_size numel storage_offset is_floating_point is_nonzero size stride"


@pytest.mark.parametrize("kind", [*METHODS, *(f"aten::{name}" for name in QUESTIONS.split())])
def test_a_method_is_called_only_on_a_tensor(kind):
    result = "bool" if "is_" in kind else "int[]" if kind[6:] in ("size", "stride") else "int"
    text = f"""
    graph(%text : str):
      %x : Tensor = prim::unchecked_cast(%text)
      %y : {result} = {kind}(%x)
      return (%y)
    """
    with pytest.raises(TypeError, match="is a method of Tensor, not of str"):
        run(text, "x" * 1000)


NESTINGS = [
    "%new : (Any) = prim::TupleConstruct(%old)",
    "%new : Any = trace::slice(%old, %old, %old)",
    """%table : Dict(int, Any) = prim::DictConstruct(%i, %old)
       %items : (int, Any)[] = aten::items(%table)
       %new : (int, Any) = prim::ListUnpack(%items)""",
]


@pytest.mark.parametrize("nesting", NESTINGS)
def test_a_loop_cannot_nest_tuples_without_end(nesting):
    text = f"""
    graph(%trips : int, %always : bool, %first : Any):
      %last : Any = prim::Loop(%trips, %always, %first)
        block0(%i : int, %old : Any):
          {nesting}
          %next : Any = prim::unchecked_cast(%new)
          -> (%always, %next)
      return (%trips)
    """
    assert run(text, 32, True, 0) == [32]
    with pytest.raises(ValueError, match="nested beyond the limit of 32"):
        run(text, 33, True, 0)


@pytest.mark.parametrize("kind", ["aten::as_strided_", "method::as_strided_"])
def test_as_strided_in_place_stays_inside_its_storage(kind):
    text = f"""
    graph(%x : Tensor, %size : int[], %stride : int[], %offset : int):
      %y : Tensor = {kind}(%x, %size, %stride, %offset)
      return (%y)
    """
    x = ct.arange(6)
    assert run(text, x, [2], [3], 1)[0] is x and x.tolist() == [1, 4]
    for size, stride, offset in (3, 3, 1), (2, -1, 0), (1, 1, -1), (5, 2**62, 0):
        with pytest.raises((RuntimeError, ValueError)):
            run(text, x, [size], [stride], offset)
    assert x.tolist() == [1, 4]


def test_embedding_renorm_shortens_only_rows_that_exist():
    text = """
    graph(%weight : Tensor, %indices : Tensor, %most : float, %p : float):
      %y : Tensor = aten::embedding_renorm_(%weight, %indices, %most, %p)
      return (%y)
    """
    weight = ct.tensor([[3.0, 4.0], [6.0, 8.0], [0.3, 0.4]])
    assert run(text, weight, ct.tensor([0, 2]), 1.0, 2.0)[0] is weight
    assert weight.allclose(ct.tensor([[0.6, 0.8], [6.0, 8.0], [0.3, 0.4]]))
    with pytest.raises(IndexError):
        run(text, weight, ct.tensor([10**9]), 1.0, 2.0)
