"""What the tests of the interpreter share, on every device."""

import ctensor as ct

LSTM = """
graph(%x : Tensor, %h : Tensor, %c : Tensor, %wx : Tensor, %wh : Tensor):
  %one : int = prim::Constant[value=1]()
  %from_x : Tensor = aten::mm(%x, %wx)
  %from_h : Tensor = aten::mm(%h, %wh)
  %gates : Tensor = aten::add(%from_x, %from_h, %one)
  %i : Tensor, %f : Tensor, %g : Tensor, %o : Tensor = prim::ConstantChunk[chunks=4, dim=1](%gates)
  %i.1 : Tensor = aten::sigmoid(%i)
  %f.1 : Tensor = aten::sigmoid(%f)
  %g.1 : Tensor = aten::tanh(%g)
  %o.1 : Tensor = aten::sigmoid(%o)
  %kept : Tensor = aten::mul(%f.1, %c)
  %new : Tensor = aten::mul(%i.1, %g.1)
  %c.1 : Tensor = aten::add(%kept, %new, %one)
  %squashed : Tensor = aten::tanh(%c.1)
  %h.1 : Tensor = aten::mul(%o.1, %squashed)
  return (%h.1, %c.1)
"""


def interpreter(text):
    return ct.jit.InterpreterState(ct.jit.Code(ct.jit.parse_ir(text), "test"))


def run(text, *arguments):
    stack = list(arguments)
    interpreter(text).run(stack)
    return stack


def eager_lstm(x, h, c, wx, wh):
    i, f, g, o = (x.mm(wx) + h.mm(wh)).chunk(4, 1)
    i, f, g, o = i.sigmoid(), f.sigmoid(), g.tanh(), o.sigmoid()
    c = f * c + i * g
    return [o * c.tanh(), c]


def check_lstm(device):
    """Several steps of one interpreter give eager's values and gradients, bit for bit."""
    ct.manual_seed(0)
    state = interpreter(LSTM)
    weights = [ct.randn(64, n, device=device).t().requires_grad_() for n in (8, 16)]
    found = expected = [ct.randn(4, 16, device=device) for _ in range(2)]
    for x in ct.randn(5, 4, 8, device=device):
        found, expected = [x, *found, *weights], eager_lstm(x, *expected, *weights)
        state.run(found)
        assert len(found) == 2 and all(map(ct.equal, found, expected))
    gradients = [ct.autograd.grad(h.sum(), weights) for h, _ in (found, expected)]
    assert all(map(ct.equal, *gradients))
