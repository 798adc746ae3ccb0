"""Lowering graphs to instructions, and running them."""

import gc
import signal
import sys
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import pytest
from interpreted_graphs import check_lstm, interpreter, run

import ctensor as ct

CHECKED = """
graph(%a : Tensor, %b : Tensor):
  %x : Float(2:2, 2:1, device=cpu, requires_grad=1), %y : Float(3:3, 3:1), %ok : bool = prim::TypeCheck(%a, %b)
  return (%x, %y, %ok)
"""
SWAPPING_LOOP = """
graph(%a : Tensor, %b : Tensor, %n : int):
  %always : bool = prim::Constant[value=1]()
  %x, %y = prim::Loop(%n, %always, %a, %b)
    block0(%i : int, %p, %q):
      %sum = aten::add(%p, %b, %i)
      -> (%always, %q, %sum)
  return (%x, %y)
"""


def swapping_loop(a, b, n):
    p, q = a, b
    for i in range(n):
        p, q = q, p.add(b, alpha=i)
    return [p, q]


def test_type_check():
    state = interpreter(CHECKED)
    a, b = ct.zeros(2, 2, requires_grad=True), ct.ones(3, 3)
    stack = [a, b]
    state.run(stack)
    assert stack[0] is a and stack[1] is b and stack[2] is True
    for stack in [a, ct.ones(2, 2)], [a.detach(), b], [a.int(), b], [a, b.double()], [a, b.t()]:
        state.run(stack)
        assert stack[2] is False


@pytest.mark.parametrize(
    ("stated", "matches"),
    [
        ("Tensor", True),
        ("FloatTensor", True),
        ("Float(*, 3)", True),
        ("Float(*, *, strides=[*, 2], requires_grad=0)", True),
        ("Tensor(device=cpu)", True),
        ("DoubleTensor", False),
        ("Float(*)", False),
        ("Float(*, 2)", False),
        ("Float(*, *, strides=[*, 1])", False),
        ("Tensor(requires_grad=1)", False),
        ("Tensor(device=cuda)", False),
        ("Tensor(device=cuda:7)", False),
        ("Tensor(device=mps)", False),
    ],
)
def test_type_check_compares_only_what_is_stated(stated, matches):
    for node in (
        f"%y : {stated}, %ok : bool = prim::TypeCheck(%x)",
        f"%y : Tensor, %ok : bool = prim::TypeCheck[types=[{stated}]](%x)",
    ):
        assert run(f"graph(%x):\n{node}\nreturn (%ok)", ct.ones(3, 2).t()) == [matches]


def test_a_sparse_tensor_has_no_strides_to_match():
    text = "graph(%x):\n%y : Float(2:0), %ok : bool = prim::TypeCheck(%x)\nreturn (%ok)"
    assert run(text, ct.ones(1).expand(2)) == [True]
    assert run(text, ct.ones(2).to_sparse()) == [False]


def test_lstm_equals_eager_bit_for_bit():
    check_lstm("cpu")


@pytest.mark.parametrize("trips", [-1, 0, 1, 4])
def test_a_loop_carries_its_values_all_at_once(trips):
    a, b = ct.randn(3), ct.randn(3)
    assert all(map(ct.equal, run(SWAPPING_LOOP, a, b, trips), swapping_loop(a, b, trips)))


def test_only_the_top_of_the_stack_is_used():
    stack = ["below", ct.ones(1), ct.ones(1), 2]
    interpreter(SWAPPING_LOOP).run(stack)
    assert len(stack) == 3 and stack[0] == "below"


def test_the_listing():
    code = ct.jit.Code(ct.jit.parse_ir(SWAPPING_LOOP), "swap")
    lines = str(code).splitlines()
    assert "%sum = add_scaled(%p, %b, alpha=%i); free %i, %p" in lines[2]
    assert lines[-1].endswith("RETURN(%x, %y)")
    assert code.name == "swap" and "swap" in repr(code)


def test_no_python_frame_lies_before_an_op():
    state = interpreter("""
        graph(%x):
          %double : int = prim::Constant[value=7]()
          %one : int = prim::Constant[value=1]()
          %y = aten::add(%x, %x, %one)
          %z = aten::tanh_(%y)
          %total = aten::sum(%z, %double)
          return (%total)""")
    stack, frames = [ct.ones(2)], []
    sys.setprofile(lambda frame, event, _: event == "call" and frames.append(frame.f_code.co_name))
    state.run(stack)
    sys.setprofile(None)
    assert not frames
    assert stack[0].dtype is ct.float64


class Watcher(dict):
    """Each `prim::GetAttr` on it notes which of the tensors it has given out are still alive."""

    def __init__(self):
        self.given, self.alive = {}, {}

    def __contains__(self, name):
        return True

    def __getitem__(self, name):
        self.alive[name] = " ".join(key for key, ref in self.given.items() if ref() is not None)
        tensor = ct.ones(1)
        self.given[name] = weakref.ref(tensor)
        return tensor


def lifetimes(body, *arguments):
    """`%name = ?` makes a tensor. The answer says which were alive when each was made."""
    lines = [
        line.replace("?", f'prim::GetAttr[name="{line.split()[0][1:]}"](%watcher)')
        for line in body.strip().splitlines()
    ]
    watcher = Watcher()
    run(
        "graph(%watcher : Watcher, %flag : bool, %n : int):\n" + "\n".join(lines),
        watcher,
        *arguments,
    )
    assert not any(ref() for ref in watcher.given.values())
    return watcher.alive


