"""With their published weights, two real models give the logits that they give on PyTorch."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

PROGRAM = Path(__file__).with_name("published_models.py")


@pytest.mark.parametrize("model", ["distilgpt2", "resnet18"])
def test_logits(model, tmp_path):
    ours, theirs = tmp_path / "ours.npy", tmp_path / "theirs.npy"
    subprocess.run([sys.executable, "-m", "ctensor", "run", PROGRAM, model, ours], check=True)
    subprocess.run([sys.executable, PROGRAM, model, theirs], check=True)
    assert np.load(theirs).std() > 0.5
    np.testing.assert_allclose(np.load(ours), np.load(theirs), rtol=0, atol=1e-3)
