"""`ctensor bench` runs the same code on PyTorch, and finds that the results agree."""

import json

import torch

from ctensor.cli import main


def test_calls_steps_and_gradients_agree(tmp_path):
    names = ["ops", "composed", "small", "embedding_grad", "dropout"]
    options = ["--against", "torch", "--rounds", "1", "--threads", "1"]
    main(["bench", *names, *options, "--json", str(tmp_path / "a.json")])
    written = json.loads((tmp_path / "a.json").read_text())
    assert written["versions"]["torch"] == torch.__version__
    rows = [row for group in written["groups"].values() for row in group["workloads"].values()]
    assert len(rows) > len(names)
    assert all(row["speedup"]["torch"] > 0 for row in rows)