def test_values_are_freed_at_their_last_use():
    body = """
        %unused = ?
        %a = ?
        %b = ?
        %pair : (Tensor, Tensor) = prim::TupleConstruct(%a, %b)
        %first, %second = prim::TupleUnpack(%pair)
        %c = ?
        %y = aten::mul(%first, %c)
        %d = ?
        return (%y)"""
    assert lifetimes(body, True, 0) == {"unused": "", "a": "", "b": "a", "c": "a", "d": ""}


def test_a_branch_frees_what_only_the_other_needs():
    body = """
        %a = ?
        %b = ?
        %y = prim::If(%flag)
          block0():
            %then = ?
            %z = aten::neg(%a)
            %later = ?
            -> (%z)
          block1():
            %else = ?
            -> (%b)
        %after = ?
        return ()"""
    start = {"a": "", "b": "a", "after": ""}
    assert lifetimes(body, True, 0) == start | {"then": "a", "later": ""}
    assert lifetimes(body, False, 0) == start | {"else": "b"}


@pytest.mark.parametrize("trips", [0, 1, 3])
def test_a_loop_keeps_what_its_body_needs_until_it_ends(trips):
    body = """
        %outer = ?
        %first = ?
        %last = prim::Loop(%n, %flag, %first)
          block0(%i : int, %carried):
            %y = aten::mul(%carried, %outer)
            %next = ?
            -> (%flag, %next)
        %after = ?
        return ()"""
    alive = lifetimes(body, True, trips)
    assert alive["after"] == "" and alive.get("next") == ("outer" if trips else None)


def test_a_failed_run_frees_its_values_and_keeps_the_stack():
    state = interpreter("""graph(%watcher : Watcher, %x):
      %a = prim::GetAttr[name="a"](%watcher)
      %y = aten::mm(%a, %x)
      return (%y, %a)""")
    watcher, x = Watcher(), ct.ones(2)
    stack = [watcher, x]
    with pytest.raises(RuntimeError) as caught:
        state.run(stack)
    assert caught.value.__notes__ == ["at line 3 of the graph 'test': %y = aten::mm(%a, %x)"]
    assert len(stack) == 2 and stack[0] is watcher and stack[1] is x
    del caught
    gc.collect()
    assert watcher.given["a"]() is None


@pytest.mark.parametrize(
    ("stated", "value", "message"),
    [
        ("Tensor", 1.0, "the input %x must be a Tensor, not float"),
        ("Tensor", None, "must be a Tensor, not NoneType"),
        ("int", True, "must be of type int, not bool"),
        ("int", 1.5, "must be of type int, not float"),
        ("Tensor?[]", [None, 1], "each item of the input %x must be a Tensor, not int"),
        ("(int, str)", (1, 2), "item 1 of the input %x must be of type str"),
        ("(int, str)", (1,), "not tuple of length 1"),
        ("Dict(str, int)", {1: 1}, "each key"),
        ("__torch__.Net", len, "must be a module or a mapping"),
        ("Any", len, "must be a tensor or a plain value"),
    ],
)
def test_arguments_of_the_wrong_kind(stated, value, message):
    with pytest.raises(TypeError, match=message):
        run(f"graph(%x : {stated}):\nreturn (%x)", value)


def test_arguments_are_converted():
    text = "graph(%a : float, %b : int[], %c : Device, %d : int):\nreturn (%a, %b, %c, %d)"
    found = run(text, 2, ct.Size([3]), "cpu", ct.float32)
    assert repr(found) == repr([2.0, [3], ct.device("cpu"), 6])


def test_misuse():
    with pytest.raises(TypeError, match=r"needs 2 inputs \(%a, %b\), but the stack has 1"):
        run(CHECKED, ct.ones(1))
    with pytest.raises(TypeError, match="parse_ir"):
        ct.jit.Code(CHECKED)
    for wrong in None, (ct.ones(1), ct.ones(1)):
        with pytest.raises(TypeError):
            interpreter(CHECKED).run(wrong)
        with pytest.raises(TypeError):
            ct.jit.InterpreterState(wrong)


def test_each_run_has_its_own_copy_of_a_constant_list():
    state = interpreter("""graph(%n : int):
      %items : int[] = prim::Constant[value=[1]]()
      %same : int[] = aten::append(%items, %n)
      return (%items)""")
    for n in 2, 3:
        stack = [n]
        state.run(stack)
        assert stack == [[1, n]]


def test_a_run_can_start_inside_another():
    state = interpreter("""graph(%source : Source, %x):
      %doubled = aten::add(%x, %x)
      %inner = prim::GetAttr[name="inner"](%source)
      %y = aten::add(%doubled, %inner)
      return (%y)""")

    class Source(dict):
        def __getitem__(self, name):
            stack = [{"inner": ct.tensor(1)}, ct.tensor(10)]
            state.run(stack)
            return stack[0]

    stack = [Source(inner=None), ct.tensor(100)]
    state.run(stack)
    assert stack[0].item() == 221


def test_threads_share_one_state():
    state = interpreter(SWAPPING_LOOP)

    def agrees(seed):
        a, b = ct.full([70_000], float(seed)), ct.full([70_000], 1 / (seed + 1))
        stack = [a, b, 40]
        state.run(stack)
        return all(map(ct.equal, stack, swapping_loop(a, b, 40)))

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(agrees, range(8)))


def test_ctrl_c_stops_a_loop_that_calls_nothing():
    state = interpreter("""graph(%n : int, %always : bool):
      = prim::Loop(%n, %always)
        block0(%i : int):
          -> (%always)
      return ()""")
    stack = [2**62, True]
    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            threading.Timer(0.02, signal.raise_signal, [signal.SIGINT]).start()
            state.run(stack)
    finally:
        signal.signal(signal.SIGINT, earlier)
    assert stack == [2**62, True]
