"""Tools that show how autograd works. They drive the real engine, and cost nothing when unused."""

from ctensor.explain._graph import Graph, graph
from ctensor.explain._layout import Layout, layout
from ctensor.explain._profile import profile
from ctensor.explain._recording import record
from ctensor.explain._rule import Derivation, rule
from ctensor.explain._source import Rule
from ctensor.explain._steps import Step, steps
from ctensor.explain._why import Diagnosis, why

__all__ = [
    "Derivation",
    "Diagnosis",
    "Graph",
    "Layout",
    "Rule",
    "Step",
    "graph",
    "layout",
    "profile",
    "record",
    "rule",
    "steps",
    "why",
]
