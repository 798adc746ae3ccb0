"""`jit.trace`: running a function once, and keeping what it did to its tensors as a graph.

Ops reach the `Tracer` through its interceptor. What is not an op, such as `zeros` or `x.shape`, is
replaced by a stand-in for as long as a trace is being made, so that eager code pays nothing.
"""
