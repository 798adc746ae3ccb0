"""`--every-kernel`: fail a run in which some `__global__` of cuda/*.cu was never compiled.

It is a plugin and not a test because only the end of a run sees what all the workers compiled.
"""

import re

import pytest

from ctensor._backends.cuda import compiler

# The oldest GPU that ctensor supports, and the H100.
CAPABILITIES = (7, 5), (9, 0)
COMMENT_OR_BOUNDS = re.compile(r"//.*|__launch_bounds__\((?:[^()]|\([^()]*\))*\)")


def declared_kernels():
    def names_in(text):
        return re.findall(r"__global__[^(]*\b(\w+)\(", COMMENT_OR_BOUNDS.sub("", text))

    files = compiler.SOURCES.glob("*.cu")
    return {f"{file.stem}::{name}" for file in files for name in names_in(file.read_text())}


class EveryKernel:
    def __init__(self):
        self.instances, self.compile = set(), compiler.compiled
        compiler.compiled = self.record

    def record(self, instance, capability):
        result = self.compile(instance, capability)
        self.instances.add(instance)
        return result

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node):
        self.instances.update(getattr(node, "workeroutput", {}).get("instances", ()))

    def pytest_sessionfinish(self, session):
        if hasattr(session.config, "workeroutput"):
            session.config.workeroutput["instances"] = list(self.instances)
            return
        examples = {instance.partition("<")[0]: instance for instance in sorted(self.instances)}
        declared = declared_kernels()
        self.missing = sorted(declared - set(examples))
        if self.missing:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED
        for kernel in declared & set(examples):
            for capability in CAPABILITIES:
                self.compile(examples[kernel], capability)

    def pytest_terminal_summary(self, terminalreporter):
        terminalreporter.line(f"NVRTC compiled {len(self.instances)} instances of kernels.")
        for kernel in self.missing:
            terminalreporter.line(f"FAILED: no test compiled {kernel}", red=True)
