"""Writing the page of `ctensor explain` for a function, without starting another interpreter."""

import json
import re

import pytest

from ctensor.cli.explain import explain

HOSTILE = "</script><img src=x onerror=alert(1)><!--<script>&amp;$data\u2028"


def write_page(run, path, title="program"):
    with pytest.raises(SystemExit) as stop:
        explain(run, title, str(path))
    assert stop.value.code == 0
    return path


def backward_of(program):
    def run():
        loss, leaves = program()
        # A page names tensors after the variables of the code that calls `backward`.
        exec("loss.backward()", {"loss": loss, **leaves})

    return run


def data_of(path):
    return json.loads(re.search('type="application/json">(.*?)</script>', path.read_text())[1])
