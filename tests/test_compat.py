"""ctensor under the name `torch`."""

import copy
import operator
import os
import sys
import textwrap
from pathlib import Path

import pytest
from fresh_process import output_of

import ctensor as ct
from ctensor.compat import install, torch


def run_python(tmp_path, source):
    """Run a script in a process of its own, since install() lasts as long as the process."""
    script = tmp_path / "script.py"
    script.write_text(textwrap.dedent(source))
    return output_of(script).splitlines()


def test_namespace_holds_the_same_objects():
    names = set(torch.__all__) - {"jit", "tensor"}
    assert {"Tensor", "nn", "optim", "zeros"} <= names <= set(dir(torch))
    assert all(getattr(torch, name) is getattr(ct, name) for name in names)


def test_tensor_follows_pytorch():
    assert torch.tensor([1, 2.5]).dtype == ct.float32


def test_missing_name_says_who_lacks_it():
    with pytest.raises(AttributeError, match=r"ctensor does not provide torch\.teleport"):
        _ = torch.teleport


def test_missing_tensor_member_says_who_lacks_it():
    weight = torch.nn.Parameter(torch.ones(1))
    with pytest.raises(AttributeError, match=r"ctensor does not provide torch\.Tensor\.stft"):
        weight.stft(4)
    assert not hasattr(torch.Tensor, "storage")
    weight.storage = "mine"
    assert weight.storage == "mine"


def test_version_compares_by_number():
    version = torch.__version__
    assert isinstance(version, str) and version[0] == "2" and version in {"2.13.0"}
    assert "2.8" < version < "10.0" and version > "2.13.0rc1" and version >= (2, 13)
    assert version == "2.13" and version != "2.1" and version != "nightly" and version != object()


def test_install_refuses_to_displace_another_torch(monkeypatch):
    other = object()
    monkeypatch.setitem(sys.modules, "torch", other)
    with pytest.raises(RuntimeError, match="already imported"):
        install()
    assert sys.modules["torch"] is other


def test_install_aliases_every_module(tmp_path):
    source = """
        import sys
        import ctensor.compat
        assert "torch" not in sys.modules
        ctensor.compat.install()
        before = list(sys.meta_path), list(sys.path)
        ctensor.compat.install()
        assert before == (sys.meta_path, sys.path)

        import torch.nn.functional as F
        from torch.optim.optimizer import Optimizer
        from torch import nn
        import torch.nn.modules.linear
        assert torch is ctensor.compat.torch and nn is ctensor.nn and F is ctensor.nn.functional
        assert Optimizer is ctensor.optim.Optimizer and torch.nn.modules.linear.Linear is nn.Linear
        print(F.__name__, F.__spec__.name)
        for statement in ("import torch.warp", "from torch import warp", "import torch.nn.warp"):
            try:
                exec(statement)
            except ImportError as error:
                print(error)
    """
    assert run_python(tmp_path, source) == [
        "ctensor.nn.functional ctensor.nn.functional",
        "ctensor does not provide torch.warp",
        "ctensor does not provide torch.warp",
        "ctensor does not provide torch.nn.warp",
    ]


@pytest.mark.parametrize("method", ["spawn", "forkserver"])
def test_workers_get_the_alias(tmp_path, method):
    source = f"""
        import multiprocessing

        def work():
            import torchvision.transforms
            import torch.nn as nn
            print(nn.__name__)

        if __name__ == "__main__":
            import ctensor.compat
            ctensor.compat.install()
            worker = multiprocessing.get_context("{method}").Process(target=work)
            worker.start()
            worker.join()
    """
    assert run_python(tmp_path, source) == ["ctensor.nn"]


