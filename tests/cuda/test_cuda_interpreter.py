"""Graphs on CUDA."""

from interpreted_graphs import check_lstm, run

import ctensor as ct


def test_lstm_equals_eager_bit_for_bit():
    check_lstm("cuda")


def test_type_check_compares_the_device():
    stated = {"cpu": False, "cuda": True, "cuda:0": True, "cuda:99": False}
    for device, matches in stated.items():
        text = f"""graph(%x):
          %y : Tensor(device={device}), %ok : bool = prim::TypeCheck(%x)
          return (%ok)"""
        assert run(text, ct.ones(2, device="cuda")) == [matches]


def test_a_factory_follows_its_input_and_a_traced_number_stays_on_the_cpu():
    text = """graph(%x):
      %none : NoneType = prim::Constant()
      %half : Double(requires_grad=0, device=cpu) = prim::Constant[value={0.5}]()
      %device : Device = prim::device(%x)
      %size : int[] = aten::size(%x)
      %ones = aten::ones(%size, %none, %none, %device, %none)
      %y = aten::mul(%ones, %half)
      return (%y)"""
    (y,) = run(text, ct.zeros(2, device="cuda"))
    assert y.is_cuda and y.dtype is ct.float32 and y.tolist() == [0.5, 0.5]
