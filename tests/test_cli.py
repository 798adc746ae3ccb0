"""The `ctensor` command."""

import gzip
import os
import re
import struct
import subprocess
import sys

import numpy as np
import pytest

import ctensor as ct
from ctensor.cli import main

IMAGES, LABELS = "train-images-idx3-ubyte", "train-labels-idx1-ubyte"
REPORT = """
import atexit, sys
print(__name__, sys.argv, sys.path[0], __file__, __package__, sorted(globals()))
atexit.register(lambda: print(vars(sys.modules["__main__"]) is globals()))
"""


def python(folder, *arguments):
    command = [sys.executable, *arguments]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=120)
    return done.returncode, done.stdout, done.stderr


def ctensor_run(folder, *arguments):
    return python(folder, "-m", "ctensor", "run", *arguments)


def idx(shape, elements=None):
    header = bytes([0, 0, 8, len(shape)]) + struct.pack(f">{len(shape)}I", *shape)
    return header + (bytes(int(np.prod(shape))) if elements is None else elements)


def accuracy(capsys):
    last_line = capsys.readouterr().out.splitlines()[-1]
    return float(re.fullmatch(r"test accuracy: (\d+\.\d)%", last_line)[1])


@pytest.fixture
def folder(tmp_path):
    """Images of 2 by 2 pixels, in which the label is the place of the one bright pixel."""
    labels = np.arange(40, dtype=np.uint8) % 4
    images = idx((40, 2, 2), (np.eye(4, dtype=np.uint8)[labels] * 255).tobytes())
    (tmp_path / IMAGES).write_bytes(images)
    (tmp_path / LABELS).write_bytes(idx((40,), labels.tobytes()))
    (tmp_path / "t10k-images.idx3-ubyte").write_bytes(images)
    (tmp_path / "t10k-labels-idx1-ubyte.gz").write_bytes(
        gzip.compress(idx((40,), labels.tobytes()))
    )
    return tmp_path


@pytest.mark.parametrize(
    ("arguments", "ending"),
    [
        (["app/job.py", "--help", "--", "-m", "x"], "sys.exit(3)"),
        (["-m", "app.job", "-h"], "1 / 0"),
        (["app"], "sys.exit('gave up')"),
        (["app/job.py"], "(lambda: 1 / 0)()"),
        (["app/job.py"], "raise KeyboardInterrupt"),
        (["app/job.py"], "def broken(:"),
        (["-m", "absent"], ""),
    ],
)
def test_run_behaves_as_python_does(tmp_path, arguments, ending):
    (tmp_path / "app").mkdir()
    for name in ("job.py", "__main__.py"):
        (tmp_path / "app" / name).write_text(REPORT + ending + "\n")
    assert ctensor_run(tmp_path, *arguments) == python(tmp_path, *arguments)


def test_run_reads_a_script_saved_with_a_bom_crlf_and_blank_lines(tmp_path):
    lines = ["", "import torch", "", 'print(ascii("""é', '"""), torch.ones(1))', "", ""]
    (tmp_path / "job.py").write_bytes("\r\n".join(lines).encode("utf-8-sig"))
    assert ctensor_run(tmp_path, "job.py") == (0, "'\\xe9\\n' tensor([1.])\n", "")


def test_run_gives_ctensor_to_the_script_and_its_workers(tmp_path):
    (tmp_path / "job.py").write_text(
        "import multiprocessing\n"
        "from torch import nn\n"
        "def work():\n"
        "    print(nn.__name__, flush=True)\n"
        "if __name__ == '__main__':\n"
        "    work()\n"
        "    multiprocessing.get_context('spawn').Process(target=work).start()\n"
    )
    assert ctensor_run(tmp_path, "job.py") == (0, "ctensor.nn\nctensor.nn\n", "")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "command"),
        (["run"], "required"),
        (["run", "absent.py"], "absent.py"),
        (["demo", "--epochs", "0"], "--epochs"),
        (["demo", "--seed", "x"], "--seed"),
    ],
)
def test_bad_command_lines(arguments, message, capsys):
    with pytest.raises(SystemExit) as stop:
        main(arguments)
    assert stop.value.code == 2 and message in capsys.readouterr().err


def test_info(capsys):
    main(["info"])
    facts = dict(line.split(": ", 1) for line in capsys.readouterr().out.splitlines())
    assert facts["ctensor"] == ct.__version__ and facts["NumPy"] == np.__version__
    assert facts["threads"] == str(ct.get_num_threads()) and facts["instruction set"]


def test_demo_learns_the_digits(capsys):
    main(["demo"])
    assert accuracy(capsys) >= 96


def test_demo_reads_every_spelling(folder, capsys):
    main(["demo", "--data", str(folder), "--epochs", "30", "--seed", "1"])
    assert accuracy(capsys) == 100


GOOD = idx((40, 2, 2))
PACKED = gzip.compress(GOOD)
BAD_FILES = {
    "missing": (IMAGES, None, "no such file"),
    "empty": (IMAGES, b"", "empty"),
    "short header": (IMAGES, GOOD[:9], "cut off"),
    "short data": (IMAGES, GOOD[:-1], "cut off"),
    "short archive": (IMAGES, PACKED[:-6], "cut off"),
    "lying header": (IMAGES, idx((2**32 - 1,) * 3, b"few"), "cut off"),
    "extra data": (IMAGES, GOOD + b"\0", "more data"),
    "bad checksum": (IMAGES, PACKED[:-8] + bytes(4) + PACKED[-4:], "corrupt"),
    "bad compression": (IMAGES, PACKED[:10] + b"\xff" * 20, "corrupt"),
    "web page": (IMAGES, b"<html>Not found</html>", "not an IDX file"),
    "images as labels": (LABELS, GOOD, "not an IDX file of labels"),
    "no images": (IMAGES, idx((0, 2, 2)), "no data"),
    "too few labels": (LABELS, idx((39,)), "39 labels"),
    "other image size": (IMAGES, idx((40, 3, 3)), "shape"),
}


@pytest.mark.parametrize(("name", "content", "reason"), BAD_FILES.values(), ids=BAD_FILES)
def test_bad_file_is_named_in_one_line(folder, name, content, reason):
    if content is None:
        (folder / name).unlink()
    else:
        (folder / name).write_bytes(content)
    with pytest.raises(SystemExit) as stop:
        main(["demo", "--data", str(folder)])
    message = stop.value.code.replace(str(folder), "")
    assert name in message and reason in message and "\n" not in message


def test_missing_folder_exits_without_a_traceback(tmp_path):
    outcome = python(tmp_path, "-m", "ctensor", "demo", "--data", "absent")
    assert outcome == (1, "", "ctensor demo: absent: No such file or directory\n")


@pytest.mark.parametrize("arguments", ["-m ctensor info", "-u -m ctensor bench --list"])
def test_a_reader_that_has_left_ends_the_command_quietly(arguments):
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, *arguments.split()]
    done = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE, text=True, timeout=120)
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, "")