def test_pytorch_only_modules_import_in_every_spelling(tmp_path):
    source = """
        import importlib, operator
        import ctensor.compat
        ctensor.compat.install()
        import torch
        for name in '''
            accelerator backends.cudnn backends.cuda backends.mps compiler distributed hub jit mps
            multiprocessing nn.parallel onnx profiler random serialization testing version xpu
            utils.tensorboard _dynamo.config
        '''.split():
            assert operator.attrgetter(name)(torch) is importlib.import_module(f"torch.{name}")
        from torch.backends import cudnn
        from torch.distributed import destroy_process_group, init_process_group
        from torch.nn.parallel.data_parallel import DataParallel
        from torch.nn.parallel.distributed import DistributedDataParallel
        from torchvision import datasets
        from torchvision.utils import save_image
        cudnn.benchmark = True
        assert torch.backends.cudnn.benchmark
        assert torch.nn.parallel.data_parallel(torch.nn.ReLU(), torch.ones(1)) == 1
        for statement in (
            "torch.jit.warp", "import torch.jit.warp", "from torch.backends import warp",
            "torch.backends.cudnn.warp", "datasets.Warp", "import torchvision.warp.drive",
            "torch.nn.functional.warp", "from torch.jit import warp", "from torch.nn import Warp",
            "import torch.nn.attention.warp",
        ):
            try:
                exec(statement)
            except (AttributeError, ImportError) as error:
                print(str(error).split(" (")[0])
    """
    assert run_python(tmp_path, source) == [
        "ctensor does not provide torch.jit.warp",
        "ctensor does not provide torch.jit.warp",
        "ctensor does not provide torch.backends.warp",
        "ctensor does not provide torch.backends.cudnn.warp",
        "ctensor does not provide torchvision.datasets.Warp",
        "ctensor does not provide torchvision.warp",
        "module 'ctensor.nn.functional' has no attribute 'warp'",
        "cannot import name 'warp' from 'ctensor.compat._pytorch.jit'",
        "cannot import name 'Warp' from 'ctensor.nn'",
        "ctensor does not provide torch.nn.attention.warp",
    ]


def test_the_names_that_programs_use_resolve():
    for word in (Path(__file__).parent / "pytorch_names.txt").read_text().split("\n", 1)[1].split():
        if word.endswith(":"):
            prefix = f"{word[:-1]}.".removeprefix("torch.")
        else:
            assert operator.attrgetter(prefix + word)(torch) is not None


def test_the_module_paths_that_programs_use_import(tmp_path):
    source = """
        import importlib
        import ctensor.compat
        ctensor.compat.install()
        for package, children in {
            "torch": "cpu fx linalg",
            "torch.autograd": "function functional",
            "torch.distributions": "categorical normal transforms utils",
            "torch.nn": "attention common_types functional init parallel",
            "torch.nn.modules": "activation container dropout linear normalization rnn sparse "
            "transformer utils",
            "torch.optim": "lbfgs lr_scheduler optimizer",
            "torch.utils": "data data.dataloader hooks",
        }.items():
            for child in children.split():
                importlib.import_module(f"{package}.{child}")
        from torch.distributions import *
        from torch.distributions.transforms import *
        from torch.nn.modules.linear import NonDynamicallyQuantizableLinear
        print(Normal.__name__, Transform.__name__)
    """
    assert run_python(tmp_path, source) == ["Normal Transform"]


def test_device_questions_have_true_answers():
    present = ct.cuda.is_available()
    assert torch.accelerator.is_available() == present == (torch.version.cuda is not None)
    assert torch.accelerator.current_accelerator() == (ct.device("cuda") if present else None)
    absent = torch.mps, torch.xpu, torch.backends.mps, torch.backends.cudnn
    assert not any(module.is_available() for module in absent)
    assert not torch.distributed.is_initialized() and not ct.ones(1).is_xpu


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: torch.onnx.export(None, (), "model.onnx"), "onnx.export is not supported"),
        (lambda: torch.profiler.schedule(), "schedule is not supported"),
        (lambda: torch.compile(abs, backend=print), "backend="),
        (lambda: torch.multiprocessing.spawn(print, join=False), "join=False"),
        (lambda: torch.ones(1, dtype=torch.complex64), "complex64, which ctensor does not"),
    ],
)
def test_what_is_missing_says_so_when_it_is_used(call, message):
    with pytest.raises((NotImplementedError, TypeError), match=message):
        call()


def test_decorators_leave_code_as_it_is():
    def double(x):
        return 2 * x

    jit = torch.jit
    bare = jit.script, jit.unused, jit.export, jit.ignore, torch.compile, torch.compiler.disable
    called = jit.ignore(drop=True), torch.compile(mode="default"), torch.compiler.disable()
    assert all(decorator(double) is double for decorator in (*bare, *called))
    assert not (jit.is_scripting() or jit.is_tracing() or torch.compiler.is_compiling())
    assert torch.profiler.record_function("label")(double)(2) == 4


