"""Each example runs at a small size, and prints on ctensor what it prints on PyTorch."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"
NUMBER = re.compile(r"\d+\.\d+")


def printed(example, *arguments, runner=("-m", "ctensor", "run")):
    command = [sys.executable, *runner, EXAMPLES / example, *arguments]
    finished = subprocess.run(command, capture_output=True, text=True)
    assert finished.returncode == 0, finished.stderr
    return finished.stdout


def numbers(text):
    return [float(number) for number in NUMBER.findall(text)]


def agreed(*command, within):
    ours, theirs = printed(*command), printed(*command, runner=())
    assert NUMBER.sub("", ours) == NUMBER.sub("", theirs)
    assert numbers(ours) == pytest.approx(numbers(theirs), rel=within, abs=within)
    return ours


def test_convnet():
    *_, accuracy = numbers(agreed("convnet.py", "--epochs", "2", within=5e-3))
    assert accuracy > 90


def test_pinn(tmp_path):
    plot = tmp_path / "plot.png"
    (error,) = numbers(printed("pinn.py", "--steps", "500", "--plot", plot))
    assert error < 0.05 and plot.read_bytes().startswith(b"\x89PNG")
    agreed("pinn.py", "--steps", "5", "--plot", plot, within=1e-3)


def test_char_transformer(tmp_path):
    text = tmp_path / "text.txt"
    text.write_bytes(b"\xef\xbb\xbf" + b"the quick brown fox jumps over the lazy dog\r\n" * 20)
    output = agreed("char_transformer.py", text, "--steps", "20", "--write", "30", within=5e-3)
    losses = numbers(output)
    assert losses[-1] < losses[0] / 2 and "\ufeff" not in output


def test_gpt2():
    output = agreed("gpt2.py", "The history of the abacus", "--tokens", "12", within=0)
    assert output.startswith("The history of the abacus") and len(output.split()) > 10
