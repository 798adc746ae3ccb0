"""Tools that show how autograd works. They drive the real engine, and cost nothing when unused."""

from ctensor.explain._graph import Graph, graph
from ctensor.explain._steps import Step, steps

__all__ = ["Graph", "Step", "graph", "steps"]