def test_compiled_module_stands_for_the_original():
    model = ct.nn.Linear(2, 1)
    compiled = torch.compile(model).eval()
    assert list(compiled.state_dict()) == ["_orig_mod.weight", "_orig_mod.bias"]
    assert compiled.weight is model.weight and not (model.training or compiled.training)
    compiled.bias = None
    assert model.bias is None and ct.equal(compiled(ct.eye(2)), model.weight.t())
    assert ct.equal(copy.deepcopy(compiled).weight, model.weight)
    assert torch.compile(model, disable=True) is model


def test_data_parallel_runs_the_whole_batch():
    model = ct.nn.Linear(2, 1)
    wrapped = ct.nn.DataParallel(model, device_ids=[0, 1])
    assert list(wrapped.state_dict()) == ["module.weight", "module.bias"]
    assert ct.equal(wrapped(input=ct.eye(2)), model(ct.eye(2)))


def test_settings_are_remembered():
    torch.set_float32_matmul_precision("high")
    torch.set_num_interop_threads(3)
    assert (torch.get_float32_matmul_precision(), torch.get_num_interop_threads()) == ("high", 3)
    torch.use_deterministic_algorithms(True)
    assert torch.are_deterministic_algorithms_enabled()
    torch.use_deterministic_algorithms(False)
    with pytest.raises(ValueError, match="fast"):
        torch.set_float32_matmul_precision("fast")


@pytest.mark.parametrize("enabled", [True, False])
def test_fork_rng(enabled):
    torch.random.manual_seed(1)
    with pytest.raises(KeyError), torch.random.fork_rng(enabled=enabled):
        inside = ct.rand(3)
        raise KeyError
    assert ct.equal(ct.rand(3), inside) == enabled


def test_spawn_reports_the_first_failure(tmp_path):
    def work(index, action):
        if index == 1:
            action()
        (tmp_path / str(index)).touch()

    def spawn(action):
        torch.multiprocessing.spawn(work, (action,), nprocs=2, start_method="fork")

    spawn(int)
    assert sorted(os.listdir(tmp_path)) == ["0", "1"]
    with pytest.raises(torch.multiprocessing.ProcessRaisedException, match="ZeroDivisionError"):
        spawn(lambda: 1 / 0)
    with pytest.raises(torch.multiprocessing.ProcessExitedException, match=r"process 1 .* code 3"):
        spawn(lambda: os._exit(3))


def test_safetensors_own_functions(tmp_path):
    source = f"""
        import ctensor.compat
        ctensor.compat.install()
        import torch, safetensors.torch as library
        path = {str(tmp_path / "weights")!r}
        tensors = dict(a=torch.arange(6).view(2, 3).bfloat16(), b=torch.ones(0), c=torch.tensor(7))
        library.save_file(tensors, path)
        torch.testing.assert_close(library.load_file(path), tensors)
        torch.testing.assert_close(library.load(library.save(tensors)), tensors)
        with library.safe_open(path, framework="pt") as file:
            print(file.get_slice("a")[1, 1:].tolist())
        model = torch.nn.Sequential(torch.nn.Linear(2, 2), torch.nn.Linear(2, 2))
        model[1].weight = model[0].weight
        library.save_model(model, path)
        print(sorted(library.load_file(path)))
    """
    assert run_python(tmp_path, source) == ["[4.0, 5.0]", "['0.bias', '0.weight', '1.bias']"]


def test_summary_writer_takes_tensors(tmp_path):
    source = f"""
        import pathlib, struct
        import ctensor.compat
        ctensor.compat.install()
        import torch
        from torch.utils.tensorboard import SummaryWriter
        from tensorboardX.proto.event_pb2 import Event
        weight = torch.full((3, 4, 4), 0.5, requires_grad=True)
        with SummaryWriter(pathlib.Path({str(tmp_path / "logs")!r})) as writer:
            writer.add_scalar("loss", weight.sum(), global_step=torch.tensor(3))
            writer.add_histogram("weights", weight.bfloat16(), 4)
            writer.add_image("picture", weight, 5)
            writer.add_text("note", "hello", 6)
        (log,) = pathlib.Path(writer.log_dir).iterdir()
        data = log.read_bytes()
        while data:
            (size,) = struct.unpack_from("<Q", data)
            event, data = Event.FromString(data[12 : 12 + size]), data[16 + size :]
            for value in event.summary.value:
                print(event.step, value.tag, value.simple_value + value.histo.num)
    """
    assert run_python(tmp_path, source) == [
        "3 loss 24.0",
        "4 weights 48.0",
        "5 picture 0.0",
        "6 note/text_summary 0.0",
    ]
